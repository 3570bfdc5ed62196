"""Answers the REST routes. It keeps no session: a request's bearer token picks its episode."""

import zlib

from starlette.requests import Request as HttpRequest
from starlette.types import Receive, Scope, Send

from slotproof._client.asynchronous import AsyncClient
from slotproof_gateway.rest import batches, oauth
from slotproof_gateway.rest.replies import (
    Reply,
    RequestError,
    failure_reply,
    json_reply,
    tool_reply,
)
from slotproof_gateway.rest.requests import MAX_REST_BYTES, Call, Request, call_of
from slotproof_gateway.rest.routes import BATCH, CALENDAR, EPISODE, EPISODE_ROUTES, TOKEN
from slotproof_gateway.session import AgentSession, IdempotencyKeys
from slotproof_gateway.web import HttpAccess, as_error, read_body

PATHS = (CALENDAR + "/{path:path}", BATCH, EPISODE, EPISODE + "/{path:path}", TOKEN)


class RestFront:
    def __init__(self, client: AsyncClient, access: HttpAccess) -> None:
        self._client, self._access = client, access
        self._keys = IdempotencyKeys()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            incoming = HttpRequest(scope, receive)
            self._access.refuse_web_pages(incoming)
            reply = await self._answer(await _read(incoming))
        except RequestError as error:
            reply = error.reply
        except Exception as failure:
            reply = failure_reply(as_error(failure))
        headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
        if reply.body:
            headers.append((b"Content-Length", b"%d" % len(reply.body)))
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body})

    def _session(self, token: str) -> AgentSession:
        return AgentSession(self._client, token, self._keys)

    async def _answer(self, request: Request) -> Reply:
        if (request.method, request.path) == ("POST", TOKEN):
            return await oauth.refresh(request, self._session)
        if (request.method, request.path) == ("POST", BATCH):
            return await self._batch(request)
        session = self._session(request.require_token())
        if (request.method, request.path) == ("GET", EPISODE):
            return await _briefing(session)
        route, arguments = call_of(request)
        return tool_reply(route, (await session.call(route.tool, arguments)).reply)

    async def _batch(self, batch: Request) -> Reply:
        """Its calls are one turn, since the agent sent them all before it saw any reply."""
        parts, token = batches.split(batch), batch.token
        calls: dict[int, Call] = {}
        replies: dict[int, Reply] = {}
        for place, part in enumerate(parts):
            try:
                request = batches.request_in(part, batch)
                token = token or request.token
                if request.require_token() != token:
                    raise RequestError(400, "All the parts of a batch must have the same token.")
                calls[place] = call_of(request)
            except RequestError as error:
                replies[place] = error.reply
        session = self._session(token or batch.require_token())
        if calls:
            results = await session.turn([(c.route.tool, c.arguments) for c in calls.values()])
            for (place, call), result in zip(calls.items(), results, strict=True):
                replies[place] = tool_reply(call.route, result.reply)
        return batches.joined((part, replies[place]) for place, part in enumerate(parts))


async def _briefing(session: AgentSession) -> Reply:
    prompt, tools, done = await session.info()
    listed = {tool.name: tool for tool in tools}
    routes = [
        {"method": route.method, "path": route.path, **dict(listed[route.tool])}
        for route in EPISODE_ROUTES
        if route.tool in listed
    ]
    return json_reply({"prompt": prompt, "done": done, "routes": routes})


async def _read(incoming: HttpRequest) -> Request:
    scope, body = incoming.scope, await read_body(incoming, MAX_REST_BYTES)
    headers = dict(incoming.headers.items())
    if body and headers.get("content-encoding", "").lower() == "gzip":
        body = _unzipped(body)
    path, query = (scope[name].decode(errors="replace") for name in ("raw_path", "query_string"))
    return Request(incoming.method, path, query, headers, body)


def _unzipped(body: bytes) -> bytes:
    reader = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    try:
        plain = reader.decompress(body, MAX_REST_BYTES + 1)
    except zlib.error:
        plain = b""
    if len(plain) > MAX_REST_BYTES:
        raise RequestError(413, f"A request has at most {MAX_REST_BYTES:,} bytes.")
    if not reader.eof:
        raise RequestError(400, "The body is not whole gzip data.", "parseError")
    return plain
