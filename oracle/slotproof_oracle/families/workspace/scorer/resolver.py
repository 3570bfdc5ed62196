"""Resolves each description in a request to everything that it fits among what the user sees.

It uses only the world, its script and the intent, so it is independent of the generator. Matching
is generous: words fit any name that contains them all.
"""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from slotproof._families.workspace.events import Event, series_id_of
from slotproof._families.workspace.intent import (
    CalendarDescription,
    EventDescription,
    IntentStep,
    PersonDescription,
    WorkspaceIntent,
)
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.world import Role, calendar_ids_of
from slotproof._zones import zone_named
from slotproof_common.workspace.access import sees_details
from slotproof_common.workspace.days import days_meant
from slotproof_common.workspace.slot_search import wall_time
from slotproof_common.workspace.state import Workspace

_NEAR = timedelta(days=200)


class _VisibleEvent(NamedTuple):
    id: str
    title: str
    start: datetime
    end: datetime
    organizer: str
    # Each guest's response.
    guests: dict[str, str]


@dataclass
class Resolution:
    """What one step's descriptions fit. What the step creates has the id "new"."""

    calendars: set[str] = field(default_factory=set)
    events: set[str] = field(default_factory=set)
    # For the person by whom the calendar or event is described, and for each of `people`.
    via: set[str] = field(default_factory=set)
    people: list[set[str]] = field(default_factory=list)
    event_start: datetime | None = None
    # Who is on the event's guest list before the step.
    guests: set[str] = field(default_factory=set)
    # Where the step puts its event.
    start: datetime | None = None
    end: datetime | None = None
    # The day to clear.
    day: date | None = None


def resolve(intent: WorkspaceIntent, workspace: Workspace, script: Script) -> list[Resolution]:
    resolver = _Resolver(workspace, script)
    return [resolver.read(step) for step in intent.steps]


def fits(words: str | None, name: str | None) -> bool:
    def split(text: str | None) -> set[str]:
        return set(re.findall(r"\w+", (text or "").lower()))

    return split(words) <= split(name)


class _Resolver:
    def __init__(self, workspace: Workspace, script: Script) -> None:
        self._workspace, self._world, self._script = workspace, workspace.world, script
        self._zone = zone_named(self._world.time_zone)
        self._today = self._world.now.astimezone(self._zone).date()
        self._roles: dict[str, Role] = {
            calendar_id: role
            for calendar_id in calendar_ids_of(self._world)
            if (role := workspace.role(self._world.user, calendar_id)) != "none"
        }
        # What earlier steps have created or moved, which a later description may fit too.
        self._made: list[_VisibleEvent] = []
        self._made_calendars: list[str] = []
        self._previous = Resolution()
        self._previous_event: _VisibleEvent | None = None
        self._freed: datetime | None = None

    def read(self, step: IntentStep) -> Resolution:
        resolution = Resolution(people=[self._people(each) for each in step.people])
        if step.calendar:
            resolution.calendars = self._calendars(step.calendar)
        via = (step.calendar and step.calendar.person) or (step.event and step.event.person)
        resolution.via = self._people(via) if via else set()
        event = None
        if step.event:
            seen = self._events(step.event, resolution)
            resolution.events = {each.id for each in seen}
            chosen = [each for each in seen if each.id in self._meant(resolution.events)]
            once = len(chosen) == 1 or step.event.day is None or step.question == "count"
            event = chosen[0] if chosen and once else None
            resolution.event_start = event.start if event else None
            resolution.guests = set(event.guests) if event else set()
        resolution.start = self._start(step, event)
        if resolution.start and step.minutes:
            resolution.end = resolution.start + timedelta(minutes=step.minutes)
        elif resolution.start and event:
            resolution.end = resolution.start + (event.end - event.start)
        if step.day:
            days = days_meant(step.day, self._today, self._previous_day())
            resolution.day = days[0] if days else None
        self._remember(step, resolution, event)
        return resolution

    def _meant(self, ids: set[str]) -> set[str]:
        """After the user has been asked, if that is needed."""
        return ids if len(ids) < 2 else ids & set(self._script.meant_ids)

    def _people(self, words: PersonDescription) -> set[str]:
        world, event = self._world, self._previous_event
        if words.basis == "team":
            return {team.email for team in world.teams if fits(words.name, team.name)}
        if words.basis == "named":
            found = {person.email for person in world.people if fits(words.name, person.name)}
            teams = (team for team in world.teams if fits(words.team, team.name))
            return found & {member for team in teams for member in team.members}
        if words.basis == "organizer":
            return {event.organizer} if event else set()
        if words.basis == "decliner":
            return {e for e, r in event.guests.items() if r == "declined"} if event else set()
        before = {email for each in self._previous.people for email in self._meant(each)}
        if words.basis == "previous":
            return before
        return {each.manager for each in world.people if each.email in before and each.manager}

    def _calendars(self, words: CalendarDescription) -> set[str]:
        if words.basis == "previous":
            return self._meant(self._previous.calendars)
        if words.person:
            return self._people(words.person)
        found = {"new" for title in self._made_calendars if fits(words.name, title)}
        calendars = filter(None, map(self._workspace.calendar, self._roles))
        return found | {each.calendar_id for each in calendars if fits(words.name, each.summary)}

    def _events(self, words: EventDescription, resolution: Resolution) -> list[_VisibleEvent]:
        """With no calendar named, it looks on every one that the user can read."""
        days = days_meant(words.day, self._today, self._previous_day()) if words.day else None
        first, last = self._world.now - _NEAR, self._world.now + _NEAR
        if days:
            first, last = (
                wall_time(day, "00:00", self._world.time_zone)
                for day in (days[0], days[-1] + timedelta(days=1))
            )
        seen = {(each.id, each.start): each for each in self._made if first <= each.start < last}
        for calendar_id in sorted(self._meant(resolution.calendars) or self._roles):
            role = self._roles.get(calendar_id, "none")
            if not resolution.calendars and role == "freeBusyReader":
                continue
            for each in self._workspace.occurrences(calendar_id, first, last):
                if sees_details(role, each.source):
                    visible = self._visible(each.source, each.start, each.end)
                    seen[visible.id, visible.start] = visible
        if words.person:
            pair = {self._world.user, *self._meant(resolution.via)}
            return [each for each in seen.values() if {each.organizer, *each.guests} == pair]
        return [each for each in seen.values() if fits(words.title, each.title)]

    def _visible(self, event: Event, start: datetime, end: datetime) -> _VisibleEvent:
        guests: dict[str, str] = {guest.email: guest.response for guest in event.guests}
        event_id = series_id_of(event) or event.event_id
        return _VisibleEvent(event_id, event.summary or "", start, end, event.calendar_id, guests)

    def _previous_day(self) -> date | None:
        event = self._previous_event
        return event.start.astimezone(self._zone).date() if event else None

    def _start(self, step: IntentStep, event: _VisibleEvent | None) -> datetime | None:
        if (words := step.time) is None:
            return None
        if words.day and words.clock:
            days = days_meant(words.day, self._today, self._previous_day())
            zone = words.time_zone or self._world.time_zone
            return wall_time(days[0], words.clock, zone) if len(days) == 1 else None
        origin = {
            "shifted": event.start if event else None,
            "after": self._previous_event.end if self._previous_event else None,
            "freed": self._freed,
        }.get(words.basis)
        return origin + timedelta(minutes=words.minutes) if origin else None

    def _remember(
        self, step: IntentStep, resolution: Resolution, event: _VisibleEvent | None
    ) -> None:
        self._freed = event.start if event else None
        invited = [email for each in resolution.people for email in self._meant(each)]
        replies = {reply.email: reply for reply in self._script.replies}
        answers: dict[str, str] = {
            email: replies[email].response if email in replies else "needsAction"
            for email in invited
        }
        if step.action == "create_calendar" and step.title:
            self._made_calendars.append(step.title)
            resolution.calendars = {"new"}
        elif resolution.start and step.title and step.minutes:
            proposed = (replies[e].accepts_start_time for e in invited if e in replies)
            start = next(filter(None, proposed), resolution.start)
            length, user = timedelta(minutes=step.minutes), self._world.user
            event = _VisibleEvent("new", step.title, start, start + length, user, answers)
            for number in range(step.count or 1):
                later = timedelta(weeks=number * (step.interval_weeks or 0))
                self._made.append(event._replace(start=start + later))
        elif event and resolution.start and resolution.end:
            event = event._replace(start=resolution.start, end=resolution.end)
            self._made.append(event)
        elif event:
            event = event._replace(guests=event.guests | answers)
        self._previous, self._previous_event = resolution, event
