"""Ends the episodes that have no answer, and decides whose failure each ending is.

An ending that the agent caused has a reward. One that the service or the operator caused has none,
so nothing that an agent can do may lead to it. An episode is `interrupted` while stopping would be
the service's failure, and the next turn that is stored clears that. These are all the rules:

- A turn that fails interrupts its episode, unless its caller is to blame (`turn_failed`). A busy
  oracle fails no turn (`retry_delay_of`).
- A slow turn's lease interrupts its episode until the turn is stored (leases.py). So it only takes
  effect if the replica dies. While the lease is renewed, endings wait (`_is_leased`).
- A service outage interrupts each episode that was in play (`_interrupt_if_outage`).
- An episode that stops while interrupted ends as `service_failure` (`_set_end_reason`).
- So does one whose calls the oracle must judge, and cannot (`LiveEpisodes.judge_stopped`).
- The operator's `operator_failure` replaces an `idle_timeout`, and nothing else (`_may_end`).
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from cachetools import FIFOCache
from grpc import StatusCode

from slotproof._errors import SlotproofError, busy
from slotproof._text import quoted
from slotproof_common.server.admission import RETRY_SECONDS
from slotproof_common.server.streams import gather_or_cancel
from slotproof_env.core.status import EndReason
from slotproof_env.episodes.heartbeat import ROUND_SECONDS, LowWatermarks, Watermarks
from slotproof_env.store.base import Store, StoreError
from slotproof_env.store.records import HEARTBEAT_TIMEOUT_SECONDS, StoredEpisode

_CALLER_ERRORS = (StatusCode.UNAUTHENTICATED, StatusCode.ALREADY_EXISTS)
_MAX_UNRECORDED = 100_000
_BATCH_SIZE = 256
# How long an ending waits for a turn in flight. The heartbeat of a dead replica lapses sooner.
_TURN_WAIT_SECONDS, _POLL_SECONDS = HEARTBEAT_TIMEOUT_SECONDS + 1, 0.1
# The watermark of a replica that is neither frozen nor overloaded is never older than this.
_MAX_LAG_SECONDS = 5 * ROUND_SECONDS


def retry_delay_of(error: SlotproofError) -> float:
    """Agents could fill the oracle's queue, so backpressure delays a turn and never fails it."""
    if error.retry_delay is None:
        raise error
    return error.retry_delay


def abandon_provisionally(episode: StoredEpisode, low: LowWatermarks) -> None:
    """Ends this copy of an open episode, for an interim grade. A slow turn is not a failure."""
    episode.interrupted &= not _is_leased(episode, low)
    _interrupt_if_outage(episode, low)
    _set_end_reason(episode, "abandoned")


def _is_leased(episode: StoredEpisode, low: LowWatermarks) -> bool:
    """A turn renews its lease in each round, so an older interruption is that of a failed turn."""
    return episode.interrupted and episode.active_at >= low.marked_at


def _interrupt_if_outage(episode: StoredEpisode, low: LowWatermarks) -> None:
    """An agent that was playing, and never went on, may have given up on a turn that was lost."""
    if episode.has_begun and episode.active_at < low.up_since:
        episode.interrupted = True


def _set_end_reason(episode: StoredEpisode, reason: EndReason) -> None:
    episode.status.end_reason = "service_failure" if episode.interrupted else reason


def _may_end(episode: StoredEpisode, reason: EndReason) -> bool:
    """A time-out only supposes that the agent left. The operator may know that it was cut off."""
    ended_by = episode.status.end_reason
    return ended_by is None or (ended_by, reason) == ("idle_timeout", "operator_failure")


class Termination:
    """Applies those rules to the store. Reading an episode through it applies the idle time-out."""

    def __init__(
        self,
        store: Store,
        watermarks: Watermarks,
        judge: Callable[[StoredEpisode], Awaitable[None]],
        on_end: Callable[[StoredEpisode], Awaitable[None]],
    ) -> None:
        self._store, self._watermarks = store, watermarks
        self._judge, self._on_end = judge, on_end
        # When each turn failed that the store has not yet been told of, by the hash of its token.
        self._unrecorded: FIFOCache[bytes, float] = FIFOCache(_MAX_UNRECORDED)
        self._recording = asyncio.Lock()

    async def with_id(self, episode_id: str) -> StoredEpisode:
        read = partial(self._store.episode_with_id, episode_id)
        if (episode := await read()) and episode.idle_seconds > episode.idle_timeout:
            episode = await self._time_out(episode, read)
        if episode is None:
            raise SlotproofError(StatusCode.NOT_FOUND, f"there is no episode {quoted(episode_id)}")
        return episode

    async def with_token(
        self, token_hash: bytes, request_id: str | None = None, arrived_at: float | None = None
    ) -> StoredEpisode:
        """The time that a turn has waited since it `arrived_at` is not idle time."""
        read = partial(self._store.episode_with_token, token_hash, request_id)
        if episode := await read():
            waited = 0 if arrived_at is None else time.monotonic() - arrived_at
            if episode.idle_seconds - waited > episode.idle_timeout:
                episode = await self._time_out(episode, read)
        if episode is None:
            message = "episode_token opens no episode; use the one that came with the episode"
            raise SlotproofError(StatusCode.UNAUTHENTICATED, message)
        return episode

    async def end(self, episode_id: str, reason: EndReason, asked_at: float = 0) -> StoredEpisode:
        """Abandoning waits for the turns that came before `asked_at`, or by default before now."""
        await self.record_interruptions()
        while _may_end(episode := await self.with_id(episode_id), reason):
            if reason == "abandoned":
                episode = await self._wait_for_turns(episode_id, asked_at)
            if _may_end(episode, reason):
                await self._stop(episode, reason)
        return episode

    async def end_overdue(self) -> None:
        low = await self._watermarks.lowest()
        while ids := await self._store.overdue(low.up_since, low.caught_up_at, _BATCH_SIZE):
            if not any(each.status.over for each in await gather_or_cancel(map(self.with_id, ids))):
                return

    def turn_answered(self, token_hash: bytes) -> None:
        self._unrecorded.pop(token_hash, None)

    async def turn_failed(self, token_hash: bytes, cause: Exception) -> None:
        if isinstance(cause, SlotproofError) and cause.code in _CALLER_ERRORS:
            return
        self._unrecorded[token_hash] = failed_at = time.monotonic()
        if not isinstance(cause, StoreError):
            with suppress(StoreError):
                await self._record(token_hash, failed_at)

    async def record_interruptions(self) -> None:
        """Stores those that could not be stored when their turns failed."""
        async with self._recording:
            waiting = list(self._unrecorded.items())
            for first in range(0, len(waiting), _BATCH_SIZE):
                await gather_or_cancel(
                    self._record(*each) for each in waiting[first : first + _BATCH_SIZE]
                )

    async def _record(self, token_hash: bytes, failed_at: float) -> None:
        while True:
            since_failure = time.monotonic() - failed_at
            episode = await self._store.episode_with_token(token_hash, None)
            # A change since the failure is a turn that some replica has answered.
            if not episode or episode.status.over or episode.idle_seconds < since_failure:
                break
            # Unlike a lease, this raises the revision, so an ending that races it loses.
            episode.interrupted = True
            if await self._store.save(episode):
                break
        if self._unrecorded.get(token_hash) == failed_at:
            del self._unrecorded[token_hash]

    async def _wait_for_turns(self, episode_id: str, asked_at: float) -> StoredEpisode:
        """A turn that any replica holds may be the agent's answer, which it sent in time."""
        deadline = time.monotonic() + _TURN_WAIT_SECONDS
        while time.monotonic() < deadline:
            low = await self._watermarks.lowest(episode_id)
            episode, asked_at = await self.with_id(episode_id), asked_at or low.now
            # An exam's operator cannot know whether an agent still waits on a frozen replica.
            may_be_held = low.has_lost_replica and episode.in_exam and episode.has_begun
            is_known = low.marked_at >= asked_at and not may_be_held
            if episode.status.over or (is_known and not _is_leased(episode, low)):
                _interrupt_if_outage(episode, low)
                return episode
            await asyncio.sleep(_POLL_SECONDS)
        # Ending it now would either lose an answer or excuse an agent that made its own turn slow.
        raise busy("a turn of this episode may still be under way", RETRY_SECONDS)

    async def _time_out(
        self, episode: StoredEpisode | None, read: Callable[[], Awaitable[StoredEpisode | None]]
    ) -> StoredEpisode | None:
        """The episode as it then stands. It stays open while a replica may hold a turn of it."""
        while episode and not episode.status.over:
            low = await self._watermarks.lowest(episode.episode_id)
            if not (episode := await read()):
                break
            deadline = max(episode.active_at, low.up_since) + episode.idle_timeout
            if deadline < low.caught_up_at:
                _interrupt_if_outage(episode, low)
                await self._stop(episode, "idle_timeout")
                episode = await read()
            elif deadline < low.now < low.caught_up_at + _MAX_LAG_SECONDS:
                await asyncio.sleep(_POLL_SECONDS)
            else:
                break
        return episode

    async def _stop(self, episode: StoredEpisode, reason: EndReason) -> None:
        _set_end_reason(episode, reason)
        await self._judge(episode)
        if await self._store.save(episode):
            await self._on_end(episode)
