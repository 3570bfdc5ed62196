"""Separates clique cuts: sets of pairwise conflicting columns whose LP values add up to over 1.

A person's own row misses a triangle such as Ana with Bo, Bo with Cy and Cy with Ana. The LP can
hold half of each at one time, though at most one fits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from slotproof_oracle.families.agenda.solver.deadline import Check
from slotproof_oracle.families.agenda.solver.grid import Floats, Ints, Mask
from slotproof_oracle.families.agenda.solver.packing import NOBODY, Columns
from slotproof_oracle.families.agenda.solver.problem import NO_ROOM, Problem
from slotproof_oracle.families.agenda.solver.rows import Rows

_MIN_VIOLATION = 0.02
# These bound the search for one clique, and the columns that lifting adds to it.
_MAX_SEARCH_STEPS = 50
_MAX_LIFTED_COLUMNS = 150


class ConflictGraph:
    """Two columns are adjacent if no schedule has both. Edges are worked out on demand.

    Vertex n is the column `order[n]`, and a set of vertices is a bitset.
    """

    def __init__(self, problem: Problem, columns: Columns, order: Ints) -> None:
        self._meetings, self.order = problem.meetings, order
        self._columns = columns = Columns(*(array[order] for array in columns))
        self._neighbours: dict[int, int] = {}
        # For each meeting: another, which cannot start from `low` up to `high` steps after it.
        self._lags: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for first, second, forward, back in problem.lags:
            self._lags[first].append((second, 1 - (back or problem.horizon), forward))
            self._lags[second].append((first, 1 - forward, back or problem.horizon))
        requires: defaultdict[int, Mask] = defaultdict(
            lambda: np.zeros(len(problem.meetings), bool)
        )
        for meeting, options in enumerate(problem.meetings):
            for person in options.required:
                requires[person][meeting] = True
        durations = np.array([options.duration for options in problem.meetings])
        ends = columns.start + durations[columns.meeting]
        self._starting_before = _bitsets(lambda step: columns.start < step)
        self._ending_after = _bitsets(lambda step: ends > step)
        self._of_meeting = _bitsets(lambda meeting: columns.meeting == meeting)
        self._in_room = _bitsets(lambda room: columns.room == room)
        self._with_person = _bitsets(lambda n: requires[n][columns.meeting] | (columns.person == n))
        self._in_slot = _bitsets(lambda slot: columns.slot == slot)
        self._person_columns = _bitset(~columns.is_meeting)

    def neighbours(self, vertex: int) -> int:
        if vertex not in self._neighbours:
            self._neighbours[vertex] = self._find_neighbours(vertex)
        return self._neighbours[vertex]

    def _find_neighbours(self, vertex: int) -> int:
        columns = self._columns
        meeting, start = columns.meeting.item(vertex), columns.start.item(vertex)
        room, person = columns.room.item(vertex), columns.person.item(vertex)
        options, own = self._meetings[meeting], self._of_meeting(meeting)
        sharing = 0 if room == NO_ROOM else self._in_room(room)
        for each in options.required if person == NOBODY else (*options.required, person):
            sharing |= self._with_person(each)
        found = (
            sharing & self._starting_before(start + options.duration) & self._ending_after(start)
        )
        for other, low, high in self._lags[meeting]:
            too_close = self._starting_before(start + high) ^ self._starting_before(start + low)
            found |= self._of_meeting(other) & too_close
        # In its own meeting, a column goes only with its slot, and a room with no other room.
        compatible = self._in_slot(columns.slot.item(vertex))
        if person == NOBODY:
            compatible &= self._person_columns | 1 << vertex
        return (found | own) ^ compatible


class CliqueSeparator:
    def __init__(self, problem: Problem, columns: Columns, reduced_costs: Ints) -> None:
        self._problem, self._columns = problem, columns
        # Lifting takes the lowest vertex first, so that one is the likeliest to enter the LP.
        self._graph = ConflictGraph(problem, columns, np.argsort(reduced_costs, kind="stable"))
        self._vertex_of = np.argsort(self._graph.order)

    def separate(self, lp_values: Floats, fractional: Mask, check: Check) -> Rows:
        """Seeks the heaviest clique that each fractional column leads, and lifts it if violated."""
        order = np.flatnonzero(fractional)
        if not len(order):
            return Rows.of_sums([])
        order = order[np.argsort(-lp_values[order], kind="stable")]
        graph, weights = (
            ConflictGraph(self._problem, self._columns, order),
            lp_values[order].tolist(),
        )
        cuts = []
        for leader in range(len(order)):
            if clique := _heaviest_violated_clique(graph, weights, leader):
                check()
                cuts.append(self._lift(order[clique]))
        return Rows.of_sums(list(dict.fromkeys(cuts)))

    def _lift(self, clique: Ints) -> tuple[int, ...]:
        members, candidates = self._vertex_of[clique].tolist(), -1
        for vertex in members:
            candidates &= self._graph.neighbours(vertex)
        while candidates and len(members) < len(clique) + _MAX_LIFTED_COLUMNS:
            members.append(next(_members(candidates)))
            candidates &= self._graph.neighbours(members[-1])
        return tuple(sorted(self._graph.order[members].tolist()))


def _heaviest_violated_clique(graph: ConflictGraph, weights: list[float], leader: int) -> list[int]:
    """Branch and bound over the vertices after the leader. Its first descent is the greedy one."""
    best: list[int] = []
    best_weight = 1 + _MIN_VIOLATION
    stack = [([leader], weights[leader], graph.neighbours(leader) >> leader << leader)]
    for _ in range(_MAX_SEARCH_STEPS):
        if not stack:
            break
        clique, weight, candidates = stack.pop()
        if weight + sum(weights[vertex] for vertex in _members(candidates)) <= best_weight:
            continue
        while candidates:
            vertex = next(_members(candidates))
            stack.append((clique, weight, candidates ^ 1 << vertex))
            clique, weight = [*clique, vertex], weight + weights[vertex]
            candidates &= graph.neighbours(vertex)
        if weight > best_weight:
            best, best_weight = clique, weight
    return best


def _bitset(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little"), "little")


def _bitsets(mask_of: Callable[[int], Mask]) -> Callable[[int], int]:
    return cache(lambda key: _bitset(mask_of(key)))


def _members(bitset: int) -> Iterator[int]:
    while bitset:
        lowest = bitset & -bitset
        yield lowest.bit_length() - 1
        bitset ^= lowest
