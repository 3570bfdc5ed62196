"""Puts users' text into error messages safely, and suggests a name for a misspelt one."""

import json
import unicodedata
from collections.abc import Iterable, Sequence

# Out of 100.
_CLOSE = 55


def quoted(value: object, limit: int = 60) -> str:
    """A value as JSON on one line, cut short, with nothing that a terminal would act on."""
    if isinstance(value, str | list | tuple):
        value = value[: limit + 1]
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list | tuple) and any(
        isinstance(v, dict | list) or _is_huge(v, limit) for v in value
    ):
        return "a list"
    if _is_huge(value, limit):
        return "a huge number"
    text = printable(json.dumps(value, ensure_ascii=False, default=repr)[: limit + 1])
    return text if len(text) <= limit else text[:limit] + "..."


def _is_huge(value: object, limit: int) -> bool:
    return isinstance(value, int) and value.bit_length() > 4 * limit


def printable(text: str) -> str:
    """Escape control characters, so that text can neither add a line nor drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def nearest(word: str, choices: Iterable[str], cutoff: int = _CLOSE) -> str | None:
    """The choice that `word` most likely misspells, if any is close."""
    # Only a mistake needs this, so no command waits for it to load.
    from rapidfuzz import fuzz, process

    # Sorted, so that the order of a set cannot settle a tie.
    match = process.extractOne(
        word[:100], sorted(choices), scorer=fuzz.ratio, processor=str.lower, score_cutoff=cutoff
    )
    return match[0] if match else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Advice for an unknown name: the nearest right one, or else all of them."""
    names = list(choices)
    match = nearest(word, names)
    return f"did you mean {quoted(match)}?" if match else f"use one of {', '.join(names)}"


def first_few(names: Sequence[str], most: int = 3) -> str:
    first, more = ", ".join(map(quoted, names[:most])), len(names) - most
    return f"{first} and {more:,} more" if more > 0 else first


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def capitalised(text: str) -> str:
    """An address keeps its case, even at the start of a sentence."""
    return text if "@" in text.partition(" ")[0] else text[:1].upper() + text[1:]


def folded(text: str | None) -> str:
    """Text in the form in which it is compared: case, white space and Unicode form are ignored."""
    return " ".join(unicodedata.normalize("NFKC", text or "").split()).casefold()
