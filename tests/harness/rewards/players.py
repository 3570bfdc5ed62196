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
from slotproof_env.episodes.turns import judge_unfinished, play_turn, start_episode
from slotproof_eval.agents.base import Agent, Rollout
from slotproof_eval.agents.workspace import intent

Player = Callable[[Agent], Awaitable[Episode]]


@dataclass
class _Position:
    """Where an episode stands after some turns, and where each turn that was tried next leads."""

    status: EpisodeStatus
    characters: int
    response: pb.TakeTurnResponse = field(default_factory=pb.TakeTurnResponse)
    # What stopping here would earn. Only a turn that leaves a trace is judged again.
    stopped: EpisodeStatus | None = None
    after: dict[bytes, "_Position"] = field(default_factory=dict)


async def served_player(client: AsyncClient, task: WorkspaceTask) -> Player:
    async def play(agent: Agent) -> Episode:
        opened = await client.create_episode(task)
        await agent(_rollout(await client.join(opened.token), task, client.solve))
        return await client.end_episode(opened.episode_id)

    return play


async def storeless_player(
    client: AsyncClient, oracle: OracleClient, task: WorkspaceTask, *, shaped: bool = False
) -> Player:
    """Takes turns as `grade` does, with no store, and adds the metric `characters`.

    Replies depend only on the calls so far, so turns that episodes share are played once. If the
    rewards are `shaped`, further metrics say what stopping after some turn would have earned.
    """
    settings = EpisodeSettings(reward_mode="shaped" if shaped else None)
    proved, first = await start_episode(encode_task(task), settings, oracle, "sweep")
    prompt = proved.family.prompt(task, first.settings)
    briefing = pb.ListToolsResponse(prompt=prompt, remaining_turns=first.remaining_turns)
    start, solutions = _Position(first, len(prompt)), dict[str, Solution]()

    async def solve(agenda: Task) -> Solution:
        if (key := agenda.model_dump_json()) not in solutions:
            solutions[key] = await client.solve(agenda)
        return solutions[key]

    async def stop(status: EpisodeStatus, before: _Position) -> EpisodeStatus | None:
        if status.over or _trace(status) == _trace(before.status):
            return before.stopped
        stopped = replace(status, end_reason="abandoned")
        await judge_unfinished(proved, stopped, oracle, "sweep")
        return stopped

    async def play(agent: Agent) -> Episode:
        now, stops = start, [0.0]

        async def take_turn(request: pb.TakeTurnRequest) -> pb.TakeTurnResponse:
            nonlocal now
            turn = within_limits(request.calls)
            if (key := turn.SerializeToString()) not in now.after:
                status = replace(now.status)
                response = await play_turn(proved, status, turn, oracle, request.request_id)
                size = sum(len(call.tool) + len(call.arguments_json) for call in turn.calls)
                size += sum(len(reply.content_json) for reply in response.replies)
                stopped = await stop(status, now) if shaped else None
                now.after[key] = _Position(status, now.characters + size, response, stopped)
            now = now.after[key]
            stops.append(now.stopped.score.reward if now.stopped else 0)
            return now.response

        await agent(_rollout(AsyncAgentHandle(take_turn, "", briefing), task, solve))
        ended = replace(now.status, end_reason=now.status.end_reason or "abandoned")
        if not now.status.over and now.stopped:
            ended.score = now.stopped.score
        report = summarize(proved, ended)
        if shaped:
            report.metrics.update(
                most_if_stopped=max(stops), least_if_stopped=min(stops), if_unfinished=stops[-1]
            )
        report.metrics["characters"] = now.characters
        return decode_episode(report)

    return play


def _trace(status: EpisodeStatus) -> int:
    return status.state.size if status.state else 0


def _rollout(
    handle: AsyncAgentHandle, task: WorkspaceTask, solve: Callable[[Task], Awaitable[Solution]]
) -> Rollout:
    return Rollout(handle, "", task.family, Random(task.task_id), solve, intent(task))
