"""The AuditTasks call."""

from collections.abc import Callable, Iterable, Iterator

from slotproof._client.blocking import Client
from slotproof._client.requests import Feed
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.generation import GeneratorSettings
from slotproof._wire.episodes import encode_settings
from slotproof._wire.tasks import encode_generator
from slotproof.v1 import audit_pb2 as pb
from slotproof.v1.oracle_service_pb2 import AuditTasksRequest

_MOST_ENTRIES = 256
_MOST_BYTES = 2**20


def run_request(
    generator: GeneratorSettings, start: int, count: int, settings: EpisodeSettings
) -> AuditTasksRequest:
    run = pb.AuditRun(
        generator=encode_generator(generator),
        start=start,
        count=count,
        settings=encode_settings(settings),
    )
    return AuditTasksRequest(run=run)


def batch_requests(encoded_entries: Iterable[bytes]) -> Iterator[AuditTasksRequest]:
    request, size = AuditTasksRequest(), 0
    for entry in encoded_entries:
        if size and (
            size + len(entry) > _MOST_BYTES or len(request.batch.entries) == _MOST_ENTRIES
        ):
            yield request
            request, size = AuditTasksRequest(), 0
        request.batch.entries.add().ParseFromString(entry)
        size += len(entry)
    if size:
        yield request


def audit(
    client: Client,
    requests: Iterable[AuditTasksRequest],
    advance: Callable[[], None] = lambda: None,
) -> pb.AuditReport:
    """`advance` is called once for each task that is done."""
    source, done, report = Feed(requests), 0, pb.AuditReport()
    call = client._oracle.AuditTasks(source, metadata=client._operator)
    try:
        for response in client._oracle_link.stream(call):
            for _ in range(done, response.tasks_audited):
                advance()
            done, report = response.tasks_audited, response.report
    finally:
        source.raise_failure()
    return report
