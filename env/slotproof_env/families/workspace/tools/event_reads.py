"""Defines the tools that get, list and search events."""

import heapq
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from slotproof._families.workspace.events import Event, EventType, Line, series_id_of, start_in_id
from slotproof._models.base import Flag
from slotproof._models.times import ZoneName
from slotproof._zones import zone_named
from slotproof_common.workspace.state import EARLIEST, LATEST, Occurrence, is_gone
from slotproof_env.core.tools import AtMost, Reply
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import Access, ApiCall
from slotproof_env.families.workspace.arguments import (
    Added,
    Bound,
    Name,
    OnCalendar,
    Paged,
    Synced,
    hint,
    unlisted,
)
from slotproof_env.families.workspace.events.arguments import OnEvent, ViewOptions
from slotproof_env.families.workspace.events.views import EventViewer, reminder_views, spaced_words
from slotproof_env.families.workspace.middleware import api_tool
from slotproof_env.families.workspace.reply_fields import EventFields, ListingFields
from slotproof_env.families.workspace.tools.paging import page
from slotproof_env.families.workspace.tools.syncing import at_last_sync, synced, with_etag

_PAGE_SIZE = 250
# The example names the fields that an agent would not think of, and could not plan without.
_MASK = "nextPageToken,items(id,start,status,eventType,transparency,attendees/resource)"
_FILTERS = (
    *("ical_uid", "order_by", "q", "time_min", "time_max", "updated_min"),
    *("private_extended_property", "shared_extended_property"),
)
# No event here comes from mail, but a filter may name that type.
_AnyType = Literal[EventType, "fromGmail"]
_Constraints = Annotated[tuple[Annotated[Name, Field(pattern="=")], ...], AtMost(20)]


class _Get(ViewOptions, OnEvent):
    time_zone: ZoneName | None = None
    fields: EventFields | None = None


class _Range(ViewOptions, Paged, OnCalendar):
    time_min: Annotated[Bound, hint("RFC 3339. Only events that end after it.")] | None = None
    time_max: Annotated[Bound, hint("Only events that start before it.")] | None = None
    time_zone: ZoneName | None = None
    show_deleted: Flag = False
    fields: ListingFields | None = None

    def bounds(self) -> tuple[datetime, datetime]:
        start, end = self.time_min or EARLIEST, self.time_max or LATEST
        if end <= start:
            raise errors.empty_range("timeMax", "timeMin", "Give a range with a length.")
        return start, end


class _List(_Range, Synced):
    q: Annotated[
        Line | None, hint("Whole words in the title, notes, place, organiser or guests.")
    ] = None
    single_events: Annotated[Flag, hint("List a series as its occurrences.")] = False
    order_by: Literal["startTime", "updated"] | None = None
    event_types: Annotated[tuple[_AnyType, ...], AtMost(6)] = ()
    fields: Annotated[ListingFields | None, hint(f'Trims the reply, as in "{_MASK}".')] = None
    updated_min: Annotated[Bound | None, unlisted()] = None
    ical_uid: Annotated[Line | None, unlisted(), Field(alias="iCalUID")] = None
    private_extended_property: Added[_Constraints] = None
    shared_extended_property: Added[_Constraints] = None
    # No invitation is hidden here.
    show_hidden_invitations: Added[Flag] = None


class _Instances(_Range, OnEvent):
    time_min: Bound | None = None
    time_max: Bound | None = None
    original_start: Annotated[Bound | None, unlisted()] = None


def _get(call: ApiCall, arguments: _Get) -> Reply:
    _, viewer = _open(call, arguments)
    return viewer.view(viewer.find(arguments.event_id))


def _list(call: ApiCall, arguments: _List) -> Reply:
    access, viewer = _open(call, arguments)
    # As in Google Calendar, a token goes stale when the user's role on the calendar changes.
    resource = f"{access.id} events {access.role}"
    if earlier := at_last_sync(call, arguments, resource, _FILTERS):
        shown = _changes(call, earlier, access, viewer, arguments)
    else:
        shown = _matches(call, access, viewer, arguments)
    return _listing(call, access) | synced(call, arguments, resource, shown)


def _matches(call: ApiCall, access: Access, viewer: EventViewer, arguments: _List) -> Reply:
    if arguments.order_by == "startTime" and not arguments.single_events:
        advice = "Add singleEvents: true, or leave orderBy out."
        raise errors.invalid("orderBy", '"startTime" needs singleEvents', advice)
    start, end = arguments.bounds()
    terms = [spaced_words(term) for term in (arguments.q or "").split()]
    # Punctuation counts for nothing beside words, and finds nothing alone.
    words = [term for term in terms if term.strip()] or terms
    events = [
        event
        for event in map(viewer.own, call.workspace.events_on(access.id, (start, end)))
        if viewer.shows(event)
        and (not is_gone(event, access.id) or _lists_deleted(call, access, event, arguments))
        and (not words or viewer.matches(event, words))
        and (not arguments.event_types or viewer.event_type(event) in arguments.event_types)
        and (not arguments.updated_min or viewer.updated(event) >= arguments.updated_min)
        and (not arguments.ical_uid or _has_uid(viewer, event, arguments.ical_uid))
        and _has_properties(viewer, event, arguments)
    ]

    def times(event: Event) -> Iterable[Occurrence]:
        # A free/busy reader is not shown which occurrences are cancelled, so cannot expand a rule.
        if arguments.single_events or access.role == "freeBusyReader" or not event.recurrence:
            return call.workspace.expand(event, start, end, access.id)
        return _series_itself(call, access, event, start, end)

    def key(each: Occurrence) -> str:
        if arguments.order_by == "updated":
            return f"{viewer.version(each.source):09}{_by_start(each)}"
        return _by_start(each)

    return page(
        call,
        heapq.merge(*map(times, events), key=key),
        key,
        lambda each: viewer.view(each.event()),
        arguments,
        _PAGE_SIZE,
    )


def _changes(
    call: ApiCall, earlier: ApiCall, access: Access, viewer: EventViewer, arguments: _List
) -> Reply:
    """Each event that was written since `earlier`. One that the calendar has lost is cancelled."""
    position = len(earlier.workspace.log)
    call.workspace.meter(len(call.workspace.log) - position)
    written = (change.event for change in call.workspace.log[position:] if change.event)
    roots = list(dict.fromkeys(series_id_of(event) or event.event_id for event in written))
    before, now = (_items(each, access, roots, arguments) for each in (earlier, call))
    changed = [id_ for id_, each in now.items() if viewer.version(each.source) > position]
    # An occurrence follows its series again once its own changes are dropped.
    changed += (id_ for id_ in before if id_ not in now or before[id_].source != now[id_].source)

    def view(event_id: str) -> Reply:
        if event_id in now:
            return viewer.view(now[event_id].event())
        return {"kind": "calendar#event", "id": event_id, "status": "cancelled"}

    return page(call, sorted(set(changed)), str, view, arguments, _PAGE_SIZE)


def _items(
    call: ApiCall, access: Access, roots: list[str], arguments: _List
) -> dict[str, Occurrence]:
    """What the calendar lists of these events and series, with the cancelled, by id."""
    viewer, workspace, found = EventViewer(call, access), call.workspace, list[Occurrence]()
    expands = arguments.single_events or access.role == "freeBusyReader"
    for root in filter(None, map(workspace.stored, roots)):
        for event in filter(viewer.shows, (root, *workspace.exceptions(root.event_id))):
            if arguments.event_types and viewer.event_type(event) not in arguments.event_types:
                continue
            if expands:
                found += workspace.expand(event, EARLIEST, LATEST, access.id)
            else:
                found.append(Occurrence(EARLIEST, LATEST, event))
    return {each.event_id: each for each in found}


def _instances(call: ApiCall, arguments: _Instances) -> Reply:
    access, viewer = _open(call, arguments)
    series = viewer.find(arguments.event_id)
    start, end = arguments.bounds()
    times = (
        call.workspace.expand(viewer.own(event), start, end, access.id)
        for event in (series, *call.workspace.exceptions(series.event_id))
        if viewer.shows(event) and (arguments.show_deleted or not is_gone(event, access.id))
    )
    found: Iterable[Occurrence] = heapq.merge(*times, key=_by_start)
    if wanted := arguments.original_start:
        found = (each for each in found if start_in_id(each.event_id) == wanted)
    shown = page(
        call, found, _by_start, lambda each: viewer.view(each.event()), arguments, _PAGE_SIZE
    )
    return _listing(call, access) | with_etag(shown)


def _open(call: ApiCall, arguments: _Get | _Range) -> tuple[Access, EventViewer]:
    access = call.open(arguments.calendar_id)
    call.read.add(access.id)
    zone = zone_named(arguments.time_zone) if arguments.time_zone else None
    return access, EventViewer(call, access, zone, arguments.max_attendees)


def _lists_deleted(call: ApiCall, access: Access, event: Event, arguments: _List) -> bool:
    if arguments.show_deleted or arguments.updated_min:
        return True
    # Without these, whoever expands a series would not know which occurrences to leave out.
    series = None if arguments.single_events else call.workspace.stored(series_id_of(event) or "")
    return series is not None and not is_gone(series, access.id)


def _has_uid(viewer: EventViewer, event: Event, uid: str) -> bool:
    return viewer.reveals(event) and viewer.ical_uid(event) == uid


def _has_properties(viewer: EventViewer, event: Event, arguments: _List) -> bool:
    for constraints, kept in (
        (arguments.private_extended_property, event.private_properties),
        (arguments.shared_extended_property, event.shared_properties),
    ):
        if constraints:
            held = json.loads(kept) if kept and viewer.reveals(event) else {}
            pairs = (each.partition("=") for each in constraints)
            if any(held.get(key) != value for key, _, value in pairs):
                return False
    return True


def _series_itself(
    call: ApiCall, access: Access, series: Event, start: datetime, end: datetime
) -> Iterator[Occurrence]:
    """The series itself, once, if it has an occurrence in the range."""
    workspace = call.workspace
    for event in (series, *workspace.exceptions(series.event_id)):
        for first in workspace.expand(event, start, end, access.id):
            yield Occurrence(first.start, first.end, series)
            return


def _by_start(each: Occurrence) -> str:
    return f"{(each.start - EARLIEST).total_seconds():011.0f}{each.source.event_id}"


def _listing(call: ApiCall, access: Access) -> Reply:
    entry = call.workspace.subscription(access.id)
    return {
        "kind": "calendar#events",
        "summary": access.calendar.summary,
        "timeZone": access.calendar.time_zone,
        "accessRole": access.role,
        "defaultReminders": reminder_views(entry.default_reminders if entry else ()),
    }


TOOLS = (
    api_tool(
        "events_list",
        "List or search a calendar's events. Where the user may not see details, only times show.",
        auth.READ_EVENTS,
        _List,
        _list,
    ),
    api_tool(
        "events_get",
        "Get an event, a series or one occurrence.",
        auth.READ_EVENTS,
        _Get,
        _get,
    ),
    api_tool(
        "events_instances",
        "List the occurrences of a series. Each has an id by which it alone can be changed.",
        auth.READ_EVENTS,
        _Instances,
        _instances,
    ),
)
