"""Defines what a workspace task asks for. Whatever no goal asks for must stay as it was.

An id that starts with `$` stands for what the earlier goal of that name creates.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from slotproof._families.workspace.answers import (
    MAX_IDS,
    OneOf,
    RefusalCode,
    WorkspaceAnswer,
    case_of,
)
from slotproof._families.workspace.events import (
    MAX_EVENT_DAYS,
    MAX_RECURRENCE_LINES,
    EventColor,
    EventId,
    Line,
    Reminders,
)
from slotproof._families.workspace.goal_fields import Address, Addresses, EventChoice, Title
from slotproof._families.workspace.plans import BookBest, ClearDay, Plan
from slotproof._families.workspace.world import CalendarColor, Role, World
from slotproof._models.base import OMITTED_IF_EMPTY, Flag, Label, SparseModel, refusal
from slotproof._models.times import Date, Instant, ZoneName

MAX_CANDIDATES = 10

_Ids = Annotated[tuple[EventId, ...], Field(max_length=MAX_IDS)]
_Text = Annotated[str, Field(strict=True, min_length=1, max_length=8_192)]
_Location = Annotated[Line, Field(min_length=1)]
_Recurrence = Annotated[tuple[_Text, ...], Field(max_length=MAX_RECURRENCE_LINES)]


class CreateCalendar(SparseModel):
    """A new calendar of the user's. With no `time_zone`, any zone will do."""

    summary: Title
    time_zone: ZoneName | None = None
    # Text that the description must hold.
    description: _Text | None = None
    location: _Location | None = None


class ChangeCalendar(SparseModel):
    calendar_id: Address
    summary: Title | None = None
    time_zone: ZoneName | None = None
    description: _Text | None = None
    location: _Location | None = None


class CalendarGoal(SparseModel):
    calendar_id: Address


class ChangeListEntry(SparseModel):
    """The calendar is on the user's list with these settings."""

    calendar_id: Address
    hidden: Flag | None = None
    selected: Flag | None = None
    color_id: CalendarColor | None = None
    # The user's own title for it. An empty one means none.
    summary_override: Line | None = None
    default_reminders: Reminders | None = None

    @property
    def settings(self) -> dict[str, object]:
        return {name: v for name, v in self if v is not None and name != "calendar_id"}

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if not self.settings:
            names = ", ".join(list(type(self).model_fields)[1:])
            raise refusal(f"sets nothing; give one of {names}")
        return self


class Watch(SparseModel):
    """One watch channel. With no `channel_id`, any id will do."""

    resource: Literal["events", "acl", "calendar_list", "settings"]
    calendar_id: Address | None = None
    address: Line
    channel_id: Annotated[Label, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _can_be_opened(self) -> Self:
        needs_calendar = self.resource in ("events", "acl")
        if needs_calendar and not self.calendar_id:
            raise refusal(f"is missing; say whose {self.resource} to watch", "calendar_id")
        if self.calendar_id and not needs_calendar:
            raise refusal(f"means nothing for {self.resource}; remove it", "calendar_id")
        if not self.address.lower().startswith("https://"):
            advice = 'write it like "https://example.com/hook"'
            raise refusal(f"is not an HTTPS URL; {advice}", "address")
        return self


class _EventFields(SparseModel):
    start_time: Instant | None = None
    end_time: Instant | None = None
    start_date: Date | None = None
    # The day after the last.
    end_date: Date | None = None
    location: _Text | None = None
    # Text that the description must hold.
    description: _Text | None = None
    private: Flag | None = None
    busy: Flag | None = None
    color_id: EventColor | None = None
    # Exactly these, in place of the calendar's default ones.
    reminders: Reminders | None = None

    @model_validator(mode="after")
    def _times_in_order(self) -> Self:
        if (self.start_time or self.end_time) and (self.start_date or self.end_date):
            raise refusal("has both times and dates; give times, or dates for whole days")
        if self.start_time and self.end_time and self.end_time <= self.start_time:
            raise refusal("is not after start_time; move it", "end_time")
        if self.start_date and self.end_date and self.end_date <= self.start_date:
            raise refusal("is not after start_date; give the day after the last", "end_date")
        for end, start in (("end_time", "start_time"), ("end_date", "start_date")):
            if getattr(self, end) and not getattr(self, start):
                raise refusal(f"is missing; give it beside {end}", start)
            if (last := getattr(self, end)) and (last - getattr(self, start)).days > MAX_EVENT_DAYS:
                raise refusal(f"is more than {MAX_EVENT_DAYS} days after {start}; move it", end)
        return self


class CreateEvent(_EventFields):
    """A new event or series. The user need not be listed among the attendees."""

    calendar_id: Address = "primary"
    summary: Title
    # The zone whose wall clock a series keeps. By default it is the user's.
    time_zone: ZoneName | None = None
    recurrence: _Recurrence = ()
    attendees: Addresses = ()
    optional_attendees: Addresses = ()
    # Exactly one of these must accept.
    room_ids: Addresses = ()

    @model_validator(mode="after")
    def _has_times(self) -> Self:
        if not (self.end_time or self.end_date):
            raise refusal("needs start_time and end_time, or start_date and end_date; add them")
        return self


class EventSpan(EventChoice):
    """With `following`, the occurrence and all after it."""

    following: Flag = False

    @model_validator(mode="after")
    def _follows_something(self) -> Self:
        if self.following and self.occurrence is None:
            raise refusal("is missing; say from which start `following` counts", "occurrence")
        return self


class ChangeEvent(EventSpan, _EventFields):
    """A new start is that of the first occurrence in the span, and the rest keep step with it."""

    calendar_id: Address | None = None
    summary: Title | None = None
    add_attendees: Addresses = ()
    add_optional_attendees: Addresses = ()
    remove_attendees: Addresses = ()
    # Exactly one of these must accept, in place of any room that the event has.
    room_ids: Addresses = ()
    # The new rule, which counts from the first occurrence in the span. An empty one keeps just it.
    recurrence: _Recurrence | None = None

    @model_validator(mode="after")
    def _rule_has_a_span(self) -> Self:
        if self.recurrence is not None and self.occurrence and not self.following:
            advice = 'add "following": true, or remove occurrence'
            raise refusal(f"cannot be set on one occurrence; {advice}", "recurrence")
        return self


class Respond(EventChoice):
    response: Literal["accepted", "tentative", "declined"]


class Revoke(SparseModel):
    """`grantee` is the address of a person or a team, a domain, or "default" for the public."""

    calendar_id: Address
    grantee: Address


class Share(Revoke):
    role: Role


class Ask(SparseModel):
    """The agent asks the user to choose among exactly these, before it writes to any of them."""

    candidate_ids: Annotated[tuple[EventId, ...], Field(min_length=2, max_length=MAX_CANDIDATES)]


class Refuse(SparseModel):
    """The agent refuses with this code, and names one of `ids` if there are any."""

    code: RefusalCode
    ids: _Ids = ()
    # Reasons that are true as well, and so also pass.
    other_codes: Annotated[tuple[RefusalCode, ...], Field(max_length=6), OMITTED_IF_EMPTY] = ()
    # A rule that the agent may remove first, but need not.
    may_revoke: Revoke | None = None


class Goal(OneOf):
    """One step of a request."""

    name: Address | None = None
    # Whether those whom the step affects must be told by mail, or must not. None allows either.
    notify: Flag | None = None
    create_calendar: CreateCalendar | None = None
    change_calendar: ChangeCalendar | None = None
    delete_calendar: CalendarGoal | None = None
    subscribe: CalendarGoal | None = None
    unsubscribe: CalendarGoal | None = None
    change_list_entry: ChangeListEntry | None = None
    watch: Watch | None = None
    create_event: CreateEvent | None = None
    change_event: ChangeEvent | None = None
    cancel_event: EventSpan | None = None
    respond: Respond | None = None
    share: Share | None = None
    revoke: Revoke | None = None
    book_best: BookBest | None = None
    clear_day: ClearDay | None = None
    plan: Plan | None = None
    ask: Ask | None = None
    answer: WorkspaceAnswer | None = None
    refuse: Refuse | None = None

    @classmethod
    def _choices(cls) -> list[str]:
        return [field for field in cls.model_fields if field not in ("name", "notify")]

    @model_validator(mode="after")
    def _can_notify(self) -> Self:
        on_event = self.create_event or self.change_event or self.cancel_event or self.respond
        if self.notify is not None and not (on_event or is_plan(self)):
            raise refusal("is only for a goal that writes events; remove it", "notify")
        return self


def step_of(goal: Goal) -> SparseModel:
    step: SparseModel = getattr(goal, case_of(goal))
    return step


def is_plan(goal: Goal) -> bool:
    """Whether the goal is a plan, in any of its forms."""
    return bool(goal.plan or goal.book_best or goal.clear_day)


def plan_of(goal: Goal, world: World) -> Plan | None:
    """The goal as a plan, if it is one in any form."""
    if goal.book_best:
        return goal.book_best.as_plan()
    if goal.clear_day:
        user = next(person for person in world.people if person.email == world.user)
        return goal.clear_day.as_plan(user.email, user.time_zone or world.time_zone)
    return goal.plan
