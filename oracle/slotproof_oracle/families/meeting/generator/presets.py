"""Defines the generator's config, with its ranges and acceptance criteria, and the four presets."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from slotproof._families.meeting.slots import SLOTS_PER_DAY
from slotproof._families.meeting.task import (
    MAX_ATTENDEES,
    MAX_BLOCKS,
    MAX_DAYS,
    MAX_OFFSET_HOURS,
    MAX_ROOMS,
)
from slotproof._models.base import MAX_CHECKS, MAX_PENALTY, Model, Whole, refusal
from slotproof_oracle.core.auditor import SOCIAL_HOURS
from slotproof_oracle.core.generation.presets import Presets, Range, Share, at_most_decimals

HOUR_DECIMALS = 2
PENALTY_DECIMALS = 3

_Hours = Annotated[float, Field(strict=True, ge=0, le=24), at_most_decimals(HOUR_DECIMALS)]
_Penalty = Annotated[
    float, Field(strict=True, ge=0, le=MAX_PENALTY), at_most_decimals(PENALTY_DECIMALS)
]
_Slots = Annotated[int, Whole(1, SLOTS_PER_DAY)]
_Offset = Annotated[int, Whole(-MAX_OFFSET_HOURS, MAX_OFFSET_HOURS)]
_BlockCount = Annotated[int, Whole(0, 10_000)]
_Count = Annotated[int, Whole(0, MAX_DAYS * SLOTS_PER_DAY * MAX_ROOMS)]


class MeetingConfig(Model):
    """A preset with its overrides. Ranges include both ends, and lengths are in slots."""

    attendee_count_range: Range[Annotated[int, Whole(1, MAX_ATTENDEES)]]
    window_days_range: Range[Annotated[int, Whole(1, MAX_DAYS)]]
    search_start_hour_range: Range[Annotated[int, Whole(0, 20)]]
    search_end_hour_range: Range[Annotated[int, Whole(1, 24)]]
    meeting_duration_choices: Annotated[tuple[_Slots, ...], Field(min_length=1, max_length=100)]
    # A person's offset is the team's, which is drawn once, plus one of their own.
    team_offset_range: Range[_Offset]
    timezone_offset_range: Range[_Offset]
    # A peak is a day and an hour, near which an equal share of the people prefer to meet.
    peak_count_range: Range[Annotated[int, Whole(1, MAX_ATTENDEES)]]
    # How far a peak may move its people's preferred hours, either way.
    peak_shift_hours: _Hours
    # How far a person's preferred day may lie from their peak's.
    preferred_day_spread: Annotated[int, Whole(0, MAX_DAYS)]
    preferred_midpoint_range: Range[_Hours]
    # Before they are scaled to add up to 1.
    weight_range: Range[Annotated[int, Whole(1, 1_000)]]
    # The share of its range, at each end, from which a weight or a penalty is drawn.
    extremes_share: Annotated[float, Field(strict=True, ge=0, le=0.5)]
    required_fraction_range: Range[Share]
    busy_blocks_per_attendee_range: Range[_BlockCount]
    busy_block_length_range: Range[_Slots]
    room_count_range: Range[Annotated[int, Whole(1, MAX_ROOMS)]]
    room_unavailable_blocks_range: Range[_BlockCount]
    room_unavailable_block_length_range: Range[_Slots]
    hard_time_probability: Share
    hard_time_tolerance_hours_range: Range[_Hours]
    preferred_window_hours_range: Range[_Hours]
    early_penalty_range: Range[_Penalty]
    late_penalty_range: Range[_Penalty]
    day_penalty_range: Range[_Penalty]
    back_to_back_penalty_range: Range[_Penalty]
    optional_absence_penalty_range: Range[_Penalty]
    score_check_budget: Annotated[int, Whole(0, MAX_CHECKS)]
    min_valid_candidates: _Count
    max_valid_ratio: Share
    max_random_baseline_score: Share
    near_optimal_delta: Share
    max_near_optimal_count: _Count
    min_best_score: Share
    # The local hours within which every best window must keep the required attendees.
    social_hours_range: Range[_Hours]
    # The most of the optimum that any policy of `expected_scores` may expect on the task.
    max_cheap_policy_ratio: Share
    # The same for an ablation. Below 1, each must miss the optimum.
    max_ablation_ratio: Share
    max_generation_attempts: Annotated[int, Whole(1, 1_000_000)] | None = None

    @model_validator(mode="after")
    def _within_task_limits(self) -> Self:
        if self.most_blocks > MAX_BLOCKS:
            message = f"allows {self.most_blocks:,} blocks in a task; the limit is {MAX_BLOCKS:,}"
            raise refusal(message, "busy_blocks_per_attendee_range")
        for team, own in zip(self.team_offset_range, self.timezone_offset_range, strict=True):
            if abs(team + own) > MAX_OFFSET_HOURS:
                message = (
                    f"with timezone_offset_range, allows an offset of {team + own} hours; keep "
                    f"their sum within {MAX_OFFSET_HOURS} of 0"
                )
                raise refusal(message, "team_offset_range")
        return self

    @property
    def most_blocks(self) -> int:
        busy = self.attendee_count_range[1] * self.busy_blocks_per_attendee_range[1]
        return busy + self.room_count_range[1] * self.room_unavailable_blocks_range[1]


# The columns are easy, medium, hard and expert.
_TABLE: dict[str, tuple[Any, ...]] = {
    "attendee_count_range": ((4, 6), (6, 8), (8, 11), (7, 9)),
    "window_days_range": ((3, 4), (4, 5), (5, 7), (5, 6)),
    "search_start_hour_range": ((8, 9), (7, 9), (7, 9), (6, 8)),
    "search_end_hour_range": ((17, 19), (17, 20), (17, 20), (18, 20)),
    "meeting_duration_choices": ((2, 3), (2, 3, 4), (3, 4), (2, 3)),
    "team_offset_range": ((0, 0), (0, 0), (0, 0), (-3, 3)),
    "timezone_offset_range": ((-5, 5), (-7, 7), (-9, 9), (-1, 1)),
    "peak_count_range": ((1, 1), (1, 1), (1, 1), (4, 5)),
    "peak_shift_hours": (0.0, 0.0, 0.0, 3.0),
    "preferred_day_spread": (MAX_DAYS, MAX_DAYS, MAX_DAYS, 0),
    "preferred_midpoint_range": ((10, 15), (10, 15), (10, 15), (11.5, 14.5)),
    "weight_range": ((5, 18), (5, 18), (5, 18), (2, 30)),
    "extremes_share": (0.5, 0.5, 0.5, 0.1),
    "required_fraction_range": ((0.55, 0.7), (0.6, 0.8), (0.7, 0.9), (0.25, 0.25)),
    "busy_blocks_per_attendee_range": ((3, 5), (4, 7), (6, 9), (12, 16)),
    "busy_block_length_range": ((1, 4), (1, 5), (1, 6), (2, 6)),
    "room_count_range": ((1, 2), (1, 2), (1, 2), (1, 2)),
    "room_unavailable_blocks_range": ((1, 2), (1, 4), (2, 5), (6, 10)),
    "room_unavailable_block_length_range": ((1, 3), (1, 4), (1, 4), (2, 6)),
    "hard_time_probability": (0.25, 0.45, 0.6, 0.1),
    "hard_time_tolerance_hours_range": ((1.5, 3.5), (1.0, 2.5), (0.5, 2.0), (2.0, 4.0)),
    "preferred_window_hours_range": ((5.0, 7.5), (4.0, 6.5), (3.5, 5.0), (1.5, 2.5)),
    "early_penalty_range": ((0.04, 0.08), (0.05, 0.11), (0.06, 0.14), (0.15, 1.2)),
    "late_penalty_range": ((0.04, 0.08), (0.05, 0.11), (0.06, 0.14), (0.15, 1.2)),
    "day_penalty_range": ((0.04, 0.08), (0.06, 0.12), (0.08, 0.16), (0.05, 0.6)),
    "back_to_back_penalty_range": ((0.03, 0.08), (0.05, 0.12), (0.07, 0.15), (0.0, 0.8)),
    "optional_absence_penalty_range": ((0.2, 0.45), (0.3, 0.6), (0.4, 0.7), (0.9, 1.0)),
    "score_check_budget": (8, 6, 4, 2),
    "min_valid_candidates": (2, 1, 1, 15),
    "max_valid_ratio": (0.3, 0.22, 0.15, 0.8),
    "max_random_baseline_score": (0.45, 0.35, 0.25, 0.25),
    "near_optimal_delta": (0.03, 0.02, 0.015, 0.015),
    "max_near_optimal_count": (5, 4, 3, 4),
    "min_best_score": (0.6, 0.55, 0.5, 0.2),
    "social_hours_range": ((0, 24), (0, 24), (0, 24), SOCIAL_HOURS),
    "max_cheap_policy_ratio": (1.0, 1.0, 1.0, 0.6),
    "max_ablation_ratio": (1.0, 1.0, 1.0, 0.99),
}
PRESETS = Presets(MeetingConfig, _TABLE)
