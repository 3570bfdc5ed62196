"""Implements `slotproof audit`, which measures how well tasks tell skill from cheap tricks."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack

from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._files.output import InputPath, OutputPath, whole_file
from slotproof._models.episodes import MAX_BUDGET
from slotproof_cli.audit.gates import Gate
from slotproof_cli.audit.page import render_page
from slotproof_cli.audit.text import print_audits
from slotproof_cli.flags.common import add_json_flag, add_service_flags, services, whole_number
from slotproof_cli.flags.settings import add_generator_flags, read_settings
from slotproof_cli.output.terminal import note, progress
from slotproof_eval.audit.call import audit
from slotproof_eval.audit.figures import SetReport, figures_of, json_of
from slotproof_eval.audit.sets import TaskSet, file_set, preset_sets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "To set several side by side, name several files, or presets with commas between them, "
        "as in --difficulty easy,medium,hard,expert."
    )
    parser.add_argument(
        "tasks",
        type=InputPath,
        metavar="TASKS",
        nargs="*",
        help="a JSON or JSON Lines file of tasks, or - for standard input (default: generate)",
    )
    parser.add_argument(
        "--html", type=OutputPath, metavar="FILE", help="also write the report as one web page"
    )
    parser.add_argument(
        "--fail-if",
        action="append",
        default=[],
        metavar="CONDITION",
        help="exit with 1 if a figure of the JSON meets this, as in 'policies.random_valid>0.7' "
        "or 'flags.*>0'; may be repeated",
    )
    parser.add_argument(
        "--score-check-budget",
        type=whole_number(0, MAX_BUDGET),
        metavar="N",
        help="the checks that policies may spend (default: as stored with each task)",
    )
    add_json_flag(parser, "one JSON object, or a line for each set if there are several")
    add_generator_flags(parser, split="train", count="512 for train, 128 for eval")
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    settings = read_settings(options)
    gates = [Gate.parse(condition) for condition in options.fail_if]
    with ExitStack() as stack:
        page = None
        if options.html in ("", "-"):
            raise invalid_field("--html", "must name a file, such as audit.html")
        if options.html is not None:
            page = stack.enter_context(whole_file(options.html))
        files = options.tasks
        sets = [stack.enter_context(file_set(path, settings, files)) for path in files]
        audits = _audit_all(options, sets or list(preset_sets(settings)), gates)
        if page:
            page.write(render_page(audits))

    if options.json:
        for audited in audits:
            print(json.dumps(json_of(audited)))
    else:
        print_audits(audits)
    sys.stdout.flush()
    if page:
        note(f"Wrote the report to {options.html}")
    failures = [
        f"slotproof: {audited.name}: {failure}"
        for audited in audits
        for gate in gates
        for failure in gate.failures(figures_of(audited.report))
    ]
    for failure in failures:
        note(failure)
    return 1 if failures else 0


def _audit_all(
    options: argparse.Namespace, sets: Sequence[TaskSet], gates: Sequence[Gate]
) -> list[SetReport]:
    with services(options, with_env=False) as endpoints, Client(**endpoints._asdict()) as client:
        # A misspelt preset or gate is refused before the first set, not after the last.
        for each in sets:
            schema = figures_of(audit(client, each.schema_requests))
            for gate in gates:
                gate.check_path(schema, each.name)
        with progress("Auditing", sum(each.size for each in sets)) as advance:
            return [
                SetReport(each.name, each.description, audit(client, each.requests, advance))
                for each in sets
            ]
