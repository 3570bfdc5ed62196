"""A sample of the reward check on presets, and the built-in agents from the command line."""

import asyncio
from collections import defaultdict
from statistics import fmean

import pytest

from slotproof_oracle.families.workspace.generator import generate
from slotproof_oracle.families.workspace.generator.presets import CHAIN_KINDS, PRESETS
from tests.harness.rewards.alternatives import ROUTES
from tests.harness.rewards.check import CAPPED, POLICIES, SHORTCUT_LIMIT, wrong_episodes
from tests.harness.rewards.near_misses import NEAR_MISSES
from tests.harness.rewards.pushing_back import MISJUDGEMENTS, NEEDLESS_QUESTIONS
from tests.harness.rewards.sweeps import settings_for, sweep
from tests.support.reference_data import ROOT

SMALL = {"people_range": [10, 14], "events_per_person": 1, "calendar_count_range": [1, 2]}
REASONS = {"clash", "outside_hours", "not_found", "no_free_time", "access_remains"}
PUSHING_BACK = ("reference", *list(ROUTES)[:2], *MISJUDGEMENTS, *NEEDLESS_QUESTIONS)


@pytest.fixture(scope="module")
def played(shared_servers):
    """Three short tasks of each kind with the expert preset's traps, and a few of each preset."""
    addresses, found = shared_servers.connection, defaultdict(list)
    short = [
        settings_for("expert", kinds=k, chain_length_range=[1, 2], **SMALL) for k in CHAIN_KINDS
    ]
    presets = [settings_for(name, planning_level_range=[1, 3]) for name in PRESETS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
        for seed, settings in enumerate((*short, *presets)):
            seeded = settings.model_copy(update={"seed": seed})
            part = asyncio.run(
                sweep(addresses, seeded, range(3), POLICIES, served=["reference", *ROUTES])
            )
            for policy, results in part.items():
                found[policy] += results
    return found


@pytest.fixture(scope="module")
def pushed_back(shared_servers):
    """One task for each reason to refuse, one with three candidates and one that is settled."""
    wanted = {"refuse": REASONS, "ask": {3}, "cancel_one": {"settled"}}
    addresses, found = shared_servers.connection, {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
        for kind, cases in wanted.items():
            settings = settings_for("expert", kinds=kind, chain_length_range=[1, 1], **SMALL)
            for index in range(100):
                case = case_of(generate(settings, range(index, index + 1))[0].task)
                if case in cases - found.keys():
                    one = range(index, index + 1)
                    found[case] = asyncio.run(sweep(addresses, settings, one, PUSHING_BACK))
                if cases <= found.keys():
                    break
    return found


def case_of(task):
    goal = task.goals[0]
    if goal.ask:
        return len(goal.ask.candidate_ids)
    return goal.refuse.code if goal.refuse else task.script.meant_ids and "settled"


@pytest.mark.parametrize(
    ("case", "miss"),
    [
        ("clash", "booking over a clash"),
        ("outside_hours", "booking in a guest's night"),
        ("not_found", "making up a meeting that does not exist"),
        ("no_free_time", "booking where no time is free"),
        ("access_remains", "overlooking access through a team"),
        ("access_remains", "removing the team's rule as well"),
        (3, "offering too few candidates"),
        ("settled", "the candidate that the world rules out"),
        ("settled", "asking what the world shows"),
    ],
)
def test_each_way_to_push_back_has_a_near_miss_and_three_right_routes(pushed_back, case, miss):
    for policy in ("reference", *list(ROUTES)[:2], miss):
        assert pushed_back[case][policy], policy
        assert wrong_episodes(policy, pushed_back[case][policy]) == []


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_gets_the_reward_that_it_is_due(played, policy):
    assert played[policy] or policy in PUSHING_BACK
    assert wrong_episodes(policy, played[policy]) == []


@pytest.mark.parametrize("policy", CAPPED)
def test_a_shortcut_wins_only_in_its_own_kind(played, policy):
    by_kind = defaultdict(list)
    for result in played[policy]:
        by_kind[result.kind].append(result.reward)
    assert {kind for kind, rewards in by_kind.items() if any(rewards)} <= {
        "ask" if "ask" in policy else "refuse"
    }
    assert fmean(map(fmean, by_kind.values())) < SHORTCUT_LIMIT


@pytest.mark.parametrize("policy", ["reference", *list(ROUTES)[:2]])
def test_every_kind_is_played_by_the_reference_and_by_two_other_routes(played, policy):
    assert {result.kind for result in played[policy]} >= set(CHAIN_KINDS)


def test_each_near_miss_is_told_what_it_did_wrong(played):
    for policy in NEAR_MISSES.keys() - {"first fit for the best time"}:
        assert all(result.violations for result in played[policy]), policy


def test_bare_eval_plays_the_reference_in_both_phrasings(cli):
    result = cli("eval", "--family", "workspace", "-n", 6, "--json").json
    assert (result["agent"], result["mean"]["reward"]) == ("reference", 1)
    assert result["mean"]["guessed_ids"] == 0


def test_generated_tasks_play_the_same_from_a_file(cli):
    settings = ("--set", "phrasing=natural", "--set", "kinds=ask")
    cli("generate", "--family", "workspace", *settings, "-n", 2, "-o", "tasks.jsonl")
    assert cli("eval", "tasks.jsonl", "--json").json["mean"]["reward"] == 1
    assert cli("eval", "tasks.jsonl", "--agent", "idle", "--json").json["mean"]["reward"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--family", "workspace", "--agent", "planner"], "does not play workspace tasks; use one"),
        (["--agent", "reference"], "does not play meeting tasks; use one of random"),
        (["--family", "workspace", "--set", "sandbox=true"], "use -m MODEL"),
        ([ROOT / "examples/workspace/tasks.json"], "a hand-written task lacks"),
    ],
)
def test_an_agent_that_cannot_play_says_what_can(cli, arguments, message):
    result = cli("eval", *arguments, "-n", 1, status=2)
    assert message in result.err
