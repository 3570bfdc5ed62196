"""Playing every rollout of every task, several at a time."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

from grpc import StatusCode

from slotproof._agents.base import Agent, AgentError, OutageError, Rollout
from slotproof._client.asynchronous import AsyncClient
from slotproof._defaults import with_defaults
from slotproof._errors import SlotproofError
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.families import Task
from slotproof._runs.directory import RunDirectory
from slotproof._runs.records import episode_record, transcript_fields
from slotproof._runs.summary import Summary, TaskTally

Record = dict[str, Any]
_MOST_ERRORS_KEPT = 20


@dataclass
class Evaluation:
    client: AsyncClient
    agent: Agent
    rollouts: int
    concurrency: int
    directory: RunDirectory | None
    # Sees every episode's record once, those of an earlier run included.
    on_episode: Callable[[Record], None]

    summary: Summary = field(default_factory=Summary)
    end_reasons: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    resumed: int = 0

    async def run(self, tasks: AsyncIterator[tuple[Task, EpisodeSettings]]) -> None:
        room = asyncio.Semaphore(self.concurrency)
        try:
            async with asyncio.TaskGroup() as group:
                async for task, settings in tasks:
                    if self.directory:
                        self.directory.add_task(task, with_defaults(settings, task))
                    tally = TaskTally()
                    for number in range(self.rollouts):
                        await room.acquire()
                        running = group.create_task(self._rollout(task, settings, number, tally))
                        running.add_done_callback(lambda _: room.release())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def as_json(self) -> dict[str, Any]:
        return self.summary.as_json() | {
            "end_reasons": dict(self.end_reasons.most_common()),
            "errors": dict(self.errors.most_common()),
            "resumed": self.resumed,
        }

    async def _rollout(
        self, task: Task, settings: EpisodeSettings, number: int, tally: TaskTally
    ) -> None:
        record = self.directory.finished(task.task_id, number) if self.directory else None
        if record:
            self.resumed += 1
        else:
            record = await self._play(task, settings, number)
            if self.directory:
                self.directory.add_episode(record)
        self._count(record, tally)
        if tally.rollouts + tally.failed == self.rollouts:
            self.summary.add(tally)

    async def _play(self, task: Task, settings: EpisodeSettings, number: int) -> Record:
        opened = await self.client.create_episode(task, settings=settings)
        handle = await self.client.join(opened.token)
        random = Random(f"{number} {task.task_id}")
        rollout = Rollout(handle, opened.token, task.family, random, self.client.solve)
        outage = False
        try:
            await self.agent(rollout)
        except (AgentError, OutageError, SlotproofError) as error:
            rollout.notes["error"] = str(error)
            outage = _is_outage(error)
        except BaseException:
            # The run is over, so leave no episode open on a shared service.
            with suppress(SlotproofError, TimeoutError):
                await asyncio.wait_for(self.client.end_episode(opened.episode_id, failed=True), 1)
            raise
        episode = await self.client.end_episode(
            opened.episode_id, failed=outage, include_turns=self.directory is not None
        )
        record = episode_record(episode, "live")
        return record | {"rollout": number} | transcript_fields(episode) | rollout.notes

    def _count(self, record: Record, tally: TaskTally) -> None:
        if record["reward"] is None:
            tally.add_failure()
        else:
            kinds = (violation["kind"] for violation in record["violations"])
            tally.add(record["reward"], record["metrics"], kinds)
        self.end_reasons[record["end_reason"]] += 1
        if error := record.get("error"):
            is_room = error in self.errors or len(self.errors) < _MOST_ERRORS_KEPT
            self.errors[error if is_room else "other errors"] += 1
        self.on_episode(record)


def _is_outage(error: Exception) -> bool:
    if isinstance(error, SlotproofError):
        return error.code in (StatusCode.UNAVAILABLE, StatusCode.INTERNAL)
    return isinstance(error, OutageError)
