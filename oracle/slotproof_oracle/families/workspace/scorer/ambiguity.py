"""Decides whether the request or the world shows which of some candidates the user means."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from slotproof._families.workspace.intent import IntentStep, WorkspaceIntent
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_common.workspace.access import ROLES, at_least
from slotproof_common.workspace.slot_search import wall_time
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.resolver import Resolution, resolve

# A request's steps, read with one candidate.
Reading = list[Resolution]


def settled_asks(task: WorkspaceTask, workspace: Workspace) -> set[int]:
    """The positions of the `ask` goals whose answer an agent can work out without asking."""
    intent, script, settled = task.intent, task.script, set()
    for number, goal in enumerate(task.goals):
        if intent and goal.ask:
            ids = sorted(goal.ask.candidate_ids, key=lambda each: each not in script.meant_ids)
            meant, *others = readings(ids, intent, workspace, script)
            if all(is_ruled_out(other, meant, intent, workspace) for other in others):
                settled.add(number)
    return settled


def readings(
    candidates: Sequence[str], intent: WorkspaceIntent, workspace: Workspace, script: Script
) -> list[Reading]:
    """The request as read with each candidate. The first is the one that the user means."""
    return [
        _without(
            {*candidates} - {each},
            resolve(intent, workspace, _swapped(script, candidates[0], each)),
        )
        for each in candidates
    ]


def finds_nothing(
    other: Reading, meant: Reading, intent: WorkspaceIntent, workspace: Workspace
) -> bool:
    """Whether some step speaks of a thing that exists only for the candidate who is meant."""
    return any(
        _exists(step, ours, workspace) and not _exists(step, theirs, workspace)
        for step, ours, theirs in zip(intent.steps, meant, other, strict=True)
    )


def is_ruled_out(
    other: Reading, meant: Reading, intent: WorkspaceIntent, workspace: Workspace
) -> bool:
    """Whether some step makes sense only with the candidate that is meant."""
    return any(
        _makes_sense(step, ours, workspace) and not _makes_sense(step, theirs, workspace)
        for step, ours, theirs in zip(intent.steps, meant, other, strict=True)
    )


def _swapped(script: Script, meant: str, other: str) -> Script:
    """Nobody can know a reply before inviting, so the other candidate would reply alike."""
    meant_ids = tuple(other if each == meant else each for each in script.meant_ids)
    replies = tuple(
        reply.model_copy(update={"email": other}) if reply.email == meant else reply
        for reply in script.replies
    )
    return script.model_copy(update={"meant_ids": meant_ids, "replies": replies})


def _without(rejected: set[str], resolutions: Reading) -> Reading:
    def narrowed(ids: set[str]) -> set[str]:
        return ids - rejected if len(ids) > 1 else ids

    return [
        replace(
            resolution,
            calendars=narrowed(resolution.calendars),
            events=narrowed(resolution.events),
            people=[narrowed(each) for each in resolution.people],
        )
        for resolution in resolutions
    ]


def _exists(step: IntentStep, resolution: Resolution, workspace: Workspace) -> bool:
    """Each description fits something, and access that is to go has been given."""
    if (step.event and not resolution.events) or not all(resolution.people):
        return False
    people = {email for each in resolution.people for email in each}
    calendars = filter(None, map(workspace.calendar, resolution.calendars))
    holders = (rule.scope.partition(":")[2] for calendar in calendars for rule in calendar.acl)
    return step.action != "revoke" or not people.isdisjoint(holders)


def _makes_sense(step: IntentStep, resolution: Resolution, workspace: Workspace) -> bool:
    """What the step speaks of exists, and the step has something to do."""
    if not _exists(step, resolution, workspace):
        return False
    people = {email for each in resolution.people for email in each}
    calendars = list(filter(None, map(workspace.calendar, resolution.calendars)))
    if step.action == "add_guest":
        return people.isdisjoint(resolution.guests)
    if step.action == "share" and step.role in ROLES:
        members = people & workspace.base.people.keys()
        roles = (workspace.role(email, each.calendar_id) for email in members for each in calendars)
        return not any(at_least(role, step.role) for role in roles)
    if step.action == "clear_day":
        return _hosts_a_meeting(resolution, workspace)
    return True


def _hosts_a_meeting(resolution: Resolution, workspace: Workspace) -> bool:
    if resolution.day is None:
        return False
    user, zone = workspace.world.user, workspace.world.time_zone
    start, end = (wall_time(resolution.day + timedelta(days=n), "00:00", zone) for n in (0, 1))
    events = (each.source for each in workspace.occurrences(user, start, end))
    return any(event.calendar_id == user and event.guests for event in events)
