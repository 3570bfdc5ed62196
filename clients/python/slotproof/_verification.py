"""Checks a solution, and the rewards that rest on it, with no service and no solver.

The checker proves the optimum and scores each answer. This adds what it cannot know alone: the
task's digest, the agenda that a workspace's plan compiles to, and the formulas of the rewards.
"""

from collections.abc import Iterable
from importlib import import_module
from typing import Any, NamedTuple, get_args

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._families.registry import FAMILY_MODELS, Solution, Task
from slotproof._files.tasks import task_in
from slotproof._models.episodes import Episode
from slotproof._models.results import Finding, RewardMode, Verification
from slotproof._models.validation import validate
from slotproof._text import quoted
from slotproof._wire.tasks import digest_of, encode_task
from slotproof._zones import TZDATA_VERSION
from slotproof.checker import (
    FLOAT_ERROR,
    AgendaRules,
    Proof,
    RejectedError,
    check_solution,
    has_optimum,
    require,
    strictly,
)

Json = dict[str, Any]

# The oracle works in floats, so its scores and rewards may be this far from the exact ones.
_SCORE_ERROR, _REWARD_ERROR = float(FLOAT_ERROR), 1e-9
# A score must pass the baseline by this much to earn a gain.
_LEAST_GAIN = 1e-9
# At the optimum, `shaped` jumps by more than this, and `optimal` by 1.
_LEAST_JUMP = 0.09
# The SDK can be installed without this package, which holds the rules of a workspace.
_PLAN_COMPILER = "slotproof_oracle.families.workspace.proofs"


def verify(
    task: Task | Json, solution: Solution | Json, grades: Iterable[Episode | Json] = ()
) -> Verification:
    """Checks the solution's certificate, and then the reward of each grade of the same task."""
    task = task_in(task, "task")[0] if isinstance(task, dict) else task
    digest = digest_of(encode_task(task))
    claims, proved = _as_json(solution), None
    try:
        proved = _prove(task, digest, claims)
        found = _finding_of(task, proved)
    except RejectedError as error:
        found = Finding(result="fails", reason=str(error))
    if (zones := claims.get("tzdata_version", TZDATA_VERSION)) != TZDATA_VERSION:
        remark = f"it was solved with tzdata {quoted(zones)}, and checked with {TZDATA_VERSION}"
        found = Finding(result=found.result, reason=f"{found.reason} ({remark})")
    findings = []
    for grade in map(_as_json, grades):
        try:
            require(grade.get("task_digest") == digest, "its task_digest is not the task's")
            require(found.result != "fails", "its task has no solution that holds")
            findings.append(_check_grade(task, proved, grade))
        except RejectedError as error:
            findings.append(Finding(result="fails", reason=str(error)))
    return Verification(solution=found, grades=tuple(findings))


class _Proved(NamedTuple):
    proof: Proof
    # The checker has confirmed the best score, and a meeting's baseline.
    best: float
    baseline: float
    baseline_is_proved: bool

    def is_optimal(self, score: float) -> bool:
        return score >= self.best - float(self.proof.rules.tolerance)

    def reward(self, score: float, mode: RewardMode) -> float:
        """What a valid answer earns. This is written apart from the oracle's formula on purpose."""
        if mode == "utility":
            return min(score, self.best)
        if self.is_optimal(score):
            return 0.0 if mode == "ratio" and not self.best else 1.0
        if mode == "ratio":
            return score / self.best
        if mode == "shaped":
            return 0.25 + 0.15 * self.reward(score, "ratio") + 0.5 * self.reward(score, "gain")
        if mode == "gain" and score > self.baseline + _LEAST_GAIN:
            return (score - self.baseline) / (self.best - self.baseline)
        return 0.0


def _as_json(given: Solution | Episode | Json) -> Json:
    return given if isinstance(given, dict) else given.model_dump(mode="json")


def _prove(task: Task, digest: str, solution: Json) -> _Proved | None:
    """None if the task has no optimum."""
    require("error" not in solution, "the task was not solved")
    require(solution.get("task_digest") == digest, "its task_digest is not the task's")
    data, certificate = task.model_dump(mode="json"), solution.get("certificate")
    if not has_optimum(data):
        return None
    if not certificate:
        require(solution.get("certified") is not False, "the oracle could not certify it")
        raise RejectedError("it has no certificate; solve it with --certificate")
    with strictly():
        claimed_agenda = certificate.get("agenda")
    # This comes first, so that the checker never works on an agenda that nobody has validated.
    if task.family == "workspace":
        problem = "the certificate's agenda is not the one that the task's plan compiles to"
        require(claimed_agenda == _compiled_agenda(task), problem)
    proof = check_solution(data, solution)
    assert proof is not None
    best, mean = float(solution["best_score"]), proof.baseline()
    if mean is not None:
        return _Proved(proof, best, float(mean), baseline_is_proved=True)
    stated = solution.get("baseline_score")
    if type(stated) not in (int, float) or not 0 <= solution["baseline_score"] <= best:
        raise RejectedError("baseline_score must be a number from 0 to best_score")
    return _Proved(proof, best, solution["baseline_score"], baseline_is_proved=False)


def _compiled_agenda(task: Task) -> object:
    try:
        compiler = import_module(_PLAN_COMPILER)
    except ModuleNotFoundError:
        problem = "a workspace's plan cannot be compiled by the SDK alone"
        advice = "in your clone of Slotproof, run: pip install ."
        raise SlotproofError(StatusCode.FAILED_PRECONDITION, f"{problem}; {advice}") from None
    return compiler.plan_agenda(task).model_dump(mode="json")


def _finding_of(task: Task, proved: _Proved | None) -> Finding:
    if proved is None:
        return Finding(result="unchecked", reason="the task has no plan, and so no optimum")
    said = (
        "no answer is valid" if proved.proof.bound is None else f"the optimum is {proved.best:.9f}"
    )
    if task.family == "workspace":
        said += ", for the agenda that the plan compiles to"
    return Finding(result="holds", reason=said)


def _check_grade(task: Task, proved: _Proved | None, grade: Json) -> Finding:
    if proved is None or FAMILY_MODELS[task.family].needs_transcript:
        return Finding(result="unchecked", reason="a workspace's reward needs a replay by `grade`")
    reward: Any = grade.get("reward")
    if grade.get("proposal") is None:
        problem = "it lacks its `proposal`; grade the answer again to get a grade that has one"
        require(grade.get("end_reason") != "submitted", problem)
        if reward is None:
            return Finding(result="unchecked", reason="the episode has no reward")
        least, most, why = 0.0, 0.0, "no answer earns 0"
    else:
        least, most, why = _earned(task, proved, grade)
    # A score that lies on a threshold may fall to either side of it, but never in between.
    is_jump = most == 1 and most - least > _LEAST_JUMP
    holds = type(reward) in (int, float) and least - _REWARD_ERROR <= reward <= most + _REWARD_ERROR
    if not holds or (is_jump and least + _REWARD_ERROR < reward < most):
        unproved = "; it was graded without a proof" if grade.get("ranges") else ""
        raise RejectedError(f"the reward is {quoted(reward)}, but {why}{unproved}")
    return Finding(result="holds", reason=why)


def _earned(task: Task, proved: _Proved, grade: Json) -> tuple[float, float, str]:
    """The least and the most that the grade's answer earns, within rounding, and why."""
    settings = grade.get("settings")
    mode: Any = settings.get("reward_mode") if isinstance(settings, dict) else None
    require(mode in get_args(RewardMode), f"its settings.reward_mode is {quoted(mode)}")
    try:
        proposal = validate(FAMILY_MODELS[task.family].proposal, grade["proposal"], "proposal")
    except SlotproofError as error:
        raise RejectedError(error.message) from None
    answer = proposal.model_dump(mode="json")
    if answer.get("infeasible"):
        if proved.proof.bound is None:
            return 1.0, 1.0, "a true claim of infeasibility earns 1"
        return 0.0, 0.0, "a false claim of infeasibility earns 0"
    if isinstance(rules := proved.proof.rules, AgendaRules):
        # The checker's limit on work is for one answer, however many grades there are.
        rules.work.spent = 0
    if (exact := proved.proof.score(answer)) is None:
        return 0.0, 0.0, "an invalid answer earns 0"
    score = float(exact)
    why = f"a score of {score:.9f} earns {proved.reward(score, mode):.9f} as {mode}"
    if mode in ("gain", "shaped") and not (proved.baseline_is_proved or proved.is_optimal(score)):
        why += f", given the solution's baseline of {proved.baseline:.9f}, which is not proved"
    lowest, highest = max(0.0, score - _SCORE_ERROR), score + _SCORE_ERROR
    return proved.reward(lowest, mode), proved.reward(highest, mode), why
