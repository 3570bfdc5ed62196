"""Computes a Lagrangian bound on the optimum, and reduced costs, in exact integers.

The capacity, limit and clique rows and the cuts are dualised, and what is left splits by meeting:
each picks its best slot, room, guests and members of pools as if it were alone. Any multipliers of
0 or more give a true bound, so the LP whose duals suggest them need not be trusted.
"""

from typing import NamedTuple

import numpy as np

from slotproof_oracle.families.agenda.solver.grid import Floats, Ints, Mask
from slotproof_oracle.families.agenda.solver.packing import NO_POOL, Columns
from slotproof_oracle.families.agenda.solver.rows import Rows

_NEG_INF = -(2**61)


class LagrangianBound(NamedTuple):
    """A schedule with a column earns at most `scaled_value` less that column's reduced cost.

    Both are multiplied by `scale`, so that rounding the multipliers loses little.
    """

    scaled_value: int
    reduced_costs: Ints
    scale: int

    @property
    def value(self) -> int:
        return self.scaled_value // self.scale

    def can_reach(self, objective: int) -> Mask:
        """The columns that can be in a schedule with this objective or more."""
        return self.reduced_costs <= self.scaled_value - objective * self.scale


class LagrangianRelaxation:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._scale = max(1, 2**34 // max(1, int(columns.profit.max())))

    def bound(self, rows: Rows, duals: Floats) -> LagrangianBound:
        """`rows` are any that every schedule satisfies, and `duals` has an entry for each."""
        columns, slot = self._columns, self._columns.slot
        # Below this, no sum overflows.
        largest = 2**60 // (1 + int(abs(rows.coefficient).sum() + abs(rows.upper).sum()))
        multipliers = np.nan_to_num(duals * self._scale).clip(0, largest).astype(np.int64)
        profit = columns.profit * self._scale
        np.subtract.at(profit, rows.column, multipliers[rows.row] * rows.coefficient)

        # `forced` is the most that a column's meeting earns with that column chosen.
        is_meeting, is_guest, has_seats = columns.is_meeting, columns.is_guest, columns.seats > 0
        from_guests = _by_group(np.add, 0, slot, np.maximum(profit, 0) * is_guest)
        is_best, shortfall = _best_of_pools(columns, profit)
        from_pools = _by_group(np.add, 0, slot, profit * is_best)
        earned = profit + from_guests[slot] * has_seats + from_pools[slot]
        forced = np.where(is_meeting, earned, _NEG_INF)
        in_slot = _by_group(np.maximum, _NEG_INF, slot, forced)
        with_seats = _by_group(np.maximum, _NEG_INF, slot, np.where(has_seats, forced, _NEG_INF))
        best = _by_group(np.maximum, _NEG_INF, columns.meeting, forced)
        forced = np.where(is_guest, with_seats[slot] + np.minimum(profit, 0), forced)
        forced = np.where(columns.pool != NO_POOL, in_slot[slot] - shortfall, forced)
        value = int((multipliers * rows.upper).sum()) + sum(best.tolist())
        return LagrangianBound(value, best[columns.meeting] - forced, self._scale)


def _best_of_pools(columns: Columns, profit: Ints) -> tuple[Mask, Ints]:
    """The members that each pool would choose in each slot, and what it loses by any other."""
    members = np.flatnonzero(columns.pool != NO_POOL)
    choice = columns.slot[members] * (columns.pool.max() + 1) + columns.pool[members]
    order = np.lexsort((-profit[members], choice))
    members, choice = members[order], choice[order]
    last_chosen = choice.searchsorted(choice) + columns.needed[members] - 1
    is_best, shortfall = np.zeros(len(profit), np.bool_), np.zeros_like(profit)
    is_best[members] = np.arange(len(members)) <= last_chosen
    shortfall[members] = np.maximum(profit[members[last_chosen]] - profit[members], 0)
    return is_best, shortfall


def _by_group(combine: np.ufunc, initial: int, groups: Ints, values: Ints) -> Ints:
    result = np.full(groups.max() + 1, initial, np.int64)
    combine.at(result, groups, values)
    return result
