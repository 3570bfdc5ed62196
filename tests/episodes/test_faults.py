"""A failure of ours spends nothing, loses nothing and never shows as a reward of 0."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from grpc import StatusCode

from slotproof import AsyncClient, Client, SlotproofError
from tests.support.meetings import LOOK, check, sloped, submit


def test_with_the_oracle_down_a_turn_spends_nothing_and_works_once_it_is_back(servers):
    with Client(**servers.start_both().connection) as client:
        opened, given_up = client.create_episode(sloped()), client.create_episode(sloped())
        agent = client.join(opened.token)
        before = client.get_episode(opened.episode_id, include_turns=True)
        servers.oracle.stop()

        for handle, calls in (
            (agent, [LOOK, check("10:00")]),
            (client.join(given_up.token), [submit("11:00")]),
        ):
            with pytest.raises(SlotproofError, match="oracle") as raised:
                handle.turn(calls, request_id="again")
            assert raised.value.code is StatusCode.UNAVAILABLE
        assert client.get_episode(opened.episode_id, include_turns=True) == before
        ended = client.end_episode(given_up.episode_id)
        assert (ended.outcome, ended.end_reason, ended.reward) == (
            "failed",
            "service_failure",
            None,
        )

        # The new oracle has never seen the task.
        servers.start_oracle()
        _, checked = agent.turn([LOOK, check("10:00")], request_id="again")
        assert (checked["score"], checked["remaining_turns"]) == (pytest.approx(0.6), 9)
        # An agent that got its answer and then stops has only itself to blame.
        assert client.end_episode(opened.episode_id).reward == 0


def test_a_killed_episode_service_goes_on_where_it_stopped(servers):
    async def scenario():
        async with AsyncClient(**servers.start_both().connection) as client:
            opened = await client.create_episode(sloped())
            agent = await client.join(opened.token)
            answered = await agent.turn([check("10:00")], request_id="first")
            servers.env.stop()
            servers.oracle.stop()
            await asyncio.to_thread(servers.start_both)
            assert await agent.turn([check("10:00")], request_id="first") == answered
            await agent.turn([submit("11:00")])
            return await client.get_episode(opened.episode_id, include_turns=True)

    episode = asyncio.run(scenario())
    assert (episode.reward, episode.metrics["score_checks_used"]) == (pytest.approx(0.8), 1)
    assert [turn.calls[0].tool for turn in episode.turns] == ["check_proposal", "submit_window"]


def test_a_write_that_fails_stores_no_part_of_the_turn(servers):
    with (
        Client(**servers.start_both().connection) as client,
        closing(sqlite3.connect(servers.store)) as db,
    ):
        agent = client.join(client.create_episode(sloped()).token)
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON turns BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
        with pytest.raises(SlotproofError, match="store failed") as raised:
            agent.turn([check("10:00")])
        assert raised.value.code is StatusCode.UNAVAILABLE
        db.execute("DROP TRIGGER full")
        (reply,) = agent.turn([check("10:00")])
        assert (reply["remaining_turns"], reply["score_checks_remaining"]) == (9, 2)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (["PRAGMA application_id = 0x534C5046", "PRAGMA user_version = 99"], "upgrade Slotproof"),
        (["CREATE TABLE recipes (name)"], "another program's database"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_untouched(
    standalone_cli, tmp_path, statements, message
):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join(statements))
    before = path.read_bytes()
    result = standalone_cli("serve", "env", "--listen", "127.0.0.1:0", "--store", path, status=2)
    assert message in result.err
    assert path.read_bytes() == before
