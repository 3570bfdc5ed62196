"""Plays other people's bookings, edits and replies, which depend on what the agent did."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from slotproof._families.workspace.events import Event, Guest, guest_of, nominal_range, series_of
from slotproof._families.workspace.references import series_or_self
from slotproof._families.workspace.script import ScriptedReply
from slotproof_common.workspace.state import EARLIEST, LATEST, Workspace
from slotproof_env.families.workspace.api_call import ApiCall


def make_bookings(call: ApiCall, after_reading: Collection[str] | None = None) -> None:
    """Makes the pending bookings that wait for a read of these calendars, or else all of them."""
    for position, booking in enumerate(call.task.script.bookings):
        is_due = after_reading is None or booking.after_reading in after_reading
        if is_due and position not in call.state.progress.booked:
            call.write([call.change("script", event=booking.event)])
            call.state.progress.booked += (position,)


def make_edits(call: ApiCall, event_ids: Iterable[str] | None = None) -> None:
    """Makes the pending edits to these events or their series, or else all of them."""
    edits, progress = call.task.script.edits, call.state.progress
    if len(progress.edited) == len(edits):
        return
    due = None if event_ids is None else set(map(series_or_self, event_ids))
    for position, edit in enumerate(edits):
        if (due is None or edit.event_id in due) and position not in progress.edited:
            event = edit.applied_to(call.base.events[edit.event_id])
            call.write([call.change("script", event=event)])
            progress.edited += (position,)


def reply_to_invitations(call: ApiCall, before: Workspace) -> None:
    replies = {reply.email: reply for reply in call.task.script.replies}
    for change in call.workspace.log[len(before.log) :] if replies else ():
        event = change.event
        if event is None or change.deleted or event.status == "cancelled":
            continue
        old = before.event(event.event_id)
        guests = tuple(
            _answered(guest, replies[guest.email], event)
            if guest.email in replies and needs_new_response(guest.email, old, event)
            else guest
            for guest in event.guests
        )
        if guests != event.guests:
            answered = event.model_copy(update={"guests": guests})
            call.write([call.change("script", event=answered)])


def needs_new_response(email: str, old: Event | None, new: Event) -> bool:
    """Whether a guest is newly invited, or the event has a time that they have not seen."""
    if old is None or old.status == "cancelled" or guest_of(old, email) is None:
        return True
    if same_times(old, new):
        return False
    # Cutting a series short asks nothing new.
    return not (old.recurrence and _times(new) <= _times(old))


def _times(event: Event) -> set[tuple[datetime, timedelta, bool]]:
    first, end = nominal_range(event)
    starts = series_of(event).between(EARLIEST, LATEST) if event.recurrence else [first]
    return {(start, end - first, event.start_time is None) for start in starts}


def same_times(old: Event, new: Event) -> bool:
    fields = ("start_time", "end_time", "start_date", "end_date", "recurrence")
    same_clock = not new.recurrence or old.time_zone == new.time_zone
    return same_clock and all(getattr(old, name) == getattr(new, name) for name in fields)


def _answered(guest: Guest, reply: ScriptedReply, event: Event) -> Guest:
    if reply.accepts_start_time and event.start_time == reply.accepts_start_time:
        return guest.model_copy(update={"response": "accepted", "comment": None})
    return guest.model_copy(update={"response": reply.response, "comment": reply.comment})
