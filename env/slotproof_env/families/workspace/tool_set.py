"""Defines the core tools, and refuses a task that they may not suffice for.

The core is the same for every task, so it tells an agent nothing. It lists fewer fields too.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from slotproof._errors import invalid_field
from slotproof._families.workspace.answers import case_of
from slotproof._families.workspace.goals import Goal, step_of
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._text import quoted
from slotproof_env.core.tools import Tool
from slotproof_env.families.workspace.api_call import Context
from slotproof_env.families.workspace.tools import TOOLS

_EVENT = "calendarId summary start end dateTime timeZone recurrence attendees email optional"
# The fields that each tool lists, at any depth.
_FIELDS = {
    "directory_search": "query kind maxResults pageToken",
    "directory_get": "email",
    "policy_get": "",
    "calendars_insert": "summary timeZone",
    "events_list": "calendarId timeMin timeMax q singleEvents fields maxResults pageToken",
    "events_get": "calendarId eventId",
    "events_insert": f"{_EVENT} sendUpdates fields",
    "events_patch": f"{_EVENT} sendUpdates fields eventId responseStatus etag",
    "events_delete": "calendarId eventId sendUpdates",
    "freebusy_query": "timeMin timeMax timeZone items id",
    "acl_list": "calendarId pageToken",
    "acl_insert": "calendarId scope type value role",
    "acl_delete": "calendarId ruleId",
    "ask_person": "email times",
    "token_renew": "scopes",
    "ask_user": "candidateIds",
    "finish": "answer text number yesNo time date ids refusal code id",
}
# Shorter words, where the prompt or an error says the rest.
_DESCRIPTIONS = {
    "events_patch": "Change only the fields given, of an event, a series or one occurrence. A list "
    "replaces the old one whole, so send each guest again with their responseStatus. A room that "
    "declined answers anew if sent without it.",
    "ask_user": "Have the user choose among exactly the ids that fit the request's words.",
    "finish": "End the episode, with an answer or a refusal only if one is due.",
}
_HINTS: dict[str, dict[str, Any]] = {
    "events_insert": {
        "start": {"description": "dateTime is RFC 3339."},
        "fields": {"description": "Trims the reply."},
    },
    "token_renew": {
        "scopes": {"items": {"type": "string"}, "description": "Only one that an error names."}
    },
    "finish": {"id": {"description": "Required for no_access."}},
}

_TIMES = {"start_time", "end_time", "recurrence", "room_ids", "summary"}
_CHOICE = {"event_id", "occurrence"}
# What a goal may set. None stands for anything.
_GOALS: dict[str, set[str] | None] = {
    "create_calendar": {"summary", "time_zone"},
    "create_event": _TIMES | {"calendar_id", "time_zone", "attendees", "optional_attendees"},
    "change_event": {*_TIMES, *_CHOICE, "add_attendees", "add_optional_attendees"}
    | {"remove_attendees"},
    "answer": {"text", "number", "yes_no", "time", "date", "ids", "free_time"},
    **dict.fromkeys(("cancel_event", "respond", "share", "revoke", "ask", "refuse")),
    **dict.fromkeys(("book_best", "clear_day", "plan")),
}


def _narrowed(tool: Tool[Context], fields: str) -> Tool[Context]:
    """An error names the scope that a call lacks, so the description need not."""
    description = _DESCRIPTIONS.get(tool.name) or tool.description.partition(" Scope: ")[0]
    description = description.replace(" Also takes Google's other fields.", "")
    names = dict.fromkeys(fields.split()) | _HINTS.get(tool.name, {})
    return replace(
        tool, description=description, abridge=lambda _: _only(names, tool.listed_schema)
    )


def _only(names: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    short = dict(schema)
    if "items" in schema:
        short["items"] = _only(names, schema["items"])
    if "properties" in schema:
        short["properties"] = {
            name: _only(names, field) | (names[name] or {})
            for name, field in schema["properties"].items()
            if name in names
        }
    return short


CORE_TOOLS = {name: _narrowed(TOOLS[name], fields) for name, fields in _FIELDS.items()}


def require_core_suffices(task: WorkspaceTask) -> None:
    if reason := next(_beyond_core(task), None):
        problem = f'is "core", which may not suffice for the task {quoted(task.task_id)}: {reason}'
        raise invalid_field("settings.tool_set", f'{problem}; use "all"')


def _beyond_core(task: WorkspaceTask) -> Iterator[str]:
    for number, goal in enumerate(task.goals):
        if part := _unreachable(goal):
            yield f"goals[{number}].{part} needs a tool or a field that it does not list"
    if task.intent or task.sandbox:
        return
    # Nothing says what a hand-written request refers to, so it could be anything in its world.
    for number, calendar in enumerate(task.world.calendars):
        if calendar.description or calendar.location:
            yield f"no core tool shows the description or location of world.calendars[{number}]"
    if task.world.calendar_list:
        yield "no core tool shows world.calendar_list"
    for number, goal in enumerate(task.goals):
        if goal.refuse and goal.refuse.code == "missing_scope":
            yield f"goals[{number}].refuse may rest on the error of a tool that it does not list"


def _unreachable(goal: Goal) -> str | None:
    if (case := case_of(goal)) not in _GOALS:
        return case
    if (allowed := _GOALS[case]) is None:
        return None
    given = step_of(goal).model_dump(exclude_defaults=True)
    return next((f"{case}.{name}" for name in given if name not in allowed), None)
