"""`slotproof verify`, `slotproof.verify` and VerifySolution, on what the other commands write."""

import json
from functools import partial

import pytest

import slotproof
from slotproof import SlotproofError, checker, verify
from slotproof._client import requests
from slotproof._client.blocking import oracle_connection
from slotproof._wire.tasks import encode_proposal
from slotproof.v1 import episode_pb2, task_pb2
from slotproof.v1 import oracle_service_pb2 as pb
from tests.support import meetings
from tests.support.agendas import agenda, at, beyond_greedy, contested, meeting
from tests.support.certificates import certified
from tests.support.meetings import sloped, sloped_json, submit, window, window_json

MODES = ("utility", "ratio", "gain", "optimal")
TOO_FULL = agenda(
    meeting("a", "ana", minutes=120), meeting("b", "ana", minutes=120), task_id="full"
)


def schedule(**starts):
    return {"schedule": [{"meeting_id": m, "start_time": at(t)} for m, t in starts.items()]}


# Each answer with its reward in each of MODES. The meeting's baseline is 0.65 and its optimum 0.8.
# The agenda's are 2.2 / 3 and 2.8 / 3.
ANSWERS = [
    ("by-hand", window_json("11:00"), (0.8, 1, 1, 1)),
    ("by-hand", window_json("10:30"), (0.7, 7 / 8, 1 / 3, 0)),
    ("by-hand", window_json("09:30"), (0.5, 5 / 8, 0, 0)),
    ("by-hand", window_json("09:00"), (0, 0, 0, 0)),
    ("t", schedule(short="13:00", long="14:00", apart="15:00"), (2.8 / 3, 1, 1, 1)),
    ("t", schedule(short="13:00", long="14:00", apart="13:00"), (2.4 / 3, 6 / 7, 1 / 3, 0)),
    ("t", schedule(short="15:00", long="13:00", apart="15:00"), (2.2 / 3, 11 / 14, 0, 0)),
    ("t", schedule(short="14:00", long="14:00", apart="15:00"), (0, 0, 0, 0)),
    ("t", {"infeasible": True}, (0, 0, 0, 0)),
    ("full", {"infeasible": True}, (1, 1, 1, 1)),
    ("full", schedule(a="09:00", b="10:00"), (0, 0, 0, 0)),
]
SHAPED = [1, 263 / 480, 11 / 32, 0, 1, 229 / 420, 103 / 280, 0, 0, 1, 0]


@pytest.fixture
def solutions(cli):
    """Writes tasks.jsonl and solutions.jsonl."""
    tasks = (sloped(), beyond_greedy(), TOO_FULL)
    cli.write("tasks.jsonl", *(task.model_dump(mode="json") for task in tasks))
    lines = cli("solve", "tasks.jsonl", "--certificate", "--json").lines
    cli.write("solutions.jsonl", *lines)
    return lines


def graded(cli, mode):
    rows = ({"task_id": task_id, "proposal": answer} for task_id, answer, _ in ANSWERS)
    name = cli.write("answers.jsonl", *rows)
    return cli("grade", "tasks.jsonl", name, "--reward-mode", mode, "--json").lines


def findings(cli, *arguments, status=0):
    return cli("verify", *arguments, "--json", status=status).lines


def on_grades(cli, grades, status):
    name = cli.write("grades.jsonl", *grades)
    found = findings(cli, "tasks.jsonl", "solutions.jsonl", "--grades", name, status=status)
    return [each for each in found if each["kind"] == "grade"]


def test_solutions_hold_in_any_order_and_any_form_of_task_file(cli, solutions):
    assert [(line["version"], line["certified"]) for line in solutions] == [(1, True)] * 3
    tasks = [json.loads(line) for line in (cli.folder / "tasks.jsonl").read_text().splitlines()]
    rows = [{"info": {"calendar_task": json.dumps(task)}} for task in tasks]
    out = cli("verify", "-", cli.write("s", *solutions[::-1]), stdin=json.dumps(rows, indent=1)).out
    assert out.splitlines() == [
        's, line 3: the solution of "by-hand" holds: the optimum is 0.800000000',
        's, line 2: the solution of "t" holds: the optimum is 0.933333333',
        's, line 1: the solution of "full" holds: no answer is valid',
        "3 solutions: 3 held, 0 failed, 0 unchecked.",
    ]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"best_score": 0.9}, "best_score should be"),
        ({"status": "INFEASIBLE"}, "should be OPTIMAL"),
        ({"certificate": None}, "solve it with --certificate"),
        ({"certificate": None, "certified": False}, "could not certify"),
        ({"certificate": [1]}, "malformed"),
        ({"error": "out of memory"}, "was not solved"),
        ({"baseline_score": 0.95}, "baseline_score must be"),
        ({"best_bound": 1, "tzdata_version": "2020a"}, 'solved with tzdata "2020a", and checked'),
        ({"task_digest": "0" * 64}, "no task has"),
    ],
)
def test_a_line_that_does_not_hold_is_named_with_its_reason(cli, solutions, changes, reason):
    solutions[1] |= changes
    found = findings(cli, "tasks.jsonl", cli.write("s", *solutions), status=1)
    (failed,) = (each for each in found if (each["file"], each["result"]) == ("s", "fails"))
    assert (failed["line"], failed["task_id"]) == (2, "t")
    assert reason in failed["reason"]


def test_a_task_with_no_line_fails_and_so_does_a_second_line_that_is_false(cli, solutions):
    name = cli.write("s", solutions[0], solutions[0] | {"best_bound": 1}, solutions[2])
    found = findings(cli, "tasks.jsonl", name, status=1)
    assert [(each["file"], each["line"], each["result"]) for each in found] == [
        ("s", 1, "holds"),
        ("s", 2, "fails"),
        ("tasks.jsonl", 2, "fails"),
        ("s", 3, "holds"),
    ]


def test_tasks_that_share_an_id_are_told_apart(cli):
    name = cli.write("tasks.jsonl", sloped_json(), meetings.task_json(), sloped_json())
    lines = cli("solve", name, "--certificate", "--json").out
    assert "3 solutions: 3 held" in cli("verify", name, "-", stdin=lines).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "s: holds no solution"),
        ('{"task_id": "t", "status": "OPTIMAL"}\n{"task_id": \n', "s, line 2: is not JSON"),
        ('{"task_id": "t", "status": 1, "status": 2}', "appears twice"),
        (json.dumps(sloped_json()), "s, line 1: is not a solution"),
        ('{"version": 2, "task_id": "t", "status": "OPTIMAL"}', "upgrade it"),
        ('{"task_id": ["t"], "status": "OPTIMAL"}', "task_id: must be text"),
    ],
)
def test_bad_input_is_refused_before_any_finding(cli, text, message):
    (cli.folder / "s").write_text(text)
    result = cli("verify", cli.write("tasks.jsonl", sloped_json()), "s", status=2)
    assert message in result.err
    assert not result.out


def test_bad_usage(cli):
    name = cli.write("tasks.jsonl", sloped_json())
    assert "give SOLUTIONS" in cli("verify", name, status=2).err
    assert "standard input" in cli("verify", "-", "-", status=2).err
    assert "add --json" in cli("solve", name, "--certificate", status=2).err


@pytest.mark.parametrize("mode", [*MODES, "shaped"])
def test_each_reward_is_confirmed_and_no_other_passes(cli, solutions, mode):
    grades = graded(cli, mode)
    wanted = SHAPED if mode == "shaped" else [each[MODES.index(mode)] for _, _, each in ANSWERS]
    assert [grade["reward"] for grade in grades] == pytest.approx(wanted)
    found = on_grades(cli, grades, 0)
    assert [each["result"] for each in found] == ["holds"] * len(ANSWERS)
    on_trust = [each["line"] for each in found if "not proved" in each["reason"]]
    assert on_trust == ([6, 7] if mode in ("gain", "shaped") else [])

    forged = [
        grade | {"reward": reward}
        for grade in grades
        for reward in (grade["reward"] + 1e-6, grade["reward"] - 1e-6, 0.55, None, "1", True)
    ]
    assert {each["result"] for each in on_grades(cli, forged, 1)} == {"fails"}


def test_a_grade_must_hold_its_answer_unless_none_was_given(cli, solutions):
    best = graded(cli, "ratio")[0]
    without = {name: value for name, value in best.items() if name != "proposal"}
    grades = [
        without,
        without | {"end_reason": "abandoned"},
        without | {"end_reason": "abandoned", "reward": 0.0},
        without | {"end_reason": "service_failure", "reward": None},
        best | {"proposal": window_json("11:10")},
        best | {"task_digest": solutions[1]["task_digest"]},
        {"task_id": None, "error": "line 1: is not JSON"},
    ]
    found = on_grades(cli, grades, 1)
    results = ["fails", "fails", "holds", "unchecked", "fails", "fails", "unchecked"]
    assert [each["result"] for each in sorted(found, key=lambda each: each["line"])] == results
    assert "grade the answer again" in found[0]["reason"]


def test_no_reward_holds_on_a_solution_that_does_not(cli, solutions):
    grades = graded(cli, "ratio")[:1]
    cli.write("solutions.jsonl", solutions[0] | {"best_score": 0.9}, *solutions[1:])
    assert on_grades(cli, grades, 1)[0]["reason"] == "its task has no solution that holds"


def test_a_live_episode_holds_the_answer_that_ended_it(client):
    for task, calls, reward in (
        (sloped(), [meetings.check("11:00"), submit("10:00"), submit("11:00")], 0.6),
        (TOO_FULL, [{"tool": "declare_infeasible"}], 1),
        (contested(), [{"tool": "submit_schedule", "arguments": {"schedule": []}}], 0),
    ):
        opened = client.create_episode(task)
        client.join(opened.token).turn(calls)
        episode = client.get_episode(opened.episode_id)
        solution = client.solve(task, certificate=True)
        assert episode.reward == pytest.approx(reward)
        assert verify(task, solution, [episode]).grades[0].result == "holds"
        assert not verify(task, solution, [episode.model_copy(update={"reward": 0.8})]).holds


def test_a_workspaces_plan_is_compiled_again(client):
    settings = slotproof.GeneratorSettings(family="workspace", overrides={"level": 1})
    (generated,) = client.generate(settings)
    task, solution = certified(generated.task)
    grade = {"task_digest": solution["task_digest"], "reward": 1.0}
    found = verify(task, solution, [grade])
    assert (found.solution.result, found.grades[0].result) == ("holds", "unchecked")

    # This certificate is true of its own agenda, so the checker alone accepts it.
    other, forged = certified(contested(task_id=task["task_id"]))
    forged["certificate"]["agenda"], forged["task_digest"] = other, solution["task_digest"]
    assert checker.check_solution(task, forged)
    assert "compiles to" in verify(task, forged).solution.reason
    assert not verify(task, forged).holds


def test_a_workspace_with_no_plan_is_not_called_confirmed(client):
    (generated,) = client.generate(slotproof.GeneratorSettings(family="workspace"))
    assert verify(generated.task, generated.solution).solution.result == "unchecked"


def test_the_oracle_verifies_for_other_languages(client):
    oracle, asked = oracle_connection(client), requests.solve(sloped(), None, certificate=True)
    solution = oracle.call(oracle.stub.SolveTask, asked).solution
    request = pb.VerifySolutionRequest(task=asked.task, solution=solution)
    for reward in (0.75, 0.8):
        request.episodes.add(
            task_digest=solution.task_digest,
            settings=episode_pb2.EpisodeSettings(reward_mode=task_pb2.REWARD_MODE_RATIO),
            outcome=episode_pb2.OUTCOME_FINISHED,
            reward=reward,
            proposal=encode_proposal(window("10:00")),
        )
    response = oracle.call(oracle.stub.VerifySolution, request)
    results = [each.result for each in (response.solution, *response.grades)]
    assert results == [pb.FINDING_RESULT_HOLDS, pb.FINDING_RESULT_HOLDS, pb.FINDING_RESULT_FAILS]
    for text in ("{", "[1]", "[" * 100_000):
        request.solution.certificate_json = text
        with pytest.raises(SlotproofError, match="solution: is malformed"):
            oracle.call(oracle.stub.VerifySolution, request)


def test_any_number_of_grades_fit_in_the_checkers_limit_of_work(monkeypatch):
    limited = partial(checker.check_solution, most_steps=1_000)
    monkeypatch.setattr("slotproof._verification.check_solution", limited)
    task, solution = certified(beyond_greedy())
    grade = {
        "task_digest": solution["task_digest"],
        "reward": 1,
        "settings": {"reward_mode": "optimal"},
        "proposal": {"schedule": solution["schedule"]},
    }
    assert verify(task, solution, [grade] * 300).holds
