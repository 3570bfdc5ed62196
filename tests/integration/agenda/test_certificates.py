"""A sample of what `python -m tests.harness.certify` covers, and the checker as a lone file."""

import json
import shutil
import subprocess
import sys

import pytest

from slotproof import checker
from tests.harness.certify import GENERATED, of_generated
from tests.support.agendas import beyond_greedy
from tests.support.docs import blocks

# Only some tasks of a workspace's presets have a plan, and those are like its levels.
_SETS = [name for name in GENERATED if not name.startswith("workspace/")] + ["workspace/level5"]


@pytest.mark.parametrize("name", _SETS)
@pytest.mark.long
def test_a_generated_task_is_certified(name):
    assert of_generated(name, 1).result == "certified"


def test_the_checker_runs_alone_on_what_the_oracle_sends(client, tmp_path):
    task = beyond_greedy()
    assert client.solve(task).certificate is None
    [solution] = client.solve_all([task], certificate=True)
    (tmp_path / "tasks").write_text(task.model_dump_json())
    (tmp_path / "solutions").write_text(solution.model_dump_json())
    shutil.copy(checker.__file__, tmp_path)
    # These flags hide every installed package.
    command = [sys.executable, "-I", "-S", "checker.py", "tasks", "solutions"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "'t': optimum 0.933333333\n"), ran.stderr


def test_the_manuals_certificate_holds():
    task, certificate = map(json.loads, blocks("docs/reference/certificates.md", "json"))
    assert checker.check_certificate(task, certificate).best_score == 7 / 8
    certificate["parts"][0]["nodes"][0]["multipliers"] = []
    with pytest.raises(checker.RejectedError, match="leaves a case open"):
        checker.check_certificate(task, certificate)
