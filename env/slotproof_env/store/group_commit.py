"""Durable writes to SQLite, where all that wait at the same moment share one flush to disk."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from grpc import StatusCode

from slotproof._errors import SlotproofError

Result = TypeVar("Result")
_Write = tuple[Callable[[sqlite3.Connection], Any], asyncio.Future[Any]]

_LOCK_PATIENCE_SECONDS = 10
_LOCK_POLL_SECONDS = 0.002


class GroupCommit:
    """Statements run on the event loop and only the commit on a thread.

    They take microseconds, and from a thread each one would queue for the interpreter's lock.
    """

    def __init__(self, path: str) -> None:
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._database.execute("PRAGMA synchronous = FULL")
        self._database.execute("PRAGMA busy_timeout = 0")
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[_Write] = []
        self._writer: asyncio.Task[None] | None = None

    def write(self, change: Callable[[sqlite3.Connection], Result]) -> asyncio.Future[Result]:
        """Resolves once the change is on disk, whole. If it fails, none of the change is stored."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((change, done))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_waiting())
        return done

    async def close(self) -> None:
        if self._writer is not None:
            await self._writer
        self._thread.shutdown()
        self._database.close()

    async def _write_waiting(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                results = await self._transact(group)
            except Exception as error:
                failure = store_failure(error) if isinstance(error, sqlite3.Error) else error
                for _, done in group:
                    if not done.done():
                        done.set_exception(failure)
            else:
                for (_, done), result in zip(group, results, strict=True):
                    if not done.done():
                        done.set_result(result)

    async def _transact(self, group: list[_Write]) -> list[Any]:
        await self._begin()
        try:
            results = [change(self._database) for change, _ in group]
            await asyncio.get_running_loop().run_in_executor(self._thread, self._database.commit)
        except Exception:
            self._database.rollback()
            raise
        return results

    async def _begin(self) -> None:
        """Wait for any other process that is writing, without blocking the loop."""
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        while True:
            try:
                self._database.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_LOCK_POLL_SECONDS)


def store_failure(error: sqlite3.Error) -> SlotproofError:
    message = f"the episode store failed ({error}), and nothing was changed; try again"
    return SlotproofError(StatusCode.UNAVAILABLE, message)
