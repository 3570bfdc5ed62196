"""A teacher uses only what its conversation has shown, and the check of that can fail."""

import json
import re
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from slotproof import Client, GeneratorSettings
from slotproof_eval.agents.registry import EXTRAS
from slotproof_oracle.families.agenda.generator.scenarios.levels import TOP_LEVELS
from tests.harness.core_tools import TWISTS
from tests.harness.teachers.check import Transcript, export
from tests.harness.teachers.conversation import INSTANT
from tests.support.workspace_tasks import SMALL, draw

SHORT = SMALL | {"chain_length_range": [1, 1]}


@pytest.fixture(scope="module")
def teach(shared_servers, tmp_path_factory):
    with Client(**shared_servers.connection) as client:
        yield lambda tasks: export(client, tasks, tmp_path_factory.mktemp("chat"), "core")


@pytest.fixture(scope="module")
def taught(teach, shared_servers):
    """Both phrasings of each request, by what the requests are a sample of."""
    errands = SMALL | TWISTS | {"chain_length_range": [3, 4], "planning_share": 0}
    samples = {
        "errands": draw("hard", range(10), **errands),
        "refusals": draw("easy", range(8), kinds="refuse", **SHORT),
        "questions": draw("easy", range(2), kinds="ask", **SHORT),
        "settled": draw("easy", range(4), kinds="revoke", look_alike_probability=1, **SHORT),
        "cited among look-alikes": draw(
            indices=[0], kinds="reschedule", phrasing="explicit", look_alike_probability=1, **SHORT
        ),
        "plans": [draw(kinds=kind, level=1, indices=[0])[0] for kind in TOP_LEVELS],
        "negotiations": draw(kinds="negotiate", level=1, phrasing="both"),
    }
    with Client(**shared_servers.connection) as client:
        for family in ("meeting", "agenda"):
            settings = GeneratorSettings(family=family, difficulty="easy", split="train")
            samples[family] = [each.task for each in client.generate(settings, count=2)]
    return {name: teach(tasks) for name, tasks in samples.items()}


def faults(transcripts):
    return [fault for each in transcripts for fault in each.faults()]


def without(transcript, *tools):
    """As if the teacher had made no such call, and had still done the rest."""
    messages = transcript.row["messages"]
    calls = (call for each in messages for call in each.get("tool_calls") or ())
    ids = {call["id"] for call in calls if call["function"]["name"] in tools}
    kept = [
        each | {"tool_calls": [c for c in each.get("tool_calls") or () if c["id"] not in ids]}
        for each in messages
        if each.get("tool_call_id") not in ids
    ]
    return Transcript(transcript.task, transcript.row | {"messages": kept})


def rewritten(transcript, pattern, replacement):
    """As if the teacher had written something else in its calls."""
    row = json.loads(json.dumps(transcript.row))
    for call in (call for each in row["messages"] for call in each.get("tool_calls") or ()):
        call["function"]["arguments"] = re.sub(pattern, replacement, call["function"]["arguments"])
    return Transcript(transcript.task, row)


def later(**shift):
    return lambda found: (datetime.fromisoformat(found[0]) + timedelta(**shift)).isoformat()


def test_every_teacher_is_optimal_and_uses_only_what_it_was_shown(taught):
    everything = [each for sample in taught.values() for each in sample]
    assert faults(everything) == []
    assert all(each.row["optimal"] for each in everything)


def test_a_teacher_that_knows_the_names_behind_cited_ids_is_flagged(taught, teach, monkeypatch):
    unworded = replace(EXTRAS["workspace"], intent=lambda task: task.intent)
    monkeypatch.setitem(EXTRAS, "workspace", unworded)
    explicit = [each.task for each in taught["errands"] if each.task.phrasing == "explicit"]
    for transcript in teach(explicit):
        assert transcript.row["reward"] == 1
        assert re.search(r'(query|q): ".*" was never shown', "\n".join(transcript.faults()))


@pytest.mark.parametrize(
    ("sample", "tools", "fault"),
    [
        ("errands", ["policy_get"], "the policy was not read"),
        ("errands", ["freebusy_query"], "the free time of"),
        ("errands", ["directory_get"], "the zone, hours and notes of"),
        ("errands", ["directory_search"], 'example" was never shown'),
        ("refusals", ["events_list", "events_get", "freebusy_query"], "nothing has shown"),
        ("questions", ["ask_user"], "is the one meant"),
        ("settled", ["acl_list"], "is the one meant"),
        ("cited among look-alikes", ["events_get"], "is the one meant"),
        ("plans", ["events_list"], "the free time of"),
        ("negotiations", ["freebusy_query"], "is busy at"),
        ("meeting", ["check_room_availability"], "has not shown"),
        ("agenda", ["view_person"], "has not shown"),
    ],
)
def test_acting_without_having_looked_is_flagged(taught, sample, tools, fault):
    assert fault in "\n".join(faults(without(each, *tools) for each in taught[sample]))


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (INSTANT, later(minutes=5), "nothing gives the start"),
        (INSTANT, later(days=1), "nothing gives the start"),
        (INSTANT, later(days=1), "nothing gives the range"),
        (r'(?<="end": \{"dateTime": ")[^"]+', later(minutes=5), "nothing gives the length"),
        (r"COUNT=\d+|UNTIL=\w+", "COUNT=25", "nothing gives COUNT=25"),
        (r'"summary": "', '"summary": "Quarterly ', "summary: "),
        (r'"pageToken"', '"syncToken"', "was not read to its end"),
        (r'"singleEvents"', '"showDeleted"', "does not list the field showDeleted"),
    ],
)
def test_a_value_that_nothing_gives_is_flagged(taught, pattern, replacement, fault):
    changed = (rewritten(each, pattern, replacement) for each in taught["errands"])
    assert fault in "\n".join(faults(changed))


def test_a_reply_does_not_count_for_a_call_of_the_same_turn(taught):
    transcript = taught["meeting"][0]
    prompt, reading, *replies, answer = transcript.row["messages"]
    at_once = reading | {"tool_calls": reading["tool_calls"] + answer["tool_calls"]}
    row = transcript.row | {"messages": [prompt, at_once, *replies]}
    assert "has not shown" in "\n".join(Transcript(transcript.task, row).faults())
