"""Checks every hard rule of a plan on its meetings' events, and adds up every cost."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import combinations
from typing import NamedTuple

from slotproof._families.agenda.task import Gap, Pool
from slotproof._families.workspace.events import Event, nominal_range
from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.negotiation import Negotiation, stretches_of
from slotproof._families.workspace.plans import MovableMeeting, NewMeeting
from slotproof._text import quoted
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.end_state.clocks import Span
from slotproof_oracle.families.workspace.end_state.diaries import HOUR, Diary
from slotproof_oracle.families.workspace.end_state.meetings import (
    Meeting,
    existing_meeting,
    long_form,
    new_meeting,
    rooms_of,
)


class Judgement(NamedTuple):
    broken: list[str]
    # The total cost of a plan that breaks nothing. With `earliest`, an hour's wait is a point.
    points: float


class _Held(NamedTuple):
    """A meeting as its event has it."""

    meeting: Meeting
    span: Span
    people: frozenset[str]
    rooms: frozenset[str]


class PlanRules:
    """`world` is the state that the earlier goals leave."""

    def __init__(self, goal: Goal, world: Workspace, negotiation: Negotiation | None) -> None:
        self._world, self._negotiation = world, negotiation
        self.plan = plan = long_form(goal, world)
        existing = [existing_meeting(each, plan, world) for each in plan.move]
        self.meetings = [*(new_meeting(each, plan, world) for each in plan.book), *existing]
        self.gaps = [*map(self._by_names, plan.gaps)]
        self._moving = {each.name for each in existing}
        self._diaries: dict[str, Diary] = {}

    def judge(self, events: Mapping[str, Event]) -> Judgement:
        """`events` has each meeting's event in the end state, or the first of a weekly one."""
        held = [self._held(each, events[each.name]) for each in self.meetings]
        broken, points = [*self._clashes(held), *self._gaps(held), *self._daily_limits(held)], 0.0
        for each in held:
            meeting, faults = each.meeting, [*self._faults(each)]
            for email in sorted(each.people):
                paid = self.diary(email).points(each.span, meeting.rules.preferred_date)
                faults += [f"does not suit {email}"] if paid is None else []
                points += paid or 0
            broken += (f"{quoted(meeting.name)} {fault}" for fault in faults)
            points += self._upheaval(each) + self.waiting(each.span.start)
        return Judgement(broken, points)

    def diary(self, email: str) -> Diary:
        if email not in self._diaries:
            stretches = stretches_of(self._negotiation, email)
            self._diaries[email] = Diary(email, self.plan, self._world, self._moving, stretches)
        return self._diaries[email]

    def window(self, meeting: Meeting) -> Span:
        plan, rules = self.plan, meeting.rules
        start = max(plan.start_time, rules.earliest_start_time or plan.start_time)
        return Span(start, min(plan.end_time, rules.latest_end_time or plan.end_time))

    def pools(self, meeting: Meeting) -> tuple[Pool, ...]:
        return meeting.rules.pools if isinstance(meeting.rules, NewMeeting) else ()

    def own_rooms(self, meeting: Meeting) -> frozenset[str]:
        return rooms_of(meeting.was, self._world) if meeting.was else frozenset()

    def rooms(self, meeting: Meeting) -> set[str] | None:
        """The rooms that it may take when they are free, or None if it takes none."""
        own, rules = self.own_rooms(meeting), meeting.rules
        if not (own if meeting.was else rules.room_ids):
            return None
        seats = len(meeting.people) + sum(pool.count for pool in self.pools(meeting))
        return {
            room.email
            for room in map(self._world.base.rooms.__getitem__, (*own, *rules.room_ids))
            if set(rules.room_features) <= set(room.features)
            if room.email in own or room.capacity is None or room.capacity >= seats
        }

    def waiting(self, start: datetime) -> float:
        return (start - self.plan.start_time) / HOUR if self.plan.earliest else 0

    def _held(self, meeting: Meeting, event: Event) -> _Held:
        pooled = {email for pool in self.pools(meeting) for email in pool.person_ids}
        people = meeting.people | {guest.email for guest in event.guests if guest.email in pooled}
        return _Held(meeting, Span(*nominal_range(event)), people, rooms_of(event, self._world))

    def _faults(self, held: _Held) -> Iterator[str]:
        meeting, (start, end) = held.meeting, held.span
        window, allowed = self.window(meeting), self.rooms(meeting)
        if start < window.start or end > window.end:
            yield "is outside its range"
        if (start - self.plan.start_time) % timedelta(minutes=self.plan.step_minutes):
            yield "does not start on a step"
        if end - start != meeting.length:
            yield "has the wrong length"
        for pool in self.pools(meeting):
            if len(held.people.intersection(pool.person_ids)) != pool.count:
                yield "has the wrong number of people from a pool"
        if len(held.rooms) != (allowed is not None) or not held.rooms <= (allowed or set()):
            yield "is not in a room that it may take"
        elif not all(self.diary(room).is_free(held.span) for room in held.rooms):
            yield "is in a room that is not free"

    def _upheaval(self, held: _Held) -> int:
        """What a move and a change of room cost everyone together."""
        if (was := held.meeting.was) is None:
            return 0
        each = self.plan.costs.move * (held.span.start != was.start_time)
        each += self.plan.costs.room_change * (held.rooms != self.own_rooms(held.meeting))
        return each * sum(email in self._world.base.people for email in held.people)

    def _clashes(self, held: list[_Held]) -> Iterator[str]:
        for a, b in combinations(held, 2):
            if a.span.overlaps(b.span) and (both := a.people & b.people | a.rooms & b.rooms):
                yield f"{quoted(a.meeting.name)} and {quoted(b.meeting.name)} both need {min(both)}"

    def _gaps(self, held: list[_Held]) -> Iterator[str]:
        spans = {each.meeting.name: each.span for each in held}
        for gap in self.gaps:
            first, second = spans[gap.first_meeting_id], spans[gap.second_meeting_id]
            least = timedelta(minutes=gap.minutes)
            in_order, reversed_ = second.start - first.end, first.start - second.end
            if in_order < least and (gap.ordered or reversed_ < least):
                names = f"{quoted(gap.first_meeting_id)} and {quoted(gap.second_meeting_id)}"
                yield f"{names} do not keep their gap"

    def _daily_limits(self, held: list[_Held]) -> Iterator[str]:
        counts = Counter(
            (email, each.span.start.astimezone(self.diary(email).zone).date())
            for each in held
            for email in sorted(each.people)
        )
        for (email, day), count in counts.items():
            if (limit := self.diary(email).daily_limit) is not None and count > limit:
                yield f"{email} has too many meetings on {day}"

    def _by_names(self, gap: Gap) -> Gap:
        """A gap may also name an occurrence by its series, or by the start that the plan gives."""
        names = {}
        for meeting in self.meetings:
            if isinstance(rules := meeting.rules, MovableMeeting):
                names[rules.event_id] = meeting.name
                if rules.occurrence:
                    names[f"{rules.event_id}_{rules.occurrence:%Y%m%dT%H%M%SZ}"] = meeting.name
        names |= {meeting.name: meeting.name for meeting in self.meetings}
        first, second = names[gap.first_meeting_id], names[gap.second_meeting_id]
        return gap.model_copy(update={"first_meeting_id": first, "second_meeting_id": second})
