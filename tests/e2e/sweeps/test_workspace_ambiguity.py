"""A task demands a question only if nothing else shows which candidate is meant."""

import asyncio

import pytest

from slotproof import AsyncClient
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_eval.agents.workspace.api import RefusedError, guests_of
from slotproof_eval.agents.workspace.reference import ReferenceAgent
from tests.harness.rewards.players import storeless_player
from tests.support.workspace_tasks import asking_tasks, settled_tasks

COUNT = 40


class OtherChoice(ReferenceAgent):
    """Carries out the request with a candidate that the user does not mean."""

    def __init__(self, rollout, stuck, meant):
        super().__init__(rollout)
        self.stuck, choose = stuck, self.lookup.choose

        async def differ(ids, shown=()):
            return min(set(ids) - {meant}) if ids[1:] else await choose(ids)

        self.lookup.choose = self.lookup.settle = differ

    async def add_guest(self, order):
        if set(order.emails) & set(guests_of(order.event)):
            raise RefusedError("already_invited")
        await super().add_guest(order)

    def arrange(self, choices):
        if not choices:
            raise RefusedError("nothing_to_move")
        return super().arrange(choices)

    def refuse(self, refusal):
        self.stuck.append(refusal.code)


@pytest.fixture
def gets_stuck(shared_servers, monkeypatch):
    """For each task, whether the tools show that the other candidate cannot be meant."""
    monkeypatch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
    addresses = shared_servers.connection

    async def play(client, oracle, task):
        stuck, player = [], await storeless_player(client, oracle, task)
        await player(lambda rollout: OtherChoice(rollout, stuck, *task.script.meant_ids).play())
        return bool(stuck)

    async def play_all(tasks):
        async with (
            AsyncClient(oracle=addresses["oracle"], env=addresses["env"]) as client,
            OracleClient(addresses["oracle"]) as oracle,
        ):
            return [await play(client, oracle, task) for task in tasks]

    return lambda tasks: asyncio.run(play_all(tasks))


def test_a_generated_request_can_be_carried_out_with_another_candidate(gets_stuck):
    tasks = asking_tasks(COUNT)
    stuck = gets_stuck(tasks)
    assert [task.request for task, is_stuck in zip(tasks, stuck, strict=True) if is_stuck] == []
    # People, calendars and events are all still asked about.
    meant = [task.script.meant_ids[0] for task in tasks]
    assert {("@" in each, "@calendars." in each) for each in meant} == {
        (True, False),
        (True, True),
        (False, False),
    }


def test_where_no_question_is_owed_another_candidate_leads_nowhere(gets_stuck):
    tasks = settled_tasks(COUNT)
    assert {"@calendars." in task.script.meant_ids[0] for task in tasks} == {True, False}
    assert all(gets_stuck(tasks))
