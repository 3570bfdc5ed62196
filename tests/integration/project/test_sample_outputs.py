"""More files that earlier releases wrote: those that we read again, and those that users parse.

In each folder of samples, `chat.jsonl` is the stored run as training data, `grades.csv` and
`grade-summary.json` are its grades, and `audits.jsonl` has an audit of each task by itself.
`mcp.jsonl` is what `mcp -o` wrote for an episode on the first task.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.support.evaluations import lines


@pytest.fixture(params=sorted((Path(__file__).parent / "samples").iterdir()), ids=lambda p: p.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def leaves(data, path=()):
    """Each value that is not an object, by its keys."""
    if not isinstance(data, dict):
        return {} if path[-1] == "slotproof_version" else {path: data}
    return {at: v for key in data for at, v in leaves(data[key], (*path, key)).items()}


def assert_still_written(stored, now):
    """A later release may add fields, and estimate an interval in a better way."""
    stored, now = (
        {path: type(v) if "interval_95" in path else v for path, v in leaves(data).items()}
        for data in (stored, now)
    )
    assert {path: now.get(path, "gone") for path in stored} == stored


def read(path):
    """The order of a sum changes its last digits."""
    return json.loads(path.read_text(), parse_float=lambda text: round(float(text), 9))


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row | {"settings": json.loads(row["settings"])} for row in csv.DictReader(file)]


def test_stored_training_data_gets_its_stored_grades_and_summary(folder, cli):
    cli("grade", "tasks.jsonl", "chat.jsonl", "--summary", "now.json", "-o", "now.csv")
    assert_still_written(read(folder / "grade-summary.json"), read(folder / "now.json"))
    grades = zip(rows(folder / "grades.csv"), rows(folder / "now.csv"), strict=True)
    for chat, (stored, now) in zip(lines(folder / "chat.jsonl"), grades, strict=True):
        assert_still_written(stored, now)
        assert float(now["reward"]) == chat["reward"]


def test_stored_data_for_transformers_gets_its_stored_reward(folder, cli):
    (row,) = lines(folder / "chat-transformers.jsonl")
    files = ("tasks.jsonl", "chat-transformers.jsonl")
    graded = cli("grade", *files, "--max-turns", "auto", "--json").lines[0]
    assert (graded["task_id"], graded["reward"]) == (row["task_id"], row["reward"])


def test_a_stored_run_gives_its_summary_and_its_training_data_again(folder, cli):
    stored = read(folder / "run/summary.json")
    cli("eval", "tasks.jsonl", "-o", "run", "--chat", "now.jsonl")
    assert_still_written(stored | {"resumed": 3}, read(folder / "run/summary.json"))
    chats, now = (
        {chat["task_id"]: chat for chat in lines(folder / name)}
        for name in ("chat.jsonl", "now.jsonl")
    )
    for task_id, chat in chats.items():
        assert chat.keys() <= now[task_id].keys()
        # The prompt, which comes first, may be reworded.
        assert chat["messages"][1:] == now[task_id]["messages"][1:]


def test_a_stored_run_gives_training_data_with_labels(folder, cli):
    cli("eval", "tasks.jsonl", "-o", "run", "--chat", "now.jsonl")
    tasks = {line["task"]["task_id"]: line["task"] for line in lines(folder / "tasks.jsonl")}
    rows = lines(folder / "now.jsonl")
    assert sorted(row["family"] for row in rows) == ["agenda", "meeting", "workspace"]
    for row in rows:
        task = tasks[row["task_id"]]
        assert (row["kind"], row["level"]) == (task.get("kind"), task.get("level"))
        assert row["optimal"] is True


def test_an_audit_keeps_every_field_and_its_type(folder, cli):
    tasks = lines(folder / "tasks.jsonl")
    names = [cli.write(f"task-{n}.jsonl", task) for n, task in enumerate(tasks, 1)]
    audits = cli("audit", *names, "--json").lines
    for stored, now in zip(lines(folder / "audits.jsonl"), audits, strict=True):
        types = [{path: type(value) for path, value in leaves(a).items()} for a in (stored, now)]
        assert types[0].items() - types[1].items() == set()


def test_a_task_that_find_saved_keeps_its_digest_and_its_best_time(folder, cli):
    (stored,) = lines(folder / "find-solution.json")
    now = cli("solve", "find-task.json", "--json").json
    for field in ("task_digest", "status", "best_score", "schedule"):
        assert now[field] == stored[field]


def test_a_stored_mcp_result_is_replayed_to_the_same_grade(folder, cli):
    (stored,) = lines(folder / "mcp.jsonl")
    now = cli("grade", "tasks.jsonl", "mcp.jsonl", "--max-turns", "auto", "--json").lines[0]
    for field in ("task_digest", "reward", "end_reason"):
        assert now[field] == stored[field]
    assert now["settings"] == {"tool_set": "all"} | stored["settings"]
    assert_still_written(stored["metrics"], now["metrics"])
