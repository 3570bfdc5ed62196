"""No secret is logged or stored, and a log that cannot be written stops nothing."""

import json
import os
import subprocess
import sys

import httpx2
import pytest

from slotproof import Client, SlotproofError
from slotproof._transport.addresses import mcp_url
from tests.support.meetings import LOOK, check, sloped, submit
from tests.support.serving import FREE, Serve

# Longer than messages quote, and with characters that JSON escapes.
LONG_TOKEN = 'k9"Zq\\7w' + "0a1b2c3d4e5f6g7h8i9j" * 4


def pieces(secret, length=14):
    return {secret[start : start + length] for start in range(len(secret) - length)}


def test_a_token_is_neither_logged_nor_stored_wherever_it_is_pasted(tmp_path):
    variables = {"SLOTPROOF_TOKEN": LONG_TOKEN, "SLOTPROOF_LOG_LEVEL": "debug"}
    ports = [f"--{name}={FREE}" for name in ("listen", "oracle", "http")]
    with (
        Serve(tmp_path, *ports, "--replicas=1", last="http", variables=variables) as serve,
        Client(**serve.connection | {"token": LONG_TOKEN}) as client,
        httpx2.Client(
            trust_env=False, timeout=60, headers={"Authorization": f"Bearer {LONG_TOKEN}"}
        ) as http,
    ):
        base, token = f"http://{serve.addresses['http']}", client.create_episode(sloped()).token
        agent = client.join(token)
        for secret in (token, LONG_TOKEN):
            first = agent.turn([check("10:00")], request_id=f"{secret}/1")
            assert agent.turn([check("10:00")], request_id=f"{secret}/1") == first
            for attempt in (
                lambda: agent.turn([LOOK], request_id=f"{secret}/1"),  # noqa: B023
                lambda: agent.turn([LOOK], request_id=secret * 9),  # noqa: B023
                lambda: client.get_episode(secret),  # noqa: B023
                lambda: client.get_episode(f"{'x' * 20} {secret}"),  # noqa: B023
                lambda: client.join(f"{secret}0"),  # noqa: B023
            ):
                with pytest.raises(SlotproofError):
                    attempt()
            for url in (mcp_url(base, token), mcp_url(base, secret), f"{base}/reset"):
                for body in ({"jsonrpc": "2.0", "id": 1, "method": secret}, {"family": secret}):
                    headers = {"Accept": "application/json, text/event-stream"}
                    http.post(url, json=body, params={"token": secret}, headers=headers)
        agent.turn([submit("11:00")])
        assert agent.done
    logged = "\n".join(str(value) for line in serve.logs() for value in line.values())
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("slotproof.db*"))
    assert logged.count("there is no episode") >= 4
    assert b"[secret]/1" in stored
    for piece in pieces(token.rpartition("-")[2]) | pieces(LONG_TOKEN):
        assert piece not in logged
        assert piece.encode() not in stored


@pytest.mark.parametrize("digits", [1, 7, 8, 40])
def test_masking_never_makes_an_id_too_long_for_the_oracle(client, digits):
    agent = client.join(client.create_episode(sloped()).token)
    request_id = (f"slotproof-episode-{'a' * digits}" * 20)[:200]
    assert agent.turn([check("10:00")], request_id=request_id)[0]["valid"]


def test_tracebacks_and_libraries_lines_are_masked_too():
    script = """
import logging, os
from slotproof_common.server.logs import configure_logs, log
configure_logs("env")
text = " ".join(os.environ[name] for name in ("SLOTPROOF_STORE", "SLOTPROOF_TOKEN"))
try:
    raise ValueError(text + " pass/w0rd slotproof-episode-0123abcd short-lived shortest \\ud800")
except ValueError as error:
    log.error("rpc", exc_info=error, nested={"deep": [text]})
    logging.getLogger("asyncio").exception("lost")
"""
    store = "postgresql://me:pass%2Fw0rd@127.0.0.1/db"
    variables = os.environ | {"SLOTPROOF_STORE": store, "SLOTPROOF_TOKEN": "short"}
    ran = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
    lines = ran.stderr.decode().splitlines()
    assert [json.loads(line)["level"] for line in lines] == ["error", "error"]
    for line in lines:
        assert "me:[secret]@127.0.0.1/db [secret] [secret] [token " in line
        assert "shortest" in line
        assert not any(secret in line for secret in ("w0rd", "0123abcd", "short-"))


@pytest.mark.parametrize("fault", ["full disk", "closed pipe"])
def test_a_log_that_cannot_be_written_fails_no_call(shared_servers, tmp_path, fault):
    if fault == "closed pipe":
        reader, log = os.pipe()
        os.close(reader)
    elif os.path.exists("/dev/full"):
        log = os.open("/dev/full", os.O_WRONLY)
    else:
        pytest.skip("this system has no /dev/full")
    arguments = ("env", "--replicas=1", "--listen", FREE, "--oracle", shared_servers.oracle.address)
    with Serve(tmp_path, *arguments, stderr=log) as serve, Client(**serve.connection) as client:
        opened = client.create_episode(sloped())
        client.join(opened.token).turn([submit("11:00")])
        assert client.get_episode(opened.episode_id).reward == pytest.approx(0.8)
    os.close(log)
    assert serve.process.returncode == 0
