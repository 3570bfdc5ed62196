"""Measures how often heuristics that the generator does not filter for solve `expert` meetings."""

import json
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from statistics import fmean

from tests.harness.measuring import SLOTPROOF, Figure, cost_of

_COUNT = 1_000
_MOST_OPTIMAL = 0.35


def measure(folder: Path) -> Iterator[Figure]:
    # The tests' helpers have no types, so this one is loaded by name.
    heuristics = import_module("tests.support.meeting_heuristics")
    path = folder / "tasks.jsonl"
    arguments = "--difficulty", "expert", "--split", "eval", "-n", _COUNT
    cost_of(SLOTPROOF, "generate", *arguments, output=path)
    results = heuristics.play(json.loads(line)["task"] for line in path.read_text().splitlines())
    for (kind, checks), (optimal, name) in heuristics.strongest(results).items():
        rivals = [pairs for key, pairs in results.items() if key[:2] == (kind, checks)]
        reward = max(fmean(score for score, _ in pairs) for pairs in rivals)
        share = max(fmean(score / best for score, best in pairs) for pairs in rivals)
        yield Figure(
            f"Best of {len(rivals)} heuristics, {kind}, {checks} checks",
            f"{optimal:.1%} optimal ({name}); reward {reward:.3f}, or {share:.1%} of the optimum",
            f"the optimum: {fmean(best for _, best in rivals[0]):.3f}",
            f"under {_MOST_OPTIMAL:.0%} optimal",
            optimal < _MOST_OPTIMAL,
        )
