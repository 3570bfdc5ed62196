import re
import subprocess
import sys
import tomllib
from importlib import import_module, metadata

import grimp
import pytest
from packaging.requirements import Requirement

from slotproof import SlotproofError
from slotproof_common.extras import FLOORS
from tests.support.docs import shell
from tests.support.reference_data import ROOT
from tests.support.toolchains import require_installed

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS, GROUPS = PROJECT["project"]["optional-dependencies"], PROJECT["dependency-groups"]


@pytest.fixture(scope="module")
def regenerated(tmp_path_factory):
    root = tmp_path_factory.mktemp("stubs")
    shell(f"scripts/generate-stubs '{root}'", ROOT, {})
    return root


@pytest.mark.parametrize(
    ("folder", "pattern", "programs"),
    [
        ("clients/python/slotproof/v1", "*_pb2*", []),
        ("clients/typescript/src/gen", "**/*.ts", ["npm"]),
    ],
    ids=["python", "typescript"],
)
def test_the_generated_code_is_current(regenerated, folder, pattern, programs):
    require_installed(*programs)
    fresh, committed = (
        {path.name: path.read_text() for path in (root / folder).glob(pattern)}
        for root in (regenerated, ROOT)
    )
    stale = [name for name in fresh | committed if fresh.get(name) != committed.get(name)]
    assert fresh
    assert not stale, "run: ./run scripts/generate-stubs"


@pytest.mark.parametrize(
    ("lock", "also"),
    [
        ("requirements.lock", [*GROUPS["dev"], *EXTRAS["mcp"], *EXTRAS["postgres"]]),
        ("locks/image.lock", [*EXTRAS["mcp"], *EXTRAS["postgres"]]),
        ("locks/openenv.lock", GROUPS["openenv"]),
        ("locks/google.lock", GROUPS["google"]),
        ("locks/verifiers.lock", EXTRAS["verifiers"]),
        ("locks/inspect.lock", EXTRAS["inspect"]),
        ("locks/trl.lock", EXTRAS["trl"]),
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


def test_a_service_starts_without_the_libraries_that_only_some_work_needs():
    services = "slotproof_env.server.service, slotproof_oracle.server.service"
    script = f"import sys, {services}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"icalendar", "numpy", "ortools"} & set(loaded)


def test_importing_the_client_loads_no_solver_and_no_service():
    script = "import sys, slotproof; slotproof.Client, slotproof.local; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert not {"ortools", "numpy", "slotproof_oracle", "slotproof_env"} & set(
        loaded.stdout.split()
    )


@pytest.mark.parametrize(
    ("extra", "module"),
    [
        ("trl", "slotproof_trl"),
        ("verifiers", "slotproof_verifiers"),
        ("inspect", "slotproof_eval.adapters.inspect_tasks"),
    ],
)
def test_a_runner_that_is_missing_gets_its_install_command(extra, module):
    with pytest.raises(SlotproofError, match=re.escape(f"pip install '.[{extra}]'")):
        import_module(module)


def test_the_sdk_alone_requires_what_it_imports_at_the_floors_of_the_whole():
    sdk = tomllib.loads((ROOT / "clients/python/pyproject.toml").read_text())["project"]
    assert set(sdk["dependencies"]) <= set(PROJECT["project"]["dependencies"])
    graph = grimp.build_graph("slotproof", include_external_packages=True, cache_dir=None)
    imported = {name for name in graph.modules if not name.startswith("slotproof")}
    owners = metadata.packages_distributions()
    required = {Requirement(each).name for each in sdk["dependencies"]} | {"pydantic_core"}
    for name in imported - sys.stdlib_module_names:
        assert required & {owner.lower() for owner in owners[name]}, name


def test_every_package_says_that_it_is_typed():
    for package in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        assert (ROOT / package / "py.typed").exists(), package
