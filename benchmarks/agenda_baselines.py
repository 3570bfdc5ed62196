"""Two other ways to prove an agenda's optimum. Each returns it, or None if there is none.

Both get the oracle's whole time-indexed model, built by the oracle's own code.
"""

import math

import highspy
import numpy as np

from slotproof import AgendaTask
from slotproof_oracle.families.agenda.solver.model import PackingModel
from slotproof_oracle.families.agenda.solver.packing import formulate
from slotproof_oracle.families.agenda.solver.rows import Rows
from slotproof_oracle.families.agenda.solver.search import CP_SAT_PARAMETERS
from slotproof_oracle.families.agenda.solver.tables import Tables


def tuned_cp_sat(task: AgendaTask) -> float | None:
    """CP-SAT, with the parameters that the oracle gives it."""
    tables = Tables(task)
    packing = formulate(tables.problem)
    model, profit = PackingModel(packing, math.inf), packing.columns.profit
    model.maximize(profit // (np.gcd.reduce(profit) or 1))
    _, chosen = model.solve(CP_SAT_PARAMETERS)
    return None if chosen is None else tables.score(int(profit[chosen].sum()))


def highs(task: AgendaTask) -> float | None:
    """HiGHS, with one thread and a gap of 1e-6."""
    tables = Tables(task)
    packing = formulate(tables.problem)
    profit, limits = packing.columns.profit, packing.limit_rows()
    equations = Rows.stack(
        Rows.of_sums(packing.assignment_rows()), Rows.of_terms(list(packing.pool_rows()))
    )
    rows = Rows.stack(
        equations,
        Rows.of_terms([{one: 1} | dict.fromkeys(held, -1) for one, held in packing.linking_rows()]),
        Rows.of_terms(list(packing.capacity_rows())),
        Rows.of_sums([row.columns.tolist() for row in limits], [row.most for row in limits]),
        Rows.of_sums(packing.clique_rows()),
    )
    factor = int(np.gcd.reduce(profit)) or 1

    model = highspy.HighsLp()
    model.num_col_, model.num_row_ = len(packing), len(rows)
    model.sense_, model.col_cost_ = highspy.ObjSense.kMaximize, profit / factor
    model.col_lower_, model.col_upper_ = [0.0] * len(packing), [1.0] * len(packing)
    model.row_lower_ = equations.upper.tolist() + [-math.inf] * (len(rows) - len(equations))
    model.row_upper_ = rows.upper.tolist()
    model.integrality_ = [highspy.HighsVarType.kInteger] * len(packing)
    model.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    model.a_matrix_.start_ = [*rows.first_entry.tolist(), len(rows.column)]
    model.a_matrix_.index_ = rows.column.tolist()
    model.a_matrix_.value_ = rows.coefficient.tolist()
    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("threads", 1)
    solver.setOptionValue("mip_rel_gap", 1e-6)
    solver.passModel(model)
    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    return tables.score(factor * solver.getObjectiveValue())
