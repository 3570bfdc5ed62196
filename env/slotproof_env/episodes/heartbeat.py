"""Publishes this replica's heartbeat and watermarks in the store, and reads those of the others.

A service outage is a time that no replica's heartbeat covers. Each beat also carries two
watermarks. Every turn that the replica had begun by `marked_at` is stored, or has renewed its lease
since. By `caught_up_at` it had no backlog either, so the same holds for every turn that had
arrived. A replica that is frozen or overloaded holds both back. That delays endings, so it costs no
agent its answer, and it excuses none.
"""

import asyncio
import math
import secrets
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from slotproof_common.server.logs import log
from slotproof_env.core.batcher import Batcher
from slotproof_env.store.base import Execute, Store, StoreError
from slotproof_env.store.records import GRACE_SECONDS, HEARTBEAT_TIMEOUT_SECONDS, Uptime

ROUND_SECONDS = 0.5
# An event loop that wakes later than this has work waiting.
_LAG_SECONDS = 0.025
_BEAT_SECONDS = 1
_RELEASE_SECONDS = 3
_POLL_SECONDS = 0.1

# The table of heartbeats keeps the name that existing stores have for it.
_START = """
    INSERT INTO leases (lease_id, started_at, renewed_at, marked_at, caught_up_at)
    VALUES ($1, store_time(), store_time(), $2, $3) ON CONFLICT DO NOTHING"""
_RENEW = """
    UPDATE leases SET renewed_at = store_time(), marked_at = $2, caught_up_at = $3
    WHERE lease_id = $1 AND renewed_at > store_time() - $4"""
_RELEASE = "UPDATE leases SET released = TRUE WHERE lease_id = $1"

# Renews the leases of the turns that began before a time, for one episode or for all. It returns
# that time, or an earlier one if a turn's episode is not yet known. Both are monotonic times.
Flush = Callable[[float, str | None], Awaitable[float]]


class HeartbeatSender:
    """Beats from a thread, on a connection of its own.

    So the heartbeat lapses if the process is frozen or cannot write to the store, but not because
    agents keep the event loop or the store's queues busy.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.heartbeat_id = secrets.token_hex(8)
        self._watermarks = (0.0, 0.0)
        self._renewed_at = -math.inf
        self._next_beat: Future[StoreError | None] = Future()
        self._wake, self._stopping = threading.Event(), False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # No turn has reached this replica yet, so it holds up no other.
        now = (await self._store.uptime()).now
        self._watermarks = (now, now)
        thread = threading.Thread(
            target=lambda: asyncio.run(self._run()), name="heartbeat", daemon=True
        )
        thread.start()
        try:
            await self.wait_until_live()
            yield
        finally:
            self._stopping = True
            self._wake.set()
            await asyncio.to_thread(thread.join, _RELEASE_SECONDS)

    def publish(self, marked_at: float, caught_up_at: float) -> None:
        self._watermarks = (marked_at, caught_up_at)
        self._wake.set()

    async def beat(self) -> None:
        """Waits for the next beat, and fails if that does."""
        beat = self._next_beat
        self._wake.set()
        if error := await asyncio.shield(asyncio.wrap_future(beat)):
            raise StoreError(error.code, error.message)

    async def wait_until_live(self) -> None:
        """If the heartbeat has lapsed, waits for a new one, so that the outage is on record."""
        while time.monotonic() - self._renewed_at > HEARTBEAT_TIMEOUT_SECONDS - _BEAT_SECONDS:
            await self.beat()

    async def _run(self) -> None:
        async with self._store.own_connection() as execute:
            while not self._stopping:
                error = await self._beat(execute)
                beat, self._next_beat = self._next_beat, Future()
                beat.set_result(error)
                # This blocks only the thread's own event loop, which has nothing else to do.
                self._wake.wait(_BEAT_SECONDS)
                self._wake.clear()
            # The last beat says until when this replica took turns.
            with suppress(StoreError):
                await self._renew(execute)
                await execute(_RELEASE, self.heartbeat_id)

    async def _renew(self, execute: Execute) -> bool:
        """False if the heartbeat has lapsed."""
        timeout = HEARTBEAT_TIMEOUT_SECONDS
        return bool(await execute(_RENEW, self.heartbeat_id, *self._watermarks, timeout))

    async def _beat(self, execute: Execute) -> StoreError | None:
        started = time.monotonic()
        try:
            if not await self._renew(execute):
                lapsed, self.heartbeat_id = self.heartbeat_id, secrets.token_hex(8)
                await execute(_START, self.heartbeat_id, *self._watermarks)
                await execute(_RELEASE, lapsed)
        except StoreError as error:
            log.warning("heartbeat failed", error=error.message)
            return error
        self._renewed_at = started
        return None


class LowWatermarks(NamedTuple):
    """The least of all replicas' watermarks, on the store's clock."""

    now: float
    # When the last outage ended.
    up_since: float
    marked_at: float
    caught_up_at: float
    # A replica's heartbeat has lapsed, and callers may still be waiting on it.
    has_lost_replica: bool


class Watermarks:
    def __init__(self, store: Store, flush: Flush) -> None:
        self._store, self._flush = store, flush
        self.heartbeat = HeartbeatSender(store)
        self._reads: Batcher[None, Uptime] = Batcher(self._read)
        self._marked_at = self._caught_up_at = 0.0
        self._idle_at = -math.inf

    async def advance(self) -> None:
        """Runs one round. The wait lets in the turns that had arrived when it began."""
        now = (await self._reads.submit(None)).now
        started, cpu_started = time.monotonic(), time.process_time()
        await asyncio.sleep(ROUND_SECONDS)
        woke = time.monotonic()
        # On a crowded machine even a process with nothing to do wakes late.
        has_worked = time.process_time() - cpu_started > 2 * _LAG_SECONDS
        is_idle = woke - started < ROUND_SECONDS + (_LAG_SECONDS if has_worked else ROUND_SECONDS)
        self._idle_at = woke if is_idle else -math.inf
        flushed = now - (started - await self._flush(started, None))
        self._marked_at = max(self._marked_at, flushed)
        # Endless load must not put off time-outs for ever.
        backlog = 0 if is_idle else GRACE_SECONDS
        self._caught_up_at = max(self._caught_up_at, self._marked_at - backlog)
        self.heartbeat.publish(self._marked_at, self._caught_up_at)

    async def lowest(self, episode_id: str | None = None) -> LowWatermarks:
        """Read an episode after this. Naming it spares the wait for this replica's next round."""
        uptime, read = await self._reads.submit(None), time.monotonic()
        own = {}
        if episode_id and read - self._idle_at < ROUND_SECONDS + _LAG_SECONDS:
            flushed = uptime.now - (read - await self._flush(read, episode_id))
            own[self.heartbeat.heartbeat_id] = flushed
        live, lost = uptime.live, uptime.lost
        return LowWatermarks(
            uptime.now,
            uptime.span[0],
            min((own.get(each.heartbeat_id, each.marked_at) for each in live), default=0),
            min((own.get(each.heartbeat_id, each.caught_up_at) for each in live + lost), default=0),
            bool(lost),
        )

    async def wait_for_heartbeats(self) -> None:
        """Until each replica has beaten again or lapsed. One that crashed seems live till then."""
        uptime = await self._reads.submit(None)
        asked_at = uptime.now
        while any(each.renewed_at < asked_at for each in uptime.live):
            await asyncio.sleep(_POLL_SECONDS)
            uptime = await self._reads.submit(None)

    async def _read(self, callers: list[None]) -> list[Uptime]:
        return [await self._store.uptime()] * len(callers)
