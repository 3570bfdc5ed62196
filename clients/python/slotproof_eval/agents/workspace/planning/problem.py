"""Turns what was read into numbers: the meetings, their rules, and the price of each step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from slotproof._families.workspace.intent import PlanFact
from slotproof._families.workspace.plans import Costs
from slotproof._zones import zone_named
from slotproof_common.workspace.slot_search import Span, wall_time
from slotproof_eval.agents.base import AgentError
from slotproof_eval.agents.workspace.api import Json, end_of, start_of
from slotproof_eval.agents.workspace.planning.reading import Findings, Statement, required_guests

_DAY = timedelta(days=1)
_HOUR = timedelta(hours=1)
_SIDES = ("start", "end")


class Place(NamedTuple):
    start: int
    room: str | None = None
    # The member of the meeting's pool.
    chosen: str | None = None


# A place for each meeting, by its title.
Schedule = dict[str, Place]


@dataclass
class Meeting:
    title: str
    length: int
    people: list[str]
    # It lies within these steps.
    window: range
    optional: list[str] = field(default_factory=list)
    pool: list[str] = field(default_factory=list)
    rooms: list[str] = field(default_factory=list)
    # These two are None for a meeting that is yet to be booked.
    event: Json | None = None
    current: Place | None = None


class Order(NamedTuple):
    earlier: str
    later: str
    pause: int


class Problem:
    """Times are steps of the grid, from the first day's midnight. Clocks change at weekends."""

    def __init__(self, findings: Findings, statements: Iterable[Statement]) -> None:
        self._findings, self.directory = findings, findings.directory
        self._facts: defaultdict[str, list[tuple[str, PlanFact]]] = defaultdict(list)
        for each in statements:
            self._facts[each.fact.kind].append((each.subject or "", each.fact))
        grid, prices = self._stated("grid"), self._stated("costs")
        if not (grid and grid.minutes == 60 and prices and prices.costs):
            raise AgentError("the built-in agents need a policy with prices and an hourly grid")
        self.costs: Costs = prices.costs
        self.step = timedelta(minutes=grid.minutes)
        self.weeks = (weekly.count or 1) if (weekly := self._stated("weekly")) else 1
        first, last = findings.days
        self._start = wall_time(first, "00:00", findings.zone)
        self.steps = range((last + _DAY - first) // self.step)

        self.meetings = {each.title: each for each in (*self._new(), *self._existing())}
        self._add_meeting_rules()
        self.orders = [
            Order(str(fact.name), title, self._length(timedelta(minutes=fact.minutes or 0)))
            for title, fact in self._facts["after"]
        ]
        self.caps = {email: fact.count or 0 for email, fact in self._facts["daily_cap"]}
        # What each person pays for each step that they can give. A room's free steps cost 0.
        self.prices = {email: self._prices(email) for email in findings.events}
        self.prices |= {room: self._free_steps(room) for room in findings.bookings}

    def instant(self, step: int) -> datetime:
        return self._start + step * self.step

    def step_at(self, instant: datetime) -> int:
        return (instant - self._start) // self.step

    def local_date(self, email: str, step: int) -> date:
        return self.instant(step).astimezone(zone_named(self.directory[email]["timeZone"])).date()

    def steps_at_work(self, email: str, week: int = 0) -> set[int]:
        day = self._findings.days[0] + timedelta(weeks=week)
        origin, steps = wall_time(day, "00:00", self._findings.zone), set[int]()
        for start, end in self._working_times(self.directory[email], day):
            steps.update(range(self._length(start - origin), (end - origin) // self.step))
        return steps.intersection(self.steps)

    def _stated(self, kind: str) -> PlanFact | None:
        return next((fact for _, fact in self._facts[kind]), None)

    def _length(self, duration: timedelta) -> int:
        return -(-duration // self.step)

    def _new(self) -> Iterator[Meeting]:
        addresses = {entry["name"]: address for address, entry in self.directory.items()}
        pools = {title: addresses[fact.name] for title, fact in self._facts["pool"]}
        for title, fact in self._facts["meeting"]:
            yield Meeting(
                title,
                self._length(timedelta(minutes=fact.minutes or 0)),
                [addresses[name] for name in fact.people],
                self.steps,
                optional=[addresses[name] for name in fact.optional_people],
                pool=self.directory[pools[title]]["members"] if title in pools else [],
            )

    def _existing(self) -> Iterator[Meeting]:
        for event in self._findings.meetings:
            rooms = (each["email"] for each in event["attendees"] if each.get("resource"))
            yield Meeting(
                event["summary"],
                self._length(end_of(event) - start_of(event)),
                required_guests(event),
                self.steps,
                event=event,
                current=Place(self.step_at(start_of(event)), next(rooms, None)),
            )

    def _add_meeting_rules(self) -> None:
        for title, fact in (*self._facts["not_before"], *self._facts["deadline"]):
            window = self.meetings[title].window
            start = self.step_at(fact.start_time) if fact.start_time else window.start
            stop = self.step_at(fact.end_time) if fact.end_time else window.stop
            self.meetings[title].window = range(max(start, window.start), min(stop, window.stop))
        rooms = [self.directory[address] for address in self._findings.bookings]
        for meeting in self.meetings.values():
            seats = len(meeting.people) + bool(meeting.pool)
            needs = {f.name for title, f in self._facts["room_feature"] if title == meeting.title}
            meeting.rooms = [
                room["id"]
                for room in rooms
                if room["capacity"] >= seats and needs.issubset(room["features"])
            ]

    def _touched(self, start: datetime, end: datetime, origin: datetime) -> range:
        return range((start - origin) // self.step, self._length(end - origin))

    def _free_steps(self, room: str) -> dict[int, int]:
        building = self.directory[room]["building"]
        closures = [_span(fact) for _, fact in self._facts["closed"] if fact.name == building]
        spans = (*self._findings.bookings[room], *closures)
        taken = {step for span in spans for step in self._touched(*span, self._start)}
        return {step: 0 for step in self.steps if step not in taken}

    def _prices(self, email: str) -> dict[int, int]:
        """A series pays for all its weeks. Only the first must suit everyone."""
        first, *later = (self._week(email, week) for week in range(self.weeks))
        spans = (_span(fact) for subject, fact in self._facts["away"] if subject == email)
        away = {step for span in spans for step in self._touched(*span, self._start)}
        missed = self.costs.missed_per_hour or 0
        return {
            step: price + sum(week.get(step, missed) for week in later)
            for step, price in first.items()
            if step not in away
        }

    def _week(self, email: str, week: int) -> dict[int, int]:
        """The price of each step that the person can give in one week."""
        day = self._findings.days[0] + timedelta(weeks=week)
        origin = wall_time(day, "00:00", self._findings.zone)
        prices = dict.fromkeys(sorted(self.steps_at_work(email, week)), 0)
        for start, end, event in self._findings.events[email]:
            price = self._price_of(event)
            for step in self._touched(start, end, origin):
                if price is None:
                    prices.pop(step, None)
                elif step in prices:
                    prices[step] += price
        return prices

    def _working_times(self, person: Json, first: date) -> Iterator[tuple[datetime, datetime]]:
        """Cut to the hours in their notes. Their days may begin before or after the user's."""
        noted = [fact for email, fact in self._facts["meeting_hours"] if email == person["id"]]
        opens = max((fact.from_hour or 0 for fact in noted), default=0)
        closes = min((fact.to_hour or 24 for fact in noted), default=24)
        for ahead in range(-1, len(self.steps) * self.step // _DAY + 1):
            day = first + ahead * _DAY
            midnight = datetime.combine(day, time(), zone_named(person["timeZone"]))
            for hours in person.get("workingHours", ()):
                if day.isoweekday() in hours["weekdays"]:
                    start, end = (wall_time(day, hours[e], person["timeZone"]) for e in _SIDES)
                    yield max(start, midnight + opens * _HOUR), min(end, midnight + closes * _HOUR)

    def _price_of(self, event: Json) -> int | None:
        """None if the event cannot be overlapped, as is the case if its details are hidden."""
        if "summary" not in event or event.get("eventType") == "outOfOffice":
            return None
        for titled in self.costs.titled:
            if titled.summary == event["summary"]:
                return titled.per_hour
        if event.get("eventType") == "focusTime":
            return self.costs.focus_time_per_hour
        return self.costs.tentative_per_hour if event["status"] == "tentative" else None


def _span(fact: PlanFact) -> Span:
    assert fact.start_time is not None
    assert fact.end_time is not None
    return fact.start_time, fact.end_time
