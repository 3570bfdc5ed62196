"""Writes the grades of `grade` and `exam results` as JSON Lines or CSV, with a summary."""

import argparse
import csv
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, redirect_stdout
from typing import IO, Any

import pydantic_core

from slotproof._files.output import OutputPath, whole_file
from slotproof._models.episodes import MISTAKE_METRICS
from slotproof._text import counted, printable
from slotproof_cli.output.summary import COMMON_METRICS, PLANTED_METRICS, print_summary
from slotproof_cli.output.terminal import note, say
from slotproof_eval.runs.grade_tally import GradeTally
from slotproof_eval.runs.records import Record, miss_in_words

_MAX_LISTED = 20
_CSV_METRICS = (
    *COMMON_METRICS,
    *("goals_met", "side_effects", "harmless_changes", "needless_questions"),
    *(*MISTAKE_METRICS, "recovered"),
)
_CSV_COLUMNS = (
    *("task_id", "line", "reward", "error", "violations", *_CSV_METRICS, "outcome", "end_reason"),
    *("ranges", "basis", "task_digest", "settings", "slotproof_version", "version"),
    *("missed_optimum", *PLANTED_METRICS, "departures"),
    *("family", "kind", "level", "pair_id", "phrasing", "chain_length", "label"),
)


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print a line of JSON for each grade")
    form.add_argument("--csv", action="store_true", help="print a row of CSV for each grade")
    parser.add_argument(
        "-o",
        dest="output",
        type=OutputPath,
        metavar="FILE",
        help="write the grades here: as CSV if the name ends in .csv, or else as JSON Lines",
    )
    parser.add_argument(
        "--summary", type=OutputPath, metavar="FILE", help="write the summary here, as JSON"
    )
    parser.add_argument("--replay", action="store_true", help="add each turn's calls and replies")


def writes_json(options: argparse.Namespace) -> bool:
    to_json_file = options.output and not options.output.lower().endswith(".csv")
    return bool(options.json or (to_json_file and not options.csv))


class GradeOutput:
    """Its files are opened before any work, and appear only if all of the work succeeds."""

    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self._files = files = stack.enter_context(ExitStack())
        to_file = options.output not in (None, "-")
        self.prints_grades = not to_file and bool(options.json or options.csv or options.output)
        self._write: Callable[[Record], object] = lambda _: None
        if to_file or self.prints_grades:
            file = files.enter_context(whole_file(options.output))
            self._write = _json_writer(file) if writes_json(options) else _csv_writer(file, to_file)
        self._summary_file = options.summary and files.enter_context(whole_file(options.summary))
        self.tally = GradeTally()

    def add(self, record: Record, source: str = "") -> None:
        self._write(record)
        self.tally.add(record)
        if "error" in record and self.tally.bad_rows <= _MAX_LISTED:
            note(f"slotproof: {source}, {record['error']}")
        if "departures" in record and self.tally.departed <= _MAX_LISTED:
            where = f"{source}, line {record['line']}"
            note(f"slotproof: {where}: {_departure_in_words(record['departures'][0])}")

    def finish(self, remarks: Iterable[str] = ()) -> dict[str, Any]:
        summary = self.tally.summary()
        if self._summary_file:
            self._summary_file.write(json.dumps(summary, indent=2) + "\n")
        # Before the summary, whose reader may leave early, as `head` does.
        self._files.close()
        with redirect_stdout(sys.stderr if self.prints_grades else sys.stdout):
            for line in (*self._remarks(summary), *remarks, ""):
                say(line)
            print_summary(summary)
        return summary

    def _remarks(self, summary: dict[str, Any]) -> Iterable[str]:
        tally = self.tally
        bases = ", ".join(f"{count:,} {basis}" for basis, count in tally.bases.items())
        graded = counted(summary["episodes"], "episode" if "live" in tally.bases else "submission")
        yield f"Graded {graded} on {counted(summary['tasks'], 'task')}" + (
            f" ({bases})." if bases else "."
        )
        is_shaped = any("shaped" in each.reward_modes for each in tally.by_task.values())
        least = "0, or in a workspace as harm" if is_shaped else "0"
        if zeroes := tally.bad_rows - tally.rows_for_no_task:
            yield f"{counted(zeroes, 'bad row')} for a known task, counted as {least}."
        if tally.rows_for_no_task:
            yield f"{counted(tally.rows_for_no_task, 'bad row')} for no known task, left out."
        if tally.bad_rows > _MAX_LISTED:
            yield f"Only the first {_MAX_LISTED} are shown; --json and -o give them all."
        if tally.departed:
            replays = counted(tally.departed, "replay")
            yield f"{replays} departed from the recorded replies; --json and -o say where."
        if missing := list(tally.unanswered):
            tasks = counted(len(missing), "task")
            yield f"{tasks} with no submission, counted as {least}: {_listed(missing)}"
        if tally.interrupted:
            tasks = counted(len(tally.interrupted), "task")
            yield f"{tasks} that the run did not finish, left out: {_listed(tally.interrupted)}"
            yield "Run the same eval again to finish it."
        if unproved := list(tally.unproved):
            slack = sum(extra / tally.by_task[i].rollouts for i, extra in tally.unproved.items())
            least = summary["mean"]["reward"]
            most = least + slack / summary["tasks"]
            yield f"{counted(len(unproved), 'task')} not proved in time: {_listed(unproved)}"
            yield (
                f"So the mean reward lies from {least:.3f} to {most:.3f}"
                ", and the table gives the worse end. Raise --time-limit to narrow it."
            )
        counts = {
            t.rollouts + t.failed for i, t in tally.by_task.items() if i not in tally.unanswered
        }
        if len(counts) > 1:
            yield f"Tasks have from {min(counts)} to {max(counts)} rollouts, and weigh the same."


def _departure_in_words(departure: Record) -> str:
    return printable("turn {turn}, call {call} ({tool}): {message}".format_map(departure))


def _listed(task_ids: list[str]) -> str:
    return ", ".join(task_ids[:_MAX_LISTED]) + (", ..." if task_ids[_MAX_LISTED:] else "")


def _json_writer(file: IO[str]) -> Callable[[Record], object]:
    return lambda record: file.write(pydantic_core.to_json(record).decode() + "\n")


def _csv_writer(file: IO[str], marked: bool) -> Callable[[Record], object]:
    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    file.write("\ufeff" if marked else "")
    writer = csv.writer(file)
    writer.writerow(_CSV_COLUMNS)

    def write(record: Record) -> None:
        cells = record | record.get("metrics", {}) | record.get("labels", {})
        if "settings" in record:
            cells["settings"] = json.dumps(record["settings"])
            cells["violations"] = " ".join(each["message"] for each in record["violations"])
        if "ranges" in record:
            cells["ranges"] = json.dumps(record["ranges"])
        if "missed_optimum" in record:
            cells["missed_optimum"] = " ".join(miss_in_words(record["missed_optimum"]))
        if "departures" in record:
            cells["departures"] = "; ".join(map(_departure_in_words, record["departures"]))
        writer.writerow([_as_text(cells.get(column)) for column in _CSV_COLUMNS])

    return write


def _as_text(value: object) -> object:
    """An apostrophe stops a spreadsheet from running a cell as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "'")) else text
