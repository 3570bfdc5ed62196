"""Defines the arguments of the tools that write events."""

from typing import Annotated, Literal

from pydantic import Field

from slotproof._families.workspace.changes import SendUpdates
from slotproof._families.workspace.events import (
    MAX_GUESTS,
    MAX_RECURRENCE_LINES,
    Email,
    EventColor,
    EventType,
    Line,
    Response,
    Text,
)
from slotproof._models.base import Flag, Label, Whole
from slotproof._models.times import Date, ZoneName
from slotproof_env.core.tools import AtMost
from slotproof_env.families.workspace.arguments import (
    ENVELOPE,
    Added,
    Arguments,
    CalendarName,
    DateTime,
    Name,
    OnCalendar,
    Reminders,
    hint,
    unlisted,
)
from slotproof_env.families.workspace.events import extras
from slotproof_env.families.workspace.reply_fields import EventFields

UNMODELLED = frozenset({"eventLabelId"})
_READ_ONLY = ENVELOPE | {
    *("created", "updated", "creator", "organizer", "htmlLink", "hangoutLink", "locked"),
    *("recurringEventId", "originalStartTime", "sequence", "gadget"),
}


class EventTime(Arguments):
    clearable = frozenset({"dateTime", "date"})

    date_time: DateTime | None = None
    date: Date | None = None
    time_zone: ZoneName | None = None


class AttendeeArguments(Arguments):
    read_only = frozenset({"id", "self", "organizer", "resource", "asyncOperation"})

    email: Email
    optional: Flag = False
    response_status: Response | None = None
    comment: Line | None = None
    display_name: Annotated[Label | None, unlisted()] = None
    additional_guests: Added[Annotated[int, Whole(0, MAX_GUESTS)]] = None


class ReminderChoice(Arguments):
    use_default: Flag | None = None
    overrides: Reminders | None = None


class NotificationOptions(Arguments):
    send_updates: SendUpdates | None = None
    send_notifications: Annotated[Flag | None, unlisted()] = None

    @property
    def recipients(self) -> SendUpdates:
        return self.send_updates or ("all" if self.send_notifications else "none")


class ViewOptions(Arguments):
    max_attendees: Added[Annotated[int, Whole(1, 2**31 - 1)]] = None
    # Google ignores it too.
    always_include_email: Added[Flag] = None


class OnEvent(OnCalendar):
    event_id: Name


class _Fields(Arguments):
    clearable = frozenset(
        {"summary", "description", "location", "recurrence", "attendees", "colorId"}
        | {"conferenceData", "attachments", "source", "extendedProperties"}
    )

    summary: Line | None = None
    description: Text | None = None
    location: Line | None = None
    start: EventTime | None = None
    end: EventTime | None = None
    recurrence: Annotated[tuple[Text, ...], AtMost(MAX_RECURRENCE_LINES)] | None = None
    status: Literal["confirmed", "tentative", "cancelled"] | None = None
    visibility: Literal["default", "public", "private", "confidential"] | None = None
    transparency: Literal["opaque", "transparent"] | None = None
    color_id: Annotated[EventColor | None, unlisted()] = None
    reminders: ReminderChoice | None = None
    guests_can_modify: Annotated[Flag | None, unlisted()] = None
    guests_can_invite_others: Annotated[Flag | None, unlisted()] = None
    guests_can_see_other_guests: Annotated[Flag | None, unlisted()] = None
    event_type: Annotated[EventType | None, unlisted()] = None
    out_of_office_properties: Added[extras.OutOfOffice] = None
    focus_time_properties: Added[extras.FocusTime] = None
    working_location_properties: Added[extras.WorkingLocation] = None
    birthday_properties: Added[extras.Birthday] = None
    conference_data: Added[extras.Conference] = None
    conference_data_version: Added[Annotated[int, Whole(0, 1)]] = None
    attachments: Added[Annotated[tuple[extras.Attachment, ...], AtMost(extras.MAX_ATTACHMENTS)]] = (
        None
    )
    supports_attachments: Added[Flag] = None
    extended_properties: Added[extras.ExtendedProperties] = None
    source: Added[extras.Source] = None
    anyone_can_add_self: Added[Flag] = None
    end_time_unspecified: Added[Flag] = None
    private_copy: Added[Literal[False]] = None
    event_label_version: Added[Annotated[int, Whole(0, 1)]] = None
    fields: EventFields | None = None


class _WithGuests(_Fields, NotificationOptions, ViewOptions):
    attendees: Annotated[tuple[AttendeeArguments, ...], AtMost(MAX_GUESTS)] | None = None
    attendees_omitted: Annotated[Flag, unlisted()] = False


class Insert(_WithGuests, OnCalendar):
    read_only = _READ_ONLY | {"etag"}

    start: Annotated[
        EventTime,
        hint("dateTime (RFC 3339), or date if all-day."),
    ]
    end: Annotated[EventTime, hint("Exclusive. A series needs timeZone on both.")]
    recurrence: Annotated[
        Annotated[tuple[Text, ...], AtMost(MAX_RECURRENCE_LINES)] | None,
        hint('Such as ["RRULE:FREQ=WEEKLY;COUNT=4"].'),
    ] = None
    event_type: EventType | None = None
    fields: Annotated[EventFields | None, hint('Trims the reply, as in "id,attendees".')] = None
    id: Annotated[Name | None, hint("Your own, of a-v and 0-9, makes a retry safe.")] = None
    ical_uid: Annotated[Line | None, unlisted(), Field(alias="iCalUID")] = None


class Import(_Fields, OnCalendar):
    read_only = Insert.read_only - {"organizer"} | {"id"}

    start: EventTime
    end: EventTime
    ical_uid: Annotated[Line, Field(alias="iCalUID", min_length=1)]
    event_type: Annotated[Literal["default"] | None, unlisted()] = None
    fields: Annotated[EventFields | None, unlisted()] = None


class Patch(_WithGuests, OnEvent):
    read_only = _READ_ONLY | {"id", "iCalUID"}

    color_id: EventColor | None = None
    etag: Annotated[Name | None, hint("Refuses the call if the event has changed since.")] = None


class Update(Patch):
    start: EventTime
    end: EventTime
    color_id: Annotated[EventColor | None, unlisted()] = None
    etag: Name | None = None
    send_updates: Annotated[SendUpdates | None, unlisted()] = None


class Delete(NotificationOptions, OnEvent):
    etag: Annotated[Name | None, unlisted()] = None


class Move(NotificationOptions, OnEvent):
    destination: CalendarName
    send_updates: Annotated[SendUpdates | None, unlisted()] = None
    fields: Annotated[EventFields | None, unlisted()] = None


class QuickAdd(NotificationOptions, OnCalendar):
    text: Line
    send_updates: Annotated[SendUpdates | None, unlisted()] = None
    fields: Annotated[EventFields | None, unlisted()] = None


Body = Insert | Import | Patch
