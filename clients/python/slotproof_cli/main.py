"""Picks the command, and turns its failure into a message and an exit status."""

import argparse
import atexit
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from slotproof import __version__
from slotproof_common.processes import gc_frozen_imports

# Each is a module here with `add_arguments(parser)` and `run(options) -> int`. Only the chosen one
# is imported.
_COMMANDS = {
    "eval": "play episodes with an agent and print its metrics",
    "solve": "prove the optimum or the infeasibility of each task in a file",
    "verify": "check the certificates of solutions, and the rewards of grades, with no solver",
    "generate": "write tasks with their proved answers",
    "grade": "grade a file of answers or transcripts",
    "exam": "open live episodes on secret tasks, and collect their results",
    "compare": "compare two runs, grade files or exams, task by task",
    "report": "write runs as one HTML page, with a leaderboard and every episode",
    "episodes": "show one episode, or list or export the finished ones in a store",
    "audit": "measure how well a set of tasks tells skill from cheap tricks",
    "show": "look at tasks in the terminal",
    "find": "prove the best time to meet, from people's calendar files",
    "mcp": "serve one episode to an MCP agent on standard input and output",
    "serve": "run the services",
    "health": "exit with 0 if a service takes calls, as a container's health check",
}
_BAD_INPUT_CODES = (
    *("INVALID_ARGUMENT", "FAILED_PRECONDITION", "NOT_FOUND"),
    *("UNAUTHENTICATED", "PERMISSION_DENIED"),
)
_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130
_EXIT_SECONDS = 3


def main() -> NoReturn:
    # gRPC's own log lines repeat our messages in a form that is no use to a person.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with _interrupts_unwrapped():
            status = _run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("slotproof: interrupted", file=sys.stderr)
        status = _INTERRUPTED
    except OSError as error:
        # Python flushes standard output again as it exits, which would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
        if not isinstance(error, BrokenPipeError):
            print(f"slotproof: {error}", file=sys.stderr)
            status = _FAILED
    if status:
        # Python joins threads before its exit handlers run, and a hung agent's would never end.
        timer = threading.Timer(_EXIT_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()
        atexit.register(timer.cancel)
    sys.exit(status)


@contextmanager
def _interrupts_unwrapped() -> Iterator[None]:
    """pydantic turns an interrupt that lands in one of our serialisers into an error of its own."""
    try:
        yield
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt) or "KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise


def _run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="slotproof", description="Calendar tasks for agents, with rewards proved by CP-SAT."
    )
    parser.add_argument("--version", action="version", version=f"slotproof {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in _COMMANDS.items():
        # An abbreviation that works today would break when a later flag shares it.
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=sentence, allow_abbrev=False)
        if arguments and arguments[0] == name:
            with gc_frozen_imports():
                module = import_module(f"slotproof_cli.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(arguments or ["--help"])

    from slotproof._errors import SlotproofError
    from slotproof._files.output import refuse_overwriting

    try:
        refuse_overwriting(vars(options).values())
        return int(options.run(options))
    except SlotproofError as error:
        for line in error.message.split("\n"):
            print(f"slotproof: {line}", file=sys.stderr)
        return _BAD_INPUT if error.code.name in _BAD_INPUT_CODES else _FAILED
