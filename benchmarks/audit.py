"""Compares the CPU time of auditing each family's tasks with that of generating them."""

from collections.abc import Iterator
from pathlib import Path

from tests.harness.measuring import SLOTPROOF, Figure, cost_of

_TARGET = 10
# A family, its preset or level, and a number of tasks.
_SETS = (
    ("meeting", "easy", 1_000),
    ("meeting", "hard", 1_000),
    ("meeting", "expert", 300),
    ("agenda", "easy", 100),
    ("agenda", "hard", 8),
    ("agenda", "expert", 8),
    ("agenda", "level=10", 2),
    ("workspace", "expert", 12),
    ("workspace", "level=10", 2),
)


def measure(folder: Path) -> Iterator[Figure]:
    for family, which, count in _SETS:
        tasks = "--family", family, "--set" if "=" in which else "--difficulty", which, "-n", count
        generating = cost_of(SLOTPROOF, "generate", *tasks).cpu_seconds
        report = folder / f"{family}-{which}.json"
        auditing = cost_of(SLOTPROOF, "audit", *tasks, "--json", output=report).cpu_seconds
        yield Figure(
            f"Generate and audit {count:,} {family} tasks, {which}",
            f"{auditing / generating:.1f} times ({auditing:.0f} s)",
            f"generating them: {generating:.0f} s",
            f"{_TARGET} times",
            auditing <= _TARGET * generating,
        )
