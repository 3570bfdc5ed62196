"""Expands events into occurrences, so that scoring depends on neither ids nor recurrence rules."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from slotproof._families.workspace.events import (
    Event,
    Guest,
    Reminder,
    as_shown_on,
    copy_of,
    is_private,
    nominal_range,
    series_id_of,
    series_of,
    start_in_id,
)
from slotproof._families.workspace.world import WorldRoom
from slotproof_common.workspace.access import may_write
from slotproof_common.workspace.state import EARLIEST, LATEST, Workspace
from slotproof_oracle.families.workspace.scorer.words import words_of


class Details(NamedTuple):
    """An event without its times. Occurrences may share one."""

    calendar_id: str
    all_day: bool
    summary: str
    location: str
    description: str
    private: bool
    busy: bool
    tentative: bool
    event_type: str
    # Whether guests may modify it, invite others, and see each other.
    rights: tuple[bool, bool, bool]
    guests: Mapping[str, Guest]
    # The rooms that have not declined.
    rooms: frozenset[str]
    # Whether the location names one of those rooms, and nothing else.
    located_in_room: bool
    # These two are compared only if a goal sets them. Reminders of None are the calendar's.
    color_id: str | None
    reminders: tuple[Reminder, ...] | None


class ActualOccurrence(NamedTuple):
    """An occurrence in some state of the world. An all-day one runs between midnights in UTC."""

    start: datetime
    end: datetime
    details: Details
    # The id of its event or series, and the start that the series gives it.
    root: str
    original_start: datetime | None


def details_of(event: Event, world: Workspace) -> Details:
    rooms = world.base.rooms
    held = {g.email for g in event.guests if g.email in rooms and g.response != "declined"}
    own = _with_own_settings(event, world) if event.copies else event
    return Details(
        calendar_id=event.calendar_id,
        all_day=event.start_date is not None,
        summary=event.summary or "",
        location=event.location or "",
        description=event.description or "",
        private=is_private(event),
        busy=own.transparency == "opaque",
        tentative=event.status == "tentative",
        event_type=event.event_type,
        rights=(
            event.guests_can_modify,
            event.guests_can_invite_others,
            event.guests_can_see_other_guests,
        ),
        guests={guest.email: guest for guest in event.guests if guest.email not in rooms},
        rooms=frozenset(held),
        located_in_room=any(_names_room(event.location, rooms[email]) for email in held),
        color_id=own.color_id,
        reminders=None if own.default_reminders else own.reminders,
    )


def _with_own_settings(event: Event, world: Workspace) -> Event:
    """A user who is only a guest meets a goal for colour, reminders or busy on their own copy."""
    user = world.world.user
    if copy_of(event, user) is None or may_write(world.role(user, event.calendar_id), event):
        return event
    return as_shown_on(event, user)


def _names_room(location: str | None, room: WorldRoom) -> bool:
    if not location:
        return False
    words = set(words_of(location))
    names = (set(words_of(name)) - {"room"} for name in (room.name, room.email))
    known = f"the meeting room in building {room.name} {room.email} {room.building or ''}"
    return any(name <= words for name in names) and words <= set(words_of(known))


def occurrences_of(world: Workspace, root: str) -> list[ActualOccurrence]:
    """Every occurrence that is not cancelled, to the series' very end, in the series' order."""
    event = world.stored(root)
    if event is None or event.status == "cancelled" or world.calendar(event.calendar_id) is None:
        return []
    changed = world.exceptions(root) if event.recurrence else []
    replaced = {start_in_id(each.event_id) for each in changed}
    found = [s for s in unmodified_occurrences(event, world) if s.original_start not in replaced]
    found += [
        ActualOccurrence(
            *nominal_range(each), details_of(each, world), root, start_in_id(each.event_id)
        )
        for each in changed
        if each.status != "cancelled"
    ]
    return sorted(found, key=lambda each: each.original_start or each.start) if changed else found


def unmodified_occurrences(event: Event, world: Workspace) -> list[ActualOccurrence]:
    """The occurrences of the event itself, ignoring any exceptions to its series."""
    start, end = nominal_range(event)
    details, root, length = details_of(event, world), event.event_id, end - start
    if not event.recurrence:
        return [ActualOccurrence(start, end, details, root, None)]
    starts = series_of(event).between(EARLIEST, LATEST)
    return [ActualOccurrence(start, start + length, details, root, start) for start in starts]


def exceptions_of(world: Workspace, root: str) -> set[datetime]:
    """The original starts of the occurrences that are changed, cancelled or left out by date."""
    event = world.stored(root)
    if event is None or not event.recurrence:
        return set()
    starts = set(filter(None, (start_in_id(each.event_id) for each in world.exceptions(root))))
    if (rule_only := without_exdates(event)).recurrence != event.recurrence:
        every, kept = (series_of(each).between(EARLIEST, LATEST) for each in (rule_only, event))
        starts |= set(every) - set(kept)
    return starts


def without_exdates(event: Event) -> Event:
    lines = tuple(line for line in event.recurrence if not line.upper().startswith("EXDATE"))
    return event.model_copy(update={"recurrence": lines})


def root_of(event: Event) -> str:
    return series_id_of(event) or event.event_id


def is_endless(event: Event | None) -> bool:
    """Whether only the limit on occurrences ends a series, which is one rule and nothing more."""
    lines = [line.strip().upper() for line in event.recurrence] if event else []
    adding = [line for line in lines if not line.startswith("EX")]
    return (
        len(adding) == 1
        and adding[0].startswith("RRULE")
        and not ("COUNT" in adding[0] or "UNTIL" in adding[0])
    )


def people_at(details: Details, world: Workspace) -> frozenset[str]:
    """The people who are notified: the guests and the organiser, but not the user."""
    host = {details.calendar_id} & world.base.people.keys()
    return frozenset(details.guests.keys() | host) - {world.world.user}
