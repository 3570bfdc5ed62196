"""Joins the agenda family's scorer, solver, generator and auditor for the oracle."""

from slotproof._errors import invalid_field
from slotproof._families.agenda.answers import AgendaProposal
from slotproof._families.agenda.task import AgendaTask
from slotproof._families.registry import Proposal
from slotproof._generation import GeneratorSettings
from slotproof._models.results import MAX_ALTERNATIVES
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import Auditor
from slotproof_oracle.core.certificates import Certifier
from slotproof_oracle.core.family import (
    Answer,
    Family,
    KindShare,
    OnProgress,
    ProposalScorer,
    SampledTask,
)
from slotproof_oracle.core.rewards import OPTIMALITY_TOLERANCE, Optimum
from slotproof_oracle.families.agenda import differences
from slotproof_oracle.families.agenda.audit.auditor import AgendaAuditor
from slotproof_oracle.families.agenda.scorer import Scorer


class AgendaFamily(Family[AgendaTask, AgendaProposal]):
    def scorer(self, task: AgendaTask) -> Scorer:
        return Scorer(task)

    def optimum(self, solution: task_pb2.Solution) -> Optimum:
        return Optimum.of(solution, solution.agenda.baseline_score, OPTIMALITY_TOLERANCE)

    def solve(self, task: AgendaTask, time_limit: float) -> task_pb2.Solution:
        return self.search(task, time_limit, 0, None)

    def search(
        self,
        task: AgendaTask,
        time_limit: float,
        max_alternatives: int,
        on_progress: OnProgress | None,
    ) -> task_pb2.Solution:
        from slotproof_oracle.families.agenda.proofs import solve

        if not 0 <= max_alternatives <= MAX_ALTERNATIVES:
            problem = f"must be from 0 to {MAX_ALTERNATIVES:,}, not {max_alternatives:,}"
            raise invalid_field("max_alternatives", problem)
        if max_alternatives and len(task.meetings) != 1:
            raise invalid_field("max_alternatives", "is for an agenda of one meeting; leave it out")
        return solve(task, time_limit, max_alternatives=max_alternatives, on_progress=on_progress)

    def certifier(self, task: AgendaTask) -> Certifier:
        from slotproof_oracle.families.agenda.certifier.parts import certifier

        return certifier(task)

    def prove_verdict(
        self, task: AgendaTask, proposal: AgendaProposal, time_limit: float
    ) -> task_pb2.Verdict:
        from slotproof_oracle.families.agenda.proofs import prove_verdict

        return prove_verdict(task, proposal, time_limit)

    def generate(
        self, settings: GeneratorSettings, indices: range
    ) -> list[SampledTask[AgendaTask]]:
        from slotproof_oracle.families.agenda.generator.search import generate

        return generate(settings, indices)

    def kinds(self, settings: GeneratorSettings) -> list[KindShare]:
        from slotproof_oracle.families.agenda.generator.search import kinds

        return kinds(settings)

    def auditor(self) -> Auditor[AgendaTask]:
        return AgendaAuditor()

    def declares_infeasible(self, proposal: AgendaProposal) -> bool:
        return proposal.infeasible

    def best_answer(self, solution: task_pb2.Solution) -> task_pb2.Proposal | None:
        return differences.as_answer(solution.agenda.schedule)

    def missed_optimum(
        self,
        task: AgendaTask,
        scorer: ProposalScorer[AgendaProposal],
        submitted: Answer[AgendaProposal],
        best: Answer[Proposal],
    ) -> task_pb2.MissedOptimum:
        assert isinstance(scorer, Scorer)
        assert isinstance(best.proposal, AgendaProposal)
        return differences.missed_optimum(
            task, scorer, submitted, Answer(best.proposal, best.score)
        )


FAMILY = AgendaFamily()
