"""What a request says, and what it must not."""

import re
from datetime import date, datetime

import pytest

from slotproof._families.workspace.goals import step_of
from slotproof._families.workspace.intent import DayDescription
from slotproof_common.workspace.days import days_meant
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import chain, phrases
from slotproof_oracle.families.workspace.generator.grammar.rules import (
    REGISTERS,
    Choice,
    Fact,
    IfGiven,
    Reference,
    production,
    rules_of,
    tables,
)
from slotproof_oracle.families.workspace.generator.grammar.speaker import Phrase, Speaker, finished
from tests.support.workspace_tasks import draw, links, sample

INSTANT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)"
# A Thursday. The next month starts on a Friday.
TODAY = date(2024, 2, 22)
SPLITS = ("train", "eval")


@pytest.mark.parametrize(
    ("fields", "words", "first", "count"),
    [
        ({"unit": "day", "ahead": 1}, "tomorrow", "02-23", 1),
        ({"unit": "day", "ahead": 2}, "the day after tomorrow", "02-24", 1),
        ({"unit": "week", "weekday": 5}, "this Friday", "02-23", 1),
        ({"unit": "week", "ahead": 1, "weekday": 5}, "next Friday", "03-01", 1),
        ({"unit": "week", "ahead": 1}, "next week", "02-26", 7),
        (
            {"unit": "week", "ahead": 2, "weekday": 1},
            "on Monday of the week after next",
            "03-04",
            1,
        ),
        ({"unit": "week", "ahead": 3}, "during the week of 11 March", "03-11", 7),
        ({"unit": "month", "ahead": 1}, "next month", "03-01", 31),
        (
            {"unit": "month", "ahead": 1, "weekday": 2, "ordinal": 2},
            "on the second Tuesday of next month",
            "03-12",
            1,
        ),
        (
            {"unit": "month", "ahead": 1, "weekday": 5, "ordinal": -1},
            "on the last Friday of next month",
            "03-29",
            1,
        ),
        ({"unit": "date", "date": "2024-04-03"}, "on Wednesday 3 April", "04-03", 1),
    ],
)
def test_the_words_for_a_day_and_the_dates_that_they_mean(fields, words, first, count):
    description = DayDescription(**fields)
    days = days_meant(description, TODAY, None)
    assert (days[0], len(days)) == (date.fromisoformat(f"2024-{first}"), count)
    day = phrases.day(description, TODAY)
    assert words in said(rules_of("train"), Phrase(f"{day.rule}_on", **day.facts))


def said(rules, phrase, register="plain"):
    return {Speaker(rules, register, KeyedRng(n)).say(phrase) for n in range(60)}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["[a|b] {x}."], {"A one.", "B one."}),
        (["go [a ~ {x}]."], {"Go a one.", "Go one a."}),
        (["go [?to {x}] [?with {y}]."], {"Go to one."}),
        (
            ["&can you^ ask a@b.example. b@b.example knows."],
            {"Can you ask a@b.example? b@b.example knows."},
        ),
        (["chat: a", "email plain: b", "c"], {"B", "C"}),
    ],
)
def test_the_notation(texts, expected):
    rules = {"rule": tuple(map(production, texts))}
    assert set(map(finished, said(rules, Phrase("rule", x="one", y=None)))) == expected


@pytest.mark.parametrize("text", ["[a|b", "a]", "{x", "<rule"])
def test_an_open_bracket_is_refused(text):
    with pytest.raises(ValueError, match="bracket is not closed"):
        production(text)


def test_next_month_runs_into_the_new_year():
    assert days_meant(DayDescription(unit="month", ahead=1), date(2023, 12, 31), None)[0] == date(
        2024, 1, 1
    )


@pytest.mark.parametrize(
    ("clock", "spellings"),
    [
        ("09:00", ["09:00", "9am", "9:00 AM"]),
        ("12:00", ["12:00", "noon", "noon"]),
        ("12:30", ["12:30", "12:30pm", "12:30 PM"]),
        ("15:45", ["15:45", "3:45pm", "3:45 PM"]),
    ],
)
def test_the_words_for_a_time(clock, spellings):
    assert [phrases.clock(clock, style) for style in phrases.CLOCK_STYLES] == spellings


def stated(rules, parts):
    """The sets of facts that the parts can state."""
    found = {frozenset()}
    for part in parts:
        match part:
            case Fact(name):
                own = {frozenset([name])}
            case Reference(rule):
                own = {facts for each in rules[rule] for facts in stated(rules, each.parts)}
            case Choice(options):
                own = {facts for each in options for facts in stated(rules, each)}
            case IfGiven(inner):
                own = stated(rules, inner)
            case _:
                continue
        found = {before | facts for before in found for facts in own}
    return found


def test_no_production_leaves_out_a_fact_that_another_states():
    # A signature is free, and so is a date's weekday. The others are parts of a split's own steps.
    free = {"message", "date_on", "room", "terms"}
    for name in (rules_of("train").keys() & rules_of("eval").keys()) - free:
        ways = {facts for split in SPLITS for facts in stated(rules_of(split), [Reference(name)])}
        assert len(ways) == 1, name


@pytest.mark.parametrize("split", SPLITS)
def test_every_rule_can_be_said_in_every_register(split):
    for name, productions in rules_of(split).items():
        registers = {register for each in productions for register in each.registers}
        # Dictation has no lists.
        assert registers == set(REGISTERS) - ({"spoken"} if name == "heading" else set()), name


def test_the_splits_share_no_construction_and_no_word_for_a_step():
    for table in ("constructions", "words"):
        train, test = ({t for ts in tables(s)[table].values() for t in ts} for s in SPLITS)
        assert not train & test


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.long
def test_requests_are_whole_sentences(split):
    for task in sample(split):
        follow_up = task.script.follow_up
        for text in (task.request, follow_up.message if follow_up else ""):
            assert not re.search(r"[][{}<>^&|~]|None|  |\.\.| [.,]|\b(\w+) \1\b", text), text
            assert not re.search(r"(^|[.?!] |\n)[a-z]+\b(?!\.\w+@|@)", text), text


@pytest.mark.parametrize("split", SPLITS)
def test_a_natural_request_has_no_id_or_timestamp(split):
    for task in sample(split)[1::2]:
        assert not re.search(r"@|\d{4}-\d\d|\b[ce][0-9a-f]{13}\b|primary", task.request)


@pytest.mark.parametrize("split", SPLITS)
def test_an_explicit_request_states_the_ids_and_times_of_its_goals(split):
    """But for what a step takes from the one before, or names loosely on purpose."""
    checked = 0
    for task in sample(split)[::2]:
        later = task.script.follow_up and task.goals[task.script.follow_up.first_goal]
        goals = [g for g in task.goals if not (g.ask or g is later or is_proposed_move(g))]
        instants = set(map(datetime.fromisoformat, re.findall(INSTANT, task.request)))
        for step, goal in zip(task.intent.steps, goals, strict=True):
            if (
                links(step)
                or goal.refuse
                or goal.answer
                or (goal.plan and goal.plan.move)
                or goal.create_calendar
            ):
                continue
            checked += 1
            for name, value in step_of(goal):
                for each in value if isinstance(value, tuple) else [value]:
                    if isinstance(each, datetime) and name != "end_time":
                        assert each in instants or is_loose(step, task), (name, task.request)
                    elif isinstance(each, str) and name not in ("role", "recurrence"):
                        stated = each in task.request or step.or_primary or is_loose(step, task)
                        assert stated or each.startswith("$"), (name, task.request)
    assert checked > 50


def is_proposed_move(goal):
    return goal.change_event and goal.change_event.event_id.startswith("$")


def is_loose(step, task):
    names = [each.name for each in (*step.people, step.calendar) if each]
    names += [step.event.title or step.event.person.name] if step.event else []
    return any(f'"{name}"' in task.request for name in names)


@pytest.mark.parametrize("split", SPLITS)
def test_the_two_phrasings_of_a_pair_open_and_close_alike(split):
    emails = 0
    for explicit, natural in zip(sample(split)[::2], sample(split)[1::2], strict=True):
        first, second = explicit.request.splitlines(), natural.request.splitlines()
        assert len(first) == len(second) or has_shift(natural)
        if re.fullmatch(r"(Hello|Hi|Hi there),", first[0]):
            emails += 1
            assert (first[0], first[-2:]) == (second[0], second[-2:])
    assert emails > 10


def has_shift(task):
    """The explicit phrasing gives the new time, and so needs another construction."""
    return any(step.time and step.time.basis == "shifted" for step in task.intent.steps)


def test_a_question_is_refused_for_access_only_if_no_id_would_let_the_user_answer_it(monkeypatch):
    monkeypatch.setattr(chain, "ACTIONS", ("answer",))
    tasks = draw(indices=range(30), kinds="refuse", phrasing="explicit", events_per_person=0)
    denied = (task for task in tasks if task.goals[-1].refuse.code == "no_access")
    assert {task.intent.steps[0].question for task in denied} == {"decliner", "awaiting"}
