"""Defines an agenda in integers: each meeting's possible starts, and the profit of each.

Time is counted in steps of the task's grid. Two meetings that start on the grid overlap exactly
when the steps that they reach into do, so rounding a duration up to whole steps loses nothing.
A guest is an optional attendee, and a profit is a weighted utility scaled to an integer.

A slot is a start together with the rooms in which everyone's profit is the same. So a start has one
slot, or two where leaving the meeting's current room costs something.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from slotproof_oracle.families.agenda.solver.grid import Ints, Mask

NO_ROOM = -1
# A person, a room or a time lag, by its kind and number.
Resource: TypeAlias = tuple[str, int]


class PersonOption(NamedTuple):
    """A guest or a pool's member. The arrays have an entry for each of the meeting's slots."""

    person: int
    free: Mask
    profit: Ints

    def restrict(self, keep: Mask | Ints) -> Self:
        return self._replace(free=self.free[keep], profit=self.profit[keep])


class PoolOption(NamedTuple):
    """Exactly `needed` of the members are chosen. At least that many are free in each slot."""

    needed: int
    members: tuple[PersonOption, ...]

    def restrict(self, keep: Mask | Ints) -> Self:
        return self._replace(members=tuple(member.restrict(keep) for member in self.members))


class RoomOption(NamedTuple):
    """A room that holds all who must come, or NO_ROOM, and the seats it has for guests."""

    room: int
    seats: int
    free: Mask


class MeetingOptions(NamedTuple):
    """The ways to hold one meeting. `profit` is that of the required people in each slot."""

    duration: int
    required: tuple[int, ...]
    # This has the start of each slot, in order.
    starts: Ints
    profit: Ints
    guests: tuple[PersonOption, ...]
    rooms: tuple[RoomOption, ...]
    pools: tuple[PoolOption, ...] = ()
    # This is true if it has a current place that its own rules allow.
    can_stay: bool = False

    @classmethod
    def on_grid(
        cls,
        duration: int,
        required: tuple[int, ...],
        allowed: Mask,
        rooms: Sequence[RoomOption],
        pools: Sequence[PoolOption],
    ) -> Self:
        """A meeting with no profit or guests, from arrays that cover the whole grid."""
        allowed = allowed & np.any([room.free for room in rooms], 0)
        for needed, members in pools:
            allowed &= np.sum([member.free for member in members], 0) >= needed
        starts = np.arange(len(allowed))
        whole = cls(duration, required, starts, 0 * starts, (), tuple(rooms), tuple(pools))
        return whole.restrict(allowed)

    @property
    def members(self) -> list[PersonOption]:
        return [member for pool in self.pools for member in pool.members]

    def slot(self, start: int, room: int) -> int:
        """The number of the slot that has this start and this room."""
        first = int(self.starts.searchsorted(start))
        if first + 1 == len(self.starts) or self.starts.item(first + 1) != start:
            return first
        return first + (not next(each for each in self.rooms if each.room == room).free[first])

    def without_profits(self) -> Self:
        """Only what decides whether the meeting can be held, so with no guests either."""
        nothing = 0 * self.profit
        pools = tuple(
            PoolOption(needed, tuple(member._replace(profit=nothing) for member in members))
            for needed, members in self.pools
        )
        return self._replace(profit=nothing, guests=(), pools=pools)

    def restrict(self, keep: Mask | Ints) -> Self:
        return self._replace(
            starts=self.starts[keep],
            profit=self.profit[keep],
            guests=tuple(guest.restrict(keep) for guest in self.guests),
            rooms=tuple(RoomOption(r.room, r.seats, r.free[keep]) for r in self.rooms),
            pools=tuple(pool.restrict(keep) for pool in self.pools),
        )

    def resources(self) -> list[Resource]:
        """Every person and room that the meeting might take."""
        people = [*self.required, *(each.person for each in (*self.guests, *self.members))]
        rooms = [("room", option.room) for option in self.rooms if option.room != NO_ROOM]
        return [("person", person) for person in people] + rooms

    def upper_bounds(self) -> Ints:
        """The most that each slot earns, which it does if no other meeting is in the way."""
        profit = self.profit
        for needed, members in self.pools:
            profit = profit + np.sort([member.profit for member in members], 0)[-needed:].sum(0)
        if all(room.seats >= len(self.guests) for room in self.rooms):
            return sum((guest.profit for guest in self.guests), profit)
        seats = np.max([room.seats * room.free for room in self.rooms], 0)
        best_first = np.sort([guest.profit for guest in self.guests], 0)[::-1]
        seated = np.arange(len(self.guests))[:, None] < seats
        bounds: Ints = profit + (best_first * seated).sum(0)
        return bounds


class TimeLag(NamedTuple):
    """`second` starts at least `forward` steps after `first`, or else `back` steps before it.

    With no `back` it is a precedence, and otherwise a disjunction.
    """

    first: int
    second: int
    forward: int
    back: int | None


class DailyLimit(NamedTuple):
    """A person attends at most `most` meetings whose starts have the same entry in `days`."""

    most: int
    days: Ints


class Assignment(NamedTuple):
    """How one meeting is held, the guests who come, and who is chosen from its pools."""

    start: int
    room: int
    guests: tuple[int, ...] = ()
    chosen: tuple[int, ...] = ()


Schedule: TypeAlias = list[Assignment]


@dataclass(frozen=True)
class Problem:
    meetings: Sequence[MeetingOptions]
    lags: Sequence[TimeLag]
    # Every start is below this.
    horizon: int
    # These are by person.
    limits: Mapping[int, DailyLimit] = field(default_factory=dict)

    @property
    def has_starts(self) -> bool:
        return all(len(options.starts) for options in self.meetings)

    def objective(self, schedule: Schedule) -> int:
        total = 0
        for options, (start, room, guests, chosen) in zip(self.meetings, schedule, strict=True):
            at = options.slot(start, room)
            total += options.profit.item(at)
            if guests:
                total += sum(g.profit.item(at) for g in options.guests if g.person in guests)
            if chosen:
                total += sum(m.profit.item(at) for m in options.members if m.person in chosen)
        return total

    def subproblem(self, meetings: Sequence[int]) -> Self:
        """Only these meetings, numbered in this order, with the lags among them."""
        lags = renumbered(self.lags, meetings)
        return replace(self, meetings=[self.meetings[old] for old in meetings], lags=lags)

    def propagate_precedences(self) -> Self:
        """Drops the starts that leave no time for a meeting's predecessors or successors."""
        meetings = list(self.meetings)
        precedences = [lag for lag in self.lags if lag.back is None]
        graph: TopologicalSorter[int] = TopologicalSorter()
        for lag in precedences:
            graph.add(lag.second, lag.first)
        try:
            rank = {meeting: place for place, meeting in enumerate(graph.static_order())}
        except CycleError as cycle:
            # A meeting on a cycle would have to follow itself, so it has no start.
            on_cycle = cycle.args[1][0]
            meetings[on_cycle] = meetings[on_cycle].restrict(meetings[on_cycle].starts < 0)
            return replace(self, meetings=meetings)
        precedences.sort(key=lambda lag: rank[lag.first])
        # Only the ends move, so a meeting's arrays are cut once however many lags it has.
        kept = {meeting: meetings[meeting].starts for meeting in rank}
        for first, second, forward, _ in precedences:
            earliest = kept[first][0] + forward if len(kept[first]) else self.horizon
            kept[second] = kept[second][kept[second].searchsorted(earliest) :]
        for first, second, forward, _ in reversed(precedences):
            latest = kept[second][-1] - forward if len(kept[second]) else -1
            kept[first] = kept[first][: kept[first].searchsorted(latest, "right")]
        for number, starts in kept.items():
            options = meetings[number]
            first = int(options.starts.searchsorted(starts[0])) if len(starts) else 0
            meetings[number] = options.restrict(first + np.arange(len(starts)))
        return replace(self, meetings=meetings)


def renumbered(lags: Sequence[TimeLag], meetings: Sequence[int]) -> list[TimeLag]:
    """The lags among these meetings, with each meeting numbered by its place in the list."""
    new = {old: place for place, old in enumerate(meetings)}
    among = (lag for lag in lags if lag.first in new and lag.second in new)
    return [lag._replace(first=new[lag.first], second=new[lag.second]) for lag in among]
