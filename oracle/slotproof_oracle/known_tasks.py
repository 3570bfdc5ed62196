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
from slotproof_oracle.families import FAMILIES, Judge
from slotproof_oracle.pool import Pool
from slotproof_oracle.rewards import Optimum
from slotproof_oracle.unproved import Unproved

# Counted as encoded. With its model and its judge, a task takes about 25 times as much memory.
_CACHE_BYTES = 6 * 2**20
# Above this, reading a task takes long enough to hold up other callers.
_LARGE_TASK_BYTES = 50_000
# A proof is far smaller than its task and far dearer to redo, so it is kept for longer.
_PROOFS_KEPT = 20_000
_FEASIBLE = task_pb2.SOLVE_STATUS_FEASIBLE


@dataclass
class KnownTask:
    digest: str
    encoded: bytes
    task: Task
    judge: Judge
    proving: asyncio.Lock = field(default_factory=asyncio.Lock)

    def message(self) -> task_pb2.Task:
        return task_pb2.Task.FromString(self.encoded)


class KnownTasks:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._cache: LRUCache[str, KnownTask] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda known: min(len(known.encoded) + 200, _CACHE_BYTES)
        )
        self._proofs: LRUCache[str, Optimum | Unproved] = LRUCache(_PROOFS_KEPT)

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
        return isinstance(self._proofs.get(digest), Optimum)

    async def learn(self, message: task_pb2.Task, solution: task_pb2.Solution) -> None:
        """Remember a task, and what this process has proved of it."""
        known = await self.add(message)
        if solution.status in jobs.PROVED:
            self._proofs[known.digest] = _optimum(known, solution)

    async def optimum(self, known: KnownTask, seconds: float) -> Optimum | Unproved:
        """The optimum as this process proved it. A caller's word for it is never taken."""
        if isinstance(proof := self._proofs.get(known.digest), Optimum):
            return proof
        async with known.proving:
            proof = self._proofs.get(known.digest)
            if proof is None or (isinstance(proof, Unproved) and proof.searched_seconds < seconds):
                solution = await self._pool.run(jobs.solve, known.message(), seconds)
                proof = _optimum(known, solution)
                if solution.status not in jobs.PROVED:
                    found = proof._replace(feasible=solution.status == _FEASIBLE)
                    proof = Unproved(found, solution.best_bound, seconds)
                self._proofs[known.digest] = proof
            return proof


def _optimum(known: KnownTask, solution: task_pb2.Solution) -> Optimum:
    return Optimum.of(solution, FAMILIES[known.task.family].gain_baseline(solution))


def _read(message: task_pb2.Task) -> KnownTask:
    task = decode_task(message)
    canonical = encode_task(task)
    judge = FAMILIES[task.family].judge(task)
    return KnownTask(digest_of(canonical), canonical.SerializeToString(), task, judge)
