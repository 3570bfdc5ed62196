"""Opens and grades exams, which are live episodes on tasks that the agent cannot have seen."""

import asyncio
import hashlib
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._families.defaults import for_single_calls
from slotproof._text import counted
from slotproof._wire.episodes import decode_settings
from slotproof.v1 import episode_service_pb2 as pb
from slotproof.v1 import grade_pb2, task_pb2
from slotproof_common.server.logs import log
from slotproof_common.server.streams import gather_or_cancel
from slotproof_env.core.status import EndReason
from slotproof_env.episodes.admission import OpenEpisodes
from slotproof_env.episodes.heartbeat import LowWatermarks
from slotproof_env.episodes.live import LiveEpisodes, reused_request_id
from slotproof_env.episodes.termination import abandon_provisionally
from slotproof_env.episodes.turns import start_episode
from slotproof_env.server.exam_plans import ExamPlan, disclosed_error, find_exam, plan_exam
from slotproof_env.server.grading import grade_of
from slotproof_env.store.records import ExamDetails, ExamPosition

_CONCURRENCY = 32


class Exams:
    def __init__(self, live: LiveEpisodes, open_episodes: OpenEpisodes, http_address: str) -> None:
        self._live, self._store, self._oracle = live, live.store, live.oracle
        self._open, self._http_address = open_episodes, http_address

    async def create(self, request: pb.CreateExamRequest) -> pb.CreateExamResponse:
        """An exam's last episode is stored after the others, under the request's id.

        So a retry finds a whole exam or none, and of two tries that overlap only one is kept.
        """
        request_id = request.request_id
        request.ClearField("request_id")
        request_hash = hashlib.sha256(request.SerializeToString(deterministic=True)).digest()
        request.request_id, key = request_id, f"exam/{request_id}"
        if (earlier := await self._store.exam_with_request(key)) is None:
            plan = await plan_exam(request, self._store, self._oracle)
            async with self._open.reserve(plan.details.size):
                tokens = await self._open_exam(plan, request.request_id, key, request_hash)
            if tokens:
                return self._response(plan.details, tokens)
            earlier = await self._store.exam_with_request(key)
        if earlier is None or earlier[1] != request_hash:
            raise reused_request_id(request_id)
        exam = await find_exam(self._store, earlier[0])
        episode_ids = await self._store.exam(earlier[0])
        return self._response(exam.details, await self._live.new_tokens(episode_ids))

    def _response(self, details: ExamDetails, tokens: list[str]) -> pb.CreateExamResponse:
        return pb.CreateExamResponse(
            exam_id=details.exam_id,
            episode_tokens=tokens,
            http_address=self._http_address,
            shifted_to=details.shifted_to,
        )

    async def _open_exam(
        self, plan: ExamPlan, request_id: str, key: str, request_hash: bytes
    ) -> list[str]:
        """The exam's tokens. It has none if another try was stored under `key` first."""
        exam_id, count = plan.details.exam_id, plan.details.size
        log.info("opening exam", exam_id=exam_id, request_id=request_id, episodes=count)
        limit = asyncio.Semaphore(_CONCURRENCY)
        adding: list[asyncio.Task[tuple[str, str]]] = []

        async def open_one(position: int, name: str) -> str:
            async with limit:
                entry = await plan.task_at(position)
                settings = decode_settings(entry.settings)
                if self._http_address:
                    settings = for_single_calls(settings)
                task, status = await start_episode(entry.task, settings, self._oracle, request_id)
                exam = ExamPosition(exam_id, position)
                add = self._live.add(task, status, name, request_hash, exam)
                adding.append(added := asyncio.create_task(add))
                # A write cannot be cancelled, so a failure must wait for it.
                return (await asyncio.shield(added))[1]

        async def keep_if_whole() -> bool:
            if await self._store.exam_with_request(key) == (exam_id, request_hash):
                return True
            # Nobody has their tokens, and an episode that waits to start never times out.
            await self._end_all(await self._store.exam(exam_id), "service_failure")
            await self._store.delete_exam_if_empty(exam_id)
            return False

        try:
            await self._store.add_exam(plan.details)
            tokens = await gather_or_cancel(open_one(n, f"{exam_id}/{n}") for n in range(count - 1))
            tokens.append(await open_one(count - 1, key))
        except BaseException:
            await asyncio.gather(*adding, return_exceptions=True)
            with suppress(SlotproofError):
                await keep_if_whole()
            raise
        if not await keep_if_whole():
            return []
        # Certificates may have been given out while the first episode was being proved.
        if plan.must_be_secret and (await find_exam(self._store, exam_id)).disclosed:
            await self._end_all(await self._store.exam(exam_id), "service_failure")
            raise disclosed_error()
        return tokens

    async def all(self) -> list[pb.Exam]:
        return [
            pb.Exam(
                exam_id=exam.details.exam_id,
                label=exam.details.label,
                opened_at=exam.opened_at,
                episodes=exam.episodes,
                open_episodes=exam.open_episodes,
                first_exam_id=exam.details.first_exam_id,
                shifted_to=exam.details.shifted_to,
                disclosed=exam.disclosed,
                partial=exam.partial,
            )
            for exam in await self._store.exams()
        ]

    async def grades(self, request: pb.GradeExamRequest) -> AsyncIterator[pb.GradeExamResponse]:
        exam = await find_exam(self._store, request.exam_id)
        episode_ids = await self._store.exam(request.exam_id)
        if request.close:
            await self._end_all(episode_ids, "abandoned")
        else:
            await self._live.watermarks.wait_for_heartbeats()
        await self._live.termination.record_interruptions()
        low = await self._live.watermarks.lowest()
        had_outage = exam.opened_at < low.up_since
        elsewhere = await self._store.count_open_on_tasks_of(request.exam_id, only_others=True)
        solved: deque[pb.GradeExamResponse] = deque()
        for place, episode_id in enumerate(episode_ids):
            if request.include_certificates and not solved:
                solved += await self._solved(episode_ids[place : place + _CONCURRENCY], request)
            response = solved.popleft() if solved else pb.GradeExamResponse()
            response.grade.CopyFrom(await self._grade(episode_id, request, low))
            response.had_outage, response.open_elsewhere = had_outage, elsewhere
            response.label = exam.details.label
            yield response

    async def _grade(
        self, episode_id: str, request: pb.GradeExamRequest, low: LowWatermarks
    ) -> grade_pb2.Grade:
        episode = await self._live.termination.with_id(episode_id)
        if still_open := not episode.status.over:
            abandon_provisionally(episode, low)
            await self._live.judge_stopped(episode)
        reported = await self._live.report(episode, request.include_turns)
        grade = grade_of(reported, grade_pb2.BASIS_LIVE)
        grade.still_open = still_open
        task = await self._live.task_of(episode)
        grade.family = task.model.family
        if labels_of := task.family.labels:
            grade.MergeFrom(grade_pb2.Grade(**labels_of(task.model)._asdict()))
        return grade

    async def _solved(
        self, episode_ids: list[str], request: pb.GradeExamRequest
    ) -> list[pb.GradeExamResponse]:
        """For each episode, a response that holds only its task and its certified solution."""

        async def solve(episode_id: str) -> pb.GradeExamResponse:
            episode = await self._live.termination.with_id(episode_id)
            task = task_pb2.Task.FromString(await self._store.task(episode.task_digest))
            solution = await self._oracle.certified_solution(task, request.request_id)
            return pb.GradeExamResponse(task=task, solution=solution)

        await self._require_none_open(request.exam_id)
        responses = await gather_or_cancel(map(solve, episode_ids))
        # An episode may have been opened during the proofs. A reopening stores its episodes and
        # then reads this mark, so it and this call cannot both succeed.
        await self._store.disclose_tasks_of(request.exam_id)
        await self._require_none_open(request.exam_id)
        return responses

    async def _require_none_open(self, exam_id: str) -> None:
        """One task may tell of the others, by its seed or its counterpart, so all are held back."""
        if count := await self._store.count_open_on_tasks_of(exam_id):
            message = (
                f"certificates would give away the answers of {counted(count, 'open episode')} on "
                "this exam's tasks; close this exam, and end any other episode on its tasks"
            )
            raise SlotproofError(StatusCode.FAILED_PRECONDITION, message)

    async def _end_all(self, episode_ids: list[str], reason: EndReason) -> None:
        now = (await self._store.uptime()).now
        for first in range(0, len(episode_ids), _CONCURRENCY):
            some = episode_ids[first : first + _CONCURRENCY]
            await gather_or_cancel(
                self._live.termination.end(episode_id, reason, now) for episode_id in some
            )
