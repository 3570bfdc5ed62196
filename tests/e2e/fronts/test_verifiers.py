"""The taskset under the real `vf-eval`. Every run names a local endpoint, and uploads nothing."""

import json
from types import SimpleNamespace

import pytest

from slotproof_eval.settings import RunOptions
from tests.support import runners
from tests.support.chat_endpoint import ChatEndpoint, fails, in_order, says
from tests.support.evaluations import lines
from tests.support.frameworks import run_in
from tests.support.servers import Servers

pytestmark = pytest.mark.frameworks

LOCAL = {"OPENAI_API_KEY": "none", "PRIME_API_KEY": "", "PRIME_RUNS_MODE": "disabled"}
BAD_FLAGS = {
    "token": [],
    "difficulty": ["--env.taskset.difficulty", "hardd"],
    "max_turns": ["--env.taskset.max-turns", "0"],
    "agneda": ["--env.taskset.mix", "meeting,agneda"],
    "attendees": ["--env.taskset.generator-overrides", '{"attendees": 3}'],
}
# As prime-rl loads its tasks.
TRAINER = """
import json, sys
import verifiers.v1 as vf
for options in json.loads(sys.argv[1]):
    config = vf.taskset_config_type("slotproof-verifiers")(id="slotproof-verifiers", **options)
    print(next(iter(vf.load_taskset(config))).data.name)
"""


def arguments(name, url, options):
    flags = [
        part
        for key, value in options.items()
        for part in (f"--env.taskset.{key.replace('_', '-')}", str(value))
    ]
    return [
        *(
            "slotproof-verifiers",
            "-m",
            name,
            "--no-push",
            "--no-rich",
            "-o",
            ".",
            "--run.name",
            name,
        ),
        *("--client.base-url", url, "--client.api-key-var", "OPENAI_API_KEY", *flags),
    ]


@pytest.fixture(scope="module")
def runs(scripts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verifiers")
    (folder / "system.txt").write_text("Be brief.")
    with ChatEndpoint() as endpoint, Servers(folder) as servers:
        models = runners.Models(endpoint, scripts, servers.start_both())
        (submit,) = runners.responses([[models.meeting.late_call]])
        models.add_answering("resumed", in_order(fails(403), submit))
        for name, source in runners.mixed_sources(servers, folder).items():
            models.add_answering(name, lambda _: says("Hm."))
            models.options[name] = {"max_turns": 1, **source}
        given = {name: arguments(name, endpoint.url, o) for name, o in models.options.items()}
        models.add_answering("default", lambda _: submit)
        given["default"] = [*arguments("default", endpoint.url, {}), "-n", "1"]
        given["limited"] += ["--env.agent.max-turns", "2"]
        given["messy"] += ["--env.taskset.system-prompt", "system.txt"]
        given["resuming"] = [*given["resumed"], "--resume"]
        given["no_oracle"] = given.pop("no_oracle")
        others = BAD_FLAGS | {
            "dry": ["--dry-run"],
            "null": ["--dry-run", "--env.agent.harness.id", "null"],
            "docker": ["--dry-run", "--env.agent.runtime.type", "docker"],
        }
        given = {name: arguments(name, endpoint.url, {}) + f for name, f in others.items()} | given
        variables = servers.variables | LOCAL
        exits = runners.run_all("verifiers", "verifiers.v1.cli.eval.main", given, folder, variables)
        stored = runners.stored_episodes(servers)

    def trace(name):
        (episode,) = lines(folder / name / "traces.jsonl")
        return episode["traces"][0]

    return SimpleNamespace(models=models, exits=exits, stored=stored, trace=trace, folder=folder)


def assert_same_as(episode, trace):
    assert trace["ok"], trace["errors"]
    assert trace["rewards"] == {"reward": {"score": episode.reward, "weight": 1}}
    assert trace["metrics"] == episode.metrics
    result = trace["info"]["slotproof"]
    assert (result["task_id"], result["end_reason"]) == (episode.task_id, episode.end_reason)


@pytest.mark.parametrize(
    ("name", "groups"),
    [("mix", ("agenda", "meeting")), ("tasks", ("agenda_gain", "meeting_utility"))],
)
def test_a_mix_or_a_file_is_played_and_each_family_has_its_own_metric(runs, name, groups):
    traces = [each["traces"][0] for each in lines(runs.folder / name / "traces.jsonl")]
    played = {trace["info"]["slotproof"]["task_id"] for trace in traces}
    assert played == runners.task_ids_of_the_mix(runs.folder)
    found = {key for trace in traces for key in trace["metrics"] if key.startswith("reward")}
    assert found == {f"reward_{group}" for group in groups}


@pytest.mark.parametrize(("family", "ending"), runners.PARITY)
def test_a_transcript_gets_the_replies_and_reward_of_grpc(runs, scripts, family, ending):
    script, trace = scripts(family, ending), runs.trace(f"{family}-{ending}")
    assert_same_as(script.episode, trace)
    runners.assert_told_only_what_grpc_tells(runs.models.requests(f"{family}-{ending}"), script)
    played = runs.stored[trace["info"]["slotproof"]["episode_id"]]
    assert [turn.replies[0] for turn in played.turns] == script.replies
    # One unbroken branch, which a trainer can take as one sequence.
    assert [node.get("parent") for node in trace["nodes"]] == [
        None,
        *range(2 * len(script.calls) - 1),
    ]


def test_malformed_calls_cost_what_they_cost_over_grpc(runs, client):
    expected, trace = runs.models.messy_over_grpc(client), runs.trace("messy")
    assert_same_as(expected, trace)
    assert runs.stored[trace["info"]["slotproof"]["episode_id"]].turns == expected.turns
    assert (trace["metrics"]["malformed_arguments"], trace["metrics"]["unknown_tools"]) == (6, 1)


def test_a_system_prompt_comes_before_the_episodes(runs):
    for request in runs.models.requests("messy"):
        first = [(message["role"], message["content"]) for message in request.messages[:2]]
        assert first == [("system", "Be brief."), ("user", runs.models.meeting.prompt)]
    assert runs.models.requests("messy")


@pytest.mark.parametrize(
    ("name", "end_reason", "turns"),
    [
        ("overflow", "context_overflow", 1),
        ("vllm", "context_overflow", 1),
        ("sglang", "context_overflow", 1),
        ("cut_off", "max_tokens", 3),
        ("oversized", "abandoned", 1),
        ("limited", "max_turns", 2),
    ],
)
def test_a_limit_that_the_model_meets_earns_zero(runs, name, end_reason, turns):
    trace = runs.trace(name)
    assert (trace["ok"], trace["rewards"]["reward"]["score"]) == (True, 0)
    assert trace["info"]["slotproof"]["end_reason"] == end_reason
    assert trace["metrics"]["turns_used"] == turns


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("denied", "403"),
        ("down_too_long", "operator_failure"),
        ("queued", "operator_failure"),
        ("no_oracle", "oracle"),
        ("prompt_too_long", "maximum context length"),
    ],
)
def test_a_failure_is_an_error_and_no_reward(runs, name, cause):
    trace = runs.trace(name)
    assert (trace["ok"], trace["rewards"]) == (False, {})
    assert cause in trace["errors"][-1]["message"]


def test_resuming_plays_a_failed_rollout_again(runs):
    assert len(runs.models.requests("resumed")) == 2
    assert runs.trace("resumed")["rewards"]["reward"]["score"] == runs.models.meeting.episode.reward


def test_vf_eval_draws_the_eval_split_by_default(runs):
    assert runs.trace("default")["task"]["data"]["name"] == "meeting-medium-eval-7-0"


def test_a_trainer_draws_fresh_tasks_of_the_train_split(shared_servers, tmp_path):
    given = json.dumps([{}, {}, {"seed": 3}, {"split": "eval"}])
    ran = run_in(
        "verifiers",
        "python",
        "-c",
        TRAINER,
        given,
        cwd=tmp_path,
        variables=shared_servers.variables,
    )
    first, second, seeded, held_out = ran.out.split()
    assert first != second
    assert {first.split("-")[2], second.split("-")[2]} == {"train"}
    assert (seeded, held_out) == ("meeting-medium-train-3-0", "meeting-medium-eval-7-0")


def test_an_aborted_response_is_never_played(runs):
    (turn,) = runs.stored[runs.trace("aborted")["info"]["slotproof"]["episode_id"]].turns
    assert (len(runs.models.requests("aborted")), turn.replies[0]["ok"]) == (2, True)


def test_no_episode_is_left_open(runs):
    assert {each.outcome for each in runs.stored.values()} == {"finished", "truncated", "failed"}


@pytest.mark.parametrize("name", BAD_FLAGS)
def test_a_bad_option_or_token_is_named_before_any_rollout(runs, name):
    assert runs.exits[name].startswith("slotproof: ")
    assert name in runs.exits[name]
    assert not runs.models.requests(name)


def test_by_default_no_sandbox_is_rented_and_every_option_exists(runs):
    (path,) = (runs.folder / "dry").rglob("eval.json")
    env = json.loads(path.read_text())["env"]
    assert env["agent"]["runtime"] == {"type": "subprocess"}
    options = {*RunOptions.model_fields, "tasks"}
    assert set(env["taskset"]) - {"id", "task", "system_prompt"} == options


@pytest.mark.parametrize("name", ["null", "docker"])
def test_another_harness_or_runtime_is_refused(runs, name):
    assert runs.exits[name]
    assert not (runs.folder / name).exists()


@pytest.mark.slow
def test_the_documented_command_shares_one_pair_of_services(tmp_path):
    with ChatEndpoint() as endpoint:
        services = runners.run_documented_command("verifiers", endpoint, tmp_path, LOCAL)
    assert [service.is_running() for service in services] == [False, False]
    (path,) = tmp_path.glob("runs/*/traces.jsonl")
    results = [episode["traces"][0]["info"]["slotproof"] for episode in lines(path)]
    assert [(r["end_reason"], r["metrics"]["turns_used"]) for r in results] == [
        ("max_turns", 4)
    ] * 4
    assert len({result["task_id"] for result in results}) == 2
    assert {r.messages[0]["content"].count('{"attendee_id"') for r in endpoint.requests} == {3}
