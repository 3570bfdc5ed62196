"""Finds the cliques and daily limits that an LP solution violates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache, cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from slotproof.checker import AgendaRules, Cell, Json, Option, Term

# These are the options of each meeting of a part.
Options: TypeAlias = list[list[Option]]
# This says how far each cell holds in an LP solution, and leaves out those that do not at all.
Masses: TypeAlias = dict[int, float]
_Resource: TypeAlias = tuple[str, ...]

_MIN_VIOLATION = 0.01
_MAX_SEEDS = 1_000
_NEVER = 2**30


class Cut(NamedTuple):
    """At most `limit` of these cells hold. A daily limit also has its person and date."""

    cells: tuple[int, ...]
    limit: int = 1
    daily: tuple[str, date] | None = None


class CellGraph:
    """Numbers the cells of some options. Two are adjacent if no schedule has both."""

    def __init__(self, rules: AgendaRules, options: Options) -> None:
        self._rules = rules
        found = dict.fromkeys(cell for each in options for o in each for cell in _cells_in(o))
        # A cell with no room or person holds most often, so lifting tries those first.
        self.cells = sorted(found, key=lambda cell: (cell[2] is not None, cell[3] is not None))
        self.numbers = {cell: number for number, cell in enumerate(self.cells)}
        # A block is the cells that differ only in their step.
        blocks: dict[tuple[str, str | None, str | None], int] = {}
        keys = ((name, room, person) for name, _, room, person in self.cells)
        self._block = np.array([blocks.setdefault(key, len(blocks)) for key in keys])
        self._step = np.array([cell[1] for cell in self.cells], np.int32)
        self._blocks = [Term(name, 0, 0, room, person) for name, room, person in blocks]
        self._lengths = [self._in_steps(rules.meetings[name].length) for name, _, _ in blocks]
        self._takes = list(map(self._own_resources, self._blocks))
        self._users = _by_resource(self._takes)
        self._same_meeting, self._lag = self._tabulate_lags()
        self._ordered = [
            (blocks[a, None, None], blocks[b, None, None])
            for (b, a), pause in rules.pauses.items()
            if pause is None and (a, None, None) in blocks and (b, None, None) in blocks
        ]
        self._neighbours = cache(lambda cell: bitsets(self._adjacency([cell], slice(None)))[0])

    def separate(self, masses: Masses, live: int) -> list[Cut]:
        """The violated cuts that were found. Cliques are extended with the cells of a bitset."""
        self._rules.work.spend(50 * len(masses))
        exact = (*self._overloads(masses), *self._precedences(masses))
        seeds = [tuple(cell for cell in seed if live >> cell & 1) for seed in exact]
        seeds += self._greedy_cliques(masses)
        cuts = [self._lift(seed, live) for seed in dict.fromkeys(seeds)]
        cuts += (cut for cut in self._days if load(cut.cells, masses) > cut.limit + _MIN_VIOLATION)
        return list(dict.fromkeys(cuts))

    def too_soon(self, options: Options) -> Cut | None:
        """A clique that rules out starts which come too soon after an earlier meeting's first."""
        first = {each[0].cells[0][0]: min(o.cells[0][1] for o in each) for each in options}
        pairs = (
            (first[self._blocks[a].meeting], a, b, first[self._blocks[b].meeting])
            for a, b in self._ordered
        )
        for step, a, b, next_step in sorted(pairs):
            if next_step < step + self._lag.item(a, b):
                return Cut(tuple(self._out_of_order(a, b, step)))
        return None

    def degree(self, name: str) -> int:
        """About how many cells a start of this meeting rules out."""
        return int(self._lag[self._blocks.index(Term(name, 0, 0))].clip(0, 100).sum())

    def as_json(self, cut: Cut) -> Json:
        if cut.daily:
            return {"person_id": cut.daily[0], "date": cut.daily[1].isoformat()}
        return {"clique": self.terms(cut.cells)}

    def terms(self, numbers: Iterable[int]) -> list[Json]:
        """Joins cells at consecutive steps into terms, as a certificate lists them."""
        terms: list[Term] = []
        for number in sorted(numbers, key=lambda n: (self._block.item(n), self._step.item(n))):
            name, step, room, person = self.cells[number]
            joins = terms and terms[-1] == (name, terms[-1].first, step - 1, room, person)
            terms.append(Term(name, terms.pop().first if joins else step, step, room, person))
        return [list(term[: 5 if term.person else 4 if term.room else 3]) for term in terms]

    def _in_steps(self, seconds: int) -> int:
        return -(-seconds // self._rules.grid.seconds)

    def _own_resources(self, block: Term) -> list[_Resource]:
        """The required people count with the start's own cell, so that nobody counts twice."""
        if block.room is not None:
            return [("room", block.room)]
        people = [block.person] if block.person else self._rules.meetings[block.meeting].required
        return [("person", person) for person in sorted(people)]

    def _tabulate_lags(self) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
        """Block b cannot start from 0 up to, but not including, `lag[a, b]` steps after a."""
        rules, blocks = self._rules, self._blocks
        rules.work.spend(len(blocks) ** 2 // 4)
        names = {name: n for n, name in enumerate(dict.fromkeys(each.meeting for each in blocks))}
        lengths = [rules.meetings[name].length for name in names]
        lag = np.array([[self._in_steps(length)] * len(names) for length in lengths], np.int32)
        for (a, b), pause in rules.pauses.items():
            if a in names and b in names:
                steps = _NEVER if pause is None else self._in_steps(lengths[names[a]] + pause)
                lag[names[a], names[b]] = steps
        tied = np.zeros((len(blocks), len(blocks)), np.bool_)
        takes = (rules.takes(b.meeting, b.room, filter(None, [b.person])) for b in blocks)
        for sharing in _by_resource(takes).values():
            tied[np.ix_(sharing, sharing)] = True
        meeting = np.array([names[each.meeting] for each in blocks])
        same = meeting[:, None] == meeting
        lag = lag[meeting][:, meeting] * (tied & ~same)
        in_room = np.array([each.room is not None for each in blocks])
        lag[same & in_room & in_room[:, None] & ~np.eye(len(blocks), dtype=np.bool_)] = 1
        return same, lag

    def _adjacency(self, some: list[int], others: list[int] | slice) -> NDArray[np.bool_]:
        a, b = self._block[some], self._block[others]
        later = self._step[others] - self._step[some, None]
        self._rules.work.spend(100 + later.size // 20)
        close = (later < self._lag[a].take(b, 1)) & (-later < self._lag.T[a].take(b, 1))
        adjacent: NDArray[np.bool_] = close | (self._same_meeting[a].take(b, 1) & (later != 0))
        return adjacent

    def _overloads(self, masses: Masses) -> Iterator[Iterable[int]]:
        """The cells that take one person or room at one step, wherever they add up to over 1."""
        loads: dict[tuple[_Resource, int], float] = defaultdict(float)
        for cell, mass in masses.items():
            block, start = self._block.item(cell), self._step.item(cell)
            self._rules.work.spend(len(self._takes[block]) * self._lengths[block])
            for resource in self._takes[block]:
                for step in range(start, start + self._lengths[block]):
                    loads[resource, step] += mass
        for (resource, step), total in loads.items():
            if total > 1 + _MIN_VIOLATION:
                yield self._taking(resource, step)

    def _taking(self, resource: _Resource, step: int) -> Iterator[int]:
        for block in self._users[resource]:
            name, _, _, room, person = self._blocks[block]
            self._rules.work.spend(self._lengths[block])
            for start in range(step - self._lengths[block] + 1, step + 1):
                if (cell := self.numbers.get((name, start, room, person))) is not None:
                    yield cell

    def _precedences(self, masses: Masses) -> Iterator[Iterable[int]]:
        held: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for cell, mass in masses.items():
            held[self._block.item(cell)].append((self._step.item(cell), mass))
        for a, b in self._ordered:
            lag = self._lag.item(a, b)

            def total(step: int, a: int = a, b: int = b, lag: int = lag) -> float:
                late = sum(mass for at, mass in held[a] if at >= step)
                return late + sum(mass for at, mass in held[b] if at < step + lag)

            edges = [at for at, _ in held[a]] + [at - lag + 1 for at, _ in held[b]]
            if violated := [step for step in edges if total(step) > 1 + _MIN_VIOLATION]:
                # The cut in the middle stops the LP from giving way by one step at a time.
                least, most = min(violated), max(violated)
                steps = sorted({least, (least + most) // 2, most})
                yield from (self._out_of_order(a, b, step) for step in steps)

    def _out_of_order(self, a: int, b: int, step: int) -> list[int]:
        """The starts of a from this step on, and those of b that are too soon to follow any."""
        late = (self._block == a) & (self._step >= step)
        soon = (self._block == b) & (self._step < step + self._lag.item(a, b))
        self._rules.work.spend(len(self.cells) // 20)
        return [int(cell) for cell in np.flatnonzero(late | soon)]

    def _greedy_cliques(self, masses: Masses) -> Iterator[tuple[int, ...]]:
        """Grows a clique from each cell, taking the heaviest neighbours first."""
        cells = sorted(masses, key=masses.__getitem__, reverse=True)[:_MAX_SEEDS]
        neighbours = bitsets(self._adjacency(cells, cells))
        for seed, candidates in zip(cells, neighbours, strict=True):
            members = [seed]
            while candidates:
                members.append(cells[member := _lowest(candidates)])
                candidates &= neighbours[member]
            if load(members, masses) > 1 + _MIN_VIOLATION:
                yield tuple(sorted(members))

    def _lift(self, seed: tuple[int, ...], candidates: int) -> Cut:
        members = list(seed)
        for member in seed:
            candidates &= self._neighbours(member)
        while candidates:
            members.append(_lowest(candidates))
            candidates &= self._neighbours(members[-1])
        self._rules.work.spend(len(members) * (2 + len(self.cells) // 2_000))
        return Cut(tuple(sorted(members)))

    @cached_property
    def _days(self) -> list[Cut]:
        cuts = []
        for name, person in self._rules.people.items():
            if (limit := person.daily_limit) is not None:
                by_day: dict[date, list[int]] = defaultdict(list)
                brought = np.isin(self._block, self._users.get(("person", name), ()))
                for cell in np.flatnonzero(brought).tolist():
                    by_day[person.day(self._rules.grid.time(self.cells[cell][1]))].append(cell)
                cuts += [Cut(tuple(cells), limit, (name, day)) for day, cells in by_day.items()]
        return cuts


def load(cells: Iterable[int], masses: Masses) -> float:
    return sum(masses[cell] for cell in cells if cell in masses)


def bitsets(matrix: NDArray[np.bool_]) -> list[int]:
    return [int.from_bytes(row, "little") for row in np.packbits(matrix, 1, bitorder="little")]


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _cells_in(option: Option) -> Iterator[Cell]:
    yield from option.cells
    for choice in option.choices:
        yield from (cell for _, cell in choice.people)


def _by_resource(takes: Iterable[Iterable[_Resource]]) -> dict[_Resource, list[int]]:
    users = defaultdict(list)
    for block, resources in enumerate(takes):
        for resource in resources:
            users[resource].append(block)
    return users
