"""Both clients against a server that is busy at first."""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from slotproof import AsyncClient, Client, SlotproofError
from slotproof._client import retry
from slotproof._errors import busy, encode_error
from slotproof._transport.channels import PUSHBACK
from slotproof.v1 import episode_service_pb2 as pb
from slotproof.v1 import episode_service_pb2_grpc as rpc
from slotproof.v1.grade_pb2 import TaskToGrade
from slotproof_eval.runs.grades import grade_rows

DELAY = 0.05
BUSY = grpc.StatusCode.RESOURCE_EXHAUSTED
ANSWER = pb.TakeTurnResponse(replies=[{"ok": True, "content_json": "{}"}])


class BusyService(rpc.EpisodeServiceServicer):
    """Refuses each turn twice. On a stream, that is first as an item, and then by ending it."""

    def __init__(self):
        self.arrivals = defaultdict(list)
        self.graded = []

    def note(self, request):
        self.arrivals[request.request_id].append(time.monotonic())
        return len(self.arrivals[request.request_id])

    def refuse(self, context):
        context.set_trailing_metadata([(PUSHBACK, str(round(1000 * DELAY)))])
        context.abort(BUSY, "busy")

    def ListTools(self, request, context):  # noqa: N802
        return pb.ListToolsResponse()

    def TakeTurn(self, request, context):  # noqa: N802
        count = self.note(request)
        if request.request_id == "oversized":
            context.abort(BUSY, "too large")
        return ANSWER if count > 2 and request.request_id != "never" else self.refuse(context)

    def TakeTurns(self, messages, context):  # noqa: N802
        for position, request in enumerate(r for message in messages for r in message.requests):
            count = self.note(request)
            if count == 2:
                self.refuse(context)
            result = {"response": ANSWER} if count > 2 else {"error": encode_error(busy("", DELAY))}
            yield pb.TakeTurnsResponse(results=[{"position": position, **result}])

    def GradeSubmissions(self, messages, context):  # noqa: N802
        """Each stream grades one message of submissions, and ends at the next."""
        has_tasks, served = False, False
        for message in messages:
            has_tasks |= bool(message.tasks)
            if served or not has_tasks:
                self.refuse(context)
            served = bool(message.submissions)
            self.graded += (ids := [each.task_id for each in message.submissions])
            results = [{"grade": {"episode": {"task_id": each}}} for each in ids]
            yield pb.GradeSubmissionsResponse(results=results)


@pytest.fixture
def server():
    service, running = BusyService(), grpc.server(ThreadPoolExecutor(4))
    rpc.add_EpisodeServiceServicer_to_server(service, running)
    service.address = f"127.0.0.1:{running.add_insecure_port('127.0.0.1:0')}"
    running.start()
    yield service
    running.stop(None).wait()


def turn(form, address, request_id=None):
    async def awaited():
        async with AsyncClient(env=address, stream_turns=form == "streamed") as client:
            return await (await client.join("token")).turn([], request_id=request_id)

    if form != "blocking":
        return asyncio.run(awaited())
    with Client(env=address) as client:
        return client.join("token").turn([], request_id=request_id)


@pytest.mark.parametrize("form", ["blocking", "unary", "streamed"])
def test_a_turn_comes_back_after_the_delay_under_the_same_id(server, form):
    assert turn(form, server.address) == [{}]
    ((first, second, third),) = server.arrivals.values()
    assert min(second - first, third - second) >= DELAY


@pytest.mark.parametrize("form", ["blocking", "unary"])
def test_retries_end_and_an_oversized_message_gets_none(server, form, monkeypatch):
    monkeypatch.setattr(retry, "RETRY_SECONDS", 4 * DELAY)
    for request_id, delay in (("never", DELAY), ("oversized", None)):
        with pytest.raises(SlotproofError) as raised:
            turn(form, server.address, request_id)
        assert (raised.value.code, raised.value.retry_delay) == (BUSY, delay)
    assert len(server.arrivals["never"]) > 1
    assert len(server.arrivals["oversized"]) == 1


def test_grading_goes_on_where_a_stream_ended(server):
    ids = [f"t{number}" for number in range(1_200)]
    with Client(env=server.address, token="any") as client:
        records = list(grade_rows(client, [TaskToGrade()], ids, [], replay=False))
    assert [record["task_id"] for record in records] == server.graded == ids
