"""Plays the agents while faults are injected, and then collects the results."""

import asyncio
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

from slotproof import AsyncClient, Episode
from tests.harness.chaos import hostile, invariants, scripts
from tests.harness.chaos.agents import EpisodeHistory, ScriptedAgents
from tests.harness.chaos.cluster import TOKEN, Cluster, running_cluster

_MAX_CONCURRENCY = 64
_EPISODES_PER_TASK = 30
_MAX_FLOODERS, _EPISODES_PER_FLOODER = 80, 15
_EPISODES_PER_HOSTILE_AGENT = 50


class Run(NamedTuple):
    evidence: invariants.Evidence
    faults: Counter[str]
    # Requests that were sent again on purpose, and calls that failed as UNAVAILABLE.
    counts: Counter[str]
    # Lines of the services' logs that show a bug.
    bugs: list[str]


async def run(folder: Path, store: str, episodes: int, kills: int, seed: int) -> Run:
    recordings = scripts.record(folder, -(-episodes // (3 * _EPISODES_PER_TASK)), seed)
    async with running_cluster(folder, store) as cluster:
        async with (
            AsyncClient(env=cluster.env_address, token=TOKEN) as streamed,
            AsyncClient(env=cluster.env_address, token=TOKEN, stream_turns=False) as unary,
        ):
            agents = ScriptedAgents([streamed, unary])
            # The flood comes before any fault, so that nothing else could excuse an agent.
            count = min(_MAX_FLOODERS, -(-episodes // _EPISODES_PER_FLOODER))
            tasks = [each.task for each in recordings]
            flooded = await hostile.flood(agents, tasks, count, Random(seed))
            histories, others = await _play(cluster, agents, recordings, episodes, kills, seed)
        await cluster.recover()
        for replica in cluster.replicas:
            replica.kill()
        unanswered = [hostile.Unanswered(each, among_faults=False) for each in flooded]
        unanswered += [hostile.Unanswered(each, among_faults=True) for each in others]
        found = await asyncio.to_thread(
            invariants.gather, histories, unanswered, cluster.store, folder
        )
    lines = (line for each in cluster.replicas for line in each.log.read_text().splitlines())
    bugs = [line for line in lines if "Traceback" in line or '"INTERNAL"' in line]
    return Run(found, cluster.faults, agents.counts, bugs)


async def _play(
    cluster: Cluster,
    agents: ScriptedAgents,
    recordings: list[scripts.Recording],
    episodes: int,
    kills: int,
    seed: int,
) -> tuple[list[EpisodeHistory], list[Episode]]:
    """Faults come between openings, so that each lands among episodes under way."""
    random = Random(seed)
    faults = cluster.schedule(kills, random)
    room = asyncio.Semaphore(min(_MAX_CONCURRENCY, -(-episodes // 8)))
    started: list[asyncio.Task[EpisodeHistory]] = []
    overloading: list[asyncio.Task[Episode]] = []

    async def play(number: int) -> EpisodeHistory:
        own = Random(f"{seed} {number}")
        script = scripts.script_from(own.choice(recordings), own)
        try:
            return await agents.play(f"episode-{number}", script, own)
        finally:
            room.release()

    async with asyncio.TaskGroup() as group:
        for number in range(episodes):
            await room.acquire()
            started.append(group.create_task(play(number)))
            if number % _EPISODES_PER_HOSTILE_AGENT == 0:
                own = Random(name := f"hostile-{seed}-{number}")
                agent = hostile.overload(agents, name, own.choice(recordings).task, own)
                overloading.append(group.create_task(agent))
            while cluster.faults.total() < len(faults) * (number + 1) // episodes:
                await cluster.inject(faults[cluster.faults.total()], random)
    return [each.result() for each in started], [each.result() for each in overloading]
