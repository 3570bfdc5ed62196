"""Runs, in worker processes, everything that would block the event loop.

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
from typing import Any, Self, TypeVar, TypeVarTuple

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof_common.server import metrics
from slotproof_common.server.admission import Limiter
from slotproof_common.server.logs import log
from slotproof_oracle.server.supervision import OVERRUN_SIGNALS, SolveRecord
from slotproof_oracle.server.worker import HEADER, framed

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
_Listener = Callable[[Any], None]

# Most jobs end sooner than a new worker would start, so a cancelled one gets this long to finish.
_GRACE_SECONDS = 0.2
# These bound the requests that wait for one pool or run in it.
MAX_WAITING = 4_096
MAX_WAITING_BYTES = 64 * 2**20
_ON_DEMAND_IDLE_SECONDS = 120


class _Worker:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer
        self.idle_timer: asyncio.TimerHandle | None = None

    @classmethod
    async def start(cls) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", "slotproof_oracle.server.worker"]
            process = subprocess.Popen(  # noqa: ASYNC220 (it returns as soon as the child exists)
                [*command, str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                # A new session would have its own autogroup, across which niceness has no effect.
                process_group=0,
            )
        reader, writer = await asyncio.open_connection(sock=ours)
        return cls(process, reader, writer)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def exchange(self, job: object, listener: _Listener | None) -> bytes:
        """The job's pickled outcome."""
        try:
            self._writer.write(framed(job))
            while True:
                length, is_report = HEADER.unpack(await self._reader.readexactly(HEADER.size))
                payload = await self._reader.readexactly(length)
                if not is_report:
                    return payload
                if listener is not None:
                    listener(pickle.loads(payload))
        except (asyncio.IncompleteReadError, ConnectionError):
            status = await self.kill()
        log.error("worker died", status=status)
        overran = -status in OVERRUN_SIGNALS
        raise _failure("ran far past its time limit, and was stopped" if overran else "crashed")

    def kill(self) -> asyncio.Future[int]:
        """A large process takes a while to end, so a thread waits for it."""
        self._process.kill()
        self._writer.close()
        return asyncio.get_running_loop().run_in_executor(None, self._process.wait)


class Pool:
    """A request takes a permit from `limiter` before it runs a job, unless its stream has one.

    An `on_demand` pool has no process until it is needed, and none again after a quiet while.
    """

    def __init__(self, size: int, work: str, *, on_demand: bool = False) -> None:
        self.size = size
        self.limiter = Limiter(f"{work} wait at the oracle", MAX_WAITING, MAX_WAITING_BYTES)
        self._on_demand = on_demand
        self._slots = asyncio.Semaphore(size)
        self._idle: list[_Worker] = []

    async def __aenter__(self) -> Self:
        metrics.change_oracle_queue_depth(0)
        if not self._on_demand:
            self._idle.append(await _Worker.start())
        return self

    async def __aexit__(self, *_: object) -> None:
        for _slot in range(self.size):
            await self._slots.acquire()
        while worker := self._take_idle():
            await worker.kill()

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return await self.run_reporting(None, function, *arguments)

    async def run_reporting(
        self, listener: _Listener | None, function: Callable[..., Result], *arguments: object
    ) -> Result:
        """With a listener, the function gets a last argument to call with each progress report."""
        metrics.change_oracle_queue_depth(1)
        try:
            await self._slots.acquire()
        finally:
            metrics.change_oracle_queue_depth(-1)
        job = (function, arguments, listener is not None)
        running = asyncio.create_task(self._run_on_a_worker(job, listener))
        running.add_done_callback(self._release)
        try:
            payload = await asyncio.shield(running)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, running.cancel)
            raise
        answer: tuple[Result | Exception, list[SolveRecord]] = pickle.loads(payload)
        outcome, solves = answer
        for solve in solves:
            metrics.solve_ended(*solve)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _release(self, running: asyncio.Task[bytes]) -> None:
        self._slots.release()
        if not running.cancelled():
            # If the caller has left, asyncio would print a failure that nobody read.
            running.exception()

    async def _run_on_a_worker(self, job: object, listener: _Listener | None) -> bytes:
        while (worker := self._take_idle()) and not worker.alive:
            worker.kill()
        try:
            worker = worker or await _Worker.start()
        except OSError as error:
            raise _failure(f"could not start ({error.strerror})") from None
        try:
            payload = await worker.exchange(job, listener)
        except BaseException:
            worker.kill()
            raise
        self._idle.append(worker)
        if self._on_demand:
            loop = asyncio.get_running_loop()
            worker.idle_timer = loop.call_later(_ON_DEMAND_IDLE_SECONDS, self._stop_idle, worker)
        return payload

    def _take_idle(self) -> _Worker | None:
        worker = self._idle.pop() if self._idle else None
        if worker and worker.idle_timer:
            worker.idle_timer.cancel()
        return worker

    def _stop_idle(self, worker: _Worker) -> None:
        self._idle.remove(worker)
        worker.kill()


def _failure(how: str) -> SlotproofError:
    message = f"a solver process {how}; the service is unharmed, so try again"
    return SlotproofError(StatusCode.UNAVAILABLE, message)
