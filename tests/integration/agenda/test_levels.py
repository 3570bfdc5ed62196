"""Scenarios of each kind, and the bare agendas that the key `level` makes of them."""

from collections import Counter
from dataclasses import replace
from datetime import date
from functools import cache

import pytest

from slotproof import GeneratorSettings, SlotproofError
from slotproof._families.agenda.answers import AgendaProposal, Placement
from slotproof._wire.tasks import digest_of, encode_task
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios import facts
from slotproof_oracle.families.agenda.generator.scenarios.agenda import agenda_of, cost_of
from slotproof_oracle.families.agenda.generator.scenarios.constraints import Constraints
from slotproof_oracle.families.agenda.generator.scenarios.facts import Span
from slotproof_oracle.families.agenda.generator.scenarios.kinds import draw_kind
from slotproof_oracle.families.agenda.generator.scenarios.levels import (
    TOP_LEVELS,
    draw_kind_and_level,
)
from slotproof_oracle.families.agenda.generator.scenarios.policies import Planner
from slotproof_oracle.families.agenda.generator.scenarios.scenario import (
    USER,
    Block,
    Person,
    Prices,
    Scenario,
)
from slotproof_oracle.families.agenda.generator.scenarios.search import draw_scenario
from slotproof_oracle.families.agenda.generator.search import generate
from slotproof_oracle.families.agenda.proofs import solve
from slotproof_oracle.families.agenda.scorer import Scorer

# A level 5 of these is slow to find, or does not exist.
HIGHEST = {"interview_day": 4, "make_room": 4}
CASES = [(kind, level) for kind in TOP_LEVELS for level in (1, 3, HIGHEST.get(kind, 5))]
each_case = pytest.mark.parametrize(("kind", "level"), CASES)


@cache
def drawn(kind, level):
    return draw_scenario(kind, level, KeyedRng(0))


def tasks(count=1, **overrides):
    settings = GeneratorSettings(family="agenda", difficulty="easy", seed=7, overrides=overrides)
    return [each.task for each in generate(settings, range(count))]


def least_and_baseline(scenario):
    solution = solve(agenda_of(scenario, "task"), 60)
    return cost_of(scenario, solution.best_score), cost_of(scenario, solution.agenda.baseline_score)


def verdict_on(scenario, places):
    schedule = [
        Placement(
            meeting_id=f"meeting-{n + 1}",
            start_time=scenario.instant(start),
            room_id=None if room is None else f"room-{room + 1}",
            chosen_person_ids=[] if chosen is None else [f"person-{chosen + 1}"],
        )
        for n, (start, room, chosen) in enumerate(places)
    ]
    return Scorer(agenda_of(scenario, "task")).verdict(AgendaProposal(schedule=schedule))


@each_case
@pytest.mark.long
def test_the_whole_proof_confirms_the_least_cost_and_the_gap(kind, level):
    scenario = drawn(kind, level)
    least, baseline = least_and_baseline(scenario)
    assert least == scenario.least_cost
    assert baseline - least >= {1: 0, 3: 2, 4: 2, 5: 3}[level]


@each_case
def test_a_plan_that_ignores_the_planted_facts_would_be_cheaper(kind, level):
    scenario = drawn(kind, level)
    own = facts.StepsInOrder | facts.Visit | facts.NeedsFeature if scenario.pools else ()
    kept = tuple(each for each in scenario.statements if isinstance(each.fact, own))
    assert least_and_baseline(replace(scenario, statements=kept))[0] < scenario.least_cost


@each_case
def test_the_scorer_agrees_with_the_generators_own_plans(kind, level):
    scenario = drawn(kind, level)
    planner = Planner(scenario)
    plans = list(planner.plans(9, KeyedRng(1)))
    repaired = list(planner.repaired_plans(9, KeyedRng(1)))
    assert plans
    assert repaired
    for cost, places in plans + repaired:
        verdict = verdict_on(scenario, places)
        assert (verdict.valid, cost_of(scenario, verdict.score)) == (True, cost)


@pytest.mark.parametrize("kind", ["absence", "room_closed"])
@pytest.mark.parametrize("level", [1, 3, 5])
def test_the_week_as_it_stands_is_free_and_only_the_request_spoils_it(kind, level):
    scenario = drawn(kind, level)
    places = [meeting.current for meeting in scenario.meetings]
    assert not verdict_on(scenario, places).valid
    assert verdict_on(replace(scenario, days_away=(), closed_floor=None), places).score == 1


@pytest.mark.parametrize("level", [1, 3, 4])
def test_the_best_way_to_make_room_moves_a_meeting(level):
    scenario = drawn("make_room", level)
    places = [meeting.current for meeting in scenario.meetings[1:]]
    starts = (24 * day + hour for day in scenario.days for hour in range(8, 18))
    for verdict in (verdict_on(scenario, [(start, None, None), *places]) for start in starts):
        assert not verdict.valid or cost_of(scenario, verdict.score) > scenario.least_cost


@each_case
def test_no_fact_repeats_a_subject_and_an_outdated_one_differs(kind, level):
    def subject(fact):
        return type(fact), *list(vars(fact).values())[:1]

    statements = drawn(kind, level).statements
    assert len({subject(fact) for fact, _ in statements}) == len(statements)
    assert all(subject(old) == subject(fact) and old != fact for fact, old in statements if old)


@each_case
def test_blocks_lie_in_working_hours_and_never_overlap(kind, level):
    for person in drawn(kind, level).people:
        cells = Counter(
            (week, day, hour)
            for block in person.blocks
            for week in block.weeks
            for day in block.weekdays
            for hour in range(*block.hours)
        )
        assert set(cells.values()) <= {1}
        assert all(hour in range(*person.hours) for _, _, hour in cells)


def test_a_weekly_hour_is_priced_over_a_clock_change():
    # London is 5 hours ahead of New York in the first week, and 4 in the next two.
    lunch = Block("lunch", (0,), Span(13, 14), (0, 1, 2))
    people = (
        Person("America/New_York", Span(9, 17)),
        Person("Europe/London", Span(13, 17), (lunch,)),
    )
    prices = Prices(focus=3, lunch=2, tentative=1, missed=5)
    scenario = Scenario("weekly_slot", 1, date(2024, 3, 4), (0,), people, (), prices, weeks=3)
    monday = {hour: price for hour, price in Constraints(scenario).prices(1).items() if hour < 24}
    assert monday == {8: 2 + 5 + 5, 9: 0 + 2 + 2, 10: 0, 11: 0}


@pytest.mark.parametrize("key", range(10))
def test_a_weekly_slot_spans_a_change_between_its_offices(key):
    scenario = draw_kind("weekly_slot", 2, KeyedRng(key))
    apart = {
        (person.zone, scenario.instant(hour, person.zone) - scenario.instant(hour))
        for person in scenario.people
        for hour in range(12, 7 * 24 * scenario.weeks, 7 * 24)
    }
    assert len(apart) > len({zone for zone, _ in apart}) > 1
    assert all(meeting.people[0] == USER for meeting in scenario.meetings)


def test_a_level_draws_only_the_kinds_that_reach_it():
    pairs = {
        draw_kind_and_level((4, 7), list(TOP_LEVELS), KeyedRng(n), TOP_LEVELS) for n in range(400)
    }
    reached = {(k, n) for k, top in TOP_LEVELS.items() for n in range(4, min(top, 7) + 1)}
    assert pairs == reached - {("interview_day", level) for level in (5, 6, 7)}
    alone = draw_kind_and_level((5, 5), ["interview_day"], KeyedRng(0), TOP_LEVELS)
    assert alone == ("interview_day", 5)


def test_tasks_carry_their_kind_and_level():
    mixed = tasks(8, level=[1, 2], kinds=["absence", "interview_day"], score_check_budget=1)
    assert {task.kind for task in mixed} == {"absence", "interview_day"}
    assert {task.level for task in mixed} == {1, 2}
    assert {(task.difficulty, task.score_check_budget) for task in mixed} == {(None, 1)}


def test_a_number_or_a_name_is_short_for_a_list():
    assert tasks(level=2, kinds="absence") == tasks(level=[2, 2], kinds=["absence"])


@pytest.mark.parametrize(
    ("kind", "digest"),
    [
        ("plan_week", "fa075e8ad02f182d"),
        ("interview_day", "1ca52aba65c3141c"),
        ("absence", "287199a9d1e55b48"),
        ("room_closed", "d66581ababfeac86"),
        ("make_room", "19aa88bbc63171f5"),
    ],
)
def test_tasks_never_change_within_a_version(kind, digest):
    assert digest_of(encode_task(tasks(level=3, kinds=kind)[0]))[:16] == digest


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        ({"level": 11}, "level.*10"),
        ({"level": [6, 3]}, "reversed"),
        ({"level": "high"}, "level"),
        ({"kinds": ["absence"]}, "kinds.*needs a level"),
        ({"level": 3, "kinds": ["absense"]}, "kinds.*absence"),
        ({"level": 3, "kinds": ["weekly_slot"]}, "kinds.*workspaces only"),
        ({"level": [3, 8], "kinds": ["make_room"]}, "level.*stop at level 4"),
        ({"level": 3, "meeting_count_range": [2, 3]}, "meeting_count_range.*no effect"),
    ],
)
def test_bad_settings_say_how_to_mend_them(overrides, advice):
    with pytest.raises(SlotproofError, match=advice):
        tasks(**overrides)


@pytest.mark.parametrize("level", [8, 9, 10])
def test_the_top_weeks_book_half_of_everyones_hours(level):
    scenario = draw_kind("plan_week", level, KeyedRng(level))
    booked = sum(meeting.hours * len(meeting.people) for meeting in scenario.meetings)
    assert 0.42 < booked / ((len(scenario.people) - 1) * len(scenario.days) * 8) < 0.65
    steps = [(meeting.group, meeting.step) for meeting in scenario.meetings]
    assert len(set(steps)) == len(steps)
