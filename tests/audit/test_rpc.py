"""AuditTasks, as a client in any language would call it."""

import grpc
import pytest

from slotproof._wire.tasks import encode_task
from slotproof.v1 import audit_pb2 as pb
from slotproof.v1.oracle_service_pb2 import AuditTasksRequest
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub
from tests.support.meetings import sloped


def call(servers, *requests, token=True):
    metadata = [("authorization", f"Bearer {servers.token}")] if token else []
    with grpc.insecure_channel(servers.oracle.address) as channel:
        return list(OracleServiceStub(channel).AuditTasks(iter(requests), metadata=metadata))


def run(count, start=0, **generator):
    return AuditTasksRequest(run=pb.AuditRun(generator=generator, start=start, count=count))


def batch(*tasks, **fields):
    entries = [pb.AuditEntry(task=task) for task in tasks]
    return AuditTasksRequest(batch=pb.AuditBatch(entries=entries, **fields))


def test_progress_comes_first_and_the_report_last(shared_servers):
    *progress, last = call(shared_servers, run(70))
    done = [response.tasks_audited for response in progress]
    assert len(done) > 1
    assert done == sorted(set(done))
    assert not any(response.HasField("report") for response in progress)
    assert last.tasks_audited == last.report.tasks == 70


def test_the_report_depends_on_neither_workers_nor_batches(servers):
    servers.start_oracle("--workers", "1")
    alone = call(servers, run(90))[-1].report
    servers.oracle.stop()
    servers.start_oracle("--workers", "3")
    shared = call(servers, run(7), run(1, start=7), run(82, start=8))[-1].report
    assert shared.SerializeToString() == alone.SerializeToString()


def test_a_run_and_its_own_tasks_make_one_set_of_duplicates(shared_servers, client):
    tasks = [encode_task(generated.task) for generated in client.generate(count=5)]
    report = call(shared_servers, run(5), batch(*tasks))[-1].report
    assert {flag.name: flag.tasks for flag in report.flags}["duplicate"] == 5
    assert {each.name: each.tasks for each in report.distributions}["attempts"] == 5


@pytest.mark.parametrize("nothing", [run(0), batch(family="meeting")])
def test_an_audit_of_no_tasks_lists_the_names(shared_servers, nothing):
    report = call(shared_servers, nothing)[-1].report
    assert "fixed_time" in [policy.name for policy in report.policies]
    assert not any(policy.HasField("mean_share") for policy in report.policies)


def _broken():
    task = encode_task(sloped())
    task.meeting.num_days = 0
    return task


@pytest.mark.parametrize(
    ("requests", "message"),
    [
        ([], "had no task"),
        ([batch()], "had no task"),
        ([AuditTasksRequest()], "set run or batch"),
        ([run(-1)], "count: must be at least 0"),
        ([run(0, difficulty="exprt")], 'did you mean "expert"'),
        ([batch(family="meting")], 'did you mean "meeting"'),
        ([batch(encode_task(sloped())), batch(_broken())], "entries[1].task.num_days"),
    ],
)
def test_bad_requests_are_refused(shared_servers, requests, message):
    with pytest.raises(grpc.RpcError) as failure:
        call(shared_servers, *requests)
    assert failure.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert message in failure.value.details()


def test_it_is_the_operators(shared_servers):
    with pytest.raises(grpc.RpcError) as failure:
        call(shared_servers, run(1), token=False)
    assert failure.value.code() is grpc.StatusCode.UNAUTHENTICATED
