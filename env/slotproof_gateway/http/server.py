"""Runs the gateway under uvicorn, and drains its sessions when it stops."""

import asyncio
import resource
import socket
from contextlib import suppress

import uvicorn

from slotproof._client.asynchronous import AsyncClient
from slotproof._transport.channels import operator_token
from slotproof._transport.tokens import server_token
from slotproof_common.server.certificate import Certificate
from slotproof_common.server.listening import BACKLOG, announce, http_address, http_listener
from slotproof_common.server.logs import log, log_listening
from slotproof_gateway.http.app import App
from slotproof_gateway.openenv.served import ServedTasks
from slotproof_gateway.openenv.sessions import SessionRegistry
from slotproof_gateway.web import MAX_MESSAGE_BYTES

_DRAIN_SECONDS = 30
_OPEN_FILES = 65_536


class HttpServer:
    """It takes its port at once, so that a bad address is reported before any service starts."""

    def __init__(self, address: str, certificate: Certificate | None, served: ServedTasks) -> None:
        self._certificate, self._served = certificate, served
        self._socket = http_listener(address, "--http")
        self.address = http_address(address, self._socket, certificate)
        self._server: _Uvicorn | None = None
        self._stopped = False

    def close(self) -> None:
        self._socket.close()

    def run(self, env: str) -> None:
        """Serves until `stop`, or until a signal, which it raises again once it has drained."""
        _allow_many_connections()
        asyncio.run(self._serve(env))

    def stop(self) -> None:
        """Any thread may call this."""
        self._stopped = True
        if self._server is not None:
            self._server.should_exit = True

    async def _serve(self, env: str) -> None:
        async with AsyncClient(env=env, token=server_token()) as client:
            sessions = SessionRegistry(client, self._served)
            # A session shows only its own episodes, so the token file does not close OpenEnv.
            app = App(client, sessions, operator_token())
            self._server = _Uvicorn(app, sessions, self.address, self._certificate)
            if not self._stopped:
                await self._server.serve([self._socket])


class _Uvicorn(uvicorn.Server):
    def __init__(
        self, app: App, sessions: SessionRegistry, address: str, certificate: Certificate | None
    ) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="websockets-sansio",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            # A trainer may block its event loop for minutes while it samples. TCP still finds a
            # peer that is gone, as the pings go unacknowledged.
            ws_ping_timeout=None,
            backlog=BACKLOG,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            ssl_context_factory=certificate.context_factory if certificate else None,
            log_config=None,
            # A path may hold an episode's token.
            access_log=False,
        )
        super().__init__(config)
        self._sessions, self._address = sessions, address

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        log_listening(self._address)
        announce("http", self._address)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("draining")
        self._sessions.stopping = True
        await super().shutdown(sockets)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._sessions.close_all(), _DRAIN_SECONDS)
        log.info("stopped")


def _allow_many_connections() -> None:
    """The usual limit of 1,024 open files would stop the server at about 1,000 sockets."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
