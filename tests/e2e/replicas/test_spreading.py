"""Work spreads over real replicas, and its result shows neither their number nor their loss."""

import asyncio
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from slotproof import AsyncClient, Client, EpisodeSettings, GeneratorSettings
from slotproof._client.blocking import oracle_connection
from slotproof_eval.audit.call import audit, run_requests
from tests.support.commands import Commands
from tests.support.meetings import sloped, window, window_json
from tests.support.replica_sets import OPERATOR, episode_services, frozen, oracles, workers_of
from tests.support.servers import TOKEN, wait_until

EASY = GeneratorSettings(difficulty="easy")
TASKS = [sloped(task_id=f"t{number}") for number in range(60)]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    with oracles(folder, 3) as fleet, episode_services(folder, 2, fleet.address()) as envs:
        yield fleet, envs


@pytest.fixture
def fleet(started):
    started[0].restart_dead()
    return started[0]


@pytest.fixture
def envs(started, fleet):
    started[1].restart_dead()
    return started[1]


def generate(address):
    with Client(oracle=address, token=TOKEN) as client:
        return [each.model_dump_json() for each in client.generate(EASY, start=5, count=60)]


def solve(address):
    with Client(oracle=address, token=TOKEN) as client:
        return [each.model_dump_json() for each in client.solve_all(TASKS)]


def audit_twice_over(address):
    run = partial(run_requests, EASY, 0, 30, EpisodeSettings())
    with Client(oracle=address, token=TOKEN) as client:
        report = audit(client, lambda window: [*run(window), *run(window)])
    assert {flag.name: flag.tasks for flag in report.flags}["duplicate"] == 30
    return report.SerializeToString()


def generate_and_solve_async(address):
    async def scenario():
        async with AsyncClient(oracle=address, token=TOKEN) as client:
            tasks = [each.task async for each in client.generate(EASY, count=60)]
            return tasks, [each async for each in client.solve_all(tasks)]

    return asyncio.run(scenario())


def losing_a_replica(fleet, method, work):
    """The last replica takes its share and never answers, and dies once the others have."""
    served = fleet.since_now(method)
    with ThreadPoolExecutor() as threads, frozen(workers_of(fleet.replicas[-1])):
        running = threads.submit(work)
        try:
            wait_until(lambda: all(served()[:-1]), "the other replicas have done work")
            assert not running.done()
        finally:
            fleet.replicas[-1].stop()
        return running.result()


@pytest.mark.parametrize(
    ("work", "method"),
    [
        (generate, "GenerateTasks"),
        (solve, "SolveTasks"),
        (audit_twice_over, "AuditTasks"),
        (generate_and_solve_async, "GenerateTasks"),
    ],
)
def test_bulk_work_is_the_same_on_any_number_of_replicas(fleet, work, method, monkeypatch):
    # On a loaded machine, connecting can take longer than a client waits for it.
    monkeypatch.setattr("slotproof._client.connection.CONNECT_SECONDS", 0.6)
    alone = work(fleet.address(1))
    served = fleet.since_now(method)
    assert work(fleet.address(3)) == alone
    wait_until(lambda: all(served()), "each replica has logged work", 5)
    assert losing_a_replica(fleet, method, lambda: work(fleet.address(3))) == alone


def test_an_audit_in_pieces_equals_one_in_a_single_call(fleet):
    with Client(oracle=fleet.address(2), token=TOKEN) as client:
        runs = list(run_requests(EASY, 0, 30, EpisodeSettings(), window=1))
        stub = oracle_connection(client)._round_robin_stub
        *_, last = stub.AuditTasks(iter(2 * runs), metadata=OPERATOR)
    assert audit_twice_over(fleet.address(2)) == last.report.SerializeToString()


def test_grades_show_neither_the_replicas_nor_the_loss_of_one(fleet, envs, tmp_path):
    cli = Commands(tmp_path, {"SLOTPROOF_TOKEN": TOKEN})
    tasks = [sloped(task_id=f"graded{number}") for number in range(60)]
    answers = [
        {"task_id": task.task_id, **window_json(f"{hour}:00")} for hour in (9, 10) for task in tasks
    ]
    (tmp_path / "tasks").write_text("".join(task.model_dump_json() + "\n" for task in tasks))
    (tmp_path / "answers").write_text("".join(json.dumps(each) + "\n" for each in answers))

    def grade(*where):
        cli("grade", "tasks", "answers", "-o", "grades", *where)
        return (tmp_path / "grades").read_bytes()

    served = fleet.since_now("ScoreSubmission")
    despite_a_loss = losing_a_replica(
        fleet, "ScoreSubmission", lambda: grade("--env", envs.address())
    )
    assert sum(served()) == len(tasks)
    assert len(despite_a_loss.splitlines()) == len(answers)
    assert grade("--oracle", fleet.address(1)) == despite_a_loss


def test_a_task_is_proved_on_one_replica_whichever_episode_service_asks(fleet, tmp_path):
    opened = fleet.since_now("ScoreSubmission")
    # The shared episode services may not have noticed yet that a replica is back.
    with (
        episode_services(tmp_path, 2, fleet.address()) as envs,
        Client(env=envs.address(), token=TOKEN) as client,
    ):
        tokens = [client.create_episode(sloped(task_id=f"once{n}")).token for n in range(45)]
        assert all(opened())
        for token in tokens:
            assert client.join(token).call("submit_window", **window_json("10:00"))["ok"]
    # A submission that met a replica without the proof would have started a worker there.
    assert [len(workers_of(replica)) for replica in fleet.replicas] == [1, 1, 1]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_replica_that_leaves_costs_callers_nothing(fleet, how):
    served, stop = fleet.since_now("CheckProposal"), threading.Event()
    with Client(oracle=fleet.address(), token=TOKEN) as client, ThreadPoolExecutor() as threads:

        def check():
            while not stop.is_set():
                assert all(client.check(task, window("10:00")).valid for task in TASKS)

        callers = [threads.submit(check) for _ in range(3)]
        try:
            wait_until(lambda: all(served()), "each replica has answered")
            fleet.replicas[0].process.send_signal(how)
            # A health watch that held up the drain would do so for 30 seconds.
            assert fleet.replicas[0].process.wait(25) in (0, -signal.SIGKILL)
        finally:
            stop.set()
        for caller in callers:
            caller.result()


def test_streamed_turns_reach_every_episode_replica_and_outlive_one(envs):
    async def scenario():
        roomy = EpisodeSettings(max_turns=10_000, max_tool_calls=10_000)
        async with AsyncClient(env=envs.address(), token=TOKEN) as client:
            opened = [await client.create_episode(sloped(), settings=roomy) for _ in range(24)]
            agents = [await client.join(each.token) for each in opened]
            rounds = 0

            async def play_until(condition):
                nonlocal rounds
                while not condition():
                    rounds += 1
                    await asyncio.gather(*(agent.call("no_such_tool") for agent in agents))
                    await asyncio.sleep(0.05)

            served, unary = envs.since_now("TakeTurns"), envs.since_now("TakeTurn")
            await play_until(lambda: all(served()))
            assert unary() == [0, 0]
            envs.replicas[0].process.kill()
            await play_until(lambda last=rounds + 2: rounds == last)
            assert {agent.remaining_turns for agent in agents} == {10_000 - rounds}
            envs.replicas[0].stop()

    asyncio.run(asyncio.wait_for(scenario(), 90))
