"""The folder that -o writes, and going on from it."""

import json
import signal
import sys
from functools import partial

import pytest

from tests.support.chat_endpoint import HANG, by_turn, fails
from tests.support.evaluations import LOOK, SUBMIT, lines, task_number, tasks
from tests.support.in_process import in_process
from tests.support.servers import wait_until

EASY = ("eval", "--difficulty", "easy", "-o", "out", "--json")


def test_the_folder_holds_the_tasks_the_episodes_and_the_summary(tmp_path):
    summary = in_process(*EASY, "-n", 2, "-r", 2, "--max-turns", 5).json
    out = tmp_path / "out"
    assert json.loads((out / "summary.json").read_text()) == summary
    stored = lines(out / "tasks.jsonl")
    assert [line["settings"]["max_turns"] for line in stored] == [5, 5]
    assert sorted((e["task_id"], e["rollout"]) for e in lines(out / "episodes.jsonl")) == sorted(
        (line["task"]["task_id"], rollout) for line in stored for rollout in (0, 1)
    )


def test_a_run_can_be_given_more_tasks_and_rollouts():
    in_process(*EASY, "--agent", "random", "-n", 2)
    grown = in_process(*EASY, "--agent", "random", "-n", 3, "-r", 2).json
    fresh = in_process(*EASY, "--agent", "random", "-n", 3, "-r", 2, "-o", "fresh").json
    assert (grown["resumed"], grown["episodes"]) == (2, 6)
    assert grown["mean"] == pytest.approx(fresh["mean"])


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
@pytest.mark.long
def test_a_stopped_run_repeats_no_finished_episode(evaluate, cli, endpoint, how, status):
    endpoint.script = lambda r: by_turn(LOOK, SUBMIT if task_number(r) < 3 else HANG)(r)
    name, episodes = cli.write("tasks.jsonl", *tasks(6)), cli.folder / "out" / "episodes.jsonl"
    process = cli.start("eval", name, "-m", "scripted", "--base-url", endpoint.url, "-o", "out")
    try:
        wait_until(lambda: len(endpoint.requests) == 12, "each episode is in its second turn")
        wait_until(lambda: episodes.read_text().count("\n") == 3, "three episodes are written")
        assert "in use by another run" in evaluate(endpoint.script, count=6, status=2).err
    finally:
        process.send_signal(how)
        err = process.communicate(timeout=60)[1]
    assert (process.returncode, b"Traceback" in err) == (status, False)

    endpoint.requests.clear()
    run = evaluate(by_turn(LOOK, SUBMIT), count=6)
    assert {task_number(request) for request in endpoint.requests} == {3, 4, 5}
    assert (len(run.episodes), run.summary["resumed"]) == (6, 3)
    assert run.summary["usage"]["prompt_tokens"] == 6 * 2 * 100


@pytest.mark.parametrize(("lost", "replayed"), [(1, 0), (2, 1), (200, 1)])
def test_a_line_that_a_kill_cut_short_is_mended(evaluate, endpoint, lost, replayed):
    def script(request):
        return fails(503) if task_number(request) == 2 else SUBMIT

    folder = evaluate(script, "--max-retries", 0, count=3, status=1).folder
    for path in folder.glob("*.jsonl"):
        path.write_bytes(path.read_bytes()[:-lost])
    endpoint.requests.clear()
    run = evaluate(script, "--max-retries", 0, count=3, status=1)
    assert len(endpoint.requests) == 1 + replayed
    assert sorted(episode["task_id"] for episode in run.episodes) == ["task-0", "task-1"]
    assert (len(run.failures), len(lines(folder / "tasks.jsonl"))) == (2 - replayed, 3)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["-m", "other"], "model"),
        (["--temperature", 1], "sampling"),
        (["--max-turns", 2], "settings"),
    ],
)
def test_a_folder_never_mixes_two_kinds_of_run(evaluate, flags, named):
    before = evaluate(by_turn(SUBMIT)).episodes
    run = evaluate(by_turn(SUBMIT), *flags, status=2)
    assert f"is of a run whose {named} was" in run.err
    assert run.episodes == before


def test_a_mistyped_model_does_not_hold_the_folder(evaluate):
    evaluate(by_turn(fails(404)), "-m", "mistyped", status=2)
    assert evaluate(by_turn(SUBMIT)).summary["episodes"] == 1


@pytest.mark.parametrize("name", ["episodes.jsonl", "tasks.jsonl"])
@pytest.mark.parametrize("line", ["oops", '{"version": 1, "task_id": "a", "rollout": 0}'])
def test_a_damaged_line_is_named_and_left_alone(tmp_path, name, line):
    in_process(*EASY, "-n", 1)
    path = tmp_path / "out" / name
    path.write_text(text := f"{path.read_text()}{line}\n")
    assert f"{name}, line 2: is not as" in in_process(*EASY, "-n", 1, status=2).err
    assert path.read_text() == text


def test_a_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "tasks.jsonl").write_text("mine")
    assert "that no run wrote" in in_process(*EASY, "-o", ".", status=2).err
    assert "name a folder" in in_process(*EASY, "-o", "tasks.jsonl", status=2).err
    assert (tmp_path / "tasks.jsonl").read_text() == "mine"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("text", ["{}", '{"version": 1}', "[1]", "mine", ""])
def test_another_programs_run_file_gives_no_right_to_its_folder(tmp_path, text):
    for name in ("tasks.jsonl", "summary.json"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "run.json").write_text(text)
    before = contents(tmp_path)
    assert "that no run wrote" in in_process(*EASY, "-o", ".", status=2).err
    assert contents(tmp_path) == before


def test_a_run_that_played_nothing_gives_no_right_to_files_put_there_later(evaluate, cli):
    out = evaluate(by_turn(fails(404)), status=2).folder
    cli.write("out/tasks.jsonl", *tasks(3))
    before = contents(out)
    own = in_process("eval", "out/tasks.jsonl", "-n", 1, "-o", "./out/", status=2)
    assert "already used by this command, as an input" in own.err
    assert "another folder" in in_process(*EASY, status=2).err
    assert contents(out) == before

    (out / "tasks.jsonl").write_text("mine")
    assert "line 1: is not as" in evaluate(by_turn(SUBMIT), status=2).err
    assert (out / "tasks.jsonl").read_text() == "mine"
    (out / "summary.json").write_text('{"version": 1}')
    assert "summary.json: is damaged, or is a file" in evaluate(by_turn(SUBMIT), status=2).err


AGENT = {
    "crew/agent.py": "from . import early\ndef play(handle):\n    from crew.late import MOVE\n",
    "crew/early.py": "import json, crew_settings\n",
    "crew/late.py": "MOVE = 1\n",
    "crew_settings.py": "",
    "crew/unused.py": "",
}


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Runs an agent that is spread over several files."""
    (tmp_path / "crew").mkdir()
    for name, text in AGENT.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield partial(in_process, *EASY, "-n", 1, "--agent", "crew.agent:play")
    for name in [name for name in sys.modules if name.startswith("crew")]:
        del sys.modules[name]


def test_a_run_is_not_resumed_with_edited_code(play, tmp_path):
    play()
    *used, unused = AGENT
    for name in used:
        (tmp_path / name).write_text(f"{AGENT[name]}EDITED = True\n")
        module = name.removesuffix(".py").replace("/", ".")
        assert f"agent had other code in {module};" in play(status=2).err
        (tmp_path / name).write_text(AGENT[name])
    (tmp_path / unused).write_text("EDITED = True\n")
    assert play().json["resumed"] == 1


def test_a_run_is_resumed_with_a_longer_log_but_not_with_an_edited_prompt(play, tmp_path):
    agent, prompt, log = (tmp_path / f"crew/{n}" for n in ("agent.py", "texts/a.txt", "calls.log"))
    prompt.parent.mkdir()
    prompt.write_text("Be brief.")
    log.write_text("Log: ")
    agent.write_text(
        "from pathlib import Path\n"
        "HERE = Path(__file__).parent\n"
        "def play(handle):\n"
        "    with open(HERE / 'calls.log', 'a') as log:\n"
        "        log.write((HERE / 'texts' / 'a.txt').read_text())\n"
    )
    play()
    assert play("-n", 2).json["resumed"] == 1
    assert log.read_text() == "Log: Be brief.Be brief."
    prompt.write_text("Be thorough.")
    assert "agent had other data in crew/texts/a.txt;" in play(status=2).err


def test_a_run_that_recorded_no_code_is_resumed_and_records_it(play, tmp_path):
    play()
    path = tmp_path / "out/run.json"
    recorded = json.loads(path.read_text())
    path.write_text(json.dumps({k: v for k, v in recorded.items() if k != "agent_code"}))
    assert play().json["resumed"] == 1
    assert json.loads(path.read_text()) == recorded


def test_an_agents_files_are_inputs(play, tmp_path):
    assert "as an input" in play("--chat", "crew/late.py", status=2).err
    assert (tmp_path / "crew/late.py").read_text() == AGENT["crew/late.py"]
