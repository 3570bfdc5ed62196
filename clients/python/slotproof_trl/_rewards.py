"""Gives TRL each episode's reward, or None for an outage, which TRL leaves out of its group."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from grpc import StatusCode

from slotproof._errors import SlotproofError, invalid_field
from slotproof._models.episodes import Episode
from slotproof._text import quoted
from slotproof_trl._environment import Environment

Rewards = list[float | None]
RewardFunction = Callable[..., Any]

# A job that has lost its services would otherwise run to its end, and learn nothing.
_MAX_FAILED_BATCHES = 10


class EpisodeRewards:
    """`on_batch` gets the rows' `level` column, the tasks' names and which were solved."""

    __name__ = "slotproof"

    def __init__(self, on_batch: Callable[[list[str], list[str], Rewards], None] | None) -> None:
        self._on_batch = on_batch
        self._failed_batches = 0

    def __call__(
        self,
        *,
        environments: list[Environment],
        completions: list[list[dict[str, Any]]],
        level: list[str],
        log_metric: Callable[[str, float], None],
        **_: object,
    ) -> Rewards:
        rewards: Rewards = []
        for environment, messages in zip(environments, completions, strict=True):
            episode = environment.episode
            rewards.append(episode.reward if episode else None)
            log_metric("slotproof/failed", float(episode is None))
            if episode:
                for name, value in _metrics(environment, episode, messages).items():
                    log_metric(f"slotproof/{environment.spec.reward_group}/{name}", value)
        if self._on_batch:
            # Partial credit differs in nearly every group, so it would not tell levels apart.
            episodes = (each.episode for each in environments)
            solved = [each.metrics["submission_optimal"] if each else None for each in episodes]
            self._on_batch(level, [each.spec.name for each in environments], solved)
        self._failed_batches = self._failed_batches + 1 if set(rewards) == {None} else 0
        if self._failed_batches >= _MAX_FAILED_BATCHES:
            problem = f"no episode of the last {_MAX_FAILED_BATCHES} batches had a reward"
            advice = "mend that, and resume from a checkpoint"
            cause = environments[-1].outage
            raise SlotproofError(StatusCode.UNAVAILABLE, f"{problem} ({cause}); {advice}")
        return rewards


def _metrics(
    environment: Environment, episode: Episode, messages: list[dict[str, Any]]
) -> dict[str, float]:
    calls = sum(len(message.get("tool_calls") or ()) for message in messages)
    return {
        "reward": episode.reward or 0.0,
        "optimal": episode.metrics["submission_optimal"],
        "submitted": float(episode.end_reason == "submitted"),
        "tool_calls": episode.metrics["tool_calls"],
        "tool_errors": episode.metrics["tool_errors"],
        "calls_refused_by_trl": calls - environment.calls_sent,
    }


def masked(function: RewardFunction) -> RewardFunction:
    """TRL counts a None as 0 wherever another function gives a number, so all must give None."""
    if not callable(function) or hasattr(function, "forward"):
        problem = f"must be functions, not {quoted(function)}; call a reward model from one"
        raise invalid_field("reward_funcs", problem)

    def mask(rewards: Sequence[float | None], environments: list[Environment]) -> Rewards:
        pairs = zip(rewards, environments, strict=True)
        return [reward if each.episode else None for reward, each in pairs]

    @wraps(function, updated=())
    def blocking(**batch: Any) -> Rewards:
        return mask(function(**batch), batch["environments"])

    @wraps(function, updated=())
    async def asynchronous(**batch: Any) -> Rewards:
        return mask(await function(**batch), batch["environments"])

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return asynchronous if is_async else blocking
