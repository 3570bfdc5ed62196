"""Runs the CP-SAT model and the scorer on the same question, and answers only if they agree."""

import time
from collections.abc import Callable

from slotproof._models.agenda import AgendaTask
from slotproof._models.agenda_answers import AgendaProposal, Placement
from slotproof._wire.fields import from_data
from slotproof._zones import TZDATA_VERSION
from slotproof.v1 import agenda_pb2, task_pb2
from slotproof_oracle.agenda.conflict import find_conflict
from slotproof_oracle.agenda.explanations import explain
from slotproof_oracle.agenda.model import diary, feasibility, search
from slotproof_oracle.agenda.model.problem import Schedule
from slotproof_oracle.agenda.model.tables import ROUNDING, Tables
from slotproof_oracle.agenda.scorer import Scorer
from slotproof_oracle.failures import disagreement, unproved


def solve(
    task: AgendaTask,
    time_limit: float,
    *,
    max_alternatives: int = 0,
    report: Callable[[float | None, float], None] | None = None,
) -> task_pb2.Solution:
    """`report` hears the best score, if there is one, and the bound, whenever either improves."""
    deadline = time.monotonic() + time_limit
    tables, scorer = Tables(task), Scorer(task)
    problem = tables.problem

    def confirmed(schedule: Schedule) -> tuple[float, list[Placement]]:
        return _confirmed(tables, scorer, diary.with_guests(problem, schedule))

    def bound_of(units: int) -> float:
        return min(1.0, tables.score(units) + ROUNDING)

    def relay(schedule: Schedule | None, bound: int) -> None:
        if report is not None:
            report(confirmed(schedule)[0] if schedule else None, bound_of(bound))

    first_fit, result = diary.first_fit(problem), None
    if first_fit is None:
        status, first_fit = feasibility.earliest_schedule(problem, deadline)
        if status == "INFEASIBLE":
            result = search.Result(status, None, 0)
    known = [each for each in (first_fit, diary.best_slot_greedy(problem)) if each]
    best_known = max(known, key=problem.units, default=None)
    result = result or search.maximize(problem, best_known, deadline, relay if report else None)

    solution = task_pb2.Solution(agenda=agenda_pb2.AgendaSolution(tzdata_version=TZDATA_VERSION))
    solution.status = task_pb2.SolveStatus.Value(f"SOLVE_STATUS_{result.status}")
    if result.status == "INFEASIBLE":
        if known:
            raise disagreement(task.task_id, "the model finds no schedule, but a baseline does")
        rules, solution.agenda.conflict_is_minimal = find_conflict(tables, deadline)
        solution.conflict.extend(explain(tables, rule) for rule in rules)
        return solution
    solution.best_bound = bound_of(result.bound)
    if result.schedule is None:
        return solution

    score, placements = confirmed(result.schedule)
    if len(task.meetings) == 1:
        choices = diary.ranked_choices(problem, max(1, max_alternatives))
        ranked = [_confirmed(tables, scorer, [choice]) for choice in choices]
        ranked.sort(key=lambda entry: (-entry[0], entry[1][0].start_time))
        score, placements = ranked[0]
        for each_score, (placement,) in ranked[:max_alternatives]:
            solution.agenda.alternatives.add(placement=_message(placement), score=each_score)
    if score > solution.best_bound:
        raise disagreement(
            task.task_id, f"a score of {score} beats the bound, {solution.best_bound}"
        )
    solution.best_score = score
    if result.status == "OPTIMAL":
        solution.best_bound = score
    solution.agenda.schedule.extend(map(_message, placements))
    solution.agenda.first_fit_score = min(score, confirmed(first_fit)[0]) if first_fit else score
    return solution


def prove_verdict(
    task: AgendaTask, proposal: AgendaProposal, time_limit: float
) -> task_pb2.Verdict:
    verdict, tables = Scorer(task).verdict(proposal), Tables(task)
    status, units = feasibility.prove_fixed(tables, proposal.schedule, time_limit)
    if status == "UNKNOWN":
        raise unproved(task.task_id, time_limit)
    _compare(task, verdict, status != "INFEASIBLE", tables.score(units))
    verdict.proved = True
    return verdict


def _confirmed(tables: Tables, scorer: Scorer, schedule: Schedule) -> tuple[float, list[Placement]]:
    """The scorer's score for a schedule from the model, and its placements."""
    placements = tables.placements(schedule)
    verdict = scorer.verdict(AgendaProposal(schedule=tuple(placements)), explain=False)
    _compare(tables.task, verdict, True, tables.score(tables.problem.units(schedule)))
    return verdict.score, placements


def _compare(task: AgendaTask, verdict: task_pb2.Verdict, valid: bool, score: float) -> None:
    if valid != verdict.valid or abs(score - verdict.score) > ROUNDING:
        fault = f" ({verdict.violations[0].message})" if verdict.violations else ""
        raise disagreement(
            task.task_id,
            f"for one schedule, the model has valid={valid} and {score}, "
            f"and the scorer valid={verdict.valid} and {verdict.score}{fault}",
        )


def _message(placement: Placement) -> agenda_pb2.Placement:
    return from_data(agenda_pb2.Placement, placement.model_dump())
