"""Finds the times, lengths and rules in a workspace call that do not follow from the conversation.

It asks of each value whether some words name it, and shares no code with the generator's wording or
with the teacher. It does not tell which step of a request those words belong to.
"""

import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from slotproof._families.workspace.task import WorkspaceTask
from tests.harness.teachers.conversation import INSTANT, Call, Conversation, range_of, span_of

_MINUTE, _DAY, _WEEK = timedelta(minutes=1), timedelta(days=1), timedelta(weeks=1)
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_WEEKS = {0: "this week", 1: "next week", 2: "week after next"}
_ZONES = {name.rpartition("/")[2].replace("_", " "): name for name in sorted(available_timezones())}
_LONGEST_SERIES = 26


def is_chosen(task: WorkspaceTask, seen: Conversation, call: Call) -> bool:
    """Whether the request leaves the time of this write to the agent."""
    event, titles = seen.event_after(call), {e.event_id: e.summary for e in task.world.events}
    for plan in filter(None, (goal.plan for goal in task.goals)):
        planned = [*(e.summary for e in plan.book), *(titles[e.event_id] for e in plan.move)]
        if event.get("summary") in planned:
            return True
    later = task.intent and task.intent.follow_up
    if not (later and later.step.time and later.step.time.basis == "deadline"):
        return False
    assert task.script.follow_up is not None
    change, span = task.goals[task.script.follow_up.first_goal].change_event, span_of(event)
    is_told = task.script.follow_up.message in seen.user_words
    return bool(is_told and change and span and span[0] == change.start_time)


def underived(task: WorkspaceTask, seen: Conversation, call: Call) -> Iterator[str]:
    words, arguments = _Words(seen), call.arguments
    if span := span_of(arguments):
        start, end = span
        if not (words.give_start(start) or is_chosen(task, seen, call)):
            yield f"nothing gives the start {start}"
        old = span_of(seen.events.get(arguments.get("eventId", ""), {}))
        if end - start not in ([old[1] - old[0]] if old else words.lengths()):
            yield f"nothing gives the length {end - start}"
    if (bounds := range_of(call)) and not words.give_range(*bounds):
        yield f"nothing gives the range from {bounds[0]} to {bounds[1]}"
    for rule in arguments.get("recurrence", ()):
        old_rules = " ".join(
            seen.events.get(arguments.get("eventId", ""), {}).get("recurrence", ())
        )
        for part in rule.removeprefix("RRULE:").split(";"):
            if part not in old_rules and not words.give_rule(part, span and span[0].date()):
                yield f"nothing gives {part}"
    answer = arguments.get("answer", {}).get("time")
    if answer and datetime.fromisoformat(answer) not in (start for start, _ in words.events):
        yield f"no event was shown to start at {answer}"


class _Words:
    """The user's words and the policy, with the events that they may refer to."""

    def __init__(self, seen: Conversation) -> None:
        self._seen = seen
        facts = re.search(r"^## The user\n(.*)\nIt is now \w+ (\S+)\.$", seen.prompt, re.M)
        assert facts is not None
        self._zone = ZoneInfo(json.loads(facts[1])["timeZone"])
        self._today = datetime.fromisoformat(facts[2]).date()
        policy = (n["text"] for call in seen.successes("policy_get") for n in call.reply["notes"])
        self._text = "\n".join((seen.user_words, *policy))
        self._descriptions = " ".join(each.get("description", "") for each in seen.events.values())
        replies = (call.reply for call in seen.answered if call.tool.startswith("events_"))
        shown = (event for reply in replies for event in reply.get("items", [reply]))
        self.events = set(filter(None, map(span_of, shown)))

    def give_start(self, start: datetime) -> bool:
        guests = (g for event in self._seen.events.values() for g in event.get("attendees", ()))
        stated = INSTANT.findall(" ".join((self._text, *(g.get("comment", "") for g in guests))))
        if start in map(datetime.fromisoformat, stated):
            return True
        cities = re.findall(r"((?:[A-Z]\w+ )?([A-Z]\w+)) time\b", self._text)
        zones = (ZoneInfo(_ZONES[name]) for pair in cities for name in pair if name in _ZONES)
        for local in (start.astimezone(zone) for zone in (self._zone, *zones)):
            if self._name_day(local.date()) and self._name_clock(local.time()):
                return True
        shifts = self.lengths() if self._say("later|earlier|forward|back|sooner|delay") else ()
        pauses = self.lengths() if self._say("after|past") else ()
        return any(
            start in (old, end) or abs(start - old) in shifts or start - end in pauses
            for old, end in self.events
        )

    def lengths(self) -> set[timedelta]:
        text = f"{self._seen.user_words} {self._descriptions}".lower()
        for phrase, minutes in (("an hour and a half", 90), ("half[ -](an )?hour", 30)):
            text = re.sub(phrase, f"{minutes} min", text)
        for number, word in (*enumerate(_NUMBERS), (1, "an")):
            text = re.sub(rf"\b{word}(?=[ -]hour)", str(number), text)
        found = re.findall(r"\b(\d+)[ -]?(min|hour|h\b)", text)
        return {int(count) * _MINUTE * (1 if unit == "min" else 60) for count, unit in found}

    def give_range(self, start: datetime, end: datetime) -> bool:
        """It is some whole days or a meeting's time, perhaps over the weeks of a series."""
        if (start, end) in (span_of(call.arguments) for call in self._seen.answered):
            return True
        first, last = (each.astimezone(self._zone) for each in (start, end))
        if first.time() == last.time() == time():
            final = last.date() - _DAY
            ends = (final - (n - 1) * _WEEK for n in self._counts(first.date()) | {1})
            return self._opens(first.date()) and any(map(self._closes, ends))
        lengths = {_MINUTE, *self.lengths(), *(end - start for start, end in self.events)}
        # A series keeps its wall clock, so its last week may be an hour off.
        rest, is_series = (end - start + _DAY) % _WEEK - _DAY, end - start > _DAY
        drifts = (-60, 0, 60) if is_series and self._say("week|fortnight") else (0,)
        return self.give_start(start) and any(rest + n * _MINUTE in lengths for n in drifts)

    def give_rule(self, part: str, first: date | None) -> bool:
        name, _, value = part.partition("=")
        is_fortnightly = self._say("(two|other|second|2) weeks?|fortnight")
        if name == "UNTIL":
            until = datetime.strptime(value, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
            return until + timedelta(seconds=1) in (start for start, _ in self.events)
        if name == "COUNT":
            return first is not None and int(value) in self._counts(first)
        return {
            "FREQ=WEEKLY": self._say("week|fortnight"),
            "INTERVAL=1": self._say("(every|a|each) week|weekly"),
            "INTERVAL=2": is_fortnightly,
        }.get(part, False)

    def _counts(self, first: date) -> set[int]:
        """The numbers of meetings or weeks that are stated, or that a series' last week implies."""
        counts = set()
        for n in range(2, _LONGEST_SERIES):
            number = "|".join((str(n), *_NUMBERS[n : n + 1]))
            monday = first - first.weekday() * _DAY + (n - 1) * _WEEK
            is_last = self._say("week of") and self._name_date(monday)
            if is_last or self._say(rf"\b({number}) (times|meetings|sessions|weeks|in total)"):
                counts.add(n)
        return counts

    def _opens(self, day: date) -> bool:
        is_monday, is_first = day.weekday() == 0, day.day == 1
        whole = (is_monday and self._name_week(day)) or (is_first and self._name_month(day))
        return whole or self._name_day(day)

    def _closes(self, day: date) -> bool:
        ends_week, ends_month = day.weekday() in (4, 6), (day + _DAY).day == 1
        whole = (ends_week and self._name_week(day)) or (ends_month and self._name_month(day))
        return whole or self._name_day(day) or self._say(f"{day + _DAY}T00:00:00")

    def _name_month(self, day: date) -> bool:
        ahead = (day.year - self._today.year) * 12 + day.month - self._today.month
        return ahead == 1 and self._say("next month")

    def _name_week(self, day: date) -> bool:
        monday = day - day.weekday() * _DAY
        if self._say(_WEEKS.get(self._weeks_ahead(day), "$^")):
            return True
        if self._say("week (of|starting|beginning)") and self._name_date(monday):
            return True
        days = (monday + n * _DAY for n in range(7))
        return self._say("(same|that) week") and any(map(self._name_day, days))

    def _name_day(self, day: date) -> bool:
        weekday, ahead = f"{day:%a}[a-z]*", self._weeks_ahead(day)
        forms = {1: ["(?<!after )tomorrow"], 2: ["after tomorrow"]}.get(
            (day - self._today).days, []
        )
        if ahead in _WEEKS:
            forms.append(rf"\b{weekday}( (to|and|or) \w+)? (of )?(the )?{_WEEKS[ahead]}")
        if ahead in (0, 1):
            forms.append(rf"{_WEEKS[ahead][:4]} (\w+ (to|and|or) )?{weekday}")
        # A series' list gives its weekdays.
        if self._say("weekly|recurring") and f"{day:%A}" in self._descriptions:
            forms += _WEEKS.get(ahead, "$^"), f"week of {day - day.weekday() * _DAY}"
        if self._name_month(day):
            nth = ("first", "second", "third", "fourth", "last")[(day.day - 1) // 7]
            nth += "|last" * ((day + _WEEK).month != day.month)
            forms.append(f"({nth}) {weekday} of next month")
        if ahead == 1:
            forms.append(rf"\b{day.day}(st|nd|rd|th)\b")
        return self._name_date(day) or any(map(self._say, forms))

    def _name_date(self, day: date) -> bool:
        number, month = rf"\b{day.day}(st|nd|rd|th)?\b", f"{day:%b}"
        return self._say(rf"{day}|{number} ((to|and|or) \d+ |of )?{month}|{month}[a-z]* {number}")

    def _name_clock(self, clock: time) -> bool:
        hour, half = (clock.hour - 1) % 12 + 1, "am" if clock.hour < 12 else "pm"
        forms = [f"{clock:%H:%M}", f"{hour}:{clock:%M} ?{half}"]
        part = "morning" if half == "am" else "(afternoon|evening)"
        if clock.minute == 0:
            forms += f"{hour}{half}", f"(?<!past ){hour} in the {part}", *["noon"] * (hour == 12)
        elif clock.minute == 30:
            forms.append(f"half past {hour} in the {part}")
        return any(self._say(rf"(?<![\w:]){form}") for form in forms)

    def _weeks_ahead(self, day: date) -> int:
        return (day - self._today + self._today.weekday() * _DAY) // _WEEK

    def _say(self, pattern: str) -> bool:
        return re.search(pattern, self._text, re.IGNORECASE) is not None
