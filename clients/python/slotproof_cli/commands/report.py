"""Implements `slotproof report`, which writes runs as one HTML page."""

import argparse
import os
from contextlib import ExitStack

from slotproof._files.output import InputPath, OutputPath, refuse_overwriting, whole_file
from slotproof._text import counted
from slotproof_cli.flags.common import add_service_flags, add_time_limit_flag, amount
from slotproof_cli.flags.runs import (
    RUN_HELP,
    add_calendar_flag,
    add_tasks_flag,
    calendar_client,
    read_runs,
)
from slotproof_cli.output.terminal import note, progress
from slotproof_eval.report.page import MAX_MEGABYTES, write_report
from slotproof_eval.runs.directory import run_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=InputPath, metavar="RUN", help=RUN_HELP)
    parser.add_argument(
        "--html", required=True, type=OutputPath, metavar="FILE", help="the page to write"
    )
    add_tasks_flag(parser)
    parser.add_argument(
        "--max-megabytes",
        type=amount("megabytes", 400),
        default=MAX_MEGABYTES,
        metavar="SIZE",
        help=f"the room for compressed transcripts and calendars (default: {MAX_MEGABYTES})",
    )
    add_calendar_flag(parser)
    add_time_limit_flag(parser)
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    folders = (each if os.path.isdir(each) else os.path.dirname(each) for each in options.runs)
    within = (path for folder in folders for path in run_files(folder) if os.path.exists(path))
    refuse_overwriting([*map(InputPath, within), options.html])
    runs = read_runs(options.runs, options)
    with ExitStack() as stack:
        file = stack.enter_context(whole_file(options.html))
        client = calendar_client(runs, options, stack)
        total = sum(len(each.episodes) for each in runs)
        written = write_report(
            runs,
            file,
            client,
            max_megabytes=options.max_megabytes,
            time_limit=options.time_limit,
            advance=stack.enter_context(progress("Drawing", total)),
        )
    note(f"Wrote {counted(written.episodes, 'episode')} to {options.html}.")
    if written.left_out:
        note(
            f"It leaves out {counted(written.left_out, 'transcript')} past "
            f"{options.max_megabytes:g} MB, and lists which. Raise --max-megabytes to keep more."
        )
    for remark in written.remarks:
        note(remark)
    return 0
