"""Draws a week in which no time suits everyone, and only then what each busy hour is to its owner.

People and hours are numbered as in a scenario.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from slotproof._families.workspace.negotiation import Difficulty
from slotproof_common.workspace.asking import Hour, Meeting, Situation
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.calendars import draw_days, draw_offices
from slotproof_oracle.families.agenda.generator.scenarios.facts import Span
from slotproof_oracle.families.agenda.generator.scenarios.meetings import draw_meetings
from slotproof_oracle.families.agenda.generator.scenarios.scenario import (
    USER,
    Block,
    Person,
    Prices,
    Scenario,
)


class Size(NamedTuple):
    meetings: int
    colleagues: int
    days: int
    # A small week needs few easy hours, or luck finds them. A large one needs more, or finding its
    # best plan takes asking about nearly everything.
    easy_share: float


SIZES = {
    1: Size(2, 3, 2, 0.25),
    2: Size(2, 4, 3, 0.25),
    3: Size(3, 5, 3, 0.3),
    4: Size(4, 6, 3, 0.3),
    5: Size(6, 7, 4, 0.35),
    6: Size(8, 9, 4, 0.4),
    7: Size(10, 10, 4, 0.4),
    8: Size(12, 11, 5, 0.4),
    9: Size(15, 13, 5, 0.4),
    10: Size(18, 15, 5, 0.4),
}
_OFFICE_HOURS = Span(9, 17)
_BUSY_PROBABILITY, _USER_BUSY_PROBABILITY = 0.6, 0.15
_IMPOSSIBLE_SHARE = 0.3
_OFFER_PROBABILITY = 0.08
# With more meetings than this, the user books them for others.
_MOST_OWN_MEETINGS = 2
# From this level, some meetings last two hours.
_LONG_MEETINGS_LEVEL = 4


@dataclass(frozen=True)
class Week:
    """The scenario and the situation hold only what the agent can see without asking."""

    scenario: Scenario
    situation: Situation
    difficulties: Mapping[Hour, Difficulty]
    # The other hour that someone offers when they are asked about this one.
    offers: Mapping[Hour, int]

    def answers(self, person: str, hours: Sequence[int]) -> dict[int, Difficulty]:
        offered = (self.offers[person, hour] for hour in hours if (person, hour) in self.offers)
        return {hour: self.difficulties[person, hour] for hour in (*hours, *offered)}


def draw_any_week(level: int, rng: KeyedRng, now: datetime | None = None) -> Week:
    empty = _team(level, rng, now)
    hours = [24 * day + hour for day in empty.days for hour in range(*_OFFICE_HOURS)]
    attends = empty.people[USER].role == "colleague"
    own = {h for h in hours if attends and rng.chance(f"user {h}", _USER_BUSY_PROBABILITY)}
    open_hours = set(hours) - own
    meetings = [
        Meeting(
            [str(person) for person in each.people],
            each.hours,
            [start for start in hours if open_hours.issuperset(range(start, start + each.hours))],
        )
        for each in empty.meetings
    ]
    busy = _busy_hours(meetings, hours, rng.fork("busy"))
    taken = sorted({*busy, *((str(USER), hour) for hour in own)})
    people = (
        replace(person, blocks=tuple(_block(hour) for who, hour in taken if who == str(n)))
        for n, person in enumerate(empty.people)
    )
    easy, painful = rng.choice("prices", ((1, 3), (1, 4), (1, 4), (1, 5), (2, 7)))
    difficulties = dict(
        _difficulties(meetings, busy, SIZES[level].easy_share, rng.fork("difficulties"))
    )
    return Week(
        replace(empty, people=tuple(people)),
        Situation(meetings, busy, easy, painful),
        difficulties,
        dict(_offers(difficulties, rng.fork("offers"))),
    )


def _team(level: int, rng: KeyedRng, now: datetime | None) -> Scenario:
    """The meetings to book, among people with empty calendars."""
    size, ((zone, *_), monday) = SIZES[level], draw_offices(1, rng, now)
    colleagues = range(1, 1 + size.colleagues)
    lengths = (1, 1, 1, 1, 2) if level >= _LONG_MEETINGS_LEVEL else (1,)
    meetings = draw_meetings(size.meetings, colleagues, rng, lengths)
    user = Person(zone, _OFFICE_HOURS, role="coordinator")
    if size.meetings <= _MOST_OWN_MEETINGS:
        user = Person(zone, _OFFICE_HOURS)
        meetings = [replace(each, people=(USER, *each.people)) for each in meetings]
    people = (user, *(Person(zone, _OFFICE_HOURS) for _ in colleagues))
    days = draw_days(size.days, rng)
    return Scenario(
        "plan_week", level, monday, days, people, tuple(meetings), Prices(0, 0, 0), now=now
    )


def _block(hour: int) -> Block:
    return Block("busy", (hour // 24,), Span(hour % 24, hour % 24 + 1))


def _needs(meeting: Meeting, start: int) -> list[Hour]:
    colleagues = (person for person in meeting.people if person != str(USER))
    return [(person, start + n) for person in colleagues for n in range(meeting.hours)]


def _busy_hours(meetings: Sequence[Meeting], hours: Sequence[int], rng: KeyedRng) -> set[Hour]:
    """The colleagues' busy hours. Wherever a meeting would fit, one of its people gets another."""
    colleagues = {person for each in meetings for person in each.people} - {str(USER)}
    busy = {(p, h) for p in colleagues for h in hours if rng.chance(f"{p} {h}", _BUSY_PROBABILITY)}
    for number, meeting in enumerate(meetings):
        for start in meeting.starts:
            if busy.isdisjoint(needs := _needs(meeting, start)):
                busy.add(rng.choice(f"filler {number} {start}", needs))
    return busy


def _difficulties(
    meetings: Sequence[Meeting], busy: set[Hour], easy_share: float, rng: KeyedRng
) -> Iterator[tuple[Hour, Difficulty]]:
    """Deals the same shares among the hours that look equally promising.

    Weeks are kept for being hard. With independent draws, that would make an hour at which only
    one person is busy less often easy than the others, which an agent could learn.
    """
    fewest = dict.fromkeys(sorted(busy), len(busy))
    for meeting in meetings:
        for start in meeting.starts:
            for hour in (clashes := busy.intersection(_needs(meeting, start))):
                fewest[hour] = min(fewest[hour], len(clashes))
    groups = defaultdict(list)
    for hour, count in fewest.items():
        groups[count].append(hour)
    for count, hours in groups.items():
        offset = rng.decimal(f"rounding {count}", (0, 0.99), 2)
        for n, hour in enumerate(rng.shuffled(f"hours {count}", hours)):
            rank = (n + offset) / len(hours)
            if rank < easy_share:
                yield hour, "easy"
            else:
                yield hour, "painful" if rank < 1 - _IMPOSSIBLE_SHARE else "impossible"


def _offers(difficulties: Mapping[Hour, Difficulty], rng: KeyedRng) -> Iterator[tuple[Hour, int]]:
    """Any answer is as likely to come with an offer as another, so its length tells nothing."""
    movable = sorted(hour for hour, how in difficulties.items() if how != "impossible")
    for person, hour in difficulties:
        if rng.chance(f"{person} {hour}", _OFFER_PROBABILITY):
            others = [other for who, other in movable if who == person and other != hour]
            if others:
                yield (person, hour), rng.choice(f"offer {person} {hour}", others)
