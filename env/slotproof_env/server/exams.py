"""Opens and grades exams, which are live episodes on tasks that the agent cannot have seen."""

import asyncio
import hashlib
import secrets
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress

from grpc import StatusCode

from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.defaults import for_single_calls
from slotproof._models.episodes import MAX_EXAM_TASKS
from slotproof._text import counted, quoted
from slotproof._wire.episodes import decode_settings
from slotproof.v1 import episode_service_pb2 as pb
from slotproof.v1 import grade_pb2, task_pb2
from slotproof.v1.oracle_service_pb2 import GenerateTaskRequest
from slotproof_common.server.logs import log
from slotproof_common.server.streams import gather_or_cancel
from slotproof_env.core.status import EndReason
from slotproof_env.episodes.admission import OpenEpisodes
from slotproof_env.episodes.heartbeat import LowWatermarks
from slotproof_env.episodes.live import LiveEpisodes, reused_request_id
from slotproof_env.episodes.termination import abandon_provisionally
from slotproof_env.episodes.turns import start_episode
from slotproof_env.server.grading import grade_of
from slotproof_env.store.records import ExamPosition

_CONCURRENCY = 32


class Exams:
    def __init__(self, live: LiveEpisodes, open_episodes: OpenEpisodes, http_address: str) -> None:
        self._live, self._store, self._oracle = live, live.store, live.oracle
        self._open, self._http_address = open_episodes, http_address

    async def create(self, request: pb.CreateExamRequest) -> pb.CreateExamResponse:
        """An exam's last episode is stored after the others, under the request's id.

        So a retry finds a whole exam or none, and of two tries that overlap only one is kept.
        """
        count, request_id = _checked_count(request), request.request_id
        request.ClearField("request_id")
        request_hash = hashlib.sha256(request.SerializeToString(deterministic=True)).digest()
        request.request_id, key = request_id, f"exam/{request_id}"
        if (earlier := await self._store.exam_with_request(key)) is None:
            async with self._open.reserve(count):
                exam_id, tokens = await self._open_exam(request, count, key, request_hash)
            if tokens:
                return self._response(exam_id, tokens)
            earlier = await self._store.exam_with_request(key)
        if earlier is None or earlier[1] != request_hash:
            raise reused_request_id(request_id)
        episode_ids = await self._store.exam(earlier[0])
        return self._response(earlier[0], await self._live.new_tokens(episode_ids))

    def _response(self, exam_id: str, tokens: list[str]) -> pb.CreateExamResponse:
        return pb.CreateExamResponse(
            exam_id=exam_id, episode_tokens=tokens, http_address=self._http_address
        )

    async def _open_exam(
        self, request: pb.CreateExamRequest, count: int, key: str, request_hash: bytes
    ) -> tuple[str, list[str]]:
        """The exam's id and its tokens. It has none if another try was stored under `key` first."""
        request.generator.seed = secrets.randbits(63)
        exam_id = f"exam-{secrets.token_hex(8)}"
        # If this process dies, only the log can tell the operator which exam to close.
        log.info("opening exam", exam_id=exam_id, request_id=request.request_id, episodes=count)
        limit = asyncio.Semaphore(_CONCURRENCY)
        adding: list[asyncio.Task[tuple[str, str]]] = []

        async def open_one(position: int, name: str) -> str:
            async with limit:
                entry = await self._task(request, position)
                settings = decode_settings(entry.settings)
                if self._http_address:
                    settings = for_single_calls(settings)
                task, status = await start_episode(
                    entry.task, settings, self._oracle, request.request_id
                )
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
            return False

        try:
            tokens = await gather_or_cancel(open_one(n, f"{exam_id}/{n}") for n in range(count - 1))
            tokens.append(await open_one(count - 1, key))
        except BaseException:
            await asyncio.gather(*adding, return_exceptions=True)
            with suppress(SlotproofError):
                await keep_if_whole()
            raise
        return exam_id, tokens if await keep_if_whole() else []

    async def grades(self, request: pb.GradeExamRequest) -> AsyncIterator[pb.GradeExamResponse]:
        episode_ids = await self._store.exam(request.exam_id)
        if not episode_ids:
            message = f"there is no exam {quoted(request.exam_id)} in this service's store"
            raise SlotproofError(StatusCode.NOT_FOUND, message)
        if request.close:
            await self._end_all(episode_ids, "abandoned")
        else:
            await self._live.watermarks.wait_for_heartbeats()
        await self._live.termination.record_interruptions()
        low = await self._live.watermarks.lowest()
        had_outage = await self._store.exam_opened_at(request.exam_id) < low.up_since
        solved: deque[pb.GradeExamResponse] = deque()
        for place, episode_id in enumerate(episode_ids):
            if request.include_certificates and not solved:
                solved += await self._solved(episode_ids[place : place + _CONCURRENCY], request)
            response = solved.popleft() if solved else pb.GradeExamResponse()
            response.grade.CopyFrom(await self._grade(episode_id, request, low))
            response.had_outage = had_outage
            yield response

    async def _grade(
        self, episode_id: str, request: pb.GradeExamRequest, low: LowWatermarks
    ) -> grade_pb2.Grade:
        episode = await self._live.termination.with_id(episode_id)
        if still_open := not episode.status.over:
            abandon_provisionally(episode, low)
        reported = await self._live.report(episode, request.include_turns)
        grade = grade_of(reported, grade_pb2.BASIS_LIVE)
        grade.still_open = still_open
        task = await self._live.task_of(episode)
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
        # An episode may have been opened during the proofs.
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

    async def _task(self, request: pb.CreateExamRequest, position: int) -> grade_pb2.TaskToGrade:
        if request.tasks:
            return request.tasks[position]
        task = await self._oracle.generate(
            GenerateTaskRequest(
                request_id=request.request_id, generator=request.generator, index=position
            )
        )
        return grade_pb2.TaskToGrade(task=task, settings=request.settings)


def _checked_count(request: pb.CreateExamRequest) -> int:
    generated = request.count or request.HasField("generator") or request.HasField("settings")
    if request.tasks and generated:
        raise invalid_field("tasks", "replaces generator, count and settings; leave those out")
    if request.generator.HasField("seed"):
        raise invalid_field("seed", "an exam draws its own secret seed; leave it out")
    count = len(request.tasks) or request.count
    if not 0 < count <= MAX_EXAM_TASKS:
        raise invalid_field(
            "count", f"an exam has from 1 to {MAX_EXAM_TASKS:,} tasks, not {count:,}"
        )
    return count
