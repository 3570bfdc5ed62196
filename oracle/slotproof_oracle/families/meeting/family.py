"""Joins the meeting family's scorer, solver, generator and auditor for the oracle."""

from slotproof._families.meeting.answers import MeetingProposal
from slotproof._families.meeting.task import MeetingTask
from slotproof._generation import GeneratorSettings
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import Auditor
from slotproof_oracle.core.certificates import Certifier
from slotproof_oracle.core.family import Family, SampledTask
from slotproof_oracle.core.rewards import Optimum
from slotproof_oracle.families.meeting.scorer.verdicts import MeetingScorer, optimum_of


class MeetingFamily(Family[MeetingTask, MeetingProposal]):
    quick_to_prove = True

    def scorer(self, task: MeetingTask) -> MeetingScorer:
        return MeetingScorer(task)

    def optimum(self, solution: task_pb2.Solution) -> Optimum:
        return optimum_of(solution)

    def solve(self, task: MeetingTask, time_limit: float) -> task_pb2.Solution:
        from slotproof_oracle.families.meeting.proofs import solve

        return solve(task, time_limit)

    def certifier(self, task: MeetingTask) -> Certifier:
        from slotproof_oracle.families.meeting.proofs import certifier

        return certifier(task)

    def prove_verdict(
        self, task: MeetingTask, proposal: MeetingProposal, time_limit: float
    ) -> task_pb2.Verdict:
        from slotproof_oracle.families.meeting.proofs import prove_verdict

        return prove_verdict(task, proposal, time_limit)

    def generate(
        self, settings: GeneratorSettings, indices: range
    ) -> list[SampledTask[MeetingTask]]:
        from slotproof_oracle.families.meeting.generator.search import generate

        return generate(settings, indices)

    def auditor(self) -> Auditor[MeetingTask]:
        from slotproof_oracle.families.meeting.audit.auditor import MeetingAuditor

        return MeetingAuditor()


FAMILY = MeetingFamily()
