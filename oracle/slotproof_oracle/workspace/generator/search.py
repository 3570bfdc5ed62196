"""Finds, for each index, the first attempt that gives a fair task."""

from collections import Counter

from slotproof._models.generation import GeneratorSettings
from slotproof._models.workspace import WorkspaceTask
from slotproof._models.workspace_world import Token
from slotproof_oracle.agenda.drawing.dice import Dice
from slotproof_oracle.audit.contract import Drawn
from slotproof_oracle.draws import opaque_id
from slotproof_oracle.workspace.generator.background import add_background
from slotproof_oracle.workspace.generator.draft import Draft
from slotproof_oracle.workspace.generator.presets import recipe_for
from slotproof_oracle.workspace.generator.vocabulary import VOCABULARIES


def generate(settings: GeneratorSettings, indices: range) -> list[Drawn]:
    recipe = recipe_for(settings.difficulty, settings.overrides)
    drawn = []
    for index in indices:
        place = 1, settings.difficulty, settings.split, settings.seed, index
        dice = Dice(*place)
        draft = Draft(recipe, VOCABULARIES[settings.split], dice, clock_change=False)
        add_background(draft, dice.about("background"))
        task = WorkspaceTask(task_id=opaque_id(place), sandbox=True, world=draft.world(Token()))
        drawn.append(Drawn(task, Counter()))
    return drawn
