"""One agent that needs no sandbox, since the model can do nothing but call Slotproof's tools."""

from typing import Any, Self

import verifiers.v1 as vf
from pydantic import model_validator

from slotproof_verifiers._harness import SlotproofHarness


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
    async def run(self, task: vf.Task[Any, Any, Any], agents: vf.Agents[Any]) -> None:
        await agents.agent.run(task)
