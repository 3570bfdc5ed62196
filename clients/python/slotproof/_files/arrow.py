"""Restores a task that has been through Apache Arrow, as in `datasets` or Parquet.

Arrow drops the offsets of times and fills missing fields with null, and `datasets` changes the last
bit of some numbers. Undoing that is a guess, so it counts only if it gives the line's own digest.
"""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from slotproof._families.registry import Task
from slotproof._models.times import reading_arrow_times
from slotproof._wire.tasks import digest_of, encode_task

_DIGITS = 12


def restored(model: type[Task], data: dict[str, Any], digest: object) -> Task | None:
    for drop_nulls, rounded in ((False, False), (True, False), (False, True), (True, True)):
        with suppress(ValidationError), reading_arrow_times():
            task = model.model_validate(_undone(data, drop_nulls, rounded))
            if digest_of(encode_task(task)) == digest:
                return task
    return None


def has_long_numbers(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_long_numbers, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and value != round(value, _DIGITS)


def _undone(value: object, drop_nulls: bool, rounded: bool) -> object:
    if isinstance(value, dict):
        kept = (item for item in value.items() if item[1] is not None or not drop_nulls)
        return {name: _undone(inner, drop_nulls, rounded) for name, inner in kept}
    if isinstance(value, list):
        return [_undone(inner, drop_nulls, rounded) for inner in value]
    return round(value, _DIGITS) if rounded and isinstance(value, float) else value
