import json

import psutil
import pydantic
import pytest

from slotproof import Client
from slotproof_cli.main import _interrupts_unwrapped
from tests.support.meetings import person, sloped, sloped_json, task_json, window_json


def test_bare_eval_plays_the_planner_on_twenty_medium_tasks(standalone_cli):
    result = standalone_cli("eval")
    assert "planner played 20 episodes on 20 medium meeting tasks" in result.out
    assert ["submission_optimal", "1.000"] in [line.split()[:2] for line in result.out.splitlines()]
    assert result.err == ""
    assert not list(standalone_cli.folder.iterdir())


def test_solve_prints_what_generate_stored(cli_process):
    cli_process(
        "generate", "-n", 5, "--difficulty", "hard", "--max-turns", "auto", "-o", "tasks.jsonl"
    )
    text = (cli_process.folder / "tasks.jsonl").read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert cli_process("solve", "-", "--json", stdin=text).lines == [
        line["oracle"] for line in lines
    ]
    assert (lines[0]["version"], lines[0]["task"]["version"]) == (1, 1)
    assert (lines[0]["settings"]["max_turns"], lines[0]["settings"]["score_check_budget"]) == (
        64,
        4,
    )


def test_a_flag_beats_the_same_setting_in_json(cli_process):
    given = {
        "difficulty": "hard",
        "seed": 1,
        "num_eval": 2,
        "generator_overrides": {"score_check_budget": 3},
    }
    lines = cli_process("generate", "-a", json.dumps(given), "--seed", 5, "--split", "eval").lines
    same = "--difficulty", "hard", "--seed", 5, "--split", "eval", "--set", "score_check_budget=3"
    assert lines == cli_process("generate", *same, "-n", 2).lines


def test_solve_explains_an_infeasible_task_and_keeps_escape_codes_off_the_terminal(cli_process):
    blocked = task_json(person(display_name="\x1b[2J", busy_blocks=[[0, 48]]), task_id="a\nb")
    out = cli_process("solve", cli_process.write("tasks.jsonl", sloped_json(), blocked)).out
    assert "0.800000  Day 0 (Mon Jan 05) 11:00-12:00 UTC in room_1" in out
    assert "\\x1b[2J (attendee_1) is required and is busy" in out
    assert len(out.splitlines()) == 4


def test_a_bad_task_stops_solve_before_any_work(cli_process):
    result = cli_process(
        "solve", cli_process.write("tasks.jsonl", task_json(), task_json(num_days=0)), status=2
    )
    assert result.out == ""
    assert result.err == "slotproof: tasks.jsonl, line 2: num_days: must be at least 1, not 0\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "nowhere.jsonl"], "nowhere.jsonl: cannot be read"),
        (["solve", "-", "--time-limit", "nan"], "must be a number of seconds"),
        (["generate", "-n", "0"], "must be a whole number from 1"),
        (["generate", "--seed", str(2**63)], "seed: must be"),
        (["generate", "--set", "min_best_score"], "is not KEY=VALUE"),
        (["generate", "--set", "attendee_count_range=3,5"], "is not JSON"),
        (["generate", "--set", "kinds=absence,plan_week"], """or '["a","b"]'"""),
        (["generate", "--set", "min_best=0.9"], 'did you mean "min_best_score"'),
        (["generate", "--set", "min_best_score=1"], "min_best_score rejected"),
        (["generate", "-a", '{"max_turn": 3}'], 'did you mean "max_turns"'),
        (["generate", "-a", "[]"], "must be a JSON object"),
        (["generate", "-o", "no/such/folder.jsonl"], "cannot be written"),
        (["eval", "tasks.jsonl", "--seed", "3"], "applies only to generated tasks"),
        (["serve", "oracle", "--listen", "50051"], "is not HOST:PORT"),
        (["serve", "oracle", "--store", "x.db"], "does not apply"),
        (["serve", "env", "--store", "mysql://x"], "is not the URL of a store"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
@pytest.mark.long
def test_bad_usage_says_how_to_mend_it(cli_process, arguments, message):
    assert message in cli_process(*arguments, status=2).err


@pytest.mark.parametrize(
    "command", [("grade", "tasks.jsonl", "answers.jsonl", "-o"), ("audit", "tasks.jsonl", "--html")]
)
def test_a_reader_that_leaves_early_costs_no_file(cli_process, command):
    cli_process.write("tasks.jsonl", sloped_json(task_id="a"))
    cli_process.write("answers.jsonl", {"task_id": "a", "proposal": window_json("10:00")})
    with cli_process.start(*command, "kept", variables={"PYTHONUNBUFFERED": "1"}) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert (cli_process.folder / "kept").stat().st_size


def test_serve_runs_both_services_and_stops_them_on_sigterm(standalone_cli):
    with standalone_cli.start(
        "serve", "--listen", "127.0.0.1:0", "--oracle", "127.0.0.1:0"
    ) as process:
        addresses = dict(process.stdout.readline().decode().split() for _ in range(2))
        with Client(**addresses) as client:
            assert client.join(client.create_episode(sloped()).token).remaining_turns == 10
        taken = standalone_cli("serve", "oracle", "--listen", addresses["oracle"], status=2)
        assert "may be in use" in taken.err
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        _, logs = process.communicate()
    assert process.returncode == 0
    assert not [child for child in children if child.is_running()]
    events = [(line["service"], line["event"]) for line in map(json.loads, logs.splitlines())]
    assert [service for service, event in events if event == "stopped"] == ["env", "oracle"]
    assert (standalone_cli.folder / "slotproof.db").exists()


def test_a_wrong_token_is_named(cli_process):
    result = cli_process("generate", "-n", 1, variables={"SLOTPROOF_TOKEN": "wrong"}, status=2)
    assert "set SLOTPROOF_TOKEN" in result.err


def test_an_interrupt_inside_a_serialiser_is_still_an_interrupt():
    class Interrupted(pydantic.BaseModel):
        @pydantic.model_serializer
        def _write(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), _interrupts_unwrapped():
        Interrupted().model_dump_json()


def test_it_starts_its_own_oracle_and_ends_with_a_verdict(standalone_cli):
    text = standalone_cli("audit", "-n", 40).out
    assert text.startswith("40 medium meeting tasks (train split, seed 7)")
    assert "barely tell skill" in text.partition("\nVerdict\n")[2]
