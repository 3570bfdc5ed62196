"""Runs the CP-SAT model and the scorer on the same question, and answers only if they agree."""

import math

import slotproof.checker as checker
from slotproof._families.meeting.answers import MAX_LISTED_TIES, MeetingProposal
from slotproof._families.meeting.slots import SLOT_MINUTES, SLOTS_PER_DAY, clock
from slotproof._families.meeting.task import MeetingTask
from slotproof.v1 import meeting_pb2, task_pb2
from slotproof_oracle.core import deadlines
from slotproof_oracle.core.certificates import Certifier
from slotproof_oracle.core.errors import disagreement, unproved
from slotproof_oracle.core.rewards import TIE
from slotproof_oracle.families.meeting.scorer.conflict import minimal_conflict
from slotproof_oracle.families.meeting.scorer.enumeration import Enumeration, enumerate_windows
from slotproof_oracle.families.meeting.scorer.verdicts import MeetingScorer
from slotproof_oracle.families.meeting.solver.search import Proof, prove

# A task with more days, times attendees and rooms, may go without a certificate.
VERY_LARGE_CALENDAR_DAYS = 80_000


def solve(task: MeetingTask, time_limit: float) -> task_pb2.Solution:
    deadline = deadlines.now() + time_limit
    windows = enumerate_windows(task)
    # The cutoff does not trust the scorer. If it is too high, the model finds no window, and if it
    # is too low, the model finds a better one.
    proof = prove(task, deadline, at_least=windows.best_score)
    _compare(task, windows, proof)

    status, bound = proof.status, windows.best_score
    conflict = minimal_conflict(windows.scorer, deadline) if status == "INFEASIBLE" else []
    if status in ("FEASIBLE", "UNKNOWN") or conflict is None:
        # The scorer has seen every window, but only the model's result counts as a proof.
        status = "FEASIBLE" if windows.valid_count else "UNKNOWN"
        bound = max(bound, math.fsum(who.weight for who in task.attendees))
    listed = windows.best[:MAX_LISTED_TIES]
    best = zip(windows.starts[listed].tolist(), windows.rooms[listed].tolist(), strict=True)
    return task_pb2.Solution(
        status=f"SOLVE_STATUS_{status}",  # type: ignore[arg-type]
        best_score=windows.best_score,
        best_bound=bound,
        conflict=conflict,
        meeting=meeting_pb2.MeetingSolution(
            total_candidates=windows.total,
            valid_candidates=windows.valid_count,
            random_baseline_score=windows.random_baseline,
            near_optimal_count=windows.near_optimal_count,
            best_proposals=[_proposal(task, start, room) for start, room in best],
            best_proposal_count=len(windows.best),
            best_start_slots=windows.best_starts,
        ),
    )


def certifier(task: MeetingTask) -> Certifier:
    """The checker scores every window itself, so a certificate only names a best one."""
    data = task.model_dump(mode="json")

    def make(solution: checker.Json, work: checker.Work) -> checker.Json:
        windows = solution["best_proposals"]
        if len(solution["best_start_slots"]) < 2:
            return {"answer": windows[0] if windows else None}
        # Windows that tie may differ by a hair, and the tolerance is counted from the highest.
        with checker.strictly():
            rules = checker.MeetingRules(data, work)
            return {"answer": max(windows, key=lambda window: rules.score(window) or 0)}

    calendar_days = task.num_days * (len(task.attendees) + len(task.rooms))
    return Certifier(data, make, calendar_days > VERY_LARGE_CALENDAR_DAYS)


def prove_verdict(
    task: MeetingTask, proposal: MeetingProposal, time_limit: float
) -> task_pb2.Verdict:
    verdict = MeetingScorer(task).verdict(proposal)
    proof = prove(task, deadlines.now() + time_limit, fixed=proposal)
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


def _compare(task: MeetingTask, windows: Enumeration, proof: Proof) -> None:
    if proof.status == "INFEASIBLE" and windows.valid_count:
        problem = f"the scorer finds a window that scores {windows.best_score}, but the model none"
        raise disagreement(task.task_id, problem)
    if proof.start_slot is None:
        return
    room = [room.room_id for room in task.rooms].index(proof.room_id or "")
    if (score := windows.score_of(proof.start_slot, room)) is None:
        raise disagreement(task.task_id, "the scorer finds the model's window invalid")
    if abs(score - proof.score) > proof.tolerance:
        raise disagreement(task.task_id, f"one window scores both {proof.score} and {score}")
    beaten = proof.status == "OPTIMAL" and windows.best_score > proof.score + proof.tolerance
    if beaten or score > windows.best_score + TIE:
        raise disagreement(task.task_id, f"the best is both {proof.score} and {windows.best_score}")


def _proposal(task: MeetingTask, start: int, room: int) -> meeting_pb2.MeetingProposal:
    day, slot = divmod(start, SLOTS_PER_DAY)
    return meeting_pb2.MeetingProposal(
        day_index=day,
        start_time_utc=clock(slot * SLOT_MINUTES),
        duration_minutes=task.meeting_duration_slots * SLOT_MINUTES,
        room_id=task.rooms[room].room_id,
    )
