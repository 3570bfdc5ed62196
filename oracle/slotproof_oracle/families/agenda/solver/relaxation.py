"""Solves the LP relaxation with Glop. It only suggests multipliers, cuts and an incumbent.

Most slots are too poor to use, and most rows never bind. So Glop starts with each meeting's best
slots, and gets a row when the LP violates it, and a slot when the duals make it its meeting's best.
"""

import math
from itertools import count
from typing import NamedTuple

import numpy as np
from ortools.linear_solver import linear_solver_pb2 as lp  # type: ignore[import-untyped]
from ortools.linear_solver.pywraplp import (  # type: ignore[import-untyped]
    Constraint,
    Solver,
    Variable,
)

from slotproof_oracle.families.agenda.solver.deadline import (
    Check,
    OutOfTimeError,
    checked,
    seconds_left,
    until,
)
from slotproof_oracle.families.agenda.solver.grid import Floats, Ints, Mask
from slotproof_oracle.families.agenda.solver.lagrangian import LagrangianBound, LagrangianRelaxation
from slotproof_oracle.families.agenda.solver.packing import Packing
from slotproof_oracle.families.agenda.solver.rows import Rows

# Without preprocessing, each solve starts from the basis of the one before.
_WARM_START = "use_preprocessing:false use_scaling:false"
# The primal simplex is quicker after new columns, and the dual after new rows or bounds.
_PRIMAL_SIMPLEX = f"{_WARM_START} feasibility_rule:DANTZIG optimization_rule:DANTZIG"
_DUAL_SIMPLEX = f"{_WARM_START} use_dual_simplex:true"
TOLERANCE = 1e-6
_FIRST_SLOTS, _MORE_SLOTS = 8, 5
# An LP that has not settled after this many rounds gets all of its rows and slots at once.
_MAX_ROUNDS = 40
# The LP may leave a meeting out, at this many times the largest profit, so a few slots suffice.
_LEFT_OUT_PENALTY = 5


class Bounds(NamedTuple):
    """Each column's. Only one that the LP has used can have a lower bound of 1."""

    lower: Mask
    upper: Mask


class LpRelaxation:
    def __init__(self, packing: Packing, alone: LagrangianBound, deadline: float) -> None:
        """`alone` is the bound with no multipliers, whose reduced costs pick the first slots."""
        self.columns, self._deadline, self._check = packing.columns, deadline, until(deadline)
        self._max_profit = max(1, int(self.columns.profit.max()))
        self._meeting_count = len(packing.needs)
        # The Lagrangian relaxation keeps the local rows as they are, and dualises all that follow.
        local, shared = _local_rows(packing), _shared_rows(packing, self._check)
        self.rows, self._first_dualised_row = Rows.stack(local, shared), len(local)
        self._lagrangian = LagrangianRelaxation(self.columns)
        # This is minus infinity if the last solve found no optimum. The others are of the last one.
        self.value = -math.inf
        self.lp_values: Floats = np.zeros(len(packing))
        self.duals: Floats = np.zeros(len(self.rows))
        self.lagrangian_bound = alone
        self.bounds = Bounds(np.zeros(len(packing), np.bool_), np.ones(len(packing), np.bool_))

        self._solver, self._simplex = Solver.CreateSolver("GLOP"), _PRIMAL_SIMPLEX
        self._variables: dict[int, Variable] = {}
        self._constraints: dict[int, Constraint] = {}
        self._has_column = np.zeros(len(packing), np.bool_)
        self._has_row = np.zeros(len(self.rows), np.bool_)
        self._solver.Objective().SetMaximization()
        self._load_rows(np.arange(self._meeting_count))
        for once in self._constraints.values():
            left_out = self._solver.NumVar(0, 1, "")
            self._solver.Objective().SetCoefficient(left_out, -_LEFT_OUT_PENALTY)
            once.SetCoefficient(left_out, 1)
            once.SetLb(1)
        self._load_columns(self._cheapest_slots(self.bounds.upper, _FIRST_SLOTS))

    @property
    def is_optimal(self) -> bool:
        return self.value > -math.inf

    @property
    def holds_every_meeting(self) -> bool:
        held = self.lp_values[self.columns.is_meeting].sum()
        return self.is_optimal and bool(held > self._meeting_count - TOLERANCE / 2)

    def fractional(self) -> Mask:
        return abs(self.lp_values - 0.5) < 0.5 - TOLERANCE

    def solve(self) -> bool:
        """Finds the optimum over all of the rows and all of the allowed columns."""
        for rounds in count():
            self._run_simplex()
            if not self.is_optimal:
                break
            is_late = rounds >= _MAX_ROUNDS
            violated = is_late | (self.rows.slack(self.lp_values) < -TOLERANCE)
            if len(rows := np.flatnonzero(violated & ~self._has_row)):
                self._load_rows(rows)
                continue
            priced = self._price()
            columns = np.flatnonzero(self.bounds.upper & ~self._has_column) if is_late else priced
            if not len(columns):
                break
            self._load_columns(columns)
        return self.is_optimal

    def add_cuts(self, cuts: Rows) -> None:
        first, self.rows = len(self.rows), Rows.stack(self.rows, cuts)
        self._has_row = np.append(self._has_row, np.zeros(len(cuts), np.bool_))
        self.duals = np.append(self.duals, np.zeros(len(cuts)))
        self._load_rows(np.arange(first, len(self.rows)))

    def set_bounds(self, bounds: Bounds) -> None:
        changed = (bounds.lower != self.bounds.lower) | (bounds.upper != self.bounds.upper)
        for column in np.flatnonzero(changed & self._has_column).tolist():
            self._variables[column].SetBounds(*(float(each[column]) for each in bounds))
        self.bounds = bounds

    def _run_simplex(self) -> None:
        seconds = seconds_left(self._deadline)
        self._solver.SetTimeLimit(math.ceil(1000 * min(seconds, 1e6)))
        self._solver.SetSolverSpecificParametersAsString(self._simplex)
        status = self._solver.Solve()
        if status in (Solver.FEASIBLE, Solver.NOT_SOLVED):
            # Glop's limit is on the wall clock, so on a busy machine much CPU time may be left.
            if seconds_left(self._deadline) > max(1, seconds / 2):
                self._run_simplex()
                return
            # Glop may stop a little early. To go on would let the clock pick the schedule.
            raise OutOfTimeError
        self._simplex, self.value = _DUAL_SIMPLEX, -math.inf
        if status != Solver.OPTIMAL:
            return
        response = lp.MPSolutionResponse()
        self._solver.FillSolutionResponseProto(response)
        columns, rows = (
            np.fromiter(self._variables, np.int64),
            np.fromiter(self._constraints, np.int64),
        )
        self.lp_values[columns] = response.variable_value[self._meeting_count :]
        self.duals[rows] = response.dual_value[:]
        self.value = response.objective_value * self._max_profit

    def _price(self) -> Ints:
        """Renews the bound, and gives more slots for each meeting whose best one Glop lacks."""
        binding = np.flatnonzero(self.duals > 0)
        binding = binding[binding >= self._first_dualised_row]
        bound = self._lagrangian.bound(
            self.rows.take(binding), self.duals[binding] * self._max_profit
        )
        self.lagrangian_bound, meeting = bound, self.columns.meeting
        candidates = self.bounds.upper & self.columns.is_meeting
        costs = bound.reduced_costs / (bound.scale * self._max_profit)
        best_loaded, loaded = np.full(self._meeting_count, np.inf), candidates & self._has_column
        np.minimum.at(best_loaded, meeting[loaded], costs[loaded])
        is_short = np.zeros(self._meeting_count, np.bool_)
        is_short[meeting[candidates & (costs < best_loaded[meeting] - TOLERANCE)]] = True
        if not is_short.any():
            return np.empty(0, np.int64)
        return self._cheapest_slots(candidates & ~loaded & is_short[meeting], _MORE_SLOTS)

    def _cheapest_slots(self, among: Mask, slots: int) -> Ints:
        """The columns of this many slots of each meeting, by reduced cost."""
        columns, held = self.columns, np.flatnonzero(among & self.columns.is_meeting)
        held = held[np.lexsort((self.lagrangian_bound.reduced_costs[held], columns.meeting[held]))]
        held = held[np.sort(np.unique(columns.slot[held], return_index=True)[1])]
        meeting = columns.meeting[held]
        rank = np.arange(len(held)) - meeting.searchsorted(meeting)
        is_taken = np.zeros(columns.slot.max() + 1, np.bool_)
        is_taken[columns.slot[held[rank < slots]]] = True
        return np.flatnonzero(is_taken[columns.slot] & self.bounds.upper & ~self._has_column)

    def _load_rows(self, numbers: Ints) -> None:
        for row, upper in zip(numbers.tolist(), self.rows.upper[numbers].tolist(), strict=True):
            self._constraints[row] = self._solver.RowConstraint(-math.inf, upper, "")
        self._has_row[numbers] = True
        new = self.rows.take(numbers)
        loaded = self._has_column[new.column]
        self._set(numbers[new.row[loaded]], new.column[loaded], new.coefficient[loaded])

    def _load_columns(self, numbers: Ints) -> None:
        objective, profits = (
            self._solver.Objective(),
            self.columns.profit[numbers] / self._max_profit,
        )
        for column, profit in zip(
            checked(numbers.tolist(), self._check), profits.tolist(), strict=True
        ):
            self._variables[column] = self._solver.NumVar(0, 1, "")
            objective.SetCoefficient(self._variables[column], profit)
        is_new, rows = np.zeros_like(self._has_column), self.rows
        is_new[numbers] = self._has_column[numbers] = True
        entries = np.flatnonzero(is_new[rows.column] & self._has_row[rows.row])
        self._set(rows.row[entries], rows.column[entries], rows.coefficient[entries])
        self._simplex = _PRIMAL_SIMPLEX

    def _set(self, rows: Ints, columns: Ints, coefficients: Ints) -> None:
        entries = zip(
            rows.tolist(), columns.tolist(), coefficients.astype(float).tolist(), strict=True
        )
        for row, column, coefficient in checked(entries, self._check):
            self._constraints[row].SetCoefficient(self._variables[column], coefficient)


def _local_rows(packing: Packing) -> Rows:
    """The assignment rows, and then the linking and pool rows. A pool's equation makes two rows."""
    links = Rows.of_sums([[one, *held] for one, held in packing.linking_rows()], 0)
    links.coefficient[packing.columns.is_meeting[links.column]] = -1
    pools = Rows.of_terms(list(packing.pool_rows()))
    negated = Rows(pools.upper, pools.sizes, pools.column, -pools.coefficient)
    return Rows.stack(Rows.of_sums(packing.assignment_rows()), links, pools, negated)


def _shared_rows(packing: Packing, check: Check) -> Rows:
    limits = packing.limit_rows()
    return Rows.stack(
        Rows.of_terms(list(packing.capacity_rows())),
        Rows.of_sums([row.columns.tolist() for row in limits], [row.most for row in limits]),
        packing.cliques(check),
    )
