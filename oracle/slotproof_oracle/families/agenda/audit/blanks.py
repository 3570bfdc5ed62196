"""Blanks one input of an agenda. A task that lacks the input comes back equal."""

from collections.abc import Callable, Iterable, Sequence
from statistics import mean
from typing import TypeVar

from slotproof._families.agenda.task import AgendaTask
from slotproof._models.base import Model

_Part = TypeVar("_Part", bound=Model)

_PERSON_PENALTIES = ("early_penalty_per_hour", "late_penalty_per_hour", "back_to_back_penalty")
_MEETING_PENALTIES = ("day_penalty_per_day", "move_penalty", "room_change_penalty")


def with_weights(task: AgendaTask, weight: Callable[[], float]) -> AgendaTask:
    meetings = (
        changed(each, attendees=tuple(changed(who, weight=weight()) for who in each.attendees))
        for each in task.meetings
    )
    return changed(task, meetings=tuple(meetings))


def without_penalties(task: AgendaTask) -> AgendaTask:
    """Each penalty above 0 becomes the mean of those of its kind."""
    bump = _leveller([each for who in task.people for each in who.busy], ("bump_penalty",))
    person = _leveller(task.people, _PERSON_PENALTIES)
    return changed(
        task,
        people=tuple(changed(person(who), busy=tuple(map(bump, who.busy))) for who in task.people),
        meetings=tuple(map(_leveller(task.meetings, _MEETING_PENALTIES), task.meetings)),
    )


def without_preferences(task: AgendaTask) -> AgendaTask:
    return changed(
        task,
        people=tuple(changed(who, preferred_hours=None) for who in task.people),
        meetings=tuple(changed(meeting, preferred_date=None) for meeting in task.meetings),
    )


def without_calendars(task: AgendaTask) -> AgendaTask:
    return changed(
        task,
        people=tuple(changed(who, busy=()) for who in task.people),
        rooms=tuple(changed(room, busy=()) for room in task.rooms),
    )


def changed(part: _Part, **fields: object) -> _Part:
    return part.model_copy(update=fields)


def _leveller(parts: Sequence[_Part], names: Iterable[str]) -> Callable[[_Part], _Part]:
    charged = {name: [*filter(None, (getattr(part, name) for part in parts))] for name in names}
    # This mean is exact, so penalties that are already equal stay as they are.
    means = {name: mean(values) for name, values in charged.items() if values}
    return lambda part: changed(part, **{k: v for k, v in means.items() if getattr(part, k)})
