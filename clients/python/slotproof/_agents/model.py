"""A chat model as an agent. It knows only the handle's prompt and tools, so it suits any family."""

from collections import Counter
from collections.abc import Callable
from typing import Self

from slotproof._agents.base import Rollout
from slotproof._agents.chat import (
    Message,
    assistant_message,
    nudge,
    token_usage,
    tool_definition,
    tool_message,
)
from slotproof._agents.endpoint import Endpoint
from slotproof._agents.exchange import Conversation, Exchange, ModelSettings
from slotproof._models.episodes import ToolCall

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
        self._keep_call_ids = settings.keep_call_ids
        # The URL is left out: it may hold secrets, and a server may come back at another address.
        self.identity = {"model": settings.name, "sampling": settings.sampling}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._endpoint.close()

    async def __call__(self, rollout: Rollout) -> None:
        handle = rollout.handle
        messages: list[Message] = [{"role": "user", "content": handle.prompt}]
        conversation = Conversation([tool_definition(tool) for tool in handle.tools], messages)
        usage = Counter(dict.fromkeys(_USAGE_FIELDS, 0))
        rollout.notes.update(messages=messages, usage=usage)
        while not handle.done:
            completion = await self._exchange.respond(conversation)
            rollout.delayed = conversation.delayed
            usage.update(token_usage(completion.usage if completion else None))
            usage["unreadable_responses"] += completion is None
            earlier = [] if self._keep_call_ids else messages
            messages.append(assistant_message(completion.message if completion else {}, earlier))
            calls = messages[-1].get("tool_calls", [])
            replies = await handle.turn(
                ToolCall(tool=call["function"]["name"], arguments=call["function"]["arguments"])
                for call in calls
            )
            messages.extend(map(tool_message, calls, replies))
            if not calls and not handle.done:
                messages.append(nudge(handle.remaining_turns, readable=completion is not None))
