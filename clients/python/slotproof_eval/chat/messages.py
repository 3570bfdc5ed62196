"""Normalises the chat messages that an endpoint sends, and makes them safe to send back."""

import itertools
import json
import re
from typing import Any, NamedTuple

import pydantic_core

from slotproof._models.episodes import Tool
from slotproof._text import counted

Message = dict[str, Any]

# The output of a response from the Responses API, where it has reasoning among it.
RESPONSE_ITEMS = "response_items"
# Some endpoints need these back in order to go on with a chain of thought.
_REASONING_FIELDS = (
    *("reasoning", "reasoning_content", "reasoning_details"),
    *("reasoning_text", "reasoning_opaque", "thinking_blocks", RESPONSE_ITEMS),
)
_CALL_SIGNATURE = "extra_content"
# How the Responses API speaks of a reasoning item, whose id begins with "rs_".
_ITEM_WORDS = ("'rs_", "encrypted content", "encrypted_content")
_MAX_NAME_LENGTH = 64
_MAX_ECHO_LENGTH = 2_000


class ReasoningFormat(NamedTuple):
    """Says how reasoning is sent back. By default it is sent as it came."""

    omit: tuple[str, ...] = ()
    # Fields for the messages that came without them, as pairs of a name and a value.
    fill: tuple[tuple[str, object], ...] = ()


def reasoning_formats(messages: list[Message]) -> list[ReasoningFormat]:
    """Returns the formats to try after a refusal, beginning with those that lose nothing."""
    parts = [part for each in messages for part in (each, *each.get("tool_calls", ()))]
    seen = {
        name: part[name]
        for name in (*_REASONING_FIELDS, _CALL_SIGNATURE)
        for part in parts
        if name in part
    }
    empty = {name: type(seen[name])() for name in _REASONING_FIELDS if name in seen}
    # DeepSeek wants this field even if it never sent it, and Moonshot wants it not to be empty.
    fills = [empty, *(empty | {"reasoning_content": text} for text in ("", " "))]
    return [
        ReasoningFormat(),
        *(ReasoningFormat(fill=tuple(fill.items())) for fill in fills),
        *(ReasoningFormat(omit=(name,)) for name in seen),
        ReasoningFormat(omit=tuple(seen)),
    ]


def mentions_reasoning(text: str) -> bool:
    return any(name in text for name in (*_REASONING_FIELDS, _CALL_SIGNATURE, *_ITEM_WORDS))


def has_reasoning(message: Message) -> bool:
    return "</think>" in message["content"] or any(map(message.get, _REASONING_FIELDS))


def assistant_message(received: Message, earlier: list[Message]) -> Message:
    """Normalises a response. Each call's name and arguments stay as they were written."""
    message: Message = {"role": "assistant", "content": _content(received.get("content"))}
    message |= {
        name: received[name] for name in _REASONING_FIELDS if received.get(name) is not None
    }
    calls = received.get("tool_calls") or received.get("function_call") or []
    taken = {call["id"] for each in earlier for call in each.get("tool_calls", ())}
    # Nine letters and digits, which is all that Mistral's templates accept.
    fresh = (id_ for n in itertools.count(1) if (id_ := f"call{n:05}") not in taken)
    for call in calls if isinstance(calls, list) else [calls]:
        call = call if isinstance(call, dict) else {}
        call_id = _text(call.get("id"))
        taken.add(call_id := call_id if call_id and call_id not in taken else next(fresh))
        standard = {"id": call_id, "type": "function", "function": _function(call)}
        if _CALL_SIGNATURE in call:
            standard[_CALL_SIGNATURE] = call[_CALL_SIGNATURE]
        message.setdefault("tool_calls", []).append(standard)
    encodable: Message = json.loads(
        json.dumps(message, ensure_ascii=False).encode(errors="replace")
    )
    return encodable


def sendable(message: Message, reasoning: ReasoningFormat) -> Message:
    """Repairs the model's mistakes that would make an endpoint refuse the whole conversation."""
    if message["role"] != "assistant":
        return message
    sent = {name: value for name, value in message.items() if name not in reasoning.omit}
    sent |= {name: value for name, value in reasoning.fill if not sent.get(name)}
    if "tool_calls" not in message:
        return sent if message["content"].strip() else sent | {"content": "(no reply)"}
    sent["tool_calls"] = [
        {name: value for name, value in call.items() if name not in reasoning.omit}
        | {"function": _well_formed(**call["function"])}
        for call in message["tool_calls"]
    ]
    return sent | {"content": message["content"] or None}


def tool_definition(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
    return {"type": "function", "function": function}


def tool_message(call: Message, reply: dict[str, Any]) -> Message:
    return {"role": "tool", "tool_call_id": call["id"], "content": reply_text(reply)}


def reply_text(reply: dict[str, Any]) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def nudge(remaining_turns: int, *, readable: bool = True, truncated: bool = False) -> Message:
    """Returns the user message that follows a response with no call."""
    problem = "had no tool call" if readable else "could not be parsed as a tool call"
    if truncated:
        problem = "was cut off at the token limit, so keep the next one shorter"
    left = counted(remaining_turns, "turn")
    return {"role": "user", "content": f"Your reply {problem}. Call a tool. You have {left} left."}


def _function(call: Message) -> dict[str, str]:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    return {"name": _text(function.get("name")), "arguments": _text(function.get("arguments"))}


def _content(content: object) -> str:
    if isinstance(content, list):
        return "".join(_text(p.get("text") if isinstance(p, dict) else p) for p in content)
    return _text(content)


def _text(value: object) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    # Half of a surrogate pair cannot be sent as UTF-8.
    return text.encode(errors="backslashreplace").decode()


def _well_formed(name: str, arguments: str) -> dict[str, str]:
    if not arguments.strip():
        arguments = "{}"
    elif not is_json_object(arguments):
        arguments = json.dumps({"malformed_arguments": arguments[:_MAX_ECHO_LENGTH]})
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name[:_MAX_NAME_LENGTH]) or "unnamed"
    return {"name": name, "arguments": arguments}


def is_json_object(text: str) -> bool:
    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
        # A number such as 1e999 parses here, but not in every server.
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return isinstance(value, dict)
