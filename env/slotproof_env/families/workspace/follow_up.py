"""Delivers the user's follow-up, and keeps the episode open until the agent could have read it."""

from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace.api_call import ApiCall


def after_write(call: ApiCall) -> Reply:
    """Counts a successful write, and returns the fields that its reply gains."""
    follow_up, progress = call.task.script.follow_up, call.state.progress
    if follow_up is None or progress.follow_up_sent:
        return {}
    if (start := follow_up.after_start_time) and not any(
        change.actor == "agent" and change.event and change.event.start_time == start
        for change in call.workspace.log
    ):
        return {}
    progress.writes += 1
    progress.follow_up_sent = progress.writes == follow_up.after_writes
    return {"user_message": follow_up.message} if progress.follow_up_sent else {}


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
