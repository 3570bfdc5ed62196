"""Runs an audit as a map-reduce: replicas tally chunks of the set, and one adds up the tallies."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    generator: GeneratorSettings, start: int, count: int, settings: EpisodeSettings, window: int
) -> Iterator[AuditTasksRequest]:
    run = pb.AuditRun(generator=encode_generator(generator), settings=encode_settings(settings))
    for indices in chunks.runs(start, count, window):
        run.start, run.count = indices.start, len(indices)
        yield AuditTasksRequest(run=run)


def batch_requests(encoded_entries: Iterable[bytes], window: int) -> Iterator[AuditTasksRequest]:
    for group in chunks.groups(encoded_entries, len, window):
        yield AuditTasksRequest(batch=pb.AuditBatch(entries=map(pb.AuditEntry.FromString, group)))


def audit(
    client: Client, requests: Chunker, advance: Callable[[], None] = lambda: None
) -> pb.AuditReport:
    """`advance` is called once for each task that is done."""
    oracle = oracle_connection(client)
    window = oracle.window()
    tally_chunks = (_TallyChunk(request, advance) for request in requests(window))
    # On disk, they take no memory, and can be sent again if the replica that adds them is lost.
    with spooled(oracle.map_ordered(tally_chunks, window)) as tallies:
        *_, report = oracle.map_ordered([_ReduceChunk(tallies)], 1)
    return report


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
    def __init__(self, tallies: Spool[bytes]) -> None:
        self._tallies = tallies
        # gRPC reads on a thread for each call, and that of a lost call must not move the file.
        self._lock, self._reading = threading.Lock(), iter(tallies)

    def open(self, stub: Any, metadata: Metadata) -> Any:
        with self._lock:
            self._reading = reading = iter(self._tallies)

        def read() -> bytes | None:
            with self._lock:
                return next(reading, None) if reading is self._reading else None

        requests = (AuditTasksRequest(tally=pb.AuditTally.FromString(t)) for t in iter(read, None))
        return stub.AuditTasks(requests, metadata=metadata)

    def take(self, response: AuditTasksResponse) -> Sequence[pb.AuditReport]:
        return (response.report,) if response.HasField("report") else ()
