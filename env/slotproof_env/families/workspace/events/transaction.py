"""Saves an event with its consequences: room responses, exceptions, and who is notified."""

from datetime import timedelta
from typing import Any

from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import (
    TIME_FIELDS,
    Event,
    Guest,
    is_private,
    occurrence_of,
    original_start,
    series_id_of,
    series_of,
)
from slotproof_common.workspace.state import EARLIEST, LATEST, Workspace
from slotproof_env.families.workspace.api_call import ApiCall
from slotproof_env.families.workspace.events.copies import with_copies_following
from slotproof_env.families.workspace.events.edits import checked
from slotproof_env.families.workspace.script import needs_new_response, same_times

# A change to any of these shows on every guest's calendar.
_SHARED_FIELDS = ("summary", "description", "location", "status", "calendar_id")
_TAKEN = "The room is taken at that time."
_LAST_SEQUENCE = 2**31 - 1
_WORK_PER_EXCEPTION = 20
_WORK_PER_GRADED_OCCURRENCE = 8


class Transaction:
    """A group of changes that see each other, and are committed together or not at all."""

    def __init__(self, call: ApiCall) -> None:
        self._call = call
        self.workspace = call.workspace.fork()
        self.changes: list[Change] = []

    def commit(self) -> None:
        # The scorer expands the whole series before and after each write to it, so charge for that.
        events = (change.event for change in self.changes if change.event)
        for series_id in dict.fromkeys(series_id_of(each) or each.event_id for each in events):
            if (series := self.workspace.stored(series_id)) and series.recurrence:
                starts = series_of(series).between(EARLIEST, LATEST)
                self.workspace.meter(_WORK_PER_GRADED_OCCURRENCE * len(starts))
        self._call.write(self.changes)

    def save(self, new: Event) -> None:
        old = self.workspace.event(new.event_id)
        series = self.workspace.stored(series_id_of(new) or "")
        if old and series and new.visibility != old.visibility:
            # As in Google Calendar, one occurrence can make its series private but not public.
            if is_private(new) and not is_private(series):
                self.save(series.model_copy(update={"visibility": new.visibility}))
                old = self.workspace.event(new.event_id)
            elif is_private(series) and not is_private(new):
                new = new.model_copy(update={"visibility": old.visibility})
        if new == old:
            return
        self._put(old, new)
        if old and old.recurrence:
            self._update_exceptions(old, self.workspace.stored(new.event_id) or new)

    def _put(self, old: Event | None, new: Event) -> None:
        new = self._with_room_responses(old, with_copies_following(old, new))
        if old and not same_times(old, new):
            new = new.model_copy(update={"sequence": min(old.sequence + 1, _LAST_SEQUENCE)})
        if new != old:
            self._add(event=new, reached=self._notified(old, new))

    def _add(self, **fields: Any) -> None:
        self.changes.append(change := self._call.change(**fields))
        self.workspace.apply(change)

    def _update_exceptions(self, old: Event, new: Event) -> None:
        """Brings a series' exceptions into line with its change."""
        cancelled_with_it = self._cancelled_with(old)
        for exception in self.workspace.exceptions(new.event_id):
            self.workspace.meter(_WORK_PER_EXCEPTION + len(exception.guests) + len(new.guests))
            start = original_start(new, exception.event_id)
            if start is None:
                reached = self._notified(exception, exception.model_copy(update={"guests": ()}))
                self._add(event=exception, deleted=True, reached=reached)
                continue
            fields = _inherited(exception, occurrence_of(old, start), occurrence_of(new, start))
            if new.status == "cancelled" or (
                exception.status == "cancelled" and exception.event_id not in cancelled_with_it
            ):
                fields["status"] = "cancelled"
            self._put(exception, checked(exception.model_copy(update=fields)))

    def _cancelled_with(self, series: Event) -> set[str]:
        """The occurrences that were cancelled only because their series was."""
        if series.status != "cancelled":
            return set()
        earlier = Workspace(self.workspace.base, meter=self.workspace.meter)
        self.workspace.meter(len(self._call.workspace.log))
        ids: set[str] = set()
        for change in self._call.workspace.log:
            if (event := change.event) and series.event_id in (event.event_id, series_id_of(event)):
                before = earlier.stored(series.event_id)
                if not series_id_of(event) and before and before.status != "cancelled":
                    exceptions = earlier.exceptions(series.event_id)
                    ids = {each.event_id for each in exceptions if each.status != "cancelled"}
                earlier.apply(change)
        return ids

    def _with_room_responses(self, old: Event | None, new: Event) -> Event:
        rooms = self._call.base.rooms
        asked = [
            guest
            for guest in new.guests
            if guest.email in rooms and _must_respond(guest, old, new) and new.status != "cancelled"
        ]
        if not asked:
            return new
        answers = {guest.email: self._room_response(guest, new) for guest in asked}
        guests = tuple(answers.get(guest.email, guest) for guest in new.guests)
        return new.model_copy(update={"guests": guests})

    def _room_response(self, guest: Guest, event: Event) -> Guest:
        comment = None
        if self.workspace.role(self._call.user, guest.email) == "none":
            comment = "The user may not book this room."
        elif self._clashes(guest.email, event):
            comment = _TAKEN
        response = "declined" if comment else "accepted"
        return guest.model_copy(update={"response": response, "comment": comment, "removed": False})

    def _clashes(self, room: str, event: Event) -> bool:
        wanted = list(self.workspace.expand(event, EARLIEST, LATEST, room))
        if not wanted:
            return False
        span = wanted[0].start, wanted[-1].end + timedelta(seconds=1)
        # Both are in order, so one pass finds any overlap.
        taken = self.workspace.busy(room, *span, ignoring=[event.event_id])[::-1]
        for each in wanted:
            while taken and taken[-1][1] <= each.start:
                taken.pop()
            if taken and max(taken[-1][0], each.start) < each.end:
                return True
        return False

    def _notified(self, old: Event | None, new: Event) -> tuple[str, ...]:
        before, after = _invited(old), _invited(new)
        reached = before.keys() ^ after.keys()
        if old and not (same_times(old, new) and _agree(old, new, _SHARED_FIELDS)):
            reached |= before.keys() | after.keys()
        for email in before.keys() & after.keys():
            if before[email] != after[email]:
                reached.add(email)
        if old and old.guests != new.guests and new.calendar_id in self._call.base.people:
            reached.add(new.calendar_id)
        return self._call.others(reached)


def with_rooms_asked_again(call: ApiCall, event: Event) -> Event:
    """Withdraws the answers of rooms that were taken, unless the event has found another room."""
    rooms = [guest for guest in event.guests if guest.email in call.base.rooms]
    if event.status == "cancelled" or any(room.response == "accepted" for room in rooms):
        return event
    asked = {"response": "needsAction", "comment": None}
    taken = [room for room in rooms if room.comment == _TAKEN]
    guests = (each.model_copy(update=asked) if each in taken else each for each in event.guests)
    return event.model_copy(update={"guests": tuple(guests)})


def _invited(event: Event | None) -> dict[str, Guest]:
    return {g.email: g for g in event.guests} if event and event.status != "cancelled" else {}


def _agree(one: Event, other: Event, fields: tuple[str, ...]) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in fields)


def _must_respond(room: Guest, old: Event | None, new: Event) -> bool:
    was_reset = room.response == "needsAction" and old is not None and room not in old.guests
    return was_reset or needs_new_response(room.email, old, new)


def _inherited(exception: Event, old: Event, new: Event) -> dict[str, Any]:
    """The fields that an exception inherits from its series: those that it had not overridden."""
    fields = {
        name: getattr(new, name)
        for name in Event.model_fields
        if name not in (*TIME_FIELDS, "sequence") and getattr(exception, name) == getattr(old, name)
    }
    if _agree(exception, old, TIME_FIELDS):
        fields |= {name: getattr(new, name) for name in TIME_FIELDS}
    if is_private(exception) != is_private(new):
        fields["visibility"] = new.visibility
    before, after = ({guest.email: guest for guest in each.guests} for each in (old, new))
    guests = {}
    for guest in exception.guests:
        was, now = before.get(guest.email), after.get(guest.email)
        if was and now and (guest == was or now.removed > was.removed):
            guests[guest.email] = now
        elif now or not was:
            guests[guest.email] = guest
    added = {email: guest for email, guest in after.items() if email not in before | guests}
    return fields | {"guests": tuple((guests | added).values())}
