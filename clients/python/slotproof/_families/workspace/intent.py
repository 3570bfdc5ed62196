"""Defines a generated request as data. workspace_intent.proto explains each field."""

from typing import Annotated, Literal

from pydantic import Field

from slotproof._families.workspace.events import Line
from slotproof._families.workspace.plans import Costs
from slotproof._models.base import Flag, Label, Model, SparseModel, Whole
from slotproof._models.times import Date, Instant, WallClock, ZoneName

MAX_STEPS = 8

Action = Literal[
    "create",
    "create_calendar",
    "create_series",
    "reschedule",
    "cancel_one",
    "cancel_following",
    "add_guest",
    "share",
    "revoke",
    "answer",
    "best_time",
    "clear_day",
    "plan",
]
FactKind = Literal[
    "costs",
    "grid",
    "movable",
    "rooms",
    "closed",
    "weekly",
    "meeting",
    "pool",
    "after",
    "not_before",
    "deadline",
    "room_feature",
    "meeting_hours",
    "daily_cap",
    "away",
    "reply",
    "offer",
]
Question = Literal["start", "organizer", "decliner", "awaiting", "count"]


class DayDescription(SparseModel):
    unit: Literal["date", "day", "week", "month", "previous"]
    ahead: Annotated[int, Whole(0, 366)] = 0
    weekday: Annotated[int, Whole(1, 7)] | None = None
    ordinal: Annotated[int, Whole(-1, 4)] | None = None
    date: Date | None = None


class TimeDescription(SparseModel):
    basis: Literal["clock", "shifted", "after", "freed", "deadline"]
    day: DayDescription | None = None
    clock: WallClock | None = None
    time_zone: ZoneName | None = None
    minutes: Annotated[int, Whole(-1_440, 1_440)] = 0


class PersonDescription(SparseModel):
    basis: Literal["named", "team", "previous", "their_manager", "organizer", "decliner"]
    name: Label | None = None
    team: Label | None = None


class CalendarDescription(SparseModel):
    basis: Literal["named", "person", "previous"]
    name: Label | None = None
    person: PersonDescription | None = None


class EventDescription(SparseModel):
    basis: Literal["titled", "one_to_one"]
    title: Label | None = None
    person: PersonDescription | None = None
    day: DayDescription | None = None


class SearchDescription(SparseModel):
    first_day: DayDescription | None = None
    last_day: DayDescription | None = None
    step_minutes: Annotated[int, Whole(5, 1_440)]
    building: Label | None = None
    costs: Costs | None = None


_Names = Annotated[tuple[Label, ...], Field(max_length=50)]
_Hour = Annotated[int, Whole(0, 24)]


class PlanFact(SparseModel):
    kind: FactKind
    meeting: Label | None = None
    name: Label | None = None
    people: _Names = ()
    optional_people: _Names = ()
    minutes: Annotated[int, Whole(0, 1_440)] | None = None
    count: Annotated[int, Whole(1, 100)] | None = None
    start_time: Instant | None = None
    end_time: Instant | None = None
    from_hour: _Hour | None = None
    to_hour: _Hour | None = None
    costs: Costs | None = None
    withdrawn: Flag = False


_Facts = Annotated[tuple[PlanFact, ...], Field(max_length=200)]


class GlossaryEntry(Model):
    text: Line
    facts: _Facts


class PlanDescription(Model):
    first_date: Date
    last_date: Date
    facts: _Facts = ()
    glossary: Annotated[tuple[GlossaryEntry, ...], Field(max_length=1_000)] = ()


class IntentStep(SparseModel):
    action: Action
    calendar: CalendarDescription | None = None
    event: EventDescription | None = None
    people: Annotated[tuple[PersonDescription, ...], Field(max_length=20)] = ()
    title: Label | None = None
    time: TimeDescription | None = None
    minutes: Annotated[int, Whole(1, 1_440)] | None = None
    count: Annotated[int, Whole(1, 100)] | None = None
    interval_weeks: Annotated[int, Whole(1, 52)] | None = None
    role: Label | None = None
    question: Question | None = None
    or_primary: Flag = False
    follows_proposal: Flag = False
    search: SearchDescription | None = None
    day: DayDescription | None = None
    plan: PlanDescription | None = None


class IntentFollowUp(Model):
    position: Annotated[int, Whole(0, MAX_STEPS - 1)] = 0
    step: IntentStep


class WorkspaceIntent(SparseModel):
    """What a request asks, for the built-in agents. It describes things, and holds no ids."""

    steps: Annotated[tuple[IntentStep, ...], Field(min_length=1, max_length=MAX_STEPS)]
    notify: Flag | None = None
    follow_up: IntentFollowUp | None = None
