"""One VEVENT, checked and reduced to what decides busy time."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from slotproof._calendars.components import Component, Property
from slotproof._calendars.rules import Rule, parse_rule
from slotproof._calendars.values import (
    SECOND,
    Clock,
    Length,
    Moment,
    Span,
    parse_length,
    wall_time,
)
from slotproof._calendars.zones import FileZones
from slotproof._text import quoted

# How producers write a date where the format asks for a time.
_DATE_MARKERS = (time(0), time(23, 59, 59))


@dataclass(frozen=True, slots=True)
class Event:
    line: int
    uid: str | None
    sequence: int
    cancelled: bool
    busy: bool
    start: datetime
    clock: Clock
    all_day: bool
    length: Length
    # Whether it has a DTEND or a DURATION.
    states_length: bool
    rules: tuple[Rule, ...]
    exception_rules: tuple[Rule, ...]
    # With a length if the RDATE is a period.
    extra_dates: tuple[tuple[Moment, Length | None], ...]
    exception_dates: tuple[Moment, ...]
    # The occurrence of its series that this event replaces, and whether later ones follow it.
    replaces: Moment | None
    moves_later_ones: bool

    @property
    def span(self) -> Span:
        return self.length.span(self.start, self.clock)

    def on_own_clock(self, moment: Moment) -> datetime:
        """The start of the occurrence that `moment` refers to."""
        if moment.is_date:
            return datetime.combine(moment.wall, self.start.time())
        wall = moment.wall
        as_written = self.all_day and wall.time() in _DATE_MARKERS
        if moment.clock and moment.clock is not self.clock and not as_written:
            wall = wall_time(moment.clock.instant(wall), self.clock)
        return datetime.combine(wall, time(0)) if self.all_day else wall


class EventReader:
    """Reads the events of one VCALENDAR, whose dates and floating times are on `local`."""

    def __init__(self, calendar: Component, zones: FileZones, local: Clock) -> None:
        self._calendar, self._zones, self._local = calendar, zones, local
        self._cancels_all = calendar.keyword("METHOD") == "CANCEL"

    def event(self, source: Component) -> Event:
        cancelled = self._cancels_all or source.keyword("STATUS") == "CANCELLED"
        replaced, uid = source.one("RECURRENCE-ID"), source.one("UID")
        # A cancelled occurrence need not repeat its start.
        first = source.one("DTSTART") or (cancelled and replaced) or source.required("DTSTART")
        start = self._moment(first.value, first)
        reach = replaced.parameters.get("RANGE", "").upper() if replaced else ""
        if replaced and reach not in ("", "THISANDFUTURE"):
            raise replaced.error(f"cannot have RANGE {quoted(reach)}; only THISANDFUTURE is read")
        return Event(
            line=source.line,
            uid=uid.value if uid else None,
            sequence=_sequence(source.one("SEQUENCE")),
            cancelled=cancelled,
            busy=not cancelled and source.keyword("TRANSP") != "TRANSPARENT",
            start=start.wall,
            clock=start.clock or self._local,
            all_day=start.is_date,
            length=self._length(source, start),
            states_length=bool(source.all("DTEND") or source.all("DURATION")),
            rules=tuple(parse_rule(rule, start) for rule in source.all("RRULE")),
            exception_rules=tuple(parse_rule(rule, start) for rule in source.all("EXRULE")),
            extra_dates=tuple(
                self.period(text, dates, start.clock)
                for dates in source.all("RDATE")
                for text in _items(dates)
            ),
            exception_dates=tuple(
                self._moment(text, dates)
                for dates in source.all("EXDATE")
                for text in _items(dates)
            ),
            replaces=self._moment(replaced.value, replaced) if replaced else None,
            moves_later_ones=bool(reach),
        )

    def period(
        self, text: str, source: Property, clock: Clock | None = None
    ) -> tuple[Moment, Length | None]:
        """START, START/END or START/LENGTH. A floating one is on `clock`."""
        first, slash, rest = text.partition("/")
        start = self._moment(first, source)
        if not slash:
            return start, None
        if "P" in rest.upper():
            return start, parse_length(rest, source)
        placed = start._replace(clock=start.clock or clock)
        return start, self._between(placed, self._moment(rest, source), source)

    def _moment(self, text: str, source: Property) -> Moment:
        return self._zones.moment(self._calendar, text, source)

    def _length(self, source: Component, start: Moment) -> Length:
        length = Length(0, 0)
        if end := source.one("DTEND"):
            length = self._between(start, self._moment(end.value, end), end)
        if not any(length) and (duration := source.one("DURATION")):
            length = parse_length(duration.value, duration)
        return Length(1, 0) if start.is_date and not any(length) else length

    def _between(self, start: Moment, end: Moment, source: Property) -> Length:
        clock = start.clock or self._local
        on_wall = end.wall - start.wall
        if start.is_date and end.is_date and on_wall >= timedelta():
            return Length(on_wall.days, 0)
        seconds = (end.clock or clock).instant(end.wall) - clock.instant(start.wall)
        if seconds <= 0 and end.clock in (None, clock):
            # A start that a clock change skips is read as later, perhaps as after the end.
            seconds = on_wall // SECOND
        if seconds < 0:
            raise source.error("makes the event end before it starts; correct one of the times")
        return Length(0, seconds)


def _items(source: Property) -> list[str]:
    return [text for text in source.value.split(",") if text.strip()]


def _sequence(source: Property | None) -> int:
    if source and not re.fullmatch(r"[+-]?\d{1,20}", source.value, re.ASCII):
        raise source.error(f"must be a whole number, not {quoted(source.value)}")
    return int(source.value) if source else 0
