"""Builds and solves the CP-SAT model of a packing, which has a Boolean for each column."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
from ortools.sat.python import cp_model

from slotproof._models.results import SolveStatus
from slotproof_oracle.core import deadlines
from slotproof_oracle.core.cp_sat import LeanCpModel
from slotproof_oracle.families.agenda.solver.deadline import checked, until
from slotproof_oracle.families.agenda.solver.grid import Ints, Mask
from slotproof_oracle.families.agenda.solver.packing import Packing, Terms
from slotproof_oracle.families.agenda.solver.rows import Rows

_DEFAULTS = {
    # With one worker, a search that ends takes the same path each time.
    "num_workers": 1,
    "catch_sigint_signal": False,
    # The formulation is tight as it stands, so these cost more than they find.
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
}
NO_LP = {"linearization_level": 0}
FULL_LP = {
    "linearization_level": 2,
    "add_lp_constraints_lazily": False,
    "root_lp_iterations": 10**5,
}


class PackingModel:
    """Building and solving raise OutOfTimeError if they begin after the deadline."""

    def __init__(self, packing: Packing, deadline: float) -> None:
        self._packing, self._deadline, self._check = packing, deadline, until(deadline)
        self.model = LeanCpModel()
        self.x = [self.model.new_bool_var("") for _ in checked(range(len(packing)), self._check)]
        self._add_rules()

    def maximize(self, profits: Ints) -> None:
        self.model.maximize(cp_model.LinearExpr.weighted_sum(self.x, profits.tolist()))

    def add_cuts(self, cuts: Rows) -> None:
        for row, upper in zip(checked(cuts.terms(), self._check), cuts.upper.tolist(), strict=True):
            if upper == 1 and set(row.values()) <= {1}:
                self.model.add_at_most_one([self.x[column] for column in row])
            else:
                self.model.add(self._sum(row) <= upper)

    def hint(self, chosen: Mask) -> None:
        for variable, value in zip(self.x, chosen.tolist(), strict=True):
            self.model.add_hint(variable, value)

    def solve(
        self,
        parameters: Mapping[str, object],
        on_solution: Callable[[Mask], None] | None = None,
        on_bound: Callable[[float], None] | None = None,
    ) -> tuple[SolveStatus, Mask | None]:
        """Returns the status, and the chosen columns if there is a solution."""
        solver = cp_model.CpSolver()
        for name, value in {**_DEFAULTS, **parameters}.items():
            setattr(solver.parameters, name, value)
        solver.best_bound_callback = on_bound
        self._check()
        with deadlines.stopping_at(self._deadline, solver):
            status = solver.solve(self.model, on_solution and _SolutionCallback(on_solution))
        if status == cp_model.MODEL_INVALID:
            raise ValueError(f"CP-SAT refused the model: {solver.solution_info()}")
        found = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
        chosen = np.array(list(solver.response_proto.solution), np.bool_) if found else None
        return cast(SolveStatus, status.name), chosen

    def _add_rules(self) -> None:
        """Hours, busy ranges and time windows need no rule: they decide which columns exist."""
        self._hold_each_meeting_once()
        self._link_people_to_meetings()
        self._fill_pools()
        self._respect_room_capacities()
        self._respect_daily_limits()
        self._forbid_overlaps_and_short_gaps()

    def _hold_each_meeting_once(self) -> None:
        for row in self._packing.assignment_rows():
            self.model.add_exactly_one([self.x[column] for column in row])

    def _link_people_to_meetings(self) -> None:
        for person, held in checked(self._packing.linking_rows(), self._check):
            self.model.add_bool_or([~self.x[person], *(self.x[column] for column in held)])

    def _fill_pools(self) -> None:
        for row in checked(self._packing.pool_rows(), self._check):
            self.model.add_linear_constraint(self._sum(row), 0, 0)

    def _respect_room_capacities(self) -> None:
        for row in checked(self._packing.capacity_rows(), self._check):
            self.model.add(self._sum(row) <= 0)

    def _respect_daily_limits(self) -> None:
        for columns, most in checked(self._packing.limit_rows(), self._check):
            self.model.add(self._sum(dict.fromkeys(columns.tolist(), 1)) <= most)

    def _forbid_overlaps_and_short_gaps(self) -> None:
        for row in checked(self._packing.clique_rows(self._check), self._check):
            self.model.add_at_most_one([self.x[column] for column in row])

    def _sum(self, row: Terms) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum([self.x[n] for n in row], list(row.values()))


class _SolutionCallback(cp_model.CpSolverSolutionCallback):
    def __init__(self, on_solution: Callable[[Mask], None]) -> None:
        super().__init__()
        self._on_solution = on_solution

    def on_solution_callback(self) -> None:
        self._on_solution(np.array(list(self.response_proto.solution), np.bool_))
