"""Flags, distributions and where the optimum lies, on tasks that can be worked out by hand."""

import json

import pytest

from tests.support.meetings import person, room, sloped_json, task_json, window_json
from tests.support.reference_data import shared_path

BEST = window_json("11:00")


def test_an_infeasible_set_has_no_policies(audit):
    report = audit(task_json(rooms=[room(1, [[0, 48]])], task_id="full"))
    assert report["flags"]["infeasible"] == 1
    assert report["flag_examples"]["infeasible"] == ["full"]
    assert set(report["policies"].values()) == {None}
    assert "teach nothing" in report["verdict"]


def test_a_duplicate_differs_only_in_labels_and_order(audit):
    one, two = person(1, weight=0.25, busy_blocks=[[0, 4]]), person(2, weight=0.75)
    renamed = one | {"attendee_id": "x", "display_name": "X", "busy_blocks": [[2, 4], [0, 2]]}
    report = audit(
        task_json(one, two, task_id="first"),
        task_json(two, renamed, task_id="disguised", seed=3, difficulty="other"),
        task_json(one | {"busy_blocks": [[0, 5]]}, two, task_id="first"),
        task_json(one | {"late_penalty_per_hour": 0.1}, two, task_id="stricter"),
    )
    assert report["flags"]["duplicate"] == 0.25
    assert report["flag_examples"]["duplicate"] == ["disguised"]


def test_duplicates_are_found_across_batches_and_examples_are_the_first_five(audit):
    report = audit(*(sloped_json(task_id=f"t{number}") for number in range(300)))
    assert report["flags"]["duplicate"] == 299 / 300
    assert report["flag_examples"]["duplicate"] == ["t1", "t2", "t3", "t4", "t5"]


RIGHT = {
    "nothing": {},
    "null": {"oracle": None, "answer": "some words"},
    "ours": {"oracle": {"status": "OPTIMAL", "best_score": 0.8, "best_proposals": [BEST]}},
    "more keys": {"oracle": {"note": "", "best_proposals": [BEST | {"score": 0.8}]}},
    "rounded": {"optimal_score": 0.8000004},
    "counts": {"info": {"oracle_summary": {"total_candidates": 5, "valid_candidates": 4}}},
    "answer": {"answer": json.dumps({"optimal_score": 0.8, "optimal_windows": [BEST]})},
}
WRONG = {
    "score": {"oracle": {"best_score": 0.81}},
    "status": {"oracle": {"status": "INFEASIBLE"}},
    "count": {"oracle": {"valid_candidates": 5}},
    "window": {"oracle": {"best_proposals": [BEST, window_json("10:30")]}},
    "no window": {"oracle": {"best_proposals": []}},
    "bad window": {"oracle": {"best_proposals": [{"day_index": "x"}]}},
    "not a list": {"oracle": {"best_proposals": 3}},
    "loose": {"optimal_score": 0.7},
    "text": {"optimal_score": "high"},
    "huge": {"optimal_score": 10**400},
    "nan": {"optimal_score": float("nan")},
    "not an object": {"oracle": [0.8]},
    "in info": {"info": {"optimal_score": 0.7}},
    "in info as text": {"info": json.dumps({"oracle": {"best_score": 0.7}})},
    "summary": {"info": {"oracle_summary": json.dumps({"best_score": 0.7})}},
    "answer": {"answer": json.dumps({"optimal_windows": [window_json("10:00")]})},
    "one of two": {"oracle": {"best_score": 0.8}, "optimal_score": 0.7},
}


@pytest.mark.parametrize(("claims", "share"), [(RIGHT, 0), (WRONG, 1)])
def test_stored_answers_are_compared_with_the_proof(audit, claims, share):
    report = audit(*({"task": sloped_json(task_id=name)} | claim for name, claim in claims.items()))
    assert report["flags"]["wrong_stored_answer"] == share, report["flag_examples"]


def test_the_first_five_of_many_best_windows_are_a_right_answer(audit):
    five = [window_json(start) for start in ("9:00", "9:30", "10:00", "10:30", "11:00")]
    info = {"calendar_task": task_json(num_days=2), "oracle": {"best_proposals": five}}
    assert audit({"info": info})["flags"]["wrong_stored_answer"] == 0


@pytest.mark.parametrize("name", ["presets", "edges", "natural_plan"])
@pytest.mark.long
def test_the_reference_answers_are_all_confirmed(cli, name):
    report = cli("audit", shared_path(f"data/meeting/{name}.jsonl"), "--json").json
    assert report["flag_examples"]["wrong_stored_answer"] == []


def test_a_task_answers_to_the_criteria_of_its_own_preset(audit):
    # Four windows of five are valid, and easy allows three of ten.
    report = audit(sloped_json(task_id="easy"), sloped_json(task_id="own", difficulty="custom"))
    assert report["flag_examples"]["fails_criteria"] == ["easy"]


def test_generated_tasks_answer_to_their_overrides(cli):
    loose = ("-n", 20, "--set", "max_valid_ratio=1", "--difficulty", "easy")
    assert cli("audit", *loose, "--json").json["flags"]["fails_criteria"] == 0
    cli("generate", *loose, "-o", "loose.jsonl")
    flags = cli("audit", "loose.jsonl", "--json").json["flags"]
    assert flags["fails_criteria"] > 0
    assert flags["wrong_stored_answer"] == 0


def test_an_optimum_that_locks_someone_out_is_flagged(audit):
    def lines(absence):
        # The guest dislikes every window, and is busy only at the first.
        guest = person(2, required=False, weight=0.5, busy_blocks=[[18, 19]], preferred_day=1)
        guest |= {"day_penalty_per_day": 0.5, "optional_absence_penalty": absence}
        return task_json(person(weight=0.5), guest, task_id=str(absence))

    assert audit(lines(0.1), lines(0.9))["flag_examples"]["rewards_absence"] == ["0.1"]


def test_social_hours_run_from_seven_to_nine_for_required_attendees(audit):
    def at(offset, name, required=True):
        far = person(2, weight=0.5, timezone_offset_hours=offset, required=required)
        return task_json(person(weight=0.5), far, task_id=name)

    # Every window from 09:00 to 12:00 UTC ties.
    report = audit(at(-2, "7"), at(-3, "6"), at(9, "21"), at(10, "22"), at(10, "guest", False))
    assert report["flag_examples"]["unsocial_hours"] == ["6", "22"]


def test_distributions(audit):
    report = audit(*(task_json(num_days=days) for days in range(1, 11)))
    candidates = report["distributions"]["candidates"]
    histogram = candidates.pop("histogram")
    assert candidates == {"mean": 27.5, "min": 5, "p10": 5, "p50": 25, "p90": 45, "max": 50}
    assert histogram == [{"start": 5 * n, "end": 5 * n + 5, "tasks": 1} for n in range(1, 11)]
    best = report["distributions"]["best_score"]["histogram"]
    assert best == [{"start": 0.95, "end": 1, "tasks": 10}]
    assert "attempts" not in report["distributions"]


def test_every_attempt_is_kept_or_charged_to_a_criterion(cli):
    report = cli("audit", "--difficulty", "hard", "-n", 40, "--json").json
    attempts = 40 * report["distributions"]["attempts"]["mean"]
    assert attempts == pytest.approx(40 + sum(report["rejections"].values()))
    assert max(report["rejections"], key=report["rejections"].get) == "min_valid_candidates"


def test_tied_optima_share_their_task(audit):
    report = audit(sloped_json(), sloped_json(rooms=[room(1), room(2)], num_days=2))
    # On day 1 of the second task, 11:00 ties as well.
    assert report["optimum"] == {
        "day": {"0": 0.75, "1": 0.25},
        "hour": {"9": 0, "10": 0, "11": 1},
        "room": {"1": 0.75, "2": 0.25},
    }
    assert report["optimum_by_chance"]["hour"] == pytest.approx({"9": 0.4, "10": 0.4, "11": 0.2})


def test_the_verdict_names_a_shortcut_but_not_from_a_handful_of_tasks(audit):
    shortcut = "starting hour in UTC is 11 in 100% of tasks, against 20% by chance"
    assert shortcut in audit(*[sloped_json()] * 40)["verdict"]
    assert "by chance" not in audit(*[sloped_json()] * 3)["verdict"]
