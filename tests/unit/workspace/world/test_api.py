"""The tools as a whole: their names, their errors, and Google's description of them."""

import json
import re

import jsonschema
import pytest

from slotproof import ToolCall
from slotproof._families.workspace.script import API_TOOLS
from slotproof_env.families.workspace.auth import SCOPES
from slotproof_env.families.workspace.tools import ALIASES, TOOLS
from tests.support.google import google, resource_in, validator_for
from tests.support.office import AFTERNOON, ANA, BO, ME, MORNING, OAK, TEAM, calendar_with, event
from tests.support.reference_data import shared_path

OWNED = {"calendarId": calendar_with("owner")}
ON_EVENT = {"calendarId": "primary", "eventId": "sync"}
RULE = {"scope": {"type": "user", "value": BO}, "role": "reader"}
ON_RULE = {**OWNED, "ruleId": f"user:{BO}"}
WATCH = {"type": "web_hook", "address": "https://hooks.example/"}
RANGE = {"timeMin": "2027-01-01T00:00:00Z", "timeMax": "2027-02-01T00:00:00Z"}
SYNC = event(
    "sync",
    summary="Sync",
    time_zone="UTC",
    recurrence=["RRULE:FREQ=DAILY;COUNT=3"],
    guests=[{"email": ANA, "optional": True, "comment": "Hm"}, {"email": OAK}],
)
# Each of the 37 operations, by OpenEnv's name, in an order in which all succeed.
TOUR = [
    ("create_calendar", {"summary": "Launch"}),
    ("get_calendar", OWNED),
    ("patch_calendar", {**OWNED, "description": "Notes"}),
    ("update_calendar", {**OWNED, "summary": "Plans"}),
    ("get_calendar_list", {}),
    ("add_calendar_to_list", {"id": ANA}),
    ("get_calendar_from_list", {"calendarId": ANA}),
    ("update_calendar_in_list", {"calendarId": ANA, "colorId": "24"}),
    ("replace_calendar_in_list", {"calendarId": ANA}),
    ("remove_calendar_from_list", {"calendarId": ANA}),
    ("watch_calendar_list", {"id": "one", **WATCH}),
    ("list_events", {"calendarId": "primary"}),
    ("create_event", {"calendarId": "primary", **MORNING}),
    ("get_event", ON_EVENT),
    ("patch_event", {**ON_EVENT, "summary": "Renamed"}),
    ("get_event_instances", ON_EVENT),
    ("query_freebusy", {"items": [{"id": TEAM}, {"id": "nobody"}], **RANGE}),
    ("update_event", {**ON_EVENT, **AFTERNOON}),
    ("move_event", {**ON_EVENT, "destination": OWNED["calendarId"]}),
    ("delete_event", {**ON_EVENT, **OWNED}),
    ("quick_add_event", {"calendarId": "primary", "text": "Lunch tomorrow"}),
    ("import_event", {"calendarId": "primary", "iCalUID": "uid", **MORNING}),
    ("watch_events", {"calendarId": "primary", "id": "two", **WATCH}),
    ("get_colors", {}),
    ("get_user_by_email", {"email": ANA}),
    ("get_settings", {"settingId": "timezone"}),
    ("list_settings", {}),
    ("watch_settings", {"id": "three", **WATCH}),
    ("insert_acl_rule", {**OWNED, **RULE}),
    ("get_acl_rule", ON_RULE),
    ("list_acl_rules", OWNED),
    ("update_acl_rule", {**ON_RULE, **RULE}),
    ("patch_acl_rule", {**ON_RULE, "role": "writer"}),
    ("delete_acl_rule", ON_RULE),
    ("watch_acl", {**OWNED, "id": "four", **WATCH}),
    ("clear_calendar", {"calendarId": "primary"}),
    ("delete_calendar", OWNED),
]
CALENDAR_TOUR = [(ALIASES[name].name, given) for name, given in TOUR if "user" not in name]


def take(workspace, tour):
    return workspace.agent.turn([ToolCall(tool=tool, arguments=given) for tool, given in tour])


def test_every_operation_works_under_both_of_its_names(open_workspace):
    by_alias = take(open_workspace(SYNC), TOUR)
    by_name = take(open_workspace(SYNC), [(ALIASES[name].name, given) for name, given in TOUR])
    assert [reply for reply in by_alias if not reply["ok"]] == []
    assert list(map(resource_in, by_alias)) == list(map(resource_in, by_name))
    assert len({reply["tool"] for reply in by_name}) == 37


def test_the_aliases_and_their_required_arguments_are_openenvs():
    section = shared_path("ECOSYSTEM.md").read_text().split("### 3.3")[1].split("### 3.4")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", section, re.MULTILINE))
    assert rows.keys() == ALIASES.keys()
    for alias, required in rows.items():
        names = re.findall(r"`(\w+)`", required.replace("settingId", "setting"))
        assert sorted(ALIASES[alias].schema.get("required", [])) == sorted(names), alias


def test_replies_fit_googles_schemas(open_workspace):
    for reply in take(open_workspace(SYNC), CALENDAR_TOUR):
        validator_for(reply["tool"]).validate(resource_in(reply))
    assert not validator_for("events_get").is_valid({"start": {"dateTime": "2027-01-12T09:00:00"}})
    assert not validator_for("events_get").is_valid({"title": "Sync"})


@pytest.mark.parametrize("scope", SCOPES)
def test_a_scope_allows_the_calls_that_google_lists(open_workspace, scope):
    for reply in take(open_workspace(SYNC, token={"scopes": [scope]}), CALENDAR_TOUR):
        allowed = any(url.endswith(f"/{scope}") for url in google(reply["tool"])["scopes"])
        denied = reply.get("details", {}).get("reason") == "insufficientPermissions"
        assert allowed != denied, reply


def test_each_of_googles_fields_is_read_or_ignored_as_read_only_or_refused_by_name(workspace):
    calls, unexplained = [], []
    for tool, given in CALENDAR_TOUR:
        for field in google(tool)["fields"]:
            calls.append((tool, {**given, field: [[]]}, field))
    for (tool, _, field), reply in zip(calls, take(workspace, [c[:2] for c in calls]), strict=True):
        faults = reply.get("details", {}).get("invalid_fields", [])
        is_read = any(fault["field"].startswith(field) for fault in faults)
        is_refused = f'"{field}" is not supported' in reply.get("message", "")
        if [is_read, is_refused, field in TOOLS[tool].arguments.read_only].count(True) != 1:
            unexplained.append((tool, field))
    assert unexplained == []


def test_the_tool_list_is_small_and_gives_each_scope(workspace):
    tools = workspace.agent.tools
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
        for tool in tools
    ]
    assert len(json.dumps([{"type": "function", "function": f} for f in functions])) < 25_000
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
    unscoped = [tool.name for tool in tools if " Scope: " not in tool.description]
    assert unscoped == ["ask_person", "token_renew", "ask_user", "finish"]
    (patch,) = (tool.description for tool in tools if tool.name == "events_patch")
    assert "loses their reply, so send it again to keep it" in patch
    assert {tool.name for tool in tools} == {*API_TOOLS, *unscoped}
    schemas = {tool.name: tool.input_schema for tool in tools}
    for tool, given in CALENDAR_TOUR:
        jsonschema.validate(
            {"setting": "timezone"} if "settingId" in given else given, schemas[tool]
        )


def test_all_errors_of_a_call_come_at_once(workspace):
    reply = workspace.refused("events_insert", start="2027-01-12", sumary="Sync", eventLabelId="a")
    assert (reply["error_type"], reply["http_status"]) == ("validation_error", 400)
    assert reply["details"] == {
        "missing_required_fields": ["calendarId", "end"],
        "invalid_fields": [
            {"field": "start", "expected_type": "object", "received_type": "string"}
        ],
        "unknown_fields": [
            {"field": "sumary", "did_you_mean": "summary"},
            {"field": "eventLabelId", "did_you_mean": None},
        ],
    }


@pytest.mark.parametrize(
    ("field", "received"),
    [
        ("dateTime", "02/11/2026 9:30 AM"),
        ("dateTime", "2027-01-12T09:00:00"),
        ("dateTime", "2027-02-30T09:00:00Z"),
        ("date", "2027-01-12T09:00:00Z"),
        ("timeZone", "W. Europe Standard Time"),
        ("timeZone", "Mars/Olympus"),
    ],
)
def test_a_time_that_is_unclear_is_never_taken_for_utc(workspace, field, received):
    start = {field: received} if field != "timeZone" else {**MORNING["start"], field: received}
    reply = workspace.refused(
        "events_insert", calendarId="primary", start=start, end=MORNING["end"]
    )
    assert reply["error_type"] == "format_error"
    assert (reply["details"]["field"], reply["details"]["received"]) == (f"start.{field}", received)
    assert "such as" in reply["details"]["expected_format"]


@pytest.mark.parametrize(
    ("tool", "arguments", "field"),
    [
        ("events_insert", {"start": AFTERNOON["start"], "end": MORNING["end"]}, "end"),
        ("events_insert", {"start": {"date": "2027-01-12"}, "end": {"date": "2027-01-12"}}, "end"),
        ("events_insert", {"start": {"date": "2027-01-12"}, "end": MORNING["end"]}, "end"),
        ("events_insert", {"start": {}, "end": MORNING["end"]}, "start"),
        ("events_list", {"timeMin": "2027-01-12T09:00:00"}, "timeMin"),
        ("events_list", {"timeMin": RANGE["timeMax"], "timeMax": RANGE["timeMin"]}, "timeMax"),
        ("events_list", {"orderBy": "startTime"}, "orderBy"),
        ("events_watch", {"id": "one", **WATCH, "address": "hooks.example"}, "address"),
    ],
)
def test_a_refusal_names_the_field(workspace, tool, arguments, field):
    reply = workspace.refused(tool, calendarId="primary", **arguments)
    assert (reply["http_status"], reply["details"]["field"]) == (400, field)


def test_the_directory_finds_by_any_words_without_case_or_accents(workspace):
    def found(**query):
        return [each["id"] for each in workspace.do("directory_search", **query)["items"]]

    assert found(query="NUNEZ director") == [ANA]
    assert found(query="lind") == [BO, "cy@acme.example"]
    assert found(query="north", kind="room") == [OAK]
    assert found(query="plans owner") == [OWNED["calendarId"]]
    assert len(found()) == 5 + 1 + 2 + 5
    me = workspace.do("directory_get", email=ME)
    assert (me["manager"], me["teams"], me["timeZone"]) == (ANA, [TEAM], "UTC")
    hours = workspace.do("directory_get", email=BO)["workingHours"]
    assert hours == [{"start": "09:00", "end": "17:00", "weekdays": []}]
