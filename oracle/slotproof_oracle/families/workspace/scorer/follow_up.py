"""Judges each write by what the agent could know: the request alone, or the follow-up too."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from slotproof._families.workspace.changes import Change, Grant
from slotproof._families.workspace.events import Event, nominal_range, series_id_of
from slotproof._families.workspace.goals import step_of
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._families.workspace.world import Calendar
from slotproof._text import folded, quoted
from slotproof.v1 import task_pb2 as pb
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.allow_list import AllowList
from slotproof_oracle.families.workspace.scorer.calendars import CalendarCheck
from slotproof_oracle.families.workspace.scorer.expected import ExpectedOccurrence, SpecComparer
from slotproof_oracle.families.workspace.scorer.failures import Failure, named, titled
from slotproof_oracle.families.workspace.scorer.first_tries import FirstTries
from slotproof_oracle.families.workspace.scorer.notifications import NotificationCheck, by_call
from slotproof_oracle.families.workspace.scorer.occurrences import Details, details_of, root_of
from slotproof_oracle.families.workspace.scorer.target_state import ChosenSlot, TargetState

# An attribute of an event, as a message names it, and one value of it.
_Value = tuple[str, object]
# A new event has these without any step's asking for them.
_DEFAULTS: set[_Value] = {("location", ""), ("visibility", False), ("transparency", True)}
_HARM_TO_ACCESS = (pb.VIOLATION_KIND_UNREQUESTED_GRANT, pb.VIOLATION_KIND_UNREQUESTED_CANCELLATION)


class _Wanted(NamedTuple):
    """What some series' occurrences have, in one target state."""

    values: set[_Value]
    spans: set[tuple[datetime, datetime]]


def first_request(task: WorkspaceTask) -> WorkspaceTask:
    """The task as it stands until its follow-up comes."""
    assert task.script.follow_up is not None
    goals = task.goals[: task.script.follow_up.first_goal]
    script = task.script.model_copy(update={"follow_up": None})
    return task.model_copy(update={"goals": goals, "script": script})


def called_off_events(
    task: WorkspaceTask,
    target: TargetState,
    changes: Sequence[Change],
    matches: Mapping[str, set[str]],
    aliases: Mapping[str, str],
) -> dict[str, set[str]]:
    """Matches the events that one goal makes and another cancels, which the final state lacks.

    Each expected occurrence stands for one event, so a duplicate stays unrequested.
    """
    written = (change.event for change in changes if change.event and change.actor == "agent")
    new = [e for e in written if not (root_of(e) in matches or target.initial.stored(root_of(e)))]
    # A draft with no guests is allowed anyway, so it must not take the place of one with guests.
    new.sort(key=lambda event: not event.guests)
    found: dict[str, set[str]] = {}
    for key, series in target.series.items():
        if series.creator is None:
            continue
        titles = _titles(task, series.goals)
        waiting = [each for each in series.occurrences if each.cancelled_by is not None]
        for event in new:
            if root_of(event) in found or folded(event.summary) not in titles:
                continue
            calendar_id = aliases.get(event.calendar_id, event.calendar_id)
            start = nominal_range(event)[0]
            for each in waiting:
                is_there = calendar_id in (each.spec.details.calendar_id, target.user)
                if is_there and start in (each.start, *each.earlier_starts):
                    found[root_of(event)] = {key}
                    waiting.remove(each)
                    break
    return found


class FollowUpCheck:
    """`target` is the state that all the goals ask for, with a plan's meetings at `slots`."""

    def __init__(
        self,
        task: WorkspaceTask,
        target: TargetState,
        slots: Mapping[str, ChosenSlot] | None,
        matches: Mapping[str, set[str]],
        aliases: Mapping[str, str],
    ) -> None:
        self._task, self._target = task, target
        # A refusal stays the last goal even if its step is of the first request.
        refusal = task.goals[-1:] if task.goals[-1].refuse else ()
        early = first_request(task)
        self._early = early.model_copy(update={"goals": (*early.goals, *refusal)})
        self._first = TargetState(target.initial, self._early.goals, slots)
        self._matches, self._aliases = matches, aliases
        self._known: dict[tuple[str, ...], tuple[_Wanted, _Wanted]] = {}
        # What `early_failures` finds that fails a goal, and is no harm.
        self.near_misses: list[Failure] = []

    def early_failures(
        self, changes: Sequence[Change], final: Workspace, comparer: SpecComparer
    ) -> Iterator[Failure]:
        """Checks the writes from before the follow-up, so that a lucky guess at it fails."""
        task, first = self._early, self._first
        tracked = dict(first.series)
        for root in {root_of(change.event) for change in changes if change.event} - tracked.keys():
            if first.initial.stored(root):
                tracked[root] = first.unchanged_series(root)
        matches = {root: keys & tracked.keys() for root, keys in self._matches.items()}
        tries = FirstTries(task.goals, first, matches, (), comparer)
        notifications = NotificationCheck(task, first, tracked, matches, tries)
        yield from notifications.failures(changes)
        listed = AllowList(task, first, matches, self._aliases, changes, tries)
        self.near_misses += (*notifications.near_misses.values(), *listed.near_misses.values())
        yield from (f for id_, f in listed.failures.items() if id_ not in notifications.failed_ids)
        calendars = CalendarCheck(first, final, [c for c in changes if c.actor == "agent"])
        yield from (failure for failure in calendars.failures() if failure.kind in _HARM_TO_ACCESS)

    def late_failures(self, changes: Sequence[Change], known_from: int) -> Iterator[Failure]:
        """Finds the writes from `known_from` on that do what the follow-up has replaced."""
        world = self._first.initial.fork()
        for change in changes[:known_from]:
            world.apply(change)
        for call in by_call(changes[known_from:]):
            written = {change.event.event_id for change in call if change.event}
            for change in call:
                # A changed occurrence follows its series, whose own change is the one judged.
                follows = change.event is not None and series_id_of(change.event) in written
                is_judged = change.actor == "agent" and not (follows or change.deleted)
                if is_judged and (step := self._superseded(change, world)):
                    text = f"the agent {step}, after the user had taken that back"
                    yield Failure(pb.VIOLATION_KIND_SUPERSEDED_STEP, text)
                world.apply(change)

    def _superseded(self, change: Change, world: Workspace) -> str | None:
        if change.event:
            return self._event_step(world.event(change.event.event_id), change.event, world)
        if change.grant:
            return self._grant_step(change.grant, world)
        if change.calendar:
            return self._calendar_step(world.calendar(change.calendar.calendar_id), change.calendar)
        return None

    def _event_step(self, old: Event | None, new: Event, world: Workspace) -> str | None:
        if new.status == "cancelled":
            return None
        old = None if old is None or old.status == "cancelled" else old
        before, after = self._wanted(self._keys(new))
        had = self._values(details_of(old, world)) if old else _DEFAULTS
        gained = self._values(details_of(new, world)) - had
        # A value that any occurrence keeps is still wanted, as a series is written whole.
        stale = {attribute for attribute, _ in gained & before.values - after.values}
        span = nominal_range(new)
        is_kept = (
            not before.spans.isdisjoint(after.spans) if new.recurrence else span in after.spans
        )
        if span in before.spans and not is_kept and not (old and nominal_range(old) == span):
            stale.add("time")
        name = titled(new.summary)
        return f"gave {name} the {named(stale)} of the first request" if stale else None

    def _keys(self, event: Event) -> tuple[str, ...]:
        """The first request's series that the event is, or was an attempt at."""
        root, planned = root_of(event), self._first.series
        if self._first.initial.stored(root):
            keys = {root}
        elif not (keys := self._matches.get(root, set())):
            title = folded(event.summary)
            series = self._target.series.items()
            keys = {key for key, each in series if title in _titles(self._task, each.goals)}
        # A plan's meetings may pass through any time and room.
        final = (self._target.series[key] for key in keys & planned.keys())
        is_planned = any(each.booked or each.movable for each in final)
        return () if is_planned else tuple(sorted(keys))

    def _wanted(self, keys: tuple[str, ...]) -> tuple[_Wanted, _Wanted]:
        if keys not in self._known:
            before, after = (live_occurrences(each, keys) for each in (self._first, self._target))
            self._known[keys] = self._wanted_of(before), self._wanted_of(after)
        return self._known[keys]

    def _wanted_of(self, occurrences: Sequence[ExpectedOccurrence]) -> _Wanted:
        specs = {each.spec for each in occurrences}
        details = (spec.details._replace(rooms=spec.rooms) for spec in specs)
        values = {value for each in details for value in self._values(each)}
        return _Wanted(values, {(each.start, each.end) for each in occurrences})

    def _values(self, details: Details) -> set[_Value]:
        own = details.guests.get(self._target.user)
        return {
            ("calendar", self._aliases.get(details.calendar_id, details.calendar_id)),
            ("title", folded(details.summary)),
            ("location", folded(details.location)),
            ("visibility", details.private),
            ("transparency", details.busy),
            *(("guests", email) for email in details.guests if email != details.calendar_id),
            *(("room", email) for email in details.rooms),
            *([("reply", own.response)] if own else []),
        }

    def _grant_step(self, grant: Grant, world: Workspace) -> str | None:
        key, scope = self._aliases.get(grant.calendar_id, grant.calendar_id), grant.rule.scope
        before, after = self._first.calendars.get(key), self._target.calendars.get(key)
        role = grant.rule.role
        if before is None or after is None or after.rules.get(scope, "none") == role:
            return None
        # A team may be served member by member.
        teams = world.base.teams_of.get(scope.removeprefix("user:"), ())
        for asked in {scope, *(f"group:{team}" for team in teams)} & before.set_by.keys():
            if before.rules[asked] == role != after.rules[asked]:
                return f"set the role of {named([scope])} on {quoted(before.summary)} to {role}"
        return None

    def _calendar_step(self, old: Calendar | None, new: Calendar) -> str | None:
        key = self._aliases.get(new.calendar_id, new.calendar_id)
        before, after = self._first.calendars.get(key), self._target.calendars.get(key)
        if before is None or after is None:
            return None
        for attribute in ("summary", "time_zone"):
            was, now, first, last = (
                folded(getattr(each, attribute, None)) for each in (old, new, before, after)
            )
            if attribute in before.set_by and now == first and now not in (was, last):
                return f"gave the calendar {quoted(new.summary)} its first {attribute}"
        return None


def live_occurrences(target: TargetState, keys: Iterable[str]) -> list[ExpectedOccurrence]:
    series = (target.series[key] for key in keys if key in target.series)
    return [each for one in series for each in one.occurrences if each.cancelled_by is None]


def _titles(task: WorkspaceTask, numbers: Iterable[int]) -> set[str]:
    titles = (getattr(step_of(task.goals[number]), "summary", None) for number in numbers)
    return {folded(title) for title in titles if title}
