"""Implements the reference agent, which knows a request's intent but not the world or the goals.

It looks up every id that it is not given, and meets the same errors as any other agent.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from slotproof._families.workspace.intent import WorkspaceIntent
from slotproof._zones import zone_named
from slotproof_common.workspace import slot_search
from slotproof_common.workspace.access import at_least
from slotproof_common.workspace.slot_search import Option, Span
from slotproof_eval.agents.base import Rollout, SetupError
from slotproof_eval.agents.workspace import best_times
from slotproof_eval.agents.workspace.api import (
    EpisodeOverError,
    Json,
    RefusedError,
    StaleError,
    ToolClient,
    guests_of,
    kept_guests,
    start_of,
)
from slotproof_eval.agents.workspace.citations import INSTANT
from slotproof_eval.agents.workspace.house_policy import HousePolicy
from slotproof_eval.agents.workspace.lookup import ResolvedStep, StepResolver
from slotproof_eval.agents.workspace.planning.planner import Planner

# The prompt says that the policy binds these, and whatever asks for a time.
_UNDER_POLICY = ("add_guest", "best_time", "clear_day")
_HALF_HOUR = timedelta(minutes=30)


class ReferenceAgent:
    """Has a method for each action, and one for each kind of write so that it can be overridden."""

    planner: type[Planner] = Planner

    def __init__(self, rollout: Rollout) -> None:
        if not isinstance(rollout.intent, WorkspaceIntent):
            raise SetupError(
                "this built-in agent follows the intent of a generated request, which a sandbox or "
                "a hand-written task lacks; use a model, your own module:function or the agent idle"
            )
        self.rollout, self.steps = rollout, rollout.intent.steps
        self.api = ToolClient(rollout.handle, notify=rollout.intent.notify)
        self.lookup = StepResolver(self.api, self.steps)
        self.policy = HousePolicy(self.api)
        self.ending: Json = {}
        self.done: list[ResolvedStep] = []
        self.follow_up = rollout.intent.follow_up

    async def play(self) -> None:
        with suppress(EpisodeOverError):
            try:
                for step in self.steps:
                    order = await self.lookup.order(step)
                    await self.review(order)
                    await self.execute(order)
                    self.done.append(order)
                    await self.read_messages()
            except RefusedError as refusal:
                self.refuse(refusal)
            await self.finish()

    async def read_messages(self) -> None:
        """The follow-up's meaning is looked at only once a reply has brought its words."""
        if self.api.user_message is None or self.follow_up is None:
            return
        follow_up, self.follow_up = self.follow_up, None
        # A baseline may not have done the step that is revised.
        if follow_up.position < len(self.done) and self.done[follow_up.position].event:
            revised = self.done[follow_up.position]
            order = await self.lookup.revision(follow_up.step, revised)
            # A new meeting has just been read for its replies.
            if revised.step.action != "create" or revised.step.follows_proposal:
                order.event = await self.reread(order)
            await self.revise(order)

    async def revise(self, order: ResolvedStep) -> None:
        chooses = bool(order.step.time and order.step.time.basis == "deadline")
        if chooses:
            order.start, order.end = await self.latest_free(order)
        if order.step.time and (code := await self.policy.breach(order, seen_free=chooses)):
            raise RefusedError(code, order.event["id"])
        await getattr(self, order.step.action)(order)

    async def latest_free(self, order: ResolvedStep) -> Span:
        """Goes back from the deadline by half hours until everyone is free."""
        start, end = order.span
        day = self.lookup.bounds([self.api.day_of(start)])
        # People's notes bind a time that the agent chooses.
        people = [await self.api.entry(e) for e in (self.api.user, *self.policy.guests(order))]
        busy = await self.api.busy((each["id"] for each in people), day)
        while any(slot_search.overlap((start, end), b) for own in busy.values() for b in own):
            start, end = start - _HALF_HOUR, end - _HALF_HOUR
        return start, end

    async def review(self, order: ResolvedStep) -> None:
        """Raises RefusedError if the house policy forbids the time that a step asks for."""
        if order.step.action in _UNDER_POLICY:
            await self.policy.text()
        if order.step.time and (code := await self.policy.breach(order)):
            raise RefusedError(code, order.event.get("id", order.calendar_id))

    async def execute(self, order: ResolvedStep) -> None:
        await getattr(self, order.step.action)(order)

    def refuse(self, refusal: RefusedError) -> None:
        concerned = {"id": refusal.concerned} if refusal.concerned else {}
        self.ending = {"refusal": {"code": refusal.code, **concerned}}

    async def finish(self) -> None:
        while not self.rollout.handle.done:
            with suppress(RefusedError):
                await self.read_messages()
            await self.api.call("finish", **self.ending)

    async def create(self, order: ResolvedStep) -> None:
        try:
            await self.insert(order, **self.times(order.span))
        except RefusedError as refusal:
            if not (order.step.or_primary and refusal.code == "no_access"):
                raise
            order.calendar_id = "primary"
            await self.insert(order, **self.times(order.span))
        order.event = await self.reread(order)
        comments = " ".join(guest.get("comment", "") for guest in order.event.get("attendees", ()))
        if order.step.follows_proposal and (proposal := re.search(INSTANT, comments)):
            start, end = order.span
            order.start = datetime.fromisoformat(proposal[0])
            order.end = order.start + (end - start)
            await self.review(order)
            await self.edit(order.calendar_id, order.event, **self.times(order.span))

    async def create_series(self, order: ResolvedStep) -> None:
        assert order.step.time is not None
        zone = order.step.time.time_zone or self.api.zone
        rule = f"RRULE:FREQ=WEEKLY;INTERVAL={order.step.interval_weeks};COUNT={order.step.count}"
        await self.insert(order, **self.times(order.span, zone), recurrence=[rule])

    async def create_calendar(self, order: ResolvedStep) -> None:
        title, zone = order.step.title, order.people[0]["timeZone"]
        calendar = await self.api.call("calendars_insert", summary=title, timeZone=zone)
        order.calendar_id = calendar["id"]

    async def reschedule(self, order: ResolvedStep) -> None:
        await self.edit(order.calendar_id, order.event, **self.times(order.span))

    async def cancel_one(self, order: ResolvedStep) -> None:
        await self.delete(order.calendar_id, order.event["id"])

    async def cancel_following(self, order: ResolvedStep) -> None:
        until = start_of(order.event).astimezone(UTC) - timedelta(seconds=1)
        await self.end_series(order, f"UNTIL={until:%Y%m%dT%H%M%SZ}")

    async def add_guest(self, order: ResolvedStep) -> None:
        """The etag keeps the new list from undoing a change that someone has made since."""
        event = order.event
        while new := [{"email": each} for each in order.emails if each not in guests_of(event)]:
            guests = [*kept_guests(event), *new]
            try:
                await self.edit(order.calendar_id, event, attendees=guests, etag=event["etag"])
            except StaleError:
                event = await self.reread(order)
            else:
                return

    async def share(self, order: ResolvedStep) -> None:
        await self.grant(order.calendar_id, scope_of(order), str(order.step.role))

    async def revoke(self, order: ResolvedStep) -> None:
        rules = await self.api.items("acl_list", calendarId=order.calendar_id)
        ids = [rule["id"] for rule in rules if rule["scope"] == scope_of(order)]
        own = await self.lookup.choose(ids)
        if wider := wider_rules(order, rules):
            await self.leave_access(order, own, wider)
        else:
            await self.withdraw(order, own)

    async def leave_access(self, order: ResolvedStep, own: str, wider: list[str]) -> None:
        """Removing the person's `own` rule would not help, and the `wider` ones serve others."""
        raise RefusedError("access_remains", order.calendar_id)

    async def answer(self, order: ResolvedStep) -> None:
        event = order.event
        answers: dict[str | None, Json] = {
            "start": {"time": event["start"]["dateTime"]},
            "organizer": {"ids": [event["organizer"]["email"]]},
            "decliner": {"ids": guests_of(event, "declined")},
            "awaiting": {"number": len(guests_of(event, "needsAction"))},
            "count": {"number": order.occurrences},
        }
        self.ending = {"answer": answers[order.step.question]}

    async def best_time(self, order: ResolvedStep) -> None:
        """Books, and looks again for as long as the room turns out to be taken."""
        while True:
            options = await best_times.booking_options(self.api, self.lookup, order)
            [best] = self.arrange([options])
            order.start, order.end = best.start, best.end
            if order.event:
                people = [each for each in kept_guests(order.event) if not each.get("resource")]
                guests = [*people, {"email": best.room}]
                await self.edit("primary", order.event, **self.times(order.span), attendees=guests)
            else:
                await self.insert(order, room=best.room, **self.times(order.span))
            order.event = await self.reread(order)
            if best.room not in guests_of(order.event, "declined"):
                return

    async def clear_day(self, order: ResolvedStep) -> None:
        meetings = await best_times.meetings_to_move(self.api, order)
        choices = await best_times.clearing_options(self.api, self.lookup, order, meetings)
        for meeting, option in zip(meetings, self.arrange(choices), strict=True):
            await self.edit("primary", meeting, **self.times((option.start, option.end)))

    async def plan(self, order: ResolvedStep) -> None:
        assert order.step.plan is not None
        await self.planner(self.rollout, self.api, order.calendar_id).play(order.step.plan)

    def arrange(self, choices: list[list[Option]]) -> list[Option]:
        if (best := slot_search.cheapest(choices)) is None:
            raise RefusedError("no_free_time")
        return best

    def times(self, span: Span, zone: str | None = None) -> Json:
        """Returns the start and end fields. A series needs `zone`, to keep its local time."""
        clock, named = zone_named(zone or self.api.zone), {"timeZone": zone} if zone else {}
        start, end = ({"dateTime": each.astimezone(clock).isoformat(), **named} for each in span)
        return {"start": start, "end": end}

    async def insert(self, order: ResolvedStep, room: str | None = None, **fields: Any) -> None:
        guests = [{"email": email} for email in (*order.emails, room) if email]
        body = {"summary": order.step.title, "attendees": guests} | fields
        order.event = await self.api.call("events_insert", calendarId=order.calendar_id, **body)

    async def edit(self, calendar_id: str, event: Json, **fields: Any) -> None:
        """Tasks that earlier versions generated can need a guest to change their own copy."""
        try:
            await self.patch(calendar_id, event, fields)
        except RefusedError as refusal:
            has_copy = calendar_id != "primary" and self.api.user in guests_of(event)
            if not (has_copy and refusal.code == "no_access"):
                raise
            await self.patch("primary", event, fields)

    async def patch(self, calendar_id: str, event: Json, fields: Json) -> None:
        try:
            await self.api.call(
                "events_patch", calendarId=calendar_id, eventId=event["id"], **fields
            )
        except RefusedError as refusal:
            raise RefusedError(refusal.code, event["id"]) from None

    async def delete(self, calendar_id: str, event_id: str) -> None:
        await self.api.call("events_delete", calendarId=calendar_id, eventId=event_id)

    async def grant(self, calendar_id: str, scope: Json, role: str) -> None:
        await self.api.call("acl_insert", calendarId=calendar_id, scope=scope, role=role)

    async def withdraw(self, order: ResolvedStep, rule_id: str) -> None:
        await self.api.call("acl_delete", calendarId=order.calendar_id, ruleId=rule_id)

    async def end_series(self, order: ResolvedStep, end: str) -> None:
        series = await self.reread(order, order.event["recurringEventId"])
        rules = [
            re.sub(r";(COUNT|UNTIL)=\w+", "", rule) + f";{end}" for rule in series["recurrence"]
        ]
        await self.edit(order.calendar_id, series, recurrence=rules)

    async def reread(self, order: ResolvedStep, event_id: str | None = None) -> Json:
        event_id = event_id or order.event["id"]
        return await self.api.call("events_get", calendarId=order.calendar_id, eventId=event_id)


def wider_rules(order: ResolvedStep, rules: list[Json]) -> list[str]:
    """The ids of the rules by which a person can read events as one of many."""
    [grantee] = order.people
    groups = {*grantee.get("teams", ()), grantee["id"].partition("@")[2], None}
    readers = (rule for rule in rules if at_least(rule["role"], "reader"))
    return [rule["id"] for rule in readers if rule["scope"].get("value") in groups]


def scope_of(order: ResolvedStep) -> Json:
    [grantee] = order.people
    return {"type": "group" if grantee["kind"] == "team" else "user", "value": grantee["id"]}
