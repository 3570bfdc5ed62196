"""Serves one AuditTasks call: maps its tasks over the workers, and merges their tallies."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import aclosing
from functools import partial
from typing import Any

from slotproof._errors import invalid_field
from slotproof._models.results import MAX_OWN_POLICIES
from slotproof._wire.episodes import decode_settings
from slotproof._wire.tasks import decode_generator
from slotproof.v1 import audit_pb2
from slotproof.v1 import oracle_service_pb2 as pb
from slotproof_common.server.streams import map_ordered
from slotproof_oracle.audit import examine
from slotproof_oracle.audit.report import report_of
from slotproof_oracle.audit.tally import FullTally, PartialTally
from slotproof_oracle.audit.tally_wire import MAX_TALLY_TASKS, decode_tally, encode_tally
from slotproof_oracle.families.registry import FAMILIES, family_named
from slotproof_oracle.server import jobs
from slotproof_oracle.server.pool import Pool

_Job = Callable[[], Coroutine[Any, Any, PartialTally]]


async def audit(
    pool: Pool, requests: AsyncIterator[pb.AuditTasksRequest]
) -> AsyncIterator[pb.AuditTasksResponse]:
    first = await anext(requests, None)
    total = PartialTally() if first is not None and first.as_tally else FullTally()
    played: list[audit_pb2.AuditPolicy] = []
    parts = map_ordered(_jobs(pool, first, requests, played), lambda job: job(), 2 * pool.size)
    async with aclosing(parts):
        async for part in parts:
            total.merge(part)
            if isinstance(total, PartialTally) and total.tasks > MAX_TALLY_TASKS:
                problem = f"takes at most {MAX_TALLY_TASKS:,} tasks; tally the set in parts"
                raise invalid_field("as_tally", problem)
            yield pb.AuditTasksResponse(tasks_audited=total.tasks)
    if total.family is None:
        raise invalid_field("source", "the stream had no task; send a run or a batch of tasks")
    if isinstance(total, PartialTally):
        if played:
            raise invalid_field("policy", "cannot go into a tally; send it when you add them up")
        yield pb.AuditTasksResponse(tasks_audited=total.tasks, tally=encode_tally(total))
    else:
        report = report_of(total, FAMILIES[total.family].auditor(), played)
        yield pb.AuditTasksResponse(tasks_audited=total.tasks, report=report)


async def _jobs(
    pool: Pool,
    request: pb.AuditTasksRequest | None,
    rest: AsyncIterator[pb.AuditTasksRequest],
    played: list[audit_pb2.AuditPolicy],
) -> AsyncIterator[_Job]:
    """The caller's own policies take no work, and are added to `played`."""
    entries_seen = 0
    while request is not None:
        if request.HasField("run"):
            for job in _jobs_of_run(pool, request.run):
                yield job
        elif request.HasField("batch"):
            entries = request.batch.entries
            if request.batch.family:
                yield partial(_no_tasks, request.batch.family)
            for chunk in jobs.chunks(range(len(entries)), pool.size):
                chosen = entries[chunk.start : chunk.stop]
                first = entries_seen + chunk.start
                yield partial(pool.run, examine.audit_entries, jobs.prove_optimum, chosen, first)
            entries_seen += len(entries)
        elif request.HasField("tally"):
            yield partial(pool.run, decode_tally, request.tally)
        elif request.HasField("policy"):
            played.append(request.policy)
            if len(played) > MAX_OWN_POLICIES:
                raise invalid_field("policy", f"an audit takes at most {MAX_OWN_POLICIES}")
        else:
            raise invalid_field("source", "is empty; set run, batch, tally or policy")
        request = await anext(rest, None)


async def _no_tasks(family: str) -> PartialTally:
    family_named(family)
    return PartialTally(family)


def _jobs_of_run(pool: Pool, run: audit_pb2.AuditRun) -> Iterator[_Job]:
    generator, settings = decode_generator(run.generator), decode_settings(run.settings)
    indices = jobs.indices_of(run.start, run.count)
    # An empty run still has its settings checked, and still names the family.
    for chunk in jobs.chunks(indices, pool.size) if indices else [indices]:
        arguments = generator, chunk, settings, run.family
        yield partial(pool.run, examine.audit_run, jobs.prove_optimum, *arguments)
