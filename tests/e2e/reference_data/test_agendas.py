"""Agreement with published answers and with a third reading of the rules."""

from random import Random

import pytest

from slotproof import AgendaTask
from slotproof._wire.tasks import decode_solution
from slotproof_oracle.core.certificates import checked_certificate
from slotproof_oracle.families.agenda import baselines
from slotproof_oracle.families.agenda.scorer import Scorer
from slotproof_oracle.families.registry import FAMILIES
from tests.support.agendas import every_placement, proposal, random_agenda
from tests.support.reference_data import reference_module, shared_lines, shared_path


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("calbench", 216),
        ("zones", 34),
        pytest.param("dense", 6, marks=pytest.mark.slow),
        pytest.param("csplib046", 27, marks=pytest.mark.slow),
    ],
)
def test_solve_gives_each_stored_answer(cli, name, count):
    path = f"data/agenda/{name}.jsonl"
    results = cli("solve", shared_path(path), "--json").lines
    assert len(results) == count
    for stored, result in zip(shared_lines(path), results, strict=True):
        assert_agrees(stored, result)
        assert result["certified"]


@pytest.mark.parametrize(("name", "count"), [("dense", 6), ("csplib046", 9)])
def test_long_proofs_give_their_stored_answers(name, count):
    """In this process, since an oracle's long solve would yield the CPU to every other test."""
    for stored in Random(0).sample(list(shared_lines(f"data/agenda/{name}.jsonl")), count):
        task = AgendaTask.model_validate(stored["task"])
        solution = FAMILIES["agenda"].solve(task, 3_600)
        assert checked_certificate(FAMILIES["agenda"].certifier(task), solution)
        solution.task_id = task.task_id
        assert_agrees(stored, decode_solution(solution).model_dump(mode="json"))


def assert_agrees(stored, result):
    task, right = stored["task"], stored["oracle"]
    assert (result["task_id"], result["status"]) == (task["task_id"], right["status"])
    if right["status"] == "INFEASIBLE":
        assert result["conflict"]
        assert result["conflict_is_minimal"]
    else:
        best = pytest.approx(right["best_score"], abs=1e-6)
        assert result["best_score"] == result["best_bound"] == best
        assert reference_module("agenda_scorer").evaluate(task, result["schedule"]) == (True, best)


def test_the_scorer_agrees_with_the_reference_on_random_schedules():
    reference, draw, valid = reference_module("agenda_scorer"), Random(0), 0
    for task in map(random_agenda, range(400)):
        scorer, as_json = Scorer(task), task.model_dump(mode="json")
        choices = [every_placement(task, held) for held in task.meetings]
        for _ in range(10):
            answer = proposal(*map(draw.choice, choices))
            verdict = scorer.verdict(answer)
            right = reference.evaluate(as_json, answer.model_dump(mode="json")["schedule"])
            assert (verdict.valid, pytest.approx(verdict.score, abs=1e-11)) == right
            valid += verdict.valid
    assert valid > 400


def test_first_fit_finishes_every_feasible_calendar_and_leaves_much_to_gain():
    shares = []
    for stored in shared_lines("data/agenda/zones.jsonl"):
        if stored["oracle"]["status"] == "OPTIMAL":
            task = AgendaTask.model_validate(stored["task"])
            verdict = Scorer(task).verdict(proposal(*baselines.first_fit(task)))
            shares.append(verdict.score / stored["oracle"]["best_score"])
    assert sum(shares) / len(shares) == pytest.approx(0.78, abs=0.02)
