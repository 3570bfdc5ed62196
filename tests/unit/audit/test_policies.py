"""The policies' expectations, against sums by hand, brute force and agents that really play."""

import json
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slotproof import GeneratorSettings
from slotproof_oracle.families.meeting.policies import expected_best
from slotproof_oracle.families.meeting.scorer.verdicts import MeetingScorer
from tests.support.meetings import person, room, sloped_json, task_json, window
from tests.support.reference_data import shared_path


@given(st.lists(st.floats(0, 1), max_size=7), st.integers(0, 4), st.integers(1, 12))
def test_the_best_of_some_draws_is_the_mean_over_every_subset(scores, zeros, draws):
    population = scores + [0.0] * zeros
    subsets = combinations(population, min(draws, len(population)))
    expected = fmean(max(subset, default=0) for subset in subsets)
    assert expected_best(scores, len(population), draws) == pytest.approx(expected, abs=1e-12)


def test_a_task_worked_out_by_hand(audit):
    # The five windows score 0, 0.5, 0.6, 0.7 and 0.8, and there are three checks.
    assert audit(sloped_json())["policies"] == pytest.approx(
        {
            "random": 0.52 / 0.8,
            "random_valid": 0.65 / 0.8,
            "earliest_valid": 0.5 / 0.8,
            "blind_checks": (6 * 0.8 + 3 * 0.7 + 0.6) / 10 / 0.8,
            "valid_checks": (3 * 0.8 + 0.7) / 4 / 0.8,
            # The search ends before midday.
            "midday_checks": 0,
            "fixed_time": 1,
            # They prefer the afternoon, so all of these try the last start.
            "middle_preference": 1,
            "no_preferences": 1,
            "no_calendars": 1,
        }
    )


@pytest.mark.parametrize(
    ("stored", "flags", "score"),
    [
        ({"score_check_budget": 0}, (), 0.65),
        ({"score_check_budget": 2}, (), (3 * 0.8 + 2 * 0.7 + 0.6) / 6),
        ({"score_check_budget": 2}, ("--score-check-budget", 1000), 0.8),
        ({"max_tool_calls": 3}, (), (3 * 0.8 + 2 * 0.7 + 0.6) / 6),
        ({"max_turns": 1}, (), 0.65),
        ({}, ("-a", '{"max_turns": 1}'), 0.65),
    ],
)
def test_policies_spend_only_the_checks_that_an_episode_would_allow(audit, stored, flags, score):
    report = audit({"task": sloped_json(), "settings": stored}, flags=flags)
    assert report["policies"]["valid_checks"] == pytest.approx(score / 0.8)


def _candidates(task):
    """Each window's absolute start in minutes, and its score if it is valid."""
    judge, minutes = MeetingScorer(task), 30 * task.meeting_duration_slots
    for day in range(task.num_days):
        for start in range(
            60 * task.search_start_hour, 60 * task.search_end_hour - minutes + 1, 30
        ):
            for place in task.rooms:
                proposal = window(f"{start // 60}:{start % 60}", day, minutes, place.room_id)
                verdict = judge.verdict(proposal, explain=False)
                yield 1440 * day + start, verdict.score if verdict.valid else None


def test_generated_tasks_against_brute_force(client, audit):
    tasks = [
        generated.task
        for difficulty in ("easy", "medium", "hard", "expert")
        for generated in client.generate(GeneratorSettings(difficulty=difficulty), count=4)
    ]
    shares, valid_windows = [], []
    for task in tasks:
        windows = list(_candidates(task))
        best = max(score or 0 for _, score in windows)
        every = [(score or 0) / best for _, score in windows]
        valid = [(start, score / best) for start, score in windows if score is not None]
        good = [share for _, share in valid]
        valid_windows.append(valid)
        shares.append(
            {
                "random": fmean(every),
                "random_valid": fmean(good),
                "earliest_valid": min(valid)[1],
                "blind_checks": fmean(map(max, combinations(every, 2))),
                "valid_checks": fmean(map(max, combinations(good, min(2, len(good))))),
            }
        )

    def aiming_at(target):
        return fmean(min(v, key=lambda w: (abs(w[0] - target), w[0]))[1] for v in valid_windows)

    target = max(range(0, 7 * 1440, 30), key=aiming_at)
    expected = {name: fmean(share[name] for share in shares) for name in shares[0]}
    lines = (json.loads(task.model_dump_json()) for task in tasks)
    report = audit(*lines, flags=("--score-check-budget", 2))
    expected["fixed_time"] = aiming_at(target)
    assert {name: report["policies"][name] for name in expected} == pytest.approx(expected)
    day, minute = divmod(target, 1440)
    assert report["tuned_to"] == {
        "fixed_time": f"day {day}, {minute // 60:02}:{minute % 60:02} UTC"
    }


def test_fixed_time_takes_the_earlier_of_two_equally_near_windows(audit):
    # The first task pins the time at 10:00. The second offers 09:00 (0.5) and 11:00 (1).
    peak = {"early_penalty_per_hour": 2.0, "late_penalty_per_hour": 2.0}
    pinned = task_json(person(preferred_start_hour=10.0, preferred_end_hour=11.0, **peak))
    late = person(preferred_start_hour=11.0, early_penalty_per_hour=0.25)
    report = audit(pinned, task_json(late, rooms=[room(1, [[20, 22]])]))
    assert report["policies"]["fixed_time"] == pytest.approx(0.75)


def test_infeasible_tasks_do_not_make_a_set_look_harder(audit):
    report = audit(sloped_json(), task_json(rooms=[room(1, [[0, 48]])]))
    assert (report["tasks"], report["rated_tasks"]) == (2, 1)
    assert report["policies"] == audit(sloped_json())["policies"]
    assert "leave out 1 task whose optimum is 0" in report["verdict"]


@pytest.mark.long
def test_any_valid_window_earns_most_of_the_optimum_on_the_peers_tasks(cli):
    report = cli("audit", shared_path("data/meeting/presets.jsonl"), "--json").json
    assert report["tasks"] == 120
    assert report["policies"]["random_valid"] == pytest.approx(0.93, abs=0.01)
    assert 0.02 <= report["flags"]["rewards_absence"] <= 0.1
    assert report["flags"]["fails_criteria"] == 0
    assert "barely tell skill" in report["verdict"]
