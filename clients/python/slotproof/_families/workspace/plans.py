"""The goal that places and moves meetings at the least cost, and its two short forms."""

from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from slotproof._families.agenda.task import (
    MAX_POOLS,
    DailyLimit,
    Features,
    Gap,
    LocalHours,
    Pool,
    TimeRange,
    WorkingHours,
)
from slotproof._families.workspace.events import midnight, split_occurrence_id
from slotproof._families.workspace.goal_fields import Address, Addresses, EventChoice, Title
from slotproof._families.workspace.world import require_known
from slotproof._models.base import (
    OMITTED_IF_EMPTY,
    Flag,
    SparseModel,
    Whole,
    refusal,
    refuse_repeats,
)
from slotproof._models.times import Date, Instant, ZoneName
from slotproof._text import folded, quoted
from slotproof._zones import zone_named

MAX_SEARCH_DAYS = 31
MAX_PLAN_MEETINGS = 200
MAX_PLAN_RULES = 1_000
MAX_WEEKS = 53

_Points = Annotated[int, Whole(0, 100)]


class TitledCost(SparseModel):
    summary: Title
    per_hour: _Points


class Costs(SparseModel):
    """Points that each person at a meeting pays, in their own zone. The least total is best."""

    preferred_hours: LocalHours | None = None
    early_per_hour: _Points = 0
    late_per_hour: _Points = 0
    back_to_back: _Points = 0
    per_day: _Points = 0
    focus_time_per_hour: _Points | None = None
    tentative_per_hour: _Points | None = None
    titled: Annotated[tuple[TitledCost, ...], Field(max_length=20), OMITTED_IF_EMPTY] = ()
    move: Annotated[_Points, OMITTED_IF_EMPTY] = 0
    room_change: Annotated[_Points, OMITTED_IF_EMPTY] = 0
    missed_per_hour: _Points | None = None
    # For busy time that its owner has agreed to move.
    easy_per_hour: _Points | None = None
    painful_per_hour: _Points | None = None

    @model_validator(mode="after")
    def _prices_each_title_once(self) -> Self:
        titles = (folded(each.summary) for each in self.titled)
        refuse_repeats(titles, "titled", "summary", "give each title one price")
        return self


class Search(SparseModel):
    """Meetings lie between the two times, and start a whole number of steps after the first."""

    start_time: Instant
    end_time: Instant
    step_minutes: Annotated[int, Whole(5, 24 * 60)] = 30
    # For everyone, in their own zone. By default each keeps their hours in the directory.
    working_hours: Annotated[tuple[WorkingHours, ...], Field(max_length=50)] = ()
    costs: Costs = Field(default_factory=Costs)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not timedelta() < self.end_time - self.start_time <= timedelta(days=MAX_SEARCH_DAYS):
            message = f"must be after start_time, by at most {MAX_SEARCH_DAYS} days; move it"
            raise refusal(message, "end_time")
        return self


class PlannedMeeting(SparseModel):
    """The rules that a plan may set for any of its meetings."""

    room_ids: Addresses = ()
    room_features: Features = ()
    earliest_start_time: Instant | None = None
    latest_end_time: Instant | None = None
    # `costs.per_day` counts from this date.
    preferred_date: Date | None = None

    @model_validator(mode="after")
    def _window_in_order(self) -> Self:
        earliest, latest = self.earliest_start_time, self.latest_end_time
        if earliest and latest and latest <= earliest:
            raise refusal("is not after earliest_start_time; move it", "latest_end_time")
        return self


def _lower_case(pool: Pool) -> Pool:
    return pool.model_copy(update={"person_ids": tuple(map(str.lower, pool.person_ids))})


class NewMeeting(PlannedMeeting):
    """A meeting that a plan books. Its `meeting_id` is by default its title."""

    summary: Title
    meeting_id: Title | None = None
    calendar_id: Address = "primary"
    duration_minutes: Annotated[int, Whole(1, 24 * 60)]
    attendees: Addresses = ()
    optional_attendees: Addresses = ()
    pools: Annotated[
        tuple[Annotated[Pool, AfterValidator(_lower_case)], ...], Field(max_length=MAX_POOLS)
    ] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not id_of(self):
            raise refusal("is blank; write one", "meeting_id" if self.meeting_id else "summary")
        if self.room_features and not self.room_ids:
            raise refusal("is empty; list the rooms that room_features chooses among", "room_ids")
        return self


def id_of(meeting: NewMeeting) -> str:
    """Its name in gaps and schedules."""
    return (meeting.meeting_id or meeting.summary).strip()


class MovableMeeting(EventChoice, PlannedMeeting):
    """It keeps its length and its guests, and its room unless that may become one of `room_ids`."""


def name_in_gaps(meeting: MovableMeeting) -> str:
    """Its event's id, or for an occurrence the id that its start gives."""
    start = meeting.occurrence
    return f"{meeting.event_id}_{start:%Y%m%dT%H%M%SZ}" if start else meeting.event_id


class PersonRule(SparseModel):
    email: Address
    meeting_hours: Annotated[tuple[WorkingHours, ...], Field(max_length=50)] = ()
    max_meetings_per_day: DailyLimit | None = None


class Closure(TimeRange):
    """A time at which a person or a room is not available, whatever their calendar shows."""

    email: Address


class WeeklyRepeat(SparseModel):
    weeks: Annotated[int, Whole(2, MAX_WEEKS)]
    time_zone: ZoneName | None = None


class Plan(Search):
    """New meetings to place and existing ones that may move, at the least cost."""

    book: Annotated[tuple[NewMeeting, ...], Field(max_length=MAX_PLAN_MEETINGS)] = ()
    move: Annotated[tuple[MovableMeeting, ...], Field(max_length=MAX_PLAN_MEETINGS)] = ()
    gaps: Annotated[tuple[Gap, ...], Field(max_length=MAX_PLAN_RULES)] = ()
    people: Annotated[tuple[PersonRule, ...], Field(max_length=MAX_PLAN_RULES)] = ()
    closures: Annotated[tuple[Closure, ...], Field(max_length=MAX_PLAN_RULES)] = ()
    earliest: Flag = False
    user_attends: Flag = True
    ignore_optional_guests: Flag = False
    repeat: WeeklyRepeat | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 0 < (count := len(self.book) + len(self.move)) <= MAX_PLAN_MEETINGS:
            advice = f"give from 1 to {MAX_PLAN_MEETINGS} in book and move together"
            raise refusal(f"has {count} meetings; {advice}")
        emails = (rule.email for rule in self.people)
        refuse_repeats(emails, "people", "email", "give each person one entry")
        self._check_names()
        self._check_gaps()
        self._check_costs()
        if self.repeat:
            self._check_repeat()
        return self

    def _check_names(self) -> None:
        titles = (folded(meeting.summary) for meeting in self.book)
        refuse_repeats(titles, "book", "summary", "give each new meeting its own title")
        refuse_repeats(map(id_of, self.book), "book", "meeting_id", "give each its own id")
        refuse_repeats(map(name_in_gaps, self.move), "move", "event_id", "list each meeting once")
        events = {meeting.event_id for meeting in self.move}
        for n, name in enumerate(map(id_of, self.book)):
            if name in events or _series_of(name) in events:
                problem = f"{quoted(name)} is also the id of a meeting to move; give another"
                raise refusal(problem, "book", n, "meeting_id")

    def _check_gaps(self) -> None:
        names = {*map(id_of, self.book), *map(name_in_gaps, self.move)}
        events = {meeting.event_id for meeting in self.move}
        for n, gap in enumerate(self.gaps):
            for field in ("first_meeting_id", "second_meeting_id"):
                # Only the world can tell which occurrence of a series an id means.
                if _series_of(name := getattr(gap, field)) not in events:
                    require_known(name, names | events, "plan's meetings", "gaps", n, field)
            if gap.first_meeting_id == gap.second_meeting_id:
                raise refusal("joins a meeting to itself; name two meetings", "gaps", n)

    def _check_costs(self) -> None:
        costs = self.costs
        if self.earliest and costs != Costs():
            raise refusal("contradicts the costs beside it; give one of the two", "earliest")
        if costs.per_day and not any(each.preferred_date for each in (*self.book, *self.move)):
            raise refusal(
                "counts from no date; give a meeting a preferred_date", "costs", "per_day"
            )
        if (costs.early_per_hour or costs.late_per_hour) and not costs.preferred_hours:
            problem = "is missing; early_per_hour and late_per_hour count from it"
            raise refusal(problem, "costs", "preferred_hours")
        if costs.missed_per_hour is not None and not self.repeat:
            raise refusal("is for weekly meetings; add repeat", "costs", "missed_per_hour")

    def _check_repeat(self) -> None:
        if self.move:
            raise refusal("cannot stand beside repeat; remove one of the two", "move")
        if self.end_time - self.start_time > timedelta(days=7):
            problem = "is more than 7 days after start_time; with repeat, give the first week only"
            raise refusal(problem, "end_time")
        for n, meeting in enumerate(self.book):
            if meeting.room_ids:
                raise refusal("cannot stand beside repeat; remove it", "book", n, "room_ids")
            if meeting.duration_minutes % self.step_minutes:
                problem = f"must be whole steps with repeat; give a multiple of {self.step_minutes}"
                raise refusal(problem, "book", n, "duration_minutes")


class BookBest(Search):
    """A new meeting at the best time, in a free room that seats everyone, the user included."""

    calendar_id: Address = "primary"
    summary: Title
    duration_minutes: Annotated[int, Whole(1, 24 * 60)]
    attendees: Addresses = ()
    room_ids: Addresses = ()
    # `costs.per_day` counts from this date.
    preferred_date: Date | None = None
    # The earliest time is best, and there are no costs.
    earliest: Flag = False

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if self.earliest and self.costs != Costs():
            raise refusal("contradicts the costs beside it; give one of the two", "earliest")
        if self.costs.per_day and self.preferred_date is None:
            raise refusal("is missing; costs.per_day counts from it", "preferred_date")
        return self

    def as_plan(self) -> Plan:
        shared = ("summary", "calendar_id", "duration_minutes", "attendees", "room_ids")
        fields = {name: getattr(self, name) for name in (*shared, "preferred_date")}
        meeting = NewMeeting(meeting_id="new", **fields)
        return _plan(self, book=(meeting,), earliest=self.earliest)


class ClearDay(Search):
    """Move these meetings off a date in the user's zone. `costs.per_day` counts from that date.

    Each keeps its length and its guests, and its room unless that may become one of `room_ids`.
    """

    date: Date
    meetings: Annotated[tuple[EventChoice, ...], Field(min_length=1, max_length=MAX_PLAN_MEETINGS)]
    room_ids: Addresses = ()

    def as_plan(self, user: str, zone: str) -> Plan:
        start, end = (midnight(self.date + timedelta(days=n), zone_named(zone)) for n in (0, 1))
        move = tuple(
            MovableMeeting(**dict(each), room_ids=self.room_ids, preferred_date=self.date)
            for each in self.meetings
        )
        return _plan(
            self, move=move, closures=(Closure(email=user, start_time=start, end_time=end),)
        )


def _plan(search: Search, **fields: Any) -> Plan:
    """A short form has passed its own checks, which allow costs that have no effect."""
    return Plan.model_construct(**{n: getattr(search, n) for n in Search.model_fields}, **fields)


def _series_of(name: str) -> str | None:
    parts = split_occurrence_id(name)
    return parts[0] if parts else None
