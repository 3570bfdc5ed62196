"""Defines the calls and replies that every form of transcript is read into."""

import json
from dataclasses import dataclass
from typing import Any, TypeAlias

from slotproof._nesting import loads


@dataclass
class Reply:
    # Whatever the harness kept, which may wrap, shorten or replace the episode's reply.
    text: str
    is_error: bool = False
    call_id: str | None = None
    name: str | None = None


@dataclass
class Call:
    # Empty in a streamed fragment that continues an earlier call.
    name: str
    arguments: str
    call_id: str | None = None
    # Says which call of a streamed response a fragment belongs to.
    index: int | None = None
    reply: Reply | None = None

    @property
    def size(self) -> int:
        return len(self.arguments) + (len(self.reply.text) if self.reply else 0)


@dataclass
class Boundary:
    """Separates two responses that a harness keeps in one message."""


Step: TypeAlias = Call | Reply | Boundary


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def parsed(text: str) -> Any:
    """Returns None for text that is not JSON."""
    try:
        return loads(text)
    except (ValueError, RecursionError):
        return None


def first(fields: dict[str, Any], *names: str) -> Any:
    """The first of these that is set. Many SDKs write every unset field as null."""
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def first_text(fields: dict[str, Any], *names: str) -> str | None:
    return next((v for name in names if isinstance(v := fields.get(name), str) and v), None)
