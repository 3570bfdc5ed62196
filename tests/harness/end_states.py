"""Looks for a task or an end state on which a plan's two readings differ, and times the check.

Run as `./run python -m tests.harness.end_states`. It stops at the first difference.
"""

import argparse
import random
from collections import Counter
from time import process_time
from unittest.mock import patch

from grpc import StatusCode

from slotproof import SlotproofError
from slotproof_oracle.families.workspace import proofs
from slotproof_oracle.families.workspace.generator.presets import PLANNING_LEVELS
from slotproof_oracle.families.workspace.scorer.cross_check import CrossCheck
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer
from tests.support.odd_plans import odd_end_state, odd_task
from tests.support.workspace_tasks import draw


def compare(task, states, seed=0):
    """Counts what was compared, and the seconds of CPU that it took. A difference raises."""
    tally, rng = Counter(), random.Random(seed)

    def timed(name):
        method = getattr(CrossCheck, name)

        def run(*arguments):
            began = process_time()
            method(*arguments)
            tally[f"{name} seconds"] += process_time() - began
            tally[name] += 1

        return patch.object(CrossCheck, name, run)

    scorer, best, began = None, {}, process_time()
    try:
        scorer = WorkspaceScorer(task)
        with timed("__init__"), timed("options"):
            best = proofs._slots(proofs.solve(task, 120).workspace)
    except SlotproofError as error:
        if error.code != StatusCode.INVALID_ARGUMENT:
            raise
    tally["proof seconds"] += process_time() - began
    tally["proved" if best else "refused"] += 1
    # A task with no valid plan still has end states to compare.
    for _ in range(states if scorer and tally["options"] else 0):
        episode = odd_end_state(scorer, best, rng)
        began = process_time()
        with timed("end_state"):
            valid = scorer.verdict(episode).valid
        tally["scoring seconds"] += process_time() - began
        tally["valid" if valid else "invalid"] += 1
    return tally


def compare_odd(seeds, states):
    tally = Counter()
    for seed in seeds:
        try:
            tally += compare(odd_task(random.Random(seed)), states, seed)
        except Exception as error:
            error.add_note(f"The odd task has the seed {seed}.")
            raise
    return tally


def _report(name, tally):
    checks = tally["options seconds"] + tally["__init__ seconds"]
    print(
        f"{name}: {tally['proved']} tasks proved and {tally['refused']} refused in "
        f"{tally['proof seconds']:.2f} s, of which {checks:.2f} s compared options; "
        f"{tally['valid']} valid and {tally['invalid']} invalid end states scored in "
        f"{tally['scoring seconds']:.2f} s, of which {tally['end_state seconds']:.2f} s "
        f"compared {tally['end_state']}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--odd", type=int, default=1_000, help="odd tasks")
    parser.add_argument("--levels", type=int, nargs="*", default=[1, 3, 5, 8, 10])
    parser.add_argument("-n", type=int, default=2, help="generated tasks of each kind and level")
    parser.add_argument("--states", type=int, default=20, help="end states for each task")
    given = parser.parse_args()
    if given.odd:
        _report("Odd", compare_odd(range(given.odd), given.states))
    for level in given.levels:
        kinds = [kind for kind, top in PLANNING_LEVELS.items() if level <= top]
        tasks = (t for k in kinds for t in draw(indices=range(given.n), level=level, kinds=k))
        _report(f"Level {level}", sum((compare(t, given.states) for t in tasks), Counter()))


if __name__ == "__main__":
    main()
