"""A user's function that never returns."""

import signal
import time

import pytest

from slotproof import AgentHandle
from slotproof._errors import busy
from tests.support.evaluations import BEST, BEST_REWARD, lines, tasks
from tests.support.in_process import in_process
from tests.support.servers import wait_until

# Each agent hangs in task 0, and plays any other well.
AGENTS = f"""
import asyncio, pathlib, threading
from slotproof import SlotproofError

def hangs(handle):
    return '"Person 0"' in handle.prompt

def forever():
    threading.Event().wait()

def blocking(handle):
    forever() if hangs(handle) else handle.call("submit_window", **{BEST})

def calling_after_the_end(handle):
    while hangs(handle):
        handle.call("view_room")
    blocking(handle)

def after_submitting(handle):
    handle.call("submit_window", **{BEST})
    pathlib.Path("submitted").touch()
    forever()

async def uncancellable(handle):
    while hangs(handle):
        try:
            await asyncio.to_thread(forever)
        except asyncio.CancelledError:
            pass
    await handle.call("submit_window", **{BEST})

async def blocking_the_loop(handle):
    await asyncio.sleep(0.2 if hangs(handle) else 0.4)
    forever() if hangs(handle) else await handle.call("submit_window", **{BEST})

def submits_or_waits(handle):
    forever() if hangs(handle) else after_submitting(handle)

def giving_up(handle):
    try:
        handle.call("submit_window", **{BEST})
    except SlotproofError:
        pass
"""


@pytest.fixture
def command(cli_process):
    (cli_process.folder / "hanging.py").write_text(AGENTS)

    def arguments(agent, count):
        name = cli_process.write("tasks.jsonl", *tasks(count))
        return "eval", name, "--agent", f"hanging:{agent}", "-o", "out", "--json"

    return arguments


def rewards(cli_process):
    return {e["task_id"]: e["reward"] for e in lines(cli_process.folder / "out/episodes.jsonl")}


@pytest.mark.parametrize("agent", ["blocking", "calling_after_the_end", "uncancellable"])
@pytest.mark.long
def test_a_hung_agent_earns_0_and_the_run_goes_on_and_exits(cli_process, command, agent):
    result = cli_process(*command(agent, 2), "-c", 1, "--idle-timeout-seconds", 1, status=1)
    assert rewards(cli_process) == {"task-0": 0, "task-1": pytest.approx(BEST_REWARD)}
    assert "still running at the idle time-out" in result.err


def test_an_agent_that_hangs_after_its_answer_keeps_the_reward(cli_process, command):
    cli_process(*command("after_submitting", 1), "--idle-timeout-seconds", 1, status=1)
    assert rewards(cli_process) == {"task-0": pytest.approx(BEST_REWARD)}


def test_a_blocked_event_loop_costs_only_the_episode_that_blocked_it(cli_process, command):
    result = cli_process(
        *command("blocking_the_loop", 3), "-c", 2, "--idle-timeout-seconds", 2, status=1
    )
    assert rewards(cli_process) == {"task-0": 0, "task-2": pytest.approx(BEST_REWARD)}
    assert result.json["failed"] == 1


def test_an_interrupt_saves_the_rewards_that_are_due_and_no_others(cli_process, command):
    process = cli_process.start(*command("submits_or_waits", 2))
    try:
        wait_until((cli_process.folder / "submitted").exists, "the agent has submitted")
    finally:
        process.send_signal(signal.SIGINT)
        err = process.communicate(timeout=60)[1]
    assert (process.returncode, b"Traceback" in err) == (130, False)
    assert rewards(cli_process) == {"task-1": pytest.approx(BEST_REWARD)}


@pytest.mark.parametrize("fails", [False, True], ids=["late", "refused"])
def test_a_wait_for_our_service_is_not_the_agents(command, monkeypatch, fails):
    turn = AgentHandle.turn

    def held_up(*arguments):
        if fails:
            raise busy("the queue is full", 1)
        time.sleep(1.8)
        return turn(*arguments)

    monkeypatch.setattr(AgentHandle, "turn", held_up)
    summary = in_process(*command("giving_up", 1), "--idle-timeout-seconds", 1.5, status=1).json
    assert (summary["failed"], summary["mean"].get("reward")) == (1, None)
