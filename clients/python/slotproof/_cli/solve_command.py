"""slotproof solve"""

import argparse
import json
from collections import deque
from collections.abc import Iterator

from slotproof._cli.options import add_json_flag, add_service_flags, seconds, services
from slotproof._cli.sources import add_tasks_argument
from slotproof._cli.terminal import note, progress, say
from slotproof._client import requests
from slotproof._client.blocking import Client
from slotproof._files.spool import spooled
from slotproof._files.tasks import read_entries
from slotproof._models.families import Solution
from slotproof._text import counted, quoted
from slotproof._wire.tasks import decode_solution
from slotproof.v1.oracle_service_pb2 import SolveTaskRequest

_ID_WIDTH = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tasks_argument(parser, optional=False)
    parser.add_argument(
        "--time-limit",
        type=seconds(3_600),
        metavar="SECONDS",
        help="how long CP-SAT may search on each task (default: 300)",
    )
    add_json_flag(parser, "a line of JSON for each task, in order")
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    entries = read_entries(options.tasks)
    encoded = ((e.task.task_id, requests.solve(e.task, options.time_limit)) for e in entries)
    unanswered: deque[str] = deque()
    failures = 0
    with (
        spooled(encoded) as to_solve,
        services(options, with_env=False) as endpoints,
        Client(**endpoints._asdict()) as client,
        progress("Solving", len(to_solve), prints=True) as advance,
    ):

        def send() -> Iterator[SolveTaskRequest]:
            for task_id, request in to_solve:
                unanswered.append(task_id)
                yield request

        if not options.json:
            say(f"{'task':{_ID_WIDTH}}  {'status':10}  {'score':8}  answer")
        for item in client._solve_stream(send()):
            task_id = unanswered.popleft()
            if item.HasField("error"):
                failures += 1
                note(f"slotproof: task {quoted(task_id)}: {item.error.message}")
                if options.json:
                    print(json.dumps({"task_id": task_id, "error": item.error.message}))
            elif options.json:
                print(decode_solution(item.response.solution).model_dump_json())
            else:
                _print_for_people(decode_solution(item.response.solution))
            advance()
    return 1 if failures else 0


def _print_for_people(solution: Solution) -> None:
    answer, details = "out of time", []
    if solution.best_proposals:
        ties = len(solution.best_proposals) - 1
        answer = solution.best_proposals[0].window + (f" ({counted(ties, 'tie')})" if ties else "")
    elif solution.conflict:
        answer = "no valid answer, because:"
        details = [member.message for member in solution.conflict]
    say(
        f"{solution.task_id:{_ID_WIDTH}}  {solution.status:10}  {solution.best_score:.6f}  {answer}"
    )
    for detail in details:
        say(f"    {detail}")
