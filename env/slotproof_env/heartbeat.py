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


class Heartbeat:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._beats: Batcher[None, float] = Batcher(self._beat_once)
        self._beat_at, self._stalled_at = time.monotonic(), -math.inf

    async def beat(self) -> float:
        """The seconds since the last outage. Callers that come together share one write."""
        return await self._beats.ask(None)

    async def let_turns_catch_up(self) -> bool:
        """Waits if the store has just stalled, since it may not know of all turns. True if so."""
        if time.monotonic() - self._beat_at > _STALL_SECONDS:
            await self.beat()
        # A quick restart leaves no gap between beats, but breaks every replica's connections.
        wait = (
            max(self._stalled_at, self._store.lost_connection_at)
            + _SETTLE_SECONDS
            - time.monotonic()
        )
        if wait > 0:
            await asyncio.sleep(wait)
        return wait > 0

    async def _beat_once(self, askers: list[None]) -> list[float]:
        since_outage, now = await self._store.beat(), time.monotonic()
        if now - self._beat_at > _STALL_SECONDS:
            self._stalled_at = now
        self._beat_at = now
        return [since_outage] * len(askers)
