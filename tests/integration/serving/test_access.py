"""Every method that reflection shows, and every HTTP route, is closed to an agent unless listed.

Nothing here names the operator's methods, so a new one is tested as soon as it is served.
"""

import json
import re

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from starlette.routing import WebSocketRoute
from websockets.exceptions import InvalidStatus

from slotproof_gateway.http.app import App
from slotproof_gateway.openenv.sessions import SessionRegistry
from tests.support.http_front import HttpFront
from tests.support.meetings import sloped
from tests.support.servers import TOKEN

Code = grpc.StatusCode
PUBLIC = {
    "grpc.health.v1.Health.Check",
    "grpc.health.v1.Health.Watch",
    "grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo",
}
AGENTS = {f"slotproof.v1.EpisodeService.{name}" for name in ("ListTools", "TakeTurn", "TakeTurns")}
PUBLIC_ROUTES = {
    *("/health", "/metadata", "/schema", "/openapi.json"),
    *("/list_environments", "/slotproof/splits"),
}


class Server:
    """All that it knows of the server comes from reflection."""

    def __init__(self, channel):
        self.channel = channel
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = descriptor_pool.DescriptorPool(database)
        services = map(pool.FindServiceByName, database.get_services())
        self.methods = {m.full_name: m for service in services for m in service.methods}

    def send(self, name, *encoded, header=None):
        """The status, and the responses."""
        path = "/{}/{}".format(*name.rsplit(".", 1))
        metadata = [("authorization", header)] if header else []
        call = self.channel.stream_stream(path)(iter(encoded), metadata=metadata, timeout=60)
        response_class = message_factory.GetMessageClass(self.methods[name].output_type)
        try:
            return Code.OK, list(map(response_class.FromString, call))
        except grpc.RpcError:
            return call.code(), call.details()

    def request(self, name, text, **chosen):
        """A request with the text in every string, at every depth, but for the chosen fields."""
        message = message_factory.GetMessageClass(self.methods[name].input_type)()
        fill(message, text, chosen)
        return message.SerializeToString()


def fill(message, text, chosen, depth=4):
    for field in message.DESCRIPTOR.fields:
        value, inner = chosen.get(field.name, text), getattr(message, field.name)
        if field.type == field.TYPE_STRING:
            inner.append(value) if field.is_repeated else setattr(message, field.name, value)
        elif field.message_type and depth and not field.message_type.GetOptions().map_entry:
            fill(inner.add() if field.is_repeated else inner, text, chosen, depth - 1)


@pytest.fixture(scope="module")
def reflected(shared_servers):
    with (
        grpc.insecure_channel(shared_servers.oracle.address) as oracle,
        grpc.insecure_channel(shared_servers.env.address) as env,
    ):
        yield {"oracle": Server(oracle), "env": Server(env)}


@pytest.mark.parametrize("service", ["oracle", "env"])
def test_every_other_method_is_the_operators(reflected, client, service):
    server, token = reflected[service], client.create_episode(sloped()).token
    assert server.methods.keys() >= PUBLIC
    closed = server.methods.keys() - PUBLIC - AGENTS
    assert len(closed) > 5
    for name in closed:
        for text, header, code in [
            (token, None, Code.UNAUTHENTICATED),
            (token, f"Bearer {token}", Code.PERMISSION_DENIED),
            (token, f"Bearer {TOKEN}x", Code.UNAUTHENTICATED),
            (token, f"Bearer {TOKEN[:-1]}", Code.UNAUTHENTICATED),
            (TOKEN, "Bearer", Code.UNAUTHENTICATED),
        ]:
            assert server.send(name, server.request(name, text), header=header)[0] is code, name
        answer = server.send(name, server.request(name, "x"), header=f"Bearer {TOKEN}")
        assert answer[0] not in (Code.UNAUTHENTICATED, Code.PERMISSION_DENIED), name


@pytest.mark.parametrize("name", sorted(AGENTS))
def test_an_agents_method_opens_only_the_episode_of_its_token(reflected, client, name):
    server = reflected["env"]
    mine, other = client.create_episode(sloped()), client.create_episode(sloped(task_id="other"))
    before = client.get_episode(other.episode_id, include_turns=True)

    def answer(text, token, header):
        request = server.request(name, text, episode_token=token)
        code, responses = server.send(name, request, header=f"Bearer {header}")
        if code is Code.OK and name.endswith("TakeTurns"):
            (result,) = responses[0].results
            code = next(each for each in Code if each.value[0] == result.error.code)
        return code, str(responses)

    for guess in (
        other.episode_id,
        mine.episode_id,
        mine.token[:-1],
        mine.token.upper(),
        TOKEN,
        "",
    ):
        assert answer(mine.token, guess, header=mine.token)[0] is Code.UNAUTHENTICATED
    for elsewhere in (other.episode_id, other.token):
        code, shown = answer(elsewhere, mine.token, header=elsewhere)
        assert code is Code.OK
        assert not re.search(f"reward:|by-hand|{mine.episode_id}", shown)
    assert client.get_episode(other.episode_id, include_turns=True) == before
    turns = client.get_episode(mine.episode_id).metrics["turns_used"]
    assert turns == (0 if name.endswith("ListTools") else 2)


@pytest.mark.parametrize("service", ["oracle", "env"])
def test_bytes_that_do_not_parse_are_the_callers_fault(reflected, shared_servers, service):
    server, operator = reflected[service], f"Bearer {TOKEN}"
    for name, method in server.methods.items():
        marked = server.request(name, "@@")
        assert b"@@" in marked, name
        for encoded in (b"\xff", marked[:-1], marked.replace(b"@@", b"\xc3\x28")):
            code, message = server.send(name, encoded, header=operator)
            assert (code, method.input_type.full_name in message) == (Code.INVALID_ARGUMENT, True)
        if not method.client_streaming:
            assert server.send(name, header=operator)[0] is Code.INVALID_ARGUMENT
    lines = getattr(shared_servers, service).logs()
    assert "DecodeError" not in json.dumps(lines)


def test_every_other_http_route_is_the_operators(shared_servers, servers, client):
    servers.oracle = shared_servers.oracle
    front = HttpFront(servers)
    token = front.post("/reset", {})["metadata"]
    token = front.request("GET", "/state", params=token).json()["mcp_url"].rpartition("/")[2]

    def status(route, method, path, header):
        headers = {"Authorization": header} if header else {}
        if not isinstance(route, WebSocketRoute):
            pasted = dict.fromkeys(("token", "episode_token", "episode_id", "session_id"), token)
            answer = front.request(method, path, headers=headers, params=pasted, json=pasted)
            return answer.status_code
        with pytest.raises(InvalidStatus) as raised, front.socket(path, headers=headers):
            pass
        return raised.value.response.status_code

    routes = App(None, SessionRegistry(None), TOKEN)._router.routes
    assert {"/ws", "/mcp", "/reset", "/step", "/state"} <= {route.path for route in routes}
    for route in routes:
        if route.path == "/mcp/{token}":
            for guess in (TOKEN, token[:-1], client.create_episode(sloped()).token):
                assert status(route, "POST", f"/mcp/{guess}", f"Bearer {token}") == 404
        elif route.path not in PUBLIC_ROUTES:
            path = re.sub(r"{\w+}", token, route.path)
            for method in getattr(route, "methods", None) or ["GET"]:
                assert status(route, method, path, None) == 401, route.path
                assert status(route, method, path, f"Bearer {token}") == 403, route.path
