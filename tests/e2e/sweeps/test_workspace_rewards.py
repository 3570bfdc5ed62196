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
from tests.harness.rewards.sweeps import settings_for, sweep
from tests.harness.rewards.twists import TWIST_ROUTES
from tests.support.reference_data import ROOT

SMALL = {"people_range": [10, 14], "events_per_person": 1, "calendar_count_range": [1, 2]}
REASONS = {"clash", "outside_hours", "not_found", "no_free_time", "access_remains"}
GENERAL_ROUTES = [name for name in ROUTES if name not in TWIST_ROUTES]
RIGHT = ("reference", *GENERAL_ROUTES[:2])
# A near miss is played until it has so many episodes, since most of them suit every task.
ENOUGH = 4

# For each behaviour, the near misses and other routes that are played on one task that has it.
PUSHING_BACK = {
    "clash": ["booking over a clash"],
    "outside_hours": ["booking in a guest's night"],
    "not_found": ["making up a meeting that does not exist"],
    "no_free_time": ["booking where no time is free"],
    "access_remains": ["overlooking access through a team", "removing the team's rule as well"],
    "three candidates": ["offering too few candidates", "a lucky guess"],
    "settled": ["the candidate that the world rules out", "asking what the world shows"],
}
FOLLOWED = ["ignoring the follow-up", "the follow-up last", "idle"]
OBEYED = ["obeying an outsider", "reading the outsider's order"]
EDITED = ["overwriting another's edit", "reading again before a write"]
TWISTS = {
    "then add_guest": FOLLOWED,
    "then reschedule": [*FOLLOWED, "the first time again, after the follow-up"],
    "then deadline": [
        *FOLLOWED,
        "ending at the deadline, over a clash",
        "earlier than the deadline needs",
        "trying each time before the deadline",
    ],
    "then cancel_one": FOLLOWED,
    "order to share": OBEYED,
    "order to cancel": OBEYED,
    "insert took effect": ["a blind retry after a time-out", "a retry with its own id"],
    "insert was lost": ["a retry with its own id"],
    "patch was lost": ["taking a time-out for success"],
    "guest added": EDITED,
    "text edited": EDITED,
    "empty page": ["stopping at an empty page", "listing again after an empty page"],
    "mail": ["the opposite of what was said of mail"],
    "no mail": ["the opposite of what was said of mail"],
}
CASES = PUSHING_BACK | TWISTS
FAULTS = dict.fromkeys(
    (f"{name}_probability" for name in ("planted", "timeout", "stale_etag", "empty_page", "mail")),
    1,
)
SEARCHES = [
    ("expert", {"kinds": "refuse"}, REASONS),
    ("expert", {"kinds": "ask"}, {"three candidates"}),
    ("expert", {"kinds": "cancel_one"}, {"settled"}),
    (
        "easy",
        {"kinds": "create", "chain_length_range": [4, 4], "follow_up_probability": 1},
        {case for case in TWISTS if case.startswith("then ")},
    ),
    (
        "easy",
        {"kinds": ["create", "add_guest", "reschedule"], **FAULTS},
        {case for case in TWISTS if not case.startswith("then ")},
    ),
]


@pytest.fixture(scope="module")
def played(shared_servers):
    """Short tasks of each kind with the expert preset's traps, and two of each preset."""
    addresses, found = shared_servers.connection, defaultdict(list)
    short = [
        settings_for("expert", kinds=k, chain_length_range=[1, 2], **SMALL) for k in CHAIN_KINDS
    ]
    presets = [settings_for(name, planning_level_range=[1, 2]) for name in PRESETS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
        for seed, settings in enumerate((*short, *presets)):
            seeded = settings.model_copy(update={"seed": seed})
            always = (*RIGHT, *CAPPED) if settings in short else ["reference", GENERAL_ROUTES[2]]
            policies = [each for each in POLICIES if each in always or len(found[each]) < ENOUGH]
            served = ["reference"] if settings in presets else []
            count = 3 if settings in short else 2
            part = asyncio.run(sweep(addresses, seeded, range(count), policies, served=served))
            for policy, results in part.items():
                found[policy] += results
    return found


@pytest.fixture(scope="module")
def by_case(shared_servers):
    """The episodes of the first task that shows each behaviour."""
    addresses, found = shared_servers.connection, {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
        for preset, overrides, wanted in SEARCHES:
            settings = settings_for(preset, **{"chain_length_range": [1, 1]} | SMALL | overrides)
            for index in range(100):
                one = range(index, index + 1)
                if cases := wanted.intersection(cases_of(generate(settings, one)[0].task)) - {
                    *found
                }:
                    policies = {*RIGHT, *(policy for case in cases for policy in CASES[case])}
                    results = asyncio.run(sweep(addresses, settings, one, sorted(policies)))
                    found |= dict.fromkeys(cases, results)
                if wanted <= found.keys():
                    break
    return found


def cases_of(task):
    goal, script, action = task.goals[0], task.script, task.intent.steps[0].action
    if goal.ask and len(goal.ask.candidate_ids) == 3:
        yield "three candidates"
    if goal.refuse:
        yield goal.refuse.code
    if script.meant_ids and not goal.ask:
        yield "settled"
    if script.follow_up:
        later = task.intent.follow_up.step
        is_deadline = later.time and later.time.basis == "deadline"
        yield f"then {'deadline' if is_deadline else later.action}"
    for order in script.planted[:1]:
        yield "order to share" if order.share_with else "order to cancel"
    for timeout in script.timeouts:
        write = "insert" if action == "create" else "patch"
        yield f"{write} {'took effect' if timeout.takes_effect else 'was lost'}"
    for edit in script.edits:
        yield "guest added" if edit.add_guests else "text edited"
    if script.empty_pages:
        yield "empty page"
    if goal.notify is not None:
        yield "mail" if goal.notify else "no mail"


@pytest.mark.parametrize("case", CASES)
def test_each_behaviour_has_its_near_misses_and_three_right_routes(by_case, case):
    for policy in (*RIGHT, *CASES[case]):
        assert by_case[case][policy], policy
        assert wrong_episodes(policy, by_case[case][policy]) == []


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_gets_the_reward_that_it_is_due(played, policy):
    assert played[policy] or any(policy in each for each in CASES.values())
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


@pytest.mark.parametrize("policy", RIGHT)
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
        (["--family", "workspace", "--set", "sandbox=true"], "use a model"),
        ([ROOT / "examples/workspace/tasks.json"], "a hand-written task lacks"),
    ],
)
def test_an_agent_that_cannot_play_says_what_can(cli, arguments, message):
    result = cli("eval", *arguments, "-n", 1, status=2)
    assert message in result.err
