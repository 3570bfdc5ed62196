"""Letting all who wait at the same moment share one query, or one flush to disk."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_ITEMS = 512
_MOST_BYTES = 8 * 2**20


class Groups(Generic[Item, Result]):
    """One group is handled at a time, and the next is whatever has gathered meanwhile."""

    def __init__(self, handle: Callable[[list[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._handle = handle
        self._waiting: deque[tuple[Item, int, asyncio.Future[Result]]] = deque()
        self._handler: asyncio.Task[None] | None = None

    def join(self, item: Item, size: int = 0) -> asyncio.Future[Result]:
        """Cancelling the future does not withdraw the item."""
        result = asyncio.get_running_loop().create_future()
        self._waiting.append((item, size, result))
        if self._handler is None or self._handler.done():
            self._handler = asyncio.create_task(self._handle_waiting())
        return result

    async def finish(self) -> None:
        if self._handler is not None:
            await self._handler

    async def _handle_waiting(self) -> None:
        while self._waiting:
            items: list[Item] = []
            futures, total = [], 0
            while self._waiting and len(items) < _MOST_ITEMS and total < _MOST_BYTES:
                item, size, future = self._waiting.popleft()
                items.append(item)
                futures.append(future)
                total += size
            try:
                for future, result in zip(futures, await self._handle(items), strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
