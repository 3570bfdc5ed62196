"""Draws each kind of scenario, with only the facts that every scenario of that kind has."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from itertools import cycle

from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios import facts
from slotproof_oracle.families.agenda.generator.scenarios.calendars import (
    draw_colleagues,
    draw_days,
    draw_offices,
    draw_prices,
    with_blocks,
)
from slotproof_oracle.families.agenda.generator.scenarios.facts import Span, Statement
from slotproof_oracle.families.agenda.generator.scenarios.levels import SIZES
from slotproof_oracle.families.agenda.generator.scenarios.meetings import (
    Week,
    draw_meetings,
    headcount,
)
from slotproof_oracle.families.agenda.generator.scenarios.scenario import (
    FEATURES,
    USER,
    Kind,
    Meeting,
    Person,
    Room,
    Scenario,
)

# With more new meetings than this, the user books them for others.
_MOST_OWN_MEETINGS = 5
_OFFICE_HOURS = Span(9, 17)
_LONG_HOURS = (Span(8, 17), Span(8, 18), Span(9, 18))
_WEEKS = 4
# From this level a planned week is so full that most meetings cannot have their cheapest hours.
_FULL_WEEK_LEVEL, _FULL_LOAD = 8, 0.52
# With more meetings than this, a full week often takes minutes to prove.
_MOST_MEETINGS_OF_TEAM = 43
_INTERVIEWS_IN_DAY = 3.2
# This share of the hours that are left in the open rooms is needed.
_ROOM_LOAD = 0.62
_MOST_HOURS_LEFT = 0.83
_MOST_CANDIDATES_IN_DAY = 8


def draw_kind(kind: Kind, level: int, rng: KeyedRng, now: datetime | None = None) -> Scenario:
    """Raises NoPlaceError if the existing meetings do not fit into their week."""
    weeks = _WEEKS if kind == "weekly_slot" else 1
    zones, monday = draw_offices(weeks, rng, now)
    user = Person(zones[0], _OFFICE_HOURS, role="coordinator")
    days = draw_days(SIZES[level].days, rng)
    empty = Scenario(kind, level, monday, days, (user,), (), draw_prices(rng), weeks=weeks, now=now)
    count = rng.integer("meetings", SIZES[level].meetings)
    # Rooms are more to read, and an episode of level 1 must fit a small model's context.
    if level == 1 and kind in ("room_closed", "interview_day"):
        count = 1
    return _KINDS[kind](empty, count, rng)


def _with_team(empty: Scenario, count: int, rng: KeyedRng, *, user_attends: bool) -> Scenario:
    """Adds colleagues with empty calendars, and their meetings."""
    people = draw_colleagues(headcount(count, len(empty.days)), empty.zone, rng)
    first = 0 if user_attends else 1
    meetings = draw_meetings(count, range(first, first + len(people)), rng)
    return replace(empty, people=(*empty.people[:first], *people), meetings=tuple(meetings))


def _hosted_by_user(meeting: Meeting) -> Meeting:
    """The user leads the meeting, in the place of its host if they were not invited."""
    guests = meeting.people if USER in meeting.people else meeting.people[1:]
    return replace(meeting, people=(USER, *(person for person in guests if person != USER)))


def _full_week(empty: Scenario, count: int, rng: KeyedRng) -> Scenario:
    """One team, or two that share nobody, with few free hours and many meetings each."""
    people, meetings = list(empty.people), list[Meeting]()
    teams = math.ceil(count / _MOST_MEETINGS_OF_TEAM)
    for team in range(teams):
        own, share = rng.fork("team", team), (count + team) // teams
        size = headcount(share, len(empty.days), load=_FULL_LOAD)
        drawn = draw_meetings(share, range(len(people), len(people) + size), own)
        first = meetings[-1].group + 1 if meetings else 0
        meetings += [replace(meeting, group=first + meeting.group) for meeting in drawn]
        people += draw_colleagues(size, empty.zone, own)
    scenario = replace(empty, people=tuple(people), meetings=tuple(meetings))
    return Week(scenario, rng).filled(crowded=True)


def _plan_week(empty: Scenario, count: int, rng: KeyedRng) -> Scenario:
    if empty.level >= _FULL_WEEK_LEVEL:
        return _full_week(empty, count, rng)
    scenario = _with_team(empty, count, rng, user_attends=count <= _MOST_OWN_MEETINGS)
    if count <= _MOST_OWN_MEETINGS:
        scenario = replace(scenario, meetings=tuple(map(_hosted_by_user, scenario.meetings)))
    return Week(scenario, rng).filled()


def _interview_day(empty: Scenario, count: int, rng: KeyedRng) -> Scenario:
    steps = min(count, 4 if count > 15 else 3 if count > 4 else 2)
    candidates = round(count / steps)
    days = draw_days(-(-candidates // _MOST_CANDIDATES_IN_DAY), rng)
    daily = -(-candidates // len(days))
    staff = draw_colleagues(max(3, round(daily * steps / _INTERVIEWS_IN_DAY)), empty.zone, rng)
    managers = draw_colleagues(-(-daily // 2), empty.zone, rng.fork("managers"))
    visitors = [Person(empty.zone, _OFFICE_HOURS, role="candidate")] * candidates

    meetings, rules = [], list[facts.Fact]([facts.StepsInOrder()] if steps > 1 else [])
    for group in range(candidates):
        candidate = 1 + len(staff) + len(managers) + group
        manager = 1 + len(staff) + group // len(days) % len(managers)
        for step in range(steps):
            people = (
                (candidate, manager)
                if step == min(1, steps - 1) or step == 2 < steps - 1
                else (candidate,)
            )
            meetings.append(Meeting(people, 1, group, step, pool=step))
        length = min(steps + rng.integer(f"slack {group}", (3, 4)), 8)
        start = 24 * days[group % len(days)] + rng.integer(f"arrival {group}", (9, 17 - length))
        rules.append(facts.Visit(candidate, Span(start, start + length)))
    feature, step = rng.choice("feature", FEATURES), rng.integer("step", (0, steps - 1))
    needing = tuple(n for n, meeting in enumerate(meetings) if meeting.step == step)
    rules.append(facts.NeedsFeature(needing, feature))
    rooms = rng.shuffled("rooms", range(max(2, daily)))
    scenario = replace(
        empty,
        days=days,
        people=(*empty.people, *staff, *managers, *visitors),
        meetings=tuple(meetings),
        rooms=tuple(Room(1, 4, () if n % 2 else (feature,)) for n in rooms),
        pools=_pools(rng.shuffled("trained", range(1, 1 + len(staff))), steps),
        statements=tuple(map(Statement, rules)),
    )
    return Week(scenario, rng).filled(crowded=True)


def _pools(staff: list[int], count: int) -> tuple[tuple[int, ...], ...]:
    """Overlapping arcs of a circle of the staff, so that each pool competes with its neighbours."""
    width = max(2, min(len(staff) - 1, 1 + len(staff) * 2 // count))
    firsts = (n * len(staff) // count for n in range(count))
    return tuple(tuple(sorted((2 * staff)[first : first + width])) for first in firsts)


def _absence(empty: Scenario, count: int, rng: KeyedRng) -> Scenario:
    """The user hosts some groups, and most of those meetings lie on the days away."""
    scenario = _with_team(empty, count, rng, user_attends=True)
    days = draw_days(len(empty.days) + 1, rng)
    length = 2 if len(days) > 3 else 1
    away = rng.choice("days away", (days[:length], days[-length:]))
    meetings = [_hosted_by_user(m) if m.group == 0 else m for m in scenario.meetings]
    prices = empty.prices._replace(move=rng.integer("move", (1, 2)))
    scenario = replace(scenario, days=days, days_away=away, meetings=tuple(meetings), prices=prices)
    week, hours_away = Week(scenario, rng), 0
    at_work = [day for day in days if day not in away]
    for number in sorted(range(count), key=lambda n: USER not in meetings[n].people):
        leaves = USER in meetings[number].people and hours_away < 5 * length
        week.place(number, away if leaves else at_work)
        hours_away += leaves * meetings[number].hours
    return week.filled()


def _room_closed(empty: Scenario, count: int, rng: KeyedRng) -> Scenario:
    """Most meetings lose their room, and other teams hold the open rooms at the popular hours."""
    scenario = _with_team(empty, count, rng, user_attends=False)
    needed = round(sum(meeting.hours for meeting in scenario.meetings) / _ROOM_LOAD)
    hours = [24 * day + hour for day in scenario.days for hour in range(*_OFFICE_HOURS)]
    per_floor = max(2, math.ceil(needed / len(hours) / _MOST_HOURS_LEFT))
    closed, other = rng.shuffled("floors", range(1, 5))[:2]
    rooms = [Room(closed, 4 + 2 * n, FEATURES) for n in range(per_floor)]
    for n, lacking in zip(range(per_floor), cycle(rng.shuffled("lacking", FEATURES))):
        features = tuple(each for each in FEATURES if each != lacking)
        rooms.append(Room(other, 3 if n == 1 else 6, features))
    prices = empty.prices._replace(move=1, room_change=rng.integer("room change", (1, 2)))
    week = Week(replace(scenario, rooms=tuple(rooms), closed_floor=closed, prices=prices), rng)
    for number in sorted(range(count), key=lambda n: -scenario.meetings[n].hours):
        first = per_floor if number % 5 == 4 else 0
        week.place(number, scenario.days, range(first, first + per_floor))

    # The bookings last two hours, and come first at the same times in every room.
    popular = rng.shuffled("popular", hours[::2])
    booked = min(len(hours) // 2, len(hours) - needed // per_floor) // 2
    for n in range(per_floor, len(rooms)):
        free = [at for at in popular if week.rooms[n].isdisjoint((at, at + 1))]
        rooms[n] = replace(rooms[n], busy=tuple(Span(at, at + 2) for at in sorted(free[:booked])))
    return replace(week.filled(crowded=True), rooms=tuple(rooms))


def _make_room(empty: Scenario, count: int, rng: KeyedRng) -> Scenario:
    """The large meeting takes most of the team, whose week is full."""
    scenario = _with_team(empty, max(1, count - 1), rng, user_attends=True)
    others = rng.shuffled("leads", range(1, len(scenario.people)))
    leads = sorted(others[: max(2, len(others) * 3 // 4)])
    large = Meeting((USER, *leads), 2 if count < 10 else 3, scenario.meetings[-1].group + 1, 0)
    prices = empty.prices._replace(move=rng.integer("move", (1, 2)))
    scenario = replace(scenario, meetings=(large, *scenario.meetings), prices=prices)
    week = Week(scenario, rng)
    for number in range(1, len(scenario.meetings)):
        week.place(number, scenario.days)
    return week.filled()


def _weekly_slot(empty: Scenario, count: int, rng: KeyedRng) -> Scenario:
    """People are dealt to the offices in turn, and work long enough days to share some hours."""
    zones, _ = draw_offices(_WEEKS, rng)
    first = 0 if count <= _MOST_OWN_MEETINGS else 1
    people = list(empty.people[:first])
    for n in range(first, first + headcount(count, len(empty.days), (1,))):
        person = Person(zones[n % len(zones)], rng.choice(f"hours {n}", _LONG_HOURS))
        people.append(with_blocks(person, empty.days, rng.fork("calendar", n), weeks=_WEEKS))
    meetings = draw_meetings(count, range(first, len(people)), rng, (1,))
    return replace(
        empty,
        people=tuple(people),
        meetings=tuple(meetings if first else map(_hosted_by_user, meetings)),
        prices=empty.prices._replace(missed=empty.prices.focus + rng.integer("missed", (1, 2))),
    )


_KINDS: dict[Kind, Callable[[Scenario, int, KeyedRng], Scenario]] = {
    "plan_week": _plan_week,
    "interview_day": _interview_day,
    "absence": _absence,
    "room_closed": _room_closed,
    "make_room": _make_room,
    "weekly_slot": _weekly_slot,
}
