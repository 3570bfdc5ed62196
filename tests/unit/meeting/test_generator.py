import hashlib

import pytest
from grpc import StatusCode

from slotproof import GeneratorSettings, SlotproofError
from slotproof_oracle.families.meeting.generator import search as generator
from slotproof_oracle.families.meeting.generator.prefilter import PASSED

ANYTHING = {
    "min_valid_candidates": 0,
    "max_valid_ratio": 1,
    "max_random_baseline_score": 1,
    "max_near_optimal_count": 10_000,
    "min_best_score": 0,
}


def draw(client, count, start=0, **settings):
    return list(client.generate(GeneratorSettings(**settings), count=count, start=start))


@pytest.mark.parametrize(
    ("difficulty", "pinned"),
    [
        ("easy", "ce2b80d7b4ace9be"),
        ("medium", "92ee1f95c346b67f"),
        ("hard", "ef24deeb4d2826c2"),
        ("expert", "b8c225067cf2414e"),
    ],
)
def test_tasks_and_their_digests_are_the_same_in_every_release(client, difficulty, pinned):
    digests = "".join(each.solution.task_digest for each in draw(client, 20, difficulty=difficulty))
    assert hashlib.sha256(digests.encode()).hexdigest()[:16] == pinned


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"search_start_hour_range": [0, 0], "search_end_hour_range": [24, 24], "max_valid_ratio": 1,
         "busy_blocks_per_attendee_range": [15, 30], "timezone_offset_range": [-12, 14],
         "attendee_count_range": [2, 4], "back_to_back_penalty_range": [0.2, 0.4],
         "max_near_optimal_count": 2, "min_best_score": 0.7},
    ],
    ids=["preset", "across midnight"],
)  # fmt: skip
def test_the_prefilter_changes_nothing_but_the_speed(monkeypatch, overrides):
    settings = GeneratorSettings(difficulty="easy", overrides=overrides)
    filtered = generator.generate(settings, range(60))
    real = generator.prefilter
    monkeypatch.setattr(generator, "prefilter", lambda *given: 0 * real(*given) + PASSED)
    unfiltered = generator.generate(settings, range(60))
    assert [search.task for search in filtered] == [search.task for search in unfiltered]


def test_the_prefilters_ablations_change_nothing_but_the_speed(monkeypatch):
    settings = GeneratorSettings(difficulty="expert")
    filtered = [each.task for each in generator.generate(settings, range(4))]
    monkeypatch.setattr(generator, "prefilter", lambda batch: 0 * batch.days + PASSED)
    assert [each.task for each in generator.generate(settings, range(4))] == filtered


def test_every_drawing_override_takes_effect(client):
    overrides = ANYTHING | {
        "attendee_count_range": [25, 25],
        "window_days_range": [9, 9],
        "search_start_hour_range": [6, 6],
        "search_end_hour_range": [7, 7],
        "meeting_duration_choices": [12],
        "timezone_offset_range": [2, 2],
        "required_fraction_range": [0.1, 0.1],
        "busy_blocks_per_attendee_range": [1, 1],
        "busy_block_length_range": [5, 5],
        "room_count_range": [7, 7],
        "room_unavailable_blocks_range": [1, 1],
        "room_unavailable_block_length_range": [2, 2],
        "hard_time_probability": 1,
        "hard_time_tolerance_hours_range": [3, 3],
        "preferred_window_hours_range": [6, 6],
        "early_penalty_range": [0.011, 0.011],
        "late_penalty_range": [0.012, 0.012],
        "day_penalty_range": [0.013, 0.013],
        "back_to_back_penalty_range": [0.014, 0.014],
        "optional_absence_penalty_range": [1, 1],
        "score_check_budget": 0,
        "near_optimal_delta": 0.5,
    }
    task = draw(client, 1, overrides=overrides)[0].task
    # The end is raised to four hours after the start, and the meeting is cut to fit.
    assert (task.search_start_hour, task.search_end_hour, task.meeting_duration_slots) == (6, 10, 7)
    assert (task.num_days, task.score_check_budget, task.near_optimal_delta) == (9, 0, 0.5)
    # A tenth of 25 rounds to the even 2.
    assert (len(task.attendees), sum(who.required for who in task.attendees)) == (25, 2)
    assert [b - a for room in task.rooms for a, b in room.unavailable_blocks] == [2] * 7
    for who in task.attendees:
        assert (who.timezone_offset_hours, [b - a for a, b in who.busy_blocks]) == (2, [5])
        assert who.preferred_end_hour - who.preferred_start_hour == pytest.approx(6)
        assert who.hard_end_hour - who.hard_start_hour == pytest.approx(12)
        assert [value for name, value in who if "penalty" in name] == [
            0.011,
            0.012,
            0.013,
            0.014,
            1,
        ]


def test_null_and_the_presets_own_value_change_nothing(client):
    same = {"min_best_score": None, "window_days_range": [4.0, 5], "max_generation_attempts": 999}
    assert draw(client, 3, difficulty=" Medium ", overrides=same) == draw(client, 3)


@pytest.mark.parametrize(
    "impossible",
    [
        {"min_valid_candidates": 500},
        {"max_valid_ratio": 0},
        {"max_random_baseline_score": 0},
        {"max_near_optimal_count": 0},
        {"min_best_score": 1},
    ],
)
def test_an_impossible_setting_names_its_criterion(client, impossible):
    with pytest.raises(SlotproofError, match=f"Relax {next(iter(impossible))}") as raised:
        draw(client, 100, overrides=ANYTHING | {"min_valid_candidates": 1} | impossible)
    assert raised.value.code is StatusCode.FAILED_PRECONDITION


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"difficulty": "hrad"}, 'did you mean "hard"'),
        ({"family": "party"}, "use one of meeting"),
        ({"overrides": {"atendee_count_range": [1, 2]}}, 'did you mean "attendee_count_range"'),
        ({"overrides": {"min_best_scor": None}}, 'did you mean "min_best_score"'),
        ({"overrides": {"attendee_count_range": 5}}, r"must be a range such as \[2, 5\]"),
        ({"overrides": {"attendee_count_range": [5, 3]}}, "is reversed"),
        ({"overrides": {"attendee_count_range": [5, 1001]}}, "must be at most 1,000"),
        ({"overrides": {"window_days_range": [1, 367]}}, "must be at most 366"),
        ({"overrides": {"room_count_range": [1, 101]}}, "must be at most 100"),
        ({"overrides": {"day_penalty_range": [0.0001, 0.0002]}}, "at most 3 decimals"),
        ({"overrides": {"meeting_duration_choices": []}}, "must have at least 1"),
        ({"overrides": {"score_check_budget": True}}, "must be a whole number, not true"),
    ],
)
def test_a_bad_setting_is_refused_with_advice(client, settings, message):
    with pytest.raises(SlotproofError, match=message) as raised:
        draw(client, 1, **settings)
    assert raised.value.code is StatusCode.INVALID_ARGUMENT
    assert raised.value.field_violations
