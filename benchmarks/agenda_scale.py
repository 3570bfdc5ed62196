"""Company weeks of 300 meetings, each given 60 seconds of CPU time on one core."""

import argparse
import resource
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.agenda_timing import in_child, show
from slotproof.v1 import task_pb2
from slotproof_oracle.core import deadlines
from slotproof_oracle.families.agenda.proofs import solve
from tests.harness.company import company
from tests.harness.measuring import Figure

_MEETINGS, _COUNT, _SECONDS, _GAP, _MEGABYTES = 300, 10, 60, 0.01, 2_000


def measure(folder: Path, count: int = _COUNT, first_seed: int = 1) -> Iterator[Figure]:
    proved = 0
    for seed in range(first_seed, first_seed + count):
        outcome = in_child(partial(_scheduled, seed))
        assert outcome is not None
        figure, is_proved = outcome
        proved += is_proved
        yield figure
    yield Figure(
        f"Prove {count} weeks of {_MEETINGS} meetings, in {_SECONDS} s each",
        f"{proved} proved",
        "-",
        "half",
        2 * proved >= count,
    )


def _scheduled(seed: int) -> tuple[Figure, bool]:
    task, began = company(_MEETINGS, seed), time.process_time()
    close_after: list[float] = []

    def report(score: float | None, bound: float) -> None:
        if score is not None and score >= (1 - _GAP) * bound:
            close_after.append(time.process_time() - began)

    with deadlines.in_cpu_time():
        solution = solve(task, _SECONDS, on_progress=report)
    spent, gap = time.process_time() - began, 1 - solution.best_score / solution.best_bound
    is_proved = solution.status == task_pb2.SOLVE_STATUS_OPTIMAL
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    close = f"within {_GAP:.0%} after {close_after[0]:.1f} s, " if close_after else ""
    end = "proved" if is_proved else f"{gap:.3%} from the bound"
    figure = Figure(
        f"Schedule {task.task_id} ({_MEETINGS} meetings)",
        f"{close}{end} after {spent:.0f} s, {megabytes:.0f} MB",
        f"first fit: {1 - solution.agenda.first_fit_score / solution.best_bound:.0%} short",
        f"{_GAP:.0%} in {_SECONDS} s and {_MEGABYTES // 1_000} GB",
        gap <= _GAP and megabytes <= _MEGABYTES,
    )
    return figure, is_proved


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.agenda_scale", description=__doc__)
    parser.add_argument("--count", type=int, default=_COUNT, help="weeks to solve")
    parser.add_argument("--first-seed", type=int, default=1, help="the seed of the first week")
    show(measure(Path(), **vars(parser.parse_args())))
