"""Mutation tests. Each looks for a task on which its fault matters, so none can pass idly."""

import pytest

from slotproof._wire.tasks import encode_task
from slotproof.v1.oracle_service_pb2 import SolveTaskRequest
from slotproof_oracle.server import jobs
from tests.harness.model_faults import CHECKER, FAULTS, SCORER, WRONG, outcome, without_certificate

# Every way in which the oracle comes by an optimum.
WAYS = (
    jobs.prove_optimum,
    lambda task: jobs.solve_for_reward(encode_task(task), 60),
    lambda task: jobs.solve_request(SolveTaskRequest(task=encode_task(task))),
)


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.long
def test_a_fault_in_a_model_fails_the_call(name):
    fault = FAULTS[name]
    shown = (n for n in range(200) if outcome(fault, n, without_certificate) == fault.effect)
    number = next(shown, None)
    assert number is not None, "the fault no longer matters; move it to where it does"
    refusal = CHECKER if fault.effect == WRONG else SCORER
    assert [outcome(fault, number, solve) for solve in WAYS] == [refusal] * len(WAYS)
