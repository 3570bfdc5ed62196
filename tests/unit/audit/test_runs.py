"""`audit --run`: each task's measured difficulty, and the subset worth training on."""

import json

import pytest

from slotproof._wire.tasks import digest_of, encode_task
from tests.support.meetings import sloped, sloped_json
from tests.support.results import grade

BUDGETS = {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}


def graded(name, *rewards, **fields):
    digest = digest_of(encode_task(sloped(task_id=name, score_check_budget=BUDGETS[name])))
    return [grade(name, reward, task_digest=digest, **fields) for reward in rewards]


@pytest.fixture
def run(cli):
    """Audits five tasks, with a file of grades for each keyword."""
    lines = (
        {"task": sloped_json(task_id=name, score_check_budget=budget), "column": "é"}
        for name, budget in BUDGETS.items()
    )
    tasks = cli.write("tasks.jsonl", *lines)

    def audit(*flags, status=0, **files):
        for name, records in files.items():
            flags += ("--run", cli.write(f"{name}.jsonl", *records))
        return cli("audit", tasks, "--size-sample", 0, *flags, status=status)

    return audit


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_difficulty_mixed_groups_and_the_subset(run, cli):
    records = [
        *graded("d", 0.2, 0.7),
        *graded("a", 1, 1, 1),
        *graded("b", 1, 0, 0, 0),
        *graded("c", 0.5, 0.5),
    ]
    (measured,) = run("--json", "--keep", "kept.jsonl", one=records).json["runs"]
    assert [(t["task_id"], t["difficulty"], t["mixed"]) for t in measured["tasks"]] == [
        ("a", 0, False),
        ("b", 0.75, True),
        ("c", 1, False),
        ("d", 1, True),
    ]
    assert (measured["groups"], measured["mixed_share"]) == (4, 0.5)
    assert measured["mean_reward"] == pytest.approx((1 + 0.25 + 0.5 + 0.45) / 4)
    lists = [measured[key] for key in ("always_solved", "never_solved", "unmeasured")]
    assert lists == [["a"], ["c", "d"], ["e"]]
    assert lines_of(cli.folder / "kept.jsonl") == lines_of(cli.folder / "tasks.jsonl")[1:4:2]

    shown = run("--per-task", "--fail-if", "runs.*.mixed_share<0.6", one=records, status=1)
    assert "runs.0.mixed_share is 0.5" in shown.err
    assert "Rewards are mixed in 2 of 4 groups" in shown.out
    rows = [line.split() for line in shown.out.splitlines()]
    assert ["up", "to", "0.75", "1"] in [row[:4] for row in rows]
    assert next(row for row in rows if row[:1] == ["b"])[4:7] == ["1/4", "0.250", "yes"]


@pytest.mark.parametrize(
    ("reason", "reward", "fields"),
    [
        ("no_reward", None, {}),
        ("still_open", 0, {"still_open": True}),
        ("no_submission", 0, {"end_reason": "no_submission"}),
        ("unproved", 0, {"ranges": {"reward": [0, 1]}}),
    ],
)
def test_an_episode_with_no_final_reward_makes_no_group_mixed(run, reason, reward, fields):
    records = [*graded("a", 1, 1), *graded("a", reward, **fields), *graded("b", reward, **fields)]
    (measured,) = run("--json", one=records).json["runs"]
    assert (measured["left_out"], measured["mixed_share"]) == ({reason: 2}, 0)
    assert (measured["always_solved"], measured["never_solved"]) == (["a"], [])


def test_runs_are_pooled_only_if_their_agent_is_known_to_be_one(run):
    def groups(*flags, **files):
        return [(m["name"], m["mixed_share"]) for m in run("--json", *flags, **files).json["runs"]]

    files = {"one": graded("a", 1), "two": graded("a", 0)}
    assert groups(**files) == [("one", None), ("two", None)]
    assert groups("--pool", **files) == [("one + two", 1)]
    assert "differ in their agent" in run("--keep", "kept.jsonl", **files, status=2).err
    sittings = {name: [each | {"label": "ada"} for each in files[name]] for name in files}
    assert [share for _, share in groups(**sittings)] == [1]
    entrants = [*graded("a", 1, label="ada"), *graded("a", 0, label="bo")]
    assert [m["agent"] for m in run("--json", one=entrants).json["runs"]] == ["ada", "bo"]


def test_reward_modes_are_never_pooled(run):
    records = [*graded("a", 0.5), *graded("a", 0, settings={"reward_mode": "optimal"})]
    measured = run("--json", "--pool", one=records).json["runs"]
    assert [(m["reward_mode"], m["groups"]) for m in measured] == [("gain", 0), ("optimal", 0)]
    assert "one (gain), one (optimal)" in run("--keep", "k.jsonl", one=records, status=2).err


def test_an_episode_counts_once_and_other_budgets_are_named(run):
    records = graded("a", 1, episode_id="e1", settings={"max_turns": 3})
    (measured,) = run("--json", "--pool", one=records, two=records).json["runs"]
    assert (measured["episodes"], measured["left_out"]) == (1, {"repeated": 1})
    assert "max_turns differs from the audited setting on 1 task." in measured["notes"]


def test_what_does_not_match_is_named_or_refused(run):
    strangers = [grade("b", 1), grade("z", 1)]
    result = run("--json", one=[*graded("a", 1), *strangers])
    assert result.json["runs"][0]["always_solved"] == ["a"]
    assert 'id but other content: "b"' in result.err
    assert 'outside this audit: "z"' in result.json["notes"][1]
    assert "one played no audited task" in run(one=strangers, status=2).err


def test_kept_lines_take_the_settings_given_and_another_mode_is_named(run, cli):
    flags = ("--json", "--keep", "k.jsonl", "--reward-mode", "shaped")
    (measured,) = run(*flags, one=graded("a", 1, 0)).json["runs"]
    assert "reward_mode differs from the audited setting on 1 task." in measured["notes"]
    (line,) = lines_of(cli.folder / "k.jsonl")
    assert (line["settings"], line["column"]) == ({"reward_mode": "shaped"}, "é")


def test_keeping_tasks_without_the_mode_that_mixed_them_brings_a_warning(run):
    records = graded("a", 0.3, 0, settings={"reward_mode": "shaped"})
    assert "mixed in the reward mode shaped, but" in run("--keep", "k.jsonl", one=records).err
    same = run("--keep", "same.jsonl", "--reward-mode", "shaped", one=records)
    assert "mixed in the reward mode" not in same.err


def test_with_no_mixed_group_nothing_is_written(run, cli):
    assert "was not written" in run("--keep", "k.jsonl", one=graded("a", 1, 1), status=1).err
    assert not (cli.folder / "k.jsonl").exists()


def test_a_run_folder_gives_its_tasks_and_is_matched_by_content(cli):
    tasks = cli.write("tasks.jsonl", sloped_json(task_id="a"), sloped_json(task_id="b", num_days=2))
    for folder, agent in (("r1", "random"), ("r2", "random"), ("best", "planner")):
        cli("eval", tasks, "--agent", agent, "-r", 4 if folder == "r1" else 1, "-o", folder)
    quick = ("--json", "--size-sample", 0)
    report = cli("audit", "--run", "r1", "--run", "best", "--run", "r2", *quick).json
    assert [(m["name"], m["episodes"]) for m in report["runs"]] == [("r1 + r2", 10), ("best", 2)]
    assert report["runs"][1]["always_solved"] == ["a", "b"]

    renamed = cli.write("renamed.jsonl", sloped_json(task_id="new", num_days=2))
    assert cli("audit", renamed, "--run", "best", *quick).json["runs"][0]["always_solved"] == [
        "new"
    ]

    before = (cli.folder / "r1/tasks.jsonl").read_text()
    for arguments, message in (
        (("--run", "r1", "--keep", "r1/tasks.jsonl"), "already used"),
        (("--run", "r1/episodes.jsonl", "--html", "r1/run.json"), "already used"),
        ((tasks, "--run", "r1", "--keep", tasks), "already used"),
        (("--run", "r1", "--run", "./r1/episodes.jsonl"), "given twice"),
        (("--run", "r1", "--keep", "-"), "must name a file"),
        (("--run", "r1", "--seed", 7, "-n", 1), "played no audited task"),
        (("--run", cli.write("grades.jsonl", grade("a", 1))), "grades but no tasks"),
        ((tasks, "--keep", "k.jsonl"), "needs a finished run"),
        ((tasks, "--fail-if", "runs.*.mixed_share<0.5"), "give a finished run"),
    ):
        assert message in cli("audit", *arguments, status=2).err
    assert (cli.folder / "r1/tasks.jsonl").read_text() == before
