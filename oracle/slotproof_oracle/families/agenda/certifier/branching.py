"""Chooses how to split a case that its LP does not close."""

from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from slotproof_oracle.families.agenda.certifier.cuts import CellGraph, Cut, Masses, Options
from slotproof_oracle.families.agenda.certifier.relaxation import TOLERANCE, Branch

_STRONG_CANDIDATES = 4


class Split(NamedTuple):
    """Whether a meeting starts by this cell's step, or else whether its room or person holds."""

    cell: int
    # This is the smaller of the LP's masses on the two sides.
    evenness: float


class Brancher:
    def __init__(self, graph: CellGraph, options: Options) -> None:
        self._graph = graph
        self._numbers = {each[0].cells[0][0]: number for number, each in enumerate(options)}
        self._pseudocosts: dict[str, list[float]] = defaultdict(list)
        self._conflicts = {name: graph.degree(name) / 100 for name in self._numbers}

    def splits(self, masses: Masses) -> list[Split]:
        """Each meeting's most even split of its starts, or if all are whole, of the rest."""
        cells, starts, others = self._graph.cells, defaultdict[str, list[int]](list), list[int]()
        for cell in sorted(masses, key=lambda cell: cells[cell][1]):
            name, _, room, person = cells[cell]
            (starts[name] if room is None and person is None else others).append(cell)
        # A meeting may be slightly unplaced, which no split could mend.
        placed = {name: sum(masses[cell] for cell in each) for name, each in starts.items()}

        def split(cell: int, mass: float) -> Split:
            share = mass / placed.get(cells[cell][0], mass)
            return Split(cell, min(share, 1 - share))

        by_start = [
            max(map(split, each, accumulate(masses[cell] for cell in each)), key=_evenness)
            for each in starts.values()
            if len(each) > 1
        ]
        found = by_start or [split(cell, masses[cell]) for cell in others]
        return [each for each in found if by_start or each.evenness > TOLERANCE]

    def branches(self, split: Split, options: Options) -> list[Branch]:
        """The case in which the split does not hold, and then the one in which it does."""
        name, step, room, person = self._graph.cells[split.cell]
        meeting = self._numbers[name]
        cells: tuple[int, ...] = (split.cell,)
        if room is None and person is None:
            starts = dict.fromkeys(option.cells[0] for option in options[meeting])
            cells = tuple(self._graph.numbers[start] for start in starts if start[1] <= step)
        return [Branch(meeting, cells, holds, person is not None) for holds in (False, True)]

    def strongest(self, splits: list[Split], progress: Callable[[Split], float]) -> Split:
        """Strong branching, among the splits with the best pseudocosts.

        `progress` solves both cases of a split, and gives 1 if both close.
        """
        means = {name: fmean(costs) for name, costs in self._pseudocosts.items()}
        usual = fmean(means.values()) if means else 1
        ranked = sorted(splits, key=lambda s: -s.evenness * means.get(self._name(s), usual))
        tried = {}
        for split in ranked[:_STRONG_CANDIDATES]:
            tried[split] = progress(split)
            self._pseudocosts[self._name(split)].append(tried[split] / split.evenness)
            if tried[split] >= 1:
                break
        return max(tried, key=tried.__getitem__)

    def most_in_conflict(self, splits: list[Split], options: Options) -> Split:
        """The rule dom/wdeg, for a proof of infeasibility, where there is no bound to watch."""

        def urgency(split: Split) -> float:
            name = self._name(split)
            return self._conflicts[name] / len(options[self._numbers[name]])

        return max(splits, key=urgency)

    def note_leaf(self, multipliers: dict[Cut, int]) -> None:
        total = sum(multipliers.values())
        for cut, multiplier in multipliers.items():
            for name in {self._graph.cells[cell][0] for cell in cut.cells}:
                self._conflicts[name] += multiplier / total

    def _name(self, split: Split) -> str:
        return self._graph.cells[split.cell][0]


def _evenness(split: Split) -> float:
    return split.evenness
