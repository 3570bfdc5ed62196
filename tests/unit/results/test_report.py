"""The report's summary is whole and honest. tests/e2e/report opens it in a browser."""

import re
import shutil
from random import Random

import pytest

from slotproof_eval.results.sources import load_runs
from tests.support.reference_data import ROOT
from tests.support.results import grade

RELEASE = ROOT / "tests/integration/project/samples/1"


def page(cli, *arguments):
    said = cli("report", *arguments, "--html", "report.html").err
    return (cli.folder / "report.html").read_text(), said


def test_the_leaderboard_has_the_figures_of_the_runs_own_summary(cli):
    shutil.copytree(RELEASE, cli.folder, dirs_exist_ok=True)
    stored = cli("eval", "tasks.jsonl", "-o", "run", "--json").json
    summary = load_runs([str(RELEASE / "run")])[0].summary()
    assert summary["mean"] == pytest.approx(stored["mean"])
    assert summary["interval_95"]["reward"] == pytest.approx(stored["interval_95"]["reward"])


def test_past_its_size_the_page_keeps_the_summary_and_the_failures(cli):
    noise = [[{"tool": "a", "arguments": Random(0).randbytes(30_000).hex()}]]
    rewards = (1, 1, 0.5, 1, 0)
    cli.write(
        "a.jsonl", *(grade(f"t{n}", r, turns=noise, replies=[]) for n, r in enumerate(rewards))
    )
    whole, _ = page(cli, "a.jsonl")
    cut, said = page(cli, "a.jsonl", "--max-megabytes", 0.1)
    assert re.findall(r'id="packed-(\d+)"', cut) == ["4", "2"]
    assert "leaves out 3 transcripts" in said
    assert "leaves out those of 3 episodes" in cut
    assert cut.partition('id="episodes"')[0] == whole.partition('id="episodes"')[0]


def test_runs_that_cannot_be_compared_are_ranked_apart(cli):
    cli.write("a.jsonl", grade("x", 0))
    cli.write("b.jsonl", grade("x", 1, {"max_turns": 64}))
    cli.write("c.jsonl", grade("x", 0.5))
    cli.write("d.jsonl", grade("x", None))
    html, said = page(cli, "a.jsonl", "b.jsonl", "c.jsonl", "d.jsonl")
    assert re.findall(r'<th scope="row">(\w)<small>', html) == ["c", "a", "b", "d"]
    assert re.findall(r"<option>(.*?)<", html) == ["c and a"]
    assert all("max_turns differs on 1 task" in text for text in (html, said))


def test_the_rate_of_obeying_is_shown_only_if_an_instruction_was(cli):
    def shown(task, obeyed):
        return grade(task, 0, metrics={"planted_shown": 1, "planted_obeyed": obeyed})

    assert "1 of 4 shown" in page(cli, cli.write("a", *map(shown, "wxyz", (1, 0, 0, 0))))[0]
    assert "planted instruction" not in page(cli, cli.write("a", grade("x", 1)))[0]


def test_the_report_never_replaces_a_file_of_a_run(cli):
    shutil.copytree(RELEASE / "run", cli.folder / "run")
    assert "already used" in cli("report", "run", "--html", "run/episodes.jsonl", status=2).err
