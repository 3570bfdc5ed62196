"""Formulates a problem as time-indexed set packing: the binary columns, and the rows over them.

A meeting column holds a meeting in one slot and one room. A person column brings one guest, or one
member of a pool, to one slot.

People, rooms and lags are all unary resources, on which the intervals of two chosen columns may not
overlap. For a precedence, the first meeting occupies all time up to the end of the lag, and the
second all time from its start.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from slotproof_oracle.families.agenda.solver.deadline import Check, checked, unlimited
from slotproof_oracle.families.agenda.solver.grid import Ints, Mask
from slotproof_oracle.families.agenda.solver.problem import (
    NO_ROOM,
    Assignment,
    DailyLimit,
    Problem,
    Resource,
    Schedule,
)
from slotproof_oracle.families.agenda.solver.rows import Rows, expand

NOBODY = -1
NO_POOL = -1
# The coefficient of each column in a row.
Terms: TypeAlias = dict[int, int]


class Columns(NamedTuple):
    """They are in order of meeting, with each one's meeting columns before its person columns."""

    meeting: Ints
    # Slots are numbered through all of the meetings.
    slot: Ints
    start: Ints
    room: Ints
    seats: Ints
    person: Ints
    # This is the place of the person's pool among the meeting's, and how many that pool needs.
    pool: Ints
    needed: Ints
    profit: Ints

    @property
    def is_meeting(self) -> Mask:
        is_meeting: Mask = self.person == NOBODY
        return is_meeting

    @property
    def is_guest(self) -> Mask:
        is_guest: Mask = (self.person != NOBODY) & (self.pool == NO_POOL)
        return is_guest


class LimitRow(NamedTuple):
    """At most `most` of these columns are chosen. They bring one person on one day."""

    columns: Ints
    most: int


class Intervals(NamedTuple):
    """What the columns occupy, on one axis that lays the resources' horizons end to end."""

    column: Ints
    start: Ints
    end: Ints


class _Usage(NamedTuple):
    """These columns occupy a resource from `before` steps before their start to `after` after."""

    columns: range
    before: int
    after: int


@dataclass(frozen=True)
class Packing:
    # For each meeting, this has how many each of its pools needs.
    needs: Sequence[Sequence[int]]
    columns: Columns
    intervals: Intervals
    days: Sequence[LimitRow]

    def __len__(self) -> int:
        return len(self.columns.meeting)

    def restrict(self, keep: Mask) -> "Packing":
        renumbered = keep.cumsum() - 1
        column, start, end = (array[keep[self.intervals.column]] for array in self.intervals)
        return Packing(
            self.needs,
            Columns(*(array[keep] for array in self.columns)),
            Intervals(renumbered[column], start, end),
            [LimitRow(renumbered[row[keep[row]]], most) for row, most in self.days],
        )

    def schedule_of(self, chosen: Mask) -> Schedule:
        schedule: Schedule = []
        table = (self.columns.start, self.columns.room, self.columns.person, self.columns.pool)
        for start, room, person, pool in np.stack([each[chosen] for each in table], 1).tolist():
            if person == NOBODY:
                schedule.append(Assignment(start, room))
            elif pool == NO_POOL:
                schedule[-1] = schedule[-1]._replace(guests=(*schedule[-1].guests, person))
            else:
                schedule[-1] = schedule[-1]._replace(chosen=(*schedule[-1].chosen, person))
        return schedule

    def columns_of(self, schedule: Schedule) -> Mask:
        columns, meeting = self.columns, self.columns.meeting
        starts, rooms = np.array([assignment[:2] for assignment in schedule]).T
        chosen: Mask = columns.is_meeting & (columns.start == starts[meeting])
        chosen &= columns.room == rooms[meeting]
        in_slot = np.isin(columns.slot, columns.slot[chosen]) & ~columns.is_meeting
        for column in np.flatnonzero(in_slot).tolist():
            assigned = schedule[meeting[column]]
            chosen[column] = columns.person[column] in (*assigned.guests, *assigned.chosen)
        return chosen

    def assignment_rows(self) -> list[list[int]]:
        """Each meeting's meeting columns, of which exactly one is chosen."""
        held = np.flatnonzero(self.columns.is_meeting)
        edges = self.columns.meeting[held].searchsorted(np.arange(len(self.needs) + 1)).tolist()
        return [held[first:end].tolist() for first, end in pairwise(edges)]

    def linking_rows(self) -> Iterator[tuple[int, list[int]]]:
        """Each person column that needs such a row, and the meeting columns that can bring it."""
        for guests, seats in self._guest_lists:
            yield from ((guest, list(seats)) for guest in guests)
        for members, held, needed in self._pool_lists:
            # The row of a pool that needs one person already implies these.
            if needed > 1:
                yield from ((member, held) for member in members)

    def pool_rows(self) -> Iterator[Terms]:
        """For each pool and slot, those chosen less those needed, which is exactly 0."""
        for members, held, needed in self._pool_lists:
            yield dict.fromkeys(held, -needed) | dict.fromkeys(members, 1)

    def limit_rows(self) -> list[LimitRow]:
        """Those of the days on which the person could be at too many meetings."""
        meeting = self.columns.meeting
        return [row for row in self.days if len(set(meeting[row.columns].tolist())) > row.most]

    def capacity_rows(self) -> Iterator[Terms]:
        """Guests less seats, which is at most 0. Rows that the linking rows imply are left out."""
        for guests, seats in self._guest_lists:
            if any(count < len(guests) for count in seats.values()):
                offered = {column: -min(count, len(guests)) for column, count in seats.items()}
                yield offered | dict.fromkeys(guests, 1)

    def clique_rows(self, check: Check = unlimited) -> list[tuple[int, ...]]:
        """The same as `cliques`, with each listed once."""
        cliques = self.cliques(check)
        entries, firsts = tuple(cliques.column.tolist()), cliques.first_entry.tolist()
        spans = checked(pairwise([*firsts, len(entries)]), check)
        return list(dict.fromkeys([entries[first:end] for first, end in spans]))

    def cliques(self, check: Check = unlimited) -> Rows:
        """The maximal cliques of the interval graph. At most one column of each is chosen."""
        check()
        column, start, end = self.intervals
        # A maximal clique lies at each start that is the last before some end.
        starts = np.sort(start)
        points = starts[starts.searchsorted(np.sort(end)) - 1]
        points = points[np.diff(points, prepend=-1) > 0]
        rows, source = expand(points.searchsorted(start), points.searchsorted(end))
        check()
        rows, members = np.divmod(np.sort(rows * len(self) + column[source]), len(self))
        edges = rows.searchsorted(np.arange(len(points) + 1))
        firsts, ends, meeting = edges[:-1], edges[1:], self.columns.meeting
        # An assignment row already covers a clique within one meeting.
        mixed = meeting[members[firsts]] != meeting[members[ends - 1]]
        sizes, members = (ends - firsts)[mixed], members[mixed[rows]]
        return Rows(np.ones_like(sizes), sizes, members, np.ones_like(members))

    @cached_property
    def _guest_lists(self) -> list[tuple[list[int], dict[int, int]]]:
        """For each slot with guests, their columns and each meeting column's seats."""
        columns = self.columns
        guests_at: defaultdict[int, list[int]] = defaultdict(list)
        seats_at: defaultdict[int, dict[int, int]] = defaultdict(dict)
        used = np.flatnonzero(columns.is_guest | (columns.seats > 0))
        table = (array[used].tolist() for array in (columns.slot, columns.seats))
        for column, slot, count in zip(used.tolist(), *table, strict=True):
            if count:
                seats_at[slot][column] = count
            else:
                guests_at[slot].append(column)
        return [(guests, seats_at[slot]) for slot, guests in guests_at.items()]

    @cached_property
    def _pool_lists(self) -> list[tuple[list[int], list[int], int]]:
        """For each pool and slot: the members' columns, the meeting columns and the need.

        A pool whose columns were all dropped is still listed, since it then rules out the slot.
        """
        columns = self.columns
        has_pools = np.array([bool(needs) for needs in self.needs], np.bool_)
        used = np.flatnonzero(has_pools[columns.meeting] & ~columns.is_guest)
        table = (array[used].tolist() for array in (columns.meeting, columns.slot, columns.pool))
        by_pool: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        meeting_of = {}
        for column, meeting, slot, pool in zip(used.tolist(), *table, strict=True):
            by_pool[slot, pool].append(column)
            meeting_of[slot] = meeting
        return [
            (by_pool[slot, pool], by_pool[slot, NO_POOL], needed)
            for slot, meeting in meeting_of.items()
            for pool, needed in enumerate(self.needs[meeting])
        ]


class _ColumnBuilder:
    def __init__(self, problem: Problem) -> None:
        self._meetings, self.count = problem.meetings, 0
        self._first_slot = np.cumsum([0, *(len(each.starts) for each in problem.meetings)])
        self._blocks: list[tuple[int, ...]] = []
        self._slots: list[Ints] = []
        self._profits: list[Ints] = []

    def add(
        self,
        meeting: int,
        free: Mask,
        profit: Ints,
        *,
        room: int = NO_ROOM,
        seats: int = 0,
        person: int = NOBODY,
        pool: int = NO_POOL,
        needed: int = 0,
    ) -> range:
        """Adds a column for each of the meeting's slots that is free."""
        slots = np.flatnonzero(free)
        self._blocks.append((meeting, room, seats, person, pool, needed))
        self._slots.append(self._first_slot[meeting] + slots)
        self._profits.append(profit[slots])
        self.count += len(slots)
        return range(self.count - len(slots), self.count)

    def columns(self) -> Columns:
        blocks = np.array(self._blocks, np.int64).reshape(-1, 6)
        meeting, room, seats, person, pool, needed = blocks.repeat(list(map(len, self._slots)), 0).T
        slot, profit, starts = (
            np.concatenate([np.empty(0, np.int64), *arrays])
            for arrays in (self._slots, self._profits, [each.starts for each in self._meetings])
        )
        return Columns(meeting, slot, starts[slot], room, seats, person, pool, needed, profit)


def formulate(problem: Problem) -> Packing:
    builder, held = _ColumnBuilder(problem), []
    usages: defaultdict[Resource, list[_Usage]] = defaultdict(list)
    for meeting, options in enumerate(problem.meetings):
        first = builder.count
        for room, seats, free in options.rooms:
            added = builder.add(meeting, free, options.profit, room=room, seats=seats)
            if room != NO_ROOM:
                usages["room", room].append(_Usage(added, 0, options.duration))
        held.append(range(first, builder.count))
        for person in options.required:
            usages["person", person].append(_Usage(held[meeting], 0, options.duration))
        for pool, (needed, people) in [(NO_POOL, (0, options.guests)), *enumerate(options.pools)]:
            for person, free, profit in people:
                added = builder.add(meeting, free, profit, person=person, pool=pool, needed=needed)
                usages["person", person].append(_Usage(added, 0, options.duration))
    for number, (first, second, forward, back) in enumerate(problem.lags):
        usages["lag", number] = [
            _Usage(held[first], problem.horizon if back is None else 0, forward),
            _Usage(held[second], 0, problem.horizon if back is None else back),
        ]

    columns = builder.columns()
    shared = list(dict.fromkeys(tuple(each) for each in usages.values() if len(each) > 1))
    days = [
        row
        for person, limit in problem.limits.items()
        for row in _days(usages["person", person], limit, columns.start)
    ]
    needs = [[pool.needed for pool in options.pools] for options in problem.meetings]
    return Packing(needs, columns, _intervals(shared, columns.start, problem.horizon), days)


def _days(usages: list[_Usage], limit: DailyLimit, start: Ints) -> Iterator[LimitRow]:
    """Groups the columns that bring a person by the local date of their start."""
    if len(usages) > limit.most:
        columns = np.concatenate([np.arange(u.columns.start, u.columns.stop) for u in usages])
        days = limit.days[start[columns]]
        yield from (LimitRow(columns[days == day], limit.most) for day in np.unique(days))


def _intervals(resources: list[tuple[_Usage, ...]], start: Ints, horizon: int) -> Intervals:
    flat = [
        (number * horizon, usage.columns.start, usage.columns.stop, usage.before, usage.after)
        for number, usages in enumerate(resources)
        for usage in usages
    ]
    origin, low, high, before, after = np.array(flat, np.int64).reshape(-1, 5).T
    column, usage = expand(low, high)
    begins = np.maximum(start[column] - before[usage], 0)
    ends = np.minimum(start[column] + after[usage], horizon)
    return Intervals(column, origin[usage] + begins, origin[usage] + ends)
