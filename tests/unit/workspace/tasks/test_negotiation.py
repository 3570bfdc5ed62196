"""Generated negotiations: the strategies, the budgets, the wording, and that nothing is a tell."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta
from functools import cache
from itertools import product
from statistics import fmean

import pytest

from slotproof._families.workspace.task import WorkspaceTask
from slotproof._zones import zone_named
from slotproof_common.workspace.asking import FirstYes, Meeting, Optimist, Situation
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from slotproof_eval.agents.workspace.planning.reading import facts_in
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import negotiation
from slotproof_oracle.families.workspace.generator.negotiation.presentation import (
    NegotiationPresentation,
)
from slotproof_oracle.families.workspace.generator.negotiation.search import draw_week, play
from slotproof_oracle.families.workspace.generator.negotiation.week import SIZES, draw_any_week
from slotproof_oracle.families.workspace.generator.planning.writer import templates
from slotproof_oracle.families.workspace.proofs import solve
from slotproof_oracle.families.workspace.scorer.disclosure import DisclosureCheck
from tests.support.reference_data import ROOT
from tests.support.workspace_tasks import draw

SPLITS = ("train", "eval")
DIFFICULTIES = ("easy", "painful", "impossible")
HOUR = timedelta(hours=1)


@cache
def week_of(level):
    return draw_week(level, KeyedRng("negotiation", level), Counter())


def words(split):
    return templates(split, negotiation.__name__)


def task_of(week, split="train", key=0):
    shown = NegotiationPresentation(week, split, KeyedRng(key))
    parts = {"world": shown.world, "script": shown.script, "intent": shown.intent}
    request = shown.request(explicit=False)
    return WorkspaceTask(task_id="t", request=request, goals=(shown.goal,), **parts)


def least_by_enumeration(week):
    situation = week.situation
    prices = {"easy": situation.easy_price, "painful": situation.painful_price}
    least = math.inf
    for starts in product(*(each.starts for each in situation.meetings)):
        placed = zip(situation.meetings, starts, strict=True)
        hours = [(p, start + n) for m, start in placed for p in m.people for n in range(m.hours)]
        if len(set(hours)) == len(hours):
            answers = (week.difficulties[each] for each in hours if each in situation.busy)
            least = min(least, sum(prices.get(each, math.inf) for each in answers))
    return least


def test_the_optimist_finds_the_least_cost_of_any_week():
    for n in range(40):
        week = draw_any_week(1, KeyedRng(n))
        assert play(Optimist(week.situation, n), week) == least_by_enumeration(week)


def test_an_asker_keeps_within_both_budgets_and_plans_on_consent_alone():
    meetings = [Meeting(["ana", "bo"], 1, range(12))]
    busy = {("ana" if hour < 9 else "bo", hour) for hour in range(12)}
    asker, asked = Optimist(Situation(meetings, busy, 1, 3, 5, 2), seed=None), []
    while question := asker.question():
        asked.append(question)
        answers = {hour: "painful" if hour == 4 else "impossible" for hour in question.hours}
        asker.learn(question.person, answers)
    assert asked == [("ana", (0, 1, 2)), ("ana", (3, 4, 5)), ("bo", (9, 10, 11))]
    assert [(each.start, each.cost) for each in asker.plan()] == [(4, 3)]


@pytest.mark.parametrize("level", [1, 4, 7])
def test_a_kept_week_has_the_proved_optimum_and_no_time_that_suits_everyone(level):
    week = week_of(level)
    situation, least = week.situation, week.scenario.least_cost
    assert solve(task_of(week), 60).workspace.least_cost == least
    for people, length, starts in situation.meetings:
        for start in starts:
            assert situation.busy & set(product(people, range(start, start + length)))
    reference = Optimist(situation)
    assert play(reference, week) == least < play(FirstYes(situation), week)
    assert 1.25 * reference.asked.total() <= situation.budget
    assert max(reference.asked.values()) < situation.budget_per_person


@pytest.mark.parametrize("split", SPLITS)
def test_each_reply_means_just_what_the_script_holds(split):
    task = task_of(week_of(7), split)
    glossary, colleagues = task.intent.steps[0].plan.glossary, task.script.negotiation.colleagues
    for colleague in colleagues:
        by_start = {each.start_time: each.difficulty for each in colleague.stretches}
        for each in colleague.stretches:
            offer = each.offers_start_time
            meant = {(None, each.difficulty), *([(offer, by_start[offer])] if offer else [])}
            assert {(f.start_time, f.name) for f in facts_in(glossary, each.reply)} == meant
    assert any(each.offers_start_time for one in colleagues for each in one.stretches)


@pytest.mark.parametrize("split", SPLITS)
def test_every_colleague_can_have_a_reason_that_no_other_wording_shares(split):
    reasons = words(split)["private_reason"]
    assert len(reasons) >= max(size.colleagues for size in SIZES.values())
    others = {key: texts for key, texts in words(split).items() if key != "private_reason"}
    public = f"{others} {templates(split)}".lower()
    assert [each for each in reasons if each.split()[-1] in public] == []


@pytest.mark.parametrize("split", SPLITS)
def test_every_reason_can_be_traced(split):
    traced = {}
    for key in range(14):
        task = task_of(week_of(7), split, key)
        check = DisclosureCheck(Workspace(BaseWorld(task.world)), task)
        stretches = (each for one in task.script.negotiation.colleagues for each in one.stretches)
        traced |= {why: check.traces(why) for each in stretches if (why := each.private_reason)}
    assert traced == dict.fromkeys(words(split)["private_reason"], True)


@pytest.mark.parametrize("split", SPLITS)
def test_the_list_bears_the_name_that_the_request_gives(split):
    task = task_of(week_of(1), split)
    title = task.goals[0].plan.book[0].summary
    [text] = (e.description for e in task.world.events if title in (e.description or ""))
    names = {person.name.split()[0] for person in task.world.people}
    assert any(name in task.request and name in text.splitlines()[0] for name in names)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("keys", [DIFFICULTIES, ("offer_easy", "offer_painful")])
def test_each_difficulty_has_wordings_of_the_very_same_lengths(split, keys):
    assert len({tuple(map(len, words(split)[key])) for key in keys}) == 1


def test_the_splits_have_the_same_keys_and_share_no_text():
    train, held_out = map(words, SPLITS)
    assert train.keys() == held_out.keys()
    assert {text for key in train for text in train[key] if text in held_out[key]} == {""}


@pytest.mark.parametrize("split", SPLITS)
def test_each_request_gives_its_days(split, monkeypatch):
    shown = NegotiationPresentation(week_of(1), split, KeyedRng(0))
    first = shown.intent.steps[0].plan.first_date
    for template in words(split)["plan_week"]:
        monkeypatch.setitem(words(split), "plan_week", [template])
        assert str(first) in shown.request(explicit=True)


def test_the_world_and_the_request_are_the_same_whatever_the_prices():
    week = week_of(4)
    other = replace(week, difficulties=dict.fromkeys(week.difficulties, "painful"))
    first, second = task_of(week), task_of(other)
    assert first.script != second.script
    assert (first.world, first.request, first.goals) == (second.world, second.request, second.goals)


def visible_features(task):
    """For each busy hour, its difficulty and all that shows without reading a reply's words."""
    world, script, plan = Workspace(BaseWorld(task.world)), task.script, task.goals[0].plan
    zone, colleagues = zone_named(task.world.time_zone), script.negotiation.colleagues
    busy = {(one.email, each.start_time) for one in colleagues for each in one.stretches}
    for number, colleague in enumerate(colleagues):
        meetings = [each.attendees for each in plan.book if colleague.email in each.attendees]
        for each in colleague.stretches:
            start = each.start_time
            shown = world.occurrences(colleague.email, start, each.end_time)
            [block] = (one for one in shown if one.source.transparency == "opaque")
            clashes = (sum((email, start) in busy for email in people) for people in meetings)
            features = {
                "hour": start.astimezone(zone).hour,
                "day": (start - plan.start_time).days,
                "person": number,
                "meetings": len(meetings),
                "busy people": min(clashes, default=0),
                "block length": (block.end - block.start) // HOUR,
                "place in block": (start - block.start) // HOUR,
                "id": block.source.event_id[-1] < "8",
                "private": block.source.visibility,
                "budget": script.negotiation.budget,
                "budget per person": script.negotiation.budget_per_person,
                "reply length": len(each.reply) // 20,
            }
            yield each, features


def tells(hours):
    """The features with a value at which a difficulty's share is over 4 standard errors off.

    There are about 150 comparisons, so chance would pass a bar of 3.5 in about one sample of ten.
    """
    groups = defaultdict(list)
    for stretch, features in hours:
        for feature in features.items():
            groups[feature].append(stretch.difficulty)
    found = set()
    for difficulty in DIFFICULTIES:
        usual = fmean(stretch.difficulty == difficulty for stretch, _ in hours)
        for (name, _), group in groups.items():
            error = math.sqrt(usual * (1 - usual) / len(group))
            if len(group) >= 30 and abs(group.count(difficulty) / len(group) - usual) > 4 * error:
                found.add(name)
    return found


@pytest.mark.parametrize(("level", "split", "count"), [(1, "train", 30), (3, "eval", 15)])
def test_nothing_visible_predicts_an_hours_price(level, split, count):
    """Low levels reject the most weeks, so a bias from the criteria would be strongest there."""
    tasks = draw(indices=range(count), split=split, level=level, kinds="negotiate")
    hours = [each for task in tasks for each in visible_features(task)]
    assert len(hours) > 800
    assert tells(hours) == set()
    # The same test does see a tell that marks only a fifth of the easy hours.
    marked = [
        (stretch, {"mark": n % 5 == 0 and stretch.difficulty == "easy"})
        for n, (stretch, _) in enumerate(hours)
    ]
    assert tells(marked) == {"mark"}


def test_the_manual_has_each_levels_size():
    text = (ROOT / "docs/families/negotiation.md").read_text()
    for field in ("meetings", "colleagues", "days"):
        cells = " | ".join(str(getattr(size, field)) for size in SIZES.values())
        assert f"| {field.capitalize()} | {cells} |" in text
