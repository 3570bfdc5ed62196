"""Converts protobuf messages to and from plain data, by field name.

`json_format` would do, but it is five to ten times slower and writes protobuf's JSON, not ours.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import itemgetter
from typing import Any, TypeVar

from google.protobuf.message import Message

M = TypeVar("M", bound=Message)
_Convert = Callable[[Any], Any]

_BLOCK = "slotproof.v1.Block"
# Each wraps a list, so that an empty one differs from none. As data it is just the list.
_LISTS = ("slotproof.v1.ReminderList", "slotproof.v1.RecurrenceList")
_TIMESTAMP = "google.protobuf.Timestamp"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Iterating over a repeated field ends in an exception, which costs more than most lists.
_AS_LIST = itemgetter(slice(None))


def to_data(message: Message) -> dict[str, Any]:
    """A message's fields. Those that are unset, if they can be, are left out."""
    data, has = {}, message.HasField
    for name, has_presence, convert in _readers(message.DESCRIPTOR):
        if has_presence and not has(name):
            continue
        value = getattr(message, name)
        if convert is None or (value := convert(value)) is not None:
            data[name] = value
    return data


def has_more_entries(message: Message, most: int) -> bool:
    """In all of its lists together. An empty entry takes two bytes, and far more as data."""
    waiting = [message]
    while waiting and most >= 0:
        holder = waiting.pop()
        for field, value in holder.ListFields():
            most -= len(value) if field.is_repeated else 0
            if most >= 0 and _may_hold_lists(field.message_type):
                waiting += value if field.is_repeated else [value]
    return most < 0


@cache
def _may_hold_lists(descriptor: Any) -> bool:
    fields = descriptor.fields if descriptor else ()
    return any(field.is_repeated or _may_hold_lists(field.message_type) for field in fields)


def from_data(message_type: type[M], data: Mapping[str, Any]) -> M:
    """A message from the entries of `data` that it has fields for."""
    return message_type(**_arguments(message_type.DESCRIPTOR, data))


def _arguments(descriptor: Any, data: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value if convert is None else convert(value)
        for name, convert in _writers(descriptor)
        if (value := data.get(name)) is not None
    }


@cache
def _readers(descriptor: Any) -> list[tuple[str, bool, _Convert | None]]:
    return [(field.name, field.has_presence, _reader(field)) for field in descriptor.fields]


@cache
def _writers(descriptor: Any) -> list[tuple[str, _Convert | None]]:
    return [(field.name, _writer(field)) for field in descriptor.fields]


def _reader(field: Any) -> _Convert | None:
    if field.enum_type is not None:
        names = {number: name for name, number in _enum_numbers(field.enum_type).items()}
        # An unknown number stays a number, for validation to refuse.
        return _each(field, lambda number: names.get(number, number) if number else None)
    if field.message_type is None:
        return _AS_LIST if field.is_repeated else None
    if field.message_type.GetOptions().map_entry:
        return lambda entries: dict(sorted(entries.items()))
    if field.message_type.full_name == _BLOCK:
        return _each(field, lambda block: (block.start_slot, block.end_slot))
    if field.message_type.full_name == _TIMESTAMP:
        return _each(field, _instant)
    if field.message_type.full_name in _LISTS:
        return lambda wrapper: to_data(wrapper)["items"]
    return _each(field, to_data)


def _writer(field: Any) -> _Convert | None:
    if field.enum_type is not None:
        return _each(field, _enum_numbers(field.enum_type).__getitem__)
    inner = field.message_type
    if inner is None or inner.GetOptions().map_entry:
        return None
    if inner.full_name == _BLOCK:
        return _each(field, lambda pair: {"start_slot": pair[0], "end_slot": pair[1]})
    if inner.full_name == _TIMESTAMP:
        return _each(field, lambda instant: {"seconds": int(instant.timestamp())})
    if inner.full_name in _LISTS:
        return lambda items: _arguments(inner, {"items": items})
    return _each(field, lambda data: _arguments(inner, data))


def _instant(timestamp: Any) -> datetime | str:
    """What no datetime can hold is passed on as text, for validation to refuse."""
    if timestamp.nanos or not 0 <= timestamp.seconds < 10**11:
        return f"{timestamp.seconds} seconds and {timestamp.nanos} nanoseconds"
    return _EPOCH + timedelta(seconds=timestamp.seconds)


def _each(field: Any, convert: _Convert) -> _Convert:
    return (lambda values: list(map(convert, values[:]))) if field.is_repeated else convert


def _enum_numbers(enum: Any) -> dict[str, int]:
    """Our JSON drops an enum value's prefix, and keeps capitals only for a solver's status."""
    prefix = re.sub(r"(?<!^)(?=[A-Z])", "_", enum.name).upper() + "_"
    spell = str if enum.name == "SolveStatus" else str.lower
    return {spell(value.name.removeprefix(prefix)): value.number for value in enum.values}
