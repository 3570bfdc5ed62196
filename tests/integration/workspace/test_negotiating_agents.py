"""The built-in agents on negotiations, and a sample of their reward check."""

import asyncio
from collections import Counter

import pytest

from slotproof import AsyncClient, WorkspaceTask
from slotproof_common.workspace.asking import Optimist
from slotproof_eval.agents.workspace import AGENTS
from slotproof_eval.agents.workspace.planning.negotiation import Negotiator
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.negotiation.presentation import (
    NegotiationPresentation,
)
from slotproof_oracle.families.workspace.generator.negotiation.search import draw_week
from tests.harness.rewards import negotiation
from tests.harness.rewards.players import served_player
from tests.harness.rewards.sweeps import Result, settings_for, sweep


@pytest.fixture(scope="module")
def addresses(shared_servers):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
        yield shared_servers.connection


@pytest.fixture(scope="module")
def played(addresses):
    settings = settings_for("easy", level=3, kinds="negotiate")
    policies = negotiation.POLICIES
    return asyncio.run(sweep(addresses, settings, range(4), policies, served=["reference"]))


@pytest.mark.parametrize("policy", negotiation.POLICIES)
def test_each_policy_gets_the_reward_that_it_is_due(played, policy):
    assert played[policy]
    assert negotiation.wrong_episodes(policy, played[policy]) == []


def test_the_shortcuts_are_fair_and_still_fall_short(played):
    assert all(each.violations for each in played["never-asks"])
    assert any(not each.violations for each in played["first-yes"])
    for policy in ("never-asks", "in-order", "first-yes", "greedy"):
        assert negotiation.target(policy, played[policy])[1], policy


@pytest.mark.parametrize("level", [1, 4])
def test_the_reference_asks_just_what_the_generator_foresaw(addresses, monkeypatch, level):
    week = draw_week(level, KeyedRng("agents", level), Counter())
    asker, foreseen = Optimist(week.situation._replace(budget=999, budget_per_person=999)), []
    while question := asker.question():
        foreseen.append([week.scenario.instant(hour) for hour in question.hours])
        asker.learn(question.person, week.answers(*question))
    shown = NegotiationPresentation(week, "eval", KeyedRng(level))
    parts = {"world": shown.world, "script": shown.script, "intent": shown.intent}
    task = WorkspaceTask(task_id="t", request="Book them.", goals=(shown.goal,), **parts)
    asked, ask = [], Negotiator.ask

    async def recorded(self, question):
        asked.append([self._problem.instant(step) for step in question.hours])
        return await ask(self, question)

    async def play():
        async with AsyncClient(oracle=addresses["oracle"], env=addresses["env"]) as client:
            return await (await served_player(client, task))(AGENTS["reference"])

    monkeypatch.setattr(Negotiator, "ask", recorded)
    assert asyncio.run(play()).reward == 1
    assert asked == foreseen


@pytest.mark.parametrize(
    ("policy", "fields", "met"),
    [
        ("reference", {"reward": 0.99}, False),
        ("first-yes", {"reward": 0.3}, True),
        ("first-yes", {"reward": 0.31}, False),
        ("in-order", {"finished": False}, False),
        ("earliest-ties", {"reward": 0.79}, False),
        ("over-a-no", {"violations": ("They had not agreed.",)}, True),
        ("over-a-no", {"violations": ("Something else.",)}, False),
        ("over-a-no", {}, False),
    ],
)
def test_the_check_fails_exactly_on_a_missed_target(policy, fields, met):
    result = Result(0, "negotiate", 0, True, ())._replace(**fields)
    assert negotiation.target(policy, [result])[1] == met
