"""Indexes a task's initial world once, as an immutable snapshot that all its episodes share."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property

from slotproof._families.workspace.events import Event, nominal_range, series_id_of
from slotproof._families.workspace.world import (
    AclRule,
    Calendar,
    Subscription,
    World,
    WorldPerson,
    WorldRoom,
    domain_of,
)

_DAY = timedelta(days=1)


class BaseWorld:
    def __init__(self, world: World) -> None:
        self.world = world
        self.people = {person.email: person for person in world.people}
        self.teams = {team.email: team for team in world.teams}
        self.rooms = {room.email: room for room in world.rooms}
        self.shared = {calendar.calendar_id: calendar for calendar in world.calendars}
        self.events = {event.event_id: event for event in world.events}
        self.indexed = False
        self._calendars: dict[str, Calendar] = {}
        self._scopes: dict[str, frozenset[str]] = {}
        self._event_indexes: dict[str, EventIndex] = {}

    def calendar(self, calendar_id: str) -> Calendar | None:
        """The calendar, with its default zone and implicit access rules filled in."""
        if calendar_id not in self._calendars:
            if holder := self.people.get(calendar_id) or self.rooms.get(calendar_id):
                self._calendars[calendar_id] = self._primary(holder)
            elif shared := self.shared.get(calendar_id):
                self._calendars[calendar_id] = self._completed(shared)
        return self._calendars.get(calendar_id)

    def scopes_covering(self, email: str) -> frozenset[str]:
        """The scope of each rule that would apply to this person."""
        if email not in self._scopes:
            teams = (f"group:{team}" for team in self.teams_of.get(email, ()))
            domain = f"domain:{email.partition('@')[2]}"
            self._scopes[email] = frozenset(("default", f"user:{email}", domain, *teams))
        return self._scopes[email]

    def event_index(self, calendar_id: str) -> "EventIndex":
        if calendar_id not in self._by_calendar:
            return _EMPTY
        if calendar_id not in self._event_indexes:
            self._event_indexes[calendar_id] = EventIndex(self._by_calendar[calendar_id])
        return self._event_indexes[calendar_id]

    def index(self) -> None:
        """Builds every lazy index now."""
        for calendar_id in self._by_calendar:
            self.event_index(calendar_id)
        _ = self.exceptions
        self.indexed = True

    @cached_property
    def subscriptions(self) -> dict[str, Subscription]:
        world = self.world
        ids = [world.user, *(each.calendar_id for each in world.calendars if each.listed)]
        ids += [each.email for each in world.people + world.rooms if each.listed]
        entries = (*(Subscription(calendar_id=each) for each in ids), *world.calendar_list)
        return {entry.calendar_id: entry for entry in entries}

    @cached_property
    def teams_of(self) -> dict[str, list[str]]:
        teams = defaultdict(list)
        for team in self.world.teams:
            for member in dict.fromkeys(team.members):
                teams[member].append(team.email)
        return dict(teams)

    @cached_property
    def exceptions(self) -> dict[str, list[str]]:
        """The ids of each series' changed occurrences."""
        ids = defaultdict(list)
        for event in self.world.events:
            if series_id := series_id_of(event):
                ids[series_id].append(event.event_id)
        return dict(ids)

    @cached_property
    def _by_calendar(self) -> dict[str, list[Event]]:
        events = defaultdict(list)
        for event in self.world.events:
            for calendar_id in calendars_showing(event):
                events[calendar_id].append(event)
        return dict(events)

    def _primary(self, holder: WorldPerson | WorldRoom) -> Calendar:
        acl, domain = holder.acl, f"domain:{domain_of(self.world)}"
        if all(rule.scope != domain for rule in acl):
            acl += (AclRule(scope=domain, role=self.world.default_role),)
        calendar = Calendar(
            calendar_id=holder.email,
            summary=holder.name,
            owner=holder.email,
            time_zone=holder.time_zone,
        )
        return self._completed(calendar.model_copy(update={"acl": acl}))

    def _completed(self, calendar: Calendar) -> Calendar:
        owner = AclRule(scope=f"user:{calendar.owner}", role="owner")
        others = (r for r in calendar.acl if r.scope != owner.scope and r.role != "none")
        zone = calendar.time_zone or self.world.time_zone
        return calendar.model_copy(update={"acl": (owner, *others), "time_zone": zone})


class EventIndex:
    """One calendar's events, so that those near a range are found without reading the rest."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.events = list(events)
        self._always: list[Event] = []
        self._short: list[Event] = []
        for event in self.events:
            start, end = nominal_range(event)
            (self._always if event.recurrence or end - start > _DAY else self._short).append(event)
        self._short.sort(key=lambda event: nominal_range(event)[0])
        self._starts = [nominal_range(event)[0] for event in self._short]

    def near(self, start: datetime, end: datetime) -> list[Event]:
        """A superset of the events that overlap the range in any zone."""
        first = bisect_left(self._starts, start - 2 * _DAY)
        return self._short[first : bisect_right(self._starts, end + _DAY)] + self._always


_EMPTY = EventIndex(())


def calendars_showing(event: Event) -> set[str]:
    return {event.calendar_id, *(guest.email for guest in event.guests)}
