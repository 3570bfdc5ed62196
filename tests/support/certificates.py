"""Certifies tasks in the test's own process, as the oracle does."""

from slotproof._client import requests
from slotproof._wire.tasks import decode_solution
from slotproof_oracle.server import jobs


def certified(task):
    """The JSON of the task, and that of its solution with the certificate."""
    solution = jobs.solve_request(requests.solve(task, None, certificate=True))
    return task.model_dump(mode="json"), decode_solution(solution).model_dump(mode="json")
