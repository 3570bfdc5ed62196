"""Live episodes: each change is read from the store, worked out, and stored if nothing raced it."""

import asyncio
import secrets
import time
from contextlib import suppress
from weakref import WeakValueDictionary

from cachetools import LRUCache
from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._service.access import EPISODE_TOKEN_PREFIX, token_hash
from slotproof._text import quoted
from slotproof.v1 import episode_pb2
from slotproof.v1.episode_service_pb2 import TakeTurnRequest, TakeTurnResponse
from slotproof_env.oracle_link import OracleLink
from slotproof_env.state import ProvedTask, State
from slotproof_env.store.records import ExamSeat, NewEpisode, StoredEpisode, StoredTurn
from slotproof_env.store.sqlite import SqliteStore
from slotproof_env.task_cache import TaskCache
from slotproof_env.tools import Memory
from slotproof_env.turns import play_turn, within_limits

# Counted as stored. In memory, an episode's writes take about five times as much.
_MEMORY_CACHE_BYTES = 8 * 2**20


class LiveEpisodes:
    def __init__(self, store: SqliteStore, oracle: OracleLink) -> None:
        self._store = store
        self._oracle = oracle
        self._started_at = time.time()
        self.tasks = TaskCache()
        # By episode and revision. Only what has been stored is kept, and it is never changed.
        self._memories: LRUCache[tuple[str, int], Memory] = LRUCache(
            _MEMORY_CACHE_BYTES, getsizeof=lambda m: min(m.size + 500, _MEMORY_CACHE_BYTES)
        )
        # These keep turns in order and spare work. The store's revision is what keeps them right.
        self._locks: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    async def add(
        self,
        task: ProvedTask,
        state: State,
        request_id: str,
        request_hash: bytes,
        seat: ExamSeat | None = None,
    ) -> tuple[str, str]:
        """The episode's id, and a new token for it."""
        token = EPISODE_TOKEN_PREFIX + secrets.token_hex(20)
        new = NewEpisode(
            episode_id=secrets.token_hex(12),
            request_id=request_id,
            request_hash=request_hash,
            token_hash=token_hash(token),
            task_digest=task.digest,
            task=task.encoded,
            created_at=time.time(),
            state=state,
            seat=seat,
        )
        episode_id = await self._store.add_episode(new)
        if episode_id is None:
            raise _reused(request_id)
        self.tasks.add_opened(task)
        return episode_id, token

    async def with_id(self, episode_id: str) -> StoredEpisode:
        while episode := await self._store.episode_with_id(episode_id):
            if not await self._expire(episode):
                return episode
        raise SlotproofError(StatusCode.NOT_FOUND, f"there is no episode {quoted(episode_id)}")

    async def with_token(self, token: str) -> StoredEpisode:
        while episode := await self._store.episode_with_token(token_hash(token)):
            if not await self._expire(episode):
                return episode
        message = "episode_token opens no episode; use the one that CreateEpisode returned"
        raise SlotproofError(StatusCode.UNAUTHENTICATED, message)

    async def task_of(self, episode: StoredEpisode) -> ProvedTask:
        digest = episode.task_digest
        if (task := self.tasks.get(digest)) is None:
            self.tasks.add_in_play(task := ProvedTask(digest, await self._store.task(digest)))
        return task

    async def describe(self, episode: StoredEpisode, include_turns: bool) -> episode_pb2.Episode:
        turns = []
        for stored in await self._store.turns(episode):
            turns.append(turn := episode_pb2.Turn.FromString(stored.calls))
            turn.replies.extend(TakeTurnResponse.FromString(stored.response).replies)
        described = episode.state.describe(await self.task_of(episode), turns, include_turns)
        described.episode_id = episode.episode_id
        return described

    async def end(self, episode_id: str, reason: str) -> StoredEpisode:
        while not (episode := await self.with_id(episode_id)).state.over:
            await self._stop(episode, reason)
        return episode

    async def take_turn(self, request: TakeTurnRequest) -> TakeTurnResponse:
        async with self._locks.setdefault(token_hash(request.episode_token), asyncio.Lock()):
            while (response := await self._try_turn(request)) is None:
                pass
            return response

    async def _try_turn(self, request: TakeTurnRequest) -> TakeTurnResponse | None:
        episode = await self.with_token(request.episode_token)
        calls = within_limits(request.calls).SerializeToString()
        if earlier := await self._store.turn(episode, request.request_id):
            if earlier.calls != calls:
                raise _reused(request.request_id)
            return TakeTurnResponse.FromString(earlier.response)

        state, was_over = episode.state, episode.state.over
        try:
            task = await self.task_of(episode)
            state.memory = None if was_over else await self._memory_of(episode, task)
            response = await play_turn(task, state, request.calls, self._oracle, request.request_id)
            if was_over:
                return response
            episode.active_at, episode.interrupted = time.time(), False
            journal = state.memory.journal() if state.memory else b""
            turn = StoredTurn(request.request_id, calls, response.SerializeToString(), journal)
            if not await self._store.save(episode, turn):
                return None
            if state.memory and not state.over:
                self._memories[episode.episode_id, episode.revision + 1] = state.memory
            return response
        except Exception:
            await self._note_interruption(episode.episode_id)
            raise

    async def _memory_of(self, episode: StoredEpisode, task: ProvedTask) -> Memory | None:
        if task.family.recall is None or not episode.state.turns_used:
            return None
        cached = self._memories.pop((episode.episode_id, episode.revision), None)
        return cached or task.family.recall(task.stage, await self._store.journals(episode))

    async def _note_interruption(self, episode_id: str) -> None:
        """If the agent gives up now, that is our failure and not its reward of 0."""
        with suppress(SlotproofError):
            while (episode := await self._store.episode_with_id(episode_id)) is not None:
                episode.active_at, episode.interrupted = time.time(), True
                if episode.state.over or await self._store.save(episode):
                    return

    async def _expire(self, episode: StoredEpisode) -> bool:
        """End an episode that has waited too long. If true, what the caller read is stale."""
        # The time for which this service was down is not held against the agent.
        idle = time.time() - max(episode.active_at, self._started_at)
        waits_to_start = episode.in_exam and not episode.state.turns_used
        if (
            episode.state.over
            or waits_to_start
            or idle <= episode.state.settings.idle_timeout_seconds
        ):
            return False
        await self._stop(episode, "idle_timeout")
        return True

    async def _stop(self, episode: StoredEpisode, reason: str) -> None:
        episode.stop(reason)
        await self._store.save(episode)


def _reused(request_id: str) -> SlotproofError:
    message = f"request_id {quoted(request_id)} was used for a different request; use a new id"
    return SlotproofError(StatusCode.ALREADY_EXISTS, message)
