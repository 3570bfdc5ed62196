"""Keeps running totals of findings. They are exact, so it does not matter how a set is split."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping

from slotproof._errors import invalid_field
from slotproof_oracle.audit.distribution import ONE, Distribution, fixed_point
from slotproof_oracle.core.auditor import Findings

MOST_EXAMPLES = 5
FINGERPRINT_BYTES = 15


class Tally:
    """Shares are in fixed point."""

    def __init__(self, family: str | None = None, *, generated: bool = False) -> None:
        self.family, self.generated = family, generated
        self.tasks = self.rated_tasks = 0
        self.policies: Counter[str] = Counter()
        self.rewards: Counter[str] = Counter()
        # How much a tuned policy's total changes on reaching each setting of its parameter.
        self.tuning_steps: defaultdict[str, Counter[int]] = defaultdict(Counter)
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

    def flag(self, name: str, task_id: str) -> None:
        self.flags[name] += 1
        if len(self.examples[name]) < MOST_EXAMPLES:
            self.examples[name].append(task_id)

    def merge(self, part: "PartialTally") -> None:
        """Parts must come in order, so that the examples are the first ones."""
        if part.family:
            self.expect_family(part.family)
        self.generated |= part.generated
        self.tasks += part.tasks
        self.rated_tasks += part.rated_tasks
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
        for name, reward in findings.rewards.items():
            self.rewards[name] += fixed_point(reward)
        if best_score > 0:
            self._rate(best_score, findings)

    def merge(self, part: "PartialTally") -> None:
        super().merge(part)
        self.fingerprints += part.fingerprints

    def _rate(self, best_score: float, findings: Findings) -> None:
        def share(score: float) -> int:
            return fixed_point(min(1.0, score / best_score))

        self.rated_tasks += 1
        for name, score in findings.policies.items():
            self.policies[name] += share(score)
        for name, steps in findings.tuned_policies.items():
            changes, before = self.tuning_steps[name], 0
            for setting, score in steps:
                changes[setting] += (after := share(score)) - before
                before = after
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


def _add_normalised(counts: Mapping[int, int], totals: Counter[int]) -> None:
    everything = sum(counts.values())
    for position, count in counts.items():
        totals[position] += ONE * count // everything
