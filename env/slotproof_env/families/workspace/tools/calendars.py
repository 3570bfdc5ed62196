"""Defines the tools that create, change and delete calendars."""

from typing import Annotated

from pydantic import Field

from slotproof._families.workspace.events import Line, Text
from slotproof._families.workspace.world import AclRule, Calendar, Subscription
from slotproof._models.times import ZoneName
from slotproof_common.workspace.access import at_least
from slotproof_common.workspace.state import is_gone
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import Access, ApiCall, etag
from slotproof_env.families.workspace.arguments import (
    ENVELOPE,
    Arguments,
    Name,
    OnCalendar,
    unlisted,
)
from slotproof_env.families.workspace.events.transaction import Transaction
from slotproof_env.families.workspace.middleware import api_tool
from slotproof_env.families.workspace.tools.event_writes import deleted_from

MAX_NEW_CALENDARS = 200
_UNMODELLED = ("autoAcceptInvitations", "labelProperties", "workingHours")
_Title = Annotated[Line, Field(min_length=1)]


class _Fields(Arguments):
    read_only = ENVELOPE | {"id", "dataOwner", "conferenceProperties"}
    clearable = frozenset({"description", "location"})

    summary: _Title | None = None
    description: Text | None = None
    location: Line | None = None
    time_zone: ZoneName | None = None
    etag: Annotated[Name | None, unlisted()] = None


class _Insert(_Fields):
    summary: _Title


class _Patch(_Fields, OnCalendar):
    pass


class _Delete(OnCalendar):
    etag: Annotated[Name | None, unlisted()] = None


class _Update(_Patch):
    pass


def describe(call: ApiCall, access: Access) -> Reply:
    """The fields that a calendar shares with its entry in the list."""
    calendar = access.calendar
    shown: Reply = {"id": access.id, "summary": calendar.summary, "timeZone": calendar.time_zone}
    if at_least(access.role, "reader"):
        notes = {"description": calendar.description, "location": calendar.location}
        shown |= {name: text for name, text in notes.items() if text is not None}
    if not _is_primary(call, access):
        shown["dataOwner"] = calendar.owner
    return shown


def _get(call: ApiCall, arguments: OnCalendar) -> Reply:
    return _view(call, call.open(arguments.calendar_id))


def _insert(call: ApiCall, arguments: _Insert) -> Reply:
    if len(call.workspace.shared_calendars()) >= len(call.base.shared) + MAX_NEW_CALENDARS:
        message = f"An episode may add at most {MAX_NEW_CALENDARS} calendars."
        raise errors.over_limit(message, "Delete one that is no longer needed.")
    calendar_id = f"c_{call.new_id()}@group.calendar.example"
    calendar = Calendar(
        calendar_id=calendar_id,
        summary=arguments.summary,
        owner=call.user,
        description=arguments.description,
        location=arguments.location,
        time_zone=arguments.time_zone or call.open("primary").calendar.time_zone,
        acl=(AclRule(scope=f"user:{call.user}", role="owner"),),
    )
    entry = Subscription(calendar_id=calendar_id)
    call.write([call.change(calendar=calendar), call.change(subscription=entry)])
    return _view(call, Access(calendar, "owner"))


def _patch(call: ApiCall, arguments: _Patch) -> Reply:
    access = call.open(arguments.calendar_id, "owner")
    errors.require_etag(arguments.etag, _view(call, access)["etag"], "calendars_get")
    names = arguments.model_fields_set - {"calendar_id", "etag", "fields"}
    if isinstance(arguments, _Update):
        names |= _Fields.clearable
    calendar = access.calendar.model_copy(update={name: getattr(arguments, name) for name in names})
    if calendar != access.calendar:
        call.write([call.change(calendar=calendar)])
    return _view(call, Access(calendar, access.role))


def _delete(call: ApiCall, arguments: _Delete) -> Reply:
    access = call.open(arguments.calendar_id, "owner")
    errors.require_etag(arguments.etag, _view(call, access)["etag"], "calendars_get")
    if _is_primary(call, access):
        advice = "To empty it, use calendars_clear."
        raise errors.invalid("calendarId", "is a primary calendar, which cannot be deleted", advice)
    sharers = call.others(rule.scope.rpartition(":")[2] for rule in access.calendar.acl)
    removal = call.change(calendar=access.calendar, deleted=True, reached=sharers)
    call.write([*_emptied(call, access).changes, removal])
    return {}


def _clear(call: ApiCall, arguments: OnCalendar) -> Reply:
    access = call.open(arguments.calendar_id, "owner")
    if not _is_primary(call, access):
        advice = "Delete its events one by one, or the whole of it with calendars_delete."
        raise errors.invalid("calendarId", "is not a primary calendar", advice)
    _emptied(call, access).commit()
    return {}


def _emptied(call: ApiCall, access: Access) -> Transaction:
    transaction = Transaction(call)
    for listed in call.workspace.events_on(access.id):
        # Deleting a series may have deleted this occurrence already.
        event = transaction.workspace.stored(listed.event_id)
        if event and not is_gone(event, access.id):
            transaction.save(deleted_from(event, access.id))
    return transaction


def _is_primary(call: ApiCall, access: Access) -> bool:
    return access.id in call.base.people or access.id in call.base.rooms


def _view(call: ApiCall, access: Access) -> Reply:
    shown = describe(call, access)
    return {"kind": "calendar#calendar", "etag": etag(shown), **shown}


TOOLS = (
    api_tool("calendars_get", "Get a calendar.", auth.READ_CALENDARS, OnCalendar, _get),
    api_tool(
        "calendars_insert",
        "Create a calendar that the user owns.",
        auth.WRITE_CALENDARS,
        _Insert,
        _insert,
        _UNMODELLED,
    ),
    api_tool(
        "calendars_patch",
        "Change only the given fields of a calendar. Needs the role owner.",
        auth.WRITE_CALENDARS,
        _Patch,
        _patch,
        _UNMODELLED,
    ),
    api_tool(
        "calendars_update",
        "Like calendars_patch, but clears a description or location that is left out.",
        auth.WRITE_CALENDARS,
        _Update,
        _patch,
        _UNMODELLED,
    ),
    api_tool(
        "calendars_delete",
        "Delete a calendar that is not primary, for everyone.",
        auth.WRITE_CALENDARS,
        _Delete,
        _delete,
    ),
    api_tool(
        "calendars_clear",
        "Delete every event on a primary calendar.",
        auth.WRITE_CALENDARS,
        OnCalendar,
        _clear,
    ),
)
