"""The tasks under the real `inspect eval`, with a scripted model at a local endpoint."""

import json
from types import SimpleNamespace

import pytest

from slotproof import GeneratorSettings
from tests.support import runners
from tests.support.chat_endpoint import ChatEndpoint, says
from tests.support.frameworks import run_in
from tests.support.servers import Servers

pytestmark = pytest.mark.frameworks

PLAIN = {"INSPECT_LOG_FORMAT": "json", "INSPECT_DISPLAY": "none"}
BAD_OPTIONS = {
    "token": {},
    "difficulty": {"difficulty": "hardd"},
    "max_turns": {"max_turn": 3},
    "agneda": {"family": "mix", "mix": "meeting,agneda"},
    "attendees": {"generator_overrides": {"attendees": 3}},
}


def arguments(name, url, options):
    options = dict(options)
    return [
        *("eval", f"slotproof/{options.pop('family', 'meeting')}", "--log-dir", name),
        *("--model", f"openai-api/local/{name}", "--model-base-url", url),
        *(f"-T{key}={json.dumps(value)}" for key, value in options.items()),
    ]


def read_log(folder):
    (path,) = folder.glob("*_*.json")
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def runs(scripts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    with ChatEndpoint() as endpoint, Servers(folder) as servers:
        models = runners.Models(endpoint, scripts, servers.start_both())
        script = models.meeting
        broken = [runners.MESSY_TURNS[0], [script.late_call]]
        models.add("unstreamed", script, *runners.responses(broken))
        models.add("other_solver", script, *runners.responses([[]]))
        models.add_answering("pairs", lambda _: says("Hm."))
        models.options["pairs"] = {"family": "workspace", "num_eval": 3, "max_turns": 1}
        for name, source in runners.mixed_sources(servers, folder).items():
            models.add_answering(name, lambda _: says("Hm."))
            models.options[name] = {"family": "mix", "max_turns": 1, **source}
        options = BAD_OPTIONS | models.options
        given = {name: arguments(name, endpoint.url, each) for name, each in options.items()}
        given["limited"] += ["--token-limit", "250"]
        given["unstreamed"] += ["-M", "stream=false"]
        given["oversized"] += ["-M", "stream=false"]
        given["other_solver"] += ["--solver", "generate"]
        given["denied"] += ["--score-on-error"]
        given["no_oracle"] = given.pop("no_oracle")
        variables = servers.variables | PLAIN | {"LOCAL_API_KEY": "none"}
        exits = runners.run_all("inspect", "inspect_ai._cli.main", given, folder, variables)
        stored = runners.stored_episodes(servers)

    def log(name):
        return read_log(folder / name)

    def sample(name):
        (only,) = log(name)["samples"]
        return only

    def played(name):
        return stored[sample(name)["store"]["SlotproofState:episode_id"]]

    return SimpleNamespace(
        models=models,
        exits=exits,
        stored=stored,
        log=log,
        sample=sample,
        played=played,
        folder=folder,
    )


def assert_same_as(episode, log):
    assert log["status"] == "success", log["error"]["traceback"]
    expected = {"reward": episode.reward, **episode.metrics}
    score = log["samples"][0]["scores"]["episode"]
    assert (score["value"], score["explanation"]) == (expected, episode.end_reason)
    assert score["metadata"]["task_id"] == episode.task_id
    means = {each["name"]: each["metrics"]["mean"]["value"] for each in log["results"]["scores"]}
    assert means == expected
    assert next(iter(means)) == "reward"


@pytest.mark.parametrize(("family", "ending"), runners.PARITY)
def test_a_transcript_gets_the_replies_and_reward_of_grpc(runs, scripts, family, ending):
    script, name = scripts(family, ending), f"{family}-{ending}"
    assert_same_as(script.episode, runs.log(name))
    runners.assert_told_only_what_grpc_tells(runs.models.requests(name), script)
    assert [turn.replies[0] for turn in runs.played(name).turns] == script.replies


@pytest.mark.parametrize(
    ("name", "groups"),
    [("mix", ("agenda", "meeting")), ("tasks", ("agenda_gain", "meeting_utility"))],
)
def test_a_mix_or_a_file_is_played_and_each_family_has_its_own_mean(runs, name, groups):
    log = runs.log(name)
    played = {each["scores"]["episode"]["metadata"]["task_id"] for each in log["samples"]}
    assert played == runners.task_ids_of_the_mix(runs.folder)
    reward = log["results"]["scores"][0]
    assert reward["name"] == "reward"
    names = {each["name"] for each in reward["metrics"].values()}
    assert names == {*groups, *(f"{group}_stderr" for group in groups)}


def test_malformed_calls_cost_what_they_cost_over_grpc(runs, client):
    expected = runs.models.messy_over_grpc(client)
    assert runs.played("messy").turns == expected.turns
    assert_same_as(expected, runs.log("messy"))


def test_arguments_reach_the_service_as_written_with_no_stream_too(runs):
    assert not runs.models.requests("unstreamed")[0].body.get("stream")
    episode = runs.played("unstreamed")
    assert [(c.tool, c.arguments) for c in episode.turns[0].calls] == runners.MESSY_TURNS[0]
    assert episode.reward == runs.models.meeting.episode.reward


@pytest.mark.parametrize(
    ("name", "end_reason", "turns"),
    [
        ("overflow", "context_overflow", 1),
        ("vllm", "context_overflow", 1),
        ("sglang", "context_overflow", 1),
        ("cut_off", "max_tokens", 3),
        ("oversized", "abandoned", 1),
        ("limited", "abandoned", 2),
    ],
)
def test_a_limit_that_the_model_meets_earns_zero(runs, name, end_reason, turns):
    score = runs.sample(name)["scores"]["episode"]
    assert (score["value"]["reward"], score["value"]["turns_used"]) == (0, turns)
    assert score["explanation"] == end_reason


@pytest.mark.parametrize(
    ("name", "cause"),
    [("denied", "403"), ("no_oracle", "oracle"), ("prompt_too_long", "does not fit")],
)
def test_a_failure_is_an_error_and_no_reward(runs, name, cause):
    sample = runs.sample(name)
    assert cause in sample["error"]["message"]
    assert not any(isinstance(s["value"], dict) for s in (sample.get("scores") or {}).values())
    assert runs.played(name).outcome == "failed"


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("other_solver", "own solver"),
        ("down_too_long", "operator_failure"),
        ("queued", "operator_failure"),
    ],
)
def test_a_sample_that_the_model_could_not_play_is_unscored(runs, name, why):
    score = runs.sample(name)["scores"]["episode"]
    assert (repr(score["value"]), why in score["explanation"]) == ("nan", True)


def test_an_aborted_response_is_never_played(runs):
    (turn,) = runs.played("aborted").turns
    assert (len(runs.models.requests("aborted")), turn.replies[0]["ok"]) == (2, True)


def test_the_phrasings_of_a_request_are_one_cluster(runs, client):
    log = runs.log("pairs")
    generated = client.generate(GeneratorSettings(family="workspace", split="eval"), count=3)
    pair_ids = [each.task.pair_id for each in generated]
    assert pair_ids[0] == pair_ids[1] != pair_ids[2]
    assert [sample["metadata"]["request"] for sample in log["samples"]] == [0, 0, 1]
    assert log["results"]["scores"][0]["metrics"]["stderr"]["params"] == {"cluster": "request"}


def test_no_episode_is_left_open(runs):
    assert {each.outcome for each in runs.stored.values()} == {"finished", "truncated", "failed"}


@pytest.mark.parametrize("name", BAD_OPTIONS)
def test_a_bad_option_or_token_is_named_before_any_sample(runs, name):
    assert runs.exits[name].startswith("slotproof: ")
    assert name in runs.exits[name]
    assert not runs.models.requests(name)


@pytest.mark.slow
def test_the_command_prints_a_bad_option_as_one_line(shared_servers, tmp_path):
    command = ("inspect", "eval", "slotproof/meeting", "--model", "mockllm/model")
    variables = shared_servers.variables | {"COLUMNS": "200"}
    said = run_in(
        "inspect", *command, "-T", "difficulty=esy[/b]", cwd=tmp_path, variables=variables, status=1
    )
    (line,) = (said.out + said.err).strip().splitlines()
    assert line.startswith("slotproof: ")
    assert "esy[/b]" in line


@pytest.mark.slow
def test_the_documented_command_shares_one_pair_of_services(tmp_path):
    with ChatEndpoint() as endpoint:
        services = runners.run_documented_command("inspect", endpoint, tmp_path, PLAIN)
    assert [service.is_running() for service in services] == [False, False]
    scores = [sample["scores"]["episode"] for sample in read_log(tmp_path / "logs")["samples"]]
    assert [(s["explanation"], s["value"]["turns_used"]) for s in scores] == [("max_turns", 4)] * 4
    assert len({score["metadata"]["task_id"] for score in scores}) == 2
    assert {r.messages[0]["content"].count('{"attendee_id"') for r in endpoint.requests} == {3}
