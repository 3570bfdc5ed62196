"""Certifies every reference task, and generated tasks of each preset and of levels 5 and 10.

    ./run python -m tests.harness.certify [-n 200] [SET ...]

It exits with 1 if a task is not certified. Only a very large reference task is excused.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from slotproof import GeneratorSettings, SlotproofError, checker, read_tasks
from slotproof._families.registry import Task
from slotproof._wire.tasks import decode_solution
from slotproof_oracle.core.certificates import checked_certificate
from slotproof_oracle.core.generation.presets import DIFFICULTIES
from slotproof_oracle.families.registry import family_named
from tests.harness.measuring import SHARED

GENERATED = {
    f"{family}/{preset}": GeneratorSettings(family=family, difficulty=preset)
    for family in ("meeting", "agenda", "workspace")
    for preset in DIFFICULTIES
} | {
    f"{family}/level{level}": GeneratorSettings(family=family, overrides={"level": level})
    for family in ("agenda", "workspace")
    for level in (5, 10)
}
REFERENCES = (
    *(f"meeting/{name}.jsonl" for name in ("presets", "edges", "natural_plan")),
    *(f"agenda/{name}.jsonl" for name in ("calbench", "csplib046", "zones", "dense")),
)
_TIME_LIMIT = 3_600


class Outcome(NamedTuple):
    """What became of one task. Times are CPU seconds."""

    task_id: str
    # This is "certified", "no optimum", "very large" or what went wrong.
    result: str
    generating_and_proving: float = 0.0
    certifying: float = 0.0
    checking: float = 0.0
    size: int = 0

    @property
    def is_fault(self) -> bool:
        return self.result not in ("certified", "no optimum", "very large")


def of_generated(name: str, index: int) -> Outcome:
    settings, began = GENERATED[name], time.process_time()
    [(task, _)] = family_named(settings.family).generate(settings, range(index, index + 1))
    outcome = of_task(task, began)
    return outcome._replace(result="uncertified") if outcome.result == "very large" else outcome


def of_task(task: Task, began: float | None = None) -> Outcome:
    """Certifies as the oracle does, and then checks the JSON that a user would get."""
    family, began = family_named(task.family), began or time.process_time()
    try:
        solution = family.solve(task, _TIME_LIMIT)
        proved = time.process_time()
        if (certifier := family.certifier(task)) is None:
            return Outcome(task.task_id, "no optimum", proved - began)
        certificate = checked_certificate(certifier, solution)
    except SlotproofError as error:
        return Outcome(task.task_id, error.message)
    times = proved - began, time.process_time() - proved
    if certificate is None:
        return Outcome(task.task_id, "very large", *times)
    text = json.dumps(certificate, separators=(",", ":"))
    line: dict[str, Any] = json.loads(decode_solution(solution).model_dump_json())
    line |= {"task_id": task.task_id, "certificate": json.loads(text)}
    data, began = json.loads(task.model_dump_json()), time.process_time()
    checker.check_solution(data, line)
    return Outcome(task.task_id, "certified", *times, time.process_time() - began, len(text))


def _report(name: str, results: Iterable[Outcome]) -> bool:
    outcomes = list(results)
    for each in outcomes:
        if each.result not in ("certified", "no optimum"):
            print(f"{name}: {each.task_id}: {each.result}")
    counts = [sum(each.result == r for each in outcomes) for r in ("certified", "no optimum")]
    added = sum(o.certifying for o in outcomes) / sum(o.generating_and_proving for o in outcomes)
    print(
        f"{name}: {counts[0]} of {len(outcomes)} certified, {counts[1]} with no optimum; "
        f"{added:.0%} more CPU; at most {max(o.certifying for o in outcomes):.2f} s to certify, "
        f"{max(o.checking for o in outcomes):.3f} s to check and "
        f"{max(o.size for o in outcomes):,} bytes",
        flush=True,
    )
    return not any(each.is_fault for each in outcomes)


def main() -> int:
    sets = [*REFERENCES, *GENERATED]
    parser = argparse.ArgumentParser(prog="python -m tests.harness.certify", description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(sets)}")
    parser.add_argument("-n", type=int, default=200, help="tasks of each generated set")
    parser.add_argument("--workers", type=int, help="processes (default: one for each core)")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(sets):
        parser.error(f"there is no set {unknown.pop()}; use {', '.join(sets)}")
    passed = True
    with ProcessPoolExecutor(options.workers) as pool:
        for name in options.sets or sets:
            if name in GENERATED:
                passed &= _report(name, pool.map(partial(of_generated, name), range(options.n)))
            elif SHARED.is_dir():
                passed &= _report(name, pool.map(of_task, read_tasks(SHARED / "data" / name)))
            else:
                print(f"{name}: skipped, since the folder of reference data, ../shared, is absent")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
