"""Reads the turns of an episode's record, with as much of each as its source kept."""

import json
from itertools import zip_longest
from typing import Any, NamedTuple

from slotproof_eval.runs.records import Record

_REASONING = ("reasoning", "reasoning_content", "reasoning_text")


class Call(NamedTuple):
    tool: str
    # The text that the agent wrote, or None if only the reply was kept.
    arguments: str | None
    reply: Record | None


class Turn(NamedTuple):
    # What a model thought and wrote beside its calls.
    reasoning: str
    text: str
    calls: list[Call]


def turns_of(record: Record) -> list[Turn] | None:
    """Returns None if the record has no transcript."""
    calls, replies = record.get("turns"), record.get("replies")
    if replies is None:
        # `--replay` writes the replies as the turns.
        calls, replies = record.get("calls"), calls
    if calls is None and replies is None:
        return None
    said = [each for each in _objects(record.get("messages")) if each.get("role") == "assistant"]
    turns = []
    for number, (asked, answered) in enumerate(zip_longest(_list(calls), _list(replies))):
        message = said[number] if number < len(said) else {}
        reasoning = next((message[name] for name in _REASONING if message.get(name)), "")
        pairs = zip_longest(_objects(asked), _objects(answered))
        turns.append(Turn(_text(reasoning), _text(message.get("content")), [*map(_call, pairs)]))
    return turns


def prompt_of(record: Record) -> str:
    """What a model was told before its first turn. Other agents' records do not keep it."""
    opening = []
    for message in _objects(record.get("messages")):
        if message.get("role") == "assistant":
            break
        opening.append(_text(message.get("content")))
    return "\n\n".join(opening)


def _call(pair: tuple[Record | None, Record | None]) -> Call:
    call, reply = pair
    tool = _text((call or reply or {}).get("tool"))
    return Call(tool, _text(call.get("arguments")) if call else None, reply)


def _text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _objects(value: object) -> list[Record]:
    return [each for each in _list(value) if isinstance(each, dict)]
