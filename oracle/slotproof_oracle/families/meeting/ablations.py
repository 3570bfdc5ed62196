"""Plays a meeting's ablations. Each solves it with one input blanked, and spends its checks.

The true task is read only for what `check_proposal` replies: the score and the blocks in the way.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from slotproof._families.meeting.slots import SLOTS_PER_DAY
from slotproof_oracle.core.generation.keyed_arrays import Floats, Ints
from slotproof_oracle.families.meeting.scorer.enumeration import ArrayScorer, Enumeration
from slotproof_oracle.families.meeting.teams import Flags, Starts, Teams, scores_of

_MOST_CHECKS = 64
# Estimates this close are equal, so that rounding never decides between them.
_EQUAL = 1e-11
_GUESSED_HOURS = (11.0, 14.0)
_PENALTIES = tuple(name for name in Teams._fields if "penalty" in name)


def _without_weights(teams: Teams) -> tuple[Teams, Flags]:
    equal = teams.invited / teams.invited.sum(axis=0)
    return teams._replace(weight=equal), _anyone(teams, teams.weight != teams.weight[0])


def _without_penalties(teams: Teams) -> tuple[Teams, Flags]:
    """Everyone has the team's mean of each kind."""
    penalties = np.array([getattr(teams, name) for name in _PENALTIES])
    means = (penalties * teams.invited).sum(axis=1, keepdims=True) / teams.invited.sum(axis=0)
    evened = dict(zip(_PENALTIES, means + 0 * penalties, strict=True))
    return teams._replace(**evened), _anyone(teams, (penalties != penalties[:, :1]).any(axis=0))


def _without_preferences(teams: Teams) -> tuple[Teams, Flags]:
    """Everyone is taken to prefer their midday, on the middle day."""
    start, end = (np.full(teams.weight.shape, hour) for hour in _GUESSED_HOURS)
    day = (teams.days - 1) // 2 + 0 * teams.preferred_day
    minded = teams.early_penalty_per_hour + teams.late_penalty_per_hour + teams.day_penalty_per_day
    guessed = teams._replace(preferred_day=day, preferred_start_hour=start, preferred_end_hour=end)
    return guessed, _anyone(teams, minded > 0)


def _without_optional_people(teams: Teams) -> tuple[Teams, Flags]:
    weight = teams.weight * teams.required
    has_any = _anyone(teams, ~teams.required)
    return teams._replace(weight=weight / np.maximum(_EQUAL, weight.sum(axis=0))), has_any


def _anyone(teams: Teams, holds: ArrayLike) -> Flags:
    return np.asarray(np.logical_and(teams.invited, holds).any(axis=0))


# Each gives the blanked teams, and whether each task has the input. None changes what is valid.
BLANKS: dict[str, Callable[[Teams], tuple[Teams, Flags]]] = {
    "no_weights": _without_weights,
    "no_penalties": _without_penalties,
    "no_optional_people": _without_optional_people,
    "no_preferences": _without_preferences,
}


def ablation_scores(windows: Enumeration, score_checks: int) -> Iterator[tuple[str, float | None]]:
    """The score of each ablation whose input the task has, or None for an invalid window."""
    if not windows.valid_count:
        return
    scorer, task = windows.scorer, windows.scorer.task
    teams = Teams.of(task)
    if any(who.busy_blocks for who in task.attendees) or any(scorer.rooms_taken):
        yield "no_calendars", _without_calendars(windows, teams, score_checks)
    slots, scores = np.array(list(windows.score_at)), np.array(list(windows.score_at.values()))
    absent = _table(scorer, [person.absent for person in scorer.people], slots)
    touching = _table(scorer, [person.touching for person in scorer.people], slots)
    starts = Starts(0 * slots, slots, absent, touching)
    for name, blank in BLANKS.items():
        blanked, has_input = blank(teams)
        if has_input[0]:
            yield name, float(best_checked(blanked, starts, scores, score_checks)[0])


def best_checked(blanked: Teams, starts: Starts, scores: Floats, score_checks: int) -> Floats:
    """For each task with a valid start, the best true score among the starts that it checks.

    It checks the start that looks best, and corrects that day's estimates by the error. So the next
    check stays near a start that was better than it looked, and leaves one that was worse.
    """
    estimates, days = scores_of(blanked, starts), starts.slot // SLOTS_PER_DAY
    firsts = np.flatnonzero(np.diff(starts.task, prepend=-1))
    owner, best = starts.task[firsts].searchsorted(starts.task), np.zeros(len(firsts))
    unchecked = np.ones(len(scores), np.bool_)
    # With no checks, an agent still submits one window.
    for _ in range(min(max(1, score_checks), _MOST_CHECKS, len(scores))):
        chosen = _first_best(np.where(unchecked, estimates, -np.inf), firsts, owner)
        best, unchecked[chosen] = np.maximum(best, scores[chosen]), False
        estimates += (scores[chosen] - estimates[chosen])[owner] * (days == days[chosen][owner])
    return best


def _first_best(estimates: Floats, firsts: Ints, owner: Ints) -> Ints:
    highest = np.maximum.reduceat(estimates, firsts)
    tied = np.flatnonzero(estimates >= highest[owner] - _EQUAL)
    chosen: Ints = tied[tied.searchsorted(firsts)]
    return chosen


def _without_calendars(windows: Enumeration, teams: Teams, score_checks: int) -> float | None:
    """Plans around the blocks that its checks name. If none was valid, it guesses once more."""
    scorer, task, masks = windows.scorer, windows.scorer.task, windows.scorer.masks
    slots = np.flatnonzero(scorer.unpack(masks.within_search_hours()))
    by_clock = [
        blocked.past_midnight
        | blocked.outside_days
        | blocked.before_hard_start
        | blocked.after_hard_end
        for _, blocked, _, _ in scorer.people
    ]
    absent = _table(scorer, by_clock, slots)
    known = Starts(0 * slots, slots, absent, np.zeros_like(absent))
    untried = np.ones((len(task.rooms), len(slots)), np.bool_)
    best, checks = None, min(score_checks, _MOST_CHECKS)

    def named(blocks: Sequence[tuple[int, int]], start: int) -> tuple[Flags, Flags]:
        """The starts that overlap the first block in the way, and those that touch it."""
        begin, end = next(b for b in blocks if start < b[1] and b[0] < start + masks.length)
        before = begin - masks.length
        return (before < slots) & (slots < end), (slots == before) | (slots == end)

    for number in range(checks + 1):
        hopeful = untried.any(axis=0) & ~(absent & teams.required).any(axis=0)
        estimates = np.where(hopeful, scores_of(teams, known), -np.inf)
        if best is not None and (number == checks or estimates.max() <= best):
            break
        at = int((estimates >= estimates.max() - _EQUAL).argmax())
        start, room = int(slots[at]), int(untried[:, at].argmax())
        if (score := windows.score_of(start, room)) is not None:
            best, untried[:, at] = max(score, best or 0.0), False
        if scorer.has(scorer.rooms_taken[room], start):
            untried[room] &= ~named(task.rooms[room].unavailable_blocks, start)[0]
        for row, person in enumerate(scorer.people):
            if scorer.has(person.blocked.busy, start):
                overlapping, touching = named(person.who.busy_blocks, start)
                absent[row] |= overlapping
                known.touching[row] |= touching
    return best


def _table(scorer: ArrayScorer, masks: Sequence[int], slots: Ints) -> Flags:
    return np.array([scorer.unpack(mask)[slots] for mask in masks])
