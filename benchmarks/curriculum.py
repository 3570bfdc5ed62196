"""Measures how many groups a curriculum keeps mixed, with simulated learners on ten levels.

A rollout solves a task with the probability sigmoid(slope * (skill - level) + the task's own
ease). The skill follows a fixed path, so that every way of picking meets the same learner.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from random import Random
from statistics import NormalDist, fmean

from slotproof import Curriculum

LEVELS = range(1, 11)
STEPS, GROUPS_IN_STEP, SEEDS = 125, 16, 10
# The standard deviation of a task's ease within its level, in logits.
_TASK_SPREAD = 0.75
_EASES = [NormalDist(0, _TASK_SPREAD).inv_cdf((n + 0.5) / 21) for n in range(21)]


@dataclass(frozen=True)
class Learner:
    name: str
    # The level that is solved half of the time, given the share of the run that has passed.
    skill: Callable[[float], float]
    # In logits a level. At 1.5, success falls from 90% to 10% within three levels.
    slope: float = 1.5
    rollouts: int = 8
    # How hard each level really is, if the numbers are out of order.
    hardness: tuple[int, ...] = tuple(LEVELS)
    # The share of rewards that are missing. If any are, so are all in the middle tenth of the run.
    missing: float = 0.0
    # Whether a failure earns from -0.25 to 0.9 at random, and not always 0.
    partial_credit: bool = False

    def success(self, level: int, time: float, ease: float) -> float:
        logit = self.slope * (self.skill(time) - self.hardness[level - 1]) + ease
        return 1 / (1 + math.exp(-logit))

    def rewards(self, level: int, time: float, random: Random) -> list[float | None]:
        success = self.success(level, time, random.gauss(0, _TASK_SPREAD))
        missing = 1 if self.missing and 0.45 <= time < 0.55 else self.missing

        def reward() -> float:
            if random.random() < success:
                return 1.0
            return random.uniform(-0.25, 0.9) if self.partial_credit else 0.0

        return [None if random.random() < missing else reward() for _ in range(self.rollouts)]


def _rising(time: float) -> float:
    return 1 + 8 * time


LEARNERS = (
    Learner("Stays at level 1", lambda _: 1),
    Learner("Stays at level 5", lambda _: 5),
    Learner("Rises from 1 to 9", _rising),
    Learner("Jumps from 2 to 8", lambda time: 2 if time < 0.5 else 8),
    Learner("Rises to 8, then forgets back to 2", lambda time: 8 - 12 * abs(time - 0.5)),
    Learner("Rises, on levels out of order", _rising, hardness=(3, 9, 1, 6, 10, 2, 7, 4, 8, 5)),
    Learner("Rises, with outages", _rising, missing=0.2),
    Learner("Rises, in groups of 4", _rising, rollouts=4),
    Learner("Rises, in groups of 16", _rising, rollouts=16),
    Learner("Rises, with a slope of 3", _rising, slope=3),
    Learner("Rises, with a slope of 0.75", _rising, slope=0.75),
    Learner("Rises, with partial credit", _rising, partial_credit=True),
)


def mixed_share(learner: Learner, picker: str, seed: int) -> float:
    """`picker` is uniform, curriculum or best. A step's groups are all picked before any ends."""
    random, curriculum, mixed = Random(seed), Curriculum(LEVELS, seed=seed), 0
    for step in range(STEPS):
        time = step / STEPS
        if picker == "curriculum":
            levels = [curriculum.pick() for _ in range(GROUPS_IN_STEP)]
        elif picker == "uniform":
            levels = random.choices(LEVELS, k=GROUPS_IN_STEP)
        else:
            levels = [_best_level(learner, time)] * GROUPS_IN_STEP
        for level in levels:
            curriculum.record(level, rewards := learner.rewards(level, time, random))
            mixed += len(set(rewards) - {None}) > 1
    return mixed / (STEPS * GROUPS_IN_STEP)


@cache
def _best_level(learner: Learner, time: float) -> int:
    """The choice of a picker that can see the learner, which bounds what any curriculum can do."""

    def all_alike(level: int) -> float:
        chances = [learner.success(level, time, ease) for ease in _EASES]
        size, failures_differ = learner.rollouts, learner.partial_credit
        return sum(p**size + (0 if failures_differ else (1 - p) ** size) for p in chances)

    return min(LEVELS, key=all_alike)


def main() -> None:
    print("| Learner | Uniform | Curriculum | Ratio (seeds' range) | Best possible ratio |")
    print("|---|---|---|---|---|")
    for learner in LEARNERS:
        uniform, ours, best = (
            [mixed_share(learner, picker, seed) for seed in range(SEEDS)]
            for picker in ("uniform", "curriculum", "best")
        )
        ratios = [mine / plain for mine, plain in zip(ours, uniform, strict=True)]
        ratio = f"{fmean(ours) / fmean(uniform):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        shares = f"{fmean(uniform):.0%} | {fmean(ours):.0%}"
        print(f"| {learner.name} | {shares} | {ratio} | {fmean(best) / fmean(uniform):.2f} |")


if __name__ == "__main__":
    main()
