"""Draws the meetings that a request can concern, in groups whose members look alike.

The members of a group come from one distribution, and none of them is the target yet.
"""

from dataclasses import dataclass, replace
from datetime import date
from itertools import count
from typing import Any, Literal

from slotproof._families.workspace.events import Event, Response, occurrence_of
from slotproof_common.workspace.slot_search import Span
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import dates
from slotproof_oracle.families.workspace.generator.organisation import GROUP_SIZES, Colleague
from slotproof_oracle.families.workspace.generator.world import (
    DAY,
    WEEK,
    RejectedError,
    WorldBuilder,
    guest_list,
    monday_of,
    span_of,
)

# A title is used once, on several days of one week, or in several weeks.
Spread = Literal["alone", "days", "weeks"]

LENGTHS = (30, 30, 45, 60, 60, 90)
_SERIES_LENGTHS = (30, 30, 45, 60)
_DECLINERS = (0, 1, 1, 1, 2)
_REPLIES: tuple[Response, ...] = ("accepted", "accepted", "tentative")
_WEEKS = range(1, 7)
# In minutes after midnight.
_STARTS = range(9 * 60, 16 * 60 + 1, 30)
# Beyond any day that a request names.
_WEEKS_OF_ENDLESS = 22


@dataclass(frozen=True)
class Meeting:
    event: Event
    # Each occurrence that is not cancelled.
    spans: list[Span]

    def guests(self, *responses: Response) -> list[str]:
        """Those who gave one of these responses, or everyone."""
        guests = self.event.guests
        return [each.email for each in guests if not responses or each.response in responses]


@dataclass(frozen=True, eq=False)
class MeetingGroup:
    """Meetings with one title on one calendar."""

    members: list[Meeting]
    spread: Spread
    series: bool
    # The same in each member, so that a question about who declined suits them all.
    decliners: int
    # The user is only a guest.
    invited: bool = False
    # The calendars that look like this one have the same meeting.
    copied: bool = False
    # Some of next month's occurrences may be cancelled.
    gaps: bool = False


class Meetings:
    def __init__(self, world: WorldBuilder, packed_day: date, rng: KeyedRng) -> None:
        self._world, self._org, self._packed_day = world, world.org, packed_day
        self._rng, self._serial = rng, count()
        self._monday = monday_of(world.org.today)

    def add_one_to_ones(self) -> dict[Colleague, Meeting]:
        """A weekly series with each subject. Those who look alike meet on different days."""
        user, found = self._org.user, {}
        for group in (*self._org.look_alikes, *([each] for each in self._org.close)):
            rng = self._next()
            days = self._open_weekdays(rng, attends=True)
            for person, weekday in zip(group, days, strict=False):
                guests = guest_list((each.email, "accepted") for each in (user, person))
                title, own = f"{user.given} / {person.given} 1:1", rng.fork(person.email)
                spans, rule = self._weekly(weekday, 30, own, reserve=True)
                event = self._world.add_event(
                    user.email, title, spans[0], guests=guests, recurrence=rule
                )
                found[person] = Meeting(event, spans)
        return found

    def add(self, calendar_id: str, spread: Spread, *, series: bool, gaps: bool) -> MeetingGroup:
        group = self._add_group(calendar_id, spread, series=series)
        if not gaps:
            return group
        return replace(group, members=list(map(self._cancel_some, group.members)), gaps=True)

    def add_invitations(self, spread: Spread) -> MeetingGroup:
        """The host's calendar is closed to the user, who may change nothing as a guest."""
        host = self._org.hosts[-1].email
        return replace(self._add_group(host, spread, series=False, invited=True), invited=True)

    def add_copies(self, calendar_ids: list[str], *, series: bool) -> list[MeetingGroup]:
        """The same title and time on each calendar, with guests of its own."""
        first = replace(self._add_group(calendar_ids[0], "alone", series=series), copied=True)
        [model], groups = first.members, [first]
        for calendar_id in calendar_ids[1:]:
            fields = self._guests(calendar_id, first.decliners, series, self._next())
            fields |= {"event_id": self._world.new_id(), "calendar_id": calendar_id}
            self._world.events.append(event := model.event.model_copy(update=fields))
            groups.append(replace(first, members=[Meeting(event, model.spans)]))
        return groups

    def _add_group(
        self, calendar_id: str, spread: Spread, *, series: bool, invited: bool = False
    ) -> MeetingGroup:
        world, rng = self._world, self._next()
        title, decliners = world.take_title(series=series), rng.choice("decliners", _DECLINERS)
        attends = invited or calendar_id == world.user.email
        size = 1 if spread == "alone" else rng.choice("size", GROUP_SIZES)
        weeks = rng.shuffled("weeks", _WEEKS)
        weekdays = self._open_weekdays(rng, attends=attends)
        members = []
        for n in range(size):
            own = rng.fork("member", n)
            weekday = weekdays[n] if spread == "days" else own.choice("weekday", weekdays)
            minutes = own.choice("minutes", _SERIES_LENGTHS if series else LENGTHS)
            rule: tuple[str, ...] = ()
            if series:
                spans, rule = self._weekly(weekday, minutes, own, reserve=attends)
            else:
                day = self._monday + weeks[n if spread == "weeks" else 0] * WEEK + weekday * DAY
                if spread == "alone" and own.chance("soon", 0.25):
                    day = dates.some_day(world, own, weeks=(0, 1))
                spans = self._spans([day], minutes, own, reserve=attends)
            fields = self._guests(calendar_id, decliners, series, own, invited=invited)
            event = world.add_event(calendar_id, title, spans[0], recurrence=rule, **fields)
            members.append(Meeting(event, spans))
        return MeetingGroup(members, spread, series, decliners)

    def _guests(
        self, host: str, decliners: int, series: bool, rng: KeyedRng, *, invited: bool = False
    ) -> dict[str, Any]:
        """The number who have not replied is drawn first, so that no guess at it is much best."""
        others = [each.email for each in self._org.regulars if each.email != host]
        guests = rng.shuffled("guests", others)[: rng.integer("count", (3, 4 if series else 7))]
        replied = len(guests) - rng.integer("waiting", (0, len(guests) - decliners))
        responses: dict[str, Response] = dict.fromkeys(guests, "needsAction")
        for n, email in enumerate(guests[:replied]):
            responses[email] = "declined" if n < decliners else rng.choice(f"reply {n}", _REPLIES)
        if any(person.email == host for person in (self._org.user, *self._org.hosts)):
            responses[host] = "accepted"
        if invited:
            responses[self._org.user.email] = "accepted"
        return {"guests": guest_list(responses.items()), "guests_can_invite_others": not invited}

    def _open_weekdays(self, rng: KeyedRng, *, attends: bool) -> list[int]:
        """In a random order. The user has no other meeting on the weekday of their packed day."""
        closed = self._packed_day.weekday() if attends else None
        return rng.shuffled("weekdays", [day for day in range(5) if day != closed])

    def _weekly(
        self, weekday: int, minutes: int, rng: KeyedRng, *, reserve: bool
    ) -> tuple[list[Span], tuple[str, ...]]:
        endless, before = rng.chance("endless", 0.4), rng.integer("before", (2, 5))
        after = _WEEKS_OF_ENDLESS if endless else rng.integer("after", (8, 11))
        rule = "RRULE:FREQ=WEEKLY" + ("" if endless else f";COUNT={before + after + 1}")
        days = [self._monday + n * WEEK + weekday * DAY for n in range(-before, after + 1)]
        return self._spans(days, minutes, rng, reserve=reserve), (rule,)

    def _spans(self, days: list[date], minutes: int, rng: KeyedRng, *, reserve: bool) -> list[Span]:
        """One time of day on all of these days. Only the user's own meetings never overlap."""
        world = self._world
        starts = rng.shuffled("starts", _STARTS) if reserve else [rng.choice("start", _STARTS)]
        for start in starts:
            if not reserve or world.is_free(span_of(world.at(d, start), minutes) for d in days):
                spans = [span_of(world.at(day, start), minutes) for day in days]
                world.reserve(spans if reserve else ())
                return spans
        raise RejectedError("free_time")

    def _cancel_some(self, meeting: Meeting) -> Meeting:
        """Leaves a number of next month's occurrences that is drawn first."""
        world, rng = self._world, self._next()
        month = [
            span
            for span in meeting.spans
            if dates.months_between(world.org.today, world.local(span[0]).date()) == 1
        ]
        gone = rng.shuffled("cancelled", month)[rng.integer("left", (1, len(month))) :]
        for start, _ in gone:
            occurrence = occurrence_of(meeting.event, start)
            world.events.append(occurrence.model_copy(update={"status": "cancelled"}))
        return Meeting(meeting.event, [span for span in meeting.spans if span not in gone])

    def _next(self) -> KeyedRng:
        return self._rng.fork(next(self._serial))
