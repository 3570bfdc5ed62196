"""Gives each request an id, a log line and a metric, and turns its failure into a status."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import grpc

from slotproof._errors import SlotproofError, encode_error, invalid_field
from slotproof._transport.channels import DELIBERATE, PUSHBACK
from slotproof_common.server import metrics
from slotproof_common.server.logs import log, log_success
from slotproof_common.server.redaction import without_tokens

_MAX_REQUEST_ID = 200
# gRPC drops trailers beyond 8 kB, and then the caller would not even see the code.
_MAX_STATUS_BYTES = 1_200
_SERVER_FAULTS = (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNAVAILABLE)


class ShuttingDownError(SlotproofError):
    """Ends a stream during a drain. It is logged, but not as an error."""


class Call:
    request_id: str | None = None

    def identify(self, request: Any) -> Any:
        """Give a request an id that is fit to log and store, and return the request."""
        if (given := getattr(request, "request_id", None)) is None:
            return request
        if len(given) > _MAX_REQUEST_ID:
            self.request_id = given[:_MAX_REQUEST_ID]
            raise invalid_field("request_id", f"must have at most {_MAX_REQUEST_ID} characters")
        self.request_id = without_tokens(given) or secrets.token_hex(8)
        if self.request_id is not given:
            request.request_id = self.request_id
        return request


@contextmanager
def observed(
    method: str,
    request: Any,
    count: Callable[[str, str, float], None] = metrics.item_ended,
) -> Iterator[Call]:
    """Identify a request, log and count how it ends, and let out only SlotproofError."""
    started, code, fields = time.perf_counter(), grpc.StatusCode.OK, dict[str, Any]()
    call, expected = Call(), False
    try:
        call.identify(request)
        yield call
    except SlotproofError as error:
        code, fields = error.code, {"error": error.message}
        expected = isinstance(error, ShuttingDownError)
        raise
    except (asyncio.CancelledError, GeneratorExit):
        code = grpc.StatusCode.CANCELLED
        raise
    except Exception as error:
        code, fields = grpc.StatusCode.INTERNAL, {"exc_info": error}
        request_id = call.request_id = call.request_id or secrets.token_hex(8)
        message = f"Slotproof failed; the server's log has the cause under request {request_id}"
        raise SlotproofError(code, message) from None
    finally:
        seconds = time.perf_counter() - started
        count(method, code.name, seconds)
        # A batch or a stream has no id of its own, and its items have their own lines.
        if code is grpc.StatusCode.OK:
            if call.request_id:
                log_success(method, call.request_id, seconds)
        else:
            elapsed = round(1000 * seconds, 3)
            write = log.error if code in _SERVER_FAULTS and not expected else log.info
            write(
                "rpc",
                method=method,
                request_id=call.request_id,
                code=code.name,
                ms=elapsed,
                **fields,
            )


async def item_result(
    method: str, handler: Callable[[Any], Awaitable[Any]], request: Any
) -> dict[str, Any]:
    """Handle one item of a stream or batch, and return the case of its `oneof result`."""
    # An item with no id is logged only if it fails, which keeps bulk work cheap.
    identified = request if getattr(request, "request_id", None) else None
    try:
        with observed(method, identified):
            return {"response": await handler(request)}
    except SlotproofError as error:
        return {"error": encode_error(error)}


async def abort(context: grpc.aio.ServicerContext[Any, Any], error: SlotproofError) -> NoReturn:
    message = _shortened(error.message, _MAX_STATUS_BYTES)
    trailers: list[tuple[str, str | bytes]] = [DELIBERATE]
    if error.retry_delay is not None:
        # A client in any language obeys this, if its retry policy lists the code.
        trailers = [(PUSHBACK, str(round(1000 * error.retry_delay)))]
    if error.field_violations or error.retry_delay is not None:
        trailers.append(("grpc-status-details-bin", _rich_status(error, message)))
    await context.abort(error.code, message, tuple(trailers))


def _rich_status(error: SlotproofError, message: str) -> bytes:
    from google.rpc import error_details_pb2, status_pb2

    details = error_details_pb2.BadRequest()
    if error.retry_delay is not None:
        details = error_details_pb2.RetryInfo()
        details.retry_delay.FromMilliseconds(round(1000 * error.retry_delay))
    for field, description in error.field_violations:
        details.field_violations.add(field=field, description=_shortened(description, 1_000))
        if details.ByteSize() > _MAX_STATUS_BYTES:
            break
    status = status_pb2.Status(code=error.code.value[0], message=message)
    status.details.add().Pack(details)
    packed: bytes = status.SerializeToString()
    return packed


def _shortened(text: str, most_bytes: int) -> str:
    encoded = text.encode(errors="backslashreplace")
    ending = "..." if len(encoded) > most_bytes else ""
    return encoded[:most_bytes].decode(errors="ignore") + ending
