"""Applies one goal to the expected occurrences of an event or series."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.workspace import goals
from slotproof._families.workspace.events import Event, Guest, guest_of, midnight
from slotproof._models.validation import validate
from slotproof._zones import zone_named
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.expected import (
    ExpectedOccurrence,
    ExpectedSeries,
    OccurrenceSpec,
)
from slotproof_oracle.families.workspace.scorer.failures import when
from slotproof_oracle.families.workspace.scorer.occurrences import (
    is_endless,
    people_at,
    unmodified_occurrences,
    without_exdates,
)


class SeriesEditor:
    """Edits on behalf of the goal with this number and case. `zone` is the user's."""

    def __init__(self, initial: Workspace, zone: str, number: int, case: str) -> None:
        self._initial, self._user, self._zone = initial, initial.world.user, zone
        self._number, self._case = number, case

    def new_series(self, key: str, goal: goals.CreateEvent) -> ExpectedSeries:
        calendar_id = calendar_named(goal.calendar_id, self._initial)
        required = people_named(goal.attendees, self._initial)
        optional = people_named(goal.optional_attendees, self._initial)
        fields = goal.model_dump(include={"start_time", "end_time", "start_date", "end_date"})
        fields |= {
            "event_id": key,
            "calendar_id": calendar_id,
            "summary": goal.summary,
            "location": goal.location,
            "time_zone": goal.time_zone or self._zone,
            "recurrence": goal.recurrence,
            "visibility": "private" if goal.private else "default",
            "transparency": "transparent" if goal.busy is False else "opaque",
            "color_id": goal.color_id,
            "default_reminders": goal.reminders is None,
            "reminders": goal.reminders or (),
            "guests": [
                {"email": email, "optional": email not in required}
                for email in dict.fromkeys((*required, *optional))
            ],
        }
        event = self.validated(fields)
        # An EXDATE may also be met by cancelling that occurrence once the series exists.
        kept = {each.start for each in unmodified_occurrences(event, self._initial)}
        whole = unmodified_occurrences(without_exdates(event), self._initial)
        if not kept:
            raise self.bad("has no occurrence; mend its recurrence")
        free = {
            "location": goal.location is None,
            "busy": goal.busy is None and goal.start_date is not None,
            "user": guest_of(event, self._user) is None,
        }
        attributes = ("summary", "location", *(guest.email for guest in event.guests))
        attributes += tuple(_small_fields(goal))
        spec = OccurrenceSpec(
            whole[0].details,
            set_by=dict.fromkeys(attributes, ()),
            free=frozenset(attribute for attribute, is_free in free.items() if is_free),
            room_choices=frozenset(goal.room_ids),
            passages=(goal.description,) if goal.description else (),
            invitable=people_at(whole[0].details, self._initial),
        )
        expected = [ExpectedOccurrence.like(each, spec) for each in whole]
        zone, number = fields["time_zone"], self._number
        series = ExpectedSeries(expected, zone, is_endless(event), number)
        self.cancel(series, [n for n, each in enumerate(expected) if each.start not in kept])
        series.goals = (number,)
        series.exceptions = {each.start for each in whole} - kept
        return series

    def validated(self, fields: Mapping[str, object]) -> Event:
        """An event with these fields. An error names the goal."""
        return validate(Event, fields, "task", f"goals[{self._number}]", self._case)

    def cancel(self, series: ExpectedSeries, indices: list[int]) -> None:
        for n in indices:
            series.update(n, cancelled_by=self._number)

    def respond(self, series: ExpectedSeries, indices: list[int], goal: goals.Respond) -> None:
        def answered(spec: OccurrenceSpec) -> OccurrenceSpec:
            if (guest := spec.details.guests.get(self._user)) is None:
                raise self.bad("is for an event to which the user is not invited; invite them")
            guest = guest.model_copy(update={"response": goal.response})
            details = spec.details._replace(guests={**spec.details.guests, self._user: guest})
            return replace(spec, details=details, set_by=self._set_by(spec, [self._user]))

        _rewrite(series, indices, answered)

    def change(self, series: ExpectedSeries, indices: list[int], goal: goals.ChangeEvent) -> None:
        if goal.start_time or goal.start_date:
            self._move(series, indices, goal)
        _rewrite(series, indices, lambda spec: self._changed(spec, goal))

    def _move(self, series: ExpectedSeries, indices: list[int], goal: goals.ChangeEvent) -> None:
        anchor, zone = series.occurrences[indices[0]], zone_named(series.zone)
        was_all_day, all_day = anchor.spec.details.all_day, goal.start_date is not None
        start = midnight(goal.start_date) if goal.start_date else goal.start_time
        end = midnight(goal.end_date) if goal.end_date else goal.end_time
        assert start is not None
        if all_day != was_all_day and end is None:
            raise self.bad("turns times into whole days or back, so it needs an end; add one")
        old_clock, new_clock = (UTC if each else zone for each in (was_all_day, all_day))
        wall = start.astimezone(new_clock)
        days = wall.date() - anchor.start.astimezone(old_clock).date()
        for n in indices:
            old = series.occurrences[n]
            if (
                len(indices) > 1
                and old.original_start not in (None, old.start)
                and not old.earlier_starts
            ):
                problem = f"spans {when(old.start, self._zone)}, which has been moved by itself"
                raise self.bad(f"{problem}, so its new time is unclear; move a span without it")
            day = old.start.astimezone(old_clock).date() + days
            new = datetime.combine(day, wall.time(), new_clock).astimezone(UTC)
            new = start if old is anchor else new
            length = end - start if end else old.end - old.start
            earlier = (*old.earlier_starts, old.start)
            series.update(n, start=new, end=new + length, earlier_starts=earlier)

    def _changed(self, spec: OccurrenceSpec, goal: goals.ChangeEvent) -> OccurrenceSpec:
        fields = goal.model_dump(include={"summary", "location", "private", "busy"})
        fields |= _small_fields(goal)
        attributes, free, gone = set(fields), set(spec.free), set(goal.remove_attendees)
        if goal.start_time or goal.start_date:
            fields["all_day"] = goal.start_date is not None
            attributes.add("time")
        if goal.calendar_id:
            fields["calendar_id"] = calendar_named(goal.calendar_id, self._initial)
            attributes.add("calendar_id")
            free.add("user")
        if goal.description:
            attributes.add("description")
        if goal.room_ids or gone & self._initial.base.rooms.keys():
            attributes.add("rooms")
            if "location" not in spec.set_by:
                free.add("location")
        if goal.following:
            free.add("replies")
        guests = {email: guest for email, guest in spec.details.guests.items() if email not in gone}
        for optional, added in ((True, goal.add_optional_attendees), (False, goal.add_attendees)):
            for email in people_named(added, self._initial):
                guest = guests.get(email) or Guest(email=email)
                guests[email] = guest.model_copy(update={"optional": optional})
                attributes.add(email)
                free -= {"user"} if email == self._user else set()
        details = spec.details._replace(guests=guests, rooms=spec.details.rooms - gone, **fields)
        before, after = people_at(spec.details, self._initial), people_at(details, self._initial)
        return OccurrenceSpec(
            details,
            set_by=self._set_by(spec, attributes | gone),
            free=frozenset(free - attributes),
            room_choices=frozenset(goal.room_ids or spec.room_choices - gone),
            passages=(*spec.passages, *filter(None, [goal.description])),
            invitable=spec.invitable | after,
            # Splitting a series ends the old one for everyone.
            droppable=spec.droppable | (before | after if goal.following else before - after),
        )

    def for_added(self, spec: OccurrenceSpec) -> OccurrenceSpec:
        """The spec of the occurrences that a new rule adds, which may be a series of their own."""
        return replace(spec, set_by=self._set_by(spec, ["time"]), free=spec.free | {"replies"})

    def _set_by(self, spec: OccurrenceSpec, names: Iterable[str]) -> dict[str, tuple[int, ...]]:
        """The spec's `set_by`, with this goal added for these attributes."""
        added = {name: (*spec.set_by.get(name, ()), self._number) for name in names}
        return {**spec.set_by, **added}

    def bad(self, problem: str) -> SlotproofError:
        return bad_goal(self._number, self._case, problem)


def bad_goal(number: int, case: str, problem: str) -> SlotproofError:
    return invalid_field(f"task.goals[{number}].{case}", problem)


def _small_fields(goal: goals.CreateEvent | goals.ChangeEvent) -> dict[str, object]:
    fields = {"color_id": goal.color_id, "reminders": goal.reminders}
    return {name: value for name, value in fields.items() if value is not None}


def _rewrite(
    series: ExpectedSeries, indices: list[int], change: Callable[[OccurrenceSpec], OccurrenceSpec]
) -> None:
    changed = {spec: change(spec) for spec in {series.occurrences[n].spec for n in indices}}
    for n in indices:
        series.update(n, spec=changed[series.occurrences[n].spec])


def calendar_named(given: str, world: Workspace) -> str:
    return world.world.user if given == "primary" else given


def people_named(addresses: Iterable[str], world: Workspace) -> list[str]:
    """The addresses, with each team expanded to its members."""
    teams = world.base.teams
    groups = (teams[each].members if each in teams else (each,) for each in addresses)
    return list(dict.fromkeys(email for group in groups for email in group))
