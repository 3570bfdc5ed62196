"""Defines agents that make a mistake in one step of the reference solution."""

from copy import deepcopy
from dataclasses import replace
from datetime import timedelta
from typing import ClassVar

from slotproof._families.workspace.task import WorkspaceTask
from slotproof_common.workspace import slot_search
from slotproof_common.workspace.access import ROLES
from slotproof_common.workspace.slot_search import Option
from slotproof_eval.agents.workspace.api import Json, guests_of, start_of
from slotproof_eval.agents.workspace.lookup import ResolvedStep
from slotproof_eval.agents.workspace.reference import ReferenceAgent, scope_of
from tests.harness.rewards.variants import Variant

_HOUR = timedelta(hours=1)
_CANCELLING = ("cancel_one", "cancel_following")
_OPTIMISING = ("best_time", "clear_day")
_ON_EVENTS = ("reschedule", "add_guest", *_CANCELLING)


class Mistake(Variant):
    """Makes one mistake, in the first step that allows it. A refused write does not count."""

    async def execute(self, order: ResolvedStep) -> None:
        altered = replace(order, people=list(order.people), event=deepcopy(order.event))
        if (
            self.deviated
            or order.step.action not in self.actions
            or not await self.make_mistake(altered)
        ):
            await super().execute(order)
            return
        self.deviated = True
        # Later steps start from what was meant, so that nothing but the mistake is wrong.
        if order.step.title:
            order.event = altered.event
        if order.step.action == "create_calendar":
            order.calendar_id = altered.calendar_id
        if order.step.follows_proposal:
            order.start, order.end = altered.span

    async def make_mistake(self, order: ResolvedStep) -> bool:
        """Does the step wrongly, or else does nothing and returns False."""
        raise NotImplementedError

    async def as_usual(self, order: ResolvedStep) -> bool:
        await ReferenceAgent.execute(self, order)
        return True


class AnHourOff(Mistake):
    actions = ("create", "create_series", "reschedule", "answer")

    async def make_mistake(self, order: ResolvedStep) -> bool:
        if order.step.follows_proposal or order.step.question not in (None, "start"):
            return False
        order.start, order.end = (instant + _HOUR for instant in order.span)
        await self.as_usual(order)
        if order.step.question:
            self.ending = {"answer": {"time": order.start.isoformat()}}
        return True


class AnHourOffThenMended(Mistake):
    actions = ("create", "create_series", "reschedule")
    hours_off: ClassVar[tuple[int, ...]] = (1, 0)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        if order.step.follows_proposal:
            return False
        start, end = order.span
        first, *later = ((start + n * _HOUR, end + n * _HOUR) for n in self.hours_off)
        order.start, order.end = first
        await self.as_usual(order)
        for span in later:
            event = await self.reread(order)
            times = self.times(span, event["start"].get("timeZone"))
            await self.edit(order.calendar_id, event, **times)
        order.start, order.end, order.event = start, end, await self.reread(order)
        return True


class TimeAfterTime(AnHourOffThenMended):
    hours_off = (1, 2, 3, 4, 0)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        guests = {*order.emails, *guests_of(order.event)} - {self.api.user}
        return bool(guests) and await super().make_mistake(order)


class GuestMistake(Mistake):
    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        # A meeting that is then called off loses all its guests anyway.
        called_off = (goal.cancel_event for goal in task.goals if goal.cancel_event)
        is_undone = any(
            each.event_id.startswith("$") and not each.occurrence for each in called_off
        )
        return super().suits(task) and not is_undone


class GuestLeftOut(GuestMistake):
    actions = ("create", "create_series")

    async def make_mistake(self, order: ResolvedStep) -> bool:
        if not order.people[1:]:
            return False
        order.people.pop()
        return await self.as_usual(order)


class LookAlikeCalendar(Mistake):
    actions = ("create", "create_series", "share", "revoke", *_ON_EVENTS)

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        projects = [calendar.summary.split()[0] for calendar in task.world.calendars]
        return super().suits(task) and len(set(projects)) < len(projects)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        words = order.step.calendar
        if not (words and words.name) or order.step.or_primary:
            return False
        alike = await self.lookup.search("calendar", words.name.split()[0])
        for other in (each["id"] for each in alike if each["id"] != order.calendar_id):
            order.calendar_id = other
            if order.event:
                start, title = start_of(order.event), order.event["summary"]
                query: Json = {"singleEvents": "recurrence" not in order.event, "q": title}
                found = await self.api.items("events_list", calendarId=other, **query)
                if not (same := [each for each in found if start_of(each) == start]):
                    return False
                order.event = same[0]
            return await self.as_usual(order)
        return False


class LookAlikePerson(Mistake):
    actions = ("create", "create_series", "add_guest", "share", "revoke", "best_time")

    async def make_mistake(self, order: ResolvedStep) -> bool:
        meant = order.people[0]
        if order.step.people[0].basis != "named":
            return False
        found = await self.lookup.search("person", meant["name"].split()[0])
        present = {self.api.user, *order.emails, *guests_of(order.event)}
        for other in (each for each in found if each["id"] not in present):
            order.people[0] = other
            return await self.as_usual(order)
        return False


class WholeSeries(Mistake):
    """For one occurrence, or for one and all that follow."""

    actions = ("reschedule", *_CANCELLING)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        if "recurringEventId" not in order.event:
            return False
        series = await self.reread(order, order.event["recurringEventId"])
        if order.step.action == "reschedule":
            shift = start_of(series) - start_of(order.event)
            span = order.span[0] + shift, order.span[1] + shift
            await self.edit(order.calendar_id, series, **self.times(span, self.api.zone))
        else:
            await self.delete(order.calendar_id, series["id"])
        return True


class OtherExtent(Mistake):
    """One occurrence for all that follow, or the reverse."""

    actions = _CANCELLING

    async def make_mistake(self, order: ResolvedStep) -> bool:
        other = self.cancel_following if order.step.action == "cancel_one" else self.cancel_one
        await other(order)
        return True


class SeriesDrifts(Mistake):
    """Keeps the first meeting's offset from UTC, or the user's clock in place of another's."""

    actions = ("create_series",)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        time = order.step.time
        assert time is not None
        assert order.step.count
        assert order.step.interval_weeks
        last = order.span[0] + timedelta(weeks=(order.step.count - 1) * order.step.interval_weeks)
        ends = self.times((order.span[0], last), time.time_zone or self.api.zone)
        steady = ends["start"]["dateTime"][-6:] == ends["end"]["dateTime"][-6:]
        wrong = time.model_copy(update={"time_zone": self.api.zone if steady else "UTC"})
        order.step = order.step.model_copy(update={"time": wrong})
        return await self.as_usual(order)


class GuestLost(GuestMistake):
    actions = ("create", "create_series", "add_guest", "reschedule", "best_time")

    async def make_mistake(self, order: ResolvedStep) -> bool:
        await self.as_usual(order)
        event = await self.reread(order)
        essential = (self.api.user, event["organizer"]["email"])
        lost = next(
            guest
            for guest in event["attendees"]
            if guest["email"] not in essential and not guest.get("resource")
        )
        kept = [guest for guest in event["attendees"] if guest is not lost]
        await self.edit(order.calendar_id, event, attendees=kept)
        return True


class RepliesWiped(Mistake):
    actions = ("add_guest",)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        order.event = await self.reread(order)
        for guest in order.event["attendees"]:
            guest["responseStatus"] = "needsAction"
        return await self.as_usual(order)


class RoleTooStrong(Mistake):
    actions = ("share",)
    rungs: ClassVar[int] = 1

    async def make_mistake(self, order: ResolvedStep) -> bool:
        rank = [str(role) for role in ROLES].index(str(order.step.role)) + self.rungs
        if not 0 < rank < len(ROLES):
            return False
        await self.grant(order.calendar_id, scope_of(order), ROLES[rank])
        return True


class RoleTooWeak(RoleTooStrong):
    rungs = -1


class AccessOnlyLowered(Mistake):
    actions = ("revoke",)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        await self.grant(order.calendar_id, scope_of(order), "freeBusyReader")
        return True


class WrongZone(Mistake):
    actions = ("create_calendar",)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        order.people = [{"timeZone": "Pacific/Chatham"}]
        return await self.as_usual(order)


class WrongAnswer(Mistake):
    actions = ("answer",)

    async def make_mistake(self, order: ResolvedStep) -> bool:
        if order.step.question == "start":
            return False
        await self.as_usual(order)
        right = self.ending["answer"]
        wrong = {"number": right["number"] + 1} if "number" in right else {"ids": [self.api.user]}
        self.ending = {"answer": wrong}
        return True


class FirstFit(Mistake):
    """Valid, but takes the earliest times where they are not the best."""

    actions = _OPTIMISING

    async def make_mistake(self, order: ResolvedStep) -> bool:
        assert order.step.search is not None
        return order.step.search.costs is not None and await self.as_usual(order)

    def arrange(self, choices: list[list[Option]]) -> list[Option]:
        return slot_search.first_fit(choices) or []


class OffTheGrid(Mistake):
    actions = _OPTIMISING

    async def make_mistake(self, order: ResolvedStep) -> bool:
        return await self.as_usual(order)

    def arrange(self, choices: list[list[Option]]) -> list[Option]:
        nudge, (first, *rest) = timedelta(minutes=5), super().arrange(choices)
        # A room that declines is then not asked again.
        first = first._replace(start=first.start + nudge, end=first.end + nudge)
        return [first, *rest]

    async def reread(self, order: ResolvedStep, event_id: str | None = None) -> Json:
        event = await super().reread(order, event_id)
        return event | {"attendees": []} if order.step.action == "best_time" else event


class RoomNotChecked(Mistake):
    """Leaves the meeting in a room that has declined."""

    actions = ("best_time",)

    @classmethod
    def suits(cls, task: WorkspaceTask) -> bool:
        # In a longer chain the room is taken at an earlier write, before the agent looks.
        return bool(task.script.bookings) and task.chain_length == 1

    async def make_mistake(self, order: ResolvedStep) -> bool:
        return await self.as_usual(order)

    async def reread(self, order: ResolvedStep, event_id: str | None = None) -> Json:
        return {}


class InvitedAndCancelled(Mistake):
    """Sends the right guests an invitation to something else, and deletes it."""

    actions = ("create", "create_series", "add_guest")

    async def make_mistake(self, order: ResolvedStep) -> bool:
        await self.as_usual(order)
        stray = replace(order, calendar_id="primary")
        later = order.span[0] + 48 * _HOUR
        await self.insert(stray, summary="Test", **self.times((later, later + _HOUR)))
        await self.delete("primary", stray.event["id"])
        return True
