"""Asks colleagues about their busy hours, and understands their replies through the glossary."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import cast

from slotproof._families.workspace.intent import GlossaryEntry
from slotproof._families.workspace.negotiation import Difficulty
from slotproof_common.workspace.asking import Asker, Meeting, Question, Situation
from slotproof_eval.agents.base import AgentError
from slotproof_eval.agents.workspace.api import Json, RefusedError, ToolClient
from slotproof_eval.agents.workspace.planning.problem import Place, Problem, Schedule
from slotproof_eval.agents.workspace.planning.reading import facts_in

_BUDGETS = re.compile(r"Colleagues take ([\d,]+) questions? in all, and at most ([\d,]+) each\.")


class Negotiator:
    def __init__(
        self, api: ToolClient, problem: Problem, glossary: Sequence[GlossaryEntry]
    ) -> None:
        self._api, self._problem, self._glossary = api, problem, glossary
        self.situation = self._situation()
        # Each answer so far with the address of whoever gave it, and what they all came to.
        self.answers: list[tuple[str, Json]] = []
        self.known: dict[tuple[str, int], Difficulty] = {}

    async def agree(self, strategy: Callable[[Situation], Asker]) -> Schedule:
        asker = strategy(self.situation)
        while question := asker.question():
            asker.learn(question.person, await self.ask(question))
        if (plan := asker.plan()) is None:
            raise RefusedError("no_free_time")
        titles = self._problem.meetings
        return {title: Place(each.start) for title, each in zip(titles, plan, strict=True)}

    async def ask(self, question: Question) -> dict[int, Difficulty]:
        problem, email = self._problem, question.person
        times = [self._api.stamp(problem.instant(step)) for step in question.hours]
        learnt = {}
        for answer in (await self._api.call("ask_person", email=email, times=times))["answers"]:
            self.answers.append((email, answer))
            for fact in facts_in(self._glossary, answer["reply"]):
                start = fact.start_time or datetime.fromisoformat(answer["start"])
                learnt[problem.step_at(start)] = cast("Difficulty", fact.name)
        if not learnt.keys() >= set(question.hours):
            raise AgentError(f"the built-in agents do not understand the reply of {email}")
        self.known |= {(email, step): how for step, how in learnt.items()}
        return learnt

    def _situation(self) -> Situation:
        """A colleague's busy hour may be had by asking, but not one of the user's."""
        problem, costs = self._problem, self._problem.costs
        budgets = _BUDGETS.search(self._api.handle.prompt)
        if not (budgets and costs.easy_per_hour and costs.painful_per_hour):
            raise AgentError("the built-in agents need prices and a budget to negotiate with")
        usable = {
            email: set(free) if email == self._api.user else problem.steps_at_work(email)
            for email, free in problem.prices.items()
        }
        meetings = []
        for each in problem.meetings.values():
            shared = set(each.window).intersection(*(usable[email] for email in each.people))
            starts = [n for n in sorted(shared) if shared.issuperset(range(n, n + each.length))]
            meetings.append(Meeting(each.people, each.length, starts))
        busy = {(e, n) for e, steps in usable.items() for n in steps - problem.prices[e].keys()}
        total, per_person = (int(each.replace(",", "")) for each in budgets.groups())
        prices = costs.easy_per_hour, costs.painful_per_hour
        return Situation(meetings, busy, *prices, total, per_person)
