"""Builds the requests that open exams, and reads the responses."""

import os
import secrets
from datetime import UTC, datetime
from typing import TypeAlias

from slotproof._client.selection import Selection
from slotproof._errors import invalid_field
from slotproof._families.defaults import for_any_front
from slotproof._files.json_records import read_records
from slotproof._files.tasks import entries_of, path_of, without_repeats
from slotproof._files.text import file_error, open_text
from slotproof._models.episodes import MAX_EXAM_TASKS
from slotproof._models.exams import Exam, ExamOptions, ExamSeat, OpenedExam
from slotproof._models.times import format_instant
from slotproof._models.validation import validate
from slotproof._transport.addresses import mcp_url
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import encode_generator, encode_task
from slotproof.v1 import episode_service_pb2 as pb

# An exam, its id, or a file of what `exam open --json` printed.
ExamReference: TypeAlias = OpenedExam | Exam | str | os.PathLike[str]

DEFAULT_COUNT = 20
_EVERY_INTERFACE = ("0.0.0.0", "[::]")


def open_request(
    chosen: Selection, label: str | None, shift_to: datetime | str | None
) -> pb.CreateExamRequest:
    if shift_to == "now":
        shift_to = datetime.now(UTC).replace(second=0, microsecond=0)
    request = _request(label, shift_to)
    if (chosen.count or 0) > MAX_EXAM_TASKS:
        raise invalid_field("count", f"an exam has at most {MAX_EXAM_TASKS:,} tasks; open several")
    if chosen.given is None:
        request.generator.CopyFrom(encode_generator(chosen.generator))
        if "seed" not in chosen.generator.model_fields_set:
            request.generator.ClearField("seed")
        request.count = chosen.count or DEFAULT_COUNT
        request.settings.CopyFrom(encode_settings(chosen.episode))
        return request
    path = path_of(chosen.given)
    entries = without_repeats(entries_of(chosen.given), path)
    for place, (task, stored, _) in enumerate(entries, -chosen.start):
        if 0 <= place < (chosen.count or MAX_EXAM_TASKS + 1):
            # Only the server knows whether the exam has URLs.
            settings = for_any_front(chosen.episode, task, stored)
            request.tasks.add(task=encode_task(task), settings=encode_settings(settings))
    if not request.tasks:
        raise file_error(path, f"has no task {chosen.start}; use a lower start")
    return request


def reopen_request(
    exam: ExamReference, label: str | None, allow_disclosed: bool
) -> pb.CreateExamRequest:
    request = _request(label, None)
    request.reopen_exam_id, request.allow_disclosed = exam_id_of(exam), allow_disclosed
    return request


def opened(response: pb.CreateExamResponse, address: str) -> OpenedExam:
    base = base_url(response.http_address, address)
    seats = (
        ExamSeat(token=token, address=address, url=base and mcp_url(base, token), base_url=base)
        for token in response.episode_tokens
    )
    fields = {"exam_id": response.exam_id, "shifted_to": response.shifted_to or None}
    return OpenedExam.model_validate(fields | {"seats": tuple(seats)})


def listed(exam: pb.Exam) -> Exam:
    fields = {name: getattr(exam, name) for name in Exam.model_fields}
    fields = {name: None if value == "" else value for name, value in fields.items()}
    opened_at = datetime.fromtimestamp(int(exam.opened_at), UTC)
    return Exam.model_validate(fields | {"opened_at": opened_at})


def exam_id_of(exam: ExamReference) -> str:
    if isinstance(exam, OpenedExam | Exam):
        return exam.exam_id
    if not (given := os.fspath(exam)).strip():
        raise invalid_field("exam", "is empty; give an exam's id")
    if given != "-" and not os.path.exists(given):
        return given.strip().encode(errors="replace").decode()
    with open_text(given) as file:
        lines = (record.value for record in read_records(file))
        ids = [line.get("exam_id") if isinstance(line, dict) else None for line in lines]
    if not ids or not isinstance(first := ids[0], str) or not first or ids.count(first) < len(ids):
        raise file_error(given, "is not what one `exam open --json` printed; give the exam's id")
    return first


def base_url(http_address: str, env: str) -> str | None:
    if not http_address:
        return None
    scheme, _, address = http_address.rpartition("://")
    host, _, port = address.rpartition(":")
    if host in _EVERY_INTERFACE:
        first = env.rpartition("/")[2].partition(",")[0]
        host = "localhost" if env.startswith("unix:") else first.rpartition(":")[0]
    return f"{scheme or 'http'}://{host}:{port}"


def _request(label: str | None, shift_to: datetime | str | None) -> pb.CreateExamRequest:
    options = validate(ExamOptions, {"label": label, "shift_to": shift_to})
    return pb.CreateExamRequest(
        request_id=secrets.token_hex(16),
        label=options.label or "",
        shift_to=format_instant(options.shift_to) if options.shift_to else "",
    )
