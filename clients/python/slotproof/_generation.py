"""Defines the settings that name generated tasks, and what a generator returns."""

from fractions import Fraction
from typing import Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from slotproof._errors import invalid_field
from slotproof._families.registry import DEFAULT_FAMILY, Solution, Task
from slotproof._interleaving import interleaved
from slotproof._mixes import Mix, Name, levels_of, overrides_of
from slotproof._models.base import Model, Seed, refusal

# How many tasks a split has where a number is needed. The sequence itself is endless.
SPLIT_SIZES = {"train": 512, "eval": 128}


class Source(NamedTuple):
    """A part of a mix, at one of its levels."""

    position: int
    level: int | None
    weight: Fraction


class GeneratorSettings(Model):
    """Names an endless sequence of tasks. A task depends only on these and its index."""

    family: Name = DEFAULT_FAMILY
    difficulty: Name = "medium"
    seed: Seed = 7
    split: Literal["train", "eval"] = "train"
    overrides: dict[str, JsonValue] = Field(default_factory=dict)
    # It replaces `family`. docs/guide/mixes.md has its forms.
    mix: Mix | None = None

    @property
    def families(self) -> tuple[str, ...]:
        """The families that the sequence holds."""
        if self.mix is None:
            return (self.family,)
        return tuple(dict.fromkeys(part.family for part in self.mix if part.weight))

    def part_at(self, index: int) -> "GeneratorSettings":
        """The family, preset and level of the task at `index`, as settings with no mix."""
        return self if self.mix is None else settings_of(self, source_at(self, index)[0])

    @model_validator(mode="after")
    def _check_mix(self) -> Self:
        if self.mix is not None:
            if "family" in self.model_fields_set:
                raise refusal("each part of the mix names its own; leave one out", "family")
            for part in self.mix:
                level = (self.overrides | overrides_of(part)).get("level")
                levels_of(part.family, level, "overrides", "level")
        return self

    @model_serializer(mode="wrap")
    def _family_or_mix(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        data: dict[str, Any] = handler(self)
        data.pop("mix" if self.mix is None else "family", None)
        return data


def sources_of(settings: GeneratorSettings) -> list[Source]:
    sources = []
    for position, part in enumerate(settings.mix or ()):
        levels = levels_of(part.family, (settings.overrides | overrides_of(part)).get("level"))
        # As written, so that 0.1 and 0.9 give the tasks that 1 and 9 do.
        weight = Fraction(repr(part.weight)) / len(levels)
        sources += [Source(position, level, weight) for level in levels]
    return sources


def source_at(settings: GeneratorSettings, index: int) -> tuple[Source, int]:
    """Returns the source of a mix's task, and how many tasks it gave before that one."""
    if index < 0:
        raise invalid_field("index", f"must be at least 0, not {index}")
    sources = sources_of(settings)
    key = f"{settings.split} {settings.seed}"
    chosen, number = interleaved([source.weight for source in sources], key, index)
    return sources[chosen], number


def settings_of(settings: GeneratorSettings, source: Source) -> GeneratorSettings:
    part = (settings.mix or ())[source.position]
    level = {} if source.level is None else {"level": source.level}
    return GeneratorSettings(
        family=part.family,
        difficulty=part.difficulty or settings.difficulty,
        seed=settings.seed,
        split=settings.split,
        overrides=settings.overrides | part.overrides | level,
    )


class GeneratedTask(Model):
    """A generated task and its proved solution."""

    task: Task
    solution: Solution
