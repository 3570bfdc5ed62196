"""Streams a file's submissions to the episode service, and pairs each with its grade."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from queue import SimpleQueue
from typing import Any

import pydantic_core

from slotproof._batches import batches
from slotproof._client.blocking import Client, env_connection
from slotproof._client.retry import Backoff
from slotproof._errors import SlotproofError
from slotproof._files.spool import Spool
from slotproof._wire.episodes import decode_settings, proposal_json
from slotproof._wire.fields import to_data
from slotproof.v1 import episode_pb2, grade_pb2
from slotproof.v1.episode_service_pb2 import GradeSubmissionsRequest, GradeSubmissionsResponse
from slotproof_eval.runs.records import RECORD_VERSION, Record
from slotproof_eval.submissions import Row

# A request, and the rows that it answers for.
_Message = tuple[GradeSubmissionsRequest, list[Row]]

_TASKS_IN_MESSAGE = 100
_ROWS_IN_MESSAGE = 500
_MAX_IN_FLIGHT = 6
_OUTCOMES = {n: name.removeprefix("OUTCOME_").lower() for name, n in episode_pb2.Outcome.items()}
_BASES = {n: name.removeprefix("BASIS_").lower() for name, n in grade_pb2.Basis.items()}


def grade_rows(
    client: Client,
    tasks: Spool[grade_pb2.TaskToGrade],
    task_ids: Iterable[str],
    rows: Iterable[Row],
    *,
    replay: bool,
    explain: bool = False,
) -> Iterator[Record]:
    """Yields a record for each row, in order, and then one for each task that no row is for."""
    records = GradeRecords(with_calls=replay, with_replies=replay)
    unsent = _row_messages(_then_unanswered(rows, task_ids), replay, explain)
    ungraded: deque[_Message] = deque()
    backoff = Backoff(failover=env_connection(client).target.replicated)

    def remembered() -> Iterator[_Message]:
        for message in unsent:
            ungraded.append(message)
            yield message

    while True:
        try:
            # A new stream knows no task, so it is sent all of them again.
            messages = chain(_task_messages(tasks), list(ungraded), remembered())
            for batch, response in _exchange(client, messages):
                if batch:
                    ungraded.popleft()
                    backoff.reset()
                    yield from _paired(batch, response, records)
            return
        except SlotproofError as error:
            time.sleep(backoff.next_delay(error))


def mark_interrupted(records: Iterable[Record]) -> Iterator[Record]:
    """A run saves every episode that its agent ends, so a task with none was interrupted."""
    for record in records:
        if record.get("end_reason") == "no_submission":
            record.update(reward=None, metrics={}, outcome="failed", end_reason="interrupted")
        yield record


def _exchange(
    client: Client, messages: Iterable[_Message]
) -> Iterator[tuple[list[Row], GradeSubmissionsResponse]]:
    # gRPC reads the requests on a thread of its own. That thread gets them ready-made, because two
    # busy threads would spend much of their time handing over the interpreter's lock.
    outbox: SimpleQueue[GradeSubmissionsRequest | None] = SimpleQueue()
    env = env_connection(client)
    responses = env.exchange(env.stub.GradeSubmissions, iter(outbox.get, None))
    in_flight: deque[list[Row]] = deque()
    try:
        for message, batch in messages:
            outbox.put(message)
            in_flight.append(batch)
            if len(in_flight) == _MAX_IN_FLIGHT:
                yield in_flight.popleft(), next(responses)
    finally:
        outbox.put(None)
    yield from zip(in_flight, responses, strict=True)


def _then_unanswered(rows: Iterable[Row], task_ids: Iterable[str]) -> Iterator[Row]:
    unanswered = dict.fromkeys(task_ids)
    for row in rows:
        unanswered.pop(row.task_id or "", None)
        yield row
    for task_id in unanswered:
        yield Row(None, task_id, grade_pb2.Submission(task_id=task_id))


def _task_messages(tasks: Iterable[grade_pb2.TaskToGrade]) -> Iterator[_Message]:
    for group in batches(tasks, _TASKS_IN_MESSAGE, grade_pb2.TaskToGrade.ByteSize):
        yield GradeSubmissionsRequest(tasks=group), []


def _row_messages(rows: Iterable[Row], replay: bool, explain: bool) -> Iterator[_Message]:
    for batch in batches(rows, _ROWS_IN_MESSAGE, _size):
        submissions = [row.submission for row in batch if row.submission is not None]
        request = GradeSubmissionsRequest(
            submissions=submissions, include_turns=replay, explain=explain
        )
        yield request, batch


def _paired(
    rows: list[Row], response: GradeSubmissionsResponse, records: "GradeRecords"
) -> Iterator[Record]:
    results = iter(response.results)
    for row in rows:
        error = row.error
        if row.submission is None:
            record: Record = {"version": RECORD_VERSION, "task_id": row.task_id}
        else:
            result = next(results)
            record = records.of(result.grade)
            if result.HasField("error"):
                error = result.error.message
        record["line"] = row.line
        if error:
            record["error"] = f"line {row.line}: {error}"
            if row.submission is not None:
                record["end_reason"] = "bad_submission"
        yield record


class GradeRecords:
    """Writes grades as `episode_record` writes episodes, but fast enough for bulk grading."""

    def __init__(self, *, with_calls: bool, with_replies: bool) -> None:
        self._with_calls, self._with_replies = with_calls, with_replies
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
            "violations": [to_data(violation) for violation in episode.violations[:]],
            "outcome": _OUTCOMES[episode.outcome],
            "end_reason": episode.end_reason,
            "task_digest": episode.task_digest,
            "settings": self._settings[key],
            "slotproof_version": grade.slotproof_version,
            "basis": _BASES[grade.basis],
        }
        if episode.HasField("proposal"):
            record["proposal"] = proposal_json(episode.proposal)
        if episode.HasField("missed_optimum"):
            record["missed_optimum"] = to_data(episode.missed_optimum)
        if grade.departures:
            record["departures"] = [to_data(each) for each in grade.departures]
        if ranges := grade.ranges:
            record["ranges"] = {n: [ranges[n].least, ranges[n].most] for n in sorted(ranges)}
        if self._with_calls:
            record["calls"] = [
                [{"tool": call.tool, "arguments": call.arguments_json} for call in turn.calls]
                for turn in episode.turns
            ]
        if self._with_replies:
            record["turns"] = [
                [pydantic_core.from_json(reply.content_json) for reply in turn.replies]
                for turn in episode.turns
            ]
        return record


def _size(row: Row) -> int:
    return 0 if row.submission is None else row.submission.ByteSize()
