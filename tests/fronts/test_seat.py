"""What OpenEnv and MCP share, on the real services."""

import asyncio

import pytest
from grpc import StatusCode

from slotproof import AsyncClient, SlotproofError
from slotproof._client.seat import OwnedSeat
from tests.support.meetings import sloped, window_json


def play(servers, agent):
    async def run():
        async with AsyncClient(**servers.connection) as client:
            seat = OwnedSeat(client, await client.create_episode(sloped()))
            await agent(seat, client)
            return await seat.end()

    return asyncio.run(run())


def test_a_call_whose_answer_was_lost_is_charged_once(shared_servers):
    async def agent(seat, client):
        send = client._send_turn

        async def lose_the_answer(request):
            client._send_turn = send
            await send(request)
            raise SlotproofError(StatusCode.UNAVAILABLE, "lost")

        client._send_turn = lose_the_answer
        with pytest.raises(SlotproofError):
            await seat.call("check_proposal", window_json("10:00"))
        answers = [await seat.call("check_proposal", window_json("10:00")) for _ in range(2)]
        assert [answer.reply["score_checks_remaining"] for answer in answers] == [2, 1]

    # The outage was over when the agent gave up.
    assert play(shared_servers, agent).reward == 0


def test_a_call_too_large_for_grpc_is_the_agents_mistake_and_not_our_failure(shared_servers):
    async def agent(seat, _):
        huge = "x" * 33 * 2**20
        answers = [await seat.call("submit_window", {"room_id": huge}), await seat.call(huge, {})]
        assert [each.reply["error_type"] for each in answers] == ["validation_error", "not_found"]

    assert play(shared_servers, agent).reward == 0
