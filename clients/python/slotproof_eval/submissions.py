"""Reads files of answers and transcripts. Nothing that a row claims can raise its reward."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from types import MappingProxyType
from typing import Any, NamedTuple, TextIO, get_args

from cachetools import FIFOCache

from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.registry import FAMILY_MODELS
from slotproof._files.json_records import MAX_RECORD_CHARACTERS, Record, read_records
from slotproof._files.text import file_error, is_utf8
from slotproof._models.episodes import ToolSet
from slotproof._models.results import RewardMode
from slotproof._models.validation import validate
from slotproof._text import quoted
from slotproof._wire.episodes import recorded_call
from slotproof._wire.tasks import encode_proposal
from slotproof.v1 import task_pb2
from slotproof.v1.grade_pb2 import Submission
from slotproof_eval import inspect_logs
from slotproof_eval.agents.registry import EXTRAS
from slotproof_eval.spreadsheets import CellParser, read_table

_TASK_ID = re.compile(r'"task_id"\s*:\s*("(?:[^"\\]|\\.){0,1200}")')
# As Python prints a dict, or with no quotes.
_LOOSE_TASK_ID = re.compile(r"""task_id['"]?\s*[:=]\s*['"]?([^'",}\s]{1,200})""")
_KEYS_OF_A_CALL = {"tool", "arguments", "id"}
# Where harnesses keep their messages. A row with a final answer may use the later ones otherwise.
_MESSAGE_KEYS = ("messages", "conversations")
_OTHER_MESSAGE_KEYS = ("contents", "history", "items", "conversation")
# More than an episode keeps of its calls, and less than a request holds.
MAX_TRANSCRIPT_BYTES = 25_000_000
_CHOICES = {"reward_mode": get_args(RewardMode), "tool_set": get_args(ToolSet)}
_MAX_CACHE_KEY_LENGTH = 200
_PROPOSAL_CACHE: FIFOCache[str, task_pb2.Proposal] = FIFOCache(8_192)
_FIELDS = {family: tuple(models.proposal.model_fields) for family, models in FAMILY_MODELS.items()}


class Row(NamedTuple):
    """A bad row for a known task has an `error`, and a submission with no answer in it."""

    line: int | None
    task_id: str | None
    submission: Submission | None
    error: str | None = None


def read_submissions(
    file: TextIO,
    path: str,
    families: Mapping[str, str],
    assumed: Mapping[str, Mapping[str, Any]] = MappingProxyType({}),
) -> Iterator[Row]:
    """A table's header is checked at once.

    By task id, `families` gives each family, and `assumed` the settings that the grade will use
    although no flag asked for them.
    """
    if inspect_logs.is_archive(file.buffer, path):
        records = inspect_logs.read_archive(file.buffer, path)
        return (_row(record, families, assumed) for record in records)
    head = file.read(4096)
    if head.lstrip(" \t\n\ufeff")[:1] in ("{", "[", "") or '{"task_id"' in head:
        records = inspect_logs.with_samples(read_records(file, head), path)
    else:
        columns = _table_columns(set(families.values()), path)
        records = read_table(_table_lines(file, head), path, columns)
    return (_row(record, families, assumed) for record in records)


def _table_lines(file: TextIO, head: str) -> Iterator[str]:
    """Excel saves in Windows-1252 by default, which a stream reveals only as it is read."""
    read_line = partial(file.readline, MAX_RECORD_CHARACTERS)
    for line in chain(io.StringIO(head + read_line()), iter(read_line, "")):
        as_saved = line.encode(errors="surrogateescape")
        yield line if is_utf8(line) else as_saved.decode("cp1252", errors="replace")


def _table_columns(families: set[str], path: str) -> dict[str, CellParser]:
    tabular = {name: each.table_columns for name, each in EXTRAS.items() if each.table_columns}
    for name, columns in tabular.items():
        if name in families:
            return {"task_id": str, **columns}
    problem = f"is not JSON, and a table can answer only {' and '.join(tabular)} tasks"
    raise file_error(path, f"{problem}; write JSON Lines")


def _row(
    record: Record, families: Mapping[str, str], assumed: Mapping[str, Mapping[str, Any]]
) -> Row:
    task_id = _task_id(record)
    if task_id not in families:
        problem = record.problem or _why_unknown(record.value, task_id)
        return Row(record.line, task_id, None, problem)
    assert task_id is not None
    try:
        if record.problem:
            raise invalid_field("", record.problem)
        submission = _submission(task_id, record.value, families[task_id])
        if not submission.HasField("proposal"):
            _check_replayable(record.value, assumed.get(task_id, {}))
        return Row(record.line, task_id, submission)
    except SlotproofError as error:
        return Row(record.line, task_id, Submission(task_id=task_id), error.message)


def _task_id(record: Record) -> str | None:
    """Finds the id even in a broken line, so that breaking a poor rollout does not drop it."""
    task_id = record.value.get("task_id") if isinstance(record.value, dict) else None
    if record.value is None and (match := _TASK_ID.search(record.text)):
        with suppress(ValueError):
            task_id = json.loads(match[1])
    elif record.value is None and (match := _LOOSE_TASK_ID.search(record.text)):
        task_id = match[1]
    if type(task_id) is int:
        return str(task_id)
    return task_id if isinstance(task_id, str) and task_id and is_utf8(task_id) else None


def _why_unknown(value: object, task_id: str | None) -> str:
    if not isinstance(value, dict):
        return f"must be an object with a task_id and an answer, not {quoted(value)}"
    if task_id is None:
        return "task_id: is missing or is not text; add the id of the task"
    return (
        f"task_id: there is no task {quoted(task_id)} in the task file; check the id and the file"
    )


def _submission(task_id: str, row: dict[str, Any], family: str) -> Submission:
    submission = Submission(task_id=task_id)
    has_answer = any(row.get(key) for key in ("proposal", *_FIELDS[family]))
    for name in ("turns", *_MESSAGE_KEYS):
        if row.get(name) == [] and has_answer:
            raise invalid_field(name, "is empty; remove it to have the answer beside it graded")
    # A transcript outranks an answer beside it, which is then only a claim.
    if row.get("turns") is not None:
        _add_turns(submission, row["turns"])
    elif (messages := _messages(row, has_answer=has_answer)) is not None:
        # Data sets store the list as JSON text.
        is_text = isinstance(messages, str) and is_utf8(messages)
        submission.chat_messages_json = messages if is_text else json.dumps(messages)
    elif FAMILY_MODELS[family].needs_transcript:
        raise invalid_field(
            "", f"has no transcript, which a {family} needs; give turns or messages"
        )
    else:
        submission.proposal.CopyFrom(_proposal(row, family))
        return submission
    if submission.ByteSize() > MAX_TRANSCRIPT_BYTES:
        raise invalid_field(
            "", f"is a transcript of more than {MAX_TRANSCRIPT_BYTES:,} bytes; shorten it"
        )
    # In Slotproof's own records, a call in plain text or under another name was not run.
    match row:
        case {"version": _, "settings": {"reward_mode": _}}:
            submission.verbatim = True
    if submission.HasField("transcript"):
        _add_replies(submission, row.get("replies"))
    return submission


def _messages(row: dict[str, Any], *, has_answer: bool) -> Any:
    for name in _MESSAGE_KEYS:
        if row.get(name) is not None:
            return row[name]
    if has_answer:
        return None
    for name in _OTHER_MESSAGE_KEYS:
        if isinstance(row.get(name), list):
            return row[name]
    # The last request to the Responses API holds all but the last response.
    lists = [row[name] for name in ("input", "output") if isinstance(row.get(name), list)]
    return list(chain(*lists)) if lists else None


def _add_replies(submission: Submission, replies: object) -> None:
    """They only explain a grade, so those that do not fit are left out."""
    room = MAX_TRANSCRIPT_BYTES - submission.ByteSize()
    recorded = replies if isinstance(replies, list) else []
    for turn, given in zip(submission.transcript.turns, recorded, strict=False):
        for reply in given[: len(turn.calls)] if isinstance(given, list) else ():
            text = json.dumps(reply, separators=(",", ":"))
            if (room := room - len(text)) < 0:
                return
            turn.replies.add(content_json=text)


def _check_replayable(row: dict[str, Any], assumed: Mapping[str, Any]) -> None:
    """Raises where a replay would silently give another reward than the live episode had."""
    if row.get("outcome") == "failed":
        problem = "the episode failed through no fault of the agent, and has no reward"
        raise invalid_field("outcome", f"{problem}; play it again, and remove this row")
    if not isinstance(played := row.get("settings"), dict):
        return
    sizes = _calls_by_turn(row)
    used = {"max_turns": len(sizes), "max_tool_calls": sum(sizes)}
    differences, flags = [], []
    for name, value in assumed.items():
        if (was := played.get(name)) == value:
            continue
        # A budget that the transcript keeps to either way changes nothing.
        binds = name in used and type(was) is int and used[name] > min(was, value)
        if binds or was in _CHOICES.get(name, ()):
            differences.append(f"{name} {was}, not {value}")
            is_auto = name == "max_turns" and was == played.get("max_tool_calls")
            flags.append(f"--{name.replace('_', '-')} {'auto' if is_auto else was}")
    if flags:
        problem = f"the episode was played with {' and '.join(differences)}"
        raise invalid_field("settings", f"{problem}; to grade it so, add {' '.join(flags)}")


def _calls_by_turn(row: dict[str, Any]) -> list[int]:
    if row.get("turns") is not None:
        return [len(calls) for calls in row["turns"]]
    # The service checks the form of messages.
    messages = row["messages"] if isinstance(row.get("messages"), list) else ()
    responses = (m for m in messages if isinstance(m, dict) and m.get("role") == "assistant")
    return [len(c) if isinstance(c := m.get("tool_calls"), list) else 0 for m in responses]


def _proposal(row: dict[str, Any], family: str) -> task_pb2.Proposal:
    model = FAMILY_MODELS[family].proposal
    within = ("proposal",) if "proposal" in row else ()
    given = row["proposal"] if within else row
    if not isinstance(given, dict):
        raise invalid_field("proposal", f"must be an object, not {quoted(given)}")
    fields = {name: given[name] for name in _FIELDS[family] if name in given}
    if not fields:
        names = ", ".join(_FIELDS[family])
        raise invalid_field("", f"has no answer; give turns, messages, or this task's {names}")
    # Most rows repeat a proposal, and the grading benchmark is a sixth slower without this cache.
    # `repr` tells 1 from true and from "1".
    key = repr(fields)
    if (proposal := _PROPOSAL_CACHE.get(key)) is None:
        proposal = encode_proposal(validate(model, fields, *within))
        if len(key) <= _MAX_CACHE_KEY_LENGTH:
            _PROPOSAL_CACHE[key] = proposal
    return proposal


def _add_turns(submission: Submission, turns: object) -> None:
    shape = 'write each turn as a list of calls like {"tool": ..., "arguments": {...}}'
    if not isinstance(turns, list):
        raise invalid_field("turns", f"must be a list, not {quoted(turns)}; {shape}")
    submission.transcript.SetInParent()
    for number, calls in enumerate(turns):
        if not isinstance(calls, list):
            raise invalid_field(f"turns[{number}]", f"must be a list, not {quoted(calls)}; {shape}")
        turn = submission.transcript.turns.add()
        for place, call in enumerate(calls):
            if not isinstance(call, dict) or not isinstance(call.get("tool"), str):
                raise invalid_field(f"turns[{number}][{place}]", f"names no tool; {shape}")
            if "ok" in call and "arguments" not in call:
                problem = (
                    "is a tool's reply, as `--replay` writes them; grade the file of the calls"
                )
                raise invalid_field(f"turns[{number}][{place}]", problem)
            # Read as a call with no arguments, it would be refused and earn 0 with no word of why.
            if call.get("arguments") is None and (other := call.keys() - _KEYS_OF_A_CALL):
                problem = f'has {quoted(min(other))} and no "arguments"; {shape}'
                raise invalid_field(f"turns[{number}][{place}]", problem)
            turn.calls.append(recorded_call(call["tool"], call.get("arguments")))
