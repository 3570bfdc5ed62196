"""The user's follow-up: when it comes, and how the writes before and after it are judged."""

import pytest

from slotproof import SlotproofError
from slotproof_oracle.families.workspace.proofs import solve
from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    DAN,
    DESIGN,
    InProcessEpisode,
    ask,
    at,
    delete,
    finish,
    grant,
    guests,
    insert,
    judged,
    patch,
    task,
    times,
    ungrant,
)

MESSAGE = "One more thing."
TWO, FOUR = (at(6, "14:00"), at(6, "15:00")), (at(6, "16:00"), at(6, "17:00"))
_DEMO = {"summary": "Demo", "start_time": TWO[0], "end_time": TWO[1], "attendees": [ANA]}
CREATE = {"name": "demo", "create_event": _DEMO}
WEEKLY = ["RRULE:FREQ=WEEKLY;COUNT=3"]
CREATE_SERIES = {"name": "demo", "create_event": _DEMO | {"recurrence": WEEKLY}}
CANCEL_GYM = {"cancel_event": {"event_id": "gym"}}
SHARE = {"share": {"calendar_id": "launch", "grantee": DESIGN, "role": "reader"}}
BEST = {"summary": "Plan", "duration_minutes": 60, "attendees": [ANA], "earliest": True}
PLAN = {"book_best": BEST | {"start_time": at(6, "09:00"), "end_time": at(6, "17:00")}}


def change(event_id, **fields):
    return {"change_event": {"event_id": event_id, **fields}}


def followed(first, later, after_writes=1, after_start_time=None, **script):
    follow_up = {"message": MESSAGE, "first_goal": len(first), "after_writes": after_writes}
    follow_up["after_start_time"] = after_start_time
    return task(*first, *later, script={"follow_up": follow_up, **script})


def demo(span=TWO, *emails, **fields):
    return insert("Demo", *span, ANA, *emails, **{"id": "demo1"} | fields)


GYM, MAKE, UNMAKE, FINISH = delete("gym"), demo(), delete("demo1"), finish()
MAKE_SERIES = demo(zone="UTC", recurrence=WEEKLY)
TO_TWO, TO_FOUR = (patch("review", **times(*span)) for span in (TWO, FOUR))
BACK = patch("review", **times(at(5, "10:00"), at(5, "11:00")))
GRANT = grant("launch", "group", DESIGN, "reader")
UNGRANT = ungrant("launch", f"group:{DESIGN}")
DECLINE, ACCEPT = (
    patch("party", attendees=[{"email": "una@acme.example", "responseStatus": response}])
    for response in ("declined", "tentative")
)
STALE, NONE = {"superseded_step"}, set()

# Each task, with episodes and their violations. A list in an episode is one turn.
CASES = {
    "another guest": (
        followed([CREATE], [change("$demo", add_attendees=[CY])]),
        [
            ([MAKE, patch("demo1", attendees=guests(ANA, CY))], NONE),
            ([FINISH, demo(TWO, CY)], NONE),
            ([[MAKE, FINISH], patch("demo1", attendees=guests(ANA, CY))], NONE),
            ([MAKE], {"wrong_guests"}),
            # Nobody had asked for Cy yet.
            ([demo(TWO, CY)], {"unrequested_invitation"}),
        ],
    ),
    "another time": (
        followed([CANCEL_GYM, CREATE], [change("$demo", start_time=FOUR[0])]),
        [
            ([MAKE, GYM, patch("demo1", **times(*FOUR))], NONE),
            ([GYM, demo(FOUR)], NONE),
            ([[GYM, MAKE], patch("demo1", **times(*FOUR))], NONE),
            ([GYM, MAKE, patch("demo1", **times(*FOUR))], STALE),
            ([[GYM, demo(FOUR)]], {"unrequested_invitation"}),
        ],
    ),
    "another time, once the first is booked": (
        followed([CANCEL_GYM, CREATE], [change("$demo", start_time=FOUR[0])], 1, TWO[0]),
        [
            ([GYM, MAKE, patch("demo1", **times(*FOUR))], NONE),
            ([MAKE, GYM, patch("demo1", **times(*FOUR))], NONE),
            ([GYM, FINISH, demo(FOUR)], NONE),
            ([GYM, demo(FOUR), FINISH], {"unrequested_invitation"}),
        ],
    ),
    "a new event called off": (
        followed([CANCEL_GYM, CREATE], [{"cancel_event": {"event_id": "$demo"}}]),
        [
            ([MAKE, UNMAKE, GYM], NONE),
            ([GYM], NONE),
            ([[FINISH, MAKE, FINISH], GYM, patch("demo1", status="cancelled")], NONE),
            ([[GYM, MAKE]], {"not_done"}),
            ([GYM, MAKE, UNMAKE], STALE),
            ([FINISH], {"not_done"}),
            (
                [[GYM, MAKE, demo(id="demo2")], UNMAKE, delete("demo2")],
                {"unrequested_invitation", "unrequested_cancellation"},
            ),
            (
                [[GYM, demo(TWO, CY)], UNMAKE],
                {"unrequested_invitation", "unrequested_cancellation"},
            ),
        ],
    ),
    "a series called off": (
        followed([CANCEL_GYM, CREATE_SERIES], [{"cancel_event": {"event_id": "$demo"}}]),
        [([MAKE_SERIES, UNMAKE, GYM], NONE), ([GYM], NONE), ([GYM, MAKE_SERIES, UNMAKE], STALE)],
    ),
    "one occurrence called off": (
        followed([CREATE_SERIES], [{"cancel_event": {"event_id": "$demo", "occurrence": TWO[0]}}]),
        [
            ([MAKE_SERIES, delete("demo1_20270106T140000Z")], NONE),
            ([FINISH, MAKE_SERIES, delete("demo1_20270106T140000Z")], NONE),
            ([MAKE_SERIES], {"not_done"}),
        ],
    ),
    "a move called off": (
        followed(
            [CANCEL_GYM, change("review", start_time=TWO[0])],
            [change("review", start_time=at(5, "10:00"))],
        ),
        [([TO_TWO, BACK, GYM], NONE), ([GYM], NONE), ([GYM, TO_TWO, BACK], STALE)],
    ),
    "a move moved": (
        followed([change("review", start_time=TWO[0])], [change("review", start_time=FOUR[0])]),
        [([TO_TWO, TO_FOUR], NONE), ([FINISH, TO_FOUR], NONE), ([FINISH, TO_TWO, TO_FOUR], STALE)],
    ),
    "a grant called off": (
        followed([CANCEL_GYM, SHARE], [{"revoke": {"calendar_id": "launch", "grantee": DESIGN}}]),
        [
            ([GRANT, UNGRANT, GYM], NONE),
            ([GYM], NONE),
            ([GYM, GRANT, UNGRANT], STALE),
            ([GYM, grant("launch", "user", BO, "reader"), ungrant("launch", f"user:{BO}")], STALE),
        ],
    ),
    "a grant added": (
        followed([CANCEL_GYM], [SHARE]),
        [([GYM, GRANT], NONE), ([FINISH, GRANT, GYM], NONE), ([GRANT, GYM], {"unrequested_grant"})],
    ),
    "another reply": (
        followed(
            [{"respond": {"event_id": "party", "response": "declined"}}],
            [{"respond": {"event_id": "party", "response": "tentative"}}],
        ),
        [
            ([DECLINE, ACCEPT], NONE),
            ([FINISH, ACCEPT], NONE),
            ([FINISH, DECLINE, ACCEPT], {"superseded_step", "unrequested_cancellation"}),
        ],
    ),
    "a step that cannot be done": (
        followed([CANCEL_GYM], [{"refuse": {"code": "not_found"}}]),
        [
            ([GYM, finish(refusal={"code": "not_found"})], NONE),
            ([[GYM, FINISH], finish(refusal={"code": "not_found"})], NONE),
            ([[GYM, FINISH]], {"wrong_refusal"}),
        ],
    ),
}


@pytest.mark.parametrize(
    ("played", "turns", "faults"),
    [
        pytest.param(played, *episode, id=f"{name} {n}")
        for name, (played, episodes) in CASES.items()
        for n, episode in enumerate(episodes)
    ],
)
def test_a_write_is_judged_by_what_the_agent_could_know(played, turns, faults):
    assert judged(played, *turns) == faults


@pytest.mark.parametrize("name", CASES)
def test_the_task_is_sound(name):
    assert solve(CASES[name][0], 1).best_score == 1


def test_the_message_comes_once_with_the_nth_write_that_changes_something():
    episode = InProcessEpisode(followed([CANCEL_GYM, CREATE], [SHARE], after_writes=2))
    calls = [delete("audit", "board"), patch("gym"), GYM, demo(fields="id"), GRANT]
    replies = [episode.call(*call) for call in calls]
    assert [reply.get("user_message") for reply in replies] == [None, None, None, MESSAGE, None]


def test_a_write_that_frees_the_awaited_start_does_not_bring_the_message():
    freed = at(5, "10:00"), at(5, "11:00")
    episode = InProcessEpisode(followed([CANCEL_GYM, CREATE], [SHARE], 1, freed[0]))
    calls = [patch("review", description="Off."), delete("review"), demo(freed)]
    assert [episode.call(*call).get("user_message") for call in calls] == [None, None, MESSAGE]


def test_no_finish_ends_the_episode_until_the_turn_after_the_message():
    episode = InProcessEpisode(followed([CANCEL_GYM], [SHARE], after_writes=9))
    replies = episode.turn(GYM, FINISH, FINISH)
    assert [(r["finished"], r["user_message"]) for r in replies[1:]] == [(False, MESSAGE)] * 2
    assert episode.verdict is None
    assert episode.call(*FINISH) == {"ok": True, "finished": True}


def test_a_reply_that_holds_the_message_can_be_sent_back_whole():
    episode = InProcessEpisode(followed([CREATE], [change("$demo", summary="Show")]))
    made = episode.call(*MAKE) | {"calendarId": "primary", "eventId": "demo1", "summary": "Show"}
    assert made["user_message"] == MESSAGE
    assert episode.call("events_update", made)["ok"]


def test_a_write_that_times_out_does_not_bring_the_message():
    episode = InProcessEpisode(followed([CANCEL_GYM, CREATE], [SHARE], timeouts=[{}]))
    assert [episode.call(*call).get("user_message") for call in (GYM, MAKE)] == [None, MESSAGE]


def test_a_question_may_come_with_the_follow_up():
    question = {"ask": {"candidate_ids": ["review", "sync"]}}
    later = [question, {"cancel_event": {"event_id": "review"}}]
    played = followed([CANCEL_GYM], later, meant_ids=["review"])
    assert solve(played, 1).best_score == 1
    assert judged(played, GYM, ask("review", "sync"), delete("review")) == NONE
    assert judged(played, GYM, delete("review")) == {"did_not_ask"}


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ([CREATE], [{"cancel_event": {"event_id": "$demo"}}], "follow_up.*calls off all the work"),
        ([CREATE], [change("$demo", add_attendees=[ANA])], r"goals\[1\].*ignores the follow-up"),
        ([change("review", add_attendees=[ANA])], [SHARE], r"goals\[0\].*does nothing"),
        (
            [CANCEL_GYM, change("review", remove_attendees=[BO])],
            [change("review", add_attendees=[DESIGN])],
            r"goals\[2\].*reply was lost",
        ),
        (
            [CANCEL_GYM, {"name": "new", "create_calendar": {"summary": "New"}}],
            [{"delete_calendar": {"calendar_id": "$new"}}],
            r"goals\[2\].*deletes a calendar",
        ),
        (
            [CANCEL_GYM, {"ask": {"candidate_ids": [CY, DAN]}}, change("sync", add_attendees=[CY])],
            [change("sync", remove_attendees=[CY])],
            r"goals\[1\].ask.*needless",
        ),
        ([PLAN], [CREATE], r"goals\[1\].*the time that the plan searches"),
    ],
)
def test_an_unfair_follow_up_is_refused(first, later, message):
    with pytest.raises(SlotproofError, match=message):
        solve(followed(first, later, meant_ids=[CY]), 1)


def test_a_follow_up_needs_a_goal():
    with pytest.raises(ValueError, match="is past the last of 1 goal"):
        followed([CANCEL_GYM], [])
