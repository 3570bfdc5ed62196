"""Turns an HTTP request into a tool's call. The tool checks the arguments, and counts the call."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from slotproof._nesting import loads
from slotproof._text import quoted
from slotproof_gateway.rest.replies import RequestError
from slotproof_gateway.rest.routes import Route, find_route

MAX_REST_BYTES = 2**20
MAX_PARAMETERS = 100

# A query has only text, so these give the parameters the types that Google's API gives them.
_FLAGS = frozenset(
    {"alwaysIncludeEmail", "colorRgbFormat", "sendNotifications", "singleEvents", "showDeleted"}
    | {"showHidden", "showHiddenInvitations", "showOwnOrganizationOnly", "supportsAttachments"}
)
_NUMBERS = frozenset({"conferenceDataVersion", "eventLabelVersion", "maxAttendees", "maxResults"})
_LISTS = frozenset({"eventTypes", "privateExtendedProperty", "sharedExtendedProperty"})
_IGNORED = frozenset(
    {"alt", "prettyPrint", "quotaUser", "key", "userIp", "oauth_token", "access_token"}
)
# Google reads these only from the query or from If-Match, so in a body they must do nothing.
_NOT_IN_BODY = _FLAGS | _NUMBERS | {"sendUpdates", "fields", "etag"}
_NUMBER = re.compile(r"-?[0-9]{1,18}")


class Request(NamedTuple):
    method: str
    # As it was sent, with its escapes.
    path: str
    query: str
    # By names in lower case.
    headers: Mapping[str, str]
    body: bytes

    @property
    def token(self) -> str | None:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return (token.strip() or None) if scheme.lower() == "bearer" else None

    def require_token(self) -> str:
        if (token := self.token) is None:
            raise RequestError(401, "Send the episode's token as `Authorization: Bearer TOKEN`.")
        return token


class Call(NamedTuple):
    route: Route
    arguments: dict[str, Any]


def call_of(request: Request) -> Call:
    method, query, body = request.method, request.query, request.body
    if method == "POST" and (override := request.headers.get("x-http-method-override")):
        method = override.upper()
        if method == "GET":
            # This is how clients send a query that is too long for a URL.
            query, body = f"{query}&{body.decode(errors='replace')}", b""
    if (found := find_route(method, request.path)) is None:
        raise RequestError(404, f"There is no route {quoted(f'{method} {request.path}', 200)}.")
    route, in_path = found
    arguments = _object_in(body) if method != "GET" and body.strip() else {}
    if route.is_googles:
        for name in _NOT_IN_BODY.intersection(arguments):
            del arguments[name]
    for name, values in parameters_in(query).items():
        if name not in _IGNORED:
            arguments[name] = _typed(name, values)
    if method in ("PATCH", "PUT", "DELETE") and (etag := request.headers.get("if-match")):
        arguments["etag"] = etag
    # Google's resources have no room for the user's next message, so unless the client will look
    # for it in a header, it must wait for `finish`.
    if route.may_write and request.headers.get("slotproof-messages", "").lower() != "header":
        arguments["holdMessages"] = True
    return Call(route, arguments | in_path)


def parameters_in(query: str) -> dict[str, list[str]]:
    try:
        return parse_qs(query, max_num_fields=MAX_PARAMETERS)
    except ValueError:
        raise RequestError(400, f"A request has at most {MAX_PARAMETERS} parameters.") from None


def _typed(name: str, values: list[str]) -> object:
    """A value of the wrong type is passed on, for the tool to refuse."""
    if name in _LISTS or len(values) > 1:
        return values
    (value,) = values
    if name in _FLAGS:
        return {"true": True, "false": False}.get(value.lower(), value)
    return int(value) if name in _NUMBERS and _NUMBER.fullmatch(value) else value


def _object_in(body: bytes) -> dict[str, Any]:
    try:
        data = loads(body)
    except ValueError as error:
        raise RequestError(400, f"The body is not JSON: {error}.", "parseError") from None
    except RecursionError:
        raise RequestError(400, "The body is nested too deeply.", "parseError") from None
    if not isinstance(data, dict):
        raise RequestError(400, "The body must be a JSON object.", "parseError")
    return data
