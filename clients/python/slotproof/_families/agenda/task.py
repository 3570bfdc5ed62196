"""Defines the agenda family's task."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from slotproof._models.base import (
    MAX_CHECKS,
    MAX_LEVEL,
    OMITTED_IF_EMPTY,
    BaseTask,
    Flag,
    Id,
    Label,
    Model,
    Penalty,
    SparseModel,
    Whole,
    refusal,
    refuse_repeats,
)
from slotproof._models.times import Date, Instant, WallClock, ZoneName
from slotproof._text import nearest, quoted

MAX_PEOPLE = 2_000
MAX_ROOMS = 200
MAX_MEETINGS = 1_000
MAX_GAPS = 20_000
MAX_DAYS = 366
MAX_POOLS = 20
MAX_FEATURES = 20
MAX_BUSY_RANGES = 200_000
# Possible starts times invitations, which bounds the tables that a model is built from.
MAX_CELLS = 20_000_000
_MINUTES_IN_DAY = 24 * 60

Features = Annotated[tuple[Label, ...], Field(max_length=MAX_FEATURES)]
DailyLimit = Annotated[int, Whole(0, MAX_MEETINGS)]
Level = Annotated[int, Whole(1, MAX_LEVEL)]


class LocalHours(Model):
    """Wall-clock hours. An end at or before the start lies on the next day."""

    start: WallClock
    end: WallClock


class WorkingHours(LocalHours):
    """Hours that start on these ISO weekdays, or on every day if there are none."""

    weekdays: Annotated[tuple[Annotated[int, Whole(1, 7)], ...], Field(max_length=7)] = ()


class TimeRange(SparseModel):
    """A range of time that excludes its end."""

    start_time: Instant
    end_time: Instant

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        _require_order(self.start_time, self.end_time)
        return self


class BusyRange(TimeRange):
    """With a `bump_penalty`, even of 0, a meeting may overlap it at that cost."""

    bump_penalty: Penalty | None = None


class Person(SparseModel):
    """Someone's calendar and preferences."""

    person_id: Id
    display_name: Label | None = None
    time_zone: ZoneName = "UTC"
    working_hours: Annotated[tuple[WorkingHours, ...], Field(max_length=50)] = ()
    preferred_hours: LocalHours | None = None
    early_penalty_per_hour: Penalty = 0.0
    late_penalty_per_hour: Penalty = 0.0
    back_to_back_penalty: Penalty = 0.0
    busy: Annotated[tuple[BusyRange, ...], Field(max_length=MAX_BUSY_RANGES, fail_fast=True)] = ()
    max_meetings_per_day: DailyLimit | None = None


class AgendaRoom(SparseModel):
    """A room, which holds one meeting at a time."""

    room_id: Id
    display_name: Label | None = None
    capacity: Annotated[int, Whole(0, 1_000_000)] | None = None
    busy: Annotated[tuple[TimeRange, ...], Field(max_length=MAX_BUSY_RANGES, fail_fast=True)] = ()
    features: Annotated[Features, OMITTED_IF_EMPTY] = ()


class Invitee(Model):
    """One person's invitation to one meeting."""

    person_id: Id
    weight: Annotated[float, Field(strict=True, ge=0, le=1e9)] = 1.0
    optional: Flag = False


class Pool(Model):
    """People of whom a meeting needs exactly `count`."""

    person_ids: Annotated[tuple[Id, ...], Field(min_length=1, max_length=MAX_PEOPLE)]
    count: Annotated[int, Whole(1, MAX_PEOPLE)] = 1

    @model_validator(mode="after")
    def _large_enough(self) -> Self:
        if self.count > len(self.person_ids):
            raise refusal("is more than the pool holds; lower it, or add people", "count")
        return self


class CurrentPlace(SparseModel):
    """Where a meeting stands before it is planned."""

    start_time: Instant
    room_id: Id | None = None


class AgendaMeeting(SparseModel):
    """A meeting to place."""

    meeting_id: Id
    display_name: Label | None = None
    duration_minutes: Annotated[int, Whole(1, MAX_DAYS * _MINUTES_IN_DAY)]
    attendees: Annotated[tuple[Invitee, ...], Field(max_length=MAX_PEOPLE)]
    room_ids: Annotated[tuple[Id, ...], Field(max_length=MAX_ROOMS)] = ()
    earliest_start_time: Instant | None = None
    latest_end_time: Instant | None = None
    preferred_date: Date | None = None
    day_penalty_per_day: Penalty = 0.0
    current: CurrentPlace | None = None
    move_penalty: Annotated[Penalty, OMITTED_IF_EMPTY] = 0.0
    room_change_penalty: Annotated[Penalty, OMITTED_IF_EMPTY] = 0.0
    pools: Annotated[tuple[Pool, ...], Field(max_length=MAX_POOLS), OMITTED_IF_EMPTY] = ()
    room_features: Annotated[Features, OMITTED_IF_EMPTY] = ()

    @model_validator(mode="after")
    def _invites_each_once(self) -> Self:
        refuse_repeats((each.person_id for each in self.attendees), "attendees", "person_id")
        where = dict.fromkeys((each.person_id for each in self.attendees), "attendees")
        for p, pool in enumerate(self.pools):
            for n, person_id in enumerate(pool.person_ids):
                if person_id in where:
                    problem = f"{quoted(person_id)} is already in {where[person_id]}; keep one"
                    raise refusal(problem, "pools", p, "person_ids", n)
                where[person_id] = f"pools[{p}]"
        return self

    @model_validator(mode="after")
    def _has_rooms_for_its_features(self) -> Self:
        if self.room_features and not self.room_ids:
            problem = "is for a meeting that takes a room; list room_ids, or leave it out"
            raise refusal(problem, "room_features")
        return self


class Gap(Model):
    """A pause between two meetings."""

    first_meeting_id: Id
    second_meeting_id: Id
    minutes: Annotated[int, Whole(0, MAX_DAYS * _MINUTES_IN_DAY)] = 0
    ordered: Flag = False


class AgendaTask(BaseTask, SparseModel):
    """Place one or many meetings on real calendars. docs/families/agenda.md has the rules."""

    family: Literal["agenda"] = "agenda"
    kind: Label | None = None
    level: Level | None = None
    start_time: Instant
    end_time: Instant
    step_minutes: Annotated[int, Whole(1, MAX_DAYS * _MINUTES_IN_DAY)]
    score_check_budget: Annotated[int, Whole(0, MAX_CHECKS)] = 4
    people: Annotated[tuple[Person, ...], Field(min_length=1, max_length=MAX_PEOPLE)]
    rooms: Annotated[tuple[AgendaRoom, ...], Field(max_length=MAX_ROOMS)] = ()
    meetings: Annotated[tuple[AgendaMeeting, ...], Field(min_length=1, max_length=MAX_MEETINGS)]
    gaps: Annotated[tuple[Gap, ...], Field(max_length=MAX_GAPS)] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_order(self.start_time, self.end_time)
        refuse_repeats((person.person_id for person in self.people), "people", "person_id")
        refuse_repeats((room.room_id for room in self.rooms), "rooms", "room_id")
        refuse_repeats((meeting.meeting_id for meeting in self.meetings), "meetings", "meeting_id")
        self._check_references()
        self._check_size()
        if not any(m.pools or any(each.weight for each in m.attendees) for m in self.meetings):
            raise refusal("the attendees' weights add up to 0; give one a weight", "meetings")
        return self

    def _check_references(self) -> None:
        people = {person.person_id for person in self.people}
        rooms = {room.room_id for room in self.rooms}
        meetings = {meeting.meeting_id for meeting in self.meetings}
        for m, meeting in enumerate(self.meetings):
            for n, invitee in enumerate(meeting.attendees):
                at = ("meetings", m, "attendees", n, "person_id")
                _require_known(invitee.person_id, people, "people", *at)
            for n, room_id in enumerate(meeting.room_ids):
                _require_known(room_id, rooms, "rooms", "meetings", m, "room_ids", n)
            for p, pool in enumerate(meeting.pools):
                for n, person_id in enumerate(pool.person_ids):
                    within = ("pools", p, "person_ids", n)
                    _require_known(person_id, people, "people", "meetings", m, *within)
            if meeting.current is not None and (current := meeting.current.room_id) is not None:
                _require_known(current, rooms, "rooms", "meetings", m, "current", "room_id")
        for n, gap in enumerate(self.gaps):
            for field in ("first_meeting_id", "second_meeting_id"):
                _require_known(getattr(gap, field), meetings, "meetings", "gaps", n, field)
            if gap.first_meeting_id == gap.second_meeting_id:
                raise refusal("joins a meeting to itself; name two meetings", "gaps", n)

    def _check_size(self) -> None:
        horizon = self.end_time - self.start_time
        if horizon > timedelta(days=MAX_DAYS):
            raise refusal(f"is more than {MAX_DAYS} days after start_time; move it", "end_time")
        ranges = sum(len(person.busy) for person in self.people)
        ranges += sum(len(room.busy) for room in self.rooms)
        if ranges > MAX_BUSY_RANGES:
            raise refusal(f"the task has {ranges:,} busy ranges; the limit is {MAX_BUSY_RANGES:,}")
        starts, places = model_size(self)
        if starts * places > MAX_CELLS:
            raise refusal(
                f"gives a model too large to build: {starts:,} starts times {places:,} meetings, "
                f"invitations and room choices is above {MAX_CELLS:,}; use a longer step, fewer "
                "days or fewer meetings",
                "step_minutes",
            )


def model_size(task: AgendaTask) -> tuple[int, int]:
    """The possible starts, and the sum of the meetings, invitations and room choices."""
    places = sum(1 + len(m.attendees) + len(m.room_ids) for m in task.meetings)
    places += sum(len(pool.person_ids) for m in task.meetings for pool in m.pools)
    return (task.end_time - task.start_time) // timedelta(minutes=task.step_minutes), places


def _require_order(start: datetime, end: datetime) -> None:
    if end < start:
        raise refusal("is before start_time; swap the two", "end_time")


def _require_known(wanted: str, known: Collection[str], where: str, *path: str | int) -> None:
    if wanted not in known:
        guess = nearest(wanted, sorted(known))
        advice = f"did you mean {quoted(guess)}?" if guess else "add it there"
        raise refusal(f"{quoted(wanted)} is not among the {where}; {advice}", *path)
