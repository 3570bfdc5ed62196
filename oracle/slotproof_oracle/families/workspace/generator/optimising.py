"""Draws the two steps that are scored against an optimum: best time, and clearing a day."""

from slotproof._families.agenda.task import LocalHours
from slotproof._families.workspace.goal_fields import EventChoice
from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.intent import SearchDescription
from slotproof._families.workspace.plans import BookBest, ClearDay, Costs
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import dates
from slotproof_oracle.families.workspace.generator.draft import Draft, Drawn, pick
from slotproof_oracle.families.workspace.generator.organisation import city
from slotproof_oracle.families.workspace.generator.step import Step
from slotproof_oracle.families.workspace.generator.world import DAY

_PREFERRED_HOURS = (("10:00", "15:00"), ("11:00", "14:00"), ("13:00", "16:00"), ("10:30", "12:30"))
_EARLIEST_PROBABILITY = 0.25


def best_time(draft: Draft) -> Drawn:
    world, week, rng = draft.scene.builder, draft.scene.busy_week, draft.step_rng
    guests = draft.people(rng.integer("guests", world.config.attendee_count_range))
    length, days = rng.choice("days", (2, 3, 3)), week.days
    if draft.blocked_by == "no_free_time":
        days = pick(rng, [week.away[each.person] for each in guests if each.person in week.away])
    first = rng.integer("first", (0, len(days) - length))
    days = days[first : first + length]

    costs = None if rng.chance("earliest", _EARLIEST_PROBABILITY) else _costs(rng, touching=True)
    first_day, last_day = dates.describe_range(days[0], days[-1], world.org.today)
    search = SearchDescription(
        first_day=first_day,
        last_day=last_day,
        step_minutes=rng.choice("step", (15, 30, 30)),
        building=city(world.org.zone),
        costs=costs,
    )
    goal = BookBest(
        summary=draft.title(),
        duration_minutes=rng.choice("minutes", (30, 45, 60, 60, 90)),
        attendees=tuple(guest.person.email for guest in guests),
        room_ids=tuple(room.email for room in week.rooms),
        start_time=world.at(days[0], 0),
        end_time=world.at(days[-1] + DAY, 0),
        step_minutes=search.step_minutes,
        earliest=costs is None,
        costs=costs or Costs(),
        preferred_date=days[0] if costs else None,
    )
    step = Step(
        "best_time",
        people=[guest.mention for guest in guests],
        room_ids=goal.room_ids,
        details={"title": goal.summary, "minutes": goal.duration_minutes, "search": search},
    )
    return Drawn(step, [draft.goal(Goal(plan=goal.as_plan()), world.user.email, *goal.attendees)])


def clear_day(draft: Draft) -> Drawn:
    world, week, rng = draft.scene.builder, draft.scene.busy_week, draft.step_rng
    goal = ClearDay(
        date=week.packed_day,
        meetings=tuple(EventChoice(event_id=event_id) for event_id in week.meetings),
        start_time=week.span[0],
        end_time=week.span[1],
        costs=_costs(rng, touching=False),
    )
    details = {
        "day": dates.describe_day(week.packed_day, world.org.today, rng),
        "search": SearchDescription(step_minutes=goal.step_minutes, costs=goal.costs),
    }
    plan = goal.as_plan(world.user.email, world.user.zone)
    return Drawn(Step("clear_day", details=details), [Goal(plan=plan)])


def _costs(rng: KeyedRng, *, touching: bool) -> Costs:
    start, end = rng.choice("preferred", _PREFERRED_HOURS)
    return Costs(
        preferred_hours=LocalHours(start=start, end=end),
        early_per_hour=rng.choice("early", (2, 4, 6)),
        late_per_hour=rng.choice("late", (2, 4, 6)),
        back_to_back=rng.choice("touch", (0, 1, 2, 3)) if touching else 0,
        per_day=rng.integer("day", (1, 3)),
    )
