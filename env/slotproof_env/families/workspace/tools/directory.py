"""Defines the tools that look up people, teams, rooms, calendars and the meeting policy."""

import heapq
from typing import Annotated, Literal

from slotproof._families.workspace.events import Email
from slotproof._models.base import Label
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import ApiCall
from slotproof_env.families.workspace.arguments import Arguments, NoArguments, Paged, hint
from slotproof_env.families.workspace.directory import DirectoryEntry, entry, folded, note_views
from slotproof_env.families.workspace.metering import counting
from slotproof_env.families.workspace.middleware import api_tool
from slotproof_env.families.workspace.tools.paging import page

_PAGE_SIZE = 25


class _Search(Paged):
    query: Annotated[Label, hint("Each word must be in the name, address, job or building.")] = ""
    kind: Literal["person", "team", "room", "calendar"] | None = None


class _Get(Arguments):
    email: Email


def _search(call: ApiCall, arguments: _Search) -> Reply:
    words, kind = list(dict.fromkeys(folded(arguments.query).split())), arguments.kind
    calendars = _calendars(call, words) if kind in (None, "calendar") else []
    others = () if kind == "calendar" else call.index.directory.search(words)
    found = heapq.merge(
        calendars, (each for each in counting(call, others) if kind in (None, each.kind))
    )
    return page(
        call, found, lambda each: each.key, lambda each: _view(call, each), arguments, _PAGE_SIZE
    )


def _get(call: ApiCall, arguments: _Get) -> Reply:
    if shown := call.index.directory.view(arguments.email):
        return shown
    what, advice = "person, team or room with the address", "Search by name with directory_search."
    raise errors.not_found("email", arguments.email, what, advice)


def _policy(call: ApiCall, _: NoArguments) -> Reply:
    return {"notes": note_views(call.task.world.policy)}


def _calendars(call: ApiCall, words: list[str]) -> list[DirectoryEntry]:
    entries = (
        entry("calendar", calendar.calendar_id, calendar.summary)
        for calendar in counting(call, call.workspace.shared_calendars())
    )
    found = (each for each in entries if all(word in each.text for word in words))
    return sorted(each for each in found if call.access(each.id))


def _view(call: ApiCall, found: DirectoryEntry) -> Reply:
    if shown := call.index.directory.view(found.id):
        return shown
    calendar, role = call.open(found.id)
    return {
        "kind": "calendar",
        "id": found.id,
        "name": calendar.summary,
        "owner": calendar.owner,
        "accessRole": role,
        "timeZone": calendar.time_zone,
    }


TOOLS = (
    api_tool(
        "directory_search",
        "Find people (with zone, working hours, manager and notes), teams (with members), rooms "
        "(with seats and features) and calendars. The id of a person or a room is its address and "
        "its calendarId.",
        auth.ANY_TOKEN,
        _Search,
        _search,
    ),
    api_tool("directory_get", "Get a person, team or room by address.", auth.ANY_TOKEN, _Get, _get),
    api_tool(
        "policy_get",
        "Get the meeting policy, as dated notes.",
        auth.ANY_TOKEN,
        NoArguments,
        _policy,
    ),
)
