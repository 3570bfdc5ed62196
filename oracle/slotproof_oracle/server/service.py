"""Implements OracleService, whose contract is in proto/slotproof/v1/oracle_service.proto."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any

from slotproof._errors import invalid_field
from slotproof._wire.tasks import decode_generator
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof_common.server import metrics
from slotproof_common.server.admission import Limiter
from slotproof_common.server.calls import item_result, observed
from slotproof_common.server.logs import log
from slotproof_common.server.streams import map_ordered
from slotproof_common.server.time_limits import time_limit
from slotproof_oracle.core.errors import unproved
from slotproof_oracle.core.rewards import Unproved, score_against
from slotproof_oracle.families.registry import FAMILIES
from slotproof_oracle.server import jobs
from slotproof_oracle.server.auditing import audit
from slotproof_oracle.server.pool import Pool
from slotproof_oracle.server.solving import in_groups, watch
from slotproof_oracle.server.task_cache import TaskCache
from slotproof_oracle.server.verifying import verify_request

_MAX_BATCH = 10_000
# An admitted stream has a few jobs in flight for each worker, and those are never refused.
MAX_STREAMS = 512
_SLICE_SECONDS = 0.005
_REWARD_MODES = frozenset(task_pb2.RewardMode.values())


class OracleService:
    """A running episode's submission that needs its task proved again has workers of its own."""

    def __init__(self, solvers: Pool, for_submissions: Pool, scorers: Pool) -> None:
        self._pool, self._for_submissions = solvers, for_submissions
        self._tasks = TaskCache(scorers)
        self._streams = Limiter("streams are open at the oracle", MAX_STREAMS)

    async def solve_task(self, request: pb.SolveTaskRequest) -> pb.SolveTaskResponse:
        with self._pool.limiter.permit(request.ByteSize()):
            response = await self._solve(request)
        await self._tasks.remember(request.task, response.solution)
        return response

    async def watch_solve(
        self, watched: pb.WatchSolveRequest
    ) -> AsyncIterator[pb.WatchSolveResponse]:
        request = watched.request
        with observed("WatchSolve", request), self._pool.limiter.permit(request.ByteSize()):
            async with aclosing(watch(self._pool, request)) as responses:
                async for response in responses:
                    if response.HasField("solution"):
                        await self._tasks.remember(request.task, response.solution)
                    yield response

    async def solve_tasks(
        self, messages: AsyncIterator[pb.SolveTasksRequest]
    ) -> AsyncIterator[pb.SolveTasksResponse]:
        async def solve(group: list[pb.SolveTaskRequest]) -> pb.SolveTasksResponse:
            if len(group) > 1:
                # If any of them fails, each is solved again alone and gets its own result.
                with suppress(Exception):
                    began = time.perf_counter()
                    response = await self._pool.run(jobs.solve_group, group)
                    for _ in group:
                        metrics.item_ended("SolveTasks", "OK", time.perf_counter() - began)
                    return response
            results: list[Any] = [await item_result("SolveTasks", self._solve, r) for r in group]
            return pb.SolveTasksResponse(results=results)

        tasks = 0
        with self._streams.permit():
            async for response in map_ordered(in_groups(messages), solve, 4 * self._pool.size):
                tasks += len(response.results)
                yield response
        log.info("stream", method="SolveTasks", tasks=tasks)

    async def verify_solution(self, request: pb.VerifySolutionRequest) -> pb.VerifySolutionResponse:
        with self._pool.limiter.permit(request.ByteSize()):
            return await self._pool.run(verify_request, request)

    async def check_proposal(self, request: pb.CheckProposalRequest) -> pb.CheckProposalResponse:
        cached = await self._tasks.find(request.task)
        verdict = await self._tasks.verdict(cached, request.proposal)
        if verdict is None:
            raise invalid_field("proposal.infeasible", "cannot be checked; score it instead")
        if request.prove:
            with self._pool.limiter.permit(len(cached.encoded) + request.proposal.ByteSize()):
                verdict = await self._pool.run(
                    jobs.prove_verdict, cached.message(), request.proposal
                )
        return pb.CheckProposalResponse(task_digest=cached.digest, verdict=verdict)

    async def batch_check_proposals(
        self, request: pb.BatchCheckProposalsRequest
    ) -> pb.BatchCheckProposalsResponse:
        results = await _run_batch(
            "BatchCheckProposals", self.check_proposal, request.requests, lambda item: item.prove
        )
        return pb.BatchCheckProposalsResponse(results=results)

    async def score_submission(
        self, request: pb.ScoreSubmissionRequest
    ) -> pb.ScoreSubmissionResponse:
        cached = await self._tasks.find(request.task)
        mode = request.reward_mode or cached.default_mode
        if mode not in _REWARD_MODES:
            raise invalid_field("reward_mode", f"{mode} is not a value of RewardMode")
        seconds = time_limit(request, "unproved_after_seconds")
        answered, needs_proof = (
            request.HasField("proposal"),
            not request.HasField("unproved_after_seconds"),
        )
        verdict = None
        if answered:
            verdict = await self._tasks.verdict(cached, request.proposal, explain=not request.brief)
        declared = answered and verdict is None
        # Opening an episode gives no answer, and grading accepts a task that is not proved.
        pool = self._for_submissions if answered and needs_proof else self._pool
        optimum = await self._tasks.optimum(cached, seconds, pool, request.ByteSize())
        if not isinstance(optimum, Unproved):
            response = score_against(optimum, verdict, mode, declared)
            may_explain = not request.brief and verdict is not None and verdict.valid
            if may_explain and not response.metrics["submission_optimal"]:
                score = response.verdict.score
                if missed := await self._tasks.missed_optimum(
                    cached, request.proposal, score, optimum
                ):
                    response.missed_optimum.CopyFrom(missed)
        elif needs_proof:
            raise unproved(cached.task_id, seconds)
        else:
            response = optimum.score(verdict, mode, declared)
        response.metrics.update(FAMILIES[cached.family].metrics(response.verdict))
        response.task_digest = cached.digest
        return response

    async def batch_score_submissions(
        self, request: pb.BatchScoreSubmissionsRequest
    ) -> pb.BatchScoreSubmissionsResponse:
        results = await _run_batch(
            "BatchScoreSubmissions",
            self.score_submission,
            request.requests,
            lambda item: not self._tasks.is_cached(item.task.task_digest),
        )
        return pb.BatchScoreSubmissionsResponse(results=results)

    async def generate_task(self, request: pb.GenerateTaskRequest) -> pb.GenerateTaskResponse:
        settings = decode_generator(request.generator)
        index = jobs.not_negative("index", request.index)
        with self._pool.limiter.permit(request.ByteSize()):
            generated = await self._pool.run(jobs.generate, settings, range(index, index + 1))
        (response,) = generated.tasks
        await self._tasks.remember(response.task, response.solution)
        return response

    async def generate_tasks(
        self, request: pb.GenerateTasksRequest
    ) -> AsyncIterator[pb.GenerateTasksResponse]:
        settings = decode_generator(request.generator)

        async def job(chunk: range) -> pb.GenerateTasksResponse:
            return await self._pool.run(jobs.generate, settings, chunk)

        indices = jobs.indices_of(request.start, request.count)
        with self._streams.permit():
            async for response in map_ordered(self._chunks(indices), job, 2 * self._pool.size):
                yield response

    async def audit_tasks(
        self, requests: AsyncIterator[pb.AuditTasksRequest]
    ) -> AsyncIterator[pb.AuditTasksResponse]:
        with self._streams.permit():
            async for response in audit(self._pool, requests):
                yield response
        log.info("stream", method="AuditTasks", tasks=response.tasks_audited)

    async def _solve(self, request: pb.SolveTaskRequest) -> pb.SolveTaskResponse:
        return pb.SolveTaskResponse(solution=await self._pool.run(jobs.solve_request, request))

    async def _chunks(self, indices: range) -> AsyncIterator[range]:
        for chunk in jobs.chunks(indices, self._pool.size):
            yield chunk


async def _run_batch(
    method: str, handler: Any, requests: Sequence[Any], may_wait: Callable[[Any], bool]
) -> list[Any]:
    """Only an item that may wait for a worker gets an asyncio task, which costs a check's time."""
    if len(requests) > _MAX_BATCH:
        problem = f"must have at most {_MAX_BATCH:,} entries, not {len(requests):,}"
        raise invalid_field("requests", problem)
    results: list[Any] = []
    pause_at = time.perf_counter() + _SLICE_SECONDS
    async with asyncio.TaskGroup() as group:
        for item in requests:
            work = item_result(method, handler, item)
            results.append(group.create_task(work) if may_wait(item) else await work)
            if time.perf_counter() > pause_at:
                # A long batch must not hold up other callers.
                await asyncio.sleep(0)
                pause_at = time.perf_counter() + _SLICE_SECONDS
    return [result if isinstance(result, dict) else result.result() for result in results]
