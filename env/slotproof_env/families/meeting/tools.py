"""Defines the meeting's tools, which show numbers exactly as they are scored."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from slotproof._families.meeting.answers import MeetingProposal
from slotproof._families.meeting.slots import (
    SLOT_MINUTES,
    SLOTS_PER_DAY,
    clock,
    day_label,
    merge_blocks,
)
from slotproof._families.meeting.task import MAX_DAYS, Attendee, MeetingTask
from slotproof._models.base import Model, Whole
from slotproof._wire.fields import to_data
from slotproof.v1 import task_pb2
from slotproof_env.core.scheduling import run_in_thread_if_large
from slotproof_env.core.tools import Id, Reply, ToolContext, ToolError, Toolset, find

_ALL_DAYS = -1
_BYTES_PER_BLOCK = 32
_WINDOW_FORMATS = {
    "start_time_utc": 'HH:MM in UTC, on the hour or half hour, such as "14:30"',
    "duration_minutes": "a positive multiple of 30, such as 60",
}

_Blocks = Collection[tuple[int, int]]
_Context = ToolContext[MeetingTask, None, None]
_AttendeeId = Annotated[Id, Field(description="An attendee_id from the prompt.")]
_Day = Annotated[
    int, Whole(_ALL_DAYS, MAX_DAYS), Field(description="A UTC day from 0, or -1 for all days.")
]

TOOLS: Toolset[_Context] = Toolset()


class _AttendeeDay(Model):
    attendee_id: _AttendeeId
    day_index: _Day


class _AttendeeOnly(Model):
    attendee_id: _AttendeeId


class _RoomDay(Model):
    room_id: Annotated[Id, Field(description="A room_id from the prompt.")]
    day_index: _Day


@TOOLS.add("List when one person is busy, in UTC, on one day or on all days.")
async def check_attendee_calendar(context: _Context, arguments: _AttendeeDay) -> Reply:
    who = _attendee(context.task, arguments.attendee_id)
    return {
        "attendee": {
            "attendee_id": who.attendee_id,
            "display_name": who.display_name,
            "timezone_offset_hours": who.timezone_offset_hours,
        },
        **await _calendar(context.task, who.busy_blocks, arguments.day_index),
    }


@TOOLS.add("Show one person's weight, time zone, preferred and hard local hours, and penalties.")
async def view_attendee_constraints(context: _Context, arguments: _AttendeeOnly) -> Reply:
    who = _attendee(context.task, arguments.attendee_id)
    return {
        "attendee": {
            "attendee_id": who.attendee_id,
            "display_name": who.display_name,
            "required": who.required,
            "weight": who.weight,
            "timezone_offset_hours": who.timezone_offset_hours,
            "preferred_day": who.preferred_day,
            "preferred_local_time": {
                "start_hour": who.preferred_start_hour,
                "end_hour": who.preferred_end_hour,
            },
            "hard_local_time": {"start_hour": who.hard_start_hour, "end_hour": who.hard_end_hour},
            "soft_penalties": {
                "early_penalty_per_hour": who.early_penalty_per_hour,
                "late_penalty_per_hour": who.late_penalty_per_hour,
                "day_penalty_per_day": who.day_penalty_per_day,
                "back_to_back_penalty": who.back_to_back_penalty,
                "optional_absence_penalty": who.optional_absence_penalty,
            },
        }
    }


@TOOLS.add("List when one room is taken, in UTC, on one day or on all days.")
async def check_room_availability(context: _Context, arguments: _RoomDay) -> Reply:
    room = find("room_id", arguments.room_id, context.task.rooms)
    return {
        "room": {"room_id": room.room_id, "display_name": room.display_name},
        **await _calendar(context.task, room.unavailable_blocks, arguments.day_index),
    }


@TOOLS.add(
    "Score a window without submitting it. Uses one score check, even if it is invalid.",
    _WINDOW_FORMATS,
)
async def check_proposal(context: _Context, arguments: MeetingProposal) -> Reply:
    return _verdict_reply(arguments, await context.check(arguments))


@TOOLS.add(
    "Submit your final window. This ends the episode, even if the window is invalid.",
    _WINDOW_FORMATS,
)
async def submit_window(context: _Context, arguments: MeetingProposal) -> Reply:
    verdict = await context.submit(arguments)
    return {"submitted": True, "valid": verdict.valid, "score": verdict.score}


def _verdict_reply(proposal: MeetingProposal, verdict: task_pb2.Verdict) -> Reply:
    utilities, notes, attending = {}, {}, []
    for each in verdict.meeting.attendances[:]:
        utilities[who := each.attendee_id], notes[who] = each.utility, each.notes[:]
        if each.can_attend:
            attending.append(who)
    return {
        "proposal": proposal,
        "valid": verdict.valid,
        "score": verdict.score,
        "hard_violations": [to_data(violation) for violation in verdict.violations[:]],
        "attendee_utilities": utilities,
        "attendee_notes": notes,
        "attendees_who_can_attend": attending,
    }


def _attendee(task: MeetingTask, attendee_id: str) -> Attendee:
    return find("attendee_id", attendee_id, task.attendees)


async def _calendar(task: MeetingTask, blocks: _Blocks, day_index: int) -> Reply:
    size = _BYTES_PER_BLOCK * len(blocks)
    return await run_in_thread_if_large(size, lambda: _busy_days(task, blocks, day_index))


def _busy_days(task: MeetingTask, blocks: _Blocks, day_index: int) -> Reply:
    if day_index >= task.num_days:
        raise ToolError(
            "validation_error",
            f"There is no day {day_index}.",
            [f"Use a day_index from 0 to {task.num_days - 1}, or -1 for all days."],
            invalid_fields=[
                {"field": "day_index", "expected_type": "integer", "received_type": "integer"}
            ],
        )
    days: list[Reply] = [
        {"day_index": day, "label": day_label(day), "busy_windows": []}
        for day in range(task.num_days)
    ]
    horizon = task.num_days * SLOTS_PER_DAY
    for begin, end in merge_blocks(blocks):
        if end < 0 or begin > horizon:
            continue
        # A block that only touches the horizon is cut to no length but kept, for it costs utility.
        first = min(max(begin, 0), horizon - 1) // SLOTS_PER_DAY
        last = max(first, (min(end, horizon) - 1) // SLOTS_PER_DAY)
        for day in range(first, last + 1):
            start, stop = (
                clock(SLOT_MINUTES * min(max(slot - day * SLOTS_PER_DAY, 0), SLOTS_PER_DAY))
                for slot in (begin, end)
            )
            days[day]["busy_windows"].append({"start": start, "end": stop})
    shown = {"days": days} if day_index == _ALL_DAYS else {"day": days[day_index]}
    return {"time_zone": "UTC", **shown}
