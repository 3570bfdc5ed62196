"""Puts each question to both the solver and the scorer, and answers only if they agree."""

from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

from slotproof._errors import invalid_field
from slotproof._families.agenda.answers import AgendaProposal, Placement
from slotproof._families.agenda.task import AgendaTask
from slotproof._models.results import SolveStatus
from slotproof._wire.fields import from_data
from slotproof._zones import TZDATA_VERSION
from slotproof.v1 import agenda_pb2, task_pb2
from slotproof_oracle.core import deadlines
from slotproof_oracle.core.errors import disagreement, unproved
from slotproof_oracle.core.family import OnProgress
from slotproof_oracle.core.rewards import OPTIMALITY_TOLERANCE
from slotproof_oracle.families.agenda.conflicts.explanations import explain
from slotproof_oracle.families.agenda.conflicts.extraction import find_conflict
from slotproof_oracle.families.agenda.scorer import Scorer
from slotproof_oracle.families.agenda.solver import feasibility, heuristics, presolve, search
from slotproof_oracle.families.agenda.solver.deadline import (
    Check,
    OutOfTimeError,
    unlimited,
    with_grace_period,
)
from slotproof_oracle.families.agenda.solver.heuristics import PartialSchedule
from slotproof_oracle.families.agenda.solver.problem import Problem, Schedule
from slotproof_oracle.families.agenda.solver.tables import ROUNDING_ERROR, Tables


def solve(
    task: AgendaTask,
    time_limit: float,
    *,
    max_alternatives: int = 0,
    on_progress: OnProgress | None = None,
) -> task_pb2.Solution:
    deadline = deadlines.now() + time_limit
    check = with_grace_period(deadline)
    tables = Tables(task, check)
    try:
        problem = tables.problem
        _refuse_if_too_large(problem, check)
        first_fit = heuristics.first_fit(problem, check=check)
    except OutOfTimeError:
        return _solution("UNKNOWN", best_bound=1.0)
    if first_fit is None:
        status, first_fit = feasibility.earliest_schedule(problem, deadline)
        # With an objective in the model, the search would be slow to see that nothing fits.
        if status == "INFEASIBLE" or (
            status == "UNKNOWN" and feasibility.is_quickly_refuted(problem, deadline)
        ):
            return _infeasible(tables, deadline)
        first_fit = first_fit and PartialSchedule(problem, first_fit).with_guests()

    checker = _SolutionChecker(tables, on_progress)
    result = search.maximize(problem, first_fit, deadline, checker.report if on_progress else None)
    greedy, is_baseline_known = _best_greedy_pass(problem, result.bound, check)
    found, bound = _candidates(problem, result, check), checker.score_bound(result.bound)
    found += [greedy] if greedy else []
    if result.status == "INFEASIBLE":
        if found:
            raise disagreement(task.task_id, "the model finds no schedule, but a baseline does")
        return _infeasible(tables, deadline)
    if not found:
        return _solution("UNKNOWN", best_bound=bound)

    confirmed, ranked = list(map(checker.confirm, found)), []
    best = max(confirmed, key=lambda each: each.score)
    if len(task.meetings) == 1:
        alternatives = heuristics.best_alternatives(problem, max(1, max_alternatives))
        ranked = [checker.confirm([assignment]) for assignment in alternatives]
        ranked.sort(key=lambda each: (-each.score, each.placements[0].start_time))
        # The model's own schedule may be a later one that ties.
        best = ranked[0]
    if best.score > bound:
        raise disagreement(task.task_id, f"{best.score} beats the bound, {bound}")

    # Meeting the bound is a proof too. But a proof also vouches that the baseline is final.
    meets_bound = first_fit is not None and bound - best.score <= OPTIMALITY_TOLERANCE
    if is_baseline_known and (result.status == "OPTIMAL" or meets_bound):
        solution = _solution("OPTIMAL", best_score=best.score, best_bound=best.score)
    else:
        solution = _solution("FEASIBLE", best_score=best.score, best_bound=bound)
    agenda = solution.agenda
    agenda.schedule.extend(map(_message, best.placements))
    agenda.first_fit_score = min(best.score, checker.confirm(first_fit).score if first_fit else 1)
    by_greedy = confirmed[-1].score if greedy else 0.0
    baseline = max(agenda.first_fit_score, by_greedy) if is_baseline_known else best.score
    agenda.baseline_score = min(best.score, baseline)
    for score, (placement,) in ranked[:max_alternatives]:
        agenda.alternatives.add(placement=_message(placement), score=score)
    return solution


def prove_verdict(
    task: AgendaTask, proposal: AgendaProposal, time_limit: float
) -> task_pb2.Verdict:
    deadline = deadlines.now() + time_limit
    verdict, tables = Scorer(task).verdict(proposal), Tables(task, with_grace_period(deadline))
    try:
        objective = feasibility.fixed_objective(tables, proposal.schedule, deadline)
    except OutOfTimeError:
        raise unproved(task.task_id, time_limit) from None
    _compare(task, verdict, objective is not None, tables.score(objective or 0))
    verdict.proved = True
    return verdict


class _Confirmed(NamedTuple):
    score: float
    placements: list[Placement]


class _SolutionChecker:
    """Has the scorer confirm each of the solver's schedules before anyone sees its score."""

    def __init__(self, tables: Tables, on_progress: OnProgress | None) -> None:
        self._tables, self._scorer, self._on_progress = tables, Scorer(tables.task), on_progress
        self._incumbent: Schedule | None = None
        self._incumbent_score: float | None = None

    def confirm(self, schedule: Schedule) -> _Confirmed:
        tables = self._tables
        placements = tables.placements(schedule)
        verdict = self._scorer.verdict(AgendaProposal(schedule=tuple(placements)), explain=False)
        _compare(tables.task, verdict, True, tables.score(tables.problem.objective(schedule)))
        return _Confirmed(verdict.score, placements)

    def score_bound(self, bound: int) -> float:
        return min(1.0, self._tables.score(bound) + ROUNDING_ERROR)

    def report(self, incumbent: Schedule | None, bound: int) -> None:
        if incumbent is not None and incumbent != self._incumbent:
            self._incumbent = incumbent
            self._incumbent_score = max(self._incumbent_score or 0.0, self.confirm(incumbent).score)
        if self._on_progress is not None:
            self._on_progress(self._incumbent_score, self.score_bound(bound))


def _refuse_if_too_large(problem: Problem, check: Check) -> None:
    # Presolve only shrinks a model, so one that fits without it need not be counted again.
    if problem.has_starts and presolve.exceeded_size_limit(problem):
        check()
        if excess := presolve.exceeded_size_limit(presolve.drop_dominated_starts(problem)):
            advice = "use a longer step, fewer days or fewer meetings"
            raise invalid_field(
                "task.step_minutes", f"gives a model too large to build: {excess}; {advice}"
            )


def _best_greedy_pass(problem: Problem, bound: int, check: Check) -> tuple[Schedule | None, bool]:
    """Also says whether there was time for all of the passes, or for one that meets the bound."""
    passes, finished = [], False
    with suppress(OutOfTimeError):
        for schedule in heuristics.greedy_passes(problem, check):
            passes.append((problem.objective(schedule), schedule))
            if passes[-1][0] >= bound:
                break
        finished = True
    return max(passes, key=itemgetter(0))[1] if passes else None, finished


def _candidates(problem: Problem, result: search.SearchResult, check: Check) -> list[Schedule]:
    """The search's incumbent, and what single moves make of it if it was not proved optimal."""
    found = []
    with suppress(OutOfTimeError):
        if result.incumbent is not None:
            partial = PartialSchedule(problem, result.incumbent)
            found.append(partial.with_guests())
            if result.status == "FEASIBLE":
                # The search may have had no time to improve on first fit, and greedy may get stuck.
                partial.reinsert_each(check)
                found.append(partial.with_guests())
    return found


def _infeasible(tables: Tables, deadline: float) -> task_pb2.Solution:
    # Infeasibility is proved, so extract a conflict even after the deadline. It only shrinks less.
    tables.check = unlimited
    solution = _solution("INFEASIBLE")
    conflict = find_conflict(tables, deadline)
    solution.agenda.conflict_is_minimal = conflict.is_proved_minimal
    solution.conflict.extend(explain(tables, conflict))
    return solution


def _solution(
    status: SolveStatus, best_score: float = 0.0, best_bound: float = 0.0
) -> task_pb2.Solution:
    return task_pb2.Solution(
        status=task_pb2.SolveStatus.Value(f"SOLVE_STATUS_{status}"),
        best_score=best_score,
        best_bound=best_bound,
        agenda=agenda_pb2.AgendaSolution(tzdata_version=TZDATA_VERSION),
    )


def _compare(task: AgendaTask, verdict: task_pb2.Verdict, valid: bool, score: float) -> None:
    if valid != verdict.valid or abs(score - verdict.score) > ROUNDING_ERROR:
        fault = f" ({verdict.violations[0].message})" if verdict.violations else ""
        raise disagreement(
            task.task_id,
            f"for one schedule, the model has valid={valid} and {score}, "
            f"and the scorer valid={verdict.valid} and {verdict.score}{fault}",
        )


def _message(placement: Placement) -> agenda_pb2.Placement:
    return from_data(agenda_pb2.Placement, placement.model_dump())
