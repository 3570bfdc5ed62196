"""Agendas that fall into independent components, which are solved apart."""

import math

import pytest

from slotproof_oracle.families.agenda.solver import presolve, search
from slotproof_oracle.families.agenda.solver.tables import Tables
from tests.harness.company import company, side_by_side
from tests.support.agenda_solves import solve
from tests.support.agendas import (
    agenda,
    gap,
    meeting,
    random_agenda,
    valid_schedules,
)


@pytest.mark.long
def test_the_optimum_of_independent_components_is_that_of_exhaustive_search(monkeypatch):
    monkeypatch.setattr(presolve, "_MIN_COMPONENT_STARTS", 1)
    split = {"OPTIMAL": 0, "INFEASIBLE": 0}
    for task in (random_agenda(seed, meetings=4, steps=3, people=7) for seed in range(150)):
        solution, scores = solve(task), [score for score, _ in valid_schedules(task)]
        assert solution.status == ("OPTIMAL" if scores else "INFEASIBLE"), task.task_id
        assert solution.best_score == pytest.approx(max(scores, default=0), abs=1e-6), task.task_id
        split[solution.status] += len(presolve.decompose(Tables(task).problem)) > 1
    assert min(split.values()) > 10


@pytest.mark.parametrize(
    ("second", "gaps", "expected"),
    [
        (meeting("c", "cy"), [], [[0], [1], [2]]),
        (meeting("c", "ana"), [], [[0, 2], [1]]),
        (meeting("c", "cy", "ana?"), [], [[0, 2], [1]]),
        (meeting("c", "cy", room_ids=["s", "r"]), [], [[0, 2], [1]]),
        (meeting("c", "cy"), [gap("c", "a")], [[0, 2], [1]]),
        (meeting("c", "ana", "bo"), [], [[0, 1, 2]]),
    ],
)
def test_a_person_a_guest_a_room_or_a_gap_joins_two_components(monkeypatch, second, gaps, expected):
    held = meeting("a", "ana", room_ids=["r"]), meeting("b", "bo"), second
    problem = Tables(agenda(*held, gaps=gaps, rooms=[{"room_id": "r"}, {"room_id": "s"}])).problem
    assert len(presolve.decompose(problem)) == 1
    monkeypatch.setattr(presolve, "_MIN_COMPONENT_STARTS", 1)
    assert sorted(presolve.decompose(problem)) == expected


@pytest.mark.long
def test_teams_proved_apart_have_the_optimum_of_the_whole_and_true_progress(monkeypatch):
    task, updates = side_by_side([company(16, seed) for seed in range(6)]), []
    assert len(presolve.decompose(Tables(task).problem)) > 4
    apart = solve(task, on_progress=lambda *figures: updates.append(figures))
    assert all(score <= apart.best_score <= bound for score, bound in updates)
    assert updates[-1] == pytest.approx((apart.best_score, apart.best_score), abs=1e-6)
    monkeypatch.setattr(presolve, "_MIN_COMPONENT_STARTS", math.inf)
    whole = solve(task)
    assert (apart.status, apart.first_fit_score) == ("OPTIMAL", whole.first_fit_score)
    assert apart.best_score == pytest.approx(whole.best_score, abs=1e-7)


@pytest.mark.parametrize("crowded", [0, 1])
def test_one_component_with_no_schedule_leaves_the_whole_with_none(monkeypatch, crowded):
    monkeypatch.setattr(presolve, "_MIN_COMPONENT_STARTS", 1)
    teams = [agenda(meeting("m", "ana")), agenda(meeting("m", "ana"))]
    teams[crowded] = agenda(*(meeting(f"m{n}", "ana") for n in range(4)))
    result = search.maximize(Tables(side_by_side(teams)).problem, None, math.inf)
    assert result[:2] == ("INFEASIBLE", None)
