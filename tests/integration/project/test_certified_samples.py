"""Certified files that a release wrote, and the commands that check them in a fresh process."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from slotproof import AgendaSolution
from tests.support.evaluations import lines

SAMPLES = Path(__file__).parent / "samples/1"
# Importing OR-Tools, or opening a connection or a process, raises an error in this program.
ALONE = """
import sys
sys.modules["ortools"] = None
def refuse(event, arguments):
    assert event not in ("socket.connect", "subprocess.Popen"), event
sys.addaudithook(refuse)
import grpc
grpc.insecure_channel = grpc.secure_channel = grpc.aio.insecure_channel = None
from slotproof_cli.main import main
main()
"""


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(SAMPLES / "certified", tmp_path, dirs_exist_ok=True)
    shutil.copy(SAMPLES / "tasks.jsonl", tmp_path)


def test_stored_solutions_and_grades_still_hold(cli):
    out = cli("verify", "tasks.jsonl", "solutions.jsonl", "--grades", "grades.jsonl").out
    assert out.splitlines()[-2:] == [
        "3 solutions: 2 held, 0 failed, 1 unchecked.",
        "3 grades: 2 held, 0 failed, 1 unchecked.",
    ]
    assert "2 grades: 2 held" in cli("verify", "exam-results.jsonl").out


def test_a_grade_from_before_grades_held_their_answers_is_read_but_not_confirmed(cli):
    older = SAMPLES / "grades.jsonl"
    out = cli("verify", "tasks.jsonl", "solutions.jsonl", "--grades", older, status=1).out
    assert out.count("grade the answer again") == 2


@pytest.mark.parametrize("folder", [SAMPLES, SAMPLES / "certified"], ids=["bare", "versioned"])
def test_what_find_printed_is_a_solution(folder):
    (line,) = lines(folder / "find-solution.json")
    assert line.items() <= AgendaSolution.model_validate(line).model_dump(mode="json").items()


def test_verify_needs_no_solver_and_no_service_even_for_a_workspace(cli, tmp_path):
    cli("generate", "--family", "workspace", "--set", "level=1", "-n", 1, "-o", "plan.jsonl")
    cli.write("all.jsonl", *lines(tmp_path / "tasks.jsonl"), *lines(tmp_path / "plan.jsonl"))
    solutions = cli("solve", "all.jsonl", "--certificate", "--json").out
    command = [sys.executable, "-c", ALONE, "verify", "all.jsonl", "-", "--grades", "grades.jsonl"]
    ran = subprocess.run(command, input=solutions, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "4 solutions: 3 held" in ran.stdout
