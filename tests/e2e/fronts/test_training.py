"""docs/guide/training.md: group rollouts, and episodes as chat-format training data."""

import asyncio
import json
import time
from itertools import count

import pytest

import slotproof
from slotproof_eval import ModelAgent
from tests.support.chat_endpoint import DROP, ChatEndpoint, by_turn, call, fails, says
from tests.support.docs import blocks, shell
from tests.support.evaluations import BEST, BEST_REWARD, LOOK, SUBMIT, lines, tasks
from tests.support.parity import FAMILIES, best_agent
from tests.support.runners import DOCUMENTED_URL

_, EXAMPLE = blocks("docs/guide/training.md", "python")
_, TEACH, _, EXPORT, RUN_EXAMPLE = blocks("docs/guide/training.md", "sh")


@pytest.fixture
def endpoint():
    with ChatEndpoint() as scripted:
        yield scripted


def group(connection, endpoint, size=8, **settings):
    """The example's own function, on a task whose rewards are known."""
    exec(EXAMPLE, example := {"__name__": "train"})
    task = slotproof.MeetingTask(**tasks(1)[0])
    settings = slotproof.EpisodeSettings(max_turns=3, **settings)

    async def play():
        model = ModelAgent("scripted", base_url=endpoint.url, api_key="none", max_retries=0)
        async with model, slotproof.AsyncClient(**connection) as client:
            return await example["group"](client, model, task, settings, size)

    return asyncio.run(play())


def test_the_example_plays_one_task_eight_times(client, endpoint, tmp_path):
    (generated,) = client.generate(slotproof.GeneratorSettings(difficulty="expert"))
    best = generated.solution.best_proposals[0].model_dump(exclude_computed_fields=True)
    number = count()
    endpoint.script = lambda _: says(
        None, call("submit_window", best | ({"room_id": "none"} if next(number) < 2 else {}))
    )
    (tmp_path / "train.py").write_text(EXAMPLE)
    command = RUN_EXAMPLE.replace(DOCUMENTED_URL, endpoint.url)
    batch = json.loads(shell(command, tmp_path, {"OPENAI_API_KEY": "none"}).stdout)
    assert (
        sorted(zip(*batch.values(), strict=True)) == [(0, True, -0.75)] * 2 + [(1, True, 0.25)] * 6
    )


@pytest.mark.parametrize(
    ("second", "reward"),
    [
        *((each, None) for each in (DROP, fails(503), fails(429), says(finish_reason="abort"))),
        *((each, 0) for each in (fails(400, "maximum context length"), fails(500), says("No."))),
        (SUBMIT, BEST_REWARD),
    ],
)
def test_an_outage_is_masked_and_a_models_failure_is_not(shared_servers, endpoint, second, reward):
    endpoint.script = by_turn(says(None, call("look", "{oops")), second)
    batch = group(shared_servers.connection, endpoint, size=1)
    assert (batch["rewards"], batch["mask"]) == ([pytest.approx(reward)], [reward is not None])
    assert [message["role"] for message in batch["messages"][0][:3]] == [
        "user",
        "assistant",
        "tool",
    ]


@pytest.mark.parametrize("status", [500, 504])
def test_an_endpoint_that_never_answers_gives_no_reward(shared_servers, endpoint, status):
    endpoint.script = lambda _: fails(status)
    batch = group(shared_servers.connection, endpoint, size=2)
    assert (batch["rewards"], batch["mask"]) == ([None] * 2, [False] * 2)


@pytest.mark.parametrize(
    ("response", "advice"),
    [(fails(401), "key in api_key"), (fails(400, "maximum context length"), "lower max_tokens")],
)
def test_what_would_fail_every_episode_raises(shared_servers, endpoint, response, advice):
    endpoint.script = lambda _: response
    with pytest.raises(slotproof.SlotproofError, match=advice):
        group(shared_servers.connection, endpoint, size=1)


@pytest.mark.parametrize("service", ["oracle", "env"])
def test_a_failure_of_ours_is_masked(servers, endpoint, service):
    servers.start_both()
    endpoint.script = lambda _: (getattr(servers, service).stop(), SUBMIT)[1]
    batch = group(servers.connection, endpoint, size=1)
    assert (batch["rewards"], batch["mask"], batch["advantages"]) == ([None], [False], [0])


def test_an_idle_time_out_is_masked(shared_servers, endpoint):
    endpoint.script = lambda _: (time.sleep(0.5), SUBMIT)[1]
    batch = group(shared_servers.connection, endpoint, 1, idle_timeout_seconds=0.1)
    assert (batch["rewards"], batch["mask"]) == ([None], [False])


def test_the_documented_export_is_graded_as_optimal(shared_servers, tmp_path):
    out = shell(f"{EXPORT.rstrip()} --json", tmp_path, shared_servers.variables).stdout
    grades = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
    assert [grade["metrics"]["submission_optimal"] for grade in grades] == [1] * 20


def test_the_documented_warm_up_data_is_optimal_and_has_one_call_a_message(cli):
    shell(TEACH.replace("-n 200", "-n 4"), cli.folder, cli.variables)
    rows = lines(cli.folder / "chat.jsonl")
    assert [(row["reward"], row["optimal"]) for row in rows] == [(1, True)] * 4
    for row in rows:
        responses, replies = row["messages"][1::2], row["messages"][2::2]
        assert {len(each["tool_calls"]) for each in responses} == {1}
        left = [json.loads(each["content"])["remaining_turns"] for each in replies]
        assert left == [row["settings"]["max_turns"] - 1 - n for n in range(len(replies))]
        del row["turns"]
    graded = ("teacher/tasks.jsonl", cli.write("bare.jsonl", *rows), "--max-turns", "auto")
    assert [each["reward"] for each in cli("grade", *graded, "--json").lines] == [1] * 4


def test_the_transformers_form_keeps_a_models_words_and_says_what_it_leaves_out(cli, endpoint):
    look = call("view_attendee_constraints", {"attendee_id": "attendee_1"})
    submit = call("submit_window", BEST)
    answers = iter(
        [
            *(says("First.", look, look), says("Hm."), says("Last.", submit)),
            says(None, call("check_proposal", "{oops"), submit),
            *(says(None, look), says(None, submit)),
        ]
    )
    endpoint.script = lambda _: next(answers)
    run = ("eval", cli.write("tasks.jsonl", *tasks(3)), "-m", "scripted", "-c", 1)
    out = ("--chat", "chat.jsonl", "--chat-format", "transformers")
    assert "lacks 1 episode" in cli(*run, "--base-url", endpoint.url, *out).err
    first, third = lines(cli.folder / "chat.jsonl")
    words = [each["content"] for each in first["messages"] if each["role"] == "assistant"]
    assert (words, third["task_id"]) == (["First.", "", "Hm.", "Last."], "task-2")
    assert first["messages"][-1]["tool_calls"][0]["function"]["arguments"] == BEST
    assert "add --chat FILE" in cli("eval", *out[2:], status=2).err


@pytest.mark.parametrize(
    ("family", "agent"), [*((f, best_agent(f)) for f in FAMILIES), ("meeting", "prober")]
)
def test_grade_reads_an_export_back_to_the_same_results(cli, family, agent):
    source = ("--family", family, "--difficulty", "easy", "--split", "train", "-n", 3)
    assert cli("eval", *source, "--agent", agent, "-o", "run", "--chat", "chat.jsonl").err == ""
    live, chats = (lines(cli.folder / name) for name in ("run/episodes.jsonl", "chat.jsonl"))
    grades = cli("grade", "run/tasks.jsonl", "chat.jsonl", "--json").lines
    assert len(live) == 3
    for episode, chat, grade in zip(live, chats, grades, strict=True):
        assert (grade["reward"], grade["metrics"]) == (episode["reward"], episode["metrics"])
        assert (grade["basis"], chat["reward"]) == ("replayed", episode["reward"])
        assert chat["task_id"] not in json.dumps([chat["messages"], chat["tools"]])


def test_an_agents_export_is_what_a_model_would_have_been_sent(cli, endpoint):
    (cli.folder / "mine.py").write_text(
        "def play(handle):\n"
        "    handle.call('view_attendee_constraints', attendee_id='né')\n"
        "    handle.turn([])\n"
        f"    handle.call('submit_window', **{BEST})\n"
    )
    name = cli.write("tasks.jsonl", *tasks(1))
    cli("eval", name, "--agent", "mine:play", "--chat", "agent.jsonl")
    endpoint.script = by_turn(
        says(None, call("view_attendee_constraints", {"attendee_id": "né"}, "call00001")),
        says(""),
        says(None, call("submit_window", BEST, "call00002")),
    )
    cli("eval", name, "-m", "scripted", "--base-url", endpoint.url, "--chat", "model.jsonl")
    (chat,) = lines(cli.folder / "agent.jsonl")
    assert [chat] == lines(cli.folder / "model.jsonl")
    assert chat["tools"] == endpoint.requests[0].body["tools"]
    roles = [message["role"] for message in chat["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user", "assistant"]


def test_a_failed_episode_is_left_out_and_a_resumed_one_is_not(cli, endpoint):
    run = (
        "eval",
        cli.write("tasks.jsonl", *tasks(2)),
        "-o",
        "run",
        "--chat",
        "chat.jsonl",
        "-c",
        1,
    )
    run += ("-m", "scripted", "--base-url", endpoint.url, "--max-retries", 0)
    answers = iter([LOOK, SUBMIT, fails(503), SUBMIT])
    endpoint.script = lambda _: next(answers)
    cli(*run, status=1)
    (first,) = lines(cli.folder / "chat.jsonl")
    cli(*run)
    resumed, second = lines(cli.folder / "chat.jsonl")
    assert (resumed, second["task_id"]) == (first, "task-1")


def test_exporting_held_out_tasks_gets_a_note(cli):
    assert "--split train" in cli("eval", "-n", 1, "--chat", "chat.jsonl").err


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("tasks.jsonl", "already used"),
        ("run/episodes.jsonl", "already used"),
        ("missing/chat.jsonl", "cannot be written"),
        ("-", "must name a file"),
    ],
)
def test_a_bad_place_for_the_export_is_refused(cli, path, message):
    name = cli.write("tasks.jsonl", *tasks(1))
    assert message in cli("eval", name, "-o", "run", "--chat", path, status=2).err
    assert lines(cli.folder / name) == tasks(1)
