"""Implements `slotproof verify`, which checks certificates and rewards with no solver."""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.registry import Task
from slotproof._files.json_records import Record, read_records
from slotproof._files.output import InputPath
from slotproof._files.spool import spooled
from slotproof._files.tasks import TaskEntry, read_entries, unpacked
from slotproof._files.text import display_name, file_error, open_text
from slotproof._models.results import Finding
from slotproof._text import counted, quoted
from slotproof._verification import verify
from slotproof._wire.tasks import digest_of, encode_task
from slotproof_cli.flags.common import add_json_flag
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.output.terminal import progress, say

_LINE_VERSION = 1
_WRITTEN_BY = {"solution": "solve --certificate --json", "grade": "grade --json"}
# A line without any of these is of some other kind, and not a claim that fails.
_MARKS = {"solution": {"status", "certificate", "error"}, "grade": {"reward", "error"}}
# Transcripts and tasks can be long, so only these fields of a grade are kept.
_GRADE_FIELDS = ("task_digest", "reward", "proposal", "settings", "end_reason", "ranges")


class _Claim(NamedTuple):
    """A solution or a grade, and where it stands."""

    kind: str
    path: str
    line: int
    task_id: str | None
    fields: dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tasks_argument(parser, optional=False)
    parser.add_argument(
        "solutions",
        type=InputPath,
        metavar="SOLUTIONS",
        nargs="?",
        help="what `solve --certificate --json` printed (default: TASKS is what "
        "`exam results --certificate --json` printed, and holds solutions and grades too)",
    )
    parser.add_argument(
        "--grades",
        type=InputPath,
        metavar="FILE",
        help="also confirm the rewards in these grades or episodes, which are JSON",
    )
    add_json_flag(parser, "a line of JSON for each solution and grade")


def run(options: argparse.Namespace) -> int:
    if [options.tasks, options.solutions, options.grades].count("-") > 1:
        raise invalid_field("", "only one file can be standard input; name the others")
    claims: defaultdict[str | None, list[_Claim]] = defaultdict(list)

    def keep(record: Record, path: str, kind: str) -> None:
        for claim in _claims_in(record, path, kind):
            claims[claim.task_id].append(claim)

    def tasks() -> Iterator[tuple[Task, int]]:
        for entry in read_entries(options.tasks):
            if options.solutions is None:
                _require_solution(entry, options.tasks)
                keep(entry.record, options.tasks, "solution")
            yield entry.task, entry.record.line

    tally: Counter[tuple[str, str]] = Counter()
    with spooled(tasks()) as listed:
        for path, kind in ((options.solutions, "solution"), (options.grades, "grade")):
            for record in _records(path, kind) if path else ():
                keep(record, path, kind)
        with progress("Verifying", len(listed), prints=True) as advance:
            seen: set[str] = set()
            for task, line in listed:
                if (digest := digest_of(encode_task(task))) not in seen:
                    seen.add(digest)
                    own = _take(claims[task.task_id], digest)
                    for claim, finding in _findings(task, own, options.tasks, line):
                        tally[claim.kind, finding.result] += 1
                        _print(claim, finding, as_json=options.json)
                advance()
    for claim, finding in _strays(claims):
        tally[claim.kind, finding.result] += 1
        _print(claim, finding, as_json=options.json)
    if not options.json:
        _print_totals(tally)
    return int(any(result == "fails" for _, result in tally))


def _require_solution(entry: TaskEntry, path: str) -> None:
    if "solution" not in entry.record.value:
        advice = "give SOLUTIONS, which `slotproof solve TASKS --certificate --json` prints"
        raise file_error(path, f'has no "solution"; {advice}', entry.record.line)


def _records(path: str, kind: str) -> Iterator[Record]:
    record = None
    with open_text(path) as file:
        for record in read_records(file):
            if record.problem:
                advice = f"`slotproof {_WRITTEN_BY[kind]}` prints {kind}s"
                raise file_error(path, f"{record.problem}. {advice}", record.line)
            yield record
    if record is None:
        raise file_error(path, f"holds no {kind}; `slotproof {_WRITTEN_BY[kind]}` prints some")


def _claims_in(record: Record, path: str, kind: str) -> Iterator[_Claim]:
    """A line of an exam's results is a grade that holds its solution."""
    line = record.value
    if kind == "solution" and isinstance(line, dict) and "solution" in line:
        yield _claim(unpacked(line["solution"]), "solution", path, record.line)
        if "reward" in line:
            yield _claim(line, "grade", path, record.line)
    else:
        yield _claim(line, kind, path, record.line)


def _claim(fields: object, kind: str, path: str, line: int) -> _Claim:
    if not (isinstance(fields, dict) and "task_id" in fields and fields.keys() & _MARKS[kind]):
        raise file_error(
            path, f"is not a {kind}; `slotproof {_WRITTEN_BY[kind]}` prints them", line
        )
    if (version := fields.get("version", _LINE_VERSION)) != _LINE_VERSION:
        advice = "upgrade it" if type(version) is int else "write it as a whole number"
        problem = f"this Slotproof reads format {_LINE_VERSION}, not {quoted(version)}"
        raise file_error(path, f"version: {problem}; {advice}", line)
    if not isinstance(task_id := fields["task_id"], str | None):
        raise file_error(path, f"task_id: must be text in quotes, not {quoted(task_id)}", line)
    if kind == "grade":
        fields = {name: fields[name] for name in _GRADE_FIELDS if name in fields}
    return _Claim(kind, path, line, task_id, fields)


def _take(claims: list[_Claim], digest: str) -> list[_Claim]:
    """Removes and returns those of this task. Different tasks of one file may share an id."""
    own = [claim for claim in claims if claim.fields.get("task_digest", digest) == digest]
    claims[:] = [claim for claim in claims if claim.fields.get("task_digest", digest) != digest]
    return own


def _findings(
    task: Task, claims: list[_Claim], path: str, line: int
) -> Iterator[tuple[_Claim, Finding]]:
    """`path` and `line` are the task's. The grades are judged by its first solution."""
    solutions = [claim for claim in claims if claim.kind == "solution"]
    grades = [claim for claim in claims if claim.kind == "grade"]
    for solution in solutions or [_Claim("solution", path, line, task.task_id, {})]:
        try:
            found = verify(task, solution.fields, (grade.fields for grade in grades))
        except SlotproofError as error:
            raise file_error(path, error.message, line) from None
        missing = Finding(result="fails", reason="no line of the solutions is for this task")
        yield solution, found.solution if solutions else missing
        yield from zip(grades, found.grades, strict=True)
        grades = []


def _strays(claims: dict[str | None, list[_Claim]]) -> Iterator[tuple[_Claim, Finding]]:
    for claim in (claim for each in claims.values() for claim in each):
        if claim.kind == "grade" and "reward" not in claim.fields:
            yield claim, Finding(result="unchecked", reason="the row was bad, and has no reward")
        else:
            yield claim, Finding(result="fails", reason="no task has its task_id and task_digest")


def _print(claim: _Claim, finding: Finding, *, as_json: bool) -> None:
    name = display_name(claim.path)
    if as_json:
        place = {"kind": claim.kind, "task_id": claim.task_id, "file": name, "line": claim.line}
        print(json.dumps({"version": _LINE_VERSION, **place, **finding.model_dump()}))
    else:
        verb = {"holds": "holds", "fails": "FAILS", "unchecked": "is not checked"}[finding.result]
        subject = f"the {claim.kind} of {quoted(claim.task_id, 200)}"
        say(f"{name}, line {claim.line}: {subject} {verb}: {finding.reason}")


def _print_totals(tally: Counter[tuple[str, str]]) -> None:
    for kind in _WRITTEN_BY:
        held, failed, others = (tally[kind, each] for each in ("holds", "fails", "unchecked"))
        if total := held + failed + others:
            say(f"{counted(total, kind)}: {held:,} held, {failed:,} failed, {others:,} unchecked.")
