"""Runs a grammar backwards: from a natural request to the phrases that could have produced it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

from slotproof_oracle.families.workspace.generator import phrases
from slotproof_oracle.families.workspace.generator.grammar.rules import (
    Choice,
    Fact,
    IfGiven,
    Parts,
    Reference,
    Rules,
)
from slotproof_oracle.families.workspace.generator.vocabulary import VOCABULARIES

Facts: TypeAlias = tuple[tuple[str, "Tree | str"], ...]


class Tree(NamedTuple):
    rule: str
    facts: Facts


STEPS = (
    *("create", "create_linked", "create_series", "create_calendar", "reschedule", "shift"),
    *("cancel_one", "cancel_following", "add_guest", "share", "revoke", "best_time", "clear_day"),
    *("ask_start", "ask_organizer", "ask_decliner", "ask_awaiting", "ask_count"),
)
ASIDES = ("or_primary", "follows_proposal", "mail", "no_mail")
_PEOPLE = "named team in_team listed_in_team their_manager decliner two more"
_CALENDARS = "own_calendar named_calendar persons_calendar calendar_of new_calendar same_calendar"
_DAYS = (
    "tomorrow in_two_days near_day far_day nth_day date near_week far_week dated_week next_month"
)
# The rules by which each fact can be worded.
KINDS = {
    **dict.fromkeys(("people", "tail"), _PEOPLE),
    "head": "named listed_in_team",
    "person": "named in_team",
    **dict.fromkeys(("calendar", "home"), _CALENDARS),
    **dict.fromkeys(("day", "first", "last"), _DAYS),
    "event": "titled_near titled one_to_one whole_series counted_series",
    "time": "clock_time right_after pause_after freed",
    "earlier": "as_moved event_of_create event_of_reschedule event_of_cancel_one "
    "event_of_cancel_following event_of_add_guest",
    "moved": "event_of_create event_of_reschedule",
    "length": "minutes hours half_hour hour hour_and_half",
    "rhythm": "weekly fortnightly",
    "need": "freeBusyReader reader writerWithoutPrivateAccess writer owner",
    "zone": "my_zone place",
    "grid": "quarter_hours half_hours",
    "best": "earliest costs",
    "per_day": "per_later_day per_moved_day",
    "number": "day_number",
    "window": "window",
    "only": "only_one",
}


def _any(*fields: str) -> str:
    """The names of both splits, which an agent could look up in the world."""
    lists = (getattr(words, field) for words in VOCABULARIES.values() for field in fields)
    names = {n for each in lists for one in each for n in ([one] if isinstance(one, str) else one)}
    return f"(?:{'|'.join(sorted(names, key=lambda name: (-len(name), name)))})"


def _shortened(names: tuple[str, ...]) -> str:
    return "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names)


_CLOCK = r"noon|(?:half past )?\d+ in the \w+|\d+(?::\d\d)? ?(?:[ap]m|[AP]M)|\d\d:\d\d"
_TEXTS = {
    name: re.compile(rf"\s*({pattern})(?!\w)")
    for names, pattern in {
        "name": rf"{_any('given_names')}(?: {_any('surnames')})?",
        "team": _any("teams"),
        "label": rf"{_any('projects')}(?: {_any('purposes')})?",
        "subject": rf"{_any('subjects')} {_any('formats', 'routines')}",
        "title": r'"[^"]+"',
        "city building": r"[A-Z][a-z]+(?: [A-Z][a-z]+)?",
        "clock start end": _CLOCK,
        "count digits": r"\d+",
        "ordinal": r"\d+(?:st|nd|rd|th)",
        "early late touch daily": r"\d+ points?",
        "weekday": _shortened(phrases.WEEKDAYS),
        "month": _shortened(phrases.MONTHS),
        "nth": "|".join(phrases.ORDINALS.values()),
        "which": "[Tt]his|[Nn]ext",
        "direction": "earlier|later",
    }.items()
    for name in names.split()
}


@cache
def _literal(text: str) -> re.Pattern[str]:
    """Case and spacing are free, and a sentence may end in any way."""
    tokens = re.findall(r"\w+|[^\w\s^&]", text)
    ends = r"(?:[.?!]|,(?= and ))"
    each = (ends if t in ".?" else re.escape(t) + r"\b" * t.isalnum() for t in tokens)
    return re.compile("".join(rf"\s*{token}" for token in each), re.IGNORECASE)


class Parser:
    """Composes the productions in every way that the rules allow, whatever their register."""

    def __init__(self, rules: Rules, text: str) -> None:
        self._rules, self._text = rules, text
        self._known: dict[tuple[str, int], list[tuple[int, Facts]]] = {}
        self.starts = [word.start() for word in re.finditer(r'"[^"]+"|\w+', text)]

    def sentences(self) -> list[Tree]:
        """The longest step or aside at each place. Whatever else there is is skipped."""
        found, reached = [], 0
        for start in self.starts:
            rules = (*STEPS, *ASIDES) if start >= reached else ()
            if readings := [(end, Tree(r, f)) for r in rules for end, f in self._rule(r, start)]:
                reached, tree = max(readings, key=lambda reading: reading[0])
                found.append(tree)
        return found

    def fact(self, fact: Fact, at: int) -> Iterator[tuple[int, Tree | str]]:
        """Each way to read the fact from there, and where it ends."""
        if fact.name in _TEXTS and (found := _TEXTS[fact.name].match(self._text, at)):
            yield found.end(), found[1]
        for rule in KINDS.get(fact.name, "").split():
            yield from ((end, Tree(rule, f)) for end, f in self._rule(fact.rule_for(rule), at))

    def _rule(self, rule: str, at: int) -> list[tuple[int, Facts]]:
        if (rule, at) not in self._known:
            found = (r for each in self._rules.get(rule, ()) for r in self._parts(each.parts, at))
            self._known[rule, at] = list(dict.fromkeys(found))
        return self._known[rule, at]

    def _parts(self, parts: Parts, at: int) -> Iterator[tuple[int, Facts]]:
        if not parts:
            yield at, ()
            return
        for middle, facts in self._part(parts[:1], at):
            yield from ((end, facts + more) for end, more in self._parts(parts[1:], middle))

    def _part(self, one: Parts, at: int) -> Iterator[tuple[int, Facts]]:
        match part := one[0]:
            case str():
                if found := _literal(part).match(self._text, at):
                    yield found.end(), ()
            case Reference(rule):
                yield from self._rule(rule, at)
            case Choice(options):
                yield from dict.fromkeys(r for each in options for r in self._parts(each, at))
            case IfGiven(inner):
                yield from self._parts(inner, at)
                yield at, ()
            case Fact(name):
                yield from ((end, ((name, value),)) for end, value in self.fact(part, at))
