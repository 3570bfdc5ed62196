"""Solves the LP relaxation of some options with Glop, whose duals become the multipliers.

It starts with no cuts. A meeting may go unplaced at a high penalty, so the LP is never infeasible,
and its duals close a case that has no schedule as they close any other.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from ortools.linear_solver import linear_solver_pb2 as lp  # type: ignore[import-untyped]
from ortools.linear_solver.pywraplp import Solver  # type: ignore[import-untyped]

from slotproof.checker import MAX_NUMBER, Cell, Option, Work
from slotproof_oracle.families.agenda.certifier.cuts import (
    CellGraph,
    Cut,
    Masses,
    Options,
    bitsets,
    load,
)

# Without preprocessing, each solve starts from the basis of the one before.
_PARAMETERS = "use_preprocessing:false use_scaling:false use_dual_simplex:true"
TOLERANCE = 1e-6


class Branch(NamedTuple):
    """One of these cells holds, or none does. They are of one meeting, given by its number."""

    meeting: int
    cells: tuple[int, ...]
    holds: bool
    # The checker drops the options that any other branch rules out, but it drops no people.
    is_about_person: bool


class Objective(NamedTuple):
    """The value that the LP calls 1, and the value that an unplaced meeting loses."""

    unit: int
    penalty: int


class Relaxation:
    def __init__(
        self, graph: CellGraph, options: Options, cuts: list[Cut], objective: Objective, work: Work
    ) -> None:
        self._graph, self._objective, self._work = graph, objective, work
        self._model = lp.MPModelProto(maximize=True)
        self._columns_of_cell: dict[int, list[int]] = defaultdict(list)
        # An option holds lists, so it is known by its identity.
        self._column_of_option: dict[int, int] = {}
        # The first columns leave each meeting unplaced.
        for _ in options:
            self._add_column(-objective.penalty, ())
        for meeting, each in enumerate(options):
            self._add_meeting(meeting, each)
        self._first_cut = len(self._model.constraint)
        for cut in cuts:
            self._add_row(dict.fromkeys(self._columns(cut.cells), 1), most=cut.limit)
        # None stands for a branch's row.
        self._rows: list[Cut | None] = [*cuts]
        self._first_rows = len(cuts)
        self._entries = sum(len(row.var_index) for row in self._model.constraint)
        self._solver = Solver.CreateSolver("GLOP")
        if refusal := self._solver.LoadModelFromProto(self._model):
            raise ValueError(f"Glop refused the model: {refusal}")
        self._variables = self._solver.variables()
        work.spend(40 * len(self._variables) + self._entries)
        self._allowed = set(self._column_of_option.values())
        self._branch_rows: dict[Branch, Any] = {}
        self._applied: set[Branch] = set()
        pairs = [(cell, column) for cell, each in self._columns_of_cell.items() for column in each]
        self._cell, self._column = np.array(pairs).T
        # This is a bitset of the cells that have columns.
        [self.live] = bitsets(np.bincount(self._cell)[None] > 0)

    def renewed(self, options: Options, masses: Masses) -> "Relaxation":
        """This LP, or a new one of only these options and the tight cuts if that is far smaller."""
        few_options = 2 * sum(map(len, options)) < len(self._column_of_option)
        if not few_options and len(self._rows) < 2 * self._first_rows + 200:
            return self
        tight = [cut for cut in self._rows if cut and load(cut.cells, masses) > cut.limit - 0.01]
        return Relaxation(self._graph, options, tight, self._objective, self._work)

    def add_cuts(self, cuts: list[Cut]) -> None:
        for cut in cuts:
            self._append_row(cut, self._columns(cut.cells)).SetUb(cut.limit)

    def restrict(self, options: Options, path: list[Branch]) -> None:
        """Allows only these options, under these branches. They already obey all but the last."""
        allowed = {self._column_of_option[id(option)] for each in options for option in each}
        self._work.spend(len(allowed))
        if path and not (last := path[-1]).is_about_person:
            own = {self._column_of_option[id(option)] for option in options[last.meeting]}
            named = set(self._columns(last.cells))
            allowed -= own - named if last.holds else named
        for column in allowed ^ self._allowed:
            self._variables[column].SetUb(math.inf if column in allowed else 0)
        applied = {branch for branch in path if branch.is_about_person}
        for branch in sorted(applied ^ self._applied):
            if branch not in self._branch_rows:
                columns = self._columns(branch.cells) + [branch.meeting] * branch.holds
                self._branch_rows[branch] = self._append_row(None, columns)
            bounds = (1.0, math.inf) if branch.holds else (-math.inf, 0.0)
            bounds = bounds if branch in applied else (-math.inf, math.inf)
            self._branch_rows[branch].SetBounds(*bounds)
        self._allowed, self._applied = allowed, applied

    def solve(self) -> float:
        rows, columns = self._first_cut + len(self._rows), len(self._variables)
        steps_in_pivot = 50 + rows // 4 + (columns + self._entries) // 100
        most = 1 + (self._work.most - self._work.spent) // steps_in_pivot
        parameters = f"{_PARAMETERS} max_number_of_iterations:{most}"
        self._solver.SetSolverSpecificParametersAsString(parameters)
        status = self._solver.Solve()
        self._work.spend(1_000 + 10 * rows + 3 * columns + self._entries // 4)
        self._work.spend(steps_in_pivot * self._solver.iterations())
        if status != Solver.OPTIMAL:
            raise ValueError(f"Glop ended with status {status}")
        return float(self._solver.Objective().Value() * self._objective.unit)

    def solution(self) -> tuple[Masses, dict[Cut, int]]:
        """How far each cell holds, and the multiplier of each cut that has one."""
        response = lp.MPSolutionResponse()
        self._solver.FillSolutionResponseProto(response)
        masses = np.bincount(self._cell, np.array(response.variable_value[:])[self._column])
        cells = np.flatnonzero(masses > TOLERANCE)
        multipliers: dict[Cut, int] = defaultdict(int)
        for cut, dual in zip(self._rows, response.dual_value[self._first_cut :], strict=True):
            if cut and (multiplier := round(dual * self._objective.unit)) > 0:
                multipliers[cut] = min(multipliers[cut] + multiplier, MAX_NUMBER)
        return dict(zip(cells.tolist(), masses[cells].tolist(), strict=True)), multipliers

    def _add_meeting(self, meeting: int, options: list[Option]) -> None:
        """Options in different rooms share their people's columns, where the values agree."""
        slots: dict[object, dict[int, Option]] = defaultdict(dict)
        for option in options:
            column = self._add_column(option.value, option.cells)
            self._column_of_option[id(option)] = column
            if people := tuple(pair for choice in option.choices for pair in choice.people):
                slots[people][column] = option
        placed = (self._column_of_option[id(option)] for option in options)
        self._add_row(dict.fromkeys([meeting, *placed], 1), least=1, most=1)
        for slot in slots.values():
            for n, (least, _, group) in enumerate(next(iter(slot.values())).choices):
                columns = [self._add_column(value, [cell]) for value, cell in group]
                seats = {at: -min(each.choices[n].most, len(group)) for at, each in slot.items()}
                if least or any(0 < -count < len(group) for count in seats.values()):
                    self._add_row(seats | dict.fromkeys(columns, 1), 0 if least else -math.inf)
                # The row of a pool that needs one person already keeps each to the slot.
                for column in columns if least != 1 else ():
                    self._add_row({at: -1 for at, count in seats.items() if count} | {column: 1})

    def _add_column(self, value: int, cells: Iterable[Cell]) -> int:
        column = len(self._model.variable)
        self._model.variable.add(lower_bound=0, objective_coefficient=value / self._objective.unit)
        for cell in cells:
            self._columns_of_cell[self._graph.numbers[cell]].append(column)
        return column

    def _add_row(self, terms: dict[int, int], least: float = -math.inf, most: float = 0) -> None:
        self._model.constraint.add(
            var_index=terms, coefficient=terms.values(), lower_bound=least, upper_bound=most
        )

    def _append_row(self, cut: Cut | None, columns: list[int]) -> Any:
        """Adds a row to the model that Glop has loaded."""
        self._work.spend(20 + 5 * len(columns))
        row = self._solver.Constraint(-math.inf, math.inf)
        for column in columns:
            row.SetCoefficient(self._variables[column], 1)
        self._rows.append(cut)
        self._entries += len(columns)
        return row

    def _columns(self, cells: Iterable[int]) -> list[int]:
        return [column for cell in cells for column in self._columns_of_cell.get(cell, ())]
