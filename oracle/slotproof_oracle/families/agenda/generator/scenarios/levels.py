"""Defines the size of each level, the kinds that reach it, and the settings that choose them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter

from slotproof._errors import invalid_field
from slotproof._families.agenda.task import Level
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.core.generation.presets import Range
from slotproof_oracle.families.agenda.generator.scenarios.scenario import Kind


class Size(NamedTuple):
    meetings: tuple[int, int]
    days: int
    # This counts the facts that are planted to cut off good plans.
    facts: int


SIZES = {
    1: Size((1, 2), 1, 1),
    2: Size((3, 5), 2, 2),
    3: Size((8, 9), 2, 3),
    4: Size((11, 13), 3, 4),
    5: Size((18, 20), 3, 6),
    6: Size((22, 25), 4, 7),
    7: Size((28, 31), 4, 8),
    8: Size((34, 37), 5, 9),
    9: Size((40, 43), 5, 10),
    10: Size((62, 66), 4, 12),
}
TOP_LEVELS: dict[Kind, int] = {
    "plan_week": 10,
    "interview_day": 8,
    "absence": 6,
    "room_closed": 7,
    "make_room": 4,
    "weekly_slot": 5,
}
# Greedy with repairs solves nearly every attempt here, so a task takes seconds to find. Such a kind
# is drawn only if no other was chosen.
_SLOW_LEVELS: dict[str, range] = {"interview_day": range(5, 8)}
_LEVEL = TypeAdapter(Level)
_Kind = TypeVar("_Kind", bound=str)


def _as_range(value: object) -> object:
    if isinstance(value, list | tuple):
        return value
    # One number is checked first, so that its fault is not reported for both ends.
    return (_LEVEL.validate_python(value),) * 2


def _as_list(value: object) -> object:
    return (value,) if isinstance(value, str) else value


# These are the types of the settings `level`, which may be one number, and `kinds`.
LevelRange = Annotated[Range[Level], BeforeValidator(_as_range)]
Kinds = Annotated[tuple[Kind, ...], Field(min_length=1), BeforeValidator(_as_list)]


def draw_kind_and_level(
    levels: tuple[int, int], kinds: Sequence[_Kind], rng: KeyedRng, top_levels: Mapping[_Kind, int]
) -> tuple[_Kind, int]:
    """Each level is as likely as another, and so is each of the kinds that reach it."""
    # The top of the range is checked whichever level is drawn.
    kinds_at(levels[1], kinds, top_levels)
    level = rng.integer("level", levels)
    return rng.choice("kind", kinds_at(level, kinds, top_levels)), level


def kinds_at(level: int, kinds: Sequence[_Kind], top_levels: Mapping[_Kind, int]) -> list[_Kind]:
    """Those of the kinds that are drawn at this level."""
    if level > (top := max(top_levels[kind] for kind in kinds)):
        higher = " or ".join(kind for kind, own in top_levels.items() if own >= level)
        problem = f"the kinds chosen stop at level {top}; lower it, or add {higher} to kinds"
        raise invalid_field("overrides.level", problem)
    reaching = [kind for kind, own in top_levels.items() if kind in kinds and own >= level]
    quick = [kind for kind in reaching if level not in _SLOW_LEVELS.get(kind, ())]
    return quick or reaching
