"""Starts `slotproof serve --http`, and calls it with plain HTTP and WebSocket clients."""

import json
from contextlib import contextmanager

import httpx2
from websockets.sync.client import connect

from slotproof import Client, MCPEnvClient

LIST_TOOLS = {"action_type": "ListToolsAction"}


def call(tool, arguments=None):
    return {"action_type": "ToolCallAction", "tool_name": tool, "arguments": arguments or {}}


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, frame):
        self.connection.send(frame if isinstance(frame, str | bytes) else json.dumps(frame))
        return json.loads(self.connection.recv(60))

    def ask(self, kind, data=None, *, expect="observation"):
        answer = self.send({"type": kind} | ({} if data is None else {"data": data}))
        assert answer["type"] == expect, answer
        return answer["data"]

    def state(self):
        return self.ask("state", expect="state")


class HttpFront:
    """Starts an episode service with the HTTP server, on the oracle of `servers`."""

    def __init__(self, servers, address="127.0.0.1:0", flags=()):
        self.servers = servers
        self.service = servers.start_env("--http", address, *flags)
        self.url = f"http://{self.service.http_address}"
        self.headers = {"Authorization": f"Bearer {servers.token}"} if servers.token else {}

    def request(self, method, path, *, headers=None, **options):
        headers = self.headers if headers is None else headers
        return _HTTP.request(method, self.url + path, headers=headers, **options)

    def post(self, path, body, status=200):
        response = self.request("POST", path, json=body)
        assert response.status_code == status, response.text
        return response.json()

    @contextmanager
    def socket(self, path="/ws", *, headers=None):
        url = f"ws://{self.service.http_address}{path}"
        headers = self.headers if headers is None else headers
        with connect(url, additional_headers=headers, proxy=None, max_size=None) as connection:
            yield Socket(connection)

    def env_client(self):
        return MCPEnvClient(self.url, token=self.servers.token)

    def episode(self, episode_id, **options):
        with Client(**self.servers.connection) as client:
            return client.get_episode(episode_id, **options)

    def fail(self, episode_id):
        with Client(**self.servers.connection) as client:
            client.end_episode(episode_id, failed=True)

    def running_episodes(self):
        rows = self.servers.store.run("SELECT episode_id FROM episodes WHERE end_reason IS NULL")
        return {episode_id for (episode_id,) in rows}


_HTTP = httpx2.Client(trust_env=False, timeout=60, headers={"Connection": "close"})
