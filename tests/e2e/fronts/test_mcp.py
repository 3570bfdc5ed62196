"""MCP on both transports, through the official client."""

import asyncio
import json
import os
import re
import select
import signal
import time

import mcp
import psutil
import pytest
from mcp.client.stdio import StdioServerParameters, stdio_client

from slotproof import Client, Tool
from slotproof._client import exams
from tests.support.commands import EXECUTABLE, Commands
from tests.support.frameworks import run_in
from tests.support.http_front import HttpFront
from tests.support.meetings import sloped_json, window_json
from tests.support.parity import ENDINGS, FAMILIES
from tests.support.reference_data import ROOT
from tests.support.servers import Servers, wait_until

# Claude Code keeps this many characters of instructions, and of a tool's description.
HOSTS_CUT = 2048
HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
INITIALIZE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def url_of(front, script):
    with Client(**front.servers.connection) as client:
        opened = client.create_episode(
            script.generator, index=script.index, settings=script.settings
        )
    return f"{front.url}/mcp/{opened.token}", opened.episode_id


async def follow(script, transport):
    async with mcp.Client(transport) as agent:
        (offered,) = (await agent.list_prompts()).prompts
        (message,) = (await agent.get_prompt(offered.name)).messages
        assert (message.role, message.content.text) == ("user", script.prompt)
        assert "get_task" in agent.instructions
        assert len(agent.instructions) <= HOSTS_CUT
        free, *tools = (await agent.list_tools()).tools
        assert all(len(tool.description) <= HOSTS_CUT for tool in tools)
        told = await agent.call_tool(free.name)
        assert (free.name, told.content[0].text, told.is_error) == (
            "get_task",
            script.prompt,
            False,
        )
        assert script.tools == tuple(
            Tool(name=tool.name, description=tool.description, input_schema=tool.input_schema)
            for tool in tools
        )
        results = [await agent.call_tool(*each) for each in (*script.calls, script.late_call)]
    replies = [*script.replies, script.late_reply]
    assert [result.structured_content for result in results] == replies
    assert [json.loads(result.content[0].text) for result in results] == replies
    assert [result.is_error for result in results] == [not reply["ok"] for reply in replies]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_transcript_at_a_url_gets_what_it_gets_through_grpc(front, scripts, family, ending):
    script = scripts(family, ending)
    url, episode_id = url_of(front, script)
    asyncio.run(follow(script, url))
    episode = front.episode(episode_id)
    assert (episode.reward, episode.metrics) == (script.episode.reward, script.episode.metrics)


@pytest.mark.parametrize(
    ("family", "ending"),
    [*((family, "submitted") for family in FAMILIES), *(("meeting", end) for end in ENDINGS[1:])],
)
def test_a_transcript_on_stdio_gets_what_it_gets_through_grpc(cli_process, scripts, family, ending):
    script = scripts(family, ending)
    options = json.dumps(script.options | {"start": script.index})
    server = StdioServerParameters(
        command=EXECUTABLE,
        args=["mcp", "-a", options, "-o", "results.jsonl"],
        env=cli_process.variables,
        cwd=cli_process.folder,
    )
    with open(cli_process.folder / "errors", "w") as errors:
        asyncio.run(follow(script, stdio_client(server, errors)))
    record = json.loads((cli_process.folder / "results.jsonl").read_text())
    assert (record["reward"], record["metrics"]) == (script.episode.reward, script.episode.metrics)
    assert record["replies"] == [[reply] for reply in script.replies]
    (told,) = (cli_process.folder / "errors").read_text().splitlines()
    assert told.startswith(f"The episode is over ({ending}), with reward")


def test_an_exams_url_opens_its_own_episode_without_the_operators_token(front, tmp_path):
    cli_process = Commands(tmp_path, front.servers.variables)
    tasks = cli_process.write("tasks.jsonl", *(sloped_json(task_id=task_id) for task_id in "abc"))
    opened = cli_process("exam", "open", tasks)
    urls = opened.out.split()
    assert front.servers.token not in opened.out + opened.err

    async def sit(url, start):
        # Each call on a connection of its own, as when an agent is restarted.
        async with mcp.Client(url, mode="legacy") as agent:
            looked = await agent.call_tool("check_proposal", window_json(start))
        async with mcp.Client(url) as agent:
            first, second = [
                await agent.call_tool("submit_window", window_json(each))
                for each in (start, "11:00")
            ]
        return looked.structured_content["remaining_turns"], first.is_error, second.is_error

    async def sit_two():
        return await asyncio.gather(sit(urls[0], "10:00"), sit(urls[2], "09:30"))

    assert asyncio.run(sit_two()) == [(63, False, True)] * 2
    grades = cli_process("exam", "results", opened.err.split()[-1], "--close", "--json").lines
    assert [grade["reward"] for grade in grades] == pytest.approx([0.6, 0, 0.5])


@pytest.mark.parametrize(
    ("stored", "given", "turns"), [(10, None, 64), (9, None, 9), (10, 10, 10), (9, "auto", 64)]
)
def test_only_a_stored_default_gives_way_to_a_turn_for_each_call(
    front, tmp_path, stored, given, turns
):
    cli_process = Commands(tmp_path, front.servers.variables)
    line = {"task": sloped_json(task_id="a"), "settings": {"max_turns": stored}}
    flags = ["--max-turns", given] if given else []
    with front.socket() as socket:
        socket.ask("reset", {"task": line, "max_turns": given})
        assert front.episode(socket.state()["service_episode_id"]).settings.max_turns == turns

    seat = cli_process("exam", "open", cli_process.write("line.jsonl", line), "--json", *flags).json
    assert seat["url"] == f"{front.url}/mcp/{seat['token']}"
    grade = cli_process("exam", "results", seat["exam_id"], "--close", "--json").json
    assert grade["settings"]["max_turns"] == turns

    host = Host(cli_process, *flags, lines=[line])
    reply = host.call("check_proposal", "10:00")["result"]["structuredContent"]
    host.finish()
    assert reply["remaining_turns"] == turns - 1


def test_an_exam_with_no_urls_keeps_a_stored_default(cli_process):
    line = cli_process.write("line.jsonl", {"task": sloped_json(), "settings": {"max_turns": 10}})
    exam_id = cli_process("exam", "open", line, "--json").json["exam_id"]
    assert (
        cli_process("exam", "results", exam_id, "--close", "--json").json["settings"]["max_turns"]
        == 10
    )


@pytest.mark.parametrize(
    ("http", "env", "url"),
    [
        ("0.0.0.0:8000", "exams.internal:50052", "http://exams.internal:8000"),
        ("[::]:8000", "[::1]:50052", "http://[::1]:8000"),
        ("0.0.0.0:8000", "unix:/run/env.sock", "http://localhost:8000"),
        ("127.0.0.2:8000", "localhost:50052", "http://127.0.0.2:8000"),
    ],
)
def test_an_exams_url_never_names_every_interface(http, env, url):
    assert exams.base_url(http, env) == url


def test_a_url_serves_nothing_but_its_episode_and_survives_rubbish(front):
    with Client(**front.servers.connection) as client:
        opened = client.create_episode()
    path = f"/mcp/{opened.token}"

    def post(path, method, params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return front.request("POST", path, json=message, headers=HEADERS)

    for wrong in (
        path[:-1],
        f"/mcp/{front.servers.token}",
        f"/mcp/{opened.episode_id}",
        "/mcp/%ff",
    ):
        refusal = post(wrong, "initialize", INITIALIZE)
        assert refusal.status_code == 404
        assert "opens no episode" in refusal.json()["error"]["message"]
    for method in ("openenv/session/create", "reset", "resources/list"):
        assert "error" in post(path, method, {}).json()
    assert 'use "task"' in post(path, "prompts/get", {"name": "answer"}).json()["error"]["message"]
    for body in (b"", b"\xff", b"[]", b"[" * 100_000, b" " * (4 * 2**20 + 1)):
        assert front.request("POST", path, content=body, headers=HEADERS).status_code in (400, 413)
    assert front.request("GET", path, headers=HEADERS).status_code == 405
    assert front.episode(opened.episode_id).metrics["turns_used"] == 0

    long = post(path, "tools/call", {"name": "submit_window", "arguments": {"a": "é" * 600_000}})
    assert long.json()["result"]["structuredContent"]["error_type"] == "validation_error"


class Host:
    """Speaks to `slotproof mcp` line by line, so that it can misbehave."""

    def __init__(self, cli_process, *arguments, lines=(), generated=False):
        self.results = cli_process.folder / "results.jsonl"
        tasks = cli_process.write(
            "tasks.jsonl", *(lines or (sloped_json(task_id=each) for each in "ab"))
        )
        self.process = cli_process.start(
            "mcp", *([] if generated else [tasks]), "-o", self.results, *arguments
        )
        self.ask("initialize", INITIALIZE)
        self.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def ask(self, method, params):
        self.write(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        )
        while (answer := json.loads(self.process.stdout.readline())).get("id") != 1:
            pass
        return answer

    def call(self, tool, start):
        return self.ask("tools/call", {"name": tool, "arguments": window_json(start)})

    def finish(self):
        errors = self.process.communicate(timeout=60)[1].decode()
        assert "Traceback" not in errors, errors
        record = json.loads(self.results.read_text())
        return self.process.returncode, record["task_id"], record["end_reason"], record["reward"]


def test_stdio_survives_rubbish_and_a_signal_ends_the_episode_and_its_services(standalone_cli):
    host = Host(standalone_cli, "--start", 1)
    for line in (b"{oops", b"\xff\xfe", b"[]"):
        host.write(line)
    assert (
        host.call("check_proposal", "10:00")["result"]["structuredContent"]["remaining_turns"] == 63
    )
    children = psutil.Process(host.process.pid).children()
    host.process.send_signal(signal.SIGTERM)
    host.process.wait(60)
    assert host.finish() == (130, "b", "abandoned", 0)
    assert len(children) == 2
    wait_until(lambda: not any(child.is_running() for child in children), "the services end")


def test_a_long_transcript_on_a_stored_line_is_graded_alike_with_auto(cli_process):
    host = Host(cli_process, lines=[{"task": sloped_json(), "settings": {"max_turns": 10}}])
    for tool in ["look"] * 11 + ["submit_window"]:
        host.call(tool, "11:00")
    assert host.finish()[2:] == ("submitted", 0.8)
    assert "add --max-turns auto" in cli_process("grade", "tasks.jsonl", host.results, status=1).err
    grade = cli_process("grade", "tasks.jsonl", host.results, "--max-turns", "auto", "--json").json
    assert grade["reward"] == 0.8


def test_each_start_has_a_secret_seed_that_only_the_result_gives_away(cli_process):
    (cli_process.folder / "results.jsonl").write_text('{"a last line": "with no end"}')
    seen = []
    for _ in range(2):
        host = Host(cli_process, "--start", 3, generated=True)
        told = [host.ask(method, {}) for method in ("tools/list", "prompts/list")]
        told.append(host.ask("tools/call", {"name": "get_task"}))
        assert not select.select([host.process.stderr], [], [], 0)[0]
        process = psutil.Process(host.process.pid)
        seen.append(json.dumps([told, process.cmdline(), process.environ()]))
        errors = host.process.communicate(timeout=60)[1].decode()
    _, *records = map(json.loads, host.results.read_text().splitlines())
    seeds = [record["generator"]["seed"] for record in records]
    assert len({7, *seeds}) == 3
    for record, seed, shown in zip(records, seeds, seen, strict=True):
        assert str(seed) not in shown
        assert record["task_id"] not in shown
        # It read the task and left.
        assert (record["reward"], record["metrics"]["turns_used"], record["index"]) == (0, 0, 3)
    assert f"The seed was {seeds[1]}." in errors
    again = cli_process(
        "generate", "--split", "eval", "--seed", seeds[1], "--start", 3, "-n", 1
    ).json
    assert again["oracle"]["task_digest"] == records[1]["task_digest"]


def test_a_host_that_only_lists_the_tools_leaves_no_result(cli_process):
    host = Host(cli_process)
    assert host.ask("tools/list", {})["result"]["tools"]
    assert b"no result" in host.process.communicate(timeout=60)[1]
    assert (host.process.returncode, host.results.read_text()) == (0, "")


@pytest.mark.parametrize(
    ("started", "end"), [(False, ("submitted", 0.8)), (True, ("idle_timeout", 0))]
)
def test_the_idle_clock_starts_at_the_first_call(cli_process, started, end):
    host = Host(cli_process, "-a", '{"idle_timeout_seconds": 1}')
    if started:
        host.call("check_proposal", "10:00")
    time.sleep(1.1)
    host.call("submit_window", "11:00")
    assert host.finish() == (0, "a", *end)


def test_a_host_that_stops_reading_abandons_the_episode(cli_process):
    host = Host(cli_process)
    host.call("check_proposal", "10:00")
    host.process.stdout.close()
    host.write(b'{"jsonrpc": "2.0", "id": 2, "method": "tools/list"}')
    host.process.wait(60)
    assert host.finish()[1:] == ("a", "abandoned", 0)


def test_an_outage_on_stdio_is_a_protocol_error_and_leaves_no_reward(servers, tmp_path):
    host = Host(Commands(tmp_path, servers.start_both().variables))
    servers.env.stop()
    assert "send it again" in host.call("submit_window", "10:00")["error"]["message"]
    # This service never heard of the turn, and would call the episode abandoned.
    servers.start_env()
    assert host.finish() == (1, "a", "operator_failure", None)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["-n", 2], {}, "pick its task with --start"),
        (["-"], {}, "carry MCP"),
        (["-o", os.path.join("no", "folder")], {}, "cannot be written"),
        ([], {"SLOTPROOF_TOKEN": "wrong"}, "needs the operator's token"),
    ],
)
def test_bad_usage(cli_process, arguments, variables, message):
    result = cli_process("mcp", *arguments, variables=variables, status=2)
    assert (message in result.err, result.out) == (True, "")


@pytest.mark.frameworks
def test_an_sdk_below_the_floor_gets_the_install_command(tmp_path):
    said = run_in("openenv", "slotproof", "mcp", cwd=tmp_path, status=2).err
    assert re.search(r"needs mcp 2.0 or later, and 1\.\S+ is installed.*'\.\[mcp]'", said)


@pytest.mark.frameworks
def test_the_sdk_at_the_floor_serves_both_transports(shared_servers, scripts, tmp_path):
    """verifiers pins the SDK to the oldest release that the extra allows."""
    assert "\nmcp==2.0.0 " in (ROOT / "locks/verifiers.lock").read_text()
    script, programs = scripts("meeting"), ROOT / ".venv-verifiers/bin"
    run_in("verifiers", "true", cwd=tmp_path)
    options = json.dumps(script.options | {"start": script.index})
    server = StdioServerParameters(
        command=str(programs / "slotproof"),
        args=["mcp", "-a", options],
        env=shared_servers.variables,
    )
    with open(tmp_path / "errors", "w") as errors:
        asyncio.run(follow(script, stdio_client(server, errors)))

    with Servers(tmp_path, python=programs / "python") as servers:
        servers.oracle = shared_servers.oracle
        asyncio.run(follow(script, url_of(HttpFront(servers), script)[0]))


@pytest.mark.frameworks
def test_a_server_that_cannot_speak_mcp_says_so_and_gives_exams_no_urls(shared_servers, tmp_path):
    run_in("openenv", "true", cwd=tmp_path)
    with Servers(tmp_path, python=ROOT / ".venv-openenv/bin/python") as servers:
        servers.oracle = shared_servers.oracle
        assert "pip install '.[mcp]'" in HttpFront(servers).service.log_path.read_text()
        seat = Commands(tmp_path, servers.variables)("exam", "open", "-n", 1, "--json").json
    assert seat.keys() == {"version", "exam_id", "token", "address"}
