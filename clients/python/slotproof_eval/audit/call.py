"""Runs an audit as a map-reduce: replicas tally chunks of the set, and one adds up the tallies."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any

from slotproof._client import chunks
from slotproof._client.blocking import Client, oracle_connection
from slotproof._files.spool import Spool, spooled
from slotproof._generation import GeneratorSettings
from slotproof._models.episodes import EpisodeSettings
from slotproof._transport.channels import Metadata
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import encode_generator
from slotproof.v1 import audit_pb2 as pb
from slotproof.v1.oracle_service_pb2 import AuditTasksRequest, AuditTasksResponse

# Cuts a set of tasks into requests, given how many calls can be in flight at once.
Chunker = Callable[[int], Iterable[AuditTasksRequest]]


def run_requests(
    generator: GeneratorSettings,
    start: int,
    count: int,
    settings: EpisodeSettings,
    window: int,
    family: str = "",
) -> Iterator[AuditTasksRequest]:
    """`family` picks among the tasks of a mix."""
    run = pb.AuditRun(
        generator=encode_generator(generator), settings=encode_settings(settings), family=family
    )
    for indices in chunks.runs(start, count, window):
        run.start, run.count = indices.start, len(indices)
        yield AuditTasksRequest(run=run)


def batch_requests(encoded_entries: Iterable[bytes], window: int) -> Iterator[AuditTasksRequest]:
    for group in chunks.groups(encoded_entries, len, window):
        yield AuditTasksRequest(batch=pb.AuditBatch(entries=map(pb.AuditEntry.FromString, group)))


def audit(client: Client, requests: Chunker) -> pb.AuditReport:
    with tallied(client, requests) as tallies:
        return report_on(client, tallies)


def tallied(
    client: Client,
    requests: Chunker,
    advance: Callable[[], None] = lambda: None,
    *,
    singly: bool = False,
) -> AbstractContextManager[Spool[bytes]]:
    """`advance` is called once for each task that is done. `singly` gives each its own tally."""
    oracle = oracle_connection(client)
    window = oracle.window()
    asked = chain.from_iterable(map(_singly, requests(window))) if singly else requests(window)
    # On disk, they take no memory, and can be sent again if the replica that adds them is lost.
    return spooled(oracle.map_ordered((_TallyChunk(each, advance) for each in asked), window))


def report_on(
    client: Client, tallies: Iterable[bytes], played: Sequence[pb.AuditPolicy] = ()
) -> pb.AuditReport:
    """The policies that the caller has `played` count in the verdict."""
    *_, report = oracle_connection(client).map_ordered([_ReduceChunk(tallies, played)], 1)
    return report


def reports_on_each(client: Client, single_tallies: Iterable[bytes]) -> Iterator[pb.AuditReport]:
    """Yields a report on each task alone, except that its flags include `duplicate`."""
    seen: set[bytes] = set()
    for encoded in single_tallies:
        for identity in pb.AuditTally.FromString(encoded).identities:
            report = report_on(client, [encoded])
            if identity in seen:
                next(flag for flag in report.flags if flag.name == "duplicate").tasks = 1
            seen.add(identity)
            yield report


def _singly(request: AuditTasksRequest) -> Iterator[AuditTasksRequest]:
    for entry in request.batch.entries:
        yield AuditTasksRequest(batch=pb.AuditBatch(entries=[entry]))
    for index in range(request.run.start, request.run.start + request.run.count):
        single = AuditTasksRequest(run=request.run)
        single.run.start, single.run.count = index, 1
        yield single


class _TallyChunk:
    def __init__(self, request: AuditTasksRequest, advance: Callable[[], None]) -> None:
        request.as_tally = True
        self._request, self._advance = request, advance
        self._done, self._tallied = 0, False

    def open(self, stub: Any, metadata: Metadata) -> Any:
        return stub.AuditTasks(iter([self._request]), metadata=metadata)

    def take(self, response: AuditTasksResponse) -> Sequence[bytes]:
        while self._done < response.tasks_audited:
            self._done += 1
            self._advance()
        # A replica can be lost between its tally and the end of the call.
        if self._tallied or not response.HasField("tally"):
            return ()
        self._tallied = True
        return (response.tally.SerializeToString(),)


class _ReduceChunk:
    def __init__(self, tallies: Iterable[bytes], played: Sequence[pb.AuditPolicy]) -> None:
        self._tallies, self._played = tallies, played
        # gRPC reads on a thread for each call, and that of a lost call must not move the file.
        self._lock, self._reading = threading.Lock(), iter(tallies)

    def open(self, stub: Any, metadata: Metadata) -> Any:
        with self._lock:
            self._reading = reading = iter(self._tallies)

        def read() -> bytes | None:
            with self._lock:
                return next(reading, None) if reading is self._reading else None

        requests = (AuditTasksRequest(tally=pb.AuditTally.FromString(t)) for t in iter(read, None))
        played = (AuditTasksRequest(policy=policy) for policy in self._played)
        return stub.AuditTasks(chain(requests, played), metadata=metadata)

    def take(self, response: AuditTasksResponse) -> Sequence[pb.AuditReport]:
        return (response.report,) if response.HasField("report") else ()
