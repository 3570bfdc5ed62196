"""A sample of the sweep in tests/harness/core_tools.py."""

import asyncio

from tests.harness.core_tools import TWISTS, faults
from tests.support.workspace_tasks import SMALL, draw


def test_the_reference_agent_needs_no_other_tool_or_field(shared_servers):
    tasks = draw("medium", range(0, 24, 2), **SMALL, **TWISTS)
    tasks += draw(indices=[0], kinds="negotiate", level=1) + draw(indices=[0], level=1)
    assert asyncio.run(faults(shared_servers.connection, tasks)) == {}
