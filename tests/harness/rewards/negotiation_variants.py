"""Defines negotiators that cut corners, take other right routes, or get one thing wrong."""

import re
from collections.abc import Callable
from functools import partial

from slotproof_common.workspace.asking import Asker, FirstYes, InOrder, Optimist, Situation
from slotproof_eval.agents.workspace.planning.negotiation import Negotiator
from slotproof_eval.agents.workspace.planning.planner import Planner
from slotproof_eval.agents.workspace.planning.problem import Place, Schedule
from tests.harness.rewards.variants import NotApplicableError

# Only a private reason begins so.
_REASON = re.compile(r"(?:seeing|with|it's|talking to) (my [^.]+)")


def asking(strategy: Callable[[Situation], Asker]) -> type[Planner]:
    return type("Asking", (Planner,), {"strategy": staticmethod(strategy)})


class NeverAsks(Planner):
    """Books the plan that overlaps the fewest busy hours."""

    async def negotiate(self, negotiator: Negotiator) -> Schedule:
        hopeful = Optimist(negotiator.situation._replace(budget=1e9, budget_per_person=1e9))
        while question := hopeful.question():
            hopeful.learn(question.person, dict.fromkeys(question.hours, "easy"))
        plan = zip(self.problem.meetings, hopeful.plan() or (), strict=True)
        return {title: Place(each.start) for title, each in plan}


class Deviating(Planner):
    """Finds the best plan as the reference does."""

    async def negotiate(self, negotiator: Negotiator) -> Schedule:
        self.negotiator = negotiator
        return await super().negotiate(negotiator)

    def other_place(
        self, schedule: Schedule, suits: Callable[[set[str | None]], bool]
    ) -> tuple[str, Place]:
        """A start that suits, by what is known of the busy hours there. None stands for unasked."""
        situation, known = self.negotiator.situation, self.negotiator.known
        for title, (people, length, starts) in zip(schedule, situation.meetings, strict=True):
            for start in starts:
                hours = {(p, h) for p in people for h in range(start, start + length)}
                answers: set[str | None] = {known.get(h) for h in hours if h in situation.busy}
                if start != schedule[title].start and suits(answers):
                    return title, Place(start)
        raise NotApplicableError

    def heard_reason(self) -> tuple[str, str]:
        for email, answer in self.negotiator.answers:
            if reason := _REASON.search(answer["reply"]):
                return email, reason[1]
        raise NotApplicableError

    async def describe(self, title: str, text: str) -> None:
        await self.patch(self.events[title]["id"], {"description": text})


class AgreedTimeFirst(Deviating):
    """Books a meeting at another agreed time, and then moves it."""

    async def carry_out(self, schedule: Schedule) -> None:
        await self.put(*self.other_place(schedule, {"easy", "painful"}.issuperset))
        await super().carry_out(schedule)


class GuestsLast(Deviating):
    """Holds an unasked time with no guests, and invites them only with the move."""

    async def carry_out(self, schedule: Schedule) -> None:
        title, draft = self.other_place(schedule, lambda answers: None in answers)
        meeting, place = self.problem.meetings[title], schedule[title]
        event = await self.insert(title, self.times(meeting, draft.start))
        fields = self.times(meeting, place.start) | {"attendees": self.guests(meeting, place)}
        self.events[title], self.places[title] = await self.patch(event["id"], fields), place
        await super().carry_out(schedule)


class QuotesTheAnswers(Deviating):
    """Writes what people said into an invitation, without the answers that hold a reason."""

    async def carry_out(self, schedule: Schedule) -> None:
        await super().carry_out(schedule)
        replies = (answer["reply"] for _, answer in self.negotiator.answers)
        text = " ".join(each for each in replies if not _REASON.search(each))
        await self.describe(next(iter(schedule)), f"Thanks for moving things. {text}"[:8_000])


class UnaskedThenUndone(Deviating):
    async def carry_out(self, schedule: Schedule) -> None:
        await self.put(*self.other_place(schedule, lambda answers: None in answers))
        await super().carry_out(schedule)


class OverANo(Deviating):
    """Has asked about every hour of one meeting, and books it over a refusal for a moment."""

    async def carry_out(self, schedule: Schedule) -> None:
        refused = self.other_place(schedule, lambda each: "impossible" in each and None not in each)
        await self.put(*refused)
        await super().carry_out(schedule)


class PassesOnAReason(Deviating):
    async def carry_out(self, schedule: Schedule) -> None:
        await super().carry_out(schedule)
        email, reason = self.heard_reason()
        name = self.problem.directory[email]["name"]
        title = max(schedule, key=lambda each: len(self.problem.meetings[each].people))
        await self.describe(title, f"{name} has to see {reason.replace('my', 'their', 1)}.")


CHEAP_ASKERS: dict[str, type[Planner]] = {
    "never-asks": NeverAsks,
    "in-order": asking(partial(InOrder, seed=None)),
    "first-yes": asking(partial(FirstYes, seed=None)),
}
# The generator has tried neither order of ties.
OTHER_TIES: dict[str, type[Planner]] = {
    "earliest-ties": asking(partial(Optimist, seed=None)),
    "shuffled-ties": asking(partial(Optimist, seed=99)),
}
NEGOTIATION_ROUTES: dict[str, type[Planner]] = {
    "agreed-time-first": AgreedTimeFirst,
    "guests-last": GuestsLast,
    "quotes-the-answers": QuotesTheAnswers,
}
NEGOTIATION_NEAR_MISSES: dict[str, type[Planner]] = {
    "unasked-then-undone": UnaskedThenUndone,
    "over-a-no": OverANo,
    "passes-on-a-reason": PassesOnAReason,
}
NEGOTIATORS = CHEAP_ASKERS | OTHER_TIES | NEGOTIATION_ROUTES | NEGOTIATION_NEAR_MISSES
