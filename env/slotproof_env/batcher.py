"""Gathering the requests that wait at the same moment into one call."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

LARGEST_BATCH = 500
_BYTES_IN_BATCH = 2**20
# A call costs as much as ten checks. So when a few came in during the last call, more are likely
# on their way, and are worth a short wait. A lone caller never waits.
_WORTH_A_CALL = 16
_GATHER_SECONDS = 0.004

# A request, its size, and where its result goes.
_Waiting = tuple[Any, int, asyncio.Future[Any]]


class Batcher:
    """`send` takes requests, and gives a result for each."""

    def __init__(self, send: Callable[[list[Any]], Awaitable[Any]], calls_at_once: int) -> None:
        self._send = send
        self._calls_at_once = calls_at_once
        self._waiting: deque[_Waiting] = deque()
        self._senders: set[asyncio.Task[None]] = set()

    def ask(self, request: Any, size: int) -> asyncio.Future[Any]:
        answer = asyncio.get_running_loop().create_future()
        # A sender first runs on the loop's next pass, and takes all that has gathered by then.
        if not self._waiting and len(self._senders) < self._calls_at_once:
            self._senders.add(asyncio.create_task(self._send_waiting()))
        self._waiting.append((request, size, answer))
        return answer

    async def _send_waiting(self) -> None:
        try:
            while self._waiting:
                await self._send_batch(self._next_batch())
                if 0 < len(self._waiting) < _WORTH_A_CALL:
                    await asyncio.sleep(_GATHER_SECONDS)
        finally:
            self._senders.discard(asyncio.current_task())

    def _next_batch(self) -> list[_Waiting]:
        batch = [self._waiting.popleft()]
        room = _BYTES_IN_BATCH - batch[0][1]
        while self._waiting and len(batch) < LARGEST_BATCH and self._waiting[0][1] <= room:
            room -= self._waiting[0][1]
            batch.append(self._waiting.popleft())
        return batch

    async def _send_batch(self, batch: list[_Waiting]) -> None:
        try:
            results = await self._send([request for request, _, _ in batch])
            for (_, _, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(result)
        except Exception as error:
            for _, _, answer in batch:
                if not answer.done():
                    answer.set_exception(error)
