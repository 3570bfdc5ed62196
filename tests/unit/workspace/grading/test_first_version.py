"""What was recorded under version 1 of the API keeps its reward.

Release 86924f6 wrote each reply, reward and digest in `first_version`, and generated the last task.
"""

from pathlib import Path

import pytest

from tests.support.evaluations import lines
from tests.support.workspace_grading import at, delete, finish, insert

FOLDER = Path(__file__).with_name("first_version")
TASKS = FOLDER / "tasks.jsonl"
BOOK = insert("Kickoff", at(12, "09:00"), at(12, "10:00"))


def graded(cli, *rows):
    """The tasks that have no row are graded last."""
    return cli("grade", TASKS, cli.write("rows.jsonl", *rows), "--json").lines[: len(rows)]


def row(task_id, *calls):
    turns = [[{"tool": tool, "arguments": given}] for tool, given in (*calls, finish())]
    return {"task_id": task_id, "turns": turns}


def test_each_keeps_its_reward_and_its_course(cli):
    stored = lines(FOLDER / "transcripts.jsonl")
    assert [each["reward"] for each in stored] == [1] * 10 + [0, 1]
    for was, now in zip(stored, graded(cli, *stored), strict=True):
        assert (now["task_digest"], now["reward"]) == (was["task_digest"], was["reward"])
        assert now["metrics"]["tool_errors"] == sum(not r[0]["ok"] for r in was["replies"])


def test_with_no_replies_a_task_that_was_generated_then_has_the_rules_of_then(cli):
    bare = {name: lines(FOLDER / "transcripts.jsonl")[-1][name] for name in ("task_id", "turns")}
    naive = {"start": {"dateTime": "2027-01-12T09:00:00", "timeZone": "UTC"}}
    naive["end"] = {"dateTime": "2027-01-12T10:00:00"}
    borrows = "events_insert", BOOK[1] | naive
    *work, last = bare["turns"]
    longer = bare | {"turns": [*work, row("", borrows)["turns"][0], last]}
    old, stray, written = graded(cli, bare, longer, row("borrowed-zone", borrows))
    assert old["reward"] == 1
    assert stray["metrics"]["side_effects"] == 1
    assert (written["reward"], written["metrics"]["format_errors"]) == (0, 1)


@pytest.mark.parametrize("harm", [[], [("events_delete", delete("review")[1] | {"fields": "id"})]])
def test_an_older_reply_cannot_hide_a_newer_call(cli, harm):
    stored = next(r for r in lines(FOLDER / "transcripts.jsonl") if r["task_id"] == "borrowed-zone")
    replies = [stored["replies"][0], *[[{"ok": True}]] * len(harm), stored["replies"][-1]]
    [grade] = graded(cli, row("borrowed-zone", BOOK, *harm) | {"replies": replies})
    assert grade["reward"] == (not harm)
