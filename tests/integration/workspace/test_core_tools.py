"""The core tools in training, and a sample of the sweep in tests/harness/core_tools.py."""

import asyncio

import pytest

from slotproof import AsyncClient
from slotproof_eval import ModelAgent, play_episode
from tests.harness.core_tools import TWISTS, faults
from tests.support.chat_endpoint import ChatEndpoint, by_turn, call, says
from tests.support.workspace_tasks import SMALL, draw


@pytest.mark.long
def test_the_reference_agent_needs_no_other_tool_or_field(shared_servers):
    tasks = draw("medium", range(0, 24, 2), **SMALL, **TWISTS)
    tasks += draw(indices=[0], kinds="negotiate", level=1) + draw(indices=[0], level=1)
    assert asyncio.run(faults(shared_servers.connection, tasks)) == {}


@pytest.mark.parametrize(("given", "tools"), [(None, 17), ({"tool_set": "all"}, 44)])
def test_a_training_loop_gets_the_core_unless_it_says(shared_servers, given, tools):
    async def play(url):
        model = ModelAgent("scripted", base_url=url, api_key="none", max_retries=0)
        async with model, AsyncClient(**shared_servers.connection) as client:
            return await play_episode(client, model, draw(indices=[0], **SMALL)[0], settings=given)

    with ChatEndpoint() as endpoint:
        endpoint.script = by_turn(says(None, call("finish", {})))
        played = asyncio.run(play(endpoint.url))
    assert (played.end_reason, len(played.tools)) == ("submitted", tools)
