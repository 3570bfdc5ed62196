"""The clients' methods give what the commands give."""

import asyncio
import json
import sys

import pytest

from slotproof import AsyncClient, SlotproofError
from slotproof_eval import ModelAgent
from tests.support.chat_endpoint import by_turn
from tests.support.evaluations import BEST, BEST_REWARD, SUBMIT, lines, tasks
from tests.support.meetings import window_json


def best(agent):
    agent.call("submit_window", **BEST)


def test_evaluate_gives_the_commands_summary_and_resumes_its_folder(cli, client, tmp_path):
    printed = cli("eval", "--difficulty", "easy", "-n", 2, "-r", 2, "-o", "run", "--json").json
    fresh = client.evaluate(tasks={"difficulty": "easy"}, count=2, rollouts=2)
    assert fresh.summary["mean"] == pytest.approx(printed["mean"])
    ids = [each["task"]["task_id"] for each in lines(tmp_path / "run/tasks.jsonl")]
    order = [(task_id, rollout) for task_id in ids for rollout in (0, 1)]
    assert [(each["task_id"], each["rollout"]) for each in fresh.records] == order
    resumed = client.evaluate(None, {"difficulty": "easy"}, count=2, output=tmp_path / "run")
    assert resumed.summary["resumed"] == 2
    assert client.compare(fresh, tmp_path / "run")["ties"] == 2


def test_a_function_is_evaluated_graded_again_and_compared(client, tmp_path):
    played = client.evaluate(best, tasks(2), output=tmp_path / "run")
    assert [each["reward"] for each in played.records] == pytest.approx([BEST_REWARD] * 2)
    graded = client.grade(tasks(2), played.records[:1])
    assert graded.summary["unanswered_task_ids"] == ["task-1"]
    assert client.compare(played, graded)["difference"] == pytest.approx(BEST_REWARD / 2)
    with pytest.raises(SlotproofError, match="at the top of a file"):
        client.evaluate(lambda agent: None, tasks(2), output=tmp_path / "other")


def test_one_model_plays_run_after_run_even_inside_a_running_loop(client, endpoint):
    endpoint.script = by_turn(SUBMIT)
    model = ModelAgent("scripted", base_url=endpoint.url, api_key="none")

    async def as_in_a_notebook():
        return client.evaluate(model, tasks(1))

    for results in (client.evaluate(model, tasks(1)), asyncio.run(as_in_a_notebook())):
        assert results.summary["mean"]["reward"] == pytest.approx(BEST_REWARD)


def test_grade_and_audit_give_the_commands_json(cli, client, tmp_path):
    rows = [{"task_id": "task-0", "proposal": window_json("10:00")}, {"task_id": "unknown"}]
    files = cli.write("tasks.jsonl", *tasks(2)), cli.write("rows.jsonl", *rows)
    printed = cli("grade", *files, "--json", "--summary", "summary.json", status=1).lines
    graded = client.grade(tasks(2), rows)
    assert graded.records == printed
    assert graded.summary == json.loads((tmp_path / "summary.json").read_text())
    assert client.audit(tmp_path / "tasks.jsonl") == cli("audit", files[0], "--json").json
    assert client.audit(count=2) == cli("audit", "-n", 2, "--json").json


def test_the_asyncio_client_has_the_same_methods(shared_servers):
    async def run():
        async with AsyncClient(**shared_servers.connection) as client:
            exam = await client.open_exam(tasks(1), label="absent")
            absent = await client.exam_results(exam, close=True)
            return await client.compare(await client.evaluate(best, tasks(1)), absent)

    comparison = asyncio.run(run())
    assert (comparison["b"]["name"], comparison["wins"]) == ("absent", 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda client: client.evaluate(3), "agent: must be a name"),
        (lambda client: client.evaluate(rollouts=0), "rollouts: "),
        (lambda client: client.evaluate(tasks=[]), "tasks: is empty"),
        (lambda client: client.audit([{"task": {"family": "x"}}]), r"tasks\[0\]"),
        (lambda client: client.grade(tasks(1), ["text"]), r"submissions\[0\]"),
        (lambda client: client.open_exam({"seed": 1}), "secret seed"),
    ],
)
def test_a_bad_argument_is_named(client, call, message):
    with pytest.raises(SlotproofError, match=message):
        call(client)


def test_the_light_install_says_what_to_install(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "slotproof_eval", None)
    with pytest.raises(SlotproofError, match="pip install \\."):
        client.evaluate()
    assert client.open_exam(count=1).exam_id in {each.exam_id for each in client.list_exams()}
