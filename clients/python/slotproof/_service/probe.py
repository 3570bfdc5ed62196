"""A container's health check. `python -m slotproof._service.probe ADDRESS` fails unless serving."""

import sys

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from slotproof._channels import as_error, open_channel

_SECONDS = 5


def probe(address: str) -> str | None:
    """What is wrong, if anything."""
    with open_channel(address) as channel:
        try:
            reply = HealthStub(channel).Check(HealthCheckRequest(), timeout=_SECONDS)  # type: ignore[attr-defined]
        except grpc.RpcError as failure:
            return as_error(failure, address).message
    return None if reply.status == HealthCheckResponse.SERVING else f"{address} is draining"


if __name__ == "__main__":
    sys.exit(probe(sys.argv[1]))
