"""Defines the toy family for the oracle. Trying every option is its proof."""

from collections import Counter
from statistics import mean

from slotproof._families.toy.family import ToyProposal, ToyTask

from slotproof._models.base import Model
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import AuditSpec, Earned, Findings
from slotproof_oracle.core.family import Family, SampledTask
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.core.generation.presets import Presets, TaskSequence
from slotproof_oracle.core.rewards import TIE, Optimum


class ToyConfig(Model):
    options: int


PRESETS = Presets(ToyConfig, {"options": (4, 8, 16, 32)})


class ToyScorer:
    def __init__(self, task):
        self._scores = task.scores

    def verdict(self, proposal, *, explain=True):
        valid = proposal.option < len(self._scores)
        score = self._scores[proposal.option] if valid else 0
        return task_pb2.Verdict(valid=valid, score=score, toy={})


class ToyAuditor:
    spec = AuditSpec(policies={"random": "any option"})

    def examine(self, task, solution, rules, generator):
        verdicts = (task_pb2.Verdict(valid=True, score=score) for score in task.scores)
        earned = (rules.pay(verdict, FAMILY.optimum(solution)) for verdict in verdicts)
        return Findings(
            sorted(task.scores), {"random": Earned(*map(mean, zip(*earned, strict=True)))}
        )

    def confirms(self, task, solution, stored):
        return stored.get("best_option") == solution.toy.best_option


class ToyFamily(Family[ToyTask, ToyProposal]):
    def scorer(self, task):
        return ToyScorer(task)

    def optimum(self, solution):
        return Optimum.of(solution, 0, TIE)

    def solve(self, task, time_limit):
        best = max(task.scores)
        return task_pb2.Solution(
            status=task_pb2.SOLVE_STATUS_OPTIMAL,
            best_score=best,
            best_bound=best,
            toy={"best_option": task.scores.index(best)},
        )

    def prove_verdict(self, task, proposal, time_limit):
        return self.scorer(task).verdict(proposal)

    def generate(self, settings, indices):
        sequence = TaskSequence(PRESETS, settings, version=1)
        sampled = []
        for index in indices:
            rng = KeyedRng(*sequence.key, index)
            scores = [rng.decimal(str(n), (0.1, 1), 3) for n in range(sequence.config.options)]
            task = ToyTask(task_id=sequence.id_at(index), seed=settings.seed, scores=scores)
            sampled.append(SampledTask(task, Counter()))
        return sampled

    def auditor(self):
        return ToyAuditor()


FAMILY = ToyFamily()
