"""The search for the best schedule, and for the proof that it is the best."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slotproof._models.results import SolveStatus
from slotproof_oracle.agenda.model.encoding import REPEATABLE, encode
from slotproof_oracle.agenda.model.packing import pack
from slotproof_oracle.agenda.model.problem import Problem, Schedule

_PARAMETERS = (
    f"{REPEATABLE} linearization_level:2 cp_model_presolve:false cp_model_probing_level:0 "
    "symmetry_level:0 add_lp_constraints_lazily:false root_lp_iterations:100000"
)


class Result(NamedTuple):
    status: SolveStatus
    schedule: Schedule | None
    bound: int


def maximize(
    problem: Problem,
    known: Schedule | None,
    deadline: float,
    report: Callable[[Schedule | None, int], None] | None = None,
) -> Result:
    if not problem.has_starts:
        return Result("INFEASIBLE", None, 0)
    packing = pack(problem)
    model = encode(packing)
    factor = int(np.gcd.reduce(packing.columns.units)) or 1
    model.maximize(dict(enumerate((packing.columns.units // factor).tolist())))
    status, values, bound = model.search(_PARAMETERS, max(0.0, deadline - time.monotonic()))
    if values:
        found = packing.schedule(np.array(values) == 1)
        if known is None or problem.units(found) >= problem.units(known):
            known = found
        return Result(status, known, factor * math.ceil(bound))
    if status == "UNKNOWN" and known:
        status = "FEASIBLE"
    return Result(status, known, problem.ceiling())
