"""What a request says, and what it must not."""

import re
from datetime import date, datetime
from string import Formatter

import pytest

from slotproof._families.workspace.goals import step_of
from slotproof._families.workspace.intent import DayDescription
from slotproof_common.workspace.days import days_meant
from slotproof_oracle.families.workspace.generator import chain, phrases
from slotproof_oracle.families.workspace.generator.naming import templates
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
    assert (phrases.on_day(description, TODAY), days[0], len(days)) == (
        words,
        date.fromisoformat(f"2024-{first}"),
        count,
    )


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


def test_no_template_leaves_out_a_fact_that_another_states():
    same = {"length": "duration"}
    for key in templates("train"):
        texts = [text for split in SPLITS for text in templates(split)[key]]
        names = ((name.lower() for _, name, _, _ in Formatter().parse(t) if name) for t in texts)
        assert len({frozenset(same.get(name, name) for name in each) for each in names}) == 1, key


@pytest.mark.parametrize("split", SPLITS)
def test_requests_are_whole_sentences(split):
    for task in sample(split):
        assert not re.search(r"[{}]|None|  |\.\.| [.,]|\b(\w+) \1\b", task.request), task.request
        assert not re.search(r"(^|[.?!] |\n)[a-z]+\b(?!\.\w+@|@)", task.request), task.request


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
def test_a_request_opens_with_its_motive(split):
    motives = {key: texts for key, texts in templates(split).items() if key.startswith("motive_")}
    seen = set()
    for task in sample(split)[1::2]:
        opening = task.request.partition("\n")[0].lower()
        for key, texts in motives.items():
            patterns = (re.sub(r"{\w+}", ".+", text.lower()) for text in texts)
            if any(re.search(pattern, opening) for pattern in patterns):
                seen.add(key)
                break
        else:
            pytest.fail(task.request)
    assert seen == motives.keys()


def test_a_question_is_refused_for_access_only_if_no_id_would_let_the_user_answer_it(monkeypatch):
    monkeypatch.setattr(chain, "ACTIONS", ("answer",))
    tasks = draw(indices=range(30), kinds="refuse", phrasing="explicit", events_per_person=0)
    denied = (task for task in tasks if task.goals[-1].refuse.code == "no_access")
    assert {task.intent.steps[0].question for task in denied} == {"decliner", "awaiting"}
