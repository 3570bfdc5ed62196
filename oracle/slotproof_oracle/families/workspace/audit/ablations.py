"""Plays the ablations of a workspace's plan. A workspace has no score checks to spend.

Everyone at a plan's meeting has one weight, and optional guests either count as required or not at
all, so neither is an input to blank.
"""

from slotproof._families.agenda.answers import Placement
from slotproof._families.agenda.task import AgendaTask, BusyRange
from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.plans import Plan
from slotproof._families.workspace.world import World
from slotproof_oracle.families.agenda.audit import blanks
from slotproof_oracle.families.agenda.audit.blanks import changed
from slotproof_oracle.families.workspace.scorer.plan_agenda import PlanAgenda
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer

PLAN_ABLATIONS = ("no_penalties", "no_preferences", "no_calendars", "no_descriptions")
_NO_RULES = {"earliest_start_time": None, "latest_end_time": None, "room_features": ()}


def ablations(scorer: WorkspaceScorer) -> dict[str, list[Placement]]:
    """The schedule that each chooses, if the task has a plan with its input."""
    if (compiled := scorer.optimisation) is None:
        return {}
    # Only this needs OR-Tools, which is slow to load.
    from slotproof_oracle.families.agenda.audit.ablations import best_placements

    task, plan, agenda = scorer.task, compiled.plan, compiled.agenda

    def agenda_of(other: Plan) -> AgendaTask:
        if other == plan:
            return agenda
        goals = [*task.goals]
        goals[compiled.number] = Goal.model_construct(plan=other)
        return PlanAgenda(changed(task, goals=tuple(goals)), compiled.number, scorer.initial).agenda

    blanked = {
        "no_penalties": agenda_of(_without_prices(plan)),
        # With `earliest`, the agenda's preferences stand for the request itself.
        "no_preferences": agenda if plan.earliest else blanks.without_preferences(agenda),
        "no_calendars": _without_events(compiled),
        "no_descriptions": agenda_of(_without_rules(plan, task.world)),
    }
    return {name: best_placements(each) for name, each in blanked.items() if each != agenda}


def _without_prices(plan: Plan) -> Plan:
    """Whatever has a price costs one point."""
    costs = plan.costs
    prices = {name: value for name, value in costs if type(value) is int and value}
    if len({*prices.values(), *(each.per_hour for each in costs.titled)} - {0}) < 2:
        return plan
    titled = tuple(changed(each, per_hour=min(1, each.per_hour)) for each in costs.titled)
    return changed(plan, costs=changed(costs, **dict.fromkeys(prices, 1), titled=titled))


def _without_rules(plan: Plan, world: World) -> Plan:
    """Drops what a generated task states in descriptions, remarks and directory notes."""
    colleagues = {person.email for person in world.people} - {world.user}
    return changed(
        plan,
        book=tuple(changed(each, **_NO_RULES) for each in plan.book),
        move=tuple(changed(each, **_NO_RULES) for each in plan.move),
        gaps=(),
        people=(),
        closures=tuple(each for each in plan.closures if each.email not in colleagues),
    )


def _without_events(compiled: PlanAgenda) -> AgendaTask:
    """The agenda also holds the plan's own rules as busy time, and those stay."""
    agenda, closures = compiled.agenda, compiled.plan.closures
    ruled_out = {email: each.ruled_out for email, each in compiled.timetables.items()}
    for room in agenda.rooms:
        own = (each for each in closures if each.email == room.room_id)
        ruled_out[room.room_id] = [(each.start_time, each.end_time) for each in own]
    busy = {
        email: tuple(BusyRange(start_time=start, end_time=end) for start, end in periods)
        for email, periods in ruled_out.items()
    }
    return changed(
        agenda,
        people=tuple(changed(who, busy=busy.get(who.person_id, who.busy)) for who in agenda.people),
        rooms=tuple(changed(room, busy=busy[room.room_id]) for room in agenda.rooms),
    )
