import asyncio
import inspect
import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from grpc import StatusCode

import slotproof
from tests.support.meetings import sloped, task, window, window_json
from tests.support.servers import wait_until


def public(cls):
    return {name: value for name, value in inspect.getmembers(cls) if not name.startswith("_")}


@pytest.mark.parametrize("name", ["Client", "AgentHandle"])
def test_the_async_classes_take_the_same_arguments(name):
    def shapes(cls):
        return {
            key: list(inspect.signature(value).parameters) for key, value in public(cls).items()
        }

    assert shapes(getattr(slotproof, name)) == shapes(getattr(slotproof, f"Async{name}"))


def test_every_public_name_loads():
    assert all(getattr(slotproof, name) for name in slotproof.__all__)
    assert not hasattr(slotproof, "no_such_name")


def test_the_async_client_does_all_that_the_blocking_one_does(client, tmp_path):
    async def scenario():
        async with slotproof.local(store=tmp_path / "kept.db") as other:
            assert await other.solve(sloped()) == client.solve(sloped())
            solutions = [each async for each in other.solve_all([task(), sloped()])]
            assert solutions == list(client.solve_all([task(), sloped()]))
            assert await other.check(sloped(), window("10:00")) == client.check(
                sloped(), window("10:00")
            )
            assert await other.score(sloped(), None) == client.score(sloped(), None)
            (generated,) = [each async for each in other.generate(start=4)]
            assert [generated] == list(client.generate(start=4))

            opened = await other.create_episode(slotproof.GeneratorSettings(), index=4)
            agent = await other.join(opened.token)
            await agent.call("submit_window", **generated.solution.best_proposals[0].model_dump())
            return await other.end_episode(opened.episode_id)

    episode = asyncio.run(scenario())
    assert episode.metrics["submission_optimal"] == 1
    with slotproof.local(store=tmp_path / "kept.db") as later:
        assert later.get_episode(episode.episode_id) == episode


def test_numpy_numbers_serve_as_arguments(client):
    agent = client.join(client.create_episode(sloped()).token)
    assert agent.call("check_proposal", **window_json("10:00", day=np.int64(0)))["valid"]


def test_a_failure_of_the_callers_iterator_reaches_the_caller(client):
    def tasks():
        yield task()
        raise LookupError("the caller's own")

    with pytest.raises(LookupError, match="the caller's own"):
        list(client.solve_all(tasks()))


def test_a_service_that_is_not_there_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with (
            slotproof.Client(oracle=address) as client,
            pytest.raises(
                slotproof.SlotproofError, match=f"cannot reach the oracle at {address}"
            ) as raised,
        ):
            client.solve(task())
    assert raised.value.code is StatusCode.UNAVAILABLE


@pytest.mark.parametrize("killed", [False, True])
def test_local_services_are_private_and_end_with_their_parent(killed):
    script = "import slotproof\nwith slotproof.local() as c: c.create_episode(); input('\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        assert len(children) == 3
        assert not [port for child in children for port in child.net_connections("inet")]
        arguments = children[0].cmdline()
        scratch = Path(arguments[arguments.index("--scratch") + 1])
        assert stat.S_IMODE(os.stat(scratch).st_mode) == 0o700
        if killed:
            parent.kill()
        else:
            parent.communicate(b"\n")

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, children)), "the services and the worker end")
    assert not scratch.exists()
