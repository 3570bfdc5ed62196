"""A goal's `notify` says whether people must be told, on whatever route the agent takes."""

import pytest

from slotproof._errors import SlotproofError
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer
from slotproof_oracle.families.workspace.solver.soundness import check_soundness
from slotproof_oracle.families.workspace.solver.witness import witness
from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    ELM,
    OAK,
    UNA,
    at,
    delete,
    guests,
    insert,
    judged,
    patch,
    task,
    times,
)

SPAN, LATER = (at(12, "09:00"), at(12, "10:00")), (at(12, "15:00"), at(12, "16:00"))
OUTSIDER = "zed@else.example"
KICKOFF = {"summary": "Kickoff", "start_time": SPAN[0], "end_time": SPAN[1]}
REVIEW, SYNC = {"event_id": "review"}, {"event_id": "sync", "occurrence": at(11, "09:00")}
CREATE = {"create_event": KICKOFF | {"attendees": [ANA]}}
BOOK = insert("Kickoff", *SPAN, ANA, id="kickoff")
RULE, SHORT = "RRULE:FREQ=WEEKLY;COUNT=3", ["RRULE:FREQ=WEEKLY;COUNT=1"]
SYNC_GUESTS = [{"email": ANA}, {"email": BO, "optional": True}]
BEST = {"summary": "Kickoff", "duration_minutes": 60, "attendees": [ANA], "earliest": True}
BEST |= {"start_time": SPAN[0], "end_time": LATER[1]}

ROUTES = {
    "create": (CREATE, [BOOK]),
    "move": ({"change_event": REVIEW | {"start_time": SPAN[0]}}, [patch("review", **times(*SPAN))]),
    "add a guest": (
        {"change_event": REVIEW | {"add_attendees": [CY]}},
        [patch("review", attendees=guests(ANA, BO, OAK, CY))],
    ),
    "drop a guest": (
        {"change_event": REVIEW | {"remove_attendees": [BO]}},
        [patch("review", attendees=guests(ANA, OAK))],
    ),
    "change the room": (
        {"change_event": REVIEW | {"room_ids": [ELM]}},
        [patch("review", attendees=guests(ANA, BO, ELM))],
    ),
    "describe": (
        {"change_event": REVIEW | {"description": "Cake"}},
        [patch("review", description="Bring the figures. Cake")],
    ),
    "delete": ({"cancel_event": REVIEW}, [delete("review")]),
    "cancel by status": ({"cancel_event": REVIEW}, [patch("review", status="cancelled")]),
    "delete an occurrence": ({"cancel_event": SYNC}, [delete("sync_20270111T090000Z")]),
    "exclude a date": (
        {"cancel_event": SYNC},
        [patch("sync", recurrence=[RULE, "EXDATE:20270111T090000Z"])],
    ),
    "split a series": (
        {"change_event": SYNC | {"following": True, "summary": "Huddle"}},
        [
            patch("sync", recurrence=SHORT),
            insert(
                "Huddle",
                *(at(11, "09:00"), at(11, "09:30")),
                *SYNC_GUESTS,
                zone="UTC",
                recurrence=["RRULE:FREQ=WEEKLY;COUNT=2"],
            ),
        ],
    ),
    "reply": (
        {"respond": {"event_id": "party", "response": "declined"}},
        [patch("party", attendees=[{"email": UNA, "responseStatus": "declined"}])],
    ),
    "plan": ({"book_best": BEST}, [BOOK]),
}


def mailed(call, whom="all"):
    return call[0], call[1] | {"sendUpdates": whom}


def told(goal, notify=True):
    return task(goal | {"notify": notify})


@pytest.mark.parametrize("name", ROUTES)
def test_every_write_of_a_route_must_tell_people(name):
    goal, calls = ROUTES[name]
    loud = list(map(mailed, calls))
    assert judged(told(goal), *loud) == judged(task(goal), *loud) == set()
    assert judged(told(goal, False), *calls) == set()
    assert judged(told(goal, False), *loud) == {"wrong_details"}
    for n, silent in enumerate(calls):
        assert judged(told(goal), *loud[:n], silent, *loud[n + 1 :]) == {"not_done"}
    for notify in (True, False) if name != "plan" else ():
        scorer = WorkspaceScorer(told(goal, notify))
        assert scorer.verdict(witness(scorer, {})).valid


def test_people_must_last_have_heard_of_the_event_as_it_ends_up():
    plan, early = told({"book_best": BEST}), insert("Kickoff", *LATER, ANA, id="kickoff")
    move, other = patch("kickoff", **times(*SPAN)), insert("Kickoff", *SPAN, ANA)
    assert judged(plan, mailed(early), move) == {"not_done"}
    assert judged(plan, early, mailed(move)) == set()
    assert judged(plan, mailed(early), delete("kickoff"), mailed(other)) == {"not_done"}
    assert judged(plan, early, delete("kickoff"), mailed(other)) == set()


def test_a_later_write_tells_people_only_if_it_changes_something_that_they_see():
    assert judged(told(CREATE), BOOK, mailed(patch("kickoff", description="Hello"))) == set()
    assert judged(told(CREATE), mailed(BOOK), patch("kickoff", description="Hello")) == set()
    for idle in ({}, {"colorId": "3"}):
        assert judged(told(CREATE), BOOK, mailed(patch("kickoff", **idle))) == {"not_done"}


def test_each_option_tells_whom_google_says():
    outside = {"create_event": KICKOFF | {"attendees": [OUTSIDER]}}
    assert (
        judged(told(outside), mailed(insert("Kickoff", *SPAN, OUTSIDER), "externalOnly")) == set()
    )
    assert judged(told(CREATE), mailed(BOOK, "externalOnly")) == {"not_done"}
    older = BOOK[0], BOOK[1] | {"sendNotifications": True}
    assert judged(told(CREATE), older) == set()
    assert judged(told(CREATE), mailed(older, "none")) == {"not_done"}


def test_notify_must_have_one_meaning():
    with pytest.raises(ValueError, match="only for a goal that writes events"):
        told({"create_calendar": {"summary": "New"}})
    two = task(ROUTES["move"][0] | {"notify": True}, ROUTES["add a guest"][0])
    with pytest.raises(SlotproofError, match="differs in notify"):
        check_soundness(WorkspaceScorer(two))
