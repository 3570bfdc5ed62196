"""Lists the families that can be drawn. An episode of another has no calendar and no request."""

from collections.abc import Callable
from typing import Any

from slotproof._families.registry import Task
from slotproof_eval.report.calendars.agenda import AgendaCalendar
from slotproof_eval.report.calendars.blocks import Calendar
from slotproof_eval.report.calendars.meeting import MeetingCalendar
from slotproof_eval.report.calendars.workspace import WorkspaceCalendar

CALENDARS: dict[str, Callable[[Any], Calendar]] = {
    "meeting": MeetingCalendar,
    "agenda": AgendaCalendar,
    "workspace": WorkspaceCalendar,
}


def calendar_of(task: Task) -> Calendar | None:
    return CALENDARS[task.family](task) if task.family in CALENDARS else None
