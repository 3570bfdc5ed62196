"""`audit --policy`: a user's function plays real episodes, and counts in the verdict."""

import sys
from itertools import count

import pytest

from slotproof_eval.audit.own_policies import PolicyTally
from tests.support.meetings import room, sloped_json, task_json

SOURCE = """
def at(agent, start):
    window = {"day_index": 0, "duration_minutes": 60, "room_id": "room_1"}
    agent.call("submit_window", start_time_utc=start, **window)

def best(agent):
    print("thinking aloud")
    at(agent, "11:00")

async def early(agent):
    window = {"day_index": 0, "duration_minutes": 60, "room_id": "room_1"}
    await agent.call("submit_window", start_time_utc="10:00", **window)

def idle(agent):
    pass

def broken(agent):
    raise KeyError("no such key")

def fragile(agent):
    assert "7 score checks" not in agent.prompt, "too many"
    at(agent, "11:00")

def untidy(agent):
    at(agent, "11:00")
    raise OSError("disk full")
"""
_NUMBERS = count()


@pytest.fixture
def mine(cli, monkeypatch):
    """The name of a module of policies that no other test has imported."""
    monkeypatch.setattr(sys, "path", sys.path[:])
    name = f"audited{next(_NUMBERS)}"
    (cli.folder / f"{name}.py").write_text(SOURCE)
    return name


def playing(mine, *functions):
    return [part for name in functions for part in ("--policy", f"{mine}.py:{name}")]


def test_each_policy_earns_what_its_episodes_do_and_the_best_decides_the_verdict(audit, mine):
    flags = playing(mine, "best", "early", "idle")
    report = audit(sloped_json(), flags=flags)
    names = [f"{mine}:{name}" for name in ("best", "early", "idle")]
    assert [report["policies"][name] for name in names] == pytest.approx([1, 0.75, 0])
    assert report["own_policies"][names[2]] == {
        "episodes": 1,
        "crashed": 0,
        "failed": 0,
        "errors": {},
    }
    assert f"{mine}:best" in report["verdict"]
    assert f"{mine}:early (75.0%)" in report["verdict"]
    assert f"{mine}:idle" not in report["verdict"]


def test_a_task_on_which_nothing_can_be_earned_does_not_lower_the_figure(audit, mine):
    full = task_json(rooms=[room(1, [[0, 48]])], task_id="full")
    report = audit(sloped_json(), full, flags=(*playing(mine, "best"), "--reward-mode", "optimal"))
    assert report["policies"][f"{mine}:best"] == report["rewards"][f"{mine}:best"] == 1


def test_a_crash_is_not_a_zero(cli, mine):
    tasks = cli.write("tasks.jsonl", sloped_json(), sloped_json(task_id="b", score_check_budget=7))
    flags = (
        *playing(mine, "fragile", "broken", "untidy"),
        "--fail-if",
        f"policies.{mine}:broken>0",
    )
    result = cli("audit", tasks, "--json", *flags, status=1)
    report = result.json
    figures = [report["policies"][f"{mine}:{name}"] for name in ("fragile", "broken", "untidy")]
    assert figures == [1, None, 1]
    assert report["own_policies"][f"{mine}:fragile"]["crashed"] == 1
    assert "fragile crashed in 1 episode, so its figures rest on the other 1" in report["verdict"]
    assert "broken crashed in 2 episodes, so it has no figure" in report["verdict"]
    assert "untidy raised an error after the end of 2 episodes" in report["verdict"]
    assert f"KeyError: 'no such key' ({mine}.py, line 18)" in result.err
    assert f"policies.{mine}:broken has no value" in result.err


def test_an_outage_is_not_a_zero():
    tally = PolicyTally("mine:f")
    metrics = {"oracle_optimal_score": 0.8, "submitted_to_optimal_ratio": 0.5}
    tally.add(0, {"reward": 0.4, "metrics": metrics, "end_reason": "submitted"})
    tally.add(1, {"reward": None, "metrics": {}, "end_reason": "service_failure"})
    played = tally.message(rated_only=True)
    assert (played.mean_share, played.mean_reward, played.tasks) == (0.5, 0.4, 1)
    assert tally.as_json()["errors"] == {"a service failed": 1}
    assert "met an outage in 1 episode" in next(tally.cautions())


def test_mistakes_are_refused_before_any_work(cli, mine):
    def refusal(*arguments):
        return cli("audit", "-n", 10**9, *arguments, status=2).err

    assert "names no function" in refusal("--policy", "greedy")
    assert 'has no function "bets"' in refusal(*playing(mine, "bets"))
    assert "policy: cannot import" in refusal("--policy", "absent.py:f")
    assert "give each once" in refusal(*playing(mine, "best", "best"))
    assert "already used" in refusal(*playing(mine, "best"), "--html", f"{mine}.py")
    assert (cli.folder / f"{mine}.py").read_text() == SOURCE
    gate = ("--fail-if", f"policies.{mine}:bets>0.5")
    assert f'did you mean "policies.{mine}:best"' in refusal(*playing(mine, "best"), *gate)


def test_a_file_is_not_mistaken_for_its_namesake(cli, mine):
    (cli.folder / "other").mkdir()
    (cli.folder / "other" / f"{mine}.py").write_text(SOURCE)
    both = (*playing(mine, "best"), *playing(f"other/{mine}", "idle"))
    assert "another module is already called" in cli("audit", *both, status=2).err
