"""A calendar file as a tree of components whose properties know their lines.

icalendar splits each line. Its whole-file parser is not used, since that keeps no line numbers,
reads an unknown TZID as no zone, and shares VTIMEZONEs between files.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from slotproof._calendars.limits import (
    MAX_CHARACTERS,
    MAX_EVENTS,
    MAX_LINES,
    MAX_RULES,
    CalendarError,
)
from slotproof._calendars.misspellings import PARAMETERS, PROPERTIES
from slotproof._files.text import open_text
from slotproof._text import quoted

# Titles, descriptions and addresses are never kept.
_KEPT = frozenset(
    {
        *("BEGIN", "END", "VERSION", "CALSCALE", "METHOD", "X-WR-TIMEZONE"),
        *("UID", "SEQUENCE", "STATUS", "TRANSP", "DTSTART", "DTEND", "DURATION", "FREEBUSY"),
        *("RRULE", "RDATE", "EXRULE", "EXDATE", "RECURRENCE-ID"),
        *("TZID", "TZOFFSETFROM", "TZOFFSETTO", "X-LIC-LOCATION"),
    }
)
_PARENTS = {
    "VCALENDAR": "",
    "VEVENT": "VCALENDAR",
    "VFREEBUSY": "VCALENDAR",
    "VTIMEZONE": "VCALENDAR",
    "STANDARD": "VTIMEZONE",
    "DAYLIGHT": "VTIMEZONE",
}
_NAME = re.compile(r"([\w.-]+)[ \t]*[;:]")
_HEAD = re.compile(r'(?:[^":]|"[^"]*")*+:')
_LONGEST_HEAD = 2_000
_NOT_A_CALENDAR = "is not an iCalendar file, which starts with BEGIN:VCALENDAR; export it as .ics"


class Property(NamedTuple):
    name: str
    parameters: Mapping[str, str]
    value: str
    line: int

    def error(self, problem: str) -> CalendarError:
        return CalendarError(f"{self.name} {problem}", self.line)


@dataclass(slots=True)
class Component:
    name: str
    line: int
    properties: dict[str, list[Property]] = field(default_factory=dict)
    children: list["Component"] = field(default_factory=list)

    def all(self, name: str) -> list[Property]:
        return self.properties.get(name, [])

    def one(self, name: str) -> Property | None:
        if name not in self.properties:
            return None
        first, *others = self.properties[name]
        for other in others:
            if (other.parameters, other.value) != (first.parameters, first.value):
                raise other.error(f"contradicts the one on line {first.line}; keep one of them")
        return first

    def required(self, name: str) -> Property:
        if found := self.one(name):
            return found
        raise CalendarError(f"this {self.name} has no {name}; add it", self.line)

    def keyword(self, name: str) -> str:
        """A value in which case does not matter, or "" if there is none."""
        found = self.one(name)
        return found.value.upper() if found else ""

    def named(self, name: str) -> list["Component"]:
        return [child for child in self.children if child.name == name]


def read_calendars(path: str) -> list[Component]:
    """The file's VCALENDARs, of which there is at least one."""
    with open_text(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    capitals = text.upper()
    for noun, count, most in (
        ("characters", len(text), MAX_CHARACTERS),
        ("lines", text.count("\n"), MAX_LINES),
        ("events", capitals.count("BEGIN:VEVENT"), MAX_EVENTS),
        ("repeating rules", capitals.count("\nRRULE") + capitals.count("\nEXRULE"), MAX_RULES),
    ):
        if count > most:
            raise CalendarError(f"has more than {most:,} {noun}; export a shorter period")
    root = Component("", 0)
    stack = [root]
    number = 0
    for number, line in _unfolded(text):
        if len(stack) == 1 and not re.fullmatch(r"BEGIN\s*:\s*VCALENDAR", line, re.IGNORECASE):
            stray = "stands after END:VCALENDAR; remove it, or move it into the calendar"
            raise CalendarError(stray if root.children else _NOT_A_CALENDAR, number)
        if found := _property(line, number, stack[-1]):
            _add(found, stack)
    if len(stack) > 1:
        raise CalendarError(
            f"the file is cut short: the {quoted(stack[-1].name)} from line {stack[-1].line} "
            "has no END; export it again",
            number,
        )
    if not root.children:
        raise CalendarError(f"is empty, so it {_NOT_A_CALENDAR}", 1)
    return root.children


def _unfolded(text: str) -> Iterator[tuple[int, str]]:
    """Each logical line, with the number of the line on which it starts."""
    start = 0
    pieces: list[str] = []
    for number, line in enumerate(text.rstrip("\0\x1a \t\n").split("\n"), 1):
        if pieces and line.startswith((" ", "\t")):
            pieces.append(line[1:])
        # Files that were joined end to end have a byte order mark in the middle.
        elif line := line.lstrip("\ufeff \t"):
            if pieces:
                yield start, "".join(pieces).rstrip()
            start, pieces = number, [line]
    if pieces:
        yield start, "".join(pieces).rstrip()


def _property(line: str, number: int, within: Component) -> Property | None:
    if not (named := _NAME.match(line)):
        raise CalendarError(
            "is not NAME:VALUE, so the file is damaged or cut short; export it again, or start "
            "the line with a space if it continues the one before",
            number,
        )
    if (name := named[1].upper()) not in _KEPT:
        if within.name in _PARENTS and (meant := PROPERTIES.meant_by(name)):
            raise _misspelt(name, "property", meant, number)
        return None
    if not line.isascii():
        # A fold may have split the bytes of one character.
        line = line.encode(errors="surrogateescape").decode(errors="replace")
    head = _HEAD.match(line, endpos=_LONGEST_HEAD)
    if not head or (parameters := _parameters(head[0])) is None:
        problem = "is damaged or cut short; write it like NAME;PARAMETER=VALUE:VALUE"
        raise CalendarError(f"{name} {problem}", number)
    for parameter in parameters if within.name in _PARENTS else ():
        if meant := PARAMETERS.meant_by(parameter):
            raise _misspelt(parameter, "parameter", meant, number)
    return Property(name, parameters, line[head.end() :].strip(), number)


def _misspelt(name: str, noun: str, meant: str, number: int) -> CalendarError:
    advice = f"did you mean {quoted(meant)}? If not, remove it or start its name with X-"
    return CalendarError(f"{quoted(name)} is not an iCalendar {noun}; {advice}", number)


@lru_cache(maxsize=1_024)
def _parameters(head: str) -> Mapping[str, str] | None:
    # Both services use this module, and need not wait for icalendar to load.
    from icalendar.parser import Contentline

    try:
        _, parameters, _ = Contentline(head).parts()  # type: ignore[no-untyped-call]
    except ValueError:
        return None
    # A zone's name with commas and no quotes comes back as a list.
    return {
        key.upper(): value if isinstance(value, str) else ",".join(value)
        for key, value in parameters.items()
    }


def _add(found: Property, stack: list[Component]) -> None:
    current = stack[-1]
    if found.name == "BEGIN":
        child = Component(found.value.upper(), found.line)
        if _PARENTS.get(child.name, current.name) != current.name:
            raise CalendarError(
                f"{child.name} cannot begin inside the {quoted(current.name)} from line "
                f"{current.line}, which may be cut short; export the file again",
                found.line,
            )
        current.children.append(child)
        stack.append(child)
    elif found.name == "END":
        if found.value.upper() != current.name:
            raise found.error(
                f"does not match the {quoted(current.name)} from line {current.line}, so the "
                "file is damaged or cut short; export it again"
            )
        stack.pop()
    else:
        current.properties.setdefault(found.name, []).append(found)
