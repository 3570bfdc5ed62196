from datetime import UTC, datetime, timedelta

import pytest

from slotproof import SlotproofError, verify
from slotproof.v1.episode_service_pb2 import CreateExamRequest
from tests.support.meetings import sloped_json, submit
from tests.support.rpcs import call_env

WORKSPACE = {"family": "workspace", "difficulty": "easy"}


def identities(records):
    return [(each["task_id"], each["task_digest"], each["settings"]) for each in records]


def listed(client, *exams):
    by_id = {each.exam_id: each for each in client.list_exams()}
    return [by_id[exam.exam_id] for exam in exams]


@pytest.mark.long
def test_a_second_entrant_sits_the_same_tasks_and_is_compared_with_the_first(cli, client):
    tasks = cli.write("tasks.jsonl", *(sloped_json(task_id=f"shared-{n}") for n in (1, 2)))
    flags = ("--reward-mode", "ratio", "--max-turns", 3, "--label", "=Åcme 日本", "--json")
    first = cli("exam", "open", tasks, *flags).lines
    client.join(first[0]["token"]).turn([submit("10:00")])
    second = cli("exam", "reopen", cli.write("a.jsonl", *first), "--label", "B", "--json").lines
    third = cli("exam", "reopen", second[0]["exam_id"], "--json").lines
    ids = [seats[0]["exam_id"] for seats in (first, second, third)]
    agent = client.join(second[0]["token"])
    assert (agent.remaining_turns, agent.done) == (3, False)
    agent.turn([submit("11:00")])

    a, b = (cli("exam", "results", each, "--close", "--json") for each in ids[:2])
    assert identities(a.lines) == identities(b.lines)
    assert [each["reward"] for each in a.lines + b.lines] == pytest.approx([0.75, 0, 1, 0])
    assert [each["label"] for each in a.lines + b.lines] == ["=Åcme 日本"] * 2 + ["B"] * 2
    (((call,),), ()) = (each["calls"] for each in b.lines)
    assert call["tool"] == "submit_window"
    assert "11:00" in call["arguments"]
    assert "3 episodes outside this exam still open" in a.err

    exams = [each for each in cli("exam", "list", "--json").lines if each["exam_id"] in ids]
    assert [(e["label"], e["episodes"], e["open_episodes"], e["first_exam_id"]) for e in exams] == [
        ("=Åcme 日本", 2, 0, None),
        ("B", 2, 0, ids[0]),
        (None, 2, 2, ids[0]),
    ]
    assert f"tasks of {ids[0]}" in cli("exam", "list").out
    comparison = cli("compare", ids[1], ids[0], "--json").json
    assert (comparison["a"]["name"], comparison["difference"]) == ("B", pytest.approx(0.125))
    cli("exam", "results", ids[2], "--close")


@pytest.mark.long
def test_a_shifted_exam_is_reopened_unchanged_and_guards_its_certificates(client):
    first = client.open_exam(WORKSPACE, count=2, label="A", shift_to="now")
    assert abs(datetime.now(UTC) - first.shifted_to) < timedelta(hours=1)
    before = client.join(first.seats[0].token)
    prompt = before.prompt
    assert before.call("finish")["ok"]
    second = client.reopen_exam(first, label="B")
    assert client.join(second.seats[0].token).prompt == prompt
    assert second.shifted_to == first.shifted_to

    with pytest.raises(SlotproofError, match="answers of 2 open episodes"):
        client.exam_results(first, close=True, certificate=True)
    assert [each.disclosed for each in listed(client, first, second)] == [False, False]
    later = client.exam_results(second, close=True)
    results = client.exam_results(first, certificate=True)
    assert identities(results.records) == identities(later.records)
    for record in results.records:
        assert datetime.fromisoformat(record["task"]["world"]["now"]) == first.shifted_to
        assert verify(record["task"], record["solution"], [record]).holds
    evaluated = client.evaluate("idle", [each["task"] for each in results.records])
    assert [each["labels"] for each in evaluated.records] == [e["labels"] for e in later.records]
    assert results.summary["breakdown"].keys() == evaluated.summary["breakdown"].keys()
    assert results.summary["breakdown"]["phrasing"].keys() == {"explicit", "natural"}

    assert [each.disclosed for each in listed(client, first, second)] == [True, True]
    with pytest.raises(SlotproofError, match="no longer secret"):
        client.reopen_exam(second)
    assert len(client.reopen_exam(second, allow_disclosed=True).seats) == 2


def test_a_repeated_reopening_gives_one_exam(client):
    first = client.open_exam(count=1)
    request = CreateExamRequest(request_id=first.exam_id, reopen_exam_id=first.exam_id)
    assert len({call_env(client, "CreateExam", request).exam_id for _ in range(2)}) == 1
    with pytest.raises(SlotproofError, match="give only a label"):
        call_env(client, "CreateExam", CreateExamRequest(reopen_exam_id=first.exam_id, count=1))


def test_an_exam_that_was_only_partly_opened_is_not_reopened(client, shared_servers):
    exam = client.open_exam(count=1)
    shared_servers.store.run(f"UPDATE exam_details SET size = 3 WHERE exam_id = '{exam.exam_id}'")
    assert listed(client, exam)[0].partial
    with pytest.raises(SlotproofError, match="only 1 of its 3 tasks"):
        client.reopen_exam(exam)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["open", "--shift-to", "now"], "use the family workspace"),
        (["open", "tasks.jsonl", "--shift-to", "now"], "finished tasks cannot be shifted"),
        (["open", "--shift-to", "2027-03-01T09:00"], "has no UTC offset"),
        (["open", "--family", "workspace", "--shift-to", "1999-03-01T09:00Z"], "from 2020 to 2100"),
        (["open", "--label", "a\x1b[2J"], "printable characters"),
        (["reopen", "exam-0"], "there is no exam"),
        (["reopen", ""], "is empty"),
    ],
)
def test_bad_usage(cli, arguments, message):
    cli.write("tasks.jsonl", sloped_json())
    assert message in cli("exam", *arguments, status=2).err
