"""Separates zero-half cuts: half of the sum of some rows, with every number rounded down.

Five meetings in a ring, where each shares a person with the next, have five rows. Their sum says
that twice the number held at one time is at most 5. So at most 2 are, though the LP holds 2.5.

Any set of rows gives a true cut. It is violated if its right sides add up to an odd number, and if
its slack, together with the LP values of the columns whose sum is odd, is below 1. Gaussian
elimination modulo 2 finds such sets.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from slotproof_oracle.families.agenda.solver.deadline import Check, checked
from slotproof_oracle.families.agenda.solver.grid import Floats
from slotproof_oracle.families.agenda.solver.rows import Rows

_MIN_VIOLATION = 0.05
_MAX_SLACK = 0.6
# A cut from more rows is dense, which slows the LP, and loses more by rounding.
_MAX_ROWS_IN_SUM = 40
# A cut is passed over if this share of its rows are each in two better cuts.
_MAX_OVERLAP = 0.7

_Priority: TypeAlias = tuple[float, int]


@dataclass(slots=True)
class _Sum:
    """A sum of rows, modulo 2. Only the columns that are above 0 in the LP are listed."""

    rows: set[int]
    odd_columns: set[int]
    is_odd: bool
    slack: float

    @property
    def priority(self) -> _Priority:
        return round(self.slack, 3), len(self.rows)


def zero_half_cuts(rows: Rows, lp_values: Floats, most: int, check: Check) -> Rows:
    """Up to `most` violated cuts, preferring those that are deep, short and unlike each other."""
    violations = dict(_violated_sums(rows, lp_values, check))
    chosen: list[tuple[int, ...]] = []
    uses = Counter[int]()
    for summed in sorted(violations, key=lambda each: -violations[each] / len(each) ** 0.5):
        if sum(uses[row] >= 2 for row in summed) <= _MAX_OVERLAP * len(summed):
            chosen.append(summed)
            uses.update(summed)
            if len(chosen) == most:
                break
    return halved_sums(rows, chosen, len(lp_values))


def halved_sums(rows: Rows, sets: list[tuple[int, ...]], column_count: int) -> Rows:
    """The cut of each set of rows. This is done in integers, and is all that must be trusted."""
    members = Rows.of_sums(sets)
    summed = rows.take(members.column)
    upper = np.zeros(len(sets), np.int64)
    np.add.at(upper, members.row, summed.upper)
    keys = members.row[summed.row] * column_count + summed.column
    keys, places = np.unique(keys, return_inverse=True)
    total = np.zeros_like(keys)
    np.add.at(total, places, summed.coefficient)
    half = total // 2
    cut, column = np.divmod(keys[half != 0], column_count)
    return Rows(upper // 2, np.bincount(cut, minlength=len(sets)), column, half[half != 0])


def _violated_sums(
    rows: Rows, lp_values: Floats, check: Check
) -> Iterator[tuple[tuple[int, ...], float]]:
    """Pivots on the tightest and shortest sum that is left, so that short cuts appear first."""
    values, slack = lp_values.tolist().__getitem__, rows.slack(lp_values).clip(0)
    slack_of, sums = slack.tolist().__getitem__, _single_rows(rows, lp_values, slack)
    having: defaultdict[int, set[int]] = defaultdict(set)
    for number, each in enumerate(sums):
        for column in each.odd_columns:
            having[column].add(number)
    queue = sorted((each.priority, number) for number, each in enumerate(sums))
    for priority, number in checked(_popped(queue), check):
        pivot = sums[number]
        if not pivot.odd_columns:
            continue
        if priority < pivot.priority:
            heapq.heappush(queue, (pivot.priority, number))
            continue
        for other in having[max(pivot.odd_columns, key=values)] - {number}:
            changed = sums[other]
            changed.rows ^= pivot.rows
            changed.is_odd ^= pivot.is_odd
            changed.slack = sum(map(slack_of, changed.rows))
            # A hopeless sum loses all of its columns, so that no later pivot changes it.
            is_hopeless = changed.slack >= 1 or len(changed.rows) > _MAX_ROWS_IN_SUM
            flipped = changed.odd_columns.copy() if is_hopeless else pivot.odd_columns
            changed.odd_columns ^= flipped
            for column in flipped:
                having[column] ^= {other}
            if changed.is_odd and not is_hopeless:
                violation = (1 - changed.slack - sum(map(values, changed.odd_columns))) / 2
                if violation > _MIN_VIOLATION:
                    yield tuple(sorted(changed.rows)), violation


def _popped(heap: list[tuple[_Priority, int]]) -> Iterator[tuple[_Priority, int]]:
    while heap:
        yield heapq.heappop(heap)


def _single_rows(rows: Rows, lp_values: Floats, slack: Floats) -> list[_Sum]:
    """Of the rows that look alike modulo 2, only the tightest and then longest is kept."""
    tight = np.flatnonzero(slack < _MAX_SLACK)
    tight = tight[np.lexsort((-rows.sizes[tight], slack[tight].round(6)))]
    taken = rows.take(tight)
    odd = (taken.coefficient % 2 == 1) & (lp_values[taken.column] > 1e-6)
    columns: defaultdict[int, set[int]] = defaultdict(set)
    for row, column in zip(tight[taken.row[odd]].tolist(), taken.column[odd].tolist(), strict=True):
        columns[row].add(column)
    distinct: dict[tuple[frozenset[int], bool], int] = {}
    for row, odd_columns in columns.items():
        distinct.setdefault((frozenset(odd_columns), rows.upper.item(row) % 2 == 1), row)
    return [
        _Sum({row}, columns[row], is_odd, slack.item(row)) for (_, is_odd), row in distinct.items()
    ]
