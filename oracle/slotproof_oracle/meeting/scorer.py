"""The meeting rules over bitmasks: the score of a start, and a survey of all candidates."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from slotproof._models.meeting import Attendee, MeetingTask
from slotproof._slots import SLOTS_PER_DAY, SLOTS_PER_HOUR
from slotproof_oracle.meeting.masks import Obstacles, StartMasks, set_bits
from slotproof_oracle.rewards import TIE

_NEAR_OPTIMAL_DELTAS = {"easy": 0.03, "medium": 0.02}
_OTHER_DELTA = 0.015


class Window(NamedTuple):
    start_slot: int
    room: int


@dataclass(frozen=True)
class Survey:
    """All candidates of a task, judged. Windows are ordered by day, then room, then start."""

    total: int
    valid: list[Window]
    score_at: dict[int, float]
    best_score: float
    best: list[Window]
    near_optimal_count: int
    random_baseline: float


class Person(NamedTuple):
    who: Attendee
    obstacles: Obstacles
    absent: int
    touching: int


class Scorer:
    """Scores the starts that `masks` covers: by default, all of the task's."""

    def __init__(self, task: MeetingTask, masks: StartMasks | None = None) -> None:
        self.task = task
        self.masks = masks = masks or StartMasks.for_horizon(task)
        self.rooms_taken = [masks.overlapping(room.unavailable_blocks) for room in task.rooms]
        self.people = []
        for who in task.attendees:
            obstacles = masks.obstacles(who)
            absent = reduce(or_, obstacles)
            self.people.append(Person(who, obstacles, absent, masks.touching(who.busy_blocks)))

    def losses(self, person: Person, start: int) -> tuple[float, float, float, float]:
        """What attending would cost: for being early, late, on the wrong day and back to back."""
        who = person.who
        day, slot = divmod(start + SLOTS_PER_HOUR * who.timezone_offset_hours, SLOTS_PER_DAY)
        early = who.preferred_start_hour - slot / SLOTS_PER_HOUR
        late = (slot + self.masks.length) / SLOTS_PER_HOUR - who.preferred_end_hour
        return (
            who.early_penalty_per_hour * early if early > 0 else 0.0,
            who.late_penalty_per_hour * late if late > 0 else 0.0,
            who.day_penalty_per_day * abs(day - who.preferred_day),
            who.back_to_back_penalty if person.touching >> (start - self.masks.first) & 1 else 0.0,
        )

    def utility(self, person: Person, start: int) -> float:
        if not person.absent >> (start - self.masks.first) & 1:
            return self._utility_if_present(person, start)
        return 0.0 if person.who.required else max(0.0, 1.0 - person.who.optional_absence_penalty)

    def score(self, start: int) -> float:
        # Not sum(), whose rounding changed in Python 3.12: a score is the same on every machine.
        total = 0.0
        for person in self.people:
            total += person.who.weight * self.utility(person, start)
        return total

    def survey(self) -> Survey:
        task = self.task
        candidates = suiting_all = self.masks.within_search_hours()
        for person in self.people:
            if person.who.required:
                suiting_all &= ~person.absent
        by_room = [suiting_all & ~taken for taken in self.rooms_taken]
        one_day = (1 << SLOTS_PER_DAY) - 1
        valid = [
            Window(midnight + slot, room)
            for midnight in range(0, task.num_days * SLOTS_PER_DAY, SLOTS_PER_DAY)
            for room, starts in enumerate(by_room)
            for slot in set_bits(starts >> midnight & one_day)
        ]
        score_at = {start: self.score(start) for start in set_bits(reduce(or_, by_room))}
        best_score, best = _best_of(valid, score_at)
        scores = [score_at[window.start_slot] for window in valid]
        floor = best_score - near_optimal_delta(task)
        total = candidates.bit_count() * len(task.rooms)
        return Survey(
            total=total,
            valid=valid,
            score_at=score_at,
            best_score=best_score,
            best=best,
            near_optimal_count=sum(score >= floor for score in scores) if best_score > 0 else 0,
            random_baseline=math.fsum(scores) / total if total else 0.0,
        )

    def rewards_absence(self, survey: Survey) -> bool:
        """Whether the best windows change once no absentee earns more than by attending."""
        capped = dict(survey.score_at)
        for person in self.people:
            for start in survey.score_at:
                if person.absent >> start & 1:
                    excess = self.utility(person, start) - self._utility_if_present(person, start)
                    capped[start] -= person.who.weight * max(0.0, excess)
        return _best_of(survey.valid, capped)[1] != survey.best

    def _utility_if_present(self, person: Person, start: int) -> float:
        early, late, wrong_day, back_to_back = self.losses(person, start)
        utility = 1.0 - (early + late + wrong_day) - back_to_back
        return utility if utility > 0 else 0.0


def near_optimal_delta(task: MeetingTask) -> float:
    if task.near_optimal_delta is not None:
        return task.near_optimal_delta
    return _NEAR_OPTIMAL_DELTAS.get(task.difficulty, _OTHER_DELTA)


def _best_of(windows: list[Window], score_at: dict[int, float]) -> tuple[float, list[Window]]:
    best_score = 0.0
    best: list[Window] = []
    for window in windows:
        score = score_at[window.start_slot]
        if score > best_score + TIE:
            best_score, best = score, [window]
        elif abs(score - best_score) <= TIE:
            best.append(window)
    return best_score, best
