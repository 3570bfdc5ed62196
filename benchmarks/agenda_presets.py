"""Whether the agenda presets keep their promises. Run it as: python -m benchmarks.agenda_presets

Greedy is the oracle's own baseline, given the meetings in several orders. The shuffled order is
none of those that the generator tries. The planner plays every task through real services.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

from slotproof._models.agenda import AgendaMeeting, AgendaTask
from slotproof._models.agenda_answers import AgendaProposal
from slotproof._models.generation import GeneratorSettings
from slotproof._zones import zone_named
from slotproof.v1 import task_pb2
from slotproof_oracle.agenda.baselines import best_slot_greedy
from slotproof_oracle.agenda.generator import generate_with_rejections
from slotproof_oracle.agenda.presets import PRESETS
from slotproof_oracle.agenda.proofs import solve
from slotproof_oracle.agenda.scorer import Scorer

_MIXED = {"infeasible_probability": 0.5}
_PLANNING_PRESETS = ("hard", "expert")
_LEAST_LOSS = 0.05
_LEAST_SHARE_BEATEN = 0.9


def orders(task: AgendaTask) -> dict[str, list[AgendaMeeting]]:
    meetings = list(task.meetings)

    def room_to_move(meeting: AgendaMeeting) -> int:
        alone = task.model_copy(update={"meetings": (meeting,), "gaps": ()})
        return len(solve(alone, 60, max_alternatives=1_000).agenda.alternatives)

    return {
        "as listed": meetings,
        "longest first": sorted(meetings, key=lambda m: -m.duration_minutes),
        "most attendees first": sorted(meetings, key=lambda m: -len(m.attendees)),
        "most constrained first": sorted(meetings, key=room_to_move),
        "shuffled": Random(task.task_id).sample(meetings, len(meetings)),
    }


def greedy_score(task: AgendaTask, order: Sequence[AgendaMeeting]) -> float:
    schedule = best_slot_greedy(task.model_copy(update={"meetings": tuple(order)}))
    return Scorer(task).verdict(AgendaProposal(schedule=tuple(schedule or ()))).score


def measure(count: int = 100) -> dict[str, dict[str, Any]]:
    """Figures for `count` tasks of each preset, and for as many with infeasible ones mixed in."""
    results = {}
    for difficulty in PRESETS:
        results[difficulty] = _preset(difficulty, count)
        results[f"{difficulty}, half infeasible"] = _mixed(difficulty, count)
    return results


def broken_promises(results: dict[str, dict[str, Any]]) -> list[str]:
    broken = [
        f"{name}: {key} is {figures[key]}"
        for name, figures in results.items()
        for key in ("proved", "planner_reward")
        if figures[key] != 1
    ]
    return broken + [
        f"{name}: greedy {order} is beaten in only {share:.0%} of tasks"
        for name in _PLANNING_PRESETS
        for order, share in results[name]["greedy_beaten"].items()
        if share < _LEAST_SHARE_BEATEN
    ]


def _draw(
    difficulty: str, overrides: dict[str, Any], count: int
) -> tuple[list[tuple[AgendaTask, task_pb2.Solution]], dict[str, Any]]:
    settings = GeneratorSettings(
        family="agenda", difficulty=difficulty, split="eval", overrides=overrides
    )
    began = time.process_time()
    drawn = generate_with_rejections(settings, range(count))
    drawing_seconds = time.process_time() - began
    solved, proof_seconds = [], []
    for task, _ in drawn:
        began = time.process_time()
        solved.append((task, solve(task, 300)))
        proof_seconds.append(time.process_time() - began)
    proved = (task_pb2.SOLVE_STATUS_OPTIMAL, task_pb2.SOLVE_STATUS_INFEASIBLE)
    return solved, {
        "attempts_per_task": 1 + sum(rejected.total() for _, rejected in drawn) / count,
        "generation_cpu_seconds_mean": drawing_seconds / count,
        "proof_cpu_seconds_median": statistics.median(proof_seconds),
        "proof_cpu_seconds_max": max(proof_seconds),
        "proved": statistics.fmean(solution.status in proved for _, solution in solved),
        "planner_reward": _planner_reward([task for task, _ in drawn]),
    }


def _preset(difficulty: str, count: int) -> dict[str, Any]:
    solved, figures = _draw(difficulty, {}, count)
    ratios = [
        {name: greedy_score(task, order) / best.best_score for name, order in orders(task).items()}
        for task, best in solved
    ]
    return figures | {
        "best_score": statistics.fmean(best.best_score for _, best in solved),
        "first_fit_ratio": statistics.fmean(
            best.agenda.first_fit_score / best.best_score for _, best in solved
        ),
        "greedy_stuck": statistics.fmean(not each["as listed"] for each in ratios),
        "greedy_beaten": {
            name: statistics.fmean(each[name] <= 1 - _LEAST_LOSS for each in ratios)
            for name in ratios[0]
        },
    }


def _mixed(difficulty: str, count: int) -> dict[str, Any]:
    solved, figures = _draw(difficulty, _MIXED, count)
    labels = [solution.status == task_pb2.SOLVE_STATUS_INFEASIBLE for _, solution in solved]
    separations = {
        name: _separation([cue(task) for task, _ in solved], labels) for name, cue in _CUES.items()
    }
    return figures | {"infeasible": statistics.fmean(labels), "cue_auc": separations}


def _crunch(task: AgendaTask) -> list[AgendaMeeting]:
    return [meeting for meeting in task.meetings if meeting.earliest_start_time]


def _crunch_fullness(task: AgendaTask) -> float:
    first = _crunch(task)[0]
    assert first.earliest_start_time is not None
    assert first.latest_end_time is not None
    window = (first.latest_end_time - first.earliest_start_time).total_seconds()
    return 60 * sum(meeting.duration_minutes for meeting in _crunch(task)) / window


def _deadline_hour(task: AgendaTask) -> float:
    first = _crunch(task)[0]
    assert first.latest_end_time is not None
    host = next(p for p in task.people if p.person_id == first.attendees[0].person_id)
    return first.latest_end_time.astimezone(zone_named(host.time_zone)).hour


# What a policy might look at instead of working out whether the meetings fit.
_CUES: dict[str, Callable[[AgendaTask], float]] = {
    "task size": lambda task: len(task.model_dump_json()),
    "crunch size": lambda task: len(_crunch(task)),
    "crunch fullness": _crunch_fullness,
    "deadline hour": _deadline_hour,
}


def _separation(values: list[float], labels: list[bool]) -> float | None:
    """The chance that an infeasible task has the higher value. At 0.5 the cue tells nothing."""
    yes, no = ([v for v, y in zip(values, labels, strict=True) if y is x] for x in (True, False))
    wins = [(a > b) + (a == b) / 2 for a in yes for b in no]
    return statistics.fmean(wins) if wins else None


def _planner_reward(tasks: list[AgendaTask]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tasks.jsonl")
        path.write_text("".join(task.model_dump_json() + "\n" for task in tasks))
        command = [sys.executable, "-m", "slotproof", "eval", str(path), "--json"]
        summary = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return float(summary["mean"]["reward"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=100, help="tasks a preset (default: 100)")
    results = measure(max(1, parser.parse_args().n))
    print(json.dumps(results, indent=2))
    broken = broken_promises(results)
    sys.stderr.writelines(f"{line}\n" for line in broken)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
