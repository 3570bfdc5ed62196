"""Means with intervals, and pass rates, from running totals."""

import math
from dataclasses import dataclass

_NORMAL_975 = 1.959963984540054
_STUDENT_975 = {1: 12.706205, 2: 4.302653, 3: 3.182446, 4: 2.776445, 5: 2.570582}


@dataclass
class RunningMean:
    """Welford's method, which loses no precision when the values are nearly equal."""

    count: int = 0
    mean: float = 0.0
    _squares: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self._squares += step * (value - self.mean)

    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval for the mean. One value has none."""
        if self.count < 2:
            return None
        error = math.sqrt(self._squares / (self.count - 1) / self.count)
        reach = student_975(self.count - 1) * error
        return self.mean - reach, self.mean + reach


def student_975(degrees: int) -> float:
    """The 97.5% point of Student's t, to four decimals (Abramowitz and Stegun, 26.7.5)."""
    if degrees in _STUDENT_975:
        return _STUDENT_975[degrees]
    z = _NORMAL_975
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + math.fsum(term / degrees**power for power, term in enumerate(terms, 1))


def chance_all(k: int, chosen: int, total: int) -> float:
    """The chance that k of `total`, drawn without replacement, are all among the `chosen`."""
    return math.comb(chosen, k) / math.comb(total, k)
