"""Time zones, read only from the tzdata package, so that a task means the same on every machine."""

import re
from difflib import SequenceMatcher
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import tzdata

from slotproof._text import quoted

TZDATA_VERSION: str = tzdata.IANA_VERSION

_OFFSET = re.compile(r"[+\u2212-]\s*\d|(gmt|utc)\s*\d|^\d", re.IGNORECASE)
_CLOSE = 0.8


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split())


@cache
def zone_named(name: str) -> ZoneInfo:
    """Raises KeyError for a name that is not in `zone_names`. The result cannot be pickled."""
    if name not in zone_names():
        raise KeyError(name)
    with files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def zone_advice(text: str) -> str:
    """What to write for an unknown zone. A wrong guess, if taken, would move every time."""
    text = text.strip()[:100]
    if _OFFSET.search(text):
        return (
            'write a place like "Europe/Madrid", or a fixed offset with its sign reversed: '
            '"Etc/GMT-1" is UTC+01:00'
        )
    likeness, guess = max((_likeness(text, name), name) for name in zone_names())
    if likeness >= _CLOSE:
        return f"did you mean {quoted(guess)}?"
    return 'write it like "Europe/Madrid"'


def _likeness(text: str, name: str) -> float:
    """Area and place must each be close, or any two places in America would look alike."""
    if text.lower() == name.lower():
        return 2.0
    is_abbreviation = text.isupper() and len(text) <= 5
    if is_abbreviation or "/" not in name or name.startswith("Etc/"):
        return 0.0
    written, right = (each.lower().replace(" ", "_").split("/") for each in (text, name))
    ends = (0, -1) if len(written) > 1 else (-1,)
    return min(SequenceMatcher(a=written[end], b=right[end]).ratio() for end in ends)
