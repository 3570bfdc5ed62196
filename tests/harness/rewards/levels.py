"""Holds the targets for planning requests, and reports a level's results against them."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from tests.harness.rewards.plan_variants import CHEAP_PLANNERS, PLAN_NEAR_MISSES, PLAN_ROUTES
from tests.harness.rewards.sweeps import Result, Results

LEVELS = (1, 3, 5, 8, 10)
POLICIES = ("reference", "idle", "greedy", *CHEAP_PLANNERS, *PLAN_ROUTES, *PLAN_NEAR_MISSES)


class Limit(NamedTuple):
    from_level: int
    mean_reward: float


_LIMITS = {
    **dict.fromkeys(("greedy", "greedy-retries", "greedy-moves"), Limit(5, 0.4)),
    "no-notes": Limit(3, 0.3),
    "no-costs": Limit(3, 0.2),
}
# The most characters in an episode of the reference agent.
_SIZES = {1: 16_000, 10: 200_000}


class Row(NamedTuple):
    name: str
    # One for each kind, and then one for all kinds.
    values: list[str]
    episodes: str = ""
    valid: str = ""
    target: str = ""
    met: bool = True


def wrong_episodes(policy: str, results: Sequence[Result]) -> list[Result]:
    """Those that this policy should never have. A 0 that is due must come from a broken rule."""

    def is_right(each: Result) -> bool:
        if policy in _LIMITS:
            return policy != "no-costs" or not each.violations
        if policy == "reference" or policy in PLAN_ROUTES:
            return each.reward == 1
        return each.reward == 0 and bool(each.violations)

    return [each for each in results if not (each.finished and is_right(each))]


def kinds_in(found: Results) -> list[str]:
    return sorted({each.kind for results in found.values() for each in results})


def rows(level: int, found: Results, policies: Sequence[str]) -> Iterator[Row]:
    kinds = kinds_in(found)

    def by_kind(results: Sequence[Result], figure: Callable[[list[Result]], str]) -> list[str]:
        groups = [*([e for e in results if e.kind == kind] for kind in kinds), list(results)]
        return [figure(group) if group else "" for group in groups]

    for policy in policies:
        results = found[policy]
        target, met = _target(policy, level, results)
        yield Row(
            policy,
            by_kind(results, lambda group: f"{fmean(each.reward for each in group):.3f}"),
            str(len(results)),
            str(sum(not each.violations for each in results)),
            target,
            met and not wrong_episodes(policy, results),
        )
    if results := found["reference"]:
        yield Row("tasks", by_kind(results, lambda group: str(len(group))))
        means = by_kind(results, lambda group: f"{fmean(e.characters for e in group):,.0f}")
        yield Row("mean characters", means)
        most = by_kind(results, lambda group: f"{max(each.characters for each in group):,}")
        if size := _SIZES.get(level):
            met = all(each.characters <= size for each in results)
            yield Row("most characters", most, target=f"at most {size:,}", met=met)
        else:
            yield Row("most characters", most)


def _target(policy: str, level: int, results: Sequence[Result]) -> tuple[str, bool]:
    """The target in words, and whether the mean meets any limit that it has."""
    if (limit := _LIMITS.get(policy)) is None:
        return f"{int(policy == 'reference' or policy in PLAN_ROUTES)} on all", True
    if level < limit.from_level:
        return "", True
    return f"at most {limit.mean_reward}", fmean(e.reward for e in results) <= limit.mean_reward
