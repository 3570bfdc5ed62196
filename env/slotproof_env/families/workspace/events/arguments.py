"""Defines the arguments of the tools that write events."""

from typing import Annotated, Literal

from pydantic import Field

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
from slotproof._models.base import Flag, Label
from slotproof._models.times import Date, ZoneName
from slotproof_env.core.tools import AtMost
from slotproof_env.families.workspace.arguments import (
    ENVELOPE,
    Arguments,
    CalendarName,
    DateTime,
    Name,
    OnCalendar,
    Reminders,
    hint,
    unlisted,
)
from slotproof_env.families.workspace.events.reply_fields import EventFields

UNMODELLED = frozenset(
    {
        *("anyoneCanAddSelf", "attachments", "birthdayProperties", "conferenceData"),
        *("endTimeUnspecified", "eventLabelId", "extendedProperties", "chatStatus"),
        *("gadget", "declineMessage", "privateCopy", "source", "workingLocationProperties"),
        *("additionalGuests", "alwaysIncludeEmail", "conferenceDataVersion", "eventLabelVersion"),
        *("maxAttendees", "supportsAttachments"),
    }
)
_READ_ONLY = ENVELOPE | {
    *("created", "updated", "creator", "organizer", "htmlLink", "hangoutLink", "locked"),
    *("recurringEventId", "originalStartTime", "sequence"),
}


class EventTime(Arguments):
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


class ReminderChoice(Arguments):
    use_default: Flag | None = None
    overrides: Reminders | None = None


class StatusProperties(Arguments):
    # Nothing is ever declined on someone's behalf.
    auto_decline_mode: Literal["declineNone"] | None = None


class NotificationOptions(Arguments):
    # No mail exists here, and guests see every change on their calendars whatever these say.
    send_updates: Annotated[Literal["all", "externalOnly", "none"] | None, unlisted()] = None
    send_notifications: Annotated[Flag | None, unlisted()] = None


class OnEvent(OnCalendar):
    event_id: Name


class _Fields(Arguments):
    clearable = frozenset(
        {"summary", "description", "location", "recurrence", "attendees", "colorId"}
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
    out_of_office_properties: Annotated[StatusProperties | None, unlisted()] = None
    focus_time_properties: Annotated[StatusProperties | None, unlisted()] = None
    fields: EventFields | None = None


class _WithGuests(_Fields, NotificationOptions):
    attendees: Annotated[tuple[AttendeeArguments, ...], AtMost(MAX_GUESTS)] | None = None
    attendees_omitted: Annotated[Flag, unlisted()] = False


class Insert(_WithGuests, OnCalendar):
    read_only = _READ_ONLY | {"etag"}

    start: Annotated[
        EventTime, hint("dateTime (RFC 3339), or date if all-day. A series needs timeZone.")
    ]
    end: Annotated[EventTime, hint("Exclusive.")]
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


class Delete(NotificationOptions, OnEvent):
    etag: Annotated[Name | None, unlisted()] = None


class Move(NotificationOptions, OnEvent):
    destination: CalendarName
    fields: Annotated[EventFields | None, unlisted()] = None


class QuickAdd(NotificationOptions, OnCalendar):
    text: Line
    fields: Annotated[EventFields | None, unlisted()] = None


Body = Insert | Import | Patch
