"""docs/guide/training.md under TRL's own trainers, which trl_user.py runs beside TRL."""

import json
import shlex
from pathlib import Path

import pytest

import slotproof
from tests.support.docs import blocks
from tests.support.evaluations import BEST, lines, tasks
from tests.support.frameworks import run_in
from tests.support.in_process import InProcessCommands
from tests.support.meetings import window_json
from tests.support.parity import FAMILIES
from tests.support.reference_data import ROOT
from tests.support.servers import Servers

pytestmark = pytest.mark.frameworks

PAGE = "docs/guide/training.md"
MIX = {"mix": "meeting:medium,agenda:easy,workspace:easy,workspace:1", "seed": 3}
TASKS = 4
MODEL = "Qwen/Qwen3-4B-Instruct-2507"
# A teacher that submits the best window, or a worse one, so that its pupil does both.
TEACHER = """
import itertools, json
LOOK, *ANSWERS = json.load(open("calls.json"))
answers = itertools.cycle(ANSWERS)
def play(handle):
    handle.turn([LOOK])
    handle.turn([next(answers)])
"""
SMALL_WARM_UP = (
    "use_cpu=True, bf16=False, gradient_checkpointing=False, disable_tqdm=True, max_steps=60, "
    "learning_rate=1e-2"
)
SMALL_JOB = (
    "--use_cpu --bf16 false --gradient_checkpointing false --max_steps 2 --learning_rate 1e-4 "
    "--max_completion_length 600 --gradient_accumulation_steps 8"
)


def call(tool, **arguments):
    return {"tool": tool, "arguments": json.dumps(arguments)}


CALLS = {
    "look": call("view_attendee_constraints", attendee_id="attendee_1"),
    "best": call("submit_window", **BEST),
    "worse": call("submit_window", **window_json("10:00")),
}


def write_files(cli):
    cli.write("one.jsonl", *tasks(1))
    cli.write("calls.json", list(CALLS.values()))
    (cli.folder / "teach.py").write_text(TEACHER)
    as_transformers = ("--chat-format", "transformers", "--tool-set", "core")
    taught = ("--agent", "teach:play", "-r", 2, "-c", 1, "--reward-mode", "shaped")
    cli("eval", "one.jsonl", *taught, "--chat", "chat.jsonl", *as_transformers)

    shaped = ("--reward-mode", "shaped", "-o", "tasks.jsonl")
    cli("generate", "--mix", MIX["mix"], "--seed", MIX["seed"], "-n", TASKS, *shaped)
    run = ("eval", "tasks.jsonl", "-o", "teacher", "-c", 1)
    cli(*run, "--chat", "openai.jsonl", "--tool-set", "core")
    cli(*run, "--chat", "transformers.jsonl", *as_transformers)
    for family in FAMILIES:
        rows = lines(cli.folder / "tasks.jsonl")
        cli.write(f"{family}.jsonl", next(t for t in rows if t["task"]["family"] == family))


class Ran(dict):
    """The result of each step, with the `folder` and a `client` of the episode service."""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trl")
    (warm_up,) = (code for code in blocks(PAGE, "python") if "SFTTrainer" in code)
    (page,) = blocks("docs/integrations/trl.md", "python")
    (job,) = (code for code in blocks(PAGE, "sh") if "--mix" in code and "grpo.py" in code)
    _, script, *flags = shlex.split(job.replace("\\\n", ""))
    flags[flags.index("--mix") : flags.index("--mix") + 2] = ["--tasks", "one.jsonl"]
    with Servers(folder) as servers, slotproof.Client(**servers.start_both().connection) as client:
        write_files(InProcessCommands(folder, servers.variables))
        given = {
            "warm_up": warm_up.replace(MODEL, "tiny").replace(
                "max_length=None", f"max_length=None, {SMALL_WARM_UP}"
            ),
            "command": [str(ROOT / script), *flags, *SMALL_JOB.split()],
            "page": page.replace(MODEL, "tiny")
            .replace(".train()", "")
            .replace('"trained"', '"trained", use_cpu=True'),
            "mix": MIX | {"num_train": TASKS, "reward_mode": "shaped"},
            "tables": ["tasks", *FAMILIES, "openai", "transformers"],
            "transcripts": ["openai", "transformers"],
            "oracle_pid": servers.oracle.process.pid,
        } | CALLS
        variables = servers.variables | {"HF_HOME": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}
        user = Path(__file__).with_name("trl_user.py")
        run_in("trl", "python", user, cwd=folder, variables=variables, stdin=json.dumps(given))
        servers.oracle.stop()
        servers.start_oracle()
        results = Ran(json.loads((folder / "results.json").read_text()))
        results.folder, results.client = folder, client
        yield results


def rewards(rollouts):
    return [rollout["rewards"][0] for rollout in rollouts]


def stored(ran, rollout):
    return ran.client.get_episode(rollout["episode_id"], include_turns=True)


def test_a_tiny_model_makes_calls_and_is_trained_on_the_rewards_of_grpc(ran):
    (task,) = slotproof.read_tasks(ran.folder / "one.jsonl")
    rollouts = ran["train"]["rollouts"]
    assert len(rollouts) == 16
    for rollout in rollouts:
        opened = ran.client.create_episode(task, settings={"reward_mode": "shaped"})
        agent = ran.client.join(opened.token)
        for message in rollout["messages"]:
            if calls := [each["function"] for each in message.get("tool_calls") or ()]:
                agent.turn({"tool": c["name"], "arguments": c["arguments"]} for c in calls)
        again = ran.client.end_episode(opened.episode_id).reward
        assert rollout["rewards"] == [pytest.approx(again)]
    assert 1 in rewards(rollouts)
    assert any(0 < reward < 1 for reward in rewards(rollouts))
    assert any(rollout["advantage"] > 0 for rollout in rollouts)
    assert all(ran["train"]["changed"])


@pytest.mark.parametrize("source", ["mix", "file"])
def test_a_perfect_player_earns_the_optimum_in_every_family(ran, source):
    teacher = lines(ran.folder / "teacher/episodes.jsonl")
    played = slotproof.read_tasks(ran.folder / "tasks.jsonl")
    assert {task.family for task in played} == set(FAMILIES)
    assert max(episode["metrics"]["tool_calls"] for episode in teacher) > 10
    assert rewards(ran[source]) == [1] * 2 * TASKS


def test_the_model_is_shown_each_whole_schema_and_the_prompt_of_its_warm_up(ran):
    rows = lines(ran.folder / "transformers.jsonl")
    for row, rollout in zip(rows, ran["file"][::2], strict=True):
        tools = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in row["tools"])
        assert f"<tools>\n{tools}\n</tools>" in rollout["prompt"]
        assert row["messages"][0]["content"] in rollout["prompt"]
        assert row["task_id"] not in rollout["prompt"]


def test_the_calls_of_a_response_share_a_turn_and_the_rollout_stops_at_the_end(ran):
    grouped, _, silent = ran["loop"]["rollouts"]
    assert [len(turn.calls) for turn in stored(ran, grouped).turns] == [2, 2]
    roles = [message["role"] for message in grouped["messages"]]
    assert roles == ["assistant", "tool", "tool", "assistant"]
    assert json.loads(grouped["messages"][1]["content"]) == stored(ran, grouped).turns[0].replies[0]
    assert (silent["rewards"], stored(ran, silent).end_reason) == ([0], "abandoned")


def test_a_models_mistakes_are_refused_and_counted_and_its_first_answer_is_final(ran):
    best, clumsy, _ = ran["loop"]["rollouts"]
    assert 0 < clumsy["rewards"][0] < best["rewards"][0]
    assert json.loads(clumsy["messages"][3]["content"])["error_type"] == "validation_error"
    logged = ran["loop"]["logged"]
    assert logged["slotproof/meeting_utility/calls_refused_by_trl"] == pytest.approx(1 / 3)
    assert logged["slotproof/meeting_utility/optimal"] == pytest.approx(1 / 3)


def test_a_budget_that_is_given_binds(ran):
    endings = [stored(ran, rollout).end_reason for rollout in ran["budget"]["rollouts"]]
    assert endings == ["max_turns", "submitted"]


def test_a_wait_for_the_batch_masks_only_a_model_that_was_still_playing(ran):
    assert rewards(ran["idle"]["rollouts"]) == [0, None]


def test_an_outage_is_left_out_of_its_group_even_beside_another_reward(ran):
    best, worse, failed = ran["outage"]["rollouts"]
    assert (failed["rewards"], failed["advantage"]) == ([None, None], 0)
    assert best["advantage"] == pytest.approx(-worse["advantage"], rel=1e-3)
    assert best["advantage"] > 0
    assert best["rewards"][1] == 0.5
    assert [message["role"] for message in failed["messages"]] == ["assistant", "tool", "assistant"]


def test_a_job_stops_when_its_services_stay_down(ran):
    assert rewards(ran["outage"]["later"]) == [None, None]
    assert ran["outage"]["stop"].startswith("no episode of the last 2 batches had a reward")


def test_a_fault_of_ours_stops_the_job_and_is_not_shown_to_the_model(ran):
    assert ran["fault"] == "KeyError('a bug')"


def test_the_example_of_the_reference_builds_a_trainer(ran):
    assert ran["page"] == 20_000


def test_a_curriculum_moves_to_the_level_with_mixed_groups_and_resumes(ran):
    first, resumed = ran["curriculum"], ran["resumed"]
    assert first["weights"]["meeting:easy"] > 0.9
    assert sum("easy" in rollout["level"] for rollout in first["rollouts"][-12:]) >= 10
    assert sum(level["groups"] for level in resumed["levels"]) > 6
    trained, _, evaluated, _ = resumed["rollouts"]
    assert trained["name"] not in {rollout["name"] for rollout in first["rollouts"]}
    assert "-eval-" in evaluated["name"]


def test_a_setting_that_would_spoil_the_rewards_is_refused_by_name(ran):
    names = (
        *("max_completion_length", "max_tool_calling_iterations", "remove_unused_columns"),
        *("mix", "max_turn", "reward_funcs", "tasks", "eval_tasks"),
    )
    for name, message in zip(names, ran["refusals"], strict=True):
        assert message.startswith(name)


def test_every_template_that_takes_tools_renders_the_transformers_form(ran):
    assert len(ran["templates"]) > 100
    # DeepSeek-V3's own templates want arguments as text, so TRL ships mended ones.
    for name in (name for name, faults in ran["templates"].items() if faults):
        assert name.startswith("deepseekv3"), ran["templates"][name]
        assert ran["templates"][f"{name}_training"] == []


def test_tasks_and_transcripts_keep_their_rewards_through_tables(ran):
    played = [[e["task_digest"], e["reward"]] for e in lines(ran.folder / "teacher/episodes.jsonl")]
    for name, grades in ran["tables"].items():
        assert len(grades) == (1 if name.split()[0] in FAMILIES else TASKS), name
        assert all(grade in played for grade in grades), name
