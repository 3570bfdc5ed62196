"""Reads what each calendar means for a plan: the times that are ruled out, and those with a price.

It holds what the user can see once the earlier goals are met, without the plan's own meetings.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import NamedTuple

from slotproof._families.agenda.task import Person, WorkingHours
from slotproof._families.workspace.events import Event, Guest, guest_of
from slotproof._families.workspace.negotiation import stretches_of
from slotproof._families.workspace.plans import Plan
from slotproof._families.workspace.script import Script
from slotproof._text import folded, quoted
from slotproof._zones import zone_named
from slotproof_common.local_hours import DAY, Period, at_work
from slotproof_common.workspace.access import sees_details
from slotproof_common.workspace.snapshot import calendars_showing
from slotproof_common.workspace.state import Workspace, blocks, is_gone
from slotproof_oracle.families.workspace.scorer.occurrences import Details, details_of, root_of

_WEEK = timedelta(weeks=1)


class Price(NamedTuple):
    per_hour: int
    # What it is paid for, such as "focus time".
    reason: str


class Entry(NamedTuple):
    """A stretch of a calendar. With no price, no meeting may overlap it."""

    start: datetime
    end: datetime
    price: Price | None = None


class Timetable(NamedTuple):
    """One person's time, on the plan's grid. Steps are numbered from 0."""

    # The events, as they lie.
    events: list[Entry]
    # Times that a rule of the plan, or a later week, rules out. They are not events.
    ruled_out: list[Period]
    # What a meeting pays for each step that it reaches into, with the week that charges it.
    prices: dict[int, list[tuple[Price, int]]]


class PlanCalendars:
    """`world` is the state that the earlier goals leave, and `moving` holds meetings' ids."""

    def __init__(
        self, plan: Plan, world: Workspace, script: Script, moving: Collection[str]
    ) -> None:
        self._plan, self._world, self._moving = plan, world, moving
        self._user = world.world.user
        self._negotiation = script.negotiation
        self._bookings = {each.event.event_id for each in script.bookings}
        self._rules = {rule.email: rule for rule in plan.people}
        self._titled = {folded(each.summary): each for each in plan.costs.titled}
        self._role = cache(lambda calendar_id: self._world.role(self._user, calendar_id))
        self._weeks = plan.repeat.weeks if plan.repeat else 1
        self.step = timedelta(minutes=plan.step_minutes)
        self._period = plan.start_time - DAY, plan.end_time + (self._weeks - 1) * _WEEK + DAY

    def is_visible(self, calendar_id: str) -> bool:
        return self._role(calendar_id) != "none"

    def zone(self, email: str) -> str:
        """An outsider's zone is not known, so the user's stands for it."""
        if person := self._world.base.people.get(email):
            return person.time_zone or self._world.world.time_zone
        return self.zone(self._user)

    def working_hours(self, email: str) -> tuple[WorkingHours, ...]:
        person = self._world.base.people.get(email)
        return (self._plan.working_hours or person.working_hours) if person else ()

    def taken(self, room_id: str) -> list[Period]:
        events = ((each.start, each.end) for each in self._events(room_id))
        return sorted((*events, *self._closures(room_id)))

    def timetable(self, email: str) -> Timetable:
        events, rule = self._with_answers(email), self._rules.get(email)
        ruled_out = self._closures(email)
        ruled_out += self._outside(email, rule.meeting_hours) if rule else ()
        priced = [each for each in events if each.price]
        prices: dict[int, list[tuple[Price, int]]] = {}
        absences = [(each.start, each.end) for each in events if not each.price] + ruled_out
        absences += self._outside(email, self.working_hours(email)) if self._weeks > 1 else ()
        missed_price, impossible = self._plan.costs.missed_per_hour, set[int]()
        for week, grid in enumerate(self._grids):
            missed = {n for each in absences for n in grid.steps_in(*each)} if week else set()
            if missed_price is None:
                impossible |= missed
            else:
                for n in missed:
                    prices.setdefault(n, []).append((Price(missed_price, "being absent"), week))
            for start, end, price in priced:
                for n in grid.steps_in(start, end):
                    if price and n not in missed:
                        prices.setdefault(n, []).append((price, week))
        last = self._plan.end_time
        ruled_out = [each for each in ruled_out if each[0] < last]
        ruled_out += map(self.period_of, sorted(impossible))
        return Timetable([each for each in events if each.start <= last], ruled_out, prices)

    def needing_consent(self, email: str, period: Period) -> list[Period]:
        """A person's busy times in a period that have no price of their own, in order and apart.

        A scripted booking is left out, since the agent could not foresee it.
        """
        if not self.is_visible(email):
            return []
        entries = self._stored(email, period, self._bookings)
        free = uncovered(period, ((each.start, each.end) for each in entries if not each.price))
        return list(uncovered(period, free))

    def period_of(self, step: int) -> Period:
        start = self._plan.start_time + step * self.step
        return start, start + self.step

    def steps_in(self, start: datetime, end: datetime) -> list[int]:
        return self._grids[0].steps_in(start, end)

    @cached_property
    def _grids(self) -> list["_Grid"]:
        """The steps in each week. A series keeps its wall clock, so a clock change shifts them."""
        plan = self._plan
        count = -((plan.start_time - plan.end_time) // self.step)
        starts = [plan.start_time + n * self.step for n in range(count)]
        grids = [_Grid(starts, self.step)]
        zone = zone_named((plan.repeat and plan.repeat.time_zone) or self.zone(self._user))
        for week in range(1, self._weeks):
            shifted = ((each.astimezone(zone) + week * _WEEK).astimezone(UTC) for each in starts)
            grids.append(_Grid(shifted, self.step))
        return grids

    def _closures(self, email: str) -> list[Period]:
        closures = self._plan.closures
        return [(c.start_time, c.end_time) for c in closures if c.email == email]

    def _outside(self, email: str, hours: tuple[WorkingHours, ...]) -> list[Period]:
        person = Person.model_construct(
            person_id=email, time_zone=self.zone(email), working_hours=hours
        )
        first, last = self._period
        edges = [first, *(edge for shift in at_work(person, self._period) for edge in shift), last]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]

    def _with_answers(self, email: str) -> list[Entry]:
        """A stretch that its owner would move has its price, in place of the events beneath it."""
        costs, events = self._plan.costs, self._events(email)
        per_hour = {"easy": costs.easy_per_hour, "painful": costs.painful_per_hour}
        movable = [
            Entry(each.start_time, each.end_time, Price(points, f"time that is {how} to move"))
            for each in stretches_of(self._negotiation, email)
            if (points := per_hour.get(how := each.difficulty)) is not None
        ]
        if not movable:
            return events
        periods = [(each.start, each.end) for each in movable]
        firm = ((each.start, each.end) for each in events if not each.price)
        rest = (Entry(*piece) for period in firm for piece in uncovered(period, periods))
        found = [*movable, *rest, *(each for each in events if each.price)]
        return sorted(found, key=lambda each: (each.start, each.end))

    def _events(self, calendar_id: str) -> list[Entry]:
        """A calendar that the user cannot see sets no limit."""
        if not self.is_visible(calendar_id):
            return []
        found = self._stored(calendar_id, self._period)
        return sorted(found, key=lambda each: (each.start, each.end))

    def _stored(
        self, calendar_id: str, period: Period, ignored: Collection[str] = ()
    ) -> Iterator[Entry]:
        is_room, prices = calendar_id in self._world.base.rooms, dict[str, Price | None]()
        for each in self._world.occurrences(calendar_id, *period):
            start, end, event, _ = each
            is_left_out = each.event_id in self._moving or root_of(event) in ignored
            if start == end or is_left_out or not blocks(event, calendar_id, is_room):
                continue
            if event.event_id not in prices and self._is_readable(event):
                details = details_of(event, self._world)
                prices[event.event_id] = self._price(details, guest_of(event, calendar_id))
            yield Entry(start, end, prices.get(event.event_id))

    def _is_readable(self, event: Event) -> bool:
        showing = (each for each in calendars_showing(event) if not is_gone(event, each))
        return any(sees_details(self._role(each), event) for each in showing)

    def _price(self, details: Details, guest: Guest | None) -> Price | None:
        costs = self._plan.costs
        if details.event_type == "outOfOffice":
            return None
        if titled := self._titled.get(folded(details.summary)):
            return Price(titled.per_hour, quoted(titled.summary))
        if details.event_type == "focusTime":
            per_hour, reason = costs.focus_time_per_hour, "focus time"
        elif details.tentative or (guest and guest.response == "tentative"):
            per_hour, reason = costs.tentative_per_hour, "a tentative event"
        else:
            return None
        return None if per_hour is None else Price(per_hour, reason)


def uncovered(period: Period, covers: Iterable[Period]) -> Iterator[Period]:
    """The parts of a period that none of the others overlaps, in order."""
    start, end = period
    for first, last in sorted(each for each in covers if each[0] < end and each[1] > start):
        if start < first:
            yield start, first
        start = max(start, last)
    if start < end:
        yield start, end


class _Grid:
    """One week's steps. They are sorted, as a clock change can put them out of order."""

    def __init__(self, starts: Iterable[datetime], step: timedelta) -> None:
        ordered = sorted((start, n) for n, start in enumerate(starts))
        self._starts, self._numbers = [start for start, _ in ordered], [n for _, n in ordered]
        self._step = step

    def steps_in(self, start: datetime, end: datetime) -> list[int]:
        """The steps that a range reaches into."""
        first = bisect_right(self._starts, start - self._step)
        return self._numbers[first : bisect_left(self._starts, end)]
