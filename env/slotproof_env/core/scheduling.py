"""Keeps one episode's work from blocking the event loop, and so every other episode.

Long work runs one short slice at a time, and backs off whenever the loop has anything else to do.
What cannot be sliced, such as storing a large turn, is made rare instead. Clocks decide only when
work runs, and never what an agent is told.
"""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

from cachetools import FIFOCache

Result = TypeVar("Result")

# Most turns are done by then, and never wait.
_FIRST_SLICE_SECONDS = 0.002
# A run of more steps would outlast it anyway, and several at once would add up to a stall.
_STEPS_IN_FIRST_SLICE = 32
_SLICE_SECONDS = 0.0003
# More than the loop spends on finding that it has nothing to do.
_BUSY_SECONDS = 0.0001
# Long enough for a small turn to be read, stored and answered.
_BACKOFF_SECONDS = 0.002
_BACKOFF_PER_SECOND_WORKED = 4
_MAX_BACKOFF_SECONDS = 0.02
# Parsing or writing this much takes a few milliseconds.
_SMALL_BYTES = 100_000

UNTHROTTLED_BYTES = 250_000
# At this rate, moving and storing large turns takes about 1% of the loop's time.
THROTTLED_BYTES_PER_SECOND = 500_000
LONGEST_THROTTLE_SECONDS = 20
# Turns that wait are held in memory, and must leave room for others to be admitted.
_MAX_THROTTLED_BYTES = 100_000_000
_THROTTLE_STEP_SECONDS = 0.02
_RECENT_SECONDS = 1

# The loop gives up the interpreter at every system call, and by default waits 5 ms to get it back.
_THREADS = ThreadPoolExecutor(32, "long-work", sys.setswitchinterval, (_SLICE_SECONDS / 3,))
# Two threads at work would only take more of the interpreter from the loop.
_WORKER_LOCK = threading.Lock()


class Pacer:
    """Time-slices a run of short steps. With `backs_off`, a long run gets a low priority."""

    def __init__(self, *, backs_off: bool = False, steps: int = 0) -> None:
        is_long = backs_off and steps > _STEPS_IN_FIRST_SLICE
        self._backs_off = backs_off
        self._slice = _SLICE_SECONDS if is_long else _FIRST_SLICE_SECONDS
        self.restart()

    def restart(self) -> None:
        """Call this after a wait, which does not count as work."""
        self._since = time.perf_counter()

    async def yield_to_loop(self) -> None:
        if (worked := time.perf_counter() - self._since) < self._slice:
            return
        if self._backs_off:
            self._slice = _SLICE_SECONDS
            await _wait_for_a_slice(worked)
        else:
            await asyncio.sleep(0)
        self.restart()


async def _wait_for_a_slice(worked: float) -> None:
    # The lock is fair, so however many turns are long, they take their slices one by one.
    async with _slice_lock(asyncio.get_running_loop()):
        began = time.perf_counter()
        # The first pass of the loop finds what has arrived, and the second comes after it has run.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        if time.perf_counter() - began > _BUSY_SECONDS:
            await asyncio.sleep(_backoff(worked))


class ThreadPacer:
    """A `Pacer` for work under `run_in_thread`."""

    def __init__(self) -> None:
        self._restart(_FIRST_SLICE_SECONDS)

    def yield_to_loop(self) -> None:
        if (worked := time.perf_counter() - self._since) < self._slice:
            return
        if _cpu_of_other_threads() - self._others_spent > _BUSY_SECONDS:
            time.sleep(_backoff(worked))
        _WORKER_LOCK.release()
        # Lets a thread that waits have the lock.
        time.sleep(0)
        _WORKER_LOCK.acquire()
        self._restart(_SLICE_SECONDS)

    def _restart(self, seconds: float) -> None:
        self._slice, self._others_spent = seconds, _cpu_of_other_threads()
        self._since = time.perf_counter()


async def run_in_thread(work: Callable[[], Result]) -> Result:
    """Runs one long step. It must change nothing that other turns use, except safe caches."""

    def locked() -> Result:
        with _WORKER_LOCK:
            return work()

    return await asyncio.get_running_loop().run_in_executor(_THREADS, locked)


async def run_in_thread_if_large(size: int, work: Callable[[], Result]) -> Result:
    """For a step whose time grows with the `size`, in bytes, of what it reads or writes."""
    return work() if size <= _SMALL_BYTES else await run_in_thread(work)


class Throttle:
    """A rate limit that large turns share evenly, while other episodes are playing small ones."""

    def __init__(self) -> None:
        # When the last two episodes to take a small turn took it.
        self._small_turns: FIFOCache[str, float] = FIFOCache(2)
        self._held_bytes = 0
        self._lock = asyncio.Lock()

    async def wait(self, episode_id: str, size: int) -> None:
        """`size` counts the bytes of a turn's request and response."""
        delay = (size - UNTHROTTLED_BYTES) / THROTTLED_BYTES_PER_SECOND
        if delay <= 0:
            self._small_turns[episode_id] = time.monotonic()
            return
        if self._held_bytes + size > _MAX_THROTTLED_BYTES:
            return
        deadline = time.monotonic() + LONGEST_THROTTLE_SECONDS
        self._held_bytes += size
        try:
            while delay > 0:
                async with self._lock:
                    if time.monotonic() > deadline or not self._others_are_playing(episode_id):
                        return
                    await asyncio.sleep(min(delay, _THROTTLE_STEP_SECONDS))
                delay -= _THROTTLE_STEP_SECONDS
        finally:
            self._held_bytes -= size

    def _others_are_playing(self, episode_id: str) -> bool:
        since = time.monotonic() - _RECENT_SECONDS
        return any(at > since for other, at in self._small_turns.items() if other != episode_id)


def _backoff(worked: float) -> float:
    seconds = max(_BACKOFF_SECONDS, _BACKOFF_PER_SECOND_WORKED * worked)
    return min(seconds, _MAX_BACKOFF_SECONDS)


def _cpu_of_other_threads() -> float:
    return time.process_time() - time.thread_time()


@lru_cache(maxsize=1)
def _slice_lock(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
