"""Defines a workspace's events, and the ids and times of their occurrences.

The organiser's calendar and each guest's show the same event, but for what a guest has set on
their own copy.
"""

import json
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from slotproof._families.workspace.series import RecurrenceError, Series, cached_series
from slotproof._models.base import Flag, Label, Model, Whole, refusal, refuse_repeats
from slotproof._models.times import Date, Instant, ZoneName
from slotproof._text import quoted

MAX_GUESTS = 200
MAX_TEXT = 8_192
MAX_RECURRENCE_LINES = 20
MAX_REMINDERS = 5
MAX_REMINDER_MINUTES = 40_320
MAX_EVENT_DAYS = 366
MAX_EXTRA = 32_768

# It leaves room for the start that an occurrence's id adds.
_LONGEST_SERIES_ID = 1_024
_EMAIL = re.compile(r"[a-z0-9.!#$%&'*+/=?^_`{|}~-]+@[a-z0-9-]+(\.[a-z0-9-]+)+")
_OCCURRENCE_ID = re.compile(r"(.+)_(\d{8}(?:T\d{6}Z)?)", re.ASCII)

Response = Literal["needsAction", "accepted", "tentative", "declined"]
EventType = Literal["default", "outOfOffice", "focusTime", "workingLocation", "birthday"]
EventColor = Literal["1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"]


class TerseModel(Model):
    """Leaves a field at its default out of its JSON, as a world has thousands of them."""

    @model_serializer(mode="wrap")
    def _without_defaults(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        defaults, values = _defaults(type(self)), self.__dict__
        return {name: v for name, v in handler(self).items() if values[name] != defaults[name]}


@cache
def _defaults(model: type[Model]) -> dict[str, Any]:
    return {name: field.default for name, field in model.model_fields.items()}


@lru_cache(maxsize=16_384)
def _email(text: str) -> str:
    address = text.strip().lower()
    if not (text.isascii() and _EMAIL.fullmatch(address)):
        raise refusal(f'{quoted(text)} is not an email address; write it like "ana@example.com"')
    return address


def _folded(value: object) -> object:
    """Before the length is checked, since this can empty a text or lengthen it."""
    return value.strip().lower() if isinstance(value, str) else value


Email = Annotated[Label, AfterValidator(_email)]
# Calendar ids are compared without regard to case, as most are addresses.
CalendarId = Annotated[Label, Field(min_length=1), BeforeValidator(_folded)]
EventId = Annotated[str, Field(strict=True, min_length=1, max_length=1_050)]
Line = Annotated[str, Field(strict=True, max_length=1_024)]
Text = Annotated[str, Field(strict=True, max_length=MAX_TEXT)]


def _json(text: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(text), dict | list):
            return text
    raise refusal("is not the JSON text of an object or a list")


# A part of Google's resource that is kept and shown, but has no effect, as JSON text.
Extra = Annotated[str, Field(strict=True, max_length=MAX_EXTRA), AfterValidator(_json)]


def split_occurrence_id(event_id: str) -> tuple[str, str] | None:
    """The series and the original start that the id of an occurrence names."""
    match = _OCCURRENCE_ID.fullmatch(event_id) if "_" in event_id else None
    return (match[1], match[2]) if match else None


class Reminder(Model):
    """A notice before an event."""

    method: Literal["email", "popup"]
    minutes: Annotated[int, Whole(0, MAX_REMINDER_MINUTES)]


Reminders = Annotated[tuple[Reminder, ...], Field(max_length=MAX_REMINDERS)]


class Guest(TerseModel):
    """A person, a room or an outside address that is invited to an event."""

    email: Email
    # For someone outside the directory.
    name: Label | None = None
    response: Response = "needsAction"
    optional: Flag = False
    comment: Line | None = None
    # The guest has deleted the event from their own calendar.
    removed: Flag = False
    additional_guests: Annotated[int, Whole(0, MAX_GUESTS)] = 0


class GuestCopy(TerseModel):
    """What one guest's calendar shows in place of the event's own fields. Nobody else sees it."""

    calendar_id: CalendarId
    color_id: EventColor | None = None
    default_reminders: Flag = True
    reminders: Reminders = ()
    private_properties: Extra | None = None
    # The rest follow the organiser's event where they are None. An empty text stands for none.
    transparency: Literal["opaque", "transparent"] | None = None
    summary: Line | None = None
    description: Text | None = None
    location: Line | None = None
    start_time: Instant | None = None
    end_time: Instant | None = None
    start_date: Date | None = None
    end_date: Date | None = None


# Each calendar has its own value of these, and a guest's starts at the default.
PERSONAL_FIELDS = ("color_id", "default_reminders", "reminders", "private_properties")
TEXT_FIELDS = ("summary", "description", "location")
TIME_FIELDS = ("start_time", "end_time", "start_date", "end_date")
EXTRA_FIELDS = (
    *("conference", "attachments", "source", "shared_properties", "private_properties"),
    "type_properties",
)


@lru_cache(maxsize=16_384)
def _shared(guest: Guest) -> Guest:
    """The first of equal guests, as the same few stand in most of a world's events."""
    return guest


class Event(TerseModel):
    """A single event, a series, or one changed occurrence of a series.

    The last has the series' id, "_" and its original start: "standup_20270111T100000Z".
    """

    event_id: EventId
    calendar_id: CalendarId
    summary: Line | None = None
    description: Text | None = None
    location: Line | None = None
    start_time: Instant | None = None
    end_time: Instant | None = None
    start_date: Date | None = None
    end_date: Date | None = None
    time_zone: ZoneName | None = None
    recurrence: Annotated[tuple[Text, ...], Field(max_length=MAX_RECURRENCE_LINES)] = ()
    guests: Annotated[
        tuple[Annotated[Guest, AfterValidator(_shared)], ...], Field(max_length=MAX_GUESTS)
    ] = ()
    status: Literal["confirmed", "tentative", "cancelled"] = "confirmed"
    visibility: Literal["default", "public", "private", "confidential"] = "default"
    transparency: Literal["opaque", "transparent"] = "opaque"
    guests_can_modify: Flag = False
    guests_can_invite_others: Flag = True
    guests_can_see_other_guests: Flag = True
    color_id: EventColor | None = None
    default_reminders: Flag = True
    reminders: Reminders = ()
    creator: Email | None = None
    ical_uid: Line | None = None
    sequence: Annotated[int, Whole(0, 2**31 - 1)] = 0
    event_type: EventType = "default"
    # Only calls write the rest. The end's zone is the start's unless this says otherwise.
    end_time_zone: ZoneName | None = None
    end_time_unspecified: Flag = False
    anyone_can_add_self: Flag = False
    conference: Extra | None = None
    attachments: Extra | None = None
    source: Extra | None = None
    shared_properties: Extra | None = None
    private_properties: Extra | None = None
    # Those of its type, such as workingLocationProperties.
    type_properties: Extra | None = None
    copies: Annotated[tuple[GuestCopy, ...], Field(max_length=MAX_GUESTS)] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.start_time and self.end_time and not (self.start_date or self.end_date):
            length, end = self.end_time - self.start_time, "end_time"
            if self.end_time < self.start_time:
                raise refusal("is before start_time; swap the two", end)
        elif self.start_date and self.end_date and not (self.start_time or self.end_time):
            length, end = self.end_date - self.start_date, "end_date"
            if self.end_date <= self.start_date:
                raise refusal("must be after start_date; give the day after the last one", end)
        else:
            raise refusal("needs either start_time and end_time, or start_date and end_date")
        if length.days > MAX_EVENT_DAYS:
            raise refusal(f"is more than {MAX_EVENT_DAYS} days after the start; move it", end)
        if self.reminders and self.default_reminders:
            raise refusal("must be false for an event with reminders", "default_reminders")
        refuse_repeats((guest.email for guest in self.guests), "guests", "email")
        if self.recurrence:
            self._check_recurrence()
        if self.event_type != "default":
            self._check_type()
        return self

    def _check_type(self) -> None:
        """These are Google's rules for each type."""
        blocks = self.event_type in ("outOfOffice", "focusTime")
        is_opaque = self.transparency == "opaque"
        for is_broken, rule in (
            (blocks and self.start_date, "be all-day; give it times, such as midnight to midnight"),
            (self.event_type == "birthday" and self.start_time, "have times; give it dates"),
            (self.guests, "have guests or rooms; remove them"),
            (blocks and not is_opaque, "be transparent; make it opaque"),
            (is_opaque and not blocks, "be opaque; make it transparent"),
            (
                self.event_type == "workingLocation" and self.visibility != "public",
                "be hidden; make its visibility public",
            ),
        ):
            if is_broken:
                raise refusal(f"is {self.event_type}, which cannot {rule}", "event_type")

    def _check_recurrence(self) -> None:
        if series_id_of(self):
            raise refusal("cannot be set on one occurrence of a series; remove it", "recurrence")
        if len(self.event_id) > _LONGEST_SERIES_ID:
            raise refusal(f"must have at most {_LONGEST_SERIES_ID:,} characters", "event_id")
        if self.start_time and not self.time_zone:
            raise refusal("is missing; a series needs the zone whose clock it keeps", "time_zone")
        try:
            series_of(self)
        except RecurrenceError as error:
            raise refusal(error.problem, "recurrence", error.line) from None


def series_id_of(event: Event) -> str | None:
    """If the event is an occurrence of a series."""
    parts = split_occurrence_id(event.event_id)
    return parts[0] if parts else None


def is_private(event: Event) -> bool:
    return event.visibility in ("private", "confidential")


def guest_of(event: Event, email: str) -> Guest | None:
    for guest in event.guests:
        if guest.email == email:
            return guest
    return None


def copy_of(event: Event, calendar_id: str) -> GuestCopy | None:
    for copy in event.copies:
        if copy.calendar_id == calendar_id:
            return copy
    return None


def as_shown_on(event: Event, calendar_id: str) -> Event:
    """The event as one calendar has it. This is for reading, and is never written back."""
    copy = copy_of(event, calendar_id)
    has_personal = event.color_id or event.private_properties or not event.default_reminders
    if calendar_id == event.calendar_id or not (copy or has_personal):
        return event
    own = vars(copy or GuestCopy(calendar_id=calendar_id))
    fields = {name: own[name] for name in PERSONAL_FIELDS}
    fields |= {n: own[n] or None for n in ("transparency", *TEXT_FIELDS) if own[n] is not None}
    if own["start_time"] or own["start_date"]:
        fields |= {name: own[name] for name in TIME_FIELDS}
    return event.model_copy(update=fields)


def midnight(day: date, zone: tzinfo = UTC) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def nominal_range(event: Event) -> tuple[datetime, datetime]:
    """An event's start and end, where an all-day one's are at midnight UTC."""
    if event.start_time and event.end_time:
        return event.start_time, event.end_time
    assert event.start_date
    assert event.end_date
    return midnight(event.start_date), midnight(event.end_date)


def series_of(event: Event) -> Series:
    """Raises RecurrenceError, which a validated event never does."""
    zone = event.time_zone if event.start_time else None
    return cached_series(event.recurrence, nominal_range(event)[0], zone)


def occurrence_id(series: Event, start: datetime) -> str:
    stamp = start.isoformat()[:19].replace("-", "").replace(":", "")
    return f"{series.event_id}_{stamp}Z" if series.start_time else f"{series.event_id}_{stamp[:8]}"


def start_in_id(event_id: str) -> datetime | None:
    """The original start that the id of an occurrence names."""
    with suppress(ValueError):
        if parts := split_occurrence_id(event_id):
            return datetime.fromisoformat(parts[1]).replace(tzinfo=UTC)
    return None


def original_start(series: Event, event_id: str) -> datetime | None:
    """The same, if the series has that occurrence."""
    start = start_in_id(event_id)
    if start and series.recurrence and occurrence_id(series, start) == event_id:
        return start if series_of(series).between(start, start) else None
    return None


def occurrence_of(series: Event, start: datetime) -> Event:
    """An occurrence that nobody has changed."""
    first, end = nominal_range(series)
    fields: dict[str, object] = {"event_id": occurrence_id(series, start), "recurrence": ()}
    if series.start_time:
        fields |= {"start_time": start, "end_time": start + (end - first)}
    else:
        fields |= {"start_date": start.date(), "end_date": (start + (end - first)).date()}
    return series.model_copy(update=fields)
