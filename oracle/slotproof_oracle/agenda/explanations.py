"""The rules of a conflict, in words that a person can act on."""

import numpy as np

from slotproof._text import counted
from slotproof.v1 import task_pb2 as pb
from slotproof_oracle.agenda.conflict import Rule, starts_allowed
from slotproof_oracle.agenda.model.tables import Tables
from slotproof_oracle.agenda.wording import listed, moment, periods, working_hours

_OF_PEOPLE = (
    pb.CONFLICT_KIND_WORKING_HOURS,
    pb.CONFLICT_KIND_PERSON_AVAILABILITY,
    pb.CONFLICT_KIND_SHARED_PERSON,
)
_OF_ROOMS = (
    pb.CONFLICT_KIND_ROOM_CAPACITY,
    pb.CONFLICT_KIND_ROOM_AVAILABILITY,
    pb.CONFLICT_KIND_SHARED_ROOM,
)
_MOST_PERIODS = 10


def explain(tables: Tables, rule: Rule) -> pb.ConflictMember:
    task = tables.task
    ids = [task.meetings[number].meeting_id for number in rule.meetings]
    member = pb.ConflictMember(kind=rule.kind, meeting_ids=ids)
    if rule.kind in _OF_PEOPLE:
        member.person_id = task.people[rule.subject].person_id
        member.message = _about_person(tables, rule)
    elif rule.kind in _OF_ROOMS:
        member.room_id = task.rooms[rule.subject].room_id
        member.message = _about_room(tables, rule)
    else:
        member.message = _about_times(tables, rule)
    return member


def _about_times(tables: Tables, rule: Rule) -> str:
    grid, meeting = tables.grid, tables.task.meetings[rule.meetings[0]]
    name, *others = _names(tables, rule)
    if rule.kind == pb.CONFLICT_KIND_EARLIEST_START and meeting.earliest_start_time:
        return f"{name} cannot start before {moment(int(meeting.earliest_start_time.timestamp()))}."
    if rule.kind == pb.CONFLICT_KIND_LATEST_END and meeting.latest_end_time:
        return f"{name} must end by {moment(int(meeting.latest_end_time.timestamp()))}."
    if rule.kind == pb.CONFLICT_KIND_GAP:
        gap = tables.task.gaps[rule.subject]
        pause = f"at least {counted(gap.minutes, 'minute')}"
        if gap.ordered:
            return f"{others[0]} must follow {name}{f' by {pause}' if gap.minutes else ''}."
        return (
            f"{name} and {others[0]} must {f'be {pause} apart' if gap.minutes else 'not overlap'}."
        )
    return (
        f"{_with_length(tables, rule)} must fit between {moment(grid.origin)} and "
        f"{moment(grid.end)}, starting on a {tables.task.step_minutes}-minute grid."
    )


def _about_person(tables: Tables, rule: Rule) -> str:
    person = tables.task.people[rule.subject]
    who, what = person.display_name or person.person_id, listed(_names(tables, rule))
    if rule.kind == pb.CONFLICT_KIND_SHARED_PERSON:
        return f"{who} must attend {_with_length(tables, rule)}, one at a time."
    if rule.kind == pb.CONFLICT_KIND_WORKING_HOURS:
        return f"{who} must attend {what} and works only {working_hours(person)}."
    if free := _free_periods(tables, rule):
        return f"{who} is free for {what} only on {periods(free, person.time_zone, _MOST_PERIODS)}."
    return f"{who} is never free for the whole of {_with_length(tables, rule)}."


def _about_room(tables: Tables, rule: Rule) -> str:
    room, meeting = tables.task.rooms[rule.subject], tables.task.meetings[rule.meetings[0]]
    where, what = f"Room {room.display_name or room.room_id}", listed(_names(tables, rule))
    if rule.kind == pb.CONFLICT_KIND_SHARED_ROOM:
        return f"{where} can hold {_with_length(tables, rule)} only one at a time."
    if rule.kind == pb.CONFLICT_KIND_ROOM_CAPACITY:
        required = counted(len(tables.required(meeting)), "required attendee")
        return f"{where} holds {room.capacity}, and {what} has {required}."
    if free := _free_periods(tables, rule):
        return f"{where} is free for {what} only on {periods(free, most=_MOST_PERIODS)}."
    return f"{where} is never free for the whole of {_with_length(tables, rule)}."


def _names(tables: Tables, rule: Rule) -> list[str]:
    meetings = (tables.task.meetings[number] for number in rule.meetings)
    return [meeting.display_name or meeting.meeting_id for meeting in meetings]


def _with_length(tables: Tables, rule: Rule) -> str:
    minutes = sum(tables.task.meetings[number].duration_minutes for number in rule.meetings)
    in_all = " in all" if len(rule.meetings) > 1 else ""
    return f"{listed(_names(tables, rule))} ({counted(minutes, 'minute')}{in_all})"


def _free_periods(tables: Tables, rule: Rule) -> list[tuple[int, int]]:
    """For each run of allowed starts, from the first start to the last end."""
    length = 60 * tables.task.meetings[rule.meetings[0]].duration_minutes
    edges = np.flatnonzero(np.diff(starts_allowed(tables, rule), prepend=False, append=False))
    instants = tables.grid.instants
    return list(
        zip(
            instants[edges[::2]].tolist(),
            (instants[edges[1::2] - 1] + length).tolist(),
            strict=True,
        )
    )
