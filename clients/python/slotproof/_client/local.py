"""Both services, private to one `with` block."""

import asyncio
import os
from contextlib import AsyncExitStack, ExitStack

from slotproof._client.asynchronous import AsyncClient
from slotproof._client.blocking import Client
from slotproof._processes import Endpoints, private_services


class LocalServices:
    def __init__(self, store: str | None) -> None:
        self._store = store
        self._stack = ExitStack()
        self._async_stack = AsyncExitStack()

    def __enter__(self) -> Client:
        return self._stack.enter_context(Client(**self._start()._asdict()))

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    async def __aenter__(self) -> AsyncClient:
        endpoints = await asyncio.to_thread(self._start)
        self._async_stack.push_async_callback(asyncio.to_thread, self._stack.close)
        return await self._async_stack.enter_async_context(AsyncClient(**endpoints._asdict()))

    async def __aexit__(self, *_: object) -> None:
        await self._async_stack.aclose()

    def _start(self) -> Endpoints:
        return self._stack.enter_context(private_services(store=self._store))


def local(*, store: str | os.PathLike[str] | None = None) -> LocalServices:
    """Run both services as child processes that only this user can reach.

    `with` gives a `Client`, and `async with` an `AsyncClient`. The services end with the block, or
    with this process if it is killed. Episodes are kept only if `store` names a SQLite file.
    """
    return LocalServices(None if store is None else os.fspath(store))
