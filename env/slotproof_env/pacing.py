"""Keeping one episode's work from holding up the event loop, and so every other episode."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_SLICE_SECONDS = 0.002
# Parsing or writing this much takes a few milliseconds.
_SMALL_BYTES = 100_000
# More threads would only take more of the interpreter from the loop.
_THREAD = ThreadPoolExecutor(1, thread_name_prefix="long-work")


class Pacer:
    """For a run of short steps, none of which waits."""

    def __init__(self) -> None:
        self._since = time.perf_counter()

    async def give_way(self) -> None:
        if time.perf_counter() - self._since > _SLICE_SECONDS:
            await asyncio.sleep(0)
            self._since = time.perf_counter()


async def aside(work: Callable[[], Result]) -> Result:
    """For one long step. It must change nothing that other turns use, but for safe caches."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work)


async def aside_if_large(size: int, work: Callable[[], Result]) -> Result:
    """For a step whose time grows with the `size`, in bytes, of what it reads."""
    return work() if size <= _SMALL_BYTES else await aside(work)
