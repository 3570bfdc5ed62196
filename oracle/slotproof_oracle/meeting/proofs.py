"""Runs the CP-SAT model and the scorer on the same question, and answers only if they agree."""

import math

from slotproof._models.meeting import MeetingProposal, MeetingTask
from slotproof._slots import SLOT_MINUTES, SLOTS_PER_DAY, clock
from slotproof.v1 import meeting_pb2, task_pb2
from slotproof_oracle.failures import disagreement, unproved
from slotproof_oracle.meeting.conflict import minimal_conflict
from slotproof_oracle.meeting.judge import Judge
from slotproof_oracle.meeting.model import Proof, prove
from slotproof_oracle.meeting.scorer import Scorer, Survey, Window
from slotproof_oracle.rewards import TIE


def solve(task: MeetingTask, time_limit: float) -> task_pb2.Solution:
    scorer = Scorer(task)
    survey = scorer.survey()
    # This takes nothing on trust. If the score is too high the model finds no window, and if it is
    # too low the model finds a better one.
    proof = prove(task, time_limit, at_least=survey.best_score)
    _compare(task, survey, proof)

    status, bound = proof.status, survey.best_score
    if status in ("FEASIBLE", "UNKNOWN"):
        # The scorer has seen every window, but only the model's word counts as a proof.
        status = "FEASIBLE" if survey.valid else "UNKNOWN"
        bound = max(bound, math.fsum(who.weight for who in task.attendees))
    return task_pb2.Solution(
        status=f"SOLVE_STATUS_{status}",  # type: ignore[arg-type]
        best_score=survey.best_score,
        best_bound=bound,
        conflict=minimal_conflict(scorer) if status == "INFEASIBLE" else (),
        meeting=meeting_pb2.MeetingSolution(
            total_candidates=survey.total,
            valid_candidates=len(survey.valid),
            random_baseline_score=survey.random_baseline,
            near_optimal_count=survey.near_optimal_count,
            best_proposals=[_proposal(task, window) for window in survey.best],
        ),
    )


def prove_verdict(
    task: MeetingTask, proposal: MeetingProposal, time_limit: float
) -> task_pb2.Verdict:
    verdict = Judge(task).verdict(proposal)
    proof = prove(task, time_limit, fixed=proposal)
    if proof.status == "UNKNOWN":
        raise unproved(task.task_id, time_limit)
    valid = proof.status != "INFEASIBLE"
    if valid != verdict.valid or abs(proof.score - verdict.score) > proof.tolerance:
        raise disagreement(
            task.task_id,
            f"for {proposal.window}, the model has valid={valid} and {proof.score}, "
            f"and the scorer valid={verdict.valid} and {verdict.score}",
        )
    verdict.proved = True
    return verdict


def _compare(task: MeetingTask, survey: Survey, proof: Proof) -> None:
    if proof.status == "INFEASIBLE" and survey.valid:
        problem = f"the scorer finds a window that scores {survey.best_score}, but the model none"
        raise disagreement(task.task_id, problem)
    if proof.start_slot is None:
        return
    room = [room.room_id for room in task.rooms].index(proof.room_id or "")
    if Window(proof.start_slot, room) not in survey.valid:
        raise disagreement(task.task_id, "the scorer finds the model's window invalid")
    score = survey.score_at[proof.start_slot]
    if abs(score - proof.score) > proof.tolerance:
        raise disagreement(task.task_id, f"one window scores both {proof.score} and {score}")
    beaten = proof.status == "OPTIMAL" and survey.best_score > proof.score + proof.tolerance
    if beaten or score > survey.best_score + TIE:
        raise disagreement(task.task_id, f"the best is both {proof.score} and {survey.best_score}")


def _proposal(task: MeetingTask, window: Window) -> meeting_pb2.MeetingProposal:
    day, slot = divmod(window.start_slot, SLOTS_PER_DAY)
    return meeting_pb2.MeetingProposal(
        day_index=day,
        start_time_utc=clock(slot * SLOT_MINUTES),
        duration_minutes=task.meeting_duration_slots * SLOT_MINUTES,
        room_id=task.rooms[window.room].room_id,
    )
