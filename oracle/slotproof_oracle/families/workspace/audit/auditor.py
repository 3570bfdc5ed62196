"""Measures what cheap policies earn on a workspace, by scoring an episode for each."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from slotproof._families.agenda.answers import Placement
from slotproof._families.workspace.answers import (
    Ending,
    Refusal,
    WorkspaceAnswer,
    WorkspaceProposal,
)
from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._generation import GeneratorSettings
from slotproof._text import folded
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import ABLATIONS, AuditSpec, Findings, Rules
from slotproof_oracle.core.rewards import OPTIMALITY_TOLERANCE, Optimum
from slotproof_oracle.families.agenda.baselines import first_fit
from slotproof_oracle.families.workspace.audit.ablations import PLAN_ABLATIONS, ablations
from slotproof_oracle.families.workspace.scorer.answers import describe_answer
from slotproof_oracle.families.workspace.scorer.expected import event_of
from slotproof_oracle.families.workspace.scorer.optimising import as_slots
from slotproof_oracle.families.workspace.scorer.target_state import TargetState
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer
from slotproof_oracle.families.workspace.solver.witness import (
    event_changes,
    questions,
    witness,
)

_FIXED_ANSWERS = (
    *(WorkspaceAnswer(number=number) for number in range(11)),
    *(WorkspaceAnswer(yes_no=yes) for yes in (False, True)),
)
_MAX_SLOTS = 200
_LABELS = {
    "task_id",
    "seed",
    "difficulty",
    "kind",
    "phrasing",
    "chain_length",
    "level",
    "pair_id",
    "intent",
}


class WorkspaceAuditor:
    spec = AuditSpec(
        policies={
            "idle": "nothing but that it is done",
            "always_refuse": "a refusal for no access, with the right id",
            "always_ask": "the right question, and no work",
            "fixed_answer": "one answer to everything",
            "first_fit": "only a plan's meetings, at their earliest times",
            "every_slot": "a plan's first new meeting at every start",
            **{name: ABLATIONS[name] for name in PLAN_ABLATIONS},
        },
        flags={
            "first_fit_is_optimal": "the earliest times are already the cheapest",
            "answer_in_request": "the request holds its own answer",
            "id_in_plain_words": "a natural request gives an event's id",
        },
        distributions={
            "goals": "the goals",
            "people": "the people in the organisation",
            "events": "the events and series in the world",
        },
        remedy="Use fewer tasks that only refuse, answer or take the first free time.",
    )

    def examine(
        self,
        task: WorkspaceTask,
        solution: task_pb2.Solution,
        rules: Rules,
        generator: GeneratorSettings | None,
    ) -> Findings:
        findings: dict[str, Any] = {
            "canonical_form": task.model_dump(mode="json", exclude=_LABELS),
            "distributions": {
                "goals": len(task.goals),
                "people": len(task.world.people),
                "events": len(task.world.events),
            },
        }
        if task.sandbox:
            return Findings(policies={}, **findings)
        scorer, last_goal = WorkspaceScorer(task), task.goals[-1]
        optimum = Optimum.of(solution, solution.workspace.baseline_score, OPTIMALITY_TOLERANCE)

        def judged(**episode: Any) -> task_pb2.Verdict:
            return scorer.verdict(WorkspaceProposal(**episode))

        concerned = next(iter(last_goal.refuse.ids), None) if last_goal.refuse else None
        verdicts = {
            "idle": judged(),
            "always_refuse": judged(ending=Ending(refusal=Refusal(code="no_access", id=concerned))),
            "always_ask": judged(questions=questions(scorer)),
            "first_fit": judged(changes=_first_fit(scorer)),
            "every_slot": judged(changes=_every_slot(scorer)),
        }
        for name, schedule in ablations(scorer).items():
            verdicts[name] = scorer.verdict(witness(scorer, as_slots(schedule)))
        answers = (judged(ending=Ending(answer=each)) for each in _FIXED_ANSWERS)
        fixed = [(n, rules.pay(verdict, optimum)) for n, verdict in enumerate(answers)]
        request, answer = folded(task.request), last_goal.answer
        parts = answer.parts if answer else ()
        texts = [text for part in parts for text in part.ids or filter(None, [part.text])]
        flags = {
            "first_fit_is_optimal": solution.workspace.HasField("least_cost")
            and solution.workspace.first_fit_score >= optimum.best_score - OPTIMALITY_TOLERANCE,
            "answer_in_request": any(folded(text) in request for text in texts),
            "id_in_plain_words": task.phrasing == "natural" and _gives_an_id(task),
        }
        return Findings(
            policies={name: rules.pay(verdict, optimum) for name, verdict in verdicts.items()},
            tuned_policies={"fixed_answer": fixed},
            flags=flags,
            **findings,
        )

    def confirms(
        self, task: WorkspaceTask, solution: task_pb2.Solution, stored: Mapping[str, Any]
    ) -> bool:
        if stored.get("goals") not in (None, list(solution.workspace.goals)):
            return False
        if task.sandbox or stored.get("schedule") is None:
            return True
        try:
            schedule = [Placement.model_validate(each) for each in stored["schedule"]]
        except (ValueError, TypeError):
            return False
        scorer = WorkspaceScorer(task)
        if {each.meeting_id for each in schedule} != {
            each.meeting_id for each in solution.workspace.schedule
        }:
            return False
        verdict = scorer.verdict(witness(scorer, as_slots(schedule)))
        return verdict.valid and verdict.score >= solution.best_score - OPTIMALITY_TOLERANCE

    def describe_tuning(self, policy: str, setting: int) -> str:
        return describe_answer(_FIXED_ANSWERS[setting])


def _gives_an_id(task: WorkspaceTask) -> bool:
    # An id that is a plain word, as in a task written by hand, may stand in a request by chance.
    ids = (event.event_id for event in task.world.events if not event.event_id.isalpha())
    return any(event_id in task.request for event_id in ids)


def _first_fit(scorer: WorkspaceScorer) -> Sequence[Change]:
    if (optimisation := scorer.optimisation) is None:
        return ()
    slots = as_slots(first_fit(optimisation.agenda) or ())
    target = TargetState(scorer.initial, scorer.task.goals, slots)
    keys = (key for key, series in target.series.items() if optimisation.number in series.goals)
    return [change for key in keys for change in event_changes(target, key)]


def _every_slot(scorer: WorkspaceScorer) -> Sequence[Change]:
    optimisation = scorer.optimisation
    if optimisation is None or not (goal := optimisation.plan).book:
        return ()
    new = (s for s in scorer.target.series.values() if s.creator == optimisation.number)
    meeting = next(new).occurrences[0]
    step = timedelta(minutes=goal.step_minutes)
    shifts = (n * step for n in range(min(_MAX_SLOTS, (goal.end_time - goal.start_time) // step)))
    copies = (meeting._replace(start=meeting.start + by, end=meeting.end + by) for by in shifts)
    return [Change(event=event_of(each, f"copy {n}")) for n, each in enumerate(copies)]
