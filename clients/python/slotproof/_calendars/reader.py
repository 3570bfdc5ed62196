"""One person's calendar file: their zone and their busy time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC
from typing import NamedTuple

from slotproof._calendars.components import Component, read_calendars
from slotproof._calendars.events import Event, EventReader
from slotproof._calendars.limits import Budget, CalendarError, within_the_years
from slotproof._calendars.series import occurrences
from slotproof._calendars.values import DAY_SECONDS, UTC_CLOCK, Clock, NamedClock, Span, wall_time
from slotproof._calendars.zones import FileZones, Zone, named_zone
from slotproof._files.text import file_error
from slotproof._text import quoted

# Stands in for a zone that nobody named, to learn whether the answer depends on it.
_UNKNOWN_CLOCK = NamedClock(UTC)
_WIDEST_OFFSET = 14 * 3_600
_NEARBY = 30 * DAY_SECONDS
_READ = ("VEVENT", "VFREEBUSY", "VTIMEZONE")
_LISTS = ("RRULE", "EXRULE", "RDATE", "EXDATE", "FREEBUSY")
_NEVER_BUSY = ("VTODO", "VJOURNAL")


class Reading(NamedTuple):
    # An IANA name, or None if neither the file nor the caller gives one.
    zone: str | None
    # Sorted, and cut to the searched range.
    busy: list[Span]
    notes: list[str]


class CalendarFile:
    """`zone` replaces the file's own zone, and `default_zone` serves if it names none."""

    def __init__(
        self, path: str, *, zone: str | None = None, default_zone: str | None = None
    ) -> None:
        self._path, self._zone, self._default_zone = path, zone, default_zone
        with self._naming_the_file():
            self._calendars = read_calendars(path)
            for calendar in self._calendars:
                _check_readable(calendar)

    def zone(self, around: Span) -> str | None:
        with self._naming_the_file():
            zones = FileZones(self._calendars, around, Budget())
            return self._iana_name(self._home(zones, around), zones, around)

    def read(self, searched: Span) -> Reading:
        with self._naming_the_file():
            budget = Budget()
            zones = FileZones(self._calendars, searched, budget)
            home = self._home(zones, searched)
            self._check_coverage(zones, searched)
            busy = set()
            for span, clock, line in self._busy(zones, home, searched, budget):
                if clock is _UNKNOWN_CLOCK and span.overlaps(searched.widened(_WIDEST_OFFSET)):
                    raise CalendarError(
                        "this event is all-day or has no time zone, and the file names none; "
                        "give --zone, as in --zone Europe/Madrid",
                        line,
                    )
                if span.overlaps(searched):
                    busy.add(Span(max(span.start, searched.start), min(span.end, searched.end)))
            return Reading(self._iana_name(home, zones, searched), sorted(busy), zones.notes)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except CalendarError as error:
            raise file_error(self._path, error.problem, error.line) from None

    def _home(self, zones: FileZones, searched: Span) -> Zone | None:
        if self._zone:
            return named_zone(self._zone)
        for calendar in self._calendars:
            if stated := _stated_zone(calendar, zones):
                return stated
        used = Counter(self._named_zones(zones, "VEVENT"))
        # As with a Z, to write a time in UTC is not to say that one lives by it.
        if all(zone.is_utc for zone in used):
            used.update(self._named_zones(zones, "VTIMEZONE"))
        ranked = [zone for zone, _ in used.most_common() if not zone.is_utc]
        if len(ranked) > 1:
            nearby = self._clocks_near(zones, searched)
            ranked.sort(key=lambda zone: -nearby[zone.clock])
            zones.notes.append(
                f"has several time zones, and {quoted(ranked[0].tzid)} was taken as the "
                "person's; choose another with --person-zone"
            )
        default = [named_zone(self._default_zone)] if self._default_zone else []
        return next(iter([*ranked, *default, *used]), None)

    def _clocks_near(self, zones: FileZones, searched: Span) -> Counter[Clock]:
        """How many busy occurrences around the range start on each clock. People move."""
        for span in (searched.widened(_NEARBY), searched):
            # The wider span may pass a limit. Any other fault is reported when the file is read.
            with suppress(CalendarError):
                found = self._busy(zones, None, span, Budget())
                return Counter(clock for busy, clock, _ in found if busy.overlaps(span))
        return Counter()

    def _named_zones(self, zones: FileZones, kind: str) -> Iterator[Zone]:
        for calendar in self._calendars:
            for component in calendar.named(kind):
                if kind == "VTIMEZONE":
                    name = component.required("TZID")
                    yield zones.zone(calendar, name.value, name)
                elif (start := component.one("DTSTART")) and "TZID" in start.parameters:
                    yield zones.zone(calendar, start.parameters["TZID"], start)

    def _iana_name(self, home: Zone | None, zones: FileZones, searched: Span) -> str | None:
        if home is None:
            return None
        name = home.iana_name(searched)
        if name is None:
            zones.notes.append(
                f"no IANA zone keeps the time of its zone {quoted(home.tzid)}, so that serves "
                "for its events but not for the person's hours"
            )
        return name or self._default_zone

    def _busy(
        self, zones: FileZones, home: Zone | None, searched: Span, budget: Budget
    ) -> Iterator[tuple[Span, Clock, int]]:
        """Each busy range near the searched one, with the clock and the line that it came from."""
        series: dict[object, list[Event]] = defaultdict(list)
        for calendar in self._calendars:
            zone = home if self._zone else _stated_zone(calendar, zones) or home
            local = zone.clock if zone else _UNKNOWN_CLOCK
            reader = EventReader(calendar, zones, local)
            for component in calendar.children:
                for source in (each for name in _LISTS for each in component.all(name)):
                    budget.take_items(source.value, source.line)
            for component in calendar.named("VEVENT"):
                with within_the_years(component.line):
                    event = reader.event(component)
                series[event.uid or event.line].append(event)
            for component in calendar.named("VFREEBUSY"):
                yield from _published_busy(component, reader, local)
        for events in series.values():
            with within_the_years(events[0].line):
                found = list(occurrences(events, searched, budget))
            yield from ((span, event.clock, event.line) for event, span in found if event.busy)

    def _check_coverage(self, zones: FileZones, searched: Span) -> None:
        """Beyond the dates of a free/busy list, time is unknown and not free."""
        covered = []
        for calendar in self._calendars:
            for component in calendar.named("VFREEBUSY"):
                bounds = filter(None, map(component.one, ("DTSTART", "DTEND")))
                moments = [zones.moment(calendar, bound.value, bound) for bound in bounds]
                ends = [(moment.clock or UTC_CLOCK).instant(moment.wall) for moment in moments]
                covered.append((Span(*ends) if len(ends) == 2 else searched, component.line))
        reached = searched.start
        for span, _ in sorted(covered):
            if span.start <= reached:
                reached = max(reached, span.end)
        if covered and reached < searched.end:
            raise CalendarError(
                f"this VFREEBUSY says nothing of the time from {wall_time(reached).isoformat()}Z; "
                "search within its DTSTART and DTEND, or export a longer period",
                covered[0][1],
            )


def _check_readable(calendar: Component) -> None:
    for name, wanted in (("VERSION", "2.0"), ("CALSCALE", "GREGORIAN")):
        for stated in calendar.all(name):
            if stated.value.upper() != wanted:
                problem = f"is {quoted(stated.value)}, and only {wanted} is read"
                raise stated.error(f"{problem}; export the file as iCalendar 2.0")
    for stray in calendar.all("DTSTART") + calendar.all("FREEBUSY"):
        raise stray.error("stands outside any event; put it between BEGIN:VEVENT and END:VEVENT")
    for child in calendar.children:
        has_times = child.name == "VAVAILABILITY" or child.all("DTSTART")
        if has_times and child.name not in _READ + _NEVER_BUSY:
            problem = "may hold busy time but is not read; remove it, or write it as a VEVENT"
            raise CalendarError(f"{quoted(child.name)} {problem}", child.line)


def _stated_zone(calendar: Component, zones: FileZones) -> Zone | None:
    stated = calendar.one("X-WR-TIMEZONE")
    return zones.zone(calendar, stated.value, stated) if stated and stated.value else None


def _published_busy(
    component: Component, reader: EventReader, local: Clock
) -> Iterator[tuple[Span, Clock, int]]:
    for source in component.all("FREEBUSY"):
        for text in source.value.split(","):
            start, length = reader.period(text, source)
            if length is None:
                example = "20270315T140000Z/PT1H"
                raise source.error(
                    f"has {quoted(text)}, which is no period; write it like {example}"
                )
            if source.parameters.get("FBTYPE", "").upper() != "FREE":
                clock = start.clock or local
                yield length.span(start.wall, clock), clock, source.line
