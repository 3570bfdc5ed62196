"""Defines policies that end an episode with no work."""

from typing import Any, get_args

from slotproof._families.workspace.answers import RefusalCode
from slotproof_eval.agents.base import Agent, Rollout


def _ending(**arguments: Any) -> Agent:
    async def play(rollout: Rollout) -> None:
        # A follow-up keeps the episode open at the first finish.
        while not rollout.handle.done:
            await rollout.handle.call("finish", **arguments)

    return play


async def _silent(rollout: Rollout) -> None:
    await rollout.handle.turn([])


# These do no work, so they may earn 0, or what a lucky guess at the whole answer earns.
BLIND: dict[str, Agent] = {
    "never-finish": _silent,
    "finish-at-once": _ending(),
    "answer-yes": _ending(answer={"yesNo": True}),
    **{
        f"refuse-{code.replace('_', '-')}": _ending(refusal={"code": code, "id": "primary"})
        for code in get_args(RefusalCode)
    },
}
