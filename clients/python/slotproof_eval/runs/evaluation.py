"""Plays every rollout of every task, several at a time."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from slotproof._client.asynchronous import AsyncClient
from slotproof._families.defaults import with_defaults
from slotproof._families.registry import Task
from slotproof._models.episodes import EpisodeSettings
from slotproof_eval.agents.base import Agent
from slotproof_eval.agents.registry import labels_of
from slotproof_eval.runs.chat_data import ChatData
from slotproof_eval.runs.directory import RunDirectory
from slotproof_eval.runs.play import play
from slotproof_eval.runs.records import Record
from slotproof_eval.runs.summary import Summary, TaskTally

_MAX_DISTINCT_ERRORS = 20


@dataclass
class Evaluation:
    client: AsyncClient
    agent: Agent
    rollouts: int
    concurrency: int
    directory: RunDirectory | None
    # Called once for each episode, including those of an earlier run.
    on_episode: Callable[[], None]
    chat_data: ChatData | None = None
    # If given, it gets every episode's record, in the order of the tasks.
    records: list[Record] | None = None

    summary: Summary = field(default_factory=Summary)
    end_reasons: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    usage: Counter[str] = field(default_factory=Counter)
    resumed: int = 0

    async def run(self, tasks: AsyncIterator[tuple[Task, EpisodeSettings]]) -> dict[str, Any]:
        """Returns the summary."""
        slots = asyncio.Semaphore(self.concurrency)
        try:
            async with asyncio.TaskGroup() as group:
                async for task, settings in tasks:
                    if self.directory:
                        self.directory.add_task(task, with_defaults(settings, task))
                    tally = TaskTally()
                    for number in range(self.rollouts):
                        await slots.acquire()
                        running = group.create_task(self._rollout(task, settings, number, tally))
                        running.add_done_callback(lambda _: slots.release())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return self.summary.as_json() | {
            "end_reasons": dict(self.end_reasons.most_common()),
            "errors": dict(self.errors.most_common()),
            "resumed": self.resumed,
            **({"usage": dict(self.usage)} if self.usage else {}),
        }

    async def _rollout(
        self, task: Task, settings: EpisodeSettings, number: int, tally: TaskTally
    ) -> None:
        kept: Record = {}
        if self.records is not None:
            # Rollouts start in order, but may end in any.
            self.records.append(kept)
        record = self.directory.finished(task.task_id, number) if self.directory else None
        if record:
            self.resumed += 1
            if self.chat_data:
                # A record holds neither the prompt nor the tools, so ask for them again.
                opened = await self.client.create_episode(task, settings=settings)
                await self.client.end_episode(opened.episode_id, failed=True)
                handle = await self.client.join(opened.token)
                await self.chat_data.add(self.client, task, record, handle)
        else:
            record = await self._play(task, settings, number)
        kept.update(record, labels=labels_of(task))
        self._count(record, tally)
        if tally.rollouts + tally.failed == self.rollouts:
            self.summary.add(tally, labels=labels_of(task))

    async def _play(self, task: Task, settings: EpisodeSettings, number: int) -> Record:
        def save(record: Record) -> None:
            record["rollout"] = number
            if self.directory:
                self.directory.add_episode(record)

        record, handle = await play(
            self.client,
            self.agent,
            task,
            settings,
            Random(f"{number} {task.task_id}"),
            include_turns=bool(self.directory or self.chat_data) or self.records is not None,
            on_interrupt=save,
        )
        save(record)
        if self.chat_data:
            await self.chat_data.add(self.client, task, record, handle)
        return record

    def _count(self, record: Record, tally: TaskTally) -> None:
        if record["reward"] is None:
            tally.add_failure()
        else:
            kinds = (violation["kind"] for violation in record["violations"])
            tally.add(record["reward"], record["metrics"], kinds, record["settings"]["reward_mode"])
            tally.note_miss(record)
        self.end_reasons[record["end_reason"]] += 1
        self.usage.update(record.get("usage", {}))
        if error := record.get("error"):
            is_listed = error in self.errors or len(self.errors) < _MAX_DISTINCT_ERRORS
            self.errors[error if is_listed else "other errors"] += 1
        self.on_episode()
