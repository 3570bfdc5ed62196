import filecmp
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from slotproof._extras import FLOORS
from tests.support.outside_data import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS, GROUPS = PROJECT["project"]["optional-dependencies"], PROJECT["dependency-groups"]


def test_the_generated_code_is_current(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        [ROOT / "scripts/generate-stubs", tmp_path], check=True, env=os.environ | {"PATH": path}
    )
    fresh, committed = (root / "clients/python/slotproof/v1" for root in (tmp_path, ROOT))
    names = sorted(file.name for file in fresh.iterdir())
    assert names == sorted(file.name for file in committed.glob("*_pb2*"))
    assert filecmp.cmpfiles(fresh, committed, names, shallow=False)[0] == names


@pytest.mark.parametrize(
    ("lock", "also"),
    [
        ("requirements.lock", [*GROUPS["dev"], *EXTRAS["mcp"]]),
        ("locks/openenv.lock", GROUPS["openenv"]),
        ("locks/verifiers.lock", EXTRAS["verifiers"]),
        ("locks/inspect.lock", EXTRAS["inspect"]),
    ],
)
def test_each_lock_meets_every_requirement_and_names_no_host(lock, also):
    text = (ROOT / lock).read_text()
    pinned = dict(re.findall(r"^([\w-]+)==(\S+)", text, re.MULTILINE))
    for wanted in map(Requirement, [*PROJECT["project"]["dependencies"], *also]):
        assert pinned[wanted.name] in wanted.specifier, wanted
    assert "://" not in text


def test_each_extra_has_the_floor_that_its_message_names():
    declared = {extra: requirements[0].split(",")[0] for extra, requirements in EXTRAS.items()}
    assert declared == {extra: ">=".join(floor) for extra, floor in FLOORS.items()}


def test_importing_the_client_loads_no_solver_and_no_service():
    script = "import sys, slotproof; slotproof.Client, slotproof.local; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert not {"ortools", "numpy", "slotproof_oracle", "slotproof_env"} & set(
        loaded.stdout.split()
    )
