"""The built-in agents on planning requests, and a sample of the reward check's levels."""

import asyncio
from collections import defaultdict

import pytest

from slotproof import AsyncClient
from slotproof._families.workspace.intent import PlanFact
from slotproof_eval.agents.workspace import AGENTS
from slotproof_eval.agents.workspace.planning.reading import Statement, in_force
from slotproof_oracle.families.agenda.generator.scenarios.levels import TOP_LEVELS
from tests.harness.rewards import check, levels
from tests.harness.rewards.players import served_player
from tests.harness.rewards.sweeps import Result, settings_for, sweep
from tests.support.workspace_tasks import draw

SHORTCUTS = ("book-all", *check.CAPPED)


@pytest.fixture(scope="module")
def addresses(shared_servers):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
        yield shared_servers.connection


@pytest.fixture(scope="module")
def played(addresses):
    """One task of each kind at level 3, the first at which planning must beat the baseline."""
    found, policies = defaultdict(list), (*levels.POLICIES, *SHORTCUTS)
    for kind in TOP_LEVELS:
        settings = settings_for("easy", level=3, kinds=kind)
        part = asyncio.run(sweep(addresses, settings, range(1), policies, served=["reference"]))
        for policy, results in part.items():
            found[policy] += results
    return found


@pytest.mark.parametrize("policy", [*levels.POLICIES, *SHORTCUTS])
@pytest.mark.long
def test_each_policy_gets_the_reward_that_it_is_due(played, policy):
    assert played[policy]
    assert levels.wrong_episodes(policy, played[policy]) == []


@pytest.mark.parametrize("policy", ["reference", "greedy", "greedy-retries", "greedy-moves"])
def test_a_planner_that_reads_everything_breaks_no_rule_in_any_kind(played, policy):
    valid = {each.kind for each in played[policy] if not each.violations}
    assert valid == set(TOP_LEVELS)


def test_planning_notes_and_costs_all_matter(played):
    def total(policy):
        return sum(each.reward for each in played[policy])

    assert total("greedy") < total("greedy-retries") <= total("reference")
    assert all(each.violations for each in played["no-notes"])
    assert total("no-costs") <= 0.2 * len(TOP_LEVELS)


def test_greedy_does_other_work_as_the_reference_does(addresses):
    settings = settings_for("easy", kinds=["best_time", "clear_day", "share"])
    found = asyncio.run(sweep(addresses, settings, range(3), ["greedy"]))
    assert [each.reward for each in found["greedy"]] == [1, 1, 1]


def test_the_reference_knows_no_fact_that_the_tools_do_not_show(addresses):
    """The goal and the glossary keep the facts, and only the texts of the world lose them."""
    [task] = draw(indices=range(1), level=3, kinds="room_closed")
    people = tuple(each.model_copy(update={"notes": ()}) for each in task.world.people)
    events = tuple(each.model_copy(update={"description": None}) for each in task.world.events)
    world = task.world.model_copy(update={"people": people, "events": events})

    async def reward(task):
        async with AsyncClient(oracle=addresses["oracle"], env=addresses["env"]) as client:
            player = await served_player(client, task)
            return (await player(AGENTS["reference"])).reward

    assert asyncio.run(reward(task)) == 1
    assert asyncio.run(reward(task.model_copy(update={"world": world}))) == 0


def test_only_the_latest_statement_of_a_kind_about_a_subject_holds():
    def cap(subject, written, **fields):
        return Statement(PlanFact(kind="daily_cap", **fields), "note", subject, written)

    new, old = cap("ana", "2030-02-01", count=2), cap("ana", "2030-01-01", count=4)
    lapsed = cap("bo", "2030-01-01", count=3), cap("bo", "2030-01-02", withdrawn=True)
    other, undated = cap("cy", "2029-01-01", count=3), cap("ana", None, count=5)
    assert set(in_force([new, old, *lapsed, other, undated])) == {new, other, undated}


@pytest.mark.parametrize(
    ("level", "policy", "fields", "missed"),
    [
        (5, "reference", {"reward": 0.99}, "reference"),
        (1, "reference", {"reward": 1, "characters": 16_000}, None),
        (1, "reference", {"reward": 1, "characters": 16_001}, "most characters"),
        (10, "reference", {"reward": 1, "characters": 200_001}, "most characters"),
        (5, "through-clashes", {"reward": 0}, "through-clashes"),
        (3, "greedy-retries", {"reward": 1}, None),
        (5, "greedy-retries", {"reward": 0.4}, None),
        (5, "greedy-retries", {"reward": 0.41}, "greedy-retries"),
        (5, "greedy", {"finished": False}, "greedy"),
        (3, "no-notes", {"reward": 0.31}, "no-notes"),
        (3, "no-costs", {"reward": 0.21}, "no-costs"),
        (3, "no-costs", {"violations": ("A clash.",)}, "no-costs"),
        (5, "duplicate", {"violations": ("One too many.",)}, None),
        (5, "duplicate", {"violations": ()}, "duplicate"),
    ],
)
def test_the_check_fails_exactly_on_a_missed_target(level, policy, fields, missed):
    result = Result(0, "plan_week", 0, True, ())._replace(**fields)
    rows = levels.rows(level, defaultdict(list, {policy: [result]}), [policy])
    assert [row.name for row in rows if not row.met] == ([missed] if missed else [])


def test_a_level_is_reported_by_kind_with_its_sizes(addresses, capsys):
    assert check.check_level(addresses, 2, 1, ["reference", "idle"])
    heading, _, reference, idle, _, mean, _ = capsys.readouterr().out.strip().splitlines()
    assert heading.split(" | ")[1] in TOP_LEVELS
    assert reference == "| reference | 1.000 | 1.000 | 1 | 1 | 1 on all | yes |"
    assert idle == "| idle | 0.000 | 0.000 | 1 | 0 | 0 on all | yes |"
    assert int(mean.split(" | ")[1].replace(",", "")) > 5_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hard --levels", "give one or the other"),
        ("--levels 11", "invalid choice"),
        ("--levels --policies book-all", "there is no policy book-all; use reference, idle"),
        ("-n 0", "at least 1"),
    ],
)
def test_the_check_refuses_bad_arguments(arguments, message, capsys):
    with pytest.raises(SystemExit):
        check.main(arguments.split())
    assert message in capsys.readouterr().err
