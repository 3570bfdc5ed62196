"""Delivers the user's follow-up, and keeps the episode open until the agent could have read it."""

from datetime import datetime

from slotproof_common.workspace.state import Workspace
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace.api_call import ApiCall


def after_write(call: ApiCall) -> Reply:
    """Counts a successful write, and returns the fields that its reply gains."""
    follow_up, progress = call.task.script.follow_up, call.state.progress
    if follow_up is None or progress.follow_up_sent:
        return {}
    if follow_up.after_start_time and not _has_given(call, follow_up.after_start_time):
        return {}
    progress.writes += 1
    progress.follow_up_sent = progress.writes == follow_up.after_writes
    return {"user_message": follow_up.message} if progress.follow_up_sent else {}


def _has_given(call: ApiCall, start: datetime) -> bool:
    """A write to an event that already started then, as when it frees that time, does not count."""
    written = (change.event for change in call.workspace.log if change.actor == "agent")
    there = (event for event in written if event and event.start_time == start)
    before = (Workspace(call.base).event(event.event_id) for event in there)
    return any(old is None or old.start_time != start for old in before)


def instead_of_finishing(call: ApiCall) -> Reply | None:
    """The reply to a `finish` that was sent before the agent could know of the follow-up."""
    follow_up, progress = call.task.script.follow_up, call.state.progress
    if follow_up is None or progress.changes_before_follow_up is not None:
        return None
    progress.follow_up_sent = True
    return {
        "finished": False,
        "user_message": follow_up.message,
        "message": "The user has written again. Do as they say, and call finish in a later turn.",
    }
