"""How much a service takes on at once."""

import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

import grpc
import pytest

from slotproof import EpisodeSettings, SlotproofError
from slotproof._client.blocking import env_connection
from slotproof._wire.episodes import encode_call
from slotproof.v1 import episode_service_pb2 as pb
from slotproof_env.episodes.admission import TurnQueue
from slotproof_gateway.openenv.sessions import SessionRegistry
from tests.e2e.limits.table import case
from tests.support.meetings import check, sloped
from tests.support.reference_data import ROOT

_BUSY = grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]


def filled_elsewhere(name, test):
    """Points to the test that fills a bound after making it small, and checks that it exists."""

    @case(name)
    def _(*_):
        files = (ROOT / "tests").rglob("test_*.py")
        assert any(f"def {test}(" in file.read_text() for file in files), f"{test} is gone"


filled_elsewhere(
    "Bytes in a turn and its replies, with 100 more for each call, before it is throttled",
    "test_large_turns_share_the_rate_evenly",
)
filled_elsewhere(
    "Bytes a second that throttled turns share in a process",
    "test_large_turns_share_the_rate_evenly",
)
filled_elsewhere(
    "Seconds that a turn is throttled",
    "test_no_turn_is_throttled_for_ever",
)
filled_elsewhere(
    "Calls of one method under way in a process",
    "test_calls_beyond_the_bound_are_told_when_to_return",
)
filled_elsewhere(
    "Bytes in the requests of one method under way",
    "test_requests_beyond_the_bytes_are_told_when_to_return",
)
filled_elsewhere(
    "Requests of one method being read from one connection",
    "test_stalled_uploads_hold_up_only_their_own_connection",
)
filled_elsewhere(
    "Open episodes in a store, unless --max-open-episodes is given",
    "test_the_store_holds_only_so_many_open_episodes",
)
filled_elsewhere(
    "Requests in one of an oracle's queues",
    "test_running_episodes_go_on_while_new_work_is_refused",
)
filled_elsewhere(
    "Bytes in one of an oracle's queues",
    "test_waiting_requests_are_bounded_in_bytes",
)
filled_elsewhere(
    "Bulk streams open at an oracle",
    "test_streams_are_bounded_and_one_that_is_refused_comes_back",
)
filled_elsewhere(
    "Checks and submissions that a process holds for the oracle",
    "test_checks_that_wait_for_the_oracle_are_bounded",
)
filled_elsewhere(
    "Bytes that a process holds for the oracle",
    "test_checks_that_wait_for_the_oracle_are_bounded",
)
filled_elsewhere(
    "Seconds that a check waits for the oracle",
    "test_a_turn_gives_up_on_a_silent_oracle_and_spends_nothing",
)
filled_elsewhere(
    "Seconds that a submission waits for the oracle",
    "test_a_turn_gives_up_on_a_silent_oracle_and_spends_nothing",
)
filled_elsewhere(
    "Seconds that a Python client waits for a busy service",
    "test_retries_end_and_an_oversized_message_gets_none",
)
filled_elsewhere(
    "Seconds that a solve may run past twice its time limit",
    "test_a_worker_that_goes_wrong_is_replaced",
)
filled_elsewhere(
    "Tasks in one tally of an audit",
    "test_a_tally_has_a_limit",
)
filled_elsewhere(
    "Your own policies in an audit",
    "test_a_bad_policy_is_refused",
)
filled_elsewhere(
    "Bytes in a TLS certificate or key file",
    "test_a_bad_file_is_named",
)


@case("Calls on one connection")
def _(services, most):
    """The server states it in its first frame, as HTTP/2's setting number 3."""
    host, _, port = services.servers.env.address.rpartition(":")
    with socket.create_connection((host, int(port)), 60) as peer, peer.makefile("rb") as answer:
        peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        settings = answer.read(int.from_bytes(answer.read(9)[:3]))
    assert dict(struct.iter_unpack(">HI", settings))[3] == most


@contextmanager
def _oracle_paused(services):
    """Every turn that checks a proposal then stays under way."""
    services.servers.oracle.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        services.servers.oracle.process.send_signal(signal.SIGCONT)


def _held(services, episodes, turns_each):
    """Sends all at once, and gives how many were taken. The first answer must be a refusal."""
    calls = [encode_call(check("10:00"))]
    # The first turn ends its episode, so the rest are answered without being stored.
    settings = EpisodeSettings(max_turns=1)
    tokens = [
        services.client.create_episode(sloped(), settings=settings).token for _ in range(episodes)
    ]
    answers = SimpleQueue()

    def send(token):
        turn = pb.TakeTurnRequest(episode_token=token, calls=calls)
        for response in env_connection(services.client).stub.TakeTurns(
            iter([pb.TakeTurnsRequest(requests=[turn] * turns_each)])
        ):
            for result in response.results:
                answers.put(result.error)

    with ThreadPoolExecutor(episodes) as threads, _oracle_paused(services):
        sent = threads.map(send, tokens)
        first = answers.get(timeout=25)
    list(sent)
    assert (first.code, first.retry_delay_seconds > 0) == (_BUSY, True)
    return sum(not answers.get_nowait().code for _ in range(episodes * turns_each - 1))


@case("Turns of one episode under way in a process")
def _(services, most):
    assert _held(services, 1, most + 1) == most


@case("Turns under way in a process")
def _(services, most):
    assert _held(services, 73, (most + 1) // 73) == most


@case("Bytes in the turns under way in a process")
def _(_, most):
    """Filling it over gRPC would mostly test the machine's memory."""
    queue = TurnQueue()
    for number in range(16):
        queue.enter(bytes([number]), most // 16)
    with pytest.raises(SlotproofError, match="too many turns") as refused:
        queue.enter(b"another", 1)
    assert refused.value.retry_delay
    queue.leave(bytes([0]), most // 16)
    queue.enter(b"another", 1)


@case("Bytes in one episode's turns under way in a process")
def _(_, most):
    queue = TurnQueue()
    for _half in range(2):
        queue.enter(b"one", most // 2)
    with pytest.raises(SlotproofError, match="too many turns of this episode"):
        queue.enter(b"one", 1)
    queue.enter(b"another", 1)


@case("Turns of one stream under way")
def _(services, most):
    """A stranger's turn needs no oracle, so it is answered as soon as it has a place."""
    calls, settings = [encode_call(check("10:00"))], EpisodeSettings(max_turns=1)
    tokens = [services.client.create_episode(sloped(), settings=settings).token for _ in range(8)]
    held = [pb.TakeTurnRequest(episode_token=tokens[n % 8], calls=calls) for n in range(most)]
    stranger = pb.TakeTurnRequest(episode_token="none")
    turns = pb.TakeTurnsRequest(requests=[*held[:-1], stranger, held[-1], stranger])
    with _oracle_paused(services):
        responses = env_connection(services.client).stub.TakeTurns(iter([turns]), timeout=60)
        (first,) = next(responses).results
    second = next(responses).results[0]
    list(responses)
    assert (first.position, second.position < most + 1) == (most - 1, True)


@case("OpenEnv sessions kept")
def _(services, most):
    sessions = SessionRegistry(services.client)
    first, second, *others = (sessions.new() for _ in range(most + 1))
    for session in (first, second, *others):
        sessions.keep(session)
    assert sessions.find(second.id) is second
    with pytest.raises(SlotproofError, match="there is no session"):
        sessions.find(first.id)
