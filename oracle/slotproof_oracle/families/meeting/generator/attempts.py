"""Samples a batch of meeting tasks, and holds them as arrays until one is worth building."""

from typing import Any

import numpy as np

from slotproof._families.meeting.slots import SLOTS_PER_DAY, SLOTS_PER_HOUR, merge_blocks
from slotproof_oracle.core.generation.keyed_arrays import Floats, Ints, KeyedBatchRng
from slotproof_oracle.families.meeting.generator.presets import (
    HOUR_DECIMALS,
    PENALTY_DECIMALS,
    MeetingConfig,
)
from slotproof_oracle.families.meeting.teams import Teams

_WEIGHT_UNITS = 10_000
# A weight is drawn in this many steps for each unit of `weight_range`.
_WEIGHT_STEPS = 10_000
_SHORTEST_SEARCH_HOURS = 4
_FIRST_NAMES = (
    *("Ada", "Bao", "Carmen", "Dev", "Elif", "Farid", "Greta", "Hana", "Imani", "Jonas"),
    *("Kofi", "Lena", "Mateo", "Noor", "Oskar", "Priya", "Quinn", "Rafa", "Sora", "Tariq"),
)
_ROOM_NAMES = ("Alder", "Birch", "Cedar", "Hazel", "Larch", "Rowan")


class Blocks:
    """Busy blocks, indexed by attempt, owner and block. Each lies within one UTC day."""

    def __init__(
        self,
        batch: "Attempts",
        name: str,
        owners: int,
        counts: tuple[int, int],
        lengths: tuple[int, int],
    ) -> None:
        rng, shape = batch.rng, (owners, counts[1])
        earliest = np.maximum(0, SLOTS_PER_HOUR * (batch.search_start - 3))
        latest = np.minimum(SLOTS_PER_DAY - 1, SLOTS_PER_HOUR * (batch.search_end + 1))
        self.count = rng.integers(f"{name} count", counts, owners)
        self.day = rng.integers(f"{name} day", (0, batch.days[:, None, None] - 1), *shape)
        self.begin = rng.integers(
            f"{name} start", (earliest[:, None, None], latest[:, None, None]), *shape
        )
        length = rng.integers(f"{name} length", lengths, *shape)
        self.end = np.minimum(SLOTS_PER_DAY, self.begin + length)

    def row(self, row: int) -> list[list[tuple[int, int]]]:
        midnight = SLOTS_PER_DAY * self.day[row]
        begins, ends = (midnight + self.begin[row]).tolist(), (midnight + self.end[row]).tolist()
        return [
            merge_blocks(zip(begins[owner][:count], ends[owner][:count], strict=True))
            for owner, count in enumerate(self.count[row].tolist())
        ]


class Attempts:
    """Arrays have a row for each attempt, padded to the most people and rooms that one can have."""

    def __init__(self, config: MeetingConfig, rng: KeyedBatchRng) -> None:
        self.config = config
        self.rng = rng
        self._draw_search()
        self._draw_roles()
        self._draw_preferences()
        self._draw_calendars()

    def teams(self) -> Teams:
        by_person = (
            *(self.offset, self.weight, self.preferred_day),
            *(self.preferred_start, self.preferred_end),
            *(self.early, self.late, self.wrong_day, self.back_to_back, self.absence),
            *(self.required, self.invited),
        )
        return Teams._make((*(each.T.copy() for each in by_person), self.days, self.length))

    def task_fields(self, row: int) -> dict[str, Any]:
        """The fields of a MeetingTask that were drawn."""
        rng = self.rng.row(row)
        (names,) = rng.permutation("names", len(_FIRST_NAMES)).tolist()
        (room_names,) = rng.permutation("room names", len(_ROOM_NAMES)).tolist()
        bounded = self.has_hard_bounds[row]
        columns = {
            "timezone_offset_hours": self.offset[row].tolist(),
            "required": self.required[row].tolist(),
            "weight": self.weight[row].tolist(),
            "busy_blocks": self.busy.row(row),
            "preferred_day": self.preferred_day[row].tolist(),
            "preferred_start_hour": self.preferred_start[row].tolist(),
            "preferred_end_hour": self.preferred_end[row].tolist(),
            "hard_start_hour": np.where(bounded, self.hard_start[row], np.array(None)).tolist(),
            "hard_end_hour": np.where(bounded, self.hard_end[row], np.array(None)).tolist(),
            "early_penalty_per_hour": self.early[row].tolist(),
            "late_penalty_per_hour": self.late[row].tolist(),
            "day_penalty_per_day": self.wrong_day[row].tolist(),
            "back_to_back_penalty": self.back_to_back[row].tolist(),
            "optional_absence_penalty": self.absence[row].tolist(),
        }
        taken = self.taken.row(row)
        return {
            "num_days": int(self.days[row]),
            "search_start_hour": int(self.search_start[row]),
            "search_end_hour": int(self.search_end[row]),
            "meeting_duration_slots": int(self.length[row]),
            "attendees": [
                {
                    "attendee_id": f"attendee_{number + 1}",
                    "display_name": _FIRST_NAMES[names[number % len(names)]],
                    **{field: values[number] for field, values in columns.items()},
                }
                for number in range(self.people[row])
            ],
            "rooms": [
                {
                    "room_id": f"room_{number + 1}",
                    "display_name": _ROOM_NAMES[room_names[number % len(room_names)]],
                    "unavailable_blocks": taken[number],
                }
                for number in range(self.rooms[row])
            ],
        }

    def _draw_search(self) -> None:
        config, rng = self.config, self.rng
        self.days = rng.integers("days", config.window_days_range)
        self.search_start = rng.integers("search start", config.search_start_hour_range)
        self.search_end: Ints = np.maximum(
            rng.integers("search end", config.search_end_hour_range),
            self.search_start + _SHORTEST_SEARCH_HOURS,
        )
        choices = np.array(config.meeting_duration_choices)
        length = choices[rng.integers("duration", (0, len(choices) - 1))]
        span = SLOTS_PER_HOUR * (self.search_end - self.search_start)
        self.length: Ints = np.minimum(length, span - 1)

    def _draw_roles(self) -> None:
        config, rng, most = self.config, self.rng, self.config.attendee_count_range[1]
        self.people = rng.integers("attendees", config.attendee_count_range)
        self.invited = invited = np.arange(most) < self.people[:, None]

        # Rounding the running total, not each share, makes the short weights add up to exactly 1.
        lightest, heaviest = (_WEIGHT_STEPS * bound for bound in config.weight_range)
        drawn = lightest + ((heaviest - lightest + 1) * self._share("weight")).astype(np.int64)
        running = np.cumsum(drawn * invited, axis=1)
        total = running[:, -1:]
        units = (running * _WEIGHT_UNITS + total // 2) // total
        self.weight: Floats = np.diff(units, axis=1, prepend=0) / _WEIGHT_UNITS

        wanted = np.rint(rng.uniform("required", config.required_fraction_range) * self.people)
        count = np.maximum(1, np.minimum(wanted, self.people - 1))
        self.required = self._ranks("who is required") < count[:, None]

    def _draw_preferences(self) -> None:
        config, rng, most = self.config, self.rng, self.config.attendee_count_range[1]
        team_offset = rng.integers("team offset", config.team_offset_range, 1)
        self.offset: Ints = team_offset + rng.integers("offset", config.timezone_offset_range, most)

        peak_day, peak_shift = self._draw_peaks()
        last_day, spread = self.days[:, None] - 1, config.preferred_day_spread
        near_it = np.maximum(0, peak_day - spread), np.minimum(last_day, peak_day + spread)
        self.preferred_day = rng.integers("preferred day", near_it, most)

        width = _hours(rng.uniform("preferred width", config.preferred_window_hours_range, most))
        midpoint = peak_shift + rng.uniform(
            "preferred midpoint", config.preferred_midpoint_range, most
        )
        self.preferred_start = _hours(np.maximum(5, midpoint - width / 2))
        self.preferred_end = _hours(np.minimum(22.5, self.preferred_start + width))

        self.has_hard_bounds = rng.random("has hard bounds", most) < config.hard_time_probability
        tolerance = _hours(rng.uniform("tolerance", config.hard_time_tolerance_hours_range, most))
        self.hard_start = _hours(np.maximum(0, self.preferred_start - tolerance))
        self.hard_end = _hours(np.minimum(24, self.preferred_end + tolerance))

        def penalty(name: str, bounds: tuple[float, float]) -> Floats:
            drawn = bounds[0] + (bounds[1] - bounds[0]) * self._share(name)
            return np.round(drawn, PENALTY_DECIMALS)

        self.early = penalty("early", config.early_penalty_range)
        self.late = penalty("late", config.late_penalty_range)
        self.wrong_day = penalty("wrong day", config.day_penalty_range)
        self.back_to_back = penalty("back to back", config.back_to_back_penalty_range)
        self.absence = penalty("absence", config.optional_absence_penalty_range)

    def _draw_peaks(self) -> tuple[Ints, Floats]:
        """The day of each person's peak, and its shift in hours. No peak is drawn to be best."""
        config, rng, most = self.config, self.rng, self.config.peak_count_range[1]
        days = self.days[:, None]
        first_day = rng.integers("team day", (0, days - 1), 1)
        count = rng.integers("peaks", config.peak_count_range, 1)
        peak = self._ranks("peak") % count
        shifts = rng.uniform(
            "peak shift", (-config.peak_shift_hours, config.peak_shift_hours), most
        )
        # They are spaced evenly from a random day, wrapping round, so that no day is favoured.
        day = ((first_day + peak * days // count) % days).astype(np.int64)
        return day, np.take_along_axis(shifts, peak, axis=1)

    def _ranks(self, name: str) -> Ints:
        """Each person's place in a shuffle of those who are invited."""
        sort_keys = np.where(self.invited, self.rng.random(name, self.invited.shape[1]), 2.0)
        return sort_keys.argsort(axis=1, kind="stable").argsort(axis=1, kind="stable")

    def _share(self, name: str) -> Floats:
        """For each person, uniform over the two ends of [0, 1) that `extremes_share` leaves."""
        drawn, end = self.rng.random(name, self.invited.shape[1]), self.config.extremes_share
        return 2 * end * drawn + (1 - 2 * end) * (drawn >= 0.5)

    def _draw_calendars(self) -> None:
        config = self.config
        self.rooms = self.rng.integers("rooms", config.room_count_range)
        self.busy = Blocks(
            self,
            "busy",
            config.attendee_count_range[1],
            config.busy_blocks_per_attendee_range,
            config.busy_block_length_range,
        )
        self.taken = Blocks(
            self,
            "taken",
            config.room_count_range[1],
            config.room_unavailable_blocks_range,
            config.room_unavailable_block_length_range,
        )


def _hours(values: Floats) -> Floats:
    return np.round(values, HOUR_DECIMALS)
