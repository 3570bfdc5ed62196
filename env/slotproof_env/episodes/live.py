"""Opens live episodes and takes their turns, under optimistic concurrency.

A turn reads its episode from the store, plays the calls, and is stored only if the episode's
revision has not changed. Its request id is its idempotency key.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress

from cachetools import LRUCache
from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._text import quoted
from slotproof.v1 import episode_pb2
from slotproof.v1.episode_service_pb2 import TakeTurnRequest, TakeTurnResponse
from slotproof_common.server import metrics
from slotproof_common.server.access import EPISODE_TOKEN_PREFIX, token_hash
from slotproof_common.server.logs import log
from slotproof_env.core.limits import cost_of, within_limits
from slotproof_env.core.scheduling import Throttle, run_in_thread_if_large
from slotproof_env.core.status import EpisodeStatus
from slotproof_env.core.tools import EpisodeState
from slotproof_env.episodes.heartbeat import Watermarks
from slotproof_env.episodes.leases import TurnLeases
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_env.episodes.reports import report_stored
from slotproof_env.episodes.tasks import ProvedTask, TaskCache
from slotproof_env.episodes.termination import Termination
from slotproof_env.episodes.turns import judge_unfinished, play_turn, refuse_turn
from slotproof_env.store.base import Store
from slotproof_env.store.records import ExamPosition, NewEpisode, NewTurn, StoredEpisode

# Counted as stored. In memory, an episode's writes take about five times as much.
_STATE_CACHE_BYTES = 8 * 2**20


class LiveEpisodes:
    def __init__(self, store: Store, oracle: OracleClient) -> None:
        self.store, self.oracle = store, oracle
        self.tasks = TaskCache()
        self.throttle = Throttle()
        self.watermarks = Watermarks(store, self._flush)
        self.termination = Termination(
            store, self.watermarks, self.judge_stopped, self._count_ending
        )
        self.leases = TurnLeases(store, self.watermarks.heartbeat, self.termination, self._try_turn)
        # By episode and revision. Only what has been stored is kept, and it is never changed.
        self._states: LRUCache[tuple[str, int], EpisodeState] = LRUCache(
            _STATE_CACHE_BYTES, getsizeof=lambda state: min(state.size + 500, _STATE_CACHE_BYTES)
        )

    async def add(
        self,
        task: ProvedTask,
        status: EpisodeStatus,
        request_id: str,
        request_hash: bytes,
        exam: ExamPosition | None = None,
    ) -> tuple[str, str]:
        """The episode's id, and a new token for it."""
        token = _new_token()
        new = NewEpisode(
            episode_id=secrets.token_hex(12),
            request_id=request_id,
            request_hash=request_hash,
            token_hash=token_hash(token),
            task_digest=task.digest,
            task=task.encoded,
            status=status,
            exam=exam,
        )
        episode_id = await self.store.add_episode(new)
        if episode_id is None:
            raise reused_request_id(request_id)
        self.tasks.add_opened(task)
        return episode_id, token

    async def new_tokens(self, episode_ids: list[str]) -> list[str]:
        """Another token for each episode. Those that it has stay valid."""
        tokens = [_new_token() for _ in episode_ids]
        await self.store.add_tokens(list(zip(map(token_hash, tokens), episode_ids, strict=True)))
        return tokens

    async def task_of(self, episode: StoredEpisode) -> ProvedTask:
        digest = episode.task_digest
        if (task := self.tasks.get(digest)) is None:
            encoded = await self.store.task(digest)
            # Another turn may have read it meanwhile, and parsing is the larger cost.
            task = self.tasks.get(digest) or ProvedTask(digest, encoded)
            self.tasks.add_in_play(task)
        await task.parse()
        return task

    async def report(self, episode: StoredEpisode, include_turns: bool) -> episode_pb2.Episode:
        return await report_stored(self.store, await self.task_of(episode), episode, include_turns)

    async def judge_stopped(self, episode: StoredEpisode) -> None:
        """Scores an episode that was stopped between turns. If the oracle cannot, it has failed."""
        status = episode.status
        if not (status.is_judged_unfinished and status.turns_used):
            return None
        task = await self.task_of(episode)
        status.state = await self._state_of(episode, task)
        while True:
            try:
                return await judge_unfinished(task, status, self.oracle, episode.episode_id)
            except SlotproofError as error:
                if error.retry_delay is None:
                    log.error("not judged", episode_id=episode.episode_id, error=error.message)
                    status.end_reason = "service_failure"
                    return None
                # Agents could fill the oracle's queue, so a busy one only delays the ending.
                await asyncio.sleep(error.retry_delay)

    async def _flush(self, before: float, episode_id: str | None) -> float:
        renewed_until = await self.leases.renew(before, episode_id)
        await self.termination.record_interruptions()
        return renewed_until

    async def _try_turn(
        self, episode: StoredEpisode, request: TakeTurnRequest
    ) -> TakeTurnResponse | None:
        status, earlier, cost = episode.status, episode.earlier_turn, cost_of(request)
        if status.over and not earlier:
            await self.throttle.wait(episode.episode_id, request.ByteSize())
            return refuse_turn(await self.task_of(episode), status, request.calls)
        kept = await run_in_thread_if_large(cost, lambda: within_limits(request.calls))
        calls = kept.SerializeToString()
        if earlier:
            await self.throttle.wait(episode.episode_id, cost + len(earlier.response))
            if earlier.calls != calls:
                raise reused_request_id(request.request_id)
            return TakeTurnResponse.FromString(earlier.response)

        task = await self.task_of(episode)
        status.state = await self._state_of(episode, task)
        response = await play_turn(task, status, kept, self.oracle, request.request_id)
        episode.interrupted = False
        journal = status.state.journal() if status.state else b""
        turn = NewTurn(request.request_id, calls, response.SerializeToString(), journal)
        await self.throttle.wait(episode.episode_id, cost + len(turn.response))
        if not await self.store.save(episode, turn):
            return None
        if status.over:
            await self._count_ending(episode)
        elif status.state:
            self._states[episode.episode_id, episode.revision + 1] = status.state
        return response

    async def _state_of(self, episode: StoredEpisode, task: ProvedTask) -> EpisodeState | None:
        restore: Callable[[object, list[bytes]], EpisodeState] | None = task.family.restore
        if restore is None or not episode.status.turns_used:
            return None
        if cached := self._states.pop((episode.episode_id, episode.revision), None):
            return cached
        index, journals = task.task_index, await self.store.journals(episode)
        size = sum(map(len, journals))
        return await run_in_thread_if_large(size, lambda: restore(index, journals))

    async def _count_ending(self, episode: StoredEpisode) -> None:
        if metrics.enabled() and (reason := episode.status.end_reason):
            # The ending is stored, so its call must not fail for the sake of a count.
            with suppress(SlotproofError):
                family = (await self.task_of(episode)).model.family
                outcome = episode_pb2.Outcome.Name(episode.status.outcome).removeprefix("OUTCOME_")
                metrics.episode_ended(family, outcome.lower(), reason, episode.status.reward)


def _new_token() -> str:
    return EPISODE_TOKEN_PREFIX + secrets.token_hex(20)


def reused_request_id(request_id: str) -> SlotproofError:
    message = f"request_id {quoted(request_id)} was used for a different request; use a new id"
    return SlotproofError(StatusCode.ALREADY_EXISTS, message)
