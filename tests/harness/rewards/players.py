"""Plays many episodes of one task, through the episode service or through its turn loop."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from random import Random

from slotproof import AsyncClient, Episode, EpisodeSettings
from slotproof._client.asynchronous import AsyncAgentHandle
from slotproof._families.registry import Solution, Task
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._wire.episodes import decode_episode
from slotproof._wire.tasks import encode_task
from slotproof.v1 import episode_service_pb2 as pb
from slotproof_env.core.limits import within_limits
from slotproof_env.core.status import EpisodeStatus
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_env.episodes.reports import summarize
from slotproof_env.episodes.turns import play_turn, start_episode
from slotproof_eval.agents.base import Agent, Rollout
from slotproof_eval.agents.workspace import intent

Player = Callable[[Agent], Awaitable[Episode]]


@dataclass
class _Position:
    """Where an episode stands after some turns, and where each turn that was tried next leads."""

    status: EpisodeStatus
    characters: int
    response: pb.TakeTurnResponse = field(default_factory=pb.TakeTurnResponse)
    after: dict[bytes, "_Position"] = field(default_factory=dict)


async def served_player(client: AsyncClient, task: WorkspaceTask) -> Player:
    async def play(agent: Agent) -> Episode:
        opened = await client.create_episode(task)
        await agent(_rollout(await client.join(opened.token), task, client.solve))
        return await client.end_episode(opened.episode_id)

    return play


async def storeless_player(
    client: AsyncClient, oracle: OracleClient, task: WorkspaceTask
) -> Player:
    """Takes turns as `grade` does, with no store, and adds the metric `characters`.

    Replies depend only on the calls so far, so turns that episodes share are played once.
    """
    proved, first = await start_episode(encode_task(task), EpisodeSettings(), oracle, "sweep")
    prompt = proved.family.prompt(task, first.settings)
    briefing = pb.ListToolsResponse(prompt=prompt, remaining_turns=first.remaining_turns)
    start, solutions = _Position(first, len(prompt)), dict[str, Solution]()

    async def solve(agenda: Task) -> Solution:
        if (key := agenda.model_dump_json()) not in solutions:
            solutions[key] = await client.solve(agenda)
        return solutions[key]

    async def play(agent: Agent) -> Episode:
        now = start

        async def take_turn(request: pb.TakeTurnRequest) -> pb.TakeTurnResponse:
            nonlocal now
            turn = within_limits(request.calls)
            if (key := turn.SerializeToString()) not in now.after:
                status = replace(now.status)
                response = await play_turn(proved, status, turn, oracle, request.request_id)
                size = sum(len(call.tool) + len(call.arguments_json) for call in turn.calls)
                size += sum(len(reply.content_json) for reply in response.replies)
                now.after[key] = _Position(status, now.characters + size, response)
            now = now.after[key]
            return now.response

        await agent(_rollout(AsyncAgentHandle(take_turn, "", briefing), task, solve))
        ended = replace(now.status, end_reason=now.status.end_reason or "abandoned")
        report = summarize(proved, ended)
        report.metrics["characters"] = now.characters
        return decode_episode(report)

    return play


def _rollout(
    handle: AsyncAgentHandle, task: WorkspaceTask, solve: Callable[[Task], Awaitable[Solution]]
) -> Rollout:
    return Rollout(handle, "", task.family, Random(task.task_id), solve, intent(task))
