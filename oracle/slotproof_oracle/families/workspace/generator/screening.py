"""Rejects a plan that is too easy, and scripts the booking that takes its room."""

from datetime import date, datetime

from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.plans import Plan
from slotproof._families.workspace.script import ScriptedBooking
from slotproof_common.workspace import slot_search
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.world import (
    DAY,
    MINUTE,
    RejectedError,
    WorldBuilder,
)

_MIN_STARTS = 5
# So that picking any valid time seldom hits the best.
_MAX_BEST_SHARE = 0.25


def screen(
    goal: Goal, world: WorldBuilder, workspace: Workspace, rng: KeyedRng
) -> list[ScriptedBooking]:
    """The plan of a step books one meeting, or moves several off one day."""
    if goal.plan and goal.plan.book:
        return _screen_booking(goal.plan, world, workspace, rng)
    if goal.plan:
        _screen_clearing(goal.plan, world, workspace)
    return []


def _screen_booking(
    goal: Plan, world: WorldBuilder, workspace: Workspace, rng: KeyedRng
) -> list[ScriptedBooking]:
    bookings = []
    (meeting,) = goal.book
    people = [world.user.email, *meeting.attendees]
    rooms = [r for r in meeting.room_ids if (workspace.base.rooms[r].capacity or 0) >= len(people)]
    days = _days(goal, world)
    options = _options(goal, workspace, days, meeting.duration_minutes, people, rooms, days[0])
    if options and rng.chance("room taken", world.config.room_taken_probability):
        taken = min(options)[1:3]
        for option in options:
            if option.room and option[1:3] == taken:
                event = world.make_event(option.room, "Reserved", taken)
                bookings.append(ScriptedBooking(after_reading=option.room, event=event))
        gone = {booking.after_reading for booking in bookings}
        options = [
            o for o in options if not (o.room in gone and slot_search.overlap(o[1:3], taken))
        ]

    costs = {option.start: option.cost for option in options}
    if len(costs) < _MIN_STARTS:
        raise RejectedError("worthwhile")
    if goal.earliest:
        hard = _is_blocked_before(goal, workspace, days, people, min(costs))
    else:
        best = [start for start, cost in costs.items() if cost == min(costs.values())]
        hard = min(costs) not in best and len(best) <= _MAX_BEST_SHARE * len(costs)
    if not hard:
        raise RejectedError("worthwhile")
    return bookings


def _is_blocked_before(
    goal: Plan, workspace: Workspace, days: list[date], people: list[str], start: datetime
) -> bool:
    """Whether working hours alone would allow an earlier start."""
    schedules = [_schedule(workspace, email, goal)._replace(busy=()) for email in people]
    starts = slot_search.grid(days[:1], workspace.world.time_zone, goal.step_minutes)
    ideal = slot_search.options(
        starts, goal.book[0].duration_minutes, schedules, None, None, days[0]
    )
    return bool(ideal) and ideal[0].start < start


def _screen_clearing(goal: Plan, world: WorldBuilder, workspace: Workspace) -> None:
    cleared = world.local(goal.closures[0].start_time).date()
    days = [day for day in _days(goal, world) if day != cleared]
    choices = []
    for meeting in goal.move:
        event = workspace.base.events[meeting.event_id]
        assert event.start_time
        assert event.end_time
        emails = [guest.email for guest in event.guests]
        people = [email for email in emails if email in workspace.base.people]
        rooms = [email for email in emails if email not in people] or None
        minutes = (event.end_time - event.start_time) // MINUTE
        choices.append(_options(goal, workspace, days, minutes, people, rooms, cleared))
    greedy = slot_search.first_fit(choices)
    best = greedy and slot_search.cheapest(choices)
    if not (greedy and best and slot_search.total_cost(best) < slot_search.total_cost(greedy)):
        raise RejectedError("worthwhile")


def _options(
    goal: Plan,
    workspace: Workspace,
    days: list[date],
    minutes: int,
    people: list[str],
    rooms: list[str] | None,
    ideal_day: date,
) -> list[slot_search.Option]:
    busy = {room: workspace.busy(room, goal.start_time, goal.end_time) for room in rooms or ()}
    return slot_search.options(
        slot_search.grid(days, workspace.world.time_zone, goal.step_minutes),
        minutes,
        [_schedule(workspace, email, goal) for email in people],
        None if rooms is None else busy,
        goal.costs,
        ideal_day,
    )


def _schedule(workspace: Workspace, email: str, goal: Plan) -> slot_search.PersonSchedule:
    person = workspace.base.people[email]
    busy = workspace.busy(email, goal.start_time, goal.end_time)
    return slot_search.PersonSchedule(
        person.time_zone or workspace.world.time_zone, person.working_hours, busy
    )


def _days(goal: Plan, world: WorldBuilder) -> list[date]:
    first, end = world.local(goal.start_time).date(), world.local(goal.end_time).date()
    return [first + n * DAY for n in range((end - first).days)]
