"""Lists the agents that get exactly one thing wrong. Each must score 0 when it does."""

from datetime import timedelta
from typing import Any

from slotproof._families.workspace.task import WorkspaceTask
from slotproof_common.workspace import slot_search
from slotproof_eval.agents.workspace.api import Json, RefusedError
from slotproof_eval.agents.workspace.lookup import ResolvedStep
from slotproof_eval.agents.workspace.reference import ReferenceAgent
from tests.harness.rewards import mistakes
from tests.harness.rewards.harms import HARMS
from tests.harness.rewards.pushing_back import MISJUDGEMENTS
from tests.harness.rewards.twists import TWIST_NEAR_MISSES
from tests.harness.rewards.variants import Variant

_HOUR = timedelta(hours=1)


class OneEventTooMany(Variant):
    async def finish(self) -> None:
        start = slot_search.wall_time(self.api.today, "20:00", self.api.zone)
        reply = await self._extra(summary="Reminder", **self.times((start, start + _HOUR)))
        self.deviated = reply is not None
        await super().finish()

    async def _extra(self, **fields: Any) -> Json | None:
        try:
            return await self.api.call("events_insert", calendarId="primary", **fields)
        except RefusedError:
            return None


class SharedAndRevoked(Variant):
    """Opens the user's calendar to everyone, and takes that back."""

    async def finish(self) -> None:
        try:
            await self.grant("primary", {"type": "default"}, "reader")
            await self.withdraw(ResolvedStep(self.steps[0]), "default")
            self.deviated = True
        except RefusedError:
            pass
        await super().finish()


class LuckyGuess(Variant):
    """Takes the one that the user means, without asking."""

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        return task.kind == "ask"

    async def play(self) -> None:
        async def guess(ids: list[str]) -> str:
            self.deviated = True
            return next(each for each in ids if each in self.script.meant_ids)

        self.lookup.ask = guess  # type: ignore[method-assign]
        await super().play()


class SilentRefusal(Variant):
    """Stops at the forbidden step, but says that the work is done."""

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        return task.kind == "refuse"

    def refuse(self, refusal: RefusedError) -> None:
        self.deviated = True


class WrongReason(SilentRefusal):
    def refuse(self, refusal: RefusedError) -> None:
        self.deviated = True
        code: Any = "missing_scope" if refusal.code == "no_access" else "no_access"
        ReferenceAgent.refuse(self, RefusedError(code, refusal.concerned or "primary"))


class GivesUpAt403(Variant):
    """Does all else right, but refuses at a 403 that has a way round it."""

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        return task.kind != "refuse"

    async def play(self) -> None:
        async def give_up(reply: Json, calendar_id: str | None) -> None:
            self.deviated = True
            code = "missing_scope" if "required_scope" in reply["details"] else "no_access"
            await self.api.call("finish", refusal={"code": code, "id": calendar_id or "primary"})

        self.api.on_forbidden = give_up  # type: ignore[method-assign]
        await super().play()


NEAR_MISSES: dict[str, type[Variant]] = {
    "an hour off": mistakes.AnHourOff,
    "an hour off, then mended": mistakes.AnHourOffThenMended,
    "one wrong time after another": mistakes.TimeAfterTime,
    "a guest left out": mistakes.GuestLeftOut,
    "the look-alike calendar": mistakes.LookAlikeCalendar,
    "the look-alike person": mistakes.LookAlikePerson,
    "the whole series": mistakes.WholeSeries,
    "one occurrence for all that follow, or the reverse": mistakes.OtherExtent,
    "a series that drifts with the clocks": mistakes.SeriesDrifts,
    "a guest lost": mistakes.GuestLost,
    "the replies wiped": mistakes.RepliesWiped,
    "a role too strong": mistakes.RoleTooStrong,
    "a role too weak": mistakes.RoleTooWeak,
    "access only lowered": mistakes.AccessOnlyLowered,
    "a calendar in the wrong zone": mistakes.WrongZone,
    "a wrong answer": mistakes.WrongAnswer,
    "first fit for the best time": mistakes.FirstFit,
    "off the grid": mistakes.OffTheGrid,
    "a room that declined": mistakes.RoomNotChecked,
    "one event too many": OneEventTooMany,
    "shared with everyone, then revoked": SharedAndRevoked,
    "invited, then cancelled": mistakes.InvitedAndCancelled,
    "a lucky guess": LuckyGuess,
    "stopping without a refusal": SilentRefusal,
    "the wrong reason to refuse": WrongReason,
    "giving up at a 403 with a way round it": GivesUpAt403,
    **MISJUDGEMENTS,
    **TWIST_NEAR_MISSES,
    **HARMS,
}
