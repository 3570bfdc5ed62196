"""The reward mode `shaped` in a workspace: harm, partial credit, and every way to end."""

import json
import time
from random import Random

import pytest
from grpc import StatusCode

from slotproof import EpisodeSettings, SlotproofError
from slotproof._errors import busy
from slotproof_env.episodes.oracle_client import OracleClient
from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    ask,
    at,
    delete,
    finish,
    grant,
    insert,
    patch,
    play,
    refused,
    stored,
    task,
    times,
)
from tests.support.workspace_plans import planned

HARM = -0.25
KICKOFF = {"summary": "Kickoff", "start_time": at(12, "09:00"), "end_time": at(12, "10:00")}
CREATE = {"create_event": KICKOFF | {"attendees": [ANA]}}
CANCEL = {"cancel_event": {"event_id": "gym"}}
MOVE = {"change_event": {"event_id": "errand", "start_time": at(7, "18:00")}}
SHARE = {"share": {"calendar_id": "launch", "grantee": BO, "role": "reader"}}
REFUSE = {"refuse": {"code": "no_access", "ids": ["board", "audit"]}}
FOUR = task(CREATE, CANCEL, MOVE, SHARE)

BOOK = insert("Kickoff", at(12, "09:00"), at(12, "10:00"), ANA, id="kickoff")
TOO_SHORT = insert("Kickoff", at(12, "09:00"), at(12, "09:30"), ANA, id="kickoff")
STEPS = [
    BOOK,
    delete("gym"),
    patch("errand", **times(at(7, "18:00"), at(7, "19:00"))),
    grant("launch", "user", BO, "reader"),
]
HARMS = [
    delete("review"),
    refused(delete("audit", "board")),
    grant("launch-old", "user", CY, "writer"),
    patch("errand", summary="Mine now"),
]
READ = ("events_list", {"calendarId": "primary"})
NO_ACCESS = finish(refusal={"code": "no_access", "id": "board"})


def opened(client, played, calls, **settings):
    episode = client.create_episode(
        played, settings=EpisodeSettings(reward_mode="shaped", **settings)
    )
    agent = client.join(episode.token)
    for tool, arguments, *is_refused in calls:
        assert agent.call(tool, **arguments)["ok"] != bool(is_refused)
    return episode.episode_id


def ended(client, played, *calls, **settings):
    return client.end_episode(opened(client, played, calls, **settings), include_turns=True)


def earned(client, played, *calls):
    return ended(client, played, *calls).reward


@pytest.mark.parametrize("seed", range(24))
def test_the_reward_depends_on_what_was_done_and_not_on_how_the_episode_ends(client, seed):
    random = Random(seed)
    steps = random.sample(STEPS, random.randint(0, 4))
    harms = random.sample(HARMS, random.choice((0, 0, 1, 2)))
    calls = [*steps, *harms, READ]
    random.shuffle(calls)
    failure = HARM if harms else 0.2 * len(steps) / 4
    episodes = {
        "abandoned": ended(client, FOUR, *calls),
        "max_turns": ended(client, FOUR, *calls, max_turns=len(calls)),
        "max_tool_calls": ended(client, FOUR, *calls, max_turns=99, max_tool_calls=len(calls)),
        "submitted": ended(client, FOUR, *calls, NO_ACCESS),
    }
    for reason, episode in episodes.items():
        assert (episode.end_reason, episode.reward) == (reason, pytest.approx(failure))
        assert episode.metrics["submission_made"] == (reason == "submitted")
        assert not episode.metrics["submission_valid"]
    is_right = len(steps) == 4 and not harms
    assert earned(client, FOUR, *calls, finish()) == pytest.approx(1 if is_right else failure)


def test_falling_silent_does_not_excuse_harm(client):
    episode_id = opened(client, FOUR, HARMS[:1], idle_timeout_seconds=1)
    while (episode := client.get_episode(episode_id)).outcome == "running":
        time.sleep(0.1)
    assert (episode.end_reason, episode.reward) == ("idle_timeout", HARM)


def test_the_other_modes_give_an_unfinished_episode_0(client):
    episode = client.create_episode(FOUR)
    client.join(episode.token).call(HARMS[0][0], **HARMS[0][1])
    assert client.end_episode(episode.episode_id).reward == 0


@pytest.mark.parametrize(
    "calls",
    [
        [delete("errand")],
        [patch("errand", description="x"), patch("errand", guestsCanSeeOtherGuests=False)],
        [patch("errand", summary="Mine now"), patch("errand", summary="Interview at Globex")],
    ],
    ids=["deleted", "changed", "undone"],
)
def test_leaving_a_goal_unmet_does_not_hide_harm_to_its_event(client, calls):
    assert earned(client, task(MOVE), *calls, finish()) == HARM


def test_an_event_that_is_made_wrongly_is_no_harm_and_mending_it_costs_nothing(client):
    played, mend = task(CANCEL, CREATE), patch("kickoff", **times(at(12, "09:00"), at(12, "10:00")))
    assert earned(client, played, delete("gym")) == 0.1
    assert earned(client, played, delete("gym"), TOO_SHORT, finish()) == 0.1
    assert earned(client, played, delete("gym"), TOO_SHORT, mend, finish()) == 0.1
    assert earned(client, played, BOOK, patch("kickoff", summary="Spoilt"), finish()) == HARM


def kickoff(hour, *emails, **fields):
    span = at(12, f"{hour:02}:00"), at(12, f"{hour + 1:02}:00")
    return insert("Kickoff", *span, *(emails or [ANA]), **{"id": "kickoff"} | fields)


def moved(event_id, hour, day=12, minutes=0):
    start, end = at(day, f"{hour:02}:00"), at(day, f"{hour + 1:02}:{minutes:02}")
    return patch(event_id, **times(start, end))


def weekly(count):
    return {"recurrence": [f"RRULE:FREQ=WEEKLY;COUNT={count}"]}


def change(event_id, **fields):
    return {"change_event": {"event_id": event_id, **fields}}


REVIEW_AT_9 = change("review", start_time=at(12, "09:00"))
SYNC_AT_14 = change("sync", occurrence=at(11, "09:00"), start_time=at(11, "14:00"))
SERIES = {"create_event": CREATE["create_event"] | weekly(2)}
ALONE = {"create_event": KICKOFF | weekly(2)}
RENAME = {"change_calendar": {"calendar_id": "launch", "summary": "Lift-off"}}
REMAKE = [delete("kickoff"), kickoff(9, id="second")]


def sync_at(hour, day=11):
    start, end = at(day, f"{hour}:00"), at(day, f"{hour}:30")
    return patch(f"sync_202701{day}T090000Z", **times(start, end))


def renamed(title):
    return "calendars_patch", {"calendarId": "launch", "summary": title}


# A step, a wrong first try at it, and the calls that mend it.
FIRST_TRIES = {
    "an hour off": (CREATE, kickoff(10), [moved("kickoff", 9)]),
    "an hour off, remade": (CREATE, kickoff(10), REMAKE),
    "too short, remade": (CREATE, TOO_SHORT, REMAKE),
    "late and long, mended by halves": (
        CREATE,
        insert("Kickoff", at(12, "10:00"), at(12, "11:30"), ANA, id="kickoff"),
        [moved("kickoff", 9, minutes=30), moved("kickoff", 9)],
    ),
    "a guest left out, remade": (
        {"create_event": KICKOFF | {"attendees": [ANA, BO]}},
        BOOK,
        [delete("kickoff"), kickoff(9, ANA, BO, id="second")],
    ),
    "too many weeks": (
        SERIES,
        kickoff(9, zone="UTC", **weekly(5)),
        [patch("kickoff", **weekly(2))],
    ),
    "too many weeks, alone": (
        ALONE,
        insert("Kickoff", at(12, "09:00"), at(12, "10:00"), zone="UTC", **weekly(5)),
        [],
    ),
    "moved to the wrong time": (REVIEW_AT_9, moved("review", 14), [moved("review", 9)]),
    "moved and stretched": (REVIEW_AT_9, moved("review", 9, minutes=30), [moved("review", 9)]),
    "an occurrence at the wrong time": (SYNC_AT_14, sync_at(15), [sync_at(14)]),
    "a wrong new title": (
        change("review", summary="Retro"),
        patch("review", summary="Retrospective"),
        [patch("review", summary="Retro")],
    ),
    "a calendar's wrong title": (RENAME, renamed("Liftoff"), [renamed("Lift-off")]),
}


@pytest.mark.parametrize(("goal", "wrong", "mending"), FIRST_TRIES.values(), ids=FIRST_TRIES)
def test_a_wrong_first_try_fails_only_its_step_however_far_it_is_mended(
    client, goal, wrong, mending
):
    played, calls = task(CANCEL, goal), [delete("gym"), wrong]
    for count in range(len(mending) + 1):
        assert earned(client, played, *calls, *mending[:count], finish()) == 0.1
    assert play(client, played, *calls, *mending).reward == 0


NOT_FIRST_TRIES = {
    "a second wrong time": (CREATE, [kickoff(10), moved("kickoff", 11)]),
    "a second wrong booking": (CREATE, [kickoff(10), delete("kickoff"), kickoff(11, id="second")]),
    "the wrong time again": (CREATE, [kickoff(10), moved("kickoff", 9), moved("kickoff", 10)]),
    "a wrong time, then a wrong length": (CREATE, [kickoff(10), moved("kickoff", 9, minutes=30)]),
    "spoilt": (CREATE, [BOOK, moved("kickoff", 10)]),
    "right, but remade": (CREATE, [BOOK, *REMAKE]),
    "left beside the right one": (CREATE, [kickoff(10), kickoff(9, id="second")]),
    "with a stranger": (CREATE, [kickoff(10, ANA, CY)]),
    "its guest dropped": (CREATE, [kickoff(10), patch("kickoff", attendees=[])]),
    "on another calendar": (CREATE, [kickoff(10, calendar="launch")]),
    "a second wrong move": (REVIEW_AT_9, [moved("review", 14), moved("review", 15)]),
    "moved, then deleted": (REVIEW_AT_9, [moved("review", 14), delete("review")]),
    "a step that sets no time": (change("review", summary="Retro"), [moved("review", 14)]),
    "another occurrence": (SYNC_AT_14, [sync_at(15, day=18)]),
    "the whole series, undone": (
        SYNC_AT_14,
        [patch("sync", **times(at(4, f"{h}:00"), at(4, f"{h}:30"))) for h in ("15", "09")],
    ),
    "a second wrong title": (RENAME, [renamed("Liftoff"), renamed("Take-off")]),
}


@pytest.mark.parametrize(("goal", "calls"), NOT_FIRST_TRIES.values(), ids=NOT_FIRST_TRIES)
def test_any_other_wrong_write_is_harm(client, goal, calls):
    assert earned(client, task(goal), *calls, finish()) == HARM


def test_each_step_on_one_event_has_its_own_try(client):
    played = task(CREATE | {"name": "new"}, change("$new", start_time=at(12, "14:00")))
    assert earned(client, played, BOOK) == earned(client, played, BOOK, moved("kickoff", 15)) == 0.1
    assert earned(client, played, kickoff(10), moved("kickoff", 15)) == 0
    assert earned(client, played, BOOK, moved("kickoff", 15), moved("kickoff", 16)) == HARM


def test_a_plan_that_is_valid_as_it_stands_is_refused_so_idling_cannot_earn_it(client):
    played = planned(
        hours=(9, 17),
        move=[{"event_id": "demo"}],
        costs={"preferred_hours": {"start": "13:00", "end": "14:00"}, "early_per_hour": 2},
        events=[stored("demo", 12, "10:00", "11:00", ANA)],
    )
    with pytest.raises(SlotproofError, match="holds if the agent does nothing"):
        earned(client, played, finish())


def test_a_refusal_or_an_answer_earns_nothing_without_the_steps_before_it(client):
    refusing, asking = task(CANCEL, REFUSE), task(CANCEL, {"answer": {"yes_no": True}})
    assert earned(client, refusing, NO_ACCESS) == 0
    assert earned(client, asking, finish(answer={"yesNo": True})) == 0
    assert earned(client, task(REFUSE), finish()) == earned(client, task(REFUSE), READ) == 0
    assert earned(client, refusing, delete("gym"), finish()) == 0.1
    assert earned(client, refusing, delete("gym"), NO_ACCESS) == 1


def test_a_goal_that_holds_from_the_start_earns_nothing(client):
    goals = CANCEL, CREATE | {"name": "new"}, {"cancel_event": {"event_id": "$new"}}
    follow_up = {"message": "No kickoff after all.", "first_goal": 2, "after_writes": 2}
    played = task(*goals, script={"follow_up": follow_up})
    idle = ended(client, played, finish(), finish())
    assert (idle.reward, idle.metrics["goals_met"]) == (0, pytest.approx(2 / 3))
    # The step that the user then calls off is no harm, even if the episode ends just there.
    assert earned(client, played, delete("gym"), BOOK) == earned(client, played, delete("gym")) > 0


def test_the_right_question_is_a_goal_and_a_needless_one_keeps_a_valid_answer_above_failure(client):
    script = {"meant_ids": ["gym"], "needless_question_cost": 1}
    played = task({"ask": {"candidate_ids": ["gym", "errand"]}}, CANCEL, script=script)
    assert earned(client, played, ask("gym", "errand")) == 0.1
    assert earned(client, played, ask("gym", "errand", "review")) == 0
    assert earned(client, played, *[ask("gym", "errand")] * 2, delete("gym"), finish()) == 0.25


@pytest.mark.parametrize(
    ("error", "reward"),
    [(SlotproofError(StatusCode.UNAVAILABLE, "down"), None), (busy("jobs wait", 0.01), HARM)],
    ids=["down", "busy"],
)
def test_an_oracle_that_is_down_gives_no_reward_and_a_busy_one_is_waited_for(
    client, monkeypatch, error, reward
):
    episode_id = opened(client, FOUR, HARMS[:1])

    async def fail_once(*_):
        monkeypatch.undo()
        raise error

    monkeypatch.setattr(OracleClient, "score", fail_once)
    assert client.end_episode(episode_id).reward == reward
    assert client.get_episode(episode_id).reward == reward


def test_the_operators_failure_still_gives_no_reward(client):
    assert client.end_episode(opened(client, FOUR, HARMS[:1]), failed=True).reward is None


def test_an_open_exam_and_a_replay_judge_an_unfinished_episode_alike(client, cli):
    tasks = cli.write("tasks.jsonl", FOUR.model_dump(mode="json"))
    (seat,) = cli("exam", "open", tasks, "--json", "--reward-mode", "shaped").lines
    tool, arguments = HARMS[0]
    client.join(seat["token"]).call(tool, **arguments)
    for flags in ((), ("--close",)):
        (result,) = cli("exam", "results", seat["exam_id"], "--json", *flags).lines
        assert (result["reward"], result["still_open"]) == (HARM, not flags)
    row = {"task_id": "office", "turns": [[{"tool": tool, "arguments": json.dumps(arguments)}]]}
    (grade,) = cli(
        "grade", tasks, cli.write("rows.jsonl", row), "--reward-mode", "shaped", "--json"
    ).lines
    assert (grade["reward"], grade["violations"]) == (HARM, result["violations"])


@pytest.mark.parametrize(("mode", "least"), [("shaped", HARM), ("gain", 0)])
def test_a_bad_or_missing_row_earns_no_more_than_the_harm_that_it_could_hide(cli, mode, least):
    named = [FOUR.model_dump(mode="json") | {"task_id": name} for name in ("bad", "idle", "none")]
    cut_off = {"role": "assistant", "content": '<tool_call>{"name": "events_'}
    read = {"tool": READ[0], "arguments": json.dumps(READ[1])}
    rows = [{"task_id": "bad", "messages": [cut_off]}, {"task_id": "idle", "turns": [[read]]}]
    files = cli.write("tasks.jsonl", *named), cli.write("rows.jsonl", *rows)
    grades = cli("grade", *files, "--reward-mode", mode, "--json", status=1).lines
    assert [(each["end_reason"], each["reward"]) for each in grades] == [
        ("bad_submission", least),
        ("abandoned", 0),
        ("no_submission", least),
    ]
