"""Tokens, origins and addresses."""

import json

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.http_front import HttpFront
from tests.support.meetings import sloped_json
from tests.support.rest import ROUTES, RestAgent, google_error

PUBLIC = {"/health", "/metadata", "/schema", "/list_environments", "/slotproof/splits"}


def handshake_status(front, path, headers):
    try:
        with front.socket(path, headers=headers):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.fixture(scope="module")
def episode_url(front):
    session = front.post("/reset", {"task": sloped_json()})["metadata"]
    return front.request("GET", "/state", params=session).json()["mcp_url"]


def test_every_route_that_does_anything_demands_the_operators_token(front, episode_url):
    paths = front.request("GET", "/openapi.json", headers={}).json()["paths"]
    assert {"/reset", "/step", "/state", "/mcp"} <= paths.keys() - PUBLIC
    episode_token = episode_url.rpartition("/")[2]
    for authorization, status in [
        (None, 401),
        ("Bearer wrong", 401),
        (front.servers.token, 401),
        (f"Bearer {episode_token}", 403),
    ]:
        headers = {"Authorization": authorization} if authorization else {}
        for path, (method,) in paths.items():
            answer = front.request(method, path, headers=headers, params={"token": "x"})
            assert answer.status_code == (200 if path in PUBLIC else status), path
        for path in ("/ws", "/mcp"):
            assert handshake_status(front, path, headers) == status


def test_every_rest_route_demands_an_episodes_token(front, episode_url):
    routes = [*(route[:2] for route in ROUTES.values()), ("GET", "/episode")]
    part = "--b\n\nGET /calendar/v3/colors\n--b--"
    for token in (None, "wrong", front.servers.token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        for method, path in routes:
            assert google_error(front.request(method, path, headers=headers)) == (401, "authError")
        headers["Content-Type"] = "multipart/mixed; boundary=b"
        answer = front.request("POST", "/batch/calendar/v3", headers=headers, content=part)
        assert google_error(answer) == (401, "authError")
        form = {"grant_type": "refresh_token", "refresh_token": token}
        assert front.request("POST", "/token", data=form).status_code == 400

    # The agent's token shows it the prompt, and leads to none of the operator's routes.
    agent = RestAgent(front, episode_url.rpartition("/")[2])
    assert agent.request("GET", "/episode").json().keys() == {"prompt", "done", "routes"}
    for path in ("/episode/state", "/episode/%2E%2E/state", "/calendar/v3/%2E%2E/%2E%2E/state"):
        assert google_error(agent.request("GET", path)) == (404, "notFound")
    headers = {"Content-Type": "multipart/mixed; boundary=b"}
    answer = agent.request(
        "POST", "/batch/calendar/v3", headers, content="--b\n\nPOST /reset\n--b--"
    )
    assert "HTTP/1.1 404" in answer.text


@pytest.mark.parametrize(
    "origin", ["https://example.com", "null", "http://localhost:1", "http://127.0.0.1.example.com"]
)
def test_a_foreign_origin_is_refused_even_with_the_token(front, episode_url, origin):
    headers = front.headers | {"Origin": origin}
    for method, path in [
        ("GET", "/health"),
        ("POST", "/reset"),
        ("POST", episode_url.removeprefix(front.url)),
    ]:
        answer = front.request(method, path, headers=headers)
        assert (answer.status_code, "origin" in answer.json()["detail"]) == (403, True)
    assert [handshake_status(front, path, headers) for path in ("/ws", "/mcp")] == [403, 403]
    assert handshake_status(front, "/ws", front.headers | {"Origin": front.url}) == 101


def test_without_a_token_only_a_loopback_name_is_served(servers):
    servers.token = None
    servers.start_oracle()
    front = HttpFront(servers)
    assert handshake_status(front, "/ws", {}) == 101

    def status(host):
        headers = {"Host": host, "Origin": f"http://{host}"}
        return front.request("GET", "/state", headers=headers).status_code

    assert [status(host) for host in ("localhost:8000", "127.0.0.1", "[::1]:80")] == [200] * 3
    assert [status(host) for host in ("rebound.example:8000", "[", "")] == [403] * 3


def test_no_token_reaches_the_log(front, episode_url):
    path = episode_url.removeprefix(front.url)
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    for body in ("{", json.dumps({"jsonrpc": "2.0", "id": 1, "method": episode_url})):
        front.request("POST", path, content=body, headers=headers)
    front.request("GET", f"{path}/more")
    assert handshake_status(front, path, front.headers) == 403
    log = json.dumps(front.service.logs())
    assert "ListTools" in log
    assert path.rpartition("-")[2] not in log
    assert front.servers.token not in log


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--http", "8000"], "write it like 127.0.0.1:8000"),
        (["--http", "http://localhost:8000"], "write it like 127.0.0.1:8000"),
        (["--http", "0.0.0.0:0"], "set SLOTPROOF_TOKEN"),
        (["oracle", "--http", "127.0.0.1:0"], "does not apply"),
    ],
)
def test_a_bad_address_is_refused_before_anything_starts(standalone_cli, arguments, message):
    result = standalone_cli("serve", *arguments, status=2)
    assert (message in result.err, result.out) == (True, "")


def test_a_port_in_use_is_reported(standalone_cli, front):
    assert "in use" in standalone_cli("serve", "--http", front.service.http_address, status=2).err
