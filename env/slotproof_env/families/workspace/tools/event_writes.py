"""Defines the tools that create, change and delete events."""

import re
from typing import Any

from slotproof._families.workspace.events import Event, is_private, series_id_of
from slotproof_common.workspace.access import at_least, may_write
from slotproof_common.workspace.state import is_gone
from slotproof_env.core.tools import Reply, Tool
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import Access, ApiCall, Context
from slotproof_env.families.workspace.events import arguments as given
from slotproof_env.families.workspace.events.copies import edited_by_guest
from slotproof_env.families.workspace.events.edits import checked, edited
from slotproof_env.families.workspace.events.permissions import (
    Write,
    forbidden_to_guests,
    not_the_organiser,
    workaround,
)
from slotproof_env.families.workspace.events.quick_add import parse_phrase
from slotproof_env.families.workspace.events.transaction import Transaction, with_rooms_asked_again
from slotproof_env.families.workspace.events.views import EventViewer
from slotproof_env.families.workspace.middleware import api_tool

_CHOSEN_ID = re.compile(r"[a-v0-9]{5,1024}")
_ID_FORMAT = '5 to 1,024 of the letters a to v and the digits, such as "sprint42"'


def _insert(call: ApiCall, arguments: given.Insert) -> Reply:
    access = call.open(arguments.calendar_id, "writerWithoutPrivateAccess")
    if arguments.id is not None and not _CHOSEN_ID.fullmatch(arguments.id):
        raise errors.malformed("id", arguments.id, "cannot be an event's id", _ID_FORMAT)
    if arguments.id and _is_taken(call, arguments.id):
        advice = "If an earlier try made it, use events_get or events_patch. If not, give another."
        raise errors.duplicate("id", arguments.id, advice)
    if arguments.ical_uid and _with_uid(call, access, arguments.ical_uid):
        advice = "If an earlier try made it, find it with events_list. If not, leave it out."
        raise errors.duplicate("iCalUID", arguments.ical_uid, advice)
    kind = arguments.event_type or "default"
    if kind != "default" and access.id not in call.base.people:
        problem = f"is {kind}, which only a person's own calendar can hold"
        raise errors.invalid("eventType", problem, "Leave it out, or use such a calendar.")
    blank = _blank(call, access, arguments.id, ical_uid=arguments.ical_uid or None, event_type=kind)
    event = edited(call, access, blank, arguments, replace=True)
    return _save(call, access, event, arguments.max_attendees)


def _import(call: ApiCall, arguments: given.Import) -> Reply:
    access = call.open(arguments.calendar_id, "writerWithoutPrivateAccess")
    old = _with_uid(call, access, arguments.ical_uid)
    if old and old.calendar_id != access.id:
        raise errors.duplicate("iCalUID", arguments.ical_uid, "The calendar has that invitation.")
    old = old or _blank(call, access, ical_uid=arguments.ical_uid)
    return _save(call, access, edited(call, access, old, arguments, replace=True))


def _quick_add(call: ApiCall, arguments: given.QuickAdd) -> Reply:
    access = call.open(arguments.calendar_id, "writerWithoutPrivateAccess")
    fields = parse_phrase(arguments.text, call.task.world.now.astimezone(access.zone))
    return _save(call, access, checked(_blank(call, access, **fields)))


def _patch(call: ApiCall, arguments: given.Patch) -> Reply:
    access, old = _writable(call, arguments)
    edit = edited if old.calendar_id == access.id else edited_by_guest
    new = edit(call, access, old, arguments, replace=isinstance(arguments, given.Update))
    if old.calendar_id != access.id:
        if new.status == "cancelled" != old.status:
            return _save(call, access, deleted_from(old, access.id), arguments.max_attendees)
        if forbidden := forbidden_to_guests(call, old, new):
            action = "invite others" if forbidden == {"guests"} else "change that"
            raise not_the_organiser(call, old, action, arguments)
    elif new == old:
        # Sending an event as it stands can only be meant to try its room again.
        new = with_rooms_asked_again(call, old)
    return _save(call, access, new, arguments.max_attendees)


def _delete(call: ApiCall, arguments: given.Delete) -> Reply:
    access, event = _writable(call, arguments)
    if is_gone(event, access.id):
        raise errors.gone(event.event_id, "Nothing more needs doing.")
    _save(call, access, deleted_from(event, access.id))
    return {}


def _move(call: ApiCall, arguments: given.Move) -> Reply:
    access, event = _writable(call, arguments)
    if event.calendar_id != access.id:
        raise not_the_organiser(call, event, "move it", arguments)
    if is_gone(event, access.id):
        raise errors.gone(event.event_id, 'To restore it, patch its status to "confirmed".')
    if series_id_of(event):
        advice = "Move the whole series, by the occurrence's recurringEventId."
        raise errors.invalid("eventId", "is one occurrence, which cannot change calendar", advice)
    if event.event_type != "default":
        problem = f"has the eventType {event.event_type}, which cannot change calendar"
        raise errors.invalid("eventId", problem, "To change its time, use events_patch.")
    destination = call.open(arguments.destination, "writerWithoutPrivateAccess", "destination")
    return _save(call, destination, event.model_copy(update={"calendar_id": destination.id}))


def deleted_from(event: Event, calendar_id: str) -> Event:
    """The event after a calendar deletes it: the organiser's cancels, and a guest's declines."""
    if event.calendar_id == calendar_id:
        return event.model_copy(update={"status": "cancelled"})
    left = {"response": "declined", "removed": True}
    guests = (g.model_copy(update=left) if g.email == calendar_id else g for g in event.guests)
    return event.model_copy(update={"guests": tuple(guests)})


def _save(call: ApiCall, access: Access, event: Event, max_attendees: int | None = None) -> Reply:
    if is_private(event):
        call.require(access, "writer")
    transaction = Transaction(call)
    transaction.save(event)
    transaction.commit()
    viewer = EventViewer(call, access, most=max_attendees)
    return viewer.view(call.workspace.event(event.event_id) or event)


def _writable(call: ApiCall, arguments: Write) -> tuple[Access, Event]:
    access = call.open(arguments.calendar_id)
    viewer = EventViewer(call, access)
    if not at_least(access.role, "writerWithoutPrivateAccess"):
        event = call.workspace.event(arguments.event_id)
        advice = workaround(call, event, arguments) if event and viewer.shows(event) else None
        call.require(access, "writerWithoutPrivateAccess", advice)
    event = viewer.find(arguments.event_id)
    if not may_write(access.role, event):
        call.require(access, "writer", workaround(call, event, arguments))
    errors.require_etag(getattr(arguments, "etag", None), viewer.etag(event), "events_get")
    series = call.workspace.stored(series_id_of(event) or "")
    if series and series.status == "cancelled":
        raise errors.gone(series.event_id, "Its occurrences went with it.")
    if event.status == "cancelled" and event.calendar_id != access.id:
        raise errors.gone(event.event_id, "Only its organiser can restore it.")
    return access, event


def _blank(call: ApiCall, access: Access, event_id: str | None = None, **fields: Any) -> Event:
    """An event with no times yet, for the arguments to fill in."""
    if event_id is None:
        event_id = call.new_id()
        while _is_taken(call, event_id):
            event_id += "0"
    return Event.model_construct(
        event_id=event_id, calendar_id=access.id, creator=call.user, **fields
    )


def _is_taken(call: ApiCall, event_id: str) -> bool:
    return call.workspace.stored(event_id) is not None


def _with_uid(call: ApiCall, access: Access, uid: str) -> Event | None:
    """Searches only events whose details the user sees, so that the result leaks nothing."""
    viewer = EventViewer(call, access)
    for event in call.workspace.events_on(access.id):
        if not series_id_of(event) and viewer.reveals(event) and viewer.ical_uid(event) == uid:
            return event
    return None


def _tool(
    name: str, description: str, arguments: Any, handle: Any, *unmodelled: str
) -> Tool[Context]:
    lacks = given.UNMODELLED.union(unmodelled)
    return api_tool(name, description, auth.WRITE_EVENTS, arguments, handle, lacks)


TOOLS = (
    _tool(
        "events_insert",
        "Create an event or a series. To book a room, list its address in attendees: the reply "
        "shows whether it accepted. A team's address invites its members. Also takes Google's "
        "other fields. Guests get mail only with sendUpdates.",
        given.Insert,
        _insert,
    ),
    _tool(
        "events_patch",
        "Change only the fields given, of an event, a series or one occurrence. A list replaces "
        "the old one whole: a guest left out is removed, and one sent without their "
        "responseStatus loses their reply, so send it again to keep it. Only the user's own can "
        "take a new answer. A room that declined answers anew if sent without its responseStatus.",
        given.Patch,
        _patch,
    ),
    _tool(
        "events_update",
        "Replace an event: every field left out is cleared. Takes what events_get returns.",
        given.Update,
        _patch,
    ),
    _tool(
        "events_delete",
        "Cancel an event, a series or one occurrence for everyone. On a guest's calendar, it only "
        "declines. To end a series early, patch UNTIL into its recurrence.",
        given.Delete,
        _delete,
    ),
    _tool("events_move", "Move an event to another calendar, not in time.", given.Move, _move),
    _tool(
        "events_quick_add",
        'Create an event from a phrase such as "Lunch tomorrow at 1pm for 45 minutes".',
        given.QuickAdd,
        _quick_add,
    ),
    _tool(
        "events_import",
        "Add a copy of an outside event, with no guests, or replace the one with that iCalUID.",
        given.Import,
        _import,
        *("attendees", "attendeesOmitted", "organizer"),
    ),
)
