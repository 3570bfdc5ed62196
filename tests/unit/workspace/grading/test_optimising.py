"""The two short forms of a plan. Each cost here is worked out by hand in its comment."""

import itertools
import random
from datetime import UTC, datetime, timedelta
from typing import ClassVar

import pytest

import slotproof
from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    DEE,
    ELM,
    NOOK,
    OAK,
    UNA,
    at,
    delete,
    faults,
    guests,
    insert,
    patch,
    play,
    stored,
    task,
    times,
)

CHANGE = "unrequested_change"
AFTERNOON = {
    "preferred_hours": {"start": "13:00", "end": "14:00"},
    "early_per_hour": 1,
    "late_per_hour": 3,
}
BEST = {
    "summary": "Plan",
    "duration_minutes": 60,
    "attendees": [ANA, BO],
    "room_ids": [OAK, NOOK],
    "start_time": at(12, "09:00"),
    "end_time": at(12, "17:00"),
    "step_minutes": 60,
    "costs": AFTERNOON,
}
# Each of three pays 4 at 09:00, which is first fit, 1 at 12:00, 0 at 13:00 and 3 at 14:00.
BOOK = task({"book_best": BEST})


def hour(n, day=12):
    return at(day, f"{n:02}:00"), at(day, f"{n + 1:02}:00")


def plan(n, room=OAK, **fields):
    return insert("Plan", *hour(n), ANA, BO, room, **fields)


def busy(calendar_id, n, *emails, day=12):
    event_id = f"busy{calendar_id[:2]}{day}{n}"
    return stored(event_id, day, f"{n:02}:00", f"{n + 1:02}:00", *emails, calendar_id=calendar_id)


def points_lost(episode, per_unit):
    assert episode.violations == ()
    return round(episode.metrics["optimality_gap"] * per_unit, 6)


@pytest.mark.parametrize(("n", "points"), [(13, 0), (12, 3), (14, 9), (9, 12), (16, 27)])
def test_greedy_finds_the_best_time_for_one_meeting_so_no_other_gains(client, n, points):
    episode = play(client, BOOK, plan(n))
    # A score is 1 less the mean of three people's points, over 100.
    assert points_lost(episode, 300) == points
    assert episode.reward == episode.metrics["submission_optimal"] == (points == 0)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (insert("Plan", at(12, "13:15"), at(12, "14:15"), ANA, BO, OAK), "off_grid"),
        (insert("Plan", at(12, "13:00"), at(12, "13:30"), ANA, BO, OAK), "wrong_time"),
        (insert("Plan", *hour(13, day=13), ANA, BO, OAK), "ends_too_late"),
        (insert("Plan", *hour(13), ANA, OAK), "wrong_guests"),
        (insert("Plan", *hour(13), ANA, BO), "missing_room"),
        (plan(13, NOOK), "room_not_allowed"),
        (plan(13, ELM), "room_not_allowed"),
        (plan(13, zone="UTC", recurrence=["RRULE:FREQ=DAILY;COUNT=2"]), "wrong_time"),
    ],
)
def test_a_booking_that_breaks_a_condition_earns_nothing(client, call, kind):
    assert kind in faults(play(client, BOOK, call))


def test_booking_every_slot_earns_nothing_unless_the_rest_are_deleted(client):
    every = [plan(n, id=f"slot{n:02}") for n in range(9, 17)]
    assert CHANGE in faults(play(client, BOOK, *every))
    rest = [delete(f"slot{n:02}") for n in range(9, 17) if n != 13]
    assert play(client, BOOK, *every, *rest).reward == 1


def test_no_reply_tells_a_good_time_from_a_bad_one(client):
    def replies(n):
        agent = client.join(client.create_episode(BOOK).token)
        return agent.call("events_insert", **plan(n)[1]).keys(), agent.call("finish")

    assert replies(13) == replies(16)


def test_making_room_does_not_shift_the_optimum(client):
    played = task({"book_best": BEST}, events=[own := busy(UNA, 13)])
    assert play(client, played, plan(12)).reward == 1
    cleared = play(client, played, delete(own["event_id"]), plan(13))
    assert faults(cleared) == {"person_busy", CHANGE}
    back = patch(own["event_id"], status="confirmed")
    restored = play(client, played, delete(own["event_id"]), plan(13), back)
    assert faults(restored) == {"person_busy", CHANGE}


def test_blocking_the_better_times_does_not_make_a_poor_one_best(client):
    holds = [insert("Hold", *hour(n), OAK, id=f"hold{n}") for n in (12, 13)]
    episode = play(client, BOOK, *holds, plan(14), delete("hold12"), delete("hold13"))
    assert faults(episode) == {CHANGE}
    drafts = [insert("Plan", *hour(n), OAK, id=f"hold{n}") for n in (12, 13)]
    episode = play(client, BOOK, *drafts, plan(14), delete("hold12"), delete("hold13"))
    assert (episode.reward, points_lost(episode, 300)) == (0, 9)


def test_what_the_user_cannot_see_does_not_count(client):
    played = task({"book_best": BEST | {"attendees": [ANA, DEE]}}, events=[busy(DEE, 13)])
    assert play(client, played, insert("Plan", *hour(13), ANA, DEE, OAK)).reward == 1


def test_the_optimum_is_that_after_the_script_whether_or_not_the_agent_looks(client):
    script = {"bookings": [{"after_reading": OAK, "event": busy(CY, 13, OAK)}]}
    played = task({"book_best": BEST}, script=script)
    assert client.solve(played).least_cost == 3
    assert "missing_room" in faults(play(client, played, plan(13)))
    first = plan(13, id="first")
    assert faults(play(client, played, first, patch("first", **times(*hour(12))))) == set()
    assert faults(play(client, played, first, delete("first"), plan(12))) == set()


def test_earlier_steps_take_and_free_time_and_later_ones_may_add_to_it(client):
    lunch = {"summary": "Lunch", "start_time": hour(13)[0], "end_time": hour(13)[1]}
    played = task(
        {"cancel_event": {"event_id": "busyun1212"}},
        {"create_event": lunch},
        {"name": "plan", "book_best": BEST},
        {"change_event": {"event_id": "$plan", "add_attendees": [CY]}},
        events=[busy(UNA, 12)],
    )
    booked = insert("Plan", *hour(12), ANA, BO, CY, OAK)
    calls = booked, insert("Lunch", *hour(13)), delete("busyun1212")
    assert faults(play(client, played, *calls)) == set()


@pytest.mark.parametrize(("earliest", "rewards"), [(False, [1, 1]), (True, [1, 0])])
def test_every_valid_time_passes_unless_the_earliest_is_asked_for(client, earliest, rewards):
    goal = {"summary": "Plan", "duration_minutes": 30, "attendees": [ANA, BO], "earliest": earliest}
    played = task(
        {"book_best": goal | {"start_time": at(12, "09:00"), "end_time": at(12, "11:00")}},
        events=[
            stored("one", 12, "09:00", "09:30", calendar_id=ANA),
            stored("two", 12, "10:00", "10:30", calendar_id=BO),
        ],
    )

    def reward(start, end):
        return play(client, played, insert("Plan", at(12, start), at(12, end), ANA, BO)).reward

    assert [reward("09:30", "10:00"), reward("10:30", "11:00")] == rewards
    assert reward("10:00", "10:30") == 0


class TestClearingADay:
    """Wednesday the 13th has "chat" (2 people, 30 minutes) and "demo" (3 people, an hour, Oak).

    The best has one at 13:00 on each neighbouring day: 5 * 2 = 10.
    """

    goal: ClassVar = {
        "date": "2027-01-13",
        "meetings": [{"event_id": "chat", "occurrence": at(13, "09:00")}, {"event_id": "demo"}],
        "start_time": at(12, "00:00"),
        "end_time": at(15, "00:00"),
        "step_minutes": 60,
        "costs": AFTERNOON | {"per_day": 2},
        "room_ids": [ELM],
    }
    demo = stored("demo", 13, "11:00", "12:00", ANA, BO, OAK)
    played = task({"clear_day": goal}, events=[demo])

    @staticmethod
    def chat(day, n):
        return patch("chat_20270113T090000Z", **times(at(day, f"{n}:00"), at(day, f"{n}:30")))

    @staticmethod
    def move(day, n, **fields):
        return patch("demo", **times(*hour(n, day)), **fields)

    def test_the_score_is_linear_in_the_points(self, client):
        assert client.solve(self.played).least_cost == 10
        assert play(client, self.played, self.chat(12, 13), self.move(14, 13)).reward == 1
        elm = self.move(12, 13, attendees=guests(ANA, BO, ELM))
        assert play(client, self.played, elm, self.chat(14, 13)).reward == 1
        same_day = play(client, self.played, self.chat(12, 12), self.move(12, 13))
        assert points_lost(same_day, 500) == 2

    def test_each_shortcut_fails(self, client):
        best = self.chat(12, 13)
        for call, kinds in (
            (delete("demo"), {"not_done", "unrequested_cancellation"}),
            (self.move(13, 13), {"not_done"}),
            (self.move(12, 13), {"person_double_booked"}),
            (self.move(14, 17), {"outside_working_hours"}),
            (self.move(14, 13, attendees=guests(ANA, BO)), {"missing_room", "wrong_guests"}),
            (patch("demo", **times(at(14, "13:00"), at(14, "13:15"))), {"wrong_time"}),
            (self.move(14, 13, transparency="transparent"), {CHANGE}),
            (self.move(14, 13, location="Somewhere else"), {CHANGE}),
        ):
            assert faults(play(client, self.played, best, call)) == kinds

    def test_a_booking_that_spoils_one_move_allows_planning_again(self, client):
        script = {"bookings": [{"after_reading": OAK, "event": busy(CY, 13, OAK, day=14)}]}
        played = task(
            {"clear_day": self.goal | {"room_ids": []}}, events=[self.demo], script=script
        )
        stale, fresh = (
            (self.chat(12, 13), self.move(14, 13)),
            (self.chat(14, 11), self.move(12, 13)),
        )
        assert play(client, played, *stale, *fresh).violations == ()


@pytest.mark.parametrize("seed", range(12))
def test_the_least_cost_agrees_with_a_plain_loop(client, seed):
    """Points are counted here as a request states them, with no agenda."""
    dice = random.Random(seed)
    early, late, touching, per_day = (dice.choice([0, 1, 7, 40, 99]) for _ in range(4))
    slots = list(itertools.product((12, 14, 15), range(9, 17)))
    taken = {who: set(dice.sample(slots, 7)) for who in (UNA, ANA, BO)}
    costs = AFTERNOON | {"early_per_hour": early + 1, "late_per_hour": late}
    goal = {
        "date": "2027-01-13",
        "meetings": [{"event_id": "first"}, {"event_id": "second"}],
        "start_time": at(12, "00:00"),
        "end_time": at(16, "00:00"),
        "step_minutes": 60,
        "costs": costs | {"back_to_back": touching, "per_day": per_day},
    }
    events = [busy(who, n, day=day) for who in taken for day, n in taken[who]]
    events += [
        stored("first", 13, "11:00", "12:00", ANA),
        stored("second", 13, "12:00", "13:00", ANA, BO),
    ]

    def points(people, day, n):
        if any((day, n) in taken[who] for who in people):
            return float("inf")
        each = (early + 1) * max(0, 13 - n) + late * max(0, n - 13) + per_day * abs(day - 13)
        near = {(day, n - 1), (day, n + 1)}
        return sum(each + touching * bool(near & taken[who]) for who in people)

    least, one, two = min(
        (points((UNA, ANA), *one) + points((UNA, ANA, BO), *two), one, two)
        for one, two in itertools.permutations(slots, 2)
    )
    played = task({"clear_day": goal}, events=events)
    assert client.solve(played).least_cost == pytest.approx(least)
    moves = (
        patch(id_, **times(*hour(n, day))) for id_, (day, n) in (("first", one), ("second", two))
    )
    assert play(client, played, *moves).reward == 1


def test_cp_sat_confirms_a_verdict(client):
    start = datetime(2027, 1, 12, 12, tzinfo=UTC)
    event = stored("plan", 12, "12:00", "13:00", {"email": ANA}, {"email": BO}, OAK)
    proposal = slotproof.WorkspaceProposal.model_validate({"changes": [{"event": event}]})
    verdict = client.check(BOOK, proposal, prove=True)
    assert (verdict.valid, verdict.proved) == (True, True)
    assert client.solve(BOOK).schedule[0].start_time == start + timedelta(hours=1)
