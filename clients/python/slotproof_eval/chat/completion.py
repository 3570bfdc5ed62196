"""Gets a model's next response, and attributes a failure to the model or to the endpoint.

An outage is left out of the mean, so a model must have no way to cause one. A failure that could be
either's is settled by a control request, which holds nothing that the model wrote.
"""

import random
import time
from asyncio import get_running_loop, sleep
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from slotproof_eval.agents.base import OutageError, SetupError, TruncationError
from slotproof_eval.chat.endpoint import Completion, Endpoint
from slotproof_eval.chat.errors import ErrorKind, RequestError
from slotproof_eval.chat.messages import (
    Message,
    ReasoningFormat,
    mentions_reasoning,
    reasoning_formats,
    sendable,
)
from slotproof_eval.chat.responses import TOKEN_LIMITS

_FIRST_WAIT, _MAX_WAIT = 0.25, 30.0
_DEFAULT_RETRIES = 7
# Several times the minute over which most rate limits are counted.
_THROTTLE_SECONDS = 300.0
_RETRIES_OF_UNKNOWN_ADDRESS = 2
_OUTAGES_TO_OPEN_CIRCUIT = 2
# A trainer outlives an outage, so an endpoint that hung is tried again after this long.
_COOLDOWN_SECONDS = 30.0
_CONTROL_ROUNDS = 2
_CONTROL_SECONDS = 60.0
_QUIET_SECONDS = 30.0

_TRANSIENT = (ErrorKind.UNREACHABLE, ErrorKind.BUSY, ErrorKind.THROTTLED)
PROMPT_TOO_LONG = (
    "the prompt alone does not fit, so raise the server's context or the account's tier, "
    "or lower {max_tokens}"
)
# The shared generator would disturb a trainer that has seeded it.
_JITTER = random.SystemRandom()


@dataclass(frozen=True)
class ModelSettings:
    name: str
    sampling: dict[str, Any]
    timeout_seconds: float
    max_retries: int | None
    # What the user calls each setting, for advice.
    labels: Mapping[str, str]


@dataclass
class Conversation:
    tools: list[dict[str, Any]]
    messages: list[Message]
    idle_timeout: float
    reasoning: ReasoningFormat = field(default_factory=ReasoningFormat)
    # Whether the latest turn had to wait for an endpoint that was down or busy.
    delayed: bool = False

    @property
    def prompt(self) -> list[Message]:
        """Returns the messages from before the model's first response."""
        return list(takewhile(lambda message: message["role"] != "assistant", self.messages))

    def history(self, reasoning: ReasoningFormat) -> list[Message]:
        return [sendable(message, reasoning) for message in self.messages]


class RequestBackoff:
    """Waits between a request's attempts, with exponential backoff and jitter."""

    def __init__(self, max_retries: int | None = None) -> None:
        self._max_retries = max_retries
        self._retries = self._counted = 0
        self._throttled_seconds = 0.0

    async def wait(self, error: RequestError) -> bool:
        """Returns false at once if no retry is left."""
        ceiling = min(_FIRST_WAIT * 2**self._retries, _MAX_WAIT)
        delay = error.retry_after + _JITTER.uniform(ceiling / 2, ceiling)
        if error.retry_after > _THROTTLE_SECONDS:
            return False
        if error.kind is ErrorKind.THROTTLED and self._max_retries is None:
            if self._throttled_seconds >= _THROTTLE_SECONDS:
                return False
            self._throttled_seconds += delay
        else:
            self._counted += 1
            limit = _DEFAULT_RETRIES if self._max_retries is None else self._max_retries
            if self._counted > limit:
                return False
        self._retries += 1
        await sleep(delay)
        return True


class CompletionClient:
    """Serves a whole run, with a circuit breaker that stops retries while the endpoint is down."""

    def __init__(
        self, endpoint: Endpoint, settings: ModelSettings, warn: Callable[[str], None]
    ) -> None:
        self._endpoint, self._settings, self._warn = endpoint, settings, warn
        self._warned: set[object] = set()
        self._has_connected = False
        self._successes = 0
        # The outages since the last success.
        self._outages: list[RequestError] = []
        self._next_try_at = 0.0

    async def respond(self, conversation: Conversation) -> Completion | None:
        """Returns None if the model responded but the endpoint could not parse it."""
        conversation.delayed, asked_at = False, time.monotonic()
        completion = await self._request_or_attribute_failure(conversation)
        if not conversation.delayed and time.monotonic() - asked_at > conversation.idle_timeout:
            # The response is too late. If even one token takes that long, the cause was a queue.
            try:
                await self._control_request(conversation, conversation.idle_timeout)
            except OutageError:
                conversation.delayed = True
        return completion

    async def _request_or_attribute_failure(self, conversation: Conversation) -> Completion | None:
        if (
            self._circuit_is_open
            and self._outages[-1].timed_out
            and time.monotonic() < self._next_try_at
        ):
            # One more try for each episode would take hours.
            raise OutageError(f"the endpoint {self._outages[-1]}")
        try:
            return await self._request_in_any_format(conversation)
        except RequestError as failure:
            error = failure
        if not self._successes and self._suggests_wrong_setup(error):
            raise self._setup_error(error)
        for _ in range(_CONTROL_ROUNDS):
            if error.kind in _TRANSIENT:
                break
            await self._control_request(conversation, self._settings.timeout_seconds)
            try:
                return await self._request(conversation, conversation.reasoning)
            except RequestError as failure:
                error = failure
        if error.kind in _TRANSIENT:
            raise self._outage(error)
        raise _model_failure(error)

    @property
    def _circuit_is_open(self) -> bool:
        return len(self._outages) >= _OUTAGES_TO_OPEN_CIRCUIT

    async def _request_in_any_format(self, conversation: Conversation) -> Completion | None:
        """Some endpoints refuse reasoning, and others refuse a message that lacks it."""
        try:
            return await self._request_with_retries(conversation, conversation.reasoning)
        except RequestError as failure:
            if failure.kind is not ErrorKind.REFUSED:
                raise
            refusal = failure
        tried: list[list[Message]] = []
        # The same request goes first, as a refusal may be a passing one.
        await RequestBackoff().wait(refusal)
        for reasoning in (conversation.reasoning, *reasoning_formats(conversation.messages)):
            is_named = mentions_reasoning(refusal.problem)
            history = conversation.history(reasoning)
            if history in tried or (reasoning.fill and tried and not is_named):
                continue
            tried.append(history)
            try:
                completion = await self._request_with_retries(conversation, reasoning)
            except RequestError as failure:
                if failure.kind is not ErrorKind.REFUSED:
                    raise
                refusal = refusal if is_named else failure
                continue
            # Unless the endpoint said so, reasoning may not have been the cause.
            if is_named:
                conversation.reasoning = reasoning
            return completion
        raise refusal

    async def _request_with_retries(
        self, conversation: Conversation, reasoning: ReasoningFormat
    ) -> Completion | None:
        backoff, successes, tries = RequestBackoff(self._settings.max_retries), self._successes, 0
        while True:
            try:
                return await self._request(conversation, reasoning)
            except RequestError as error:
                tries += 1
                if not self._is_worth_retrying(error, tries):
                    raise
                if self._settings.max_retries != 0:
                    self._warn_once(error.status, f"{error}; trying again")
                conversation.delayed |= error.kind is not ErrorKind.SLOW
                if await backoff.wait(error):
                    continue
                is_waited_out = self._settings.max_retries is None and self._successes == successes
                if error.status == 429 and is_waited_out:
                    raise self._setup_error(error) from None
                raise

    def _is_worth_retrying(self, error: RequestError, tries: int) -> bool:
        if error.kind in (ErrorKind.DENIED, ErrorKind.REFUSED):
            return False
        if error.kind is ErrorKind.SLOW and error.timed_out:
            return False
        if not self._successes and self._suggests_wrong_setup(error):
            return tries <= _RETRIES_OF_UNKNOWN_ADDRESS
        # An endpoint that limits our rate is not dead.
        return not self._circuit_is_open or (
            error.status == 429 and self._settings.max_retries is None
        )

    def _suggests_wrong_setup(self, error: RequestError) -> bool:
        if error.kind is ErrorKind.UNREACHABLE:
            return not self._has_connected
        return error.kind in (ErrorKind.DENIED, ErrorKind.REFUSED) or error.status == 200

    async def _request(
        self, conversation: Conversation, reasoning: ReasoningFormat
    ) -> Completion | None:
        settings, history = self._settings, conversation.history(reasoning)
        try:
            return await self._send(
                conversation, history, settings.sampling, settings.timeout_seconds
            )
        except RequestError as error:
            if error.kind is not ErrorKind.OVERFLOW:
                raise
            if len(history) == len(conversation.prompt):
                raise self._setup_error(error) from None
            raise TruncationError("context_overflow") from None

    async def _control_request(self, conversation: Conversation, seconds: float) -> None:
        """Returns if the endpoint serves the episode's prompt alone."""
        sampling = self._settings.sampling
        limit = next((name for name in TOKEN_LIMITS if name in sampling), TOKEN_LIMITS[0])
        seconds = min(seconds, _CONTROL_SECONDS)
        # So few tokens let the model neither ramble nor garble, but not every endpoint allows it.
        for settings in (sampling | {limit: self._endpoint.least_tokens}, sampling):
            try:
                await self._send(conversation, conversation.prompt, settings, seconds)
                return
            except RequestError as failure:
                error = failure
            if error.kind is not ErrorKind.REFUSED:
                break
        is_setup = error.kind in (ErrorKind.DENIED, ErrorKind.OVERFLOW)
        raise self._setup_error(error) if is_setup else self._outage(error)

    async def _send(
        self,
        conversation: Conversation,
        messages: list[Message],
        sampling: dict[str, Any],
        seconds: float,
    ) -> Completion | None:
        request = {"model": self._settings.name, "messages": messages, "tools": conversation.tools}
        reminder = get_running_loop().call_later(_QUIET_SECONDS, self._warn_of_silence)
        try:
            completion = await self._endpoint.complete(request, sampling, seconds)
        except RequestError as error:
            self._has_connected |= error.kind is not ErrorKind.UNREACHABLE
            if error.kind is ErrorKind.NO_QUOTA:
                raise self._setup_error(error) from None
            if error.kind is not ErrorKind.UNREADABLE:
                raise
            self._warn_once(error.kind, f"{error}; each such reply costs the model a turn")
            completion = None
        finally:
            reminder.cancel()
        self._has_connected = True
        self._successes += 1
        self._outages.clear()
        return completion

    def _warn_of_silence(self) -> None:
        if not self._successes:
            settings = self._settings
            limit = f"{settings.labels['request_timeout']} is {settings.timeout_seconds:g}"
            self._warn_once("silence", f"has not answered in {_QUIET_SECONDS:g} seconds ({limit})")

    def _warn_once(self, kind: object, problem: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            self._warn(f"the endpoint {problem}")

    def _outage(self, error: RequestError) -> OutageError:
        self._outages = [*self._outages[-_OUTAGES_TO_OPEN_CIRCUIT:], error]
        self._next_try_at = time.monotonic() + _COOLDOWN_SECONDS
        if self._circuit_is_open:
            self._warn_once("dead", "seems to be down, so nothing is retried until it answers")
        return OutageError(f"the endpoint {error}")

    def _setup_error(self, error: RequestError) -> SetupError:
        if error.kind is ErrorKind.OVERFLOW:
            advice = PROMPT_TOO_LONG
        elif self._endpoint.api == "chat" and "/v1/responses" in error.problem:
            advice = "this model may need the Responses API, so set {api} to responses"
        elif error.status in (401, 403):
            advice = "check the key in {api_key}"
        elif error.kind is ErrorKind.THROTTLED:
            advice = "the limit does not lift within minutes, so check the account's quota"
        elif error.kind is ErrorKind.NO_QUOTA or (error.kind, error.status) == (
            ErrorKind.DENIED,
            400,
        ):
            advice = "check the account's credit and quota"
        elif error.kind is ErrorKind.UNREACHABLE:
            advice = "check {base_url}, and that the server runs"
        elif error.kind is ErrorKind.REFUSED:
            advice = "check {model}, the key, the sampling settings, and that tools are enabled"
        else:
            advice = "check {model}, and {base_url}, which usually ends in /v1"
        advice = advice.format_map(self._settings.labels)
        return SetupError(f"the endpoint at {self._endpoint.url} {error}; {advice}")


def _model_failure(error: RequestError) -> TruncationError:
    # llama.cpp says this of a cache that all its slots share, so it counts only when it lasts.
    if "Context size has been exceeded" in str(error):
        return TruncationError("context_overflow")
    reason = "request_timeout" if error.kind is ErrorKind.SLOW else "rejected_by_endpoint"
    return TruncationError(reason, f"the endpoint serves the prompt alone, but otherwise {error}")
