"""Opens gRPC channels, and turns their failures into `SlotproofError`."""

import json
import os
import re

import grpc

from slotproof._errors import FieldViolation, SlotproofError, invalid_field
from slotproof._transport.addresses import TLS_PREFIX, TOKEN_VARIABLE
from slotproof._transport.replicas import Target, target_of
from slotproof._transport.sockets import sockets_uri
from slotproof._transport.tls import channel_credentials, connection_advice

MAX_REQUEST_BYTES = 32 * 2**20
PUSHBACK = "grpc-retry-pushback-ms"
# Set by a server on each error that it means, which tells it from a failure of the transport.
DELIBERATE = (PUSHBACK, "-1")

Metadata = tuple[tuple[str, str], ...]

# The waits add up to more than the longest pause between attempts to reconnect, so the first call
# after a service returns reaches it.
_RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.1s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    # A server that begins to drain cancels the calls that it has not yet looked at.
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
}
# Calls with the same value of this header go to the same replica, on a channel that is `keyed`.
# gRPC reads it by default from version 1.86 (gRFC A76).
KEY_HEADER = "slotproof-key"
# What grpc.aio reports, in place of the real status, if a stream ends during a write.
_FAILED_WRITE = "Internal error from Core"
_KEEPALIVE = (
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)


def open_channel(address: str, *, keyed: bool = False, by_socket: bool = False) -> grpc.Channel:
    target, credentials = _target(address, by_socket), channel_credentials(address)
    if credentials is None:
        return grpc.insecure_channel(target.uri, _options(target, keyed))
    return grpc.secure_channel(target.uri, credentials, _options(target, keyed))


def open_async_channel(
    address: str, *, keyed: bool = False, by_socket: bool = False
) -> grpc.aio.Channel:
    target, credentials = _target(address, by_socket), channel_credentials(address)
    if credentials is None:
        return grpc.aio.insecure_channel(target.uri, _options(target, keyed))
    return grpc.aio.secure_channel(target.uri, credentials, _options(target, keyed))


def _target(address: str, by_socket: bool) -> Target:
    target = target_of(address)
    return target._replace(uri=sockets_uri(target.entries)) if by_socket else target


def _options(target: Target, keyed: bool) -> list[tuple[str, int | str]]:
    options: list[tuple[str, int | str]] = [
        ("grpc.service_config", _service_config(target, keyed)),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 400),
        ("grpc.dns_min_time_between_resolutions_ms", 1_000),
        # gRPC does not retry a request that is larger than this.
        ("grpc.per_rpc_retry_buffer_size", 2 * MAX_REQUEST_BYTES),
        # A task at the limits can have over a million tied windows.
        ("grpc.max_receive_message_length", -1),
        # A proxy would be asked for the whole list as if it were one host.
        ("grpc.enable_http_proxy", int(not target.local and len(target.entries) == 1)),
    ]
    if len(target.entries) > 1:
        # This is also the name that TLS looks for in each replica's certificate.
        options.append(("grpc.default_authority", target.entries[0]))
    if not target.uri.startswith("unix:"):
        options += _KEEPALIVE
    return options


def _service_config(target: Target, keyed: bool) -> str:
    methods = [{"name": [{}], "retryPolicy": _RETRY_POLICY}]
    config: dict[str, object] = {"methodConfig": methods}
    if target.replicated:
        policy: dict[str, object] = {"round_robin": {}}
        if keyed:
            policy = {"ring_hash_experimental": {"requestHashHeader": KEY_HEADER}}
        config |= {"loadBalancingConfig": [policy], "healthCheckConfig": {"serviceName": ""}}
    return json.dumps(config)


def operator_token(given: str | None = None) -> str | None:
    """The token that the user set, if any. It may be sent to any address."""
    token = (given or os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not re.fullmatch(r"[!-~]{0,1000}", token):
        raise invalid_field(TOKEN_VARIABLE, "must be at most 1,000 ASCII characters, with no space")
    return token or None


def bearer(token: str | None) -> Metadata:
    return (("authorization", f"Bearer {token}"),) if token else ()


def as_error(failure: grpc.RpcError, service: str, *, by_socket: bool = False) -> SlotproofError:
    code, message = failure.code(), failure.details() or ""
    trailers = {entry[0]: entry[1] for entry in failure.trailing_metadata() or ()}  # type: ignore[index]
    if code is grpc.StatusCode.INTERNAL and message == _FAILED_WRITE:
        code = grpc.StatusCode.UNAVAILABLE
    if code is grpc.StatusCode.UNAVAILABLE and PUSHBACK not in trailers:
        advice = connection_advice(message) or "check the address and that it runs"
        if by_socket:
            advice = (
                "check the address and that it runs; if it has TLS, start the address with "
                f"{TLS_PREFIX}, and if it is another user's, forwarded or in a container, set "
                f"{TOKEN_VARIABLE}"
            )
        message = f"cannot reach {service}; {advice} ({message})"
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
