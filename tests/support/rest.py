"""Plays episodes over REST with a plain HTTP client."""

import asyncio
import re
from random import Random
from typing import NamedTuple
from urllib.parse import quote, unquote

from slotproof import Client, GeneratorSettings
from slotproof_eval.agents.base import Rollout
from slotproof_eval.agents.registry import built_in_agent
from slotproof_gateway.rest.routes import EPISODE_ROUTES, GOOGLE_ROUTES, GOOGLE_TOOLS

ROUTES = {route.tool: route for route in (*GOOGLE_ROUTES, *EPISODE_ROUTES)}
_OPTIONS = {"fields", "sendUpdates", "sendNotifications", "destination", "conferenceDataVersion"}
_ERROR_TYPES = {429: "rate_limited", 503: "timeout"}


class Spelled(NamedTuple):
    method: str
    path: str
    in_path: dict
    query: dict
    body: dict | None
    headers: dict


def spelled(tool, arguments):
    """A tool's call as a request."""
    method, path, _ = ROUTES[tool]
    rest = {
        name: value for name, value in arguments.items() if value is not None or method != "GET"
    }
    in_path = {name: rest.pop(name) for name in re.findall(r"\{(\w+)\}", path)}
    headers = {"If-Match": etag} if (etag := rest.pop("etag", None)) else {}
    path = path.format(**{name: quote(value, safe="") for name, value in in_path.items()})
    if method in ("GET", "DELETE") or tool.endswith(("_move", "_quick_add", "_clear")):
        return Spelled(method, path, in_path, rest, None, headers)
    query = {name: rest.pop(name) for name in _OPTIONS & rest.keys()}
    return Spelled(method, path, in_path, query, rest, headers)


def as_tool_reply(tool, status, data, challenge):
    """As much of a tool's reply as the built-in agents read."""
    if status < 300:
        return {"ok": True, "tool": tool} | data
    scope = re.search(r'scope=".*/(.*)"', challenge or "")
    return {
        "ok": False,
        "tool": tool,
        "http_status": status,
        "error_type": _ERROR_TYPES.get(status, "other"),
        "message": data["error"]["message"],
        "details": {"reason": data["error"]["errors"][0]["reason"]}
        | ({"required_scope": scope[1]} if scope else {}),
    }


class RestAgent:
    """Stands in for the handle of an episode."""

    tools = ()

    def __init__(self, front, token, headers=None):
        self._front = front
        self.headers = {"Authorization": f"Bearer {token}"} | (headers or {})

    def request(self, method, path, headers=None, **options):
        return self._front.request(method, path, headers=self.headers | (headers or {}), **options)

    def send(self, tool, arguments):
        method, path, _, query, body, headers = spelled(tool, arguments)
        return self.request(method, path, headers, params=query, json=body)

    @property
    def prompt(self):
        return self.request("GET", "/episode").json()["prompt"]

    @property
    def done(self):
        return self.request("GET", "/episode").json()["done"]

    async def call(self, tool, /, **arguments):
        return (self.call_google if tool in GOOGLE_TOOLS else self._call)(tool, arguments)

    def _call(self, tool, arguments):
        response = self.send(tool, arguments)
        data = response.json() if response.content else {}
        if message := response.headers.get("slotproof-user-message"):
            data["user_message"] = unquote(message)
        challenge = response.headers.get("www-authenticate")
        return as_tool_reply(tool, response.status_code, data, challenge)

    call_google = _call


def generated(front, difficulty, index=0, settings=None, **overrides):
    """A new episode on a generated workspace task, and that task."""
    generator = GeneratorSettings(
        family="workspace", difficulty=difficulty, seed=11, overrides=overrides
    )
    with Client(**front.servers.connection) as client:
        (entry,) = client.generate(generator, start=index)
        return client.create_episode(entry.task, settings=settings), entry.task


def play_reference(handle, task):
    rollout = Rollout(handle, "", "workspace", Random(0), None, task.intent)
    asyncio.run(built_in_agent("reference")(rollout))


def google_error(response):
    """The status and reason of a response, which must have Google's error body."""
    (error,) = response.json().values()
    (cause,) = error["errors"]
    assert error == {"code": response.status_code, "message": cause["message"], "errors": [cause]}
    assert cause.keys() == {"domain", "reason", "message"}
    return response.status_code, cause["reason"]
