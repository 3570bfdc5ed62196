"""Tightens the LP relaxation by rounds of cuts, and remembers those that CP-SAT should get."""

import numpy as np

from slotproof_oracle.families.agenda.solver.clique_cuts import CliqueSeparator
from slotproof_oracle.families.agenda.solver.deadline import Check
from slotproof_oracle.families.agenda.solver.problem import Problem
from slotproof_oracle.families.agenda.solver.relaxation import LpRelaxation
from slotproof_oracle.families.agenda.solver.rows import Rows
from slotproof_oracle.families.agenda.solver.zero_half_cuts import zero_half_cuts


class CuttingPlanes:
    """Each round needs the LP at its optimum, and leaves it to be solved again."""

    def __init__(self, problem: Problem, relaxation: LpRelaxation, check: Check) -> None:
        self.relaxation, self._check = relaxation, check
        costs = relaxation.lagrangian_bound.reduced_costs
        self._separator = CliqueSeparator(problem, relaxation.columns, costs)
        self._most_in_round = len(problem.meetings) // 2 + 1
        self._first_cut = len(relaxation.rows)
        self._is_zero_half = np.zeros(len(relaxation.rows), np.bool_)

    def add_round(self, *, with_zero_half: bool) -> bool:
        """Returns whether it found any cut."""
        lp = self.relaxation
        cliques = self._separator.separate(lp.lp_values, lp.fractional(), self._check)
        halves = Rows.of_sums([])
        if with_zero_half:
            # Sums that include other zero-half cuts are denser, and tighten the bound no more.
            summable = lp.rows.take(np.flatnonzero(~self._is_zero_half))
            halves = zero_half_cuts(summable, lp.lp_values, self._most_in_round, self._check)
        lp.add_cuts(Rows.stack(cliques, halves))
        kinds = np.repeat([False, True], [len(cliques), len(halves)])
        self._is_zero_half = np.append(self._is_zero_half, kinds)
        return bool(len(kinds))

    def useful_cuts(self) -> Rows:
        """Every clique, since those propagate well, and the zero-half cuts that bind."""
        useful = np.flatnonzero(~self._is_zero_half | (self.relaxation.duals > 0))
        return self.relaxation.rows.take(useful[useful >= self._first_cut])
