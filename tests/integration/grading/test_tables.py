"""Rows as Arrow leaves them, without Arrow. tests/e2e/trl sends files through the real one."""

import json
import math
import re
from datetime import datetime

import pytest

import slotproof
from slotproof._files.tasks import entries_of, task_line
from tests.support.evaluations import BEST, tasks
from tests.support.reference_data import ROOT

TASKS = slotproof.read_tasks(ROOT / "examples/workspace/tasks.json")


def as_arrow(value):
    if isinstance(value, dict):
        return {name: as_arrow(inner) for name, inner in value.items()} | {"of_another_row": None}
    if isinstance(value, list):
        return list(map(as_arrow, value))
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d(T[\d:]+Z)?", value):
        return datetime.fromisoformat(value).replace(tzinfo=None)
    return value


def row_of(task):
    return json.loads(task_line(task, slotproof.EpisodeSettings()))


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.task_id)
def test_a_task_is_restored_only_to_the_digest_on_its_line(task):
    row = row_of(task)
    row["task"] = as_arrow(row["task"])
    assert [entry.task for entry in entries_of([row])] == [task]
    for digest in ("0" * 64, None):
        with pytest.raises(slotproof.SlotproofError, match="has no UTC offset"):
            list(entries_of([row | {"task_digest": digest}]))


def test_the_last_bit_of_a_number_is_restored_and_an_edit_is_kept():
    row = row_of(slotproof.MeetingTask(**tasks(1)[0]))
    for given, read in ((math.nextafter(0.2, 1), 0.2), (1 / 3, 1 / 3)):
        row["task"]["attendees"][0]["early_penalty_per_hour"] = given
        (entry,) = entries_of([row])
        assert entry.task.attendees[0].early_penalty_per_hour == read


def test_arguments_that_a_table_changed_are_a_bad_row_and_a_models_own_null_is_not(client):
    def row(*calls):
        functions = [{"function": {"name": name, "arguments": given}} for name, given in calls]
        return {"task_id": "task-0", "messages": [{"role": "assistant", "tool_calls": functions}]}

    look = {"attendee_id": "attendee_1"}
    nulls = dict.fromkeys(look | BEST)
    rows = [
        row(("view_attendee_constraints", nulls | look), ("submit_window", nulls | BEST)),
        row(("view_attendee_constraints", nulls | look), ("submit_window", BEST)),
    ]
    filled, own = client.grade(tasks(1), rows).records
    assert "filled with null" in filled["error"]
    assert own["metrics"]["submission_optimal"] == 1
    with pytest.raises(slotproof.SlotproofError, match="lost its offset"):
        client.grade(tasks(1), [row(("submit_window", as_arrow({"at": "2027-03-15T09:00:00Z"})))])
