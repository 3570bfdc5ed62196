"""The LP that loads rows and slots on demand, and the cuts that tighten it."""

import math
from itertools import product

import numpy as np
import pytest

from slotproof_oracle.families.agenda.solver import relaxation
from slotproof_oracle.families.agenda.solver.clique_cuts import ConflictGraph
from slotproof_oracle.families.agenda.solver.cutting_planes import CuttingPlanes
from slotproof_oracle.families.agenda.solver.deadline import unlimited
from slotproof_oracle.families.agenda.solver.diving import dive
from slotproof_oracle.families.agenda.solver.lagrangian import LagrangianRelaxation
from slotproof_oracle.families.agenda.solver.packing import formulate
from slotproof_oracle.families.agenda.solver.rows import Rows
from slotproof_oracle.families.agenda.solver.tables import Tables
from slotproof_oracle.families.agenda.solver.zero_half_cuts import zero_half_cuts
from tests.harness.company import company
from tests.support.agendas import agenda, at, hours, meeting, person, planning_agenda


def solved_lp(problem):
    packing = formulate(problem)
    alone = LagrangianRelaxation(packing.columns).bound(Rows.of_sums([]), np.empty(0))
    lp = relaxation.LpRelaxation(packing, alone, math.inf)
    assert lp.solve()
    return lp


def ring(size):
    """Each meeting shares a person with the next, and loses half if it is not at nine."""
    names = [f"p{n}" for n in range(size)]
    early = {"preferred_hours": hours("09:00", "10:00"), "late_penalty_per_hour": 0.5}
    held = [meeting(f"m{n}", names[n - 1], names[n]) for n in range(size)]
    people = [person(name, **early) for name in names]
    return Tables(agenda(*held, people=people, end_time=at("12:00"), step_minutes=60))


@pytest.mark.parametrize(
    ("size", "with_zero_half", "before", "after"),
    [(3, False, 0.75, 0.5), (5, False, 0.75, 0.75), (5, True, 0.75, 0.6)],
)
def test_cliques_cut_off_a_triangle_and_only_zero_half_cuts_a_ring_of_five(
    size, with_zero_half, before, after
):
    tables = ring(size)
    lp = solved_lp(tables.problem)
    assert tables.score(lp.lagrangian_bound.value) == pytest.approx(before)
    planes = CuttingPlanes(tables.problem, lp, unlimited)
    while planes.add_round(with_zero_half=with_zero_half):
        lp.solve()
    assert tables.score(lp.lagrangian_bound.value) == pytest.approx(after)


def test_a_zero_half_cut_rounds_every_number_down():
    rows = Rows.of_terms([{0: 1, 1: 1, 3: -1}, {1: 1, 2: 1, 4: 3}, {2: 1, 0: 1}], 1)
    cuts = zero_half_cuts(rows, np.array([0.5, 0.5, 0.5, 0, 0]), 10, unlimited)
    assert (cuts.terms(), cuts.upper.tolist()) == ([{0: 1, 1: 1, 2: 1, 3: -1, 4: 1}], [1])


def test_loading_on_demand_gives_the_optimum_of_the_whole_lp(monkeypatch):
    tasks = [company(30, seed=1), *(planning_agenda(n, meetings=7, steps=30) for n in range(20))]
    problems = [problem for task in tasks if (problem := Tables(task).problem).has_starts]
    monkeypatch.setattr(relaxation, "_FIRST_SLOTS", 1)
    on_demand = list(map(solved_lp, problems))
    monkeypatch.setattr(relaxation, "_MAX_ROUNDS", 0)
    assert len(problems) > 5
    for lp, whole in zip(on_demand, map(solved_lp, problems), strict=True):
        assert lp.value == pytest.approx(whole.value)
        if lp.holds_every_meeting:
            assert lp.lagrangian_bound.value <= whole.value * (1 + 1e-6) + 1


def test_a_dive_ends_at_a_schedule_and_gives_the_lp_its_bounds_back():
    lp = solved_lp(Tables(company(30, seed=1)).problem)
    before = lp.value
    assert lp.fractional().any()
    chosen = dive(lp, to_beat=0)
    assert (lp.rows.slack(chosen) >= 0).all()
    assert lp.columns.meeting[chosen & lp.columns.is_meeting].tolist() == list(range(30))
    assert lp.solve()
    assert lp.value == pytest.approx(before)
    assert dive(lp, to_beat=math.ceil(before) + 1) is None


def test_the_conflict_graph_is_symmetric_and_has_every_edge_of_the_model():
    problem = Tables(company(10, seed=2)).problem
    packing = formulate(problem)
    order = np.random.default_rng(0).permutation(len(packing))
    graph, vertex = ConflictGraph(problem, packing.columns, order), np.argsort(order)
    adjacent = np.array(
        [list(f"{graph.neighbours(n):0{len(order)}b}"[::-1]) for n in vertex.tolist()], np.int8
    )[:, vertex]
    assert (adjacent == adjacent.T).all()
    for row in (*packing.assignment_rows(), *packing.clique_rows()):
        assert all(adjacent[a, b] == (a != b) for a, b in product(row, row))
