"""Translates between chat messages, in which an episode is kept, and OpenAI's Responses API.

No request relies on what the endpoint stores. So one that is sent again is the same request.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from slotproof_eval.chat.messages import RESPONSE_ITEMS, Message

# The API refuses a lower limit.
LEAST_TOKENS = 16
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "insufficient_quota": 429, "invalid_prompt": 400}


def request_of(chat: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "model": chat["model"],
        "input": [item for message in chat["messages"] for item in _items(message)],
        # Strict is this API's default, and would make the model fill in every optional field.
        "tools": [{"type": "function", "strict": False} | t["function"] for t in chat["tools"]],
        "store": False,
    }


def sampling_of(sampling: Mapping[str, Any]) -> dict[str, Any]:
    limit = next((sampling[name] for name in TOKEN_LIMITS if name in sampling), None)
    others = {name: value for name, value in sampling.items() if name not in TOKEN_LIMITS}
    return others if limit is None else others | {"max_output_tokens": limit}


def as_chat_completion(body: dict[str, Any]) -> dict[str, Any]:
    """The rules that blame a failure on the model or the endpoint then apply unchanged."""
    if isinstance(error := body.get("error"), dict) and error:
        status = _STATUS_OF_CODE.get(str(error.get("code")))
        return {"error": error | {"code": status, "reason": error["code"]} if status else error}
    if error or not isinstance(body.get("output"), list):
        return {"error": error}
    items = [item for item in body["output"] if isinstance(item, dict)]
    message: Message = {
        "content": [part for item in items for part in _text_parts(item)],
        "tool_calls": [
            {"id": item.get("call_id"), "function": item}
            for item in items
            if item.get("type") == "function_call"
        ],
    }
    if any(item.get("type") == "reasoning" or item.get("phase") for item in items):
        message[RESPONSE_ITEMS] = items
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    return {
        "choices": [{"message": message, "finish_reason": _finish_reason(body)}],
        "usage": {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
        },
    }


def _finish_reason(body: dict[str, Any]) -> str:
    match body:
        case {"status": "incomplete", "incomplete_details": {"reason": str(reason)}}:
            return "length" if reason == "max_output_tokens" else reason
        case {"status": "incomplete"}:
            return "length"
        case {"status": "failed" | "queued" | "in_progress" as status}:
            return f"error, {status}"
        case _:
            return str(body.get("status") or "stop")


def _text_parts(item: dict[str, Any]) -> list[object]:
    content = item.get("content") if item.get("type") == "message" else None
    parts = content if isinstance(content, list) else [content]
    return [(p.get("text") or p.get("refusal")) if isinstance(p, dict) else p for p in parts]


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        output = {"call_id": message["tool_call_id"], "output": message["content"]}
        yield {"type": "function_call_output", **output}
        return
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    if items := _with_reasoning(message.get(RESPONSE_ITEMS) or [], calls):
        yield from items
        return
    if message["content"]:
        yield {"role": message["role"], "content": message["content"]}
    yield from calls


def _with_reasoning(received: list[Message], calls: list[Message]) -> list[Message]:
    """The items in the order in which they came, with each call as it was made safe to send."""
    items: list[Message] = []
    safe = iter(calls)
    for item in received:
        given = {name: value for name, value in item.items() if value is not None}
        if item.get("type") == "function_call":
            items.append({name: given[name] for name in ("id",) if name in given} | next(safe))
        elif item.get("type") in ("reasoning", "message"):
            items.append(given)
    # The API refuses reasoning that nothing follows, as when a response was cut off.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    # It would look for reasoning that is only an id in its store, and wants it for the others' ids.
    reasoning = [item for item in items if item["type"] == "reasoning"]
    is_whole = all(item.get("encrypted_content") or item.get("content") for item in reasoning)
    return items if is_whole else []
