"""Says when one person or room is free for a plan, and what a person pays for a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, timedelta
from typing import NamedTuple

from slotproof._families.workspace.events import Event, guest_of
from slotproof._families.workspace.negotiation import BusyStretch
from slotproof._families.workspace.plans import Plan
from slotproof._text import folded
from slotproof._zones import zone_named
from slotproof_common.workspace.access import sees_details
from slotproof_common.workspace.state import Workspace, blocks
from slotproof_oracle.families.workspace.end_state.clocks import (
    DAY,
    Span,
    is_within,
    on_day,
    zone_of,
)

HOUR = timedelta(hours=1)
_WEEK = timedelta(weeks=1)


class _Busy(NamedTuple):
    span: Span
    # With no price, it cannot be overlapped.
    per_hour: int | None


class Diary:
    """One calendar as the user can see it, without the meetings whose ids are in `moving`."""

    def __init__(
        self,
        email: str,
        plan: Plan,
        world: Workspace,
        moving: Collection[str],
        stretches: Sequence[BusyStretch],
    ) -> None:
        self._email, self._plan, self._world = email, plan, world
        self.zone = zone_of(email, world)
        person = world.base.people.get(email)
        self._working_hours = (plan.working_hours or person.working_hours) if person else ()
        rule = next((each for each in plan.people if each.email == email), None)
        self._meeting_hours = rule.meeting_hours if rule else ()
        self.daily_limit = rule.max_meetings_per_day if rule else None
        self._closures = [Span(c.start_time, c.end_time) for c in plan.closures if c.email == email]
        self._weeks = plan.repeat.weeks if plan.repeat else 1
        series_zone = plan.repeat.time_zone if plan.repeat else None
        self._clock = zone_named(series_zone) if series_zone else zone_of(world.world.user, world)
        period = Span(plan.start_time - DAY, plan.end_time + (self._weeks - 1) * _WEEK + 2 * DAY)
        self._by_day: defaultdict[int, list[_Busy]] = defaultdict(list)
        self._starts, self._ends = set(), set()
        for busy in self._negotiated(list(self._events(period, moving)), stretches):
            start, end = busy.span
            self._starts.add(start)
            self._ends.add(end)
            for day in _days(Span(max(start, period.start), min(end, period.end))):
                self._by_day[day].append(busy)

    def is_free(self, span: Span) -> bool:
        return (
            is_within(span, self._working_hours, self.zone)
            and is_within(span, self._meeting_hours, self.zone)
            and not any(map(span.overlaps, self._closures))
            and all(busy.per_hour is not None for busy in self._during(span))
        )

    def points(self, span: Span, preferred_date: date | None) -> float | None:
        """What they pay for a meeting at this time, or None if they cannot attend it."""
        if not self.is_free(span):
            return None
        costs, points = self._plan.costs, 0.0
        for week, step in self._steps(span):
            if week == 0 or self.is_free(step):
                per_hour = sum(busy.per_hour or 0 for busy in self._during(step))
            elif costs.missed_per_hour is not None:
                per_hour = costs.missed_per_hour
            else:
                return None
            points += per_hour * self._plan.step_minutes / 60
        day = span.start.astimezone(self.zone).date()
        if hours := costs.preferred_hours:
            preferred = on_day(hours.start, hours.end, day, self.zone)
            points += costs.early_per_hour * max(0, (preferred.start - span.start) / HOUR)
            points += costs.late_per_hour * max(0, (span.end - preferred.end) / HOUR)
        if preferred_date:
            points += costs.per_day * abs((day - preferred_date).days)
        if span.start in self._ends or span.end in self._starts:
            points += costs.back_to_back
        return points if self._email in self._world.base.people else 0.0

    def _steps(self, span: Span) -> Iterator[tuple[int, Span]]:
        """Each step that a meeting reaches into, in each week."""
        start, length = span.start, timedelta(minutes=self._plan.step_minutes)
        while start < span.end:
            yield 0, Span(start, start + length)
            for week in range(1, self._weeks):
                later = (start.astimezone(self._clock) + week * _WEEK).astimezone(UTC)
                yield week, Span(later, later + length)
            start += length

    def _during(self, span: Span) -> list[_Busy]:
        # Two events may be alike, and each is charged, so they are told apart by identity.
        near = {id(busy): busy for day in _days(span) for busy in self._by_day.get(day, ())}
        return [busy for busy in near.values() if busy.span.overlaps(span)]

    def _events(self, period: Span, moving: Collection[str]) -> Iterator[_Busy]:
        world, email = self._world, self._email
        if world.role(world.world.user, email) == "none":
            return
        is_room = email in world.base.rooms
        for each in world.occurrences(email, *period):
            takes_time = each.start < each.end and blocks(each.source, email, is_room)
            if takes_time and each.event_id not in moving:
                price = None if is_room else self._price(each.source)
                yield _Busy(Span(each.start, each.end), price)

    def _price(self, event: Event) -> int | None:
        costs, world = self._plan.costs, self._world
        copies = (event.calendar_id, *(guest.email for guest in event.guests if not guest.removed))
        is_readable = any(sees_details(world.role(world.world.user, c), event) for c in copies)
        if not is_readable or event.event_type == "outOfOffice":
            return None
        for each in costs.titled:
            if folded(each.summary) == folded(event.summary or ""):
                return each.per_hour
        if event.event_type == "focusTime":
            return costs.focus_time_per_hour
        guest = guest_of(event, self._email)
        if event.status == "tentative" or (guest and guest.response == "tentative"):
            return costs.tentative_per_hour
        return None

    def _negotiated(self, events: list[_Busy], stretches: Sequence[BusyStretch]) -> list[_Busy]:
        """A stretch that its owner would move takes the place of the unpriced time beneath it."""
        costs = self._plan.costs
        prices = {"easy": costs.easy_per_hour, "painful": costs.painful_per_hour}
        for stretch in stretches:
            if (price := prices.get(stretch.difficulty)) is None:
                continue
            freed = Span(stretch.start_time, stretch.end_time)
            kept = [_Busy(freed, price)]
            for busy in events:
                if busy.per_hour is None and busy.span.overlaps(freed):
                    rest = Span(busy.span.start, freed.start), Span(freed.end, busy.span.end)
                    kept += (_Busy(each, None) for each in rest if each.start < each.end)
                else:
                    kept.append(busy)
            events = kept
        return events


def _days(span: Span) -> range:
    return range(span.start.astimezone(UTC).toordinal(), span.end.astimezone(UTC).toordinal() + 1)
