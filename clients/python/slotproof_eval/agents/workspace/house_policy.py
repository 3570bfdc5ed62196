"""Reads the meeting policy through the tools, and checks a requested time against it."""

import re
from datetime import timedelta

from slotproof._families.workspace.answers import RefusalCode
from slotproof._zones import zone_named
from slotproof_common.workspace.slot_search import Span, overlap, wall_time
from slotproof_eval.agents.workspace.api import ToolClient, guests_of
from slotproof_eval.agents.workspace.lookup import ResolvedStep

_NO_CLASH = re.compile(r"Never book .* is busy")
_NO_NIGHT = re.compile(r"Never book .* between (\d\d:\d\d) and (\d\d:\d\d)")


class HousePolicy:
    """A rule that the policy does not state forbids nothing."""

    def __init__(self, api: ToolClient) -> None:
        self._api = api
        self._text: str | None = None

    async def text(self) -> str:
        if self._text is None:
            notes = (await self._api.call("policy_get"))["notes"]
            self._text = "\n".join(note["text"] for note in notes)
        return self._text

    async def breach(self, order: ResolvedStep, *, seen_free: bool = False) -> RefusalCode | None:
        text, guests, spans = await self.text(), self.guests(order), self._spans(order)
        may_clash = _NO_CLASH.search(text) and not seen_free
        if may_clash and await self.is_busy([self._api.user, *guests], spans):
            return "clash"
        if night := _NO_NIGHT.search(text):
            for email in guests:
                zone = (await self._api.entry(email))["timeZone"]
                if any(_is_at_night(span, zone, night[1], night[2]) for span in spans):
                    return "outside_hours"
        return None

    def guests(self, order: ResolvedStep) -> list[str]:
        """Those besides the user whose time counts."""
        declined = guests_of(order.event, "declined")
        guests = [*order.emails, *(e for e in guests_of(order.event) if e not in declined)]
        return [each for each in dict.fromkeys(guests) if each != self._api.user]

    async def is_busy(self, people: list[str], spans: list[Span]) -> bool:
        busy = await self._api.busy(people, (spans[0][0], spans[-1][1]))
        return any(overlap(a, b) for taken in busy.values() for a in taken for b in spans)

    def _spans(self, order: ResolvedStep) -> list[Span]:
        """The time that the step asks for, or each of a new series'."""
        step, (start, end) = order.step, order.span
        assert step.time is not None
        local = start.astimezone(zone_named(step.time.time_zone or self._api.zone))
        weeks = (n * (step.interval_weeks or 0) for n in range(step.count or 1))
        return [(each := local + timedelta(weeks=n), each + (end - start)) for n in weeks]


def _is_at_night(span: Span, zone: str, dusk: str, dawn: str) -> bool:
    day = span[0].astimezone(zone_named(zone)).date()
    return span[0] < wall_time(day, dawn, zone) or wall_time(day, dusk, zone) < span[1]
