"""Playing every rollout of every task, several at a time."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

from slotproof._agents.base import (
    Agent,
    AgentError,
    OutageError,
    Rollout,
    SetupError,
    TruncationError,
    is_our_failure,
)
from slotproof._client.asynchronous import AsyncClient
from slotproof._defaults import with_defaults
from slotproof._errors import SlotproofError
from slotproof._models.episodes import Episode, EpisodeSettings
from slotproof._models.families import Task
from slotproof._runs.breakdown import labels_of
from slotproof._runs.chat_data import ChatData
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
    chat_data: ChatData | None = None

    summary: Summary = field(default_factory=Summary)
    end_reasons: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    usage: Counter[str] = field(default_factory=Counter)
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
            **({"usage": dict(self.usage)} if self.usage else {}),
        }

    async def _rollout(
        self, task: Task, settings: EpisodeSettings, number: int, tally: TaskTally
    ) -> None:
        record = self.directory.finished(task.task_id, number) if self.directory else None
        if record:
            self.resumed += 1
            if self.chat_data:
                # A record holds neither the prompt nor the tools, so ask for them again.
                opened = await self.client.create_episode(task, settings=settings)
                await self.client.end_episode(opened.episode_id, failed=True)
                self.chat_data.add(record, await self.client.join(opened.token))
        else:
            record = await self._play(task, settings, number)
            if self.directory:
                self.directory.add_episode(record)
        self._count(record, tally)
        if tally.rollouts + tally.failed == self.rollouts:
            self.summary.add(tally, labels=labels_of(task))

    async def _play(self, task: Task, settings: EpisodeSettings, number: int) -> Record:
        opened = await self.client.create_episode(task, settings=settings)
        handle = await self.client.join(opened.token)
        random = Random(f"{number} {task.task_id}")
        intent = getattr(task, "intent", None)
        rollout = Rollout(handle, opened.token, task.family, random, self.client.solve, intent)
        try:
            stop = await self._run_agent(rollout)
        except BaseException:
            # The run is over, so leave no episode open on a shared service.
            with suppress(SlotproofError, TimeoutError):
                await asyncio.wait_for(self.client.end_episode(opened.episode_id, failed=True), 1)
            raise
        is_kept = bool(self.directory or self.chat_data)
        episode = await self.client.end_episode(
            opened.episode_id, failed=isinstance(stop, OutageError), include_turns=is_kept
        )
        if not stop and rollout.delayed and episode.end_reason == "idle_timeout":
            stop = OutageError("the endpoint was down for longer than the idle time-out")
            episode = await self.client.end_episode(
                opened.episode_id, failed=True, include_turns=is_kept
            )
        record = episode_record(with_true_ending(episode, stop), "live")
        record["rollout"] = number
        record |= transcript_fields(episode) | rollout.notes
        if "messages" in record:
            record["messages"] = _played(record["messages"], len(episode.turns))
        if problem := stop.problem if isinstance(stop, TruncationError) else stop:
            record["error"] = str(problem)
        if self.chat_data:
            self.chat_data.add(record, handle)
        return record

    async def _run_agent(self, rollout: Rollout) -> Exception | None:
        """Returns what stopped the agent, if that ends only this episode."""
        try:
            await self.agent(rollout)
        except SetupError:
            raise
        except SlotproofError as error:
            return OutageError(error.message) if is_our_failure(error) else error
        except (AgentError, OutageError, TruncationError) as error:
            return error
        return None

    def _count(self, record: Record, tally: TaskTally) -> None:
        if record["reward"] is None:
            tally.add_failure()
        else:
            kinds = (violation["kind"] for violation in record["violations"])
            tally.add(record["reward"], record["metrics"], kinds)
        self.end_reasons[record["end_reason"]] += 1
        self.usage.update(record.get("usage", {}))
        if error := record.get("error"):
            is_room = error in self.errors or len(self.errors) < _MOST_ERRORS_KEPT
            self.errors[error if is_room else "other errors"] += 1
        self.on_episode(record)


def with_true_ending(episode: Episode, stop: Exception | None) -> Episode:
    """The service knows only that the agent fell silent, and not why."""
    if episode.end_reason in ("abandoned", "idle_timeout") and isinstance(stop, TruncationError):
        return episode.model_copy(update={"end_reason": stop.end_reason})
    return episode


def _played(messages: list[Record], turns: int) -> list[Record]:
    """Without a last response that the service did not take, which a replay would reward."""
    responses = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return messages[: responses[turns]] if len(responses) > turns else messages
