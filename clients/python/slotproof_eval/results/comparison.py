"""Compares two runs task by task, which takes the tasks' difficulty out of the difference."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.results import least_reward
from slotproof._text import counted, first_few, printable, quoted
from slotproof_eval.results.run import Result, Run
from slotproof_eval.runs.statistics import RunningMean
from slotproof_eval.runs.summary import UNKNOWN, unlike_rewards

COMPARISON_VERSION = 1
GROUPINGS = ("family", "reward_mode", "kind", "level")
# Mean rewards this close are a tie.
TIE = 1e-9

_ASKING = ("system_prompt", "sampling", "api")
_NO_ANSWER = ("no_submission", "bad_submission")
_REMARKS: dict[str, Callable[[Result], bool]] = {
    "with no reward, left out": lambda each: each.reward is None,
    "still open, counted as abandoned": lambda each: each.still_open and each.reward is not None,
    "with a bad row, given the least reward": lambda each: each.end_reason == "bad_submission",
    "with no submission, given the least reward": lambda each: each.end_reason == "no_submission",
    "on an unproved task, counted at the least reward possible": lambda each: bool(each.ranges),
}


@dataclass
class _Pairs:
    a: RunningMean = field(default_factory=RunningMean)
    b: RunningMean = field(default_factory=RunningMean)
    difference: RunningMean = field(default_factory=RunningMean)
    wins: int = 0
    losses: int = 0
    # The most by which two rewards can differ.
    span: float = 1.0

    def add(self, a: float, b: float, request: str | int | None, least: float) -> None:
        self.span = max(self.span, 1 - least)
        self.a.add(a)
        self.b.add(b)
        self.difference.add(a - b, request)
        self.wins += a - b > TIE
        self.losses += b - a > TIE

    def as_json(self) -> dict[str, Any]:
        return {
            "tasks": self.a.count,
            "mean_reward_a": self.a.mean,
            "mean_reward_b": self.b.mean,
            "difference": self.difference.mean,
            "difference_interval_95": self.difference.interval(-self.span, self.span),
            "wins": self.wins,
            "losses": self.losses,
            "ties": self.a.count - self.wins - self.losses,
        }


def compare(a: Run, b: Run) -> dict[str, Any]:
    """Returns A less B. It refuses runs whose tasks or settings differ."""
    if found := mismatches(a, b):
        lines = [f"{a.name} and {b.name} cannot be compared:", *(f"  {each}" for each in found)]
        raise SlotproofError(StatusCode.FAILED_PRECONDITION, "\n".join(map(printable, lines)))
    overall = _Pairs()
    groups: dict[str, defaultdict[Any, _Pairs]] = {name: defaultdict(_Pairs) for name in GROUPINGS}
    left_out = []
    # Sorted, so that the order in which episodes ended changes nothing.
    for digest in sorted(a.by_task):
        mine, theirs = mean_reward(a, digest), mean_reward(b, digest)
        if mine is None or theirs is None:
            left_out.append(_task_id(a, digest))
            continue
        labels = {**b.labels(digest), **a.labels(digest), "reward_mode": _mode(a, digest)}
        least = min(least_reward(each.settings.reward_mode) for each in a.results(digest))
        for pairs in (overall, *(groups[n][labels[n]] for n in GROUPINGS if n in labels)):
            pairs.add(mine, theirs, labels.get("pair_id"), least)
    return {
        "version": COMPARISON_VERSION,
        "a": _side(a),
        "b": _side(b),
        **overall.as_json(),
        "mixed_rewards": any(pooled(a, b)),
        "breakdown": {
            name: {str(value): group[value].as_json() for value in sorted(group)}
            for name, group in groups.items()
        },
        "left_out_task_ids": sorted(left_out),
        "notes": list(_notes(a, b, len(left_out))),
    }


def conclusion(comparison: dict[str, Any]) -> str:
    a, b = comparison["a"]["name"], comparison["b"]["name"]
    difference, bounds = comparison["difference"], comparison["difference_interval_95"]
    if bounds is None:
        return "One request is too few to tell the runs apart."
    low, high = bounds
    tasks = counted(comparison["tasks"], "task")
    if low <= 0 <= high:
        return (
            f"On {tasks}, neither run is clearly better: {a} less {b} is {difference:+.3f} "
            f"(95% interval {low:+.3f} to {high:+.3f})."
        )
    if difference < 0:
        a, b, low, high = b, a, -high, -low
    return (
        f"On {tasks}, {a} earns {abs(difference):.3f} more than {b} "
        f"(95% interval {low:.3f} to {high:.3f})."
    )


def mean_reward(run: Run, digest: str) -> float | None:
    rewards = [each.reward for each in run.results(digest) if each.reward is not None]
    return fmean(rewards) if rewards else None


def mismatches(a: Run, b: Run) -> list[str]:
    """Says how the tasks or the settings differ, or that there is nothing to pair."""
    shared = [digest for digest in a.by_task if digest in b.by_task]
    found = [*_other_tasks(a, b), *_other_settings(a, b, shared)]
    if not found and all(None in (mean_reward(a, d), mean_reward(b, d)) for d in shared):
        return ["No task has a reward in both; play the failed episodes again."]
    return found


def caveats(run: Run) -> Iterator[str]:
    """What a reader of the run's mean should know."""
    for remark, applies in _REMARKS.items():
        if count := sum(applies(episode.result) for episode in run.episodes):
            yield f"{run.name} has {counted(count, 'episode')} {remark}."


def unlabelled(*runs: Run) -> Iterator[str]:
    """The runs have the same tasks."""
    if bare := [d for d in runs[0].by_task if not any(run.labels(d) for run in runs)]:
        # Only a workspace has this metric, and only a workspace has two phrasings.
        may_pair = any("goals_met" in runs[0].results(digest)[0].metrics for digest in bare)
        risk = " Phrasings of one request count apart, so intervals may be too narrow." * may_pair
        yield (
            f"The family, kind and level of {counted(len(bare), 'task')} are unknown.{risk} "
            "Give their file with --tasks."
        )


def pooled(*runs: Run) -> Iterator[str]:
    """The runs have the same tasks and settings."""
    groups = set()
    for digest in runs[0].by_task:
        family = next(filter(None, (run.labels(digest).get("family") for run in runs)), UNKNOWN)
        modes = (each.settings.reward_mode for each in runs[0].results(digest))
        groups |= {(str(family), str(mode)) for mode in modes}
    if unlike := unlike_rewards(groups):
        yield f"The mean over all tasks averages unlike rewards: {unlike}. Read each one's own."


def _mode(run: Run, digest: str) -> str:
    return " or ".join(sorted({str(each.settings.reward_mode) for each in run.results(digest)}))


def _unlike(a: Run, b: Run) -> Iterator[str]:
    """Differences that do not bar a comparison: in how a model was asked, and in the grading."""
    both_models = "model" in a.identity and "model" in b.identity
    if both_models and (asked := [n for n in _ASKING if a.identity.get(n) != b.identity.get(n)]):
        yield f"The models were asked with a different {' and '.join(asked)}; see each run.json."
    for name, what in (("basis", "basis"), ("slotproof_version", "version of Slotproof")):
        mine, theirs = (
            " and ".join(sorted({str(getattr(each, name)) for each in _answered(run)}))
            for run in (a, b)
        )
        if mine and theirs and mine != theirs:
            yield f"The {what} is {mine} for {a.name}, and {theirs} for {b.name}."


def _answered(run: Run) -> Iterator[Result]:
    for result, _ in run.episodes:
        if result.reward is not None and result.end_reason not in _NO_ANSWER:
            yield result


def _notes(a: Run, b: Run, left_out: int) -> Iterator[str]:
    yield from (*caveats(a), *caveats(b))
    if left_out:
        yield f"The comparison leaves out {counted(left_out, 'task')} with no reward in a run."
    yield from (*pooled(a, b), *unlabelled(a, b), *_unlike(a, b))


def _side(run: Run) -> dict[str, Any]:
    unscored = sum(episode.result.reward is None for episode in run.episodes)
    return {
        "name": run.name,
        "agent": run.agent,
        "episodes": len(run.episodes),
        "unscored": unscored,
    }


def _other_tasks(a: Run, b: Run) -> Iterator[str]:
    only_a, only_b = (
        Counter(_task_id(run, digest) for digest in run.by_task if digest not in other.by_task)
        for run, other in ((a, b), (b, a))
    )
    edited = only_a & only_b
    if edited:
        yield f"The same id names different tasks in the two: {first_few(sorted(edited))}."
    for run, only in ((a, only_a - edited), (b, only_b - edited)):
        if only:
            among = counted(len(run.by_task), "task")
            yield f"Only {run.name} has {only.total():,} of its {among}: {first_few(sorted(only))}."
    if only_a or only_b:
        yield "Play both on the same tasks, and finish any run that was interrupted."


def _other_settings(a: Run, b: Run, shared: list[str]) -> Iterator[str]:
    for name in EpisodeSettings.model_fields:
        values = ((_setting(a, digest, name), _setting(b, digest, name)) for digest in shared)
        if differing := Counter(pair for pair in values if pair[0] != pair[1]):
            (((mine, theirs), _),) = differing.most_common(1)
            yield (
                f"The setting {name} differs on {counted(differing.total(), 'task')}"
                f"{', such as' if len(differing) > 1 else ':'} {mine} in {a.name} and {theirs} in "
                f"{b.name}."
            )


def _setting(run: Run, digest: str, name: str) -> str:
    values = {getattr(each.settings, name) for each in run.results(digest)}
    return " or ".join(sorted(map(quoted, values)))


def _task_id(run: Run, digest: str) -> str:
    return run.by_task[digest][0].result.task_id
