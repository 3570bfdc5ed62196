"""Measures a workspace step through /ws and through REST, and 1,000 WebSockets at once."""

import asyncio
import json
import resource
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import httpx2
import psutil
from websockets.asyncio.client import ClientConnection, connect

from slotproof import AsyncAgentHandle, AsyncClient, GeneratorSettings
from slotproof_gateway.rest.routes import GOOGLE_ROUTES
from tests.harness.measuring import Figure, running_services

_SANDBOX = GeneratorSettings(family="workspace", overrides={"sandbox": True})
_EPISODES = 32
_DAYS = 12
_REPEATS = 3
_SOCKETS = 1_000
_REST_TARGET = 1.5
_ROUTES = {route.tool: route for route in GOOGLE_ROUTES}

_Call = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]


def measure(folder: Path) -> Iterator[Figure]:
    with running_services(folder, http=True) as addresses:
        yield from asyncio.run(_steps(addresses))
    # The server must raise this usual limit by itself.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    with running_services(folder, http=True) as addresses:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * _SOCKETS, hard), hard))
        yield asyncio.run(_many_sockets(addresses["http"]))


def _servers() -> list[psutil.Process]:
    """`serve`, which holds the HTTP server, both services and the oracle's workers."""
    return psutil.Process().children(recursive=True)


def _cpu_seconds() -> float:
    return sum(sum(process.cpu_times()[:4]) for process in _servers())


async def _play(call: _Call, days: int) -> int:
    """The three calls that Calendar Gym's users make most, and how many were made."""
    for day in range(1, days + 1):
        start, end = (f"2027-06-{day:02}T{hour}:00:00Z" for hour in (14, 15))
        event = {"summary": "Review", "start": {"dateTime": start}, "end": {"dateTime": end}}
        replies = (
            await call("calendars_list", {}),
            await call("events_insert", {"calendarId": "primary", **event}),
            await call("events_list", {"calendarId": "primary", "timeMin": start, "timeMax": end}),
        )
        if not all(reply["ok"] for reply in replies):
            raise RuntimeError(f"a call failed: {replies}")
    return 3 * days


async def _ask(socket: ClientConnection, kind: str, data: object) -> Any:
    await socket.send(json.dumps({"type": kind, "data": data}))
    answer = json.loads(await socket.recv())
    if answer["type"] == "error":
        raise RuntimeError(answer["data"]["message"])
    return answer["data"]


async def _step(socket: ClientConnection, tool: str, arguments: object) -> Any:
    action = {"action_type": "ToolCallAction", "tool_name": tool, "arguments": arguments}
    return (await _ask(socket, "step", action))["observation"]["tool_result"]


async def _turn(agent: AsyncAgentHandle, tool: str, arguments: dict[str, Any]) -> Any:
    return await agent.call(tool, **arguments)


async def _request(http: httpx2.AsyncClient, tool: str, arguments: dict[str, Any]) -> Any:
    method, path, _ = _ROUTES[tool]
    rest = {name: value for name, value in arguments.items() if f"{{{name}}}" not in path}
    query, body = (rest, None) if method == "GET" else (None, rest)
    response = await http.request(method, path.format(**arguments), params=query, json=body)
    return {"ok": response.is_success} | response.json()


async def _sandbox(stack: AsyncExitStack, address: str) -> _Call:
    socket = await stack.enter_async_context(
        connect(f"ws://{address}/ws", proxy=None, open_timeout=120, ping_interval=None)
    )
    await _ask(socket, "reset", {})
    return partial(_step, socket)


async def _step_ms(episodes: list[_Call], at_once: bool) -> float:
    before = _cpu_seconds()
    if at_once:
        steps = sum(await asyncio.gather(*(_play(call, _DAYS) for call in episodes)))
    else:
        steps = sum([await _play(call, _DAYS) for call in episodes])
    return 1000 * (_cpu_seconds() - before) / steps


async def _steps(addresses: dict[str, str]) -> list[Figure]:
    async with AsyncClient(oracle=addresses["oracle"], env=addresses["env"]) as client:

        async def joined() -> _Call:
            return partial(_turn, await client.join((await client.create_episode(_SANDBOX)).token))

        async def over_rest(stack: AsyncExitStack) -> _Call:
            headers = {"Authorization": f"Bearer {(await client.create_episode(_SANDBOX)).token}"}
            url = f"http://{addresses['http']}"
            http = httpx2.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=120)
            return partial(_request, await stack.enter_async_context(http))

        async def each_front(at_once: bool) -> tuple[float, float, float, float]:
            async with AsyncExitStack() as stack:
                before = _cpu_seconds()
                sockets = [await _sandbox(stack, addresses["http"]) for _ in range(_EPISODES)]
                reset = 1000 * (_cpu_seconds() - before) / _EPISODES
                step = await _step_ms(sockets, at_once)
                rest = await _step_ms([await over_rest(stack) for _ in range(_EPISODES)], at_once)
            handles = [await joined() for _ in range(_EPISODES)]
            return step, await _step_ms(handles, at_once), reset, rest

        figures = []
        for at_once, how in ((False, "one client at a time"), (True, f"{_EPISODES} at once")):
            runs = [await each_front(at_once) for _ in range(_REPEATS)]
            step, direct, reset, rest = map(median, zip(*runs, strict=True))
            baseline = f"through gRPC: {direct:.2f} ms; connecting and resetting: {reset:.0f} ms"
            work = f"The servers' CPU for a workspace step through /ws, {how}"
            figures.append(Figure(work, f"{step:.2f} ms", baseline, "2 ms", step <= 2))
            figures.append(
                Figure(
                    f"The same through REST, {how}",
                    f"{rest:.2f} ms, or {rest / step:.2f} times",
                    f"through /ws: {step:.2f} ms",
                    f"{_REST_TARGET} times",
                    rest <= _REST_TARGET * step,
                )
            )
        return figures


async def _many_sockets(address: str) -> Figure:
    def megabytes() -> float:
        return sum(process.memory_info().rss for process in _servers()) / 2**20

    async with AsyncExitStack() as stack:
        await _play(await _sandbox(stack, address), 1)
        before = megabytes()
        episodes = await asyncio.gather(*(_sandbox(stack, address) for _ in range(_SOCKETS)))
        # No socket closes before all have played.
        answered = await asyncio.gather(*(_play(call, 1) for call in episodes))
        measured = f"{len(answered):,} answered, in {megabytes():.0f} MB"
    work = "Sockets open at once, each with its own sandbox and three steps"
    baseline = f"one socket: {before:.0f} MB"
    return Figure(work, measured, baseline, f"{_SOCKETS:,}", len(answered) == _SOCKETS)
