"""What a zone's name means in one file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from icalendar.parser import unescape_backslash
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from slotproof._calendars.components import Component, Property
from slotproof._calendars.defined_zones import DefinedClock, is_utc_name
from slotproof._calendars.limits import Budget, CalendarError
from slotproof._calendars.values import Clock, Moment, NamedClock, Span, parse_moment
from slotproof._text import quoted
from slotproof._zones import zone_advice, zone_named, zone_names


class Zone(NamedTuple):
    tzid: str
    clock: Clock
    # IANA zones that the name suggests. Unless the file defines the zone, the first is the clock.
    hints: tuple[str, ...]

    @property
    def is_utc(self) -> bool:
        return isinstance(self.clock, NamedClock) and is_utc_name(self.hints[0])

    def iana_name(self, searched: Span) -> str | None:
        if isinstance(self.clock, DefinedClock):
            return self.clock.iana_name(self.tzid, self.hints, searched)
        return self.hints[0]


def iana_name_of(text: str) -> str | None:
    """Reads IANA and Windows names in any case, and the likes of /mozilla.org/x/Europe/Paris."""
    parts = _key(text).split("/")
    endings = [parts, parts[-3:], parts[-2:]] if text.startswith("/") else [parts]
    return next(filter(None, (_known_names().get("/".join(e).lstrip("/")) for e in endings)), None)


@cache
def named_zone(name: str) -> Zone:
    return Zone(name, NamedClock(zone_named(name)), (name,))


class FileZones:
    """The zones of one file. A calendar's own definition comes before those of its neighbours."""

    def __init__(self, calendars: Sequence[Component], searched: Span, budget: Budget) -> None:
        self.notes: list[str] = []
        self._searched, self._budget = searched, budget
        # Comparing copies only yields notes, so it must not use up what the events need.
        self._budget_for_copies = Budget()
        self._definitions: dict[tuple[int | None, str], Component] = {}
        self._by_name: dict[tuple[int, str], Zone] = {}
        self._by_content: dict[tuple[str, ...], Zone] = {}
        for calendar in calendars:
            for definition in calendar.named("VTIMEZONE"):
                key = _key(definition.required("TZID").value)
                self._definitions.setdefault((None, key), definition)
                first = self._definitions.setdefault((calendar.line, key), definition)
                if _content(first) != _content(definition) and not _is_place(key):
                    problem = f"this VTIMEZONE contradicts the one on line {first.line}; keep one"
                    raise CalendarError(problem, definition.line)

    def zone(self, calendar: Component, tzid: str, source: Property) -> Zone:
        if (calendar.line, tzid) not in self._by_name:
            self._by_name[calendar.line, tzid] = self._look_up(calendar, tzid, source)
        return self._by_name[calendar.line, tzid]

    def moment(self, calendar: Component, text: str, source: Property) -> Moment:
        moment = parse_moment(text, source)
        if "TZID" not in source.parameters:
            return moment
        clock = self.zone(calendar, source.parameters["TZID"], source).clock
        if moment.clock and moment.clock.instant(moment.wall) != clock.instant(moment.wall):
            raise source.error("has both a TZID and a Z, which means UTC; remove one of them")
        return Moment(moment.wall, clock, moment.is_date)

    def _look_up(self, calendar: Component, tzid: str, source: Property) -> Zone:
        key, name = _key(tzid), iana_name_of(tzid)
        if found := self._definitions.get((calendar.line, key), self._definitions.get((None, key))):
            if (content := _content(found)) not in self._by_content:
                self._by_content[content] = self._defined(tzid, name, found)
            return self._by_content[content]
        if name:
            return named_zone(name)
        raise source.error(
            f"names the time zone {quoted(tzid)}, which is neither an IANA nor a Windows zone "
            f"and has no VTIMEZONE in the file; {zone_advice(tzid)}"
        )

    def _defined(self, tzid: str, name: str | None, definition: Component) -> Zone:
        if name and _is_place(tzid):
            # A file's copy of an IANA zone is often partial, or older than the last change of law.
            with suppress(CalendarError):
                copy = DefinedClock(definition, self._searched, self._budget_for_copies)
                if not copy.agrees_with(name, self._searched):
                    self.notes.append(
                        f"the VTIMEZONE on line {definition.line} differs from the time zone "
                        f"database's {name}; the database was used"
                    )
            return named_zone(name)
        located = (iana_name_of(each.value) for each in definition.all("X-LIC-LOCATION"))
        hints = tuple(filter(None, (name, *located)))
        clock = DefinedClock(definition, self._searched, self._budget)
        if clock.is_plain_utc(tzid, hints, self._searched):
            return named_zone("UTC")
        return Zone(tzid, clock, hints)


def _is_place(tzid: str) -> bool:
    """A short name such as EST may mean something else to the file than to the database."""
    return "/" in tzid and iana_name_of(tzid) is not None


def _key(tzid: str) -> str:
    """Producers spell one name differently as a property and as a parameter."""
    return re.sub(r",\s+", ",", unescape_backslash(tzid)).strip(' ":').casefold()


def _content(definition: Component) -> tuple[str, ...]:
    return tuple(
        f"{part.name}:{each.name}:{each.value}"
        for part in (definition, *definition.children)
        for group in part.properties.values()
        for each in group
    )


@cache
def _known_names() -> dict[str, str]:
    windows = {name: zone for name, zone in WINDOWS_TO_OLSON.items() if zone in zone_names()}
    return {_key(name): zone for name, zone in (windows | {n: n for n in zone_names()}).items()}
