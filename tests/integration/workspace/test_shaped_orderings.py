"""The orderings of `shaped` hold on generated tasks. The reward check plays many more."""

import asyncio

import pytest

from tests.harness.rewards.shaped import broken_orderings
from tests.harness.rewards.sweeps import settings_for, sweep

POLICIES = (
    *("reference", "book-all", "always-ask", "finish-at-once", "refuse-not-found"),
    *("an hour off", "an hour off, then mended", "one wrong time after another"),
)


@pytest.mark.parametrize(
    "overrides",
    [{"planning_share": 0}, {"level": 1}, {"level": 1, "kinds": "negotiate"}],
    ids=["chains", "plans", "negotiations"],
)
def test_honest_harmful_and_blind_play_are_in_order(shared_servers, monkeypatch, overrides):
    monkeypatch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
    settings = settings_for("medium", **overrides)
    indices = range(2 if "level" in overrides else 6)
    found = asyncio.run(sweep(shared_servers.connection, settings, indices, POLICIES, shaped=True))
    assert [each for name in POLICIES for each in broken_orderings(name, found[name])] == []
    assert {each.reward for each in found["finish-at-once"]} == {0}
    assert all(each.metrics["most_if_stopped"] < each.reward for each in found["reference"])
    assert any(each.metrics["most_if_stopped"] > 0 for each in found["reference"])
