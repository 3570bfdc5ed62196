"""Rejects an attempt whose descriptions, question or access rules would be unfair."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.intent import WorkspaceIntent
from slotproof._families.workspace.script import Script
from slotproof_common.workspace.state import LATEST
from slotproof_oracle.families.workspace.generator.draft import Draft
from slotproof_oracle.families.workspace.generator.errands import OPTIMISING
from slotproof_oracle.families.workspace.generator.meetings import LENGTHS
from slotproof_oracle.families.workspace.generator.organisation import Organisation
from slotproof_oracle.families.workspace.generator.step import Mention, Step
from slotproof_oracle.families.workspace.generator.timetable import Attendance, Timetable
from slotproof_oracle.families.workspace.generator.world import MINUTE, RejectedError
from slotproof_oracle.families.workspace.scorer import ambiguity
from slotproof_oracle.families.workspace.scorer.resolver import Resolution, resolve

_LONGEST = max(LENGTHS) * MINUTE


def check_references(draft: Draft, intent: WorkspaceIntent, script: Script) -> None:
    """Each description must fit only what was meant, apart from the loose one's candidates."""
    resolutions = resolve(intent, draft.scene.workspace, script)
    for each, resolution in zip(draft.drawn, resolutions, strict=True):
        is_missing = each is draft.drawn[-1] and draft.obstacle == "not_found"
        if not _agrees(draft, each.step, resolution, is_missing):
            raise RejectedError("unique_references")


def check_candidates(draft: Draft, intent: WorkspaceIntent, script: Script) -> None:
    """The world must rule out all of the other candidates, or in an `ask` task none of them."""
    if draft.fit == "one":
        return
    workspace = draft.scene.workspace
    meant, *others = ambiguity.readings(draft.candidates, intent, workspace, script)
    for other in others:
        if draft.fit == "settled":
            if not ambiguity.finds_nothing(other, meant, intent, workspace):
                raise RejectedError("settled_question")
        elif ambiguity.is_ruled_out(other, meant, intent, workspace):
            raise RejectedError("open_question")
        else:
            _require_no_hint(draft, intent, meant, other)


def _require_no_hint(
    draft: Draft, intent: WorkspaceIntent, meant: list[Resolution], other: list[Resolution]
) -> None:
    """The other candidate must break no rule, nor lead to a search that was never screened."""
    scene, timetable = draft.scene, Timetable(draft.scene)
    if intent.steps[-1].action in OPTIMISING:
        if other[-1].people != meant[-1].people:
            raise RejectedError("open_question")
        timetable.taken.append(scene.busy_week.span)
    for step, reading in zip(intent.steps, other, strict=True):
        if reading.event_start and step.action in ("reschedule", "cancel_one", "cancel_following"):
            end = LATEST if step.action == "cancel_following" else reading.event_start + _LONGEST
            timetable.freed += [(each, (reading.event_start, end)) for each in reading.events]
        if reading.start and reading.end and not step.count:
            people = sorted({scene.org.user.email}.union(reading.guests, *reading.people))
            timetable.first([[(reading.start, reading.end)]], Attendance(people, people), None)


def check_access(goals: Sequence[Goal], org: Organisation) -> None:
    """No two steps may bear on one person's access to one calendar."""
    teams = {person.email: org.team_address(person.team) for person in org.people}
    changes = [each for goal in goals if (each := goal.share or goal.revoke)]
    for first, second in combinations(changes, 2):
        a, b = first.grantee, second.grantee
        if first.calendar_id == second.calendar_id and (
            a in (b, teams.get(b)) or b == teams.get(a)
        ):
            raise RejectedError("fair_access")


def _agrees(draft: Draft, step: Step, resolution: Resolution, is_missing: bool) -> bool:
    def ids(mention: Mention[Any] | None) -> set[str]:
        if mention is None:
            return set()
        if mention.loose and mention.id in draft.candidates:
            return set(draft.candidates)
        return {"new" if mention.id.startswith("$") else mention.id}

    workspace, user = draft.scene.workspace, draft.scene.org.user.email
    if step.calendar and resolution.calendars != ids(step.calendar):
        return False
    if resolution.via != ids(step.via) or resolution.people != list(map(ids, step.people)):
        return False
    named = [each.id for each in (*step.people, step.via) if each]
    if user in named or len(set(named)) < len(named):
        return False
    if is_missing or (step.calendar and workspace.role(user, step.calendar.id) == "freeBusyReader"):
        # The user can find no such event, which is the reason to refuse.
        return not resolution.events
    whole = step.event and (not step.event.words.day or step.details.get("question") == "count")
    return (
        resolution.events == ids(step.event)
        and resolution.start == step.start
        and (bool(whole) or resolution.event_start == step.event_start)
    )
