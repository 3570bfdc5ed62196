"""How every client, the episode service included, connects and reads a failure."""

import json
import os
import re

import grpc

from slotproof._addresses import TOKEN_VARIABLE, is_local
from slotproof._errors import FieldViolation, SlotproofError, invalid_field
from slotproof._tls import TLS_PREFIX, channel_credentials

MAX_REQUEST_BYTES = 32 * 2**20
PUSHBACK = "grpc-retry-pushback-ms"
# Set by a server on each error that it means, which tells it from a failure of the transport.
DELIBERATE = (PUSHBACK, "-1")

Metadata = tuple[tuple[str, str], ...]

# Every method is safe to repeat. The waits add up to more than the longest pause between attempts
# to reconnect, so the first call after a service returns reaches it.
_RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.1s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_SERVICE_CONFIG = json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": _RETRY_POLICY}]})


def open_channel(address: str) -> grpc.Channel:
    target, credentials = address.removeprefix(TLS_PREFIX), channel_credentials(address)
    if credentials is None:
        return grpc.insecure_channel(target, _options(target))
    return grpc.secure_channel(target, credentials, _options(target))


def open_async_channel(address: str) -> grpc.aio.Channel:
    target, credentials = address.removeprefix(TLS_PREFIX), channel_credentials(address)
    if credentials is None:
        return grpc.aio.insecure_channel(target, _options(target))
    return grpc.aio.secure_channel(target, credentials, _options(target))


def _options(address: str) -> list[tuple[str, int | str]]:
    return [
        ("grpc.service_config", _SERVICE_CONFIG),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 400),
        # A task at the limits can have over a million tied windows.
        ("grpc.max_receive_message_length", -1),
        ("grpc.enable_http_proxy", int(not is_local(address))),
    ]


def operator_token(given: str | None = None) -> str | None:
    token = (given or os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not re.fullmatch(r"[!-~]{0,1000}", token):
        raise invalid_field(TOKEN_VARIABLE, "must be at most 1,000 ASCII characters, with no space")
    return token or None


def bearer(token: str | None) -> Metadata:
    return (("authorization", f"Bearer {token}"),) if token else ()


def as_error(failure: grpc.RpcError, service: str) -> SlotproofError:
    code, message = failure.code(), failure.details() or ""
    trailers = {entry[0]: entry[1] for entry in failure.trailing_metadata() or ()}  # type: ignore[index]
    if code is grpc.StatusCode.UNAVAILABLE and PUSHBACK not in trailers:
        message = f"cannot reach {service}; check the address and that it runs ({message})"
    elif code is grpc.StatusCode.UNIMPLEMENTED:
        message = f"{service} lacks this method; check the address and the service's version"
    packed = trailers.get("grpc-status-details-bin")
    pushback = str(trailers.get(PUSHBACK, ""))
    delay = int(pushback) / 1000 if pushback.isdecimal() else None
    return SlotproofError(code, message, _field_violations(packed) if packed else (), delay)


def _field_violations(packed: bytes) -> list[FieldViolation]:
    from google.rpc import error_details_pb2, status_pb2

    bad_request = error_details_pb2.BadRequest()
    for detail in status_pb2.Status.FromString(packed).details:
        detail.Unpack(bad_request)
    return [FieldViolation(v.field, v.description) for v in bad_request.field_violations]
