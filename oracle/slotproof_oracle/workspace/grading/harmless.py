"""Counts the writes that change only what is listed as harmless. The count is only a metric."""

from collections.abc import Sequence

from pydantic import BaseModel

from slotproof._models.workspace_changes import Change
from slotproof._workspace.state import Workspace
from slotproof_oracle.workspace.grading.faults import loses_description
from slotproof_oracle.workspace.grading.plan import Plan
from slotproof_oracle.workspace.grading.sittings import root_of

_HARMLESS_FIELDS = {"description", "color_id", "reminders", "default_reminders"}


def count_harmless(changes: Sequence[Change], plan: Plan) -> int:
    world, count = plan.first.fork(), 0
    for change in changes:
        if change.actor == "agent" and not change.deleted:
            count += _is_harmless(change, world, plan)
        world.apply(change)
    return count


def _is_harmless(change: Change, world: Workspace, plan: Plan) -> bool:
    if event := change.event:
        concerned = root_of(event) in plan.threads or not plan.first.stored(root_of(event))
        return _only_touches_up(world.event(event.event_id), event, concerned)
    if calendar := change.calendar:
        id_ = calendar.calendar_id
        concerned = id_ in plan.calendars or not plan.first.calendar(id_)
        return _only_touches_up(world.calendar(id_), calendar, concerned)
    if entry := change.subscription:
        if old := world.subscription(entry.calendar_id):
            return _only_touches_up(old, entry)
        # A new calendar comes with its subscription.
        return world.base.calendar(entry.calendar_id) is not None
    return change.channel is not None


def _only_touches_up(old: BaseModel | None, new: BaseModel, concerned: bool = False) -> bool:
    if old is None:
        return False
    before, after = vars(old), vars(new)
    lost = loses_description(
        before.get("description"), after.get("description"), may_reword=concerned
    )
    return not lost and all(before[n] == after[n] for n in after.keys() - _HARMLESS_FIELDS)
