"""Checks a request for an exam, and says where each of its tasks comes from."""

import secrets
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from grpc import StatusCode

from slotproof._errors import SlotproofError, invalid_field
from slotproof._generation import GeneratorSettings
from slotproof._mixes import MixPart
from slotproof._models.episodes import MAX_EXAM_TASKS
from slotproof._models.exams import ExamOptions
from slotproof._models.times import format_instant
from slotproof._models.validation import validate
from slotproof._text import quoted
from slotproof._wire.tasks import decode_generator, encode_generator
from slotproof.v1 import task_pb2
from slotproof.v1.episode_service_pb2 import CreateExamRequest
from slotproof.v1.grade_pb2 import TaskToGrade
from slotproof.v1.oracle_service_pb2 import GenerateTaskRequest
from slotproof_env.episodes.oracle_client import OracleClient
from slotproof_env.families.registry import FAMILIES
from slotproof_env.store.base import Store
from slotproof_env.store.records import ExamDetails, StoredExam

_Source = TypeVar("_Source", GeneratorSettings, MixPart)


class ExamPlan(NamedTuple):
    details: ExamDetails
    task_at: Callable[[int], Awaitable[TaskToGrade]]
    # The exam must not open if a certificate of one of its tasks has been given out.
    must_be_secret: bool = False


async def plan_exam(request: CreateExamRequest, store: Store, oracle: OracleClient) -> ExamPlan:
    given = {"label": request.label or None, "shift_to": request.shift_to or None}
    options = validate(ExamOptions, given)
    details = ExamDetails(
        exam_id=f"exam-{secrets.token_hex(8)}",
        size=len(request.tasks) or request.count,
        label=request.label,
        first_exam_id="",
        shifted_to=format_instant(options.shift_to) if options.shift_to else "",
    )
    generated = request.count or request.HasField("generator") or request.HasField("settings")
    if request.reopen_exam_id:
        if generated or request.tasks or request.shift_to:
            problem = "keeps that exam's tasks, dates and settings; give only a label beside it"
            raise invalid_field("reopen_exam_id", problem)
        return await _reopened(request, details, store)
    if request.tasks and generated:
        raise invalid_field("tasks", "replaces generator, count and settings; leave those out")
    if not 0 < details.size <= MAX_EXAM_TASKS:
        problem = f"an exam has from 1 to {MAX_EXAM_TASKS:,} tasks, not {details.size:,}"
        raise invalid_field("count", problem)
    return _given(request, details) if request.tasks else _generated(request, details, oracle)


async def find_exam(store: Store, exam_id: str) -> StoredExam:
    if exam := await store.exam_with_id(exam_id):
        return exam
    problem = f"there is no exam {quoted(exam_id)} in this service's store"
    raise SlotproofError(StatusCode.NOT_FOUND, f"{problem}; give an id from the list of exams")


def disclosed_error() -> SlotproofError:
    return SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        "this exam's tasks and their answers have been given out as certificates, so they are no "
        "longer secret; open a new exam, or if no entrant can have seen them, add "
        "--allow-disclosed (allow_disclosed in a program)",
    )


def _given(request: CreateExamRequest, details: ExamDetails) -> ExamPlan:
    if details.shifted_to:
        raise invalid_field(
            "shift_to",
            "finished tasks cannot be shifted, as their texts and answers rest on their dates; "
            "let the exam generate its tasks, or generate yours with the setting now",
        )

    async def task_at(position: int) -> TaskToGrade:
        return request.tasks[position]

    return ExamPlan(details, task_at)


def _generated(request: CreateExamRequest, details: ExamDetails, oracle: OracleClient) -> ExamPlan:
    if request.generator.HasField("seed"):
        raise invalid_field("seed", "an exam draws its own secret seed; leave it out")
    if details.shifted_to:
        request.generator.CopyFrom(_shifted(request.generator, details.shifted_to))
    request.generator.seed = secrets.randbits(63)

    async def task_at(position: int) -> TaskToGrade:
        asked = GenerateTaskRequest(
            request_id=request.request_id, generator=request.generator, index=position
        )
        return TaskToGrade(task=await oracle.generate(asked), settings=request.settings)

    return ExamPlan(details, task_at)


def _shifted(message: task_pb2.GeneratorSettings, now: str) -> task_pb2.GeneratorSettings:
    generator = decode_generator(message)
    clocks = {name: each.clock_setting for name, each in FAMILIES.items() if each.clock_setting}

    def shifted(source: _Source) -> _Source:
        if (key := clocks.get(source.family)) is None:
            problem = (
                f"tasks of the family {quoted(source.family)} have no present time to shift; "
                f"leave it out, or use the family {' or '.join(clocks)}"
            )
            raise invalid_field("shift_to", problem)
        if (generator.overrides | source.overrides).get(key) is not None:
            raise invalid_field("shift_to", f"replaces the setting {key}; give one of the two")
        return source.model_copy(update={"overrides": source.overrides | {key: now}})

    if generator.mix is None:
        return encode_generator(shifted(generator))
    parts = tuple(shifted(part) if part.weight else part for part in generator.mix)
    return encode_generator(generator.model_copy(update={"mix": parts}))


async def _reopened(request: CreateExamRequest, details: ExamDetails, store: Store) -> ExamPlan:
    earlier = await find_exam(store, request.reopen_exam_id)
    entries = await store.tasks_of_exam(request.reopen_exam_id)
    if len(entries) != earlier.details.size:
        message = (
            f"{request.reopen_exam_id} has only {len(entries):,} of its {earlier.details.size:,} "
            "tasks; wait until it is open, or if its opening failed, open a new exam"
        )
        raise SlotproofError(StatusCode.FAILED_PRECONDITION, message)
    if earlier.disclosed and not request.allow_disclosed:
        raise disclosed_error()

    async def task_at(position: int) -> TaskToGrade:
        digest, settings = entries[position]
        task = task_pb2.Task.FromString(await store.task(digest))
        return TaskToGrade(task=task, settings=settings)

    first = earlier.details.first_exam_id or earlier.details.exam_id
    same = earlier.details._replace(
        exam_id=details.exam_id, label=details.label, first_exam_id=first
    )
    return ExamPlan(same, task_at, must_be_secret=not request.allow_disclosed)
