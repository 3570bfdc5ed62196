"""No summary averages unlike rewards without saying so, and each gives them apart."""

from slotproof_cli.output.summary import print_summary
from slotproof_eval.runs.grade_tally import GradeTally
from tests.support.results import grade

UTILITY, AGENDA = {"reward_mode": "utility"}, {"family": "agenda"}
MIXED = [
    grade("a", 1, labels=AGENDA),
    grade("b", 0, labels=AGENDA),
    grade("m", 0.8, UTILITY),
    grade("n", None, UTILITY),
]


def summary_of(records):
    tally = GradeTally()
    for record in records:
        tally.add(record)
    return tally.summary()


def test_each_family_has_the_summary_that_it_would_have_alone(capsys):
    whole = summary_of(MIXED)
    for family, records in (("agenda", MIXED[:2]), ("meeting", MIXED[2:])):
        alone = summary_of(records)
        assert not alone["mixed_rewards"]
        assert whole["families"][family] == alone["families"][family]
        assert whole["families"][family].items() <= alone.items()
    assert (whole["tasks"], whole["failed"], whole["mixed_rewards"]) == (4, 1, True)
    print_summary(whole)
    rows = [line.split()[:4] for line in capsys.readouterr().out.splitlines()[-3:]]
    assert rows[:2] == [["agenda", "gain", "2", "0.500"], ["meeting", "utility", "1", "0.800"]]
    assert rows[2] == ["These", "rewards", "are", "unlike,"]


def test_reward_modes_are_told_apart_within_a_family_and_within_a_task(capsys):
    two_tasks = summary_of([grade("x", 0.2), grade("y", 0.8, UTILITY)])
    means = {row["reward_mode"]: row["mean"] for row in two_tasks["rewards"]}
    assert means == {"gain": 0.2, "utility": 0.8}
    for summary in (two_tasks, summary_of([grade("x", 0.2), grade("x", 0.8, UTILITY)])):
        print_summary(summary)
        assert "meeting tasks average several reward modes" in capsys.readouterr().out


def test_intervals_reach_below_zero_where_the_mode_does(cli):
    shaped = {"reward_mode": "shaped"}
    harmful, perfect = ([grade(task, reward, shaped) for task in "wxyz"] for reward in (-0.25, 1))
    summary = summary_of(harmful)
    for low, high in (summary["interval_95"]["reward"], summary["rewards"][0]["interval_95"]):
        assert low == -0.25 < high
    runs = cli.write("a.jsonl", *perfect), cli.write("b.jsonl", *harmful)
    assert cli("compare", *runs, "--json").json["difference_interval_95"][1] == 1.25


def test_a_comparison_and_a_report_say_so_only_if_the_rewards_are_unlike(cli):
    for records, is_mixed in ((MIXED, True), (MIXED[:2], False)):
        runs = cli.write("a.jsonl", *records), cli.write("b.jsonl", *records)
        assert cli("compare", *runs, "--json").json["mixed_rewards"] == is_mixed
        note = "unlike rewards: agenda (gain) and meeting (utility)"
        assert (note in cli("compare", *runs).out) == is_mixed
        cli("report", *runs, "--html", "report.html")
        page = (cli.folder / "report.html").read_text()
        assert (note in page, "Mean reward by family" in page) == (is_mixed, is_mixed)
