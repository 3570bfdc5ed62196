"""Solves a workspace task: checks that its goals are sound, and proves any optimum."""

from collections.abc import Callable, Mapping, Sequence

from pydantic import ValidationError

from slotproof._errors import invalid_field
from slotproof._families.agenda.answers import Placement
from slotproof._families.agenda.task import AgendaTask
from slotproof._families.workspace.answers import WorkspaceProposal, case_of
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.goals import is_plan
from slotproof._families.workspace.plans import Plan
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._models.validation import dotted, problems
from slotproof._text import counted
from slotproof._wire.fields import to_data
from slotproof._zones import TZDATA_VERSION
from slotproof.v1 import task_pb2, workspace_pb2
from slotproof_oracle.core.certificates import Certifier
from slotproof_oracle.core.errors import disagreement
from slotproof_oracle.families.workspace.scorer.edits import bad_goal
from slotproof_oracle.families.workspace.scorer.failures import named
from slotproof_oracle.families.workspace.scorer.optimising import as_slots
from slotproof_oracle.families.workspace.scorer.target_state import ChosenSlot
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer
from slotproof_oracle.families.workspace.solver.negotiation import check_budgets, check_negotiation
from slotproof_oracle.families.workspace.solver.soundness import check_soundness
from slotproof_oracle.families.workspace.solver.witness import witness, witness_in_two_parts

_Slots = Mapping[str, ChosenSlot]
_MAX_REASONS = 20
_AVAILABILITY = (
    task_pb2.CONFLICT_KIND_PERSON_AVAILABILITY,
    task_pb2.CONFLICT_KIND_ROOM_AVAILABILITY,
)


def solve(task: WorkspaceTask, time_limit: float) -> task_pb2.Solution:
    scorer = WorkspaceScorer(task)
    check_soundness(scorer)
    check_negotiation(scorer)
    ours = workspace_pb2.WorkspaceSolution(goals=scorer.descriptions, tzdata_version=TZDATA_VERSION)
    status, best = task_pb2.SOLVE_STATUS_OPTIMAL, float(not task.sandbox)
    bound = best
    if optimisation := scorer.optimisation:
        # Only this needs OR-Tools, which is slow to load.
        from slotproof_oracle.families.agenda.proofs import solve as solve_agenda

        scorer.cross_check.options()
        proved = solve_agenda(optimisation.agenda, time_limit)
        if proved.status == task_pb2.SOLVE_STATUS_INFEASIBLE:
            reasons = _conflict_in_words(optimisation.plan, proved.conflict)
            problem = "has no valid answer; widen it, or make it a refusal with no_free_time"
            case = case_of(task.goals[optimisation.number])
            raise bad_goal(optimisation.number, case, f"{problem}. {reasons}")
        status, best, bound = proved.status, proved.best_score, proved.best_bound
        ours.schedule.extend(proved.agenda.schedule)
        ours.first_fit_score = proved.agenda.first_fit_score
        ours.baseline_score = proved.agenda.baseline_score
        if ours.schedule and (cost := optimisation.points(best)) is not None:
            ours.least_cost = cost
    if not task.sandbox and status != task_pb2.SOLVE_STATUS_UNKNOWN:
        _confirm(scorer, ours, best)
    return task_pb2.Solution(status=status, best_score=best, best_bound=bound, workspace=ours)


def best_episode(task: WorkspaceTask, solution: task_pb2.Solution) -> WorkspaceProposal | None:
    """The episode that `solve` confirmed, if it found one."""
    if task.sandbox or solution.status == task_pb2.SOLVE_STATUS_UNKNOWN:
        return None
    return _built(witness, WorkspaceScorer(task), _slots(solution.workspace))


def _slots(solution: workspace_pb2.WorkspaceSolution) -> _Slots:
    return as_slots(Placement.model_validate(to_data(each)) for each in solution.schedule)


def certifier(task: WorkspaceTask) -> Certifier | None:
    """The certificate is that of the plan's agenda, and holds that agenda too."""
    if not any(map(is_plan, task.goals)):
        return None
    from slotproof_oracle.families.agenda.certifier import parts

    agenda, make, is_very_large = parts.certifier(plan_agenda(task))
    return Certifier(
        task.model_dump(mode="json", include={"family", "version", "task_id", "goals"}),
        lambda solution, work: {"agenda": agenda, **make(solution, work)},
        is_very_large,
    )


def plan_agenda(task: WorkspaceTask) -> AgendaTask:
    """The agenda that the task's plan compiles to. `slotproof.verify` calls this by name."""
    optimisation = WorkspaceScorer(task).optimisation
    assert optimisation is not None
    return optimisation.agenda


def _conflict_in_words(plan: Plan, conflict: Sequence[task_pb2.ConflictMember]) -> str:
    """The agenda holds closures and meeting hours as busy time, so their fields are named here."""
    reasons = [member.message for member in conflict[:_MAX_REASONS]]
    if more := len(conflict) - len(reasons):
        reasons.append(f"The conflict has {counted(more, 'more rule')}.")
    busy = {each.person_id or each.room_id for each in conflict if each.kind in _AVAILABILITY}
    fields = [f"closures[{n}]" for n, each in enumerate(plan.closures) if each.email in busy]
    fields += (
        f"people[{n}].meeting_hours"
        for n, rule in enumerate(plan.people)
        if rule.meeting_hours and rule.email in busy
    )
    fields += ["the later weeks"] if plan.repeat and busy else []
    return " ".join(reasons + [f"Free time allows for {named(fields)}."] * bool(fields))


def _confirm(
    scorer: WorkspaceScorer, solution: workspace_pb2.WorkspaceSolution, best: float
) -> None:
    """The scorer must give the best score to an episode that does as the goals say."""
    slots = _slots(solution)
    done = _built(witness, scorer, slots)
    check_budgets(scorer, done.inquiries)
    _require_best(scorer, done, best)
    if follow_up := scorer.task.script.follow_up:
        done = _built(witness_in_two_parts, scorer, slots)
        _require_best(scorer, done, best)
        first = done.changes[: done.changes_before_follow_up]
        ignoring = WorkspaceProposal(changes=first, changes_before_follow_up=len(first))
        for number, goal in enumerate(scorer.verdict(ignoring).workspace.goals):
            if goal.met and number >= follow_up.first_goal:
                problem = "holds if the agent ignores the follow-up; ask for something else"
                raise bad_goal(number, case_of(scorer.task.goals[number]), problem)


def _built(
    build: Callable[[WorkspaceScorer, _Slots], WorkspaceProposal],
    scorer: WorkspaceScorer,
    slots: _Slots,
) -> WorkspaceProposal:
    try:
        return build(scorer, slots)
    except ValidationError as error:
        path, problem = next(problems(Change, error))
        what = f"ask for what no calendar can hold: {dotted(path)} {problem}"
        raise invalid_field("task.goals", what) from None


def _require_best(scorer: WorkspaceScorer, done: WorkspaceProposal, best: float) -> None:
    verdict = scorer.verdict(done)
    if not verdict.valid:
        problem = "contradict each other, since doing just what they say fails; mend them"
        raise invalid_field("task.goals", f"{problem}. {verdict.violations[0].message}")
    if verdict.score != best:
        raise disagreement(scorer.task.task_id, f"the optimum of {best} scores {verdict.score}")


def prove_verdict(
    task: WorkspaceTask, proposal: WorkspaceProposal, time_limit: float
) -> task_pb2.Verdict:
    """CP-SAT confirms the score of a plan. The other goals give it nothing to prove."""
    scorer = WorkspaceScorer(task)
    verdict = scorer.verdict(proposal)
    if verdict.valid and (optimisation := scorer.optimisation):
        from slotproof_oracle.families.agenda.proofs import prove_verdict as prove_agenda

        proved = prove_agenda(optimisation.agenda, scorer.schedule(proposal), time_limit)
        if not proved.valid or proved.score != verdict.score:
            raise disagreement(task.task_id, f"a score of {verdict.score} is not confirmed")
        verdict.proved = True
    return verdict
