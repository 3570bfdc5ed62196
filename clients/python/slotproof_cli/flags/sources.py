"""Defines the argument that names a task file."""

import argparse

from slotproof._files.output import InputPath


def add_tasks_argument(parser: argparse.ArgumentParser, *, optional: bool) -> None:
    purpose = "a JSON or JSON Lines file of tasks, or - for standard input"
    parser.add_argument(
        "tasks",
        type=InputPath,
        metavar="TASKS",
        nargs="?" if optional else None,
        help=f"{purpose} (default: generate)" if optional else purpose,
    )
