"""Defines fields for instants, dates, wall-clock times and zones. None assumes UTC."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from slotproof._models.base import refusal
from slotproof._text import quoted
from slotproof._zones import zone_advice, zone_names

_YEARS = range(1971, 2200)
_INSTANT = re.compile(
    r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(?::\d\d)?)(\.\d{1,9})?([Zz]|[+-]\d\d:[0-5]\d)?", re.ASCII
)
_INSTANT_EXAMPLE = 'write it like "2027-03-15T14:00:00Z" or "2027-03-15T09:00:00-05:00"'
_FROM_ARROW = ContextVar("from_arrow", default=False)


@contextmanager
def reading_arrow_times() -> Iterator[None]:
    """Only for a caller that checks the result by other means, since this does assume UTC."""
    token = _FROM_ARROW.set(True)
    try:
        yield
    finally:
        _FROM_ARROW.reset(token)


def _arrow_time(value: object) -> object:
    """Arrow keeps a time or a date in UTC with no offset, and its JSON counts milliseconds."""
    with suppress(ValueError, OverflowError, OSError):
        if type(value) is int:
            return datetime.fromtimestamp(value / 1000, UTC)
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return value


def format_instant(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _instant(value: object) -> datetime:
    value = _arrow_time(value) if _FROM_ARROW.get() else value
    moment, fraction = value, ""
    if isinstance(value, str) and (match := _INSTANT.fullmatch(value.strip())):
        fraction = match[2] or ""
        try:
            moment = datetime.fromisoformat((match[1] + (match[3] or "")).upper())
        except ValueError as error:
            raise refusal(
                f"{quoted(value)} is no real time ({error}); {_INSTANT_EXAMPLE}"
            ) from None
    shown = value.isoformat() if isinstance(value, datetime) else value
    if not isinstance(moment, datetime):
        raise refusal(f"{quoted(shown)} is not an RFC 3339 time; {_INSTANT_EXAMPLE}")
    if moment.utcoffset() is None:
        raise refusal(f"{quoted(shown)} has no UTC offset; {_INSTANT_EXAMPLE}")
    if moment.microsecond or fraction.strip(".0"):
        raise refusal(f"{quoted(shown)} has a fraction of a second; round it")
    if moment.year not in _YEARS or moment.astimezone(UTC).year not in _YEARS:
        raise refusal(f"{quoted(shown)} is outside the years {_YEARS[0]} to {_YEARS[-1]}")
    return moment.astimezone(UTC)


def _date(value: object) -> date:
    if _FROM_ARROW.get() and isinstance(moment := _arrow_time(value), datetime):
        value = moment.date()
    text = value.isoformat() if isinstance(value, date) else value
    if isinstance(text, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            if (day := date.fromisoformat(text)).year in _YEARS:
                return day
    years = f"from {_YEARS[0]} to {_YEARS[-1]}"
    raise refusal(f'{quoted(text)} is not a date {years}; write it like "2027-03-15"')


def _wall_clock(value: object) -> str:
    pattern = r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?|(24):(00)(?::00)?"
    if not isinstance(value, str) or not (match := re.fullmatch(pattern, value.strip(), re.ASCII)):
        raise refusal(f'{quoted(value)} is not a time from 00:00 to 24:00; write it like "09:30"')
    hour, minute = filter(None, match.groups())
    return f"{hour:0>2}:{minute}"


def _zone(value: object) -> str:
    if isinstance(value, str) and value in zone_names():
        return value
    advice = zone_advice(value if isinstance(value, str) else quoted(value))
    raise refusal(f"{quoted(value)} is not an IANA time zone; {advice}")


# Always in UTC and in whole seconds.
Instant = Annotated[
    datetime,
    PlainValidator(_instant),
    PlainSerializer(format_instant, when_used="json"),
    WithJsonSchema({"type": "string"}),
]
Date = Annotated[
    date, PlainValidator(_date), PlainSerializer(date.isoformat), WithJsonSchema({"type": "string"})
]
# Always HH:MM.
WallClock = Annotated[str, PlainValidator(_wall_clock, json_schema_input_type=str)]
ZoneName = Annotated[str, PlainValidator(_zone, json_schema_input_type=str)]
