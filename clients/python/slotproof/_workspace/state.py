"""One episode's world: the shared base, under the few resources that have been written."""

from collections.abc import Iterable, Iterator
from copy import copy
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from slotproof._models.workspace_changes import Change, Channel, Subscription
from slotproof._models.workspace_events import Event, split_occurrence_id
from slotproof._models.workspace_world import Calendar, Role
from slotproof._workspace.access import strongest
from slotproof._workspace.base import BaseWorld, calendars_showing
from slotproof._workspace.recurrence import (
    midnight,
    nominal_range,
    occurrence_id,
    occurrence_of,
    original_start,
    series_of,
)
from slotproof._zones import zone_named

# Every event lies between these.
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(2201, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)


class Occurrence(NamedTuple):
    """A stretch of time that an event takes. An all-day one lies in its calendar's zone."""

    start: datetime
    end: datetime
    # The stored event. If that is a series, `original_start` says which occurrence this is.
    source: Event
    original_start: datetime | None = None

    @property
    def event_id(self) -> str:
        start = self.original_start
        return occurrence_id(self.source, start) if start else self.source.event_id

    def event(self) -> Event:
        start = self.original_start
        return occurrence_of(self.source, start) if start else self.source


class Workspace:
    """It changes only through `apply`, so a world is always its base and its log."""

    def __init__(self, base: BaseWorld, changes: Iterable[Change] = ()) -> None:
        self.base = base
        self.world = base.world
        self.log: list[Change] = []
        self.channels: dict[str, Channel] = {}
        # None stands for a resource that is gone.
        self._events: dict[str, Event | None] = {}
        self._calendars: dict[str, Calendar | None] = {}
        self._subscriptions: dict[str, Subscription | None] = {}
        # The length of the log when each event was last written.
        self._versions: dict[str, int] = {}
        # For each calendar, the written events that are or were on it.
        self._written_on: dict[str, tuple[str, ...]] = {}
        for change in changes:
            self.apply(change)

    def fork(self) -> Self:
        """A copy that can be written without touching this one."""
        twin = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list):
                setattr(twin, name, value.copy())
        return twin

    def apply(self, change: Change) -> None:
        self.log.append(change)
        kept = not change.deleted
        if event := change.event:
            self._events[event.event_id] = event if kept else None
            self._versions[event.event_id] = len(self.log)
            for calendar_id in calendars_showing(event):
                if event.event_id not in (ids := self._written_on.get(calendar_id, ())):
                    self._written_on[calendar_id] = (*ids, event.event_id)
        elif calendar := change.calendar:
            self._calendars[calendar.calendar_id] = calendar if kept else None
        elif change.grant and (calendar := self.calendar(change.grant.calendar_id)):
            rules = {rule.scope: rule for rule in (*calendar.acl, change.grant.rule)}
            acl = tuple(rule for rule in rules.values() if rule.role != "none")
            self._calendars[calendar.calendar_id] = calendar.model_copy(update={"acl": acl})
        elif entry := change.subscription:
            self._subscriptions[entry.calendar_id] = entry if kept else None
        elif change.channel:
            self.channels[change.channel.channel_id] = change.channel

    def calendar(self, calendar_id: str) -> Calendar | None:
        """A person's, a room's or a shared one, with its zone and all of its rules."""
        if calendar_id in self._calendars:
            return self._calendars[calendar_id]
        return self.base.calendar(calendar_id)

    def shared_calendars(self) -> list[Calendar]:
        """Those that are neither a person's nor a room's."""
        base = self.base
        made = (id_ for id_ in self._calendars if id_ not in base.people and id_ not in base.rooms)
        return list(filter(None, map(self.calendar, dict.fromkeys((*base.shared, *made)))))

    def role(self, email: str, calendar_id: str) -> Role:
        """The strongest that any rule gives this person."""
        calendar = self.calendar(calendar_id)
        if calendar is None:
            return "none"
        scopes = {"default", f"user:{email}", f"domain:{email.partition('@')[2]}"}
        scopes.update(f"group:{team}" for team in self.base.teams_of.get(email, ()))
        return strongest(rule.role for rule in calendar.acl if rule.scope in scopes)

    def subscription(self, calendar_id: str) -> Subscription | None:
        """The entry in the user's calendar list, which lasts while they have any access."""
        entry = self._subscriptions.get(calendar_id, self.base.subscriptions.get(calendar_id))
        return entry if entry and self.role(self.world.user, calendar_id) != "none" else None

    def subscriptions(self) -> list[Subscription]:
        ids = dict.fromkeys((*self.base.subscriptions, *self._subscriptions))
        return list(filter(None, map(self.subscription, ids)))

    def stored(self, event_id: str) -> Event | None:
        """A single event, a series or a changed occurrence, even if it is cancelled."""
        if event_id in self._events:
            return self._events[event_id]
        return self.base.events.get(event_id)

    def event(self, event_id: str) -> Event | None:
        """The same, or an occurrence that nobody has changed."""
        if event := self.stored(event_id):
            return event
        parts = split_occurrence_id(event_id)
        series = self.stored(parts[0]) if parts else None
        start = original_start(series, event_id) if series else None
        return occurrence_of(series, start) if series and start else None

    def version(self, event_id: str) -> int:
        """Rises when a stored event is written, from 0."""
        return self._versions.get(event_id, 0)

    def events(self) -> list[Event]:
        """Every stored event."""
        return list(filter(None, (self.base.events | self._events).values()))

    def exceptions(self, series_id: str) -> list[Event]:
        """The changed occurrences of a series, with the cancelled ones."""
        written = (id_ for id_ in self._events if id_.startswith(f"{series_id}_"))
        ids = dict.fromkeys((*self.base.exceptions.get(series_id, ()), *written))
        return [e for e in map(self.stored, ids) if e and e.series_id == series_id]

    def events_on(
        self, calendar_id: str, near: tuple[datetime, datetime] | None = None
    ) -> list[Event]:
        """The stored events that a calendar organises or is invited to, with cancelled ones.

        `near` leaves out most of those that cannot overlap a range.
        """
        timeline, written = self.base.timeline(calendar_id), self._events
        events = timeline.near(*near) if near else timeline.events
        found = [event for event in events if event.event_id not in written]
        for event in map(written.get, self._written_on.get(calendar_id, ())):
            if event and (event.calendar_id == calendar_id or event.guest(calendar_id)):
                found.append(event)
        return found

    def occurrences(self, calendar_id: str, start: datetime, end: datetime) -> list[Occurrence]:
        """What a calendar shows in a range, in order: nothing cancelled, or removed from it."""
        found = [
            occurrence
            for event in self.events_on(calendar_id, (start, end))
            if not is_gone(event, calendar_id)
            for occurrence in self.expand(event, start, end, calendar_id)
        ]
        return sorted(found, key=_in_order)

    def instances(
        self, event: Event, start: datetime = EARLIEST, end: datetime = LATEST
    ) -> list[Occurrence]:
        """An event's occurrences in a range, in order, with the changed and none cancelled."""
        events = [event, *(self.exceptions(event.event_id) if event.recurrence else ())]
        found = [o for e in events if e.status != "cancelled" for o in self.expand(e, start, end)]
        return sorted(found, key=_in_order)

    def expand(
        self, event: Event, start: datetime, end: datetime, calendar_id: str | None = None
    ) -> Iterator[Occurrence]:
        """The times in a range that this very record stands for: no changed occurrence."""
        first, last = nominal_range(event)
        length, zone = last - first, None
        if event.start_date:
            calendar = self.calendar(calendar_id or event.calendar_id)
            zone = zone_named((calendar and calendar.time_zone) or self.world.time_zone)
        starts = [first]
        if event.recurrence:
            slack = _DAY if zone else timedelta()
            starts = series_of(event).between(start - length - slack, end + slack)
        for nominal in starts:
            begins, ends = nominal, nominal + length
            if zone:
                begins, ends = midnight(begins.date(), zone), midnight(ends.date(), zone)
            if begins >= end or (ends <= start and begins < start):
                continue
            if not event.recurrence:
                yield Occurrence(begins, ends, event)
            elif self.stored(occurrence_id(event, nominal)) is None:
                yield Occurrence(begins, ends, event, nominal)

    def busy(
        self, calendar_id: str, start: datetime, end: datetime, ignoring: Iterable[str] = ()
    ) -> list[tuple[datetime, datetime]]:
        """Merged and cut to the range. `ignoring` holds ids of events, series or occurrences."""
        ranges: list[tuple[datetime, datetime]] = []
        ignored = set(ignoring)
        for each in self.occurrences(calendar_id, start, end):
            event = each.source
            if each.start == each.end or not blocks(event, calendar_id):
                continue
            if ignored and not ignored.isdisjoint((each.event_id, event.event_id, event.series_id)):
                continue
            begins, ends = max(each.start, start), min(each.end, end)
            if ranges and begins <= ranges[-1][1]:
                ranges[-1] = (ranges[-1][0], max(ends, ranges[-1][1]))
            else:
                ranges.append((begins, ends))
        return ranges


def is_gone(event: Event, calendar_id: str) -> bool:
    """Whether the event is cancelled, or this calendar's owner has deleted the invitation."""
    if event.status == "cancelled":
        return True
    guest = event.guest(calendar_id) if event.calendar_id != calendar_id else None
    return guest is not None and guest.removed


def blocks(event: Event, calendar_id: str) -> bool:
    """An invitation blocks time until it is declined."""
    guest = event.guest(calendar_id)
    return event.transparency == "opaque" and not (guest and guest.response == "declined")


def _in_order(occurrence: Occurrence) -> tuple[datetime, datetime, str]:
    return occurrence.start, occurrence.end, occurrence.source.event_id
