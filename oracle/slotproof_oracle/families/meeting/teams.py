"""Holds the attendees of one task or of many as arrays, and scores many starts at once.

It serves the prefilter and the ablations. No reward rests on it: those come from the scorer.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slotproof._families.meeting.slots import SLOTS_PER_DAY, SLOTS_PER_HOUR
from slotproof._families.meeting.task import MeetingTask
from slotproof_oracle.core.generation.keyed_arrays import Floats, Ints

Flags = NDArray[np.bool_]

# People are scored in groups of about this many cells, which fit in the processor's cache.
_CELLS_AT_ONCE = 8_192


class Teams(NamedTuple):
    """An array has a row for each person and a column for each task. Padding has the weight 0."""

    timezone_offset_hours: Ints
    weight: Floats
    preferred_day: Ints
    preferred_start_hour: Floats
    preferred_end_hour: Floats
    early_penalty_per_hour: Floats
    late_penalty_per_hour: Floats
    day_penalty_per_day: Floats
    back_to_back_penalty: Floats
    optional_absence_penalty: Floats
    required: Flags
    invited: Flags
    # These have one entry for each task.
    days: Ints
    length: Ints

    @classmethod
    def of(cls, task: MeetingTask) -> Self:
        people = task.attendees
        columns: dict[str, Any] = {
            name: np.array([getattr(who, name) for who in people])[:, None]
            for name in cls._fields[: cls._fields.index("invited")]
        }
        return cls(
            **columns,
            invited=np.ones((len(people), 1), np.bool_),
            days=np.array([task.num_days]),
            length=np.array([task.meeting_duration_slots]),
        )


class Starts(NamedTuple):
    """Starts in order of task and then of time. `absent` and `touching` have a row a person."""

    task: Ints
    slot: Ints
    absent: Flags
    touching: Flags

    def only(self, kept: Flags) -> "Starts":
        return Starts(*(each.compress(kept, -1) for each in self))


def scores_of(teams: Teams, starts: Starts) -> Floats:
    total, hours = np.zeros(len(starts.slot)), teams.length[starts.task] / SLOTS_PER_HOUR
    at_once = max(1, _CELLS_AT_ONCE // max(1, len(total)))
    for first in range(0, len(teams.weight), at_once):
        group = slice(first, first + at_once)

        def each(values: NDArray[Any], group: slice = group) -> NDArray[Any]:
            return values[group] if len(teams.days) == 1 else values[group].take(starts.task, 1)

        local = starts.slot + SLOTS_PER_HOUR * each(teams.timezone_offset_hours)
        day = local // SLOTS_PER_DAY
        hour = (local - SLOTS_PER_DAY * day) / SLOTS_PER_HOUR
        early = np.maximum(0, each(teams.preferred_start_hour) - hour)
        late = np.maximum(0, hour + hours - each(teams.preferred_end_hour))
        loss = each(teams.early_penalty_per_hour) * early + each(teams.late_penalty_per_hour) * late
        loss += each(teams.day_penalty_per_day) * abs(day - each(teams.preferred_day))
        loss += each(teams.back_to_back_penalty) * starts.touching[group]
        loss = np.where(starts.absent[group], each(teams.optional_absence_penalty), loss)
        total += (each(teams.weight) * np.maximum(0, 1 - loss)).sum(axis=0)
    return total
