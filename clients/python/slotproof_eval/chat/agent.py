"""Plays an episode of any family with a chat model, and counts the tokens that it uses."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Self, get_args

from slotproof._errors import invalid_field
from slotproof._models.episodes import ToolCall
from slotproof._text import quoted
from slotproof_eval.agents.base import Rollout, TruncationError
from slotproof_eval.chat.completion import CompletionClient, Conversation, ModelSettings
from slotproof_eval.chat.endpoint import Api, Endpoint, checked_key, checked_url
from slotproof_eval.chat.errors import is_truncated
from slotproof_eval.chat.messages import (
    Message,
    assistant_message,
    has_reasoning,
    is_json_object,
    nudge,
    tool_definition,
    tool_message,
)

_TIMEOUT_SECONDS = 600.0
_OUR_FIELDS = {
    "chat": ("model", "messages", "tools", "stream", "n"),
    "responses": (
        *("model", "input", "tools", "stream"),
        *("background", "conversation", "previous_response_id"),
    ),
}
_SETTINGS = ("model", "api", "base_url", "api_key", "sampling", "max_tokens", "request_timeout")
_FIELDS = (
    *("prompt_tokens", "completion_tokens", "total_tokens"),
    *("responses", "responses_without_usage", "unreadable_responses"),
    *("truncated_responses", "truncated_prompts"),
)
# A model that has been told twice to be brief would most likely spend every turn in the same way.
_MAX_WASTED_IN_A_ROW = 3
_DROPPED_MESSAGES = (
    "the prompt tokens stopped growing, so the server seems to drop the oldest messages, which "
    "hold the task; raise its context (for Ollama, set OLLAMA_CONTEXT_LENGTH)"
)


class ModelAgent:
    """Calls a model at an OpenAI-compatible endpoint. Share one among all the episodes of a run.

    `api` is "chat" for chat completions, or "responses" for the Responses API.
    `base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY. `sampling` holds more
    fields for each request. Each warning is given once, to `on_warning` or else to the log.
    """

    def __init__(
        self,
        model: str,
        *,
        api: Api = "chat",
        base_url: str | None = None,
        api_key: str | None = None,
        sampling: Mapping[str, Any] | None = None,
        system_prompt: str | None = None,
        request_timeout: float | None = None,
        max_retries: int | None = None,
        on_warning: Callable[[str], None] | None = None,
        _labels: Mapping[str, str] | None = None,
        _keep_call_ids: bool = False,
    ) -> None:
        labels = {name: name for name in _SETTINGS} | dict(_labels or {})
        if not model.strip() or not model.isprintable():
            raise invalid_field(labels["model"], f"must be a model's name, not {quoted(model)}")
        if api not in get_args(Api):
            raise invalid_field(labels["api"], f'must be "chat" or "responses", not {quoted(api)}')
        for name in _OUR_FIELDS[api]:
            if name in (sampling or {}):
                raise invalid_field(labels["sampling"], f"cannot set {quoted(name)}; leave it out")
        if request_timeout is not None and not request_timeout > 0:
            raise invalid_field(labels["request_timeout"], "must be a number of seconds above 0")
        url = os.environ.get("OPENAI_BASE_URL", "") if base_url is None else base_url
        key = os.environ.get("OPENAI_API_KEY", "") if api_key is None else api_key
        self._endpoint = Endpoint(
            checked_url(url.strip(), labels["base_url"]),
            checked_key(key.strip(), labels["api_key"]),
            api,
        )
        timeout = request_timeout or _TIMEOUT_SECONDS
        self._settings = ModelSettings(model, dict(sampling or {}), timeout, max_retries, labels)
        self._api, self._system_prompt = api, system_prompt
        warn = on_warning or logging.getLogger("slotproof").warning
        self._warn_once = cache(lambda text: warn(text))
        self._completions = CompletionClient(self._endpoint, self._settings, self._warn_once)
        self._keep_call_ids = _keep_call_ids

    @property
    def identity(self) -> dict[str, Any]:
        """The URL is left out: it may hold secrets, and a server may come back at another one."""
        identity = {"model": self._settings.name, "sampling": self._settings.sampling}
        # Each is absent at its default, so that a run from before it existed still resumes.
        identity |= {} if self._api == "chat" else {"api": self._api}
        return identity | ({"system_prompt": self._system_prompt} if self._system_prompt else {})

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._endpoint.close()

    async def __call__(self, rollout: Rollout) -> None:
        handle = rollout.handle
        messages: list[Message] = [{"role": "user", "content": handle.prompt}]
        if self._system_prompt:
            messages.insert(0, {"role": "system", "content": self._system_prompt})
        tools = [tool_definition(tool) for tool in handle.tools]
        conversation = Conversation(tools, messages, rollout.idle_timeout)
        usage = Usage(self._warn_once, self._settings.labels["max_tokens"])
        rollout.notes.update(messages=messages, usage=usage.counts)
        while not handle.done:
            # If the run is interrupted now, nobody can tell whose wait it was.
            rollout.delayed = True
            completion = await self._completions.respond(conversation)
            rollout.delayed = conversation.delayed
            received, reported, finish_reason = completion or ({}, None, None)
            is_nudged = messages[-1]["role"] == "user"
            usage.add(reported, may_shrink=is_nudged and any(map(has_reasoning, messages)))
            usage.counts["unreadable_responses"] += completion is None
            messages.append(assistant_message(received, [] if self._keep_call_ids else messages))
            calls = messages[-1].get("tool_calls", [])
            functions = [call["function"] for call in calls]
            replies = await handle.turn(
                ToolCall(tool=each["name"], arguments=each["arguments"]) for each in functions
            )
            messages.extend(map(tool_message, calls, replies))
            truncated = is_truncated(finish_reason)
            has_whole_call = any(is_json_object(each["arguments"]) for each in functions)
            is_last = handle.done and not rollout.delayed
            usage.add_turn(truncated=truncated, has_whole_call=has_whole_call, is_last=is_last)
            if not calls and not handle.done:
                readable = completion is not None
                messages.append(
                    nudge(handle.remaining_turns, readable=readable, truncated=truncated)
                )


class Usage:
    """Counts one episode's tokens. `limit` is the user's name for the limit on a response."""

    def __init__(self, warn: Callable[[str], None], limit: str) -> None:
        self.counts = Counter(dict.fromkeys(_FIELDS, 0))
        self._warn = warn
        self._advice = f"raise {limit}, or the server's context"
        self._last_prompt_tokens = self._wasted_in_a_row = 0

    def add(self, reported: object, *, may_shrink: bool) -> None:
        """The prompt `may_shrink` where a chat template leaves earlier reasoning out."""
        given = reported if isinstance(reported, dict) else {}
        tokens = {name: given.get(name) for name in ("prompt_tokens", "completion_tokens")}
        known = {name: n for name, n in tokens.items() if type(n) is int and n >= 0}
        self.counts.update(known, total_tokens=sum(known.values()), responses=1)
        self.counts["responses_without_usage"] += len(known) < len(tokens)
        if prompt_tokens := known.get("prompt_tokens"):
            if prompt_tokens <= self._last_prompt_tokens and not may_shrink:
                self.counts["truncated_prompts"] += 1
                self._warn(_DROPPED_MESSAGES)
            self._last_prompt_tokens = prompt_tokens

    def add_turn(self, *, truncated: bool, has_whole_call: bool, is_last: bool) -> None:
        """Raises if the token limit is what ends the episode."""
        if truncated:
            self.counts["truncated_responses"] += 1
            self._warn(f"a response was cut off at the token limit; {self._advice}")
        self._wasted_in_a_row = self._wasted_in_a_row + 1 if truncated and not has_whole_call else 0
        if self._wasted_in_a_row >= (1 if is_last else _MAX_WASTED_IN_A_ROW):
            problem = "the model was cut off at the token limit (finish_reason length)"
            raise TruncationError("max_tokens", f"{problem}; {self._advice}")
