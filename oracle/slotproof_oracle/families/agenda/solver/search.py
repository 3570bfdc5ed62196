"""Finds the best schedule and proves it optimal. The clock decides only when to give up."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slotproof._models.results import SolveStatus
from slotproof_oracle.families.agenda.solver.cutting_planes import CuttingPlanes
from slotproof_oracle.families.agenda.solver.deadline import OutOfTimeError, until
from slotproof_oracle.families.agenda.solver.diving import dive
from slotproof_oracle.families.agenda.solver.grid import Mask
from slotproof_oracle.families.agenda.solver.lagrangian import LagrangianRelaxation
from slotproof_oracle.families.agenda.solver.model import FULL_LP, PackingModel
from slotproof_oracle.families.agenda.solver.packing import formulate
from slotproof_oracle.families.agenda.solver.presolve import decompose, drop_dominated_starts
from slotproof_oracle.families.agenda.solver.problem import Assignment, Problem, Schedule
from slotproof_oracle.families.agenda.solver.relaxation import LpRelaxation
from slotproof_oracle.families.agenda.solver.rows import Rows

# A dive follows each series of rounds of cuts. Large components, where it is slow, get longer ones.
_CUT_ROUNDS, _MEETINGS_FOR_EACH_ROUND = 5, 20
# CP-SAT searches a core of this many columns sooner than zero-half cuts would shrink it.
_SMALL_CORE = 1_500
# Another series follows one that closes (this / meetings) ** 2 of the gap. The search tree grows so
# fast with the meetings that a large component repays even slow progress.
_ONE_SERIES_MEETINGS = 70
# The cuts found here are the ones that matter, and CP-SAT's own only slow its LP.
CP_SAT_PARAMETERS = {**FULL_LP, "cut_level": 0, "use_sat_inprocessing": False}
# Each report has the whole schedule confirmed, so the roots of more components share one.
_MAX_REPORTED_ROOTS = 4


class SearchResult(NamedTuple):
    status: SolveStatus
    incumbent: Schedule | None
    # No schedule has a higher objective.
    bound: int


def maximize(
    problem: Problem,
    incumbent: Schedule | None,
    deadline: float,
    on_progress: Callable[[Schedule | None, int], None] | None = None,
) -> SearchResult:
    """Runs the solver's stages. `on_progress` gets the incumbent and the bound as they improve."""
    if not problem.has_starts:
        return SearchResult("INFEASIBLE", None, 0)
    problem = drop_dominated_starts(problem, incumbent)
    components = [_Component(problem, each, incumbent, deadline) for each in decompose(problem)]

    def report() -> None:
        if on_progress is not None:
            on_progress(*_combine(components))

    status: SolveStatus = "OPTIMAL"
    report()
    try:
        # Every root is solved before any branching, which may take all of the time that is left.
        for component in components:
            if len(components) <= _MAX_REPORTED_ROOTS:
                component.on_progress = report
            if not component.is_solved:
                component.solve_root()
        report()
        for component in components:
            component.on_progress = report
            if status == "OPTIMAL":
                component.tighten()
            if status == "OPTIMAL" and not component.is_solved:
                status = component.branch_and_bound(component.fix_by_reduced_costs())
    except OutOfTimeError:
        status = "UNKNOWN"
    incumbent, bound = _combine(components)
    if status in ("FEASIBLE", "UNKNOWN"):
        status = "UNKNOWN" if incumbent is None else "FEASIBLE"
    return SearchResult(status, incumbent, bound)


class _Component:
    """The search of some meetings that share nothing with the others."""

    def __init__(
        self, whole: Problem, meetings: list[int], incumbent: Schedule | None, deadline: float
    ) -> None:
        self.meetings, self.problem, self._deadline = meetings, whole.subproblem(meetings), deadline
        self.packing = formulate(self.problem)
        self.on_progress: Callable[[], None] = lambda: None
        # Every schedule's objective is a multiple of this.
        self._gcd = int(np.gcd.reduce(self.packing.columns.profit)) or 1
        self._planes: CuttingPlanes | None = None
        self._cuts = Rows.of_sums([])
        self._lagrangian = LagrangianRelaxation(self.packing.columns).bound(self._cuts, np.empty(0))
        self.incumbent: Schedule | None = None
        self._objective, self.bound = -self._gcd, self._lagrangian.value
        if incumbent is not None:
            self.update_incumbent(self.packing.columns_of([incumbent[each] for each in meetings]))

    @property
    def is_solved(self) -> bool:
        return self._objective >= self.bound

    def solve_root(self) -> None:
        """Solves the LP, adds clique cuts and dives."""
        relaxation = LpRelaxation(self.packing, self._lagrangian, self._deadline)
        if not self._bound_by(relaxation):
            return
        if not relaxation.fractional().any():
            self.update_incumbent(dive(relaxation, self._objective))
            return
        planes = CuttingPlanes(self.problem, relaxation, until(self._deadline))
        self._cut_and_dive(planes, with_zero_half=False)
        # Otherwise the LP's memory is free before the next one is built.
        if self._has_large_core():
            self._planes = planes

    def tighten(self) -> None:
        """Adds zero-half cuts and dives again, for as long as that pays."""
        planes, self._planes = self._planes, None
        share = (_ONE_SERIES_MEETINGS / len(self.meetings)) ** 2
        while planes and self._has_large_core() and self._bound_by(planes.relaxation):
            gap = self.bound - self._objective
            self._cut_and_dive(planes, with_zero_half=True)
            if self.bound - self._objective >= (1 - share) * gap:
                return

    def fix_by_reduced_costs(self) -> Mask:
        """Keeps only the incumbent's columns, and all that a better schedule could use."""
        kept = self._lagrangian.can_reach(self._objective + self._gcd)
        return kept if self.incumbent is None else kept | self.packing.columns_of(self.incumbent)

    def branch_and_bound(self, kept: Mask) -> SolveStatus:
        """Has CP-SAT search the kept columns, with the cuts and with the incumbent as its hint."""
        core = PackingModel(self.packing.restrict(kept), self._deadline)
        core.add_cuts(self._cuts.restrict(kept))
        core.maximize(self.packing.columns.profit[kept] // self._gcd)
        if self.incumbent is not None:
            core.hint(self.packing.columns_of(self.incumbent)[kept])

        def on_solution(values: Mask) -> None:
            chosen = np.zeros_like(kept)
            chosen[kept] = values
            self.update_incumbent(chosen)

        def on_bound(bound: float) -> None:
            if math.isfinite(bound):
                self.update_bound(self._gcd * math.ceil(bound))

        status, values = core.solve(CP_SAT_PARAMETERS, on_solution, on_bound)
        if values is not None:
            on_solution(values)
        if status == "OPTIMAL":
            self.update_bound(self._objective)
        return status

    def update_incumbent(self, chosen: Mask | None) -> None:
        if chosen is None:
            return
        if (objective := int(self.packing.columns.profit[chosen].sum())) > self._objective:
            self._objective, self.incumbent = objective, self.packing.schedule_of(chosen)
            self.on_progress()

    def update_bound(self, bound: int) -> None:
        bound = max(bound - bound % self._gcd, self._objective, 0)
        if bound < self.bound:
            self.bound = bound
            self.on_progress()

    def _has_large_core(self) -> bool:
        return not self.is_solved and bool(self.fix_by_reduced_costs().sum() > _SMALL_CORE)

    def _cut_and_dive(self, planes: CuttingPlanes, *, with_zero_half: bool) -> None:
        more = len(self.meetings) // _MEETINGS_FOR_EACH_ROUND if with_zero_half else 0
        for _ in range(max(_CUT_ROUNDS, more)):
            if self.is_solved:
                return
            if not planes.add_round(with_zero_half=with_zero_half):
                break
            if not self._bound_by(planes.relaxation):
                break
        self._cuts = planes.useful_cuts()
        self.update_incumbent(dive(planes.relaxation, self._objective))

    def _bound_by(self, relaxation: LpRelaxation) -> bool:
        """Returns whether the LP has an optimum."""
        if relaxation.solve():
            self._lagrangian = relaxation.lagrangian_bound
            self.update_bound(self._lagrangian.value)
        return relaxation.is_optimal


def _combine(components: list[_Component]) -> tuple[Schedule | None, int]:
    """The incumbent and the bound of the whole problem."""
    bound = sum(component.bound for component in components)
    assigned: dict[int, Assignment] = {}
    for component in components:
        if component.incumbent is None:
            return None, bound
        assigned.update(zip(component.meetings, component.incumbent, strict=True))
    return [assigned[meeting] for meeting in sorted(assigned)], bound
