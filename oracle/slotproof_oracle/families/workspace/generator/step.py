"""Defines a generated request as data: all that its words are written from."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

from slotproof._families.workspace.intent import (
    Action,
    CalendarDescription,
    EventDescription,
    IntentStep,
    PersonDescription,
    TimeDescription,
)
from slotproof_oracle.families.workspace.generator.errands import Motive

_Words = TypeVar("_Words")


@dataclass(frozen=True)
class Mention(Generic[_Words]):
    words: _Words
    # An id that starts with "$" is that of something which an earlier step creates.
    id: str
    # The explicit phrasing keeps the words too.
    loose: bool = False


@dataclass
class Step:
    """What one step says. Nothing in it shows whether it is to be done, asked about or refused."""

    action: Action
    calendar: Mention[CalendarDescription] | None = None
    event: Mention[EventDescription] | None = None
    # The present start of the event or occurrence.
    event_start: datetime | None = None
    in_series: bool = False
    people: list[Mention[PersonDescription]] = field(default_factory=list)
    # The person by whom the calendar or the event is described.
    via: Mention[PersonDescription] | None = None
    time: TimeDescription | None = None
    # The start that `time` names.
    start: datetime | None = None
    # The rooms among which a search chooses.
    room_ids: tuple[str, ...] = ()
    # The other fields of the intent.
    details: dict[str, Any] = field(default_factory=dict)

    def intent(self) -> IntentStep:
        return IntentStep(
            action=self.action,
            calendar=self.calendar.words if self.calendar else None,
            event=self.event.words if self.event else None,
            people=tuple(person.words for person in self.people),
            time=self.time,
            **self.details,
        )


@dataclass(frozen=True)
class Errand:
    """A whole request: why the user asks, whom and which project it is about, and its steps."""

    motive: Motive
    subject: Mention[PersonDescription]
    project: str
    steps: tuple[Step, ...]
