"""Trains classifiers on the train split's worlds, and fails if they beat chance on the eval split.

python -m tests.harness.tells.check [PRESET ...] [-n TASKS] [--plant]
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from slotproof import GeneratorSettings
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._families.workspace.world import Note
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.generator import generate
from slotproof_oracle.families.workspace.generator.presets import CHAIN_KINDS, PRESETS
from slotproof_oracle.families.workspace.scorer.resolver import resolve
from tests.harness.tells import features
from tests.harness.tells.models import MODELS, Array

MARGIN = 0.05
_OUTCOMES = ("refuse", "ask")
_PLAIN = [kind for kind in CHAIN_KINDS if kind not in _OUTCOMES]
_PHRASES = 400


class _Noun(NamedTuple):
    """How to tell which entries of one of a world's lists look alike, and how to plant a tell."""

    id: str
    looks: Callable[[Any], str]
    describe: Callable[..., list[float]]
    tell: dict[str, object]


_NOUNS = {
    "events": _Noun(
        "event_id", lambda e: e.summary, features.of_event, {"location": "Upstairs, by the lifts"}
    ),
    "people": _Noun(
        "email",
        lambda person: person.name.split()[0],
        features.of_person,
        {"notes": (Note.model_validate({"date": "2021-01-04", "text": "Hello."}),) * 2},
    ),
    "calendars": _Noun(
        "calendar_id",
        lambda c: c.summary.split()[0],
        features.of_calendar,
        {"description": "Ours."},
    ),
}


class Example(NamedTuple):
    """All that is kept of a task."""

    kind: str
    world: list[float]
    phrases: set[tuple[str, str]]
    # For each noun, the features of each set of look-alikes, and the position of the target.
    choices: dict[str, list[tuple[Array, int]]]


class Finding(NamedTuple):
    question: str
    model: str
    cases: int
    accuracy: float
    chance: float

    @property
    def excess(self) -> float:
        return self.accuracy - self.chance

    @property
    def error(self) -> float:
        """At most the standard error of a guesser's accuracy."""
        return 0.5 / float(np.sqrt(self.cases))


def draw(preset: str, split: str, count: int, **overrides: Any) -> Iterator[WorkspaceTask]:
    """A third each to refuse, to ask about and to do. Each third has worlds of its own."""
    for seed, kinds in enumerate((*_OUTCOMES, _PLAIN)):
        chosen = {"kinds": kinds, "phrasing": "natural"} | overrides
        settings = GeneratorSettings(
            family="workspace", difficulty=preset, split=split, seed=seed, overrides=chosen
        )
        for index in range(count // 3):
            yield generate(settings, range(index, index + 1))[0].task


def example_of(task: WorkspaceTask, *, plant: bool = False) -> Example:
    """With `plant`, every target is marked, and so is the policy of a task that is not plain."""
    world, targets, choices = task.world, _targets(task), {}
    if plant and task.kind in _OUTCOMES:
        world = world.model_copy(update={"policy": world.policy[1:]})
    for name, noun in _NOUNS.items():
        entries = tuple(
            each.model_copy(update=noun.tell)
            if plant and getattr(each, noun.id) in targets
            else each
            for each in getattr(world, name)
            if getattr(each, "status", None) != "cancelled"
        )
        shown, found = world.model_copy(update={name: entries}), []
        for target in (each for each in entries if getattr(each, noun.id) in targets):
            alike = [each for each in entries if noun.looks(each) == noun.looks(target)]
            if alike[1:]:
                rows = features.compared([noun.describe(each, shown) for each in alike])
                found.append((rows, alike.index(target)))
        choices[name] = found
    phrases = set(pairwise(re.findall(r"\b[a-z]+\b", task.request)))
    return Example(str(task.kind), features.of_world(world), phrases, choices)


def findings(train: Sequence[Example], test: Sequence[Example]) -> Iterator[Finding]:
    for name in _NOUNS:
        known, unseen = ([c for each in part for c in each.choices[name]] for part in (train, test))
        if not (known and unseen):
            continue
        rows = np.vstack([group for group, _ in known])
        labels = np.concatenate([np.eye(len(group))[target] for group, target in known])
        chance = float(np.mean([1 / len(group) for group, _ in unseen]))
        for model, fit in MODELS.items():
            score = fit(rows, labels)
            right = [score(group).argmax() == target for group, target in unseen]
            yield Finding(f"which of the {name}", model, len(unseen), float(np.mean(right)), chance)
    for kind in _OUTCOMES:
        yield from _guesses(f"whether to {kind}", kind, train, test, lambda each: each.world)


def wording_findings(train: Sequence[Example], test: Sequence[Example]) -> Iterator[Finding]:
    """From the request's word pairs. The splits share no construction, so both are halved."""
    first, second = ([*train, *test][half::2] for half in (0, 1))
    counts = Counter(phrase for each in first for phrase in sorted(each.phrases))
    common = [phrase for phrase, _ in counts.most_common(_PHRASES)]
    for kind in _OUTCOMES:
        yield from _guesses(
            f"whether to {kind}, by the words",
            kind,
            first,
            second,
            lambda each: [phrase in each.phrases for phrase in common],
        )


def _guesses(
    question: str,
    kind: str,
    train: Sequence[Example],
    test: Sequence[Example],
    describe: Callable[[Example], Sequence[float]],
) -> Iterator[Finding]:
    """This kind against as many plain tasks, so that chance is a half."""

    def table(examples: Sequence[Example]) -> tuple[Array, Array]:
        kept = [each for each in examples if each.kind == kind or each.kind in _PLAIN]
        rows = np.array([describe(each) for each in kept], dtype=np.float64)
        return rows, np.array([each.kind == kind for each in kept], dtype=np.float64)

    rows, labels = table(test)
    for model, fit in MODELS.items():
        accuracy = np.mean((fit(*table(train))(rows) > 0) == labels)
        yield Finding(question, model, len(rows), float(accuracy), 0.5)


def _targets(task: WorkspaceTask) -> set[str]:
    """The ids of what the request names, as the user means them."""
    assert task.intent is not None
    resolutions = resolve(task.intent, Workspace(BaseWorld(task.world)), task.script)
    found: set[str] = set()
    for step, each in zip(task.intent.steps, resolutions, strict=True):
        named = (ids for words, ids in zip(step.people, each.people, strict=True) if words.name)
        for ids in (each.calendars, each.events, each.via, *named):
            found |= ids if len(ids) == 1 else ids & set(task.script.meant_ids)
    return found


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.harness.tells.check")
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"of {', '.join(PRESETS)}")
    parser.add_argument("-n", type=int, default=3_000, help="tasks of each split (3,000)")
    parser.add_argument("--plant", action="store_true", help="plant tells, so that the check fails")
    options = parser.parse_args(arguments)
    if unknown := sorted(set(options.presets) - set(PRESETS)):
        parser.error(f"there is no preset {unknown[0]}; use {', '.join(PRESETS)}")
    if options.n < 30:
        parser.error("-n must be at least 30")
    all_met = True
    for preset in options.presets or PRESETS:
        train, test = (
            [example_of(task, plant=options.plant) for task in draw(preset, split, options.n)]
            for split in ("train", "eval")
        )
        print(f"\n| {preset} | Model | Cases | Accuracy | Chance | Standard error | Met |")
        print("|---" * 7 + "|")
        for each in findings(train, test):
            all_met &= each.excess <= MARGIN
            _print(each, "yes" if each.excess <= MARGIN else "NO")
        for each in wording_findings(train, test):
            _print(each, "")
    return 0 if all_met else 1


def _print(finding: Finding, met: str) -> None:
    question, model, cases, accuracy, chance = finding
    cells = f"{cases:,} | {accuracy:.3f} | {chance:.3f} | {finding.error:.3f}"
    print(f"| {question} | {model} | {cells} | {met} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
