"""A failure of ours spends nothing, loses nothing and never shows as a reward of 0."""

import asyncio
import signal

import pytest
from grpc import StatusCode

from slotproof import AsyncClient, Client, SlotproofError, ToolCall
from slotproof.v1.episode_service_pb2 import GradeExamRequest
from tests.support.commands import Commands
from tests.support.meetings import LOOK, check, sloped, submit
from tests.support.rpcs import stream_env
from tests.support.servers import wait_until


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
    with Client(**servers.start_both().connection) as client:
        agent = client.join(client.create_episode(sloped()).token)
        with (
            servers.store.refusing("INSERT ON turns"),
            pytest.raises(SlotproofError, match="store failed") as raised,
        ):
            agent.turn([check("10:00")])
        assert raised.value.code is StatusCode.UNAVAILABLE
        (reply,) = agent.turn([check("10:00")])
        assert (reply["remaining_turns"], reply["score_checks_remaining"]) == (9, 2)


def test_a_failure_that_the_store_could_not_record_is_recorded_once_it_can(servers):
    other = servers.start_both().start_env_replica()
    with Client(**servers.connection) as client:
        given_up, resumed = (client.create_episode(sloped()) for _ in range(2))
        with servers.store.refusing("UPDATE ON episodes"):
            for opened in (given_up, resumed):
                with pytest.raises(SlotproofError, match="store failed"):
                    client.join(opened.token).turn([submit("11:00")])
        with Client(env=other.address) as elsewhere:
            elsewhere.join(resumed.token).turn([LOOK])
        ends = [client.end_episode(each.episode_id) for each in (given_up, resumed)]
    assert [(e.end_reason, e.reward) for e in ends] == [("service_failure", None), ("abandoned", 0)]


def test_an_outage_restarts_the_idle_clock_and_excuses_an_agent_that_never_returns(
    servers, tmp_path
):
    with Client(**servers.start_both().connection) as client:
        returns, gone, ended = (client.create_episode(sloped()) for _ in range(3))
        servers.env.stop(signal.SIGTERM)
        servers.store.as_if_down_for(3_600)
        # Looking at the store is no sign that it took turns.
        before = servers.store.run("SELECT * FROM leases")
        Commands(tmp_path, {})("episodes", "list", "--store", servers.store.url)
        assert servers.store.run("SELECT * FROM leases") == before

        servers.start_env()
        assert client.end_episode(ended.episode_id).end_reason == "service_failure"
        assert client.get_episode(gone.episode_id).outcome == "running"
        assert client.join(returns.token).turn([LOOK])[0]["ok"]

        leases = "SELECT 1 FROM leases"
        wait_until(lambda: len(servers.store.run(leases)) == 1, "the old lease is deleted")
        servers.store.move_back(1_801, "episodes", "active_at")
        servers.store.as_if_up_for(1_801)
        ends = [client.get_episode(each.episode_id) for each in (returns, gone)]
    assert [(e.end_reason, e.reward) for e in ends] == [
        ("idle_timeout", 0),
        ("service_failure", None),
    ]


def test_restarting_one_replica_gives_no_episode_more_time(servers):
    with Client(**servers.start_both().connection) as client:
        opened = client.create_episode(sloped())
    servers.store.as_if_up_for(1_801)
    with Client(**servers.connection | {"env": servers.start_env_replica().address}) as client:
        servers.store.move_back(1_801, "episodes", "active_at")
        assert client.get_episode(opened.episode_id).outcome != "running"


@pytest.mark.parametrize("text", ["a\0b", "'; DROP TABLE turns; --", "\N{SNOWMAN}%s$1?"])
def test_any_text_is_only_text_to_the_store(client, text):
    opened = client.create_episode(sloped(), request_id=text)
    agent = client.join(opened.token)
    calls = [ToolCall(tool=text, arguments=text)]
    assert agent.turn(calls, request_id=text) == agent.turn(calls, request_id=text)
    (turn,) = client.get_episode(opened.episode_id, include_turns=True).turns
    assert list(turn.calls) == calls
    for find in (
        client.get_episode,
        lambda id: [*stream_env(client, "GradeExam", GradeExamRequest(exam_id=id))],
    ):
        with pytest.raises(SlotproofError) as raised:
            find(text)
        assert raised.value.code is StatusCode.NOT_FOUND
