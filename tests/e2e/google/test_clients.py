"""Google's own clients, and a public MCP server, play generated tasks over REST.

Each runs behind a guard that lets it connect only to the test's server, with explicit credentials.
"""

import asyncio
import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import mcp
import pytest
from mcp.client.stdio import StdioServerParameters

from tests.support.docs import blocks
from tests.support.frameworks import run_in
from tests.support.reference_data import ROOT
from tests.support.rest import RestAgent, as_tool_reply, generated, play_reference, spelled
from tests.support.toolchains import require_installed

pytestmark = pytest.mark.frameworks

PAGE = "docs/integrations/google.md"
EXAMPLES = ROOT / "examples/google"
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def node():
    require_installed("node", "npm")
    installed = EXAMPLES / "node_modules/.package-lock.json"
    locked_at = (EXAMPLES / "package-lock.json").stat().st_mtime
    if not installed.exists() or installed.stat().st_mtime < locked_at:
        command = ["npm", "ci", "--ignore-scripts", "--prefer-offline"]
        subprocess.run(command, cwd=EXAMPLES, check=True, timeout=600)
    return ["node", "--require", EXAMPLES / "redirect.cjs", HERE / "node_user.cjs"]


@pytest.fixture(scope="module")
def python():
    run_in("google", "true", cwd=ROOT)
    return [ROOT / ".venv-google/bin/python", HERE / "python_user.py"]


@pytest.fixture(params=["python", "node"])
def start(request, tmp_path):
    """`with start(url, token) as ask` runs a client, which the docs' example has made."""
    command = request.getfixturevalue(request.param)
    (example,) = blocks(PAGE, "js" if request.param == "node" else "python")

    @contextmanager
    def started(url, token, aimed_at=None):
        with subprocess.Popen(
            [*command, url, token],
            cwd=EXAMPLES,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "SLOTPROOF_URL": url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:

            def ask(calls):
                print(json.dumps(calls), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline() or "null")

            code = example.replace("BASE", json.dumps(aimed_at)) if aimed_at else example
            print(json.dumps(code), file=process.stdin)
            yield ask

    return started


def for_client(tool, **arguments):
    call = spelled(tool, arguments)
    name = {"calendars_list": "calendar_list_list"}.get(tool, tool)
    name = name.replace("calendar_list", "calendarList").replace("quick_add", "quickAdd")
    resource, verb = name.split("_")
    parameters = call.in_path | call.query
    return call._asdict() | {"resource": resource, "verb": verb, "parameters": parameters}


class ClientAgent(RestAgent):
    def __init__(self, front, token, ask):
        super().__init__(front, token)
        self._ask = ask

    def call_google(self, tool, arguments):
        outcome = self._ask(for_client(tool, **arguments))
        # The client must have renewed its token by itself.
        assert outcome["status"] != 401
        return as_tool_reply(tool, outcome["status"], outcome["data"], outcome.get("challenge"))


def test_the_client_plays_a_task_with_a_batch_and_a_renewal(start, front):
    opened, task = generated(front, "medium", token_expiry_probability=1, follow_up_probability=1)
    assert task.script.follow_up
    reads = [
        for_client("settings_get", setting="timezone"),
        for_client("events_get", calendarId="primary", eventId="nothing"),
    ]
    with start(front.url, opened.token) as ask:
        agent = ClientAgent(front, opened.token, ask)
        # These spend the token, so that it is the client that meets its expiry.
        for _ in range(task.world.token.expires_after_calls + 1):
            agent.call_google("colors_get", {})
        zone, missing = ask(reads)
        assert (zone["data"]["kind"], missing["status"]) == ("calendar#setting", 404)
        play_reference(agent, task)
    episode = front.episode(opened.episode_id, include_turns=True)
    turns = [[call.tool for call in turn.calls] for turn in episode.turns]
    assert episode.reward == 1
    assert ["token_renew"] in turns
    assert ["settings_get", "events_get"] in turns
    assert turns.count(["finish"]) == 2


def test_the_guard_refuses_any_other_server(start, front, capfd):
    with socket.create_server(("127.0.0.1", 0)) as other:
        with start(front.url, "x", f"http://127.0.0.1:{other.getsockname()[1]}") as ask:
            assert ask(for_client("colors_get")) is None
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert "refused a connection to anything but" in capfd.readouterr().err


def test_a_public_mcp_server_plays_a_task(node, front, tmp_path):
    """It reads the calendars and books the event. The episode's own URL has the rest."""
    settings = {"kinds": ["create"], "token_expiry_probability": 1}
    rehearsal, task = generated(front, "easy", **settings)
    play_reference(RestAgent(front, rehearsal.token), task)
    turns = front.episode(rehearsal.episode_id, include_turns=True).turns
    (event,) = [
        json.loads(turn.calls[0].arguments)
        for turn in turns
        if turn.calls[0].tool == "events_insert" and turn.replies[0]["ok"]
    ]
    del event["holdMessages"]
    event |= {side: event[side]["dateTime"] for side in ("start", "end")}

    opened, _ = generated(front, "easy", **settings)
    text = blocks(PAGE, "json")[-1].replace("http://127.0.0.1:8000", front.url)
    servers = json.loads(text.replace("TOKEN", opened.token))["mcpServers"]
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    program = StdioServerParameters(**servers["calendar"], cwd=ROOT, env=variables)

    async def play(errors):
        async with (
            mcp.Client(mcp.stdio_client(program, errors)) as calendar,
            mcp.Client(servers["episode"]["url"]) as episode,
        ):

            async def use(tool, **arguments):
                result = await calendar.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return json.loads(result.content[0].text)

            offered = {tool.name for tool in (await episode.list_tools()).tools}
            assert ("finish" in offered, "events_insert" in offered) == (True, False)
            assert task.request in (await episode.call_tool("get_task")).content[0].text
            for _ in range(task.world.token.expires_after_calls + 1):
                await use("list-colors")
            ids = [each["id"] for each in (await use("list-calendars"))["calendars"]]
            made = (await use("create-event", **event))["event"]
            window = {"timeMin": event["start"], "timeMax": event["end"]}
            listed = await use("list-events", calendarId=ids, **window)
            assert made["id"] in [each["id"] for each in listed["events"]], listed
            await episode.call_tool("finish")

    with open(tmp_path / "errors", "w") as errors:
        asyncio.run(play(errors))
    episode = front.episode(opened.episode_id, include_turns=True)
    turns = [[call.tool for call in turn.calls] for turn in episode.turns]
    assert episode.reward == 1
    assert ["token_renew"] in turns
    assert max(turn.count("events_list") for turn in turns) > 1
