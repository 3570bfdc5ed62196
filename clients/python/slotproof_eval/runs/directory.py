"""Keeps the folder that `eval -o` writes, from which an interrupted run resumes."""

import fcntl
import hashlib
import json
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel, FiniteFloat

from slotproof._errors import SlotproofError
from slotproof._families.registry import Task
from slotproof._files.output import whole_file
from slotproof._files.tasks import task_line
from slotproof._files.text import file_error
from slotproof._models.episodes import EpisodeSettings
from slotproof_eval.agents.loading import data_files

_RUN_VERSION = 1
_FILES = ("tasks.jsonl", "episodes.jsonl", "failures.jsonl", "summary.json")
_LINE_START = b'{"version"'


class _Versioned(BaseModel, strict=True):
    """Each subclass validates only the fields that a resumed run reads."""

    version: Literal[1]


class _RunFile(_Versioned):
    """These fields tell our run.json from another program's."""

    agent: str
    tasks: str | dict[str, Any]
    settings: dict[str, Any]
    agent_code: dict[str, str] = {}
    agent_data: dict[str, str] = {}


class _SummaryFile(_Versioned):
    agent: str
    resumed: int


class _TaskId(BaseModel, strict=True):
    task_id: str


class _TaskLine(_Versioned):
    task: _TaskId


class _Violation(BaseModel, strict=True):
    kind: str


class _EpisodeLine(_Versioned):
    task_id: str
    rollout: int
    reward: FiniteFloat
    metrics: dict[str, FiniteFloat]
    violations: list[_Violation]
    end_reason: str
    usage: dict[str, int] = {}
    error: str | None = None


class _AppendLog:
    """Reads and appends to a file of JSON lines."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read_all(self, schema: type[_Versioned]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yields each record with its offset, and truncates a torn write at the end."""
        self._file.seek(0)
        offset = 0
        for number, line in enumerate(self._file, 1):
            try:
                schema.model_validate(record := json.loads(line))
            except ValueError:
                if _is_torn_write(line):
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

    def is_empty(self) -> bool:
        return not os.fstat(self._file.fileno()).st_size

    def clear(self) -> None:
        self._file.truncate(0)

    def _damaged(self, line: int) -> Exception:
        problem = "is not as this Slotproof writes it; delete the line, or use another folder"
        return file_error(str(self._file.name), problem, line)


def _is_torn_write(line: bytes) -> bool:
    """Returns whether this is the start of one of our lines, or the zeros left by a power cut."""
    return not line.endswith(b"\n") and _LINE_START.startswith(
        line[: len(_LINE_START)].rstrip(b"\0")
    )


class _AgentData:
    """The data files in run.json. One that changes during a run is the agent's log or cache."""

    def __init__(self, folder: str, files: Iterable[Path]) -> None:
        self._run_file = os.path.join(folder, "run.json")
        self._times = {os.path.relpath(file): _modified_at(file) for file in sorted(files)}

    def digests(self) -> dict[str, str]:
        return {name: _digest(name) for name in self._times}

    def forget_written(self) -> None:
        if written := [name for name, at in self._times.items() if _modified_at(name) != at]:
            run = _read_own(self._run_file, _RunFile)
            for name in written:
                del self._times[name], run["agent_data"][name]
            _write_json(self._run_file, run)


def _modified_at(path: str | Path) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def _digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_json(path: str, content: dict[str, Any]) -> None:
    with whole_file(path) as file:
        file.write(json.dumps(content, indent=2) + "\n")


class RunDirectory:
    def __init__(
        self,
        path: str,
        tasks: _AppendLog,
        episodes: _AppendLog,
        failures: _AppendLog,
        agent_data: _AgentData,
    ) -> None:
        self._path, self._agent_data = path, agent_data
        self._tasks, self._episodes, self._failures = tasks, episodes, failures
        self._task_ids = {line["task"]["task_id"] for _, line in tasks.read_all(_TaskLine)}
        finished = episodes.read_all(_EpisodeLine)
        self._offsets = {(record["task_id"], record["rollout"]): at for at, record in finished}
        # Read only to mend its end, or the next failure would join a line that was cut short.
        deque(failures.read_all(_Versioned), maxlen=0)

    def finished(self, task_id: str, rollout: int) -> dict[str, Any] | None:
        """Returns the record of an episode that an earlier run played to its end."""
        offset = self._offsets.pop((task_id, rollout), None)
        return None if offset is None else self._episodes.read_at(offset)

    def add_task(self, task: Task, settings: EpisodeSettings) -> None:
        if task.task_id not in self._task_ids:
            self._tasks.append(task_line(task, settings))

    def add_episode(self, record: dict[str, Any]) -> None:
        """A failed episode is kept apart: it has no reward, and the next run plays it again."""
        self._agent_data.forget_written()
        log = self._failures if record["reward"] is None else self._episodes
        log.append(json.dumps(record) + "\n")

    def write_summary(self, summary: dict[str, Any]) -> None:
        _write_json(os.path.join(self._path, "summary.json"), summary)


@contextmanager
def run_directory(
    path: str, identity: dict[str, Any], agent_code: Mapping[str, Path]
) -> Iterator[RunDirectory]:
    """Locks the folder, and refuses it if it holds a run with another `identity` or other files."""
    own = {Path(file).resolve() for file in run_files(path)}
    data = _AgentData(path, data_files(agent_code.values()) - own)
    if agent_code:
        digests = {name: _digest(file) for name, file in sorted(agent_code.items())}
        identity = identity | {"agent_code": digests, "agent_data": data.digests()}
    with ExitStack() as stack:
        try:
            os.makedirs(path, exist_ok=True)
            stack.callback(os.close, lock := os.open(path, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _claim(path, json.loads(json.dumps({"version": _RUN_VERSION, **identity})))
            logs = [
                _AppendLog(stack.enter_context(open(f"{path}/{name}", "a+b")))
                for name in _FILES[:3]
            ]
        except BlockingIOError:
            raise file_error(
                path, "is in use by another run; wait, or use another folder"
            ) from None
        except OSError as error:
            raise file_error(path, f"cannot be written ({error.strerror}); name a folder") from None
        tasks, episodes, failures = logs
        wrote_every_task = tasks.is_empty()
        try:
            yield RunDirectory(path, tasks, episodes, failures, data)
        finally:
            data.forget_written()
            # A first try that played nothing, perhaps for a mistyped name, frees the folder.
            if wrote_every_task and episodes.is_empty():
                tasks.clear()


def run_files(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in ("run.json", *_FILES)]


def are_run_files(tasks: str, episodes: str) -> bool:
    """Returns whether these paths are a run's own tasks.jsonl and episodes.jsonl."""
    given = [os.path.realpath(path) for path in (tasks, episodes)]
    run_file, *own = run_files(os.path.dirname(given[0]))
    if given != own[:2]:
        return False
    try:
        _read_own(run_file, _RunFile)
    except SlotproofError:
        return False
    return True


def _claim(folder: str, identity: dict[str, Any]) -> None:
    path = os.path.join(folder, "run.json")
    if os.path.lexists(path):
        earlier = _read_own(path, _RunFile)
        if os.path.lexists(summary := os.path.join(folder, "summary.json")):
            _read_own(summary, _SummaryFile)
        if any(os.path.getsize(f) for f in run_files(folder)[1:3] if os.path.exists(f)):
            _require_same(path, earlier, identity)
        if earlier == identity:
            return
    else:
        for name in _FILES:
            if os.path.lexists(os.path.join(folder, name)):
                raise file_error(folder, f"has a {name} that no run wrote; use another folder")
    _write_json(path, identity)


def _read_own(path: str, schema: type[_Versioned]) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content: dict[str, Any] = json.load(file)
        schema.model_validate(content)
    except (OSError, ValueError, RecursionError):
        problem = "is damaged, or is a file that no run wrote; move it, or use another folder"
        raise file_error(path, problem) from None
    return content


def _require_same(path: str, earlier: dict[str, Any], identity: dict[str, Any]) -> None:
    advice = "use the same, or another folder"
    for key in {**earlier, **identity}:
        was, now = earlier.get(key), identity.get(key)
        if was != now and key not in ("agent_code", "agent_data"):
            change = f"{json.dumps(was)}, not {json.dumps(now)}"
            raise file_error(path, f"is of a run whose {key} was {change}; {advice}")
    # A run that recorded no code is taken to have had today's, which it records from here on.
    code = identity.get("agent_code", {})
    if edited := {name for name, _ in earlier.get("agent_code", code).items() ^ code.items()}:
        change = f"had other code in {', '.join(sorted(edited))}"
        raise file_error(path, f"is of a run whose agent {change}; {advice}")
    data = identity.get("agent_data", {})
    if changed := [
        n for n, was in earlier.get("agent_data", {}).items() if data.get(n, was) != was
    ]:
        change = f"had other data in {', '.join(changed)}"
        advice += ", or take a file that the agent only writes out of agent_data"
        raise file_error(path, f"is of a run whose agent {change}; {advice}")
