"""Rebuilds an agenda's people, rooms and meetings from the replies that show them."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import product
from typing import Any
from zoneinfo import ZoneInfo

from slotproof._families.agenda.task import (
    AgendaMeeting,
    AgendaRoom,
    BusyRange,
    Invitee,
    LocalHours,
    Person,
    TimeRange,
)
from slotproof._zones import zone_named
from slotproof_common.local_hours import DAY, Period, hours_on

View = dict[str, Any]

_RANGE = re.compile(
    r"(?:(?P<day>[\d-]+) )?(?P<start>[\d:]+)(?:-| to (?P<last_day>[\d-]+) )(?P<end>[\d:]+)"
    r"(?: bump \S+)?"
)


def read_person(view: View, bounds: Period) -> Person:
    """A task can give only weekly working hours, so time off becomes busy time."""
    days = view["days_utc"]
    listed = [(day, text) for day, each in days.items() for text in each.get("busy", ())]
    listed += (("", text) for text in view.get("busy_across_days_utc", ()))
    return Person(
        **_fields(Person, view),
        preferred_hours=_preferred_hours(view),
        busy=(*(_busy(*each) for each in listed), *_time_off(days, bounds)),
    )


def read_room(view: View) -> AgendaRoom:
    periods = (_period(day, text) for day, texts in view["busy_utc"].items() for text in texts)
    busy = tuple(TimeRange(start_time=start, end_time=end) for start, end in periods)
    return AgendaRoom(**_fields(AgendaRoom, view), busy=busy)


def read_meeting(view: View) -> AgendaMeeting:
    attendees = tuple(
        Invitee(person_id=person_id, weight=weight, optional=role == "optional")
        for role in ("required", "optional")
        for person_id, weight in view.get(f"{role}_weights", {}).items()
    )
    return AgendaMeeting(**_fields(AgendaMeeting, view), attendees=attendees)


def _time_off(days: View, bounds: Period) -> Iterator[BusyRange]:
    # A meeting that touched it would be back to back. None can, if the steps are off the minute.
    margin = timedelta(seconds=0 if bounds[0].second else 1)
    shifts = sorted(_period(day, text) for day, each in days.items() for text in each["working"])
    since = bounds[0]
    for start, end in (*shifts, (bounds[1], bounds[1])):
        if start - since > 2 * margin:
            yield BusyRange(start_time=since + margin, end_time=start - margin)
        since = max(since, end)


def _preferred_hours(view: View) -> LocalHours | None:
    """On the day of a clock change, a range may not show the hours that it came from."""
    zone = zone_named(view["time_zone"])
    ranges = {
        date.fromisoformat(day): _period(day, each["preferred"])
        for day, each in view["days_utc"].items()
        if "preferred" in each
    }
    for start, end in ranges.values():
        for opens, closes in product(_clocks(start, zone), _clocks(end, zone)):
            hours = LocalHours(start=opens, end=closes)
            if all(hours_on(day, hours, zone) == shown for day, shown in ranges.items()):
                return hours
    assert not ranges
    return None


def _clocks(instant: datetime, zone: ZoneInfo) -> Iterator[str]:
    """The times that could stand for it, such as one that a clock change has skipped."""
    for moment in (instant, instant - DAY):
        yield (clock := f"{moment.astimezone(zone):%H:%M}")
        if clock == "00:00":
            yield "24:00"


def _busy(listed_under: str, text: str) -> BusyRange:
    start, end = _period(listed_under, text)
    bump = text.partition(" bump ")[2]
    return BusyRange(start_time=start, end_time=end, bump_penalty=float(bump) if bump else None)


def _period(listed_under: str, text: str) -> Period:
    parts = _RANGE.fullmatch(text)
    assert parts is not None

    def instant(day: str, clock: str) -> datetime:
        if clock == "24:00":
            return instant(day, "00:00") + DAY
        year = listed_under[: len(listed_under) - len(day)]
        return datetime.fromisoformat(f"{year}{day}T{clock}Z")

    day = parts["day"] or listed_under
    return instant(day, parts["start"]), instant(parts["last_day"] or day, parts["end"])


def _fields(model: type[Person | AgendaRoom | AgendaMeeting], view: View) -> View:
    return {name: view[name] for name in model.model_fields if name in view}
