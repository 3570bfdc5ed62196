"""Defines the arguments that name stored results, and reads them."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext

from slotproof._client.blocking import Client
from slotproof._files.output import InputPath
from slotproof_cli.flags.common import services
from slotproof_eval.results.run import Run
from slotproof_eval.results.sources import load_runs

RUN_HELP = "the folder of `eval -o`, a file of grades or of an exam's results, or an exam's id"


def add_tasks_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tasks",
        type=InputPath,
        metavar="FILE",
        help="the tasks that a file of grades is for, since it holds none",
    )


def add_calendar_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-calendars",
        action="store_true",
        help="leave out the answer and the optimum, which take a replay and a solve",
    )


def calendar_client(
    runs: Sequence[Run], options: argparse.Namespace, stack: ExitStack
) -> Client | None:
    """Starts no service unless there is something to draw."""
    if options.no_calendars or not any(run.tasks for run in runs):
        return None
    endpoints = stack.enter_context(services(options, with_env=True))
    return stack.enter_context(Client(**endpoints._asdict()))


def read_runs(sources: Sequence[str], options: argparse.Namespace) -> list[Run]:
    with Client(env=options.env) if options.env else nullcontext() as client:
        return load_runs(sources, tasks=options.tasks, client=client)
