"""Guesses one step from a request that no construction fits, as a bag of patterns would.

It takes names, days and times from anywhere in the text. Of the steps that those facts allow, it
picks the one that uses most of them, and then the one whose own words the text has most of.
"""

import re
from collections import Counter
from collections.abc import Iterator

from slotproof_oracle.families.workspace.generator.grammar.rules import (
    Choice,
    Fact,
    IfGiven,
    Parts,
    Reference,
    Rules,
)
from tests.harness.wording.parser import STEPS, Parser, Tree

# Of two facts that fit the same words, the one listed first is taken.
_SOUGHT = (
    *(Fact("time", "to"), Fact("time"), Fact("event"), Fact("calendar"), Fact("window", "on")),
    *(Fact("day", "on"), Fact("length"), Fact("length", "long"), Fact("title"), Fact("people")),
    *(Fact("rhythm"), Fact("need"), Fact("grid"), Fact("best"), Fact("direction"), Fact("count")),
)
# An intent does not hold these, or may go without them.
_DISPENSABLE = {"zone", "calendar", "home", "only", "rooms"}


def leaves(rules: Rules, parts: Parts) -> Iterator[str | Fact]:
    """Every text and fact that the parts can lead to."""
    for part in parts:
        match part:
            case Reference(rule):
                yield from (leaf for each in rules[rule] for leaf in leaves(rules, each.parts))
            case Choice(options):
                yield from (leaf for each in options for leaf in leaves(rules, each))
            case IfGiven(inner):
                yield from leaves(rules, inner)
            case _:
                yield part


class Guesser:
    def __init__(self, rules: Rules) -> None:
        found = {rule: set(leaves(rules, (Reference(rule),))) for rule in STEPS}
        self._facts = {r: {f.name for f in found[r] if isinstance(f, Fact)} for r in STEPS}
        self._cues = {r: _words(" ".join(t for t in found[r] if isinstance(t, str))) for r in STEPS}
        self._spread = Counter(word for words in self._cues.values() for word in words)

    def guess(self, parser: Parser, text: str) -> Tree | None:
        facts, words = _facts(parser), _words(text)
        if "calendar" in facts:
            facts["home"] = facts["calendar"]

        def merit(rule: str) -> tuple[int, float]:
            # The motive names a person in every request, so a person proves nothing.
            used = self._facts[rule] & facts.keys() - {"people"}
            return len(used), sum(1 / self._spread[w] for w in sorted(self._cues[rule] & words))

        allowed = [rule for rule in STEPS if self._facts[rule] - _DISPENSABLE <= facts.keys()]
        if (rule := max(allowed, key=merit, default=None)) is None:
            return None
        return Tree(rule, tuple(each for each in facts.items() if each[0] in self._facts[rule]))


def _facts(parser: Parser) -> dict[str, Tree | str]:
    """The longest mention of each fact, among mentions that do not overlap."""
    longest: dict[str, tuple[int, Tree | str]] = {}
    reached = 0
    for start in parser.starts:
        found = [(end, f.name, value) for f in _SOUGHT for end, value in parser.fact(f, start)]
        if found and start >= reached:
            reached, name, value = max(found, key=lambda each: each[0])
            if reached - start > longest.get(name, (0,))[0]:
                longest[name] = reached - start, value
    return {name: value for name, (_, value) in longest.items()}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z']+", text.lower()))
