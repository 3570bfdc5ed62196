"""Implements `slotproof grade`, which grades a file of answers or transcripts."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._families.defaults import with_defaults
from slotproof._files.output import InputPath
from slotproof._files.spool import spooled
from slotproof._files.tasks import read_entries, without_repeats
from slotproof._files.text import display_name, open_text
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import encode_task
from slotproof.v1.grade_pb2 import TaskToGrade
from slotproof_cli.flags.common import add_service_flags, add_time_limit_flag, services
from slotproof_cli.flags.settings import add_all_settings_flag, add_episode_flags, read_settings
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.output.grades import GradeOutput, add_output_flags
from slotproof_cli.output.terminal import progress
from slotproof_eval.agents.registry import Labels, extras_of
from slotproof_eval.runs.directory import are_run_files
from slotproof_eval.runs.grades import grade_rows, mark_interrupted
from slotproof_eval.submissions import read_submissions

# The settings that can change what a given transcript earns.
_REWARD_SETTINGS = ("reward_mode", "max_turns", "max_tool_calls")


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
    settings = read_settings(options)
    families: dict[str, str] = {}
    labels: dict[str, Labels] = {}
    assumed: dict[str, dict[str, Any]] = {}
    unset = {name for name in _REWARD_SETTINGS if getattr(settings.episode, name) is None}

    def to_grade() -> Iterator[TaskToGrade]:
        for task, stored, _ in without_repeats(read_entries(options.tasks), options.tasks):
            labels[task.task_id] = {"family": task.family, **extras_of(task.family).labels(task)}
            families[task.task_id] = task.family
            binding = settings.over(stored)
            assumed[task.task_id] = with_defaults(binding, task).model_dump(include=unset)
            yield TaskToGrade(
                task=encode_task(task),
                settings=encode_settings(binding),
                time_limit_seconds=options.time_limit,
            )

    with ExitStack() as stack:
        tasks = stack.enter_context(spooled(to_grade()))
        file = stack.enter_context(open_text(options.submissions))
        rows = read_submissions(file, options.submissions, families, assumed)
        output = GradeOutput(options, stack)
        output.labels = labels
        endpoints = stack.enter_context(services(options, with_env=True, with_oracle=False))
        client = stack.enter_context(Client(**endpoints._asdict()))
        source = display_name(options.submissions)
        records = grade_rows(
            client, tasks, families, rows, replay=options.replay, explain=options.explain
        )
        if are_run_files(options.tasks, options.submissions):
            records = mark_interrupted(records)
        with progress("Grading", None, prints=output.prints_grades) as advance:
            for record in records:
                output.add(record, source)
                advance()
        output.finish()
    return 1 if output.bad_rows else 0
