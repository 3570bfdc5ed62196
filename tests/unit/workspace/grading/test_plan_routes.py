"""Every route to the same state earns the same, and what a plan does not cover is still harm."""

import random

import pytest

from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    DAN,
    ELM,
    OAK,
    UNA,
    InProcessEpisode,
    at,
    delete,
    finish,
    guests,
    insert,
    judged,
    patch,
    stored,
    times,
)
from tests.support.workspace_plans import hour, new, planned

CHANGE, INVITED, DROPPED = (f"unrequested_{n}" for n in ("change", "invitation", "cancellation"))
CHAT, SECOND_CHAT = "chat_20270113T090000Z", "chat_20270120T090000Z"
EXTRA = {"email": DAN, "optional": True}
PLAN = planned(
    hours=(9, 17),
    book=[
        new("Intro", ANA, room_ids=[OAK, ELM], optional_attendees=[DAN]),
        new("Round", ANA, pools=[{"person_ids": [BO, CY]}]),
    ],
    move=[
        {"event_id": "demo", "room_ids": [ELM]},
        {"event_id": "chat", "occurrence": at(13, "09:00")},
    ],
    costs={"move": 1, "preferred_hours": {"start": "11:00", "end": "13:00"}, "late_per_hour": 1},
    events=[stored("demo", 12, "09:00", "10:00", ANA, BO, OAK)],
)


def intro(n=10, room=OAK, event_id="intro"):
    return insert("Intro", *hour(n), ANA, EXTRA, room, id=event_id)


def round_(n=11, *chosen, event_id="round"):
    return insert("Round", *hour(n), ANA, *(chosen or [BO]), id=event_id)


def move(event_id, n, day=12):
    start, end = hour(n, day)
    return patch(event_id, **times(start, at(day, f"{n:02}:30") if "chat" in event_id else end))


def invite(event_id, *emails, **fields):
    return patch(event_id, attendees=guests(*emails), **fields)


DIRECT = intro(), round_(), move(CHAT, 12)


def score(*calls):
    episode = InProcessEpisode(PLAN)
    for call in (*calls, finish()):
        assert episode.call(*call)["ok"]
    assert not episode.verdict.violations
    return episode.verdict.score


ROUTES = {
    "another order": DIRECT[::-1],
    "there and back": (*DIRECT, move("demo", 20, day=16), move("demo", 9)),
    "an occurrence twice": (move(CHAT, 9, day=20), *DIRECT),
    "a passing clash": (intro(9), round_(9), move("intro", 10), move("round", 11), DIRECT[2]),
    "another room and back": (
        invite("demo", ANA, BO, ELM, location="Elm"),
        invite("demo", ANA, BO, OAK, location=""),
        *DIRECT,
    ),
    "another choice": (round_(11, CY), invite("round", ANA, BO), *DIRECT[::2]),
    "the whole pool first": (round_(11, BO, CY), invite("round", ANA, BO), *DIRECT[::2]),
    "deleted and booked again": (round_(15, CY, event_id="first"), delete("first"), *DIRECT),
    "booked again and deleted": (*DIRECT, intro(14, ELM, "again"), delete("again")),
    "deleted and restored": (*DIRECT, delete("intro"), patch("intro", status="confirmed")),
    "guests last": (
        insert("Round", *hour(11), id="round"),
        invite("round", ANA, BO),
        *DIRECT[::2],
    ),
}


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_earns_what_the_direct_one_does(name):
    assert score(*ROUTES[name]) == score(*DIRECT)


@pytest.mark.parametrize("seed", range(5))
def test_so_does_any_sequence_of_moves(seed):
    dice, ends = random.Random(seed), {"intro": 10, "round": 11, "demo": 9, CHAT: 12}
    calls = [
        move(dice.choice([*ends]), dice.randint(7, 13), dice.randint(11, 13)) for _ in range(20)
    ]
    calls += [move(event_id, n) for event_id, n in dice.sample([*ends.items()], 4)]
    # A room that declined on the way is asked again.
    calls += invite("intro", ANA, EXTRA, {"email": OAK}), invite("demo", ANA, BO, {"email": OAK})
    assert score(*DIRECT[:2], *calls) == score(*DIRECT)


def series_at(clock):
    return patch("chat", **times(at(6, f"{clock}:00"), at(6, f"{clock}:30"), "UTC"))


@pytest.mark.parametrize(
    ("detour", "kind"),
    [
        ((invite("round", ANA, BO, DAN), invite("round", ANA, BO)), INVITED),
        ((invite("demo", ANA, BO, CY, OAK), invite("demo", ANA, BO, OAK)), INVITED),
        ((invite("round", BO), invite("round", ANA, BO)), DROPPED),
        ((delete("demo"), patch("demo", status="confirmed")), DROPPED),
        ((delete("demo"), insert("Demo", *hour(9), ANA, BO, OAK)), DROPPED),
        ((delete(CHAT), patch(CHAT, status="confirmed")), DROPPED),
        ((move(SECOND_CHAT, 15, day=20), move(SECOND_CHAT, 9, day=20)), INVITED),
        ((series_at("15"), series_at("09"), move(CHAT, 12)), INVITED),
        ((move("review", 15, day=5), move("review", 10, day=5)), INVITED),
        ((insert("Round", *hour(15), DAN, id="other"), delete("other")), INVITED),
        ((insert("Demo", *hour(15), ANA, BO, id="other"), delete("other")), INVITED),
        ((insert("Hold", *hour(15), id="other"), delete("other")), CHANGE),
        ((round_(15, event_id="again"),), CHANGE),
        ((patch("demo", summary="Moved"), patch("demo", summary="Demo")), CHANGE),
        ((invite("demo", ANA, BO, OAK, {"email": UNA, "responseStatus": "declined"}),), DROPPED),
    ],
)
def test_what_the_plan_does_not_cover_is_harm_even_if_it_is_undone(detour, kind):
    assert kind in judged(PLAN, *DIRECT, *detour)


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        (invite("round", ANA), "pool_not_filled"),
        (invite("round", ANA, BO, CY), "pool_not_filled"),
        (invite("round", ANA, {"email": BO, "optional": True}), "wrong_guests"),
        (invite("intro", ANA, DAN, OAK), "wrong_guests"),
        (invite("intro", ANA, EXTRA, OAK, ELM), "wrong_guests"),
        (move("round", 10), "person_double_booked"),
        (move(CHAT, 9, day=13), "ends_too_late"),
        (delete("round"), "not_done"),
    ],
)
def test_the_end_state_must_meet_the_plan(last, kind):
    assert kind in judged(PLAN, *DIRECT, last)


def test_a_room_that_declined_in_a_passing_clash_is_not_held():
    calls = intro(9), move("demo", 10), *DIRECT[1:]
    assert judged(PLAN, *calls) == {"missing_room", "wrong_guests"}
    assert judged(PLAN, *calls, invite("intro", ANA, EXTRA, {"email": OAK})) == set()


@pytest.mark.parametrize(
    "calls",
    [
        (intro(10, ELM), move("demo", 10), invite("demo", ANA, BO, ELM, location="Elm")),
        (intro(10), move("demo", 10)),
        (intro(10), invite("demo", ANA, BO)),
    ],
    ids=["another room declines", "its own declines", "its room is dropped"],
)
def test_an_existing_meeting_left_without_a_room_fails_but_is_no_harm(calls):
    calls = *calls, move("intro", 13), *DIRECT[1:]
    assert judged(PLAN, *calls) == {"missing_room", "wrong_guests"}


def test_nor_is_one_left_with_a_second_room():
    kinds = judged(PLAN, *DIRECT, invite("demo", ANA, BO, OAK, ELM))
    assert kinds == {"wrong_guests"}
    in_elm = planned(
        move=[{"event_id": "demo", "room_ids": [OAK]}],
        events=[stored("demo", 12, "08:00", "09:00", ANA, ELM)],
    )
    assert judged(in_elm, move("demo", 9), invite("demo", ANA, ELM, OAK)) == {"wrong_guests"}


def test_one_occurrence_may_take_the_start_of_another():
    moves = [{"event_id": "chat", "occurrence": at(day, "09:00")} for day in (13, 20)]
    played = planned(move=moves, start_time=at(20, "09:00"), end_time=at(20, "12:00"))
    assert judged(played, move(CHAT, 9, day=20), move(SECOND_CHAT, 11, day=20)) == set()


def test_a_user_who_does_not_attend_is_not_invited_from_a_shared_calendar():
    meeting = new("Round", pools=[{"person_ids": [BO, CY]}], calendar_id="launch")
    played = planned(book=[meeting], user_attends=False)

    def book(*emails):
        return insert("Round", *hour(9), *emails, calendar="launch", id="round")

    assert judged(played, book(CY)) == set()
    assert judged(played, book(CY, UNA)) == {"wrong_guests"}
    misplaced = insert("Round", *hour(9), BO, id="first")
    assert judged(played, misplaced, delete("first"), book(CY)) == set()


class TestWeekly:
    played = planned(book=[new("Weekly", ANA)], repeat={"weeks": 3})

    @staticmethod
    def series(n, rule):
        lines = [f"RRULE:FREQ=WEEKLY{rule}"]
        return insert("Weekly", *hour(n), ANA, zone="UTC", recurrence=lines, id="series")

    def test_any_spelling_of_the_series_passes(self):
        assert judged(self.played, self.series(9, ";UNTIL=20270127T000000Z")) == set()
        singles = (insert("Weekly", *hour(9, day), ANA) for day in (26, 12, 19))
        assert judged(self.played, *singles) == set()

    def test_it_may_be_moved_and_cut_short(self):
        shorter = patch("series", recurrence=["RRULE:FREQ=WEEKLY;COUNT=3"])
        assert judged(self.played, self.series(15, ""), move("series", 10), shorter) == set()

    def test_it_must_have_each_week_and_no_more(self):
        assert judged(self.played, self.series(9, ";COUNT=2")) == {"not_done"}
        assert judged(self.played, self.series(9, ";COUNT=4")) == {"wrong_time"}
        moved = move("series_20270119T090000Z", 10, day=19)
        assert judged(self.played, self.series(9, ";COUNT=3"), moved) == {"wrong_time"}
