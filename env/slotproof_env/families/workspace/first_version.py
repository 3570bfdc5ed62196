"""Replays a transcript that was recorded under version 1 of the API, as that version answered it.

That version took some calls that Google refuses, and refused some that Google takes. An agent
that met a refusal sent its call again, so today's rules would have it write twice.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

import pydantic_core
from pydantic import BaseModel

from slotproof._families.workspace.events import Event, guest_of
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_env.core.family import RecordedCall
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import ApiCall
from slotproof_env.families.workspace.arguments import ADDED, Arguments
from slotproof_env.families.workspace.events.arguments import (
    AttendeeArguments,
    Body,
    EventTime,
    Insert,
    Patch,
    Update,
)
from slotproof_env.families.workspace.state import TaskIndex, WorkspaceState, restore

A = TypeVar("A", bound=Arguments)

_ALSO_ADDED = {"fields", "event_type", "event_types"}
# Every event whose details show has these, unless `fields` trims it.
_WHOLE_EVENT = {"kind", "etag", "updated", "organizer", "iCalUID", "sequence"}


def replay_state(
    task: WorkspaceTask, index: TaskIndex, calls: Iterable[RecordedCall]
) -> WorkspaceState:
    """One sign of version 2 settles it. With no sign of either, a generated task's age does."""
    state = restore(index, ())
    if task.version == 1:
        signs = set(map(_version_of, calls))
        if 2 not in signs and (1 in signs or task.intent):
            state.progress.api_version = 1
    return state


def _version_of(call: RecordedCall) -> int | None:
    """A newer argument is a sign unless it was refused, so no call can hide from the replay."""
    reply = call.reply or {}
    if added := _added_in(call):
        if reply.get("error_type") != "validation_error":
            return 2
        message = str(reply.get("message"))
        return 1 if any(f'{name}" is not ' in message for name in added) else None
    if "nextSyncToken" in reply or "created" in reply:
        return 2
    return 1 if reply.keys() >= _WHOLE_EVENT else None


def _added_in(call: RecordedCall) -> set[str]:
    data = None
    with suppress(ValueError):
        data = pydantic_core.from_json(call.arguments)
    if not isinstance(data, dict):
        return set()
    found = data.keys() & _added(call.tool.arguments).values()
    if isinstance(guests := data.get("attendees"), list):
        names = {name for each in guests if isinstance(each, dict) for name in each}
        found |= names.intersection(_added(AttendeeArguments).values())
    return found


def _added(model: type[BaseModel]) -> dict[str, str]:
    """The name in a call of each field that version 1 refused."""
    fields = model.model_fields.items()
    return {n: f.alias or n for n, f in fields if n in _ALSO_ADDED or ADDED in f.metadata}


def refuse_added(given: Arguments) -> None:
    for part in (given, *(getattr(given, "attendees", None) or ())):
        for name, alias in _added(type(part)).items():
            if name in part.model_fields_set:
                raise errors.invalid(alias, "was not in version 1 of the API", "Leave it out.")


def upgraded(call: ApiCall, given: A) -> A:
    """The call that does today what this one did."""
    if not isinstance(given, Body):
        return given
    old = call.workspace.event(given.event_id) if isinstance(given, Patch) else None
    fields = _times(given, None if isinstance(given, Update) else old)
    if isinstance(given, Insert | Patch) and given.attendees_omitted:
        fields |= {"attendees_omitted": False, "attendees": _whole_list(call, given, old)}
    return given.model_copy(update=fields)


def check_guest_settings(call: ApiCall, given: Arguments) -> None:
    """A guest could not have their own colour, reminders or transparency."""
    if not isinstance(given, Patch) or not (old := call.workspace.event(given.event_id)):
        return
    calendar_id = call.calendar_id(given.calendar_id)
    if calendar_id == old.calendar_id or not guest_of(old, calendar_id):
        return
    choice = given.reminders
    differs = (
        given.color_id not in (None, old.color_id)
        or given.transparency not in (None, old.transparency)
        or (choice and choice.use_default not in (None, old.default_reminders))
        or (choice and choice.overrides not in (None, old.reminders))
    )
    if differs and given.status != "cancelled":
        message = "Under version 1 of the API, only the organiser's calendar could change that."
        raise errors.forbidden("forbiddenForNonOrganizer", message, ["Leave it out."])


def _times(body: Body, old: Event | None) -> dict[str, Any]:
    """One zone served both ends, and a date or a time replaced the other."""
    if not (body.start or body.end):
        return {}
    start, end = body.start or EventTime(), body.end or EventTime()
    zone = start.time_zone or (old and old.time_zone) or end.time_zone
    fields = {}
    for name, when, own in (("start", start, zone), ("end", end, end.time_zone or zone)):
        is_given = when.date_time or when.date
        values: dict[str, Any] = (
            {"date_time": when.date_time, "date": when.date} if is_given else {}
        )
        fields[name] = EventTime.model_construct(time_zone=own, **values)
    return fields


def _whole_list(
    call: ApiCall, body: Insert | Patch, old: Event | None
) -> tuple[AttendeeArguments, ...]:
    """With `attendeesOmitted`, a list added its new guests and kept all the others."""
    own = {call.user, call.calendar_id(body.calendar_id)}
    listed = {
        guest.email: AttendeeArguments.model_construct(
            email=guest.email, optional=guest.optional, response_status=guest.response
        )
        for guest in (old.guests if old else ())
    }
    sent = {e.email: e for e in body.attendees or () if e.email in own or e.email not in listed}
    return tuple((listed | sent).values())
