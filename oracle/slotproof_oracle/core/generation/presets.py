"""Turns a preset and a user's overrides into a generator's config, and names its tasks."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from slotproof._errors import invalid_field
from slotproof._generation import GeneratorSettings
from slotproof._models.base import Model, refusal
from slotproof._models.validation import validate
from slotproof._text import quoted, suggest
from slotproof_oracle.core.generation.keyed_rng import opaque_id

DIFFICULTIES = ("easy", "medium", "hard", "expert")

ConfigT = TypeVar("ConfigT", bound=Model)
_Number = TypeVar("_Number")


def _pair(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise refusal(f"must be a range such as [2, 5], not {quoted(value)}")
    return value


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise refusal(f"{list(bounds)} is reversed; write a range as [least, most]")
    return bounds


def at_most_decimals(decimals: int) -> AfterValidator:
    def check(value: float) -> float:
        if abs(round(value, decimals) - value) > 1e-12:
            raise refusal(f"must have at most {decimals} decimals, as the values drawn do")
        return value

    return AfterValidator(check)


Range = Annotated[tuple[_Number, _Number], BeforeValidator(_pair), AfterValidator(_ascending)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]


class Presets(Mapping[str, ConfigT]):
    """A family's configs. `table` has a row for each key, and a column for each difficulty."""

    def __init__(self, config_type: type[ConfigT], table: Mapping[str, tuple[object, ...]]) -> None:
        self._config_type = config_type
        named = zip(DIFFICULTIES, zip(*table.values(), strict=True), strict=True)
        self.columns = {name: dict(zip(table, column, strict=True)) for name, column in named}

    def __iter__(self) -> Iterator[str]:
        return iter(DIFFICULTIES)

    def __len__(self) -> int:
        return len(DIFFICULTIES)

    def __getitem__(self, difficulty: str) -> ConfigT:
        return self._config_type(**self.columns[difficulty])

    def config(self, difficulty: str, overrides: Mapping[str, object]) -> ConfigT:
        if difficulty not in DIFFICULTIES:
            advice = suggest(difficulty, DIFFICULTIES)
            raise invalid_field("difficulty", f"there is no preset {quoted(difficulty)}; {advice}")
        # A null keeps the preset's value, but a misspelt key is refused even then.
        keys = self._config_type.model_fields
        changes = {k: v for k, v in overrides.items() if v is not None or k not in keys}
        return validate(self._config_type, self.columns[difficulty] | changes, "overrides")

    def config_of(self, label: str | None, generator: GeneratorSettings | None) -> ConfigT | None:
        """The config whose criteria a task with this `difficulty` label should meet, if any.

        A task does not record its overrides, so one from a file is held to its bare preset.
        """
        if generator is not None:
            return self.config(generator.difficulty, generator.overrides)
        return self.get((label or "").strip().lower())


class TaskSequence(Generic[ConfigT]):
    """The endless sequence of tasks that some generator settings name.

    Raise a generator's `version` with any change that gives other tasks for the same settings.
    The keys in `not_in_ids` choose among tasks or end the search for one, and change none.
    """

    def __init__(
        self,
        presets: Presets[ConfigT],
        settings: GeneratorSettings,
        version: int,
        not_in_ids: Collection[str] = ("max_generation_attempts",),
    ) -> None:
        self.settings = settings
        self.config = presets.config(settings.difficulty, settings.overrides)
        # The start of every draw's key.
        self.key = version, settings.family, settings.difficulty, settings.split, settings.seed
        # Only the overrides that matter, so that an id does not depend on how settings were spelt.
        preset = dict(presets[settings.difficulty])
        self._changes = {
            k: v.isoformat() if isinstance(v, datetime) else v
            for k, v in self.config
            if v != preset[k] and k not in not_in_ids
        }

    def id_at(self, index: int) -> str:
        return opaque_id(self.key, self._changes, index)
