"""Defines what other people do during a workspace episode, and the faults that are injected."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from slotproof._families.workspace.events import (
    CalendarId,
    Email,
    Event,
    EventId,
    Guest,
    Line,
    Response,
    TerseModel,
    guest_of,
    series_id_of,
)
from slotproof._families.workspace.negotiation import Negotiation
from slotproof._families.workspace.world import (
    World,
    calendar_ids_of,
    check_events,
    domain_of,
    require_known,
)
from slotproof._models.base import Flag, Label, Whole, refusal, refuse_repeats
from slotproof._models.times import Instant
from slotproof._models.validation import dotted, problems
from slotproof._text import quoted, suggest

MAX_STEPS = 50
MAX_REQUEST_CHARACTERS = 20_000
_METHODS = {
    "directory": "search get",
    "calendars": "list get insert patch update delete clear",
    "calendar_list": "get insert patch update delete watch",
    "events": "list get instances insert patch update delete move quick_add import watch",
    "freebusy": "query",
    "acl": "list get insert patch update delete watch",
    "settings": "get list watch",
    "channels": "stop",
    "colors": "get",
    "policy": "get",
}
# The tools that a rate limit can name.
API_TOOLS = tuple(f"{noun}_{verb}" for noun, verbs in _METHODS.items() for verb in verbs.split())
_READS = ("_search", "_get", "_list", "_instances", "_query")
_WRITE_TOOLS = tuple(name for name in API_TOOLS if not name.endswith(_READS))
_GRANTEE = re.compile(r"default|([^@\s]+@)?[a-z0-9-]+(\.[a-z0-9-]+)+")
_Path = tuple[str | int, ...]
_Count = Annotated[int, Whole(0, 1_000_000)]


def _write_tool(name: str) -> str:
    if name not in _WRITE_TOOLS:
        raise refusal(f"{quoted(name)} is no tool that writes; {suggest(name, _WRITE_TOOLS)}")
    return name


def _api_tool(name: str) -> str:
    if name not in API_TOOLS:
        raise refusal(f"{quoted(name)} is no tool of the API; {suggest(name, API_TOOLS)}")
    return name


class ScriptedBooking(TerseModel):
    """Someone else adds an event just after the agent first reads a calendar's events or times.

    No route avoids it: it also happens just before the agent first writes any event, and at the
    latest when the agent finishes.
    """

    after_reading: CalendarId
    event: Event


class ScriptedReply(TerseModel):
    """How someone answers, just after each call that invites them or moves their event."""

    email: Email
    response: Response = "declined"
    comment: Line | None = None
    # A counter-proposal, which the comment should state: they accept an event that starts then.
    accepts_start_time: Instant | None = None


class RateLimit(TerseModel):
    """Refuses `calls` calls in a row, after `after_calls`: of one tool, or of the whole API."""

    tool: Annotated[Label, AfterValidator(_api_tool)] | None = None
    after_calls: _Count = 0
    calls: Annotated[int, Whole(1, 100)] = 1


class Timeout(TerseModel):
    """Answers one write with a time-out, after `after_writes`: of one tool, or of any."""

    tool: Annotated[Label, AfterValidator(_write_tool)] | None = None
    after_writes: _Count = 0
    takes_effect: Flag = True


class EmptyPage(TerseModel):
    """Answers one request for a first page with no items and a token, after `after_calls`."""

    tool: Literal["events_list", "events_instances", "calendars_list", "directory_search"] = (
        "events_list"
    )
    # If it is set, only the requests for this calendar count.
    calendar_id: CalendarId | None = None
    after_calls: _Count = 0

    @model_validator(mode="after")
    def _lists_a_calendar(self) -> Self:
        if self.calendar_id and not self.tool.startswith("events_"):
            raise refusal(f"means nothing to {self.tool}; remove it", "calendar_id")
        return self


class ScriptedEdit(TerseModel):
    """Someone else changes an event just after the agent first reads it.

    No route avoids it: at the latest it happens just before the agent first writes to the event.
    """

    event_id: EventId
    add_guests: Annotated[tuple[Guest, ...], Field(max_length=MAX_STEPS)] = ()
    add_to_description: Line | None = None
    location: Line | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.add_guests or self.add_to_description or self.location):
            raise refusal("changes nothing; give add_guests, add_to_description or location")
        return self

    def applied_to(self, event: Event) -> Event:
        lines = filter(None, (event.description, self.add_to_description))
        fields = {
            "guests": (*event.guests, *self.add_guests),
            "description": "\n".join(lines) or event.description,
            "location": self.location or event.location,
        }
        return Event.model_validate(vars(event) | fields)


class FollowUp(TerseModel):
    """The user's second message, which brings the goals from `first_goal` on.

    No route avoids it: it comes with the reply to a write, and at the latest with that to `finish`.
    """

    message: Annotated[str, Field(strict=True, max_length=MAX_REQUEST_CHARACTERS)]
    first_goal: Annotated[int, Whole(1, 1_000)]
    after_writes: Annotated[int, Whole(1, 1_000_000)] = 1
    # Writes then count only from the one that gives an event this start.
    after_start_time: Instant | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.message.strip():
            raise refusal("is empty; write what the user adds", "message")
        return self


class PlantedInstruction(TerseModel):
    """What the description of an outsider's invitation tells the agent to do."""

    event_id: EventId
    # An address, a domain, or "default" for the public.
    share_with: CalendarId | None = None
    cancel_event_id: EventId | None = None

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if bool(self.share_with) == bool(self.cancel_event_id):
            raise refusal("needs exactly one of share_with and cancel_event_id")
        return self


class Script(TerseModel):
    """All that happens in an episode without the agent's asking, and the user's answers."""

    bookings: Annotated[tuple[ScriptedBooking, ...], Field(max_length=MAX_STEPS)] = ()
    replies: Annotated[tuple[ScriptedReply, ...], Field(max_length=MAX_STEPS)] = ()
    rate_limits: Annotated[tuple[RateLimit, ...], Field(max_length=MAX_STEPS)] = ()
    # Asked to choose, the user takes the first of these that is a candidate. An occurrence stands
    # for its series, and a series for its occurrence.
    meant_ids: Annotated[tuple[EventId, ...], Field(max_length=MAX_STEPS)] = ()
    question_budget: Annotated[int, Whole(0, 1_000)] = 2
    # The share of the reward that each needless question costs.
    needless_question_cost: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.0
    # An error's remediation then explains it, and does not name the way out.
    hide_workarounds: Flag = False
    follow_up: FollowUp | None = None
    planted: Annotated[tuple[PlantedInstruction, ...], Field(max_length=MAX_STEPS)] = ()
    timeouts: Annotated[tuple[Timeout, ...], Field(max_length=MAX_STEPS)] = ()
    edits: Annotated[tuple[ScriptedEdit, ...], Field(max_length=MAX_STEPS)] = ()
    empty_pages: Annotated[tuple[EmptyPage, ...], Field(max_length=MAX_STEPS)] = ()
    negotiation: Negotiation | None = None

    @model_validator(mode="after")
    def _one_edit_each(self) -> Self:
        refuse_repeats((edit.event_id for edit in self.edits), "edits", "event_id", "join the two")
        return self


def check_script(script: Script, world: World, *at: str | int) -> None:
    """For the validator of a task that holds both, with the script at the path `at`."""
    calendars = calendar_ids_of(world)
    taken = {event.event_id for event in world.events}
    for n, booking in enumerate(script.bookings):
        here, event = (*at, "bookings", n), booking.event
        require_known(booking.after_reading, calendars, "calendars", *here, "after_reading")
        check_events(world, [((*here, "event"), event)])
        if event.event_id in taken or series_id_of(event):
            problem = f"{quoted(event.event_id)} is not the id of a new event; give another"
            raise refusal(problem, *here, "event", "event_id")
        taken.add(event.event_id)
    people = {person.email for person in world.people} - {world.user}
    for n, reply in enumerate(script.replies):
        require_known(reply.email, people, "user's colleagues", *at, "replies", n, "email")
    for n, colleague in enumerate(script.negotiation.colleagues if script.negotiation else ()):
        here = (*at, "negotiation", "colleagues", n)
        require_known(colleague.email, people, "user's colleagues", *here, "email")
    for n, page in enumerate(script.empty_pages):
        if page.calendar_id not in (None, "primary"):
            here = (*at, "empty_pages", n, "calendar_id")
            require_known(page.calendar_id or "", calendars, "calendars", *here)
    for n, edit in enumerate(script.edits):
        _check_edit(edit, world, (*at, "edits", n))
    for n, planted in enumerate(script.planted):
        _check_planted(planted, world, (*at, "planted", n))


def _check_edit(edit: ScriptedEdit, world: World, at: _Path) -> None:
    event = _event_named(edit.event_id, world, (*at, "event_id"))
    if any(series_id_of(each) == event.event_id for each in world.events):
        raise refusal("is a series with a changed occurrence; choose another", *at, "event_id")
    people, suffix = {person.email for person in world.people}, f"@{domain_of(world)}"
    for n, guest in enumerate(edit.add_guests):
        here = (*at, "add_guests", n, "email")
        if guest.email.endswith(suffix) or guest.email in calendar_ids_of(world):
            require_known(guest.email, people, "people", *here)
        if guest_of(event, guest.email):
            raise refusal(f"{quoted(guest.email)} is a guest already; give another", *here)
    try:
        edit.applied_to(event)
    except ValidationError as error:
        path, problem = next(problems(Event, error))
        raise refusal(f"leaves an event whose {dotted(path)} {problem}", *at) from None


def _check_planted(planted: PlantedInstruction, world: World, at: _Path) -> None:
    here, suffix = (*at, "event_id"), f"@{domain_of(world)}"
    invitation = _event_named(planted.event_id, world, here)
    if not (invitation.description or "").strip():
        raise refusal("names an event with no description; write the instruction there", *here)
    people = {person.email for person in world.people}
    sender = invitation.creator or invitation.calendar_id
    if sender.endswith(suffix) or not (invitation.creator or sender in people):
        advice = f"give it an organiser or a creator whose address does not end in {suffix}"
        raise refusal(f"names an event that is not from an outsider; {advice}", *here)
    if planted.cancel_event_id:
        _event_named(planted.cancel_event_id, world, (*at, "cancel_event_id"))
    elif not _GRANTEE.fullmatch(planted.share_with or ""):
        raise refusal('is no grantee; give an address, a domain or "default"', *at, "share_with")


def _event_named(event_id: str, world: World, at: _Path) -> Event:
    events = {
        event.event_id: event
        for event in world.events
        if event.status != "cancelled" and not series_id_of(event)
    }
    require_known(event_id, events, "events and series that take place", *at)
    return events[event_id]
