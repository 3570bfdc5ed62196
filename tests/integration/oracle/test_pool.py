import asyncio
import os
from pathlib import Path

import pytest
from grpc import StatusCode

from slotproof import SlotproofError
from slotproof_oracle.server.pool import Pool
from tests.support import worker_jobs


@pytest.fixture(autouse=True)
def _workers_find_the_jobs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (worker_jobs.overrun_the_clock, "past its time limit"),
        (worker_jobs.overrun_cpu_time, "past its time limit"),
        (worker_jobs.exhaust_memory, "crashed"),
    ],
)
@pytest.mark.long
def test_a_worker_that_goes_wrong_is_replaced(job, cause):
    async def scenario():
        async with Pool(1, "jobs") as pool:
            first = await pool.run(os.getpid)
            with pytest.raises(SlotproofError, match=cause) as raised:
                await pool.run(job)
            assert raised.value.code is StatusCode.UNAVAILABLE
            assert await pool.run(os.getpid) != first

    asyncio.run(scenario())


def test_a_long_solve_loses_priority_and_the_next_job_has_it_again():
    async def scenario():
        async with Pool(1, "jobs") as pool:
            usual = await pool.run(worker_jobs.niceness)
            assert await pool.run(worker_jobs.niceness_of_a_long_solve) == min(19, usual + 10)
            assert await pool.run(worker_jobs.niceness) == usual

    asyncio.run(scenario())


def test_a_proof_that_waits_for_the_cpu_has_not_overrun():
    async def scenario():
        async with Pool(1, "jobs") as pool:
            assert await pool.run(os.getpid) == await pool.run(worker_jobs.wait_for_the_cpu)

    asyncio.run(scenario())
