"""The scorer and the solver against a plain reading of the manual, on small random agendas."""

from datetime import datetime, timedelta
from functools import partial
from random import Random

import pytest

from slotproof import AgendaProposal
from slotproof.v1 import task_pb2
from slotproof_oracle.families.agenda import proofs
from slotproof_oracle.families.agenda.scorer import Scorer
from tests.support import plain_agenda
from tests.support.agenda_solves import solve
from tests.support.agendas import PLANNING_RULES, contested, planning_agenda, random_agenda


def random_schedule(data, rng):
    """Most entries are valid alone, and some schedules then get a fault of form."""
    schedule = []
    for meeting in data["meetings"]:
        entries = list(plain_agenda.entries(data, meeting))
        rng.shuffle(entries)
        valid = (each for each in entries if plain_agenda.Held(data, each).is_valid_alone())
        schedule.append(next(valid, entries[0]) if rng.random() < 0.8 else entries[0])
    first, *rest = schedule
    moved = datetime.fromisoformat(first["start_time"]) + timedelta(minutes=rng.choice([1, -180]))
    faulty = [
        rest,
        [*schedule, first],
        [*schedule, first | {"meeting_id": "unknown"}],
        [first | {"start_time": moved.isoformat()}, *rest],
        [first | {"room_id": rng.choice([None, "r0", "r1", "unknown"])}, *rest],
        [first | {"absent_person_ids": [rng.choice(["p0", "p1", "unknown"])]}, *rest],
        [first | {"chosen_person_ids": rng.choices(["p0", "p1", "p2", "unknown"], k=2)}, *rest],
        [first | {"chosen_person_ids": first["chosen_person_ids"][1:]}, *rest],
    ]
    return rng.choice(faulty) if rng.random() < 0.25 else rng.sample(schedule, len(schedule))


def test_the_plain_reading_gives_an_optimum_that_is_known():
    assert plain_agenda.optimum(contested().model_dump(mode="json")) == pytest.approx(0.9)


@pytest.mark.long
def test_the_scorer_and_the_model_give_the_plain_verdict():
    rng, valid, violations = Random(0), 0, set()
    for task in [*map(random_agenda, range(150)), *map(planning_agenda, range(100))]:
        data, scorer = task.model_dump(mode="json"), Scorer(task)
        for number in range(8):
            schedule = random_schedule(data, rng)
            expected = plain_agenda.score(data, schedule)
            proposal = AgendaProposal.model_validate({"schedule": schedule})
            # A proof fails if the model and the scorer differ.
            verdict = (
                scorer.verdict(proposal)
                if number % 2
                else proofs.prove_verdict(task, proposal, 300)
            )
            assert verdict.valid == (expected is not None), (task.task_id, schedule)
            assert verdict.score == pytest.approx(expected or 0, abs=1e-11), (
                task.task_id,
                schedule,
            )
            valid += verdict.valid
            violations |= {violation.kind for violation in verdict.violations}
    assert valid > 200
    unknown_meeting, gap = (
        task_pb2.VIOLATION_KIND_UNKNOWN_MEETING,
        task_pb2.VIOLATION_KIND_GAP_NOT_KEPT,
    )
    assert violations >= set(range(unknown_meeting, gap + 1)) | {
        task_pb2.VIOLATION_KIND_ROOM_LACKS_FEATURE,
        task_pb2.VIOLATION_KIND_POOL_NOT_FILLED,
        task_pb2.VIOLATION_KIND_DAILY_LIMIT_EXCEEDED,
    }


@pytest.mark.parametrize(
    ("count", "draw_task"),
    [
        (250, random_agenda),
        (60, partial(random_agenda, meetings=4, steps=7, people=4)),
        *((40, partial(planning_agenda, rules=[rule])) for rule in PLANNING_RULES),
        (120, planning_agenda),
    ],
)
@pytest.mark.long
def test_the_solver_finds_the_optimum_of_brute_force(count, draw_task):
    feasible = 0
    for task in map(draw_task, range(count)):
        data, solution = task.model_dump(mode="json"), solve(task)
        best = plain_agenda.optimum(data)
        assert solution.status == ("INFEASIBLE" if best is None else "OPTIMAL"), task.task_id
        if best is not None:
            earned = plain_agenda.score(data, solution.model_dump(mode="json")["schedule"])
            assert solution.best_score == pytest.approx(earned, abs=1e-11), task.task_id
            assert solution.best_score == pytest.approx(best, abs=1e-6), task.task_id
            feasible += 1
    assert 0.2 * count < feasible < 0.9 * count
