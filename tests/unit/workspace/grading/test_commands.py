"""solve, grade, eval, audit and show, on tasks written by hand."""

import json
import re

import grpc
import pytest

from slotproof._wire.tasks import encode_task
from slotproof.v1 import episode_service_pb2, grade_pb2
from tests.support.reference_data import ROOT
from tests.support.rpcs import exchange_env
from tests.support.workspace_grading import ANA, at, delete, task

TASKS = ROOT / "examples/workspace/tasks.json"
DROP = {"cancel_event": {"event_id": "gym"}}


def saved(cli, *tasks):
    return cli.write("tasks.jsonl", *(each.model_dump(mode="json") for each in tasks))


def transcript(task_id, *calls):
    return {"task_id": task_id, "turns": [[{"tool": t, "arguments": a}] for t, a in calls]}


def test_the_manuals_task_is_sound(cli):
    page = (ROOT / "docs/families/workspace.md").read_text()
    (text,) = re.findall(r'^```json\n(\{"family".*?)^```', page, re.M | re.S)
    out = cli("solve", "-", stdin=text).out
    assert 'for "Retro", move it to Tue 5 Jan 2027 15:00 UTC and invite bo@acme.example' in out


def test_the_examples_earn_what_one_would_work_out(cli):
    # In the third, each of two pays 4 points at 09:00, 2 at 11:00 and 3 at 14:00. In the last, the
    # Roadmap moves onto Cy's tentative call for 3 points, and any other plan costs at least 4.
    grades = cli("grade", TASKS, TASKS.with_name("transcripts.jsonl"), "--json").lines
    assert [grade["reward"] for grade in grades] == [1, 0, 0, 1]
    assert grades[2]["metrics"]["submission_valid"] == 1
    assert [each["kind"] for each in grades[1]["violations"]] == [
        "did_not_ask",
        "unrequested_change",
        "unrequested_cancellation",
    ]


def test_a_log_without_its_calls_is_not_graded(cli, client):
    row = {"task_id": "office", "proposal": {"ending": {"answer": {"number": 1}}}}
    played = task({"answer": {"number": 1}})
    (grade,) = cli("grade", saved(cli, played), cli.write("a", row), "--json", status=1).lines
    assert (grade["reward"], "has no transcript" in grade["error"]) == (0, True)

    submission = grade_pb2.Submission(task_id="office")
    submission.proposal.workspace.ending.answer.number = 1
    request = episode_service_pb2.GradeSubmissionsRequest(
        tasks=[grade_pb2.TaskToGrade(task=encode_task(played))], submissions=[submission]
    )
    ((result,),) = (
        response.results for response in exchange_env(client, "GradeSubmissions", iter([request]))
    )
    assert result.error.code == grpc.StatusCode.INVALID_ARGUMENT.value[0]
    assert result.grade.episode.reward == 0


def test_results_are_broken_down_and_paired(cli):
    labelled = [
        task(DROP, task_id=f"{pair}-{how}", pair_id=pair, phrasing=how, kind=kind, chain_length=n)
        for pair, kind, n in (("a", "one", 2), ("b", "one", 10), ("c", "two", 2))
        for how in ("explicit", "natural")
    ][:-1]
    right, idle = (delete("gym"), ("finish", {})), (("finish", {}),)
    calls = right, right, right, idle, right[:1]
    rows = (transcript(each.task_id, *made) for each, made in zip(labelled, calls, strict=True))
    out = cli("grade", saved(cli, *labelled), cli.write("a", *rows), "--summary", "s").out
    breakdown = json.loads((cli.folder / "s").read_text())["breakdown"]

    def success(label):
        return {value: group["success"] for value, group in breakdown[label].items()}

    assert success("phrasing") == pytest.approx({"explicit": 2 / 3, "natural": 0.5})
    assert success("kind") == {"one": 0.75, "two": 0}
    assert list(success("chain_length")) == ["2", "10"]
    assert breakdown["kind"]["one"]["failures"] == {"not_done": 1}
    assert breakdown["kind"]["two"]["failures"] == {"unfinished": 1}
    assert breakdown["chain_length"]["10"]["paired"]["difference"] == 1
    paired = breakdown["paired"]
    assert (paired["pairs"], paired["explicit"], paired["natural"]) == (2, 1, 0.5)
    assert "Over 2 pairs, explicit minus natural success is +0.500" in out


def test_eval_breaks_down_generated_tasks(cli):
    summary = cli("eval", "--family", "workspace", "-n", 4, "--agent", "idle", "--json").json
    assert summary["breakdown"]["paired"]["pairs"] == 2
    assert sum(group["tasks"] for group in summary["breakdown"]["kind"].values()) == 4


def test_the_audit_grades_its_policies(cli):
    search = {"start_time": at(12, "09:00"), "end_time": at(12, "17:00"), "summary": "Plan"}
    costs = {"preferred_hours": {"start": "09:00", "end": "10:00"}, "late_per_hour": 1}
    refuse = {"refuse": {"code": "no_access", "ids": ["board"]}}
    goals = [
        [refuse],
        [DROP, refuse],
        [{"answer": {"number": 4}}],
        [{"answer": {"number": 4}}],
        [{"answer": {"ids": [ANA]}}],
        [{"book_best": search | {"duration_minutes": 60, "costs": costs}}],
        [{"ask": {"candidate_ids": ["gym", "chat"]}}],
        [DROP],
    ]
    common = {"script": {"meant_ids": ["gym"]}, "request": f"Ask {ANA}."}
    tasks = [task(*each, task_id=f"t{n}", **common) for n, each in enumerate(goals)]
    report = cli("audit", saved(cli, *tasks), "--json", "--html", "audit.html").json
    eighths = {"always_refuse": 1, "always_ask": 1, "fixed_answer": 2, "first_fit": 1}
    expected = {"idle": 0, "every_slot": 0} | {name: n / 8 for name, n in eighths.items()}
    for figures in (report["rewards"], report["policies"]):
        assert {name: figures[name] for name in expected} == pytest.approx(expected)
    raised = {name for name, share in report["flags"].items() if share}
    assert raised == {"duplicate", "first_fit_is_optimal", "answer_in_request"}


def test_the_audit_tells_a_score_from_a_reward(cli):
    race = json.loads(TASKS.read_text())[2]
    report = cli("audit", cli.write("t", race), "--json").json
    assert report["rewards"]["first_fit"] == 0 < report["policies"]["first_fit"] < 1


def test_the_audit_finds_that_sandboxes_teach_nothing(cli):
    report = cli("audit", "--family", "workspace", "--set", "sandbox=true", "-n", 1, "--json").json
    assert "teach nothing" in report["verdict"]


def test_the_audit_checks_a_stored_schedule(cli):
    race, solution = json.loads(TASKS.read_text())[2], cli("solve", TASKS, "--json").lines[2]
    worse = solution | {"schedule": [solution["schedule"][0] | {"start_time": at(5, "14:00")}]}
    lines = ({"task": race, "oracle": oracle} for oracle in (solution, worse))
    assert (
        cli("audit", cli.write("t", *lines), "--json").json["flags"]["wrong_stored_answer"] == 0.5
    )


def test_show_hides_the_goals_until_asked(cli):
    hidden, shown = cli("show", TASKS).out, cli("show", TASKS, "--show-oracle").out
    assert '15:00-15:30 "Una / Priya" (repeats): Priya Shah' in hidden
    for secret in ("the user means f70d4", "The least cost is 4 points", '"Interview" is booked'):
        assert (secret in hidden, secret in shown) == (False, True)


def test_solve_names_whom_the_best_plan_takes_from_a_pool(cli):
    assert re.search(r"Coding round with (ana|bo)@acme.example", cli("solve", TASKS).out)


@pytest.mark.parametrize("family", ["workspace", "agenda"])
def test_a_task_of_a_level_is_labelled_with_it_and_with_no_preset(cli, family):
    for command in ("show", "eval"):
        out = cli(command, "--family", family, "--set", "level=1", "-n", 1).out
        assert ("level 1" in out, "medium" in out) == (True, False)


def test_show_prints_the_policy_and_peoples_notes_oldest_first(cli):
    data = task(DROP).model_dump(mode="json")
    notes = [{"date": "2026-09-01", "text": "Two\npoints."}, {"date": "2026-03-02", "text": "One."}]
    data["world"]["policy"] = notes
    data["world"]["people"][1]["notes"] = notes[1:]
    out = cli("show", cli.write("tasks.jsonl", data)).out
    assert "Policy\n  2026-03-02: One.\n  2026-09-01: Two points.\n" in out
    assert "Notes\n  ana, 2026-03-02: One.\n" in out


def test_show_keeps_a_request_from_driving_the_terminal(cli):
    out = cli("show", saved(cli, task(DROP, request="Go\x1b[2J on"))).out
    assert "Go\\x1b[2J on" in out
