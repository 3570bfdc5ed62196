"""The checker and the certifier against a plain reading of the manual, on small random tasks."""

import ast
import json
import sys
from fractions import Fraction
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings

from slotproof import AgendaTask, MeetingTask, checker
from slotproof._families.workspace.goals import Goal, is_plan
from tests.support import meetings, plain_agenda, plain_meeting
from tests.support.agendas import (
    agenda,
    at,
    busy,
    contested,
    gap,
    meeting,
    person,
    planning_agenda,
    pool,
    random_agenda,
)
from tests.support.certificates import certified
from tests.support.strategies import meeting_tasks
from tests.support.workspace_grading import BO
from tests.support.workspace_plans import block, new, planned

SOURCE = Path(checker.__file__).read_text()


def test_the_checker_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(SOURCE)))
    names = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name.split(".")[0] for name in names} <= sys.stdlib_module_names


@pytest.mark.parametrize("model", [AgendaTask, MeetingTask])
def test_the_checker_reads_every_field_that_is_a_rule(model):
    schema = model.model_json_schema()
    fields = {name for each in [schema, *schema["$defs"].values()] for name in each["properties"]}
    labels = {"seed", "difficulty", "kind", "level", "display_name", "attendee_id"}
    settings = {"score_check_budget", "near_optimal_delta"}
    assert {name for name in fields if f'"{name}"' not in SOURCE} <= labels | settings


def test_the_checker_knows_which_goals_are_plans():
    for kind in Goal.model_fields:
        task = {"family": "workspace", "goals": [{kind: {}}]}
        assert checker.has_optimum(task) == is_plan(Goal.model_construct(**{kind: True}))


@pytest.mark.parametrize("draw_task", [random_agenda, planning_agenda])
def test_an_agenda_has_the_plain_optimum_and_the_plain_scores(draw_task):
    rng, feasible, valid = Random(0), 0, 0
    for task, solution in map(certified, map(draw_task, range(40))):
        proof, best = checker.check_solution(task, solution), plain_agenda.optimum(task)
        assert solution["certified"]
        assert (proof.best_score is None) == (best is None), task["task_id"]
        if best is not None:
            assert proof.best_score - 1e-11 <= best <= proof.bound + 1e-11, task["task_id"]
            feasible += 1
        entries = [list(plain_agenda.entries(task, each)) for each in task["meetings"]]
        for _ in range(12):
            # Starting from the best schedule leaves more of them valid.
            schedule = solution["schedule"][:] or list(map(rng.choice, entries))
            changed = rng.randrange(len(schedule))
            schedule[changed] = rng.choice(entries[changed])
            score, plain = proof.score({"schedule": schedule}), plain_agenda.score(task, schedule)
            assert (score is None) == (plain is None), (task["task_id"], schedule)
            assert float(score or 0) == pytest.approx(plain or 0, abs=1e-11)
            valid += score is not None
    assert 10 < feasible < 38
    assert valid > 50


@settings(max_examples=25, derandomize=True, deadline=None)
@given(meeting_tasks(days=(1, 2, 3)))
def test_a_meeting_has_the_plain_score_in_every_window(data):
    proof = checker.check_solution(*certified(MeetingTask.model_validate(data)))
    scores = plain_meeting.valid_scores(data)
    for day, minute, minutes, room_id in plain_meeting.candidates(data):
        score = proof.score(
            meetings.window_json(f"{minute // 60}:{minute % 60}", day, minutes, room_id)
        )
        plain = scores.get((day, minute, minutes, room_id))
        assert (score is None) == (plain is None)
        assert float(score or 0) == pytest.approx(plain or 0, abs=1e-11)
    mean = sum(scores.values()) / max(len(scores), 1)
    assert float(proof.baseline()) == pytest.approx(mean, abs=1e-11)


def test_scoring_more_answers_takes_no_more_of_the_limit():
    task, solution = certified(contested())
    proof = checker.check_solution(task, solution, most_steps=1_000)
    assert {proof.score(solution) for _ in range(1_000)} == {proof.best_score}


def test_a_score_is_exact():
    proof = checker.check_solution(*certified(contested()))
    assert proof.best_score == (3 + 1 - Fraction(0.4)) / 4


@pytest.mark.parametrize("step", [1e-9, 0.9e-9, 1.1e-9, 0.5e-9])
def test_windows_that_differ_by_the_tolerance_are_certified(step):
    who = meetings.person(preferred_day=3, day_penalty_per_day=step)
    assert certified(meetings.task(who, num_days=4))[1]["certified"]


@pytest.mark.parametrize("weights", [(1e9, 1e-9), (1e-300, 3e-300), (0, 1), (1 / 3, 1e9)])
def test_any_weights_are_certified(weights):
    data = contested().model_dump(mode="json")
    for held, weight in zip(data["meetings"], weights, strict=True):
        held["attendees"][0]["weight"] = weight
    assert certified(AgendaTask.model_validate(data))[1]["certified"]


@pytest.mark.parametrize(("kind", "fields"), [("room", 4), ("person", 5)])
def test_a_room_or_a_person_is_split_where_each_meeting_has_one_start(kind, fields):
    """If the first takes a, the next three must take c, d and a. So too b and the last three."""

    def fixed(choices, start, end):
        wants = {"room_ids": [*choices]} if kind == "room" else {"pools": [pool(*choices)]}
        bounds = {"earliest_start_time": at(f"{start}:00"), "latest_end_time": at(f"{end}:00")}
        name = f"{choices}{start}"
        return meeting(name, f"host {name}", minutes=60 * (end - start), **wants, **bounds)

    held = [fixed("ab", 10, 14), fixed("ac", 10, 11), fixed("cd", 10, 12), fixed("da", 11, 12)]
    held += [fixed("bc", 12, 13), fixed("cd", 12, 14), fixed("db", 13, 14)]
    task = agenda(*held, rooms=[{"room_id": name} for name in "abcd"], end_time=at("14:00"))
    [part] = certified(task)[1]["certificate"]["parts"]
    assert part["bound"] == -1
    assert [len(term) for term in part["nodes"][0]["split"]] == [fields]


@pytest.mark.parametrize(
    "task",
    [
        agenda(meeting("a", "ana"), people=[person("ana", busy=[busy("09:00", "12:00")])]),
        agenda(meeting("a", "ana"), people=[person("ana", max_meetings_per_day=0)]),
        agenda(*(meeting(f"m{n}", pools=[pool("ana", "bo")], minutes=120) for n in range(3))),
        agenda(
            *(meeting(name, name) for name in "abc"),
            gaps=[gap(*pair, ordered=True) for pair in ("ab", "bc", "ca")],
        ),
        agenda(
            *(meeting(name, name) for name in "abc"),
            gaps=[gap(*pair, 30, ordered=True) for pair in ("ab", "bc")],
        ),
    ],
    ids=["no start", "a limit of 0", "a pool", "a cycle", "a chain"],
)
def test_an_infeasible_agenda_is_certified(task):
    assert checker.check_solution(*certified(task)).best_score is None


def test_a_workspace_is_certified_by_the_agenda_of_its_plan():
    task = planned(book=[new("Sync", BO)], events=[block(BO, 9)])
    data, solution = certified(task)
    [held] = solution["certificate"]["agenda"]["meetings"]
    assert held["display_name"] == "Sync"
    assert float(checker.check_solution(data, solution).best_score) == solution["best_score"]
    solution["certificate"] |= {"answer": None}
    with pytest.raises(checker.RejectedError, match="always has an answer"):
        checker.check_solution(data, solution)


def test_the_command_exits_with_0_1_or_2(tmp_path, capsys):
    def run(tasks, solutions):
        for name, lines in (("tasks", tasks), ("solutions", solutions)):
            (tmp_path / name).write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return checker.main([str(tmp_path / "tasks"), str(tmp_path / "solutions")])

    task, solution = certified(contested())
    assert run([{"task": task}], [solution]) == 0
    assert capsys.readouterr().out == "'t': optimum 0.900000000\n"
    assert run([task, task], [solution, solution | {"best_score": 1.0}]) == 1
    assert "REJECTED: best_score should be 0.9" in capsys.readouterr().out
    assert run([task], []) == run([], []) == run([3], [solution]) == 2
    assert run([solution], [task]) == run([task], [{}]) == run([task], [{"solution": 3}]) == 2
    assert "has a line that is not a solution" in capsys.readouterr().err
    assert run([task], [{"task_id": "t", "error": "the oracle failed"}]) == 1
    assert checker.main([str(tmp_path / "absent"), str(tmp_path / "solutions")]) == 2
