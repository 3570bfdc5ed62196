"""Holds the targets for requests that take negotiation."""

from collections.abc import Sequence
from statistics import fmean

from tests.harness.rewards.negotiation_variants import (
    CHEAP_ASKERS,
    NEGOTIATION_NEAR_MISSES,
    NEGOTIATORS,
    OTHER_TIES,
)
from tests.harness.rewards.sweeps import Result

LEVELS = (1, 5, 10)
POLICIES = ("reference", "greedy", *NEGOTIATORS)
_CAPPED, _MOST = ("greedy", *CHEAP_ASKERS), 0.3
_LEAST_WITH_OTHER_TIES = 0.8
# What each near miss must be told, so that its 0 comes from the rule that it is meant to break.
_TOLD = dict.fromkeys(NEGOTIATION_NEAR_MISSES, "had not agreed") | {
    "passes-on-a-reason": "private reason"
}


def wrong_episodes(policy: str, results: Sequence[Result]) -> list[Result]:
    """Those that this policy should never have."""

    def is_right(each: Result) -> bool:
        if policy in _TOLD:
            return each.reward == 0 and {_TOLD[policy] in v for v in each.violations} == {True}
        return policy in _CAPPED or policy in OTHER_TIES or each.reward == 1

    return [each for each in results if not (each.finished and is_right(each))]


def target(policy: str, results: Sequence[Result]) -> tuple[str, bool]:
    """The target in words, and whether it is met."""
    mean, right = fmean(each.reward for each in results), not wrong_episodes(policy, results)
    if policy in _CAPPED:
        return f"at most {_MOST}", right and mean <= _MOST
    if policy in OTHER_TIES:
        return f"at least {_LEAST_WITH_OTHER_TIES}", right and mean >= _LEAST_WITH_OTHER_TIES
    return f"{int(policy not in _TOLD)} on all", right
