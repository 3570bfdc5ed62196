"""Worker processes for everything that would block the event loop.

ProcessPoolExecutor cannot stop a running job, and one crash breaks its whole pool. Here a cancelled
job kills its own worker, a crash fails its own request, and workers start only when needed.
"""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, Self, TypeVar

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof_oracle.worker import LENGTH, REPORT

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_Listener = Callable[[Any], None]

# Most jobs end sooner than a new worker would start, so a cancelled one gets this long to finish.
_GRACE_SECONDS = 0.2


def core_count() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Worker:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer

    @classmethod
    async def start(cls) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_connection(sock=ours)
            command = [sys.executable, "-P", "-m", "slotproof_oracle.worker"]
            process = subprocess.Popen(  # noqa: ASYNC220 (it returns as soon as the child exists)
                [*command, str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        return cls(process, reader, writer)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def exchange(self, job: bytes, listener: _Listener | None) -> bytes | None:
        """The job's pickled outcome, or None if the worker died."""
        try:
            self._writer.write(LENGTH.pack(len(job)) + job)
            while (header := await self._reader.readexactly(LENGTH.size)) == REPORT:
                header = await self._reader.readexactly(LENGTH.size)
                news = await self._reader.readexactly(*LENGTH.unpack(header))
                if listener is not None:
                    listener(pickle.loads(news))
            return await self._reader.readexactly(*LENGTH.unpack(header))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._writer.close()


class Pool:
    def __init__(self, size: int) -> None:
        self.size = size
        self._room = asyncio.Semaphore(size)
        self._idle: list[_Worker] = []

    async def __aenter__(self) -> Self:
        self._idle.append(await _Worker.start())
        return self

    async def __aexit__(self, *_: object) -> None:
        for _place in range(self.size):
            await self._room.acquire()
        for worker in self._idle:
            worker.kill()

    async def run(
        self,
        function: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        return await self.run_reporting(None, function, *arguments)

    async def run_reporting(
        self, listener: _Listener | None, function: Callable[..., Result], *arguments: object
    ) -> Result:
        """With a listener, the function gets a last argument to call with what it should hear."""
        job = pickle.dumps((function, arguments, listener is not None))
        await self._room.acquire()
        running = asyncio.create_task(self._run_on_a_worker(job, listener))
        running.add_done_callback(lambda _: self._room.release())
        try:
            payload = await asyncio.shield(running)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, running.cancel)
            raise
        if payload is None:
            message = "a solver process crashed; the service is unharmed, so try again"
            raise SlotproofError(StatusCode.UNAVAILABLE, message)
        outcome: Result | Exception = pickle.loads(payload)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _run_on_a_worker(self, job: bytes, listener: _Listener | None) -> bytes | None:
        while self._idle and not self._idle[-1].alive:
            self._idle.pop().kill()
        worker = self._idle.pop() if self._idle else await _Worker.start()
        payload = None
        try:
            payload = await worker.exchange(job, listener)
            return payload
        finally:
            if payload is None:
                worker.kill()
            else:
                self._idle.append(worker)
