"""Records Prometheus metrics. Until `record_in` is called, each function does nothing.

Every label is a name of our own: a caller's text would leak, and would make series without end.
docs/operations/metrics.md lists the metrics.
"""

import os
from collections.abc import Callable
from functools import cache

_SECONDS = (
    *(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5),
    *(1, 2.5, 5, 10, 30, 60, 300, 3_600),
)
# The last step below 1 tells a perfect episode from a good one.
# A negative bound would hide the sum, so harm under the mode `shaped` falls in the first bucket.
_REWARDS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.999999, 1)


class _Instruments:
    def __init__(self, service: str) -> None:
        from prometheus_client import Counter, Gauge, Histogram

        def request_recorder(noun: str, meaning: str) -> Callable[[str, str, float], None]:
            labels = "service", "method"
            ended = Counter(f"slotproof_{noun}s_total", f"{meaning} that ended.", (*labels, "code"))
            durations = Histogram(
                f"slotproof_{noun}_duration_seconds",
                f"{meaning}, by the time that they took.",
                labels,
                buckets=_SECONDS,
            )

            def record(method: str, code: str, seconds: float) -> None:
                ended.labels(service, method, code).inc()
                durations.labels(service, method).observe(seconds)

            return record

        self.record_call = request_recorder("call", "gRPC calls and streams")
        self.record_item = request_recorder("item", "Requests within a stream or a batch")
        self.solves = Counter("slotproof_solves_total", "Solves that ended.", ("family", "status"))
        self.solve_seconds = Histogram(
            "slotproof_solve_duration_seconds",
            "Solves, by the time that they took.",
            ("family",),
            buckets=_SECONDS,
        )
        self.episodes = Counter(
            "slotproof_episodes_total", "Episodes that ended.", ("family", "outcome", "end_reason")
        )
        self.rewards = Histogram(
            "slotproof_episode_reward", "Episodes, by their reward.", ("family",), buckets=_REWARDS
        )
        # Made at first use, or the service that never sets one would report it as 0.
        self.oracle_queue_depth = cache(
            lambda: Gauge(
                "slotproof_oracle_queue_depth",
                "Jobs that wait for one of the oracle's workers.",
                multiprocess_mode="sum",
            )
        )
        self.open_episodes = cache(
            lambda: Gauge(
                "slotproof_open_episodes",
                "Episodes in the store that have not ended.",
                multiprocess_mode="mostrecent",
            )
        )


_instruments: _Instruments | None = None


def record_in(folder: str, service: str) -> None:
    """The processes of one `serve` share the folder, and its endpoint adds them up."""
    global _instruments
    # The library chooses where to keep its values as it is imported.
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
    _instruments = _Instruments(service)


def enabled() -> bool:
    """Whether it is worth computing a figure that is costly to find."""
    return _instruments is not None


def call_ended(method: str, code: str, seconds: float) -> None:
    if _instruments:
        _instruments.record_call(method, code, seconds)


def item_ended(method: str, code: str, seconds: float) -> None:
    """One request within a stream or a batch."""
    if _instruments:
        _instruments.record_item(method, code, seconds)


def solve_ended(family: str, status: str, seconds: float | None = None) -> None:
    if _instruments:
        _instruments.solves.labels(family, status).inc()
        if seconds is not None:
            _instruments.solve_seconds.labels(family).observe(seconds)


def change_oracle_queue_depth(jobs: int) -> None:
    if _instruments:
        _instruments.oracle_queue_depth().inc(jobs)


def episode_ended(family: str, outcome: str, end_reason: str, reward: float | None) -> None:
    if _instruments:
        _instruments.episodes.labels(family, outcome, end_reason).inc()
        if reward is not None:
            _instruments.rewards.labels(family).observe(reward)


def set_open_episodes(count: int) -> None:
    """The count in the whole store. The latest from any process stands."""
    if _instruments:
        _instruments.open_episodes().set(count)
