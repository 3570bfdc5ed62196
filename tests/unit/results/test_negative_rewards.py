"""Summaries, comparisons and reports allow for the rewards below 0 of the mode `shaped`."""

import re

from slotproof_eval.results.sources import load_runs
from tests.support.results import grade

SHAPED = {"reward_mode": "shaped"}
FAILED = {"metrics": {"submission_made": 1.0, "submission_valid": 0.0}}


def run(cli, name, reward, settings=SHAPED, **fields):
    return cli.write(name, *(grade(task, reward, settings, **fields) for task in "abcd"))


def interval(cli, *arguments):
    summary = load_runs([str(cli.folder / run(cli, "run.jsonl", *arguments))])[0].summary()
    assert summary["rewards"][0]["interval_95"] == summary["interval_95"]["reward"]
    return summary["interval_95"]["reward"]


def test_an_interval_reaches_below_0_only_in_the_mode_that_does(cli):
    assert interval(cli, -0.25)[0] == -0.25
    # No harm was seen, but four tasks do not rule it out.
    assert -0.25 < interval(cli, 0)[0] < 0
    assert interval(cli, 0, {})[0] == 0


def test_runs_can_differ_by_more_than_1_and_are_drawn_within_the_axes(cli):
    runs = run(cli, "best.jsonl", 1), run(cli, "harm.jsonl", -0.25, **FAILED)
    found = cli("compare", *runs, "--json").json
    assert found["difference"] == found["difference_interval_95"][1] == 1.25
    cli("report", *runs, "--html", "report.html")
    page = (cli.folder / "report.html").read_text()
    places = [float(each) for each in re.findall(r' (?:cx|x1|x2|width)="(-?[\d.]+)%"', page)]
    assert (min(places), max(places)) == (0, 100)
    assert "A reward runs from -0.25 to 1." in page
    assert "the harm that was done earns less than 0" in page
