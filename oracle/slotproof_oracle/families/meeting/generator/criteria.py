"""Tests a sampled task against the acceptance criteria, exactly, with the scorer."""

from slotproof._families.meeting.slots import SLOTS_PER_DAY, SLOTS_PER_HOUR
from slotproof._families.meeting.task import MeetingTask
from slotproof_oracle.core.rewards import TIE
from slotproof_oracle.families.meeting.ablations import ablation_scores
from slotproof_oracle.families.meeting.generator.presets import MeetingConfig
from slotproof_oracle.families.meeting.policies import expected_scores
from slotproof_oracle.families.meeting.scorer.enumeration import Enumeration, enumerate_windows

# A rejection is charged to the first of these that is seen to fail.
CONFIG_CRITERIA = (
    "min_valid_candidates",
    "max_valid_ratio",
    "max_random_baseline_score",
    "max_near_optimal_count",
    "min_best_score",
    "social_hours_range",
    "max_cheap_policy_ratio",
    "max_ablation_ratio",
)
CRITERIA = (*CONFIG_CRITERIA, "rewards_absence")


def failed_criterion(config: MeetingConfig, task: MeetingTask) -> str | None:
    windows = enumerate_windows(task)
    if criterion := failed_config_criterion(config, task, windows):
        return criterion
    return "rewards_absence" if windows.rewards_absence() else None


def failed_config_criterion(
    config: MeetingConfig, task: MeetingTask, windows: Enumeration
) -> str | None:
    """The first to fail of the criteria that a config sets."""
    cap = config.max_cheap_policy_ratio
    failures = (
        windows.valid_count < config.min_valid_candidates,
        windows.valid_count / max(1, windows.total) > config.max_valid_ratio,
        windows.random_baseline > config.max_random_baseline_score,
        windows.near_optimal_count > config.max_near_optimal_count,
        windows.best_score < config.min_best_score,
        is_unsocial(task, windows, config.social_hours_range),
        cap < 1 and _best_cheap_score(task, windows) > cap * windows.best_score + TIE,
    )
    if any(failures):
        return CONFIG_CRITERIA[failures.index(True)]
    if config.max_ablation_ratio < 1:
        most = config.max_ablation_ratio * windows.best_score + TIE
        if any(
            (score or 0) > most for _, score in ablation_scores(windows, task.score_check_budget)
        ):
            return "max_ablation_ratio"
    return None


def is_unsocial(task: MeetingTask, windows: Enumeration, hours: tuple[float, float]) -> bool:
    """Whether any best window keeps a required attendee outside these local hours."""
    first = SLOTS_PER_HOUR * hours[0]
    last = SLOTS_PER_HOUR * hours[1] - task.meeting_duration_slots
    shifts = {SLOTS_PER_HOUR * who.timezone_offset_hours for who in task.attendees if who.required}
    return not all(
        first <= (start + shift) % SLOTS_PER_DAY <= last
        for start in windows.best_starts
        for shift in shifts
    )


def _best_cheap_score(task: MeetingTask, windows: Enumeration) -> float:
    return max(expected_scores(task, windows, task.score_check_budget).values())
