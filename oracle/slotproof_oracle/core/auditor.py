"""Defines what the audit needs from a family: what it reports, and its findings on one task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from slotproof._generation import GeneratorSettings
from slotproof.v1 import task_pb2
from slotproof_oracle.core.rewards import Optimum, reward_and_metrics

# The local hours outside which a meeting counts as unsocial.
SOCIAL_HOURS = (7, 21)

# Each solves a task with one input blanked. It is played only on tasks that have that input.
ABLATIONS = {
    "no_weights": "the best answer if all weights were equal",
    "no_penalties": "the best answer if the penalties were evened out",
    "no_preferences": "the best answer without the preferred hours and days",
    "no_calendars": "the best answer without the calendars",
    "no_optional_people": "the best answer for the required people alone",
    "no_descriptions": "the best answer without the rules in descriptions and notes",
}

TaskT_contra = TypeVar("TaskT_contra", contravariant=True)


class Earned(NamedTuple):
    """A policy's expected score and reward on one task."""

    score: float
    reward: float


class Rules(NamedTuple):
    """What an episode's settings mean for a policy."""

    score_checks: int
    reward_mode: task_pb2.RewardMode.ValueType

    def pay(self, verdict: task_pb2.Verdict, optimum: Optimum, *, declared: bool = False) -> Earned:
        reward, _ = reward_and_metrics(verdict, optimum, self.reward_mode, declared=declared)
        return Earned(verdict.score if verdict.valid else 0.0, reward)


@dataclass(frozen=True)
class AuditSpec:
    """The names that a family reports, in order, each with its description.

    The audit adds the flags `infeasible`, `duplicate` and `wrong_stored_answer`, and the
    distributions `best_score` and `attempts`.
    """

    # A description completes "The policy submits ...".
    policies: Mapping[str, str]
    # A description completes "In such a task, ...".
    flags: Mapping[str, str] = field(default_factory=dict)
    distributions: Mapping[str, str] = field(default_factory=dict)
    # A description completes "The optimum's ...".
    axes: Mapping[str, str] = field(default_factory=dict)
    # The keys of `SampledTask.rejections`.
    criteria: Sequence[str] = ()
    # What to do about tasks on which a policy earns too much.
    remedy: str = ""
    # What the shares on an axis are shares of.
    placed: str = "tasks"


class PositionCounts(NamedTuple):
    """How many of a task's best answers, and of all its candidates, lie at each position."""

    best: Mapping[int, int]
    candidates: Mapping[int, int]


@dataclass(frozen=True)
class Findings:
    """One task, under the spec's names. Shares and axes count only if its optimum is above 0.

    A tuned policy has a parameter, an integer from 0, which the audit sets to whatever does best
    over the whole set. Its steps are pairs of a setting and what is earned from there to the next.
    """

    # Equal for tasks that differ only in labels and order. Plain data, for `json.dumps`.
    canonical_form: object
    # A policy that is left out was not played, and the task does not count in its means.
    policies: Mapping[str, Earned]
    tuned_policies: Mapping[str, Sequence[tuple[int, Earned]]] = field(default_factory=dict)
    flags: Mapping[str, bool] = field(default_factory=dict)
    # A count is an int, and a figure from 0 to 1 is a float.
    distributions: Mapping[str, float] = field(default_factory=dict)
    axes: Mapping[str, PositionCounts] = field(default_factory=dict)


class Auditor(Protocol[TaskT_contra]):
    """Examines one family's tasks. Every `solution` that it is given has been proved."""

    @property
    def spec(self) -> AuditSpec: ...

    def examine(
        self,
        task: TaskT_contra,
        solution: task_pb2.Solution,
        rules: Rules,
        generator: GeneratorSettings | None,
    ) -> Findings:
        """Runs in a worker. `generator` made the task, unless it came from the caller."""

    def confirms(
        self, task: TaskT_contra, solution: task_pb2.Solution, stored: Mapping[str, Any]
    ) -> bool:
        """Whether the answers in a stored solution are optimal. The audit checks its numbers."""

    def describe_tuning(self, policy: str, setting: int) -> str:
        """A setting of a tuned policy's parameter, in words."""


def mode_name(mode: task_pb2.RewardMode.ValueType) -> str:
    return task_pb2.RewardMode.Name(mode).removeprefix("REWARD_MODE_").lower()
