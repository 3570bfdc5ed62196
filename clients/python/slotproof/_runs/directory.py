"""The folder that `eval -o` writes, from which an interrupted run goes on."""

import fcntl
import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, Literal

from pydantic import BaseModel, FiniteFloat

from slotproof._files.output import whole_file
from slotproof._files.tasks import task_line
from slotproof._files.text import file_error
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.families import Task

_RUN_VERSION = 1
_FILES = ("tasks.jsonl", "episodes.jsonl", "failures.jsonl", "summary.json")


class _Checked(BaseModel, strict=True):
    """The fields that a resumed run reads."""

    version: Literal[1]


class _TaskId(BaseModel, strict=True):
    task_id: str


class _TaskLine(_Checked):
    task: _TaskId


class _Violation(BaseModel, strict=True):
    kind: str


class _EpisodeLine(_Checked):
    task_id: str
    rollout: int
    reward: FiniteFloat
    metrics: dict[str, FiniteFloat]
    violations: list[_Violation]
    end_reason: str
    usage: dict[str, int] = {}
    error: str | None = None


class _Log:
    """A file of JSON lines that only grows."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read_all(self, form: type[_Checked]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each record with its offset. A last line that a crash cut short is dropped."""
        self._file.seek(0)
        offset = 0
        for number, line in enumerate(self._file, 1):
            try:
                form.model_validate(record := json.loads(line))
            except ValueError:
                if not line.endswith(b"\n"):
                    self._file.truncate(offset)
                    return
                if line.strip():
                    raise self._damaged(number) from None
            else:
                yield offset, record
                if not line.endswith(b"\n"):
                    self.append("\n")
            offset += len(line)

    def read_at(self, offset: int) -> dict[str, Any]:
        self._file.seek(offset)
        record: dict[str, Any] = json.loads(self._file.readline())
        return record

    def append(self, line: str) -> None:
        self._file.write(line.encode())
        self._file.flush()

    def _damaged(self, line: int) -> Exception:
        problem = "is not as this Slotproof writes it; delete the line, or use another folder"
        return file_error(str(self._file.name), problem, line)


class RunDirectory:
    def __init__(self, path: str, tasks: _Log, episodes: _Log, failures: _Log) -> None:
        self._path = path
        self._tasks, self._episodes, self._failures = tasks, episodes, failures
        self._task_ids = {line["task"]["task_id"] for _, line in tasks.read_all(_TaskLine)}
        finished = episodes.read_all(_EpisodeLine)
        self._offsets = {(record["task_id"], record["rollout"]): at for at, record in finished}
        # Read only to mend its end, or the next failure would join a line that was cut short.
        deque(failures.read_all(_Checked), maxlen=0)

    def finished(self, task_id: str, rollout: int) -> dict[str, Any] | None:
        """The record of an episode that an earlier run played to its end."""
        offset = self._offsets.pop((task_id, rollout), None)
        return None if offset is None else self._episodes.read_at(offset)

    def add_task(self, task: Task, settings: EpisodeSettings) -> None:
        if task.task_id not in self._task_ids:
            self._tasks.append(task_line(task, settings))

    def add_episode(self, record: dict[str, Any]) -> None:
        """A failed episode is kept apart: it has no reward, and the next run plays it again."""
        log = self._failures if record["reward"] is None else self._episodes
        log.append(json.dumps(record) + "\n")

    def write_summary(self, summary: dict[str, Any]) -> None:
        with whole_file(os.path.join(self._path, "summary.json")) as file:
            file.write(json.dumps(summary, indent=2) + "\n")


@contextmanager
def run_directory(path: str, identity: dict[str, Any]) -> Iterator[RunDirectory]:
    """`identity` is all that decides the results. A folder holds the episodes of only one."""
    with ExitStack() as stack:
        try:
            os.makedirs(path, exist_ok=True)
            stack.callback(os.close, lock := os.open(path, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _claim(path, json.loads(json.dumps({"version": _RUN_VERSION, **identity})))
            logs = [_Log(stack.enter_context(open(f"{path}/{name}", "a+b"))) for name in _FILES[:3]]
        except BlockingIOError:
            raise file_error(
                path, "is in use by another run; wait, or use another folder"
            ) from None
        except OSError as error:
            raise file_error(path, f"cannot be written ({error.strerror}); name a folder") from None
        yield RunDirectory(path, *logs)


def run_files(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in ("run.json", *_FILES)]


def _claim(folder: str, identity: dict[str, Any]) -> None:
    path = os.path.join(folder, "run.json")
    if not os.path.exists(path):
        for name in _FILES:
            if os.path.exists(os.path.join(folder, name)):
                raise file_error(folder, f"has a {name} that no run wrote; use another folder")
    elif _has_episodes(folder):
        _require_same(path, identity)
        return
    else:
        # A first try that played nothing, perhaps for a mistyped name, does not hold the folder.
        open(os.path.join(folder, "tasks.jsonl"), "w").close()
    with whole_file(path) as file:
        file.write(json.dumps(identity, indent=2) + "\n")


def _has_episodes(folder: str) -> bool:
    path = os.path.join(folder, "episodes.jsonl")
    return os.path.exists(path) and os.path.getsize(path) > 0


def _require_same(path: str, identity: dict[str, Any]) -> None:
    try:
        with open(path, "rb") as file:
            earlier = dict(json.load(file))
    except (ValueError, TypeError):
        raise file_error(path, "is damaged; use another folder") from None
    for key in {**earlier, **identity}:
        was, now = earlier.get(key), identity.get(key)
        if was != now:
            change = f"{json.dumps(was)}, not {json.dumps(now)}"
            problem = f"is of a run whose {key} was {change}; use the same, or another folder"
            raise file_error(path, problem)
