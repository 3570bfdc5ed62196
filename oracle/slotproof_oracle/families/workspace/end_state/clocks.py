"""Turns a person's local hours into spans of time."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from slotproof._families.agenda.task import WorkingHours
from slotproof._zones import zone_named
from slotproof_common.workspace.state import Workspace

DAY = timedelta(days=1)


class Span(NamedTuple):
    start: datetime
    end: datetime

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


def zone_of(email: str, world: Workspace) -> ZoneInfo:
    """The user's zone stands for an outsider's."""
    people = world.base.people
    person = people.get(email) or people[world.world.user]
    return zone_named(person.time_zone or world.world.time_zone)


@lru_cache(maxsize=4_096)
def on_day(opens: str, closes: str, day: date, zone: ZoneInfo) -> Span:
    """Hours that close no later than they open run into the next day."""

    def at(clock: str, days: int) -> datetime:
        since = timedelta(days, hours=int(clock[:2]), minutes=int(clock[3:]))
        return (datetime.combine(day, time()) + since).replace(tzinfo=zone).astimezone(UTC)

    return Span(at(opens, 0), at(closes, int(closes <= opens)))


def is_within(span: Span, hours: Sequence[WorkingHours], zone: ZoneInfo) -> bool:
    """No hours at all mean any time, and shifts that touch are one."""
    if not hours:
        return True
    first, last = span.start.astimezone(zone).date(), span.end.astimezone(zone).date()
    days = (first + n * DAY for n in range(-1, (last - first).days + 2))
    shifts = (
        on_day(each.start, each.end, day, zone)
        for day in days
        for each in hours
        if not each.weekdays or day.isoweekday() in each.weekdays
    )
    reached = span.start
    for shift in sorted(shifts):
        if shift.start <= reached < shift.end:
            reached = shift.end
    return reached >= span.end
