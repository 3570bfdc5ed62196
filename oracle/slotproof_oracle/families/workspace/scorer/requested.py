"""Works out which fields of an event the agent may write on its way to the goals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from slotproof._families.workspace.events import Event, Guest, nominal_range
from slotproof._families.workspace.goals import ChangeEvent, CreateEvent, Goal, is_plan, step_of
from slotproof._models.base import SparseModel
from slotproof._text import folded
from slotproof_oracle.families.workspace.scorer.edits import calendar_named, people_named
from slotproof_oracle.families.workspace.scorer.expected import ExpectedSeries
from slotproof_oracle.families.workspace.scorer.occurrences import Details, details_of, people_at
from slotproof_oracle.families.workspace.scorer.target_state import TargetState

TIME_FIELDS = {"start_time", "end_time", "start_date", "end_date"}
_FIELD_OF_ATTRIBUTE = {"private": "visibility", "busy": "transparency"}
# Each list of guests in a goal, and whether they are optional.
_GUEST_LISTS = {
    **dict.fromkeys(("attendees", "add_attendees"), False),
    **dict.fromkeys(("optional_attendees", "add_optional_attendees"), True),
}


class RequestedChanges:
    """What the goals do to the expected series with these keys, at any step of the request."""

    def __init__(self, goals: Sequence[Goal], target: TargetState, keys: Sequence[str]) -> None:
        self._initial, self._user = target.initial, target.user
        self._searches = any(map(is_plan, goals))
        # The attributes that a step sets or leaves open, and the fields that may take any value.
        self.attributes: set[str] = set()
        self._open_fields: set[str] = set()
        # The values that each field takes on the way, and likewise the times.
        self.values: defaultdict[str, set[object]] = defaultdict(set)
        self.spans: set[tuple[datetime, datetime]] = set()
        self._starts: set[datetime] = set()
        self._lengths: set[timedelta] = set()
        # The occurrences that a step concerns, and whether one concerns the whole series.
        self.original_starts: set[datetime | None] = set()
        self.whole = False
        # Whether a plan places it, which lets it pass through any time.
        self._is_planned = False
        # Whether a step cancels occurrences, and whether one may be met by rewriting the RRULE.
        self._cancels = self._reshapes = self._has_rooms = False
        for series in map(target.series.__getitem__, keys):
            self._add_series(series)
            for number in series.goals:
                if not is_plan(goals[number]):
                    self._add_step(step_of(goals[number]))
            if series.booked:
                self._add_step(series.booked)
        for stored in filter(None, map(self._initial.stored, keys)):
            for event in (stored, *self._initial.exceptions(stored.event_id)):
                self._add_values(details_of(event, self._initial))

    def allowed_fields(
        self, old: Event | None, new: Event, aliases: Mapping[str, str], *, is_new: bool
    ) -> set[str]:
        """The fields that this write may change. `is_new` means that the agent made the event."""
        details, attributes = details_of(new, self._initial), self.attributes
        # While an event has no guests, a mistake in what the agent is to set may be corrected.
        alone = not people_at(details, self._initial)
        allowed = set(self._open_fields)
        for name, value in _values(details, aliases).items():
            if value in self.values[name] or (alone and (is_new or name in attributes)):
                allowed.add(name)
        # A type tells colleagues that the user is away or busy, even on an event with no guests.
        if details.event_type not in self.values["event_type"]:
            allowed.discard("event_type")
        if is_new and not details.summary and not (old and old.summary):
            allowed.add("summary")
        if old and details.summary and self._spoils_title(old, new):
            allowed.discard("summary")
        widens = new.visibility == "public" and not alone
        if "visibility" not in attributes and (widens or not is_new):
            allowed.discard("visibility")
        if details.located_in_room:
            allowed.add("location")
        # A series may lose its first occurrences by starting later.
        if is_new or "time" in attributes or (new.recurrence and self._reshapes):
            start, end = nominal_range(new)
            # A move may take two calls, one for each end.
            ends = {each for _, each in self.spans} | {nominal_range(old)[1] if old else None}
            if alone or self._is_planned or end - start in self._lengths or end in ends:
                allowed |= TIME_FIELDS
            if old and self._spoils_time(old, new):
                allowed -= TIME_FIELDS
        if is_new or "time" in attributes or self._cancels or self._reshapes:
            allowed.add("recurrence")
        if (is_new and alone) or self._guests_fit(old, new, is_new=is_new):
            allowed.add("guests")
        if new.status == "cancelled":
            allowed.add("status")
        elif old and old.status == "cancelled" and self._cancels and not alone:
            # Restoring it invites its guests again.
            allowed.discard("status")
        return allowed

    def _spoils_title(self, old: Event, new: Event) -> bool:
        """Replacing a correct title with a wrong one is no step towards the goal."""
        titles = self.values["summary"]
        return folded(old.summary) in titles and folded(new.summary) not in titles

    def _spoils_time(self, old: Event, new: Event) -> bool:
        """Nor is leaving the only correct time. A plan has many correct times."""
        was_correct = self.spans == {nominal_range(old)} and not self._searches
        return was_correct and nominal_range(new)[0] not in self._starts

    def _guests_fit(self, old: Event | None, new: Event, *, is_new: bool) -> bool:
        before = {guest.email: guest for guest in old.guests} if old else {}
        after = {guest.email: guest for guest in new.guests}

        def fits(email: str, was: Guest | None, now: Guest | None) -> bool:
            is_requested = is_new or email in self.attributes
            if now and now.additional_guests > (was.additional_guests if was else 0):
                return False
            if email in self._initial.base.rooms:
                may_change = is_new or not self.attributes.isdisjoint(("time", "rooms"))
                return bool(was and now) or (self._has_rooms and may_change)
            if email == new.calendar_id or (email == self._user and "user" in self.attributes):
                # An organiser has the event whether or not they are listed as a guest.
                return is_requested or not (was and now)
            if now is None:
                return is_requested or self._cancels
            return is_requested and (email, now.optional) in self.values["guests"]

        return all(
            fits(email, before.get(email), after.get(email))
            for email in before.keys() | after.keys()
            if before.get(email) != after.get(email)
        )

    def _add_series(self, series: ExpectedSeries) -> None:
        for each in series.occurrences:
            self.spans.add((each.start, each.end))
            self._starts.update((each.start, *each.earlier_starts))
            self._lengths.add(each.end - each.start)
            self._cancels |= each.cancelled_by is not None
            if each.spec.set_by or each.cancelled_by is not None:
                self.original_starts.add(each.original_start)
        self.whole |= series.whole
        self._is_planned |= bool(series.booked or series.movable)
        self.values["guests"].update((email, False) for email in series.pooled)
        if series.may_change_room:
            self._open_fields.add("location")
        for spec in {each.spec for each in series.occurrences}:
            attributes = spec.set_by.keys() | spec.free
            self.attributes |= {_FIELD_OF_ATTRIBUTE.get(each, each) for each in attributes}
            self._open_fields |= {_FIELD_OF_ATTRIBUTE.get(each, each) for each in spec.free}
            self._has_rooms |= bool(spec.rooms) or "rooms" in attributes
            self._add_values(spec.details)

    def _add_step(self, goal: SparseModel) -> None:
        """Adds the values that a later step replaces, which the target state no longer has."""
        step = goal.model_dump()
        self._reshapes |= "occurrence" in step
        for name in step.keys() & {"summary", "location"}:
            self.values[name].add(folded(step[name]))
        for attribute, name in _FIELD_OF_ATTRIBUTE.items():
            self.values[name].add(step.get(attribute))
        if "calendar_id" in step:
            self.values["calendar_id"].add(calendar_named(step["calendar_id"], self._initial))
        if isinstance(goal, CreateEvent | ChangeEvent):
            if goal.start_time and goal.end_time:
                self._lengths.add(goal.end_time - goal.start_time)
            if goal.start_date and goal.end_date:
                self._lengths.add(goal.end_date - goal.start_date)
        for name, optional in _GUEST_LISTS.items():
            people = people_named(step.get(name, ()), self._initial)
            self.values["guests"].update((email, optional) for email in people)
        if isinstance(goal, CreateEvent):
            if goal.location is None:
                self._open_fields.add("location")
            self.values["visibility"].add(bool(goal.private))
            self.values["transparency"].add(goal.busy is not False)

    def _add_values(self, details: Details) -> None:
        for name, value in _values(details, {}).items():
            self.values[name].add(value)
        self.values["guests"].update(
            (each.email, each.optional) for each in details.guests.values()
        )


def _values(details: Details, aliases: Mapping[str, str]) -> dict[str, object]:
    """An event's fields, in the form in which they are compared."""
    rights = ("guests_can_modify", "guests_can_invite_others", "guests_can_see_other_guests")
    return {
        "calendar_id": aliases.get(details.calendar_id, details.calendar_id),
        "summary": folded(details.summary),
        "location": folded(details.location),
        "visibility": details.private,
        "transparency": details.busy,
        "status": details.tentative,
        "event_type": details.event_type,
        **dict(zip(rights, details.rights, strict=True)),
    }
