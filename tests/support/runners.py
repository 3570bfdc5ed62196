"""Provides scripted models and expected replies for the tests of verifiers and Inspect."""

import json
import os
import time

import psutil

from slotproof import Client, ToolCall, read_tasks
from slotproof._models.episodes import MAX_CALLS_IN_TURN
from tests.support.chat_endpoint import by_turn, call, fails, in_order, says
from tests.support.docs import blocks
from tests.support.frameworks import run_in
from tests.support.in_process import InProcessCommands
from tests.support.parity import ENDINGS, FAMILIES

PARITY = [(family, ending) for family in FAMILIES for ending in ENDINGS]
DOCUMENTED_URL = "http://localhost:8000/v1"

OVERFLOWS = {
    "vllm": "This model's maximum context length is 4096 tokens. However, you requested 5000.",
    "sglang": "The input (5000 tokens) is longer than the model's context length (4096 tokens).",
}

# Turns that a runner's own tool loop would mend, answer for free, or take for the end.
MESSY_TURNS = [
    [
        ("view_attendee_constraints", '{"attendee_id": "attendee_1"}'),
        ("view_attendee_constraints", '{"attendee_id": "attendee_1"'),
        ("view_attendee_constraints", '{"attendee_id": "attendee_1"}""'),
        ("view_attendee_constraints", "attendee_1"),
        ("view_attendee_constraints", ""),
        ("check_proposal", "[1, 2]"),
        ("check_attendee_calendar", '{"attendee_id": "attendee_1", "day_index": "0"}'),
    ],
    [],
    [("no such tool", "{}")],
]

# Importing a runner takes far longer than a run, so one process makes all the runs.
_DRIVER = """
import json, os, sys
from {module} import main
exits, token = {{}}, os.environ["SLOTPROOF_TOKEN"]
for name, arguments in json.load(sys.stdin).items():
    sys.argv[1:] = arguments
    os.environ["SLOTPROOF_TOKEN"] = "wrong" if name == "token" else token
    try:
        exits[name] = main()
    except SystemExit as stop:
        exits[name] = stop.code
    except Exception as error:
        if type(error).__name__ != "PrerequisiteError":
            raise
        exits[name] = error.message
open("exits.json", "w").write(json.dumps(exits))
"""


def run_all(framework, module, runs, folder, variables):
    """Calls the runner's entry point on each list of arguments, and returns how each exited.

    The run named "token" has a wrong one.
    """
    driver = _DRIVER.format(module=module)
    run_in(
        framework, "python", "-c", driver, cwd=folder, variables=variables, stdin=json.dumps(runs)
    )
    return json.loads((folder / "exits.json").read_text())


def responses(turns):
    """Ids start again in each turn, as those of some servers do."""
    return [
        says(None if calls else "Hm.", *(call(*c, f"call_{n}") for n, c in enumerate(calls)))
        for calls in turns
    ]


class Models:
    """Scripted models at one endpoint. Each has the name of its case, and options for its task."""

    def __init__(self, endpoint, scripts, servers):
        self._endpoint, self._scripts, self.options = endpoint, {}, {}
        endpoint.script = lambda request: self._scripts[request.body["model"]](request)
        for family, ending in PARITY:
            script = scripts(family, ending)
            turns = [[each] for each in (*script.calls, script.late_call)]
            self.add(f"{family}-{ending}", script, *responses(turns))

        script = self.meeting = scripts("meeting")
        self.messy_turns = [*MESSY_TURNS, [script.late_call, script.late_call]]
        look, submit = responses([MESSY_TURNS[0][:1], [script.late_call]])
        overflow = fails(400, "maximum context length", code="context_length_exceeded")
        self.add("messy", script, *responses(self.messy_turns))
        self.add("limited", script, look, look, submit)
        self.add("overflow", script, look, overflow)
        self.add("oversized", script, look, *responses([[("a", "{}")] * (MAX_CALLS_IN_TURN + 1)]))
        for name, words in OVERFLOWS.items():
            self.add(name, script, look, fails(400, words))
        self.add("prompt_too_long", script, fails(400, OVERFLOWS["vllm"]))
        self.add("cut_off", script, says("First,", finish_reason="length"))
        aborted = says(None, call(script.late_call[0], '{"day_ind'), finish_reason="abort")
        self.add_answering("aborted", in_order(aborted, submit))
        self.add_answering("denied", in_order(look, fails(403)))

        def down_at_first(request):
            return fails(503) if request.at < self.requests("down_too_long")[0].at + 1.1 else submit

        self.add_answering("down_too_long", down_at_first, idle_timeout_seconds=1)
        self.add_answering("queued", lambda _: time.sleep(1.2) or submit, idle_timeout_seconds=1)
        # No run after this one has an oracle.
        self.add_answering("no_oracle", lambda _: (servers.oracle.stop(), submit)[1])

    def add(self, name, script, *answers):
        self._scripts[name] = by_turn(*answers)
        self.options[name] = script.options | {"start": script.index, "num_eval": 1}

    def add_answering(self, name, answer, **options):
        self.add(name, self.meeting)
        self._scripts[name] = answer
        self.options[name] |= options

    def requests(self, name):
        return [each for each in self._endpoint.requests if each.body["model"] == name]

    def messy_over_grpc(self, client):
        script = self.meeting
        opened = client.create_episode(
            script.generator, index=script.index, settings=script.settings
        )
        agent = client.join(opened.token)
        for calls in self.messy_turns:
            agent.turn(ToolCall(tool=tool, arguments=arguments) for tool, arguments in calls)
        return client.get_episode(opened.episode_id, include_turns=True)


def mixed_sources(servers, folder):
    """The options for three tasks of a mix, and for a file of the same three."""
    mix, path = "meeting:easy=2,agenda:1", str(folder / "mix.jsonl")
    generate = "generate", "--mix", mix, "--split", "eval", "-n", 3, "-o", path
    InProcessCommands(folder, servers.variables)(*generate)
    return {"mix": {"mix": mix, "num_eval": 3}, "tasks": {"tasks": path}}


def task_ids_of_the_mix(folder):
    return {task.task_id for task in read_tasks(folder / "mix.jsonl")}


def stored_episodes(servers):
    ids = [episode_id for (episode_id,) in servers.store.run("SELECT episode_id FROM episodes")]
    with Client(**servers.connection) as client:
        return {each: client.get_episode(each, include_turns=True) for each in ids}


def assert_told_only_what_grpc_tells(requests, script):
    """So nothing that reached the model holds the seed, the task's id or the optimum."""
    assert len(requests) == len(script.calls)
    prompt, *rest = requests[-1].messages
    assert prompt == {"role": "user", "content": script.prompt}
    assert [message["role"] for message in rest] == ["assistant", "tool"] * (len(requests) - 1)
    assert [json.loads(message["content"]) for message in rest[1::2]] == script.replies[:-1]
    offered = [tool["function"] for tool in requests[-1].body["tools"]]
    assert [(t["name"], t["description"], _shape(t["parameters"])) for t in offered] == [
        (t.name, t.description, _shape(t.input_schema)) for t in script.tools
    ]


def _shape(schema):
    """Inspect drops some keywords for some providers, but must keep these."""
    return (
        [schema.get(keyword) for keyword in ("type", "description", "enum")],
        schema.get("required") or [],
        {name: _shape(field) for name, field in schema.get("properties", {}).items()},
        "items" in schema and _shape(schema["items"]),
        [_shape(option) for option in schema.get("anyOf", [])],
    )


def run_documented_command(framework, endpoint, folder, variables):
    """Runs the page's shell example with no services given, and returns those that it started."""
    seen = set()

    def is_private_service(process):
        command = process.info["cmdline"] or []
        return "--scratch" in command and os.getpid() in [p.pid for p in process.parents()]

    def script(request):
        seen.update(filter(is_private_service, psutil.process_iter(["cmdline"])))
        return says(None, call("view_attendee_constraints", {"attendee_id": "attendee_1"}))

    endpoint.script = script
    (command,) = blocks(f"docs/integrations/{framework}.md", "sh")
    assert DOCUMENTED_URL in command
    command = command.replace(DOCUMENTED_URL, endpoint.url)
    run_in(framework, "bash", "-ec", command, cwd=folder, variables=variables)
    return seen
