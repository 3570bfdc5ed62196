"""Collects the busy ranges in a file's calendars, and the faults that were safe to skip."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from slotproof._recurrence.budget import Budget, LimitError
from slotproof._recurrence.values import CalendarError, Clock
from slotproof._text import quoted
from slotproof_cli.find.components import Component
from slotproof_cli.find.events import EventReader, ParsedEvent
from slotproof_cli.find.relevance import date_may_reach, may_reach, period_may_reach
from slotproof_cli.find.series import occurrences
from slotproof_cli.find.values import Span, reporting_date_overflow
from slotproof_cli.find.zones import FileZones

_LISTS = ("RRULE", "EXRULE", "RDATE", "EXDATE", "FREEBUSY")


class BusyTime:
    """A fault is skipped if it cannot affect the range, and raised if it can."""

    def __init__(self, searched: Span, budget: Budget) -> None:
        self.skipped: list[CalendarError] = []
        self.skipped_dates: list[CalendarError] = []
        self._searched, self._budget = searched, budget
        self._series: dict[object, list[tuple[Component, EventReader]]] = defaultdict(list)
        self._published: list[tuple[Component, EventReader, Clock]] = []

    def add(
        self, calendar: Component, zones: FileZones, local: Clock, owners: Sequence[str]
    ) -> None:
        reader = EventReader(calendar, zones, local, owners)
        for component in calendar.children:
            for source in (each for name in _LISTS for each in component.raw(name)):
                self._budget.take_items(source.value, source.line)
        for component in calendar.named("VEVENT"):
            uid = next((each.value for each in component.raw("UID")), None)
            self._series[uid or component.line].append((component, reader))
        self._published += ((each, reader, local) for each in calendar.named("VFREEBUSY"))

    def ranges(self) -> Iterator[tuple[Span, Clock, int]]:
        """Yields each busy range near the searched one, with its clock and its source line."""
        for component, reader, local in self._published:
            yield from self._periods(component, reader, local)
        for members in self._series.values():
            series = [component for component, _ in members]
            events = [event for member in members if (event := self._event(*member, series))]
            try:
                with reporting_date_overflow(series[0].line):
                    found = list(occurrences(events, self._searched, self._budget))
            except LimitError:
                raise
            except CalendarError as fault:
                self._skip(fault, any(self._may_reach(each, series) for each in series))
            else:
                yield from ((span, event.clock, event.line) for event, span in found if event.busy)

    def _event(
        self, source: Component, reader: EventReader, series: Sequence[Component]
    ) -> ParsedEvent | None:
        def read(component: Component) -> ParsedEvent:
            with reporting_date_overflow(source.line):
                return reader.event(component, has_siblings=len(series) > 1)

        try:
            return read(source)
        except CalendarError as error:
            fault = error
        is_free = False
        # With two starts it may be two events that run together, of which one is busy.
        if len(series) == 1 and len(source.raw("DTSTART")) <= 1:
            with suppress(CalendarError):
                is_free = not reader.is_busy(source)
        if is_free or not self._may_reach(source, series):
            self._skip(fault, matters=False)
            return None
        try:
            event = read(self._without_far_dates(source, series))
        except CalendarError as error:
            raise error if isinstance(error, LimitError) else fault from None
        self.skipped_dates.append(fault)
        return event

    def _without_far_dates(self, source: Component, series: Sequence[Component]) -> Component:
        """Drops the listed dates that cannot affect the range, and any faults in them."""
        properties = dict(source.properties)
        for name in ("RDATE", "EXDATE"):
            items = [(text, each) for each in source.raw(name) for text in each.value.split(",")]
            self._budget.take_steps(len(items) * len(series), source.line)
            properties[name] = [
                each._replace(value=text)
                for text, each in items
                if date_may_reach(text, each, source, series, self._searched)
            ]
        return replace(source, properties=properties)

    def _periods(
        self, component: Component, reader: EventReader, local: Clock
    ) -> Iterator[tuple[Span, Clock, int]]:
        for source in component.all("FREEBUSY"):
            if source.parameters.get("FBTYPE", "").upper() == "FREE":
                continue
            for text in source.value.split(","):
                try:
                    start, length = reader.period(text, source)
                    if length is None:
                        advice = "write it like 20270315T140000Z/PT1H"
                        raise source.error(f"has {quoted(text)}, which is no period; {advice}")
                except CalendarError as fault:
                    period = text if "/" in text else f"{text}/"
                    self._skip(fault, period_may_reach(period, source, self._searched))
                else:
                    clock = start.clock or local
                    yield length.span(start.wall, clock), clock, source.line

    def _may_reach(self, event: Component, series: Sequence[Component]) -> bool:
        # Each call looks through the series.
        self._budget.take_steps(len(series), event.line)
        return may_reach(event, series, self._searched, self._budget)

    def _skip(self, fault: CalendarError, matters: bool) -> None:
        if matters or isinstance(fault, LimitError):
            raise fault
        self.skipped.append(fault)
