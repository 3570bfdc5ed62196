"""slotproof health"""

import argparse

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from slotproof._channels import as_error, open_channel
from slotproof._cli.terminal import say
from slotproof._errors import SlotproofError

_SECONDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "address",
        metavar="ADDRESS",
        help="a service's HOST:PORT, tls://HOST:PORT or unix:PATH",
    )


def run(options: argparse.Namespace) -> int:
    with open_channel(options.address) as channel:
        try:
            reply = HealthStub(channel).Check(HealthCheckRequest(), timeout=_SECONDS)  # type: ignore[attr-defined]
        except grpc.RpcError as failure:
            if failure.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                message = f"{options.address} did not answer in {_SECONDS} seconds"
                raise SlotproofError(failure.code(), message) from None
            raise as_error(failure, options.address) from None
    if reply.status != HealthCheckResponse.SERVING:
        raise SlotproofError(grpc.StatusCode.UNAVAILABLE, f"{options.address} is draining")
    say("serving")
    return 0
