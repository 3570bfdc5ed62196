"""Expands a tree of phrases into text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from slotproof._text import capitalised
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.grammar.rules import (
    Choice,
    Fact,
    IfGiven,
    Parts,
    Reference,
    Rules,
)


class Phrase:
    """A rule, and the facts that it is to state. A fact that is None is left out."""

    def __init__(self, rule: str, /, **facts: "Phrase | str | int | None") -> None:
        self.rule = rule
        self.facts = {name: value for name, value in facts.items() if value is not None}


@dataclass(frozen=True)
class Speaker:
    """No choice depends on a fact's value, so a pair's two phrasings get the same sentences."""

    rules: Rules
    register: str
    rng: KeyedRng

    def fork(self, *key: object) -> "Speaker":
        return replace(self, rng=self.rng.fork(*key))

    def say(self, phrase: Phrase) -> str:
        """The text is a draft, which can be joined to others and is then `finished`."""
        return self._fact(phrase, phrase.rule).strip()

    def _fact(self, phrase: Phrase, rule: str) -> str:
        # Facts of one sort, such as the two ends of a range, are worded alike.
        return self._rule(rule, phrase, self.rng.fork(rule))

    def _rule(self, rule: str, phrase: Phrase, rng: KeyedRng) -> str:
        options = [each.parts for each in self.rules[rule] if self.register in each.registers]
        return "".join(self._parts(rng.choice("production", options), phrase, rng))

    def _parts(self, parts: Parts, phrase: Phrase, rng: KeyedRng) -> Iterator[str]:
        for n, part in enumerate(parts):
            match part:
                case str():
                    yield part
                case Reference(rule):
                    yield self._rule(rule, phrase, rng.fork(n))
                case Choice(options):
                    yield from self._parts(rng.choice(str(n), options), phrase, rng.fork(n))
                case IfGiven(inner):
                    if all(each.name in phrase.facts for each in inner if isinstance(each, Fact)):
                        yield from self._parts(inner, phrase, rng.fork(n))
                case Fact(name):
                    value = phrase.facts[name]
                    if isinstance(value, Phrase):
                        value = self._fact(value, part.rule_for(value.rule))
                    yield str(value)


def can_run_on(draft: str) -> bool:
    return draft.startswith("&")


def finished(draft: str) -> str:
    text = re.sub(r"\^(.*?)\.(?=\s|$)", r"\1?", draft.replace("&", ""))
    text = re.sub(r" +(?=[ ,.:;?)\n]|$)|(?<=[\n(]) +|^ +", "", text)
    return re.sub(r"(?:^|(?<=[.?!] )|(?<=\n))\S+", lambda word: capitalised(word[0]), text)
