"""The episode service's only way to the oracle.

Checks and scores that wait at the same moment travel in one batch call. That is as cheap as a
stream, and unlike a long-lived stream it gets gRPC's deadlines, retries and load balancing.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Self, TypeAlias
from weakref import WeakValueDictionary

import grpc
from cachetools import LRUCache

from slotproof._batches import batches
from slotproof._channels import as_error, bearer, open_async_channel, operator_token
from slotproof._errors import SlotproofError
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub
from slotproof_env.state import ProvedTask

_CHECK_SECONDS = 30
# Scoring may have to prove the task again, which the oracle allows itself 300 seconds for.
_PROOF_SECONDS = 360
_LARGEST_BATCH = 500
# A call costs as much as ten checks. So when a few came in during the last call, more are likely
# on their way, and are worth a short wait. A lone caller never waits.
_WORTH_A_CALL = 16
_GATHER_SECONDS = 0.004
_GENERATED_BYTES = 4 * 2**20

_Code = grpc.StatusCode
# Encoded generator settings, and an index.
_Place = tuple[bytes, int]
_Mode: TypeAlias = task_pb2.RewardMode.ValueType
_THE_CALLERS_FAULT = (_Code.INVALID_ARGUMENT, _Code.FAILED_PRECONDITION, _Code.NOT_FOUND)


class OracleLink:
    def __init__(self, address: str) -> None:
        self._address = address
        self._channel = open_async_channel(address)
        self._stub = OracleServiceStub(self._channel)
        self._metadata = bearer(operator_token())
        self._checks = _Batcher(self._send_checks, calls_at_once=1)
        self._scores = _Batcher(self._send_scores, calls_at_once=16)
        self._generated: LRUCache[_Place, bytes] = LRUCache(
            _GENERATED_BYTES, getsizeof=lambda task: min(len(task) + 300, _GENERATED_BYTES)
        )
        self._generating: WeakValueDictionary[_Place, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close(None)

    async def generate(self, request: pb.GenerateTaskRequest) -> task_pb2.Task:
        """A trainer opens a group of episodes on each task, which is generated only once."""
        key = request.generator.SerializeToString(), request.index
        async with self._generating.setdefault(key, asyncio.Lock()):
            if (encoded := self._generated.get(key)) is None:
                response = await self._call(self._stub.GenerateTask, request, None)
                self._generated[key] = encoded = response.task.SerializeToString()
        return task_pb2.Task.FromString(encoded)

    async def score_nothing(
        self, task: task_pb2.Task, mode: _Mode, request_id: str, unproved_after: float | None
    ) -> pb.ScoreSubmissionResponse:
        """Have the task proved, and learn its digest and what giving no answer earns."""
        request = pb.ScoreSubmissionRequest(
            request_id=request_id,
            task=task_pb2.TaskReference(task=task),
            reward_mode=mode,
            unproved_after_seconds=unproved_after,
        )
        # No deadline of ours: the proof may queue behind others, and ends with the caller's call.
        response: pb.ScoreSubmissionResponse = await self._call(
            self._stub.ScoreSubmission, request, None
        )
        return response

    async def check(
        self, task: ProvedTask, proposal: task_pb2.Proposal, request_id: str
    ) -> task_pb2.Verdict:
        request = pb.CheckProposalRequest(request_id=request_id, proposal=proposal)
        response: pb.CheckProposalResponse = await self._ask(
            self._checks, self._stub.CheckProposal, _CHECK_SECONDS, task, request
        )
        return response.verdict

    async def score(
        self,
        task: ProvedTask,
        proposal: task_pb2.Proposal,
        mode: _Mode,
        request_id: str,
    ) -> pb.ScoreSubmissionResponse:
        request = pb.ScoreSubmissionRequest(
            request_id=request_id,
            proposal=proposal,
            reward_mode=mode,
            unproved_after_seconds=task.unproved_after,
        )
        response: pb.ScoreSubmissionResponse = await self._ask(
            self._scores, self._stub.ScoreSubmission, _PROOF_SECONDS, task, request
        )
        return response

    async def score_briefly(
        self, answers: Sequence[tuple[ProvedTask, task_pb2.Proposal, _Mode]]
    ) -> list[pb.ScoreSubmissionResponse | SlotproofError]:
        """Scores with no explanation. An error in the list is a fault of that answer alone."""
        batch = pb.BatchScoreSubmissionsRequest()
        for task, proposal, mode in answers:
            request = batch.requests.add(proposal=proposal, reward_mode=mode, brief=True)
            request.task.task_digest = task.digest
            if task.unproved_after is not None:
                request.unproved_after_seconds = task.unproved_after
        response = await self._call(self._stub.BatchScoreSubmissions, batch, None)
        results: list[Any] = list(response.results)
        forgotten = [n for n, r in enumerate(results) if r.error.code == _Code.NOT_FOUND.value[0]]
        for group in batches(forgotten, _LARGEST_BATCH, lambda n: len(answers[n][0].encoded)):
            for number in group:
                batch.requests[number].task.task.MergeFromString(answers[number][0].encoded)
            whole = pb.BatchScoreSubmissionsRequest(requests=[batch.requests[n] for n in group])
            again = await self._call(self._stub.BatchScoreSubmissions, whole, None)
            for number, result in zip(group, again.results, strict=True):
                results[number] = result
        return [_score_or_fault(result) for result in results]

    async def demands_token(self) -> bool:
        """Whether the oracle turns away a caller who lacks the operator's token."""
        empty = pb.BatchCheckProposalsRequest()
        await self._call(self._stub.BatchCheckProposals, empty, _CHECK_SECONDS)
        try:
            await self._stub.BatchCheckProposals(empty, timeout=_CHECK_SECONDS)
        except grpc.RpcError as failure:
            return failure.code() is _Code.UNAUTHENTICATED
        return False

    async def _ask(
        self, batcher: "_Batcher", alone: Any, seconds: float, task: ProvedTask, request: Any
    ) -> Any:
        """Name the task by its digest, and send it whole if the oracle does not know it."""
        request.task.task_digest = task.digest
        result = await batcher.ask(request)
        if result.HasField("response"):
            return result.response
        error = SlotproofError._from_item(result.error)
        if error.code is not _Code.NOT_FOUND:
            raise error
        request.task.task.MergeFromString(task.encoded)
        return await self._call(alone, request, seconds)

    async def _send_checks(self, requests: list[Any]) -> Any:
        batch = pb.BatchCheckProposalsRequest(requests=requests)
        return await self._call(self._stub.BatchCheckProposals, batch, _CHECK_SECONDS)

    async def _send_scores(self, requests: list[Any]) -> Any:
        batch = pb.BatchScoreSubmissionsRequest(requests=requests)
        return await self._call(self._stub.BatchScoreSubmissions, batch, _PROOF_SECONDS)

    async def _call(self, method: Any, request: object, seconds: float | None) -> Any:
        try:
            return await method(request, metadata=self._metadata, timeout=seconds)
        except grpc.RpcError as failure:
            error = as_error(failure, f"the oracle at {self._address}")
        if error.code in (*_THE_CALLERS_FAULT, _Code.INTERNAL):
            raise error
        # A fault between the services, such as a wrong token, is not the caller's doing.
        raise SlotproofError(_Code.UNAVAILABLE, f"the oracle is unavailable: {error.message}")


def _score_or_fault(
    result: pb.ScoreSubmissionResult,
) -> pb.ScoreSubmissionResponse | SlotproofError:
    if result.HasField("response"):
        return result.response
    error = SlotproofError._from_item(result.error)
    if error.code is not _Code.INVALID_ARGUMENT:
        raise error
    return error


class _Batcher:
    def __init__(self, send: Callable[[list[Any]], Awaitable[Any]], calls_at_once: int) -> None:
        self._send = send
        self._calls_at_once = calls_at_once
        self._waiting: deque[tuple[Any, asyncio.Future[Any]]] = deque()
        self._senders: set[asyncio.Task[None]] = set()

    def ask(self, request: Any) -> asyncio.Future[Any]:
        answer = asyncio.get_running_loop().create_future()
        # A sender first runs on the loop's next pass, and takes all that has gathered by then.
        if not self._waiting and len(self._senders) < self._calls_at_once:
            self._senders.add(asyncio.create_task(self._send_waiting()))
        self._waiting.append((request, answer))
        return answer

    async def _send_waiting(self) -> None:
        try:
            while self._waiting:
                size = min(len(self._waiting), _LARGEST_BATCH)
                await self._send_batch([self._waiting.popleft() for _ in range(size)])
                if 0 < len(self._waiting) < _WORTH_A_CALL:
                    await asyncio.sleep(_GATHER_SECONDS)
        finally:
            self._senders.discard(asyncio.current_task())

    async def _send_batch(self, batch: list[tuple[Any, asyncio.Future[Any]]]) -> None:
        try:
            response = await self._send([request for request, _ in batch])
            for (_, answer), result in zip(batch, response.results, strict=True):
                if not answer.done():
                    answer.set_result(result)
        except Exception as error:
            for _, answer in batch:
                if not answer.done():
                    answer.set_exception(error)
