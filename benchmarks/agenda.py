"""CPU time to prove an agenda, beside three baselines, and a week of 300 meetings.

Run it as: ./run python -m benchmarks.agenda TASKS...
Each line of TASKS holds a `task` and, under `oracle`, its right status and score.
"""

import argparse
import json
import multiprocessing
import resource
import signal
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from benchmarks import agenda_baselines
from benchmarks.agenda_company import company
from slotproof import AgendaTask
from slotproof.v1 import task_pb2
from slotproof_oracle.agenda.proofs import solve

Result = TypeVar("Result")
Prover = Callable[[AgendaTask], float | None]

_STORED = Path(__file__).parents[2] / "shared/data/agenda"
DEFAULT_FILES = (_STORED / "zones.jsonl", _STORED / "dense.jsonl")
_COMPARED_FROM_MEETINGS = 20
# Each with the speed-up that is the target.
_BASELINES: dict[str, tuple[Prover, float]] = {
    "intervals": (agenda_baselines.intervals, 10),
    "time_indexed": (agenda_baselines.time_indexed, 3),
    "highs": (agenda_baselines.highs, 1),
}
# A baseline is stopped after this many times the oracle's time, but never before the floor.
_CAP, _CAP_FLOOR_SECONDS = 12, 3.0
_LONGEST_SECONDS = 300.0
# A run that is over this soon is made three times, and the median counts.
_SHORT_SECONDS = 0.5


def measure(files: Sequence[Path] = DEFAULT_FILES) -> dict[str, Any]:
    rows, cases = [], read_cases(files)
    for task, optimum in cases:
        ours, capped = seconds_to_prove(oracle, task, optimum, _LONGEST_SECONDS)
        row = {"task": task.task_id, "meetings": len(task.meetings), "proved": not capped}
        row["seconds"] = ours
        if len(task.meetings) >= _COMPARED_FROM_MEETINGS:
            for name, (prover, _) in _BASELINES.items():
                cap = max(_CAP_FLOOR_SECONDS, _CAP * ours)
                seconds, capped = seconds_to_prove(prover, task, optimum, cap)
                row[name] = {"seconds": seconds, "capped": capped, "ratio": seconds / ours}
            print(json.dumps(row), file=sys.stderr, flush=True)
        rows.append(row)
    compared = [row for row in rows if "highs" in row]
    return {
        "tasks": len(rows),
        "proved": sum(row["proved"] is True for row in rows),
        "rows": rows,
        "speed_ups": {name: _summary(compared, name) for name in _BASELINES if compared},
        "large": in_child(_large),
    }


def read_cases(files: Sequence[Path]) -> list[tuple[AgendaTask, float | None]]:
    """Each task with its optimum, or None if it is infeasible."""
    records = [json.loads(line) for path in files for line in path.read_text().splitlines()]
    return [
        (
            AgendaTask.model_validate(record["task"]),
            None if record["oracle"]["status"] == "INFEASIBLE" else record["oracle"]["best_score"],
        )
        for record in records
    ]


def oracle(task: AgendaTask) -> float | None:
    """All that a worker does for a task, first fit and the scorer's confirmation included."""
    solution = solve(task, 1e6)
    return solution.best_score if solution.status == task_pb2.SOLVE_STATUS_OPTIMAL else None


def seconds_to_prove(
    prover: Prover, task: AgendaTask, optimum: float | None, cap: float
) -> tuple[float, bool]:
    """CPU seconds, and whether that is only the cap. A wrong answer is an error."""
    outcome = in_child(partial(_timed, prover, task, cap))
    if outcome is None:
        return cap, True
    seconds, answer = outcome
    if (answer is None) != (optimum is None) or abs((answer or 0) - (optimum or 0)) > 2e-6:
        raise AssertionError(f"{prover} gave {answer} for {task.task_id}, not {optimum}")
    return seconds, False


def in_child(work: Callable[[], Result]) -> Result | None:
    """None if the child used up the CPU time that it allowed itself."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=lambda: theirs.send(work()))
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


def _timed(prover: Prover, task: AgendaTask, cap: float) -> tuple[float, float | None]:
    prover(company(3, seed=1))
    times: list[float] = []
    while not times or (times[0] < _SHORT_SECONDS and len(times) < 3):
        # Solvers limit only wall time. This timer counts CPU time, and its signal ends the process.
        signal.setitimer(signal.ITIMER_PROF, cap)
        began = time.process_time()
        answer = prover(task)
        times.append(time.process_time() - began)
    return statistics.median(times), answer


def _large() -> dict[str, Any]:
    task, began = company(300, seed=1), time.process_time()
    close_after: list[float] = []

    def report(score: float | None, bound: float) -> None:
        if score is not None and score >= 0.99 * bound:
            close_after.append(time.process_time() - began)

    solution = solve(task, 60, report=report)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "meetings": len(task.meetings),
        "status": task_pb2.SolveStatus.Name(solution.status).removeprefix("SOLVE_STATUS_"),
        "seconds_to_1_percent": min(close_after, default=None),
        "seconds": time.process_time() - began,
        "final_gap": 1 - solution.best_score / solution.best_bound,
        "peak_megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10),
    }


def _summary(rows: list[dict[str, Any]], name: str) -> dict[str, Any]:
    """Where any run was capped, each ratio is a lower bound."""
    ratios, target = [row[name]["ratio"] for row in rows], _BASELINES[name][1]
    return {
        "target": target,
        "geometric_mean": statistics.geometric_mean(ratios),
        "of_total_time": sum(r[name]["seconds"] for r in rows) / sum(r["seconds"] for r in rows),
        "least": min(ratios),
        "tasks_on_target": sum(ratio >= target for ratio in ratios),
        "tasks_capped": sum(row[name]["capped"] for row in rows),
    }


def files_from_arguments(description: str | None) -> Sequence[Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", metavar="TASKS", nargs="*", type=Path, default=DEFAULT_FILES)
    files: Sequence[Path] = parser.parse_args().files
    for path in files:
        if not path.is_file():
            parser.error(f"there is no file {path}")
    return files


if __name__ == "__main__":
    print(json.dumps(measure(files_from_arguments(__doc__)), indent=1))
