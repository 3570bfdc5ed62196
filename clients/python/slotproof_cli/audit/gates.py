"""Parses and checks the conditions that fail an audit, such as `policies.random_valid>0.7`."""

import math
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from slotproof._errors import SlotproofError, invalid_field
from slotproof._text import nearest, quoted
from slotproof.v1.audit_pb2 import AuditReport
from slotproof_eval.audit.figures import SetReport, figures_of
from slotproof_eval.audit.inputs import Evidence
from slotproof_eval.audit.sizes import Sizes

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
_RUN_FIGURES = (
    "episodes",
    "measured_tasks",
    "mean_difficulty",
    "mean_reward",
    "groups",
    "mixed_share",
)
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
        if path.startswith("rewards.") and -1 <= limit < 0:
            return cls(path, match[2], limit)
        if (path.startswith(_SHARES) or path.endswith("_share")) and not 0 <= limit <= 1:
            raise _gate_error(f"{quoted(path)} is a share from 0 to 1, so {limit:g} tests nothing")
        return cls(path, match[2], limit)

    def applies_to(self, schema: _Figures) -> bool:
        position = _POSITION.fullmatch(self.path)
        wanted = f"{position[1]}0" if position else self.path
        return any(_matches(wanted, path) for path in _paths(schema))

    def unknown_path(self, schema: _Figures, name: str) -> SlotproofError:
        if self.path.startswith("runs.") and not schema["runs"]:
            advice = "give a finished run with --run"
        elif self.path.startswith(_GENERATED_ONLY) and not schema["rejections"]:
            advice = "only generated tasks have attempts and rejections"
        elif match := _nearest_path(self.path, _paths(schema)):
            advice = f"did you mean {quoted(match)}?"
        else:
            advice = f"a path starts with one of {', '.join(k for k in schema if schema[k] != {})}"
        return _gate_error(f"the audit of {name} has no figure {quoted(self.path)}; {advice}")

    def failures(self, figures: _Figures) -> Iterator[str]:
        """A figure with no value fails, since a gate must not pass on what was never measured."""
        if self.path.startswith("rewards.") and not figures["rewards"]:
            # In `utility` the verdict rests on the shares. Skipping them would pass any such set.
            on_shares = replace(self, path=self.path.replace("rewards", "policies", 1))
            yield from on_shares.failures(figures)
            return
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


def gated_figures(audited: SetReport) -> _Figures:
    """Returns every figure that a gate can test. A run's are under its number, from 0."""
    runs = {
        str(n): {name: run[name] for name in _RUN_FIGURES} for n, run in enumerate(audited.runs)
    }
    return figures_of(audited.report) | {"episode_size": audited.episode_size, "runs": runs}


def schema_of(empty: AuditReport, evidence: Evidence) -> _Figures:
    """Returns the paths that `gated_figures` will have, from the report on no tasks."""
    schema = figures_of(empty)
    for key in ("policies", "rewards"):
        schema[key] |= dict.fromkeys(policy.name for policy in evidence.policies)
    runs = {str(number): dict.fromkeys(_RUN_FIGURES) for number in range(len(evidence.runs))}
    return schema | {"episode_size": Sizes().as_json(), "runs": runs}


def _paths(schema: _Figures) -> list[str]:
    """A schema has no tasks, so its axes have no positions."""
    return [*dict(_leaves(schema)), *(f"optimum.{axis}.0" for axis in schema["optimum"])]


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
