"""OpenEnv resets take a mix of their own, or the mix or task file that the server was given."""

import pytest

from slotproof import read_tasks
from tests.support.http_front import HttpFront

MIX = "meeting:easy=2,agenda:1"


@pytest.fixture
def serving(servers, shared_servers):
    servers.oracle = shared_servers.oracle
    return lambda *flags: HttpFront(servers, flags=flags)


def state_after(front, **reset):
    """The state once the episode is over, when it gives a random task's arguments."""
    with front.socket() as socket:
        socket.ask("reset", reset)
        front.fail(socket.state()["service_episode_id"])
        return socket.state()


def test_a_reset_takes_its_own_mix_or_else_the_servers(serving, front, client):
    ids = [each.task.task_id for each in client.generate({"mix": MIX}, count=3)]
    served = serving("--mix", MIX)
    assert [state_after(front, mix=MIX, index=n)["task_id"] for n in range(3)] == ids
    assert [state_after(served, index=n)["task_id"] for n in range(3)] == ids
    drawn = state_after(served)
    assert state_after(front, **drawn["reset_arguments"])["task_id"] == drawn["task_id"]
    own = {"family": "meeting", "index": 0}
    assert state_after(served, **own)["task_id"] == state_after(front, **own)["task_id"]
    assert "agneda" in str(front.post("/reset", {"mix": "agneda"}, 422))


def test_a_served_file_gives_its_lines_with_their_settings(serving, cli):
    cli("generate", "--mix", MIX, "-n", 3, "--reward-mode", "optimal", "-o", "tasks.jsonl")
    ids = [task.task_id for task in read_tasks(cli.folder / "tasks.jsonl")]
    served = serving("--tasks", str(cli.folder / "tasks.jsonl"))
    listed = served.post("/slotproof/tasks", {"split": "train"})["tasks"]
    assert [state_after(served, **reset)["task_id"] for reset in listed] == ids
    assert state_after(served, seed=4)["task_id"] == ids[1]
    drawn = state_after(served)
    assert drawn["task_id"] == ids[drawn["reset_arguments"]["index"]]
    assert served.episode(drawn["service_episode_id"]).settings.reward_mode == "optimal"
    for field, value in (("index", 3), ("split", "eval"), ("difficulty", "hard")):
        assert field in str(served.post("/reset", {field: value}, 422))


def test_a_bad_mix_or_file_stops_the_server_before_it_starts(cli_process):
    private = "--http", "127.0.0.1:0", "--listen", "127.0.0.1:0", "--oracle", "127.0.0.1:0"
    for flags, words in (
        (("--mix", "meeting,agenda:hrad"), 'there is no preset "hrad"'),
        (("--tasks", "missing.jsonl"), "missing.jsonl: cannot be read"),
    ):
        assert words in cli_process("serve", *private, *flags, status=2).err
