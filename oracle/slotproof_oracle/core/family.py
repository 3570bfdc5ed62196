"""Defines what the oracle needs from a task family.

A family subclasses `Family` in its `family.py`. The service's own process imports that file, so it
imports what needs NumPy or OR-Tools inside the methods that run in a worker.
"""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from pydantic import JsonValue

from slotproof._errors import invalid_field
from slotproof._families.registry import Proposal
from slotproof._generation import GeneratorSettings
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import Auditor
from slotproof_oracle.core.certificates import Certifier
from slotproof_oracle.core.rewards import Optimum

TaskT = TypeVar("TaskT")
ProposalT = TypeVar("ProposalT")
ProposalT_co = TypeVar("ProposalT_co", covariant=True)
ProposalT_contra = TypeVar("ProposalT_contra", contravariant=True)
# Takes the incumbent's score, if there is one, and the upper bound, whenever either improves.
OnProgress: TypeAlias = Callable[[float | None, float], None]


class SampledTask(NamedTuple, Generic[TaskT]):
    """A generated task, and how many earlier attempts each criterion rejected."""

    task: TaskT
    rejections: Counter[str]


class KindShare(NamedTuple):
    """A kind of task in a mix, with the overrides of each way to draw it."""

    weight: Fraction
    variants: list[dict[str, JsonValue]]


class Answer(NamedTuple, Generic[ProposalT_co]):
    """A valid proposal and its score."""

    proposal: ProposalT_co
    score: float


class ProposalScorer(Protocol[ProposalT_contra]):
    def verdict(self, proposal: ProposalT_contra, *, explain: bool = True) -> task_pb2.Verdict: ...


class Family(Protocol[TaskT, ProposalT]):
    # Whether a small task is proved in about the time that it takes to hand to a worker.
    quick_to_prove: bool = False

    def scorer(self, task: TaskT) -> ProposalScorer[ProposalT]:
        """A scorer that is quick enough to run on the event loop."""

    def optimum(self, solution: task_pb2.Solution) -> Optimum:
        """What rewards are measured against: the best score, the baseline and the tolerance."""

    def solve(self, task: TaskT, time_limit: float) -> task_pb2.Solution:
        """Runs in a worker. The caller fills in the task's id and digest."""

    def prove_verdict(
        self, task: TaskT, proposal: ProposalT, time_limit: float
    ) -> task_pb2.Verdict:
        """Runs in a worker, and confirms the scorer's verdict with the solver."""

    def generate(self, settings: GeneratorSettings, indices: range) -> list[SampledTask[TaskT]]:
        """Runs in a worker. The caller proves the tasks. Bad settings fail even with no indices."""

    def auditor(self) -> Auditor[TaskT]:
        """The family's cheap policies, flags and distributions."""

    # The remaining hooks are optional.

    def kinds(self, settings: GeneratorSettings) -> list[KindShare]:
        """Runs in a worker. The kinds that a mix takes in turn, for at most one level."""
        return []

    def search(
        self, task: TaskT, time_limit: float, max_alternatives: int, on_progress: OnProgress | None
    ) -> task_pb2.Solution:
        """As `solve`, for a family that can report progress or list further answers."""
        if max_alternatives:
            raise invalid_field("max_alternatives", "is not offered by this family; leave it out")
        return self.solve(task, time_limit)

    def certifier(self, task: TaskT) -> Certifier | None:
        """Runs in a worker, after a proof. None if the task has no optimum to certify."""
        return None

    def witness(self, task: TaskT, solution: task_pb2.Solution) -> Proposal | None:
        """Runs in a worker. A best answer, in a family whose solution does not hold a whole one."""
        return None

    def declares_infeasible(self, proposal: ProposalT) -> bool:
        """Whether the proposal claims that no answer is valid, which only a proof can settle."""
        return False

    def metrics(self, verdict: task_pb2.Verdict) -> dict[str, float]:
        """Metrics beyond those of every family. With no submission, the verdict is empty."""
        return {}

    def best_answer(self, solution: task_pb2.Solution) -> task_pb2.Proposal | None:
        """What `missed_optimum` needs of a solution. Each proof is cached with it."""
        return None

    def missed_optimum(
        self,
        task: TaskT,
        scorer: ProposalScorer[ProposalT],
        submitted: Answer[ProposalT],
        best: Answer[Proposal],
    ) -> task_pb2.MissedOptimum | None:
        """Runs beside the scorer, if there is a `best_answer`. The caller fills in the scores."""
        return None
