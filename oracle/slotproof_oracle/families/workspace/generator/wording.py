"""Writes a request's text from its errand, which does not say what is blocked or ambiguous.

`write_request` is the only way in. No other part of a chain's generator holds a request's words.
"""

from slotproof._families.workspace.intent import IntentStep
from slotproof._families.workspace.plans import Costs
from slotproof._text import capitalised, counted
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.generator import phrases
from slotproof_oracle.families.workspace.generator.naming import Phraser, fill, templates
from slotproof_oracle.families.workspace.generator.step import Errand
from slotproof_oracle.families.workspace.generator.world import WorldBuilder

_MAX_STEPS_IN_PROSE = 3


def write_request(
    errand: Errand, world: WorldBuilder, split: str, rng: KeyedRng, *, explicit: bool
) -> str:
    steps, style, texts = errand.steps, rng.choice("clock", phrases.CLOCK_STYLES), []
    for number, step in enumerate(steps):
        before = steps[number - 1] if number else None
        phraser = Phraser(world, split, explicit, step, before, style, rng.fork(number))
        texts.append(_step(phraser, step.intent()))

    phrasings = templates(split)
    opener = Phraser(world, split, explicit, steps[0], None, style, rng.fork("motive"))
    motive = opener.say(
        f"motive_{errand.motive}", person=opener.person(errand.subject), project=errand.project
    )
    opening = fill(rng.choice("opening", phrasings["opening"]), step=motive)
    if len(steps) > _MAX_STEPS_IN_PROSE or (len(steps) > 1 and rng.chance("list", 0.3)):
        items = (f"{number}. {capitalised(text)}" for number, text in enumerate(texts, 1))
        return "\n".join((f"{opening} {rng.choice('heading', phrasings['list_opening'])}", *items))
    later = zip(rng.shuffled("then", phrasings["then"]), texts[1:], strict=False)
    first = f"{opening} {capitalised(texts[0])}"
    return "\n\n".join((first, *(fill(frame, step=text) for frame, text in later)))


def _step(phraser: Phraser, intent: IntentStep) -> str:
    """Like each template for a step, it starts in lower case, so that words can go before it."""
    key = f"ask_{intent.question}" if intent.question else intent.action
    text = phraser.say(key, **_parts(phraser, intent))
    if intent.event and (intent.calendar or phraser.explicit):
        text = phraser.say("located", step=text, calendar=phraser.calendar())
    first, *rest = filter(None, (phraser.lead(), text, *_clauses(phraser, intent)))
    return " ".join((first, *map(capitalised, rest)))


def _parts(phraser: Phraser, intent: IntentStep) -> dict[str, object]:
    parts: dict[str, object] = {"calendar": phraser.calendar(), "title": f'"{intent.title}"'}
    if intent.people:
        parts["people"] = phraser.people()
    if intent.event:
        parts["event"] = phraser.event()
        if intent.question == "count" and intent.event.day:
            parts["month"] = phraser.day(intent.event.day)
    if intent.time:
        parts["at"], to = phraser.start(), phraser.start("to")
        parts["to"] = to if to.startswith("to ") else f"so that it starts {to}"
    if intent.minutes:
        parts["length"] = f"{intent.minutes}-minute"
        exact = phraser.explicit or phraser.rng.chance("in minutes", 0.3)
        parts["duration"] = (
            f"{intent.minutes} minutes" if exact else phrases.duration(intent.minutes)
        )
    if intent.count:
        parts["count"] = intent.count
        parts["rhythm"] = "every week" if intent.interval_weeks == 1 else "every two weeks"
    if intent.role:
        parts["need"] = phraser.say(intent.role)
    if intent.day:
        parts["day"] = phraser.day(intent.day)
    if intent.search and intent.search.first_day and intent.search.last_day:
        parts["window"] = phraser.period(intent.search.first_day, intent.search.last_day)
        parts["building"] = intent.search.building
    return parts


def _clauses(phraser: Phraser, intent: IntentStep) -> list[str]:
    clauses = []
    if intent.action == "reschedule" and phraser.step.in_series:
        clauses.append(phraser.say("only_one"))
    if intent.count and intent.time:
        clauses.append(phraser.say("same_clock", zone=phraser.zone(intent.time.time_zone)))
    if intent.or_primary:
        clauses.append(phraser.say("or_primary"))
    if intent.follows_proposal:
        clauses.append(phraser.say("follows_proposal"))
    if search := intent.search:
        booking = intent.action == "best_time"
        if booking and phraser.explicit:
            clauses.append(f"The rooms there are {listed(phraser.step.room_ids)}.")
        rules = "booking_rules" if booking else "clearing_rules"
        clauses.append(phraser.say(rules, grid=phrases.GRIDS[search.step_minutes]))
        if search.costs:
            day_key = "cost_later_day" if booking else "cost_moved_day"
            clauses.append(phraser.say("costs", costs=_costs(phraser, search.costs, day_key)))
        else:
            clauses.append(phraser.say("earliest"))
    return clauses


def _costs(phraser: Phraser, costs: Costs, day_key: str) -> str:
    assert costs.preferred_hours is not None
    items = [
        phraser.say(
            "cost_hours",
            early=counted(costs.early_per_hour, "point"),
            late=counted(costs.late_per_hour, "point"),
            start=phraser.clock(costs.preferred_hours.start),
            end=phraser.clock(costs.preferred_hours.end),
        )
    ]
    if costs.back_to_back:
        items.append(phraser.say("cost_touch", points=counted(costs.back_to_back, "point")))
    return f"{', '.join(items)}, and {phraser.say(day_key, points=counted(costs.per_day, 'point'))}"
