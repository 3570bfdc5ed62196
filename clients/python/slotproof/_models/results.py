"""Defines what the oracle says of a task or a proposal, in any family."""

from typing import Annotated, Any, Literal

from pydantic import Field

from slotproof._models.base import OMITTED_IF_EMPTY, FirstVersion, Model, SparseModel

MAX_ALTERNATIVES = 1_000
MAX_OWN_POLICIES = 100
SOLUTION_VERSION = 1

SolveStatus = Literal["OPTIMAL", "FEASIBLE", "INFEASIBLE", "UNKNOWN"]
RewardMode = Literal["utility", "ratio", "gain", "optimal", "shaped"]
# What harm earns in the mode `shaped`. No other reward is below 0.
HARM_REWARD = -0.25


def least_reward(mode: str | None) -> float:
    return HARM_REWARD if mode == "shaped" else 0.0


class ConflictMember(SparseModel):
    """One constraint of a minimal conflict."""

    kind: str
    message: str
    attendee_id: str | None = None
    room_id: str | None = None
    person_id: str | None = None
    meeting_ids: tuple[str, ...] = ()
    block: tuple[int, int] | None = None


class Violation(SparseModel):
    """One rule that a proposal breaks."""

    kind: str
    message: str
    attendee_id: str | None = None
    room_id: str | None = None
    person_id: str | None = None
    meeting_ids: tuple[str, ...] = ()


class BaseSolution(Model):
    version: FirstVersion = SOLUTION_VERSION
    task_id: str
    task_digest: str
    status: SolveStatus
    best_score: float
    best_bound: float
    conflict: tuple[ConflictMember, ...]
    # None if the task has no optimum to certify.
    certified: Annotated[bool | None, Field(exclude_if=lambda value: value is None)] = None
    certificate: Annotated[dict[str, Any] | None, OMITTED_IF_EMPTY] = None


class Finding(Model):
    """Whether one claim holds. It is `unchecked` only if no certificate could cover it."""

    result: Literal["holds", "fails", "unchecked"]
    reason: str


class Verification(Model):
    """The findings on a solution, and on each grade in order."""

    solution: Finding
    grades: tuple[Finding, ...]

    @property
    def holds(self) -> bool:
        """Whether nothing fails."""
        return all(each.result != "fails" for each in (self.solution, *self.grades))


class SolveProgress(Model):
    """Where a search stands. `best_score` is None until a valid answer is known."""

    best_score: float | None = None
    best_bound: float
    elapsed_seconds: float


class BaseVerdict(Model):
    valid: bool
    score: float
    violations: tuple[Violation, ...]
    proved: bool
    # The share of the reward that is lost in every mode.
    deduction: Annotated[float, OMITTED_IF_EMPTY] = 0.0
    harmful: Annotated[bool, OMITTED_IF_EMPTY] = False
    # For a harmless failure, the share of the goals that the agent's own work met.
    progress: Annotated[float, OMITTED_IF_EMPTY] = 0.0


class Difference(Model):
    """A meeting that costs `loss` more than in the best answer, in points or else in score."""

    meeting_id: str
    loss: float
    message: str


class MissedOptimum(SparseModel):
    """Why a valid answer is not the best one. The costs are points, if the task has prices."""

    message: str
    score: float
    best_score: float
    cost: float | None = None
    least_cost: float | None = None
    differences: tuple[Difference, ...]


class Score(Model):
    """A final answer's reward, and how the answer compares with the proved optimum."""

    task_digest: str
    reward: float
    metrics: dict[str, float]
    violations: tuple[Violation, ...]
    missed_optimum: MissedOptimum | None = None
