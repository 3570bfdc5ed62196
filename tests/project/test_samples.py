"""Files that earlier releases wrote. Add a folder for a new format, and never change an old one.

Each folder has a task of each family, a run of `eval` on them, and an exam on them whose last
episode, a workspace, has done its work but not yet finished.
"""

import json
import shutil
from pathlib import Path

import pytest

import slotproof
from tests.support.commands import Commands


@pytest.fixture(params=sorted((Path(__file__).parent / "samples").iterdir()), ids=lambda p: p.name)
def stored(request, tmp_path):
    """Copies the files into the test's folder, and reads the lines of one."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return lambda name: list(map(json.loads, (tmp_path / name).read_text().splitlines()))


def results(records):
    return [(each["task_id"], each["task_digest"], each["reward"]) for each in records]


def test_stored_tasks_keep_their_digests_and_optima(stored, cli):
    solutions = cli("solve", "tasks.jsonl", "--json").lines
    for line, solution in zip(stored("tasks.jsonl"), solutions, strict=True):
        for field in ("task_digest", "status", "best_score"):
            assert solution[field] == line["oracle"][field]


def test_a_stored_run_is_resumed_and_graded_to_the_same_rewards(stored, cli):
    episodes = stored("run/episodes.jsonl")
    graded = cli("grade", "run/tasks.jsonl", "run/episodes.jsonl", "--json").lines
    assert results(graded) == results(episodes)
    assert cli("eval", "tasks.jsonl", "-o", "run", "-r", 2, "--json").json["episodes"] == 6
    assert stored("run/episodes.jsonl")[:3] == episodes


def test_a_stored_database_keeps_its_grades_and_its_open_episode_goes_on(stored, servers, tmp_path):
    cli = Commands(tmp_path, servers.start_both().variables)
    before = cli("exam", "results", "exam.jsonl", "--json").lines
    assert results(before) == results(stored("grades.jsonl"))
    with slotproof.Client(**servers.connection) as client:
        assert client.join(stored("exam.jsonl")[-1]["token"]).call("finish")["ok"]
    after = cli("exam", "results", "exam.jsonl", "--json").lines
    assert (before[-1]["reward"], after[-1]["reward"]) == (0, 1)
