"""People, rooms and meetings as an agent sees them.

Numbers are shown exactly as they are scored. Local hours come with the instants that they stand
for, so that an agent needs to know no zone's rules.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

from slotproof._models.agenda import (
    AgendaMeeting,
    AgendaRoom,
    AgendaTask,
    LocalHours,
    Person,
    TimeRange,
)
from slotproof._models.times import format_instant
from slotproof._zones import zone_named
from slotproof_env.tools import Reply

_Span = tuple[datetime, datetime]
_Busy = TypeVar("_Busy", bound=TimeRange)

_DAY = timedelta(days=1)
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_WHOLE_DAY = LocalHours(start="00:00", end="24:00")


def person_view(task: AgendaTask, person: Person) -> Reply:
    zone = zone_named(person.time_zone)
    first, last = (moment.astimezone(zone).date() for moment in (task.start_time, task.end_time))
    # The day before is included for a night shift that runs on into the task.
    dates = [first + n * _DAY for n in range(-1, (last - first).days + 1)]
    return {
        **{name: value for name, value in person if name != "busy"},
        "meeting_ids": [
            meeting.meeting_id
            for meeting in task.meetings
            if any(each.person_id == person.person_id for each in meeting.attendees)
        ],
        "working_ranges": [_range(span, zone) for span in _at_work(task, person, dates, zone)],
        "local_days": [_local_day(person, day, zone) for day in dates[1:]],
        "busy": [
            _range((busy.start_time, busy.end_time), zone)
            | ({} if busy.bump_penalty is None else {"bump_penalty": busy.bump_penalty})
            for busy in _in_reach(task, person.busy)
        ],
    }


def room_view(task: AgendaTask, room: AgendaRoom) -> Reply:
    return {**dict(room), "busy": _in_reach(task, room.busy)}


def meeting_view(task: AgendaTask, meeting: AgendaMeeting) -> Reply:
    gaps = [
        gap
        for gap in task.gaps
        if meeting.meeting_id in (gap.first_meeting_id, gap.second_meeting_id)
    ]
    return {**dict.fromkeys(dict(meeting)), **meeting.model_dump(mode="json"), "gaps": gaps}


def _in_reach(task: AgendaTask, ranges: Iterable[_Busy]) -> list[_Busy]:
    """A range that only touches the task's bounds is kept, for it can cost utility."""
    kept = [r for r in ranges if r.end_time >= task.start_time and r.start_time <= task.end_time]
    return sorted(kept, key=lambda busy: (busy.start_time, busy.end_time))


def _at_work(task: AgendaTask, person: Person, dates: list[date], zone: ZoneInfo) -> list[_Span]:
    if not person.working_hours:
        return [(task.start_time, task.end_time)]
    shifts = sorted(
        _on(day, hours, zone)
        for day in dates
        for hours in person.working_hours
        if not hours.weekdays or day.isoweekday() in hours.weekdays
    )
    spans: list[_Span] = []
    for start, end in shifts:
        start, end = max(start, task.start_time), min(end, task.end_time)
        if start >= end:
            continue
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _local_day(person: Person, day: date, zone: ZoneInfo) -> Reply:
    preferred = person.preferred_hours
    return {
        "date": day.isoformat(),
        **_instants(_on(day, _WHOLE_DAY, zone)),
        "preferred_range": _instants(_on(day, preferred, zone)) if preferred else None,
    }


def _on(day: date, hours: LocalHours, zone: ZoneInfo) -> _Span:
    start, end = (timedelta(hours=int(t[:2]), minutes=int(t[3:])) for t in (hours.start, hours.end))
    if end <= start:
        end += _DAY
    # Adding to a zoned time moves the wall clock, and reads an unclear time as before the change.
    midnight = datetime.combine(day, time(), zone)
    return (midnight + start).astimezone(UTC), (midnight + end).astimezone(UTC)


def _instants(span: _Span) -> Reply:
    return {"start_time": format_instant(span[0]), "end_time": format_instant(span[1])}


def _range(span: _Span, zone: ZoneInfo) -> Reply:
    start, end = (moment.astimezone(zone) for moment in span)
    until = _clock(end) if end.date() == start.date() else f"{_day(end)} {_clock(end)}"
    return _instants(span) | {"local": f"{_day(start)} {_clock(start)} to {until}"}


def _day(moment: datetime) -> str:
    return f"{_WEEKDAYS[moment.weekday()]} {moment:%m-%d}"


def _clock(moment: datetime) -> str:
    return f"{moment:%H:%M:%S}".removesuffix(":00")
