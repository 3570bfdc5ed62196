"""The oracle through its generated stubs, as a client in any language sees it."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import psutil
import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from slotproof import Client, GeneratorSettings, SlotproofError
from slotproof._wire.tasks import encode_proposal, encode_task
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1 import task_pb2
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub
from tests.support.meetings import person, sloped, task, window
from tests.support.replica_sets import workers_of
from tests.support.servers import TOKEN, wait_until

OPERATOR = [("authorization", f"Bearer {TOKEN}")]
NOT_FOUND, INVALID_ARGUMENT, UNAVAILABLE = 5, 3, 14


@pytest.fixture
def stub(shared_servers):
    with grpc.insecure_channel(shared_servers.oracle.address) as channel:
        yield OracleServiceStub(channel)


def slow_task():
    people = [
        person(n, weight=1 / 400, preferred_day=n % 366, day_penalty_per_day=0.001,
               timezone_offset_hours=n % 20 - 10, required=False, optional_absence_penalty=0.5)
        for n in range(400)
    ]  # fmt: skip
    return task(*people, num_days=366, search_start_hour=0, search_end_hour=24)


def busy_worker(servers):
    (solver, *_) = sorted(workers_of(servers.oracle), key=psutil.Process.create_time)

    def has_been_demoted():
        with suppress(ProcessLookupError):
            priorities = {os.getpriority(os.PRIO_PROCESS, each.id) for each in solver.threads()}
            return len(priorities) > 1

    wait_until(has_been_demoted, "a long solve runs at a low priority")
    return solver


def test_a_digest_stands_for_its_task_and_an_unknown_one_fails_only_its_item(stub):
    proposal = encode_proposal(window("10:00"))
    whole = pb.CheckProposalRequest(task={"task": encode_task(sloped())}, proposal=proposal)
    digest = stub.CheckProposal(whole, metadata=OPERATOR).task_digest
    requests = [{"task": {"task_digest": d}, "proposal": proposal} for d in ("0" * 64, digest, "")]
    batch = stub.BatchCheckProposals(
        pb.BatchCheckProposalsRequest(requests=requests), metadata=OPERATOR
    )
    unknown, known, empty = batch.results
    assert (unknown.error.code, empty.error.code) == (NOT_FOUND, INVALID_ARGUMENT)
    assert known.response.verdict.score == pytest.approx(0.6)


def test_the_digest_follows_the_content_and_not_its_spelling(stub):
    def digest(message):
        return stub.SolveTask(
            pb.SolveTaskRequest(task=message), metadata=OPERATOR
        ).solution.task_digest

    canonical, terse, other = (encode_task(sloped()) for _ in range(3))
    terse.meeting.ClearField("version")
    other.meeting.attendees[0].early_penalty_per_hour += 1e-15
    assert digest(canonical) == digest(terse) != digest(other)


def test_a_malformed_task_gets_standard_field_violations(stub):
    message = encode_task(sloped())
    message.meeting.attendees[0].late_penalty_per_hour = float("nan")
    message.meeting.slots_per_hour = 4
    with pytest.raises(grpc.RpcError) as raised:
        stub.SolveTask(pb.SolveTaskRequest(task=message), metadata=OPERATOR)
    assert raised.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    details = error_details_pb2.BadRequest()
    rpc_status.from_call(raised.value).details[0].Unpack(details)
    grid, penalty = details.field_violations
    assert (grid.field, penalty.field) == (
        "task.slots_per_hour",
        "task.attendees[0].late_penalty_per_hour",
    )
    assert "agenda family" in grid.description


def test_a_task_with_a_thousand_faults_still_gets_its_status(stub):
    message = encode_task(task())
    for _ in range(999):
        message.meeting.attendees.add(attendee_id=" " + "\N{SNOWMAN}" * 150, weight=-1)
    with pytest.raises(grpc.RpcError) as raised:
        stub.SolveTask(pb.SolveTaskRequest(task=message), metadata=OPERATOR)
    assert raised.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert rpc_status.from_call(raised.value).details


def test_a_stream_answers_in_order_and_goes_on_after_a_bad_task(stub):
    tasks = [encode_task(sloped(task_id=f"t{number}")) for number in range(30)]
    tasks[3] = task_pb2.Task()
    message = pb.SolveTasksRequest(requests=[{"task": each} for each in tasks])
    responses = stub.SolveTasks(iter([message]), metadata=OPERATOR)
    results = [result for response in responses for result in response.results]
    assert [r.response.solution.task_id for r in results] == [t.meeting.task_id for t in tasks]
    assert results[3].error.code == INVALID_ARGUMENT


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), 3601])
def test_a_time_limit_out_of_range_is_refused(client, seconds):
    with pytest.raises(SlotproofError, match="time_limit_seconds"):
        client.solve(task(), time_limit=seconds)


def test_without_a_proof_the_status_says_so_and_the_bound_holds(client):
    rushed = client.solve(sloped(), time_limit=1e-9)
    assert rushed.status == "FEASIBLE"
    assert rushed.best_score == pytest.approx(0.8)
    assert rushed.best_bound == 1


def test_a_long_solve_does_not_block_checks_and_stops_when_cancelled(servers):
    servers.start_oracle("--workers", "1")
    with (
        grpc.insecure_channel(servers.oracle.address) as channel,
        Client(**servers.connection) as client,
    ):
        request = pb.SolveTaskRequest(task=encode_task(slow_task()))
        solving = OracleServiceStub(channel).SolveTask.future(request, metadata=OPERATOR)
        worker = busy_worker(servers)
        assert client.check(task(), window("09:00")).valid
        assert not solving.done()
        solving.cancel()
        wait_until(lambda: not worker.is_running(), "the worker is stopped")
        assert client.solve(task()).status == "OPTIMAL"


@pytest.mark.parametrize(
    ("form", "how"),
    [("unary", signal.SIGKILL), ("batch", signal.SIGSEGV), ("stream", signal.SIGKILL)],
)
@pytest.mark.long
def test_a_crash_of_the_solver_fails_one_request_and_not_the_service(servers, form, how):
    slow, quick = encode_task(slow_task()), encode_task(task())

    def unary(stub):
        crashed = stub.SolveTask.future(pb.SolveTaskRequest(task=slow), metadata=OPERATOR).code()
        after = stub.SolveTask.future(pb.SolveTaskRequest(task=quick), metadata=OPERATOR).code()
        return [crashed.value[0], after.value[0]]

    def batch(stub):
        both = pb.BatchScoreSubmissionsRequest(
            requests=[{"task": {"task": slow}}, {"task": {"task": quick}}]
        )
        return [r.error.code for r in stub.BatchScoreSubmissions(both, metadata=OPERATOR).results]

    def stream(stub):
        both = pb.SolveTasksRequest(requests=[{"task": slow}, {"task": quick}])
        responses = stub.SolveTasks(iter([both]), metadata=OPERATOR)
        return [result.error.code for response in responses for result in response.results]

    servers.start_oracle("--workers", "1")
    with grpc.insecure_channel(servers.oracle.address) as channel, ThreadPoolExecutor() as threads:
        send = {"unary": unary, "batch": batch, "stream": stream}[form]
        codes = threads.submit(send, OracleServiceStub(channel))
        busy_worker(servers).send_signal(how)
        assert codes.result() == [UNAVAILABLE, 0]


def test_tasks_do_not_depend_on_the_number_of_workers(client, servers):
    servers.start_oracle("--workers", "3")
    hard = GeneratorSettings(difficulty="hard")
    with Client(**servers.connection) as other:
        assert list(other.generate(hard, count=40)) == list(client.generate(hard, count=40))
