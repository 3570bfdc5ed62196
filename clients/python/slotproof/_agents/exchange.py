"""Getting a model's next response, and deciding who is to blame when none comes.

An outage is left out of the mean, so a model must have no way to cause one. A failure that could be
either's is settled by a control request, which holds nothing that the model wrote.
"""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from slotproof._agents.base import OutageError, SetupError, TruncationError
from slotproof._agents.chat import Message, sendable
from slotproof._agents.endpoint import Completion, Endpoint
from slotproof._agents.faults import Fault, RequestError

_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_RETRY_AFTER = 0.25, 30.0, 120.0
_RETRIES_OF_UNKNOWN_ADDRESS = 2
_OUTAGES_OF_DEAD_ENDPOINT = 2
_CONTROL_ROUNDS = 2
_CONTROL_SECONDS = 60.0
_QUIET_SECONDS = 30.0

_PASSING = (Fault.UNREACHABLE, Fault.BUSY)
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


@dataclass(frozen=True)
class ModelSettings:
    name: str
    sampling: dict[str, Any]
    timeout_seconds: float
    max_retries: int
    key_variable: str
    system_prompt: str | None = None
    # Whether a call keeps an id that an earlier turn used too.
    keep_call_ids: bool = False


@dataclass
class Conversation:
    tools: list[dict[str, Any]]
    messages: list[Message]
    with_reasoning: bool = True
    # Whether the latest turn had to wait for an endpoint that was down or busy.
    delayed: bool = False

    def history(self) -> list[Message]:
        return [sendable(m, with_reasoning=self.with_reasoning) for m in self.messages]


class Exchange:
    """One for a whole run, since what one episode learns of the endpoint holds for all."""

    def __init__(
        self, endpoint: Endpoint, settings: ModelSettings, warn: Callable[[str], None]
    ) -> None:
        self._endpoint, self._settings, self._warn = endpoint, settings, warn
        self._warned: set[object] = set()
        self._has_connected = self._has_answered = False
        # Those since the last answer.
        self._outages: list[RequestError] = []

    async def respond(self, conversation: Conversation) -> Completion | None:
        """None if the model responded but the endpoint could not parse it."""
        conversation.delayed = False
        if self._is_dead and self._outages[-1].timed_out:
            # One more try for each episode would take hours.
            raise self._outage(self._outages[-1])
        try:
            return await self._ask_patiently(conversation)
        except RequestError as failure:
            error = failure
        if error.fault is Fault.REFUSED and conversation.with_reasoning:
            full, conversation.with_reasoning = conversation.history(), False
            if conversation.history() != full:
                return await self.respond(conversation)
        if not self._has_answered and self._suggests_wrong_setup(error):
            raise self._wrong_setup(error)
        for _ in range(_CONTROL_ROUNDS):
            if error.fault in _PASSING:
                break
            await self._control(conversation)
            try:
                return await self._ask(conversation)
            except RequestError as failure:
                error = failure
        if error.fault in _PASSING:
            raise self._outage(error)
        raise _blame_model(error)

    @property
    def _is_dead(self) -> bool:
        return len(self._outages) >= _OUTAGES_OF_DEAD_ENDPOINT

    async def _ask_patiently(self, conversation: Conversation) -> Completion | None:
        retries = 0
        while True:
            try:
                return await self._ask(conversation)
            except RequestError as error:
                if retries >= self._retries_for(error):
                    raise
                conversation.delayed |= error.fault in _PASSING
                self._warn_once(error.status, f"{error}; trying again")
                ceiling = min(_FIRST_WAIT * 2**retries, _LONGEST_WAIT)
                await asyncio.sleep(error.retry_after + random.uniform(ceiling / 2, ceiling))
                retries += 1

    def _retries_for(self, error: RequestError) -> int:
        if error.fault in (Fault.DENIED, Fault.REFUSED) or error.retry_after > _LONGEST_RETRY_AFTER:
            return 0
        if self._is_dead or (error.fault is Fault.SLOW and error.timed_out):
            return 0
        if not self._has_answered and self._suggests_wrong_setup(error):
            return min(self._settings.max_retries, _RETRIES_OF_UNKNOWN_ADDRESS)
        return self._settings.max_retries

    def _suggests_wrong_setup(self, error: RequestError) -> bool:
        if error.fault is Fault.UNREACHABLE:
            return not self._has_connected
        return error.fault in (Fault.DENIED, Fault.REFUSED) or error.status == 200

    async def _ask(self, conversation: Conversation) -> Completion | None:
        settings = self._settings
        try:
            return await self._send(
                conversation, conversation.history(), settings.sampling, settings.timeout_seconds
            )
        except RequestError as error:
            if error.fault is not Fault.OVERFLOW:
                raise
            if len(conversation.messages) == 1:
                advice = "the prompt alone overflows, so raise the context or lower --max-tokens"
                self._warn_once(error.fault, f"{error}; {advice}")
            raise TruncationError("context_overflow") from None

    async def _control(self, conversation: Conversation) -> None:
        """Returns if the endpoint serves the episode's prompt alone."""
        sampling = self._settings.sampling
        limit = next((name for name in _TOKEN_LIMITS if name in sampling), _TOKEN_LIMITS[0])
        seconds = min(self._settings.timeout_seconds, _CONTROL_SECONDS)
        # With one token the model can neither ramble nor garble, but not every endpoint allows it.
        for settings in (sampling | {limit: 1}, sampling):
            try:
                await self._send(conversation, conversation.messages[:1], settings, seconds)
                return
            except RequestError as failure:
                error = failure
            if error.fault is not Fault.REFUSED:
                break
        raise self._wrong_setup(error) if error.fault is Fault.DENIED else self._outage(error)

    async def _send(
        self,
        conversation: Conversation,
        messages: list[Message],
        sampling: dict[str, Any],
        seconds: float,
    ) -> Completion | None:
        if system_prompt := self._settings.system_prompt:
            messages = [{"role": "system", "content": system_prompt}, *messages]
        request = {"model": self._settings.name, "messages": messages, "tools": conversation.tools}
        reminder = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._mention_silence)
        try:
            completion = await self._endpoint.complete(request, sampling, seconds)
        except RequestError as error:
            self._has_connected |= error.fault is not Fault.UNREACHABLE
            if error.fault is not Fault.UNREADABLE:
                raise
            self._warn_once(error.fault, f"{error}; each such reply costs the model a turn")
            completion = None
        finally:
            reminder.cancel()
        self._has_connected = self._has_answered = True
        self._outages.clear()
        return completion

    def _mention_silence(self) -> None:
        if not self._has_answered:
            limit = f"--request-timeout is {self._settings.timeout_seconds:g}"
            self._warn_once("silence", f"has not answered in {_QUIET_SECONDS:g} seconds ({limit})")

    def _warn_once(self, kind: object, problem: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            self._warn(f"the endpoint {problem}")

    def _outage(self, error: RequestError) -> OutageError:
        self._outages = [*self._outages[-_OUTAGES_OF_DEAD_ENDPOINT:], error]
        if self._is_dead:
            self._warn_once("dead", "seems to be down, so nothing is retried until it answers")
        return OutageError(f"the endpoint {error}")

    def _wrong_setup(self, error: RequestError) -> SetupError:
        if error.status in (401, 403):
            advice = f"check the key in ${self._settings.key_variable}"
        elif error.status in (402, 429):
            advice = "check the account's credit"
        elif error.fault is Fault.UNREACHABLE:
            advice = "check --base-url, and that the server runs"
        elif error.fault is Fault.REFUSED:
            advice = "check -m, the key, the sampling settings, and that the server allows tools"
        else:
            advice = "check -m, and --base-url, which usually ends in /v1"
        return SetupError(f"the endpoint at {self._endpoint.url} {error}; {advice}")


def _blame_model(error: RequestError) -> TruncationError:
    # llama.cpp says this of a cache that all its slots share, so it counts only when it lasts.
    if "Context size has been exceeded" in str(error):
        return TruncationError("context_overflow")
    reason = "request_timeout" if error.fault is Fault.SLOW else "rejected_by_endpoint"
    return TruncationError(reason, f"the endpoint serves the prompt alone, but otherwise {error}")
