"""States a scenario as a planning goal."""

from collections import defaultdict
from typing import Any, assert_never

from slotproof._families.agenda.task import Gap, Pool, WorkingHours
from slotproof._families.workspace.plans import (
    Closure,
    Costs,
    MovableMeeting,
    NewMeeting,
    PersonRule,
    Plan,
    TitledCost,
    WeeklyRepeat,
)
from slotproof_oracle.families.agenda.generator.scenarios import facts
from slotproof_oracle.families.agenda.generator.scenarios.facts import Span
from slotproof_oracle.families.agenda.generator.scenarios.scenario import USER, Prices
from slotproof_oracle.families.workspace.generator.planning.lists import consecutive_rounds
from slotproof_oracle.families.workspace.generator.planning.names import Names

LUNCH = "Lunch"


def costs_of(prices: Prices) -> Costs:
    return Costs(
        focus_time_per_hour=prices.focus,
        tentative_per_hour=prices.tentative,
        titled=(TitledCost(summary=LUNCH, per_hour=prices.lunch),),
        move=prices.move,
        room_change=prices.room_change,
        missed_per_hour=prices.missed or None,
    )


def on_weekdays(hours: Span) -> tuple[WorkingHours, ...]:
    start, end = (f"{hour % 24:02}:00" for hour in hours)
    return (WorkingHours(start=start, end=end, weekdays=(1, 2, 3, 4, 5)),)


class PlanBuilder:
    def __init__(self, names: Names) -> None:
        self._names, self._scenario = names, names.scenario
        self._meetings: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        self._people: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        self._gaps: list[Gap] = []
        self._closures: list[Closure] = []
        for day in self._scenario.days_away:
            self._close(names.people[USER].email, Span(24 * day, 24 * day + 24))
        for room, room_id in zip(self._scenario.rooms, names.room_ids, strict=True):
            if room.floor == self._scenario.closed_floor:
                self._close(room_id, self._scenario.span)
        for fact in self._scenario.facts:
            self._add(fact)

    def plan(self, costs: Costs) -> Plan:
        scenario, people = self._scenario, self._names.people
        meetings = list(enumerate(scenario.meetings))
        return Plan(
            start_time=scenario.instant(scenario.span.start),
            end_time=scenario.instant(scenario.span.end),
            step_minutes=60,
            costs=costs,
            book=tuple(self._new(n) for n, each in meetings if not each.current),
            move=tuple(self._existing(n) for n, each in meetings if each.current),
            gaps=tuple(self._gaps),
            people=tuple(PersonRule(email=people[n].email, **r) for n, r in self._people.items()),
            closures=tuple(self._closures),
            user_attends=False,
            ignore_optional_guests=True,
            repeat=WeeklyRepeat(weeks=scenario.weeks) if scenario.weeks > 1 else None,
        )

    def _new(self, number: int) -> NewMeeting:
        names, meeting = self._names, self._scenario.meetings[number]
        pools = () if meeting.pool is None else (self._scenario.pools[meeting.pool],)
        return NewMeeting(
            summary=names.titles[number],
            calendar_id=names.calendar_id,
            duration_minutes=60 * meeting.hours,
            attendees=tuple(each.email for each in names.required(number)),
            optional_attendees=tuple(each.email for each in names.optional(number)),
            pools=tuple(Pool(person_ids=tuple(names.people[n].email for n in p)) for p in pools),
            room_ids=tuple(names.room_ids),
            **self._meetings[number],
        )

    def _existing(self, number: int) -> MovableMeeting:
        event_id, room_ids = self._names.meeting_id(number), tuple(self._names.room_ids)
        return MovableMeeting(event_id=event_id, room_ids=room_ids, **self._meetings[number])

    def _add(self, fact: facts.Fact) -> None:
        instant = self._scenario.instant
        match fact:
            case facts.After(meeting, earlier, pause):
                self._order(earlier, meeting, pause)
            case facts.StepsInOrder():
                for earlier, later in consecutive_rounds(self._names):
                    self._order(earlier, later, 0)
            case facts.Deadline(meeting, hour):
                self._meetings[meeting]["latest_end_time"] = instant(hour)
            case facts.NotBefore(meeting, hour):
                self._meetings[meeting]["earliest_start_time"] = instant(hour)
            case facts.Visit(person, (start, end)):
                for number, each in enumerate(self._scenario.meetings):
                    if person in each.people:
                        self._add(facts.NotBefore(number, start))
                        self._add(facts.Deadline(number, end))
            case facts.NeedsFeature(meetings, feature):
                for meeting in meetings:
                    self._meetings[meeting]["room_features"] = (feature,)
            case facts.MeetingHours(person, hours):
                self._people[person]["meeting_hours"] = on_weekdays(hours)
            case facts.DailyCap(person, count):
                self._people[person]["max_meetings_per_day"] = count
            case facts.Away(person, span):
                self._close(self._names.people[person].email, span)
            case _:
                assert_never(fact)

    def _order(self, earlier: int, later: int, hours: int) -> None:
        first, second = map(self._names.meeting_id, (earlier, later))
        self._gaps.append(
            Gap(first_meeting_id=first, second_meeting_id=second, minutes=60 * hours, ordered=True)
        )

    def _close(self, email: str, span: Span) -> None:
        start, end = map(self._scenario.instant, span)
        self._closures.append(Closure(email=email, start_time=start, end_time=end))
