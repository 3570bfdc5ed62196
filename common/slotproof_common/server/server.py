"""Serves one gRPC service, with health and reflection, until a signal drains it."""

import argparse
import asyncio
import re
import signal
import sys
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Mapping
from typing import Any

import grpc
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from slotproof._errors import SlotproofError
from slotproof._transport.addresses import TLS_PREFIX
from slotproof._transport.channels import MAX_REQUEST_BYTES
from slotproof._transport.tokens import server_token
from slotproof_common.processes import exit_with_parent
from slotproof_common.server import metrics
from slotproof_common.server.access import OperatorCheck
from slotproof_common.server.certificate import Certificate, load_certificate
from slotproof_common.server.health import Health, Probe
from slotproof_common.server.listening import (
    announce,
    cannot_listen,
    check_address,
    listen_beside,
    refuse_if_in_use,
    with_port,
)
from slotproof_common.server.logs import configure_logs, log, log_listening
from slotproof_common.server.methods import RpcMethod

_DRAIN_SECONDS = 30
MAX_CALLS_PER_CONNECTION = 16_384
_MAX_PENDING_CALLS = 2 * MAX_CALLS_PER_CONNECTION
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # A client holds back its further calls, so none is lost.
    ("grpc.max_concurrent_streams", MAX_CALLS_PER_CONNECTION),
    # By default, gRPC cancels calls once 1,000 wait for the event loop, or one has waited for 30
    # seconds. A trainer that opens a whole batch of episodes at once would lose some.
    ("grpc.server.max_pending_requests", _MAX_PENDING_CALLS),
    ("grpc.server.max_pending_requests_hard_limit", _MAX_PENDING_CALLS),
    ("grpc.server_max_unrequested_time_in_server", 3_600),
    # Each call could otherwise send megabytes before it is admitted.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2**16),
    # Both sides ping, so that a peer which has vanished is noticed during a long solve.
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    # A client that reconnects resolves its name again, and finds new replicas. Its calls go on.
    ("grpc.max_connection_age_ms", 300_000),
)
_HEALTH = health_pb2.DESCRIPTOR.services_by_name["Health"]
_REFLECTION = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]


def service_arguments() -> argparse.ArgumentParser:
    """What `slotproof serve` and `slotproof.local()` pass to either service's process."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--listen", required=True)
    parser.add_argument("--private", help="a Unix socket for the other processes of one `serve`")
    parser.add_argument("--share-port", action="store_true")
    parser.add_argument("--tls-cert")
    parser.add_argument("--tls-key")
    parser.add_argument("--parent", type=int)
    parser.add_argument("--scratch")
    parser.add_argument("--metrics-folder")
    return parser


def run_service(
    name: str, options: argparse.Namespace, main: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    if options.parent:
        exit_with_parent(options.parent, options.scratch)
    try:
        configure_logs(name)
        check_address(options.listen)
        if options.metrics_folder:
            metrics.record_in(options.metrics_folder, name)
        asyncio.run(main())
    except SlotproofError as error:
        print(f"slotproof: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        # Python's own report would neither be JSON nor leave out secrets.
        log.error("crashed", exc_info=error)
        sys.exit(1)


async def serve(
    name: str,
    descriptor: Any,
    implementation: object,
    options: argparse.Namespace,
    agent_methods: Collection[str] = (),
    parts: Mapping[str, Probe] | None = None,
) -> None:
    """Each method goes to the coroutine of the same name in snake case, which gets the request.

    A method is the operator's unless it is listed in `agent_methods`, so none is open by omission.
    """
    server = grpc.aio.server(options=(*_OPTIONS, ("grpc.so_reuseport", int(options.share_port))))
    draining = asyncio.Event()
    check_operator = OperatorCheck(server_token())

    def add(service: Any, implementation: object, open_methods: Collection[str]) -> None:
        handlers = {}
        for method in service.methods:
            attribute = re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()
            check = None if method.name in open_methods else check_operator
            # A later release of gRPC may add a method to a standard service.
            if service is descriptor or method.name in open_methods:
                handler = getattr(implementation, attribute)
                handlers[method.name] = RpcMethod(method, handler, check, draining).handler()
        generic = grpc.method_handlers_generic_handler(service.full_name, handlers)
        server.add_generic_rpc_handlers([generic])

    add(descriptor, implementation, agent_methods)
    add(_HEALTH, Health(descriptor.full_name, draining, parts or {}), ("Check", "Watch"))
    add(_REFLECTION, _Reflection(descriptor, _HEALTH, _REFLECTION), ("ServerReflectionInfo",))

    bound = _bind(server, options.listen, load_certificate(options.tls_cert, options.tls_key))
    first = bool(options.private) or not options.share_port
    listen_beside(bound, lambda path: _bind(server, f"unix:{path}", None), first=first)
    if options.private:
        _bind(server, options.private, None)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, draining.set)
    await server.start()
    log_listening(bound)
    announce(name, bound)

    await draining.wait()
    log.info("draining")
    await server.stop(_DRAIN_SECONDS)
    log.info("stopped")


class _Reflection:
    def __init__(self, *services: Any) -> None:
        names = [service.full_name for service in services]
        self._servicer: Any = reflection.aio.ReflectionServicer(names)

    def server_reflection_info(self, requests: AsyncIterator[Any]) -> Any:
        return self._servicer.ServerReflectionInfo(requests, None)


def _bind(server: grpc.aio.Server, address: str, certificate: Certificate | None) -> str:
    """Give the address as a client writes it."""
    try:
        if address.startswith("unix:"):
            refuse_if_in_use(address)
            server.add_insecure_port(address)
            return address
        if certificate is None:
            return with_port(address, server.add_insecure_port(address))
        port = server.add_secure_port(address, certificate.credentials)
    except RuntimeError:
        raise cannot_listen(address, "--listen") from None
    return TLS_PREFIX + with_port(address, port)
