"""Times one proof of an agenda: on one core, in CPU seconds, and in a process of its own."""

import gc
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from slotproof import AgendaTask
from slotproof.v1 import task_pb2
from slotproof_oracle.families.agenda.proofs import solve
from tests.harness.company import company
from tests.harness.measuring import Figure

Result = TypeVar("Result")
# Gives the optimum, or None if there is no schedule.
Prover = Callable[[AgendaTask], float | None]

# Two answers that are each within 1e-6 of the optimum.
_SAME = 2e-6


class Timing(NamedTuple):
    seconds: float
    # Whether it was stopped there, with no proof.
    stopped: bool
    optimum: float | None = None

    def __str__(self) -> str:
        return f"{'over ' * self.stopped}{self.seconds:.3g} s"

    def check_against(self, optimum: float | None, task: AgendaTask) -> None:
        differs = (self.optimum is None) != (optimum is None)
        if not self.stopped and (differs or abs((self.optimum or 0) - (optimum or 0)) > _SAME):
            raise AssertionError(f"{task.task_id} has the optima {self.optimum} and {optimum}")


def total(timings: list[Timing]) -> Timing:
    return Timing(sum(each.seconds for each in timings), any(each.stopped for each in timings))


def oracle(task: AgendaTask) -> float | None:
    """The whole of a solve, with the reward's baseline and the scorer's confirmation."""
    solution = solve(task, 1e6)
    return solution.best_score if solution.status == task_pb2.SOLVE_STATUS_OPTIMAL else None


def time_to_prove(prover: Prover, task: AgendaTask, most_seconds: float) -> Timing:
    return in_child(lambda: _timed(prover, task, most_seconds)) or Timing(most_seconds, True)


def in_child(work: Callable[[], Result]) -> Result | None:
    """None if the child used up the CPU time that it allowed itself."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def on_one_core() -> None:
        # Nobody is charged for collecting the benchmark's own objects.
        gc.freeze()
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        theirs.send(work())

    child = context.Process(target=on_one_core)
    child.start()
    theirs.close()
    try:
        result: Result = ours.recv()
    except EOFError:
        child.join()
        if child.exitcode != -signal.SIGPROF:
            raise RuntimeError(f"a measurement ended with status {child.exitcode}") from None
        return None
    child.join()
    return result


def show(figures: Iterable[Figure]) -> None:
    """Prints a part that is run alone, with its own options."""
    for *cells, met in figures:
        print(*cells, "met" if met else "NOT MET", sep=" | ", flush=True)


def _timed(prover: Prover, task: AgendaTask, most_seconds: float) -> Timing:
    # Nobody is charged for what a library loads on first use.
    prover(company(8, seed=1))
    # Solvers limit only wall time. This timer counts CPU time, and its signal ends the process.
    signal.setitimer(signal.ITIMER_PROF, most_seconds)
    began = _cpu_seconds()
    optimum = prover(task)
    seconds = _cpu_seconds() - began
    signal.setitimer(signal.ITIMER_PROF, 0)
    return Timing(seconds, False, optimum)


def _cpu_seconds() -> float:
    # While the timer runs, `time.process_time` moves only in whole ticks of the kernel.
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime
