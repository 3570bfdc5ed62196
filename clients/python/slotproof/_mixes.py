"""Defines the parts of a mix, and reads the short forms in which a mix is written."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from slotproof._families.registry import FAMILY_MODELS
from slotproof._models.base import MAX_LEVEL, Label, Model, refusal
from slotproof._text import quoted, suggest

MAX_PARTS = 100
MAX_WEIGHT = 10**9

Name = Annotated[Label, AfterValidator(lambda name: name.strip().lower())]

_LEVELS = re.compile(r"(-?[0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?")
_FORM = "write it like meeting:easy=2,agenda:hard,workspace:1-3=4"


def _ends(level: object, *path: str | int) -> tuple[int, int]:
    ends: Any = level if isinstance(level, list | tuple) else (level, level)
    are_levels = all(type(end) in (int, float) and end in range(1, MAX_LEVEL + 1) for end in ends)
    if len(ends) != 2 or not are_levels or ends[0] > ends[1]:
        expected = f"from 1 to {MAX_LEVEL}, or a range of such levels with the lowest first"
        raise refusal(f"must be {expected}, not {quoted(level)}", *path)
    return int(ends[0]), int(ends[1])


def _checked_level(level: object) -> object:
    """This comes first, since a union would report a fault once for each of its types."""
    if level is not None:
        _ends(level)
    return level


class MixPart(Model):
    """One source of a mix's tasks. Its preset and overrides go on top of those beside the mix."""

    family: Name
    difficulty: Name | None = None
    # The levels of a range, such as (1, 3), share the weight equally.
    level: Annotated[int | tuple[int, int] | None, BeforeValidator(_checked_level)] = None
    overrides: dict[str, JsonValue] = Field(default_factory=dict)
    weight: Annotated[float, Field(strict=True, allow_inf_nan=True)] = 1.0

    @property
    def name(self) -> str:
        """As in the short form, without the weight."""
        level = self.overrides.get("level") if self.level is None else self.level
        ends = level if isinstance(level, list | tuple) else [] if level is None else [level]
        levels = "-".join(dict.fromkeys(map(quoted, ends[:2])))
        return ":".join(filter(None, (self.family, self.difficulty, levels)))

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if self.family not in FAMILY_MODELS:
            advice = suggest(self.family, FAMILY_MODELS)
            raise refusal(f"there is no family {quoted(self.family)}; {advice}", "family")
        if not 0 <= self.weight <= MAX_WEIGHT:
            problem = f"must be from 0 to {MAX_WEIGHT:,}, not {self.weight:g}"
            raise refusal(f"the weight of {quoted(self.name)} {problem}", "weight")
        if self.level is not None and self.overrides.get("level") is not None:
            raise refusal("is also among the overrides; give one of the two", "level")
        levels_of(self.family, overrides_of(self).get("level"), "level")
        return self


def overrides_of(part: MixPart) -> dict[str, JsonValue]:
    """With its level among them, where a generator reads it."""
    level: JsonValue = [*part.level] if isinstance(part.level, tuple) else part.level
    return part.overrides | ({} if level is None else {"level": level})


def levels_of(family: str, level: object, *path: str | int) -> list[int | None]:
    """The levels that a value of the setting `level` names. For no value, that is just None."""
    if level is None:
        return [None]
    if "level" not in FAMILY_MODELS[family].task.model_fields:
        problem = f"{family} tasks have no levels; name a preset, as in {family}:hard"
        raise refusal(problem, *path)
    least, most = _ends(level, *path)
    return list(range(least, most + 1))


def mix_in_words(parts: tuple[MixPart, ...]) -> str:
    """The short form, which leaves out any overrides."""
    return ",".join(part.name + f"={part.weight:g}" * (part.weight != 1) for part in parts)


def _parts(mix: object) -> object:
    if isinstance(mix, str):
        mix = mix.split(",")
    elif isinstance(mix, Mapping):
        if "family" in mix:
            raise refusal("must be a list of parts; put a single part in a list")
        mix = [_part(name) | {"weight": weight} for name, weight in mix.items()]
    if not isinstance(mix, list | tuple):
        raise refusal(f"must be text or a list of parts, not {quoted(mix)}; {_FORM}")
    if len(mix) > MAX_PARTS:
        raise refusal(f"must have at most {MAX_PARTS} parts, not {len(mix):,}")
    return [_weighted_part(each) if isinstance(each, str) else each for each in mix]


def _weighted_part(text: str) -> dict[str, object]:
    name, equals, weight = text.partition("=")
    part = _part(name)
    try:
        return part | ({"weight": float(weight)} if equals else {})
    except ValueError:
        problem = f"the weight of {quoted(name.strip())} must be a number, not {quoted(weight)}"
        raise refusal(f"{problem}; {_FORM}") from None


def _part(name: object) -> dict[str, object]:
    family, *words = (word.strip() for word in str(name).split(":"))
    part: dict[str, object] = {"family": family}
    for word in words:
        value: object = word
        if levels := _LEVELS.fullmatch(word):
            value = (int(levels[1]), int(levels[2])) if levels[2] else int(levels[1])
        key = "level" if levels else "difficulty"
        if key in part or not (levels or word.isalpha()):
            raise refusal(f"{quoted(name)} is not FAMILY[:PRESET][:LEVEL[-LEVEL]]; {_FORM}")
        part[key] = value
    if not family:
        raise refusal(f"has a part with no family; {_FORM}")
    return part


def _drawable(parts: tuple[MixPart, ...]) -> tuple[MixPart, ...]:
    if not parts:
        raise refusal(f"has no parts; {_FORM}")
    if not any(part.weight for part in parts):
        raise refusal("every weight is 0; give at least one part a weight above 0")
    return parts


Mix = Annotated[tuple[MixPart, ...], BeforeValidator(_parts), AfterValidator(_drawable)]
