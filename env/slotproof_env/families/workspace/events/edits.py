"""Builds the event that a call's arguments ask for, with its guest list. It writes nothing."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

from pydantic import ValidationError

from slotproof._families.workspace.events import (
    MAX_EVENT_DAYS,
    MAX_EXTRA,
    MAX_GUESTS,
    Event,
    Guest,
    Response,
    series_id_of,
    series_of,
)
from slotproof._families.workspace.series import RecurrenceError
from slotproof._families.workspace.task import guests_edit_for_everyone
from slotproof._families.workspace.world import domain_of
from slotproof._models.validation import problems
from slotproof._zones import zone_named
from slotproof_env.core.tools import ToolError
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import Access, ApiCall
from slotproof_env.families.workspace.arguments import FORMATS, as_extra
from slotproof_env.families.workspace.events import extras
from slotproof_env.families.workspace.events.arguments import (
    AttendeeArguments,
    Body,
    EventTime,
    Import,
    Insert,
    Patch,
    ReminderChoice,
)
from slotproof_env.families.workspace.metering import LONG_WORK

_PLAIN_FIELDS = (
    *("summary", "description", "location", "recurrence", "status", "visibility", "transparency"),
    *("color_id", "guests_can_modify", "guests_can_invite_others", "guests_can_see_other_guests"),
    *("anyone_can_add_self", "end_time_unspecified"),
)
_RULE_FIELDS = ("recurrence", "start_time", "start_date", "time_zone")
# The argument that stands for each field of an event that its model may refuse.
_ARGUMENTS: dict[object, str] = {("guests",): "attendees", ("event_type",): "eventType"}
_EXTRA_ARGUMENTS = {"conference": "conferenceData", "attachments": "attachments"}
MAX_RULE_STEPS = 200_000
MAX_ROOMS = 10
_YEARS = range(1972, 2199)
_RULE_FORMAT = (
    'lines of RFC 5545, such as "RRULE:FREQ=WEEKLY;BYDAY=MO,WE;UNTIL=20260630T235959Z" or '
    '"EXDATE:20260302T140000Z"'
)


def edited(call: ApiCall, access: Access, old: Event, body: Body, *, replace: bool) -> Event:
    """With `replace`, what the body leaves out goes back to its default."""
    fields: dict[str, Any] = {}
    for name in _PLAIN_FIELDS:
        if replace or name in body.model_fields_set:
            value = getattr(body, name)
            fields[name] = Event.model_fields[name].default if value is None else value
    if replace or body.reminders:
        fields |= _reminders(body.reminders or ReminderChoice(), None if replace else old)
    if body.start or body.end:
        fields |= _times(body, None if replace else old)
    if not isinstance(body, Import) and (replace or "attendees" in body.model_fields_set):
        fields["guests"] = _edited_guests(call, access, old, body)
    new = old.model_copy(update=fields | _extras(old, body, replace=replace))
    if new.recurrence and any(getattr(old, name) != getattr(new, name) for name in _RULE_FIELDS):
        _charge_rules(call, new)
    return checked(new)


def checked(event: Event) -> Event:
    """Validates an event, since the log is read back through the model."""
    if event.recurrence:
        _check_recurrence(event)
    try:
        return Event.model_validate(vars(event))
    except ValidationError as error:
        path, problem = next(problems(Event, error))
        field = _ARGUMENTS.get(path[:1], "The event")
        raise errors.invalid(field, problem, "Correct that, and send the call again.") from None


def _extras(old: Event, body: Body, *, replace: bool) -> dict[str, str | None]:
    """Google ignores a conference or attachments from a client that does not say it knows them."""

    def is_set(name: str) -> bool:
        return replace or name in body.model_fields_set

    fields = {"type_properties": _type_properties(old, body, replace=replace)}
    if body.conference_data_version and is_set("conference_data"):
        fields["conference"] = extras.conference_to_keep(body.conference_data, old)
    if body.supports_attachments and is_set("attachments"):
        files = (
            each.model_dump(by_alias=True, exclude_none=True) for each in body.attachments or ()
        )
        fields["attachments"] = as_extra(list(files))
    if is_set("source"):
        fields["source"] = as_extra(body.source)
    sent = body.extended_properties
    for kind in ("private", "shared") if is_set("extended_properties") else ():
        if replace or sent is None or kind in sent.model_fields_set:
            kept = None if replace else getattr(old, f"{kind}_properties")
            fields[f"{kind}_properties"] = extras.merged_properties(kept, getattr(sent, kind, None))
    for name, text in fields.items():
        if len(text or "") > MAX_EXTRA:
            argument = _EXTRA_ARGUMENTS.get(name, "extendedProperties")
            raise errors.invalid(argument, f"has more than {MAX_EXTRA:,} characters", "Shorten it.")
    return fields


def _type_properties(event: Event, body: Body, *, replace: bool) -> str | None:
    if body.event_type not in (None, event.event_type):
        problem = f"is {event.event_type}, and cannot change once the event exists"
        raise errors.invalid("eventType", problem, "Leave eventType out.")
    sent = {
        "outOfOffice": body.out_of_office_properties,
        "focusTime": body.focus_time_properties,
        "workingLocation": body.working_location_properties,
        "birthday": body.birthday_properties,
    }
    for kind, properties in sent.items():
        if properties and event.event_type != kind:
            problem = f"is only for an event whose eventType is {kind}"
            raise errors.invalid(f"{kind}Properties", problem, "Leave it out.")
    if event.event_type == "default":
        return None
    if (
        isinstance(body, Insert)
        and body.event_type == "workingLocation"
        and not sent[body.event_type]
    ):
        advice = 'Add one, such as {"type": "homeOffice"}.'
        raise errors.invalid("workingLocationProperties", "is missing", advice, "required")
    return extras.type_properties_to_keep(sent[event.event_type], event, replace=replace)


def _charge_rules(call: ApiCall, event: Event) -> None:
    """Later calls and the grader may expand every rule written, so an episode's work is bounded.

    A call that is then refused pays too, since the work has been done.
    """
    progress = call.state.progress
    if progress.rule_steps >= MAX_RULE_STEPS:
        message = f"An episode's recurrence rules may take at most {MAX_RULE_STEPS:,} steps."
        raise errors.over_limit(message, "Add no more series, and change no series' rule or start.")
    # The cost of expanding a rule is known only afterwards, so assume that it is high.
    call.workspace.meter(LONG_WORK)
    _check_recurrence(event)
    steps, empty_line = series_of(event).survey
    progress.rule_steps += steps
    if empty_line is not None:
        advice = "Correct the rule. For a single event, leave recurrence out."
        raise errors.invalid(f"recurrence[{empty_line}]", "gives no second occurrence", advice)


def _check_recurrence(event: Event) -> None:
    if series_id_of(event):
        advice = "Change the series instead, by the occurrence's recurringEventId."
        raise errors.invalid("recurrence", "cannot be set on one occurrence", advice)
    if event.start_time and not event.time_zone:
        raise _no_zone("start")
    try:
        series_of(event)
    except RecurrenceError as error:
        field, line = f"recurrence[{error.line}]", event.recurrence[error.line]
        raise errors.malformed(field, line, error.problem, _RULE_FORMAT) from None


def _no_zone(side: str) -> ToolError:
    advice = 'Add the zone whose clock the series keeps, such as "Europe/Madrid", to start and end.'
    return errors.invalid(
        f"{side}.timeZone", "is missing, and a series needs it", advice, "required"
    )


def _reminders(choice: ReminderChoice, old: Event | None) -> dict[str, Any]:
    overrides = choice.overrides
    if overrides is None:
        overrides = old.reminders if old and not choice.use_default else ()
    use_default = choice.use_default
    if use_default is None:
        use_default = not overrides and (old is None or old.default_reminders)
    if use_default and overrides:
        advice = "Set useDefault to false, or leave overrides out."
        raise errors.invalid("reminders", "has both useDefault and overrides", advice)
    return {"default_reminders": use_default, "reminders": overrides}


def _times(body: Body, old: Event | None) -> dict[str, Any]:
    start, end = body.start or EventTime(), body.end or EventTime()
    was = old or Event.model_construct(event_id="", calendar_id="")
    zone = start.time_zone or was.time_zone
    end_zone = end.time_zone or was.end_time_zone or was.time_zone
    begins = _moment("start", start, zone, was.start_time, was.start_date)
    ends = _moment("end", end, end_zone, was.end_time, was.end_date)
    timed = isinstance(begins, datetime)
    if timed != isinstance(ends, datetime):
        advice = "Give both start and end a dateTime, or both a date."
        raise errors.invalid("end", "and start are not of the same kind", advice)
    repeats = body.recurrence if "recurrence" in body.model_fields_set else was.recurrence
    if timed and repeats and not (zone and end_zone):
        raise _no_zone("end" if zone else "start")
    if ends < begins or (ends == begins and not timed):
        advice = "Send both start and end. An all-day event's end is the day after its last."
        raise errors.empty_range("end", "start", advice)
    if (ends - begins).days > MAX_EVENT_DAYS:
        problem = f"is more than {MAX_EVENT_DAYS} days after start"
        raise errors.invalid("end", problem, "To repeat an event, use recurrence.")
    fields: dict[str, Any] = dict.fromkeys(("start_time", "end_time", "start_date", "end_date"))
    kind = "time" if timed else "date"
    fields |= {"time_zone": zone, "end_time_zone": None if end_zone == zone else end_zone}
    return fields | {f"start_{kind}": begins, f"end_{kind}": ends}


def _moment(
    name: str, when: EventTime, zone: str | None, kept_time: datetime | None, kept_day: date | None
) -> date:
    """A patch merges, so each of the two keeps its value unless it is sent, perhaps as null."""
    sent = when.model_fields_set
    moment = when.date_time if "date_time" in sent else kept_time
    day = when.date if "date" in sent else kept_day
    if moment and day:
        stale = "date" if "date" not in sent else "dateTime" if "date_time" not in sent else None
        advice = f'A patch merges, so also send "{stale}": null in start and end.'
        problem = "has both dateTime and date"
        raise errors.invalid(name, problem, advice if stale else "Keep one of the two.")
    if moment is None:
        if day:
            return day
        advice = 'Write it like {"dateTime": "2026-02-11T09:30:00Z"} or {"date": "2026-02-11"}.'
        raise errors.invalid(name, "has neither dateTime nor date", advice)
    problem = ""
    if when.date_time and moment.year not in _YEARS:
        problem = f"is outside the years {_YEARS[0]} to {_YEARS[-1]}"
    elif moment.tzinfo is None and zone is None:
        problem = "has no UTC offset, and no timeZone beside it"
    if problem:
        raise errors.malformed(f"{name}.dateTime", moment.isoformat(), problem, FORMATS["dateTime"])
    return moment.replace(tzinfo=moment.tzinfo or zone_named(zone or "UTC")).astimezone(UTC)


def _edited_guests(
    call: ApiCall, access: Access, old: Event, body: Insert | Patch
) -> tuple[Guest, ...]:
    before = {guest.email: guest for guest in old.guests}
    own = {access.id, call.user}
    if body.attendees_omitted:
        replies = {each.email: each for each in body.attendees or () if each.email in own}
        return tuple(_replied(call, guest, replies.get(guest.email)) for guest in old.guests)
    sent = {
        attendee.email: _guest(call, attendee, before.get(attendee.email), own, old)
        for attendee in _expanded(call, body.attendees or (), before)
    }
    organises = old.calendar_id == access.id
    modifies = old.guests_can_modify and guests_edit_for_everyone(call.task)
    if not (organises or (modifies and old.guests_can_see_other_guests)):
        # A guest's list is not the whole list, so it can only add, and give their own response.
        sent = before | {e: guest for e, guest in sent.items() if e in own or e not in before}
    if sum(email in call.base.rooms for email in sent) > MAX_ROOMS:
        raise errors.invalid("attendees", f"has more than {MAX_ROOMS} rooms", "Invite fewer.")
    # Order means nothing, so sending the same guests in another is no change.
    return tuple(sent[email] for email in before | sent if email in sent)


def _replied(call: ApiCall, guest: Guest, sent: AttendeeArguments | None) -> Guest:
    if sent is None or guest.email in call.base.rooms:
        return guest
    response = sent.response_status or guest.response
    is_new = sent.comment is not None or response != guest.response
    fields = {"response": response, "removed": guest.removed and response == "declined"}
    return guest.model_copy(update=fields | {"comment": sent.comment if is_new else guest.comment})


def _expanded(
    call: ApiCall, attendees: tuple[AttendeeArguments, ...], before: dict[str, Guest]
) -> Iterable[AttendeeArguments]:
    """Expands each team to those of its members who have no entry of their own."""
    expanded: dict[str, AttendeeArguments] = {}
    for position, attendee in enumerate(attendees):
        if team := call.base.teams.get(attendee.email):
            for member in team.members:
                if member not in expanded:
                    expanded[member] = _as_member(member, attendee, before.get(member))
        else:
            if attendee.email not in before:
                require_address(call, attendee.email, f"attendees[{position}].email")
            expanded[attendee.email] = attendee
        if len(expanded) > MAX_GUESTS:
            raise errors.invalid("attendees", f"has more than {MAX_GUESTS} guests", "Invite fewer.")
    return expanded.values()


def _as_member(email: str, team: AttendeeArguments, known: Guest | None) -> AttendeeArguments:
    optional, response = (known.optional, known.response) if known else (team.optional, None)
    return AttendeeArguments.model_construct(
        email=email, optional=optional, response_status=response
    )


def require_address(call: ApiCall, email: str, field: str) -> None:
    """An address in the organisation must be a person's or a room's. Any other may be anyone's."""
    base = call.base
    is_ours = email.endswith(f"@{domain_of(base.world)}") or call.workspace.calendar(email)
    if is_ours and email not in base.people and email not in base.rooms:
        advice = "Find the address with directory_search."
        raise errors.not_found(field, email, "person or room with the address", advice)


def _guest(
    call: ApiCall, attendee: AttendeeArguments, known: Guest | None, own: set[str], event: Event
) -> Guest:
    """Only the caller's own response can be set. Nobody can answer for someone else."""
    email, is_room = attendee.email, attendee.email in call.base.rooms
    before = known or Guest(email=email)
    response, comment, optional = attendee.response_status, before.comment, attendee.optional
    if email in own and not is_room:
        organises = known is None and email == event.calendar_id
        response = response or ("accepted" if organises else before.response)
        if attendee.comment is not None or response != before.response:
            comment = attendee.comment
        if "optional" not in attendee.model_fields_set:
            optional = before.optional
    elif _asks_again(response, before, is_room):
        response = "needsAction"
        comment = comment if before.response == response else None
    else:
        response = before.response
    is_outsider = not is_room and email not in call.base.people
    return Guest(
        email=email,
        name=(attendee.display_name if is_outsider else None) or before.name,
        response=response,
        optional=optional,
        comment=comment,
        removed=before.removed and response == "declined",
        additional_guests=attendee.additional_guests or 0,
    )


def _asks_again(sent: Response | None, before: Guest, is_room: bool) -> bool:
    """A room keeps its booking, and one that declined is asked unless that answer is sent back."""
    if is_room and before.response in ("accepted", "declined"):
        return before.response == "declined" != sent
    return sent in (None, "needsAction")
