"""Generates calls from the workspace tools' schemas, mostly with ids that exist."""

import json
from random import Random

from slotproof import ToolCall
from slotproof_env.families.workspace.tools import TOOLS
from tests.support.office import (
    ANA,
    BO,
    DEE,
    ME,
    OAK,
    ROLES,
    TEAM,
    VAULT,
    calendar_with,
    event,
    guarded_events,
)

SERIES = {"time_zone": "Europe/Madrid", "recurrence": ["RRULE:FREQ=DAILY;COUNT=5"]}
GUESTS = [{"email": ME}, {"email": BO, "response": "accepted"}, {"email": OAK}]
EVENTS = [
    *guarded_events(),
    event("single", guests=GUESTS),
    event("daily", guests=GUESTS, **SERIES),
    event("theirs", ANA, guests=GUESTS, guests_can_modify=True, **SERIES),
    event("leave", start=None, start_date="2027-01-12", end_date="2027-01-14", **SERIES),
]
SCRIPT = {
    "bookings": [{"after_reading": OAK, "event": event("rival", BO, guests=[{"email": OAK}])}],
    "replies": [{"email": BO, "accepts_start_time": "2027-01-12T09:00:00Z"}],
}
ADDRESSES = [ME, ANA, BO, DEE, OAK, VAULT, TEAM, "x@else.example", calendar_with("owner")]
CALENDARS = ["primary"] * 20 + ADDRESSES + [calendar_with(role) for role in ROLES]
TIMES = ["2027-01-12T09:00:00Z", "2027-01-13T09:00:00+01:00", "2027-03-28T02:30:00"] * 4
TIMES += ["0001-01-01T00:00:00+23:59", "1972-01-01T00:00:00Z", "2198-12-31T23:59:59-23:59"]
OWN_EVENTS = ["single", "daily", "theirs", "leave", "leave_20270113", "added"]
OWN_EVENTS += [f"{name}_202701{day}T090000Z" for name in ("daily", "theirs") for day in (12, 13)]
LIKELY = {
    **dict.fromkeys(("calendarId", "destination"), CALENDARS),
    **dict.fromkeys(("email", "value", "candidateIds"), ADDRESSES),
    **dict.fromkeys(("dateTime", "timeMin", "timeMax", "updatedMin", "originalStart"), TIMES),
    "id": ["added", *CALENDARS[-8:]],
    "eventId": OWN_EVENTS * 6 + [each["event_id"] for each in EVENTS] + ["daily_99991231T235959Z"],
    "ruleId": [f"user:{BO}", f"user:{ME}", "domain:acme.example", "default"],
    "date": ["2027-01-12", "2027-01-13", "1971-01-01", "2199-12-31"],
    "timeZone": ["UTC", "Europe/Madrid", "Africa/Monrovia", "Pacific/Kiritimati"],
    "recurrence": [
        *("RRULE:FREQ=DAILY;COUNT=2", "RRULE:FREQ=WEEKLY;UNTIL=00010101", "RRULE:FREQ=YEARLY"),
        *("RRULE:FREQ=WEEKLY;INTERVAL=2147483647", "RRULE:FREQ=YEARLY;BYWEEKNO=53;BYSETPOS=-366"),
        *("EXRULE:FREQ=MONTHLY", "EXDATE:20270113T090000Z", "RDATE:19720101T000000", "RDATE:"),
    ],
    "text": ["Lunch tomorrow 1pm", "x 9999-12-31", "x 0001-01-01 0:00", "9pm for 9999 hours"],
    "address": ["https://hooks.example/"],
    "setting": ["timezone"],
    "etag": ["*"],
    "fields": ["*", "kind", "items(*)"],
    **dict.fromkeys(("privateExtendedProperty", "sharedExtendedProperty"), ("key=value",)),
}
EDGE_CASES = [
    None,
    True,
    -1,
    1e308,
    10**30,
    "",
    " ",
    "\0",
    "\u2028İß",
    "x" * 2_000,
    [],
    [[]],
    {},
    {"": 1},
]
# Calls that change events get most of the draws, since they have most to go wrong.
NAMES = [name for name in TOOLS if name not in ("finish", "calendars_clear")]
NAMES += ["events_patch"] * 25 + ["events_insert", "events_update", "events_list"] * 5


def value_for(random, name, schema):
    schema = schema.get("anyOf", [schema])[0]
    if random.random() < 0.015:
        return random.choice(EDGE_CASES)
    if "properties" in schema:
        share = min(0.5, 2.5 / (1 + len(schema["properties"])))
        return {
            field: value_for(random, field, inner)
            for field, inner in schema["properties"].items()
            if field in schema.get("required", ()) or random.random() < share
        }
    if "items" in schema:
        return [value_for(random, name, schema["items"]) for _ in range(random.randrange(4))]
    plain = {"boolean": [True, False], "integer": [1, 3], "string": ["title", "1"]}
    plain["object"] = [{"key": "value"}, {"key": None}]
    return random.choice(schema.get("enum") or LIKELY.get(name) or plain[schema["type"]])


def random_call(random):
    tool = TOOLS[random.choice(NAMES)]
    arguments = value_for(random, "", tool.schema)
    if isinstance(arguments, dict) and "start" in arguments and random.random() < 0.8:
        start = {"dateTime": random.choice(TIMES), "timeZone": random.choice(LIKELY["timeZone"])}
        arguments |= {"start": start, "end": start}
        if random.random() < 0.3:
            arguments |= {"start": {"date": "2027-01-12"}, "end": {"date": "2027-01-13"}}
    return ToolCall(tool=tool.name, arguments=json.dumps(arguments))


def random_turns(seed):
    random = Random(seed)
    last = [ToolCall(tool="calendars_clear", arguments={"calendarId": ME}), ToolCall(tool="finish")]
    return [[random_call(random) for _ in range(50)] for _ in range(8)] + [last]
