"""The CPU time to prove agendas, beside tuned CP-SAT and HiGHS. Building the model is counted."""

import argparse
import json
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import agenda_baselines
from benchmarks.agenda_timing import Timing, oracle, show, time_to_prove, total
from slotproof import AgendaTask, GeneratorSettings
from slotproof_oracle.families.agenda.generator.search import generate
from tests.harness.company import company
from tests.harness.measuring import SHARED, Figure

_BASELINES = {"tuned CP-SAT": agenda_baselines.tuned_cp_sat, "HiGHS": agenda_baselines.highs}
_SIZES, _LEVELS, _COUNT = (20, 50, 100), (8, 10), 10
_TARGET_FROM_MEETINGS, _MEDIAN_TARGET, _TOTAL_TARGET = 50, 3, 10
# A baseline is stopped at this many times the oracle's time, but not before the floor.
_STOP_AT, _FLOOR_SECONDS = 12.0, 2.0
_LONGEST_SECONDS = 300.0


class _Run(NamedTuple):
    meetings: int
    ours: Timing
    theirs: dict[str, Timing]


def measure(folder: Path, count: int = _COUNT, stop_at: float = _STOP_AT) -> Iterator[Figure]:
    generated = []
    for name, tasks in _generated(count):
        runs = [_run(task, stop_at) for task in tasks]
        generated += runs
        yield _figure(f"{count} {name}", runs, has_target=False)
    yield _summary("generated", generated)

    if (stored := SHARED / "data/agenda").exists():
        texts = [(stored / name).read_text() for name in ("zones.jsonl", "dense.jsonl")]
        records = [json.loads(line) for text in texts for line in text.splitlines()]
        runs = []
        for record in (each for each in records if len(each["task"]["meetings"]) >= _SIZES[0]):
            task, known = AgendaTask.model_validate(record["task"]), record["oracle"]
            runs.append(_run(task, stop_at))
            is_feasible = known["status"] != "INFEASIBLE"
            runs[-1].ours.check_against(known["best_score"] if is_feasible else None, task)
        small = [run for run in runs if run.meetings < _TARGET_FROM_MEETINGS]
        yield _figure(f"{len(small)} reference agendas of 20 meetings", small, has_target=False)
        yield _summary("reference", runs)


def _generated(count: int) -> Iterator[tuple[str, list[AgendaTask]]]:
    for size in _SIZES:
        for light in (True, False):
            tasks = [company(size, seed, light=light) for seed in range(1, count + 1)]
            yield f"{'light' if light else 'dense'} weeks of {size} meetings", tasks
    for level in _LEVELS:
        settings = GeneratorSettings(family="agenda", overrides={"level": level})
        yield f"agendas of level {level}", [each.task for each in generate(settings, range(count))]


def _run(task: AgendaTask, stop_at: float) -> _Run:
    ours = time_to_prove(oracle, task, _LONGEST_SECONDS)
    if ours.stopped:
        raise AssertionError(f"the oracle did not prove {task.task_id} in {_LONGEST_SECONDS} s")
    most_seconds = max(_FLOOR_SECONDS, stop_at * ours.seconds)
    theirs = {name: time_to_prove(each, task, most_seconds) for name, each in _BASELINES.items()}
    for timing in theirs.values():
        timing.check_against(ours.optimum, task)
    return _Run(len(task.meetings), ours, theirs)


def _summary(kind: str, runs: list[_Run]) -> Figure:
    large = [run for run in runs if run.meetings >= _TARGET_FROM_MEETINGS]
    name = f"all {len(large)} {kind} agendas of {_TARGET_FROM_MEETINGS} meetings or more"
    return _figure(name, large, has_target=True)


def _figure(name: str, runs: list[_Run], *, has_target: bool) -> Figure:
    """A ratio is marked "over" if letting the stopped runs finish could raise it."""
    ours, compared, met = total([run.ours for run in runs]), [], True
    for baseline in _BASELINES:
        theirs = [run.theirs[baseline] for run in runs]
        ratios = [each.seconds / run.ours.seconds for each, run in zip(theirs, runs, strict=True)]
        at_most = [math.inf if each.stopped else r for each, r in zip(theirs, ratios, strict=True)]
        middle, overall = median(ratios), total(theirs).seconds / ours.seconds
        stopped = sum(each.stopped for each in theirs)
        compared.append(
            f"{baseline}: {'over ' * (median(at_most) > middle)}{middle:.1f} times at the median, "
            f"{'over ' * bool(stopped)}{overall:.1f} in total ({stopped} stopped)"
        )
        met &= middle >= _MEDIAN_TARGET and overall >= _TOTAL_TARGET
    return Figure(
        f"Prove {name}",
        f"median {median(run.ours.seconds for run in runs):.3g} s, total {ours}",
        "; ".join(compared),
        f"{_MEDIAN_TARGET} times at the median, {_TOTAL_TARGET} in total" if has_target else "-",
        met or not has_target,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.agenda_speed", description=__doc__)
    parser.add_argument("--count", type=int, default=_COUNT, help="agendas of each size")
    parser.add_argument(
        "--stop-at",
        type=float,
        default=_STOP_AT,
        help="stop a baseline at this many times the oracle's time",
    )
    show(measure(Path(), **vars(parser.parse_args())))
