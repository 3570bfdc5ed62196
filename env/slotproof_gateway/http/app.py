"""Routes HTTP requests to OpenEnv, MCP and REST, and requires the operator's token where due."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module

from grpc import StatusCode
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, Router, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from slotproof._client.asynchronous import AsyncClient
from slotproof._errors import SlotproofError
from slotproof_common.extras import require_extra
from slotproof_gateway.openenv import routes as openenv
from slotproof_gateway.openenv.sessions import SessionRegistry
from slotproof_gateway.openenv.sockets import WebSockets
from slotproof_gateway.rest.front import PATHS, RestFront
from slotproof_gateway.rest.routes import GOOGLE_TOOLS
from slotproof_gateway.session import AgentSession, IdempotencyKeys
from slotproof_gateway.web import HttpAccess, as_error, error_response, json_response

_SERVER_ERROR = -32000


class App:
    """With a `token`, only its holder can reset, and so choose a seed. An agent gets /mcp/TOKEN."""

    def __init__(self, client: AsyncClient, sessions: SessionRegistry, token: str | None) -> None:
        self._access = HttpAccess(token)
        sockets = WebSockets(sessions)
        routes: list[BaseRoute] = [
            self._socket_route("/ws", sockets.environment),
            self._socket_route("/mcp", sockets.json_rpc),
            Route("/mcp/{token}", EpisodeUrls(client)),
            *map(self._http_route, openenv.endpoints(sessions)),
        ]
        # The REST front refuses web pages by itself, so that the error has Google's form.
        front = RestFront(client, self._access)
        self._rest = Router(
            [Route(path, front) for path in PATHS], redirect_slashes=False, default=self._answer
        )
        self._router = Router(routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._rest(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._access.refuse_web_pages(HTTPConnection(scope))
            await self._router(scope, receive, send)
        except SlotproofError as error:
            # For a WebSocket, this refuses the handshake.
            await error_response(error)(scope, receive, send)

    def _http_route(self, route: openenv.Endpoint) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                if not route.public:
                    self._access.require_operator(request)
                return json_response(await route(request))
            except Exception as failure:
                return error_response(as_error(failure))

        return Route(route.path, endpoint, methods=[route.method])

    def _socket_route(self, path: str, serve: Callable[[WebSocket], Awaitable[None]]) -> BaseRoute:
        async def endpoint(socket: WebSocket) -> None:
            self._access.require_operator(socket)
            await serve(socket)

        return WebSocketRoute(path, endpoint)


class EpisodeUrls:
    """Serves /mcp/TOKEN. It keeps no MCP session, so a URL outlives a connection and a restart."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._keys = IdempotencyKeys()
        self._loaded = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        session = AgentSession(self._client, scope["path_params"]["token"], self._keys)
        try:
            info = await session.info()
            await self._load()
        except SlotproofError as error:
            status, message = _mcp_status_and_message(error)
            # MCP clients show their users the message of an error in this form.
            failure = {"code": _SERVER_ERROR, "message": message}
            response = json_response({"jsonrpc": "2.0", "id": None, "error": failure}, status)
            await response(scope, receive, send)
            return
        from slotproof_gateway.mcp_server import serve_http

        # An agent that has a calendar client of its own needs only the other tools.
        if HTTPConnection(scope).query_params.get("tools") == "episode":
            info = info._replace(tools=tuple(t for t in info.tools if t.name not in GOOGLE_TOOLS))
        await serve_http(session, info, scope, receive, send)

    async def _load(self) -> None:
        if not self._loaded:
            require_extra("mcp")
            # It takes about a second, during which other clients must be answered.
            await asyncio.to_thread(import_module, "slotproof_gateway.mcp_server")
            self._loaded = True


def _mcp_status_and_message(error: SlotproofError) -> tuple[int, str]:
    if error.code is StatusCode.UNAUTHENTICATED:
        # Not 401, on which an MCP client would look for an OAuth server.
        return 404, "this URL opens no episode; check that it was copied whole"
    if error.code is StatusCode.FAILED_PRECONDITION:
        return 501, f"the server cannot speak MCP: {error.message}"
    return 503, f"the episode cannot be reached for now, so try again: {error.message}"
