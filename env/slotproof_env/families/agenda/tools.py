"""Defines the agenda's tools, which show numbers exactly as they are scored."""

from itertools import islice
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from slotproof._families.agenda.answers import AgendaProposal, Placement
from slotproof._families.agenda.task import MAX_MEETINGS, MAX_PEOPLE, AgendaTask
from slotproof._models.base import Model
from slotproof._models.times import Instant
from slotproof._wire.fields import to_data
from slotproof.v1 import task_pb2
from slotproof_env.core.scheduling import run_in_thread_if_large
from slotproof_env.core.tools import AtMost, Id, Reply, ToolContext, Toolset, find
from slotproof_env.families.agenda.limits import person_bytes, room_bytes
from slotproof_env.families.agenda.views import meeting_view, person_view, room_view

_MAX_VIOLATIONS_SHOWN = 100
_MAX_KEYS_READ = 20
# An entry takes as long to convert as this many plain bytes.
_COST_OF_ENTRY = 500
_TIME_FORMAT = (
    'RFC 3339 with Z or a UTC offset, such as "2027-03-15T14:00:00Z" or "2027-03-15T09:00:00-05:00"'
)

_Context = ToolContext[AgendaTask, None, None]
_MeetingId = Annotated[Id, Field(description="A meeting_id from the prompt.")]
_PersonIds = Annotated[
    tuple[Id, ...],
    AtMost(MAX_PEOPLE),
    # Models that must fill in every field write null for none.
    BeforeValidator(lambda ids: () if ids is None else ids),
]

TOOLS: Toolset[_Context] = Toolset()


class _Person(Model):
    person_id: Annotated[Id, Field(description="A person_id from the prompt.")]


class _Room(Model):
    room_id: Annotated[Id, Field(description="A room_id from the prompt.")]


class _Meeting(Model):
    meeting_id: _MeetingId


class _BoundedObject(Model):
    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_keys(cls, data: Any) -> Any:
        """A schedule may hold thousands of keys, and refusing each one would take long."""
        if not isinstance(data, dict) or len(data) <= _MAX_KEYS_READ:
            return data
        known = {name: data[name] for name in cls.model_fields if name in data}
        return known | dict(islice(data.items(), _MAX_KEYS_READ))


class _Entry(_BoundedObject):
    meeting_id: _MeetingId
    start_time: Annotated[Instant, Field(description=f"{_TIME_FORMAT}.")]
    room_id: Annotated[
        Id | None, Field(description="One of the meeting's room_ids, if it has any.")
    ] = None
    absent_person_ids: Annotated[
        _PersonIds, Field(description="The optional attendees who do not come.")
    ] = ()
    chosen_person_ids: Annotated[
        _PersonIds, Field(description="Those chosen from the meeting's pools, if it has any.")
    ] = ()


class _Schedule(_BoundedObject):
    schedule: Annotated[
        tuple[_Entry, ...],
        AtMost(2 * MAX_MEETINGS),
        Field(description="An entry for each meeting, in any order."),
    ]

    def proposal(self) -> AgendaProposal:
        return AgendaProposal(schedule=tuple(Placement(**dict(each)) for each in self.schedule))


class _NoArguments(Model):
    pass


@TOOLS.add("Show one person's penalties, and their working, preferred and busy ranges in UTC.")
async def view_person(context: _Context, arguments: _Person) -> Reply:
    person = find("person_id", arguments.person_id, context.task.people)
    size = person_bytes(context.task, person)
    return {"person": await run_in_thread_if_large(size, lambda: person_view(context.task, person))}


@TOOLS.add("Show one room's capacity and when it is taken.")
async def view_room(context: _Context, arguments: _Room) -> Reply:
    room = find("room_id", arguments.room_id, context.task.rooms)
    return {
        "room": await run_in_thread_if_large(
            room_bytes(room), lambda: room_view(context.task, room)
        )
    }


@TOOLS.add("Show one meeting's length, attendees, rooms, bounds, preferred date and gaps.")
async def view_meeting(context: _Context, arguments: _Meeting) -> Reply:
    meeting = find("meeting_id", arguments.meeting_id, context.task.meetings)
    return {"meeting": meeting_view(context.task, meeting)}


@TOOLS.add(
    "Score a schedule without submitting it. Uses one score check, even if it is invalid.",
    {"start_time": _TIME_FORMAT},
)
async def check_schedule(context: _Context, arguments: _Schedule) -> Reply:
    size = _COST_OF_ENTRY * len(arguments.schedule)
    verdict = await context.check(await run_in_thread_if_large(size, arguments.proposal))
    return await run_in_thread_if_large(size + verdict.ByteSize(), lambda: _verdict_reply(verdict))


@TOOLS.add(
    "Submit your final schedule. This ends the episode, even if the schedule is invalid.",
    {"start_time": _TIME_FORMAT},
)
async def submit_schedule(context: _Context, arguments: _Schedule) -> Reply:
    size = _COST_OF_ENTRY * len(arguments.schedule)
    verdict = await context.submit(await run_in_thread_if_large(size, arguments.proposal))
    return {"submitted": True, "valid": verdict.valid, "score": verdict.score}


@TOOLS.add("Answer that no schedule is valid. This ends the episode, even if you are wrong.")
async def declare_infeasible(context: _Context, arguments: _NoArguments) -> Reply:
    # The verdict would tell the agent the answer.
    await context.submit(final_answer(arguments))
    return {"submitted": True}


def final_answer(arguments: _Schedule | _NoArguments) -> AgendaProposal:
    if isinstance(arguments, _Schedule):
        return arguments.proposal()
    return AgendaProposal(infeasible=True)


def _verdict_reply(verdict: task_pb2.Verdict) -> Reply:
    utilities: dict[str, Reply] = {}
    notes: dict[str, Reply] = {}
    for each in verdict.agenda.participations:
        utilities.setdefault(each.meeting_id, {})[each.person_id] = each.utility
        if each.notes:
            notes.setdefault(each.meeting_id, {})[each.person_id] = each.notes[:]
    return {
        "valid": verdict.valid,
        "score": verdict.score,
        "hard_violation_count": len(verdict.violations),
        "hard_violations": [to_data(each) for each in verdict.violations[:_MAX_VIOLATIONS_SHOWN]],
        "attendee_utilities": utilities,
        "attendee_notes": notes,
    }
