"""Parses natural requests with the train grammar, and fails if it can read the eval split too.

python -m tests.harness.wording.check [PRESET ...] [-n TASKS]
"""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from slotproof import GeneratorSettings
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_oracle.families.workspace.generator import generate
from slotproof_oracle.families.workspace.generator.grammar.rules import Rules, rules_of, tables
from slotproof_oracle.families.workspace.generator.presets import PRESETS
from tests.harness.wording.keywords import Guesser
from tests.harness.wording.meaning import Reader
from tests.harness.wording.parser import STEPS, Parser

LEAST_KNOWN = 0.95
MOST_HELD_OUT = 0.5


class Shares(NamedTuple):
    """Of the requests, those whose whole intent is recovered."""

    train: float
    eval: float
    eval_by_keywords: float
    eval_given_its_words: float
    eval_given_its_grammar: float

    @property
    def is_met(self) -> bool:
        held_out = max(self.eval, self.eval_by_keywords, self.eval_given_its_words)
        known = min(self.train, self.eval_given_its_grammar)
        return known >= LEAST_KNOWN and held_out <= MOST_HELD_OUT


def misread(
    rules: Rules, tasks: Sequence[WorkspaceTask], *, guessing: bool = False
) -> list[WorkspaceTask]:
    """The tasks of which a step, or the wish about mail, is missed or differs in any field."""
    guesser, wrong = Guesser(rules), []
    for task in tasks:
        assert task.intent is not None
        parser = Parser(rules, task.request)
        found = parser.sentences()
        if guessing and not any(each.rule in STEPS for each in found):
            found = [*filter(None, [guesser.guess(parser, task.request)]), *found]
        if Reader(task).read(found) != (task.intent.steps, task.intent.notify):
            wrong.append(task)
    return wrong


def measure(train: Sequence[WorkspaceTask], test: Sequence[WorkspaceTask]) -> Shares:
    known, held_out = rules_of("train"), rules_of("eval")
    words = {name: known.get(name, ()) + held_out[name] for name in tables("eval")["words"]}
    return Shares(
        1 - len(misread(known, train)) / len(train),
        1 - len(misread(known, test)) / len(test),
        1 - len(misread(known, test, guessing=True)) / len(test),
        1 - len(misread({**known, **words}, test)) / len(test),
        1 - len(misread(held_out, test)) / len(test),
    )


def draw(preset: str, split: str, count: int, **overrides: Any) -> list[WorkspaceTask]:
    chains = {"phrasing": "natural", "planning_share": 0} | overrides
    settings = GeneratorSettings(
        family="workspace", difficulty=preset, split=split, seed=0, overrides=chains
    )
    return [each.task for each in generate(settings, range(count))]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.harness.wording.check")
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"of {', '.join(PRESETS)}")
    parser.add_argument("-n", type=int, default=500, help="tasks of each split (500)")
    options = parser.parse_args(arguments)
    if unknown := sorted(set(options.presets) - set(PRESETS)):
        parser.error(f"there is no preset {unknown[0]}; use {', '.join(PRESETS)}")
    if options.n < 1:
        parser.error("-n must be at least 1")
    print(f"| Preset | {' | '.join(name.replace('_', ' ') for name in Shares._fields)} | Met |")
    print("|---" * (len(Shares._fields) + 2) + "|")
    all_met = True
    for preset in options.presets or PRESETS:
        shares = measure(*(draw(preset, split, options.n) for split in ("train", "eval")))
        all_met &= shares.is_met
        cells = " | ".join(f"{share:.3f}" for share in shares)
        print(f"| {preset} | {cells} | {'yes' if shares.is_met else 'NO'} |", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
