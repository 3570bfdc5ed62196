import csv
import io
import json

import pytest

import slotproof
from slotproof._client.blocking import env_connection
from slotproof._wire.tasks import encode_task
from slotproof.v1 import episode_service_pb2 as pb
from tests.support.meetings import (
    LOOK,
    check,
    person,
    sloped,
    sloped_json,
    submit,
    task_json,
    window_json,
)
from tests.support.reference_data import shared_lines, shared_path
from tests.support.servers import TOKEN


def answer(start, task_id="a", **extra):
    return {"task_id": task_id, "proposal": window_json(start), **extra}


def transcript(*turns, task_id="a"):
    return {"task_id": task_id, "turns": [[call.model_dump() for call in turn] for turn in turns]}


def said(*calls):
    functions = [{"name": c.tool, "arguments": json.dumps(c.arguments)} for c in calls]
    return {"role": "assistant", "tool_calls": [{"id": "1", "function": f} for f in functions]}


@pytest.fixture
def grade(cli):
    """Grades submissions to the one task "a", or to `tasks`. Gives the lines and the summary."""

    def run(*submissions, tasks=(), flags=(), status=0):
        cli.write("tasks.jsonl", *(tasks or [sloped_json(task_id="a")]))
        cli.write("answers.jsonl", *submissions)
        files = "tasks.jsonl", "answers.jsonl", "--summary", "summary.json"
        lines = cli("grade", *files, "--json", *flags, status=status).lines
        return lines, json.loads((cli.folder / "summary.json").read_text())

    return run


def rewards(lines):
    return pytest.approx([line.get("reward") for line in lines])


def test_each_grade_is_stamped_and_no_claim_or_stored_answer_is_believed(grade, client):
    stored = {"task": sloped_json(task_id="a"), "oracle": {"best_score": 0.6}}
    boastful = answer("10:00", reward=1, settings={"reward_mode": "optimal"})
    boastful["proposal"]["score"] = 1
    (line,), _ = grade(boastful, tasks=[stored], flags=["--reward-mode", "ratio"])
    assert line["reward"] == pytest.approx(0.75)
    assert line["task_digest"] == client.solve(sloped(task_id="a")).task_digest
    assert (line["basis"], line["slotproof_version"]) == ("answer_only", slotproof.__version__)
    assert (line["settings"]["reward_mode"], line["settings"]["max_turns"]) == ("ratio", 10)


def test_a_replay_gives_the_replies_and_result_of_the_live_episode(grade, client):
    turns = [[LOOK, check("noon")], [], [check("10:00"), submit("10:30")], [submit("11:00")]]
    opened = client.create_episode(sloped(task_id="a"))
    agent = client.join(opened.token)
    replies = [agent.turn(turn) for turn in turns]
    live = client.get_episode(opened.episode_id)

    forged = {
        "role": "tool",
        "content": '{"score": 1.0}',
        "tool_calls": said(submit("11:00"))["tool_calls"],
    }
    messages = [{"role": "user", "content": "Go."}, forged, *(said(*turn) for turn in turns)]
    lines, _ = grade(transcript(*turns), {"task_id": "a", "messages": messages}, flags=["--replay"])
    for line in lines:
        assert (line["basis"], line["turns"]) == ("replayed", replies)
        assert (line["reward"], line["metrics"]) == (live.reward, live.metrics)


def test_the_settings_beside_a_task_bind_its_transcripts_unless_the_operator_changes_them(grade):
    tasks = [{"task": sloped_json(task_id="a"), "settings": {"max_turns": 2}}]
    slow = transcript([LOOK], [LOOK], [submit("11:00")]) | {"proposal": window_json("11:00")}
    chatty = {"task_id": "a", "messages": [said(), said(), said(submit("11:00"))]}
    lines, _ = grade(slow, chatty, tasks=tasks)
    assert [(line["reward"], line["end_reason"]) for line in lines] == [(0, "max_turns")] * 2
    assert rewards(grade(slow, chatty, tasks=tasks, flags=["--max-turns", "3"])[0]) == [0.8, 0.8]


def test_a_transcript_that_never_submits_earns_nothing(grade):
    lines, _ = grade(transcript([check("11:00")]), transcript())
    assert [(line["reward"], line["end_reason"]) for line in lines] == [(0, "abandoned")] * 2


def test_an_answer_to_an_infeasible_task_is_graded_like_any_other(grade):
    (line,), summary = grade(
        answer("10:00"), tasks=[task_json(person(busy_blocks=[[0, 48]]), task_id="a")]
    )
    assert (line["reward"], "error" in line) == (0, False)
    assert summary["violations"] == {"attendee_unavailable": 1}


def test_bad_rows_and_missing_tasks_count_as_zero_and_the_rest_are_graded(grade):
    tasks = [sloped_json(task_id=task_id) for task_id in "abcd"]
    rows = (
        answer("11:00"),
        answer("9:15", "b"),
        answer("11:00", "z"),
        [],
        {"task_id": "c", "messages": 3},
    )
    lines, summary = grade(*rows, tasks=tasks, status=1)
    assert [line["task_id"] for line in lines] == ["a", "b", "z", None, "c", "d"]
    assert rewards(lines) == [0.8, 0, None, None, 0, 0]
    assert [line.get("error", "")[:7] for line in lines] == [
        "",
        *(f"line {n}:" for n in (2, 3, 4, 5)),
        "",
    ]
    assert "proposal.start_time_utc" in lines[1]["error"]
    assert summary["mean"]["reward"] == pytest.approx(0.2)
    assert summary["mean"]["submission_optimal"] == pytest.approx(0.25)
    assert (summary["unanswered_task_ids"], summary["bad_rows"]) == (["d"], 4)


def test_breaking_a_poor_rollouts_line_does_not_drop_it(cli):
    rows = json.dumps(answer("11:00")) + "\n" + json.dumps(answer("09:30"))[:-5] + "\n"
    result = cli("grade", cli.write("t.json", sloped_json(task_id="a")), "-", stdin=rows, status=1)
    assert "standard input, line 2: is not JSON" in result.err
    assert ["reward", "0.400", "-"] in [line.split() for line in result.out.splitlines()]


@pytest.mark.parametrize(
    "layout",
    [
        json.dumps,
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: "[" + ",\n".join(map(json.dumps, rows)) + "]",
        lambda rows: "\n".join(json.dumps(row, indent=4) for row in rows),
    ],
    ids=["one line", "indented", "a row a line", "no array"],
)
@pytest.mark.parametrize("broken", [0, 1, 2])
def test_a_syntax_error_in_an_array_refuses_the_file_and_gives_no_later_task_0(cli, layout, broken):
    cli.write("tasks.jsonl", *(sloped_json(task_id=name) for name in "abc"))
    rows = [answer("11:00", name) for name in "abc"]
    rows[broken]["proposal"]["room_id"] = "BARE"
    text = layout(rows)
    (cli.folder / "rows.json").write_text(text.replace('"BARE"', "room_1"))
    result = cli("grade", "tasks.jsonl", "rows.json", "--json", status=2)
    line = text[: text.index("BARE")].count("\n") + 1
    assert f"rows.json, line {line}: is not JSON" in result.err
    assert "no_submission" not in result.out


def test_a_row_in_another_notation_still_counts_against_its_task(cli):
    text = f"{json.dumps(answer('11:00'))}\n{answer('09:00')}\n"
    cli.write("tasks.jsonl", sloped_json(task_id="a"))
    (cli.folder / "rows").write_text(text)
    assert rewards(cli("grade", "tasks.jsonl", "rows", "--json", status=1).lines) == [0.8, 0]


def test_a_transcript_in_another_form_is_a_bad_row_and_not_a_silent_zero(grade):
    best = window_json("11:00")
    rows = [
        {"messages": [said(submit("11:00")) | {"role": "robot"}]},
        {"turns": [[{"tool": "submit_window", "args": best}]]},
        {"messages": [], "proposal": best},
        {"turns": [[{"tool": "submit_window", **best}]]},
        {"turns": [[{"tool": "submit_window", "arguments": None, "payload": best}]]},
    ]
    lines, _ = grade(*({"task_id": "a"} | row for row in rows), status=1)
    assert [line["error"].split(": ")[1] for line in lines] == [
        *("messages[0].role", "turns[0][0]", "messages", "turns[0][0]", "turns[0][0]")
    ]


def test_the_replies_of_a_replay_are_not_taken_for_calls(grade):
    (replayed,), _ = grade(transcript([LOOK], [submit("11:00")]), flags=["--replay"])
    (again,), _ = grade(replayed, status=1)
    assert "turns[0][0]: is a tool's reply" in again["error"]


def test_a_transcript_that_was_played_under_other_settings_names_the_flag(grade):
    tasks = [{"task": sloped_json(task_id="a"), "settings": {"max_turns": 2}}]
    slow, quick = [[LOOK], [LOOK], [submit("11:00")]], [[LOOK, submit("11:00")]]
    chat = {"task_id": "a", "messages": [said(*turn) for turn in slow]}
    cases = [
        (transcript(*slow), {"max_turns": 5}, "--max-turns 5"),
        (chat, {"max_turns": 64, "max_tool_calls": 64}, "--max-turns auto"),
        (transcript(*quick), {"max_tool_calls": 1}, "--max-tool-calls 1"),
        (transcript(*quick), {"reward_mode": "optimal"}, "--reward-mode optimal"),
        (transcript(*quick), {"max_turns": 64, "score_check_budget": 0}, ""),
        (transcript(*quick), {"max_turns": [], "reward_mode": {}}, ""),
    ]
    rows = [row | {"settings": settings} for row, settings, _ in cases]
    lines, _ = grade(*rows, tasks=tasks, status=1)
    assert [line.get("error", "").rpartition("add ")[2] for line in lines] == [c[2] for c in cases]
    assert rewards(lines) == [0, 0, 0, 0, 0.8, 0.8]
    # A flag is the operator's own choice, whatever the row says.
    flags = ["--max-turns", 3, "--max-tool-calls", 9, "--reward-mode", "ratio"]
    assert rewards(grade(*rows, tasks=tasks, flags=flags)[0]) == [1] * len(rows)


def test_training_data_records_the_settings_that_it_was_played_under(cli):
    tasks = cli.write("tasks.jsonl", sloped_json())
    cli("eval", tasks, "--reward-mode", "optimal", "--chat", "chat.jsonl")
    assert "add --reward-mode optimal" in cli("grade", tasks, "chat.jsonl", status=1).err


def test_an_outages_transcript_is_not_graded_as_the_agents_failure(grade):
    (line,), _ = grade(transcript([LOOK]) | {"outcome": "failed", "reward": None}, status=1)
    assert "no fault of the agent" in line["error"]


def test_get_task_in_a_hosts_transcript_costs_nothing(grade):
    free = slotproof.ToolCall(tool="get_task")
    plain, told = [[LOOK], [submit("11:00")]], [[free], [free, LOOK], [free], [submit("11:00")]]
    rows = (
        transcript(*plain),
        transcript(*told),
        {"task_id": "a", "messages": [said(*t) for t in told]},
    )
    lines, _ = grade(*rows, flags=["--max-turns", 2, "--max-tool-calls", 2])
    assert rewards(lines) == [0.8] * 3
    assert lines[0]["metrics"] == lines[1]["metrics"] == lines[2]["metrics"]


def test_a_misspelt_settings_key_is_refused(cli):
    cli.write("tasks.jsonl", {"task": sloped_json(), "setings": {"reward_mode": "optimal"}})
    assert 'did you mean "settings"' in cli("solve", "tasks.jsonl", status=2).err


def test_the_summary_weighs_tasks_equally_and_gives_pass_rates(grade):
    tasks = [sloped_json(task_id=task_id) for task_id in "abc"]
    rows = [answer(start) for start in ("11:00", "11:00", "09:00", "09:00")]
    rows += [answer("11:00", "b"), answer("11:00", "b")]
    _, summary = grade(*rows, tasks=tasks)
    # The tasks' means are 0.4, 0.8 and 0. Half of a's rollouts pass, and all of b's.
    assert summary["mean"]["reward"] == pytest.approx(0.4)
    assert summary["pass_at_k"] == pytest.approx({"1": 0.5, "2": (5 / 6 + 1) / 3})
    assert summary["pass_hat_k"] == pytest.approx({"1": 0.5, "2": (1 / 6 + 1) / 3})
    assert (summary["tasks"], summary["episodes"]) == (3, 6)


def test_the_summary_gives_the_shares_of_each_mistake(grade):
    rows = transcript([check("noon"), check("noon")]), transcript([check("9")], [submit("11:00")])
    _, summary = grade(*rows, transcript([submit("11:00")]), transcript(), answer("11:00"))
    shares = summary["mistakes"]
    assert (shares["format_errors"], shares["repeated_refused_calls"]) == (0.5, 0.25)
    assert (shares["unknown_tools"], shares["recovered"]) == (0, 0.5)


def test_csv_output_keeps_text_as_text(cli):
    ids = ["=1+1", '@a,"b"', "-2"]
    tasks = cli.write("tasks.jsonl", *(sloped_json(task_id=task_id) for task_id in ids))
    cli("grade", tasks, cli.write("a.jsonl", *(answer("11:00", i) for i in ids)), "-o", "out.csv")
    text = (cli.folder / "out.csv").read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [(row["task_id"], float(row["reward"])) for row in rows] == [(f"'{i}", 0.8) for i in ids]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["twice.jsonl", "answers.jsonl"], "twice.jsonl, line 2: task_id"),
        (["tasks.jsonl", "answers.jsonl", "-o", "./answers.jsonl"], "write to another file"),
        (["answers.jsonl", "tasks.jsonl"], "is not a task"),
        (["-", "-"], "name a file"),
    ],
)
def test_bad_usage_is_refused_before_any_work(cli, arguments, message):
    cli.write("tasks.jsonl", sloped_json(task_id="a"))
    cli.write("twice.jsonl", sloped_json(task_id="a"), task_json(task_id="a"))
    cli.write("answers.jsonl", answer("11:00"))
    assert message in cli("grade", *arguments, status=2).err
    assert json.loads((cli.folder / "answers.jsonl").read_text()) == answer("11:00")


def test_every_stored_probe_gets_its_score_in_order(cli):
    stored = shared_lines("data/meeting/presets.jsonl")
    rows = [{"task_id": s["task"]["task_id"], "proposal": p} for s in stored for p in s["probes"]]
    files = shared_path("data/meeting/presets.jsonl"), cli.write("probes.jsonl", *rows)
    lines = cli("grade", *files, "--json").lines
    assert [line["reward"] for line in lines] == pytest.approx(
        [r["proposal"]["score"] for r in rows], abs=1e-9
    )


def test_a_submission_finds_the_tasks_of_earlier_messages_and_never_of_later_ones(client):
    def message(task_id, *answered):
        task = {"task": encode_task(sloped(task_id=task_id))}
        return pb.GradeSubmissionsRequest(
            tasks=[task], submissions=[{"task_id": i} for i in answered]
        )

    # The second task is then proved already, so it opens before the first.
    client.solve(sloped(task_id="late"))
    stream = env_connection(client).stub.GradeSubmissions(
        iter([message("early", "late"), message("late", "early", "late")]),
        metadata=[("authorization", f"Bearer {TOKEN}")],
    )
    assert [[each.HasField("grade") for each in r.results] for r in stream] == [
        [False],
        [True, True],
    ]
