"""Defines the solves, proofs and generation that the oracle runs in its worker processes.

SolveTask's time limit is on the wall clock, since its caller waits for whatever has been found. A
proof behind a reward, a generated task or an audit counts CPU time, so that load cannot change it.
"""

import json
import time
from collections.abc import Callable, Iterator

from slotproof._errors import invalid_field
from slotproof._families.registry import Task
from slotproof._generation import GeneratorSettings
from slotproof._wire.tasks import (
    decode_proposal,
    decode_task,
    digest_of,
    encode_proposal,
    encode_task,
)
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof_common.server.time_limits import DEFAULT_TIME_LIMIT, time_limit
from slotproof_oracle.core.certificates import checked_certificate
from slotproof_oracle.core.errors import unproved
from slotproof_oracle.core.family import OnProgress
from slotproof_oracle.families.mixes import sampled
from slotproof_oracle.families.registry import family_named
from slotproof_oracle.server.supervision import RUNNER, SolveRecord

PROVED = (task_pb2.SOLVE_STATUS_OPTIMAL, task_pb2.SOLVE_STATUS_INFEASIBLE)

_TASKS_IN_JOB = 32


def indices_of(start: int, count: int) -> range:
    return range(not_negative("start", start), start + not_negative("count", count))


def not_negative(field: str, value: int) -> int:
    if value < 0:
        raise invalid_field(field, f"must be at least 0, not {value}")
    return value


def chunks(indices: range, workers: int) -> Iterator[range]:
    """The indices cut into jobs, small enough that every worker gets one."""
    size = max(1, min(_TASKS_IN_JOB, -(-len(indices) // workers)))
    return (indices[first : first + size] for first in range(0, len(indices), size))


def solve_request(
    request: pb.SolveTaskRequest, report: Callable[[pb.SolveProgress], None] | None = None
) -> task_pb2.Solution:
    seconds, task = time_limit(request, "time_limit_seconds"), decode_task(request.task)
    began = time.monotonic()

    def relay(score: float | None, bound: float) -> None:
        if report is not None:
            elapsed = time.monotonic() - began
            report(pb.SolveProgress(best_score=score, best_bound=bound, elapsed_seconds=elapsed))

    with RUNNER.solving(seconds, cpu_time=False):
        solution = _search(
            task,
            seconds,
            request.max_alternatives,
            relay if report else None,
            include_certificate=request.include_certificate,
        )
        if request.include_witness and (best := family_named(task.family).witness(task, solution)):
            solution.witness.CopyFrom(encode_proposal(best))
    return _labelled(solution, task, encode_task(task))


def solve_group(requests: list[pb.SolveTaskRequest]) -> pb.SolveTasksResponse:
    response = pb.SolveTasksResponse()
    for request in requests:
        response.results.add().response.solution.CopyFrom(solve_request(request))
    return response


def solve_for_reward(message: task_pb2.Task, seconds: float) -> task_pb2.Solution:
    task = decode_task(message)
    with RUNNER.solving(seconds, cpu_time=True):
        return _labelled(_search(task, seconds), task, message)


def prove_optimum(task: Task) -> task_pb2.Solution:
    """The solution, without its task's id and digest. It is an error if there is no proof."""
    with RUNNER.solving(DEFAULT_TIME_LIMIT, cpu_time=True):
        solution = _search(task, DEFAULT_TIME_LIMIT)
    if solution.status not in PROVED:
        raise unproved(task.task_id, DEFAULT_TIME_LIMIT)
    return solution


def prove_verdict(message: task_pb2.Task, answer: task_pb2.Proposal) -> task_pb2.Verdict:
    task, proposal = decode_task(message), decode_proposal(answer)
    with RUNNER.solving(DEFAULT_TIME_LIMIT, cpu_time=True):
        return family_named(task.family).prove_verdict(task, proposal, DEFAULT_TIME_LIMIT)


def generate(settings: GeneratorSettings, indices: range) -> pb.GenerateTasksResponse:
    response = pb.GenerateTasksResponse()
    for (task, _), _ in sampled(settings, indices):
        message = encode_task(task)
        response.tasks.add(task=message, solution=_labelled(prove_optimum(task), task, message))
    return response


def _search(
    task: Task,
    seconds: float,
    max_alternatives: int = 0,
    on_progress: OnProgress | None = None,
    *,
    include_certificate: bool = False,
) -> task_pb2.Solution:
    """Every solve comes this way, so no optimum leaves a worker unchecked."""
    began = time.perf_counter()
    solution = family_named(task.family).search(task, seconds, max_alternatives, on_progress)
    if (certificate := _certify(task, solution)) and include_certificate:
        solution.certificate_json = json.dumps(certificate, separators=(",", ":"))
    status = task_pb2.SolveStatus.Name(solution.status).removeprefix("SOLVE_STATUS_")
    RUNNER.solves.append(SolveRecord(task.family, status, time.perf_counter() - began))
    return solution


def _certify(task: Task, solution: task_pb2.Solution) -> object | None:
    """Sets `certified`, and returns the certificate if there is one."""
    certificate = None
    if solution.status in PROVED:
        if (certifier := family_named(task.family).certifier(task)) is None:
            return None
        certificate = checked_certificate(certifier, solution)
    solution.certified = certificate is not None
    return certificate


def _labelled(solution: task_pb2.Solution, task: Task, encoded: task_pb2.Task) -> task_pb2.Solution:
    """`encoded` must be in the canonical form that `encode_task` gives."""
    solution.task_id, solution.task_digest = task.task_id, digest_of(encoded)
    return solution
