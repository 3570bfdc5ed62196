"""Two runs are compared task by task, and only if they played the same tasks alike."""

import json
import shutil
from random import Random

import pytest

from slotproof_eval.results.sources import load_runs
from slotproof_eval.runs.statistics import RunningMean
from tests.support.reference_data import ROOT
from tests.support.results import grade

RELEASE = ROOT / "tests/integration/project/samples/1"


def compared(cli, a, b, *flags, **how):
    return cli("compare", cli.write("a.jsonl", *a), cli.write("b.jsonl", *b), *flags, **how)


def test_rollouts_are_averaged_before_tasks_are_paired(cli):
    a = [grade("x", 1), grade("x", 0), grade("x", 0.5), grade("y", 1), grade("z", 0.25)]
    b = [grade("z", 0.5), grade("y", 0), grade("x", 0.5)]
    found = compared(cli, a, b, "--json").json
    assert [found[name] for name in ("tasks", "wins", "losses", "ties")] == [3, 1, 1, 1]
    assert found["difference"] == pytest.approx((0 + 1 - 0.25) / 3)
    reverse = compared(cli, b, a, "--json").json
    low, high = found["difference_interval_95"]
    assert reverse["difference"] == pytest.approx(-0.25)
    assert reverse["difference_interval_95"] == pytest.approx([-high, -low])


def test_a_second_phrasing_of_each_request_adds_no_evidence(cli):
    random = Random(0)
    rewards = [(random.random(), random.random() / 2) for _ in range(30)]
    expected = RunningMean()
    for a, b in rewards:
        expected.add(a - b)
    runs = [
        [
            grade(f"{n} {phrasing}", pair[side], labels={"pair_id": f"p{n}", "phrasing": phrasing})
            for n, pair in enumerate(rewards)
            for phrasing in ("explicit", "natural")
        ]
        for side in (0, 1)
    ]
    found = compared(cli, *runs, "--json").json
    assert found["tasks"] == 60
    assert found["difference_interval_95"] == pytest.approx(expected.interval(-1, 1))


def test_the_difference_is_broken_down_by_family_kind_and_level(cli):
    labels = [{"family": "agenda", "kind": "plan", "level": n} for n in (10, 2, 2)]
    a = [grade(f"t{n}", 1, labels=each) for n, each in enumerate(labels)] + [grade("m", 0)]
    b = [grade(f"t{n}", n / 4, labels=None) for n in range(3)] + [grade("m", 1)]
    groups = compared(cli, a, b, "--json").json["breakdown"]
    found = {by: [(k, g["difference"]) for k, g in each.items()] for by, each in groups.items()}
    assert found == {
        "family": [("agenda", 0.75), ("meeting", -1)],
        "reward_mode": [("gain", 0.3125)],
        "kind": [("plan", 0.75)],
        "level": [("2", 0.625), ("10", 1)],
    }


def test_unscored_episodes_are_left_out_and_named(cli):
    a = [grade("x", 1), grade("x", None), grade("y", None), grade("z", 1)]
    b = [grade(task, 0) for task in "xyz"]
    found = compared(cli, a, b, "--json").json
    assert (found["difference"], found["left_out_task_ids"], found["a"]["unscored"]) == (
        1,
        ["y"],
        2,
    )
    said = compared(cli, a, b).out
    assert "a has 2 episodes with no reward, left out." in said
    assert "leaves out 1 task" in said


@pytest.mark.parametrize(
    ("rewards", "words"),
    [((1, 0), "a earns 1.000 more than b"), ((0, 1), "b earns 1.000 more"), ((1, 1), "neither")],
)
def test_the_conclusion_follows_the_interval(cli, rewards, words):
    a, b = ([grade(f"t{n}", reward) for n in range(20)] for reward in rewards)
    assert words in compared(cli, a, b).out


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ([grade("x", 1)], 'Only a has 1 of its 2 tasks: "y"'),
        (
            [grade("x", 1), grade("y", 1, task_digest="new")],
            'names different tasks in the two: "y"',
        ),
        (
            [grade("x", 1), grade("y", 1, {"max_turns": 64})],
            "max_turns differs on 1 task: 10 in a and 64 in b",
        ),
        (
            [grade("x", 1), grade("y", 1), grade("y", 1, {"reward_mode": "ratio"})],
            '"gain" in a and "gain" or "ratio" in b',
        ),
        ([grade("x", None), grade("y", None)], "No task has a reward in both"),
        ([grade("x", 1), grade("y", 7)], "b.jsonl, line 2: reward: "),
        ([grade("x", 1, version=2)], "upgrade Slotproof"),
        ([{"task_id": "x", "proposal": {}}], "b.jsonl, line 1: is not a grade"),
        ([], "b.jsonl: holds no episode"),
    ],
)
def test_a_refusal_says_what_is_wrong(cli, other, words):
    refused = compared(cli, [grade("x", 1), grade("y", 1)], other, status=2)
    assert words in refused.err
    assert not refused.out


@pytest.mark.parametrize(
    ("source", "difference", "note"),
    [
        ("grades.jsonl", 1 / 3, "1 episode still open"),
        ("grades.csv", 0, "The basis is live for run, and replayed for grades."),
        ("run/episodes.jsonl", 0, ""),
    ],
)
def test_what_the_release_stored_is_compared(cli, source, difference, note):
    shutil.copytree(RELEASE, cli.folder, dirs_exist_ok=True)
    # The stored run has tasks' own budgets, as the stored exam does.
    found = cli("compare", "run", source, "--json").json
    assert found["difference"] == pytest.approx(difference)
    assert list(found["breakdown"]["family"]) == ["agenda", "meeting", "workspace"]
    assert note in " ".join(found["notes"])


def test_grades_with_no_labels_take_them_from_a_task_file(cli):
    files = RELEASE / "grades.jsonl", RELEASE / "grades.csv"
    assert "intervals may be too narrow" in cli("compare", *files).out
    said = cli("compare", *files, "--tasks", RELEASE / "tasks.jsonl").out
    assert "family workspace" in said
    assert "too narrow" not in said


def test_a_folder_counts_only_the_outages_that_were_not_played_again(cli):
    for name in "ab":
        shutil.copytree(RELEASE / "run", cli.folder / name)
    kept, lost, torn = (RELEASE / "run/episodes.jsonl").read_text().splitlines(keepends=True)
    (cli.folder / "b/episodes.jsonl").write_text(kept + torn[:500])
    failures = (json.loads(line) | {"reward": None} for line in (kept, lost, lost))
    cli.write("b/failures.jsonl", *failures, grade("of an earlier try", None))
    found = cli("compare", "a", "b", "--json").json
    assert (found["tasks"], found["b"]["episodes"], found["b"]["unscored"]) == (1, 3, 2)
    (run,) = load_runs([str(cli.folder / "b")])
    assert [each.result.end_reason == "interrupted" for each in run.episodes] == [
        False,
        False,
        True,
    ]


def test_an_exam_is_read_by_its_id_or_its_file(cli):
    opened = cli("exam", "open", RELEASE / "tasks.jsonl", "--json").lines
    for exam in (opened[0]["exam_id"], cli.write("exam.jsonl", *opened)):
        found = cli("compare", RELEASE / "run", exam, "--json").json
        assert (found["wins"], found["mean_reward_b"]) == (3, 0)
    refused = cli("compare", "exam.jsonl", "exam.jsonl", status=2, variables={"SLOTPROOF_ENV": ""})
    assert "needs its running service" in refused.err
