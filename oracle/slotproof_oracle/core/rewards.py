"""Computes a reward from a verdict and an optimum, in the same way for every family."""

from typing import NamedTuple, Self

from slotproof._models.results import HARM_REWARD
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof_oracle.core.errors import disagreement

# Scores this close are equal.
TIE = 1e-9
# A solver that rounds its objective to integers proves only that no score is higher by over this.
OPTIMALITY_TOLERANCE = 1e-6

# The mode `shaped`. The gaps between its bands keep every failure below every valid answer, and
# every other answer clearly below the optimum.
_ALL_GOALS, _VALID, _PER_RATIO, _PER_GAIN = 0.2, 0.25, 0.15, 0.5

_RANGED_METRICS = ("submitted_to_optimal_ratio", "oracle_optimal_score")


class Optimum(NamedTuple):
    """A proved best score, and the baseline score that earns a gain of 0."""

    best_score: float
    baseline: float
    feasible: bool = True
    # A score this close to the best counts as optimal.
    tolerance: float = TIE
    task_id: str = ""
    family: str = ""
    # The family's `best_answer`, compressed, or empty if it has none.
    answer: bytes = b""

    @classmethod
    def of(cls, proved: task_pb2.Solution, baseline: float, tolerance: float) -> Self:
        feasible = proved.status != task_pb2.SOLVE_STATUS_INFEASIBLE
        family = proved.WhichOneof("family") or ""
        return cls(proved.best_score, baseline, feasible, tolerance, proved.task_id, family)


def declaration_verdict(optimum: Optimum) -> task_pb2.Verdict:
    """The judgement of the claim that no answer is valid. Only a proof can settle it."""
    verdict = task_pb2.Verdict(valid=not optimum.feasible)
    getattr(verdict, optimum.family).SetInParent()
    if optimum.feasible:
        verdict.violations.add(
            kind=task_pb2.VIOLATION_KIND_TASK_IS_FEASIBLE,
            message="The task was declared infeasible, but it has a valid schedule.",
        )
    return verdict


def reward_and_metrics(
    verdict: task_pb2.Verdict | None,
    optimum: Optimum,
    mode: task_pb2.RewardMode.ValueType,
    *,
    declared: bool = False,
) -> tuple[float, dict[str, float]]:
    """`declared` says that the verdict is on a claim of infeasibility."""
    best, baseline, tie = optimum.best_score, optimum.baseline, optimum.tolerance
    valid = verdict is not None and verdict.valid
    score = verdict.score if verdict is not None and valid else 0.0
    if valid and not declared and (not optimum.feasible or score > best + tie):
        proof = f"an optimum of {best}" if optimum.feasible else "that none is valid"
        raise disagreement(optimum.task_id, f"an answer scores {score}, but it proved {proof}")
    optimal = valid and score >= best - tie
    if valid and declared:
        utility, ratio, gain, gap = 1.0, 1.0, 1.0, 0.0
    elif optimal:
        utility, ratio, gain, gap = min(score, best), float(best > 0), 1.0, 0.0
    else:
        utility, ratio = score, score / best if best > 0 else 0.0
        gain = (score - baseline) / (best - baseline) if score > baseline + TIE else 0.0
        gap = best - score
    kept = 1.0 if verdict is None else 1.0 - verdict.deduction
    rewards = {
        task_pb2.REWARD_MODE_UTILITY: utility * kept,
        task_pb2.REWARD_MODE_RATIO: ratio * kept,
        task_pb2.REWARD_MODE_GAIN: gain * kept,
        task_pb2.REWARD_MODE_OPTIMAL: optimal * kept,
        task_pb2.REWARD_MODE_SHAPED: _shaped(verdict, ratio, gain, optimal=optimal),
    }
    return rewards[mode], {
        "submission_made": float(verdict is not None),
        "submission_valid": float(valid),
        "submission_optimal": float(optimal),
        "oracle_optimal_score": best,
        "submitted_to_optimal_ratio": ratio,
        "optimality_gap": gap,
    }


def _shaped(verdict: task_pb2.Verdict | None, ratio: float, gain: float, *, optimal: bool) -> float:
    if verdict is None:
        return 0.0
    if not verdict.valid:
        return HARM_REWARD if verdict.harmful else _ALL_GOALS * verdict.progress
    # The gain is flat below the baseline, where the ratio still orders the answers.
    above_valid = 1.0 - _VALID if optimal else _PER_RATIO * ratio + _PER_GAIN * gain
    return _VALID + above_valid * (1.0 - verdict.deduction)


def score_against(
    optimum: Optimum,
    verdict: task_pb2.Verdict | None,
    mode: task_pb2.RewardMode.ValueType,
    declared: bool,
) -> pb.ScoreSubmissionResponse:
    """`declared` says that the answer, which has no verdict yet, claims that none is valid."""
    if declared:
        verdict = declaration_verdict(optimum)
    reward, metrics = reward_and_metrics(verdict, optimum, mode, declared=declared)
    return pb.ScoreSubmissionResponse(reward=reward, verdict=verdict, metrics=metrics)


class Unproved(NamedTuple):
    """A search that ran out of time. `found` is its incumbent, or not feasible if it has none."""

    found: Optimum
    bound: float
    searched_seconds: float

    def score(
        self, verdict: task_pb2.Verdict | None, mode: task_pb2.RewardMode.ValueType, declared: bool
    ) -> pb.ScoreSubmissionResponse:
        """Scores the answer against the highest and the lowest optimum that is still possible."""
        highest = self.found._replace(best_score=self.bound, feasible=True)
        lowest = self.found
        if verdict is not None and verdict.valid:
            reached = min(verdict.score, self.bound)
            lowest = lowest._replace(best_score=max(lowest.best_score, reached), feasible=True)
        # A search that got no further than the baseline may not have finished the baseline either.
        if self.found.baseline >= self.found.best_score:
            highest, lowest = highest._replace(baseline=self.bound), lowest._replace(baseline=0.0)

        worst, best = (score_against(each, verdict, mode, declared) for each in (highest, lowest))
        if declared and not lowest.feasible:
            # The claim is neither confirmed nor refuted, so it breaks no known rule.
            worst.verdict.ClearField("violations")
        ends = {name: (worst.metrics[name], best.metrics[name]) for name in _RANGED_METRICS}
        for name, pair in {"reward": (worst.reward, best.reward), **ends}.items():
            worst.ranges[name].CopyFrom(task_pb2.Range(least=min(pair), most=max(pair)))
        return worst
