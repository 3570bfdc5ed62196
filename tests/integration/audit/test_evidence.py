"""Audits of mixed tasks, with sizes and rows, and the Python client's audit."""

import json
import shlex

import pytest

from slotproof import SlotproofError, read_tasks
from tests.support.docs import blocks, shell
from tests.support.meetings import sloped_json, window_json

FAMILIES = ("meeting", "agenda", "workspace")
MIX = ("--mix", "meeting:easy=2,agenda:easy,workspace:easy", "-n", 4)


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def test_a_mixed_file_has_the_section_that_each_family_would_have_alone(cli):
    lines = cli("generate", *MIX).lines
    mixed = cli.write("mixed.jsonl", *lines)
    flags = ("--json", "--per-task", "--size-sample", 0)
    sections = {each["family"]: each for each in cli("audit", mixed, *flags).lines}
    generated = {each["family"]: each for each in cli("audit", *MIX, *flags).lines}
    assert sections.keys() == generated.keys() == set(FAMILIES)
    for family, section in sections.items():
        own = {n: line for n, line in enumerate(lines) if line["task"]["family"] == family}
        alone = cli("audit", cli.write("alone.jsonl", *own.values()), *flags).json
        assert section["name"] == f"mixed.jsonl ({family})"
        assert section["rewards"] == alone["rewards"] == generated[family]["rewards"]
        for report in (section, generated[family]):
            rows = [(row["position"], row["task_id"]) for row in report["per_task"]]
            assert rows == [(n, line["task"]["task_id"]) for n, line in own.items()]

    gate = ("--fail-if", "rewards.idle>=0", "--size-sample", 1)
    result = cli("audit", mixed, "--html", "a.html", "--per-task", *gate, status=1)
    assert result.err.count("rewards.idle is") == 1
    page = (cli.folder / "a.html").read_text()
    for text, verdict in ((result.out, "\nVerdict\n"), (page, "<h2>Verdict</h2>")):
        assert text.count(verdict) == text.count("A teacher played 1 task") == 3
        assert all(line["task"]["task_id"] in text for line in lines)


def test_reward_modes_get_a_section_each(cli):
    lines = [{"task": sloped_json(), "settings": {"reward_mode": m}} for m in ("ratio", "optimal")]
    ratio, optimal = cli("audit", cli.write("t.jsonl", *lines), "--json").lines
    assert optimal["name"] == "t.jsonl (meeting, optimal)"
    assert [each["rewards"]["random_valid"] for each in (ratio, optimal)] == [0.8125, 0.25]


def test_rows_add_up_to_the_report_and_change_nothing_else(cli):
    lines = cli("generate", "-n", 5).lines
    tasks = cli.write("tasks.jsonl", *lines, lines[1])
    report = cli("audit", tasks, "--json", "--per-task").json
    rows = report.pop("per_task")
    assert report == cli("audit", tasks, "--json").json
    assert ["duplicate" in row["flags"] for row in rows] == [False] * 5 + [True]
    assert "fixed_time" not in rows[0]["policies"]
    for name in rows[0]["policies"]:
        shares = [row["policies"][name] for row in rows if name in row["policies"]]
        assert sum(shares) / len(shares) == pytest.approx(report["policies"][name])
    assert sum(row["episode_size"] is not None for row in rows) == 4


def test_the_size_is_that_of_the_teachers_conversation(cli):
    tasks = cli.write("tasks.jsonl", sloped_json())
    cli("eval", tasks, "--chat", "chat.jsonl", "-o", "run")
    chat = json.loads((cli.folder / "chat.jsonl").read_text())
    episode = json.loads((cli.folder / "run/episodes.jsonl").read_text())
    gate = ("--fail-if", "episode_size.total.max>1000")
    size = cli("audit", tasks, "--json", *gate, status=1).json["episode_size"]
    assert size["prompt"]["max"] == len(chat["messages"][0]["content"])
    assert size["tools"]["max"] == len(compact(chat["tools"]))
    assert size["replies"]["max"] == sum(len(compact(r)) for t in episode["replies"] for r in t)
    parts = ("prompt", "tools", "calls", "replies")
    assert size["total"]["mean"] == sum(size[part]["mean"] for part in parts)


def test_an_episode_that_the_teacher_cannot_finish_has_no_total(cli):
    tasks = cli.write("tasks.jsonl", sloped_json())
    size = cli("audit", tasks, "--json", "--max-turns", 1).json["episode_size"]
    assert (size["sampled"], size["completed"], size["total"]["max"]) == (1, 0, None)
    assert size["prompt"]["max"] > 0


def test_a_task_on_which_no_episode_opens_is_still_audited(cli):
    me = "me@acme.example"
    world = {
        "now": "2027-02-15T09:00:00Z",
        "user": me,
        "people": [{"email": me, "name": "Me"}],
        "calendars": [{"calendar_id": "launch", "summary": "Launch", "owner": me}],
    }
    goals = [{"delete_calendar": {"calendar_id": "launch"}}]
    task = {"family": "workspace", "task_id": "t", "request": "Go.", "goals": goals, "world": world}
    result = cli("audit", cli.write("tasks.jsonl", task), "--json", "--tool-set", "core")
    assert (result.json["tasks"], result.json["episode_size"]["sampled"]) == (1, 0)
    assert "No episode opens on 1 sampled task" in result.err


def late(agent):
    agent.call("submit_window", **window_json("10:30"))


def test_the_client_takes_evidence_and_leaves_no_episode_in_the_store(client, cli, tmp_path):
    tasks = [sloped_json(task_id="audited-by-the-client")]
    run = client.evaluate("random", tasks, rollouts=6)
    kept = tmp_path / "kept.jsonl"
    report = client.audit(policies=[late], runs=[run], keep=kept, tasks=tasks, per_task=True)
    assert report["policies"]["test_evidence:late"] == pytest.approx(0.875)
    assert (report["kept"], report["runs"][0]["mixed_share"]) == (1, 1)
    assert report["per_task"][0]["runs"][0]["episodes"] == 6
    assert [task.task_id for task in read_tasks(kept)] == ["audited-by-the-client"]
    assert cli("episodes", "list", "--json").out.count("audited-by-the-client") == 6


def test_the_client_gives_sections_for_a_mix_and_checks_its_arguments(client):
    report = client.audit({"mix": "meeting:easy,agenda:easy"}, count=2, size_sample=0)
    assert [(s["family"], s["tasks"]) for s in report["sections"]] == [
        ("meeting", 1),
        ("agenda", 1),
    ]
    for wrong in ({"policies": "mine.py:f"}, {"runs": "run"}, {"runs": [3]}, {"size_sample": -1}):
        with pytest.raises(SlotproofError, match=next(iter(wrong))):
            client.audit(count=1, **wrong)


def test_an_exam_is_a_run(client):
    exam = client.open_exam([sloped_json(task_id="sat"), sloped_json(task_id="open")], label="ada")
    client.join(exam.seats[0].token).call("submit_window", **window_json("11:00"))
    (measured,) = client.audit(runs=[exam], size_sample=0)["runs"]
    assert (measured["agent"], measured["always_solved"]) == ("ada", ["sat"])
    assert (measured["unmeasured"], measured["left_out"]) == (["open"], {"still_open": 1})


def test_keeping_tasks_of_the_eval_split_brings_a_warning(cli):
    cli("eval", "--agent", "prober", "--difficulty", "easy", "-n", 2, "-r", 4, "-o", "run")
    result = cli("audit", "--run", "run", "--keep", "kept.jsonl", "--size-sample", 0)
    assert "of the eval split" in result.err
    assert cli("eval", "kept.jsonl", "--json").json["mean"]["submission_optimal"] == 1


@pytest.mark.long
def test_the_guide_runs(cli):
    page = "docs/guide/audit-evidence.md"
    policy, program = blocks(page, "python")
    (cli.folder / "mine.py").write_text(policy)
    for script in blocks(page, "sh"):
        for line in script.splitlines():
            cli(*shlex.split(line, comments=True)[1:])
    kept = (cli.folder / "train.jsonl").read_text()
    (cli.folder / "train.jsonl").unlink()
    (cli.folder / "program.py").write_text(program)
    assert shell("python program.py", cli.folder, {}).stdout.split()[-1] == str(kept.count("\n"))
    assert (cli.folder / "train.jsonl").read_text() == kept
