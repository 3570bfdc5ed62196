"""In a worker: a solve that runs long yields the CPU, and one that overruns ends the process."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from slotproof.v1 import task_pb2

Result = TypeVar("Result")

# A time limit covers the search but not all that comes before it, so this is generous.
OVERRUN_FACTOR, OVERRUN_SECONDS = 2, 60
OVERRUN_SIGNAL = signal.SIGALRM
# Quick proofs keep their priority, so episodes open promptly however many turns are played.
_LONG_CPU_SECONDS = 0.5
# On a core that a service keeps busy, a long solve still gets a tenth of the time.
_NICENESS = 10
_POLL_SECONDS = 0.1


class Solve(NamedTuple):
    family: str
    status: str
    seconds: float


class Supervisor:
    """Jobs run on a thread that is replaced once demoted, as only root can promote it again."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._solves: list[Solve] = []
        # The solving thread, and the CPU time at which it began.
        self._solving: tuple[int, float] | None = None
        self._group_niceness = 0

    def run(self, job: Callable[[], Result]) -> tuple[Result, list[Solve]]:
        self._solves, demoted = [], False
        self._set_group_niceness(0)
        running = self._thread.submit(job)
        while not wait([running], _POLL_SECONDS).done:
            solving = self._solving
            if solving and time.process_time() - solving[1] > _LONG_CPU_SECONDS:
                demoted = True
                self._demote(solving[0])
        if demoted:
            self._thread.shutdown()
            self._thread = ThreadPoolExecutor(1)
        return running.result(), self._solves

    def limited(self, seconds: float, work: Callable[[], Result]) -> Result:
        """The kernel ends the process, which needs no help from a solver that is stuck."""
        self._solving = threading.get_native_id(), time.process_time()
        signal.setitimer(signal.ITIMER_REAL, OVERRUN_FACTOR * seconds + OVERRUN_SECONDS)
        try:
            return work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._solving = None

    def solve(
        self, family: str, seconds: float, work: Callable[[], task_pb2.Solution]
    ) -> task_pb2.Solution:
        began = time.perf_counter()
        solution = self.limited(seconds, work)
        status = task_pb2.SolveStatus.Name(solution.status).removeprefix("SOLVE_STATUS_")
        self._solves.append(Solve(family, status, time.perf_counter() - began))
        return solution

    def _demote(self, thread_id: int) -> None:
        # Only on Linux does a thread have a priority of its own.
        if sys.platform == "linux":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, thread_id, min(19, os.nice(0) + _NICENESS))
            self._set_group_niceness(_NICENESS)

    def _set_group_niceness(self, niceness: int) -> None:
        """With autogroups, Linux shares the CPU between sessions, and a worker is one.

        It refuses changes that come too often. The next poll or job then tries again.
        """
        if niceness != self._group_niceness:
            with suppress(OSError):
                Path("/proc/self/autogroup").write_text(str(niceness))
                self._group_niceness = niceness


SUPERVISOR = Supervisor()
