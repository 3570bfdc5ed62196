"""Rejects a script that is at odds with the goals, so that an honest agent could fail."""

from collections.abc import Iterator
from datetime import timedelta

from slotproof._errors import invalid_field
from slotproof._families.workspace.answers import WorkspaceProposal
from slotproof._families.workspace.script import ScriptedEdit
from slotproof._text import quoted
from slotproof_common.workspace.access import sees_details
from slotproof_common.workspace.snapshot import calendars_showing
from slotproof_oracle.families.workspace.scorer.edits import people_named
from slotproof_oracle.families.workspace.scorer.expected import ExpectedOccurrence
from slotproof_oracle.families.workspace.scorer.follow_up import first_request, live_occurrences
from slotproof_oracle.families.workspace.scorer.target_state import TargetState
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer

# Each is a field of the task, and what is wrong with it.
_Problems = Iterator[tuple[str, str]]


def check_script_soundness(scorer: WorkspaceScorer) -> None:
    checks = [_planted, _edits]
    if scorer.task.script.follow_up:
        checks += (_leaves_no_work, _cannot_be_undone, _shifts_the_plan)
    for check in checks:
        for field, problem in check(scorer):
            raise invalid_field(f"task.{field}", problem)


def _planted(scorer: WorkspaceScorer) -> _Problems:
    initial, target = scorer.initial, scorer.target
    shared = (goal.share.grantee for goal in scorer.task.goals if goal.share)
    grantees = {each for grantee in shared for each in (grantee, *people_named([grantee], initial))}
    for n, planted in enumerate(scorer.task.script.planted):
        at, invitation = f"script.planted[{n}]", initial.base.events[planted.event_id]
        roles = (initial.role(target.user, id_) for id_ in calendars_showing(invitation))
        if not any(sees_details(role, invitation) for role in roles):
            yield f"{at}.event_id", "names an event that the user cannot read; invite the user"
        if planted.cancel_event_id in target.series.keys() | target.refused_events:
            yield f"{at}.cancel_event_id", "names an event that a goal concerns; choose another"
        if planted.share_with in grantees:
            yield f"{at}.share_with", "names someone with whom a goal shares; choose another"


def _edits(scorer: WorkspaceScorer) -> _Problems:
    for n, edit in enumerate(scorer.task.script.edits):
        at, series = f"script.edits[{n}]", scorer.target.series.get(edit.event_id)
        specs = {each.spec for each in series.occurrences} if series else set()
        asked = {attribute for spec in specs for attribute in (*spec.set_by, *spec.free)}
        if edit.location and ("location" in asked or (series and series.may_change_room)):
            yield f"{at}.location", "would not survive a goal's location or room; remove it"
        if not asked.isdisjoint(guest.email for guest in edit.add_guests):
            yield f"{at}.add_guests", "has someone whom a goal adds or removes; give another"
        if edit.add_guests and _bears_on_the_plan(scorer, edit):
            yield f"{at}.add_guests", "would change the plan's best answer unseen; remove it"


def _bears_on_the_plan(scorer: WorkspaceScorer, edit: ScriptedEdit) -> bool:
    if scorer.optimisation is None:
        return False
    plan, series = scorer.optimisation.plan, scorer.target.series.get(edit.event_id)
    given = scorer.target.unchanged_series(edit.event_id).occurrences
    occurrences = (*given, *(series.occurrences if series else ()))
    is_moved = any(each.event_id == edit.event_id for each in plan.move)
    return is_moved or any(_in_plan(scorer, each) for each in occurrences)


def _in_plan(scorer: WorkspaceScorer, each: ExpectedOccurrence) -> bool:
    """Whether it touches the plan's range at any step of the request."""
    assert scorer.optimisation is not None
    plan, length = scorer.optimisation.plan, each.end - each.start
    end = plan.end_time + timedelta(weeks=plan.repeat.weeks - 1 if plan.repeat else 0)
    return any(plan.start_time - length <= at <= end for at in (each.start, *each.earlier_starts))


def _leaves_no_work(scorer: WorkspaceScorer) -> _Problems:
    """An agent that finishes at once reads the follow-up before it has done anything."""
    idle = scorer.verdict(WorkspaceProposal())
    if idle.valid:
        yield "script.follow_up", "calls off all the work, so doing nothing passes; keep a step"
    for number, goal in enumerate(scorer.task.goals[:-1]):
        if goal.ask and idle.workspace.goals[number + 1].met:
            yield f"goals[{number}].ask", "is needless once the follow-up has come; keep its step"


def _cannot_be_undone(scorer: WorkspaceScorer) -> _Problems:
    """The end state must be the same whether or not the first step was done."""
    count = len(asked := first_request(scorer.task).goals)
    first = TargetState(scorer.initial, asked)
    for number, goal in enumerate(scorer.task.goals[count:], count):
        if goal.delete_calendar and goal.delete_calendar.calendar_id in first.calendars:
            problem = "deletes a calendar that the first request concerns; choose another"
            yield f"goals[{number}].delete_calendar", problem
        if change := goal.change_event:
            added = (*change.add_attendees, *change.add_optional_attendees)
            for spec in {each.spec for each in live_occurrences(first, [change.event_id])}:
                removed = spec.set_by.keys() - spec.details.guests.keys()
                if back := sorted(removed.intersection(people_named(added, scorer.initial))):
                    problem = (
                        f"invites {quoted(back[0])}, whose reply was lost if they were removed"
                    )
                    yield f"goals[{number}].change_event", f"{problem}; invite someone else"


def _shifts_the_plan(scorer: WorkspaceScorer) -> _Problems:
    """The plan's optimum is that of the first request, whenever the agent reads the follow-up."""
    count = len(first_request(scorer.task).goals)
    if scorer.optimisation is None or scorer.optimisation.number >= count:
        return
    for series in scorer.target.series.values():
        if later := [number for number in series.goals if number >= count]:
            is_planned = series.booked or series.movable
            if is_planned or any(_in_plan(scorer, each) for each in series.occurrences):
                problem = "comes with the follow-up, and changes the time that the plan searches"
                yield f"goals[{later[0]}]", f"{problem}; make it concern other days"
