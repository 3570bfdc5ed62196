"""Measures how hard each task was for the agents of finished runs.

A group is one task's episodes, by one agent and in one reward mode. A trainer that compares the
episodes of a group learns only from a group whose rewards differ.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from slotproof._models.episodes import EpisodeSettings
from slotproof._text import counted
from slotproof_eval.audit.matching import Listed
from slotproof_eval.results.comparison import TIE
from slotproof_eval.results.run import Result, Run
from slotproof_eval.runs.statistics import RunningMean

# The settings that can change a task's difficulty, or whether its rewards are mixed.
_RULES = tuple(name for name in EpisodeSettings.model_fields if name != "idle_timeout_seconds")
_LEFT_OUT = {
    "no_reward": "with no reward",
    "still_open": "still open",
    "no_submission": "with no row among the submissions",
    "unproved": "on an unproved task",
    "repeated": "that another run also holds",
}


@dataclass
class Group:
    rewards: list[float] = field(default_factory=list)
    solved: int = 0

    @property
    def mixed(self) -> bool | None:
        """None for a single episode, which can show neither."""
        return max(self.rewards) - min(self.rewards) > TIE if self.rewards[1:] else None

    def as_json(self) -> dict[str, Any]:
        return {
            "episodes": len(self.rewards),
            "solved": self.solved,
            "difficulty": 1 - self.solved / len(self.rewards),
            "mean_reward": fmean(self.rewards),
            "mixed": self.mixed,
        }


@dataclass
class Measurement:
    """What one agent's episodes, in one reward mode, show of one set."""

    listed: Sequence[Listed]
    reward_mode: str | None
    # Each run's name, and its agent if it says.
    runs: dict[str, str | None] = field(default_factory=dict)
    # By the task's position.
    groups: dict[int, Group] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    crashed: int = 0
    other_rules: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    _episode_ids: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return " + ".join(self.runs)

    def add(self, run: Run, result: Result, task: Listed) -> None:
        self.runs[run.name] = run.agent or result.label
        if reason := self._reason_to_leave_out(result):
            self.left_out[reason] += 1
            return
        assert result.reward is not None
        if result.episode_id:
            self._episode_ids.add(result.episode_id)
        group = self.groups.setdefault(task.position, Group())
        group.rewards.append(result.reward)
        group.solved += result.metrics.get("submission_optimal") == 1
        self.crashed += result.error is not None
        for name in _RULES:
            # A run of an earlier release lacks the settings that came later.
            if getattr(result.settings, name) not in (None, getattr(task.settings, name)):
                self.other_rules[name].add(task.position)

    def _reason_to_leave_out(self, result: Result) -> str | None:
        applies = {
            "no_reward": result.reward is None,
            "still_open": result.still_open,
            "no_submission": result.end_reason == "no_submission",
            "unproved": bool(result.ranges),
            "repeated": result.episode_id in self._episode_ids,
        }
        return next((reason for reason in _LEFT_OUT if applies[reason]), None)

    def as_json(self) -> dict[str, Any]:
        measured = [(t, self.groups[t.position]) for t in self.listed if t.position in self.groups]
        tasks = [{"task_id": task.task_id, **group.as_json()} for task, group in measured]
        mixed = RunningMean()
        for task, group in measured:
            if group.mixed is not None:
                mixed.add(float(group.mixed), task.labels.get("pair_id"))
        mixed_groups = sum(each["mixed"] is True for each in tasks)
        return {
            "name": self.name,
            "agent": " and ".join(filter(None, dict.fromkeys(self.runs.values()))) or None,
            "reward_mode": self.reward_mode,
            "episodes": sum(each["episodes"] for each in tasks),
            "left_out": dict(self.left_out),
            "measured_tasks": len(tasks),
            "mean_difficulty": fmean(each["difficulty"] for each in tasks) if tasks else None,
            "mean_reward": fmean(each["mean_reward"] for each in tasks) if tasks else None,
            "groups": mixed.count,
            "mixed_groups": mixed_groups,
            "mixed_share": mixed_groups / mixed.count if mixed.count else None,
            "mixed_interval_95": mixed.interval(0.0, 1.0),
            "always_solved": [each["task_id"] for each in tasks if each["difficulty"] == 0],
            "never_solved": [each["task_id"] for each in tasks if each["difficulty"] == 1],
            "unmeasured": [t.task_id for t in self.listed if t.position not in self.groups],
            "tasks": tasks,
            "notes": list(self._notes()),
        }

    def _notes(self) -> Iterator[str]:
        for reason, count in self.left_out.items():
            yield f"Left out: {counted(count, 'episode')} {_LEFT_OUT[reason]}."
        if self.crashed:
            yield f"Counted with what was earned: {counted(self.crashed, 'episode')} with an error."
        if single := sum(group.mixed is None for group in self.groups.values()):
            yield (
                f"Only one episode measures {counted(single, 'task')}. A group needs two or more, "
                "as `eval -r 4` plays."
            )
        if unnamed := [name for name, agent in self.runs.items() if not agent]:
            yield f"No agent is recorded in {' or '.join(unnamed)}; one is taken to have played."
        for name, positions in self.other_rules.items():
            yield f"{name} differs from the audited setting on {counted(len(positions), 'task')}."


def measure(
    listed: Sequence[Listed], runs: Sequence[tuple[Run, Mapping[str, Listed]]], *, pool: bool
) -> list[Measurement]:
    """Each run comes with its matches. `pool` says that all are by one agent."""
    found: dict[Hashable, Measurement] = {}
    for run, tasks in runs:
        for digest, task in tasks.items():
            for result in run.results(digest):
                mode = result.settings.reward_mode
                key = None if pool else _agent_of(run, result), mode
                if key not in found:
                    found[key] = Measurement(listed, mode)
                found[key].add(run, result, task)
    return list(found.values())


def _agent_of(run: Run, result: Result) -> Hashable:
    """Equal only where two runs are known to be by the same agent, asked in the same way."""
    if "tasks" in run.identity:
        # A run.json also holds the model, its sampling, a hash of the code and the budgets.
        return json.dumps(run.identity | {"tasks": None}, sort_keys=True)
    return result.label or id(run)
