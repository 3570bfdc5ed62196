"""Compares the user's calendar list with the target state."""

from collections.abc import Iterator, Mapping
from typing import Any

from slotproof._text import folded, quoted
from slotproof.v1 import task_pb2 as pb
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.failures import Failure, reminders_in_words
from slotproof_oracle.families.workspace.scorer.target_state import TargetState


def list_failures(
    target: TargetState, final: Workspace, aliases: Mapping[str, str]
) -> Iterator[Failure]:
    """Checks only what the goals set. The allow-list finds a write to anything else."""
    ids = {alias: calendar_id for calendar_id, alias in aliases.items()}
    for key, expected in target.entries.items():
        actual = final.subscription(ids.get(key, key))
        calendar = target.calendars.get(key) or target.unchanged_calendar(key)
        name = f"the calendar {quoted(calendar.summary)}"
        if expected.listed != (actual is not None):
            text = f"{name} is {'still' if actual else 'not'} on the user's list"
            yield Failure(pb.VIOLATION_KIND_NOT_DONE, text, expected.goals)
        for field, (value, goals) in expected.settings.items() if actual else ():
            if _compared(value) != _compared(theirs := getattr(actual, field)):
                text = f"{name} is on the user's list {setting_in_words(field, theirs)}"
                is_shown = field in ("hidden", "selected")
                kind = pb.VIOLATION_KIND_NOT_DONE if is_shown else pb.VIOLATION_KIND_WRONG_DETAILS
                yield Failure(kind, text, goals)


def setting_in_words(field: str, value: Any) -> str:
    if field == "hidden":
        return "as hidden" if value else "as shown"
    if field == "selected":
        return "as selected" if value else "as not selected"
    if field == "default_reminders":
        return f"with {reminders_in_words(value)} by default"
    if field == "summary_override":
        return f"under the title {quoted(value)}" if value else "under its own title"
    return f"in the colour {quoted(value)}" if value else "with no colour"


def _compared(value: object) -> object:
    """Titles differ by more than case, and reminders by more than order. Empty means none."""
    if isinstance(value, str):
        return folded(value) or None
    return frozenset(value) if isinstance(value, tuple) else value
