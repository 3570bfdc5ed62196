"""The routes, and who may use them."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

from grpc import StatusCode
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, Router, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from slotproof._addresses import TOKEN_VARIABLE, is_loopback
from slotproof._client.asynchronous import AsyncClient
from slotproof._errors import SlotproofError
from slotproof._http.bodies import json_response
from slotproof._http.episode_urls import EpisodeUrls
from slotproof._http.failures import as_error, error_response
from slotproof._openenv import routes as openenv
from slotproof._openenv.sessions import Sessions
from slotproof._openenv.sockets import Sockets
from slotproof._service.access import OperatorCheck
from slotproof._text import quoted


class App:
    """Whoever can reset chooses the seed, and so is the operator. An agent gets /mcp/TOKEN."""

    def __init__(self, client: AsyncClient, sessions: Sessions, token: str | None) -> None:
        self._has_token = token is not None
        self._operator = OperatorCheck(token)
        sockets = Sockets(sessions)
        routes: list[BaseRoute] = [
            self._socket_route("/ws", sockets.environment),
            self._socket_route("/mcp", sockets.json_rpc),
            Route("/mcp/{token}", EpisodeUrls(client)),
            *map(self._http_route, openenv.routes(sessions)),
        ]
        self._router = Router(routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._refuse_web_pages(HTTPConnection(scope))
            await self._router(scope, receive, send)
        except SlotproofError as error:
            # For a WebSocket, this refuses the handshake.
            await error_response(error)(scope, receive, send)

    def _http_route(self, route: openenv.Route) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                if not route.public:
                    self._require_operator(request)
                return json_response(await route(request))
            except Exception as failure:
                return error_response(as_error(failure))

        return Route(route.path, endpoint, methods=[route.method])

    def _socket_route(self, path: str, serve: Callable[[WebSocket], Awaitable[None]]) -> BaseRoute:
        async def endpoint(socket: WebSocket) -> None:
            self._require_operator(socket)
            await serve(socket)

        return WebSocketRoute(path, endpoint)

    def _require_operator(self, connection: HTTPConnection) -> None:
        try:
            self._operator.check_header(connection.headers.get("authorization", ""))
        except SlotproofError as error:
            message = (
                "this route is the operator's; send the header `Authorization: Bearer TOKEN` "
                f"with the server's {TOKEN_VARIABLE}"
            )
            raise SlotproofError(error.code, message) from None

    def _refuse_web_pages(self, connection: HTTPConnection) -> None:
        """Any page in a browser can send requests to a local port, and open WebSockets to it."""
        host = connection.headers.get("host", "").lower()
        for origin in connection.headers.getlist("origin"):
            if origin.lower() not in (f"http://{host}", f"https://{host}"):
                message = f"requests from the origin {quoted(origin)} are refused"
                raise SlotproofError(StatusCode.PERMISSION_DENIED, message)
        # A page can also point its own name at 127.0.0.1, but it cannot learn the token.
        if not self._has_token and not _names_loopback(host):
            message = (
                f"the host {quoted(host)} is refused; use localhost or 127.0.0.1, "
                f"or start the server with {TOKEN_VARIABLE} set to a secret"
            )
            raise SlotproofError(StatusCode.PERMISSION_DENIED, message)


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    return False
