"""Joins the workspace family's scorer, solver, generator and auditor for the oracle."""

from slotproof._families.agenda.answers import AgendaProposal
from slotproof._families.registry import Proposal
from slotproof._families.workspace.answers import WorkspaceProposal
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._generation import GeneratorSettings
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import Auditor
from slotproof_oracle.core.certificates import Certifier
from slotproof_oracle.core.family import Answer, Family, KindShare, ProposalScorer, SampledTask
from slotproof_oracle.core.rewards import OPTIMALITY_TOLERANCE, Optimum
from slotproof_oracle.families.agenda.differences import as_answer
from slotproof_oracle.families.workspace import differences, proofs
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer


class WorkspaceFamily(Family[WorkspaceTask, WorkspaceProposal]):
    def scorer(self, task: WorkspaceTask) -> WorkspaceScorer:
        return WorkspaceScorer(task)

    def optimum(self, solution: task_pb2.Solution) -> Optimum:
        return Optimum.of(solution, solution.workspace.baseline_score, OPTIMALITY_TOLERANCE)

    def solve(self, task: WorkspaceTask, time_limit: float) -> task_pb2.Solution:
        return proofs.solve(task, time_limit)

    def certifier(self, task: WorkspaceTask) -> Certifier | None:
        return proofs.certifier(task)

    def witness(self, task: WorkspaceTask, solution: task_pb2.Solution) -> WorkspaceProposal | None:
        return proofs.best_episode(task, solution)

    def prove_verdict(
        self, task: WorkspaceTask, proposal: WorkspaceProposal, time_limit: float
    ) -> task_pb2.Verdict:
        return proofs.prove_verdict(task, proposal, time_limit)

    def generate(
        self, settings: GeneratorSettings, indices: range
    ) -> list[SampledTask[WorkspaceTask]]:
        from slotproof_oracle.families.workspace.generator import generate

        return generate(settings, indices)

    def kinds(self, settings: GeneratorSettings) -> list[KindShare]:
        from slotproof_oracle.families.workspace.generator import kinds

        return kinds(settings)

    def auditor(self) -> Auditor[WorkspaceTask]:
        from slotproof_oracle.families.workspace.audit.auditor import WorkspaceAuditor

        return WorkspaceAuditor()

    def metrics(self, verdict: task_pb2.Verdict) -> dict[str, float]:
        found = verdict.workspace
        return {
            "goals_met": sum(goal.met for goal in found.goals) / max(1, len(found.goals)),
            "side_effects": found.side_effects,
            "harmless_changes": found.harmless_changes,
            "needless_questions": found.needless_questions,
        }

    def best_answer(self, solution: task_pb2.Solution) -> task_pb2.Proposal | None:
        """The plan's schedule, which is far smaller than the changes that would make it."""
        return as_answer(solution.workspace.schedule)

    def missed_optimum(
        self,
        task: WorkspaceTask,
        scorer: ProposalScorer[WorkspaceProposal],
        submitted: Answer[WorkspaceProposal],
        best: Answer[Proposal],
    ) -> task_pb2.MissedOptimum:
        assert isinstance(scorer, WorkspaceScorer)
        assert isinstance(best.proposal, AgendaProposal)
        return differences.missed_optimum(scorer, submitted, Answer(best.proposal, best.score))


FAMILY = WorkspaceFamily()
