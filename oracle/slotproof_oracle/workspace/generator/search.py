"""Finds, for each index, the first attempt that gives a fair task."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._models.generation import GeneratorSettings
from slotproof._models.workspace import WorkspaceTask
from slotproof._models.workspace_world import Token
from slotproof._text import counted
from slotproof_oracle.agenda.drawing.dice import Dice
from slotproof_oracle.audit.contract import Drawn
from slotproof_oracle.draws import opaque_id
from slotproof_oracle.workspace.generator.attempt import Attempt, draw_attempt
from slotproof_oracle.workspace.generator.background import add_background
from slotproof_oracle.workspace.generator.draft import Draft, RedrawError
from slotproof_oracle.workspace.generator.plan import draw_plan, last_action
from slotproof_oracle.workspace.generator.presets import Recipe, recipe_for
from slotproof_oracle.workspace.generator.vocabulary import VOCABULARIES
from slotproof_oracle.workspace.generator.wording import write_request

# Part of every draw. Raise it with any change that gives other tasks for the same settings.
_GENERATOR_VERSION = 1
_PHRASINGS: tuple[Literal["explicit", "natural"], ...] = ("explicit", "natural")


def generate(settings: GeneratorSettings, indices: range) -> list[Drawn]:
    recipe = recipe_for(settings.difficulty, settings.overrides)
    if recipe.sandbox:
        return [Drawn(_sandbox(settings, recipe, index), Counter()) for index in indices]
    if recipe.phrasing != "both":
        return [each for n in indices for each in _pair(settings, recipe, n, [recipe.phrasing])]
    return [
        each
        for number, pair in groupby(indices, lambda index: index // 2)
        for each in _pair(settings, recipe, number, [_PHRASINGS[index % 2] for index in pair])
    ]


def _sandbox(settings: GeneratorSettings, recipe: Recipe, index: int) -> WorkspaceTask:
    dice = Dice(*_place(settings), index, "sandbox")
    draft = Draft(recipe, VOCABULARIES[settings.split], dice, clock_change=False)
    add_background(draft, dice.about("background"))
    return WorkspaceTask(
        task_id=opaque_id(_place(settings), _changes(settings, recipe), index),
        seed=settings.seed,
        difficulty=settings.difficulty,
        sandbox=True,
        world=draft.world(Token()),
    )


def _pair(
    settings: GeneratorSettings,
    recipe: Recipe,
    number: int,
    phrasings: list[Literal["explicit", "natural"]],
) -> Iterator[Drawn]:
    """One world and goal, in each of these phrasings."""
    dice = Dice(*_place(settings), number)
    # Drawn once, so that rejections favour no kind or length.
    kind = dice.pick("kind", recipe.kinds)
    length = dice.whole("length", recipe.chain_length_range)
    attempt, rejections = _search(settings, recipe, kind, length, number, dice)
    pair_id = opaque_id(_place(settings), _changes(settings, recipe), number)
    for phrasing in phrasings:
        request = write_request(
            attempt.steps,
            attempt.draft,
            settings.split,
            dice.about("wording"),
            explicit=phrasing == "explicit",
        )
        task = WorkspaceTask(
            task_id=opaque_id(pair_id, phrasing),
            seed=settings.seed,
            difficulty=settings.difficulty,
            request=request,
            goals=attempt.goals,
            kind=kind,
            phrasing=phrasing,
            chain_length=length,
            pair_id=pair_id,
            intent=attempt.intent,
            script=attempt.script,
            world=attempt.world,
        )
        yield Drawn(task, rejections)


def _search(
    settings: GeneratorSettings, recipe: Recipe, kind: str, length: int, number: int, dice: Dice
) -> tuple[Attempt, Counter[str]]:
    rejections: Counter[str] = Counter()
    for count in range(recipe.max_generation_attempts):
        own = dice.about("attempt", count)
        try:
            plan = draw_plan(kind, last_action(kind, own), length, own.about("plan"))
            return draw_attempt(recipe, VOCABULARIES[settings.split], plan, own), rejections
        except RedrawError as error:
            rejections[str(error)] += 1
    tally = ", ".join(f"{name} rejected {count:,}" for name, count in rejections.most_common())
    raise SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"request {number} ({kind}, {counted(length, 'step')}) is not fair after "
        f"{counted(rejections.total(), 'attempt')}: {tally}. Raise max_generation_attempts, or ask "
        "for shorter chains or fewer attendees",
    )


def _place(settings: GeneratorSettings) -> tuple[object, ...]:
    return _GENERATOR_VERSION, settings.family, settings.difficulty, settings.split, settings.seed


def _changes(settings: GeneratorSettings, recipe: Recipe) -> dict[str, Any]:
    """The overrides that matter, so that an id does not depend on how settings were spelt."""
    preset = dict(recipe_for(settings.difficulty, {}))
    ignored = ("max_generation_attempts", "phrasing")
    return {key: value for key, value in recipe if value != preset[key] and key not in ignored}
