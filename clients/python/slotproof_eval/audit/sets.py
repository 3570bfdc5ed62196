"""Builds the requests for each set of tasks to audit, from a preset or from a file."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from slotproof._errors import invalid_field
from slotproof._files.spool import spooled
from slotproof._files.tasks import GivenTasks, entries_of, path_of, unpacked
from slotproof._files.text import display_name, file_error
from slotproof._generation import GeneratorSettings
from slotproof._text import counted, quoted
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import encode_task
from slotproof.v1.audit_pb2 import AuditBatch, AuditEntry
from slotproof.v1.oracle_service_pb2 import AuditTasksRequest
from slotproof_eval.audit.call import Chunker, batch_requests, run_requests
from slotproof_eval.settings import Settings

_FIELD_ALIASES = {"optimal_score": "best_score", "optimal_windows": "best_proposals"}


class TaskSet(NamedTuple):
    name: str
    description: str
    size: int
    requests: Chunker
    # These hold no task, so their report comes at once and lists what the real one will hold.
    schema_requests: Chunker


def preset_sets(settings: Settings) -> Iterator[TaskSet]:
    """Yields a set for each of the comma-separated difficulties."""
    count = settings.count or settings.split_size
    names = [name.strip() for name in settings.generator.difficulty.split(",")]
    if not all(names):
        problem = f"{quoted(settings.generator.difficulty)} lacks a name; write it like easy,hard"
        raise invalid_field("difficulty", problem)
    for name in dict.fromkeys(names):
        generator = settings.generator.model_copy(update={"difficulty": name})
        yield TaskSet(
            name,
            _description(generator, count),
            count,
            partial(run_requests, generator, settings.start, count, settings.episode),
            partial(run_requests, generator, settings.start, 0, settings.episode),
        )


@contextmanager
def file_set(
    tasks: GivenTasks, settings: Settings, all_paths: Sequence[str] = ()
) -> Iterator[TaskSet]:
    """The file is checked whole before this yields. `--start` and `-n` then pick its tasks."""
    path, family = path_of(tasks), ""

    def chosen() -> Iterator[bytes]:
        nonlocal family
        for position, entry in enumerate(entries_of(tasks)):
            if not settings.selects(position):
                continue
            family = family or entry.task.family
            if entry.task.family != family:
                problem = f"is the first task that is not of the family {family}; audit each apart"
                raise file_error(path, problem, entry.record.line)
            yield AuditEntry(
                task=encode_task(entry.task),
                settings=encode_settings(settings.over(entry.settings)),
                stored_answers_json=_stored_answers(entry.record.value),
            ).SerializeToString()

    with spooled(chosen()) as entries:
        if not entries:
            raise file_error(path, f"has no task {settings.start}; use a lower start")
        namesakes = [p for p in all_paths if os.path.basename(p) == os.path.basename(path)]
        yield TaskSet(
            display_name(path if len(namesakes) > 1 else os.path.basename(path)),
            f"{counted(len(entries), f'{family} task')} from {display_name(path)}",
            len(entries),
            partial(batch_requests, entries),
            lambda _: [AuditTasksRequest(batch=AuditBatch(family=family))],
        )


def _description(generator: GeneratorSettings, count: int) -> str:
    details = [f"{generator.split} split", f"seed {generator.seed}"]
    details += (f"{key}={quoted(v)}" for key, v in generator.overrides.items() if v is not None)
    what = counted(count, f"{generator.difficulty} {generator.family} task")
    return f"{what} ({', '.join(details)})"


def _stored_answers(line: dict[str, Any]) -> list[str]:
    """Returns each claim as JSON text, with the field names of `slotproof solve --json`."""
    claims: list[object] = []
    for holder in (line, unpacked(line.get("info"))):
        if isinstance(holder, dict):
            claims += [unpacked(holder.get(key)) for key in ("oracle", "oracle_summary")]
            claims.append({key: holder[key] for key in _FIELD_ALIASES if key in holder})
    # A dataset's `answer` may be any text, which claims nothing that we could check.
    if isinstance(answer := unpacked(line.get("answer")), dict):
        claims.append(answer)
    return [json.dumps(_renamed(claim)) for claim in claims if claim not in (None, {}, "")]


def _renamed(claim: object) -> object:
    if not isinstance(claim, dict):
        return claim
    return {_FIELD_ALIASES.get(key, key): value for key, value in claim.items()}
