"""A chat model as an agent. It knows only the handle's prompt and tools, so it suits any family."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any, Self

from slotproof._agents.base import Rollout
from slotproof._agents.chat import Message, assistant_message, token_usage
from slotproof._agents.endpoint import Endpoint
from slotproof._agents.exchange import Conversation, Exchange, ModelSettings
from slotproof._models.episodes import Tool, ToolCall
from slotproof._text import counted

_USAGE_FIELDS = (
    *("prompt_tokens", "completion_tokens", "total_tokens"),
    *("responses", "responses_without_usage", "unreadable_responses"),
)


class ModelAgent:
    def __init__(
        self, endpoint: Endpoint, settings: ModelSettings, warn: Callable[[str], None]
    ) -> None:
        self._endpoint = endpoint
        self._exchange = Exchange(endpoint, settings, warn)
        # The URL is left out: it may hold secrets, and a server may come back at another address.
        self.identity = {"model": settings.name, "sampling": settings.sampling}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._endpoint.close()

    async def __call__(self, rollout: Rollout) -> None:
        handle = rollout.handle
        messages: list[Message] = [{"role": "user", "content": handle.prompt}]
        conversation = Conversation([_function(tool) for tool in handle.tools], messages)
        usage = Counter(dict.fromkeys(_USAGE_FIELDS, 0))
        rollout.notes.update(messages=messages, usage=usage)
        while not handle.done:
            completion = await self._exchange.respond(conversation)
            rollout.delayed = conversation.delayed
            usage.update(token_usage(completion.usage if completion else None))
            usage["unreadable_responses"] += completion is None
            messages.append(assistant_message(completion.message if completion else {}, messages))
            calls = messages[-1].get("tool_calls", [])
            replies = await handle.turn(
                ToolCall(tool=call["function"]["name"], arguments=call["function"]["arguments"])
                for call in calls
            )
            messages.extend(map(_tool_message, calls, replies))
            if not calls and not handle.done:
                messages.append(_nudge(handle.remaining_turns, readable=completion is not None))


def _function(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
    return {"type": "function", "function": function}


def _tool_message(call: Message, reply: dict[str, Any]) -> Message:
    content = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


def _nudge(remaining_turns: int, *, readable: bool) -> Message:
    problem = "had no tool call" if readable else "could not be parsed as a tool call"
    left = counted(remaining_turns, "turn")
    return {"role": "user", "content": f"Your reply {problem}. Call a tool. You have {left} left."}
