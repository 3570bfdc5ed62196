"""Draws each task: a planning request, a chain of steps or a sandbox."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from typing import Any, Literal

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.task import NEWEST_VERSION, WorkspaceTask
from slotproof._generation import GeneratorSettings
from slotproof._text import counted
from slotproof_oracle.core.family import KindShare, SampledTask
from slotproof_oracle.core.generation.keyed_rng import KeyedRng, opaque_id
from slotproof_oracle.core.generation.presets import TaskSequence
from slotproof_oracle.families.agenda.generator.scenarios.levels import (
    draw_kind_and_level,
    kinds_at,
)
from slotproof_oracle.families.agenda.generator.scenarios.search import draw_scenario
from slotproof_oracle.families.workspace.generator.chain import draw_chain, draw_scene
from slotproof_oracle.families.workspace.generator.negotiation.presentation import (
    NegotiationPresentation,
)
from slotproof_oracle.families.workspace.generator.negotiation.search import draw_week
from slotproof_oracle.families.workspace.generator.planning.presentation import Presentation
from slotproof_oracle.families.workspace.generator.presets import (
    PLANNING_LEVELS,
    PRESETS,
    WorkspaceConfig,
)
from slotproof_oracle.families.workspace.generator.wording import write_request

_GENERATOR_VERSION = 3
_PHRASINGS: tuple[Literal["explicit", "natural"], ...] = ("explicit", "natural")


@dataclass(frozen=True)
class _Request:
    """The fields that a request's two tasks share, and how to phrase it."""

    fields: dict[str, Any]
    write: Callable[[bool], str]
    script: Callable[[bool], Script]
    rejections: Counter[str]


def generate(settings: GeneratorSettings, indices: range) -> list[SampledTask[WorkspaceTask]]:
    not_in_ids = "max_generation_attempts", "phrasing"
    sequence = TaskSequence(PRESETS, settings, _GENERATOR_VERSION, not_in_ids)
    config = sequence.config
    if config.sandbox:
        return [SampledTask(_sandbox(sequence, index), Counter()) for index in indices]
    if (phrasing := _phrasing(config)) != "both":
        return [each for n in indices for each in _pair(sequence, n, [phrasing])]
    return [
        each
        for number, pair in groupby(indices, lambda index: index // 2)
        for each in _pair(sequence, number, [_PHRASINGS[index % 2] for index in pair])
    ]


def kinds(settings: GeneratorSettings) -> list[KindShare]:
    """Every kind is as frequent as another, unless the user has set `planning_share`."""
    config = PRESETS.config(settings.difficulty, settings.overrides)
    if config.sandbox:
        return []
    share = Fraction(repr(config.planning_share))
    if not (config.chain_kinds and config.planning_kinds):
        share = Fraction(not config.chain_kinds)
    chains: list[list[dict[str, Any]]] = [[{"kinds": [kind]}] for kind in config.chain_kinds]
    plans = _plans_by_kind(config) if share else []
    is_set = settings.overrides.get("planning_share") is not None
    phrasings = _PHRASINGS if _phrasing(config) == "both" else [_phrasing(config)]
    return [
        KindShare(
            part / len(group) if is_set else Fraction(1),
            [variant | {"phrasing": phrasing} for variant in variants for phrasing in phrasings],
        )
        for group, part in ((chains, 1 - share), (plans, share))
        for variants in group
    ]


def _plans_by_kind(config: WorkspaceConfig) -> list[list[dict[str, Any]]]:
    least, most = _planning_levels(config)
    by_kind = defaultdict[str, list[dict[str, Any]]](list)
    for level in range(least, most + 1):
        for kind in kinds_at(level, config.planning_kinds, PLANNING_LEVELS):
            by_kind[kind].append({"kinds": [kind], "planning_level_range": [level, level]})
    return list(by_kind.values())


def _phrasing(config: WorkspaceConfig) -> Literal["both", "explicit", "natural"]:
    return config.phrasing or ("natural" if config.level else "both")


def _planning_levels(config: WorkspaceConfig) -> tuple[int, int]:
    # A preset's levels give way to the kinds that were asked for, but a `level` does not.
    top = max(PLANNING_LEVELS[kind] for kind in config.planning_kinds)
    least, most = (min(level, top) for level in config.planning_level_range)
    return config.level or (least, most)


def _sandbox(sequence: TaskSequence[WorkspaceConfig], index: int) -> WorkspaceTask:
    settings, config = sequence.settings, sequence.config
    rng = KeyedRng(*sequence.key, index, "sandbox")
    scene = draw_scene(config, settings.split, rng)
    return WorkspaceTask(
        task_id=sequence.id_at(index),
        seed=settings.seed,
        difficulty=settings.difficulty,
        sandbox=True,
        world=scene.workspace.world,
    )


def _pair(
    sequence: TaskSequence[WorkspaceConfig],
    number: int,
    phrasings: list[Literal["explicit", "natural"]],
) -> Iterator[SampledTask[WorkspaceTask]]:
    """Yields one world and its goals, in each of these phrasings."""
    settings, config = sequence.settings, sequence.config
    rng = KeyedRng(*sequence.key, number)
    if config.now:
        # Otherwise a task's answer would give away that of its twin at another date.
        rng = rng.fork(config.now.isoformat())
    if _is_planning(config, number):
        request = _planning_request(settings.split, config, rng)
    else:
        request = _chain_request(settings, config, number, rng)
    pair_id = sequence.id_at(number)
    hidden = {"hide_workarounds": config.hide_workarounds}
    for phrasing in phrasings:
        task = WorkspaceTask(
            version=NEWEST_VERSION,
            task_id=opaque_id(pair_id, phrasing),
            seed=settings.seed,
            difficulty=settings.difficulty,
            request=request.write(phrasing == "explicit"),
            phrasing=phrasing,
            pair_id=pair_id,
            script=request.script(phrasing == "explicit").model_copy(update=hidden),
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
    levels = _planning_levels(config)
    kind, level = draw_kind_and_level(levels, config.planning_kinds, rng, PLANNING_LEVELS)
    rng, rejections = rng.fork(kind, level), Counter[str]()
    shown: Presentation
    if kind == "negotiate":
        week = draw_week(level, rng.fork("week"), rejections, config.now)
        shown = NegotiationPresentation(week, split, rng)
    else:
        scenario = draw_scenario(kind, level, rng.fork("scenario"), rejections, config.now)
        shown = Presentation(scenario, split, rng)
    fields = {"world": shown.world, "goals": (shown.goal,), "intent": shown.intent}
    return _Request(
        fields | {"kind": kind, "level": level},
        lambda explicit: shown.request(explicit=explicit),
        lambda _: shown.script,
        rejections,
    )


def _chain_request(
    settings: GeneratorSettings, config: WorkspaceConfig, number: int, rng: KeyedRng
) -> _Request:
    # These are drawn once, so that rejections favour no kind or length.
    kind = rng.choice("kind", config.chain_kinds)
    length = rng.integer("length", config.chain_length_range)
    rejections = Counter[str]()
    chain = draw_chain(config, settings.split, kind, length, rng, rejections)
    if chain is None:
        tally = ", ".join(f"{name} rejected {count:,}" for name, count in rejections.most_common())
        raise SlotproofError(
            StatusCode.FAILED_PRECONDITION,
            f"request {number} ({kind}, {counted(length, 'step')}) is not fair after "
            f"{counted(rejections.total(), 'attempt')}: {tally}. Raise max_generation_attempts, or "
            "ask for shorter chains or fewer attendees",
        )
    fields = {"world": chain.world, "goals": chain.goals, "intent": chain.intent}
    errand, notify, words = chain.errand, chain.intent.notify, rng.fork("wording")
    return _Request(
        fields | {"kind": kind, "chain_length": length},
        lambda explicit: write_request(errand, notify, chain.scene, words, explicit=explicit),
        lambda explicit: chain.script_in_words(words, explicit=explicit),
        rejections,
    )
