"""Reads runs from run folders, grade files and exams."""

import csv
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TextIO

from pydantic import ValidationError

from slotproof._client.blocking import Client, env_connection
from slotproof._errors import SlotproofError
from slotproof._families.defaults import with_defaults
from slotproof._families.registry import Task
from slotproof._files.json_records import read_records
from slotproof._files.tasks import read_entries, task_in
from slotproof._files.text import file_error, open_text
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.runs import Results
from slotproof._models.validation import dotted
from slotproof._wire.episodes import decode_episode
from slotproof._wire.tasks import decode_task
from slotproof.v1.episode_service_pb2 import GetEpisodeRequest
from slotproof_eval.results.run import Episode, Result, Run, StoredTask, share_tasks
from slotproof_eval.runs.exams import ExamResults
from slotproof_eval.runs.records import RECORD_VERSION, Record, episode_record, transcript_fields
from slotproof_eval.runs.stored import EPISODES_FILE, TASKS_FILE

_EXAM_ID = re.compile(r"exam-[0-9a-f]+")
_SOURCES = "give the folder of `eval -o`, or what `grade -o` or `exam results -o` wrote"
_TEXT_COLUMNS = (
    *("task_id", "task_digest", "error", "outcome", "end_reason", "basis", "slotproof_version"),
    *("episode_id", "label"),
)
_JSON_COLUMNS = ("version", "reward", "settings", "ranges")
_LABEL_COLUMNS = ("family", "kind", "level", "pair_id", "phrasing", "chain_length")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?", re.IGNORECASE)


def load_runs(
    sources: Sequence[str | Results], *, tasks: str | None = None, client: Client | None = None
) -> list[Run]:
    """A source is a folder, a file of grades, or an exam's id or file. Only exams need `client`.

    `tasks` names a task file, for the grade files, which hold none.
    """
    runs = [_load(source, client) for source in sources]
    if tasks is not None:
        given = {task.digest: task for task in (StoredTask.of(e.task) for e in read_entries(tasks))}
        if not any(digest in given for run in runs for digest in run.by_task):
            raise file_error(tasks, "holds none of the tasks that were graded; name their file")
        runs[0].tasks |= given
    share_tasks(runs)
    names = Counter(run.name for run in runs)
    for place, (run, source) in enumerate(zip(runs, sources, strict=True), 1):
        if names[run.name] > 1 and isinstance(source, Results):
            run.name += f" ({place})"
        elif names[run.name] > 1 and isinstance(source, str):
            run.name = source if sources.count(source) == 1 else f"{source} ({place})"
    return runs


def stored_episode(client: Client, episode_id: str) -> Run:
    """One episode of a service's store, as a run of its own."""
    env = env_connection(client)
    request = GetEpisodeRequest(episode_id=episode_id, include_turns=True, include_task=True)
    response = env.call(env.stub.GetEpisode, request)
    episode = decode_episode(response.episode)
    record = episode_record(episode, "live") | transcript_fields(episode)
    run = Run("the store", [_episode(record | {"episode_id": episode_id}, episode_id)])
    if response.HasField("task"):
        run.tasks[episode.task_digest] = StoredTask.of(decode_task(response.task))
    return run


def _load(source: str | Results, client: Client | None) -> Run:
    if isinstance(source, Results):
        return _in_memory(source)
    folder, name = os.path.split(source)
    if os.path.isdir(source):
        run = _folder(source)
    elif name == EPISODES_FILE and os.path.exists(os.path.join(folder, TASKS_FILE)):
        run = _folder(folder or ".")
    elif _EXAM_ID.fullmatch(source) and not os.path.exists(source):
        run = _exam(source, source, client)
    else:
        run = _file(source, client)
    if not run.episodes:
        raise file_error(source, f"holds no episode; {_SOURCES}")
    return run


def _in_memory(results: Results) -> Run:
    graded = (record for record in results.records if _is_graded(record))
    run = Run("results", [_episode(record, "results") for record in graded])
    run.identity = {k: v for k, v in results.summary.items() if k in ("agent", "model")}
    run.name = next((each.result.label for each in run.episodes), None) or run.agent or run.name
    return run


def _is_graded(record: Record) -> bool:
    """`grade` reports a row that names no known task, but gives it no grade."""
    return "task_digest" in record or "error" not in record


def _folder(path: str) -> Run:
    """That of `eval -o`, or of `episodes export`, which has no run.json and no failures."""
    files = {name: os.path.join(path, name) for name in (TASKS_FILE, EPISODES_FILE)}
    if missing := [name for name, file in files.items() if not os.path.exists(file)]:
        raise file_error(path, f"has no {missing[0]}; {_SOURCES}")
    run = Run(os.path.basename(os.path.abspath(path)), list(_log(files[EPISODES_FILE])))
    if not run.episodes:
        return run
    # An export may rename a task, which changes its digest, so ids join these two files.
    digests = {each.result.task_id: each.result.task_digest for each in run.episodes}
    listed = {}
    for task, settings, _ in read_entries(files[TASKS_FILE]):
        stored = StoredTask.of(task)
        run.tasks[digest := digests.get(task.task_id, stored.digest)] = stored
        listed[digest] = task.task_id, with_defaults(settings, task)
    if os.path.exists(failures := os.path.join(path, "failures.jsonl")):
        run.episodes += _outages(_log(failures), run.episodes, listed)
    begun = {each.result.task_digest for each in run.episodes}
    run.episodes += [_interrupted(d, *task) for d, task in listed.items() if d not in begun]
    if os.path.exists(identity := os.path.join(path, "run.json")):
        with open_text(identity) as file:
            for _, fields in _objects(file, identity):
                run.identity |= fields
    return run


def _log(path: str) -> Iterator[Episode]:
    """A run that is under way, or was killed, may have written only part of its last line."""
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                if line.strip() and line.endswith("\n"):
                    raise file_error(path, "is not JSON; delete the line", number) from None
            else:
                yield _episode(record, path, number)


def _outages(
    failures: Iterable[Episode],
    played: Sequence[Episode],
    listed: Mapping[str, tuple[str, EpisodeSettings]],
) -> list[Episode]:
    """The log also has rollouts that were played again, and those of an unrelated first try."""
    latest = {
        (result.task_digest, result.rollout): each
        for each in failures
        if listed.get((result := each.result).task_digest) == (result.task_id, result.settings)
    }
    ended = {(result.task_digest, result.rollout) for result, _ in played}
    return [each for key, each in latest.items() if key not in ended]


def _interrupted(digest: str, task_id: str, settings: EpisodeSettings) -> Episode:
    record = {"version": RECORD_VERSION, "task_id": task_id, "task_digest": digest, "reward": None}
    record |= {"settings": settings.model_dump(), "end_reason": "interrupted"}
    return _episode(record, task_id)


def _file(path: str, client: Client | None) -> Run:
    episodes, tasks = [], {}
    with open_text(path) as file:
        head = file.readline(100)
        is_table = head.lstrip("\ufeff").startswith("task_id,")
        for line, record in (_rows if is_table else _objects)(file, path, head):
            if "token" in record and isinstance(exam_id := record.get("exam_id"), str):
                return _exam(exam_id, path, client)
            # `exam results --certificate` adds these two. Neither belongs to the episode.
            task, _ = record.pop("task", None), record.pop("solution", None)
            if isinstance(task, dict) and "task_digest" in record:
                stored = StoredTask.of(_task(task, path, line))
                tasks[stored.digest] = stored
            if _is_graded(record):
                episodes.append(_episode(record, path, line))
    label = episodes[0].result.label if episodes else None
    return Run(label or os.path.splitext(os.path.basename(path))[0], episodes, tasks)


def _task(value: Record, path: str, line: int) -> Task:
    try:
        return task_in(value, "task")[0]
    except SlotproofError as error:
        raise file_error(path, error.message, line) from None


def _objects(file: TextIO, path: str, head: str = "") -> Iterator[tuple[int, Record]]:
    for record in read_records(file, head):
        if record.problem or not isinstance(record.value, dict):
            raise file_error(path, record.problem or f"is not a grade; {_SOURCES}", record.line)
        yield record.line, record.value


def _rows(file: TextIO, path: str, head: str) -> Iterator[tuple[int, Record]]:
    reader = csv.DictReader(chain([head + ("" if "\n" in head else file.readline())], file))
    try:
        for row in reader:
            yield reader.line_num, _from_cells({k: v for k, v in row.items() if k and v})
    except (csv.Error, ValueError, RecursionError):
        problem = "is not as `grade --csv` writes it; use its JSON Lines"
        raise file_error(path, problem, reader.line_num) from None


def _from_cells(marked: dict[str, str]) -> Record:
    """A table keeps the words of violations, but not their kinds."""
    cells = {name: text.removeprefix("'") for name, text in marked.items()}
    record: Record = {"reward": None}
    record |= {name: cells.pop(name) for name in _TEXT_COLUMNS if name in cells}
    record |= {name: json.loads(cells.pop(name)) for name in _JSON_COLUMNS if name in cells}
    record["labels"] = {name: cells.pop(name) for name in _LABEL_COLUMNS if name in cells}
    if "violations" in cells:
        record["violations"] = [{"kind": "broke_a_rule", "message": cells.pop("violations")}]
    for name in ("line", "missed_optimum", "departures"):
        cells.pop(name, None)
    record["metrics"] = {k: float(text) for k, text in cells.items() if _NUMBER.fullmatch(text)}
    return record


def _exam(exam_id: str, source: str, client: Client | None) -> Run:
    if client is None:
        advice = "give --env ADDRESS, or a file from `slotproof exam results -o FILE`"
        raise file_error(source, f"is an exam, which needs its running service; {advice}")
    env, run = env_connection(client), Run(exam_id, [])
    for record in ExamResults(client, exam_id).records(replay=True):
        run.name = record["label"] or exam_id
        run.episodes.append(_episode(record, source))
        asked = GetEpisodeRequest(episode_id=record["episode_id"], include_task=True)
        if (found := env.call(env.stub.GetEpisode, asked)).HasField("task"):
            run.tasks[record["task_digest"]] = StoredTask.of(decode_task(found.task))
    return run


def _episode(record: Any, path: str, line: int | None = None) -> Episode:
    if not isinstance(record, dict) or "task_digest" not in record:
        raise file_error(path, f"is not a grade; {_SOURCES}", line)
    try:
        return Episode.of(Result.model_validate(record), record)
    except ValidationError as error:
        first = error.errors()[0]
        advice = "upgrade Slotproof" if first["loc"] == ("version",) else "write the file again"
        raise file_error(path, f"{dotted(first['loc'])}: {first['msg']}; {advice}", line) from None
