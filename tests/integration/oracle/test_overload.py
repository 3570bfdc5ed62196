"""An oracle whose every worker is taken. Its workers are frozen, so nothing here is timed."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

from slotproof import AsyncClient, Client, GeneratorSettings, SlotproofError
from slotproof._client import retry
from slotproof._wire.tasks import encode_proposal, encode_task
from slotproof.v1 import episode_service_pb2 as env_pb
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub
from slotproof_env.episodes import oracle_client
from slotproof_env.episodes.tasks import ProvedTask
from slotproof_oracle.server.pool import MAX_WAITING, MAX_WAITING_BYTES
from slotproof_oracle.server.service import MAX_STREAMS
from tests.support.meetings import sloped, window, window_json
from tests.support.office import office
from tests.support.replica_sets import OPERATOR, episode_services, frozen, oracles, workers_of
from tests.support.rpcs import exchange_env
from tests.support.servers import TOKEN, wait_until

BUSY = grpc.StatusCode.RESOURCE_EXHAUSTED


class FuzzedServices:
    def __init__(self, fleet, envs, client, stub):
        self.fleet, self.envs, self.client, self.stub = fleet, envs, client, stub
        self.oracle = fleet.replicas[0]

    @property
    def solver(self):
        return min(workers_of(self.oracle), key=lambda worker: worker.create_time())

    def refusals(self, method):
        lines = self.oracle.log_path.read_text().splitlines()
        return sum(f'"{method}"' in line and BUSY.name in line for line in lines)

    @contextmanager
    def full(self, name):
        """One more answer than may wait for a proof. Only that one is refused."""
        task = {"task": encode_task(sloped(task_id=name))}
        check = pb.CheckProposalRequest(task=task, proposal=encode_proposal(window("10:00")))
        digest = self.stub.CheckProposal(check, metadata=OPERATOR).task_digest
        requests = [{"task": {"task_digest": digest}}] * (MAX_WAITING + 1)
        before = self.refusals("BatchScoreSubmissions")
        with frozen([self.solver]):
            batch = pb.BatchScoreSubmissionsRequest(requests=requests)
            waiting = self.stub.BatchScoreSubmissions.future(batch, metadata=OPERATOR)
            wait_until(lambda: self.refusals("BatchScoreSubmissions") > before, "it is full")
            yield
        *admitted, refused = waiting.result().results
        assert all(result.HasField("response") for result in admitted)
        assert (refused.error.code, refused.error.retry_delay_seconds) == (BUSY.value[0], 1)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overload")
    with (
        oracles(folder, 1) as fleet,
        episode_services(folder, 1, fleet.address()) as envs,
        Client(oracle=fleet.address(), env=envs.address(), token=TOKEN) as client,
        grpc.insecure_channel(fleet.address()) as channel,
    ):
        yield FuzzedServices(fleet, envs, client, OracleServiceStub(channel))


@pytest.mark.long
def test_running_episodes_go_on_while_new_work_is_refused(services, monkeypatch):
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0)
    client = services.client
    meeting = client.join(client.create_episode(sloped()).token)
    workspace = client.join(client.create_episode(office()).token)
    with services.full("first"):
        with pytest.raises(SlotproofError, match="too many solves wait") as raised:
            client.create_episode(sloped(task_id="late"), request_id="late")
        assert (raised.value.code, raised.value.retry_delay) == (BUSY, 1)
        assert meeting.call("check_proposal", **window_json("10:00"))["valid"]
        assert meeting.call("submit_window", **window_json("10:00"))["ok"]
        assert workspace.call("finish")["ok"]
        # As after a restart, this submission's task has to be proved first.
        assert client.score(sloped(task_id="forgotten"), window("10:00")).reward > 0
    assert client.create_episode(sloped(task_id="late"), request_id="late").token


def test_clients_and_grading_wait_out_a_busy_oracle(services):
    async def open_async():
        async with AsyncClient(env=services.envs.address(), token=TOKEN) as client:
            return await client.create_episode(GeneratorSettings(), index=7)

    request = env_pb.GradeSubmissionsRequest(
        tasks=[{"task": encode_task(sloped(task_id="graded"))}],
        submissions=[{"task_id": "graded", "proposal": encode_proposal(window("10:00"))}],
    )
    work = {
        "SolveTask": lambda: services.client.solve(sloped()),
        "WatchSolve": lambda: services.client.solve(sloped(), on_progress=print),
        "GenerateTask": lambda: asyncio.run(open_async()),
        # This call is made once, so it is the episode service that waits.
        "ScoreSubmission": lambda: list(
            exchange_env(services.client, "GradeSubmissions", iter([request]))
        ),
    }
    before = {method: services.refusals(method) for method in work}
    with ThreadPoolExecutor(5) as threads:
        with services.full("second"):
            running = [threads.submit(each) for each in work.values()]
            wait_until(
                lambda: all(services.refusals(m) > before[m] for m in work), "all are refused"
            )
        solved, watched, opened, (graded,) = (each.result() for each in running)
    assert solved == watched
    assert opened.token
    assert graded.results[0].grade.episode.reward == pytest.approx(0.6)


def test_answers_being_graded_wait_for_a_proof_that_was_forgotten(services, monkeypatch):
    async def score():
        task = ProvedTask("0" * 64, encode_task(sloped(task_id="lost")).SerializeToString(), 60)
        async with oracle_client.OracleClient(services.fleet.address()) as link:
            return await link.score_all([(task, encode_proposal(window("10:00")), 0)])

    monkeypatch.setenv("SLOTPROOF_TOKEN", TOKEN)
    with ThreadPoolExecutor() as threads:
        with services.full("third"):
            before = services.refusals("BatchScoreSubmissions")
            running = threads.submit(asyncio.run, score())
            wait_until(lambda: services.refusals("BatchScoreSubmissions") > before, "it is refused")
        assert running.result()[0].reward == pytest.approx(0.6)


def test_waiting_requests_are_bounded_in_bytes(services):
    request = pb.SolveTaskRequest(task={"meeting": {"task_id": "x" * (MAX_WAITING_BYTES // 3)}})
    with frozen([services.solver]):
        calls = [services.stub.SolveTask.future(request, metadata=OPERATOR) for _ in range(3)]
        (refused,) = wait_until(lambda: [call for call in calls if call.done()], "one is refused")
    assert refused.code() is BUSY
    assert sum(call.code() is grpc.StatusCode.INVALID_ARGUMENT for call in calls) == 2


def test_streams_are_bounded_and_one_that_is_refused_comes_back(services):
    request = pb.GenerateTasksRequest(count=1)
    with ThreadPoolExecutor() as threads:
        with frozen([services.solver]):
            calls = [
                services.stub.GenerateTasks(request, metadata=OPERATOR)
                for _ in range(MAX_STREAMS + 1)
            ]
            wait_until(lambda: services.refusals("GenerateTasks") == 1, "one is refused")
            running = threads.submit(list, services.client.solve_all([sloped()]))
            wait_until(lambda: services.refusals("SolveTasks"), "the client is refused")
            for call in calls:
                call.cancel()
        assert running.result() == [services.client.solve(sloped())]


def test_checks_that_wait_for_the_oracle_are_bounded(services, monkeypatch):
    async def check_thrice():
        task = ProvedTask("0" * 64, encode_task(sloped()).SerializeToString(), None)
        async with oracle_client.OracleClient(services.fleet.address()) as link:
            checks = (link.check(task, encode_proposal(window("10:00")), "") for _ in range(3))
            return await asyncio.gather(*checks, return_exceptions=True)

    monkeypatch.setenv("SLOTPROOF_TOKEN", TOKEN)
    monkeypatch.setattr(oracle_client, "MAX_UNANSWERED", 2)
    first, second, third = asyncio.run(check_thrice())
    assert first.valid
    assert second.valid
    assert (third.code, third.retry_delay) == (BUSY, 1)
