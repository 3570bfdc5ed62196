"""Renders an event as one calendar shows it. Search reads only what this reveals."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from urllib.parse import quote

from slotproof._families.workspace.events import (
    Event,
    EventType,
    Guest,
    Reminder,
    as_shown_on,
    guest_of,
    series_id_of,
    start_in_id,
)
from slotproof._families.workspace.world import domain_of
from slotproof_common.workspace.access import sees_details
from slotproof_common.workspace.state import blocks, is_gone
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import Access, ApiCall, etag
from slotproof_env.families.workspace.events import extras

# The task does not say when its events were last written.
_AGE = timedelta(days=7)
_MILLISECOND = timedelta(milliseconds=1)
_SCANNED_PER_WORK = 4_000
_SPLIT_PER_WORK = 200
_WORD = re.compile(r"\w+")


def stamp(instant: datetime, zone: tzinfo = UTC) -> str:
    text = instant.astimezone(zone).isoformat()
    # A few old offsets have seconds, which RFC 3339 cannot write.
    return stamp(instant) if text[-9] in "+-" else text.replace("+00:00", "Z")


def spaced_words(text: str) -> str:
    """One such text holds another only as whole words, in order."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def reminder_views(reminders: tuple[Reminder, ...]) -> list[Reply]:
    return [{"method": each.method, "minutes": each.minutes} for each in reminders]


class EventViewer:
    def __init__(
        self, call: ApiCall, access: Access, zone: tzinfo | None = None, most: int | None = None
    ) -> None:
        """If an event has more than `most` guests, only this calendar's own is shown."""
        self._call, self._access, self._most = call, access, most
        self._id, self._role = access.id, access.role
        self._zone = zone or access.zone

    def find(self, event_id: str) -> Event:
        event = self._call.workspace.event(event_id)
        if event is None or not self.shows(event):
            advice = "Take an id from events_list, on the same calendar."
            raise errors.not_found(
                "eventId", event_id, "event on this calendar with the id", advice
            )
        return event

    def shows(self, event: Event) -> bool:
        """A free/busy reader is shown no more than free/busy would tell."""
        if event.calendar_id != self._id and guest_of(event, self._id) is None:
            return False
        if self._role != "freeBusyReader":
            return True
        is_room = self._id in self._call.base.rooms
        return not is_gone(event, self._id) and blocks(self.own(event), self._id, is_room)

    def own(self, event: Event) -> Event:
        return as_shown_on(event, self._id)

    def reveals(self, event: Event) -> bool:
        return sees_details(self._role, event)

    def event_type(self, event: Event) -> EventType:
        """The type is a detail, so an event whose details are hidden passes for a default one."""
        return event.event_type if self.reveals(event) else "default"

    def guests(self, event: Event) -> tuple[Guest, ...]:
        if event.guests_can_see_other_guests or event.calendar_id == self._id:
            return event.guests
        return tuple(g for g in event.guests if g.email in (self._id, event.calendar_id))

    def matches(self, event: Event, words: list[str]) -> bool:
        if not self.reveals(event):
            return False
        people = [self._person(event.calendar_id), *map(self._guest, self.guests(event))]
        parts = [event.summary, event.description, event.location, *extras.place_names(event)]
        parts += [person.get(key) for person in people for key in ("email", "displayName")]
        text = spaced_words(" ".join(filter(None, parts)))
        scanning = len(text) // _SPLIT_PER_WORK + len(words) * len(text) // _SCANNED_PER_WORK
        self._call.workspace.meter(len(people) + scanning)
        return all(word in text for word in words)

    def ical_uid(self, event: Event) -> str:
        domain = domain_of(self._call.task.world)
        return event.ical_uid or f"{series_id_of(event) or event.event_id}@{domain}"

    def version(self, event: Event) -> int:
        workspace = self._call.workspace
        if workspace.stored(event.event_id):
            return workspace.version(event.event_id)
        return workspace.version(series_id_of(event) or "")

    def etag(self, event: Event) -> str:
        return etag(event.event_id, self.version(event))

    def updated(self, event: Event) -> datetime:
        return self._time_of(self.version(event))

    def _time_of(self, version: int) -> datetime:
        """The clock stands still, so each write is taken to last a millisecond."""
        now = self._call.task.world.now
        return now + version * _MILLISECOND if version else now - _AGE

    def _stamp_of(self, version: int) -> str:
        return self._time_of(version).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _created(self, event: Event) -> str:
        root, workspace = series_id_of(event) or event.event_id, self._call.workspace
        is_given = root in workspace.base.events
        return self._stamp_of(0 if is_given else workspace.overlay.first_versions.get(root, 0))

    def view(self, event: Event) -> Reply:
        self._call.workspace.meter(1)
        event, version = self.own(event), self.version(event)
        shown: Reply = {
            "kind": "calendar#event",
            "etag": etag(event.event_id, version),
            "id": event.event_id,
            "status": "cancelled" if is_gone(event, self._id) else event.status,
            "updated": self._stamp_of(version),
            "start": self._when(event.start_time, event.start_date, event.time_zone),
            "end": self._when(
                event.end_time, event.end_date, event.end_time_zone or event.time_zone
            ),
        }
        if event.recurrence:
            shown["recurrence"] = list(event.recurrence)
        if series_id := series_id_of(event):
            shown["recurringEventId"] = series_id
            shown["originalStartTime"] = self._original_start(event)
        if event.visibility != "default" and self._role != "freeBusyReader":
            shown["visibility"] = event.visibility
        if event.transparency != "opaque":
            shown["transparency"] = event.transparency
        if self.reveals(event):
            self._add_details(shown, event)
        return shown

    def _add_details(self, shown: Reply, event: Event) -> None:
        for name, text in (
            ("summary", event.summary),
            ("description", event.description),
            ("location", event.location),
            ("colorId", event.color_id),
        ):
            if text is not None:
                shown[name] = text
        shown["eventType"] = event.event_type
        shown["created"] = self._created(event)
        shown["htmlLink"] = f"https://calendar.example/{quote(event.event_id)}"
        shown["organizer"] = self._person(event.calendar_id)
        if event.creator and event.creator != event.calendar_id:
            shown["creator"] = self._person(event.creator)
        guests = self.guests(event)
        if self._most and len(guests) > self._most:
            guests = tuple(guest for guest in guests if guest.email == self._id)
        if guests:
            self._call.workspace.meter(len(guests))
            shown["attendees"] = [self._guest(guest, event.calendar_id) for guest in guests]
        if len(guests) < len(event.guests):
            shown["attendeesOmitted"] = True
        if event.guests_can_modify:
            shown["guestsCanModify"] = True
        if not event.guests_can_invite_others:
            shown["guestsCanInviteOthers"] = False
        if not event.guests_can_see_other_guests:
            shown["guestsCanSeeOtherGuests"] = False
        shown["iCalUID"] = self.ical_uid(event)
        shown["sequence"] = event.sequence
        shown["reminders"] = {"useDefault": event.default_reminders}
        if event.reminders:
            shown["reminders"]["overrides"] = reminder_views(event.reminders)
        shown |= extras.shown_extras(event, self._call.user)

    def _person(self, address: str) -> Reply:
        base, shown = self._call.base, dict[str, object](email=address)
        if holder := base.people.get(address) or base.rooms.get(address):
            shown["displayName"] = holder.name
        elif access := self._call.access(address):
            shown["displayName"] = access.calendar.summary
        if address == self._id:
            shown["self"] = True
        return shown

    def _guest(self, guest: Guest, organizer: str | None = None) -> Reply:
        shown = self._person(guest.email)
        if guest.name:
            shown.setdefault("displayName", guest.name)
        shown["responseStatus"] = guest.response
        if guest.email == organizer:
            shown["organizer"] = True
        if guest.email in self._call.base.rooms:
            shown["resource"] = True
        if guest.optional:
            shown["optional"] = True
        if guest.comment is not None:
            shown["comment"] = guest.comment
        if guest.additional_guests:
            shown["additionalGuests"] = guest.additional_guests
        return shown

    def _when(self, instant: datetime | None, day: date | None, zone: str | None) -> Reply:
        shown = {"dateTime": stamp(instant, self._zone)} if instant else {"date": str(day)}
        if zone:
            shown["timeZone"] = zone
        return shown

    def _original_start(self, event: Event) -> Reply:
        start = start_in_id(event.event_id)
        if start and not event.event_id.endswith("Z"):
            return self._when(None, start.date(), None)
        return self._when(start, None, event.time_zone)
