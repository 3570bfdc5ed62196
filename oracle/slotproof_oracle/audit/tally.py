"""Keeps running totals of findings. They are exact, so it does not matter how a set is split."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from slotproof._errors import invalid_field
from slotproof.v1.task_pb2 import REWARD_MODE_UNSPECIFIED, RewardMode
from slotproof_oracle.audit.distribution import ONE, Distribution, fixed_point
from slotproof_oracle.core.auditor import Earned, Findings, mode_name

MOST_EXAMPLES = 5
FINGERPRINT_BYTES = 15


class Tally:
    """Shares are in fixed point."""

    def __init__(self, family: str | None = None, *, generated: bool = False) -> None:
        self.family, self.generated = family, generated
        self.reward_mode: RewardMode.ValueType = REWARD_MODE_UNSPECIFIED
        self.tasks = self.rated_tasks = 0
        # The tasks on which each policy was played, and those of them that are rated.
        self.played: Counter[str] = Counter()
        self.rated_played: Counter[str] = Counter()
        self.policies: Counter[str] = Counter()
        self.rewards: Counter[str] = Counter()
        # How much a tuned policy's total changes on reaching each setting of its parameter.
        self.tuning_steps: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.tuning_rewards: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.flags: Counter[str] = Counter()
        self.examples: defaultdict[str, list[str]] = defaultdict(list)
        self.distributions: defaultdict[str, Distribution] = defaultdict(Distribution)
        self.rejections: Counter[str] = Counter()
        self.optimum: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.chance: defaultdict[str, Counter[int]] = defaultdict(Counter)

    def expect_family(self, family: str) -> None:
        if self.family not in (None, family):
            problem = f"the set has {self.family} and {family} tasks; audit each family by itself"
            raise invalid_field("family", problem)
        self.family = family

    def expect_mode(self, mode: RewardMode.ValueType) -> None:
        if self.reward_mode not in (REWARD_MODE_UNSPECIFIED, mode):
            modes = f"{mode_name(self.reward_mode)} and {mode_name(mode)}"
            problem = f"the set has tasks that pay {modes}; give one mode for the whole audit"
            raise invalid_field("reward_mode", problem)
        self.reward_mode = mode

    def flag(self, name: str, task_id: str) -> None:
        self.flags[name] += 1
        if len(self.examples[name]) < MOST_EXAMPLES:
            self.examples[name].append(task_id)

    def merge(self, part: "PartialTally") -> None:
        """Parts must come in order, so that the examples are the first ones."""
        if part.family:
            self.expect_family(part.family)
        if part.reward_mode:
            self.expect_mode(part.reward_mode)
        self.generated |= part.generated
        self.tasks += part.tasks
        self.rated_tasks += part.rated_tasks
        self.played.update(part.played)
        self.rated_played.update(part.rated_played)
        self.policies.update(part.policies)
        self.rewards.update(part.rewards)
        self.flags.update(part.flags)
        self.rejections.update(part.rejections)
        for name, ids in part.examples.items():
            self.examples[name] = (self.examples[name] + ids)[:MOST_EXAMPLES]
        for name, distribution in part.distributions.items():
            self.distributions[name].merge(distribution)
        for ours, theirs in (
            (self.tuning_steps, part.tuning_steps),
            (self.tuning_rewards, part.tuning_rewards),
            (self.optimum, part.optimum),
            (self.chance, part.chance),
        ):
            for name, totals in theirs.items():
                ours[name].update(totals)


class PartialTally(Tally):
    """A few consecutive tasks, as one worker or one replica tallies them."""

    def __init__(self, family: str | None = None, *, generated: bool = False) -> None:
        super().__init__(family, generated=generated)
        self.fingerprints: list[tuple[str, bytes]] = []

    def add(self, task_id: str, best_score: float, findings: Findings) -> None:
        self.tasks += 1
        canonical_form = json.dumps(findings.canonical_form, sort_keys=True).encode()
        self.fingerprints.append(
            (task_id, hashlib.sha256(canonical_form).digest()[:FINGERPRINT_BYTES])
        )
        for name, raised in findings.flags.items():
            if raised:
                self.flag(name, task_id)
        self.distributions["best_score"].add(best_score)
        for name, value in findings.distributions.items():
            self.distributions[name].add(value)
        for name, earned in findings.policies.items():
            self.played[name] += 1
            self.rewards[name] += _reward(earned)
        if best_score > 0:
            self._rate(best_score, findings)

    def merge(self, part: "PartialTally") -> None:
        super().merge(part)
        self.fingerprints += part.fingerprints

    def _rate(self, best_score: float, findings: Findings) -> None:
        def share(score: float) -> int:
            return fixed_point(min(1.0, score / best_score))

        self.rated_tasks += 1
        for name, earned in findings.policies.items():
            self.rated_played[name] += 1
            self.policies[name] += share(earned.score)
        for name, steps in findings.tuned_policies.items():
            self.played[name] += 1
            self.rated_played[name] += 1
            _add_steps(((at, share(each.score)) for at, each in steps), self.tuning_steps[name])
            rewards = ((at, _reward(each)) for at, each in steps)
            _add_steps(rewards, self.tuning_rewards[name])
        for axis, placement in findings.axes.items():
            _add_normalised(placement.best, self.optimum[axis])
            _add_normalised(placement.candidates, self.chance[axis])


class FullTally(Tally):
    """A whole set. Only its set of fingerprints grows, by about 100 bytes a task."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[bytes] = set()

    def merge(self, part: PartialTally) -> None:
        super().merge(part)
        for task_id, fingerprint in part.fingerprints:
            if fingerprint in self._seen:
                self.flag("duplicate", task_id)
            self._seen.add(fingerprint)


def _reward(earned: Earned) -> int:
    """Rounding can take an expectation just past 1."""
    return fixed_point(min(1.0, earned.reward))


def _add_steps(steps: Iterable[tuple[int, int]], changes: Counter[int]) -> None:
    before = 0
    for setting, after in steps:
        changes[setting] += after - before
        before = after


def _add_normalised(counts: Mapping[int, int], totals: Counter[int]) -> None:
    everything = sum(counts.values())
    for position, count in counts.items():
        totals[position] += ONE * count // everything
