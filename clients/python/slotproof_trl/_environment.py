"""Plays an episode for each rollout of TRL's tool loop, under the rules of a gRPC episode."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from slotproof._client.blocking import AgentHandle, Client
from slotproof._errors import SlotproofError
from slotproof._models.episodes import Episode, Tool, ToolCall
from slotproof_eval.adapters.episodes import EpisodeSpec, stopping_at_oversized_turn
from slotproof_eval.agents.base import is_service_failure
from slotproof_eval.chat.messages import reply_text, tool_definition

_NO_EPISODE = "There is no task this time. Reply with the word OK."


class _CallableDefinition(dict[str, Any]):
    """TRL calls a tool as a function, and the chat template reads it as its definition.

    From a plain function, transformers would derive a schema that has no nested fields.
    """

    def __init__(self, tool: Tool, take: Callable[[str, dict[str, Any]], Awaitable[str]]) -> None:
        async def function(**arguments: Any) -> str:
            return await take(tool.name, arguments)

        super().__init__(tool_definition(tool))
        function.__name__ = tool.name
        self._function = function

    def __call__(self, /, **arguments: Any) -> Awaitable[str]:
        return self._function(**arguments)

    def __getattr__(self, name: str) -> Any:
        """The function's own attributes make `inspect` see a coroutine function."""
        return getattr(object.__getattribute__(self, "_function"), name)


class Environment:
    """TRL reuses an instance for many rollouts, and offers each public method as a tool."""

    def __init__(self, client: Client, tools: Sequence[Tool], max_completion_length: int) -> None:
        self._client = client
        # TRL has no signal for the end of an episode. But it drops a reply that cannot fit, and
        # ends the rollout at the call, so nothing is generated or learnt after the end.
        self._too_long = " 0" * (max_completion_length + 1)
        for tool in tools:
            setattr(self, tool.name, _CallableDefinition(tool, self._take))

    def reset(self, *, episode: str, **_: object) -> str:
        self.spec = EpisodeSpec.model_validate_json(episode)
        self.calls_sent = self._turns_sent = 0
        # Why the episode has no reward, if a service failed.
        self.outage: str | None = None
        self._episode_id: str | None = None
        self._handle: AgentHandle | None = None
        self._ended: Episode | None = None
        self._fault: Exception | None = None
        self._calls: list[ToolCall] = []
        spec = self.spec
        try:
            opened = self._client.create_episode(
                spec.source, index=spec.index, settings=spec.settings
            )
            self._episode_id = opened.episode_id
            self._handle = self._client.join(opened.token)
        except SlotproofError as error:
            self._note_outage(error)
            return _NO_EPISODE
        return self._handle.prompt

    @property
    def episode(self) -> Episode | None:
        """Ends the episode, and gives it as the service scored it, or None if it has no reward."""
        if self._fault:
            raise self._fault
        if self._episode_id and not self._ended:
            episode_id, self._episode_id = self._episode_id, None
            try:
                self._ended = self._end(episode_id)
            except SlotproofError as error:
                self._note_outage(error)
        return self._ended if self._ended and self._ended.reward is not None else None

    def _end(self, episode_id: str) -> Episode:
        ended = self._client.end_episode(episode_id, failed=self.outage is not None)
        # The wait for a batch is the trainer's. A model that had already stopped lost nothing.
        if ended.end_reason == "idle_timeout" and ended.metrics["turns_used"] < self._turns_sent:
            self.outage = "a turn came after the idle time-out; raise idle_timeout_seconds"
            ended = self._client.end_episode(episode_id, failed=True)
        if ended.reward is None:
            self.outage = self.outage or ended.end_reason
        return ended

    def _note_outage(self, error: SlotproofError) -> None:
        if not is_service_failure(error):
            raise error
        self.outage = self.outage or error.message

    async def _take(self, tool: str, arguments: dict[str, Any]) -> str:
        """TRL starts all the calls of a response before the task made here, so they share a turn.

        That matters to the reward: a message from the user binds from the next turn on.
        """
        position = len(self._calls)
        self._calls.append(ToolCall(tool=tool, arguments=_as_text(arguments)))
        if position == 0:
            self._replies = asyncio.create_task(self._take_turn())
        replies = await self._replies
        return replies[position] if replies else self._too_long

    async def _take_turn(self) -> list[str] | None:
        """Returns None if the rollout is over."""
        calls, self._calls = self._calls, []
        self.calls_sent += len(calls)
        self._turns_sent += 1
        try:
            return await asyncio.to_thread(self._send, calls)
        except Exception as fault:
            # TRL would show it to the model as a reply, and train on.
            self._fault = fault
            return None

    def _send(self, calls: list[ToolCall]) -> list[str] | None:
        if self._handle and not self.outage:
            try:
                with stopping_at_oversized_turn():
                    replies = self._handle.turn(calls)
                    return None if self._handle.done else list(map(reply_text, replies))
            except SlotproofError as error:
                self._note_outage(error)
        return None


def environment_class(tools: Sequence[Tool]) -> type[Environment]:
    """TRL finds the tools' names among a class's functions, and then asks an instance for each."""
    return type("Environment", (Environment,), {tool.name: lambda _: None for tool in tools})


def _as_text(arguments: dict[str, Any]) -> str:
    """Some templates' parsers read Python literals. The service refuses those that are not JSON."""
    try:
        return json.dumps(arguments)
    except (TypeError, ValueError, RecursionError):
        return "(not JSON)"
