"""Draws weeks until one rewards careful asking and nothing less, and sets its budgets."""

import math
from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import count

from slotproof._families.workspace.negotiation import TIMES_PER_INQUIRY
from slotproof_common.workspace.asking import (
    Asker,
    FirstYes,
    InOrder,
    Optimist,
    Situation,
    TooMuchWorkError,
    cost_of,
)
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.scenario import USER
from slotproof_oracle.families.workspace.generator.negotiation.week import Week, draw_any_week

_SLACK = 1.25
# A budget allows at most this share of the questions that would reveal every hour.
_MOST_OF_ALL_QUESTIONS = 0.5
_MAX_STEPS = 20_000
# The budgets must also serve the reference with these seeds, so that they do not rest on its luck.
_OTHER_TIES = (1, 2, 3)
# Each shortcut must fail in so many random orders. Failing in the order of time alone would make
# early hours dearer than late ones. In a large week, luck in a second order is too rare to matter.
_ORDERS_IN_SMALL_WEEK, _SMALL_WEEK = 5, 6


def draw_week(
    level: int, rng: KeyedRng, rejections: Counter[str], now: datetime | None = None
) -> Week:
    """The week has its budgets and its `least_cost`. Each rejected attempt is counted."""
    attempts = (_attempt(level, rng.fork(number), now) for number in count())
    while isinstance(result := next(attempts), str):
        rejections[result] += 1
    return result


def play(asker: Asker, week: Week) -> float:
    """What its plan costs once it has asked all that it wants to, or infinity if it has none."""
    while question := asker.question():
        asker.learn(question.person, week.answers(*question))
    plan = asker.plan()
    return math.inf if plan is None else cost_of(plan)


def _attempt(level: int, rng: KeyedRng, now: datetime | None) -> Week | str:
    try:
        return _with_budgets(draw_any_week(level, rng, now))
    except TooMuchWorkError:
        return "search_is_short"


def _with_budgets(week: Week) -> Week | str:
    """The week, or the criterion that it fails."""
    reference = Optimist(week.situation, max_steps=_MAX_STEPS)
    if (least := play(reference, week)) == math.inf:
        return "has_a_plan"
    situation = _budgeted(week.situation, reference.asked)
    busy = Counter(person for person, _ in situation.busy)
    if situation.budget > _MOST_OF_ALL_QUESTIONS * sum(map(_questions_for, busy.values())):
        return "questions_are_scarce"
    seeds = range(_ORDERS_IN_SMALL_WEEK if len(situation.meetings) <= _SMALL_WEEK else 1)
    for name, shortcut in (("first_yes_fails", FirstYes), ("asking_in_order_fails", InOrder)):
        if any(play(shortcut(situation, seed, _MAX_STEPS), week) == least for seed in seeds):
            return name
    if any(play(Optimist(situation, seed, _MAX_STEPS), week) > least for seed in _OTHER_TIES):
        return "budget_needs_no_luck"
    scenario = replace(week.scenario, least_cost=int(least))
    return replace(week, scenario=scenario, situation=situation)


def _budgeted(situation: Situation, asked: Counter[str]) -> Situation:
    """Everyone has the same budget, so that it does not tell whom to ask.

    Both budgets exceed what the reference asks, so they never change its questions. They also
    suffice to get consent to any one plan.
    """
    hours = Counter[str]()
    for meeting in situation.meetings:
        hours.update({person: meeting.hours for person in meeting.people if person != str(USER)})
    for_consent = list(map(_questions_for, hours.values()))
    return situation._replace(
        budget=max(math.ceil(_SLACK * asked.total()), sum(for_consent)),
        budget_per_person=max(math.ceil(_SLACK * max(asked.values())), *for_consent),
    )


def _questions_for(hours: int) -> int:
    return math.ceil(hours / TIMES_PER_INQUIRY)
