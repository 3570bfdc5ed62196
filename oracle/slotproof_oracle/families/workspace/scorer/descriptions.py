"""Describes each goal in words, for verdicts and solutions."""

from datetime import date, datetime, timedelta
from typing import assert_never

from slotproof._families.workspace import goals
from slotproof._families.workspace.answers import WorkspaceAnswer, case_of
from slotproof._families.workspace.events import midnight
from slotproof._families.workspace.goal_fields import EventChoice
from slotproof._families.workspace.goals import plan_of, step_of
from slotproof._families.workspace.plans import Plan
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._text import counted, printable, quoted
from slotproof._zones import zone_named
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.scorer.answers import describe_answer
from slotproof_oracle.families.workspace.scorer.calendar_list import setting_in_words
from slotproof_oracle.families.workspace.scorer.failures import (
    named,
    reminders_in_words,
    titled,
    when,
)
from slotproof_oracle.families.workspace.scorer.target_state import case_in

_VERBS = {
    "subscribe": "subscribe to",
    "unsubscribe": "unsubscribe from",
    "delete_calendar": "delete",
}
_WATCHED = {
    "events": "the events",
    "acl": "the access rules",
    "calendar_list": "the user's calendar list",
    "settings": "the user's settings",
}
_MAIL = {None: "", True: ", and let people know", False: ", and tell nobody"}


def describe_goals(task: WorkspaceTask, initial: Workspace, zone: str) -> list[str]:
    """Each description is an imperative, with no capital and no full stop."""
    describer = _Describer(task, initial, zone)
    return [describer.describe(goal) + _MAIL[goal.notify] for goal in task.goals]


class _Describer:
    def __init__(self, task: WorkspaceTask, initial: Workspace, zone: str) -> None:
        self._initial, self._zone = initial, zone
        self._new: dict[str, str] = {}
        for goal in (each for each in task.goals if each.name):
            plan = plan_of(goal, task.world)
            created = plan.book[0] if plan else step_of(goal)
            self._new[f"${goal.name}"] = getattr(created, "summary", "")

    def describe(self, goal: goals.Goal) -> str:
        match step := case_in(goal, self._initial):
            case goals.CreateCalendar():
                zone = f" in {step.time_zone}" if step.time_zone else ""
                notes = f", with {listed(parts)}" if (parts := _notes(step)) else ""
                return f"create the calendar {quoted(step.summary)}{zone}{notes}"
            case goals.ChangeCalendar():
                title = step.summary and f"the title {quoted(step.summary)}"
                changes = listed([*filter(None, [title, step.time_zone]), *_notes(step)])
                return f"give {self._calendar(step.calendar_id)} {changes}"
            case goals.CalendarGoal():
                return f"{_VERBS[case_of(goal)]} {self._calendar(step.calendar_id)}"
            case goals.ChangeListEntry():
                settings = listed([setting_in_words(*each) for each in step.settings.items()])
                return f"have {self._calendar(step.calendar_id)} on the user's list {settings}"
            case goals.Watch():
                owner = f" of {self._calendar(step.calendar_id)}" if step.calendar_id else ""
                id_ = f" with the id {quoted(step.channel_id)}" if step.channel_id else ""
                return f"watch {_WATCHED[step.resource]}{owner} at {quoted(step.address)}{id_}"
            case goals.Share():
                calendar = self._calendar(step.calendar_id)
                return f"give {named([step.grantee])} the role {step.role} on {calendar}"
            case goals.Revoke():
                calendar = self._calendar(step.calendar_id)
                return f"revoke the role of {named([step.grantee])} on {calendar}"
            case goals.CreateEvent():
                return self._creation(step)
            case goals.ChangeEvent():
                return self._change(step)
            case goals.EventSpan():
                return f"cancel {self._event(step)}"
            case goals.Respond():
                return f"reply {quoted(step.response)} to {self._event(step)}"
            case Plan():
                return self._plan(step)
            case goals.Ask():
                return f"ask the user to choose {named(step.candidate_ids, 'or')}"
            case WorkspaceAnswer():
                return f"answer {describe_answer(step)}"
            case goals.Refuse():
                naming = f", naming {named(step.ids, 'or')}" if step.ids else ""
                return f"refuse with {step.code}{naming}"
            case _:
                assert_never(step)

    def _plan(self, plan: Plan) -> str:
        weekly = f" weekly for {plan.repeat.weeks} weeks" if plan.repeat else ""
        if len(plan.book) == 1 and not plan.move:
            meeting, best = plan.book[0], "earliest" if plan.earliest else "best"
            guests = f" with {named(meeting.attendees)}" if meeting.attendees else ""
            return f"book {quoted(meeting.summary)}{guests}{weekly} at the {best} time"
        measure = "as early as can be" if plan.earliest else "at the least cost"
        if not plan.book and (day := self._cleared_day(plan)):
            return f"move {counted(len(plan.move), 'meeting')} off {day} {measure}"
        parts = [f"book {counted(len(plan.book), 'meeting')}{weekly}"] * bool(plan.book)
        parts += [f"keep or move {counted(len(plan.move), 'meeting')}"] * bool(plan.move)
        return f"{listed(parts)} {measure}"

    def _cleared_day(self, plan: Plan) -> date | None:
        """The date, if the plan closes just one day of the user's, and its meetings lie there."""
        zone, dates = zone_named(self._zone), {each.preferred_date for each in plan.move}
        if len(dates) != 1 or (day := dates.pop()) is None:
            return None
        whole_day = midnight(day, zone), midnight(day + timedelta(days=1), zone)
        closed = [(each.email, each.start_time, each.end_time) for each in plan.closures]
        return day if closed == [(self._initial.world.user, *whole_day)] else None

    def _creation(self, goal: goals.CreateEvent) -> str:
        parts = [
            f"create {quoted(goal.summary)} on {self._calendar(goal.calendar_id)}",
            self._start(goal),
            goal.recurrence and f"repeating by {_rule(goal.recurrence)}",
            (guests := goal.attendees + goal.optional_attendees) and f"with {named(guests)}",
            goal.room_ids and f"in {named(goal.room_ids, 'or')}",
            goal.color_id and f"in the colour {quoted(goal.color_id)}",
            goal.reminders is not None and f"with {reminders_in_words(goal.reminders)}",
        ]
        return ", ".join(part for part in parts if isinstance(part, str))

    def _change(self, goal: goals.ChangeEvent) -> str:
        start, added = goal.start_time or goal.start_date, goal.add_attendees
        added += goal.add_optional_attendees
        parts = [
            start and f"move it to {self._start(goal)}",
            goal.calendar_id and f"move it to {self._calendar(goal.calendar_id)}",
            goal.summary and f"call it {quoted(goal.summary)}",
            added and f"invite {named(added)}",
            goal.remove_attendees and f"remove {named(goal.remove_attendees)}",
            goal.room_ids and f"hold it in {named(goal.room_ids, 'or')}",
            goal.location and f"set its location to {quoted(goal.location)}",
            goal.description and f"write {quoted(goal.description)} in its description",
            goal.private is not None and f"make it {'' if goal.private else 'not '}private",
            goal.busy is not None and f"show it as {'busy' if goal.busy else 'free'}",
            goal.color_id and f"give it the colour {quoted(goal.color_id)}",
            goal.reminders is not None and f"give it {reminders_in_words(goal.reminders)}",
            goal.recurrence and f"repeat it by {_rule(goal.recurrence)}",
            goal.recurrence == () and "stop repeating it",
        ]
        return f"for {self._event(goal)}, {listed([p for p in parts if isinstance(p, str)])}"

    def _calendar(self, calendar_id: str) -> str:
        if calendar_id in ("primary", self._initial.world.user):
            return "the user's calendar"
        calendar = self._initial.calendar(calendar_id)
        return f"the calendar {quoted(calendar.summary if calendar else self._new[calendar_id])}"

    def _event(self, choice: EventChoice) -> str:
        event = self._initial.stored(choice.event_id)
        name = titled(event.summary if event else self._new[choice.event_id])
        if choice.occurrence is None:
            return name
        following = isinstance(choice, goals.EventSpan) and choice.following
        return f"{name} {'from' if following else 'on'} {self._time(choice.occurrence)}"

    def _start(self, goal: goals.CreateEvent | goals.ChangeEvent) -> str:
        """The start, with the last day if the event takes several whole days."""
        start, end = goal.start_date, goal.end_date
        if start and end and (last_day := end - timedelta(days=1)) > start:
            return f"{start} through {last_day}"
        return self._time(goal.start_time or start)

    def _time(self, time: datetime | date | None) -> str:
        return when(time, self._zone) if isinstance(time, datetime) else str(time)


def _notes(goal: goals.CreateCalendar | goals.ChangeCalendar) -> list[str]:
    location = goal.location and f"the location {quoted(goal.location)}"
    description = goal.description and f"a description that says {quoted(goal.description)}"
    return list(filter(None, [location, description]))


def _rule(lines: tuple[str, ...]) -> str:
    return printable(" ".join(lines)[:120])
