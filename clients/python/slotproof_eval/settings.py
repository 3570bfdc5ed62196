"""Validates the settings of a run, which name its generated tasks and its episodes' budgets.

The command line takes them as `-a`, and other projects' runners as a task's options.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import JsonValue

from slotproof._errors import invalid_field
from slotproof._families.defaults import overlaid
from slotproof._generation import SPLIT_SIZES, GeneratorSettings
from slotproof._mixes import Mix
from slotproof._models.base import Label, Seed, Whole
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.validation import validate

Split = Literal["train", "eval"]

GENERATOR_KEYS = ("mix", "family", "difficulty", "seed", "split", "generator_overrides")
_Count = Annotated[int, Whole(1, 10**15)]


class RunOptions(EpisodeSettings):
    """Validates the keys of `-a`."""

    mix: Mix | None = None
    family: Label | None = None
    difficulty: Label | None = None
    seed: Seed | None = None
    split: Split | None = None
    start: Annotated[int, Whole(0, 10**15)] | None = None
    num_train: _Count | None = None
    num_eval: _Count | None = None
    generator_overrides: dict[str, JsonValue] | None = None


@dataclass(frozen=True)
class Settings:
    generator: GeneratorSettings
    start: int
    # None if the user named no number of tasks.
    count: int | None
    episode: EpisodeSettings

    @property
    def split_size(self) -> int:
        return SPLIT_SIZES[self.generator.split]

    def selects(self, position: int) -> bool:
        """Returns whether the run takes the task at this position in a file."""
        return self.start <= position and (self.count is None or position < self.start + self.count)

    def over(self, stored: EpisodeSettings) -> EpisodeSettings:
        """Returns the episode settings stored beside a task, with the given ones on top."""
        return overlaid(self.episode, stored)


def refuse_generator_keys(given: dict[str, Any]) -> None:
    """For options that come with a task file."""
    for key in GENERATOR_KEYS:
        if given.get(key) is not None:
            problem = "applies only to generated tasks; leave it out, or leave out the task file"
            raise invalid_field(key, problem)


def settings_from(
    given: dict[str, Any], default_split: Split, count: int | None = None
) -> Settings:
    """`count` replaces the size of the split."""
    values = validate(RunOptions, given).model_dump(exclude_none=True)
    generator = {key: values[key] for key in GENERATOR_KEYS if key in values}
    generator["overrides"] = generator.pop("generator_overrides", {})
    split = generator.setdefault("split", default_split)
    episode = {key: values[key] for key in EpisodeSettings.model_fields if key in values}
    return Settings(
        generator=validate(GeneratorSettings, generator),
        start=values.get("start", 0),
        count=count or values.get(f"num_{split}"),
        episode=validate(EpisodeSettings, episode),
    )
