"""Reading a phrase such as "Lunch on Friday 12:30-1:15pm". The rest of it is the title."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from slotproof_env.workspace import errors

_FORMAT = (
    "a title with a day (today, tomorrow, Friday, next Friday, March 15, 2027-03-15), a time "
    '(3pm, 15:00, 3-4pm) or both, such as "Lunch tomorrow at 1pm for 45 minutes"'
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_WEEKDAY = "|".join(_WEEKDAYS)
_MONTH = "|".join((*_MONTHS, *(month[:3] for month in _MONTHS)))
_FLAGS = re.IGNORECASE | re.ASCII
_DAY = re.compile(
    rf"\b(?:on )?(?:(?:(?:{_WEEKDAY}),? )?(?:(?P<iso>\d{{4}}-\d\d-\d\d)"
    rf"|(?P<month>{_MONTH}) (?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{{4}}))?"
    rf"|(?P<day_first>\d\d?)(?:st|nd|rd|th)? (?P<month_last>{_MONTH})(?: (?P<year_last>\d{{4}}))?)"
    rf"|(?P<near>today|tomorrow)|(?P<week>this |next )?(?P<weekday>{_WEEKDAY}))\b(?!:\d)",
    _FLAGS,
)
_CLOCK = r"(\d\d?)(?::(\d\d))? ?([ap]m)?"
_TIME = re.compile(
    rf"(?:\bat |\bfrom )?(?<![\w:]){_CLOCK}(?: ?(?:-|to|until) ?{_CLOCK})?\b", _FLAGS
)
_LENGTH = re.compile(r"\bfor (\d{1,4}(?:\.\d\d?)?) ?(h(?:ours?|rs?)?|m(?:inutes?|ins?)?)\b", _FLAGS)
# Left in the title, these would be a date, a zone or a repetition that was silently ignored.
_UNREAD = re.compile(r"\d[/.]\d+[/.]\d|\d/\d|\bevery\b|\b(?-i:UTC|GMT|[ECMP][SD]T|CES?T)\b", _FLAGS)


def read_phrase(text: str, now: datetime) -> dict[str, Any]:
    """An event's title and times, on the clock of `now`'s zone."""
    try:
        return _read(" ".join(text.split()), now)
    except (ValueError, OverflowError) as error:
        raise errors.malformed("text", text, f"is not understood ({error})", _FORMAT) from None


def _read(text: str, now: datetime) -> dict[str, Any]:
    day_match = _DAY.search(text)
    text = _without(text, day_match)
    length_match = _LENGTH.search(text)
    text = _without(text, length_match)
    # A bare number, as in "Room 4", is no time. Nor is "1:1".
    times = (match for match in _TIME.finditer(text) if any(match.group(2, 3, 5, 6)))
    time_match = next(times, None)
    title = " ".join(_without(text, time_match).split()).strip(" ,")
    if unread := _UNREAD.search(title):
        raise ValueError(f'"{unread[0]}" needs events_insert')
    day = _day(day_match, now.date()) if day_match else now.date()
    if time_match is None:
        if day_match is None or length_match:
            raise ValueError("it has no time")
        return {"summary": title, "start_date": day, "end_date": day + timedelta(days=1)}
    first, last = _clock_times(time_match)
    start = datetime.combine(day, first, now.tzinfo).astimezone(UTC)
    end = start + timedelta(hours=1)
    if last is not None:
        end_day = day + timedelta(days=last <= first)
        end = datetime.combine(end_day, last, now.tzinfo).astimezone(UTC)
    elif length_match:
        minutes = float(length_match[1]) * (60 if length_match[2][0] in "hH" else 1)
        end = start + timedelta(minutes=round(minutes))
    return {"summary": title, "start_time": start, "end_time": end}


def _without(text: str, match: re.Match[str] | None) -> str:
    return f"{text[: match.start()]} {text[match.end() :]}" if match else text


def _day(match: re.Match[str], today: date) -> date:
    if match["iso"]:
        return date.fromisoformat(match["iso"])
    if match["near"]:
        return today + timedelta(days=match["near"].lower() == "tomorrow")
    if match["weekday"]:
        ahead = _WEEKDAYS.index(match["weekday"].lower()) - today.weekday()
        week = (match["week"] or "").lower()
        return today + timedelta(days={"this ": ahead, "next ": ahead + 7}.get(week, ahead % 7))
    name = (match["month"] or match["month_last"]).lower()
    month = next(n for n, each in enumerate(_MONTHS, 1) if each.startswith(name))
    day = int(match["day"] or match["day_first"])
    has_passed = (month, day) < (today.month, today.day)
    return date(int(match["year"] or match["year_last"] or today.year + has_passed), month, day)


def _clock_times(match: re.Match[str]) -> tuple[time, time | None]:
    hour, minute, half, last_hour, last_minute, last_half = match.groups()
    if last_hour is None:
        return _clock(hour, minute, half), None
    last = _clock(last_hour, last_minute, last_half or half)
    first = _clock(hour, minute, half or last_half)
    if first > last and not half and last_half:
        # "11-1pm" starts in the morning.
        first = first.replace(hour=(first.hour + 12) % 24)
    return first, last


def _clock(hour: str, minute: str | None, half: str | None) -> time:
    if half and not 1 <= int(hour) <= 12:
        raise ValueError(f"{hour}{half} is no time")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return time(hours, int(minute or 0))
