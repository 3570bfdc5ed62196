"""Draws each task: a planning request, or a world and a chain of steps until they are fair."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._families.workspace.goals import Ask, Goal
from slotproof._families.workspace.intent import Action, WorkspaceIntent
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._families.workspace.world import Token, World
from slotproof._generation import GeneratorSettings
from slotproof._text import counted
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.core.family import SampledTask
from slotproof_oracle.core.generation.keyed_rng import KeyedRng, opaque_id
from slotproof_oracle.core.generation.presets import TaskSequence
from slotproof_oracle.families.agenda.generator.scenarios.levels import draw_kind_and_level
from slotproof_oracle.families.agenda.generator.scenarios.search import draw_scenario
from slotproof_oracle.families.workspace.generator import (
    changes,
    criteria,
    fault_injection,
    new_events,
    optimising,
    questions,
    sharing,
)
from slotproof_oracle.families.workspace.generator.background import add_background
from slotproof_oracle.families.workspace.generator.negotiation.presentation import (
    NegotiationPresentation,
)
from slotproof_oracle.families.workspace.generator.negotiation.search import draw_week
from slotproof_oracle.families.workspace.generator.plan import StepPlan, draw_plan, last_action
from slotproof_oracle.families.workspace.generator.planning.presentation import Presentation
from slotproof_oracle.families.workspace.generator.presets import (
    PLANNING_LEVELS,
    PRESETS,
    WorkspaceConfig,
)
from slotproof_oracle.families.workspace.generator.screening import screen
from slotproof_oracle.families.workspace.generator.step import Step, StepContext, StepOutput
from slotproof_oracle.families.workspace.generator.vocabulary import VOCABULARIES, Vocabulary
from slotproof_oracle.families.workspace.generator.wording import write_request
from slotproof_oracle.families.workspace.generator.world import RejectedError, WorldBuilder

_GENERATOR_VERSION = 3
_PHRASINGS: tuple[Literal["explicit", "natural"], ...] = ("explicit", "natural")
_STEP_GENERATORS: dict[Action, Callable[[StepContext], Step]] = {
    "create": new_events.create,
    "create_calendar": sharing.create_calendar,
    "create_series": new_events.create_series,
    "reschedule": changes.reschedule,
    "cancel_one": changes.cancel,
    "cancel_following": changes.cancel,
    "add_guest": changes.add_guest,
    "share": sharing.share,
    "revoke": sharing.revoke,
    "answer": questions.answer,
    "best_time": optimising.best_time,
    "clear_day": optimising.clear_day,
}


@dataclass(frozen=True)
class _Candidate:
    """Everything in a task except the text of its request."""

    builder: WorldBuilder
    steps: list[Step]
    world: World
    script: Script
    goals: tuple[Goal, ...]
    intent: WorkspaceIntent


@dataclass(frozen=True)
class _Request:
    """The fields that a request's two tasks share, and how to phrase it."""

    fields: dict[str, Any]
    write: Callable[[bool], str]
    rejections: Counter[str]


def generate(settings: GeneratorSettings, indices: range) -> list[SampledTask[WorkspaceTask]]:
    not_in_ids = "max_generation_attempts", "phrasing"
    sequence = TaskSequence(PRESETS, settings, _GENERATOR_VERSION, not_in_ids)
    config = sequence.config
    if config.sandbox:
        return [SampledTask(_sandbox(sequence, index), Counter()) for index in indices]
    phrasing = config.phrasing or ("natural" if config.level else "both")
    if phrasing != "both":
        return [each for n in indices for each in _pair(sequence, n, [phrasing])]
    return [
        each
        for number, pair in groupby(indices, lambda index: index // 2)
        for each in _pair(sequence, number, [_PHRASINGS[index % 2] for index in pair])
    ]


def _sandbox(sequence: TaskSequence[WorkspaceConfig], index: int) -> WorkspaceTask:
    settings, config = sequence.settings, sequence.config
    rng = KeyedRng(*sequence.key, index, "sandbox")
    builder = WorldBuilder(config, VOCABULARIES[settings.split], rng, clock_change=False)
    add_background(builder, rng.fork("background"))
    return WorkspaceTask(
        task_id=sequence.id_at(index),
        seed=settings.seed,
        difficulty=settings.difficulty,
        sandbox=True,
        world=builder.build(Token()),
    )


def _pair(
    sequence: TaskSequence[WorkspaceConfig],
    number: int,
    phrasings: list[Literal["explicit", "natural"]],
) -> Iterator[SampledTask[WorkspaceTask]]:
    """Yields one world and its goals, in each of these phrasings."""
    settings, config = sequence.settings, sequence.config
    rng = KeyedRng(*sequence.key, number)
    if _is_planning(config, number):
        request = _planning_request(settings.split, config, rng)
    else:
        request = _chain_request(settings, config, number, rng)
    pair_id = sequence.id_at(number)
    for phrasing in phrasings:
        task = WorkspaceTask(
            task_id=opaque_id(pair_id, phrasing),
            seed=settings.seed,
            difficulty=settings.difficulty,
            request=request.write(phrasing == "explicit"),
            phrasing=phrasing,
            pair_id=pair_id,
            **request.fields,
        )
        yield SampledTask(task, request.rejections)


def _is_planning(config: WorkspaceConfig, number: int) -> bool:
    """Planning requests are spread evenly, so the first n always hold at least their share."""
    if not (config.chain_kinds and config.planning_kinds):
        return not config.chain_kinds
    share = config.planning_share
    return math.ceil((number + 1) * share) > math.ceil(number * share)


def _planning_request(split: str, config: WorkspaceConfig, rng: KeyedRng) -> _Request:
    # A preset's levels give way to the kinds that were asked for, but a `level` does not.
    top = max(PLANNING_LEVELS[kind] for kind in config.planning_kinds)
    least, most = (min(level, top) for level in config.planning_level_range)
    levels = config.level or (least, most)
    kind, level = draw_kind_and_level(levels, config.planning_kinds, rng, PLANNING_LEVELS)
    rng, rejections = rng.fork(kind, level), Counter[str]()
    shown: Presentation
    if kind == "negotiate":
        shown = NegotiationPresentation(draw_week(level, rng.fork("week"), rejections), split, rng)
    else:
        scenario = draw_scenario(kind, level, rng.fork("scenario"), rejections)
        shown = Presentation(scenario, split, rng)
    fields = {"world": shown.world, "goals": (shown.goal,), "intent": shown.intent}
    return _Request(
        fields | {"script": shown.script, "kind": kind, "level": level},
        lambda explicit: shown.request(explicit=explicit),
        rejections,
    )


def _chain_request(
    settings: GeneratorSettings, config: WorkspaceConfig, number: int, rng: KeyedRng
) -> _Request:
    # These are drawn once, so that rejections favour no kind or length.
    kind = rng.choice("kind", config.chain_kinds)
    length = rng.integer("length", config.chain_length_range)
    chain, rejections = _sample(settings, config, kind, length, number, rng)
    fields = {"world": chain.world, "goals": chain.goals, "intent": chain.intent}
    return _Request(
        fields | {"script": chain.script, "kind": kind, "chain_length": length},
        lambda explicit: write_request(
            chain.steps, chain.builder, settings.split, rng.fork("wording"), explicit=explicit
        ),
        rejections,
    )


def _sample(
    settings: GeneratorSettings,
    config: WorkspaceConfig,
    kind: str,
    length: int,
    number: int,
    rng: KeyedRng,
) -> tuple[_Candidate, Counter[str]]:
    rejections: Counter[str] = Counter()
    for count in range(config.max_generation_attempts):
        own = rng.fork("attempt", count)
        try:
            plan = draw_plan(kind, last_action(kind, own), length, own.fork("plan"))
            return _draw_candidate(config, VOCABULARIES[settings.split], plan, own), rejections
        except RejectedError as error:
            rejections[str(error)] += 1
    tally = ", ".join(f"{name} rejected {count:,}" for name, count in rejections.most_common())
    raise SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"request {number} ({kind}, {counted(length, 'step')}) is not fair after "
        f"{counted(rejections.total(), 'attempt')}: {tally}. Raise max_generation_attempts, or ask "
        "for shorter chains or fewer attendees",
    )


def _draw_candidate(
    config: WorkspaceConfig, words: Vocabulary, plan: list[StepPlan], rng: KeyedRng
) -> _Candidate:
    """Raises RejectedError if the candidate fails a criterion."""
    withheld = fault_injection.withheld_scope(plan, rng)
    if plan[-1].forbidden and plan[-1].action == "create_calendar" and not withheld:
        raise RejectedError("fair_access")
    clock_change = any(step_plan.action == "create_series" for step_plan in plan)
    builder = WorldBuilder(config, words, rng.fork("world"), clock_change=clock_change)
    steps: list[Step] = []
    for number, step_plan in enumerate(plan):
        previous = steps[-1].output if steps else StepOutput()
        ctx = StepContext(builder, step_plan, previous, rng.fork("step", number), bool(withheld))
        steps.append(_STEP_GENERATORS[step_plan.action](ctx))
    criteria.check_access(steps, builder)
    add_background(builder, rng.fork("background"))

    world = builder.build(fault_injection.draw_token(config, plan, withheld, rng.fork("token")))
    workspace = Workspace(BaseWorld(world))
    screen(steps[-1].goal, builder, workspace, rng.fork("screen"))
    goals, meant_ids = [], []
    for step in steps:
        for mention in step.mentions():
            if mention.also_fits:
                goals.append(Goal(ask=Ask(candidate_ids=(mention.id, mention.also_fits))))
                meant_ids.append(mention.id)
        goals += filter(None, (step.goal, step.follow_up))
    script = Script(
        bookings=tuple(builder.bookings),
        replies=tuple(builder.replies),
        rate_limits=fault_injection.draw_rate_limits(config, len(plan), rng.fork("limits")),
        meant_ids=tuple(meant_ids),
    )
    intent = WorkspaceIntent(steps=tuple(step.intent() for step in steps))
    criteria.check_references(steps, intent, workspace, script)
    criteria.check_question(goals, intent, workspace, script, builder)
    return _Candidate(builder, steps, world, script, tuple(goals), intent)
