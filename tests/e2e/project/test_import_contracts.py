"""Each kind of import contract fails when an import breaks its rule."""

import sys
from pathlib import Path

import pytest

from tests.support.source_copy import copy_source, run_on_copy

SDK = "clients/python/slotproof"
FAMILIES = "oracle/slotproof_oracle/families"
# For each contract, a package and a module that it must not import.
VIOLATIONS = {
    "packages": ("common/slotproof_common", "slotproof_cli.main"),
    "sdk-is-light": (f"{SDK}/_models", "numpy"),
    "ortools": ("env/slotproof_env/core", "ortools"),
    "sdk": (f"{SDK}/_wire", "slotproof._client.retry"),
    "sdk-registry": (f"{SDK}/_client", "slotproof._families.agenda.task"),
    "oracle-registry": (
        "oracle/slotproof_oracle/server",
        "slotproof_oracle.families.meeting.family",
    ),
    "env-families": ("env/slotproof_env/server", "slotproof_env.families.meeting.family"),
    "meeting-solver": (
        f"{FAMILIES}/meeting/solver",
        "slotproof_oracle.families.meeting.scorer.conflict",
    ),
    "agenda-solver": (
        f"{FAMILIES}/agenda/solver",
        "slotproof_oracle.families.agenda.scorer.calendars",
    ),
    "meeting-scorer": (f"{FAMILIES}/meeting/scorer", "ortools"),
    "agenda-scorer": (f"{FAMILIES}/agenda/scorer", "slotproof_oracle.families.agenda.solver.model"),
    "workspace-end-state": (
        f"{FAMILIES}/workspace/end_state",
        "slotproof_oracle.families.workspace.scorer.plan_calendars",
    ),
}


@pytest.mark.parametrize("contract", VIOLATIONS)
def test_an_import_that_breaks_a_contract_fails_the_lint(tmp_path, contract):
    copy_source(tmp_path)
    package, module = VIOLATIONS[contract]
    (tmp_path / package / "intruder.py").write_text(f"import {module}\n")
    linter = Path(sys.executable).with_name("lint-imports")
    lint = run_on_copy(tmp_path, linter, "--contract", contract, "--no-cache")
    assert lint.returncode == 1
    assert "0 kept, 1 broken" in lint.stdout
    assert f"intruder -> {module}" in " ".join(lint.stdout.split())
