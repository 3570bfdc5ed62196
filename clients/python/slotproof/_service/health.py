"""gRPC's health service.

The library's own stops telling a service's other watchers about a drain once one of them has left.
"""

import asyncio
from collections.abc import AsyncIterator

from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from slotproof._errors import SlotproofError
from slotproof._text import quoted


class Health:
    def __init__(self, service: str, draining: asyncio.Event) -> None:
        self._known = ("", service)
        self._draining = draining

    async def check(self, request: HealthCheckRequest) -> HealthCheckResponse:
        if request.service not in self._known:
            message = f"this server has no service {quoted(request.service)}"
            raise SlotproofError(StatusCode.NOT_FOUND, message)
        return self._status(request)

    async def watch(self, request: HealthCheckRequest) -> AsyncIterator[HealthCheckResponse]:
        """It ends with the news of a drain, which it would otherwise hold up."""
        if not self._draining.is_set():
            yield self._status(request)
            await self._draining.wait()
        yield self._status(request)

    def _status(self, request: HealthCheckRequest) -> HealthCheckResponse:
        if request.service not in self._known:
            return HealthCheckResponse(status=HealthCheckResponse.SERVICE_UNKNOWN)
        if self._draining.is_set():
            return HealthCheckResponse(status=HealthCheckResponse.NOT_SERVING)
        return HealthCheckResponse(status=HealthCheckResponse.SERVING)
