"""Holds linear inequalities over the columns as a sparse matrix of integers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from slotproof_oracle.families.agenda.solver.grid import Floats, Ints, Mask


@dataclass(frozen=True)
class Rows:
    """Each row's sum is at most its `upper`. The entries are in order of row."""

    upper: Ints
    sizes: Ints
    column: Ints
    coefficient: Ints

    @classmethod
    def of_sums(cls, rows: Sequence[Collection[int]], upper: Sequence[int] | int = 1) -> Self:
        """Rows in which each of the listed columns has a coefficient of 1."""
        sizes = np.fromiter(map(len, rows), np.int64)
        column = np.fromiter(chain.from_iterable(rows), np.int64)
        return cls(np.full(len(rows), upper, np.int64), sizes, column, np.ones_like(column))

    @classmethod
    def of_terms(cls, rows: Sequence[Mapping[int, int]], upper: Sequence[int] | int = 0) -> Self:
        sums = cls.of_sums(rows, upper)
        coefficient = np.fromiter(chain.from_iterable(row.values() for row in rows), np.int64)
        return cls(sums.upper, sums.sizes, sums.column, coefficient)

    @classmethod
    def stack(cls, *parts: Self) -> Self:
        arrays = ((each.upper, each.sizes, each.column, each.coefficient) for each in parts)
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    def __len__(self) -> int:
        return len(self.upper)

    @cached_property
    def row(self) -> Ints:
        """The row of each entry."""
        return np.arange(len(self)).repeat(self.sizes)

    @cached_property
    def first_entry(self) -> Ints:
        first: Ints = self.sizes.cumsum() - self.sizes
        return first

    def slack(self, values: Floats) -> Floats:
        sums = np.bincount(self.row, self.coefficient * values[self.column], len(self))
        slack: Floats = self.upper.astype(np.float64) - sums
        return slack

    def take(self, numbers: Ints) -> Self:
        first, sizes = self.first_entry[numbers], self.sizes[numbers]
        entries, _ = expand(first, first + sizes)
        return type(self)(
            self.upper[numbers], sizes, self.column[entries], self.coefficient[entries]
        )

    def restrict(self, keep: Mask) -> Self:
        """The same rows over these columns, renumbered, when all of the others are 0."""
        kept = keep[self.column]
        sizes = np.bincount(self.row[kept], minlength=len(self))
        column = (keep.cumsum() - 1)[self.column[kept]]
        return type(self)(self.upper, sizes, column, self.coefficient[kept])

    def terms(self) -> list[dict[int, int]]:
        """The coefficient of each column, for each row."""
        entries = list(zip(self.column.tolist(), self.coefficient.tolist(), strict=True))
        spans = zip(self.first_entry.tolist(), self.sizes.tolist(), strict=True)
        return [dict(entries[first : first + size]) for first, size in spans]


def expand(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Every number of every range from `low` to `high`, and the range that it came from."""
    sizes = high - low
    source = np.repeat(np.arange(len(low)), sizes)
    return np.arange(len(source)) - (sizes.cumsum() - high)[source], source
