"""OracleService. proto/slotproof/v1/oracle_service.proto says what each method promises."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any

from slotproof._defaults import default_reward_mode
from slotproof._errors import invalid_field
from slotproof._models.families import FAMILY_MODELS, Proposal
from slotproof._service.calls import handling, item_result
from slotproof._service.streams import in_order
from slotproof._service.time_limits import time_limit
from slotproof._wire.tasks import decode_generator, decode_proposal
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof_oracle import jobs
from slotproof_oracle.audit.stream import audit
from slotproof_oracle.failures import unproved
from slotproof_oracle.known_tasks import KnownTask, KnownTasks
from slotproof_oracle.pool import Pool
from slotproof_oracle.rewards import declaration_verdict, declares_infeasible, reward_and_metrics
from slotproof_oracle.solving import in_groups, solve_group, solve_request, watch
from slotproof_oracle.unproved import Unproved

_MAX_BATCH = 10_000
_REWARD_MODES = frozenset(task_pb2.RewardMode.values())


class OracleService:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._known = KnownTasks(pool)

    async def solve_task(self, request: pb.SolveTaskRequest) -> pb.SolveTaskResponse:
        response = await self._solve(request)
        await self._known.learn(request.task, response.solution)
        return response

    async def watch_solve(
        self, watched: pb.WatchSolveRequest
    ) -> AsyncIterator[pb.WatchSolveResponse]:
        request = watched.request
        with handling("WatchSolve", request):
            async with aclosing(watch(self._pool, request)) as responses:
                async for response in responses:
                    if response.HasField("solution"):
                        await self._known.learn(request.task, response.solution)
                    yield response

    async def solve_tasks(
        self, messages: AsyncIterator[pb.SolveTasksRequest]
    ) -> AsyncIterator[pb.SolveTasksResponse]:
        async def solve(group: list[pb.SolveTaskRequest]) -> pb.SolveTasksResponse:
            if len(group) > 1:
                # If any of them fails, each is solved again alone and gets its own result.
                with suppress(Exception):
                    return await self._pool.run(solve_group, group)
            results: list[Any] = [await item_result("SolveTasks", self._solve, r) for r in group]
            return pb.SolveTasksResponse(results=results)

        async for response in in_order(in_groups(messages), solve, 4 * self._pool.size):
            yield response

    async def check_proposal(self, request: pb.CheckProposalRequest) -> pb.CheckProposalResponse:
        known = await self._known.find(request.task)
        proposal = _proposal_for(known, request.proposal)
        if declares_infeasible(proposal):
            raise invalid_field("proposal.infeasible", "cannot be checked; score it instead")
        if request.prove:
            verdict = await self._pool.run(jobs.prove_verdict, known.message(), request.proposal)
        else:
            verdict = known.judge.verdict(proposal)
        return pb.CheckProposalResponse(task_digest=known.digest, verdict=verdict)

    async def batch_check_proposals(
        self, request: pb.BatchCheckProposalsRequest
    ) -> pb.BatchCheckProposalsResponse:
        results = await _each(
            "BatchCheckProposals", self.check_proposal, request.requests, lambda item: item.prove
        )
        return pb.BatchCheckProposalsResponse(results=results)

    async def score_submission(
        self, request: pb.ScoreSubmissionRequest
    ) -> pb.ScoreSubmissionResponse:
        known = await self._known.find(request.task)
        mode = request.reward_mode or task_pb2.RewardMode.Value(
            f"REWARD_MODE_{default_reward_mode(known.task).upper()}"
        )
        if mode not in _REWARD_MODES:
            raise invalid_field("reward_mode", f"{mode} is not a value of RewardMode")
        proposal = _proposal_for(known, request.proposal) if request.HasField("proposal") else None
        seconds = time_limit(request, "unproved_after_seconds")
        optimum, verdict = await self._known.optimum(known, seconds), None
        declared = proposal is not None and declares_infeasible(proposal)
        if proposal is not None and not declared:
            verdict = known.judge.verdict(proposal, explain=not request.brief)
        if isinstance(optimum, Unproved):
            if not request.HasField("unproved_after_seconds"):
                raise unproved(known.task.task_id, seconds)
            response = optimum.score(verdict, mode, declared)
            response.task_digest = known.digest
            return response
        if declared:
            verdict = declaration_verdict(optimum)
        reward, metrics = reward_and_metrics(verdict, optimum, mode, declared=declared)
        response = pb.ScoreSubmissionResponse(
            task_digest=known.digest, reward=reward, verdict=verdict
        )
        # Faster than passing the dict, which protobuf copies in through MutableMapping.
        entries = response.metrics
        for name, value in metrics.items():
            entries[name] = value
        return response

    async def batch_score_submissions(
        self, request: pb.BatchScoreSubmissionsRequest
    ) -> pb.BatchScoreSubmissionsResponse:
        results = await _each(
            "BatchScoreSubmissions",
            self.score_submission,
            request.requests,
            lambda item: not self._known.is_proved(item.task.task_digest),
        )
        return pb.BatchScoreSubmissionsResponse(results=results)

    async def generate_task(self, request: pb.GenerateTaskRequest) -> pb.GenerateTaskResponse:
        settings = decode_generator(request.generator)
        index = jobs.not_negative("index", request.index)
        (response,) = (await self._pool.run(jobs.generate, settings, range(index, index + 1))).tasks
        await self._known.learn(response.task, response.solution)
        return response

    async def generate_tasks(
        self, request: pb.GenerateTasksRequest
    ) -> AsyncIterator[pb.GenerateTasksResponse]:
        settings = decode_generator(request.generator)

        async def job(share: range) -> pb.GenerateTasksResponse:
            return await self._pool.run(jobs.generate, settings, share)

        indices = jobs.indices_of(request.start, request.count)
        async for response in in_order(self._shares(indices), job, 2 * self._pool.size):
            yield response

    def audit_tasks(
        self, requests: AsyncIterator[pb.AuditTasksRequest]
    ) -> AsyncIterator[pb.AuditTasksResponse]:
        return audit(self._pool, requests)

    async def _solve(self, request: pb.SolveTaskRequest) -> pb.SolveTaskResponse:
        return pb.SolveTaskResponse(solution=await self._pool.run(solve_request, request))

    async def _shares(self, indices: range) -> AsyncIterator[range]:
        for share in jobs.shares(indices, self._pool.size):
            yield share


async def _each(
    method: str, handler: Any, requests: Sequence[Any], may_wait: Callable[[Any], bool]
) -> list[Any]:
    """Only an item that may wait for a worker gets a task, which costs as much as a check."""
    if len(requests) > _MAX_BATCH:
        problem = f"must have at most {_MAX_BATCH:,} entries, not {len(requests):,}"
        raise invalid_field("requests", problem)
    results: list[Any] = []
    async with asyncio.TaskGroup() as group:
        for item in requests:
            work = item_result(method, handler, item)
            results.append(group.create_task(work) if may_wait(item) else await work)
    return [result if isinstance(result, dict) else result.result() for result in results]


def _proposal_for(known: KnownTask, message: task_pb2.Proposal) -> Proposal:
    proposal = decode_proposal(message)
    if not isinstance(proposal, FAMILY_MODELS[known.task.family].proposal):
        raise invalid_field("proposal", f"must be of the task's family, {known.task.family}")
    return proposal
