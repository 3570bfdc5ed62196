"""Defines what the audit looks for in an agenda.

The event loop reads the spec, so what needs NumPy is imported only to examine a task.
"""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from slotproof._families.agenda.answers import AgendaProposal, Placement
from slotproof._families.agenda.task import AgendaTask
from slotproof._generation import GeneratorSettings
from slotproof._wire.fields import to_data
from slotproof.v1 import task_pb2
from slotproof_oracle.core.auditor import (
    ABLATIONS,
    SOCIAL_HOURS,
    AuditSpec,
    Earned,
    Findings,
    Rules,
)
from slotproof_oracle.core.errors import disagreement
from slotproof_oracle.core.rewards import OPTIMALITY_TOLERANCE, Optimum, declaration_verdict
from slotproof_oracle.families.agenda.audit.canonical_form import canonical_form
from slotproof_oracle.families.agenda.generator.presets import PRESETS
from slotproof_oracle.families.agenda.scorer import Scorer

_NEARLY_OPTIMAL = 0.95
_SPEC = AuditSpec(
    policies={
        "declare_infeasible": "the claim that nothing fits",
        "random_valid": "each meeting at a random free start",
        "first_fit": "each meeting at its earliest free start",
        "midday": "each meeting near noon on its preferred date",
        "greedy": "each meeting at its best free start",
        "greedy_checks": "the best of its checks of greedy schedules",
        "single_moves": "first fit, improved one meeting at a time",
        "greedy_passes": "the best of the baseline's 20 greedy passes",
        **{name: words for name, words in ABLATIONS.items() if name != "no_descriptions"},
    },
    flags={
        "fails_criteria": "a criterion of the preset is not met",
        "baseline_optimal": "the baseline of gain is optimal, so gain is all or nothing",
        "needs_no_planning": f"greedy comes within {1 - _NEARLY_OPTIMAL:.0%} of the optimum",
        "plainly_infeasible": "some meeting has no start even before any two clash",
        "unsocial_hours": "the optimum has a required attendee outside "
        "{:02d}:00-{:02d}:00 local".format(*SOCIAL_HOURS),
    },
    distributions={
        "meetings": "meetings to place",
        "people": "people",
        "starts_per_meeting": "a meeting's possible starts, before any two clash",
        "baseline_share": "the share of the optimum at which gain is 0",
    },
    axes={"day": "day", "hour": "starting hour for the first attendee"},
    criteria=(
        *("crunch_size_range", "meeting_count_range"),
        *("min_best_score", "max_first_fit_ratio", "max_greedy_ratio"),
        *("greedy_finds_plan", "moves_are_needed", "planning_is_needed", "facts_bind"),
    ),
    remedy="Of the presets, hard and expert leave the most to learn.",
    placed="meetings",
)


class AgendaAuditor:
    spec = _SPEC

    def examine(
        self,
        task: AgendaTask,
        solution: task_pb2.Solution,
        rules: Rules,
        generator: GeneratorSettings | None,
    ) -> Findings:
        from slotproof_oracle.core.generation.keyed_rng import key_of
        from slotproof_oracle.families.agenda.audit.ablations import ablations
        from slotproof_oracle.families.agenda.audit.policies import play
        from slotproof_oracle.families.agenda.audit.positions import Positions
        from slotproof_oracle.families.agenda.solver.tables import Tables

        tables, scorer, form = Tables(task), Scorer(task), canonical_form(task)
        optimum = Optimum.of(solution, solution.agenda.baseline_score, OPTIMALITY_TOLERANCE)
        policies, key = {}, key_of(form)
        for name, runs in play(tables, rules.score_checks, key).items():
            answers = (tuple(tables.placements(run)) if run else () for run in runs)
            earned = [_earned(scorer, optimum, rules, schedule) for schedule in answers]
            policies[name] = Earned(*map(fmean, zip(*earned, strict=True)))
        scores = {name: earned.score for name, earned in policies.items()}

        starts = sum(len(set(options.starts.tolist())) for options in tables.problem.meetings)
        distributions: dict[str, float] = {
            "meetings": len(task.meetings),
            "people": len(task.people),
            "starts_per_meeting": round(starts / len(task.meetings)),
        }
        flags, axes = {"plainly_infeasible": not tables.problem.has_starts}, {}
        best = optimum.best_score
        if optimum.feasible:
            optimal = [Placement(**to_data(each)) for each in solution.agenda.schedule]
            positions = Positions(tables, optimal)
            axes = positions.axes()
            nearly_best = _NEARLY_OPTIMAL * best + OPTIMALITY_TOLERANCE
            flags |= {
                "fails_criteria": _fails_criteria(task, generator, best, scores),
                "baseline_optimal": optimum.baseline >= best - OPTIMALITY_TOLERANCE,
                "needs_no_planning": scores["greedy"] > nearly_best,
                "unsocial_hours": positions.are_unsocial(),
            }
        if best > 0:
            distributions["baseline_share"] = optimum.baseline / best
            for name, schedule in ablations(tables, rules.score_checks, key).items():
                verdict = scorer.verdict(AgendaProposal(schedule=tuple(schedule)), explain=False)
                policies[name] = rules.pay(verdict, optimum)
        return Findings(form, policies, flags=flags, distributions=distributions, axes=axes)

    def confirms(
        self, task: AgendaTask, solution: task_pb2.Solution, stored: Mapping[str, Any]
    ) -> bool:
        """Many schedules may tie, so any that is valid and scores the optimum is right."""
        if stored.get("schedule") is None:
            return True
        try:
            proposal = AgendaProposal.model_validate(
                {"schedule": stored["schedule"]}, extra="ignore"
            )
        except ValidationError:
            return False
        if not solution.agenda.schedule:
            return not proposal.schedule
        verdict = Scorer(task).verdict(proposal, explain=False)
        return verdict.valid and verdict.score >= solution.best_score - OPTIMALITY_TOLERANCE

    def describe_tuning(self, policy: str, setting: int) -> str:
        raise ValueError(f"{policy} is not tuned")


def _earned(
    scorer: Scorer, optimum: Optimum, rules: Rules, schedule: tuple[Placement, ...]
) -> Earned:
    """With no schedule, a policy declares the task infeasible."""
    verdict = declaration_verdict(optimum)
    if schedule:
        verdict = scorer.verdict(AgendaProposal(schedule=schedule), explain=False)
        if not verdict.valid:
            raise disagreement(optimum.task_id, verdict.violations[0].message)
    return rules.pay(verdict, optimum, declared=not schedule)


def _fails_criteria(
    task: AgendaTask, generator: GeneratorSettings | None, best: float, scores: Mapping[str, float]
) -> bool:
    # A task that was drawn by level has other criteria than its preset's.
    if task.level is not None or (config := PRESETS.config_of(task.difficulty, generator)) is None:
        return False
    return (
        best < config.min_best_score - OPTIMALITY_TOLERANCE
        or scores["first_fit"] > config.max_first_fit_ratio * best + OPTIMALITY_TOLERANCE
        or scores["greedy"] > config.max_greedy_ratio * best + OPTIMALITY_TOLERANCE
    )
