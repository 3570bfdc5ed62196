"""Grades outside agents' answers and transcripts, with the code that runs a live episode."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from grpc import StatusCode

from slotproof import __version__
from slotproof._errors import SlotproofError, encode_error, invalid_field
from slotproof._families.registry import FAMILY_MODELS
from slotproof._models.results import least_reward
from slotproof._text import quoted
from slotproof._wire.episodes import decode_settings
from slotproof._wire.tasks import encode_proposal
from slotproof.v1 import episode_pb2, grade_pb2
from slotproof.v1 import episode_service_pb2 as pb
from slotproof_common.server.calls import observed
from slotproof_common.server.streams import gather_or_cancel
from slotproof_common.server.time_limits import time_limit
from slotproof_env.core.scheduling import Pacer, run_in_thread_if_large
from slotproof_env.core.status import EpisodeStatus
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_env.episodes.reports import report, summarize
from slotproof_env.episodes.tasks import ProvedTask
from slotproof_env.episodes.turns import judge_unfinished, play_turn, start_episode
from slotproof_env.server.transcripts.recording import Recording

_MAX_SUBMISSIONS = 10_000
_PROOFS_AT_ONCE = 256


@dataclass(frozen=True)
class _GradingTask:
    task: ProvedTask
    first_status: EpisodeStatus
    # The grade for giving no answer, which is the template for that of a final answer.
    unanswered: grade_pb2.Grade
    # The number of the stream's message that it came in.
    message: int


class Grader:
    """Serves one stream, and remembers its tasks."""

    def __init__(self, oracle: OracleClient) -> None:
        self._oracle = oracle
        self._opened: dict[str, _GradingTask] = {}
        self._proving = asyncio.Semaphore(_PROOFS_AT_ONCE)
        self._numbers = count()
        # Set once the tasks of every message so far are open.
        self._all_open = asyncio.Event()
        self._all_open.set()

    async def grade(self, request: pb.GradeSubmissionsRequest) -> pb.GradeSubmissionsResponse:
        with observed("GradeSubmissions", request):
            if len(request.submissions) > _MAX_SUBMISSIONS:
                raise invalid_field(
                    "submissions", f"must have at most {_MAX_SUBMISSIONS:,} entries"
                )
            opened = await self._tasks_for(request)
            response = pb.GradeSubmissionsResponse()
            answers, replays = [], []
            for submission, task in zip(request.submissions, opened, strict=True):
                result = response.results.add()
                if task is None:
                    message = f"there is no task {quoted(submission.task_id)}; send it first"
                    result.error.CopyFrom(
                        encode_error(SlotproofError(StatusCode.NOT_FOUND, message))
                    )
                    continue
                result.grade.CopyFrom(task.unanswered)
                form = submission.WhichOneof("answer")
                family = submission.proposal.WhichOneof("family")
                if family and FAMILY_MODELS[family].needs_transcript:
                    # Only playing the calls shows that the permissions allow a change.
                    problem = f"is not taken for a {family}; send the transcript"
                    result.error.CopyFrom(encode_error(invalid_field("proposal", problem)))
                elif form == "proposal":
                    answers.append((task, submission, result))
                elif form is not None:
                    replays.append((task, submission, result))
            await self._score(answers, explain=request.explain)
            await gather_or_cancel(self._replay(*replay, request) for replay in replays)
            return response

    async def _tasks_for(self, request: pb.GradeSubmissionsRequest) -> list[_GradingTask | None]:
        """Each submission's task. Several messages' proofs overlap, so no worker is idle."""
        message, earlier_open = next(self._numbers), self._all_open
        self._all_open = all_open = asyncio.Event()
        await gather_or_cancel(
            self._open(entry, message, request.request_id) for entry in request.tasks
        )
        await earlier_open.wait()
        all_open.set()
        found = (self._opened.get(each.task_id) for each in request.submissions)
        return [task if task and task.message <= message else None for task in found]

    async def _open(self, entry: grade_pb2.TaskToGrade, message: int, request_id: str) -> None:
        seconds = time_limit(entry, "time_limit_seconds")
        async with self._proving:
            task, status = await start_episode(
                entry.task, decode_settings(entry.settings), self._oracle, request_id, seconds
            )
        task_id = task.model.task_id
        if task_id in self._opened:
            raise invalid_field("tasks", f"{quoted(task_id)} is sent twice; give each its own id")
        episode = summarize(task, replace(status, end_reason="no_submission"))
        if task.family.unfinished:
            # What cannot be replayed may have done harm, so hiding it must not pay.
            episode.reward = least_reward(decode_settings(status.settings).reward_mode)
        unanswered = grade_of(episode, grade_pb2.BASIS_ANSWER_ONLY)
        unanswered.ranges.MergeFrom(status.score.ranges)
        # A copy lacks the parsed model, which is twenty times the size and seldom needed.
        self._opened[task_id] = _GradingTask(replace(task), status, unanswered, message)

    async def _score(
        self,
        answers: Sequence[tuple[_GradingTask, grade_pb2.Submission, pb.GradeResult]],
        *,
        explain: bool,
    ) -> None:
        if not answers:
            return
        scores = await self._oracle.score_all(
            [
                (o.task, each.proposal, o.first_status.settings.reward_mode)
                for o, each, _ in answers
            ],
            brief=not explain,
        )
        for (_, submission, result), score in zip(answers, scores, strict=True):
            if isinstance(score, SlotproofError):
                result.error.CopyFrom(encode_error(score))
                continue
            episode = result.grade.episode
            episode.outcome = episode_pb2.OUTCOME_FINISHED
            episode.end_reason = "submitted"
            episode.reward = score.reward
            episode.proposal.CopyFrom(submission.proposal)
            episode.metrics.MergeFrom(score.metrics)
            episode.violations.MergeFrom(score.verdict.violations)
            if score.HasField("missed_optimum"):
                episode.missed_optimum.CopyFrom(score.missed_optimum)
            result.grade.ClearField("ranges")
            if score.ranges:
                result.grade.ranges.MergeFrom(score.ranges)

    async def _replay(
        self,
        opened: _GradingTask,
        submission: grade_pb2.Submission,
        result: pb.GradeResult,
        request: pb.GradeSubmissionsRequest,
    ) -> None:
        task, status = replace(opened.task), replace(opened.first_status)
        await task.parse()
        size = submission.ByteSize()
        try:
            recording = await run_in_thread_if_large(size, partial(Recording, submission, task))
        except SlotproofError as error:
            result.error.CopyFrom(encode_error(error))
            return
        turns, pacer = [], Pacer()
        status.state = recording.first_state
        for calls in recording.turns:
            if status.over and not request.include_turns:
                break
            await pacer.yield_to_loop()
            cost = sum(call.size for call in calls)
            turn = await run_in_thread_if_large(cost, partial(recording.to_play, calls))
            answer = await play_turn(task, status, turn, self._oracle, request.request_id)
            turns.append(turn)
            turn.replies.extend(answer.replies)
            cost += answer.ByteSize()
            await run_in_thread_if_large(cost, partial(recording.compare, calls, turn, status))
        if not status.over:
            status.end_reason = "abandoned"
            await judge_unfinished(task, status, self._oracle, request.request_id)
        episode = await report(task, status, turns, request.include_turns)
        result.grade.CopyFrom(grade_of(episode, grade_pb2.BASIS_REPLAYED))
        result.grade.ranges.MergeFrom(status.score.ranges)
        departures = await run_in_thread_if_large(size, partial(recording.departures, status))
        result.grade.departures.extend(departures)
        if request.include_changes and (state := status.state) and (changes := task.family.changes):
            log = await run_in_thread_if_large(state.size, lambda: encode_proposal(changes(state)))
            result.changes.CopyFrom(log)


def grade_of(episode: episode_pb2.Episode, basis: grade_pb2.Basis.ValueType) -> grade_pb2.Grade:
    return grade_pb2.Grade(episode=episode, basis=basis, slotproof_version=__version__)
