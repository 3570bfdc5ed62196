"""Tasks with more ties than a solution lists, and solves that meet their time limit."""

import itertools
import time

import pytest
from hypothesis import given, settings

from slotproof import MeetingTask
from slotproof._families.meeting.answers import MAX_LISTED_TIES
from slotproof.v1.task_pb2 import SolveStatus
from slotproof_cli.viewer.meeting import MeetingScene
from slotproof_cli.viewer.scene import Cursor
from slotproof_oracle.families.meeting import proofs
from slotproof_oracle.families.meeting.audit.auditor import MeetingAuditor
from slotproof_oracle.families.meeting.scorer import enumeration
from slotproof_oracle.families.meeting.scorer.scores import StartScorer
from slotproof_oracle.families.meeting.solver import search
from tests.support.meetings import person, room, task, task_json, window, window_json
from tests.support.strategies import meeting_tasks

# 47 starts a day in 100 rooms, except that only the last room is free at the very first start, and
# that it is taken at the very last.
ROOMS = [room(n, [[0, 1]]) for n in range(99)] + [room(99, [[142, 143]])]
WHOLE_DAY = {"search_start_hour": 0, "search_end_hour": 24, "meeting_duration_slots": 1}
TIED = task_json(person(), num_days=3, rooms=ROOMS, **WHOLE_DAY)
TIES = 3 * 47 * 100 - 100


@pytest.fixture(scope="module")
def tied():
    made = MeetingTask.model_validate(TIED)
    return made, proofs.solve(made, 60)


def test_ties_are_counted_though_not_all_listed(tied):
    found = tied[1].meeting
    assert (len(found.best_proposals), found.best_proposal_count) == (MAX_LISTED_TIES, TIES)
    assert found.best_start_slots == [slot for slot in range(3 * 48) if slot % 48 != 47]
    assert ("00:00", "room_99") in {
        (each.start_time_utc, each.room_id) for each in found.best_proposals if not each.day_index
    }


def test_solve_reports_every_tie_and_an_unlisted_one_earns_the_full_reward(cli, client, tied):
    assert f"({TIES - 1:,} ties)" in cli("solve", cli.write("tied.json", TIED)).out
    for mode in ("utility", "ratio", "gain", "optimal"):
        unlisted = window("22:30", 2, 30, "room_99")
        assert client.score(tied[0], unlisted, reward_mode=mode).reward == 1


@pytest.mark.parametrize(
    ("stored", "right"),
    [
        (("22:30", 2, 30, "room_99"), True),
        (("23:00", 2, 30, "room_99"), False),
        (("22:30", 2, 60, "room_99"), False),
        (("22:30", -1, 30, "room_99"), False),
        (("22:30", 2, 30, "attic"), False),
    ],
)
def test_the_audit_judges_a_stored_window_that_is_not_listed(tied, stored, right):
    assert MeetingAuditor().confirms(*tied, {"best_proposals": [window_json(*stored)]}) == right


def test_show_marks_and_visits_the_ties_that_are_not_listed(tied):
    scene = MeetingScene(tied[0])
    assert scene.set_optimum(tied[1]).startswith(f"{TIES:,} windows")
    windows = itertools.product(range(3), range(100))
    assert sum(len(scene.optimal_steps(*each)) for each in windows) == TIES
    first, last = Cursor(0, 0, 1), Cursor(2, 99, 45)
    assert scene.next_optimum(None, 1) == scene.next_optimum(last, 1) == first
    assert scene.next_optimum(first, -1) == last
    assert scene.next_optimum(Cursor(1, 99, 46), 1) == Cursor(2, 0, 0)


@given(meeting_tasks())
@settings(max_examples=60)
@pytest.mark.long
def test_arrays_give_exactly_the_scores_that_answers_are_paid(data):
    made = MeetingTask.model_validate(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enumeration, "_FEW_STARTS", 0)
        scores = enumeration.enumerate_windows(made).score_at
    assert scores == {start: StartScorer(made).score(start) for start in scores}


def test_no_model_is_built_once_time_is_up(monkeypatch):
    """Here the enumeration alone takes the whole limit."""
    now = [0.0]

    def slow_enumeration(made):
        now[0] += 2
        return enumeration.enumerate_windows(made)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(proofs, "enumerate_windows", slow_enumeration)
    monkeypatch.setattr(search, "MeetingModel", None)
    solution = proofs.solve(task(person(day_penalty_per_day=0.5, preferred_day=-1)), 1)
    assert SolveStatus.Name(solution.status) == "SOLVE_STATUS_FEASIBLE"
    assert (solution.best_score, solution.best_bound) == (0.5, 1)


@pytest.mark.parametrize(
    ("blocks", "statuses"),
    [([], ["FEASIBLE", "OPTIMAL"]), ([[0, 40 * 48]], ["UNKNOWN", "INFEASIBLE"])],
)
def test_a_solve_stopped_at_any_reading_of_the_clock_claims_no_proof(monkeypatch, blocks, statuses):
    who = person(preferred_day=39, day_penalty_per_day=0.01)
    made, seen = task(who, num_days=40, rooms=[room(1, blocks), room(2, blocks)]), []
    # The first reading sets the deadline.
    for readings in range(1, 15):
        clock = itertools.chain([0.0] * readings, itertools.repeat(100.0))
        monkeypatch.setattr(time, "monotonic", clock.__next__)
        solution = proofs.solve(made, 60)
        seen.append(SolveStatus.Name(solution.status).removeprefix("SOLVE_STATUS_"))
        assert solution.best_score == (0 if blocks else 1)
        assert len(solution.conflict) == (2 if seen[-1] == "INFEASIBLE" else 0)
    assert [status for status, _ in itertools.groupby(seen)] == statuses
