"""Converts the meeting family's half-hour slots, counted from 00:00 UTC of day 0."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache

SLOT_MINUTES = 30
SLOTS_PER_HOUR = 2
SLOTS_PER_DAY = 48

DAY_ZERO = date(2026, 1, 5)
# strftime would follow the locale.
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TWO_INTEGERS = re.compile(r"([+-]?[0-9]{1,9}) *: *([+-]?[0-9]{1,9})")


@lru_cache(maxsize=128)
def parse_start(text: str) -> int:
    """The minute of the day at which `text` starts. The ValueError completes "The time ..."."""
    match = _TWO_INTEGERS.fullmatch(text.strip())
    if not match:
        raise ValueError("is not an hour and a minute with a colon between them")
    hour, minute = int(match[1]), int(match[2])
    if not 0 <= hour <= 23:
        raise ValueError("has an hour outside 0 to 23")
    if minute not in (0, SLOT_MINUTES):
        raise ValueError("is not on the hour or half hour")
    return 60 * hour + minute


@lru_cache(maxsize=256)
def clock(minute: int) -> str:
    """HH:MM, not wrapped at midnight, so that an end can be 24:00."""
    return f"{minute // 60:02d}:{minute % 60:02d}"


@lru_cache(maxsize=1024)
def day_label(day: int) -> str:
    if day < 0:
        return f"Day {day}"
    when = DAY_ZERO + timedelta(day)
    return f"Day {day} ({_WEEKDAYS[when.weekday()]} {_MONTHS[when.month - 1]} {when.day:02d})"


@lru_cache(maxsize=8_192)
def describe_block(start: int, end: int) -> str:
    """A range of slots in words, such as `Day 1 (Tue Jan 06) 09:00-10:30 UTC`."""
    day, first = divmod(start, SLOTS_PER_DAY)
    opening = f"{day_label(day)} {clock(first * SLOT_MINUTES)}"
    last_day = max(day, (end - 1) // SLOTS_PER_DAY)
    closing = clock((end - last_day * SLOTS_PER_DAY) * SLOT_MINUTES)
    if last_day == day:
        return f"{opening}-{closing} UTC"
    return f"{opening} to {day_label(last_day)} {closing} UTC"


def merge_blocks(blocks: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sorted blocks, with those that overlap or touch joined. No window's score changes."""
    merged: list[tuple[int, int]] = []
    for begin, end in sorted(blocks):
        if merged and begin <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((begin, end))
    return merged
