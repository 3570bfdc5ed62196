"""Implements `slotproof exam`, which opens episodes on secret tasks and collects their results."""

import argparse
import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from grpc import StatusCode

from slotproof._client.blocking import Client
from slotproof._client.exams import DEFAULT_COUNT, exam_id_of
from slotproof._errors import SlotproofError, invalid_field
from slotproof._files.output import InputPath
from slotproof._models.exams import Exam, OpenedExam
from slotproof._models.times import format_instant
from slotproof._text import counted
from slotproof._transport.addresses import ENV_VARIABLE
from slotproof_cli.flags.common import add_json_flag, add_service_flags
from slotproof_cli.flags.settings import add_episode_flags, add_generator_flags, read_settings
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.output.grades import GradeOutput, add_output_flags, writes_json
from slotproof_cli.output.terminal import note, say, table
from slotproof_eval.runs.exams import ExamResults

_LINE_VERSION = 1
_STALE_AFTER = timedelta(hours=1)
_HEADING = ("exam", "label", "opened", "episodes", "open", "notes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(metavar="STEP", required=True)

    def add_step(name: str, purpose: str) -> argparse.ArgumentParser:
        return steps.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    opening = add_step(
        "open",
        "draw secret tasks, and print a token or a URL for each that is good for one attempt",
    )
    add_tasks_argument(opening, optional=True)
    _add_entrant_flags(opening)
    opening.add_argument(
        "--shift-to",
        metavar="now|TIME",
        help="set generated workspaces at this time, for agents that read the real clock",
    )
    add_generator_flags(
        opening, split="eval", count=str(DEFAULT_COUNT), seed_help=argparse.SUPPRESS
    )
    add_episode_flags(opening)

    again = add_step("reopen", "open an exam's tasks, with its settings, for another entrant")
    _add_exam_argument(again)
    _add_entrant_flags(again)
    again.add_argument(
        "--allow-disclosed",
        action="store_true",
        help="go on even though `exam results --certificate` has given these tasks away",
    )

    listing = add_step("list", "list the exams in the service's store, oldest first")
    add_json_flag(listing, "a line of JSON for each exam")

    results = add_step("results", "grade an exam, with an open episode as abandoned")
    _add_exam_argument(results)
    results.add_argument(
        "--close", action="store_true", help="end the episodes that still run, for good"
    )
    results.add_argument(
        "--certificate",
        action="store_true",
        help="add each task and its certified solution to the JSON, for `slotproof verify`; this "
        "gives the tasks away",
    )
    add_output_flags(results)
    for each, step in ((opening, _open), (again, _reopen), (listing, _list), (results, _results)):
        add_service_flags(each)
        each.set_defaults(step=step)


def _add_exam_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "exam",
        type=InputPath,
        metavar="EXAM",
        help="the exam's id, or a file of what `exam open --json` printed",
    )


def _add_entrant_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label", help="name the entrant, in `exam list` and in the results")
    add_json_flag(parser, "a line of JSON for each episode")


def run(options: argparse.Namespace) -> int:
    if not options.env:
        raise SlotproofError(
            StatusCode.FAILED_PRECONDITION,
            "an exam needs running services; run `slotproof serve`, and give this command "
            f"--env ADDRESS (or {ENV_VARIABLE})",
        )
    with Client(env=options.env) as client:
        return int(options.step(options, client))


def _open(options: argparse.Namespace, client: Client) -> int:
    settings = read_settings(options)
    exam = client.open_exam(
        settings.generator if options.tasks is None else options.tasks,
        count=settings.count,
        start=settings.start,
        settings=settings.episode,
        label=options.label,
        shift_to=options.shift_to,
    )
    if options.tasks:
        note("These tasks are only as secret as their file.")
    _print_seats(exam, options.json)
    return 0


def _reopen(options: argparse.Namespace, client: Client) -> int:
    allowed = options.allow_disclosed
    exam = client.reopen_exam(options.exam, label=options.label, allow_disclosed=allowed)
    note("These tasks are only as secret as earlier entrants, results and reports have kept them.")
    _print_seats(exam, options.json)
    return 0


def _print_seats(exam: OpenedExam, as_json: bool) -> None:
    for seat in exam.seats:
        line = {"version": _LINE_VERSION, "exam_id": exam.exam_id, **seat.model_dump()}
        say(json.dumps(line) if as_json else seat.url or seat.token)
    note(f"Opened {exam.exam_id} with {counted(len(exam.seats), 'episode')}.")
    first = exam.seats[0]
    handed = "each MCP URL" if first.url else f"each token and the address {first.address}"
    note(f"Give the agent {handed}, but not the operator's token.")
    if exam.shifted_to:
        note(f"Its worlds are set at {format_instant(exam.shifted_to)}.")
        if datetime.now(UTC) - exam.shifted_to > _STALE_AFTER:
            note('That time has passed, so an agent on the real clock may misread "tomorrow".')
    note(f"Afterwards, run: slotproof exam results {exam.exam_id}")


def _list(options: argparse.Namespace, client: Client) -> int:
    exams = client.list_exams()
    if options.json:
        for exam in exams:
            say(json.dumps({"version": _LINE_VERSION, **exam.model_dump(mode="json")}))
    elif exams:
        table([_HEADING, *map(_row, exams)], "<<<>><")
    else:
        note("The store holds no exam.")
    return 0


def _row(exam: Exam) -> tuple[str, ...]:
    notes = (
        exam.first_exam_id and f"tasks of {exam.first_exam_id}",
        exam.shifted_to and f"set at {format_instant(exam.shifted_to)}",
        exam.disclosed and "disclosed",
        exam.partial and "partly opened",
    )
    return (
        exam.exam_id,
        exam.label or "-",
        format_instant(exam.opened_at),
        f"{exam.episodes:,}",
        f"{exam.open_episodes:,}",
        ", ".join(each for each in notes if each),
    )


def _results(options: argparse.Namespace, client: Client) -> int:
    if options.certificate and not writes_json(options):
        raise invalid_field("--certificate", "is written only as JSON; add --json or -o FILE.jsonl")
    results = ExamResults(client, exam_id_of(options.exam))
    with ExitStack() as stack:
        output = GradeOutput(options, stack)
        for record in results.records(
            close=options.close, certificate=options.certificate, replay=options.replay
        ):
            output.add(record)
        summary = output.finish(results.notes())
    return 1 if summary["failed"] else 0
