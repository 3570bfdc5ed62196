"""Defines the free/busy query. A calendar that cannot be read has `errors`, and no busy times."""

from datetime import UTC, timedelta
from typing import Annotated

from slotproof._models.base import Whole
from slotproof._models.times import ZoneName
from slotproof._zones import zone_named
from slotproof_env.core.tools import AtMost, Reply
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import ApiCall
from slotproof_env.families.workspace.arguments import Arguments, Bound, Name, unlisted
from slotproof_env.families.workspace.events.views import stamp
from slotproof_env.families.workspace.metering import counting
from slotproof_env.families.workspace.middleware import api_tool

MAX_DAYS = 92
MAX_CALENDARS = 50
MAX_GROUP = 100


class _Item(Arguments):
    id: Name


class _Query(Arguments):
    time_min: Bound
    time_max: Bound
    items: Annotated[tuple[_Item, ...], AtMost(1_000)]
    time_zone: ZoneName | None = None
    calendar_expansion_max: Annotated[int, Whole(1, MAX_CALENDARS), unlisted()] = MAX_CALENDARS
    group_expansion_max: Annotated[int, Whole(1, MAX_GROUP), unlisted()] = MAX_GROUP


def _query(call: ApiCall, arguments: _Query) -> Reply:
    start, end = arguments.time_min, arguments.time_max
    if end <= start:
        raise errors.empty_range("timeMax", "timeMin", "Give a range with a length.")
    if end - start > timedelta(days=MAX_DAYS):
        problem = f"must be after timeMin, by at most {MAX_DAYS} days"
        raise errors.invalid(
            "timeMax", problem, "Ask about a longer range in parts.", "timeRangeTooLong"
        )
    zone = zone_named(arguments.time_zone) if arguments.time_zone else UTC
    ids, groups = _expanded(call, arguments)
    calendars: dict[str, Reply] = {}
    for position, calendar_id in enumerate(counting(call, ids)):
        if position >= arguments.calendar_expansion_max:
            calendars[calendar_id] = _failure("calendar", "tooManyCalendarsRequested") | {
                "busy": []
            }
        elif access := call.access(calendar_id.lower()):
            call.read.add(access.id)
            ranges = call.workspace.busy(access.id, start, end)
            busy = [{"start": stamp(a, zone), "end": stamp(b, zone)} for a, b in ranges]
            calendars[calendar_id] = {"busy": busy}
        else:
            calendars[calendar_id] = _failure("global", "notFound") | {"busy": []}
    reply: Reply = {"kind": "calendar#freeBusy", "timeMin": stamp(start), "timeMax": stamp(end)}
    return reply | ({"groups": groups} if groups else {}) | {"calendars": calendars}


def _expanded(call: ApiCall, arguments: _Query) -> tuple[dict[str, None], dict[str, Reply]]:
    ids: dict[str, None] = {}
    groups: dict[str, Reply] = {}
    for item in counting(call, arguments.items):
        team = call.base.teams.get(item.id.lower())
        if team is None:
            ids[item.id] = None
        elif len(team.members) > arguments.group_expansion_max:
            groups[item.id] = _failure("calendar", "groupTooBig")
        else:
            groups[item.id] = {"calendars": list(team.members)}
            ids |= dict.fromkeys(team.members)
    return ids, groups


def _failure(domain: str, reason: str) -> Reply:
    return {"errors": [{"domain": domain, "reason": reason}]}


TOOLS = (
    api_tool(
        "freebusy_query",
        f"Get the busy times of up to {MAX_CALENDARS} people, rooms or calendars, or of a team's "
        "members. One with errors could not be read: it is unknown, not free.",
        auth.FREE_BUSY,
        _Query,
        _query,
    ),
)
