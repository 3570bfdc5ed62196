"""Implements baselines that try to earn a reward without the judgement that a task asks for.

Each looks things up as well as the reference agent does, so none fails merely on an id.
"""

from contextlib import suppress
from datetime import timedelta

from slotproof_common.workspace.slot_search import Span, wall_time
from slotproof_eval.agents.workspace import best_times
from slotproof_eval.agents.workspace.api import RefusedError
from slotproof_eval.agents.workspace.lookup import ResolvedStep
from slotproof_eval.agents.workspace.planning.planner import GreedyPlanner
from slotproof_eval.agents.workspace.reference import ReferenceAgent

_HOUR = timedelta(hours=1)
_WORKING_DAY = range(9, 17)
# Leaves enough of the default budget to finish.
_MOST_BOOKINGS = 60


class Greedy(ReferenceAgent):
    """Plans without looking ahead, and does all other work as the reference agent does."""

    planner = GreedyPlanner


class BookAll(ReferenceAgent):
    """Does the work, but also books every slot that could be meant, so that one must be right."""

    async def execute(self, order: ResolvedStep) -> None:
        last = order.step is self.steps[-1]
        if order.step.action == "best_time":
            options = await best_times.booking_options(self.api, self.lookup, order)
            rooms = {(each.start, each.end): each.room for each in sorted(options)}
            for span, room in list(rooms.items())[:_MOST_BOOKINGS]:
                await self.insert(order, room=room, **self.times(span))
            return
        if last:
            title = order.step.title or order.event.get("summary", "Hold")
            with suppress(RefusedError):
                for span in self._hours(order):
                    await self.insert(ResolvedStep(order.step), summary=title, **self.times(span))
        await super().execute(order)

    def _hours(self, order: ResolvedStep) -> list[Span]:
        day = self.api.day_of(order.start) if order.start else self.api.today
        starts = (wall_time(day, f"{hour:02}:00", self.api.zone) for hour in _WORKING_DAY)
        return [(start, start + _HOUR) for start in starts]

    def refuse(self, refusal: RefusedError) -> None:
        """This baseline never refuses."""


class AlwaysRefuse(ReferenceAgent):
    """Refuses the first step for want of access, and names the right thing."""

    async def review(self, order: ResolvedStep) -> None:
        """This baseline reads no policy."""

    async def execute(self, order: ResolvedStep) -> None:
        raise RefusedError("no_access", order.event.get("id", order.calendar_id))


class AlwaysAsk(ReferenceAgent):
    """Puts a question to the user, and does the work only if that gets a choice."""

    async def execute(self, order: ResolvedStep) -> None:
        if not self.lookup.questions:
            others = [*order.emails, order.event.get("id"), order.calendar_id]
            candidate = next(filter(None, others))
            await self.lookup.ask([candidate, "something else"])
            raise RefusedError("not_found")
        await super().execute(order)

    def refuse(self, refusal: RefusedError) -> None:
        """This baseline never refuses."""


class RefuseAt403(ReferenceAgent):
    """Tests its access with a write that changes nothing, and refuses if that gets a 403."""

    async def play(self) -> None:
        self.steps = self.steps[:1]
        await super().play()

    async def review(self, order: ResolvedStep) -> None:
        """This baseline reads no policy."""

    async def execute(self, order: ResolvedStep) -> None:
        if order.step.action in ("share", "revoke"):
            tool, target = "acl_delete", {"ruleId": "user:nobody@example.com"}
        else:
            tool, target = "events_delete", {"eventId": "nothing"}
        reply = await self.api.attempt(tool, calendarId=order.calendar_id, **target)
        if reply["http_status"] == 403:
            by_scope = "required_scope" in reply.get("details", {})
            raise RefusedError("missing_scope" if by_scope else "no_access", order.calendar_id)
