"""Defines the tools that get, list and search events."""

import heapq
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
from slotproof_env.families.workspace.arguments import Bound, OnCalendar, Paged, hint, unlisted
from slotproof_env.families.workspace.events.arguments import OnEvent
from slotproof_env.families.workspace.events.reply_fields import EventFields, ListingFields
from slotproof_env.families.workspace.events.views import EventViewer, reminder_views
from slotproof_env.families.workspace.middleware import api_tool
from slotproof_env.families.workspace.tools.paging import page

_PAGE_SIZE = 250
UNMODELLED = (
    *("alwaysIncludeEmail", "maxAttendees", "syncToken", "showHiddenInvitations"),
    *("privateExtendedProperty", "sharedExtendedProperty"),
)
# No event here has one of Google's other types, but a filter may name them.
_AnyType = Literal[EventType, "birthday", "fromGmail", "workingLocation"]


class _Get(OnEvent):
    time_zone: ZoneName | None = None
    fields: EventFields | None = None


class _Range(Paged, OnCalendar):
    time_min: Annotated[Bound, hint("RFC 3339. Only events that end after it.")] | None = None
    time_max: Annotated[Bound, hint("Only events that start before it.")] | None = None
    time_zone: ZoneName | None = None
    show_deleted: Flag = False
    fields: ListingFields | None = None

    def bounds(self) -> tuple[datetime, datetime]:
        start, end = self.time_min or EARLIEST, self.time_max or LATEST
        if end <= start:
            raise errors.invalid("timeMax", "is not after timeMin", "Give a range with a length.")
        return start, end


class _List(_Range):
    q: Annotated[Line | None, hint("Words in the title, notes, place, organiser or guests.")] = None
    single_events: Annotated[Flag, hint("List a series as its occurrences.")] = False
    order_by: Literal["startTime", "updated"] | None = None
    event_types: Annotated[tuple[_AnyType, ...], AtMost(6)] = ()
    fields: Annotated[
        ListingFields | None, hint('Trims the reply, as in "items(id,start/dateTime)".')
    ] = None
    updated_min: Annotated[Bound | None, unlisted()] = None
    ical_uid: Annotated[Line | None, unlisted(), Field(alias="iCalUID")] = None


class _Instances(_Range, OnEvent):
    time_min: Bound | None = None
    time_max: Bound | None = None
    original_start: Annotated[Bound | None, unlisted()] = None


def _get(call: ApiCall, arguments: _Get) -> Reply:
    _, viewer = _open(call, arguments)
    return viewer.view(viewer.find(arguments.event_id))


def _list(call: ApiCall, arguments: _List) -> Reply:
    access, viewer = _open(call, arguments)
    if arguments.order_by == "startTime" and not arguments.single_events:
        advice = "Add singleEvents: true, or leave orderBy out."
        raise errors.invalid("orderBy", '"startTime" needs singleEvents', advice)
    start, end = arguments.bounds()
    words = (arguments.q or "").casefold().split()
    events = [
        event
        for event in call.workspace.events_on(access.id, (start, end))
        if viewer.shows(event)
        and (not is_gone(event, access.id) or _lists_deleted(call, access, event, arguments))
        and (not words or viewer.matches(event, words))
        and (not arguments.event_types or viewer.event_type(event) in arguments.event_types)
        and (not arguments.updated_min or viewer.updated(event) >= arguments.updated_min)
        and (not arguments.ical_uid or _has_uid(viewer, event, arguments.ical_uid))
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

    return _listing(call, access) | page(
        call,
        heapq.merge(*map(times, events), key=key),
        key,
        lambda each: viewer.view(each.event()),
        arguments,
        _PAGE_SIZE,
    )


def _instances(call: ApiCall, arguments: _Instances) -> Reply:
    access, viewer = _open(call, arguments)
    series = viewer.find(arguments.event_id)
    start, end = arguments.bounds()
    times = (
        call.workspace.expand(event, start, end, access.id)
        for event in (series, *call.workspace.exceptions(series.event_id))
        if viewer.shows(event) and (arguments.show_deleted or not is_gone(event, access.id))
    )
    found: Iterable[Occurrence] = heapq.merge(*times, key=_by_start)
    if wanted := arguments.original_start:
        found = (each for each in found if start_in_id(each.event_id) == wanted)
    shown = page(
        call, found, _by_start, lambda each: viewer.view(each.event()), arguments, _PAGE_SIZE
    )
    return _listing(call, access) | shown


def _open(call: ApiCall, arguments: _Get | _Range) -> tuple[Access, EventViewer]:
    access = call.open(arguments.calendar_id)
    call.read.add(access.id)
    zone = zone_named(arguments.time_zone) if arguments.time_zone else None
    return access, EventViewer(call, access, zone)


def _lists_deleted(call: ApiCall, access: Access, event: Event, arguments: _List) -> bool:
    if arguments.show_deleted or arguments.updated_min:
        return True
    # Without these, whoever expands a series would not know which occurrences to leave out.
    series = None if arguments.single_events else call.workspace.stored(series_id_of(event) or "")
    return series is not None and not is_gone(series, access.id)


def _has_uid(viewer: EventViewer, event: Event, uid: str) -> bool:
    return viewer.reveals(event) and viewer.ical_uid(event) == uid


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
        UNMODELLED,
    ),
    api_tool(
        "events_get",
        "Get an event, a series or one occurrence.",
        auth.READ_EVENTS,
        _Get,
        _get,
        UNMODELLED,
    ),
    api_tool(
        "events_instances",
        "List the occurrences of a series. Each has an id by which it alone can be changed.",
        auth.READ_EVENTS,
        _Instances,
        _instances,
        UNMODELLED,
    ),
)
