"""Loads the user's own policies, and totals what each earns in its episodes."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from slotproof._errors import invalid_field
from slotproof._models.results import MAX_OWN_POLICIES
from slotproof._text import counted, printable, quoted
from slotproof.v1.audit_pb2 import AuditPolicy
from slotproof_eval.agents.loading import load_function, reference_to, source_files
from slotproof_eval.runs.records import Record

# "file.py:function", "module:function", or a function of an agent's handle.
GivenPolicy = str | Callable[[Any], object]

_ERRORS_LISTED = 5


class OwnPolicy(NamedTuple):
    # It has a colon, as no built-in policy's has, and no dot, which would split a gate's path.
    name: str
    function: Callable[[Any], object]
    files: list[Path]


class Earned(NamedTuple):
    # None if the task's optimum is 0.
    share: float | None
    reward: float


def load_policies(given: Sequence[GivenPolicy]) -> list[OwnPolicy]:
    if len(given) > MAX_OWN_POLICIES:
        raise invalid_field("policy", f"an audit takes at most {MAX_OWN_POLICIES}")
    policies = [_load(each) for each in given]
    for name, count in Counter(policy.name for policy in policies).items():
        if count > 1:
            problem = f"{count} would be called {quoted(name)}; give each once, under its own name"
            raise invalid_field("policy", problem)
    return policies


def _load(given: GivenPolicy) -> OwnPolicy:
    reference: str | None
    if callable(given):
        function, reference = given, reference_to(given)
        module, name = given.__module__, getattr(given, "__name__", type(given).__name__)
    elif isinstance(given, str) and ":" in given:
        function, reference = load_function(given, "policy"), given
        module, _, name = given.rpartition(":")
    else:
        problem = f"{quoted(given)} names no function; write it like mine.py:first_free"
        raise invalid_field("policy", problem)
    stem = os.path.basename(str(module)).removesuffix(".py").rpartition(".")[2]
    files = list(source_files(reference).values()) if reference else []
    return OwnPolicy(printable(f"{stem}:{name}"), function, files)


@dataclass
class PolicyTally:
    """One policy's episodes on one set.

    An episode that a crash or an outage cut short is left out. As a 0, it would make a broken
    policy look like proof that the tasks are hard.
    """

    name: str
    # By the task's position.
    earned: dict[int, Earned] = field(default_factory=dict)
    crashed: int = 0
    failed: int = 0
    errors: Counter[str] = field(default_factory=Counter)

    def add(self, position: int, record: Record) -> None:
        metrics, error = record["metrics"], record.get("error")
        if record["reward"] is None:
            self.failed += 1
            error = error or "a service failed"
        elif error and record["end_reason"] in ("abandoned", "idle_timeout"):
            self.crashed += 1
        else:
            is_rated = metrics["oracle_optimal_score"] > 0
            share = metrics["submitted_to_optimal_ratio"] if is_rated else None
            self.earned[position] = Earned(share, record["reward"])
        if error:
            self.errors[error] += 1

    def message(self, *, rated_only: bool) -> AuditPolicy:
        """`rated_only` says that no answer earns anything on a task whose optimum is 0."""
        counting = [e for e in self.earned.values() if e.share is not None or not rated_only]
        return AuditPolicy(
            name=self.name,
            description="what your function chooses",
            mean_share=_mean([each.share for each in counting if each.share is not None]),
            mean_reward=_mean([each.reward for each in counting]),
            tasks=len(counting),
        )

    def as_json(self) -> dict[str, Any]:
        commonest = sorted(self.errors.items(), key=lambda item: (-item[1], item[0]))
        return {
            "episodes": len(self.earned),
            "crashed": self.crashed,
            "failed": self.failed,
            "errors": dict(commonest[:_ERRORS_LISTED]),
        }

    def cautions(self) -> Iterator[str]:
        """Yields what a reader of the verdict must know."""
        if not self.errors:
            return
        lost = {"crashed": self.crashed, "met an outage": self.failed}
        what = " and ".join(f"{why} in {counted(n, 'episode')}" for why, n in lost.items() if n)
        if not what:
            what = f"raised an error after the end of {counted(self.errors.total(), 'episode')}"
        elif self.earned:
            what += f", so its figures rest on the other {len(self.earned):,}"
        else:
            what += ", so it has no figure and this verdict leaves it out"
        yield f"{self.name} {what}. The commonest error: {next(iter(self.as_json()['errors']))}"


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None
