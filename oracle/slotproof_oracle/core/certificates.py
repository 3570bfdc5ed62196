"""Has a certificate made for a proved solution, and answers only if the checker accepts it."""

from collections.abc import Callable
from typing import NamedTuple

from grpc import StatusCode

import slotproof.checker as checker
from slotproof._errors import SlotproofError
from slotproof._text import quoted
from slotproof._wire.tasks import decode_solution
from slotproof.checker import Json
from slotproof.v1 import task_pb2

# These count the checker's steps and the LP's, so the clock never decides what is certified.
MAX_STEPS = 150_000_000
MAX_STEPS_IF_VERY_LARGE = 40_000_000


class Certifier(NamedTuple):
    """What a family knows of one task's certificate."""

    # This is the task's JSON, or as much of it as the checker reads.
    task: Json
    # From the solution's JSON, this makes all of the certificate but its `version` and `task_id`.
    make: Callable[[Json, checker.Work], Json]
    # Only such a task may go without a certificate.
    is_very_large: bool


def checked_certificate(certifier: Certifier, solution: task_pb2.Solution) -> Json | None:
    """None if a very large task runs out of its limit. Any other failure is an error."""
    task_id = certifier.task["task_id"]
    steps = MAX_STEPS_IF_VERY_LARGE if certifier.is_very_large else MAX_STEPS
    claims = decode_solution(solution).model_dump(mode="json", exclude_computed_fields=True)
    try:
        made = certifier.make(claims, checker.Work(steps))
        certificate = {"version": checker.VERSION, "task_id": task_id, **made}
        claims |= {"task_id": task_id, "certificate": certificate}
        checker.check_solution(certifier.task, claims, min(steps, checker.MAX_STEPS))
    except checker.TooLargeError as error:
        if certifier.is_very_large:
            return None
        raise SlotproofError(
            StatusCode.FAILED_PRECONDITION,
            f"task {quoted(task_id)} was solved but could not be certified, since {error}; use "
            "fewer meetings, fewer days or a longer step",
        ) from None
    except checker.RejectedError as error:
        raise SlotproofError(
            StatusCode.INTERNAL,
            f"the solver and the certificate's checker disagree on task {quoted(task_id)}: "
            f"{error}. This is a bug in Slotproof; please report it with the task",
        ) from None
    return certificate
