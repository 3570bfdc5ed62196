"""The world that the goals ask for, worked out step by step from the one that the task gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from slotproof._errors import SlotproofError, invalid_field
from slotproof._models import workspace_goals as goals
from slotproof._models.validation import validate
from slotproof._models.workspace_events import Event, Guest
from slotproof._models.workspace_world import Role
from slotproof._text import quoted
from slotproof._workspace.recurrence import midnight
from slotproof._workspace.state import Workspace
from slotproof._zones import zone_named
from slotproof_oracle.workspace.grading.faults import when
from slotproof_oracle.workspace.grading.sittings import (
    Sitting,
    is_endless,
    people_at,
    plain_sittings,
    root_of,
    sittings_of,
)
from slotproof_oracle.workspace.grading.wanted import Terms, Thread, Wanted

NEW_MEETING = "new"


class Slot(NamedTuple):
    """Where the agent put a meeting whose time was its to choose."""

    start: datetime
    room: str | None


@dataclass
class WantedCalendar:
    summary: str
    # None stands for any.
    time_zone: str | None
    rules: dict[str, Role]
    # The goals that set "summary", "time_zone", "subscription" or a rule's scope.
    setters: dict[str, tuple[int, ...]] = field(default_factory=dict)
    # Each role that a scope has at some step.
    granted: list[tuple[str, Role]] = field(default_factory=list)
    creator: int | None = None
    deleted_by: int | None = None

    def set_by(self, facet: str, number: int) -> None:
        self.setters[facet] = (*self.setters.get(facet, ()), number)


class Plan:
    """Holds only what the goals concern. A new calendar or event is known as "$" and its name.

    `slots` places the meetings of an optimising goal. One that it leaves out stays where it is.
    """

    def __init__(
        self, first: Workspace, steps: Sequence[goals.Goal], slots: Mapping[str, Slot] | None = None
    ) -> None:
        self.first = first
        self.user = first.world.user
        self.zone = first.base.people[self.user].time_zone or first.world.time_zone
        self.threads: dict[str, Thread] = {}
        self.calendars: dict[str, WantedCalendar] = {}
        self._slots = slots or {}
        for self._number, self._goal in enumerate(steps):
            if apply := getattr(self, f"_{self._goal.case}", None):
                apply(self._goal.step)

    def thread_as_given(self, root: str) -> Thread:
        event = self.first.stored(root)
        zone = (event and event.time_zone) or self.zone
        return Thread(self._wanted(sittings_of(self.first, root)), zone, is_endless(event))

    def calendar_as_given(self, calendar_id: str) -> WantedCalendar:
        calendar = self.first.calendar(calendar_id)
        assert calendar is not None
        rules = {rule.scope: rule.role for rule in calendar.acl}
        return WantedCalendar(
            calendar.summary, calendar.time_zone, rules, granted=list(rules.items())
        )

    def calendar_id(self, given: str) -> str:
        return self.user if given == "primary" else given

    def people(self, addresses: Iterable[str]) -> list[str]:
        """With each team's members in its place."""
        teams = self.first.base.teams
        groups = (teams[each].members if each in teams else (each,) for each in addresses)
        return list(dict.fromkeys(email for group in groups for email in group))

    def span(self, choice: goals.EventChoice, number: int, case: str) -> tuple[Thread, list[int]]:
        """The thread that a goal concerns, and the places in it of the occurrences that it does."""
        if choice.event_id not in self.threads:
            self.threads[choice.event_id] = self.thread_as_given(choice.event_id)
        thread = self.threads[choice.event_id]
        live = [n for n, each in enumerate(thread.wanted) if each.cancelled_by is None]
        if not live:
            raise bad_goal(number, case, f"{quoted(choice.event_id)} is cancelled by then; drop it")
        if (at := choice.occurrence) is None:
            return thread, live
        day = midnight(at.astimezone(zone_named(self.zone)).date())
        tests: tuple[Callable[[Wanted], bool], ...] = (
            lambda each: each.start == at,
            lambda each: each.origin == at,
            lambda each: each.terms.details.all_day and each.start == day,
        )
        found = next((n for test in tests for n in live if test(thread.wanted[n])), None)
        if found is None:
            nearest = min((thread.wanted[n].start for n in live), key=lambda start: abs(start - at))
            problem = (
                f"{quoted(choice.event_id)} has no occurrence at {when(at, self.zone)}; "
                f"the nearest is at {when(nearest, self.zone)}"
            )
            raise bad_goal(number, case, problem)
        following = isinstance(choice, goals.EventSpan) and choice.following
        return thread, [n for n in live if n == found or (following and n > found)]

    def _create_calendar(self, goal: goals.CreateCalendar) -> None:
        rules: dict[str, Role] = {f"user:{self.user}": "owner"}
        self.calendars[self._new_id()] = WantedCalendar(
            goal.summary,
            goal.time_zone,
            rules,
            setters={"summary": (self._number,), "time_zone": (self._number,)},
            granted=list(rules.items()),
            creator=self._number,
        )

    def _change_calendar(self, goal: goals.ChangeCalendar) -> None:
        calendar = self._calendar(goal.calendar_id)
        for facet in ("summary", "time_zone"):
            if (value := getattr(goal, facet)) is not None:
                setattr(calendar, facet, value)
                calendar.set_by(facet, self._number)

    def _delete_calendar(self, goal: goals.CalendarGoal) -> None:
        calendar_id = self.calendar_id(goal.calendar_id)
        self._calendar(calendar_id).deleted_by = self._number
        for event in self.first.events_on(calendar_id):
            if event.calendar_id == calendar_id and root_of(event) not in self.threads:
                self.threads[root_of(event)] = self.thread_as_given(root_of(event))
        for thread in self.threads.values():
            here = (n for n, w in enumerate(thread.wanted) if _stands_on(w, calendar_id))
            self._cancel(thread, list(here))

    def _subscribe(self, goal: goals.CalendarGoal) -> None:
        self._calendar(goal.calendar_id).set_by("subscription", self._number)

    def _share(self, goal: goals.Share) -> None:
        self._set_rule(goal, goal.role)

    def _revoke(self, goal: goals.Revoke) -> None:
        self._set_rule(goal, "none")

    def _set_rule(self, goal: goals.Revoke, role: Role) -> None:
        calendar, scope = self._calendar(goal.calendar_id), scope_of(goal.grantee, self.first)
        calendar.rules[scope] = role
        calendar.granted.append((scope, role))
        calendar.set_by(scope, self._number)

    def _create_event(self, goal: goals.CreateEvent) -> None:
        calendar_id = self.calendar_id(goal.calendar_id)
        self._calendar(calendar_id)
        required, optional = self.people(goal.attendees), self.people(goal.optional_attendees)
        fields = goal.model_dump(include={"start_time", "end_time", "start_date", "end_date"})
        fields |= {
            "event_id": self._new_id(),
            "calendar_id": calendar_id,
            "summary": goal.summary,
            "location": goal.location,
            "time_zone": goal.time_zone or self.zone,
            "recurrence": goal.recurrence,
            "visibility": "private" if goal.private else "default",
            "transparency": "transparent" if goal.busy is False else "opaque",
            "guests": [
                {"email": email, "optional": email not in required}
                for email in dict.fromkeys((*required, *optional))
            ],
        }
        event = validate(Event, fields, "task", f"goals[{self._number}]", self._goal.case)
        # A date that the series leaves out may as well be cancelled once the series is there.
        lines = tuple(line for line in event.recurrence if not line.upper().startswith("EXDATE"))
        kept = {each.start for each in plain_sittings(event, self.first)}
        whole = plain_sittings(event.model_copy(update={"recurrence": lines}), self.first)
        if not kept:
            raise self._bad("has no occurrence; mend its recurrence")
        free = {
            "location": goal.location is None,
            "busy": goal.busy is None and goal.start_date is not None,
            "user": event.guest(self.user) is None,
        }
        facets = ("summary", "location", *(guest.email for guest in event.guests))
        terms = Terms(
            whole[0].details,
            setters=dict.fromkeys(facets, ()),
            free=frozenset(facet for facet, is_free in free.items() if is_free),
            room_choices=frozenset(goal.room_ids),
            passages=(goal.description,) if goal.description else (),
            invitable=people_at(whole[0].details, self.first),
        )
        wanted = [Wanted(s.start, s.end, terms, s.root, s.origin) for s in whole]
        zone, number = fields["time_zone"], self._number
        thread = self.threads[event.event_id] = Thread(wanted, zone, is_endless(event), number)
        self._cancel(thread, [n for n, each in enumerate(wanted) if each.start not in kept])
        thread.goals = (number,)

    def _book_best(self, goal: goals.BookBest) -> None:
        slot = self._slots.get(NEW_MEETING, Slot(goal.start_time, None))
        event = goals.CreateEvent.model_construct(
            calendar_id=goal.calendar_id,
            summary=goal.summary,
            start_time=slot.start,
            end_time=slot.start + timedelta(minutes=goal.duration_minutes),
            attendees=goal.attendees,
            room_ids=(slot.room,) if slot.room and goal.room_ids else goal.room_ids,
        )
        self._create_event(event)

    def _clear_day(self, goal: goals.ClearDay) -> None:
        for choice in goal.meetings:
            thread, places = self._span(choice)
            stays = Slot(thread.wanted[places[0]].start, None)
            slot = self._slots.get(meeting_id(thread.wanted[places[0]]), stays)
            had_room = thread.wanted[places[0]].terms.details.rooms
            change = goals.ChangeEvent.model_construct(
                event_id=choice.event_id,
                start_time=slot.start,
                room_ids=(slot.room,) if slot.room and had_room else (),
            )
            self._change(thread, places[:1], change)

    def _cancel_event(self, goal: goals.EventSpan) -> None:
        self._cancel(*self._span(goal))

    def _cancel(self, thread: Thread, places: Sequence[int]) -> None:
        for n in places:
            thread.wanted[n] = thread.wanted[n]._replace(cancelled_by=self._number)

    def _respond(self, goal: goals.Respond) -> None:
        def answered(terms: Terms) -> Terms:
            if (seat := terms.details.guests.get(self.user)) is None:
                raise self._bad("is for an event to which the user is not invited; invite them")
            seat = seat.model_copy(update={"response": goal.response})
            details = terms.details._replace(guests={**terms.details.guests, self.user: seat})
            return replace(terms, details=details, setters=self._setting(terms, [self.user]))

        _rewrite(*self._span(goal), answered)

    def _change_event(self, goal: goals.ChangeEvent) -> None:
        self._change(*self._span(goal), goal)

    def _change(self, thread: Thread, places: Sequence[int], goal: goals.ChangeEvent) -> None:
        if goal.calendar_id:
            self._calendar(goal.calendar_id)
        if goal.start_time or goal.start_date:
            self._move(thread, places, goal)
        _rewrite(thread, places, lambda terms: self._changed(terms, goal))

    def _move(self, thread: Thread, places: Sequence[int], goal: goals.ChangeEvent) -> None:
        anchor, zone = thread.wanted[places[0]], zone_named(thread.zone)
        was_all_day, all_day = anchor.terms.details.all_day, goal.start_date is not None
        start = midnight(goal.start_date) if goal.start_date else goal.start_time
        end = midnight(goal.end_date) if goal.end_date else goal.end_time
        assert start is not None
        if all_day != was_all_day and end is None:
            raise self._bad("turns times into whole days or back, so it needs an end; add one")
        old_clock, new_clock = (UTC if each else zone for each in (was_all_day, all_day))
        wall = start.astimezone(new_clock)
        days = wall.date() - anchor.start.astimezone(old_clock).date()
        for n in places:
            old = thread.wanted[n]
            if len(places) > 1 and old.start != old.origin and not old.earlier_starts:
                problem = f"spans {when(old.start, self.zone)}, which has been moved by itself"
                raise self._bad(f"{problem}, so its new time is unclear; move a span without it")
            day = old.start.astimezone(old_clock).date() + days
            new = datetime.combine(day, wall.time(), new_clock).astimezone(UTC)
            new = start if old is anchor else new
            thread.wanted[n] = old._replace(
                start=new,
                end=new + (end - start if end else old.end - old.start),
                earlier_starts=(*old.earlier_starts, old.start),
            )

    def _changed(self, terms: Terms, goal: goals.ChangeEvent) -> Terms:
        fields = goal.model_dump(include={"summary", "location", "private", "busy"})
        facets, free, gone = set(fields), set(terms.free), set(goal.remove_attendees)
        if goal.start_time or goal.start_date:
            fields["all_day"] = goal.start_date is not None
            facets.add("time")
        if goal.calendar_id:
            fields["calendar_id"] = self.calendar_id(goal.calendar_id)
            facets.add("calendar_id")
            free.add("user")
        if goal.description:
            facets.add("description")
        if goal.room_ids or gone & self.first.base.rooms.keys():
            facets.add("rooms")
            if "location" not in terms.setters:
                free.add("location")
        if goal.following:
            free.add("replies")
        guests = {email: seat for email, seat in terms.details.guests.items() if email not in gone}
        for optional, added in ((True, goal.add_optional_attendees), (False, goal.add_attendees)):
            for email in self.people(added):
                seat = guests.get(email) or Guest(email=email)
                guests[email] = seat.model_copy(update={"optional": optional})
                facets.add(email)
                free -= {"user"} if email == self.user else set()
        details = terms.details._replace(guests=guests, rooms=terms.details.rooms - gone, **fields)
        before, after = people_at(terms.details, self.first), people_at(details, self.first)
        return Terms(
            details,
            setters=self._setting(terms, facets | gone),
            free=frozenset(free - facets),
            room_choices=frozenset(goal.room_ids or terms.room_choices - gone),
            passages=(*terms.passages, *filter(None, [goal.description])),
            invitable=terms.invitable | after,
            # Splitting a series ends the old one for everyone.
            droppable=terms.droppable | (before | after if goal.following else before - after),
        )

    def _setting(self, terms: Terms, facets: Iterable[str]) -> dict[str, tuple[int, ...]]:
        added = {facet: (*terms.setters.get(facet, ()), self._number) for facet in facets}
        return {**terms.setters, **added}

    def _span(self, choice: goals.EventChoice) -> tuple[Thread, list[int]]:
        thread, places = self.span(choice, self._number, self._goal.case)
        thread.goals += (self._number,)
        return thread, places

    def _calendar(self, given: str) -> WantedCalendar:
        if (calendar_id := self.calendar_id(given)) not in self.calendars:
            self.calendars[calendar_id] = self.calendar_as_given(calendar_id)
        if self.calendars[calendar_id].deleted_by is not None:
            raise self._bad(f"needs {quoted(given)}, which an earlier goal deletes; reorder them")
        return self.calendars[calendar_id]

    def _wanted(self, sittings: Sequence[Sitting]) -> list[Wanted]:
        shared = {id(each.details): each.details for each in sittings}
        terms = {key: Terms(d, invitable=people_at(d, self.first)) for key, d in shared.items()}
        return [Wanted(s.start, s.end, terms[id(s.details)], s.root, s.origin) for s in sittings]

    def _new_id(self) -> str:
        return f"${self._goal.name or f' {self._number + 1}'}"

    def _bad(self, problem: str) -> SlotproofError:
        return bad_goal(self._number, self._goal.case, problem)


def bad_goal(number: int, case: str, problem: str) -> SlotproofError:
    return invalid_field(f"task.goals[{number}].{case}", problem)


def scope_of(grantee: str, world: Workspace) -> str:
    if "@" in grantee:
        return f"group:{grantee}" if grantee in world.base.teams else f"user:{grantee}"
    return grantee if grantee == "default" else f"domain:{grantee}"


def meeting_id(wanted: Wanted) -> str:
    """An event's id, or an occurrence's as the API gives it."""
    return wanted.thread + (f"_{wanted.origin:%Y%m%dT%H%M%SZ}" if wanted.origin else "")


def _stands_on(wanted: Wanted, calendar_id: str) -> bool:
    return wanted.cancelled_by is None and wanted.terms.details.calendar_id == calendar_id


def _rewrite(thread: Thread, places: Sequence[int], change: Callable[[Terms], Terms]) -> None:
    changed = {terms: change(terms) for terms in {thread.wanted[n].terms for n in places}}
    for n in places:
        thread.wanted[n] = thread.wanted[n]._replace(terms=changed[thread.wanted[n].terms])
