"""The core tools: what they list, what they refuse, and which tasks they take."""

import json

import pytest

from slotproof import EpisodeSettings, SlotproofError, WorkspaceTask
from slotproof_eval.chat.messages import tool_definition
from tests.harness.core_tools import UNLISTED
from tests.support.workspace_tasks import draw

CORE = EpisodeSettings(tool_set="core")
ME = "me@acme.example"
LAUNCH = {"calendar_id": "launch", "summary": "Launch", "owner": ME}
LUNCH = {
    "summary": "Lunch",
    "start_time": "2027-02-16T12:00:00Z",
    "end_time": "2027-02-16T13:00:00Z",
}
INSERT = {
    "calendarId": "primary",
    "summary": "Lunch",
    "start": {"dateTime": LUNCH["start_time"]},
    "end": {"dateTime": LUNCH["end_time"]},
}


def written(goal=None, **world):
    people = [{"email": ME, "name": "Me"}]
    world = {"now": "2027-02-15T09:00:00Z", "user": ME, "people": people, **world}
    goals = [goal or {"create_event": LUNCH}]
    return WorkspaceTask(
        task_id="mine",
        request='Book it, or tell me "a" and "b".',
        goals=goals,
        world={"calendars": [LAUNCH]} | world,
    )


def joined(client, task, settings=CORE):
    opened = client.create_episode(task, settings=settings)
    return opened.episode_id, client.join(opened.token)


def test_the_core_is_short_the_same_for_every_task_and_names_no_other_tool(client):
    _, agent = joined(client, written())
    text = json.dumps([tool_definition(tool) for tool in agent.tools])
    assert len(agent.tools) == 17
    assert len(text) <= 9_000
    assert not UNLISTED.search(text + agent.prompt)
    assert "answer.named" not in agent.prompt
    assert joined(client, draw(kinds="negotiate", level=1, indices=[0])[0])[1].tools == agent.tools


def test_all_the_tools_are_the_default(client):
    episode_id, agent = joined(client, written(), None)
    assert client.get_episode(episode_id).settings.tool_set == "all"
    assert agent.call("calendars_list")["ok"]
    assert "answer.named" in agent.prompt


def test_no_reply_counts_score_checks(client):
    _, agent = joined(client, written())
    replies = [agent.call(tool) for tool in ("policy_get", "events_get", "finish", "finish")]
    assert [reply["ok"] for reply in replies] == [True, False, True, False]
    assert "score_checks" not in str(replies)


def test_another_tool_is_unknown_under_any_name_but_a_core_tool_keeps_its_alias(client):
    episode_id, agent = joined(client, written())
    for name in ("calendars_delete", "delete_calendar"):
        reply = agent.call(name, calendarId="launch")
        assert reply["error_type"] == "not_found"
        assert not UNLISTED.search(str([reply["remediation"], reply["details"]]))
    assert agent.call("create_event", **INSERT)["ok"]
    agent.call("finish")
    episode = client.get_episode(episode_id)
    assert (episode.reward, episode.metrics["unknown_tools"]) == (1, 2)


@pytest.mark.parametrize(
    "wrong", [{"calendarId": "nowhere"}, {"eventId": "nothing"}, {"etag": '"0"'}, {"what": 1}]
)
def test_no_error_points_to_another_tool(client, wrong):
    _, agent = joined(client, written())
    ids = {"calendarId": "primary", "eventId": agent.call("events_insert", **INSERT)["id"]}
    replies = [agent.call(tool.name, **wrong) for tool in agent.tools]
    replies.append(agent.call("events_patch", **ids | wrong))
    assert not replies[-1]["ok"]
    assert not UNLISTED.search(str(replies))


def test_a_replay_has_the_tools_that_the_episode_had(client):
    calls = [("calendars_delete", {"calendarId": "launch"}), ("events_insert", INSERT)]
    turns = [[{"tool": tool, "arguments": given}] for tool, given in (*calls, ("finish", {}))]
    row = {"task_id": "mine", "turns": turns}
    assert client.grade([written()], [row], settings=CORE).records[0]["reward"] == 1
    assert client.grade([written()], [row]).records[0]["reward"] == 0
    [graded] = client.grade([written()], [row | {"settings": {"tool_set": "core"}}]).records
    assert "add --tool-set core" in graded["error"]


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        (written({"delete_calendar": {"calendar_id": "launch"}}), r"goals\[0\].delete_calendar"),
        (written({"create_event": LUNCH | {"color_id": "5"}}), "create_event.color_id"),
        (written({"create_event": LUNCH | {"busy": False}}), "create_event.busy"),
        (written({"answer": {"named": [{"name": n, "number": 1} for n in "ab"]}}), "answer.named"),
        (written(calendars=[LAUNCH | {"description": "Lunch is at 12."}]), r"calendars\[0\]"),
        (written(calendar_list=[{"calendar_id": "launch", "color_id": "5"}]), "calendar_list"),
    ],
)
def test_no_episode_opens_on_a_task_that_may_need_more(client, task, reason):
    # The service then knows the task, which must not spare it the check.
    client.create_episode(task)
    with pytest.raises(SlotproofError, match=f'tool_set.*"mine".*{reason}.*use "all"'):
        client.create_episode(task, settings=CORE)
