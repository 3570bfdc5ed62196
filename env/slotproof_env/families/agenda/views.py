"""Shows people, rooms and meetings to an agent, in few characters.

Hours are given only in UTC, day by day, so an agent needs to know no zone's rules. A view leaves
out what is unset, what is given elsewhere, and busy time that no meeting could touch.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import NamedTuple

from slotproof._families.agenda.task import (
    AgendaMeeting,
    AgendaRoom,
    AgendaTask,
    Person,
    TimeRange,
)
from slotproof._zones import zone_named
from slotproof_common.local_hours import DAY, WHOLE_DAY, Period, at_work, dates_in, hours_on
from slotproof_env.core.tools import Reply

_SHOWN_OTHERWISE = ("display_name", "working_hours", "preferred_hours", "busy")


class _Shift(NamedTuple):
    """The part of a working range that lies on one local date."""

    day: date
    start: datetime
    end: datetime
    # A meeting that starts on this date may run on until then.
    range_end: datetime


def person_view(task: AgendaTask, person: Person) -> Reply:
    view = {name: value for name, value in person if name not in _SHOWN_OTHERWISE}
    shifts, zone = list(_shifts(task, person)), zone_named(person.time_zone)
    days: dict[date, Reply] = {}
    for shift in shifts:
        entry = days.setdefault(shift.day, {"working": []})
        entry["working"].append(_range((shift.start, shift.range_end), shift.day))
        if hours := person.preferred_hours:
            entry["preferred"] = _range(hours_on(shift.day, hours, zone), shift.day)
    longer = []
    for busy in sorted(person.busy, key=_period):
        # A range that only touches a shift counts, for it can cost utility.
        first = bisect_left(shifts, busy.start_time, key=lambda each: each.end)
        last = bisect_right(shifts, busy.end_time, key=lambda each: each.start) - 1
        if first > last:
            continue
        bump = "" if busy.bump_penalty is None else f" bump {busy.bump_penalty}"
        if (day := shifts[first].day) == shifts[last].day:
            days[day].setdefault("busy", []).append(_range(_period(busy), day) + bump)
        else:
            longer.append(_range(_period(busy)) + bump)
    view["busy_across_days_utc"] = longer
    return _without_unset(view) | {"days_utc": {str(day): each for day, each in days.items()}}


def room_view(task: AgendaTask, room: AgendaRoom) -> Reply:
    days: dict[str, list[str]] = {}
    for start, end in sorted(map(_period, room.busy)):
        if end > task.start_time and start < task.end_time:
            day = max(start, task.start_time).astimezone(UTC).date()
            days.setdefault(str(day), []).append(_range((start, end), day))
    view = {name: value for name, value in room if name not in _SHOWN_OTHERWISE}
    return _without_unset(view) | {"busy_utc": days}


def meeting_view(task: AgendaTask, meeting: AgendaMeeting) -> Reply:
    view = {
        "meeting_id": meeting.meeting_id,
        "duration_minutes": meeting.duration_minutes,
        "required_weights": {e.person_id: e.weight for e in meeting.attendees if not e.optional},
        "optional_weights": {e.person_id: e.weight for e in meeting.attendees if e.optional},
        **meeting.model_dump(mode="json", exclude={"attendees", "display_name"}),
        "gaps": [
            gap
            for gap in task.gaps
            if meeting.meeting_id in (gap.first_meeting_id, gap.second_meeting_id)
        ],
    }
    if not meeting.preferred_date:
        view["day_penalty_per_day"] = None
    for name in ("move_penalty", "room_change_penalty"):
        view[name] = getattr(meeting, name) if meeting.current else None
    return _without_unset(view)


def _shifts(task: AgendaTask, person: Person) -> Iterator[_Shift]:
    zone = zone_named(person.time_zone)
    for start, end in at_work(person, (task.start_time, task.end_time)):
        for day in dates_in((start, end), zone):
            midnight, next_midnight = hours_on(day, WHOLE_DAY, zone)
            shift = _Shift(day, max(start, midnight), min(end, next_midnight), end)
            if shift.start < shift.end:
                yield shift


def _without_unset(view: Reply) -> Reply:
    return {name: value for name, value in view.items() if value not in (None, (), [], {})}


def _period(busy: TimeRange) -> Period:
    return busy.start_time, busy.end_time


def _range(span: Period, listed_under: date | None = None) -> str:
    """It has no date only if all of it lies on the date that it is listed under."""
    start, end = (moment.astimezone(UTC) for moment in span)
    day = start.date()
    midnight = datetime.combine(day + DAY, time(), UTC)
    if end.date() != day and end != midnight:
        last_day = _date(end.date(), listed_under)
        return f"{_date(day, listed_under)} {_clock(start)} to {last_day} {_clock(end)}"
    hours = f"{_clock(start)}-{'24:00' if end == midnight else _clock(end)}"
    return hours if day == listed_under else f"{_date(day, listed_under)} {hours}"


def _date(day: date, listed_under: date | None) -> str:
    return f"{day:%m-%d}" if listed_under and listed_under.year == day.year else str(day)


def _clock(moment: datetime) -> str:
    return f"{moment:%H:%M:%S}".removesuffix(":00")
