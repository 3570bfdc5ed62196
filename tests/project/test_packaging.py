import filecmp
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.outside_data import ROOT


def test_the_generated_code_is_current(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        [ROOT / "scripts/generate-stubs", tmp_path], check=True, env=os.environ | {"PATH": path}
    )
    fresh, committed = (root / "clients/python/slotproof/v1" for root in (tmp_path, ROOT))
    names = sorted(file.name for file in fresh.iterdir())
    assert names == sorted(file.name for file in committed.glob("*_pb2*"))
    assert filecmp.cmpfiles(fresh, committed, names, shallow=False)[0] == names


def test_the_lock_pins_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [*project["project"]["dependencies"], *project["dependency-groups"]["dev"]]
    pinned = re.findall(r"^([\w-]+)==", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    assert {re.match(r"[\w-]+", requirement)[0] for requirement in wanted} <= set(pinned)


def test_importing_the_client_loads_no_solver_and_no_service():
    script = "import sys, slotproof; slotproof.Client, slotproof.local; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert not {"ortools", "numpy", "slotproof_oracle", "slotproof_env"} & set(
        loaded.stdout.split()
    )
