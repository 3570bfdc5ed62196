"""Real replicas that stop or freeze. The rules do not depend on the store, so these use SQLite."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slotproof import Client, EpisodeSettings
from tests.support.in_process import InProcessCommands
from tests.support.meetings import LOOK, sloped, sloped_json, submit
from tests.support.servers import Servers


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path) as own:
        yield own.start_both()


def test_an_exams_episode_in_play_during_an_outage_has_no_reward_unless_it_went_on(
    servers, tmp_path
):
    cli = InProcessCommands(tmp_path, servers.variables)
    names = ("read", "played", "went-on", "read-afterwards", "untouched")
    tasks = cli.write("tasks.jsonl", *(sloped_json(task_id=name) for name in names))
    seats = cli("exam", "open", tasks, "--json").lines
    with Client(env=servers.env.address) as client:
        _, played, went_on = (client.join(seat["token"]) for seat in seats[:3])
        played.turn([LOOK])
        # However short the restart, an answer that was sent during it is lost.
        servers.env.stop(signal.SIGTERM)
        servers.start_env()
        went_on.turn([LOOK])
        client.join(seats[3]["token"])
    for flags in ([], ["--close"]):
        result = cli("exam", "results", seats[0]["exam_id"], "--json", *flags, status=1)
        assert [line["reward"] for line in result.lines] == [None, None, 0, 0, 0]
        assert "an outage of the service, with no reward: read, played\n" in result.err
        assert "2 episodes with no turn" in result.err


@pytest.mark.parametrize("flags", [[], ["--close"]])
def test_results_just_after_a_crash_wait_to_learn_of_the_outage(servers, tmp_path, flags):
    """A replica that is killed cannot give up its lease, so at first it seems only to be slow."""
    cli = InProcessCommands(tmp_path, servers.variables)
    (seat,) = cli("exam", "open", cli.write("task.json", sloped_json()), "--json").lines
    with Client(env=servers.env.address) as client:
        client.join(seat["token"]).turn([LOOK])
    servers.env.stop(signal.SIGKILL)
    servers.start_env()
    (line,) = cli("exam", "results", seat["exam_id"], "--json", *flags, status=1).lines
    assert (line["end_reason"], line["reward"]) == ("service_failure", None)


@pytest.mark.parametrize("replicas", [1, 2])
def test_an_answer_sent_in_time_to_a_frozen_replica_counts(servers, replicas):
    other = servers.start_env_replica() if replicas > 1 else servers.env
    agents, operator = Client(**servers.connection), Client(env=other.address, token=servers.token)
    with agents, operator, ThreadPoolExecutor(3) as threads:
        ended = agents.create_episode(sloped())
        settings = EpisodeSettings(idle_timeout_seconds=2)
        timed, idle = (agents.create_episode(sloped(), settings=settings) for _ in range(2))
        handles = [agents.join(each.token) for each in (ended, timed)]
        servers.env.process.send_signal(signal.SIGSTOP)
        turns = [threads.submit(each.turn, [submit("11:00")]) for each in handles]
        time.sleep(0.5)
        ending = threads.submit(operator.end_episode, ended.episode_id)
        time.sleep(3)
        servers.env.process.send_signal(signal.SIGCONT)
        assert all(turn.result()[0]["ok"] for turn in turns)
        results = [ending.result(), *(operator.end_episode(e.episode_id) for e in (timed, idle))]
    assert [each.reward for each in results] == pytest.approx([0.8, 0.8, 0])


def test_health_names_an_oracle_that_is_frozen(servers, standalone_cli):
    servers.oracle.process.send_signal(signal.SIGSTOP)
    error = standalone_cli("health", servers.env.address, status=1).err
    assert ("the oracle does not answer" in error, "store" in error) == (True, False)
    servers.oracle.process.send_signal(signal.SIGCONT)
    for service in (servers.env, servers.oracle):
        assert standalone_cli("health", service.address).out == "serving\n"
