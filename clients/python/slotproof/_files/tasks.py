"""Reads and writes task files. A stored answer beside a task is never read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple, TypeAlias, TypeVar

from grpc import StatusCode
from pydantic import BaseModel, ValidationError

from slotproof._errors import FieldViolation, SlotproofError, invalid, invalid_field
from slotproof._families.registry import DEFAULT_FAMILY, FAMILY_MODELS, Solution, Task
from slotproof._files.arrow import has_long_numbers, restored
from slotproof._files.json_records import Record, read_records
from slotproof._files.text import file_error, open_text
from slotproof._generation import GeneratedTask
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.validation import Path, dotted, first_problems
from slotproof._nesting import loads
from slotproof._text import quoted
from slotproof._wire.tasks import digest_of, encode_task

M = TypeVar("M", bound=BaseModel)
# A task file, or a caller's own tasks. A dict is a task or a line of such a file.
GivenTasks: TypeAlias = str | os.PathLike[str] | Iterable[Task | GeneratedTask | dict[str, Any]]

LINE_VERSION = 1
_MAX_PROBLEMS = 20
_USUAL_KEYS = {"version", "task", "oracle", "settings", "info", "task_digest"}


class TaskEntry(NamedTuple):
    task: Task
    settings: EpisodeSettings
    record: Record


class _BadRecordError(Exception):
    def __init__(self, *found: tuple[Path, str]) -> None:
        self.found = found


def read_tasks(path: str | os.PathLike[str]) -> list[Task]:
    """The tasks of a JSON or JSON Lines file. `SlotproofError` names each bad line and field."""
    return [entry.task for entry in read_entries(os.fspath(path))]


def read_entries(path: str) -> Iterator[TaskEntry]:
    """Yields the good tasks and then raises for the bad ones, so read it all before acting."""
    errors: list[str] = []
    empty = True
    with open_text(path) as file:
        for record in read_records(file):
            empty = False
            try:
                yield _entry(record)
            except _BadRecordError as bad:
                for at, why in bad.found[:_MAX_PROBLEMS]:
                    problem = f"{dotted(at)}: {why}" if at else why
                    errors.append(file_error(path, problem, record.line_of(at)).message)
            if len(errors) >= _MAX_PROBLEMS:
                errors[_MAX_PROBLEMS:] = ["there may be more; mend these first"]
                break
    if empty:
        raise file_error(path, "holds no task; `slotproof generate -o FILE` writes some")
    if errors:
        raise SlotproofError(StatusCode.INVALID_ARGUMENT, "\n".join(errors))


def entries_of(tasks: GivenTasks) -> Iterator[TaskEntry]:
    """As `read_entries`. The tasks of a list are numbered from 1, as its lines would be."""
    if isinstance(tasks, str | os.PathLike):
        yield from read_entries(os.fspath(tasks))
        return
    if isinstance(tasks, BaseModel | dict):
        raise invalid_field("tasks", "must be a path or a list; put a single task in a list")
    line = 0
    for line, each in enumerate(tasks, 1):
        given = each.task if isinstance(each, GeneratedTask) else each
        if isinstance(given, Task):
            yield TaskEntry(given, EpisodeSettings(), Record(line, {}, ""))
        else:
            yield TaskEntry(*task_in(given, f"tasks[{line - 1}]"), Record(line, given, ""))
    if not line:
        raise invalid_field("tasks", "is empty; give at least one task")


def path_of(tasks: GivenTasks) -> str:
    """What messages call the tasks."""
    return os.fspath(tasks) if isinstance(tasks, str | os.PathLike) else "tasks"


def task_in(value: object, field: str) -> tuple[Task, EpisodeSettings]:
    """Reads what a line of a task file may hold, when it arrives as the `field` of a request."""
    try:
        return _entry(Record(1, value, ""))[:2]
    except _BadRecordError as bad:
        found = [FieldViolation(dotted((field, *at)), why) for at, why in bad.found]
        raise invalid(found) from None


def without_repeats(entries: Iterable[TaskEntry], path: str) -> Iterator[TaskEntry]:
    """For commands that know a task by its id. A task that is merely listed twice is kept once."""
    first_seen: dict[str, tuple[int, int]] = {}
    for entry in entries:
        content = hash(entry.task.model_dump_json() + entry.settings.model_dump_json())
        if entry.task.task_id not in first_seen:
            first_seen[entry.task.task_id] = (content, entry.record.line)
            yield entry
        elif (first := first_seen[entry.task.task_id])[0] != content:
            problem = (
                f"task_id: {quoted(entry.task.task_id)} also names a different task, on line "
                f"{first[1]}; give each its own id"
            )
            raise file_error(path, problem, entry.record.line)


def task_line(task: Task, settings: EpisodeSettings, solution: Solution | None = None) -> str:
    """One line of a task file. `settings` should be definite, so that they bind a later grade."""
    if solution is None:
        oracle = f',"task_digest":"{digest_of(encode_task(task))}"'
    else:
        oracle = f',"oracle":{solution.model_dump_json()}'
    return (
        f'{{"version":{LINE_VERSION},"task":{task.model_dump_json()}{oracle},'
        f'"settings":{settings.model_dump_json()}}}\n'
    )


def _entry(record: Record) -> TaskEntry:
    if record.problem:
        raise _BadRecordError(((), record.problem))
    line = _object(record.value, ())
    at: Path = ()
    settings = EpisodeSettings()
    if "task" in line or "info" in line:
        if (version := line.get("version", LINE_VERSION)) != LINE_VERSION:
            advice = "upgrade it" if type(version) is int else "write it as a whole number"
            why = f"this Slotproof reads format {LINE_VERSION}, not {quoted(version)}; {advice}"
            raise _BadRecordError((("version",), why))
        # Other keys are allowed, since rows of a dataset have them. This one changes rewards.
        for name in line.keys() - _USUAL_KEYS:
            if SequenceMatcher(a="settings", b=name[:20].lower()).ratio() > 0.85:
                raise _BadRecordError(((name,), 'is not a known field; did you mean "settings"?'))
        if line.get("settings") is not None:
            settings = _validated(EpisodeSettings, line["settings"], ("settings",))
        # Rows of a dataset may have a `task` that is only the environment's name.
        in_info = "info" in line and not isinstance(line.get("task"), dict)
        at = ("info", "calendar_task") if in_info else ("task",)
    data = line
    for depth, key in enumerate(at, 1):
        data = _object(unpacked(data.get(str(key))), at[:depth])
    family = data.get("family", DEFAULT_FAMILY)
    if not isinstance(family, str) or family not in FAMILY_MODELS:
        why = f"there is no family {quoted(family)}; use one of {', '.join(FAMILY_MODELS)}"
        raise _BadRecordError(((*at, "family"), why))
    model = FAMILY_MODELS[family].task
    if len(data.keys() & model.model_fields.keys()) < 2:
        why = 'is not a task; a line is a task, or holds one under "task" or "info.calendar_task"'
        raise _BadRecordError((at, why))
    solution = line.get("oracle")
    digest = (solution if isinstance(solution, dict) else line).get("task_digest")
    # Only a program's own rows can have numbers that `datasets` changed.
    is_suspect = digest and not record.text and has_long_numbers(data)
    try:
        task = is_suspect and restored(model, data, digest)
        return TaskEntry(task or _validated(model, data, at), settings, record)
    except _BadRecordError as bad:
        if digest and (task := restored(model, data, digest)):
            return TaskEntry(task, settings, record)
        if "family" in data or data.keys() <= model.model_fields.keys():
            raise
        why = f'has no "family", so it is read as {quoted(family)}; add one if that is wrong'
        raise _BadRecordError((at, why), *bad.found) from None


def unpacked(value: object) -> object:
    """Dataset exports store nested objects as JSON text. Any other value is returned as it is."""
    with suppress(ValueError, RecursionError):
        return loads(value) if isinstance(value, str) else value
    return value


def _object(value: object, at: Path) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _BadRecordError((at, f"must be an object that holds a task, not {quoted(value)}"))
    return value


def _validated(model: type[M], data: object, at: Path) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = [((*at, *below), why) for below, why in first_problems(model, error)]
        raise _BadRecordError(*found) from None
