"""Sending a file's submissions to be graded, and pairing each with its grade."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pydantic_core

from slotproof._batches import batches
from slotproof._client.blocking import Client
from slotproof._files.submissions import Row
from slotproof._runs.records import RECORD_VERSION
from slotproof._wire.episodes import decode_settings
from slotproof._wire.fields import to_data
from slotproof.v1 import episode_pb2, grade_pb2
from slotproof.v1.episode_service_pb2 import GradeSubmissionsRequest

Record = dict[str, Any]

_TASKS_IN_MESSAGE = 100
_ROWS_IN_MESSAGE = 500
_MESSAGES_UNDER_WAY = 6
_OUTCOMES = {n: name.removeprefix("OUTCOME_").lower() for name, n in episode_pb2.Outcome.items()}
_BASES = {n: name.removeprefix("BASIS_").lower() for name, n in grade_pb2.Basis.items()}


def grade_rows(
    client: Client,
    tasks: Iterable[grade_pb2.TaskToGrade],
    task_ids: Iterable[str],
    rows: Iterable[Row],
    *,
    replay: bool,
) -> Iterator[Record]:
    """A record for each row, in order, and then one for each task that no row is for."""
    unanswered = dict.fromkeys(task_ids)
    sent: deque[list[Row]] = deque()
    # gRPC would buffer megabytes of messages, and here each of them holds on to its rows.
    room = threading.Semaphore(_MESSAGES_UNDER_WAY)

    def answered() -> Iterator[Row]:
        for row in rows:
            unanswered.pop(row.task_id or "", None)
            yield row

    def missing() -> Iterator[Row]:
        yield from (
            Row(None, task_id, grade_pb2.Submission(task_id=task_id)) for task_id in unanswered
        )

    def messages() -> Iterator[GradeSubmissionsRequest]:
        for group in batches(tasks, _TASKS_IN_MESSAGE, grade_pb2.TaskToGrade.ByteSize):
            room.acquire()
            sent.append([])
            yield GradeSubmissionsRequest(tasks=group)
        for batch in batches(chain(answered(), missing()), _ROWS_IN_MESSAGE, _size):
            room.acquire()
            sent.append(batch)
            submissions = [row.submission for row in batch if row.submission is not None]
            yield GradeSubmissionsRequest(submissions=submissions, include_turns=replay)

    records = GradeRecords(with_replies=replay)
    for response in client._grade_stream(messages()):
        results = iter(response.results)
        for row in sent.popleft():
            record: Record = {"version": RECORD_VERSION, "task_id": row.task_id}
            error = row.error
            if row.submission is not None:
                result = next(results)
                record = records.of(result.grade)
                error = error or result.error.message
            record["line"] = row.line
            if error:
                record["error"] = f"line {row.line}: {error}"
            yield record
        room.release()


class GradeRecords:
    """Writes grades as `episode_record` writes episodes, but fast enough for bulk grading."""

    def __init__(self, *, with_replies: bool) -> None:
        self._with_replies = with_replies
        self._settings: dict[bytes, dict[str, Any]] = {}

    def of(self, grade: grade_pb2.Grade) -> Record:
        episode = grade.episode
        key = episode.settings.SerializeToString()
        if key not in self._settings:
            self._settings[key] = decode_settings(episode.settings).model_dump()
        metrics = episode.metrics
        record = {
            "version": RECORD_VERSION,
            "task_id": episode.task_id,
            "reward": episode.reward if episode.HasField("reward") else None,
            "metrics": {name: metrics[name] for name in sorted(metrics)},
            "violations": [to_data(violation) for violation in episode.violations],
            "outcome": _OUTCOMES[episode.outcome],
            "end_reason": episode.end_reason,
            "task_digest": episode.task_digest,
            "settings": self._settings[key],
            "slotproof_version": grade.slotproof_version,
            "basis": _BASES[grade.basis],
        }
        if self._with_replies:
            record["turns"] = [
                [pydantic_core.from_json(reply.content_json) for reply in turn.replies]
                for turn in episode.turns
            ]
        return record


def _size(row: Row) -> int:
    return 0 if row.submission is None else row.submission.ByteSize()
