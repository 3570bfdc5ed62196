"""Serving one gRPC service, with health and reflection, until a signal drains it."""

import argparse
import asyncio
import re
import signal
import sys
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import aclosing
from typing import Any

import grpc
from google.protobuf import message_factory
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from slotproof._channels import MAX_REQUEST_BYTES, operator_token
from slotproof._errors import SlotproofError
from slotproof._service import metrics
from slotproof._service.access import OperatorCheck
from slotproof._service.calls import ShuttingDownError, abort, handling
from slotproof._service.listening import announce, cannot_listen, check_address, with_port
from slotproof._service.logs import configure_logs, log
from slotproof._service.parent import exit_with_parent

_DRAIN_SECONDS = 30
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.so_reuseport", 0),
    # By default, gRPC cancels calls once 1,000 wait for the event loop, or one has waited for 30
    # seconds. A trainer that opens a whole batch of episodes at once would lose some.
    ("grpc.server.max_pending_requests", 100_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
    ("grpc.server_max_unrequested_time_in_server", 3_600),
)
_Context = grpc.aio.ServicerContext[Any, Any]


def service_arguments() -> argparse.ArgumentParser:
    """What `slotproof serve` and `slotproof.local()` pass to either service's process."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--listen", required=True)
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


async def serve(
    name: str,
    descriptor: Any,
    implementation: object,
    options: argparse.Namespace,
    agent_methods: Collection[str] = (),
) -> None:
    """Each method goes to the coroutine of the same name in snake case, which gets the request.

    A method is the operator's unless it is listed in `agent_methods`, so none is open by omission.
    """
    server = grpc.aio.server(options=_OPTIONS)
    draining = asyncio.Event()
    check_operator = OperatorCheck(operator_token())
    handlers = {
        method.name: _handler(
            method,
            getattr(implementation, re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()),
            None if method.name in agent_methods else check_operator,
            draining,
        )
        for method in descriptor.methods
    }
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(descriptor.full_name, handlers)]
    )
    status = health.aio.HealthServicer()
    await status.set(descriptor.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    names = [descriptor.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)

    bound = _bind(server, options.listen)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, draining.set)
    await server.start()
    log.info("listening", address=bound)
    announce(name, bound)

    await draining.wait()
    log.info("draining")
    await status.enter_graceful_shutdown()
    await server.stop(_DRAIN_SECONDS)
    log.info("stopped")


def _bind(server: grpc.aio.Server, address: str) -> str:
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise cannot_listen(address, "--listen") from None
    return address if address.startswith("unix:") else with_port(address, port)


def _handler(
    method: Any,
    behaviour: Callable[[Any], Any],
    check: OperatorCheck | None,
    draining: asyncio.Event,
) -> "grpc.RpcMethodHandler[Any, Any]":
    async def unary(request: Any, context: _Context) -> Any:
        try:
            with handling(method.name, request, metrics.call_ended):
                if check:
                    check(context)
                return await behaviour(request)
        except SlotproofError as error:
            await abort(context, error)

    async def streaming(request: Any, context: _Context) -> None:
        try:
            with handling(method.name, request, metrics.call_ended):
                if check:
                    check(context)
                source = _until_drained(context, draining) if method.client_streaming else request
                async with aclosing(behaviour(source)) as responses:
                    async for response in responses:
                        await context.write(response)
        except SlotproofError as error:
            await abort(context, error)

    codec = {
        "request_deserializer": message_factory.GetMessageClass(method.input_type).FromString,
        "response_serializer": message_factory.GetMessageClass(
            method.output_type
        ).SerializeToString,
    }
    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(streaming, **codec)  # type: ignore[arg-type]
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(streaming, **codec)  # type: ignore[arg-type]
    return grpc.unary_unary_rpc_method_handler(unary, **codec)  # type: ignore[arg-type]


async def _until_drained(context: _Context, draining: asyncio.Event) -> AsyncIterator[Any]:
    """A stream's requests. Without this, a stream that is open but idle would hold up a drain."""
    stop = asyncio.ensure_future(draining.wait())
    read: asyncio.Future[Any] = stop
    try:
        while not stop.done():
            read = asyncio.ensure_future(context.read())
            await asyncio.wait((read, stop), return_when=asyncio.FIRST_COMPLETED)
            if read.done():
                if read.result() is grpc.aio.EOF:
                    return
                yield read.result()
    finally:
        stop.cancel()
        read.cancel()
    message = "the server is shutting down; send what is unanswered on a new stream"
    raise ShuttingDownError(grpc.StatusCode.UNAVAILABLE, message)
