"""Reads an exam's results from its service."""

from collections.abc import Iterator
from textwrap import shorten

from slotproof._client.blocking import Client, env_connection
from slotproof._text import counted
from slotproof._wire.tasks import decode_solution, decode_task
from slotproof.v1.episode_service_pb2 import GradeExamRequest
from slotproof_eval.runs.grades import GradeRecords
from slotproof_eval.runs.records import Record

_LABELS = ("family", "kind", "level", "pair_id", "phrasing", "chain_length")
_MAX_LISTED_CHARACTERS = 1_000


class ExamResults:
    def __init__(self, client: Client, exam_id: str) -> None:
        self._client, self._exam_id = client, exam_id
        self._failed: list[str] = []
        self._still_open = self._unplayed = self._open_elsewhere = 0

    def records(
        self, *, close: bool = False, certificate: bool = False, replay: bool = False
    ) -> Iterator[Record]:
        """Each holds the agent's calls, and with `replay` the replies to them."""
        request = GradeExamRequest(
            exam_id=self._exam_id, close=close, include_turns=True, include_certificates=certificate
        )
        env = env_connection(self._client)
        records = GradeRecords(with_calls=True, with_replies=replay)
        for response in env.stream(env.stub.GradeExam, request):
            grade = response.grade
            self._still_open += grade.still_open
            self._open_elsewhere = response.open_elsewhere
            if grade.episode.end_reason == "service_failure":
                self._failed.append(grade.episode.task_id)
            elif response.had_outage and not grade.episode.metrics.get("turns_used"):
                self._unplayed += 1
            record = records.of(grade) | {
                "episode_id": grade.episode.episode_id,
                "still_open": grade.still_open,
                "exam_id": self._exam_id,
                "label": response.label or None,
                "labels": {name: value for name in _LABELS if (value := getattr(grade, name))},
            }
            if certificate:
                record["task"] = decode_task(response.task).model_dump(mode="json")
                record["solution"] = decode_solution(response.solution).model_dump(mode="json")
            yield record

    def notes(self) -> Iterator[str]:
        """Yields what the operator should know of the records that have been read."""
        if self._still_open:
            episodes = counted(self._still_open, "episode")
            yield f"{episodes} still open, counted as abandoned; --close ends them."
        if self._failed:
            yield (
                f"{counted(len(self._failed), 'episode')} in play during an outage of the service, "
                f"with no reward: {shorten(', '.join(self._failed), _MAX_LISTED_CHARACTERS)}"
            )
        if self._unplayed:
            yield (
                f"The service had an outage during this exam. {counted(self._unplayed, 'episode')} "
                "with no turn, and not in play at the time, counted as 0."
            )
        if self._open_elsewhere:
            yield (
                f"{counted(self._open_elsewhere, 'episode')} outside this exam still open on its "
                "tasks. These results give answers away, so show them to no entrant yet."
            )
