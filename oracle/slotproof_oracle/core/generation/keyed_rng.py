"""Draws single random values, each a hash of a key and of the value's name.

No stream is consumed, so a value does not depend on what else has been drawn, or in what order.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


def key_of(*parts: object) -> int:
    """A 64-bit hash of plain data."""
    return int.from_bytes(_digest(*parts)[:8], "little")


def opaque_id(*parts: object) -> str:
    """An id that starts with a letter, so that a spreadsheet never takes it for a number."""
    return "t" + _digest("id", *parts).hex()[:19]


class KeyedRng:
    """The same name always gives the same value. Ranges include both of their bounds."""

    def __init__(self, *key: object) -> None:
        self._key = key_of(*key)

    def fork(self, *subkey: object) -> "KeyedRng":
        """An independent generator for one part of a task."""
        return KeyedRng(self._key, *subkey)

    def integer(self, name: str, bounds: tuple[int, int]) -> int:
        return bounds[0] + self._value(name) % (bounds[1] - bounds[0] + 1)

    def decimal(self, name: str, bounds: tuple[float, float], decimals: int) -> float:
        scale: int = 10**decimals
        return self.integer(name, (round(bounds[0] * scale), round(bounds[1] * scale))) / scale

    def chance(self, name: str, probability: float) -> bool:
        return self._value(name) < probability * 2**64

    def choice(self, name: str, items: Sequence[_Item]) -> _Item:
        return items[self.integer(name, (0, len(items) - 1))]

    def shuffled(self, name: str, items: Sequence[_Item]) -> list[_Item]:
        order = sorted(range(len(items)), key=lambda n: self._value(name, f", {n}"))
        return [items[n] for n in order]

    def _value(self, name: str, more: str = "") -> int:
        """Equals `key_of`, but writes the JSON itself, which was most of the cost of a draw."""
        text = f"[{self._key}, {json.dumps(name)}{more}]"
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little")
