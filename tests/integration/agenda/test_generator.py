"""The agenda generator: purity, its presets' promises, infeasible twins and bad settings."""

import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof import GeneratorSettings
from slotproof._families.agenda.answers import AgendaProposal, Placement
from slotproof._families.agenda.task import AgendaTask
from slotproof._wire.tasks import digest_of, encode_task
from slotproof._zones import zone_named
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator import search
from slotproof_oracle.families.agenda.generator.attempt import draw_attempt
from slotproof_oracle.families.agenda.generator.criteria import best_greedy_draft
from slotproof_oracle.families.agenda.generator.draft import FULL_UTILITY
from slotproof_oracle.families.agenda.generator.presets import PRESETS, AgendaConfig
from slotproof_oracle.families.agenda.generator.week import CELL
from slotproof_oracle.families.agenda.scorer import Scorer
from tests.support.reference_data import ROOT, reference_module


def named(difficulty="easy", seed=7, split="train", **overrides):
    return GeneratorSettings(
        family="agenda", difficulty=difficulty, seed=seed, split=split, overrides=overrides
    )


def draw(difficulty="easy", count=1, **given_settings):
    drawn = search.generate(named(difficulty, **given_settings), range(count))
    return [each.task for each in drawn]


@pytest.fixture(scope="module")
def proved(client):
    return cache(lambda difficulty: list(client.generate(named(difficulty), count=3)))


@pytest.mark.parametrize(
    ("difficulty", "overrides", "digest"),
    [
        ("easy", {}, "d6fb59d7f9082c3d"),
        ("medium", {}, "7b2b99876795f2ba"),
        ("hard", {}, "527512d6333ea99c"),
        ("expert", {}, "3589c3c3caff7f3d"),
        ("medium", {"infeasible_probability": 1}, "4283c24f1f2ce6cc"),
    ],
)
def test_tasks_never_change_within_a_version(difficulty, overrides, digest):
    assert digest_of(encode_task(draw(difficulty, **overrides)[0]))[:16] == digest


def test_only_overrides_that_matter_change_the_id():
    same = draw(meeting_count_range=[3, 4], score_check_budget=None, max_generation_attempts=500)
    (changed,) = draw(score_check_budget=1)
    assert same == draw()
    assert (changed.score_check_budget, changed.meetings) == (1, same[0].meetings)
    assert changed.task_id != same[0].task_id


@pytest.mark.parametrize("difficulty", list(PRESETS))
@pytest.mark.long
def test_tasks_meet_their_presets_criteria(proved, difficulty):
    config = PRESETS.config(difficulty, {})
    for each in proved(difficulty):
        fewest, most = config.meeting_count_range
        best = each.solution.best_score
        assert fewest <= len(each.task.meetings) <= most
        assert each.solution.status == "OPTIMAL"
        assert best >= config.min_best_score
        assert 0 < each.solution.first_fit_score <= config.max_first_fit_ratio * best + 1e-6


@pytest.mark.parametrize("difficulty", list(PRESETS))
def test_the_reference_scorer_accepts_the_best_schedules(proved, difficulty):
    reference = reference_module("agenda_scorer")
    for each in proved(difficulty):
        schedule = each.solution.model_dump(mode="json")["schedule"]
        verdict = reference.evaluate(each.task.model_dump(mode="json"), schedule)
        assert verdict == (True, pytest.approx(each.solution.best_score))


@settings(max_examples=25)
@given(
    seed=st.integers(),
    difficulty=st.sampled_from(["medium", "hard"]),
    step=st.sampled_from([15, 30, 60]),
)
def test_the_generators_own_reading_of_the_rules_agrees_with_the_scorer(seed, difficulty, step):
    config = PRESETS.config(difficulty, {"step_minutes": step, "clock_change_probability": 0.5})
    attempt = draw_attempt(config, 6, KeyedRng(seed))
    week = attempt.finder.week
    for draft in (attempt.draft, best_greedy_draft(attempt, KeyedRng(seed))):
        booked = draft.bookings
        task = AgendaTask(
            task_id="attempt",
            start_time=week.start,
            end_time=week.end,
            step_minutes=step,
            people=attempt.team.people,
            rooms=attempt.team.rooms,
            meetings=[booking.slots.meeting for booking in booked.values()],
            gaps=[
                g
                for g in attempt.draft.gaps
                if {g.first_meeting_id, g.second_meeting_id} <= {*booked}
            ],
        )
        schedule = [
            Placement(
                meeting_id=name,
                start_time=week.start + booking.slot.start * CELL,
                room_id=booking.room_id,
                absent_person_ids={a.person_id for a in booking.slots.meeting.attendees}
                - set(booking.present),
            )
            for name, booking in booked.items()
        ]
        verdict = Scorer(task).verdict(AgendaProposal(schedule=schedule))
        perfect = FULL_UTILITY * sum(booking.slots.weight for booking in booked.values())
        assert (verdict.valid, verdict.score) == (True, pytest.approx(draft.value / perfect))


@pytest.mark.parametrize("probability", [0, 1])
def test_weeks_cross_a_clock_change_as_asked(probability):
    for task in draw("medium", 8, clock_change_probability=probability):
        zones = [zone_named(person.time_zone) for person in task.people]
        offsets = [
            {t.astimezone(z).utcoffset() for t in (task.start_time, task.end_time)} for z in zones
        ]
        assert any(len(each) > 1 for each in offsets) == bool(probability)


def test_teams_have_what_real_ones_have(proved):
    for each in proved("expert"):
        task = each.task
        busy = [event for person in task.people for event in person.busy]
        assert len({person.time_zone for person in task.people}) > 1
        assert {event.bump_penalty is None for event in busy} == {True, False}
        assert any(a.optional for meeting in task.meetings for a in meeting.attendees)
        assert any(gap.ordered for gap in task.gaps)
        assert 0 < 6 * len(task.rooms) < len(task.meetings)


def test_overrides_reach_100_meetings(client):
    (each,) = client.generate(named("easy", meeting_count_range=[100, 100]), count=1)
    assert (len(each.task.meetings), each.solution.status) == (100, "OPTIMAL")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--set", "meeting_count=[3,4]"], 'did you mean "meeting_count_range"'),
        (["--set", "meeting_count_range=[5,101]"], "must be at most 100"),
        (["--set", "meeting_count_range=[5,3]"], "is reversed"),
        (["--set", "step_minutes=20"], "must be 15, 30 or 60"),
        (["--set", "meeting_minutes_choices=[50]"], "multiple of 15"),
        (["--set", "day_penalty_range=[0.001,1]"], "at most 2 decimals"),
        (["--difficulty", "exprt"], 'did you mean "expert"'),
    ],
)
def test_bad_settings_say_how_to_mend_them(cli, arguments, advice):
    assert advice in cli("generate", "--family", "agenda", *arguments, status=2).err


def test_the_manual_gives_every_key_with_its_presets_values():
    manual = (ROOT / "docs/families/agenda.md").read_text()
    for key in AgendaConfig.model_fields:
        values = " | ".join(
            json.dumps(p[key]) if key in p else "-" for p in PRESETS.columns.values()
        )
        assert f"| `{key}` | {values} |" in manual
