"""Reads the arguments that choose the tasks of a run, an audit or an exam."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from slotproof._client.requests import Json
from slotproof._files.tasks import GivenTasks
from slotproof._generation import GeneratorSettings
from slotproof._models.base import Model, Whole
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.validation import validate

# A generator's settings, or None for its defaults, stand for the tasks that it draws.
Tasks: TypeAlias = GivenTasks | GeneratorSettings | Json | None


class _Range(Model):
    count: Annotated[int, Whole(1, 10**15)] | None
    start: Annotated[int, Whole(0, 10**15)]


@dataclass(frozen=True)
class Selection:
    # None if the tasks are to be generated.
    given: GivenTasks | None
    generator: GeneratorSettings
    start: int
    count: int | None
    episode: EpisodeSettings


def select(
    tasks: Tasks,
    count: int | None,
    start: int,
    settings: EpisodeSettings | Json | None,
    default_split: Literal["train", "eval"],
) -> Selection:
    given: GivenTasks | None = None
    generator = GeneratorSettings()
    if isinstance(tasks, GeneratorSettings | dict):
        generator = validate(GeneratorSettings, tasks, "tasks")
    else:
        given = tasks
    if "split" not in generator.model_fields_set:
        generator = generator.model_copy(update={"split": default_split})
    chosen = validate(_Range, {"count": count, "start": start})
    episode = validate(EpisodeSettings, settings or {}, "settings")
    return Selection(given, generator, chosen.start, chosen.count, episode)
