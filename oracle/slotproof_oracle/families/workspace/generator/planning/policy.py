"""Writes the meeting policy, which states each rule that holds for the whole plan."""

from slotproof._families.workspace.intent import PlanFact
from slotproof._families.workspace.world import Note
from slotproof._text import counted
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.scenario import Prices
from slotproof_oracle.families.workspace.generator.phrases import dated
from slotproof_oracle.families.workspace.generator.planning.goal import LUNCH, costs_of
from slotproof_oracle.families.workspace.generator.planning.names import Names
from slotproof_oracle.families.workspace.generator.planning.writer import Writer

_REVISED_PROBABILITY = 0.4


def write_policy(names: Names, writer: Writer, rng: KeyedRng) -> tuple[Note, ...]:
    """The oldest note comes first."""
    prices = names.scenario.prices
    first = names.working_day_before(rng.integer("written", (150, 300)))
    notes = [Note(date=first, text=house_rules(names, writer))]
    if names.cluttered and rng.chance("revised", _REVISED_PROBABILITY):
        old = prices._replace(focus=max(1, prices.focus - 2), tentative=prices.tentative + 1)
        notes.append(Note(date=first, text=_prices(old, writer)))
        text = f"{writer.say('prices_replaced')} {_prices(prices, writer)}"
        notes.append(Note(date=names.working_day_before(rng.integer("day", (20, 90))), text=text))
    else:
        notes.append(Note(date=first, text=_prices(prices, writer)))
    if names.cluttered:
        day = names.working_day_before(rng.integer("remark", (5, 140)))
        notes.append(Note(date=day, text=writer.say("policy_remark")))
    if names.scenario.days_away:
        # An absence does not imply how far its meetings may move, as a closure does.
        start, end = (dated(names.date_of(names.scenario.days[n])) for n in (0, -1))
        text = writer.say("policy_absence", calendar=names.calendar, first=start, last=end)
        notes.append(Note(date=names.working_day_before(rng.integer("dates", (3, 9))), text=text))
    return tuple(sorted(notes, key=lambda note: note.date))


def house_rules(names: Names, writer: Writer) -> str:
    scenario = names.scenario

    def rule(key: str, *meaning: PlanFact) -> str:
        text = writer.say(f"policy_{key}", calendar=names.calendar, zone=scenario.zone)
        return writer.state(text, meaning) if meaning else text

    lines = [rule("grid", PlanFact(kind="grid", minutes=60))]
    if names.lists:
        lines.append(rule("interviews" if names.rounds else "booking"))
    if any(meeting.current for meeting in scenario.meetings):
        lines.append(rule("movable", PlanFact(kind="movable")))
    else:
        lines.append(rule("fixed"))
    if scenario.kind in ("room_closed", "make_room"):
        lines.append(rule(scenario.kind))
    if scenario.rooms:
        lines.append(rule("rooms", PlanFact(kind="rooms")))
    if any(map(names.optional, range(len(scenario.meetings)))):
        lines.append(rule("optional"))
    if scenario.weeks > 1:
        lines.append(rule("weekly"))
    return "\n".join((*lines, rule("facts")))


def _prices(prices: Prices, writer: Writer) -> str:
    points = {name: counted(price, "point") for name, price in prices._asdict().items()}
    sentences = [writer.say("prices", lunch_title=LUNCH, **points)]
    for name in ("move", "room_change", "missed"):
        if getattr(prices, name):
            sentences.append(writer.say(f"price_of_{name}", points=points[name]))
    text = " ".join((*sentences, writer.say("least_total")))
    return writer.state(text, [PlanFact(kind="costs", costs=costs_of(prices))])
