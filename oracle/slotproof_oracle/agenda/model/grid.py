"""Calendars as arrays, with an entry for each start on the task's grid."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from slotproof._models.agenda import AgendaMeeting, AgendaTask, LocalHours, Person, TimeRange
from slotproof._zones import zone_named

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

_DAY = 86_400
_EPOCH = date(1970, 1, 1)
# Bump penalties are summed as integers, since a running total of floats would drift. As many as
# a task may have still fit in 64 bits, and their rounding adds up to 1e-8 at most.
_BUMP_UNITS = 10**13


class Grid:
    """Instants are seconds since 1970, days are days since then, and lengths are in seconds."""

    def __init__(self, task: AgendaTask) -> None:
        self.origin = int(task.start_time.timestamp())
        self.end = int(task.end_time.timestamp())
        self.step = 60 * task.step_minutes
        self.instants: Ints = np.arange(self.origin, self.end + 1, self.step)
        # Every local day on which a shift or a meeting that matters can start.
        self.days = range(self.origin // _DAY - 2, self.end // _DAY + 3)
        self._local_days: dict[str, Ints] = {}
        self._wall_clocks: dict[tuple[str, int], Ints] = {}

    def steps(self, minutes: int) -> int:
        """The distance from a start to the first one that is at least this much later."""
        return -(-60 * minutes // self.step)

    def time_of(self, start: int) -> datetime:
        return datetime.fromtimestamp(self.origin + start * self.step, UTC)

    def starting_from(self, earliest: datetime) -> Mask:
        return self.instants >= int(earliest.timestamp())

    def ending_by(self, latest: datetime, length: int) -> Mask:
        return self.instants <= int(latest.timestamp()) - length

    def local_days(self, zone_name: str) -> Ints:
        """The local day of each start."""
        if zone_name not in self._local_days:
            self._local_days[zone_name] = (self.instants + self._offsets(zone_name)) // _DAY
        return self._local_days[zone_name]

    def daily(self, zone_name: str, hours: LocalHours) -> tuple[Ints, Ints]:
        """When the hours open and close, for each of `days`."""
        opens, closes = (60 * int(at[:2]) + int(at[3:]) for at in (hours.start, hours.end))
        if closes <= opens:
            closes += 24 * 60
        return self._wall_clock(zone_name, opens), self._wall_clock(zone_name, closes)

    def _wall_clock(self, zone_name: str, minutes: int) -> Ints:
        key = zone_name, minutes
        if key not in self._wall_clocks:
            # Adding to an aware datetime moves its wall clock, and leaves it before any change.
            first = datetime(1970, 1, 1, tzinfo=zone_named(zone_name)) + timedelta(minutes=minutes)
            instants = [int((first + timedelta(day)).timestamp()) for day in self.days]
            self._wall_clocks[key] = np.array(instants)
        return self._wall_clocks[key]

    def _offsets(self, zone_name: str) -> Ints:
        zone = zone_named(zone_name)

        def offset(start: int) -> int:
            local = datetime.fromtimestamp(self.origin + start * self.step, zone)
            return int((local.utcoffset() or timedelta()).total_seconds())

        # No zone changes its clocks and changes them back within a day.
        count = len(self.instants)
        samples = [*range(0, count, max(1, _DAY // self.step)), count]
        offsets = np.empty(count, np.int64)
        for (first, before), (last, after) in pairwise((at, offset(at)) for at in samples):
            steady = before == after
            offsets[first:last] = before if steady else [offset(at) for at in range(first, last)]
        return offsets


class Ranges:
    """Ranges of time, each with an amount."""

    def __init__(self, ranges: Sequence[TimeRange], amounts: Sequence[int] | None = None) -> None:
        starts = np.array([each.start_time.timestamp() for each in ranges], np.int64)
        ends = np.array([each.end_time.timestamp() for each in ranges], np.int64)
        by_start, by_end = starts.argsort(), ends.argsort()
        self.starts, self.ends = starts[by_start], ends[by_end]
        self._begun = self._over = np.arange(len(ranges) + 1)
        if amounts:
            self._begun = np.append(0, np.array(amounts)[by_start].cumsum())
            self._over = np.append(0, np.array(amounts)[by_end].cumsum())

    def overlapped(self, instants: Ints, length: int) -> Ints:
        """For each start, the total amount, or else the count, of the ranges overlapped."""
        begun = self._begun[self.starts.searchsorted(instants + length)]
        return begun - self._over[self.ends.searchsorted(instants, "right")]


class Availability:
    """One person's rules and preferences."""

    def __init__(self, grid: Grid, person: Person) -> None:
        self._grid, self._person = grid, person
        bumps = [(b, b.bump_penalty) for b in person.busy if b.bump_penalty is not None]
        self._fixed = Ranges([busy for busy in person.busy if busy.bump_penalty is None])
        # A penalty of 1 already takes all of the utility.
        self._bumpable = Ranges(
            [busy for busy, _ in bumps], [round(min(1, cost) * _BUMP_UNITS) for _, cost in bumps]
        )
        self._shift_left = self._time_left_in_shift()

    def in_hours(self, length: int) -> Mask:
        return self._shift_left >= length

    def free(self, length: int) -> Mask:
        clear: Mask = self._fixed.overlapped(self._grid.instants, length) == 0
        return self.in_hours(length) & clear

    def utility(self, meeting: AgendaMeeting, starts: Ints) -> Floats:
        """Of attending at each of these starts, if the person is free then."""
        grid, person, length = self._grid, self._person, 60 * meeting.duration_minutes
        begins, days = grid.instants[starts], grid.local_days(person.time_zone)[starts]
        loss = self._bumpable.overlapped(begins, length) / _BUMP_UNITS
        if person.back_to_back_penalty:
            loss += person.back_to_back_penalty * self._touching(length)[starts]
        if person.preferred_hours is not None:
            opens, closes = grid.daily(person.time_zone, person.preferred_hours)
            today = days - grid.days.start
            loss += np.maximum(opens[today] - begins, 0) * (person.early_penalty_per_hour / 3600)
            overrun = begins + length - closes[today]
            loss += np.maximum(overrun, 0) * (person.late_penalty_per_hour / 3600)
        if meeting.preferred_date is not None:
            loss += abs(days - (meeting.preferred_date - _EPOCH).days) * meeting.day_penalty_per_day
        return np.maximum(1 - loss, 0)

    def _touching(self, length: int) -> Mask:
        grid, fixed, bumpable = self._grid, self._fixed, self._bumpable
        edges = (fixed.ends, bumpable.ends, fixed.starts - length, bumpable.starts - length)
        starts, off_grid = np.divmod(np.concatenate(edges) - grid.origin, grid.step)
        touching = np.zeros(len(grid.instants), np.bool_)
        touching[starts[(off_grid == 0) & (starts >= 0) & (starts < len(touching))]] = True
        return touching

    def _time_left_in_shift(self) -> Ints:
        """For each start, how long the person goes on working without a break."""
        grid, person = self._grid, self._person
        if not person.working_hours:
            return grid.end - grid.instants
        shifts = []
        for hours in person.working_hours:
            opens, closes = grid.daily(person.time_zone, hours)
            shifts += [
                (start, end)
                for day, start, end in zip(grid.days, opens.tolist(), closes.tolist(), strict=True)
                # Day 0 was a Thursday.
                if start < end and (not hours.weekdays or (day + 3) % 7 + 1 in hours.weekdays)
            ]
        starts, ends = [-(2**62)], [-(2**62)]
        for start, end in sorted(shifts):
            if start > ends[-1]:
                starts.append(start)
                ends.append(end)
            ends[-1] = max(ends[-1], end)
        current = np.array(starts).searchsorted(grid.instants, "right") - 1
        left: Ints = np.array(ends)[current] - grid.instants
        return left
