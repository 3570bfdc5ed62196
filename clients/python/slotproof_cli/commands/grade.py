"""Implements `slotproof grade`, which grades a file of answers or transcripts."""

import argparse
from contextlib import ExitStack

from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._files.output import InputPath
from slotproof._files.text import display_name
from slotproof_cli.flags.common import add_service_flags, add_time_limit_flag, services
from slotproof_cli.flags.settings import add_all_settings_flag, add_episode_flags, read_settings
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.output.grades import GradeOutput, add_output_flags
from slotproof_cli.output.terminal import progress
from slotproof_eval.operations.grading import prepared_grading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tasks_argument(parser, optional=False)
    parser.add_argument(
        "submissions",
        type=InputPath,
        metavar="SUBMISSIONS",
        help="answers or transcripts as JSON, answers as CSV, or - for standard input",
    )
    add_time_limit_flag(parser)
    add_output_flags(parser)
    parser.add_argument(
        "--explain",
        action="store_true",
        help="say why a schedule misses the optimum, as is always done for a transcript (slower)",
    )
    add_all_settings_flag(parser)
    add_episode_flags(parser)
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    if options.tasks == options.submissions == "-":
        raise invalid_field("SUBMISSIONS", "standard input already gives the tasks; name a file")
    settings = read_settings(options).episode
    with ExitStack() as stack:
        grading = stack.enter_context(
            prepared_grading(options.tasks, options.submissions, settings, options.time_limit)
        )
        output = GradeOutput(options, stack)
        endpoints = stack.enter_context(services(options, with_env=True, with_oracle=False))
        client = stack.enter_context(Client(**endpoints._asdict()))
        source = display_name(options.submissions)
        records = grading.records(client, replay=options.replay, explain=options.explain)
        with progress("Grading", None, prints=output.prints_grades) as advance:
            for record in records:
                output.add(record, source)
                advance()
        output.finish()
    return 1 if output.tally.bad_rows else 0
