"""Plays policies on generated workspace tasks, through the real tools and the oracle's scorer."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from pydantic import JsonValue

import slotproof
from slotproof._families.workspace.task import WorkspaceTask
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_eval.agents.base import AgentError, Rollout
from slotproof_eval.agents.workspace import AGENTS
from slotproof_eval.agents.workspace.reference import ReferenceAgent
from tests.harness.rewards import players
from tests.harness.rewards.alternatives import ROUTES
from tests.harness.rewards.blind import BLIND
from tests.harness.rewards.near_misses import NEAR_MISSES
from tests.harness.rewards.negotiation_variants import NEGOTIATORS
from tests.harness.rewards.plan_variants import CHEAP_PLANNERS, PLAN_NEAR_MISSES, PLAN_ROUTES
from tests.harness.rewards.players import Player
from tests.harness.rewards.pushing_back import NEEDLESS_QUESTIONS
from tests.harness.rewards.variants import NotApplicableError

_VARIANTS = NEAR_MISSES | NEEDLESS_QUESTIONS | ROUTES
_PLANNERS = CHEAP_PLANNERS | PLAN_ROUTES | PLAN_NEAR_MISSES | NEGOTIATORS
_CONCURRENCY = 8
_PAGE = 64


class Result(NamedTuple):
    task_index: int
    kind: str
    reward: float
    # Whether it called finish, so that a 0 is the grader's verdict and not a spent budget.
    finished: bool
    violations: tuple[str, ...]
    # The prompt, the calls and the replies. It is 0 for an episode that was served.
    characters: int = 0
    metrics: Mapping[str, float] = {}


# For each policy, the episodes in which it did what its name says.
Results = defaultdict[str, list[Result]]


def settings_for(preset: str, **overrides: JsonValue) -> slotproof.GeneratorSettings:
    """No built-in agent reads the wording, so each task is another world in one phrasing."""
    overrides = {"phrasing": "natural"} | overrides
    return slotproof.GeneratorSettings(
        family="workspace", difficulty=preset, split="eval", overrides=overrides
    )


async def sweep(
    addresses: Mapping[str, str],
    settings: slotproof.GeneratorSettings,
    indices: range,
    policies: Collection[str],
    *,
    served: Collection[str] = (),
    shaped: bool = False,
) -> Results:
    """The policies in `served` go through the episode service, which costs several times more.

    The others have the reward mode `shaped` if that is asked for.
    """
    found: Results = defaultdict(list)
    room = asyncio.Semaphore(_CONCURRENCY)

    async def play_all(index: int, task: WorkspaceTask) -> None:
        async with room:
            remote = await players.served_player(client, task)
            local = await players.storeless_player(client, oracle, task, shaped=shaped)
            for policy in policies:
                player = remote if policy in served else local
                if result := await _play(player, index, task, policy):
                    found[policy].append(result)

    async with (
        slotproof.AsyncClient(oracle=addresses["oracle"], env=addresses["env"]) as client,
        OracleClient(addresses["oracle"]) as oracle,
    ):
        for start in range(indices.start, indices.stop, _PAGE):
            stream = client.generate(settings, start=start, count=min(_PAGE, indices.stop - start))
            page = [each.task async for each in stream if isinstance(each.task, WorkspaceTask)]
            await asyncio.gather(*(play_all(n, task) for n, task in enumerate(page, start)))
    return found


async def _play(player: Player, index: int, task: WorkspaceTask, policy: str) -> Result | None:
    """None if the policy finds nothing to do differently in this task."""
    variant = _VARIANTS.get(policy)

    async def agent(rollout: Rollout) -> None:
        if variant:
            varied = variant(rollout, task.script)
            await varied.play()
            if not varied.deviated:
                raise NotApplicableError
        elif policy in _PLANNERS:
            reference = ReferenceAgent(rollout)
            reference.planner = _PLANNERS[policy]
            await reference.play()
        else:
            await (AGENTS | BLIND)[policy](rollout)

    if variant and not variant.suits(task):
        return None
    try:
        episode = await player(agent)
    except NotApplicableError:
        return None
    except AgentError as error:
        return Result(index, str(task.kind), 0, False, (str(error),))
    assert episode.reward is not None
    return Result(
        index,
        str(task.kind),
        episode.reward,
        episode.outcome == "finished",
        tuple(each.message for each in episode.violations),
        int(episode.metrics.get("characters", 0)),
        episode.metrics,
    )
