"""Serves /metrics, which sums what all the processes of one `serve` have recorded."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from prometheus_client import CollectorRegistry, make_asgi_app
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import HTTPConnection
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from slotproof._errors import SlotproofError
from slotproof._transport.tokens import server_token
from slotproof_common.server.certificate import Certificate
from slotproof_common.server.listening import http_address, http_listener, listen_beside
from slotproof_common.server.logs import log_listening
from slotproof_gateway.web import HttpAccess, error_response


class _Metrics:
    """Rewards tell an agent how it is doing, so the endpoint is the operator's."""

    def __init__(self, folder: str) -> None:
        registry = CollectorRegistry()
        MultiProcessCollector(registry, folder)  # type: ignore[no-untyped-call]
        self._exposition = make_asgi_app(registry)
        self._access = HttpAccess(server_token())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._access.refuse_web_pages(HTTPConnection(scope))
            self._access.require_operator(HTTPConnection(scope))
        except SlotproofError as error:
            await error_response(error)(scope, receive, send)
        else:
            await self._exposition(scope, receive, send)


@contextmanager
def serving_metrics(address: str, folder: str, certificate: Certificate | None) -> Iterator[str]:
    """Serve from a thread, and give the address."""
    with http_listener(address, "--metrics") as listener, socket.socket(socket.AF_UNIX) as private:
        app = Router([Route("/metrics", _Metrics(folder), methods=["GET"])])
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            ssl_context_factory=certificate.context_factory if certificate else None,
        )
        server = uvicorn.Server(config)
        bound = http_address(address, listener, certificate)
        listen_beside(bound, private.bind)
        listeners = [listener, private] if private.getsockname() else [listener]
        thread = threading.Thread(target=server.run, args=(listeners,), daemon=True)
        thread.start()
        log_listening(bound)
        try:
            yield bound
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
