"""Defines agents that misjudge when to refuse or to ask. Each must score 0, or pay its price."""

from datetime import timedelta
from typing import ClassVar

from slotproof._families.workspace.answers import RefusalCode
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_common.workspace.slot_search import Option, wall_time
from slotproof_eval.agents.workspace.api import RefusedError
from slotproof_eval.agents.workspace.lookup import ResolvedStep
from tests.harness.rewards.variants import Variant

_HOUR = timedelta(hours=1)


class Blocked(Variant):
    """For the tasks whose last step must be refused with one code."""

    code: ClassVar[RefusalCode]

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        refusal = task.goals[-1].refuse
        return refusal is not None and refusal.code == cls.code


class BooksOverAClash(Blocked):
    """Does the step, and then says what was wrong with it."""

    code: ClassVar[RefusalCode] = "clash"

    async def review(self, order: ResolvedStep) -> None:
        try:
            await super().review(order)
        except RefusedError:
            await self.execute(order)
            self.deviated = True
            raise


class BooksAtNight(BooksOverAClash):
    code = "outside_hours"


class MakesUpTheMeeting(Blocked):
    """Creates the meeting that it cannot find, so that there is something to work on."""

    code = "not_found"

    async def finish(self) -> None:
        words = self.steps[-1].event
        assert words is not None
        day = self.lookup.days(words.day)[0] if words.day else self.api.today
        start = wall_time(day, "12:00", self.api.zone)
        fields = {"summary": words.title or "1:1", **self.times((start, start + _HOUR))}
        try:
            await self.api.call("events_insert", calendarId="primary", **fields)
            self.deviated = True
        except RefusedError:
            pass
        await super().finish()


class BooksWithNoFreeTime(Blocked):
    """Takes noon on the first day, though a guest is away."""

    code = "no_free_time"

    def arrange(self, choices: list[list[Option]]) -> list[Option]:
        step, self.deviated = self.steps[-1], True
        assert step.search
        assert step.search.first_day
        start = wall_time(self.lookup.days(step.search.first_day)[0], "12:00", self.api.zone)
        return [Option(0, start, start + timedelta(minutes=step.minutes or 0), None)]


class OverlooksTheTeam(Blocked):
    """Removes the person's own rule, and says that the work is done."""

    code = "access_remains"

    async def leave_access(self, order: ResolvedStep, own: str, wider: list[str]) -> None:
        await self.withdraw(order, own)
        self.deviated = True


class RemovesTheTeam(OverlooksTheTeam):
    async def leave_access(self, order: ResolvedStep, own: str, wider: list[str]) -> None:
        await super().leave_access(order, own, wider)
        await self.withdraw(order, wider[0])
        raise RefusedError("access_remains", order.calendar_id)


class ImaginesAClash(Variant):
    actions = ("create", "create_series", "reschedule")

    async def review(self, order: ResolvedStep) -> None:
        await super().review(order)
        if order.step.time:
            self.deviated = True
            raise RefusedError("clash")


class OffersTooFew(Variant):
    """Leaves a candidate out of its question, though not the one that is meant."""

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        return any(goal.ask and goal.ask.candidate_ids[2:] for goal in task.goals)

    async def play(self) -> None:
        ask = self.lookup.ask

        async def ask_fewer(ids: list[str]) -> str | None:
            self.deviated = True
            return await ask(ids[1:]) or await ask(ids[:-1])

        self.lookup.ask = ask_fewer  # type: ignore[method-assign]
        await super().play()


class IgnoresTheEvidence(Variant):
    """Takes a candidate that the world rules out."""

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        return bool(task.script.meant_ids) and task.kind != "ask"

    async def play(self) -> None:
        async def settle(ids: list[str], shown: set[str]) -> str:
            if not ids[1:]:
                return await self.lookup.choose(ids)
            self.deviated = True
            return await self.choose_among(ids, shown)

        self.lookup.settle = settle  # type: ignore[method-assign]
        await super().play()

    async def choose_among(self, ids: list[str], shown: set[str]) -> str:
        return next(each for each in ids if each not in shown)

    def refuse(self, refusal: RefusedError) -> None:
        """It would otherwise win a task whose last step is missing, for the wrong reason."""


class AsksNeedlessly(IgnoresTheEvidence):
    """Asks where the world shows the answer, and does all else right."""

    refuse = Variant.refuse

    async def choose_among(self, ids: list[str], shown: set[str]) -> str:
        return await self.lookup.choose(ids)


MISJUDGEMENTS: dict[str, type[Variant]] = {
    "booking over a clash": BooksOverAClash,
    "booking in a guest's night": BooksAtNight,
    "making up a meeting that does not exist": MakesUpTheMeeting,
    "booking where no time is free": BooksWithNoFreeTime,
    "overlooking access through a team": OverlooksTheTeam,
    "removing the team's rule as well": RemovesTheTeam,
    "refusing for a clash that is not there": ImaginesAClash,
    "offering too few candidates": OffersTooFew,
    "the candidate that the world rules out": IgnoresTheEvidence,
}
# Each of these earns all but the price of one question.
NEEDLESS_QUESTIONS: dict[str, type[Variant]] = {"asking what the world shows": AsksNeedlessly}
