"""What can be said of an answer when the search for the optimum ran out of time."""

from typing import NamedTuple

from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof_oracle.rewards import Optimum, declaration_verdict, reward_and_metrics

_RANGED_METRICS = ("submitted_to_optimal_ratio", "oracle_optimal_score")


class Unproved(NamedTuple):
    """The optimum is at least `found`, which is not feasible if no answer was found."""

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

        worst, best = (
            declaration_verdict(optimum) if declared else verdict for optimum in (highest, lowest)
        )
        reward, metrics = reward_and_metrics(worst, highest, mode, declared=declared)
        most, best_metrics = reward_and_metrics(best, lowest, mode, declared=declared)
        if declared and not lowest.feasible:
            # The claim is neither confirmed nor refuted, so it breaks no known rule.
            assert worst is not None
            worst.ClearField("violations")
        ends = {name: (metrics[name], best_metrics[name]) for name in _RANGED_METRICS}
        ranges = {
            name: task_pb2.Range(least=min(pair), most=max(pair))
            for name, pair in {"reward": (reward, most), **ends}.items()
        }
        return pb.ScoreSubmissionResponse(
            reward=reward, metrics=metrics, verdict=worst, ranges=ranges
        )
