"""AuditTasks, as a client in any language would call it."""

import grpc
import pytest

from slotproof._models.results import MAX_OWN_POLICIES
from slotproof._wire.tasks import encode_task
from slotproof.v1 import audit_pb2 as pb
from slotproof.v1.oracle_service_pb2 import AuditTasksRequest
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub
from slotproof_oracle.audit.tally_wire import MAX_TALLY_TASKS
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


@pytest.mark.long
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
        ([AuditTasksRequest()], "set run, batch, tally or policy"),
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


def tally_of(servers, request):
    request.as_tally = True
    last = call(servers, request)[-1]
    assert not last.HasField("report")
    return AuditTasksRequest(tally=last.tally)


@pytest.mark.parametrize("family", ["meeting", "agenda", "workspace"])
@pytest.mark.long
def test_tallies_add_up_to_the_same_report(shared_servers, family):
    def easy(count, start=0):
        return run(count, start, family=family, difficulty="easy")

    parts = [(3, 0), (0, 3), (2, 2)]
    whole = call(shared_servers, *(easy(*part) for part in parts))[-1].report
    tallies = [tally_of(shared_servers, easy(*part)) for part in parts]
    assert call(shared_servers, *tallies)[-1].report == whole


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("slotproof_version", lambda tally: setattr(tally, "slotproof_version", "0")),
        ("identities", lambda tally: tally.identities.pop()),
        ("rated_tasks", lambda tally: setattr(tally, "rated_tasks", 3)),
        ("shares", lambda tally: setattr(tally, "rated_tasks", 0)),
        ("shares", lambda tally: tally.shares.update(random_valid="1e9")),
        ("tuning_steps", lambda tally: tally.tuning_steps["fixed_time"].sums.clear()),
        ("chance", lambda tally: tally.chance["hour"].sums.update({1: "-1"})),
        ("flags", lambda tally: tally.flags.add(name="infeasible", tasks=-1)),
        ("spreads", lambda tally: setattr(tally.spreads["attempts"], "max", float("inf"))),
        ("spreads", lambda tally: tally.spreads["best_score"].ticks.update({-(2**62): 1})),
    ],
)
def test_a_tally_that_no_oracle_wrote_is_refused(shared_servers, field, spoil):
    request = tally_of(shared_servers, run(2))
    spoil(request.tally)
    with pytest.raises(grpc.RpcError) as failure:
        call(shared_servers, request)
    assert failure.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert failure.value.details().startswith(f"tally.{field}:")


def test_a_tally_has_a_limit(shared_servers):
    request = tally_of(shared_servers, run(1))
    request.tally.task_ids.extend(["t"] * (MAX_TALLY_TASKS - 1))
    request.tally.identities.extend(request.tally.identities[:1] * (MAX_TALLY_TASKS - 1))
    request.as_tally = True
    assert call(shared_servers, request)[-1].tasks_audited == MAX_TALLY_TASKS
    with pytest.raises(grpc.RpcError, match="tally the set in parts"):
        call(shared_servers, request, run(1))


def played(**fields):
    return AuditTasksRequest(policy={"name": "mine", "mean_share": 1, "tasks": 1} | fields)


def test_a_policy_that_the_caller_played_counts_in_the_verdict(shared_servers):
    report = call(shared_servers, played(), run(1))[-1].report
    assert report.policies[-1].name == "mine"
    assert "mine" in " ".join(report.verdict[:2])


@pytest.mark.parametrize(
    ("requests", "message"),
    [
        ([played(name="random")], "is empty or taken"),
        ([played(mean_share=float("nan"))], "needs a mean_share"),
        ([played(tasks=0)], "policy.tasks"),
        ([played(tasks=2)], "policy.tasks"),
        ([played()] * (MAX_OWN_POLICIES + 1), "at most 100"),
        ([AuditTasksRequest(policy={"name": "mine"}, as_tally=True)], "cannot go into a tally"),
    ],
)
def test_a_bad_policy_is_refused(shared_servers, requests, message):
    with pytest.raises(grpc.RpcError, match=message):
        call(shared_servers, *requests, run(1))
