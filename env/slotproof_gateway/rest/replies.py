"""Writes a tool's reply, or a refusal of the front's own, as Google would send it."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import quote

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof_gateway.rest.routes import Route
from slotproof_gateway.web import json_bytes

SCOPE_PREFIX = "https://www.googleapis.com/auth/"
_ENVELOPE = frozenset({"ok", "tool", "remaining_turns", "tool_calls_remaining", "warning"})
# For an error that gives no reason, such as one of an episode without `error_details`.
_REASONS = {
    400: "invalid",
    401: "authError",
    403: "forbidden",
    404: "notFound",
    409: "duplicate",
    410: "deleted",
    412: "conditionNotMet",
    413: "uploadTooLarge",
    429: "rateLimitExceeded",
}
_STATUSES = {
    StatusCode.CANCELLED: 400,
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.RESOURCE_EXHAUSTED: 413,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 503,
}


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str] = MappingProxyType({})
    body: bytes = b""


class RequestError(Exception):
    """A request that is no call of any tool, and so costs the episode nothing."""

    def __init__(self, status: int, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.reply = error_reply(status, message, reason)


def json_reply(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Reply:
    whole = {"Content-Type": "application/json; charset=UTF-8", **(headers or {})}
    return Reply(status, whole, json_bytes(content))


def error_reply(
    status: int,
    message: str,
    reason: str | None = None,
    domain: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Reply:
    reason = reason or _REASONS.get(status, "backendError")
    is_limit = reason in ("quotaExceeded", "rateLimitExceeded")
    domain = domain or ("usageLimits" if is_limit else "global")
    cause = {"domain": domain, "reason": reason, "message": message}
    if status == 401:
        challenge = 'Bearer realm="slotproof", error="invalid_token"'
        headers = {"WWW-Authenticate": challenge, **(headers or {})}
    error = {"code": status, "message": message, "errors": [cause]}
    return json_reply({"error": error}, status, headers)


def failure_reply(error: SlotproofError) -> Reply:
    if error.retry_delay is not None:
        wait = {"Retry-After": str(math.ceil(error.retry_delay))}
        return error_reply(429, error.message, headers=wait)
    return error_reply(_STATUSES.get(error.code, 500), error.message)


def tool_reply(route: Route, reply: dict[str, Any]) -> Reply:
    headers = {"Slotproof-Calls-Remaining": str(reply["tool_calls_remaining"])}
    if not reply["ok"]:
        return _refusal(reply, headers)
    resource = {name: value for name, value in reply.items() if name not in _ENVELOPE}
    if route.is_googles and "user_message" in resource:
        headers["Slotproof-User-Message"] = quote(resource.pop("user_message"))
    if "etag" in resource:
        headers["ETag"] = resource["etag"]
    return json_reply(resource, 200, headers) if route.has_reply else Reply(204, headers)


def explanation(reply: dict[str, Any]) -> str:
    """Holds the advice too, since clients show only an error's message."""
    return " ".join((reply["message"], *reply["remediation"]))


def _refusal(reply: dict[str, Any], headers: dict[str, str]) -> Reply:
    status, details = reply["http_status"], reply["details"]
    reason = details.get("reason") or (details.get("missing_required_fields") and "required")
    if reply["error_type"] == "budget_exhausted":
        # Google's clients would retry a 429, though no wait can help.
        status, reason = 403, "quotaExceeded"
    if scope := details.get("required_scope"):
        headers["WWW-Authenticate"] = (
            f'Bearer realm="slotproof", error="insufficient_scope", scope="{SCOPE_PREFIX}{scope}"'
        )
    return error_reply(status, explanation(reply), reason or None, details.get("domain"), headers)
