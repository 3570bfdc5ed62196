"""Puts days, times and lengths into words."""

from datetime import date

from slotproof._families.workspace.intent import DayDescription
from slotproof_oracle.families.workspace.generator.grammar.speaker import Phrase
from slotproof_oracle.families.workspace.generator.world import WEEK, monday_of

# Not from strftime, whose names follow the machine's locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", -1: "last"}
CLOCK_STYLES = ("24-hour", "short", "long")
_SUFFIXES = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_LENGTHS = {30: "half_hour", 60: "hour", 90: "hour_and_half"}


def day(words: DayDescription, today: date, *, short: bool = False) -> Phrase:
    """With `short`, weekdays and months have three letters."""
    letters = 3 if short else None
    if words.date:
        return _date("date", words.date, letters, WEEKDAYS[words.date.weekday()][:letters])
    weekday = WEEKDAYS[words.weekday - 1][:letters] if words.weekday else None
    if words.unit == "day":
        return Phrase("tomorrow" if words.ahead == 1 else "in_two_days")
    if words.unit == "month":
        if words.ordinal is None:
            return Phrase("next_month")
        return Phrase("nth_day", nth=ORDINALS[words.ordinal], weekday=weekday)
    if words.ahead < 2:
        which = "next" if words.ahead else "this"
        return Phrase("near_day" if weekday else "near_week", which=which, weekday=weekday)
    if words.ahead == 2:
        return Phrase("far_day" if weekday else "far_week", weekday=weekday)
    assert weekday is None
    return _date("dated_week", monday_of(today) + words.ahead * WEEK, letters)


def dated(when: date) -> str:
    """Such as "Tuesday 5 March"."""
    return f"{WEEKDAYS[when.weekday()]} {when.day} {MONTHS[when.month - 1]}"


def ordinal(number: int) -> str:
    """A day of the month, such as "22nd"."""
    return f"{number}{_SUFFIXES.get(number, 'th')}"


def clock(text: str, style: str) -> str:
    """The style is one of `CLOCK_STYLES`, or "spoken"."""
    hour, minute = map(int, text.split(":"))
    if style == "24-hour":
        return text
    if (hour, minute) == (12, 0):
        return "noon"
    shown, half = (hour - 1) % 12 + 1, "am" if hour < 12 else "pm"
    if style == "spoken" and minute in (0, 30):
        part = "morning" if hour < 12 else "afternoon" if hour < 18 else "evening"
        return f"{'half past ' if minute else ''}{shown} in the {part}"
    if style == "long":
        return f"{shown}:{minute:02} {half.upper()}"
    return f"{shown}:{minute:02}{half}" if minute else f"{shown}{half}"


def length(minutes: int) -> Phrase:
    if minutes in _LENGTHS:
        return Phrase(_LENGTHS[minutes])
    if minutes % 60:
        return Phrase("minutes", count=minutes)
    return Phrase("hours", count=minutes // 60)


def _date(rule: str, when: date, letters: int | None, weekday: str | None = None) -> Phrase:
    number = Phrase("day_number", digits=when.day, ordinal=ordinal(when.day))
    return Phrase(rule, weekday=weekday, number=number, month=MONTHS[when.month - 1][:letters])
