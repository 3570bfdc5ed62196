"""Reads requests, writes responses and errors, and checks access, for every HTTP route."""

import json
import math
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from grpc import StatusCode
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response

from slotproof._errors import SlotproofError
from slotproof._text import quoted
from slotproof._transport.addresses import TOKEN_VARIABLE, is_loopback
from slotproof._transport.tokens import DEFAULT_TOKEN_FILE
from slotproof_common.server.access import OperatorCheck
from slotproof_common.server.logs import log

# Even when it is written out again with escapes, a call of this size fits in a gRPC request.
MAX_MESSAGE_BYTES = 4 * 2**20
_HTTP_STATUS = {
    StatusCode.CANCELLED: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.FAILED_PRECONDITION: 409,
    StatusCode.RESOURCE_EXHAUSTED: 413,
    # OpenEnv's status for a request that does not validate.
    StatusCode.INVALID_ARGUMENT: 422,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
}


async def read_body(request: Request, limit: int = MAX_MESSAGE_BYTES) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                message = f"a request has at most {limit:,} bytes"
                raise SlotproofError(StatusCode.RESOURCE_EXHAUSTED, message)
    except ClientDisconnect:
        raise SlotproofError(StatusCode.CANCELLED, "the client hung up") from None
    return bytes(body)


def base_url(connection: HTTPConnection) -> str:
    """The server's URL, by the name under which this client reached it."""
    return f"http{'s' if connection.url.is_secure else ''}://{connection.url.netloc}"


def json_bytes(content: object) -> bytes:
    try:
        return to_json(content)
    except PydanticSerializationError:
        # A reply may repeat half a surrogate pair, such as in an id. Only an escape can hold that.
        return json.dumps(content, default=to_jsonable_python).encode()


def json_response(content: object, status: int = 200) -> Response:
    return Response(json_bytes(content), status, media_type="application/json")


def as_error(failure: Exception) -> SlotproofError:
    """A bug's own words go only to the log."""
    if isinstance(failure, SlotproofError):
        return failure
    request_id = secrets.token_hex(8)
    log.error("request", request_id=request_id, exc_info=failure)
    message = f"Slotproof failed; the server's log has the cause under request {request_id}"
    return SlotproofError(StatusCode.INTERNAL, message)


def error_response(error: SlotproofError) -> Response:
    content = {"detail": error.message, "status": error.code.name}
    response = json_response(content, _HTTP_STATUS.get(error.code, 500))
    if error.retry_delay is not None:
        # The service was busy. With no delay, the same code means that the request was too large.
        response.status_code = 429
        response.headers["Retry-After"] = str(math.ceil(error.retry_delay))
    if error.code is StatusCode.UNAUTHENTICATED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


class HttpAccess:
    def __init__(self, token: str | None) -> None:
        self._has_token = token is not None
        self._operator = OperatorCheck(token)

    def require_operator(self, connection: HTTPConnection) -> None:
        try:
            self._operator.check_header(connection.headers.get("authorization", ""))
        except SlotproofError as error:
            message = (
                "this route is the operator's; send the header `Authorization: Bearer TOKEN` "
                f"with the server's {TOKEN_VARIABLE}, or if it has none, its {DEFAULT_TOKEN_FILE}"
            )
            raise SlotproofError(error.code, message) from None

    def refuse_web_pages(self, connection: HTTPConnection) -> None:
        """Any page in a browser can send requests to a local port, and open WebSockets to it."""
        host = connection.headers.get("host", "").lower()
        for origin in connection.headers.getlist("origin"):
            if origin.lower() not in (f"http://{host}", f"https://{host}"):
                message = f"requests from the origin {quoted(origin)} are refused"
                raise SlotproofError(StatusCode.PERMISSION_DENIED, message)
        # A page can also point its own name at 127.0.0.1, but it cannot learn the token.
        if not self._has_token and not _names_loopback(host):
            message = (
                f"the host {quoted(host)} is refused; use localhost or 127.0.0.1, "
                f"or start the server with {TOKEN_VARIABLE} set to a secret"
            )
            raise SlotproofError(StatusCode.PERMISSION_DENIED, message)


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    return False
