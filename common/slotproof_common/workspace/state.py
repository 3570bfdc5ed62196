"""Holds one episode's world, as a copy-on-write overlay on the task's shared snapshot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from slotproof._families.workspace.changes import Change, Channel
from slotproof._families.workspace.events import (
    Event,
    as_shown_on,
    guest_of,
    midnight,
    nominal_range,
    occurrence_id,
    occurrence_of,
    original_start,
    series_id_of,
    series_of,
    split_occurrence_id,
)
from slotproof._families.workspace.world import Calendar, Role, Subscription
from slotproof._zones import zone_named
from slotproof_common.workspace.access import strongest
from slotproof_common.workspace.snapshot import BaseWorld, calendars_showing

# Every event lies between these.
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(2201, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
# The unit of work is to look at one event or occurrence.
_WORK_PER_WRITE = 20
_WORK_PER_GUEST_WRITTEN = 2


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


@dataclass(slots=True)
class Overlay:
    """The resources that have been written. It holds no part of the base, so it is small."""

    log: list[Change] = field(default_factory=list)
    # None stands for a resource that is gone.
    events: dict[str, Event | None] = field(default_factory=dict)
    calendars: dict[str, Calendar | None] = field(default_factory=dict)
    subscriptions: dict[str, Subscription | None] = field(default_factory=dict)
    channels: dict[str, Channel] = field(default_factory=dict)
    # The length of the log when each event was last written.
    versions: dict[str, int] = field(default_factory=dict)
    first_versions: dict[str, int] = field(default_factory=dict)
    # The ids of the written events that are or were on each calendar, and of each series' written
    # exceptions. Each entry is copy-on-write, since a long episode has thousands of ids.
    shown_on: dict[str, dict[str, None]] = field(default_factory=dict)
    exceptions: dict[str, dict[str, None]] = field(default_factory=dict)
    _own_entries: set[int] = field(default_factory=set)

    def copy(self) -> "Overlay":
        return Overlay(*(getattr(self, name).copy() for name in self.__slots__[:-1]))

    def put_event(self, event: Event, *, kept: bool) -> None:
        """Records the event of the last change in the log."""
        self.events[event.event_id] = event if kept else None
        self.versions[event.event_id] = len(self.log)
        self.first_versions.setdefault(event.event_id, len(self.log))
        for calendar_id in calendars_showing(event):
            self._index(self.shown_on, calendar_id, event.event_id)
        if series_id := series_id_of(event):
            self._index(self.exceptions, series_id, event.event_id)

    def _index(self, index: dict[str, dict[str, None]], key: str, event_id: str) -> None:
        if event_id not in (ids := index.get(key, {})):
            if id(ids) not in self._own_entries:
                ids = index[key] = ids.copy()
                self._own_entries.add(id(ids))
            ids[event_id] = None


class Workspace:
    """A world's state. It changes only through `apply`, so it is always its base plus its log."""

    def __init__(
        self,
        base: BaseWorld,
        changes: Iterable[Change] = (),
        overlay: Overlay | None = None,
        meter: Callable[[int], None] = lambda _: None,
    ) -> None:
        """An `overlay` is left as it is: the first write copies it.

        `meter` is told of work as it is done, and may raise to stop it. What it is told depends
        only on the world and the calls, never on a cache.
        """
        self.meter = meter
        self.base = base
        self.world = base.world
        self.overlay = overlay or Overlay()
        self._owns_overlay = overlay is None
        for change in changes:
            self.apply(change)

    @property
    def log(self) -> Sequence[Change]:
        return self.overlay.log

    def fork(self) -> "Workspace":
        """A copy-on-write copy. Writing to either leaves the other as it is."""
        self._owns_overlay = False
        return Workspace(self.base, overlay=self.overlay, meter=self.meter)

    def apply(self, change: Change) -> None:
        if not self._owns_overlay:
            self.overlay, self._owns_overlay = self.overlay.copy(), True
        overlay, kept = self.overlay, not change.deleted
        overlay.log.append(change)
        if event := change.event:
            self.meter(_WORK_PER_WRITE + _WORK_PER_GUEST_WRITTEN * len(event.guests))
            overlay.put_event(event, kept=kept)
        elif calendar := change.calendar:
            overlay.calendars[calendar.calendar_id] = calendar if kept else None
        elif change.grant and (calendar := self.calendar(change.grant.calendar_id)):
            rules = {rule.scope: rule for rule in (*calendar.acl, change.grant.rule)}
            acl = tuple(rule for rule in rules.values() if rule.role != "none")
            overlay.calendars[calendar.calendar_id] = calendar.model_copy(update={"acl": acl})
        elif entry := change.subscription:
            overlay.subscriptions[entry.calendar_id] = entry if kept else None
        elif change.channel and kept:
            overlay.channels[change.channel.channel_id] = change.channel
        elif change.channel:
            overlay.channels.pop(change.channel.channel_id, None)

    def calendar(self, calendar_id: str) -> Calendar | None:
        """A person's, a room's or a shared one, with its zone and all of its rules."""
        if calendar_id in self.overlay.calendars:
            return self.overlay.calendars[calendar_id]
        return self.base.calendar(calendar_id)

    def shared_calendars(self) -> list[Calendar]:
        """The calendars that are neither a person's nor a room's."""
        base = self.base
        made = (
            id_
            for id_ in self.overlay.calendars
            if id_ not in base.people and id_ not in base.rooms
        )
        return list(filter(None, map(self.calendar, dict.fromkeys((*base.shared, *made)))))

    def role(self, email: str, calendar_id: str) -> Role:
        """The strongest role that any rule gives this person."""
        calendar = self.calendar(calendar_id)
        if calendar is None:
            return "none"
        scopes = self.base.scopes_covering(email)
        return strongest([rule.role for rule in calendar.acl if rule.scope in scopes])

    def subscription(self, calendar_id: str) -> Subscription | None:
        """The entry in the user's calendar list, which lasts while they have any access."""
        entry = self.overlay.subscriptions.get(
            calendar_id, self.base.subscriptions.get(calendar_id)
        )
        return entry if entry and self.role(self.world.user, calendar_id) != "none" else None

    def subscriptions(self) -> list[Subscription]:
        ids = dict.fromkeys((*self.base.subscriptions, *self.overlay.subscriptions))
        return list(filter(None, map(self.subscription, ids)))

    def stored(self, event_id: str) -> Event | None:
        """A single event, a series or a changed occurrence, even if it is cancelled."""
        if event_id in self.overlay.events:
            return self.overlay.events[event_id]
        return self.base.events.get(event_id)

    def event(self, event_id: str) -> Event | None:
        """Like `stored`, but also finds an occurrence that nobody has changed."""
        if event := self.stored(event_id):
            return event
        parts = split_occurrence_id(event_id)
        series = self.stored(parts[0]) if parts else None
        start = original_start(series, event_id) if series else None
        return occurrence_of(series, start) if series and start else None

    def version(self, event_id: str) -> int:
        """Rises when a stored event is written, from 0."""
        return self.overlay.versions.get(event_id, 0)

    def events(self) -> list[Event]:
        """Every stored event."""
        return list(filter(None, (self.base.events | self.overlay.events).values()))

    def exceptions(self, series_id: str) -> list[Event]:
        """The changed occurrences of a series, with the cancelled ones."""
        written = self.overlay.exceptions.get(series_id, ())
        ids = dict.fromkeys((*self.base.exceptions.get(series_id, ()), *written))
        self.meter(len(ids))
        return list(filter(None, map(self.stored, ids)))

    def events_on(
        self, calendar_id: str, near: tuple[datetime, datetime] | None = None
    ) -> list[Event]:
        """The stored events that a calendar organises or is invited to, with cancelled ones.

        `near` leaves out most of those that cannot overlap a range.
        """
        indexed, written = self.base.event_index(calendar_id), self.overlay.events
        events = indexed.near(*near) if near else indexed.events
        written_ids = self.overlay.shown_on.get(calendar_id, ())
        self.meter(len(events) + len(written_ids))
        found = [event for event in events if event.event_id not in written]
        for event in map(written.get, written_ids):
            if event and (event.calendar_id == calendar_id or guest_of(event, calendar_id)):
                found.append(event)
        return found

    def occurrences(self, calendar_id: str, start: datetime, end: datetime) -> list[Occurrence]:
        """What a calendar shows in a range, in order: nothing cancelled, or removed from it."""
        found = [
            occurrence
            for event in self.events_on(calendar_id, (start, end))
            if not is_gone(event, calendar_id)
            for occurrence in self.expand(as_shown_on(event, calendar_id), start, end, calendar_id)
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
        """The occurrences of this record in a range, without any exception to its series."""
        first, last = nominal_range(event)
        length, zone = last - first, None
        if event.start_date:
            calendar = self.calendar(calendar_id or event.calendar_id)
            zone = zone_named((calendar and calendar.time_zone) or self.world.time_zone)
        starts: Iterable[datetime] = [first]
        if event.recurrence:
            slack = _DAY if zone else timedelta()
            starts = series_of(event).each_between(start - length - slack, end + slack)
        for nominal in starts:
            self.meter(1)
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
        """Merged intervals, clipped to the range. `ignoring` has event or occurrence ids."""
        ranges: list[tuple[datetime, datetime]] = []
        ignored, is_room = set(ignoring), calendar_id in self.base.rooms
        for each in self.occurrences(calendar_id, start, end):
            event = each.source
            if each.start == each.end or not blocks(event, calendar_id, is_room):
                continue
            if ignored and not ignored.isdisjoint(
                (each.event_id, event.event_id, series_id_of(event))
            ):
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
    guest = guest_of(event, calendar_id) if event.calendar_id != calendar_id else None
    return guest is not None and guest.removed


def blocks(event: Event, calendar_id: str, is_room: bool = False) -> bool:
    """An invitation blocks time until it is declined, and takes a room even if it is "free"."""
    guest = guest_of(event, calendar_id)
    if guest and guest.response == "declined":
        return False
    return event.transparency == "opaque" or (is_room and guest is not None)


def _in_order(occurrence: Occurrence) -> tuple[datetime, datetime, str]:
    return occurrence.start, occurrence.end, occurrence.source.event_id
