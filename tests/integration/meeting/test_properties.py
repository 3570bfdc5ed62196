"""On random tasks, the CP-SAT model, the bitmask scorer and a plain loop agree."""

import dataclasses
import math

import pytest
from grpc import StatusCode
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from slotproof import MeetingTask, SlotproofError
from slotproof._families.meeting.slots import clock, parse_start
from slotproof_oracle.families.meeting import proofs
from slotproof_oracle.families.meeting.scorer.scores import StartScorer
from slotproof_oracle.families.meeting.solver.search import prove
from tests.support import plain_meeting as plain
from tests.support.meetings import sloped, window
from tests.support.strategies import meeting_tasks


@given(meeting_tasks())
@settings(max_examples=120)
@pytest.mark.long
def test_the_oracle_finds_what_a_plain_loop_finds(client, data):
    scores = plain.valid_scores(data)
    top, tied = plain.best(scores)
    solution = client.solve(MeetingTask.model_validate(data))
    assert solution.status == ("OPTIMAL" if scores else "INFEASIBLE")
    assert solution.best_score == pytest.approx(top, abs=1e-12)
    assert solution.total_candidates == len(plain.candidates(data))
    assert solution.valid_candidates == len(scores)
    total = solution.total_candidates or 1
    assert solution.random_baseline_score == pytest.approx(sum(scores.values()) / total, abs=1e-12)
    near = sum(score >= top - 0.03 for score in scores.values()) if top else 0
    assert solution.near_optimal_count == near
    assert tied == [
        (best.day_index, parse_start(best.start_time_utc), best.duration_minutes, best.room_id)
        for best in solution.best_proposals
    ]


@given(meeting_tasks())
@settings(max_examples=80)
def test_the_model_alone_finds_the_optimum(data):
    scores = plain.valid_scores(data)
    proof = prove(MeetingTask.model_validate(data), math.inf)
    assert proof.status == ("OPTIMAL" if scores else "INFEASIBLE")
    assert proof.score == pytest.approx(max(scores.values(), default=0), abs=1e-9)


@given(meeting_tasks(days=(1, 2, 3)), st.data())
@settings(max_examples=120)
def test_any_window_is_judged_and_proved_as_a_plain_loop_judges_it(client, data, draws):
    anywhere = st.tuples(
        st.integers(-1, data["num_days"]),
        st.integers(0, 47).map(lambda slot: 30 * slot),
        st.sampled_from([30 * data["meeting_duration_slots"]] * 3 + [30, 1500]),
        st.sampled_from(["room_1", "room_2", "attic"]),
    )
    valid = list(plain.valid_scores(data))
    day, minute, minutes, room_id = draws.draw(
        st.sampled_from(valid) | anywhere if valid else anywhere
    )
    proposal = window(clock(minute), day, minutes, room_id)
    verdict = client.check(MeetingTask.model_validate(data), proposal, prove=True)

    expected = plain.score(data, day, minute, minutes, room_id)
    assert (verdict.proved, verdict.valid) == (True, expected is not None)
    assert verdict.score == pytest.approx(expected or 0, abs=1e-12)
    start = 1440 * day + minute
    utilities = [plain.utility(data, who, start, start + minutes) for who in data["attendees"]]
    assert [a.can_attend for a in verdict.attendances] == [u is not None for u in utilities]
    assert all(a.notes for a in verdict.attendances if not a.can_attend)


def _allows_a_window(data, members):
    """Whether any candidate escapes all of the given constraints, each taken by itself."""
    people = {who["attendee_id"]: who for who in data["attendees"]}

    def rules_out(member, day, minute, minutes, room_id):
        start = 1440 * day + minute
        if member.block:
            clash = start < 30 * member.block[1] and 30 * member.block[0] < start + minutes
            return clash and member.room_id in (None, room_id)
        who = people[member.attendee_id]
        local_day, local = divmod(start + 60 * who["timezone_offset_hours"], 1440)
        if member.kind == "local_day":
            return local + minutes >= 1440 or local_day not in range(data["num_days"])
        opens, closes = who["hard_start_hour"], who["hard_end_hour"]
        too_early = opens is not None and local / 60 < opens
        return too_early or (closes is not None and (local + minutes) / 60 > closes)

    return any(not any(rules_out(m, *c) for m in members) for c in plain.candidates(data))


@given(meeting_tasks(most_blocks=12, days=(1, 2)))
@settings(max_examples=80)
def test_removing_any_member_of_a_conflict_ends_the_conflict(client, data):
    assume(plain.candidates(data) and not plain.valid_scores(data))
    conflict = client.solve(MeetingTask.model_validate(data)).conflict
    assert not _allows_a_window(data, conflict)
    people = {who["attendee_id"]: who for who in data["attendees"]}
    rooms = {room["room_id"]: room for room in data["rooms"]}
    for place, member in enumerate(conflict):
        assert _allows_a_window(data, conflict[:place] + conflict[place + 1 :])
        if member.room_id:
            assert list(member.block) in rooms[member.room_id]["unavailable_blocks"]
        else:
            assert people[member.attendee_id]["required"]
            assert (
                not member.block or list(member.block) in people[member.attendee_id]["busy_blocks"]
            )


@pytest.mark.parametrize(
    "lie",
    [
        {"score": 0.81},
        {"start_slot": 21, "score": 0.7},
        {"start_slot": 18},
        {"status": "INFEASIBLE", "start_slot": None, "score": 0.0},
    ],
    ids=["wrong score", "not the best", "invalid window", "wrongly infeasible"],
)
def test_a_solve_fails_if_the_model_disagrees_with_the_scorer(monkeypatch, lie):
    wrong = dataclasses.replace(prove(sloped(), math.inf), **lie)
    monkeypatch.setattr(proofs, "prove", lambda *_, **__: wrong)
    with pytest.raises(SlotproofError, match="disagree") as raised:
        proofs.solve(sloped(), 60)
    assert raised.value.code is StatusCode.INTERNAL


def test_a_solve_fails_if_the_scorer_overlooks_the_best_window(monkeypatch):
    right, best = StartScorer.score, prove(sloped(), math.inf).start_slot
    monkeypatch.setattr(
        StartScorer, "score", lambda self, start: right(self, start) * (start != best)
    )
    with pytest.raises(SlotproofError, match="disagree"):
        proofs.solve(sloped(), 60)


@pytest.mark.parametrize("error", [1e-8, -1e-8])
def test_a_fault_in_the_scorer_fails_both_a_solve_and_a_proved_check(monkeypatch, error):
    right = StartScorer.score
    monkeypatch.setattr(StartScorer, "score", lambda self, start: right(self, start) + error)
    with pytest.raises(SlotproofError, match="disagree"):
        proofs.solve(sloped(), 60)
    with pytest.raises(SlotproofError, match="disagree"):
        proofs.prove_verdict(sloped(), window("10:00"), 60)
