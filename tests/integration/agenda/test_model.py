"""The solver's stages against exhaustive search and the whole model, and what a solve promises."""

import math
from datetime import datetime, timedelta
from functools import partial
from itertools import product

import numpy as np
import pytest

from slotproof import SlotproofError
from slotproof._families.agenda.task import LocalHours
from slotproof._zones import zone_named
from slotproof_oracle.families.agenda import proofs
from slotproof_oracle.families.agenda.solver import feasibility, search
from slotproof_oracle.families.agenda.solver.clique_cuts import ConflictGraph
from slotproof_oracle.families.agenda.solver.grid import Availability, Grid
from slotproof_oracle.families.agenda.solver.lagrangian import LagrangianRelaxation
from slotproof_oracle.families.agenda.solver.model import FULL_LP, PackingModel
from slotproof_oracle.families.agenda.solver.packing import formulate
from slotproof_oracle.families.agenda.solver.presolve import drop_dominated_starts
from slotproof_oracle.families.agenda.solver.relaxation import LpRelaxation
from slotproof_oracle.families.agenda.solver.rows import Rows
from slotproof_oracle.families.agenda.solver.tables import Tables
from slotproof_oracle.families.agenda.solver.zero_half_cuts import halved_sums
from tests.harness.company import company
from tests.support.agenda_solves import crowded_tasks, solve
from tests.support.agendas import (
    agenda,
    at,
    busy,
    meeting,
    person,
    place,
    planning_agenda,
    proposal,
    random_agenda,
    valid_schedules,
)


def test_reduced_cost_fixing_and_cuts_keep_the_optimum_of_the_whole_model(monkeypatch):
    monkeypatch.setattr(search, "_SMALL_CORE", 0)
    tasks = [random_agenda(seed, meetings=9, steps=14, people=4) for seed in range(120)]
    tasks += [planning_agenda(seed, meetings=7, steps=14, people=6) for seed in range(60)]
    feasible = 0
    for task in [*tasks, *(company(16, seed) for seed in range(6))]:
        tables = Tables(task)
        packing = formulate(tables.problem)
        model = PackingModel(packing, math.inf)
        model.maximize(packing.columns.profit)
        status, chosen = model.solve(FULL_LP)
        best = 0 if chosen is None else tables.score(packing.columns.profit[chosen].sum())
        solution = solve(task)
        assert (solution.status, solution.best_score) == (status, pytest.approx(best, abs=1e-6))
        feasible += chosen is not None
    assert feasible > 25


@pytest.mark.parametrize(("draw_task", "count"), [(random_agenda, 80), (planning_agenda, 40)])
def test_no_valid_schedule_has_a_conflict_breaks_a_cut_or_beats_any_bound(draw_task, count):
    draw, checked = np.random.default_rng(0), 0
    for task in map(draw_task, range(1_000, 1_000 + count)):
        tables = Tables(task)
        if not tables.problem.has_starts:
            continue
        packing = formulate(tables.problem)
        alone = LagrangianRelaxation(packing.columns).bound(Rows.of_sums([]), np.empty(0))
        rows = LpRelaxation(packing, alone, math.inf).rows
        sets = [tuple(np.flatnonzero(draw.random(len(rows)) < 0.3)) for _ in range(20)]
        rows = Rows.stack(rows, halved_sums(rows, sets, len(packing)))
        duals = packing.columns.profit.max() / 30 * draw.normal(size=len(rows))
        bound = LagrangianRelaxation(packing.columns).bound(rows, duals)
        graph = ConflictGraph(tables.problem, packing.columns, np.arange(len(packing)))
        for score, schedule in valid_schedules(task):
            values = packing.columns_of(tables.schedule_of(schedule))
            chosen = np.flatnonzero(values).tolist()
            objective = int(packing.columns.profit[chosen].sum())
            assert tables.score(objective) == pytest.approx(score, abs=1e-7)
            assert not any(graph.neighbours(a) >> b & 1 for a, b in product(chosen, chosen))
            assert (rows.slack(values) >= 0).all()
            assert bound.can_reach(objective)[chosen].all()
            checked += 1
    assert checked > 500


@pytest.mark.parametrize(
    ("at_nine", "at_ten"),
    [([0.4, 0.4], [0.6]), ([0.29], [0.28]), ([0.1000021], [0.1]), ([1 / 3], [0.33333])],
)
def test_rounding_to_integers_does_not_change_the_optimum(at_nine, at_ten):
    bumps = [busy("09:00", "10:00", bump_penalty=cost) for cost in at_nine]
    bumps += [busy("10:00", "11:00", bump_penalty=cost) for cost in at_ten]
    task = agenda(
        meeting("m", "ana"),
        meeting("other", person("ana", weight=0)),
        people=[person("ana", busy=bumps)],
        end_time=at("11:00"),
    )
    solution = solve(task)
    assert solution.schedule == (place("m", "10:00"), place("other", "09:00"))
    assert solution.best_score == solution.best_bound == pytest.approx(1 - sum(at_ten), abs=1e-12)


def test_the_guests_who_count_least_stay_away_to_fit_a_room_or_another_meeting():
    guests = [person(who, weight=w, optional=True) for who, w in (("bo", 1), ("cy", 2), ("di", 3))]
    task = agenda(
        meeting("a", "ana", *guests, room_ids=["r"]),
        meeting("b", "di"),
        rooms=[{"room_id": "r", "capacity": 2}],
        end_time=at("10:00"),
    )
    assert solve(task).schedule == (place("a", "09:00", "r", ["bo", "di"]), place("b", "09:00"))


def test_a_guest_who_adds_nothing_still_comes_if_they_can():
    task = agenda(meeting("a", "ana", person("bo", weight=0, optional=True)), meeting("b", "ana"))
    assert [placement.absent_person_ids for placement in solve(task).schedule] == [(), ()]


def test_alternatives_are_the_best_of_each_start_by_score_and_then_time():
    listed = 0
    draws = product((random_agenda, planning_agenda), range(100))
    for task in (draw_task(seed, meetings=1, steps=10) for draw_task, seed in draws):
        best = {}
        for score, (placement,) in valid_schedules(task):
            best[placement.start_time] = max(score, best.get(placement.start_time, 0))
        solution = solve(task, max_alternatives=4)
        found = [(each.placement.start_time, each.score) for each in solution.alternatives]
        assert found == sorted(best.items(), key=lambda entry: (-entry[1], entry[0]))[:4]
        assert solution.schedule == tuple(each.placement for each in solution.alternatives[:1])
        assert solution.schedule == solve(task).schedule
        listed += len(found)
    assert listed > 200


@pytest.mark.parametrize(
    "name", ["America/Havana", "America/Nuuk", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Beirut"]
)
@pytest.mark.parametrize("year", [2011, 2027])
def test_daily_hours_follow_the_wall_clock_through_every_change(name, year):
    ends = {"start_time": f"{year}-01-05T00:00:00Z", "end_time": f"{year + 1}-01-05T00:00:00Z"}
    grid = Grid(agenda(meeting("m", "ana"), **ends))
    epoch = datetime(1970, 1, 1, tzinfo=zone_named(name))
    for start, end, minutes in [
        ("00:00", "00:30", (0, 30)),
        ("23:30", "02:15", (1410, 1575)),
        ("24:00", "24:00", (1440, 2880)),
    ]:
        expected = [
            [(epoch + timedelta(day, minutes=after)).timestamp() for day in grid.days]
            for after in minutes
        ]
        assert np.array(grid.daily(name, LocalHours(start=start, end=end))).tolist() == expected


@pytest.mark.parametrize("fault", ["noise", "extremes", "no answer"])
def test_an_lp_that_goes_wrong_costs_only_time(monkeypatch, fault):
    tasks, draw, honest = crowded_tasks(), np.random.default_rng(0), LagrangianRelaxation.bound
    optima = list(map(solve, tasks))
    if fault == "noise":
        factors = partial(draw.normal, 1, 0.2)
    else:
        factors = partial(draw.choice, [1, 1, 1, -1, 1e30, np.nan])
    monkeypatch.setattr(
        LagrangianRelaxation, "bound", lambda self, rows, y: honest(self, rows, y * factors(len(y)))
    )
    if fault == "no answer":
        monkeypatch.setattr(LpRelaxation, "solve", lambda _: False)
    for solution, optimum in zip(map(solve, tasks), optima, strict=True):
        assert solution.status == optimum.status
        assert solution.best_score == pytest.approx(optimum.best_score, abs=1e-7)


@pytest.mark.parametrize(("draw_task", "steps"), [(random_agenda, 30), (planning_agenda, 120)])
@pytest.mark.long
def test_dominance_keeps_the_optimum_where_it_drops_starts(monkeypatch, draw_task, steps):
    tasks = [draw_task(seed, meetings=4, steps=steps) for seed in range(80)]
    problems = [Tables(task).problem for task in tasks]
    assert (
        sum(len(formulate(drop_dominated_starts(each))) < len(formulate(each)) for each in problems)
        > 30
    )
    optima = list(map(solve, tasks))
    for module in (search, feasibility):
        monkeypatch.setattr(module, "drop_dominated_starts", lambda problem, *_: problem)
    for solution, optimum in zip(map(solve, tasks), optima, strict=True):
        assert solution.status == optimum.status
        assert solution.best_score == pytest.approx(optimum.best_score, abs=1e-7)


def test_watching_a_solve_does_not_change_it_and_shows_only_true_figures():
    task, updates = company(30, seed=2), []
    solution = solve(task, on_progress=lambda *figures: updates.append(figures))
    assert solution == solve(task)
    scores, bounds = map(list, zip(*updates, strict=True))
    assert scores == sorted(scores)
    assert bounds == sorted(bounds, reverse=True)
    assert scores[0] < scores[-1] <= solution.best_score <= bounds[-1] < bounds[0]


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("free", lambda self, length: self.in_hours(length)),
        ("utility", lambda self, held, starts: np.full(len(starts), 0.99999)),
    ],
)
@pytest.mark.parametrize("on_progress", [None, print])
def test_a_fault_in_the_model_fails_the_call(monkeypatch, rule, broken, on_progress):
    monkeypatch.setattr(Availability, rule, broken)
    task = agenda(meeting("m", "ana"), people=[person("ana", busy=[busy("09:00", "10:00")])])
    with pytest.raises(SlotproofError, match="the CP-SAT model and the scorer disagree"):
        solve(task, on_progress=on_progress)
    clock = "09:00" if rule == "free" else "10:00"
    with pytest.raises(SlotproofError, match="the CP-SAT model and the scorer disagree"):
        proofs.prove_verdict(task, proposal(place("m", clock)), 300)


@pytest.mark.parametrize("callback", ["on_solution", "on_bound"])
def test_a_callback_that_fails_stops_the_solver_with_its_own_error(callback):
    packing = formulate(Tables(company(8, seed=1)).problem)
    model = PackingModel(packing, math.inf)
    model.maximize(packing.columns.profit)
    with pytest.raises(ZeroDivisionError):
        model.solve(FULL_LP, **{callback: lambda _: 1 / 0})


def test_a_few_meetings_fit_on_a_year_of_five_minute_steps():
    dated = {"preferred_date": "2027-12-01", "day_penalty_per_day": 0.001}
    held = [meeting(name, "ana", "bo?", **dated) for name in "abc"]
    solution = solve(agenda(*held, end_time="2028-03-01T00:00:00Z", step_minutes=5))
    assert (solution.status, solution.best_score) == ("OPTIMAL", 1)
