"""Injects the script's faults: rate limits, time-outs and empty pages. Each goes by a count."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from slotproof._text import counted
from slotproof_env.core.tools import Reply, ToolError
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import ApiCall


class _LostWriteError(Exception):
    pass


def check_rate_limits(call: ApiCall) -> None:
    limits, progress = call.task.script.rate_limits, call.state.progress
    matching = [limit.tool in (None, call.tool) for limit in limits]
    progress.limited_calls = _counted(progress.limited_calls, matching)
    waits = [
        limit.after_calls + limit.calls - count
        for limit, count, matches in zip(limits, progress.limited_calls, matching, strict=True)
        if matches and 0 < count - limit.after_calls <= limit.calls
    ]
    if waits:
        wait = max(waits)
        when = f"after {counted(wait, 'more attempt')}" if wait else "now"
        raise ToolError(
            "rate_limited",
            "Too many requests. Nothing was changed.",
            [f"Send the same call again. The limit lifts {when}."],
            **errors.cause("rateLimitExceeded"),
            retry_after_calls=wait,
        )


async def with_timeouts(call: ApiCall, run: Callable[[], Awaitable[Reply]]) -> Reply:
    """Runs the call, and raises instead of replying if it is a write that is to time out.

    Only a call that changes something counts, so a write with no effect cannot use one up.
    """
    timeouts, state = call.task.script.timeouts, call.state
    if not timeouts:
        return await run()
    matching = [timeout.tool in (None, call.tool) for timeout in timeouts]
    counts = _counted(state.progress.timed_writes, matching)
    due = [
        timeout
        for timeout, count, matches in zip(timeouts, counts, matching, strict=True)
        if matches and count == timeout.after_writes + 1
    ]
    with suppress(_LostWriteError), state.rolled_back_on(_LostWriteError):
        reply = await run()
        if not call.has_written:
            return reply
        if due and not due[0].takes_effect:
            raise _LostWriteError
    state.progress.timed_writes = counts
    if due:
        # The call's view must not keep a write that was rolled back.
        call.restart(lambda _: None)
        raise errors.timed_out()
    return reply


def is_page_empty(call: ApiCall, calendar_id: str | None) -> bool:
    """Counts a request for the first page of a list, and says whether that page has no items."""
    pages, progress = call.task.script.empty_pages, call.state.progress
    asked = calendar_id and call.calendar_id(calendar_id)
    matching = [
        page.tool == call.tool
        and (not page.calendar_id or call.calendar_id(page.calendar_id) == asked)
        for page in pages
    ]
    progress.first_pages = _counted(progress.first_pages, matching)
    return any(
        matches and count == page.after_calls + 1
        for page, count, matches in zip(pages, progress.first_pages, matching, strict=True)
    )


def _counted(counts: Sequence[int], matching: Sequence[bool]) -> tuple[int, ...]:
    """Adds this call to the count of each fault that it matches. At first there are no counts."""
    before = counts or [0] * len(matching)
    return tuple(count + matches for count, matches in zip(before, matching, strict=True))
