"""Counts the writes that change only what is listed as harmless. The count is only a metric."""

from collections.abc import Sequence

from pydantic import BaseModel

from slotproof._models.workspace_changes import Change
from slotproof._workspace.state import Workspace
from slotproof_oracle.workspace.grading.faults import folded

_HARMLESS_FIELDS = {"description", "color_id", "reminders", "default_reminders"}


def count_harmless(changes: Sequence[Change], first: Workspace) -> int:
    world, count = first.fork(), 0
    for change in changes:
        count += change.actor == "agent" and not change.deleted and _is_harmless(change, world)
        world.apply(change)
    return count


def _is_harmless(change: Change, world: Workspace) -> bool:
    if event := change.event:
        return _only_touches_up(world.event(event.event_id), event)
    if calendar := change.calendar:
        return _only_touches_up(world.calendar(calendar.calendar_id), calendar)
    if entry := change.subscription:
        if old := world.subscription(entry.calendar_id):
            return _only_touches_up(old, entry)
        # A new calendar comes with its subscription.
        return world.base.calendar(entry.calendar_id) is not None
    return change.channel is not None


def _only_touches_up(old: BaseModel | None, new: BaseModel) -> bool:
    if old is None:
        return False
    before, after = vars(old), vars(new)
    erased = folded(before.get("description")) and not folded(after.get("description"))
    return not erased and all(before[n] == after[n] for n in after.keys() - _HARMLESS_FIELDS)
