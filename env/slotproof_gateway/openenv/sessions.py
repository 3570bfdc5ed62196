"""Keeps OpenEnv's sessions, each of which plays one episode at a time."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cachetools import LRUCache
from grpc import StatusCode

from slotproof._client.asynchronous import AsyncClient
from slotproof._errors import SlotproofError
from slotproof._models.episodes import Tool
from slotproof._models.openenv import State
from slotproof._models.validation import validate
from slotproof._text import quoted
from slotproof._transport.addresses import mcp_url
from slotproof_common.server.logs import log
from slotproof_gateway.openenv import messages
from slotproof_gateway.openenv.messages import FIXED_SANDBOX, Action, Json, Reset
from slotproof_gateway.openenv.served import ServedTasks
from slotproof_gateway.session import CallResult, OperatorSession

# Each takes about 2 kB. The episode of one that is forgotten ends by its idle time-out.
MAX_SESSIONS = 100_000
_CLOSE_CONCURRENCY = 64


class _OpenEnvEpisode(OperatorSession):
    label: str | None = None
    random_task: Json | None = None
    steps = 0
    rewarded = False

    async def step_result(self, observation: Json, done: bool) -> Json:
        """The reward is given once, with the first step that finds the episode over."""
        if not done or self.rewarded:
            return _result(observation, None if done else 0.0, done)
        episode = await self.episode()
        if episode.reward is None:
            # Trainers read a missing reward as 0.
            message = f"the episode failed ({episode.end_reason}) and has no reward; reset"
            raise SlotproofError(StatusCode.ABORTED, message)
        self.rewarded = True
        ending = {"outcome": episode.outcome, "end_reason": episode.end_reason}
        return with_metadata(_result(observation, episode.reward, True), ending)

    async def close(self, *, failed: bool) -> None:
        try:
            # A server that stops must not excuse the agents that left long before.
            if not failed or (await self.episode()).outcome == "running":
                await self.end(failed=failed)
        except SlotproofError as error:
            log.warning("episode left open", episode_id=self.episode_id, error=error.message)


class OpenEnvSession:
    def __init__(self, client: AsyncClient, served: ServedTasks) -> None:
        self.id = secrets.token_hex(16)
        self._client, self._served = client, served
        self._current: _OpenEnvEpisode | None = None
        # Requests over HTTP can overlap.
        self._lock = asyncio.Lock()

    async def reset(self, data: object) -> Json:
        request = validate(Reset, data)
        async with self._lock:
            return await self._open(request)

    async def step(self, action: Action) -> Json:
        async with self._lock:
            if (current := self._current) is None:
                message = "no episode is open; send a reset first"
                raise SlotproofError(StatusCode.FAILED_PRECONDITION, message)
            if action.is_call:
                called = await current.call(action.tool_name or "", action.arguments)
                observation, done = messages.call_observation(action, called), called.done
            else:
                _, tools, done = await current.info()
                observation = messages.listing_observation(action, tools)
            result = await current.step_result(observation, done)
            current.steps += 1
            return result

    async def tools(self) -> tuple[Tool, ...]:
        async with self._lock:
            current = await self._current_or_sandbox()
            return (await current.info()).tools

    async def call(self, tool: str, arguments: object) -> CallResult:
        """A call outside a step, which leaves the reward to the state or to the next step."""
        async with self._lock:
            current = await self._current_or_sandbox()
            called = await current.call(tool, arguments)
            current.steps += 1
            return called

    async def state(self, base_url: str) -> State:
        if (current := self._current) is None:
            return State()
        episode = await current.episode()
        # Not the metrics, which hold the optimum.
        return State(
            episode_id=current.label or episode.episode_id,
            step_count=current.steps,
            service_episode_id=episode.episode_id,
            task_id=episode.task_id,
            # With the seed, an agent could generate the task and its optimum.
            reset_arguments=None if episode.outcome == "running" else current.random_task,
            outcome=episode.outcome,
            end_reason=episode.end_reason,
            reward=episode.reward,
            mcp_url=mcp_url(base_url, current.token),
        )

    async def close(self, *, failed: bool) -> None:
        async with self._lock:
            await self._end(failed=failed)

    async def _open(self, request: Reset) -> Json:
        request, random_task = self._served.choose(request)
        source, settings = request.source_and_settings()
        opened = await self._client.create_episode(
            source, index=request.index or 0, settings=settings
        )
        current = _OpenEnvEpisode(self._client, opened)
        current.label, current.random_task = request.episode_id, random_task
        try:
            info = await current.info()
        except SlotproofError:
            await current.close(failed=True)
            raise
        # Only now, so that a reset that fails leaves the earlier episode as it was.
        await self._end(failed=False)
        self._current = current
        return _result(messages.reset_observation(info), None, info.done)

    async def _current_or_sandbox(self) -> _OpenEnvEpisode:
        if self._current is None:
            await self._open(FIXED_SANDBOX)
        assert self._current is not None
        return self._current

    async def _end(self, *, failed: bool) -> None:
        current, self._current = self._current, None
        if current is not None and not current.rewarded:
            await current.close(failed=failed)


def _result(observation: Json, reward: float | None, done: bool) -> Json:
    return {"observation": observation | {"metadata": {}}, "reward": reward, "done": done}


def with_metadata(result: Json, more: Json) -> Json:
    """OpenEnv repeats the observation's metadata beside it."""
    metadata = result["observation"]["metadata"]
    metadata.update(more)
    return result | {"metadata": metadata}


class SessionRegistry:
    """The sessions that outlast a request or a socket, which clients name by id."""

    def __init__(self, client: AsyncClient, served: ServedTasks | None = None) -> None:
        self._client = client
        self.served = served or ServedTasks()
        self._sessions: LRUCache[str, OpenEnvSession] = LRUCache(MAX_SESSIONS)
        # Once this is set, an episode that is cut short is the service's failure.
        self.stopping = False

    def new(self) -> OpenEnvSession:
        return OpenEnvSession(self._client, self.served)

    def keep(self, session: OpenEnvSession) -> None:
        self._sessions[session.id] = session

    def find(self, session_id: object) -> OpenEnvSession:
        if not isinstance(session_id, str) or session_id not in self._sessions:
            message = (
                f"there is no session {quoted(session_id)}; it may be closed, so start another"
            )
            raise SlotproofError(StatusCode.NOT_FOUND, message)
        return self._sessions[session_id]

    @asynccontextmanager
    async def using(self, session_id: object) -> AsyncIterator[OpenEnvSession]:
        """The session with this id or, given None, a new one that ends with the block."""
        session = self.new() if session_id is None else self.find(session_id)
        try:
            yield session
        finally:
            if session_id is None:
                await self.close(session)

    async def close(self, session: OpenEnvSession) -> None:
        self._sessions.pop(session.id, None)
        await session.close(failed=self.stopping)

    async def close_all(self) -> None:
        async def close_some() -> None:
            while self._sessions:
                await self.close(self._sessions.popitem()[1])

        await asyncio.gather(*(close_some() for _ in range(_CLOSE_CONCURRENCY)))
