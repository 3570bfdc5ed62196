"""Rounds the LP's optimum to a schedule, by fixing a little at a time and solving again."""

import numpy as np

from slotproof_oracle.families.agenda.solver.grid import Mask
from slotproof_oracle.families.agenda.solver.relaxation import TOLERANCE, Bounds, LpRelaxation

_ROUND_UP_ABOVE = 0.8
# A step that costs more than this share of the largest profit is compared with its alternatives.
_CHEAP_STEP = 0.02
_MAX_COMPARISONS = 100


def dive(relaxation: LpRelaxation, to_beat: int) -> Mask | None:
    """The columns of a schedule, or None. The LP gets its bounds back, but is not solved again."""
    at_first, comparisons = relaxation.bounds, 0
    cheap = _CHEAP_STEP * relaxation.columns.profit.max()
    while (is_hopeful := relaxation.holds_every_meeting and relaxation.value > to_beat) and (
        steps := _steps(relaxation)
    ):
        before, values = relaxation.value, []
        for step in steps if comparisons < _MAX_COMPARISONS else steps[:1]:
            relaxation.set_bounds(step)
            relaxation.solve()
            values.append(relaxation.value)
            if values[-1] >= before - cheap:
                break
        comparisons += len(values) > 1
        if values[-1] < max(values):
            relaxation.set_bounds(steps[values.index(max(values))])
            relaxation.solve()
    relaxation.set_bounds(at_first)
    return relaxation.lp_values > 0.5 if is_hopeful else None


def _steps(relaxation: LpRelaxation) -> list[Bounds]:
    """The ways to go on, boldest first. Slots are settled first, then rooms, and then people."""
    columns, values, fractional = relaxation.columns, relaxation.lp_values, relaxation.fractional()
    if not fractional.any():
        return []
    lower, upper = relaxation.bounds
    in_slot = np.bincount(columns.slot, values * columns.is_meeting)[columns.slot]
    if not (split := fractional & (in_slot < 1 - TOLERANCE)).any():
        rooms = fractional & columns.is_meeting
        largest = np.arange(len(values)) == np.argmax(
            values * (rooms if rooms.any() else fractional)
        )
        return [Bounds(lower | largest, upper), Bounds(lower, upper & ~largest)]

    def in_slots_of(some: Mask) -> Bounds:
        is_settled = np.isin(columns.meeting, columns.meeting[some])
        return Bounds(lower, upper & (~is_settled | np.isin(columns.slot, columns.slot[some])))

    fullest = columns.slot == columns.slot[np.argmax(in_slot * split)]
    steps = [in_slots_of(fullest), Bounds(lower, upper & ~fullest)]
    nearly_full = split & (in_slot > _ROUND_UP_ABOVE)
    return [in_slots_of(nearly_full), *steps] if (nearly_full & ~fullest).any() else steps
