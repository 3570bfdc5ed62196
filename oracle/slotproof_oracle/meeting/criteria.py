"""What the generator demands of a task, judged exactly by the scorer."""

from slotproof_oracle.meeting.presets import Recipe
from slotproof_oracle.meeting.scorer import Scorer, Survey

# A rejection is charged to the first of these that fails.
SCREENED_CRITERIA = (
    "min_valid_candidates",
    "max_valid_ratio",
    "max_random_baseline_score",
    "max_near_optimal_count",
    "min_best_score",
)


def failed_criterion(recipe: Recipe, scorer: Scorer, survey: Survey) -> str | None:
    failures = (
        len(survey.valid) < recipe.min_valid_candidates,
        len(survey.valid) / max(1, survey.total) > recipe.max_valid_ratio,
        survey.random_baseline > recipe.max_random_baseline_score,
        survey.near_optimal_count > recipe.max_near_optimal_count,
        survey.best_score < recipe.min_best_score,
    )
    if any(failures):
        return SCREENED_CRITERIA[failures.index(True)]
    return "rewards_absence" if scorer.rewards_absence(survey) else None
