"""Clients that go away or send rubbish, and services that fail."""

import json
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.http_front import LIST_TOOLS, HttpFront, call
from tests.support.meetings import sloped_json, window_json
from tests.support.servers import wait_until

SLOPED = {"task": sloped_json()}
LOOK = call("view_attendee_constraints", {"attendee_id": "attendee_1"})
SUBMIT = call("submit_window", window_json("11:00"))

RUBBISH = [
    ("", "INVALID_JSON", "not JSON"),
    ("{oops", "INVALID_JSON", "not JSON"),
    (b"\xff\xfe\xfd", "INVALID_JSON", "not JSON"),
    ("[" * 100_000, "INVALID_JSON", "nested more than 500 deep"),
    ("9" * 10_000, "INVALID_JSON", "not JSON"),
    ("[1]", "VALIDATION_ERROR", "must be a JSON object"),
    ({}, "UNKNOWN_TYPE", "reset, step"),
    ({"type": "stpe"}, "UNKNOWN_TYPE", 'did you mean "step"'),
    ({"type": ["\ud800"]}, "UNKNOWN_TYPE", "there is no type"),
    ({"type": "reset", "seed": 3}, "VALIDATION_ERROR", 'put it in "data"'),
    ({"type": "step"}, "VALIDATION_ERROR", "data: is missing"),
    ({"type": "step", "data": {}}, "VALIDATION_ERROR", "give either action_type"),
    ({"type": "step", "data": {"type": "call_tool"}}, "VALIDATION_ERROR", "tool_name: is missing"),
    ({"type": "step", "data": LOOK | {"type": "list_tools"}}, "VALIDATION_ERROR", "give either"),
    ({"type": "step", "data": LOOK | {"\ud800": 1}}, "VALIDATION_ERROR", ""),
    ({"type": "step", "data": LOOK | {"max_turns": 99}}, "VALIDATION_ERROR", "not a known field"),
    *(
        ({"type": "reset", "data": settings}, "VALIDATION_ERROR", words)
        for settings, words in [
            ([], "must be an object"),
            ({"seed": "7"}, "seed: must be a whole number"),
            ({"seed": 2**63}, "seed: must be at most"),
            ({"index": -1}, "index: must be from 0"),
            ({"family": "meting"}, 'did you mean "meeting"'),
            ({"family": "\ud800"}, "family"),
            ({"episode_id": "\ud800"}, "episode_id"),
            ({"difficulty": "hardd"}, 'did you mean "hard"'),
            ({"max_turns": 0}, "max_turns: must be"),
            ({"generator_overrides": {"nope": 1}}, "nope"),
            ({"generator_overrides": {"\ud800": float("nan")}}, "generator_overrides"),
            ({"generator_overrides": {"num_days": ["\ud800"]}}, "overrides"),
            ({"task": sloped_json(num_days=0)}, "task.num_days"),
            (SLOPED | {"seed": 1}, "only to generated tasks"),
        ]
    ),
]


def errors_logged(front):
    return [line for line in front.service.logs() if line["level"] == "error"]


def test_rubbish_gets_an_error_and_costs_nobody_anything(front):
    before = front.running_episodes()
    with front.socket() as noisy, front.socket() as bystander:
        assert "reset first" in noisy.ask("step", LOOK, expect="error")["message"]
        for each in (noisy, bystander):
            each.ask("reset", SLOPED | {"max_turns": 1})
        for frame, code, words in RUBBISH:
            answer = noisy.send(frame)
            assert (answer["type"], answer["data"].get("code")) == ("error", code), ascii(frame)
            assert words in answer["data"]["message"], ascii(frame)
        assert len(front.running_episodes() - before) == 2
        assert [each.ask("step", SUBMIT)["reward"] for each in (noisy, bystander)] == [0.8, 0.8]
    assert errors_logged(front) == []


def test_rubbish_over_http_gets_an_error(front):
    before = front.running_episodes()
    for frame, _, _ in RUBBISH[1:]:
        body = json.dumps(frame.get("data", [])) if isinstance(frame, dict) else frame
        for path in ("/step", "/slotproof/task"):
            assert front.request("POST", path, content=body).status_code == 422, ascii(frame)
        assert "error" in front.request("POST", "/mcp", content=body).json()
    assert front.request("POST", "/reset", content=b" " * (4 * 2**20 + 1)).status_code == 413
    assert front.request("GET", "/nowhere").status_code == 404

    host, _, port = front.service.http_address.partition(":")
    head = (
        f"POST /reset HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {front.servers.token}\r\n"
    )
    for sent in ("\x00\x01 not HTTP\r\n\r\n", f"{head}Content-Length: 99\r\n\r\n{{"):
        with socket.create_connection((host, int(port))) as raw:
            raw.sendall(sent.encode())
    assert front.request("GET", "/health").json() == {"status": "healthy"}
    assert (front.running_episodes() - before, errors_logged(front)) == (set(), [])


def spoiled(value):
    """Copies with half a surrogate pair in place of each part, and as a new key of each object."""
    yield "\ud800"
    if isinstance(value, dict):
        yield value | {"\udfff": "\ud800"}
        for key, part in value.items():
            yield from (value | {key: each} for each in spoiled(part))


def test_half_a_surrogate_pair_anywhere_gets_an_answer(front):
    params = {"name": "check_proposal", "arguments": window_json("10:00"), "session_id": None}
    methods = ("x", "tools/call", "prompts/get", "openenv/session/close")
    requests = [{"jsonrpc": "2.0", "id": 1, "method": each, "params": params} for each in methods]
    reset = {"task": sloped_json(), "episode_id": "a", "reward_mode": "gain"}
    steps = [LOOK, {"type": "call_tool", "tool_name": "look", "metadata": {}}]
    messages = [("reset", reset), *(("step", s) for s in steps), *(("mcp", r) for r in requests)]
    headers = front.headers | {"Content-Type": "application/json", "Accept": "application/json"}
    with front.socket() as env, front.socket("/mcp") as rpc:
        for kind, data in messages:
            for frame in spoiled({"type": kind, "data": data}):
                assert env.send(json.dumps(frame))["data"].get("status") != "INTERNAL", ascii(frame)
        own_path = urlsplit(env.state()["mcp_url"]).path
        bodies = [("/reset", reset), *(("/step", {"action": each}) for each in steps)]
        bodies += [(path, each) for path in ("/mcp", own_path) for each in requests]
        for path, body in bodies:
            for each in spoiled(body):
                response = front.request("POST", path, content=json.dumps(each), headers=headers)
                assert response.status_code < 500, ascii((path, each))
        assert rpc.send(requests[0] | {"id": "\ud800"})["id"] == "\ud800"
    assert errors_logged(front) == []


def _cut(connection):
    """As a killed process does: no closing handshake, and a reset."""
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.socket.shutdown(socket.SHUT_RDWR)


def _cut_during_a_reset(connection):
    connection.send(json.dumps({"type": "reset", "data": {"seed": 99}}))
    connection.socket.shutdown(socket.SHUT_RDWR)


def _send_too_much(connection):
    with pytest.raises(ConnectionClosed):  # noqa: PT012
        connection.send("x" * (4 * 2**20 + 1))
        connection.recv(60)


@pytest.mark.parametrize(
    "leave",
    [
        lambda connection: connection.send('{"type": "close"}'),
        lambda connection: connection.close(),
        # The code with which the server itself says that it is stopping.
        lambda connection: connection.close(1012),
        _cut,
        _cut_during_a_reset,
        _send_too_much,
    ],
)
def test_a_client_that_leaves_abandons_its_episodes_and_no_other(front, leave):
    before = front.running_episodes()
    with front.socket() as bystander, front.socket() as leaver:
        bystander.ask("reset", SLOPED)
        ids = []
        for _ in range(2):
            leaver.ask("reset", SLOPED)
            ids.append(leaver.state()["episode_id"])
        leave(leaver.connection)
        left = {bystander.state()["episode_id"]}
        wait_until(lambda: front.running_episodes() - before == left, "the episodes end")
        assert bystander.ask("step", SUBMIT)["reward"] == 0.8
    assert [front.episode(each).end_reason for each in ids] == ["abandoned"] * 2
    assert errors_logged(front) == []


def test_clients_at_once_each_get_their_own_episode(front):
    starts = {"09:30": 0.5, "10:00": 0.6, "10:30": 0.7, "11:00": 0.8}

    def play(start):
        with front.socket() as own:
            own.ask("reset", SLOPED)
            left = [own.ask("step", LOOK)["observation"]["tool_result"] for _ in range(5)]
            assert [reply["remaining_turns"] for reply in left] == [63, 62, 61, 60, 59]
            return own.ask("step", call("submit_window", window_json(start)))["reward"]

    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(play, [*starts] * 6)) == pytest.approx([*starts.values()] * 6)


def test_overlapping_requests_keep_to_the_budget_and_get_one_reward(front):
    opened = front.post("/reset", SLOPED | {"max_turns": 3})
    step = {"action": LOOK, "session_id": opened["metadata"]["session_id"]}
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: front.post("/step", step), range(8)))
    assert sum(result["observation"]["success"] for result in results) == 3
    assert [r["reward"] for r in results if r["done"] and r["reward"] is not None] == [0]


def test_an_idle_episode_ends_with_zero_at_the_next_step(front):
    with front.socket() as idle:
        idle.ask("reset", SLOPED | {"idle_timeout_seconds": 0.01})
        wait_until(lambda: idle.state()["end_reason"], "the episode times out")
        last = idle.ask("step", SUBMIT)
    assert (last["reward"], last["done"], last["observation"]["success"]) == (0, True, False)


@pytest.mark.long
def test_our_failures_are_never_a_reward_of_zero(servers):
    servers.start_oracle()
    front = HttpFront(servers)
    with (
        front.socket() as patient,
        front.socket() as quitter,
        front.socket() as failed,
        front.socket() as playing,
    ):
        for each in (patient, quitter, failed, playing):
            each.ask("reset", SLOPED | {"max_turns": 1})
        over_http = front.post("/reset", SLOPED)["metadata"]
        ids = [each.state()["episode_id"] for each in (quitter, failed, playing)]
        ids.append(front.request("GET", "/state", params=over_http).json()["episode_id"])

        left = front.post("/reset", SLOPED | {"idle_timeout_seconds": 0.01})["metadata"]
        left_id = front.request("GET", "/state", params=left).json()["episode_id"]
        wait_until(lambda: front.episode(left_id).outcome != "running", "it times out")
        servers.oracle.stop()
        with ThreadPoolExecutor() as pool:
            for error in pool.map(
                lambda s: s.ask("step", SUBMIT, expect="error"), (patient, quitter)
            ):
                assert (error["code"], error["status"]) == ("EXECUTION_ERROR", "UNAVAILABLE")
        quitter.connection.close()
        servers.start_oracle()
        assert patient.ask("step", SUBMIT)["reward"] == 0.8

        front.fail(ids[1])
        for action in (SUBMIT, LIST_TOOLS):
            assert "has no reward" in failed.ask("step", action, expect="error")["message"]

        assert front.service.stop(signal.SIGTERM) == 0
    servers.start_env()
    assert [(e.outcome, e.reward) for e in map(front.episode, ids)] == [("failed", None)] * 4
    assert front.episode(left_id).reward == 0


def test_the_server_stops_if_its_episode_service_dies(servers, shared_servers):
    servers.oracle = shared_servers.oracle
    front = HttpFront(servers)
    (child,) = psutil.Process(front.service.process.pid).children()
    child.kill()
    assert front.service.process.wait(60) == 1
