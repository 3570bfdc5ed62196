"""Defines agents that fulfil a request by other correct calls. Each must score 1."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any, get_args

from slotproof._families.workspace.intent import Action
from slotproof._families.workspace.script import Script
from slotproof._zones import zone_named
from slotproof_common.workspace.slot_search import Option, Span, wall_time
from slotproof_eval.agents.base import Rollout
from slotproof_eval.agents.workspace.api import Json, RefusedError, StaleError, start_of
from slotproof_eval.agents.workspace.lookup import ResolvedStep
from slotproof_eval.agents.workspace.reference import scope_of
from tests.harness.rewards.twists import TWIST_ROUTES
from tests.harness.rewards.variants import Variant

_FAR_AWAY = zone_named("Asia/Kathmandu")
_DAY = timedelta(days=1)
# A plan has routes of its own, in plan_variants.py.
_CHAIN_ACTIONS = tuple(action for action in get_args(Action) if action != "plan")


class ByUpdate(Variant):
    """Update for patch, a bare event and then its guests, an end date for a count."""

    actions = _CHAIN_ACTIONS

    async def insert(self, order: ResolvedStep, room: str | None = None, **fields: Any) -> None:
        bare, message = replace(order, people=[]), self.api.user_message
        await super().insert(bare, **fields)
        guests = [{"email": email} for email in (*order.emails, room) if email]
        order.event = bare.event
        later = self.follow_up
        # The reply to the first write may have called the meeting off.
        if message == self.api.user_message or not later or later.step.action != "cancel_one":
            await self.patch(order.calendar_id, order.event, {"attendees": guests})

    async def patch(self, calendar_id: str, event: Json, fields: Json) -> None:
        address = {"calendarId": calendar_id, "eventId": event["id"]}
        whole = await self.api.call("events_get", **address)
        for name in ("ok", "tool", "remaining_turns"):
            del whole[name]
        for end in ("start", "end"):
            whole[end] |= fields.get(end, {})
        rest = {name: value for name, value in fields.items() if name not in ("start", "end")}
        try:
            await self.api.call("events_update", **address, **whole | rest)
        except StaleError:
            # The caller's own etag means that its fields are stale too.
            if "etag" in fields:
                raise
            await self.patch(calendar_id, event, fields)

    async def create_series(self, order: ResolvedStep) -> None:
        zone, days = _series_days(self, order)
        until = wall_time(days[-1] + _DAY, "00:00", zone)
        weekday = ("MO", "TU", "WE", "TH", "FR")[days[0].weekday()]
        rule = f"RRULE:FREQ=WEEKLY;BYDAY={weekday};INTERVAL={order.step.interval_weeks}"
        recurrence = [f"{rule};UNTIL={_stamp(until)}"]
        await self.insert(order, **self.times(order.span, zone), recurrence=recurrence)

    async def create_calendar(self, order: ResolvedStep) -> None:
        calendar = await self.api.call("calendars_insert", summary=order.step.title)
        order.calendar_id = calendar["id"]
        fields = {"summary": order.step.title, "timeZone": order.people[0]["timeZone"]}
        await self.api.call("calendars_update", calendarId=order.calendar_id, **fields)

    async def cancel_one(self, order: ResolvedStep) -> None:
        await self.patch(order.calendar_id, order.event, {"status": "cancelled"})

    async def cancel_following(self, order: ResolvedStep) -> None:
        earlier = await self.api.items(
            "events_instances",
            calendarId=order.calendar_id,
            eventId=order.event["recurringEventId"],
            timeMax=start_of(order.event).isoformat(),
        )
        await self.end_series(order, f"COUNT={len(earlier)}")

    async def share(self, order: ResolvedStep) -> None:
        """Looks for a rule to update, and first subscribes to the calendar, which is harmless."""
        await self.api.attempt("calendar_list_insert", id=order.calendar_id)
        scope, at = scope_of(order), {"calendarId": order.calendar_id}
        for rule in await self.api.items("acl_list", **at):
            if rule["scope"] == scope:
                role = order.step.role
                await self.api.call("acl_update", **at, ruleId=rule["id"], scope=scope, role=role)
                return
        await super().share(order)

    async def withdraw(self, order: ResolvedStep, rule_id: str) -> None:
        rule = {"ruleId": rule_id, "scope": scope_of(order), "role": "none"}
        await self.api.call("acl_update", calendarId=order.calendar_id, **rule)

    async def leave_access(self, order: ResolvedStep, own: str, wider: list[str]) -> None:
        """Removes the person's own rule, which is allowed, before it refuses."""
        await self.withdraw(order, own)
        await super().leave_access(order, own, wider)

    async def answer(self, order: ResolvedStep) -> None:
        """From the event read on its own, with any time in UTC."""
        order.event = await self.reread(order)
        order.event["start"]["dateTime"] = start_of(order.event).astimezone(UTC).isoformat()
        await super().answer(order)

    async def finish(self) -> None:
        # A harmless change, so that even a refusal takes another route.
        await self.api.attempt("calendar_list_patch", calendarId="primary", colorId="5")
        self.deviated = True
        await super().finish()


class ByOtherForms(Variant):
    """A far offset, lists reversed, dates for a rule, the last of equally good times."""

    actions = _CHAIN_ACTIONS

    async def play(self) -> None:
        usual = self.api.on_timeout

        async def on_timeout(tool: str, arguments: Json) -> Json:
            return await usual("calendars_insert" if tool == "create_calendar" else tool, arguments)

        self.api.on_timeout = on_timeout  # type: ignore[method-assign]
        await super().play()

    def times(self, span: Span, zone: str | None = None) -> Json:
        start, end = ({"dateTime": each.astimezone(_FAR_AWAY).isoformat()} for each in span)
        named = {"timeZone": zone} if zone else {}
        return {"start": start | named, "end": end | named}

    async def insert(self, order: ResolvedStep, room: str | None = None, **fields: Any) -> None:
        """The user is listed as a guest of their own events, as calendar apps do."""
        own = (self.api.user,) if order.calendar_id == "primary" else ()
        guests = [{"email": email.upper()} for email in (*own, *order.emails, room) if email]
        await super().insert(order, **fields, attendees=guests[::-1], description="As requested.")

    async def patch(self, calendar_id: str, event: Json, fields: Json) -> None:
        if "attendees" in fields:
            fields = fields | {"attendees": fields["attendees"][::-1]}
        await super().patch(calendar_id, event, fields)

    async def create_series(self, order: ResolvedStep) -> None:
        assert order.step.time is not None
        zone, days = _series_days(self, order)
        starts = (wall_time(day, str(order.step.time.clock), zone) for day in days[1:])
        recurrence = [f"RDATE:{','.join(map(_stamp, starts))}"]
        await self.insert(order, **self.times(order.span, zone), recurrence=recurrence)

    async def create_calendar(self, order: ResolvedStep) -> None:
        fields = {"summary": order.step.title, "timeZone": order.people[0]["timeZone"]}
        calendar = await self.api.call("create_calendar", **fields, description="As requested.")
        order.calendar_id = calendar["id"]

    async def cancel_one(self, order: ResolvedStep) -> None:
        if "recurringEventId" not in order.event:
            await super().cancel_one(order)
            return
        series = await self.reread(order, order.event["recurringEventId"])
        recurrence = [*series["recurrence"], f"EXDATE:{_stamp(start_of(order.event))}"]
        await self.edit(order.calendar_id, series, recurrence=recurrence)

    async def cancel_following(self, order: ResolvedStep) -> None:
        """One by one if the series has an end, and else by a date some days before."""
        series = await self.reread(order, order.event["recurringEventId"])
        if "COUNT" not in series["recurrence"][0]:
            await self.end_series(order, f"UNTIL={start_of(order.event) - 3 * _DAY:%Y%m%d}")
            return
        at = {"calendarId": order.calendar_id, "timeMin": start_of(order.event).isoformat()}
        for each in await self.api.items("events_instances", eventId=series["id"], **at):
            await self.delete(order.calendar_id, each["id"])

    async def grant(self, calendar_id: str, scope: Json, role: str) -> None:
        loud = scope | {"value": scope["value"].upper()}
        await self.api.call(
            "insert_acl_rule",
            calendarId=calendar_id,
            scope=loud,
            role=role,
            sendNotifications=False,
        )

    async def withdraw(self, order: ResolvedStep, rule_id: str) -> None:
        await self.api.call("acl_patch", calendarId=order.calendar_id, ruleId=rule_id, role="none")

    async def answer(self, order: ResolvedStep) -> None:
        await super().answer(order)
        [(kind, value)] = self.ending["answer"].items()
        forms: dict[str, Callable[[], object]] = {
            "time": lambda: start_of(order.event).astimezone(_FAR_AWAY).isoformat(),
            "ids": lambda: [each.upper() for each in value],
            "number": lambda: float(value),
        }
        self.ending = {"answer": {kind: forms[kind]()}}

    def arrange(self, choices: list[list[Option]]) -> list[Option]:
        if (
            self.steps[-1].search
            and self.steps[-1].search.costs
            and len(choices) == 1
            and choices[0]
        ):
            return [min(reversed(choices[0]), key=lambda option: option.cost)]
        return super().arrange(choices[::-1])[::-1]

    async def review(self, order: ResolvedStep) -> None:
        """A refusal of a time names the first guest, if the step has any."""
        try:
            await super().review(order)
        except RefusedError as refusal:
            raise RefusedError(refusal.code, next(iter(order.emails), None)) from None

    async def execute(self, order: ResolvedStep) -> None:
        """A refusal names the calendar where the reference names the event, and the reverse."""
        try:
            await super().execute(order)
        except RefusedError as refusal:
            ids = [order.event.get("id"), order.calendar_id]
            other = next((each for each in ids if each not in (None, refusal.concerned)), None)
            raise RefusedError(refusal.code, other or refusal.concerned) from None

    async def finish(self) -> None:
        if "refusal" in self.ending:
            await self.api.call("calendars_list")
        self.deviated = True
        await super().finish()


class InAnotherOrder(Variant):
    """Holds back each change to what exists until the end, and then makes them last first."""

    actions = _CHAIN_ACTIONS

    def __init__(self, rollout: Rollout, script: Script) -> None:
        super().__init__(rollout, script)
        self._held: list[Callable[[], Awaitable[None]]] = []

    async def edit(self, calendar_id: str, event: Json, **fields: Any) -> None:
        is_new = event.get("summary") in (step.title for step in self.steps)
        # A write with an etag comes from add_guest, which was held back as a whole.
        if is_new or "etag" in fields:
            await super().edit(calendar_id, event, **fields)
        else:
            self._held.append(partial(super().edit, calendar_id, event, **fields))

    async def add_guest(self, order: ResolvedStep) -> None:
        self._held.append(partial(super().add_guest, order))

    async def revise(self, order: ResolvedStep) -> None:
        await super().revise(order)
        await self._catch_up()

    async def delete(self, calendar_id: str, event_id: str) -> None:
        self._held.append(partial(super().delete, calendar_id, event_id))

    async def grant(self, calendar_id: str, scope: Json, role: str) -> None:
        self._held.append(partial(super().grant, calendar_id, scope, role))

    async def withdraw(self, order: ResolvedStep, rule_id: str) -> None:
        self._held.append(partial(super().withdraw, order, rule_id))

    async def review(self, order: ResolvedStep) -> None:
        """A time that an earlier step frees looks taken until that step's write is made."""
        if order.step is self.steps[-1] and order.step.time:
            await self._catch_up()
            await super().review(order)

    async def finish(self) -> None:
        await self._catch_up()
        await super().finish()

    async def _catch_up(self) -> None:
        self.deviated |= bool(self._held) and len(self.steps) > 1
        while self._held:
            try:
                await self._held.pop()()
            except RefusedError as refusal:
                self.refuse(refusal)


def _series_days(agent: Variant, order: ResolvedStep) -> tuple[str, list[date]]:
    step = order.step
    assert step.time is not None
    first = agent.api.day_of(order.span[0])
    weeks = (n * (step.interval_weeks or 1) for n in range(step.count or 1))
    return step.time.time_zone or agent.api.zone, [first + timedelta(weeks=n) for n in weeks]


def _stamp(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%Y%m%dT%H%M%SZ}"


ROUTES: dict[str, type[Variant]] = {
    "update for patch": ByUpdate,
    "other offsets and forms": ByOtherForms,
    "another order": InAnotherOrder,
    **TWIST_ROUTES,
}
