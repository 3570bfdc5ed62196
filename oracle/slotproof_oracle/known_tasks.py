"""The tasks that callers can name by digest. Forgetting one only costs a resend."""

import asyncio
from dataclasses import dataclass, field

from cachetools import LRUCache
from grpc import StatusCode

from slotproof._errors import SlotproofError, invalid_field
from slotproof._models.families import Task
from slotproof._text import quoted
from slotproof._wire.tasks import decode_task, digest_of, encode_task
from slotproof.v1 import task_pb2
from slotproof_oracle import jobs
from slotproof_oracle.failures import unproved
from slotproof_oracle.families import FAMILIES, Judge
from slotproof_oracle.pool import Pool
from slotproof_oracle.rewards import Optimum

# Counted as encoded. With its model and its judge, a task takes about 25 times as much memory.
_CACHE_BYTES = 6 * 2**20
# Above this, reading a task takes long enough to hold up other callers.
_LARGE_TASK_BYTES = 50_000


@dataclass
class KnownTask:
    digest: str
    encoded: bytes
    task: Task
    judge: Judge
    optimum: Optimum | None = None
    proving: asyncio.Lock = field(default_factory=asyncio.Lock)

    def message(self) -> task_pb2.Task:
        return task_pb2.Task.FromString(self.encoded)

    def learn(self, solution: task_pb2.Solution) -> None:
        if solution.status in jobs.PROVED:
            baseline = FAMILIES[self.task.family].gain_baseline(solution)
            self.optimum = Optimum.of(solution, baseline)


class KnownTasks:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._cache: LRUCache[str, KnownTask] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda known: min(len(known.encoded) + 200, _CACHE_BYTES)
        )

    async def find(self, reference: task_pb2.TaskReference) -> KnownTask:
        if reference.HasField("task"):
            return await self.add(reference.task)
        if not reference.task_digest:
            raise invalid_field("task", "is empty; set task or task_digest")
        try:
            return self._cache[reference.task_digest]
        except KeyError:
            message = f"no task has the digest {quoted(reference.task_digest, 70)}; send the task"
            raise SlotproofError(StatusCode.NOT_FOUND, message) from None

    async def add(self, message: task_pb2.Task) -> KnownTask:
        # Bytes that hash to a known digest are that task's canonical form, already validated.
        if known := self._cache.get(digest_of(message)):
            return known
        large = message.ByteSize() > _LARGE_TASK_BYTES
        known = await asyncio.to_thread(_read, message) if large else _read(message)
        return self._cache.setdefault(known.digest, known)

    def is_proved(self, digest: str) -> bool:
        return (known := self._cache.get(digest)) is not None and known.optimum is not None

    async def optimum(self, known: KnownTask) -> Optimum:
        """The optimum as this process proved it. A caller's word for it is never taken."""
        if known.optimum is None:
            async with known.proving:
                if known.optimum is None:
                    limit = jobs.DEFAULT_TIME_LIMIT
                    known.learn(await self._pool.run(jobs.solve, known.message(), limit))
        if known.optimum is None:
            raise unproved(known.task.task_id, jobs.DEFAULT_TIME_LIMIT)
        return known.optimum


def _read(message: task_pb2.Task) -> KnownTask:
    task = decode_task(message)
    canonical = encode_task(task)
    judge = FAMILIES[task.family].judge(task)
    return KnownTask(digest_of(canonical), canonical.SerializeToString(), task, judge)
