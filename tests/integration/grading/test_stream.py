"""Grading through real services, while the oracle is restarted and stopped."""

import queue

import grpc
import pytest

from slotproof._wire.tasks import encode_proposal, encode_task
from slotproof.v1 import episode_service_pb2 as pb
from slotproof.v1.episode_service_pb2_grpc import EpisodeServiceStub
from tests.support.meetings import (
    sloped,
    window,
)
from tests.support.servers import TOKEN


@pytest.mark.long
def test_the_stream_survives_a_new_oracle_and_ends_rather_than_give_a_zero_without_one(servers):
    outbox = queue.Queue()
    good = {"task_id": "a", "proposal": encode_proposal(window("11:00"))}
    malformed = {"task_id": "a", "proposal": {"meeting": {"start_time_utc": "noon"}}}
    with grpc.insecure_channel(servers.start_both().env.address) as channel:
        metadata = [("authorization", f"Bearer {TOKEN}")]
        responses = EpisodeServiceStub(channel).GradeSubmissions(
            iter(outbox.get, None), metadata=metadata
        )
        outbox.put(pb.GradeSubmissionsRequest(tasks=[{"task": encode_task(sloped(task_id="a"))}]))
        assert not next(responses).results
        servers.oracle.stop()
        servers.start_oracle()
        outbox.put(pb.GradeSubmissionsRequest(submissions=[good, malformed, {"task_id": "b"}]))
        graded, bad, unknown = next(responses).results
        assert graded.grade.episode.reward == pytest.approx(0.8)
        assert (bad.error.code, bad.grade.episode.end_reason) == (3, "no_submission")
        assert (unknown.error.code, unknown.HasField("grade")) == (5, False)

        servers.oracle.stop()
        outbox.put(pb.GradeSubmissionsRequest(submissions=[good]))
        with pytest.raises(grpc.RpcError) as raised:
            next(responses)
        outbox.put(None)
    assert raised.value.code() is grpc.StatusCode.UNAVAILABLE
