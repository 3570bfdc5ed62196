"""Reads a planning goal in any of its forms, and says what each of its meetings needs."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from slotproof._families.workspace.events import Event, Guest, nominal_range, start_in_id
from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.plans import Closure, MovableMeeting, NewMeeting, Plan, Search
from slotproof_common.workspace.state import EARLIEST, LATEST, Workspace
from slotproof_oracle.families.workspace.end_state.clocks import on_day, zone_of


class Meeting(NamedTuple):
    """One of a plan's meetings, wherever it ends up."""

    # Its id in the plan if it is new, and otherwise that of its event or occurrence.
    name: str
    rules: NewMeeting | MovableMeeting
    length: timedelta
    # These must attend, besides those who are chosen from its pools.
    people: frozenset[str]
    # How it stands before the plan, unless it is new.
    was: Event | None = None


def long_form(goal: Goal, world: Workspace) -> Plan:
    """The models can expand a short form too, but the compiler relies on that."""
    if goal.plan:
        return goal.plan
    fields: dict[str, object]
    short: Search
    if best := goal.book_best:
        given = {name: value for name, value in best if name in NewMeeting.model_fields}
        meeting = NewMeeting(meeting_id="new", **given)
        short, fields = best, {"book": (meeting,), "earliest": best.earliest}
    else:
        clear, user = goal.clear_day, world.world.user
        assert clear is not None
        start, end = on_day("00:00", "24:00", clear.date, zone_of(user, world))
        move = tuple(
            MovableMeeting(**dict(each), room_ids=clear.room_ids, preferred_date=clear.date)
            for each in clear.meetings
        )
        away = Closure(email=user, start_time=start, end_time=end)
        short, fields = clear, {"move": move, "closures": (away,)}
    search = {name: value for name, value in short if name in Search.model_fields}
    return Plan.model_construct(**search).model_copy(update=fields)


def new_meeting(rules: NewMeeting, plan: Plan, world: Workspace) -> Meeting:
    teams = world.base.teams
    guests = (
        Guest.model_construct(email=email, optional=optional)
        for optional, addresses in ((False, rules.attendees), (True, rules.optional_attendees))
        for address in addresses
        for email in (teams[address].members if address in teams else (address,))
    )
    return Meeting(
        (rules.meeting_id or rules.summary).strip(),
        rules,
        timedelta(minutes=rules.duration_minutes),
        _people(rules.calendar_id, guests, plan, world),
    )


def existing_meeting(rules: MovableMeeting, plan: Plan, world: Workspace) -> Meeting:
    """An occurrence is named by its start, or else by the start that its series gave it."""
    records = filter(None, (world.stored(rules.event_id), *world.exceptions(rules.event_id)))
    live = (record for record in records if record.status != "cancelled")
    found = [each for record in live for each in world.expand(record, EARLIEST, LATEST)]
    if at := rules.occurrence:
        found.sort(key=lambda each: each.original_start or start_in_id(each.event_id) or each.start)
        there = [each for each in found if each.start == at]
        found = there or [each for each in found if start_in_id(each.event_id) == at]
    was = found[0].event()
    start, end = nominal_range(was)
    people = _people(was.calendar_id, was.guests, plan, world)
    return Meeting(was.event_id, rules, end - start, people, was)


def rooms_of(event: Event, world: Workspace) -> frozenset[str]:
    held = (guest.email for guest in event.guests if guest.response != "declined")
    return frozenset(email for email in held if email in world.base.rooms)


def _people(host: str, guests: Iterable[Guest], plan: Plan, world: Workspace) -> frozenset[str]:
    user = world.world.user
    people = {host} if host in world.base.people and host != user else set()
    for guest in guests:
        is_ignored = guest.optional and plan.ignore_optional_guests
        if guest.response == "declined":
            people.discard(guest.email)
        elif not is_ignored and guest.email not in world.base.rooms:
            people.add(guest.email)
    return frozenset(people | {user} if plan.user_attends else people)
