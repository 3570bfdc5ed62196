"""Puts days, times and durations into words."""

from datetime import date

from slotproof._families.workspace.intent import DayDescription
from slotproof._text import counted
from slotproof_oracle.families.workspace.generator.world import WEEK, monday_of

# Not from strftime, whose names follow the machine's locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", -1: "last"}
_DURATIONS = {30: "half an hour", 60: "an hour", 90: "an hour and a half", 120: "two hours"}
CLOCK_STYLES = ("24-hour", "short", "long")
GRIDS = {15: "at a multiple of 15 minutes past the hour", 30: "on the hour or the half hour"}


def day_name(words: DayDescription, today: date) -> str:
    """As a noun: "tomorrow", "the second Tuesday of next month"."""
    weekday = _WEEKDAYS[words.weekday - 1] if words.weekday else None
    if words.date:
        return f"{_WEEKDAYS[words.date.weekday()]} {_date(words.date)}"
    if words.unit == "day":
        return "tomorrow" if words.ahead == 1 else "the day after tomorrow"
    if words.unit == "month":
        if words.ordinal is None:
            return "next month"
        return f"the {_ORDINALS[words.ordinal]} {weekday} of next month"
    if words.ahead < 2:
        return f"{'next' if words.ahead else 'this'} {weekday or 'week'}"
    week = "the week after next"
    if words.ahead > 2:
        week = f"the week of {_date(monday_of(today) + words.ahead * WEEK)}"
    return f"{weekday} of {week}" if weekday else week


def on_day(words: DayDescription, today: date) -> str:
    """As an adverb: "tomorrow", "on Tuesday 5 March"."""
    name = day_name(words, today)
    if words.unit == "day" or name.startswith(("this", "next")):
        return name
    return f"{'on' if words.weekday or words.date else 'during'} {name}"


def clock(text: str, style: str) -> str:
    hour, minute = map(int, text.split(":"))
    if style == "24-hour":
        return text
    if (hour, minute) == (12, 0):
        return "noon"
    shown, half = (hour - 1) % 12 + 1, "am" if hour < 12 else "pm"
    if style == "short":
        return f"{shown}:{minute:02}{half}" if minute else f"{shown}{half}"
    return f"{shown}:{minute:02} {half.upper()}"


def duration(minutes: int) -> str:
    return _DURATIONS.get(minutes) or (
        f"{minutes} minutes" if minutes % 60 else counted(minutes // 60, "hour")
    )


def _date(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month - 1]}"
