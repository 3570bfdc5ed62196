"""Defines what other people do during a workspace episode, and the faults that are injected."""

from typing import Annotated

from pydantic import AfterValidator, Field

from slotproof._families.workspace.events import (
    CalendarId,
    Email,
    Event,
    EventId,
    Line,
    Response,
    TerseModel,
    series_id_of,
)
from slotproof._families.workspace.negotiation import Negotiation
from slotproof._families.workspace.world import World, calendar_ids_of, check_events, require_known
from slotproof._models.base import Flag, Label, Whole, refusal
from slotproof._models.times import Instant
from slotproof._text import quoted, suggest

MAX_STEPS = 50
_METHODS = {
    "directory": "search get",
    "calendars": "list get insert patch update delete clear",
    "calendar_list": "get insert patch update delete watch",
    "events": "list get instances insert patch update delete move quick_add import watch",
    "freebusy": "query",
    "acl": "list get insert patch update delete watch",
    "settings": "get list watch",
    "colors": "get",
    "policy": "get",
}
# The tools that a rate limit can name.
API_TOOLS = tuple(f"{noun}_{verb}" for noun, verbs in _METHODS.items() for verb in verbs.split())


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
    after_calls: Annotated[int, Whole(0, 1_000_000)] = 0
    calls: Annotated[int, Whole(1, 100)] = 1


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
    negotiation: Negotiation | None = None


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
