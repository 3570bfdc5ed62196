"""Planning requests: the goal, the texts that state it, and the settings that draw them."""

import re
from datetime import date, timedelta
from functools import cache
from string import Formatter

import pytest

from slotproof import SlotproofError
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_env.families.workspace.events.views import _AGE
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.levels import TOP_LEVELS
from slotproof_oracle.families.agenda.generator.scenarios.search import draw_scenario
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.generator.phrases import dated
from slotproof_oracle.families.workspace.generator.planning.presentation import Presentation
from slotproof_oracle.families.workspace.generator.planning.request import day_phrases
from slotproof_oracle.families.workspace.generator.planning.writer import templates
from slotproof_oracle.families.workspace.generator.presets import PLANNING_LEVELS
from slotproof_oracle.families.workspace.proofs import solve
from tests.support.reference_data import ROOT
from tests.support.workspace_tasks import draw

SPLITS = ("train", "eval")
every_kind = pytest.mark.parametrize("kind", TOP_LEVELS)


@cache
def scenario_of(kind, level):
    return draw_scenario(kind, level, KeyedRng("planning", kind, level))


@cache
def presentations(kind):
    """Enough of them to use most wordings."""
    scenario = scenario_of(kind, 3)
    return [Presentation(scenario, split, KeyedRng(n)) for split in SPLITS for n in range(8)]


def lines_in(world):
    """Each line of text, with its holder and its date."""
    notes = [(None, note) for note in world.policy]
    notes += [(person.email, note) for person in world.people for note in person.notes]
    for holder, note in notes:
        yield from ((holder, str(note.date), line) for line in note.text.splitlines())
    for event in world.events:
        for line in (event.description or "").splitlines():
            yield event.summary, line[:10] if line[:4].isdigit() else "", line


def binding_facts(shown):
    """What a reader is left with who keeps the latest fact of each kind about each subject."""
    latest = {}
    for holder, day, line in sorted(lines_in(shown.world), key=lambda each: each[1]):
        for entry in shown.intent.steps[0].plan.glossary:
            for fact in entry.facts if entry.text in line else ():
                key = fact.kind, fact.meeting or holder
                assert key not in latest or latest[key][0] < day, line
                latest[key] = day, fact
    return {key: fact for key, (_, fact) in latest.items() if not fact.withdrawn}


@every_kind
@pytest.mark.parametrize("level", [1, 3])
def test_the_goal_has_the_least_cost_of_its_scenario(kind, level):
    scenario = scenario_of(kind, level)
    shown = Presentation(scenario, "train", KeyedRng(level))
    task = WorkspaceTask(task_id="t", request="Plan.", world=shown.world, goals=(shown.goal,))
    assert solve(task, 60).workspace.least_cost == scenario.least_cost


@every_kind
def test_the_texts_state_just_the_rules_of_the_goal(kind):
    for shown in presentations(kind):
        plan, world, facts = shown.goal.plan, shown.world, binding_facts(shown)
        titles = {event.event_id: event.summary for event in world.events}
        meetings = {each.summary: each for each in plan.book}
        meetings |= {titles[each.event_id]: each for each in plan.move}
        people = {rule.email: rule for rule in plan.people}
        names = {person.email: person.name for person in world.people}

        def stated(kind, *fields, facts=facts):
            found = ((subject, fact) for (own, subject), fact in facts.items() if own == kind)
            return {(subject, *(getattr(fact, f) for f in fields)) for subject, fact in found}

        def held(rules, field):
            return {(key, value) for key, rule in rules.items() if (value := getattr(rule, field))}

        assert stated("costs", "costs") == {(None, plan.costs)}
        assert stated("grid", "minutes") == {(None, plan.step_minutes)}
        assert bool(stated("movable")) == bool(plan.move)
        assert {bool(each.room_ids) for each in meetings.values()} == {bool(stated("rooms"))}
        assert stated("deadline", "end_time") == held(meetings, "latest_end_time")
        assert stated("not_before", "start_time") == held(meetings, "earliest_start_time")
        assert stated("daily_cap", "count") == held(people, "max_meetings_per_day")
        assert stated("room_feature", "name") == {
            (title, feature) for title, (feature,) in held(meetings, "room_features")
        }
        assert stated("meeting_hours", "from_hour", "to_hour") == {
            (email, int(str(hours.start)[:2]), int(str(hours.end)[:2]) or 24)
            for email, (hours,) in held(people, "meeting_hours")
        }
        assert stated("away", "start_time", "end_time") == {
            (each.email, each.start_time, each.end_time)
            for each in plan.closures
            if each.email in names.keys() - {world.user}
        }
        assert stated("after", "name", "minutes") == {
            (*(titles.get(n, n) for n in (g.second_meeting_id, g.first_meeting_id)), g.minutes)
            for g in plan.gaps
        }
        assert stated("meeting", "minutes", "people", "optional_people") == {
            (
                each.summary,
                each.duration_minutes,
                tuple(map(names.get, each.attendees)),
                tuple(map(names.get, each.optional_attendees)),
            )
            for each in plan.book
        }
        members = {team.name: team.members for team in world.teams}
        assert {(title, members[name]) for title, name in stated("pool", "name")} == {
            (each.summary, tuple(sorted(pool.person_ids)))
            for each in plan.book
            for pool in each.pools
        }


@every_kind
def test_each_entry_of_the_glossary_is_in_the_world_and_names_no_id(kind):
    for shown in presentations(kind):
        lines = [line for *_, line in lines_in(shown.world)]
        for entry in shown.intent.steps[0].plan.glossary:
            assert any(entry.text in line for line in lines), entry.text
        text = shown.intent.model_dump_json()
        assert "@" not in text
        assert not any(event.event_id in text for event in shown.world.events)


@every_kind
def test_some_texts_no_longer_hold_and_none_is_from_the_future(kind):
    for shown in presentations(kind):
        glossary = shown.intent.steps[0].plan.glossary
        assert sum(len(entry.facts) for entry in glossary) > len(binding_facts(shown))
        assert max(day for _, day, _ in lines_in(shown.world)) <= str(shown.world.now.date())


@every_kind
def test_no_remark_is_newer_than_the_time_at_which_its_event_was_updated(kind):
    for shown in presentations(kind):
        titles = {event.summary for event in shown.world.events}
        days = [day for holder, day, _ in lines_in(shown.world) if holder in titles]
        assert max(days, default="") <= str((shown.world.now - _AGE).date())


@every_kind
def test_only_the_explicit_phrasing_gives_ids_and_iso_dates(kind):
    for shown in presentations(kind):
        (calendar,) = shown.world.calendars
        explicit, natural = (shown.request(explicit=each) for each in (True, False))
        assert calendar.calendar_id in explicit
        assert re.search(r"\d{4}-\d\d-\d\d", explicit)
        assert not re.search(r"@|\d{4}", natural)


@pytest.mark.parametrize("split", SPLITS)
@every_kind
def test_each_request_gives_its_days_and_can_be_filled_in(kind, split, monkeypatch):
    needed = {
        "plan_week": [{"days", "sometime"}],
        "interview_day": [{"days", "during"}],
        "absence": [{"away", "days_away"}],
        "room_closed": [{"floor"}, {"during"}],
        "make_room": [{"event"}, {"either", "sometime"}],
        "weekly_slot": [{"start"}, {"weeks", "last_week"}],
    }[kind]
    shown = Presentation(scenario_of(kind, 1), split, KeyedRng(0))
    for template in templates(split)[kind]:
        parts = {name.lower() for _, name, _, _ in Formatter().parse(template) if name}
        assert all(parts & choices for choices in needed), template
        monkeypatch.setitem(templates(split), kind, [template])
        assert "{" not in shown.request(explicit=False)


@every_kind
def test_the_world_states_what_the_request_leaves_out(kind):
    scenario = scenario_of(kind, 3)
    days = [scenario.monday + timedelta(days=day) for day in scenario.days]
    for n, shown in enumerate(presentations(kind)):
        words = templates(SPLITS[n // 8])
        policy = "\n".join(note.text for note in shown.world.policy)
        assert shown.world.calendars[0].summary in policy
        assert any(text in policy for text in words["least_total"])
        assert re.search("organises need not attend|Organisers attend only if invited", policy)
        priced = [note.text for note in shown.world.policy if "focus time" in note.text]
        assert {bool(re.search(r"as free \w+ nothing and block nothing", t)) for t in priced} == {
            True
        }
        if kind == "absence":
            assert f"{dated(days[0])} to {dated(days[-1])}" in policy
        elif kind in ("room_closed", "make_room"):
            assert any(text in policy for text in words[f"policy_{kind}"])
        elif kind == "weekly_slot":
            weekdays = listed([f"{day:%A}" for day in days], "or")
            assert any(weekdays in line for *_, line in lines_in(shown.world))


@pytest.mark.parametrize(
    ("count", "style", "during", "sometime"),
    [
        (1, "ordinal", "on Monday the 31st", "on Monday the 31st"),
        (1, "date", "on Monday 31 March", "on Monday 31 March"),
        (2, "next", "next Monday and Tuesday", "next Monday or Tuesday"),
        (2, "date", "on 31 March and 1 April", "on 31 March or 1 April"),
        (3, "ordinal", "from the 31st to 2nd", "between the 31st and 2nd"),
        (5, "date", "next week", "next week"),
        (5, "iso", "from 2025-03-31 to 2025-04-04", "between 2025-03-31 and 2025-04-04"),
    ],
)
def test_days_are_named_as_people_name_them(count, style, during, sometime):
    phrases = day_phrases([date(2025, 3, 31) + timedelta(days=n) for n in range(count)], style)
    assert (phrases["during"], phrases["sometime"]) == (during, sometime)


@pytest.mark.parametrize("split", SPLITS)
def test_a_request_says_what_is_to_be_booked_and_names_no_other_calendar(split):
    words = templates(split)
    for text in words["plan_week"]:
        assert re.search("meeting|reviews", text), text
    for text in words["weekly_slot"]:
        assert re.search("call|check-ins|syncs|catch-ups", text), text
        # That could be when they start, or how long they run.
        assert "weeks from {start}" not in text
    assert not any(re.search(r"\bcal(endar)?\b(?!})", text) for text in words["interview_day"])


@pytest.mark.parametrize("split", SPLITS)
def test_a_limit_says_that_it_is_on_the_end(split):
    words = templates(split)
    for text in (*words["ends_early"], *words["deadline"]):
        assert re.search(r"\b(over|done|finish\w*|end\w*|wrap\w*|out of|run past)\b", text), text


@pytest.mark.parametrize("split", SPLITS)
def test_a_correction_names_what_it_replaces(split):
    """Other notes may lie between the two, or share a date with either."""
    for kind in ("meeting_hours", "daily_cap", "away", "deadline", "not_before", "room_feature"):
        for text in templates(split)[f"{kind}_replaced"]:
            assert "{" in text, text
            assert not re.search("previous|last note", text), text


def test_the_splits_have_the_same_keys_and_share_no_text():
    train, held_out = map(templates, SPLITS)
    assert train.keys() == held_out.keys()
    first, second = ({text for texts in s.values() for text in texts} for s in (train, held_out))
    assert not first & second


def test_a_level_draws_a_new_natural_request_at_each_index():
    tasks = draw("hard", range(24), level=[1, 2])
    assert {task.kind for task in tasks} == set(PLANNING_LEVELS)
    assert {task.level for task in tasks} == {1, 2}
    assert {task.phrasing for task in tasks} == {"natural"}
    assert len({task.pair_id for task in tasks}) == len(tasks)


def test_a_level_can_be_drawn_in_pairs():
    explicit, natural = draw(level=1, phrasing="both")
    assert (explicit.phrasing, explicit.world) == ("explicit", natural.world)
    assert [natural] == draw(indices=range(1), level=1)


def test_every_other_hard_request_is_a_planning_one():
    small = {"planning_level_range": 1, "people_range": [8, 8], "phrasing": "natural"}
    tasks = draw("hard", range(6), **small)
    assert [task.kind in PLANNING_LEVELS for task in tasks] == [True, False] * 3
    assert [task.level for task in tasks] == [1, None] * 3


def test_a_presets_levels_give_way_to_a_kind_that_stops_lower(monkeypatch):
    monkeypatch.setitem(PLANNING_LEVELS, "absence", 1)
    assert [task.level for task in draw("expert", range(1), kinds="absence")] == [1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"level": 11}, "^overrides.level: must be at most 10[^;]*$"),
        ({"level": [6, 3]}, "is reversed"),
        ({"level": 3, "kinds": "share"}, "level: needs a planning kind"),
        ({"level": 3, "sandbox": True}, "level: is for requests"),
        (
            {"level": 10, "kinds": "weekly_slot"},
            "stop at level 5; lower it, or add plan_week or negotiate to",
        ),
        ({"kinds": ["share", "absence"]}, "planning_share: is 0, so absence would never be drawn"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(overrides, message):
    with pytest.raises(SlotproofError, match=message):
        draw(**overrides)


def test_the_manual_has_each_kind():
    text = (ROOT / "docs/families/planning.md").read_text()
    assert all(f"| `{kind}` |" in text for kind in PLANNING_LEVELS)
