"""Runs a coroutine for a blocking caller."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

Result = TypeVar("Result")


def run_on_own_loop(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Runs it on a thread, because a notebook's own thread already has a loop."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(coroutine)

    def run() -> Result:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        except KeyboardInterrupt:
            # The loop is closed if the run has just ended.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)
            raise
