"""Conflicts: true, minimal and readable."""

from itertools import product

import pytest

from slotproof._wire.tasks import decode_solution, decode_verdict
from slotproof_oracle.families.agenda import proofs, wording
from slotproof_oracle.families.agenda.scorer import Scorer
from tests.support.agendas import (
    agenda,
    at,
    busy,
    every_placement,
    gap,
    hours,
    meeting,
    person,
    planning_agenda,
    pool,
    proposal,
    random_agenda,
)

# The violations by which a schedule breaks each sort of member.
BROKEN_BY = {
    "earliest_start": {"starts_too_early"},
    "latest_end": {"ends_too_late"},
    "gap": {"gap_not_kept"},
    "working_hours": {"outside_working_hours"},
    "person_availability": {"outside_working_hours", "person_busy"},
    "shared_person": {"person_double_booked"},
    "room_capacity": {"room_too_small"},
    "room_availability": {"room_unavailable"},
    "shared_room": {"room_double_booked"},
    "room_features": {"room_lacks_feature"},
    "daily_limit": {"daily_limit_exceeded", "person_double_booked"},
    "pool": set(),
}


def solve(task, time_limit=300):
    return decode_solution(proofs.solve(task, time_limit))


def messages(task):
    """Those of the members after the task's bounds."""
    solution = solve(task)
    assert (solution.status, solution.conflict_is_minimal) == ("INFEASIBLE", True)
    assert solution.conflict[0].kind == "task_bounds"
    return [member.message for member in solution.conflict[1:]]


def breaks(violation, member):
    return (
        violation.kind in BROKEN_BY[member.kind]
        and (violation.person_id, violation.room_id) == (member.person_id, member.room_id)
        and set(violation.meeting_ids) <= set(member.meeting_ids)
    )


def ways_to_place(task, held, members):
    """With no guests. A pool that is among the members may be left empty, and any other is."""
    by_message = {
        f"{held.meeting_id} needs {each.count} of {wording.listed(each.person_ids)}.": each
        for each in held.pools
    }
    pools = {
        member: by_message[member.message] for member in members if member.message in by_message
    }
    too_small = [
        m for m in members if m.kind == "room_capacity" and held.meeting_id in m.meeting_ids
    ]
    for empty in product([False, True], repeat=len(pools)):
        filled = [member for member, is_empty in zip(pools, empty, strict=True) if not is_empty]
        asked = held.model_copy(update={"pools": [pools[member] for member in filled]})
        for each in every_placement(task, asked):
            if len(each.absent_person_ids) == sum(who.optional for who in held.attendees):
                # A room is too small for all who must come, whether or not they do.
                cramped = {member for member in too_small if member.room_id == each.room_id}
                yield each, (pools.keys() - filled) | cramped


def members_broken(task, members):
    """For each way to place the members' meetings, which of the members are broken."""
    named = {meeting_id for member in members for meeting_id in member.meeting_ids}
    choices = [ways_to_place(task, m, members) for m in task.meetings if m.meeting_id in named]
    scorer = Scorer(task)
    for ways in product(*choices):
        schedule, broken = zip(*ways, strict=True)
        violations = decode_verdict(scorer.verdict(proposal(*schedule), explain=False)).violations
        yield frozenset(m for m in members if any(breaks(v, m) for v in violations)).union(*broken)


@pytest.mark.long
def test_no_schedule_keeps_a_conflict_and_one_does_without_any_member():
    kinds = set()
    tasks = [random_agenda(seed, steps=4) for seed in range(400)]
    for task in tasks + [planning_agenda(seed, steps=3) for seed in range(120)]:
        solution = solve(task)
        if members := [member for member in solution.conflict if member.kind != "task_bounds"]:
            assert solution.conflict_is_minimal
            broken = set(members_broken(task, members))
            assert frozenset() not in broken, task.task_id
            assert all(frozenset([member]) in broken for member in members), task.task_id
            kinds |= {member.kind for member in members}
    assert kinds == set(BROKEN_BY)


def test_a_deadline_an_order_and_a_calendar():
    ana = person(
        "ana",
        display_name="Ana",
        time_zone="America/Chicago",
        working_hours=[{"weekdays": [1, 2, 3], "start": "09:00", "end": "17:00"}],
        busy=[{"start_time": at("00:00"), "end_time": at("15:00", 17)}],
    )
    task = agenda(
        meeting("lunch", "ana", "bo"),
        meeting("plan", "ana", "bo"),
        meeting("r", "bo", display_name="Review", latest_end_time=at("12:00", 16)),
        people=[ana],
        gaps=[gap("plan", "r", ordered=True)],
        end_time=at("00:00", 19),
    )
    assert messages(task) == [
        "Review must end by Tue 16 Mar 12:00 UTC.",
        "Review must follow plan.",
        "Ana is free for plan only on Wed 17 Mar 10:00-17:00 (America/Chicago).",
    ]
    assert [(m.kind, m.person_id, m.meeting_ids) for m in solve(task).conflict] == [
        ("task_bounds", None, ("plan", "r")),
        ("latest_end", None, ("r",)),
        ("gap", None, ("plan", "r")),
        ("person_availability", "ana", ("plan",)),
    ]


def test_for_one_meeting_it_names_only_those_who_block_it():
    people = [
        person("ana", busy=[busy("09:00", "10:30")]),
        person("bo", busy=[busy("09:00", "09:30")]),
        person("cy", time_zone="Asia/Tokyo", working_hours=[{"start": "09:00", "end": "20:00"}]),
        person("di", busy=[busy("09:00", "12:00")]),
    ]
    assert messages(agenda(meeting("sync", "ana", "bo", "cy", "di?"), people=people)) == [
        "ana is free for sync only on Mon 15 Mar 10:30-12:00 (UTC).",
        "cy must attend sync and works only daily 09:00-20:00 (Asia/Tokyo).",
    ]


def test_rooms():
    rooms = [
        {"room_id": "s", "display_name": "Snug", "capacity": 1},
        {"room_id": "pine", "busy": [busy("09:00", "12:00")]},
    ]
    task = agenda(meeting("sync", "ana", "bo", room_ids=["s", "pine"]), rooms=rooms)
    assert messages(task) == [
        "Room Snug holds 1, and sync has 2 required attendees.",
        "Room pine is never free for the whole of sync.",
    ]
    assert [member.room_id for member in solve(task).conflict[1:]] == ["s", "pine"]


@pytest.mark.parametrize(
    ("count", "minutes", "end", "longer"), [(1, 200, "12:00", "12:30"), (13, 60, "21:00", "22:00")]
)
def test_the_bounds_are_named_where_nothing_else_limits_the_times(count, minutes, end, longer):
    meetings = [meeting(f"m{n}", "ana", minutes=minutes) for n in range(count)]
    bounds, *others = solve(agenda(*meetings, end_time=at(end))).conflict
    assert bounds.kind == "task_bounds"
    assert f"must fit between Mon 15 Mar 09:00 UTC and Mon 15 Mar {end} UTC" in bounds.message
    assert [(m.kind, len(m.meeting_ids)) for m in others] == [("shared_person", 13)] * (count > 1)
    assert solve(agenda(*meetings, end_time=at(longer))).status == "OPTIMAL"


@pytest.mark.parametrize(
    ("lengths", "named"),
    [
        ([200], "a (200 minutes)"),
        ([120, 120], "a and b (120 minutes each)"),
        ([120, 75], "a (120 minutes) and b (75 minutes)"),
    ],
)
def test_the_bounds_the_step_and_the_lengths_come_first(lengths, named):
    task = agenda(*(meeting("ab"[n], "ana", minutes=length) for n, length in enumerate(lengths)))
    assert solve(task).conflict[0].message == (
        f"{named} must fit between Mon 15 Mar 09:00 UTC and Mon 15 Mar 12:00 UTC, "
        "starting in 30-minute steps from the first."
    )


def in_office(*meetings, shift=None, **more):
    """Monday to Wednesday, and Ana works from 09:00 to 17:00 UTC."""
    ana = person("ana", working_hours=[shift or hours("09:00", "17:00")], **more)
    return agenda(*meetings, people=[ana], start_time=at("00:00"), end_time=at("00:00", 18))


def test_a_meeting_longer_than_the_day_conflicts_with_working_hours():
    assert messages(in_office(meeting("m", "ana", minutes=600))) == [
        "ana must attend m and works only daily 09:00-17:00 (UTC)."
    ]


def test_working_hours_are_listed_once():
    assert messages(in_office(*(meeting(name, "ana", minutes=300) for name in "abcd"))) == [
        "ana must attend a, b, c and d and works only daily 09:00-17:00 (UTC).",
        "ana must attend a, b, c and d, one at a time.",
    ]


def test_free_time_is_listed_only_within_the_meetings_limits():
    window = {"earliest_start_time": at("12:00"), "latest_end_time": at("16:00")}
    meetings = meeting("a", "ana", **window), meeting("b", "ana", minutes=90, **window)
    assert messages(in_office(*meetings, busy=[busy("12:00", "14:00")])) == [
        "a and b cannot start before Mon 15 Mar 12:00 UTC.",
        "a and b must end by Mon 15 Mar 16:00 UTC.",
        "Within those limits, ana is free for a and b only on Mon 15 Mar 14:00-16:00 (UTC).",
        "ana must attend a and b, one at a time.",
    ]


def test_a_pool_names_its_members_and_why_too_few_can_come():
    bo = person("bo", busy=[busy("09:00", "12:00")])
    panel = meeting("panel", pools=[pool("ana", "bo", "cy", count=2)], minutes=120)
    assert messages(agenda(panel, meeting("talk", "cy", minutes=120), people=[bo])) == [
        "panel needs 2 of ana, bo and cy.",
        "bo is never free for the whole of panel.",
        "cy must attend talk and may be chosen for panel, one at a time.",
    ]


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        (2, "ana must attend a, b and c, one at a time and at most 2 a day (UTC)."),
        (0, "ana must attend a, but has a limit of 0 meetings a day."),
    ],
)
def test_a_daily_limit(limit, words):
    ana = person("ana", max_meetings_per_day=limit)
    assert messages(agenda(*(meeting(name, "ana") for name in "abc"), people=[ana])) == [words]


def test_a_room_without_a_feature():
    demo = meeting("demo", "ana", room_ids=["oak"], room_features=["screen", "video"])
    assert messages(agenda(demo, rooms=[{"room_id": "oak", "features": ["video"]}])) == [
        'Room oak lacks "screen", which demo needs.'
    ]


def test_a_cycle_of_precedences_needs_no_other_reason():
    circle = [gap("a", "b", ordered=True), gap("b", "a", 15, ordered=True)]
    task = agenda(meeting("a", "ana"), meeting("b", "ana"), gaps=circle, end_time=at("09:00", 30))
    assert messages(task) == ["b must follow a.", "a must follow b by at least 15 minutes."]


def test_out_of_time_it_says_that_the_conflict_may_not_be_minimal(cli):
    people = [
        person("ana", busy=[busy("09:00", "12:00")]),
        person("bo", busy=[busy("09:00", "10:00")]),
    ]
    task = agenda(meeting("sync", "ana", "bo"), people=people)
    rushed = solve(task, 1e-9)
    assert (rushed.status, rushed.conflict_is_minimal) == ("INFEASIBLE", False)
    assert [member.person_id for member in rushed.conflict[1:]] == ["ana", "bo"]
    shown = cli("solve", "-", "--time-limit", "1e-9", stdin=task.model_dump_json()).out
    assert "this conflict may not be minimal" in shown
