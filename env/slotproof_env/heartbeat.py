"""Telling the store that turns can be taken, and noticing when they could not."""

import asyncio
import math
import time

from slotproof_env.batcher import Batcher
from slotproof_env.store.base import Store

BEAT_SECONDS = 1
_STALL_SECONDS = BEAT_SECONDS + 0.5
# For every replica to connect again, and to store or mark the turns that it holds.
_SETTLE_SECONDS = 3
_PATIENCE_SECONDS, _POLL_SECONDS = 10, 0.25


class Heartbeat:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._beats: Batcher[None, float] = Batcher(self._beat_once)
        self._beat_at, self._stalled_at = time.monotonic(), -math.inf

    async def beat(self) -> float:
        """The seconds since the last outage. Callers that come together share one write."""
        return await self._beats.ask(None)

    @property
    def is_settled(self) -> bool:
        """If not, the store has just stalled, and may not know of all the turns under way."""
        now = time.monotonic()
        return not self._stalled_since_beat(now) and now - self._stalled_at > _SETTLE_SECONDS

    async def settle(self) -> bool:
        """Waits until `is_settled`, which each new stall puts off. False if they keep coming."""
        await self.beat()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self.is_settled and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            await self.beat()
        return self.is_settled

    def _stalled_since_beat(self, now: float) -> bool:
        # A quick restart leaves no gap between beats, but breaks every replica's connections.
        lost_connection = self._store.lost_connection_at > self._beat_at
        return lost_connection or now - self._beat_at > _STALL_SECONDS

    async def _beat_once(self, askers: list[None]) -> list[float]:
        since_outage, now = await self._store.beat(), time.monotonic()
        if self._stalled_since_beat(now):
            self._stalled_at = now
        self._beat_at = now
        return [since_outage] * len(askers)
