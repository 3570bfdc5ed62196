"""Ending episodes that have no answer, without blaming an agent for a failure of ours."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from cachetools import FIFOCache
from grpc import StatusCode

from slotproof._errors import SlotproofError, busy
from slotproof._service.admission import RETRY_SECONDS
from slotproof._service.streams import all_of
from slotproof._text import quoted
from slotproof_env.heartbeat import Heartbeat
from slotproof_env.store.base import OUTAGE_SECONDS, Store, StoreError
from slotproof_env.store.records import StoredEpisode

_MOST_UNRECORDED = 100_000
_AT_ONCE = 256
# For a turn under way, when its episode is to be ended.
_PATIENCE_SECONDS, _POLL_SECONDS = 10, 0.1


class Endings:
    def __init__(self, store: Store, on_end: Callable[[StoredEpisode], Awaitable[None]]) -> None:
        self._store = store
        self._on_end = on_end
        # Turns that failed while the store could not be told: when, by the hash of their token.
        self._unrecorded: FIFOCache[bytes, float] = FIFOCache(_MOST_UNRECORDED)
        self._recording = asyncio.Lock()
        self.heartbeat = Heartbeat(store)

    async def with_id(self, episode_id: str) -> StoredEpisode:
        """The episode, which is ended first if it has waited too long."""
        read = partial(self._store.episode_with_id, episode_id)
        if (episode := await read()) and episode.looks_overdue:
            episode = await self._time_out(episode, read)
        if episode is None:
            raise SlotproofError(StatusCode.NOT_FOUND, f"there is no episode {quoted(episode_id)}")
        return episode

    async def with_token(
        self, token_hash: bytes, request_id: str | None = None, came_at: float | None = None
    ) -> StoredEpisode:
        """A turn that `came_at` a moment when there was still time is in time."""
        read = partial(self._store.episode_with_token, token_hash, request_id)
        if (episode := await read()) and episode.looks_overdue:
            waited = 0 if came_at is None else time.monotonic() - came_at
            if episode.idle_seconds - waited > episode.idle_timeout:
                episode = await self._time_out(episode, read)
        if episode is None:
            message = "episode_token opens no episode; use the one that CreateEpisode returned"
            raise SlotproofError(StatusCode.UNAUTHENTICATED, message)
        return episode

    async def end(self, episode_id: str, reason: str) -> StoredEpisode:
        await self.record_interruptions()
        patience = time.monotonic() + _PATIENCE_SECONDS
        while _yields_to(reason, episode := await self.with_id(episode_id)):
            # A turn under way may hold the agent's answer, which it sent in time.
            if reason == "abandoned":
                if not self.heartbeat.is_settled:
                    if not await self.heartbeat.settle():
                        raise busy("the store keeps stalling", RETRY_SECONDS)
                    await self.record_interruptions()
                    continue
                if episode.may_have_a_turn_under_way:
                    if time.monotonic() > patience:
                        # Ending it now would excuse an agent that made its own turn slow.
                        raise busy("a turn of this episode is still under way", RETRY_SECONDS)
                    await asyncio.sleep(_POLL_SECONDS)
                    continue
                if episode.idle_seconds > OUTAGE_SECONDS:
                    _excuse_an_outage(episode, await self.heartbeat.beat())
            await self._stop(episode, reason)
        return episode

    async def end_overdue(self) -> None:
        async def read(episode_id: str) -> bool:
            return (await self.with_id(episode_id)).state.over

        while ids := await self._store.overdue(_AT_ONCE):
            if not any(await all_of(map(read, ids))):
                return

    def note_answer(self, token_hash: bytes) -> None:
        if self._unrecorded:
            self._unrecorded.pop(token_hash, None)

    async def note_interruption(self, token_hash: bytes, cause: Exception) -> None:
        """If the agent gives up now, that is our failure and not its reward of 0."""
        self._unrecorded[token_hash] = failed_at = time.monotonic()
        if not isinstance(cause, StoreError):
            with suppress(StoreError):
                await self._record(token_hash, failed_at)

    async def record_interruptions(self) -> None:
        async with self._recording:
            waiting = list(self._unrecorded.items())
            for first in range(0, len(waiting), _AT_ONCE):
                await all_of(self._record(*each) for each in waiting[first : first + _AT_ONCE])

    async def _record(self, token_hash: bytes, failed_at: float) -> None:
        while True:
            since_failure = time.monotonic() - failed_at
            episode = await self._store.episode_with_token(token_hash, None)
            # A change since the failure is a turn that some replica has answered.
            if not episode or episode.state.over or episode.idle_seconds < since_failure:
                break
            # Unlike a slow turn's mark, this raises the revision, so an ending that races it loses.
            episode.interrupted = True
            if await self._store.save(episode):
                break
        if self._unrecorded.get(token_hash) == failed_at:
            del self._unrecorded[token_hash]

    async def _time_out(
        self, episode: StoredEpisode | None, read: Callable[[], Awaitable[StoredEpisode | None]]
    ) -> StoredEpisode | None:
        """The episode as it then stands. An outage or a turn under way gives it more time."""
        while episode and episode.looks_overdue:
            if not self.heartbeat.is_settled:
                if not await self.heartbeat.settle():
                    return await read()
            elif (since_outage := await self.heartbeat.beat()) <= episode.idle_timeout:
                break
            else:
                await self.record_interruptions()
                _excuse_an_outage(episode, since_outage)
                await self._stop(episode, "idle_timeout")
            episode = await read()
        return episode

    async def _stop(self, episode: StoredEpisode, reason: str) -> None:
        episode.stop(reason)
        if await self._store.save(episode):
            await self._on_end(episode)


def _yields_to(reason: str, episode: StoredEpisode) -> bool:
    """A time-out only supposes that the agent left. The operator may know that it was cut off."""
    ended_by = episode.state.end_reason
    return ended_by is None or (ended_by, reason) == ("idle_timeout", "operator_failure")


def _excuse_an_outage(episode: StoredEpisode, since_outage: float) -> None:
    """The agent may have given up on a turn that nothing could record.

    But an exam's operator may well restart the service, which must not excuse tasks left undone.
    """
    if episode.idle_seconds > since_outage and not episode.in_exam:
        episode.interrupted = True
