"""Chooses days and times, and the ways in which a person might name them."""

from collections.abc import Sequence
from datetime import date, datetime

from slotproof._families.workspace.intent import DayDescription, TimeDescription
from slotproof._zones import zone_named
from slotproof_common.workspace.slot_search import Span
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.world import (
    DAY,
    WEEK,
    WorldBuilder,
    monday_of,
)

_WEEKS_AHEAD = (0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 6)
_OTHER_ZONE_PROBABILITY = 0.25
_FRIDAY = 4


def some_day(world: WorldBuilder, rng: KeyedRng, *, weeks: Sequence[int] = _WEEKS_AHEAD) -> date:
    """A working day after today."""
    today = world.org.today
    days = [monday_of(today) + week * WEEK + n * DAY for week in weeks for n in range(5)]
    return rng.choice("day", [day for day in days if day > today])


def in_office_hours(world: WorldBuilder, span: Span) -> bool:
    start, end = map(world.local, span)
    in_hours = start.hour >= 8 and end.hour < 19 and start.date() == end.date()
    return in_hours and start.weekday() <= _FRIDAY


def describe_day(day: date, today: date, rng: KeyedRng) -> DayDescription:
    weekday, weeks = day.isoweekday(), weeks_between(today, day)
    ways = []
    if (day - today).days <= 2:
        ways.append(DayDescription(unit="day", ahead=(day - today).days))
    if weeks <= 2 and (day - today).days > 1:
        ways.append(DayDescription(unit="week", ahead=weeks, weekday=weekday))
    if months_between(today, day) == 1:
        ordinal = -1 if (day + WEEK).month != day.month else (day.day + 6) // 7
        ways.append(DayDescription(unit="month", ahead=1, weekday=weekday, ordinal=ordinal))
    return rng.choice("way", [*ways, *ways, DayDescription(unit="date", date=day)])


def describe_week(day: date, today: date) -> DayDescription:
    return DayDescription(unit="week", ahead=weeks_between(today, day))


def describe_range(first: date, last: date, today: date) -> tuple[DayDescription, ...]:
    """Two days of one week, named in the same way."""
    if weeks_between(today, first) > 1:
        return tuple(DayDescription(unit="date", date=day) for day in (first, last))
    week = describe_week(first, today)
    return tuple(week.model_copy(update={"weekday": day.isoweekday()}) for day in (first, last))


def describe_time(world: WorldBuilder, start: datetime, rng: KeyedRng) -> TimeDescription:
    """By the user's clock, or sometimes by that of another office where it is the same day."""
    local, zone = world.local(start), None
    day = describe_day(local.date(), world.org.today, rng)
    if len(world.org.zones) > 1 and rng.chance("other zone", _OTHER_ZONE_PROBABILITY):
        other = rng.choice("zone", world.org.zones[1:])
        there = start.astimezone(zone_named(other))
        if there.date() == local.date() and 7 <= there.hour <= 19:
            local, zone = there, other
    return TimeDescription(basis="clock", day=day, clock=f"{local:%H:%M}", time_zone=zone)


def weeks_between(first: date, second: date) -> int:
    return (monday_of(second) - monday_of(first)) // WEEK


def months_between(first: date, second: date) -> int:
    return 12 * (second.year - first.year) + second.month - first.month
