"""Implements EpisodeService, whose methods are specified in episode_service.proto."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from slotproof._errors import SlotproofError, invalid_field
from slotproof._models.episodes import MAX_CALLS_IN_TURN
from slotproof._wire.episodes import decode_settings
from slotproof.v1 import episode_service_pb2 as pb
from slotproof.v1.oracle_service_pb2 import GenerateTaskRequest
from slotproof_common.server.access import token_hash
from slotproof_common.server.calls import item_result
from slotproof_common.server.logs import log
from slotproof_common.server.streams import map_ordered, map_unordered
from slotproof_env.core.status import EndReason
from slotproof_env.episodes.admission import OpenEpisodes
from slotproof_env.episodes.live import LiveEpisodes
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_env.episodes.turns import start_episode
from slotproof_env.server.exams import Exams
from slotproof_env.server.grading import Grader
from slotproof_env.server.listing import list_episodes
from slotproof_env.store.base import Store

AGENT_METHODS = ("ListTools", "TakeTurn", "TakeTurns")
_TURNS_AT_ONCE = 1_024
_MESSAGES_AT_ONCE = 4
# A job that takes long on a large store pauses for this many times as long, up to a minute.
_PAUSE_FACTOR, _MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 50, 1, 60
_LAST_TRY_SECONDS = 3


class EpisodeService:
    def __init__(
        self, store: Store, oracle: OracleClient, max_open_episodes: int, http_address: str
    ) -> None:
        self._store, self._oracle = store, oracle
        self._live = LiveEpisodes(store, oracle)
        self._termination = self._live.termination
        self._open = OpenEpisodes(store, max_open_episodes)
        self._exams = Exams(self._live, self._open, http_address)

    @asynccontextmanager
    async def maintenance(self, expire_after_days: float | None) -> AsyncIterator[None]:
        """Runs the heartbeat and the periodic jobs. Each is safe beside another replica's."""
        await self._open.recount()
        jobs = [
            self._termination.end_overdue,
            self._open.recount,
            self._store.delete_old_heartbeats,
        ]
        if expire_after_days is not None:
            jobs.append(partial(self._expire, expire_after_days * 86_400))
        async with self._live.watermarks.heartbeat.running():
            tasks = [asyncio.create_task(_repeat(self._live.watermarks.advance, pauses=False))]
            tasks += [asyncio.create_task(_repeat(job, pauses=True)) for job in jobs]
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                with suppress(SlotproofError, TimeoutError):
                    async with asyncio.timeout(_LAST_TRY_SECONDS):
                        await self._termination.record_interruptions()

    async def _expire(self, seconds: float) -> None:
        deleted = 0
        while count := await self._store.delete_some_ended(seconds):
            deleted += count
        if deleted:
            log.info("expired", episodes=deleted)

    async def probe_store(self) -> None:
        await self._store.check_space()
        await self._live.watermarks.heartbeat.beat()

    async def create_episode(self, request: pb.CreateEpisodeRequest) -> pb.CreateEpisodeResponse:
        settings = decode_settings(request.settings)
        message = request.task
        if not request.HasField("task"):
            message = await self._oracle.generate(
                GenerateTaskRequest(
                    request_id=request.request_id, generator=request.generator, index=request.index
                )
            )
        elif request.index:
            raise invalid_field("index", "applies only to a generator; leave it out with a task")
        task, status = await start_episode(
            message, settings, self._oracle, request.request_id, known=self._live.tasks
        )
        request_hash = hashlib.sha256(task.encoded + status.settings.SerializeToString()).digest()
        async with self._open.reserve(1):
            episode_id, token = await self._live.add(task, status, request.request_id, request_hash)
        episode = await self._live.report(await self._termination.with_id(episode_id), False)
        return pb.CreateEpisodeResponse(episode=episode, episode_token=token)

    async def get_episode(self, request: pb.GetEpisodeRequest) -> pb.GetEpisodeResponse:
        episode = await self._termination.with_id(request.episode_id)
        response = pb.GetEpisodeResponse(
            episode=await self._live.report(episode, request.include_turns)
        )
        if request.include_task:
            response.task.MergeFromString(await self._store.task(episode.task_digest))
        return response

    async def end_episode(self, request: pb.EndEpisodeRequest) -> pb.EndEpisodeResponse:
        reason: EndReason = "operator_failure" if request.failed else "abandoned"
        episode = await self._termination.end(request.episode_id, reason)
        return pb.EndEpisodeResponse(
            episode=await self._live.report(episode, request.include_turns)
        )

    async def list_episodes(self, request: pb.ListEpisodesRequest) -> pb.ListEpisodesResponse:
        return await list_episodes(self._store, request)

    async def list_tools(self, request: pb.ListToolsRequest) -> pb.ListToolsResponse:
        episode = await self._termination.with_token(token_hash(request.episode_token))
        if not (episode.has_begun or episode.status.over):
            # From here on it is in play, even if its first turn is lost in an outage.
            await self._store.save(episode)
        task = await self._live.task_of(episode)
        family = task.family.under(episode.status.settings)
        return pb.ListToolsResponse(
            prompt=family.prompt(task.model, episode.status.settings),
            tools=[tool.listing for tool in family.tools.values()],
            remaining_turns=episode.status.remaining_turns,
            done=episode.status.over,
        )

    async def take_turn(self, request: pb.TakeTurnRequest) -> pb.TakeTurnResponse:
        if len(request.calls) > MAX_CALLS_IN_TURN:
            problem = f"must have at most {MAX_CALLS_IN_TURN:,} entries, not {len(request.calls):,}"
            await self._live.throttle.wait("", request.ByteSize())
            raise invalid_field("calls", problem)
        return await self._live.leases.take_turn(request)

    async def take_turns(
        self, messages: AsyncIterator[pb.TakeTurnsRequest]
    ) -> AsyncIterator[pb.TakeTurnsResponse]:
        async def numbered() -> AsyncIterator[tuple[int, pb.TakeTurnRequest]]:
            position = 0
            async for message in messages:
                for request in message.requests:
                    yield position, request
                    position += 1

        async def take(item: tuple[int, pb.TakeTurnRequest]) -> pb.TakeTurnResult:
            position, request = item
            if not request.request_id:
                request.request_id = secrets.token_hex(8)
            result = await item_result("TakeTurns", self.take_turn, request)
            return pb.TakeTurnResult(position=position, **result)

        async for results in map_unordered(numbered(), take, _TURNS_AT_ONCE):
            yield pb.TakeTurnsResponse(results=results)

    async def grade_submissions(
        self, messages: AsyncIterator[pb.GradeSubmissionsRequest]
    ) -> AsyncIterator[pb.GradeSubmissionsResponse]:
        async for response in map_ordered(messages, Grader(self._oracle).grade, _MESSAGES_AT_ONCE):
            yield response

    async def create_exam(self, request: pb.CreateExamRequest) -> pb.CreateExamResponse:
        return await self._exams.create(request)

    async def grade_exam(self, request: pb.GradeExamRequest) -> AsyncIterator[pb.GradeExamResponse]:
        async for response in self._exams.grades(request):
            yield response

    async def list_exams(self, _: pb.ListExamsRequest) -> AsyncIterator[pb.ListExamsResponse]:
        for exam in await self._exams.all():
            yield pb.ListExamsResponse(exam=exam)


async def _repeat(job: Callable[[], Awaitable[object]], *, pauses: bool) -> None:
    took, failed = 0.0, False
    while True:
        if pauses or failed:
            pause = _PAUSE_FACTOR * took if pauses else 0
            await asyncio.sleep(min(max(_MIN_PAUSE_SECONDS, pause), _MAX_PAUSE_SECONDS))
        started, failed = time.monotonic(), True
        try:
            await job()
            took, failed = time.monotonic() - started, False
        except SlotproofError as error:
            log.warning("maintenance failed", error=error.message)
        except Exception as error:
            log.error("maintenance failed", exc_info=error)
