"""Draws a company's zones and week, its people's calendars, and its prices."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import TypeAlias

from slotproof._zones import zone_named
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.constraints import hours_ahead
from slotproof_oracle.families.agenda.generator.scenarios.facts import Span
from slotproof_oracle.families.agenda.generator.scenarios.scenario import (
    Block,
    BlockKind,
    Person,
    Prices,
)

# Each is a head office and two others. Their clocks are whole hours apart, their working days
# overlap, and they do not all change their clocks on one weekend.
_COMPANIES = (
    ("America/New_York", "Europe/London", "America/Sao_Paulo"),
    ("Europe/London", "America/Toronto", "Europe/Lisbon"),
    ("America/Denver", "America/Phoenix", "America/Chicago"),
    ("America/Chicago", "America/Bogota", "America/Los_Angeles"),
    ("Europe/Berlin", "Africa/Nairobi", "Europe/Dublin"),
    ("Europe/Madrid", "Africa/Lagos", "Europe/Helsinki"),
    ("Australia/Sydney", "Asia/Singapore", "Asia/Tokyo"),
)
# The years are past, so that a new law on summer time changes no task. No week is near New Year.
_MONDAYS = tuple(
    date.fromisocalendar(year, week, 1) for year in (2022, 2023, 2024) for week in range(3, 47)
)
_WORKING_HOURS = (*[Span(9, 17)] * 5, Span(8, 17), Span(9, 18))
_OUT_OF_OFFICE_PROBABILITY = 0.12
# A stretch of a day that no series takes is one of these, each with its length.
_Stretch: TypeAlias = tuple[BlockKind | None, int]
_PRICED_STRETCHES: tuple[_Stretch, ...] = (
    ("tentative", 1),
    ("focus", 1),
    ("tentative", 1),
    ("focus", 1),
    ("tentative", 2),
    ("focus", 2),
)
_STRETCHES: tuple[_Stretch, ...] = (
    *[(None, 1)] * 7,
    *[(None, 2)] * 3,
    *_PRICED_STRETCHES,
    ("busy", 1),
)


def draw_offices(
    weeks: int, rng: KeyedRng, now: datetime | None = None
) -> tuple[tuple[str, ...], date]:
    """Three zones and a Monday. Over several weeks, the first zone shifts against the second.

    With `now`, it is the next Monday in the first zone, whether or not any clock then changes.
    """
    zones = rng.choice("company", _COMPANIES)
    if now:
        today = now.astimezone(zone_named(zones[0])).date()
        return zones, today + timedelta(days=7 - today.weekday())

    def shifts(monday: date) -> bool:
        mondays = (monday + timedelta(weeks=n) for n in range(weeks))
        return len({hours_ahead(each, *zones[:2]) for each in mondays}) > 1

    mondays = _MONDAYS if weeks == 1 else [monday for monday in _MONDAYS if shifts(monday)]
    return zones, rng.choice("monday", mondays)


def draw_days(count: int, rng: KeyedRng) -> tuple[int, ...]:
    first = rng.integer("first day", (0, 5 - count))
    return tuple(range(first, first + count))


def draw_prices(rng: KeyedRng) -> Prices:
    lunch, tentative = rng.choice("cheap hours", ((1, 1), (2, 1), (2, 1), (1, 2)))
    return Prices(rng.choice("focus", (3, 3, 4)), lunch, tentative)


def draw_colleagues(count: int, zone: str, rng: KeyedRng) -> list[Person]:
    """People with empty calendars."""
    return [Person(zone, rng.choice(f"hours {n}", _WORKING_HOURS)) for n in range(count)]


def with_blocks(
    person: Person,
    days: Sequence[int],
    rng: KeyedRng,
    taken: Collection[int] = (),
    weeks: int = 1,
    *,
    crowded: bool = False,
) -> Person:
    """Fills a calendar around the hours that are `taken`. About 40% of the rest stay free.

    In a calendar that is `crowded`, about half as many do, and few entries are hard.
    """
    calendar = _Calendar(taken, tuple(range(weeks)))
    if weeks == 1 and len(days) > 2 and rng.chance("out", _OUT_OF_OFFICE_PROBABILITY):
        calendar.add("out_of_office", [rng.choice("day out", days)], *person.hours)
    lunch = rng.integer("lunch", (12, 13))
    calendar.add("lunch", days, lunch, lunch + 1)
    series: tuple[tuple[BlockKind, int], ...] = (("focus", 2), ("busy", 1))
    for kind, length in series[: 1 if crowded else 2]:
        start = rng.integer(f"{kind} start", (person.hours.start, person.hours.end - length))
        weekdays = rng.shuffled(f"{kind} days", days)[: (len(days) + 1) // 3]
        calendar.add(kind, sorted(weekdays), start, start + length)
    stock = _STRETCHES + _PRICED_STRETCHES * 2 * crowded
    for day, start, end, drawn in _stretches(person.hours, days, stock, rng):
        if drawn is not None:
            # Over several weeks, half of the hard entries happen once and force an exception.
            once = drawn == "busy" and rng.chance(f"once {day} {start}", 0.5)
            week = rng.integer(f"week {day} {start}", (0, weeks - 1)) if once else None
            calendar.add(drawn, [day], start, end, week)
    return replace(person, blocks=tuple(calendar.blocks))


def _stretches(
    hours: Span, days: Sequence[int], stock: Sequence[_Stretch], rng: KeyedRng
) -> Iterator[tuple[int, int, int, BlockKind | None]]:
    for day in days:
        start = hours.start
        while start < hours.end:
            kind, length = rng.choice(f"stretch {day} {start}", stock)
            yield day, start, min(start + length, hours.end), kind
            start += length


class _Calendar:
    def __init__(self, taken: Collection[int], weeks: tuple[int, ...]) -> None:
        self.blocks: list[Block] = []
        self._taken, self._weeks = set(taken), weeks

    def add(
        self, kind: BlockKind, days: Sequence[int], start: int, end: int, week: int | None = None
    ) -> None:
        """Adds the block on those of the days on which it fits, in every week or in one."""
        hours = {day: range(24 * day + start, 24 * day + end) for day in days}
        if free := tuple(day for day in days if self._taken.isdisjoint(hours[day])):
            weeks = self._weeks if week is None else (week,)
            self.blocks.append(Block(kind, free, Span(start, end), weeks))
            self._taken.update(*(hours[day] for day in free))
