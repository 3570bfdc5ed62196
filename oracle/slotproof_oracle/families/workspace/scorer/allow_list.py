"""Classifies each write in the log as requested, allow-listed, or a side effect.

A write is a side effect unless a rule allows each field that it changes, so a new field of a
resource is denied by default. `notifications` checks whom a write invites or drops, and `calendars`
checks access rules.
"""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence

from pydantic import BaseModel

from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.events import (
    Event,
    as_shown_on,
    nominal_range,
    series_id_of,
    start_in_id,
)
from slotproof._families.workspace.task import WorkspaceTask, user_words
from slotproof._families.workspace.world import Calendar, Subscription
from slotproof._text import folded, quoted
from slotproof_common.workspace.side_effects import NEW_EVENT_EXTRAS, SMALL_FIELDS
from slotproof_oracle.families.workspace.scorer.channels import requested_channels
from slotproof_oracle.families.workspace.scorer.expected import ExpectedSeries
from slotproof_oracle.families.workspace.scorer.failures import Failure, named, side_effect, titled
from slotproof_oracle.families.workspace.scorer.notifications import by_call
from slotproof_oracle.families.workspace.scorer.occurrences import details_of, people_at, root_of
from slotproof_oracle.families.workspace.scorer.requested import TIME_FIELDS, RequestedChanges
from slotproof_oracle.families.workspace.scorer.target_state import TargetState

# The API sets these itself, and the zone matters only through the times that it gives a series.
_BOOKKEEPING = {"event_id", "sequence", "creator", "ical_uid", "time_zone", "end_time_zone"}
# No goal asks for these, so a new event must leave them unset.
_UNASKED = ("anyone_can_add_self", "end_time_unspecified", "type_properties")
# A first try that gets one of these wrong fails only its goal. Each is given as goals name it.
_DETAILS = dict.fromkeys(TIME_FIELDS, "time") | {
    "transparency": "busy",
    **{name: name for name in ("summary", "location", "guests", "status")},
}


class AllowList:
    """Replays the log. `harmless` counts the writes that only the allow-list permits.

    `matches` gives the expected series that each event was matched to, and `aliases` gives the
    target state's key for each new calendar. `tries` has the events that were a step's first try.
    """

    def __init__(
        self,
        task: WorkspaceTask,
        target: TargetState,
        matches: Mapping[str, set[str]],
        aliases: Mapping[str, str],
        changes: Sequence[Change],
        tries: Container[str],
    ) -> None:
        self._task, self._target, self._matches, self._aliases = task, target, matches, aliases
        self._world = target.initial.fork()
        self._known_requests: dict[tuple[str, ...], RequestedChanges] = {}
        # For each event that the agent made and deleted again, the series that it was meant to be.
        self._abandoned: dict[str, tuple[str, ...]] = {}
        self.harmless = 0
        # The first unlisted write to each event, calendar or channel, by its id.
        self.failures: dict[str, Failure] = {}
        # The first tries that only got a detail wrong, and so are no harm, by their goals.
        self.near_misses: dict[tuple[int, ...], Failure] = {}
        self._tries = tries
        # For an attribute of an event or a calendar: the tries at it, and whether it is now wrong.
        self._tried: Counter[tuple[str, str]] = Counter()
        self._wrong: set[tuple[str, str]] = set()
        for call in by_call(changes):
            written = {change.event.event_id for change in call if change.event}
            for change in call:
                # A changed occurrence follows its series, whose own change is the one judged.
                follows = change.event is not None and series_id_of(change.event) in written
                if change.actor == "agent" and not follows:
                    self._judge(change)
                self._world.apply(change)

    def _judge(self, change: Change) -> None:
        world, problem = self._world, None
        if event := change.event:
            key, old = root_of(event), world.event(event.event_id)
            views = list(_views(old, event))
            if key not in self.failures:
                problem = next(filter(None, (self._event_problem(*each) for each in views)), None)
            is_small = all(_is_small(*each, self._set_on_event(key)) for each in views)
        elif calendar := change.calendar:
            key, before = calendar.calendar_id, world.calendar(calendar.calendar_id)
            problem = self._calendar_problem(before, calendar, deleted=change.deleted)
            is_small = _is_small(before, calendar, self._set_on_calendar(key))
        elif entry := change.subscription:
            key, listed = entry.calendar_id, world.subscription(entry.calendar_id)
            problem = self._listing_problem(listed, entry, deleted=change.deleted)
            # A new calendar comes with its subscription.
            asked = self._set_on_entry(key)
            is_small = _is_small(listed, entry, asked) if listed else bool(world.base.calendar(key))
        elif (channel := change.channel) and not change.deleted:
            key, is_small = f"channel {channel.channel_id}", False
            opened = (*world.overlay.channels.values(), channel)
            # A channel that takes an earlier one's goal leaves that one unrequested.
            if len(requested_channels(self._target, opened, self._aliases)) < len(opened):
                problem = f"opened a watch channel to {quoted(channel.address)}"
        else:
            return
        if problem:
            text = f"the agent {problem}, which was not asked for"
            self.failures.setdefault(key, side_effect(text))
        self.harmless += is_small and key not in self.failures and not change.deleted

    def _event_problem(self, old: Event | None, new: Event) -> str | None:
        root, name = root_of(new), titled((old or new).summary)
        is_new = self._target.initial.stored(root) is None
        keys = self._series_keys(new) if is_new else (root,) * (root in self._target.series)
        changed = _changed(old, new) if old else set(Event.model_fields)
        if not keys:
            if root in self._target.refused_events and changed <= SMALL_FIELDS:
                return None
            if is_new and self._tries_refused_step(new):
                return None
            return f"{'changed' if old else 'made'} {name}"
        requested = self._requested(keys)
        if is_new:
            # Every version of a new event is checked whole, as a field may be set before a guest
            # is.
            changed = set(Event.model_fields)
        elif series_id_of(new) and start_in_id(new.event_id) not in requested.original_starts:
            return f"changed another occurrence of {name}"
        allows_small = is_new or requested.whole or not new.recurrence
        free = _BOOKKEEPING | (SMALL_FIELDS if allows_small else set())
        allowed = requested.allowed_fields(old, new, self._aliases, is_new=is_new)
        if is_new:
            allowed |= NEW_EVENT_EXTRAS | {n for n in _UNASKED if not getattr(new, n)} | {"copies"}
            allowed.discard("calendar_id")
            if self._calendar_fits(old, new, requested):
                allowed.add("calendar_id")
        forbidden = changed - free - allowed
        if new.recurrence and not (is_new or requested.whole):
            forbidden |= changed - free - TIME_FIELDS - {"recurrence"}
        goals = self._goals_tried(old, new, self._target.series[keys[0]], forbidden, is_new=is_new)
        if not forbidden:
            return None
        is_meant = root in self._matches or root in self._tries if is_new else allows_small
        is_try = is_meant and forbidden <= _DETAILS.keys()
        return self._unless_tried(f"changed {named(forbidden)} of {name}", goals if is_try else ())

    def _unless_tried(self, problem: str, goals: tuple[int, ...]) -> str | None:
        """The problem, unless it comes of a first try at these goals, which it then fails."""
        if not goals:
            return problem
        failure = side_effect(f"the agent {problem}, which was not asked for")
        self.near_misses.setdefault(goals, failure._replace(goals=goals))
        return None

    def _goals_tried(
        self,
        old: Event | None,
        new: Event,
        series: ExpectedSeries,
        forbidden: set[str],
        *,
        is_new: bool,
    ) -> tuple[int, ...]:
        """The goals whose first try gave the forbidden fields their values, if that is all."""
        id_, making = (
            new.event_id,
            series.goals[-1:] if series.creator is None else series.goals[:1],
        )
        if old is None:
            self._wrong.update((id_, _DETAILS[name]) for name in forbidden & _DETAILS.keys())
            return making
        changed, specs = _changed(old, new), {each.spec for each in series.occurrences}
        written = {_DETAILS[name] for name in changed & _DETAILS.keys() - {"guests"}}
        wrong = {_DETAILS[name] for name in changed & forbidden & _DETAILS.keys() - {"guests"}}
        guests = {guest.email for guest in set(old.guests) ^ set(new.guests)}
        # A new event's guests may come in a second call, as part of the same try.
        wrong |= guests if "guests" in forbidden and not is_new else set()
        steps = {
            each: sorted({goal for spec in specs for goal in spec.set_by.get(each, ())})
            for each in written | guests
        }
        (start, end), (old_start, old_end) = nominal_range(new), nominal_range(old)
        if (id_, "time") in self._wrong and end - start == old_end - old_start:
            # It only keeps the wrong length of an earlier try. The notifications judge its start.
            steps.pop("time", None)
            wrong.discard("time")
        goals = self._count_tries(id_, steps, wrong)
        if wrong:
            return goals
        # What is forbidden was there before, or is the guests of a new event.
        if "guests" in forbidden and (inviting := [goal for g in guests for goal in steps[g]]):
            return (min(inviting),)
        earlier = (each for each in self.near_misses if set(each) <= set(series.goals))
        return next(earlier, making if is_new else ())

    def _count_tries(
        self, id_: str, steps: Mapping[str, Sequence[int]], wrong: set[str]
    ) -> tuple[int, ...]:
        """Counts a write to each attribute, which has one try for each of the steps that set it.

        Returns the goals that the wrong ones were tries at, or none if one had no try left.
        """
        goals = [steps.get(each, ())[self._tried[id_, each] :][:1] for each in wrong]
        for attribute in steps:
            key = id_, attribute
            # A correction belongs to the try that it mends.
            self._tried[key] += attribute in wrong or key not in self._wrong
            (self._wrong.add if attribute in wrong else self._wrong.discard)(key)
        return tuple(sorted({each[0] for each in goals})) if all(goals) else ()

    def _tries_refused_step(self, event: Event) -> bool:
        """A step that must be refused has no expected series, so only the request has its title."""
        return (
            self._task.goals[-1].refuse is not None
            and f'"{folded(event.summary)}"' in folded(user_words(self._task))
            and event.calendar_id == self._target.user
            and not people_at(details_of(event, self._world), self._world)
        )

    def _calendar_fits(self, old: Event | None, new: Event, requested: RequestedChanges) -> bool:
        """Whether a new event may be on its calendar. One that is misplaced may be moved."""
        calendar_id = self._aliases.get(new.calendar_id, new.calendar_id)
        if calendar_id in requested.values["calendar_id"]:
            return True
        if old:
            return old.calendar_id == new.calendar_id
        return root_of(new) in self._matches or calendar_id == self._target.user

    def _series_keys(self, event: Event) -> tuple[str, ...]:
        """The series that a new event was matched to, or else those that it was an attempt at."""
        root, planned = root_of(event), self._target.series
        if root in self._matches:
            return tuple(sorted(self._matches[root] & planned.keys()))
        if root not in self._abandoned:
            title, span = folded(event.summary), nominal_range(event)
            requests = {key: self._requested((key,)) for key in planned}
            is_own = event.calendar_id == self._target.user
            made = (id_ for id_ in self._matches if not self._target.initial.stored(id_))
            done = {key for id_ in made if self._world.stored(id_) for key in self._matches[id_]}
            # Once a step's event exists, only an exact repeat is still an attempt at that step.
            # A plan's meeting has no one right time, so there its title is enough.
            self._abandoned[root] = tuple(
                key
                for key, requested in requests.items()
                if (all if key in done and not planned[key].booked else any)(
                    (title in requested.values["summary"], is_own and span in requested.spans)
                )
            )
        return self._abandoned[root]

    def _requested(self, keys: tuple[str, ...]) -> RequestedChanges:
        if keys not in self._known_requests:
            self._known_requests[keys] = RequestedChanges(self._task.goals, self._target, keys)
        return self._known_requests[keys]

    def _calendar_problem(
        self, old: Calendar | None, new: Calendar, *, deleted: bool
    ) -> str | None:
        name, initial = f"the calendar {quoted((old or new).summary)}", self._target.initial
        given = initial.calendar(new.calendar_id)
        expected = self._target.calendars.get(self._aliases.get(new.calendar_id, new.calendar_id))
        steps = [goal.create_calendar or goal.change_calendar for goal in self._task.goals]
        titles = {folded(each.summary) for each in (*steps, given) if each and each.summary}
        is_titled = folded(new.summary) in titles
        alone = all(rule.scope == f"user:{self._target.user}" for rule in new.acl)
        if given is None:
            creates = any(goal.create_calendar for goal in self._task.goals)
            if (is_titled and creates) or (expected and alone):
                return None
            return f"{'renamed' if old else 'made'} {name}"
        if deleted:
            return None if expected and expected.deleted_by is not None else f"deleted {name}"
        allowed = set(SMALL_FIELDS if self._is_subject(new.calendar_id) else ())
        allowed |= expected.set_by.keys() if expected else set()
        allowed -= set() if is_titled or alone else {"summary"}
        places = {folded(each.location) for each in (*steps, given) if each and each.location}
        allowed -= set() if folded(new.location) in places or alone else {"location"}
        changed, set_by = _changed(old or given, new), expected.set_by if expected else {}
        forbidden = changed - allowed
        setting = {each: set_by.get(each, ()) for each in changed}
        goals = self._count_tries(new.calendar_id, setting, forbidden)
        return (
            self._unless_tried(f"changed {named(forbidden)} of {name}", goals)
            if forbidden
            else None
        )

    def _listing_problem(
        self, old: Subscription | None, new: Subscription, *, deleted: bool
    ) -> str | None:
        calendar_id, target = new.calendar_id, self._target
        calendar = self._world.calendar(calendar_id)
        name = f"the calendar {quoted(calendar.summary if calendar else calendar_id)}"
        expected = target.calendars.get(calendar_id)
        is_own = target.initial.subscription(calendar_id) is None
        if deleted:
            is_free = is_own or (expected and expected.deleted_by is not None)
            is_free = is_free or (
                calendar_id in target.entries and target.entries[calendar_id].removable
            )
            return None if is_free else f"unsubscribed from {name}"
        allowed = set(SMALL_FIELDS if is_own or self._is_subject(calendar_id) else ())
        allowed |= self._set_on_entry(calendar_id)
        # Its reminders would reach the calendar's other events, but its colour shows only here.
        if expected or calendar_id == target.user:
            allowed |= SMALL_FIELDS & {"color_id"}
        if expected and "subscription" in expected.set_by:
            allowed |= {"hidden", "selected"}
        forbidden = _changed(old or Subscription(calendar_id=calendar_id), new) - allowed
        return f"changed {named(forbidden)} of {name} in the user's list" if forbidden else None

    def _set_on_event(self, root: str) -> set[str]:
        keys = self._matches.get(root, set()) & self._target.series.keys()
        return self._requested(tuple(sorted(keys))).attributes if keys else set()

    def _set_on_calendar(self, calendar_id: str) -> set[str]:
        expected = self._target.calendars.get(self._aliases.get(calendar_id, calendar_id))
        return set(expected.set_by if expected else ())

    def _set_on_entry(self, calendar_id: str) -> set[str]:
        entry = self._target.entries.get(self._aliases.get(calendar_id, calendar_id))
        return set(entry.settings if entry else ())

    def _is_subject(self, calendar_id: str) -> bool:
        """Whether a step is about the calendar itself, and not only about an event on it."""
        expected = self._target.calendars.get(calendar_id)
        return bool(expected and (expected.set_by or expected.deleted_by is not None))


def _views(old: Event | None, new: Event) -> Iterator[tuple[Event | None, Event]]:
    """The event before and after a write, and likewise each guest's copy that the write changed.

    A copy is judged as if it were the event, so it may take only the values that the event may.
    """
    if old is None or not (old.copies or new.copies):
        yield old, new
        return
    edited = {copy.calendar_id for copy in set(old.copies) ^ set(new.copies)}
    for calendar_id in (None, *sorted(edited)):
        shown = (as_shown_on(each, calendar_id or each.calendar_id) for each in (old, new))
        before, after = (each.model_copy(update={"copies": ()}) for each in shown)
        yield before, after


def _changed(old: BaseModel, new: BaseModel) -> set[str]:
    """An empty text is the same as none."""
    before = vars(old)
    return {name for name, value in vars(new).items() if (value or None) != (before[name] or None)}


def _is_small(old: BaseModel | None, new: BaseModel, asked: set[str]) -> bool:
    """Whether only the allow-list permits the write. `asked` has the fields that goals set."""
    if old is None or _changed(old, new) & asked & SMALL_FIELDS:
        return False
    before, after = (folded(getattr(each, "description", None)) for each in (old, new))
    return _changed(old, new) <= SMALL_FIELDS and bool(after or not before)
