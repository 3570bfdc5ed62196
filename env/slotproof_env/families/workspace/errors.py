"""Builds the tools' errors. Each has Google Calendar's code for it in `details.reason`."""

from collections.abc import Sequence
from typing import Any

from slotproof._text import quoted
from slotproof_env.core.tools import ToolError

_EXPLANATIONS = {
    "authError": "An access token is good for a limited time only.",
    "insufficientPermissions": "A token allows only the calls that its scopes cover.",
    "accessDenied": "The user decides which scopes a token has.",
    "requiredAccessLevel": "The user's role on a calendar decides what they may do through it.",
    "forbiddenForNonOrganizer": "A guest may do only what the event's organiser allows guests.",
    "notFound": "Either nothing has this id here, or the user cannot see it.",
    "duplicate": "No two things of one kind can share this.",
    "conditionNotMet": "A write with an etag applies only to the version that had that etag.",
    "backendError": "A time-out does not say whether the change was made.",
    "rateLimitExceeded": "The API takes only so many calls in a short time.",
}
# Google's domain for each reason whose domain is not "global".
_DOMAINS = {
    **dict.fromkeys(("quotaExceeded", "rateLimitExceeded"), "usageLimits"),
    **dict.fromkeys(("timeRangeEmpty", "fullSyncRequired", "requiredAccessLevel"), "calendar"),
    **dict.fromkeys(("forbiddenForNonOrganizer", "cannotChangeOwnAcl"), "calendar"),
}


def cause(reason: str) -> dict[str, Any]:
    return {"reason": reason} | ({"domain": _DOMAINS[reason]} if reason in _DOMAINS else {})


def invalid(field: str, problem: str, advice: str, reason: str = "invalid") -> ToolError:
    """A well-formed argument that cannot be used."""
    message = f"{field} {problem}."
    return ToolError("validation_error", message, [advice], **cause(reason), field=field)


def empty_range(field: str, other: str, advice: str) -> ToolError:
    return invalid(field, f"is not after {other}", advice, "timeRangeEmpty")


def stale_sync_token() -> ToolError:
    return ToolError(
        "not_found",
        "The sync token is no longer valid.",
        ["Drop what you have stored, and list again without syncToken."],
        http_status=410,
        **cause("fullSyncRequired"),
    )


def malformed(field: str, received: str, problem: str, expected_format: str) -> ToolError:
    return ToolError(
        "format_error",
        f"{field} {problem}.",
        [f"Write {field} as {expected_format}."],
        field=field,
        received=received[:200],
        expected_format=expected_format,
    )


def not_found(field: str, received: str, what: str, advice: str, **details: Any) -> ToolError:
    """The error is the same for what does not exist and for what the user cannot see."""
    return ToolError(
        "not_found",
        f"There is no {what} {quoted(received, 120)}.",
        [advice],
        reason="notFound",
        field=field,
        received=received[:200],
        **details,
    )


def gone(event_id: str, advice: str) -> ToolError:
    message = f"The event {quoted(event_id, 120)} has been deleted."
    return ToolError("not_found", message, [advice], http_status=410, reason="deleted")


def forbidden(reason: str, message: str, advice: Sequence[str], **details: Any) -> ToolError:
    return ToolError("permission_error", message, advice, **cause(reason), **details)


def no_workaround(calendar_id: str) -> list[str]:
    """The advice for a 403 with no workaround. Like all advice, it is independent of the goals."""
    return [
        "Use another calendar only if the request says that you may.",
        "Otherwise, if the request needs just this, finish with the refusal no_access and the id "
        f"{quoted(calendar_id, 254)}. Renewing the token gives no role.",
    ]


def duplicate(field: str, received: str, advice: str) -> ToolError:
    message = f"The {field} {quoted(received, 120)} is already in use."
    return ToolError("conflict", message, [advice], reason="duplicate", field=field)


def timed_out() -> ToolError:
    """The error is the same whether or not the write took effect."""
    return ToolError(
        "timeout",
        "The backend did not answer in time.",
        ["The change may have been made. Look, and send the call again only if it was not."],
        reason="backendError",
    )


def over_limit(message: str, advice: str) -> ToolError:
    return ToolError(
        "budget_exhausted", message, [advice], http_status=403, **cause("quotaExceeded")
    )


def require_etag(given: str | None, current: str, tool_to_read: str) -> None:
    if given is not None and given.strip('"') not in (current.strip('"'), "*"):
        raise ToolError(
            "conflict",
            "The etag is stale: this has changed since it was read.",
            [f"Read it again with {tool_to_read}, and make your change to what that returns."],
            http_status=412,
            reason="conditionNotMet",
        )


def hide_workaround(error: ToolError) -> None:
    """Replaces the advice with an explanation, which is the same whether or not there is a way out.

    Advice on how to write an argument stays, since it gives away nothing of the task.
    """
    if explanation := _EXPLANATIONS.get(error.details.get("reason", "")):
        error.remediation = [explanation]
