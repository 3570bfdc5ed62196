"""Runs the loop of `slotproof eval -m` as a verifiers harness.

The stock harnesses take tools over MCP. They answer a malformed call themselves, at no cost, and
cannot say which calls share a turn.
"""

import logging
from functools import cache
from random import Random
from typing import Any, Self

import verifiers.v1 as vf
from pydantic import model_validator

from slotproof_eval.adapters.episodes import connect, discard, stopping_at_oversized_turn
from slotproof_eval.agents.base import Rollout, TruncationError
from slotproof_eval.chat.agent import ModelAgent
from slotproof_verifiers._taskset import SlotproofData

# Each rollout has an endpoint of its own, and would repeat the others' warnings.
_warn_once = cache(logging.getLogger("verifiers.slotproof").warning)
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
        model = ModelAgent(
            ctx.model,
            base_url=endpoint,
            api_key=secret,
            system_prompt=data.system_prompt,
            request_timeout=_NO_TIME_LIMIT,
            on_warning=_warn_once,
            _labels={
                "api_key": f"${ctx.client.api_key_var}",
                "base_url": "--client.base-url",
                "max_tokens": "--sampling.max-tokens",
            },
            # The training client numbers calls afresh in each turn, and a new id would fork the
            # trace there.
            _keep_call_ids=True,
        )
        async with model, connect() as client:
            opened = await data.assignment.open(client)
            trace.state.episode_id = opened.episode_id
            handle = await client.join(opened.token)
            rollout = Rollout(handle, opened.token, data.assignment.family, Random(), client.solve)
            # An episode that timed out before the model was asked is not the model's failure.
            rollout.delayed = handle.done
            settings = (await client.get_episode(opened.episode_id)).settings
            rollout.idle_timeout = settings.idle_timeout_seconds or _NO_TIME_LIMIT
            try:
                with stopping_at_oversized_turn():
                    await model(rollout)
            except TruncationError as stop:
                trace.state.stopped_by = stop.end_reason
            trace.state.delayed = rollout.delayed and not trace.state.stopped_by
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")

    async def cleanup(self, trace: vf.Trace[Any, Any, Any], runtime: vf.Runtime) -> None:
        """A rollout that broke or was cancelled is never finalized."""
        if trace.state.episode_id and "slotproof" not in trace.info:
            await discard(trace.state.episode_id)


class SlotproofEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    """The model that plays."""

    @model_validator(mode="after")
    def _plays_here(self) -> Self:
        if not isinstance(self.agent.runtime, vf.SubprocessConfig):
            raise ValueError("the model runs no code here; leave out --env.agent.runtime")
        harness = self.agent.harness
        if harness and not isinstance(vf.load_harness(harness), SlotproofHarness):
            raise ValueError(
                "no other harness has Slotproof's tools; leave out --env.agent.harness"
            )
        return self


class SlotproofEnv(vf.Env[SlotproofEnvConfig]):
    """Needs no sandbox, since the model can do nothing but call Slotproof's tools."""

    async def run(self, task: vf.Task[Any, Any, Any], agents: vf.Agents[Any]) -> None:
        await agents.agent.run(task)
