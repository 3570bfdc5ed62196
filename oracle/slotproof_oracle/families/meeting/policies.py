"""Computes the exact expected scores of policies that choose a window without skill."""

import math
from collections.abc import Iterable
from heapq import nsmallest
from itertools import islice, pairwise
from statistics import median

from slotproof._families.meeting.slots import SLOTS_PER_DAY, SLOTS_PER_HOUR
from slotproof._families.meeting.task import MeetingTask
from slotproof_oracle.families.meeting.scorer.enumeration import Enumeration

# 12:30, the middle of the hours that generated attendees prefer.
_MIDDAY_SLOT = 25
# How many hours from the preferred time count as much as one day from the preferred day.
_HOURS_FOR_A_DAY = 1


def expected_scores(task: MeetingTask, windows: Enumeration, score_checks: int) -> dict[str, float]:
    """The expected score of each policy that `max_cheap_policy_ratio` caps."""
    scores = windows.scores.tolist()
    # With no checks, an agent still submits one window.
    draws = max(1, score_checks)
    return {
        "random": windows.random_baseline,
        "random_valid": math.fsum(scores) / max(1, len(scores)),
        "earliest_valid": windows.score_at[min(windows.score_at)] if scores else 0.0,
        "blind_checks": expected_best(scores, windows.total, draws),
        "valid_checks": expected_best(scores, len(scores), draws),
        "midday_checks": _midday_checks(task, windows, draws),
    }


def _midday_checks(task: MeetingTask, windows: Enumeration, draws: int) -> float:
    """Reads one random attendee's zone and preferred day, and no calendar."""
    best = []
    for who in task.attendees:
        shift = SLOTS_PER_HOUR * who.timezone_offset_hours + task.meeting_duration_slots // 2
        days = sorted(range(task.num_days), key=lambda day: abs(day - who.preferred_day))
        scores = (
            windows.score_of(SLOTS_PER_DAY * day + _MIDDAY_SLOT - shift, room)
            for room in range(len(task.rooms))
            for day in days
        )
        best.append(max(score or 0.0 for score in islice(scores, draws)))
    return math.fsum(best) / len(best)


def middle_preference(task: MeetingTask, windows: Enumeration, score_checks: int) -> float:
    """The best of the valid starts nearest to the team's median preferred day and hour."""
    day = median(who.preferred_day for who in task.attendees)
    hour = median(
        (who.preferred_start_hour + who.preferred_end_hour) / 2 - who.timezone_offset_hours
        for who in task.attendees
    )
    aim = SLOTS_PER_HOUR * hour - task.meeting_duration_slots / 2

    def hours_away(start: int) -> float:
        days, slots = abs(start // SLOTS_PER_DAY - day), abs(start % SLOTS_PER_DAY - aim)
        return _HOURS_FOR_A_DAY * days + slots / SLOTS_PER_HOUR

    nearest = nsmallest(max(1, score_checks), windows.score_at, key=hours_away)
    return max((windows.score_at[start] for start in nearest), default=0.0)


def nearest_valid_scores(windows: Enumeration) -> list[tuple[int, float]]:
    """For each valid start, the first slot to which it is nearest. The earlier start wins a tie."""
    starts = sorted(windows.score_at)
    if not starts:
        return []
    firsts = [0, *((earlier + later) // 2 + 1 for earlier, later in pairwise(starts))]
    return [(first, windows.score_at[start]) for first, start in zip(firsts, starts, strict=True)]


def expected_best(scores: Iterable[float], population: int, draws: int) -> float:
    """The mean of the best score among `draws` different members of a population.

    Members beyond those in `scores` score 0. Of n members, the one with i above it is the best of
    k draws with chance C(n - i - 1, k - 1) / C(n, k), and each such chance follows from the last.
    """
    draws = min(draws, population)
    expected, chance = 0.0, draws / max(1, population)
    for above, score in enumerate(sorted(scores, reverse=True)):
        expected += chance * score
        below = population - above - 1
        if below < draws:
            break
        chance *= (below - draws + 1) / below
    return expected
