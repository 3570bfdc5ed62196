"""The spread of one figure over any number of tasks, in bounded memory."""

import math
from bisect import bisect_left
from collections import Counter
from itertools import accumulate, count

from slotproof.v1 import audit_pb2 as pb

# Sums are kept as whole numbers of this unit, so they are the same in any order of addition.
ONE = 2**60
_TICKS_IN_ONE = 10_000
_MOST_BINS = 25
_BINS_OF_A_SHARE = 20


def fixed_point(value: float) -> int:
    return round(value * ONE)


class Spread:
    """Of counts, which are ints, or of figures from 0 to 1."""

    def __init__(self) -> None:
        self._ticks: Counter[int] = Counter()
        self._sum = 0
        self._least, self._most = math.inf, -math.inf
        self._counts_things = True

    def add(self, value: float) -> None:
        self._ticks[round(value * _TICKS_IN_ONE)] += 1
        self._sum += fixed_point(value)
        self._least, self._most = min(self._least, value), max(self._most, value)
        self._counts_things &= isinstance(value, int)

    def merge(self, other: "Spread") -> None:
        self._ticks.update(other._ticks)
        self._sum += other._sum
        self._least, self._most = min(self._least, other._least), max(self._most, other._most)
        self._counts_things &= other._counts_things

    def message(self, name: str, description: str) -> pb.AuditDistribution:
        if not self._ticks:
            return pb.AuditDistribution(name=name, description=description)
        ticks = sorted(self._ticks)
        ranks = list(accumulate(self._ticks[tick] for tick in ticks))

        def percentile(percent: int) -> float:
            return ticks[bisect_left(ranks, -(-percent * ranks[-1] // 100))] / _TICKS_IN_ONE

        return pb.AuditDistribution(
            name=name,
            description=description,
            tasks=ranks[-1],
            mean=self._sum / (ONE * ranks[-1]),
            min=self._least,
            p10=percentile(10),
            p50=percentile(50),
            p90=percentile(90),
            max=self._most,
            histogram=self._histogram(),
        )

    def _histogram(self) -> list[pb.AuditBin]:
        if self._counts_things:
            widths = (digit * 10**power for power in count() for digit in (1, 2, 5))
            width = _TICKS_IN_ONE * next(w for w in widths if self._most < w * _MOST_BINS)
            last = _MOST_BINS - 1
        else:
            width, last = _TICKS_IN_ONE // _BINS_OF_A_SHARE, _BINS_OF_A_SHARE - 1
        bins: Counter[int] = Counter()
        for tick, tasks in self._ticks.items():
            bins[min(tick // width, last)] += tasks
        return [
            pb.AuditBin(
                start=number * width / _TICKS_IN_ONE,
                end=(number + 1) * width / _TICKS_IN_ONE,
                tasks=bins[number],
            )
            for number in range(min(bins), max(bins) + 1)
        ]
