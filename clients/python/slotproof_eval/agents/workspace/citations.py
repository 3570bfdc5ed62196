"""Puts a request's intent in the terms that the request itself uses.

The two phrasings of a request share one intent, which describes things by name. Where the request
gives an id instead, the id replaces the description, so that an agent never holds a name that it
was not shown.
"""

import re
from collections.abc import Iterable
from datetime import datetime

from slotproof._families.workspace.events import Event
from slotproof._families.workspace.intent import (
    CalendarDescription,
    EventDescription,
    IntentStep,
    PersonDescription,
    WorkspaceIntent,
)
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._families.workspace.world import World
from slotproof._zones import zone_named
from slotproof_common.workspace.days import days_meant

INSTANT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)"
_TOKEN = re.compile(r"\w[\w.@-]*\w")
_EVENT_ID = re.compile(r"e[0-9a-f]{13}")


class CitedPerson(PersonDescription):
    id: str


class CitedCalendar(CalendarDescription):
    id: str


class CitedEvent(EventDescription):
    id: str
    # Which occurrence, if the id is that of a series and the request means only one.
    start: datetime | None = None


def as_worded(task: WorkspaceTask) -> WorkspaceIntent | None:
    if (intent := task.intent) is None or task.phrasing != "explicit":
        return intent
    request = _Message(task.request, task.world)
    later, message = intent.follow_up, task.script.follow_up
    if later and message:
        step = _Message(message.message, task.world).step(later.step)
        later = later.model_copy(update={"step": step})
    steps = tuple(map(request.step, intent.steps))
    return intent.model_copy(update={"steps": steps, "follow_up": later})


def holds(name: str | None, words: str | None) -> bool:
    return set((words or "").split()) <= set((name or "").split())


class _Message:
    """The world tells only which of the message's own ids stands for which description."""

    def __init__(self, text: str, world: World) -> None:
        self._text, self._world = text, world
        self._tokens = set(_TOKEN.findall(text))

    def step(self, step: IntentStep) -> IntentStep:
        return step.model_copy(
            update={
                "people": tuple(map(self._person, step.people)),
                "calendar": step.calendar and self._calendar(step.calendar),
                "event": step.event and self._event(step.event, counts=step.question == "count"),
            }
        )

    def _cited(self, ids: Iterable[str], name: str | None) -> str | None:
        """A loose reference keeps its words, in quotes, even if another step cites what it fits."""
        if f'"{name}"' in self._text:
            return None
        return next((each for each in ids if each in self._tokens), None)

    def _addresses(self, words: PersonDescription) -> list[str]:
        world = self._world
        if words.basis != "named":
            teams = world.teams if words.basis == "team" else ()
            return [team.email for team in teams if holds(team.name, words.name)]
        named = [each.email for each in world.people if holds(each.name, words.name)]
        if words.team is None:
            return named
        members = {e for team in world.teams if holds(team.name, words.team) for e in team.members}
        return [each for each in named if each in members]

    def _person(self, words: PersonDescription) -> PersonDescription:
        cited = self._cited(self._addresses(words), words.name)
        return CitedPerson(basis=words.basis, id=cited) if cited else words

    def _calendar(self, words: CalendarDescription) -> CalendarDescription:
        if words.basis == "previous":
            return words
        named = (e.calendar_id for e in self._world.calendars if holds(e.summary, words.name))
        cited = self._cited(self._addresses(words.person) if words.person else named, words.name)
        return CitedCalendar(basis=words.basis, id=cited) if cited else words

    def _event(self, words: EventDescription, *, counts: bool) -> EventDescription:
        events = self._world.events
        ids = [each.event_id for each in events if self._fits(each, words)]
        # A request may cite a meeting that does not exist.
        unknown = set(filter(_EVENT_ID.fullmatch, self._tokens)) - {e.event_id for e in events}
        name = words.person.name if words.person else words.title
        if (cited := self._cited(ids or sorted(unknown), name)) is None:
            return words
        if counts:
            return CitedEvent(basis=words.basis, id=cited, day=words.day)
        return CitedEvent(basis=words.basis, id=cited, start=self._occurrence(cited, words))

    def _occurrence(self, series_id: str, words: EventDescription) -> datetime | None:
        """Two steps may cite the same series, each with the start of its own occurrence."""
        world = self._world
        user = next(person for person in world.people if person.email == world.user)
        zone = zone_named(user.time_zone or world.time_zone)
        days = days_meant(words.day, world.now.astimezone(zone).date(), None) if words.day else []
        given = re.findall(f"series {series_id} at ({INSTANT})", self._text)
        starts = map(datetime.fromisoformat, given)
        return next((each for each in starts if each.astimezone(zone).date() in days), None)

    def _fits(self, event: Event, words: EventDescription) -> bool:
        if words.person is None:
            return holds(event.summary, words.title)
        present = {event.calendar_id, *(guest.email for guest in event.guests)}
        return any(present == {self._world.user, each} for each in self._addresses(words.person))
