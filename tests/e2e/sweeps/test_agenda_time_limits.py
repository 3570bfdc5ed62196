"""Wherever time runs out, the status and the bound of a solve are true."""

import math
import time
from functools import partial
from itertools import chain, count, repeat

import pytest
from ortools.linear_solver.pywraplp import Solver

from slotproof import SlotproofError
from slotproof_oracle.core import deadlines
from slotproof_oracle.families.agenda import baselines, proofs
from slotproof_oracle.families.agenda.scorer import Scorer
from slotproof_oracle.families.agenda.scorer.calendars import BusyIndex
from slotproof_oracle.families.agenda.solver import (
    deadline,
    heuristics,
    presolve,
    search,
)
from slotproof_oracle.families.agenda.solver.clique_cuts import CliqueSeparator
from slotproof_oracle.families.agenda.solver.grid import Availability
from slotproof_oracle.families.agenda.solver.packing import Packing
from tests.harness.company import company, side_by_side
from tests.support.agenda_solves import assert_true_figures, crowded_tasks, solve
from tests.support.agendas import (
    agenda,
    at,
    busy,
    hours,
    meeting,
    person,
    place,
    proposal,
)


def score_of(task, schedule):
    verdict = Scorer(task).verdict(proposal(*schedule))
    assert verdict.valid
    return verdict.score


def test_out_of_time_gives_a_baseline_and_a_true_bound():
    task = company(30, seed=1)
    rushed, proved = solve(task, 1e-9), solve(task)
    assert (rushed.status, proved.status) == ("FEASIBLE", "OPTIMAL")
    assert rushed.best_score == score_of(task, rushed.schedule) >= rushed.first_fit_score
    assert rushed.best_score < proved.best_score <= rushed.best_bound <= 1


def test_out_of_time_preferences_count_even_where_the_greedy_is_stuck():
    ana = person("ana", preferred_hours=hours("09:00", "10:00"), late_penalty_per_hour=0.1)
    bo = person("bo", preferred_hours=hours("11:00", "12:00"), early_penalty_per_hour=0.5)
    held = meeting("a", "ana"), meeting("b", "ana", latest_end_time=at("10:00")), meeting("c", "bo")
    task = agenda(*held, people=[ana, bo])
    assert baselines.best_slot_greedy(task) is None
    rushed = solve(task, 1e-9)
    assert rushed.status == "FEASIBLE"
    assert rushed.schedule == (place("a", "10:00"), place("b", "09:00"), place("c", "11:00"))


def solve_until_reading(monkeypatch, task, readings):
    """The clock stands still until it has been read this many times, and then time is up."""
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", partial(next, chain([0.0] * readings, repeat(1e3))))
        return solve(task)


def test_wherever_the_search_runs_out_of_time_the_status_and_the_bound_are_true(monkeypatch):
    monkeypatch.setattr(proofs, "with_grace_period", lambda _: deadline.unlimited)
    monkeypatch.setattr(presolve, "_MIN_COMPONENT_STARTS", 1)
    monkeypatch.setattr(search, "_SMALL_CORE", 0)
    statuses = set()
    for task in [*crowded_tasks(), side_by_side([company(8, seed) for seed in (1, 2)])]:
        optimum = solve(task)
        for readings in count(1):
            solution = solve_until_reading(monkeypatch, task, readings)
            assert_true_figures(solution, optimum)
            statuses.add(solution.status)
            if solution.status == optimum.status:
                break
    assert statuses == {"OPTIMAL", "FEASIBLE", "INFEASIBLE", "UNKNOWN"}


def test_wherever_the_grace_period_runs_out_the_status_and_the_bound_are_true(monkeypatch):
    task = company(5, seed=1)
    optimum, statuses = solve(task), []
    monkeypatch.setattr(deadline, "_GRACE_SECONDS", 0)
    while "OPTIMAL" not in statuses:
        solution = solve_until_reading(monkeypatch, task, 1 + len(statuses))
        assert_true_figures(solution, optimum)
        statuses.append(solution.status)
    assert list(dict.fromkeys(statuses)) == ["UNKNOWN", "FEASIBLE", "OPTIMAL"]


@pytest.mark.parametrize(
    ("owner", "step", "status"),
    [
        (Availability, "utility", "UNKNOWN"),
        (heuristics.PartialSchedule, "earliest", "UNKNOWN"),
        (Packing, "cliques", "FEASIBLE"),
        (CliqueSeparator, "_lift", "FEASIBLE"),
    ],
    ids=["tables", "first fit", "LP", "cliques"],
)
def test_building_stops_at_the_step_in_which_time_runs_out(monkeypatch, owner, step, status):
    steps, honest = [], getattr(owner, step)
    monkeypatch.setattr(owner, step, lambda *given: steps.append(step) or honest(*given))
    monkeypatch.setattr(time, "monotonic", lambda: 1e3 * len(steps))
    monkeypatch.setattr(deadline, "_GRACE_SECONDS", 0)
    assert (solve(company(30, seed=1)).status, len(steps)) == (status, 1)


def test_the_grace_period_is_counted_in_cpu_time_from_when_the_deadline_is_seen(monkeypatch):
    cpu = [100.0]
    monkeypatch.setattr(time, "thread_time", lambda: cpu[0])
    check = deadline.with_grace_period(-math.inf)
    check()
    cpu[0] += 0.4
    check()
    cpu[0] += 0.2
    with pytest.raises(deadline.OutOfTimeError):
        check()


def test_with_no_time_a_verdict_is_unproved():
    task = agenda(meeting("m", "ana"))
    with pytest.raises(SlotproofError, match="prove"):
        proofs.prove_verdict(task, proposal(place("m", "10:00")), 0)


@pytest.mark.parametrize(("seconds_used", "status"), [(10, "OPTIMAL"), (299, "FEASIBLE")])
def test_an_lp_that_the_wall_clock_stops_goes_on_while_much_time_is_left(
    monkeypatch, seconds_used, status
):
    now, honest = [0], Solver.Solve

    def stopped_once(solver):
        if now[0]:
            return honest(solver)
        now[0] = seconds_used
        return Solver.NOT_SOLVED

    monkeypatch.setattr(Solver, "Solve", stopped_once)
    monkeypatch.setattr(deadlines, "now", lambda: now[0])
    assert solve(company(30, seed=1), 300).status == status


@pytest.mark.parametrize("effort", [0, 1e-4, 1e-3])
def test_a_search_of_the_kept_columns_that_is_cut_short_proves_nothing(monkeypatch, effort):
    tasks = crowded_tasks()
    optima = list(map(solve, tasks))
    monkeypatch.setattr(search, "dive", lambda *_: None)
    limited = search.CP_SAT_PARAMETERS | {"max_deterministic_time": effort}
    monkeypatch.setattr(search, "CP_SAT_PARAMETERS", limited)
    solutions = list(map(solve, tasks))
    for solution, optimum in zip(solutions, optima, strict=True):
        assert_true_figures(solution, optimum)
    assert any(solution.status == "FEASIBLE" for solution in solutions)


def test_confirming_a_schedule_does_not_visit_each_range_that_it_bumps(monkeypatch):
    visited, overlapping = [], BusyIndex.overlapping

    def noted(bookings, span):
        visited.extend(found := overlapping(bookings, span))
        return found

    monkeypatch.setattr(BusyIndex, "overlapping", noted)
    all_day = [busy("00:00", "23:59", bump_penalty=0.001)] * 500
    task = agenda(meeting("m", "ana"), people=[person("ana", busy=all_day)])
    assert proofs.solve(task, 60).best_score == 0.5
    assert visited == []
