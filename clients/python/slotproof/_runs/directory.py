"""The folder that `eval -o` writes, from which an interrupted run goes on."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from slotproof._files.output import whole_file
from slotproof._files.tasks import task_line
from slotproof._files.text import file_error
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.families import Task

_RUN_VERSION = 1
_FILES = ("tasks.jsonl", "episodes.jsonl", "failures.jsonl", "summary.json")


class _Log:
    """A file of JSON lines that only grows."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read_all(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each record with its offset. A last line that a crash cut short is dropped."""
        self._file.seek(0)
        offset = 0
        for number, line in enumerate(self._file, 1):
            try:
                record = json.loads(line)
                if not isinstance(record, dict) or record.get("version") != _RUN_VERSION:
                    raise ValueError
            except ValueError:
                if not line.endswith(b"\n"):
                    self._file.truncate(offset)
                    return
                if line.strip():
                    raise self.damaged(number) from None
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

    def damaged(self, line: int | None = None) -> Exception:
        problem = "is not as this Slotproof writes it; delete the line, or use another folder"
        return file_error(str(self._file.name), problem, line)


class RunDirectory:
    def __init__(self, path: str, tasks: _Log, episodes: _Log, failures: _Log) -> None:
        self._path = path
        self._tasks, self._episodes, self._failures = tasks, episodes, failures
        try:
            self._task_ids = {line["task"]["task_id"] for _, line in tasks.read_all()}
            self._offsets = {(r["task_id"], r["rollout"]): at for at, r in episodes.read_all()}
        except (KeyError, TypeError):
            raise episodes.damaged() from None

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
