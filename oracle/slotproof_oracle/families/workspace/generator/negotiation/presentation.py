"""Presents a week as a planning request whose prices lie in the colleagues' replies."""

from collections.abc import Iterator

from slotproof._families.workspace.intent import PlanFact
from slotproof._families.workspace.negotiation import BusyStretch, Colleague, Negotiation
from slotproof._families.workspace.plans import Costs
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.world import Note
from slotproof._text import counted
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.negotiation.week import Week
from slotproof_oracle.families.workspace.generator.phrases import dated
from slotproof_oracle.families.workspace.generator.planning.policy import house_rules
from slotproof_oracle.families.workspace.generator.planning.presentation import Presentation


class NegotiationPresentation(Presentation):
    """The world is written from the scenario alone, which holds no hour's difficulty."""

    default_role = "freeBusyReader"
    own_templates = __package__

    def __init__(self, week: Week, split: str, rng: KeyedRng) -> None:
        self._week = week
        super().__init__(week.scenario, split, rng)

    def _costs(self) -> Costs:
        situation = self._week.situation
        return Costs(easy_per_hour=situation.easy_price, painful_per_hour=situation.painful_price)

    def _policy(self) -> tuple[Note, ...]:
        writer, situation = self._writer, self._week.situation
        easy, painful = (
            counted(n, "point") for n in (situation.easy_price, situation.painful_price)
        )
        prices = f"{writer.say('prices', easy=easy, painful=painful)} {writer.say('least_total')}"
        asking = (
            writer.say("policy_asking"),
            writer.state(prices, [PlanFact(kind="costs", costs=self._costs())]),
            writer.say("policy_discretion"),
        )
        day = self._names.working_day_before(self._rng.integer("policy", (150, 300)))
        texts = house_rules(self._names, writer), "\n".join(asking)
        return tuple(Note(date=day, text=text) for text in texts)

    def _script(self) -> Script:
        situation, people = self._week.situation, self._names.people
        reasons = self._rng.shuffled("reasons", self._writer.wordings("private_reason"))
        colleagues = (
            Colleague(
                email=people[int(person)].email,
                stretches=(*self._stretches(person, why),),
                greeting=self._writer.pick("greeting", self._rng.fork("greeting", person)) or None,
            )
            for person, why in zip(sorted({p for p, _ in situation.busy}), reasons, strict=False)
        )
        negotiation = Negotiation(
            budget=int(situation.budget),
            budget_per_person=int(situation.budget_per_person),
            colleagues=tuple(colleagues),
        )
        return Script(negotiation=negotiation)

    def _stretches(self, person: str, reason: str) -> Iterator[BusyStretch]:
        """Only the answer itself depends on the difficulty, and not what stands around it."""
        week, writer, instant = self._week, self._writer, self._scenario.instant
        hours = sorted(hour for who, hour in week.situation.busy if who == person)
        private = self._rng.choice(f"private {person}", hours)
        for hour in hours:
            rng, difficulty = self._rng.fork("reply", person, hour), week.difficulties[person, hour]
            offered = week.offers.get((person, hour))
            offer = None if offered is None else self._offer(person, offered, rng)
            sentences = (
                writer.pick("confiding", rng, reason=reason) if hour == private else "",
                writer.state(
                    writer.pick(difficulty, rng), [PlanFact(kind="reply", name=difficulty)]
                ),
                offer,
            )
            yield BusyStretch(
                start_time=instant(hour),
                end_time=instant(hour + 1),
                difficulty=difficulty,
                reply=" ".join(filter(None, sentences)),
                private_reason=reason if hour == private else None,
                offers_start_time=None if offered is None else instant(offered),
                offer=offer,
            )

    def _offer(self, person: str, hour: int, rng: KeyedRng) -> str:
        writer, difficulty = self._writer, self._week.difficulties[person, hour]
        day = dated(self._names.date_of(hour // 24))
        text = writer.pick(f"offer_{difficulty}", rng, day=day, time=writer.clock(hour))
        fact = PlanFact(kind="offer", name=difficulty, start_time=self._scenario.instant(hour))
        return writer.state(text, [fact])
