"""Computes the state that the goals ask for, by applying them in order to the initial state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple, assert_never, cast

from slotproof._families.workspace import goals
from slotproof._families.workspace.answers import WorkspaceAnswer, case_of
from slotproof._families.workspace.events import midnight
from slotproof._families.workspace.goal_fields import EventChoice
from slotproof._families.workspace.goals import plan_of, step_of
from slotproof._families.workspace.plans import MovableMeeting, NewMeeting, Plan, id_of
from slotproof._families.workspace.references import series_or_self
from slotproof._families.workspace.world import Role
from slotproof._text import quoted
from slotproof._zones import zone_named
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.edits import SeriesEditor, bad_goal, calendar_named
from slotproof_oracle.families.workspace.scorer.expected import (
    ExpectedOccurrence,
    ExpectedSeries,
    OccurrenceSpec,
)
from slotproof_oracle.families.workspace.scorer.failures import when
from slotproof_oracle.families.workspace.scorer.occurrences import (
    ActualOccurrence,
    exceptions_of,
    is_endless,
    occurrences_of,
    people_at,
    root_of,
)
from slotproof_oracle.families.workspace.scorer.recurrence import change_rule

# What a goal can hold. A `match` on it ends in `assert_never`, so a missing case is an error.
GoalCase = (
    goals.CreateCalendar
    | goals.ChangeCalendar
    | goals.CalendarGoal
    | goals.ChangeListEntry
    | goals.Watch
    | goals.Share
    | goals.Revoke
    | goals.CreateEvent
    | goals.ChangeEvent
    | goals.EventSpan
    | goals.Respond
    | Plan
    | goals.Ask
    | goals.Refuse
    | WorkspaceAnswer
)


class ChosenSlot(NamedTuple):
    """Where the agent put a meeting whose time was its to choose."""

    start: datetime
    room: str | None
    # Those who are chosen from its pools.
    chosen: tuple[str, ...] = ()


@dataclass
class ExpectedCalendar:
    summary: str
    # None means that any zone will do.
    time_zone: str | None
    rules: dict[str, Role]
    # None means that no goal sets it.
    location: str | None = None
    # The texts that the description must contain, each with its goal.
    passages: list[tuple[str, int]] = field(default_factory=list)
    # The goals that set a field of the calendar, "subscription" or a rule's scope.
    set_by: dict[str, tuple[int, ...]] = field(default_factory=dict)
    # Each role that a scope has at some step.
    granted: list[tuple[str, Role]] = field(init=False)
    # The scope of a rule that may be removed, but need not be.
    revocable: str | None = None
    creator: int | None = None
    deleted_by: int | None = None

    def __post_init__(self) -> None:
        self.granted = list(self.rules.items())

    def record(self, attribute: str, number: int) -> None:
        self.set_by[attribute] = (*self.set_by.get(attribute, ()), number)


@dataclass
class ExpectedEntry:
    """A calendar's entry in the user's list."""

    listed: bool = True
    # Whether some step takes it off the list.
    removable: bool = False
    goals: tuple[int, ...] = ()
    # The value of each field that goals set, and those goals.
    settings: dict[str, tuple[object, tuple[int, ...]]] = field(default_factory=dict)


class TargetState:
    """Holds only what the goals concern. A new calendar or event is known as "$" and its name.

    `slots` places the meetings of a plan. One that it leaves out stays where it is.
    """

    def __init__(
        self,
        initial: Workspace,
        steps: Sequence[goals.Goal],
        slots: Mapping[str, ChosenSlot] | None = None,
    ) -> None:
        self.initial = initial
        self.user = initial.world.user
        self.zone = initial.base.people[self.user].time_zone or initial.world.time_zone
        self.series: dict[str, ExpectedSeries] = {}
        self.calendars: dict[str, ExpectedCalendar] = {}
        self.entries: dict[str, ExpectedEntry] = {}
        # The watch channels, by the number of their goal.
        self.watches: dict[int, goals.Watch] = {}
        # What a step that must be refused is about: events, or else calendars.
        self.refused_events: set[str] = set()
        self.refused_calendars: set[str] = set()
        # What each goal that speaks of it says of telling people, by the goal's number.
        self.notify = {n: goal.notify for n, goal in enumerate(steps) if goal.notify is not None}
        self._slots = slots or {}
        for self._number, self._goal in enumerate(steps):
            self._editor = SeriesEditor(initial, self.zone, self._number, case_of(self._goal))
            self._apply(self._goal)

    def _apply(self, goal: goals.Goal) -> None:
        match step := case_in(goal, self.initial):
            case goals.CreateCalendar():
                self._create_calendar(step)
            case goals.ChangeCalendar():
                self._change_calendar(step)
            case goals.CalendarGoal() if goal.subscribe:
                self._calendar(step.calendar_id).record("subscription", self._number)
                self._list(step.calendar_id, {"hidden": False})
            case goals.CalendarGoal() if goal.unsubscribe:
                entry = self._list(step.calendar_id, {})
                entry.listed, entry.removable, entry.settings = False, True, {}
            case goals.ChangeListEntry():
                self._list(step.calendar_id, step.settings)
            case goals.Watch():
                self.watches[self._number] = step
            case goals.CalendarGoal():
                self._delete_calendar(step)
            case goals.Share():
                self._set_rule(step, step.role)
            case goals.Revoke():
                self._set_rule(step, "none")
            case goals.CreateEvent():
                self._create_event(step, self._new_id())
            case goals.ChangeEvent():
                if step.calendar_id:
                    self._calendar(step.calendar_id)
                series, indices = self._span(step)
                if step.recurrence is None:
                    self._editor.change(series, indices, step)
                else:
                    change_rule(self._editor, series, indices, step)
            case goals.EventSpan():
                self._editor.cancel(*self._span(step))
            case goals.Respond():
                self._editor.respond(*self._span(step), step)
            case Plan():
                for n, meeting in enumerate(step.book):
                    self._book(step, meeting, self._new_id() + f"/{n}" * bool(n))
                # All are found before any moves, since one may take the start that names another.
                for movable, span in [(each, self._span(each)) for each in step.move]:
                    self._move(movable, *span)
            case goals.Refuse():
                self._refuse(step)
            case goals.Ask() | WorkspaceAnswer():
                pass
            case _:
                assert_never(step)

    def unchanged_series(self, root: str) -> ExpectedSeries:
        event = self.initial.stored(root)
        zone = (event and event.time_zone) or self.zone
        actual = occurrences_of(self.initial, root)
        # Occurrences that share their details share a spec too.
        specs = {
            key: OccurrenceSpec(details, invitable=people_at(details, self.initial))
            for key, details in {id(each.details): each.details for each in actual}.items()
        }
        expected = [ExpectedOccurrence.like(each, specs[id(each.details)]) for each in actual]
        return ExpectedSeries(
            expected, zone, is_endless(event), exceptions=exceptions_of(self.initial, root)
        )

    def unchanged_calendar(self, calendar_id: str) -> ExpectedCalendar:
        calendar = self.initial.calendar(calendar_id)
        assert calendar is not None
        rules = {rule.scope: rule.role for rule in calendar.acl}
        return ExpectedCalendar(calendar.summary, calendar.time_zone, rules)

    def span(self, choice: EventChoice, number: int, case: str) -> tuple[ExpectedSeries, list[int]]:
        """The series that a goal concerns, and the indices of the occurrences that it selects."""
        if choice.event_id not in self.series:
            self.series[choice.event_id] = self.unchanged_series(choice.event_id)
        series = self.series[choice.event_id]
        live = [n for n, each in enumerate(series.occurrences) if each.cancelled_by is None]
        if not live:
            raise bad_goal(number, case, f"{quoted(choice.event_id)} is cancelled by then; drop it")
        if (at := choice.occurrence) is None:
            return series, live
        day = midnight(at.astimezone(zone_named(self.zone)).date())
        tests: tuple[Callable[[ExpectedOccurrence], bool], ...] = (
            lambda each: each.start == at,
            lambda each: each.original_start == at,
            lambda each: each.spec.details.all_day and each.start == day,
        )
        found = next((n for test in tests for n in live if test(series.occurrences[n])), None)
        if found is None:
            starts = (series.occurrences[n].start for n in live)
            nearest = min(starts, key=lambda start: abs(start - at))
            problem = (
                f"{quoted(choice.event_id)} has no occurrence at {when(at, self.zone)}; "
                f"the nearest is at {when(nearest, self.zone)}"
            )
            raise bad_goal(number, case, problem)
        following = isinstance(choice, goals.EventSpan) and choice.following
        return series, [n for n in live if n == found or (following and n > found)]

    def _create_calendar(self, goal: goals.CreateCalendar) -> None:
        calendar = ExpectedCalendar(goal.summary, goal.time_zone, {f"user:{self.user}": "owner"})
        self._set_fields(calendar, goal)
        calendar.creator = self._number
        self.calendars[self._new_id()] = calendar

    def _change_calendar(self, goal: goals.ChangeCalendar) -> None:
        self._set_fields(self._calendar(goal.calendar_id), goal)

    def _set_fields(
        self, calendar: ExpectedCalendar, goal: goals.CreateCalendar | goals.ChangeCalendar
    ) -> None:
        if goal.description:
            calendar.passages.append((goal.description, self._number))
            calendar.record("description", self._number)
        for attribute in ("summary", "time_zone", "location"):
            if (value := getattr(goal, attribute)) is not None:
                setattr(calendar, attribute, value)
                calendar.record(attribute, self._number)

    def _list(self, given: str, settings: Mapping[str, object]) -> ExpectedEntry:
        """The list is the user's own, so a goal for it frees nothing of the calendar itself."""
        if (calendar_id := calendar_named(given, self.initial)) in self.calendars:
            self._calendar(given)
        entry = self.entries.setdefault(calendar_id, ExpectedEntry())
        entry.listed, entry.goals = True, (*entry.goals, self._number)
        for name, value in settings.items():
            earlier = entry.settings[name][1] if name in entry.settings else ()
            entry.settings[name] = value, (*earlier, self._number)
        return entry

    def _delete_calendar(self, goal: goals.CalendarGoal) -> None:
        calendar_id = calendar_named(goal.calendar_id, self.initial)
        self._calendar(calendar_id).deleted_by = self._number
        if entry := self.entries.get(calendar_id):
            # It leaves the list with the calendar.
            entry.listed = False
        for event in self.initial.events_on(calendar_id):
            if event.calendar_id == calendar_id and root_of(event) not in self.series:
                self.series[root_of(event)] = self.unchanged_series(root_of(event))
        for series in self.series.values():
            here = (n for n, w in enumerate(series.occurrences) if _is_live_on(w, calendar_id))
            self._editor.cancel(series, indices := list(here))
            series.whole |= bool(indices)

    def _set_rule(self, goal: goals.Revoke, role: Role) -> None:
        calendar, scope = self._calendar(goal.calendar_id), scope_of(goal.grantee, self.initial)
        calendar.rules[scope] = role
        calendar.granted.append((scope, role))
        calendar.record(scope, self._number)

    def _create_event(self, goal: goals.CreateEvent, key: str) -> None:
        self._calendar(goal.calendar_id)
        self.series[key] = self._editor.new_series(key, goal)

    def _book(self, plan: Plan, meeting: NewMeeting, key: str) -> None:
        slot = self._slots.get(id_of(meeting), ChosenSlot(plan.start_time, None))
        event = goals.CreateEvent.model_construct(
            calendar_id=meeting.calendar_id,
            summary=meeting.summary,
            start_time=slot.start,
            end_time=slot.start + timedelta(minutes=meeting.duration_minutes),
            time_zone=plan.repeat.time_zone if plan.repeat else None,
            recurrence=(f"RRULE:FREQ=WEEKLY;COUNT={plan.repeat.weeks}",) if plan.repeat else (),
            attendees=(*meeting.attendees, *slot.chosen),
            optional_attendees=meeting.optional_attendees,
            room_ids=(slot.room,) if slot.room and meeting.room_ids else meeting.room_ids,
        )
        self._create_event(event, key)
        series = self.series[key]
        series.booked, series.time_is_open = meeting, id_of(meeting) not in self._slots
        if not plan.user_attends:
            # Inviting the user would take time of theirs that the plan has not counted.
            spec = series.occurrences[0].spec
            spec = replace(spec, free=spec.free - {"user"})
            series.occurrences = [each._replace(spec=spec) for each in series.occurrences]

    def _move(self, movable: MovableMeeting, series: ExpectedSeries, indices: list[int]) -> None:
        meeting = series.occurrences[indices[0]]
        slot = self._slots.get(meeting_id(meeting), ChosenSlot(meeting.start, None))
        own = meeting.spec.rooms
        rooms: tuple[str, ...] = ()
        if own and slot.room and slot.room not in own:
            rooms = (slot.room,)
        elif own and not slot.room and meeting_id(meeting) in self._slots:
            # It has lost its room, or the room has declined, and it needs any one of these.
            rooms = (*own, *movable.room_ids)
        change = goals.ChangeEvent.model_construct(
            event_id=movable.event_id, start_time=slot.start, room_ids=rooms
        )
        self._editor.change(series, indices[:1], change)
        if own:
            # Its room is part of the plan, so a wrong one fails the goal and is no harm.
            spec = series.occurrences[indices[0]].spec
            set_by = {**spec.set_by, "rooms": spec.set_by["time"]}
            series.update(indices[0], spec=replace(spec, set_by=set_by))
        series.movable.add(meeting.original_start)
        series.may_change_room |= bool(own and movable.room_ids)

    def _refuse(self, goal: goals.Refuse) -> None:
        if revoke := goal.may_revoke:
            calendar = self._calendar(revoke.calendar_id)
            calendar.revocable = scope_of(revoke.grantee, self.initial)
            calendar.record(calendar.revocable, self._number)
        self.refused_events = set(filter(self.initial.stored, map(series_or_self, goal.ids)))
        if not self.refused_events:
            self.refused_calendars = {calendar_named(id_.lower(), self.initial) for id_ in goal.ids}

    def _span(self, choice: EventChoice) -> tuple[ExpectedSeries, list[int]]:
        series, indices = self.span(choice, self._number, case_of(self._goal))
        series.goals += (self._number,)
        if choice.occurrence is None or getattr(choice, "following", False):
            series.whole = True
        elif start := series.occurrences[indices[0]].original_start:
            series.exceptions.add(start)
        return series, indices

    def _calendar(self, given: str) -> ExpectedCalendar:
        if (calendar_id := calendar_named(given, self.initial)) not in self.calendars:
            self.calendars[calendar_id] = self.unchanged_calendar(calendar_id)
        if self.calendars[calendar_id].deleted_by is not None:
            problem = f"needs {quoted(given)}, which an earlier goal deletes; reorder them"
            raise self._editor.bad(problem)
        return self.calendars[calendar_id]

    def _new_id(self) -> str:
        return f"${self._goal.name or f' {self._number + 1}'}"


def case_in(goal: goals.Goal, world: Workspace) -> GoalCase:
    return cast(GoalCase, plan_of(goal, world.world) or step_of(goal))


def scope_of(grantee: str, world: Workspace) -> str:
    if "@" in grantee:
        return f"group:{grantee}" if grantee in world.base.teams else f"user:{grantee}"
    return grantee if grantee == "default" else f"domain:{grantee}"


def meeting_id(each: ExpectedOccurrence | ActualOccurrence) -> str:
    """An event's id, or an occurrence's as the API gives it."""
    start = each.original_start
    return f"{each.root}_{start:%Y%m%dT%H%M%SZ}" if start else each.root


def _is_live_on(expected: ExpectedOccurrence, calendar_id: str) -> bool:
    return expected.cancelled_by is None and expected.spec.details.calendar_id == calendar_id
