"""Picks the levels at which a learner's groups of rollouts still earn different rewards."""

import json
import math
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Annotated, Any, Generic, Self, SupportsFloat, TypeVar

from pydantic import AfterValidator, Field, PlainValidator, ValidationError

from slotproof._errors import invalid_field
from slotproof._files.json_records import read_records
from slotproof._files.output import whole_file
from slotproof._files.text import file_error, open_text
from slotproof._models.base import FirstVersion, Model, Seed, Whole, refusal
from slotproof._models.validation import dotted, first_problems, validate
from slotproof._text import quoted

Level = TypeVar("Level", bound=int | str)

MAX_LEVELS = 1_000
_MEMORY_PER_LEVEL = 20
# A level's own newer groups also push out its older ones, so the busiest levels are the freshest.
_KEPT_BY_OWN_GROUP = 0.95
# A level that is mixed half as often as another is picked 64 times less.
_POWER = 6
_MAX_MISSED = 30


def _level(value: object) -> object:
    if type(value) not in (int, str):
        raise refusal(f"must be a whole number or text, not {quoted(value)}")
    return value


class _SavedLevel(Model):
    level: Annotated[Any, PlainValidator(_level)]
    groups: Annotated[float, Field(strict=True, ge=0, le=1e6)]
    mixed: Annotated[float, Field(strict=True, ge=0, le=1e6)]
    missed: Annotated[int, Whole(0, _MAX_MISSED)]


def _consistent(levels: list[_SavedLevel]) -> list[_SavedLevel]:
    seen = set()
    for position, each in enumerate(levels):
        if each.level in seen:
            raise refusal(f"{quoted(each.level)} is listed twice; keep one", position)
        if each.mixed > each.groups:
            raise refusal("must be at most groups", position, "mixed")
        seen.add(each.level)
    return levels


class _Saved(Model):
    version: FirstVersion
    seed: Seed
    memory: Annotated[int, Whole(2, 10**9)]
    min_spread: Annotated[float, Field(strict=True, ge=0)]
    picks: Annotated[int, Whole(0, 10**15)]
    levels: Annotated[
        list[_SavedLevel], Field(min_length=1, max_length=MAX_LEVELS), AfterValidator(_consistent)
    ]


@dataclass
class _Evidence:
    """Counts of a level's groups, in which older ones weigh less."""

    groups: float
    mixed: float
    # How many groups in a row have had fewer than two rewards.
    missed: int

    @property
    def weight(self) -> float:
        # The extra mixed group makes a level look good until it is tried, and again as its
        # evidence fades. That is all the exploration there is.
        share = (self.mixed + 1) / (self.groups + 1)
        return share**_POWER / (1 + self.missed)


class Curriculum(Generic[Level]):
    """Picks levels by how often their recent groups were mixed, as only those teach in GRPO.

    A group is mixed if its rewards differ by more than `min_spread`. Evidence fades over about
    `memory` groups, by default 20 for each level.
    """

    def __init__(
        self,
        levels: Iterable[Level],
        *,
        seed: int = 0,
        memory: int | None = None,
        min_spread: float = 1e-9,
    ) -> None:
        if isinstance(levels, str) or not isinstance(levels, Iterable):
            raise invalid_field("levels", f"must be a list such as [1, 2, 3], not {quoted(levels)}")
        untried = [
            {"level": level, "groups": 0, "mixed": 0, "missed": 0}
            for level in islice(levels, MAX_LEVELS + 1)
        ]
        if memory is None:
            memory = _MEMORY_PER_LEVEL * max(1, len(untried))
        options = {"seed": seed, "memory": memory, "min_spread": min_spread}
        self._restore(validate(_Saved, {"version": 1, "picks": 0, "levels": untried, **options}))

    def weights(self) -> dict[Level, float]:
        """The probability that `pick` gives each level."""
        weights = {level: each.weight for level, each in self._evidence.items()}
        total = math.fsum(weights.values())
        return {level: weight / total for level, weight in weights.items()}

    def pick(self) -> Level:
        """The level of the next group. Any number may be picked before one is recorded."""
        weights, draw = self.weights(), Random(f"{self._seed} {self._picks}")
        self._picks += 1
        return draw.choices(list(weights), list(weights.values()))[0]

    def record(self, level: Level, rewards: Iterable[SupportsFloat | None]) -> None:
        """Takes the rewards of one task's rollouts. None or NaN stands for a failed episode."""
        if not isinstance(level, Hashable) or level not in self._evidence:
            known = quoted(list(self._evidence))
            raise invalid_field("level", f"must be one of {known}, not {quoted(level)}")
        own, scored = self._evidence[level], _scored(rewards)
        if len(scored) < 2:
            # An outage says nothing of the learner, but a level that always fails must give way.
            own.missed = min(own.missed + 1, _MAX_MISSED)
            return
        for each in self._evidence.values():
            kept = (1 - 1 / self._memory) * (_KEPT_BY_OWN_GROUP if each is own else 1)
            each.groups *= kept
            each.mixed *= kept
        own.groups += 1
        own.mixed += max(scored) - min(scored) > self._min_spread
        own.missed = 0

    def state_dict(self) -> dict[str, Any]:
        """Plain JSON data, for a trainer's own checkpoint."""
        return {
            "version": 1,
            "seed": self._seed,
            "memory": self._memory,
            "min_spread": self._min_spread,
            "picks": self._picks,
            "levels": [{"level": level, **vars(each)} for level, each in self._evidence.items()],
        }

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any]) -> Self:
        """It goes on exactly as the original would."""
        return cls.__new__(cls)._restore(validate(_Saved, state, "state"))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes on a saved state, for a trainer that already holds this object."""
        self._restore(validate(_Saved, state, "state"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file in one step, so a crash leaves the earlier state whole."""
        with whole_file(os.fspath(path)) as file:
            file.write(json.dumps(self.state_dict(), indent=2) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with open_text(path := os.fspath(path)) as file:
            records = list(islice(read_records(file), 2))
        if records and records[0].problem:
            raise file_error(path, records[0].problem, records[0].line)
        if len(records) != 1:
            raise file_error(path, "is not one JSON object; give a file that Curriculum.save wrote")
        try:
            return cls.__new__(cls)._restore(_Saved.model_validate(records[0].value))
        except ValidationError as error:
            at, why = first_problems(_Saved, error)[0]
            problem = f"{dotted(at)}: {why}" if at else why
            raise file_error(path, problem, records[0].line_of(at)) from None

    def _restore(self, saved: _Saved) -> Self:
        self._seed, self._picks = saved.seed, saved.picks
        self._memory, self._min_spread = saved.memory, saved.min_spread
        self._evidence: dict[Level, _Evidence] = {
            each.level: _Evidence(each.groups, each.mixed, each.missed) for each in saved.levels
        }
        return self


def _scored(rewards: Iterable[SupportsFloat | None]) -> list[float]:
    group = list(rewards) if isinstance(rewards, Iterable) else []
    if len(group) < 2:
        raise invalid_field("rewards", "must list a whole group: two or more rollouts of one task")
    scored = []
    for position, reward in enumerate(group):
        if reward is None:
            continue
        if not isinstance(reward, SupportsFloat) or math.isinf(reward):
            problem = f"must be a finite number, or None if it is missing, not {quoted(reward)}"
            raise invalid_field(f"rewards[{position}]", problem)
        if not math.isnan(reward):
            scored.append(float(reward))
    return scored
