"""Parses and checks the conditions that fail an audit, such as `policies.random_valid>0.7`."""

import math
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from slotproof._errors import SlotproofError, invalid_field
from slotproof._text import nearest, quoted

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_CONDITION = re.compile(rf"([^<>=!]+)({'|'.join(_COMPARISONS)})(.+)")
_POSITION = re.compile(r"(optimum\.\w+\.)(?:0|[1-9][0-9]*)")
_GENERATED_ONLY = ("distributions.attempts", "rejections")
_SHARES = ("policies.", "rewards.", "flags.", "optimum.")

_Figures = Mapping[str, Any]


@dataclass(frozen=True)
class Gate:
    path: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _CONDITION.fullmatch(text.strip())):
            advice = "write it like 'policies.random_valid>0.7', with the quotes"
            raise _gate_error(f"{quoted(text)} is not a comparison; {advice}")
        try:
            limit = float(match[3])
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            raise _gate_error(f"{quoted(match[3].strip())} is not a number; write it like 0.7")
        path = match[1].strip()
        if path.startswith(_SHARES) and not 0 <= limit <= 1:
            raise _gate_error(f"{quoted(path)} is a share from 0 to 1, so {limit:g} tests nothing")
        return cls(path, match[2], limit)

    def check_path(self, schema: _Figures, name: str) -> None:
        """Refuses an unknown path. `schema` audits no tasks, so its axes have no positions."""
        positions = {f"optimum.{axis}.0": None for axis in schema["optimum"]}
        known = dict(_leaves(schema)) | positions
        position = _POSITION.fullmatch(self.path)
        if any(_matches(f"{position[1]}0" if position else self.path, path) for path in known):
            return
        if self.path.startswith(_GENERATED_ONLY) and not schema["rejections"]:
            advice = "only generated tasks have attempts and rejections"
        elif match := _nearest_path(self.path, list(known)):
            advice = f"did you mean {quoted(match)}?"
        else:
            advice = f"a path starts with one of {', '.join(k for k in schema if schema[k] != {})}"
        raise _gate_error(f"the audit of {name} has no figure {quoted(self.path)}; {advice}")

    def failures(self, figures: _Figures) -> Iterator[str]:
        """A figure with no value fails, since a gate must not pass on what was never measured."""
        values = {path: value for path, value in _leaves(figures) if _matches(self.path, path)}
        if not values:
            # The optimum never lies at a position that no candidate has.
            is_position = self.path.startswith("optimum.")
            values[self.path] = 0.0 if figures["rated_tasks"] and is_position else None
        for path, value in values.items():
            if value is None:
                yield f"{path} has no value for these tasks"
            elif _COMPARISONS[self.comparison](value, self.limit):
                yield f"{path} is {value:.6g}, which is {self.comparison} {self.limit:g}"


def _leaves(figures: _Figures, within: str = "") -> Iterator[tuple[str, float | None]]:
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{within}{key}.")
        elif not isinstance(value, list):
            yield f"{within}{key}", value


def _matches(pattern: str, path: str) -> bool:
    wanted, parts = pattern.split("."), path.split(".")
    return len(wanted) == len(parts) and all(
        name in ("*", part) for name, part in zip(wanted, parts, strict=True)
    )


def _nearest_path(path: str, known: list[str]) -> str | None:
    """Returns a path that this one is a part of, or else one with a similar spelling."""
    completions = (whole for whole in known if f".{path}." in f".{whole}.")
    return next(completions, None) or nearest(path, known)


def _gate_error(problem: str) -> SlotproofError:
    return invalid_field("--fail-if", problem)
