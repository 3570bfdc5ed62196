"""Putting users' text into messages."""

import difflib
import json
from collections.abc import Iterable


def quoted(value: object, limit: int = 60) -> str:
    """A value as JSON on one line, cut short, with nothing that a terminal would act on."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list | tuple) and any(isinstance(v, dict | list) for v in value):
        return "a list"
    if isinstance(value, int) and value.bit_length() > 4 * limit:
        return "a huge number"
    text = printable(json.dumps(value, ensure_ascii=False, default=repr)[: limit + 1])
    return text if len(text) <= limit else text[:limit] + "..."


def printable(text: str) -> str:
    """Escape control characters, so that text can neither add a line nor drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` most likely misspells, if any is close."""
    by_folded = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].lower(), by_folded, n=1, cutoff=0.55)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Advice for an unknown name: the nearest right one, or else all of them."""
    names = list(choices)
    match = nearest(word, names)
    return f"did you mean {quoted(match)}?" if match else f"use one of {', '.join(names)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
