"""Prepares tasks and submissions for grading, and has them graded."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TextIO

import pydantic_core

from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._families.defaults import overlaid, with_defaults
from slotproof._files.spool import Spool, spooled
from slotproof._files.tasks import GivenTasks, entries_of, path_of, without_repeats
from slotproof._files.text import open_text
from slotproof._models.episodes import EpisodeSettings
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import encode_task
from slotproof.v1.grade_pb2 import TaskToGrade
from slotproof_eval.agents.registry import Labels, labels_of
from slotproof_eval.runs.directory import are_run_files
from slotproof_eval.runs.grades import grade_rows, mark_interrupted
from slotproof_eval.runs.records import Record
from slotproof_eval.submissions import Row, read_submissions

# The settings that can change what a given transcript earns.
_REWARD_SETTINGS = ("reward_mode", "max_turns", "max_tool_calls", "tool_set")

# A file, or the rows that it would hold.
Submissions = str | os.PathLike[str] | Iterable[Record]


@dataclass(frozen=True)
class PreparedGrading:
    _tasks: Spool[TaskToGrade]
    _labels: dict[str, Labels]
    _rows: Iterable[Row]
    _is_of_a_run: bool

    def records(self, client: Client, *, replay: bool, explain: bool) -> Iterator[Record]:
        """Yields one for each row, in order, and then one for each task that no row is for."""
        records = grade_rows(
            client, self._tasks, self._labels, self._rows, replay=replay, explain=explain
        )
        for record in mark_interrupted(records) if self._is_of_a_run else records:
            # Without these, a reader could not tell which tasks phrase one request.
            if labels := self._labels.get(record["task_id"]):
                record["labels"] = labels
            yield record


@contextmanager
def prepared_grading(
    tasks: GivenTasks, submissions: Submissions, settings: EpisodeSettings, time_limit: float | None
) -> Iterator[PreparedGrading]:
    """Checks the tasks and a table's header, which needs no service."""
    families: dict[str, str] = {}
    labels: dict[str, Labels] = {}
    assumed: dict[str, dict[str, Any]] = {}
    unset = {name for name in _REWARD_SETTINGS if getattr(settings, name) is None}

    def to_grade() -> Iterator[TaskToGrade]:
        for task, stored, _ in without_repeats(entries_of(tasks), path_of(tasks)):
            labels[task.task_id], families[task.task_id] = labels_of(task), task.family
            binding = overlaid(settings, stored)
            assumed[task.task_id] = with_defaults(binding, task).model_dump(include=unset)
            yield TaskToGrade(
                task=encode_task(task),
                settings=encode_settings(binding),
                time_limit_seconds=time_limit,
            )

    with ExitStack() as stack:
        spool = stack.enter_context(spooled(to_grade()))
        if isinstance(submissions, str | os.PathLike):
            path = os.fspath(submissions)
            file = stack.enter_context(open_text(path))
            is_of_a_run = are_run_files(path_of(tasks), path)
        else:
            path, file, is_of_a_run = "submissions", _as_lines(submissions), False
        rows = read_submissions(file, path, families, assumed)
        yield PreparedGrading(spool, labels, rows, is_of_a_run)


def _as_lines(rows: Iterable[Record]) -> TextIO:
    """Rows in memory go through the reader of files, so that both are held to the same rules."""
    if isinstance(rows, dict):
        raise invalid_field("submissions", "must be a path or a list; put a single row in a list")
    lines = io.BytesIO()
    for place, row in enumerate(rows):
        if not isinstance(row, dict):
            raise invalid_field(f"submissions[{place}]", "must be a dict with a task_id")
        try:
            lines.write(pydantic_core.to_json(row) + b"\n")
        except pydantic_core.PydanticSerializationError as error:
            raise invalid_field(f"submissions[{place}]", f"is not JSON data ({error})") from None
        if _has_bare_time(row.get("turns") or row.get("messages")):
            problem = "has a time that lost its offset, as in Arrow; keep arguments as JSON text"
            raise invalid_field(f"submissions[{place}]", problem)
    lines.seek(0)
    return io.TextIOWrapper(lines, "utf-8")


def _has_bare_time(transcript: object) -> bool:
    """Only a call's arguments count, since a message may carry a time of its own."""
    unseen = [(transcript, False)]
    while unseen:
        value, in_arguments = unseen.pop()
        if isinstance(value, dict):
            unseen += ((inner, in_arguments or key == "arguments") for key, inner in value.items())
        elif isinstance(value, list):
            unseen += ((inner, in_arguments) for inner in value)
        elif in_arguments and isinstance(value, datetime) and value.tzinfo is None:
            return True
    return False
