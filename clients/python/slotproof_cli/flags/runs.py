"""Defines the arguments that name stored results, and reads them."""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext

from slotproof._client.blocking import Client
from slotproof._files.output import InputPath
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


def read_runs(sources: Sequence[str], options: argparse.Namespace) -> list[Run]:
    with Client(env=options.env) if options.env else nullcontext() as client:
        return load_runs(sources, tasks=options.tasks, client=client)
