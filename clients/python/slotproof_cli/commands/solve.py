"""Implements `slotproof solve`, which proves each task's optimum or infeasibility."""

import argparse
import json
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice

from grpc import StatusCode

from slotproof._client import chunks, requests
from slotproof._client.blocking import Client, oracle_connection
from slotproof._errors import SlotproofError, decode_error, invalid_field
from slotproof._families.registry import Solution
from slotproof._files.spool import Spool, spooled
from slotproof._files.tasks import read_entries
from slotproof._models.results import SOLUTION_VERSION, SolveProgress
from slotproof._text import printable, quoted
from slotproof._wire.tasks import decode_solution
from slotproof.v1 import task_pb2
from slotproof.v1.oracle_service_pb2 import SolveTaskRequest
from slotproof_cli.flags.common import (
    add_json_flag,
    add_service_flags,
    add_time_limit_flag,
    services,
)
from slotproof_cli.flags.sources import add_tasks_argument
from slotproof_cli.output.terminal import note, progress, say
from slotproof_cli.viewer.registry import view_of

# A task's id, and the request to solve it.
_Job = tuple[str, SolveTaskRequest]
_Results = Generator[tuple[_Job, Solution | SlotproofError], None, None]

_ID_WIDTH = 20
_WATCHED_AT_ONCE = 64
_PER_TASK_CODES = (StatusCode.INVALID_ARGUMENT, StatusCode.INTERNAL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tasks_argument(parser, optional=False)
    add_time_limit_flag(parser)
    add_json_flag(parser, "a line of JSON for each task, in order")
    parser.add_argument(
        "--certificate",
        action="store_true",
        help="with --json, add each solution's certificate, which `slotproof verify` checks",
    )
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    if options.certificate and not options.json:
        raise invalid_field("--certificate", "is printed only as JSON; add --json")
    any_slow = False

    def encoded() -> Iterator[_Job]:
        nonlocal any_slow
        for entry in read_entries(options.tasks):
            any_slow |= view_of(entry.task.family).slow_to_solve
            request = requests.solve(
                entry.task, options.time_limit, certificate=options.certificate
            )
            yield entry.task.task_id, request

    failures = 0
    with (
        spooled(encoded()) as jobs,
        services(options, with_env=False) as endpoints,
        Client(**endpoints._asdict()) as client,
    ):
        if not options.json:
            say(f"{'task':{_ID_WIDTH}}  {'status':10}  {'score':8}  answer")
        solve = _watching if any_slow and sys.stderr.isatty() else _streaming
        with closing(solve(client, jobs)) as results:
            for (task_id, request), result in results:
                if isinstance(result, SlotproofError):
                    failures += 1
                    note(f"slotproof: task {quoted(task_id)}: {result}")
                    if options.json:
                        line = {"task_id": task_id, "error": result.message}
                        print(json.dumps({"version": SOLUTION_VERSION, **line}))
                elif options.json:
                    print(result.model_dump_json())
                else:
                    _print_solution(request.task, result)
    return 1 if failures else 0


def _print_solution(task: task_pb2.Task, solution: Solution) -> None:
    view = view_of(task.WhichOneof("family") or "")
    answer = "no valid answer, because:" if solution.conflict else view.answer(solution)
    figures = f"{solution.status:10}  {solution.best_score:.6f}"
    say(f"{solution.task_id:{_ID_WIDTH}}  {figures}  {answer or 'out of time'}")
    for line in (*(member.message for member in solution.conflict), *view.details(task, solution)):
        say(f"    {line}")


def _streaming(client: Client, jobs: Spool[_Job]) -> _Results:
    unanswered: deque[_Job] = deque()

    def send() -> Iterator[SolveTaskRequest]:
        for job in jobs:
            unanswered.append(job)
            yield job[1]

    oracle = oracle_connection(client)
    window = oracle.window()
    with progress("Solving", len(jobs), prints=True) as advance:
        for item in oracle.map_ordered(chunks.solve_chunks(send(), window), window):
            if item.HasField("error"):
                yield unanswered.popleft(), decode_error(item.error)
            else:
                yield unanswered.popleft(), decode_solution(item.response.solution)
            advance()


def _watching(client: Client, jobs: Spool[_Job]) -> _Results:
    """Solves several tasks at once, and shows the progress of the one whose result is next."""
    oracle = oracle_connection(client)
    # This lets the replicas connect, so that each gets some of the tasks.
    oracle.window()
    calls = ((job, oracle.map_ordered([chunks.WatchedSolve(job[1])], 1)) for job in jobs)
    started = deque(islice(calls, _WATCHED_AT_ONCE))
    for number in range(1, len(jobs) + 1):
        job, updates = started.popleft()
        result: Solution | SlotproofError
        try:
            with _search_progress(job[0], number, len(jobs)) as show, closing(updates):
                for update in updates:
                    solution = requests.report_progress(update, show)
            result = decode_solution(solution)
        except SlotproofError as error:
            if error.code not in _PER_TASK_CODES:
                raise
            result = error
        started.extend(islice(calls, 1))
        yield job, result


@contextmanager
def _search_progress(
    task_id: str, number: int, total: int
) -> Iterator[Callable[[SolveProgress], None]]:
    """Shows the incumbent and the bound on standard error, which must be a terminal."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    label = f"Solving {printable(task_id)}" + (f" ({number:,} of {total:,})" if total > 1 else "")
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as line:
        job = line.add_task(label, total=None)

        def show(now: SolveProgress) -> None:
            best = "no answer yet" if now.best_score is None else f"best {now.best_score:.6f}"
            line.update(job, description=f"{label}: {best}, bound {now.best_bound:.6f}")

        yield show
