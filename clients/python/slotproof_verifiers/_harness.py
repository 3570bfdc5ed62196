"""The loop of `slotproof eval -m`, as a harness.

The stock harnesses take tools over MCP. They answer a malformed call themselves, at no cost, and
cannot say which calls share a turn.
"""

import logging
from random import Random
from typing import Any
from urllib.parse import urlsplit

import verifiers.v1 as vf

from slotproof._agents.base import Rollout, TruncationError
from slotproof._agents.endpoint import Endpoint
from slotproof._agents.exchange import ModelSettings
from slotproof._agents.model import ModelAgent
from slotproof._runners.episodes import connect, discard, stopping_at_oversized_turn
from slotproof_verifiers._taskset import SlotproofData

_logger = logging.getLogger("verifiers.slotproof")
_RETRIES = 4
# The runner has time-outs of its own.
_NO_TIME_LIMIT = 366 * 86400.0


class SlotproofHarness(vf.Harness[vf.HarnessConfig]):
    """Runs in the runner's process. Every model call goes through `endpoint`, which traces it."""

    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace[Any, Any, Any],
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
    ) -> vf.ProgramResult:
        if not isinstance(data, SlotproofData):
            raise TypeError("this harness plays only the taskset slotproof-verifiers")
        settings = ModelSettings(
            name=ctx.model,
            sampling={},
            timeout_seconds=_NO_TIME_LIMIT,
            max_retries=_RETRIES,
            key_variable=ctx.client.api_key_var,
            system_prompt=data.system_prompt,
            # The training client numbers calls afresh in each turn, and a new id would fork the
            # trace there.
            keep_call_ids=True,
        )
        model = ModelAgent(Endpoint(urlsplit(endpoint), secret), settings, _logger.debug)
        async with model, connect() as client:
            opened = await data.assignment.open(client)
            trace.state.episode_id = opened.episode_id
            handle = await client.join(opened.token)
            family = data.assignment.generator.family
            rollout = Rollout(handle, opened.token, family, Random(), client.solve)
            # An episode that timed out before the model was asked is not the model's failure.
            rollout.delayed = handle.done
            try:
                with stopping_at_oversized_turn():
                    await model(rollout)
            except TruncationError as stop:
                trace.state.stopped_by = stop.end_reason
            trace.state.delayed = rollout.delayed
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")

    async def cleanup(self, trace: vf.Trace[Any, Any, Any], runtime: vf.Runtime) -> None:
        """A rollout that broke or was cancelled is never finalized."""
        if trace.state.episode_id and "slotproof" not in trace.info:
            await discard(trace.state.episode_id)
