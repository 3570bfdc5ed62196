"""Finds the cheap policies' scores, the flags and the distributions of one meeting task."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from pydantic import ValidationError

from slotproof._families.meeting.answers import MeetingProposal
from slotproof._families.meeting.slots import (
    SLOT_MINUTES,
    SLOTS_PER_DAY,
    SLOTS_PER_HOUR,
    clock,
    merge_blocks,
)
from slotproof._families.meeting.task import MeetingTask
from slotproof._generation import GeneratorSettings
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import (
    ABLATIONS,
    SOCIAL_HOURS,
    AuditSpec,
    Earned,
    Findings,
    PositionCounts,
    Rules,
)
from slotproof_oracle.core.rewards import TIE
from slotproof_oracle.families.meeting.ablations import ablation_scores
from slotproof_oracle.families.meeting.generator.criteria import (
    CRITERIA,
    failed_config_criterion,
    is_unsocial,
)
from slotproof_oracle.families.meeting.generator.presets import PRESETS
from slotproof_oracle.families.meeting.policies import (
    expected_scores,
    middle_preference,
    nearest_valid_scores,
)
from slotproof_oracle.families.meeting.scorer.enumeration import Enumeration, enumerate_windows
from slotproof_oracle.families.meeting.scorer.verdicts import optimum_of, start_slot_of

_SPEC = AuditSpec(
    policies={
        "random": "any window",
        "random_valid": "any valid window",
        "earliest_valid": "the earliest valid window",
        "blind_checks": "the best of its checks of random windows",
        "valid_checks": "the best of its checks of random valid windows",
        "midday_checks": "the best of its checks of midday near one attendee's preferred day",
        "fixed_time": "the valid window nearest to one fixed time",
        "middle_preference": "the best of its checks of valid windows near the median preference",
        **{name: words for name, words in ABLATIONS.items() if name != "no_descriptions"},
    },
    flags={
        "fails_criteria": "a criterion of the preset is not met",
        "rewards_absence": "the optimum depends on locking someone out",
        "unsocial_hours": "the optimum has a required attendee outside "
        "{:02d}:00-{:02d}:00 local".format(*SOCIAL_HOURS),
    },
    distributions={
        "candidates": "windows, valid or not",
        "valid_candidates": "valid windows",
        "valid_share": "valid windows over all windows",
        "near_optimal_count": "valid windows that score nearly the optimum",
    },
    axes={"day": "day", "hour": "starting hour in UTC", "room": "room number"},
    criteria=CRITERIA,
    remedy="For training, use the expert preset with the reward mode optimal.",
)
_LABELS_AND_BLOCKS = {"attendee_id", "display_name", "busy_blocks"}


class MeetingAuditor:
    spec = _SPEC

    def examine(
        self,
        task: MeetingTask,
        solution: task_pb2.Solution,
        rules: Rules,
        generator: GeneratorSettings | None,
    ) -> Findings:
        windows = enumerate_windows(task)
        config = PRESETS.config_of(task.difficulty, generator)
        policies, fixed_time = _earnings(task, solution, windows, rules)
        return Findings(
            canonical_form=_canonical_form(task),
            policies=policies,
            tuned_policies={"fixed_time": fixed_time},
            flags={
                "fails_criteria": bool(config and failed_config_criterion(config, task, windows)),
                "rewards_absence": windows.rewards_absence(),
                "unsocial_hours": is_unsocial(task, windows, SOCIAL_HOURS),
            },
            distributions={
                "candidates": windows.total,
                "valid_candidates": windows.valid_count,
                "valid_share": windows.valid_count / max(1, windows.total),
                "near_optimal_count": windows.near_optimal_count,
            },
            axes=_axes(task, windows),
        )

    def confirms(
        self, task: MeetingTask, solution: task_pb2.Solution, stored: Mapping[str, Any]
    ) -> bool:
        """Some tools store only the first few of the best windows, which is not wrong."""
        listed = stored.get("best_proposals")
        if listed is None:
            return True
        if not isinstance(listed, list):
            return False
        try:
            proposals = [MeetingProposal.model_validate(each, extra="ignore") for each in listed]
        except ValidationError:
            return False
        # The solution lists only so many ties, and a stored window may be any of them.
        windows = enumerate_windows(task)
        rooms = {room.room_id: number for number, room in enumerate(task.rooms)}

        def is_best(window: MeetingProposal) -> bool:
            minutes = task.meeting_duration_slots * SLOT_MINUTES
            if window.room_id not in rooms or window.duration_minutes != minutes:
                return False
            score = windows.score_of(start_slot_of(window), rooms[window.room_id])
            return score is not None and score >= windows.best_score - TIE

        return all(map(is_best, proposals)) and bool(proposals) == bool(windows.valid_count)

    def describe_tuning(self, policy: str, setting: int) -> str:
        day, slot = divmod(setting, SLOTS_PER_DAY)
        return f"day {day}, {clock(slot * SLOT_MINUTES)} UTC"


def _earnings(
    task: MeetingTask, solution: task_pb2.Solution, windows: Enumeration, rules: Rules
) -> tuple[dict[str, Earned], list[tuple[int, Earned]]]:
    """Of each policy, and of each step of `fixed_time`. An invalid window earns 0 in any mode."""
    if solution.best_score <= 0:
        return {}, []
    optimum, checks = optimum_of(solution), rules.score_checks

    @cache
    def pay(score: float | None) -> Earned:
        return rules.pay(task_pb2.Verdict(valid=score is not None, score=score or 0.0), optimum)

    # A higher score never earns less, so a policy chooses the same windows by either.
    reward_at = {start: pay(score).reward for start, score in windows.score_at.items()}
    rewards = np.array([*reward_at.values()])[np.searchsorted([*reward_at], windows.starts)]
    paid = expected_scores(task, replace(windows, scores=rewards, score_at=reward_at), checks)
    scores = expected_scores(task, windows, checks)
    policies = {name: Earned(score, paid[name]) for name, score in scores.items()}
    policies["middle_preference"] = pay(middle_preference(task, windows, checks))
    policies |= {name: pay(score) for name, score in ablation_scores(windows, checks)}
    return policies, [(first, pay(score)) for first, score in nearest_valid_scores(windows)]


def _canonical_form(task: MeetingTask) -> object:
    people = (
        (merge_blocks(who.busy_blocks), *(v for k, v in who if k not in _LABELS_AND_BLOCKS))
        for who in task.attendees
    )
    return (
        *(task.num_days, task.search_start_hour, task.search_end_hour),
        task.meeting_duration_slots,
        sorted(map(repr, people)),
        sorted(merge_blocks(room.unavailable_blocks) for room in task.rooms),
    )


def _axes(task: MeetingTask, windows: Enumeration) -> dict[str, PositionCounts]:
    last_start = SLOTS_PER_HOUR * task.search_end_hour - task.meeting_duration_slots
    slots = range(SLOTS_PER_HOUR * task.search_start_hour, last_start + 1)
    starts = windows.starts[windows.best]
    return {
        "day": PositionCounts(
            Counter((starts // SLOTS_PER_DAY).tolist()),
            dict.fromkeys(range(task.num_days), 1),
        ),
        "hour": PositionCounts(
            Counter((starts % SLOTS_PER_DAY // SLOTS_PER_HOUR).tolist()),
            Counter(slot // SLOTS_PER_HOUR for slot in slots),
        ),
        "room": PositionCounts(
            Counter((windows.rooms[windows.best] + 1).tolist()),
            dict.fromkeys(range(1, len(task.rooms) + 1), 1),
        ),
    }
