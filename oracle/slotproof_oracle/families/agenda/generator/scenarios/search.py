"""Draws scenarios until one meets its level's criteria.

Each criterion compares costs, and none looks at which of several best plans the solver finds. So a
scenario depends on its key alone.
"""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import chain, count

from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.kinds import draw_kind
from slotproof_oracle.families.agenda.generator.scenarios.levels import SIZES
from slotproof_oracle.families.agenda.generator.scenarios.meetings import NoPlaceError
from slotproof_oracle.families.agenda.generator.scenarios.planting import with_facts
from slotproof_oracle.families.agenda.generator.scenarios.policies import Planner
from slotproof_oracle.families.agenda.generator.scenarios.proof import Proof
from slotproof_oracle.families.agenda.generator.scenarios.scenario import Kind, Scenario

# From this level, the baseline costs a point more than the optimum for every so many meetings.
_GAP_LEVEL, _MEETINGS_FOR_A_POINT = 3, 5
_FEW_RETRIES = 10
# From this level, none of so many greedy passes of each type earns more than this gain.
_RETRIES_LEVEL, _RETRIES, _MAX_GAIN = 5, 80, 0.25


def draw_scenario(
    kind: Kind,
    level: int,
    rng: KeyedRng,
    rejections: Counter[str] | None = None,
    now: datetime | None = None,
) -> Scenario:
    """The scenario has its `least_cost`. Each rejected attempt is counted in `rejections`.

    No setting changes a level's criteria, and a fair share of attempts meet them, so this ends.
    """
    attempts = (_attempt(kind, level, rng.fork(kind, level, number), now) for number in count())
    while isinstance(result := next(attempts), str):
        if rejections is not None:
            rejections[result] += 1
    return result


def _attempt(kind: Kind, level: int, rng: KeyedRng, now: datetime | None) -> Scenario | str:
    """The scenario, or the criterion that it fails."""
    try:
        plain = draw_kind(kind, level, rng, now)
    except NoPlaceError:
        return "greedy_finds_plan"
    if (planner := with_facts(plain, SIZES[level].facts, rng)) is None:
        return "greedy_finds_plan"
    proof = Proof(planner.scenario)
    if kind == "make_room" and _least_cost_without_moves(planner) <= proof.least_cost:
        return "moves_are_needed"
    if level >= _GAP_LEVEL and not _needs_planning(planner, proof, rng):
        return "planning_is_needed"
    # If the planted facts raise the least cost, every plan that is best without them breaks one.
    if not Proof(plain).is_cheaper_than(proof):
        return "facts_bind"
    return replace(planner.scenario, least_cost=proof.least_cost)


def _needs_planning(planner: Planner, proof: Proof, rng: KeyedRng) -> bool:
    """The generator's own passes are quicker than the baseline's, so they come first."""
    least, retries = proof.least_cost, planner.scenario.level >= _RETRIES_LEVEL
    margin = max(2, len(planner.scenario.meetings) // _MEETINGS_FOR_A_POINT)
    costs = []
    plans = planner.plans(_RETRIES if retries else _FEW_RETRIES, rng.fork("retries"))
    repaired = planner.repaired_plans(_RETRIES, rng.fork("repairs")) if retries else ()
    for plan in chain(plans, repaired):
        if plan.cost < least + margin:
            return False
        costs.append(plan.cost)
    if (baseline := proof.baseline_cost) is None or baseline < least + margin:
        return False
    return not retries or all(baseline - cost <= _MAX_GAIN * (baseline - least) for cost in costs)


def _least_cost_without_moves(planner: Planner) -> float:
    """What the large meeting of a make_room costs where it fits beside the week as it stands."""
    large, *others = planner.scenario.meetings
    taken = {
        hour
        for other in others
        if other.current and set(other.people) & set(large.people)
        for hour in range(other.current.start, other.current.start + other.hours)
    }
    options = planner.options[0]
    fitting = (o.cost for o in options if taken.isdisjoint(range(o.start, o.start + large.hours)))
    return min(fitting, default=float("inf"))
