"""Implements `slotproof exam`, which opens episodes on secret tasks and collects their results."""

import argparse
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack
from textwrap import shorten

from grpc import StatusCode

from slotproof._client.blocking import Client, env_connection
from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.defaults import for_any_front
from slotproof._files.json_records import read_records
from slotproof._files.output import InputPath
from slotproof._files.tasks import read_entries, without_repeats
from slotproof._files.text import file_error, open_text
from slotproof._models.episodes import MAX_EXAM_TASKS
from slotproof._text import counted
from slotproof._transport.addresses import ENV_VARIABLE, mcp_url
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import decode_solution, decode_task, encode_generator, encode_task
from slotproof.v1.episode_service_pb2 import CreateExamRequest, GradeExamRequest
from slotproof_cli.flags.common import add_json_flag, add_service_flags
from slotproof_cli.flags.settings import add_episode_flags, add_generator_flags, read_settings
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.output.grades import GradeOutput, add_output_flags, writes_json
from slotproof_cli.output.terminal import note, say
from slotproof_eval.agents.registry import Labels
from slotproof_eval.runs.grades import GradeRecords

_DEFAULT_COUNT = 20
_LINE_VERSION = 1
_MAX_LISTED_CHARACTERS = 1_000
_EVERY_INTERFACE = ("0.0.0.0", "[::]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(metavar="STEP", required=True)
    purpose = "draw secret tasks, and print a token or a URL for each that is good for one attempt"
    opening = steps.add_parser("open", help=purpose, description=purpose, allow_abbrev=False)
    add_tasks_argument(opening, optional=True)
    add_json_flag(opening, "a line of JSON for each episode")
    add_generator_flags(
        opening, split="eval", count=str(_DEFAULT_COUNT), seed_help=argparse.SUPPRESS
    )
    add_episode_flags(opening)
    add_service_flags(opening)
    opening.set_defaults(step=_open)

    purpose = "grade an exam, with an abandoned episode as 0"
    results = steps.add_parser("results", help=purpose, description=purpose, allow_abbrev=False)
    results.add_argument(
        "exam",
        type=InputPath,
        metavar="EXAM",
        help="the exam's id, or a file of what `exam open --json` printed",
    )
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
    add_service_flags(results)
    results.set_defaults(step=_results)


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
    request = _exam_request(options)
    request.request_id = secrets.token_hex(16)
    env = env_connection(client)
    exam = env.call(env.stub.CreateExam, request)
    base_url = _base_url(exam.http_address, options.env)
    for token in exam.episode_tokens:
        line = {"version": _LINE_VERSION, "exam_id": exam.exam_id, "token": token}
        line["address"] = options.env
        if base_url:
            line["url"] = mcp_url(base_url, token)
        say(json.dumps(line) if options.json else str(line.get("url", token)))
    note(f"Opened {exam.exam_id} with {counted(len(exam.episode_tokens), 'episode')}.")
    handed = "each MCP URL" if base_url else f"each token and the address {options.env}"
    note(f"Give the agent {handed}, but not the operator's token.")
    if options.tasks:
        note("These tasks are only as secret as their file.")
    note(f"Afterwards, run: slotproof exam results {exam.exam_id}")
    return 0


def _base_url(http_address: str, env: str) -> str | None:
    if not http_address:
        return None
    scheme, _, address = http_address.rpartition("://")
    host, _, port = address.rpartition(":")
    if host in _EVERY_INTERFACE:
        first = env.rpartition("/")[2].partition(",")[0]
        host = "localhost" if env.startswith("unix:") else first.rpartition(":")[0]
    return f"{scheme or 'http'}://{host}:{port}"


def _exam_request(options: argparse.Namespace) -> CreateExamRequest:
    settings = read_settings(options)
    if (settings.count or 0) > MAX_EXAM_TASKS:
        raise invalid_field("-n", f"an exam has at most {MAX_EXAM_TASKS:,} tasks; open several")
    if options.tasks is None:
        generator = encode_generator(settings.generator)
        if "seed" not in settings.generator.model_fields_set:
            generator.ClearField("seed")
        return CreateExamRequest(
            generator=generator,
            count=settings.count or _DEFAULT_COUNT,
            settings=encode_settings(settings.episode),
        )
    request = CreateExamRequest()
    entries = without_repeats(read_entries(options.tasks), options.tasks)
    for place, (task, stored, _) in enumerate(entries, -settings.start):
        if 0 <= place < (settings.count or MAX_EXAM_TASKS + 1):
            # Only the server knows whether the exam has URLs.
            chosen = for_any_front(settings.episode, task, stored)
            request.tasks.add(task=encode_task(task), settings=encode_settings(chosen))
    return request


def _results(options: argparse.Namespace, client: Client) -> int:
    if options.certificate and not writes_json(options):
        raise invalid_field("--certificate", "is written only as JSON; add --json or -o FILE.jsonl")
    request = GradeExamRequest(
        exam_id=_exam_id(options.exam),
        close=options.close,
        include_turns=options.replay,
        include_certificates=options.certificate,
    )
    records, still_open = GradeRecords(with_replies=options.replay), 0
    failed: list[str] = []
    unplayed = 0
    with ExitStack() as stack:
        output = GradeOutput(options, stack)
        env = env_connection(client)
        for response in env.stream(env.stub.GradeExam, request):
            grade = response.grade
            still_open += grade.still_open
            if grade.episode.end_reason == "service_failure":
                failed.append(grade.episode.task_id)
            elif response.had_outage and not grade.episode.metrics["turns_used"]:
                unplayed += 1
            stamps = {"episode_id": grade.episode.episode_id, "still_open": grade.still_open}
            if options.certificate:
                stamps["task"] = decode_task(response.task).model_dump(mode="json")
                stamps["solution"] = decode_solution(response.solution).model_dump(mode="json")
            labels: Labels = {"kind": grade.kind, "level": grade.level, "pair_id": grade.pair_id}
            output.labels[grade.episode.task_id] = {k: v for k, v in labels.items() if v}
            output.add(records.of(grade) | stamps)
        summary = output.finish(_remarks(still_open, failed, unplayed))
    return 1 if summary["failed"] else 0


def _remarks(still_open: int, failed: list[str], unplayed: int) -> Iterator[str]:
    if still_open:
        episodes = counted(still_open, "episode")
        yield f"{episodes} still open, counted as abandoned; --close ends them."
    if failed:
        yield (
            f"{counted(len(failed), 'episode')} in play during an outage of the service, with no "
            f"reward: {shorten(', '.join(failed), _MAX_LISTED_CHARACTERS)}"
        )
    if unplayed:
        yield (
            f"The service had an outage during this exam. {counted(unplayed, 'episode')} with no "
            "turn, and not in play at the time, counted as 0."
        )


def _exam_id(given: str) -> str:
    if given != "-" and not os.path.exists(given):
        return given.strip().encode(errors="replace").decode()
    with open_text(given) as file:
        ids = {
            r.value.get("exam_id") if isinstance(r.value, dict) else None
            for r in read_records(file)
        }
    if len(ids) != 1 or not isinstance(exam_id := ids.pop(), str):
        raise file_error(given, "is not what one `exam open --json` printed; give the exam's id")
    return exam_id
