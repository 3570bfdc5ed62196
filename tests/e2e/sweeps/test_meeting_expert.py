"""The expert preset's promises, and the overrides that came with it."""

from collections import Counter

import numpy as np
import pytest

from slotproof import GeneratorSettings, MeetingTask, SlotproofError
from slotproof_oracle.core.auditor import ABLATIONS
from slotproof_oracle.core.generation.keyed_arrays import KeyedBatchRng
from slotproof_oracle.families.meeting.generator.attempts import Attempts
from slotproof_oracle.families.meeting.generator.criteria import (
    CONFIG_CRITERIA,
    failed_config_criterion,
)
from slotproof_oracle.families.meeting.generator.prefilter import PASSED, prefilter
from slotproof_oracle.families.meeting.generator.presets import PRESETS
from slotproof_oracle.families.meeting.scorer.enumeration import enumerate_windows
from tests.support import meeting_heuristics

NEW_KEYS = (
    *("team_offset_range", "preferred_day_spread"),
    *("social_hours_range", "max_cheap_policy_ratio", "max_ablation_ratio"),
    *("peak_count_range", "peak_shift_hours", "preferred_midpoint_range"),
    *("weight_range", "extremes_share"),
)


def generated(client, difficulty, count=12, **overrides):
    settings = GeneratorSettings(difficulty=difficulty, overrides=overrides)
    return list(client.generate(settings, count=count))


def local_hours(each):
    """When each best window starts and ends for each required attendee."""
    for window in each.solution.best_proposals:
        hour, minute = map(int, window.start_time_utc.split(":"))
        for who in each.task.attendees:
            if who.required:
                start = (hour + minute / 60 + who.timezone_offset_hours) % 24
                yield from (start, start + window.duration_minutes / 60)


def test_expert_keeps_its_promises_with_a_margin(cli):
    optimal = "--reward-mode", "optimal", "--size-sample", 0
    report = cli("audit", "--difficulty", "expert", "-n", 150, "--json", *optimal).json
    ablations = {name: mean for name, mean in report["rewards"].items() if name in ABLATIONS}
    assert list(ablations.values()) == [0] * 5
    assert max(report["rewards"].values()) <= 0.2
    assert report["policies"]["valid_checks"] <= 0.55
    assert set(report["flags"].values()) == {0}
    assert report["distributions"]["valid_candidates"]["min"] >= 15
    assert report["distributions"]["attempts"]["max"] < 1_000
    assert report["verdict"].startswith("These tasks reward skill")


def test_heuristics_that_expert_does_not_filter_for_are_seldom_optimal(client):
    def optimal(tasks):
        found = meeting_heuristics.strongest(meeting_heuristics.play(tasks))
        return [found[kind, 2][0] for kind in ("nearest the middle", "evened numbers")]

    tasks = generated(client, "expert", 80)
    assert max(optimal(each.task.model_dump() for each in tasks)) < 0.35
    # With one peak and numbers that are much alike, the same heuristics do find the optimum.
    alike = {"peak_count_range": [1, 1], "weight_range": [9, 10], "extremes_share": 0.5}
    tasks = generated(client, "expert", 20, max_ablation_ratio=1, **alike)
    assert min(optimal(each.task.model_dump() for each in tasks)) > 0.5


def test_people_share_out_the_peaks_evenly(client):
    fixed = {"peak_count_range": [3, 3], "attendee_count_range": [9, 9]}
    alike = {"preferred_midpoint_range": [13, 13], "preferred_window_hours_range": [2, 2]}
    for each in generated(client, "expert", 5, **fixed, **alike):
        people = each.task.attendees
        peaks = Counter((who.preferred_day, who.preferred_start_hour) for who in people)
        assert list(peaks.values()) == [3, 3, 3]
        assert len({day for day, _ in peaks}) == 3


def test_the_planner_is_optimal_on_expert(cli):
    played = cli("eval", "--difficulty", "expert", "-n", 30, "--agent", "planner", "--json").json
    assert played["mean"]["submission_optimal"] == 1


@pytest.mark.parametrize(("difficulty", "cap"), [("expert", 0.35), ("medium", 0.97)])
def test_the_cap_binds_every_task(cli, difficulty, cap):
    dial = ("--difficulty", difficulty, "--set", f"max_cheap_policy_ratio={cap}")
    tasks = cli("generate", *dial, "-n", 8).lines
    files = [cli.write(f"{number}.jsonl", line) for number, line in enumerate(tasks)]
    for report in cli("audit", *files, "--json").lines:
        uncapped = {"fixed_time", "middle_preference", *ABLATIONS}
        assert max(v for k, v in report["policies"].items() if k not in uncapped) <= cap + 1e-8


@pytest.mark.parametrize("difficulty", PRESETS)
def test_a_cap_that_cannot_be_met_takes_the_blame(client, difficulty):
    with pytest.raises(SlotproofError, match="Relax max_cheap_policy_ratio"):
        generated(client, difficulty, 1, max_cheap_policy_ratio=0)


@pytest.mark.parametrize("difficulty", PRESETS)
def test_the_new_keys_work_on_every_preset(client, difficulty):
    tasks = generated(
        client,
        difficulty,
        team_offset_range=[-3, 3],
        timezone_offset_range=[0, 1],
        peak_count_range=[1, 1],
        preferred_day_spread=0,
        social_hours_range=[10, 15.5],
        max_valid_ratio=1,
    )
    for each in tasks:
        offsets = [who.timezone_offset_hours for who in each.task.attendees]
        assert max(offsets) - min(offsets) <= 1
        assert len({who.preferred_day for who in each.task.attendees}) == 1
        assert all(10 <= hour <= 15.5 for hour in local_hours(each))
    assert len({each.task.attendees[0].timezone_offset_hours for each in tasks}) > 2
    assert len({each.task.attendees[0].preferred_day for each in tasks}) > 1


@pytest.mark.parametrize("difficulty", PRESETS)
def test_null_keeps_the_presets_value(client, difficulty):
    nulls = dict.fromkeys(NEW_KEYS)
    assert generated(client, difficulty, 3, **nulls) == generated(client, difficulty, 3)


def test_offsets_that_add_up_to_more_than_a_day_are_refused(client):
    with pytest.raises(SlotproofError, match=r"team_offset_range: .* offset of 24 hours"):
        generated(client, "expert", team_offset_range=[0, 23])


@pytest.mark.parametrize(
    ("difficulty", "overrides"),
    [
        ("expert", {"social_hours_range": [9.25, 15]}),
        ("expert", {"max_ablation_ratio": 0.9}),
        ("expert", {"score_check_budget": 0, "max_cheap_policy_ratio": 0.3}),
        ("expert", {"score_check_budget": 40, "max_cheap_policy_ratio": 0.9}),
        ("medium", {"social_hours_range": [7, 21], "max_cheap_policy_ratio": 0.99}),
    ],
)
def test_the_prefilter_rejects_only_what_the_scorer_would(difficulty, overrides):
    config, rows = PRESETS.config(difficulty, overrides), 300
    batch = Attempts(
        config, KeyedBatchRng(np.zeros(rows, np.uint64), np.arange(rows, dtype=np.uint64))
    )
    charged = Counter()
    for row, failure in enumerate(prefilter(batch).tolist()):
        if failure != PASSED:
            task = MeetingTask(
                task_id="t",
                difficulty=difficulty,
                score_check_budget=config.score_check_budget,
                **batch.task_fields(row),
            )
            # The prefilter does not play `midday_checks`, so an ablation may take its blame.
            is_ablation = CONFIG_CRITERIA[failure] == "max_ablation_ratio"
            judged = config.model_copy(update={"max_cheap_policy_ratio": 1} if is_ablation else {})
            assert (
                failed_config_criterion(judged, task, enumerate_windows(task))
                == CONFIG_CRITERIA[failure]
            )
            charged[CONFIG_CRITERIA[failure]] += 1
    assert all(charged[key] for key in overrides if key in CONFIG_CRITERIA)
