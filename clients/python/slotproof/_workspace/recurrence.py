"""When a series occurs. It keeps its zone's clock, and its start always counts as the first."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from slotproof._calendars.components import Property
from slotproof._calendars.expansion import repetitions
from slotproof._calendars.limits import STEPS_PER_ITEM, Budget, CalendarError
from slotproof._calendars.rules import Rule, parse_rule
from slotproof._calendars.values import Moment, parse_moment
from slotproof._models.workspace_events import Event, split_occurrence_id
from slotproof._text import quoted
from slotproof._zones import zone_named, zone_names

# As in Google Calendar, a series stops after this many occurrences.
MAX_OCCURRENCES = 730
_FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
_TIME_PARTS = ("BYHOUR", "BYMINUTE", "BYSECOND")
# An occurrence that starts by then also ends within the years that an instant may have.
_LAST_WALL = datetime.fromisoformat("2198-12-01")
# Enough for 730 occurrences of any rule that matches in most of its periods.
_MAX_STEPS = 30_000
_STRETCH = timedelta(days=120)
# A step takes about this many times longer if it must work out a day's place in its month.
_DATED_STEP = 3


class RecurrenceError(ValueError):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.problem = problem
        # The position in the list of lines, from 0.
        self.line = line


class _Lines(NamedTuple):
    rules: list[Rule]
    excluding_rules: list[Rule]
    dates: set[datetime]
    excluded_dates: set[datetime]


class Survey(NamedTuple):
    """What it takes to work a series out to its end."""

    steps: int
    # The line of a rule that was meant to repeat, if the series has nothing but its start.
    barren_line: int | None


class Series:
    """The starts of a series, in UTC. An all-day one's are its dates at midnight UTC.

    They are worked out as far as they are asked for, and kept. The work is bounded by the rules
    alone, so no answer depends on what was asked before.
    """

    def __init__(self, lines: tuple[str, ...], first: datetime, zone: tzinfo, all_day: bool):
        self.characters = sum(map(len, lines))
        self._zone, self._all_day = zone, all_day
        self._wall = first.astimezone(zone).replace(tzinfo=None, fold=0)
        self._lines = _Lines([], [], {first}, set())
        for number, line in enumerate(lines):
            try:
                self._read(_property(line, number))
            except CalendarError as error:
                raise RecurrenceError(error.problem, number) from None
        self._first = first
        self._starts: list[datetime] = []
        self._known_until: datetime | None = None
        self._complete = False

    def between(self, first: datetime, last: datetime) -> list[datetime]:
        """The starts from `first` to `last`, both included."""
        if not self._complete and (self._known_until is None or last > self._known_until):
            self._extend(max(last, self._first))
        starts = self._starts
        return starts[bisect_left(starts, first) : bisect_right(starts, last)]

    def each_between(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """The same, worked out only as far as they are read."""
        while first <= last:
            reach = max(first, self._first) + _STRETCH
            stop = last if self._complete else min(last, max(reach, self._known_until or reach))
            yield from self.between(first, stop)
            first = stop + timedelta(seconds=1)

    @cached_property
    def survey(self) -> Survey:
        """Always a pass of its own, so that it does not depend on what was asked before."""
        steps, starts = self._work_out(_LAST_WALL)
        open_ended = (r.line for r in self._lines.rules if r.count != 1 and r.until is None)
        steps = self.characters + max(steps, STEPS_PER_ITEM * starts)
        return Survey(steps, next(open_ended, None) if starts == 1 else None)

    def _extend(self, needed: datetime) -> None:
        # Doubling keeps the total work within twice that of the last pass.
        reach = 2 * (needed - self._first) + _STRETCH
        self._work_out(self._wall + min(reach, _LAST_WALL - self._wall))

    def _work_out(self, last: datetime) -> tuple[int, int]:
        """Gives the steps taken, and the number of starts before any is excluded."""
        lines = self._lines
        starts, excluded = set(lines.dates), set(lines.excluded_dates)
        rules = [(rule, starts) for rule in lines.rules]
        rules += [(rule, excluded) for rule in lines.excluding_rules]
        steps, ended = 0, []
        for rule, found in rules:
            budget = Budget(_MAX_STEPS // len(rules))
            ended.append(self._repeat(rule, last, found, found is starts, budget))
            steps += budget.steps * (_DATED_STEP if _needs_dates(rule) else 1)
        # An excluded start still counts towards the limit, so cancelling one adds none at the end.
        kept = sorted(starts)[:MAX_OCCURRENCES]
        self._starts = [start for start in kept if start not in excluded]
        self._known_until = self._instant(last)
        self._complete = all(ended) or last == _LAST_WALL
        return steps, len(starts)

    def _repeat(
        self, rule: Rule, last: datetime, found: set[datetime], counts_first: bool, budget: Budget
    ) -> bool:
        """Adds a rule's starts up to `last`, and says whether it has no more."""
        until = self._until(rule)
        end = until.replace(tzinfo=None) + timedelta(days=1) if until else _LAST_WALL
        left = min(rule.count or MAX_OCCURRENCES, MAX_OCCURRENCES) - counts_first
        try:
            for wall in repetitions(rule, self._wall, self._wall, min(last, end), budget):
                start = self._instant(wall)
                if not left or (until and start > until):
                    return True
                if not (counts_first and wall == self._wall):
                    found.add(start)
                    left -= 1
        except CalendarError:
            # A rule that has spent its steps is taken to have ended.
            return True
        return not left or end <= last

    def _until(self, rule: Rule) -> datetime | None:
        if rule.until is None or rule.until.wall > _LAST_WALL:
            return None
        wall = max(rule.until.wall, self._wall - timedelta(days=2))
        if rule.until.is_date:
            return self._instant(datetime.combine(wall, time(23, 59, 59)))
        return wall.replace(tzinfo=UTC) if rule.until.clock else self._instant(wall)

    def _instant(self, wall: datetime) -> datetime:
        return wall.replace(tzinfo=self._zone).astimezone(UTC)

    def _read(self, line: Property) -> None:
        if line.name in ("RRULE", "EXRULE"):
            rules = self._lines.rules if line.name == "RRULE" else self._lines.excluding_rules
            rules.append(self._rule(line))
        else:
            dates = self._lines.dates if line.name == "RDATE" else self._lines.excluded_dates
            dates.update(self._date(text, line) for text in line.value.split(","))

    def _rule(self, line: Property) -> Rule:
        rule = parse_rule(line, Moment(self._wall, None, self._all_day))
        if rule.frequency not in _FREQUENCIES:
            raise line.error(f"cannot have FREQ={rule.frequency}; use {', '.join(_FREQUENCIES)}")
        if rule.count and rule.until:
            raise line.error("has both COUNT and UNTIL; keep one")
        for name in _TIME_PARTS:
            if len(rule.lists.get(name, ())) > 1:
                raise line.error(f"repeats more than once a day by {name}; make several series")
        return rule

    def _date(self, text: str, line: Property) -> datetime:
        moment = parse_moment(text, line)
        if moment.is_date != self._all_day:
            form = "20270315" if self._all_day else "20270315T140000Z"
            raise line.error(f"has {quoted(text)}, unlike the event's start; write it like {form}")
        if not (moment.wall.year > 1971 and moment.wall <= _LAST_WALL):
            raise line.error(f"has {quoted(text)}; give a year from 1972 to {_LAST_WALL.year - 1}")
        zone = self._zone
        if (name := line.parameters.get("TZID")) is not None:
            if name not in zone_names():
                raise line.error(f'has the unknown zone {quoted(name)}; write "Europe/Madrid"')
            zone = zone_named(name)
        in_utc = moment.clock or self._all_day
        return moment.wall.replace(tzinfo=UTC if in_utc else zone).astimezone(UTC)


def _needs_dates(rule: Rule) -> bool:
    """One weekday of a month or a year needs them for only a seventh of its days."""
    return bool(rule.lists) or (rule.frequency in ("MONTHLY", "YEARLY") and len(rule.weekdays) != 1)


def _property(line: str, number: int) -> Property:
    head, colon, value = line.strip().partition(":")
    name, *rest = head.split(";")
    if not colon or name.upper() not in ("RRULE", "EXRULE", "RDATE", "EXDATE"):
        problem = "does not start with RRULE:, EXRULE:, RDATE: or EXDATE:"
        raise CalendarError(f'{quoted(line)} {problem}; write it like "RRULE:FREQ=WEEKLY;COUNT=4"')
    parts = (parameter.partition("=") for parameter in rest)
    parameters = {key.upper(): text.strip('"') for key, _, text in parts}
    if unknown := sorted(parameters.keys() - {"TZID", "VALUE"}):
        raise CalendarError(f"{name} cannot have the parameter {quoted(unknown[0])}; remove it")
    return Property(name.upper(), parameters, value, number)


def midnight(day: date, zone: tzinfo = UTC) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def nominal_range(event: Event) -> tuple[datetime, datetime]:
    """An event's start and end, where an all-day one's are at midnight UTC."""
    if event.start_time and event.end_time:
        return event.start_time, event.end_time
    assert event.start_date
    assert event.end_date
    return midnight(event.start_date), midnight(event.end_date)


def series_of(event: Event) -> Series:
    """Raises RecurrenceError, which a validated event never does."""
    zone = event.time_zone if event.start_time else None
    return _series(event.recurrence, nominal_range(event)[0], zone)


# Room for about 2,000 plain series, and for fewer that have long lists of dates.
@cached(LRUCache(2_000_000, lambda series: 1_000 + 2 * series.characters), lock=Lock())
def _series(lines: tuple[str, ...], first: datetime, zone: str | None) -> Series:
    return Series(lines, first, zone_named(zone) if zone else UTC, all_day=zone is None)


def occurrence_id(series: Event, start: datetime) -> str:
    stamp = start.isoformat()[:19].replace("-", "").replace(":", "")
    return f"{series.event_id}_{stamp}Z" if series.start_time else f"{series.event_id}_{stamp[:8]}"


def start_in_id(event_id: str) -> datetime | None:
    """The original start that the id of an occurrence names."""
    with suppress(ValueError):
        if parts := split_occurrence_id(event_id):
            return datetime.fromisoformat(parts[1]).replace(tzinfo=UTC)
    return None


def original_start(series: Event, event_id: str) -> datetime | None:
    """The same, if the series has that occurrence."""
    start = start_in_id(event_id)
    if start and series.recurrence and occurrence_id(series, start) == event_id:
        return start if series_of(series).between(start, start) else None
    return None


def occurrence_of(series: Event, start: datetime) -> Event:
    """An occurrence that nobody has changed."""
    first, end = nominal_range(series)
    fields: dict[str, object] = {"event_id": occurrence_id(series, start), "recurrence": ()}
    if series.start_time:
        fields |= {"start_time": start, "end_time": start + (end - first)}
    else:
        fields |= {"start_date": start.date(), "end_date": (start + (end - first)).date()}
    return series.model_copy(update=fields)
