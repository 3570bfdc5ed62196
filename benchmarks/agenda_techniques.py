"""What each of the agenda solver's techniques earns: the CPU time to a proof without it.

Run it as: ./run python -m benchmarks.agenda_techniques TASKS...
"""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.agenda import (
    DEFAULT_FILES,
    files_from_arguments,
    oracle,
    read_cases,
    seconds_to_prove,
)
from slotproof_oracle.agenda.model import diary, search
from slotproof_oracle.agenda.model.encoding import LEAN, WITH_LP
from slotproof_oracle.agenda.model.prices import Prices
from slotproof_oracle.agenda.model.relaxation import Relaxation

_FROM_MEETINGS = 50
_CAP_SECONDS = 15.0

_VARIANTS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "as shipped": nullcontext,
    "no tighter cliques": lambda: patch.object(search, "_ROUNDS_OF_CLIQUES", 0),
    "no pruning by price": lambda: patch.object(
        Prices, "could_earn", lambda prices, _: np.ones(len(prices.losses), np.bool_)
    ),
    "greedy hint, no dive": lambda: _greedy_hint(),
    "CP-SAT's own cuts": lambda: patch.object(search, "_PARAMETERS", f"{LEAN} {WITH_LP}"),
    "no dominance": lambda: patch.object(search, "undominated", lambda problem, _: problem),
}


def measure(files: Sequence[Path] = DEFAULT_FILES) -> dict[str, dict[str, Any]]:
    cases = [case for case in read_cases(files) if len(case[0].meetings) >= _FROM_MEETINGS]
    figures: dict[str, dict[str, Any]] = {}
    for name, variant in _VARIANTS.items():
        figures[name] = {}
        with variant():
            for task, optimum in cases:
                seconds, capped = seconds_to_prove(oracle, task, optimum, _CAP_SECONDS)
                figures[name][task.task_id] = {"seconds": seconds, "capped": capped}
    return figures


def _greedy_hint() -> AbstractContextManager[Any]:
    relax = search._Search._relax

    def relax_without_diving(running: search._Search) -> None:
        with patch.object(Relaxation, "dive", lambda _: None):
            relax(running)
        if greedy := diary.best_slot_greedy(running._problem):
            running._offer(running._packing.chosen(greedy))

    return patch.object(search._Search, "_relax", relax_without_diving)


if __name__ == "__main__":
    print(json.dumps(measure(files_from_arguments(__doc__)), indent=1))
