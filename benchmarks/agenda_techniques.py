"""What each of the agenda solver's techniques earns: the CPU time to a proof without it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.agenda_timing import oracle, time_to_prove, total
from slotproof import AgendaTask
from slotproof_oracle.families.agenda.solver import presolve, relaxation, search
from slotproof_oracle.families.agenda.solver.grid import Mask
from slotproof_oracle.families.agenda.solver.lagrangian import LagrangianBound
from tests.harness.company import company, side_by_side
from tests.harness.measuring import Figure

_LONGEST_SECONDS = 10.0


def measure(folder: Path) -> Iterator[Figure]:
    yield from _figures(
        "3 dense weeks of 100 meetings",
        [company(100, seed) for seed in (1, 2, 3)],
        {
            "without cuts": patch.multiple(search, _CUT_ROUNDS=0, _SMALL_CORE=math.inf),
            "without zero-half cuts": patch.object(search, "_SMALL_CORE", math.inf),
            "without reduced-cost fixing": patch.object(
                LagrangianBound, "can_reach", _every_column
            ),
            "with the whole LP loaded at once": patch.multiple(
                relaxation, _MAX_ROUNDS=0, _FIRST_SLOTS=math.inf
            ),
        },
    )
    # Dominance needs more starts than the other meetings can block, which a full week lacks.
    weeks = [company(10, seed) for seed in (1, 2, 3)]
    quarters = [
        task.model_copy(update={"end_time": task.start_time + timedelta(days=91), "gaps": ()})
        for task in weeks
    ]
    yield from _figures(
        "3 agendas of 10 meetings in 91 days",
        quarters,
        {
            "without dominance": patch.object(
                search, "drop_dominated_starts", lambda problem, _: problem
            )
        },
    )
    yield from _figures(
        "an agenda of 3 teams that share nothing, with 60 meetings each",
        [side_by_side([company(60, seed) for seed in (3, 4, 5)])],
        {"without decomposition": patch.object(presolve, "_MIN_COMPONENT_STARTS", math.inf)},
    )


def _figures(
    name: str, tasks: Sequence[AgendaTask], variants: dict[str, AbstractContextManager[Any]]
) -> Iterator[Figure]:
    shipped = [time_to_prove(oracle, task, _LONGEST_SECONDS) for task in tasks]
    for change, variant in variants.items():
        with variant:
            changed = [time_to_prove(oracle, task, _LONGEST_SECONDS) for task in tasks]
        for task, one, other in zip(tasks, shipped, changed, strict=True):
            other.check_against(one.optimum, task)
        before, after = total(shipped), total(changed)
        yield Figure(
            f"Prove {name}, {change}",
            f"{after} ({'over ' * after.stopped}{after.seconds / before.seconds:.1f} times)",
            f"as shipped: {before}",
            "slower",
            after.seconds > before.seconds,
        )


def _every_column(bound: LagrangianBound, _: int) -> Mask:
    return np.ones(len(bound.reduced_costs), np.bool_)
