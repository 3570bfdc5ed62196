"""Calls the oracle for the episode service.

Checks and scores that wait at the same moment travel in one batch call. That is as cheap as a
stream, and unlike a long-lived stream it gets gRPC's deadlines, retries and load balancing.

A busy oracle's refusal is raised, with its retry delay. Grading, which alone gives a task
an `unproved_after`, waits it out: its stream has been admitted, and bounds what it asks.
"""

import asyncio
import math
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias
from weakref import WeakValueDictionary

import grpc
from cachetools import LRUCache

from slotproof._batches import batches
from slotproof._client.retry import retry_async
from slotproof._errors import SlotproofError, decode_error
from slotproof._transport.channels import Metadata, as_error, open_async_channel, operator_token
from slotproof._transport.replicas import target_of
from slotproof._transport.routing import LANES, LARGE_BYTES, lane_of, route, to_lane
from slotproof._transport.tokens import needs_socket, operator_metadata
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub
from slotproof_common.server.admission import Limiter
from slotproof_common.server.streams import gather_or_cancel
from slotproof_env.core.batcher import MAX_BATCH_SIZE, Batcher
from slotproof_env.episodes.tasks import ProvedTask

_CHECK_SECONDS = 30
# Scoring may have to prove the task again, which the oracle allows itself 300 seconds for.
_PROOF_SECONDS = 360
# These bound the checks and submissions of live episodes.
MAX_UNANSWERED = 20_000
MAX_UNANSWERED_BYTES = 128 * 2**20
# A call costs as much as ten checks, which makes a short wait for more of them worthwhile.
_LINGER_SECONDS = 0.004
_TASK_CACHE_BYTES = 4 * 2**20

_Code = grpc.StatusCode
# Encoded generator settings, and an index.
_TaskKey = tuple[bytes, int]
_Mode: TypeAlias = task_pb2.RewardMode.ValueType
# A task, and a request that names it by digest.
_Asked = tuple[ProvedTask, Any]
# These reach the caller as they are.
_PASSED_ON = (_Code.INVALID_ARGUMENT, _Code.FAILED_PRECONDITION, _Code.NOT_FOUND, _Code.INTERNAL)


class _BatchKind(NamedTuple):
    """What the requests of one batch have in common."""

    scoring: bool
    grading: bool
    # Unset where any replica will do.
    lane: int | None = None
    large: bool = False


class OracleClient:
    def __init__(self, address: str) -> None:
        self._address = address
        token = operator_token()
        self._by_socket = needs_socket(address, token)
        self._channel = open_async_channel(address, keyed=True, by_socket=self._by_socket)
        self._replicated = target_of(address).replicated
        self._stub = OracleServiceStub(self._channel)
        self._metadata = operator_metadata(address, token)
        self._batchers: dict[_BatchKind, Batcher[Any, tuple[Any, Metadata]]] = {}
        self._unanswered = Limiter(
            "checks and submissions wait for the oracle", MAX_UNANSWERED, MAX_UNANSWERED_BYTES
        )
        self._generated: LRUCache[_TaskKey, bytes] = LRUCache(
            _TASK_CACHE_BYTES, getsizeof=lambda task: min(len(task) + 300, _TASK_CACHE_BYTES)
        )
        self._generating: WeakValueDictionary[_TaskKey, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close(None)

    async def generate(self, request: pb.GenerateTaskRequest) -> task_pb2.Task:
        """A trainer opens a group of episodes on each task, which is generated only once."""
        key = request.generator.SerializeToString(), request.index
        async with self._generating.setdefault(key, asyncio.Lock()):
            if (encoded := self._generated.get(key)) is None:
                response = await self._call(self._stub.GenerateTask, request)
                self._generated[key] = encoded = response.task.SerializeToString()
        return task_pb2.Task.FromString(encoded)

    async def certified_solution(self, task: task_pb2.Task, request_id: str) -> task_pb2.Solution:
        request = pb.SolveTaskRequest(request_id=request_id, task=task, include_certificate=True)
        response: pb.SolveTaskResponse = await self._call(
            self._stub.SolveTask, request, route(request) if self._replicated else (), grading=True
        )
        return response.solution

    async def score_no_answer(
        self, task: task_pb2.Task, mode: _Mode, request_id: str, unproved_after: float | None
    ) -> pb.ScoreSubmissionResponse:
        """Has the task proved, and returns its digest and what giving no answer earns."""
        request = pb.ScoreSubmissionRequest(
            request_id=request_id,
            task=task_pb2.TaskReference(task=task),
            reward_mode=mode,
            unproved_after_seconds=unproved_after,
        )
        # No deadline of ours: the proof may queue behind others, and ends with the caller's call.
        response: pb.ScoreSubmissionResponse = await self._call(
            self._stub.ScoreSubmission,
            request,
            route(request) if self._replicated else (),
            grading=unproved_after is not None,
        )
        return response

    async def check(
        self, task: ProvedTask, proposal: task_pb2.Proposal, request_id: str
    ) -> task_pb2.Verdict:
        request = pb.CheckProposalRequest(request_id=request_id, proposal=proposal)
        # A check needs no proof, so one batch takes those of all lanes.
        kind = _BatchKind(
            scoring=False, grading=task.grading, large=len(task.encoded) > LARGE_BYTES
        )
        response: pb.CheckProposalResponse = await self._ask(kind, task, request)
        return response.verdict

    async def score(
        self, task: ProvedTask, proposal: task_pb2.Proposal, mode: _Mode, request_id: str
    ) -> pb.ScoreSubmissionResponse:
        request = pb.ScoreSubmissionRequest(
            request_id=request_id,
            proposal=proposal,
            reward_mode=mode,
            unproved_after_seconds=task.unproved_after,
        )
        kind = _BatchKind(scoring=True, grading=task.grading, lane=self._lane(task))
        response: pb.ScoreSubmissionResponse = await self._ask(kind, task, request)
        return response

    async def score_all(
        self, answers: Sequence[tuple[ProvedTask, task_pb2.Proposal, _Mode]], *, brief: bool = True
    ) -> list[pb.ScoreSubmissionResponse | SlotproofError]:
        """An error in the list concerns only that answer."""
        lanes: dict[int | None, list[int]] = {}
        asked = []
        for number, (task, proposal, mode) in enumerate(answers):
            request = pb.ScoreSubmissionRequest(proposal=proposal, reward_mode=mode, brief=brief)
            request.task.task_digest = task.digest
            if task.unproved_after is not None:
                request.unproved_after_seconds = task.unproved_after
            asked.append((task, request))
            lanes.setdefault(self._lane(task), []).append(number)
        results: dict[int, Any] = {}

        async def score_lane(lane: int | None, numbers: list[int]) -> None:
            kind = _BatchKind(scoring=True, grading=True, lane=lane)
            for group in batches(numbers, MAX_BATCH_SIZE, lambda n: asked[n][1].ByteSize()):
                chosen = [asked[number] for number in group]
                first, routing = await self._send(kind, [request for _, request in chosen])
                final = await self._resend(kind, routing, chosen, list(first))
                results.update(zip(group, final, strict=True))

        await gather_or_cancel(score_lane(*each) for each in lanes.items())
        return [_score_or_error(results[number]) for number in range(len(answers))]

    async def probe(self) -> None:
        """Fails unless each replica that gets our calls answers. One that is busy has answered."""
        check, empty = self._stub.BatchCheckProposals, pb.BatchCheckProposalsRequest()
        lanes = range(LANES if self._replicated else 1)
        try:
            await gather_or_cancel(
                self._call(check, empty, to_lane(n), _CHECK_SECONDS) for n in lanes
            )
        except SlotproofError as error:
            if error.retry_delay is None:
                raise

    def _lane(self, task: ProvedTask) -> int | None:
        return lane_of(task.digest) if self._replicated else None

    async def _ask(self, kind: _BatchKind, task: ProvedTask, request: Any) -> Any:
        request.task.task_digest = task.digest
        if (batcher := self._batchers.get(kind)) is None:
            concurrency = 16 if kind.scoring or kind.large else 1
            send = partial(self._send_routed, kind)
            batcher = self._batchers[kind] = Batcher(send, concurrency, _LINGER_SECONDS)
        size = request.ByteSize()
        with nullcontext() if kind.grading else self._unanswered.permit(size):
            result, routing = await batcher.submit(request, size)
            if not result.HasField("response"):
                (result,) = await self._resend(kind, routing, [(task, request)], [result])
        if result.HasField("response"):
            return result.response
        raise decode_error(result.error)

    async def _resend(
        self, kind: _BatchKind, routing: Metadata, asked: list[_Asked], results: list[Any]
    ) -> list[Any]:
        """Resends, with the whole task, what the replica did not know or grading must wait for."""
        failed = [n for n, result in enumerate(results) if result.HasField("error")]
        again = [n for n in failed if results[n].error.code == _Code.NOT_FOUND.value[0]]

        async def attempt() -> list[Any]:
            for group in batches(
                again, MAX_BATCH_SIZE, lambda n: len(asked[n][0].encoded) + asked[n][1].ByteSize()
            ):
                resent, _ = await self._send(kind, [_with_task(*asked[n]) for n in group], routing)
                for number, result in zip(group, resent, strict=True):
                    results[number] = result
            again[:] = [n for n in failed if results[n].error.HasField("retry_delay_seconds")]
            if again and kind.grading:
                raise decode_error(results[again[0]].error)
            return results

        return await retry_async(attempt, math.inf if kind.grading else 0)

    async def _send_routed(
        self, kind: _BatchKind, requests: list[Any]
    ) -> list[tuple[Any, Metadata]]:
        results, routing = await self._send(kind, requests)
        return [(result, routing) for result in results]

    async def _send(
        self, kind: _BatchKind, requests: list[Any], routing: Metadata = ()
    ) -> tuple[Sequence[Any], Metadata]:
        """The results, and the routing that reaches the same replica again."""
        if self._replicated:
            routing = routing or route(requests[0])
        if kind.scoring:
            method: Any = self._stub.BatchScoreSubmissions
            batch: object = pb.BatchScoreSubmissionsRequest(requests=requests)
        else:
            method = self._stub.BatchCheckProposals
            batch = pb.BatchCheckProposalsRequest(requests=requests)
        seconds = None if kind.grading else _PROOF_SECONDS if kind.scoring else _CHECK_SECONDS
        response = await self._call(method, batch, routing, seconds, grading=kind.grading)
        return response.results, routing

    async def _call(
        self,
        method: Any,
        request: object,
        routing: Metadata = (),
        seconds: float | None = None,
        *,
        grading: bool = False,
    ) -> Any:
        async def attempt() -> Any:
            try:
                return await method(request, metadata=self._metadata + routing, timeout=seconds)
            except grpc.RpcError as failure:
                error = as_error(
                    failure, f"the oracle at {self._address}", by_socket=self._by_socket
                )
            if error.retry_delay is not None or error.code in _PASSED_ON:
                raise error
            # An error between the services, such as a wrong token, is not the caller's doing.
            raise SlotproofError(_Code.UNAVAILABLE, f"the oracle is unavailable: {error.message}")

        return await retry_async(attempt, math.inf if grading else 0)


def _with_task(task: ProvedTask, request: Any) -> Any:
    whole = type(request)()
    whole.CopyFrom(request)
    whole.task.task.MergeFromString(task.encoded)
    return whole


def _score_or_error(
    result: pb.ScoreSubmissionResult,
) -> pb.ScoreSubmissionResponse | SlotproofError:
    if result.HasField("response"):
        return result.response
    error = decode_error(result.error)
    if error.code is not _Code.INVALID_ARGUMENT:
        raise error
    return error
