"""Defines the types that the tools' arguments share, and abridges their schemas for listing."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    model_validator,
)
from pydantic.alias_generators import to_camel

from slotproof._families.workspace.events import MAX_REMINDERS, Reminder
from slotproof._models.base import Model, Whole, refusal
from slotproof._text import quoted
from slotproof_common.workspace.state import EARLIEST, LATEST
from slotproof_env.core.tools import AtMost

_BOUND_FORMAT = 'RFC 3339 with Z or a UTC offset, such as "2026-02-11T09:30:00-05:00"'
FORMATS = {
    "dateTime": f"{_BOUND_FORMAT}, or with no offset beside a timeZone",
    "date": 'YYYY-MM-DD, such as "2026-02-11"',
    "timeZone": 'an IANA zone, such as "America/New_York"',
    "email": 'an address, such as "ana@example.com", which directory_search finds from a name',
    "fields": 'a selection, such as "id,start/dateTime", or for a list "items(id,start/dateTime)"',
    **dict.fromkeys(("timeMin", "timeMax", "updatedMin", "time"), _BOUND_FORMAT),
}
_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:[0-5]\d)?", re.ASCII | re.IGNORECASE
)
_UNLISTED = "unlisted"
# Marks an argument that the first version of the API refused.
ADDED = object()
MAX_PROPERTIES, _MAX_KEY, _MAX_VALUE = 300, 44, 1_024

_T = TypeVar("_T")


class Arguments(Model):
    """Uses Google's camelCase names. A null counts as absent, unless the field is clearable."""

    model_config = ConfigDict(alias_generator=to_camel)

    # Fields that only replies have. They are ignored, so that a reply can be sent back.
    read_only: ClassVar[frozenset[str]] = frozenset()
    clearable: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _without_the_ignored(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            name: value
            for name, value in data.items()
            if name not in cls.read_only and (value is not None or name in cls.clearable)
        }


# The fields that replies have around their resource, or had in stored transcripts.
ENVELOPE = frozenset(
    {"ok", "tool", "kind", "remaining_turns", "score_checks_remaining", "tool_calls_remaining"}
    | {"warning", "user_message"}
)


def parse_time(value: object) -> datetime:
    """Returns a naive time if the text has no offset. Like Google, it drops fractions."""
    if isinstance(value, str) and (match := _RFC_3339.fullmatch(value.strip())):
        with suppress(ValueError):
            return datetime.fromisoformat((match[1] + (match[2] or "")).upper())
    raise refusal(f"{quoted(value)} is not an RFC 3339 time")


def _bound(value: object) -> datetime:
    moment = parse_time(value)
    if moment.tzinfo is None:
        raise refusal(f"{quoted(value)} has no UTC offset")
    return min(max(moment, EARLIEST), LATEST).astimezone(UTC)


def unlisted() -> Any:
    """Marks a field that works, but is too seldom needed to spend the model's context on."""
    return Field(json_schema_extra={_UNLISTED: True})


def hint(text: str) -> Any:
    return Field(description=text)


def _properties(value: object) -> dict[str, str | None]:
    if not isinstance(value, dict) or len(value) > MAX_PROPERTIES:
        raise refusal(f"must be an object with at most {MAX_PROPERTIES} entries")
    for key, text in value.items():
        if not 0 < len(key) <= _MAX_KEY:
            raise refusal(f"has the key {quoted(key)}; give it 1 to {_MAX_KEY} characters")
        if isinstance(text, dict | list) or len(str(text)) > _MAX_VALUE:
            raise refusal(f"must have a text of at most {_MAX_VALUE:,} characters at {quoted(key)}")
    # Like Google, it takes a number or a boolean as its text.
    return {k: v if isinstance(v, str | None) else json.dumps(v) for k, v in value.items()}


def as_extra(value: Any) -> str | None:
    """The form in which a part of a resource is kept. Equal parts give equal texts."""
    if isinstance(value, Model):
        value = value.model_dump(mode="json", by_alias=True, exclude_none=True)
    text = json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
    return text if value else None


Added = Annotated[_T | None, unlisted(), ADDED]
Properties = Annotated[
    dict[str, str | None], PlainValidator(_properties, json_schema_input_type=dict[str, str])
]
DateTime = Annotated[datetime, PlainValidator(parse_time, json_schema_input_type=str)]
Bound = Annotated[datetime, PlainValidator(_bound, json_schema_input_type=str)]
Name = Annotated[str, StringConstraints(strict=True, strip_whitespace=True, max_length=1_100)]
CalendarName = Annotated[Name, AfterValidator(str.lower)]
Reminders = Annotated[tuple[Reminder, ...], AtMost(MAX_REMINDERS)]
PageSize = Annotated[int, Whole(1, 2_500)]
PageToken = Annotated[str, Field(strict=True, max_length=8_000)]


class NoArguments(Arguments):
    pass


class OnCalendar(Arguments):
    calendar_id: CalendarName


class Paged(Arguments):
    max_results: PageSize | None = None
    page_token: PageToken | None = None


class Synced(Paged):
    sync_token: Added[PageToken] = None


def grantee_of(arguments: Arguments) -> str | None:
    """The address, domain or "default" to which a call would give a role, even if it is refused."""
    if getattr(arguments, "role", None) in (None, "none"):
        return None
    scope = getattr(arguments, "scope", None)
    named = getattr(arguments, "rule_id", None) or (scope and (scope.value or scope.type)) or ""
    return named.strip().lower().rpartition(":")[2]


def abridged(schema: dict[str, Any]) -> dict[str, Any]:
    """Keeps only types, choices and hints. A limit is explained by the error that it raises."""
    schema = schema.get("anyOf", [{}])[0] | schema
    short = {key: schema[key] for key in ("type", "enum", "required") if key in schema}
    if "const" in schema:
        short["enum"] = [schema["const"]]
    if "description" in schema:
        short["description"] = schema["description"]
    if "items" in schema:
        short["items"] = abridged(schema["items"])
    if "properties" in schema:
        fields = schema["properties"].items()
        short["properties"] = {name: abridged(f) for name, f in fields if _UNLISTED not in f}
    return short
