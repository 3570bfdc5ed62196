"""Files that earlier releases wrote. Add a folder for a new format, and never change an old one.

Each folder has a task of each family, a run of `eval` on them, and an export. Each database holds
an exam on them whose last episode, a workspace, has done its work but not yet finished.
"""

import shutil

import pytest

import slotproof
from tests.support.commands import Commands
from tests.support.evaluations import lines
from tests.support.reference_data import ROOT
from tests.support.servers import Servers
from tests.support.stores import PostgresDatabase, SqliteFile

SAMPLES = ROOT / "tests/integration/project/samples"
DATABASES = sorted([*SAMPLES.rglob("episodes.db"), *SAMPLES.rglob("episodes.sql")])


@pytest.fixture(params=sorted(SAMPLES.iterdir()), ids=lambda p: p.name)
def stored(request, tmp_path):
    """Copies the files into the test's folder, and reads the lines of one."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return lambda name: lines(tmp_path / name)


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


def test_a_stored_export_is_graded_to_the_same_rewards(stored, cli):
    graded = cli("grade", "export/tasks.jsonl", "export/episodes.jsonl", "--json").lines
    assert results(graded) == results(stored("export/episodes.jsonl"))


@pytest.mark.parametrize("database", DATABASES, ids=lambda path: str(path.relative_to(SAMPLES)))
def test_a_stored_database_keeps_its_grades_and_its_open_episode_goes_on(
    request, database, tmp_path
):
    exam, grades = database.with_name("exam.jsonl"), lines(database.with_name("grades.jsonl"))
    if database.suffix == ".sql":
        store = PostgresDatabase(request.getfixturevalue("postgres").new_database())
        store.run(database.read_text())
    else:
        store = SqliteFile(shutil.copy(database, tmp_path))
    with Servers(tmp_path, store=store) as servers:
        cli = Commands(tmp_path, servers.start_both().variables)
        # No service has run since, so the open episode has no reward until it goes on.
        *before, waiting = cli("exam", "results", exam, "--json", status=1).lines
        assert results([*before, waiting]) == results([*grades[:-1], grades[-1] | {"reward": None}])
        assert [each["metrics"] for each in before] == [each["metrics"] for each in grades[:-1]]
        assert waiting["metrics"].items() <= grades[-1]["metrics"].items()
        with slotproof.Client(**servers.connection) as client:
            assert client.join(lines(exam)[-1]["token"]).call("finish")["ok"]
        after = cli("exam", "results", exam, "--json").lines
        assert after[-1]["reward"] == 1
        assert results(cli("episodes", "list", "--json").lines[-3:]) == results(after)
        timeouts = store.run(
            "SELECT idle_timeout FROM episodes WHERE exam_id > '' ORDER BY exam_position"
        )
        (listed,) = cli("exam", "list", "--json").lines
        assert (listed["exam_id"], listed["episodes"]) == (lines(exam)[0]["exam_id"], 3)
        assert listed["label"] == grades[0].get("label")
        again = cli("exam", "reopen", exam, "--json").lines[0]["exam_id"]
        rules = [
            [(each["task_digest"], {"tool_set": "all"} | each["settings"]) for each in records]
            for records in (grades, cli("exam", "results", again, "--json").lines)
        ]
        assert rules[0] == rules[1]
    assert timeouts == [(each["settings"]["idle_timeout_seconds"],) for each in grades]
