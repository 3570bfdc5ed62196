"""Ways of choosing a window that take no skill, and their exact expected scores."""

import math
from itertools import pairwise

from slotproof_oracle.audit.chances import expected_best
from slotproof_oracle.meeting.scorer import Survey


def expected_scores(survey: Survey, score_checks: int) -> dict[str, float]:
    """Of the policies that treat each task by itself."""
    scores = [survey.score_at[window.start_slot] for window in survey.valid]
    # With no checks, an agent still submits one window.
    draws = max(1, score_checks)
    return {
        "random": survey.random_baseline,
        "random_valid": math.fsum(scores) / max(1, len(scores)),
        "earliest_valid": survey.score_at[min(survey.score_at)] if scores else 0.0,
        "blind_checks": expected_best(scores, survey.total, draws),
        "valid_checks": expected_best(scores, len(scores), draws),
    }


def nearest_valid_scores(survey: Survey) -> list[tuple[int, float]]:
    """For each valid start, the first slot to which it is nearest. The earlier start wins a tie."""
    starts = sorted(survey.score_at)
    if not starts:
        return []
    firsts = [0, *((earlier + later) // 2 + 1 for earlier, later in pairwise(starts))]
    return [(first, survey.score_at[start]) for first, start in zip(firsts, starts, strict=True)]
