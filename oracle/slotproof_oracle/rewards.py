"""From a verdict and a proved optimum to a reward, the same way in every family."""

from typing import NamedTuple

from slotproof.v1 import task_pb2

# Scores this close are equal.
TIE = 1e-9


class Optimum(NamedTuple):
    """A proved best score, and what the family's cheap baseline earns."""

    best_score: float
    baseline: float


def reward_and_metrics(
    verdict: task_pb2.Verdict | None, optimum: Optimum, mode: task_pb2.RewardMode.ValueType
) -> tuple[float, dict[str, float]]:
    best, baseline = optimum
    valid = verdict is not None and verdict.valid
    score = verdict.score if verdict is not None and valid else 0.0
    optimal = valid and score >= best - TIE
    if optimal:
        ratio, gain, gap = float(best > 0), 1.0, 0.0
    else:
        ratio = score / best if best > 0 else 0.0
        gain = (score - baseline) / (best - baseline) if score > baseline + TIE else 0.0
        gap = best - score
    rewards = {
        task_pb2.REWARD_MODE_UTILITY: score,
        task_pb2.REWARD_MODE_RATIO: ratio,
        task_pb2.REWARD_MODE_GAIN: gain,
        task_pb2.REWARD_MODE_OPTIMAL: float(optimal),
    }
    return rewards[mode], {
        "submission_made": float(verdict is not None),
        "submission_valid": float(valid),
        "submission_optimal": float(optimal),
        "oracle_optimal_score": best,
        "submitted_to_optimal_ratio": ratio,
        "optimality_gap": gap,
    }
