"""Plays an episode for the protocols in which each request is a turn."""

import asyncio
import hashlib
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from cachetools import LRUCache
from grpc import StatusCode

from slotproof._client.asynchronous import AsyncClient, connections
from slotproof._errors import SlotproofError
from slotproof._models.episodes import Episode, OpenedEpisode, Tool
from slotproof._wire.episodes import decode_reply, decode_tool, recorded_call
from slotproof.v1 import episode_pb2
from slotproof.v1.episode_service_pb2 import TakeTurnRequest

_MAX_EPISODES = 100_000
# The service refuses far shorter text, and alike at any length. Sent whole, it could break gRPC's
# limit, and an agent could so turn its reward of 0 into a service failure.
_MAX_CHARACTERS = 2**20


class IdempotencyKeys:
    """Makes request ids for protocols that have none, so that a retried call counts once.

    A call that got no answer may have been stored, so its retry reuses its key.
    """

    def __init__(self) -> None:
        # The keys of failed calls, by an episode's token, and then by the hash of a call.
        self._failed: LRUCache[str, dict[bytes, str]] = LRUCache(_MAX_EPISODES)

    @contextmanager
    def key_for(self, token: str, calls: Sequence[episode_pb2.ToolCall]) -> Iterator[str]:
        """The request id with which to send the calls, inside the block."""
        digest = hashlib.sha256(episode_pb2.Turn(calls=calls).SerializeToString()).digest()
        if (request_id := self._failed.get(token, {}).pop(digest, None)) is None:
            # The agent has moved on, so if it repeats a failed call later, it means a new one.
            self._failed.pop(token, None)
            request_id = secrets.token_hex(16)
        try:
            yield request_id
        except Exception as error:
            # Made-up tokens must not crowd out the keys of real episodes.
            if not (isinstance(error, SlotproofError) and error.code is StatusCode.UNAUTHENTICATED):
                self._failed.setdefault(token, {})[digest] = request_id
            raise


class EpisodeInfo(NamedTuple):
    prompt: str
    tools: tuple[Tool, ...]
    done: bool


class CallResult(NamedTuple):
    reply: dict[str, Any]
    reply_text: str
    done: bool


class AgentSession:
    """An agent's access to one episode, which needs only the episode's token."""

    def __init__(
        self, client: AsyncClient, token: str, keys: IdempotencyKeys | None = None
    ) -> None:
        self.token = token
        self._client = client
        self._interrupted = False
        self._keys = keys or IdempotencyKeys()

    async def info(self) -> EpisodeInfo:
        with self._tracking_outages():
            response = await connections(self._client).list_tools(self.token)
        tools = tuple(_decoded_tool(tool.SerializeToString()) for tool in response.tools)
        return EpisodeInfo(response.prompt, tools, response.done)

    async def call(self, tool: str, arguments: object) -> CallResult:
        (result,) = await self.turn([(tool, arguments)])
        return result

    async def turn(self, wanted: Sequence[tuple[str, object]]) -> list[CallResult]:
        """Takes one turn, in which each tool is called with its arguments."""
        calls = [recorded_call(tool[:_MAX_CHARACTERS], arguments) for tool, arguments in wanted]
        for call in calls:
            call.arguments_json = call.arguments_json[:_MAX_CHARACTERS]
        with self._tracking_outages(), self._keys.key_for(self.token, calls) as request_id:
            request = TakeTurnRequest(request_id=request_id, episode_token=self.token, calls=calls)
            response = await connections(self._client).turns.send(request)
        self._interrupted = False
        results = [
            CallResult(decode_reply(r), r.content_json, response.done) for r in response.replies
        ]
        # An episode that is over answers a long turn with a single refusal.
        return results if len(results) == len(calls) else results * len(calls)

    @contextmanager
    def _tracking_outages(self) -> Iterator[None]:
        try:
            yield
        except SlotproofError:
            self._interrupted = True
            raise


class OperatorSession(AgentSession):
    """A session on an episode that the gateway opened as its operator, and so must end."""

    def __init__(self, client: AsyncClient, opened: OpenedEpisode) -> None:
        super().__init__(client, opened.token)
        self.episode_id = opened.episode_id

    async def episode(self, *, include_turns: bool = False) -> Episode:
        return await self._client.get_episode(self.episode_id, include_turns=include_turns)

    async def end(self, *, failed: bool = False, include_turns: bool = False) -> Episode:
        """Giving up in an outage earns no 0, even if the service never heard of the turn."""
        return await self._client.end_episode(
            self.episode_id, failed=failed or self._interrupted, include_turns=include_turns
        )


class RenewingSession(OperatorSession):
    """Reopens an episode that timed out unplayed, for a host that starts its servers early."""

    def __init__(
        self,
        client: AsyncClient,
        opened: OpenedEpisode,
        reopen: Callable[[], Awaitable[OpenedEpisode]],
    ) -> None:
        super().__init__(client, opened)
        self.called = False
        self._reopen = reopen
        # A host may send its first calls together, and they must share one episode.
        self._lock = asyncio.Lock()

    async def call(self, tool: str, arguments: object) -> CallResult:
        self.called = True
        async with self._lock:
            result = await super().call(tool, arguments)
            if result.done and not result.reply["ok"] and await self._renewed():
                return await super().call(tool, arguments)
            return result

    @staticmethod
    def expired_unplayed(episode: Episode) -> bool:
        return episode.end_reason == "idle_timeout" and not episode.metrics["turns_used"]

    async def _renewed(self) -> bool:
        if expired := self.expired_unplayed(await self.episode()):
            opened = await self._reopen()
            self.token, self.episode_id = opened.token, opened.episode_id
        return expired


@lru_cache(maxsize=1024)
def _decoded_tool(encoded: bytes) -> Tool:
    """Every episode of a family has the same tools, and their schemas are large."""
    return decode_tool(episode_pb2.Tool.FromString(encoded))
