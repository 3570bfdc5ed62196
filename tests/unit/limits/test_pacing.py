"""Long turns give way to short ones, and large turns share a rate limit."""

import asyncio
import math
import selectors
import threading
import time

import pytest

from slotproof_env.core import scheduling
from slotproof_env.core.scheduling import (
    UNTHROTTLED_BYTES,
    Pacer,
    ThreadPacer,
    Throttle,
    run_in_thread,
)

MB = 1_000_000


class SkippingSelector(selectors.DefaultSelector):
    """Moves a made-up clock forward wherever the loop would wait."""

    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []

    def monotonic(self):
        return self.now

    perf_counter = monotonic


@pytest.fixture
def simulate(monkeypatch):
    """Runs a coroutine function, which is given the clock."""
    monkeypatch.setattr(scheduling, "time", clock := SkippingSelector())
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = clock.monotonic
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        yield lambda main: runner.run(main(clock))


@pytest.mark.parametrize(
    ("steps", "backs_off", "pauses"), [(32, True, False), (33, True, True), (33, False, False)]
)
def test_a_turn_of_many_calls_gets_no_long_first_slice(simulate, steps, backs_off, pauses):
    async def main(clock):
        pacer, others = Pacer(backs_off=backs_off, steps=steps), []
        asyncio.get_running_loop().call_soon(others.append, "ran")
        clock.now += 0.001
        await pacer.yield_to_loop()
        return bool(others)

    assert simulate(main) is pauses


async def long_turn(clock, steps):
    pacer = Pacer(backs_off=True)
    for _ in range(steps):
        clock.now += 0.0001
        await pacer.yield_to_loop()


def test_a_short_turn_waits_for_one_slice_however_many_turns_are_long(simulate):
    async def main(clock):
        long_turns = [asyncio.create_task(long_turn(clock, 1_000)) for _ in range(80)]
        await asyncio.sleep(0.5)
        began = clock.now
        # Like a real turn, it needs the loop several times.
        for _ in range(8):
            clock.now += 0.0002
            await asyncio.sleep(0)
        assert not any(turn.done() for turn in long_turns)
        return clock.now - began - 8 * 0.0002

    assert simulate(main) < 0.0005


def test_long_turns_lose_no_time_on_a_loop_with_nothing_else_to_do(simulate):
    async def main(clock):
        await asyncio.gather(*(long_turn(clock, 1_000) for _ in range(3)))
        return clock.now

    assert simulate(main) == pytest.approx(0.3, abs=0.02)


def waits(simulate, sizes, small_turns_of="other", for_seconds=math.inf):
    """When each of these turns, sent at once, gets through."""

    async def main(clock):
        throttle = Throttle()

        async def play_small_turns():
            while clock.now < for_seconds:
                await throttle.wait(small_turns_of, 100)
                await asyncio.sleep(0.1)

        async def wait(size):
            await throttle.wait("large", UNTHROTTLED_BYTES + size)
            return clock.now

        player = asyncio.create_task(play_small_turns())
        through = await asyncio.gather(*map(wait, sizes))
        player.cancel()
        return through

    return simulate(main)


def test_large_turns_share_the_rate_evenly(simulate):
    second = scheduling.THROTTLED_BYTES_PER_SECOND
    through = waits(simulate, [0, second // 10, 2 * second, 2 * second])
    assert through == pytest.approx([0, 0.3, 4.1, 4.1], abs=0.1)


def test_no_turn_is_throttled_for_ever(simulate):
    assert waits(simulate, [90 * MB]) == pytest.approx(
        [scheduling.LONGEST_THROTTLE_SECONDS], abs=0.1
    )


def test_an_agent_that_plays_alone_is_not_throttled(simulate):
    assert waits(simulate, [30 * MB], small_turns_of="large") == [0]


def test_the_throttle_lifts_once_the_others_have_stopped(simulate):
    assert waits(simulate, [30 * MB], for_seconds=2) == pytest.approx([3], abs=0.2)


def test_throttled_turns_leave_room_for_others_to_be_admitted(simulate):
    assert [seconds > 0 for seconds in waits(simulate, [30 * MB] * 4)] == [True] * 3 + [False]


def test_a_short_step_aside_does_not_wait_for_a_long_one_to_end():
    begun, overtaken = threading.Event(), threading.Event()

    def long_step():
        pacer, deadline = ThreadPacer(), time.monotonic() + 30
        begun.set()
        while not overtaken.is_set() and time.monotonic() < deadline:
            pacer.yield_to_loop()
        return overtaken.is_set()

    async def main():
        long = asyncio.create_task(run_in_thread(long_step))
        await asyncio.to_thread(begun.wait)
        await run_in_thread(overtaken.set)
        return await long

    assert asyncio.run(main())
