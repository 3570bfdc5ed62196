"""Turns Google's description of the Calendar API into strict JSON Schemas."""

import json
import re
from functools import cache

import jsonschema

from tests.support.reference_data import shared_path

_ENVELOPE = {"ok", "tool", "remaining_turns", "tool_calls_remaining"}
_PATTERNS = {
    "date-time": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$",
    "date": r"^\d{4}-\d\d-\d\d$",
}


def resource_in(reply):
    return {name: value for name, value in reply.items() if name not in _ENVELOPE}


@cache
def _description():
    return json.loads(shared_path("data/google_calendar/calendar.v3.json").read_text())


@cache
def google(tool):
    """The method that a tool imitates, with the names of all that it takes under "fields"."""
    name = "calendar_list_list" if tool == "calendars_list" else tool
    name = name.replace("calendar_list", "calendarList").replace("quick_add", "quickAdd")
    resource, verb = name.split("_")
    method = _description()["resources"][resource]["methods"][verb]
    body = _description()["schemas"].get(method.get("request", {}).get("$ref"), {})
    return method | {"fields": [*method.get("parameters", {}), *body.get("properties", {})]}


@cache
def validator_for(tool):
    nothing = {"type": "object", "properties": {}}
    return jsonschema.Draft202012Validator(_strict(google(tool).get("response", nothing)))


def _strict(schema):
    schema = _description()["schemas"].get(schema.get("$ref"), schema)
    if schema["type"] == "any":
        return {}
    strict = {"type": schema["type"]}
    if pattern := _PATTERNS.get(schema.get("format")):
        strict["pattern"] = pattern
    if schema.get("default", "").startswith(("calendar#", "api#")):
        strict["const"] = schema["default"]
    # The description lists a field's values only in its prose.
    choices = schema.get("description", "").partition("Possible values are:")[2]
    if strict["type"] == "string" and (values := re.findall(r'- "(\w+)"', choices)):
        strict["enum"] = values
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    if "properties" in schema:
        strict["properties"] = {name: _strict(s) for name, s in schema["properties"].items()}
        strict["additionalProperties"] = False
    elif "additionalProperties" in schema:
        strict["additionalProperties"] = _strict(schema["additionalProperties"])
    return strict
