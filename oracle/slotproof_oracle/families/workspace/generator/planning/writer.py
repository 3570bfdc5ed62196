"""Fills in a split's templates, and keeps a glossary of the sentences that state facts."""

import tomllib
from collections import Counter
from collections.abc import Iterable
from datetime import date
from functools import cache
from importlib.resources import files

from slotproof._families.workspace.intent import GlossaryEntry, PlanFact
from slotproof._text import capitalised
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import phrases

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


@cache
def templates(split: str, package: str = __package__) -> dict[str, list[str]]:
    return tomllib.loads((files(package) / "templates" / f"{split}.toml").read_text("utf-8"))


class Writer:
    def __init__(self, split: str, rng: KeyedRng, package: str | None = None) -> None:
        """The templates of `package` add to the usual ones, or take their place."""
        self._templates = templates(split) | (templates(split, package) if package else {})
        self._rng = rng
        self._clock_style = rng.choice("clock", phrases.CLOCK_STYLES)
        self._uses: Counter[str] = Counter()
        self._orders: dict[str, list[str]] = {}
        self._glossary: dict[str, tuple[PlanFact, ...]] = {}

    def say(self, key: str, /, **parts: object) -> str:
        """No wording is used twice before each of the others has been used."""
        if key not in self._orders:
            self._orders[key] = self._rng.shuffled(key, self._templates[key])
        wordings = self._orders[key]
        self._uses[key] += 1
        return fill(wordings[self._uses[key] % len(wordings)], **parts)

    def pick(self, key: str, rng: KeyedRng, /, **parts: object) -> str:
        """Unlike `say`, it tells nothing of how often the key has been used."""
        return fill(rng.choice(key, self._templates[key]), **parts)

    def wordings(self, key: str) -> list[str]:
        return self._templates[key]

    def state(self, text: str, facts: Iterable[PlanFact]) -> str:
        """Enters the text in the glossary, and returns it."""
        self._glossary[text] = tuple(facts)
        return text

    def glossary(self) -> tuple[GlossaryEntry, ...]:
        """In alphabetical order, which does not tell an outdated sentence from a binding one."""
        entries = sorted(self._glossary.items())
        return tuple(GlossaryEntry(text=text, facts=facts) for text, facts in entries)

    def clock(self, hour: int) -> str:
        return phrases.clock(f"{hour % 24:02}:00", self._clock_style)


def fill(template: str, **parts: object) -> str:
    """`{Name}` is `{name}` at the start of a sentence."""
    capitals = {name.capitalize(): capitalised(str(text)) for name, text in parts.items()}
    return template.format(**parts, **capitals)


def weekday(day: date) -> str:
    return phrases.WEEKDAYS[day.weekday()]


def spelt(number: int) -> str:
    return _NUMBERS[number - 1] if number <= len(_NUMBERS) else str(number)


def length(hours: int) -> str:
    return "an hour" if hours == 1 else f"{spelt(hours)} hours"
