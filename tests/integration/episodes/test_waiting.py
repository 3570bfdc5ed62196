"""What a turn does while it waits on us. The service runs here, so that its bounds can be small."""

import asyncio
import signal
import time
from contextlib import asynccontextmanager

import pytest
from grpc import StatusCode

from slotproof import SlotproofError
from slotproof._wire.episodes import encode_call
from slotproof._wire.tasks import encode_task
from slotproof.v1 import episode_service_pb2 as pb
from slotproof_common.server.access import token_hash
from slotproof_env.episodes import heartbeat, oracle_client, termination
from slotproof_env.server.service import EpisodeService
from slotproof_env.store import records
from slotproof_env.store.locations import open_store
from tests.support.meetings import check, sloped, submit


@pytest.fixture
def store(new_store, tmp_path):
    return new_store(tmp_path)


@pytest.fixture
def running(shared_servers, store, monkeypatch):
    @asynccontextmanager
    async def run():
        link = oracle_client.OracleClient(shared_servers.oracle.address)
        async with link as oracle, open_store(store.url, must_exist=False) as opened:
            service = EpisodeService(opened, oracle, 10, "")
            async with service.maintenance(None):
                yield service

    monkeypatch.setenv("SLOTPROOF_TOKEN", shared_servers.token)
    return run


def open_episode(service, name):
    return service.create_episode(
        pb.CreateEpisodeRequest(request_id=name, task=encode_task(sloped()))
    )


def take(service, token, call):
    request = pb.TakeTurnRequest(request_id="1", episode_token=token, calls=[encode_call(call)])
    return service.take_turn(request)


def exam_request(count=3):
    return pb.CreateExamRequest(request_id="again", generator={"difficulty": "easy"}, count=count)


@pytest.mark.long
def test_tries_at_one_exam_overlap_fail_or_repeat_and_open_it_once(running, store, monkeypatch):
    async def play():
        async with running() as service:
            generate = service._oracle.generate

            async def fail_last(request):
                if request.index == 2:
                    raise SlotproofError(StatusCode.UNAVAILABLE, "the oracle is down")
                return await generate(request)

            with monkeypatch.context() as patch:
                patch.setattr(service._oracle, "generate", fail_last)
                with pytest.raises(SlotproofError, match="the oracle is down"):
                    await service.create_exam(exam_request())
            exams = await asyncio.gather(*(service.create_exam(exam_request()) for _ in range(2)))
            exams.append(await service.create_exam(exam_request()))
            with pytest.raises(SlotproofError, match='"again" was used for a different request'):
                await service.create_exam(exam_request(2))
            hashes = [map(token_hash, exam.episode_tokens) for exam in exams]
            read = service._termination.with_token
            return exams, {tuple([(await read(h)).episode_id for h in each]) for each in hashes}

    exams, episodes = asyncio.run(play())
    (exam_id,), (ids,) = {exam.exam_id for exam in exams}, episodes
    query = "SELECT exam_id, episode_id FROM episodes WHERE ended_at IS NULL ORDER BY exam_position"
    assert [tuple(row) for row in store.run(query)] == [(exam_id, each) for each in ids]


def test_certificates_given_out_during_a_reopening_stop_it(running, store, monkeypatch):
    async def play():
        async with running() as service:
            first = (await service.create_exam(exam_request(1))).exam_id
            prove = service._oracle.score_no_answer

            async def disclose_then_prove(*arguments):
                asked = pb.GradeExamRequest(exam_id=first, close=True, include_certificates=True)
                assert [each.HasField("task") async for each in service.grade_exam(asked)] == [True]
                return await prove(*arguments)

            monkeypatch.setattr(service._oracle, "score_no_answer", disclose_then_prove)
            with pytest.raises(SlotproofError, match="no longer secret"):
                await service.create_exam(
                    pb.CreateExamRequest(request_id="b", reopen_exam_id=first)
                )
            with pytest.raises(SlotproofError, match="no longer secret"):
                await service.create_exam(
                    pb.CreateExamRequest(request_id="c", reopen_exam_id=first)
                )

    asyncio.run(play())
    assert not store.run("SELECT 1 FROM episodes WHERE ended_at IS NULL")


def test_an_agent_cannot_be_excused_by_filling_the_queue_for_the_oracle(running, monkeypatch):
    async def play():
        async with running() as service:
            tasks = [{"task": encode_task(sloped())}] * 2
            exam = await service.create_exam(pb.CreateExamRequest(request_id="exam", tasks=tasks))
            tokens = [*exam.episode_tokens, (await open_episode(service, "a")).episode_token]
            turns = (take(service, token, submit("09:00")) for token in tokens)
            return await asyncio.gather(*turns, return_exceptions=True)

    monkeypatch.setattr(oracle_client, "MAX_UNANSWERED", 1)
    assert [each.done for each in asyncio.run(play())] == [True] * 3


@pytest.mark.parametrize(
    ("limit", "call"), [("_CHECK_SECONDS", check("10:00")), ("_PROOF_SECONDS", submit("10:00"))]
)
def test_a_turn_gives_up_on_a_silent_oracle_and_spends_nothing(
    running, shared_servers, monkeypatch, limit, call
):
    async def play():
        async with running() as service:
            opened = await open_episode(service, "a")
            shared_servers.oracle.process.send_signal(signal.SIGSTOP)
            try:
                with pytest.raises(SlotproofError, match="the oracle is unavailable"):
                    await take(service, opened.episode_token, call)
            finally:
                shared_servers.oracle.process.send_signal(signal.SIGCONT)
            asking = pb.GetEpisodeRequest(episode_id=opened.episode.episode_id)
            return opened.episode, (await service.get_episode(asking)).episode

    monkeypatch.setattr(oracle_client, limit, 0.1)
    before, after = asyncio.run(play())
    assert after == before


@pytest.mark.parametrize(("waited", "end_reason"), [(200, None), (0, "idle_timeout")])
def test_the_time_that_a_turn_waits_for_the_store_is_not_idle_time(
    running, store, waited, end_reason
):
    async def play():
        async with running() as service:
            hashed = token_hash((await open_episode(service, "a")).episode_token)
            store.move_back(1_900, "episodes", "active_at")
            store.as_if_up_for(9_000)
            return await service._live.termination.with_token(
                hashed, "1", time.monotonic() - waited
            )

    assert asyncio.run(play()).status.end_reason == end_reason


@pytest.mark.parametrize("in_exam", [False, True])
def test_an_ending_waits_for_its_own_replicas_turn_however_new(running, shared_servers, in_exam):
    async def play():
        async with running() as service:
            if in_exam:
                request = pb.CreateExamRequest(
                    request_id="exam", tasks=[{"task": encode_task(sloped())}]
                )
                exam = await service.create_exam(request)
                token = exam.episode_tokens[0]
                grades = service.grade_exam(pb.GradeExamRequest(exam_id=exam.exam_id, close=True))
                end = anext(grades)
            else:
                opened = await open_episode(service, "a")
                token = opened.episode_token
                end = service.end_episode(
                    pb.EndEpisodeRequest(episode_id=opened.episode.episode_id)
                )
            # Once a round has found the loop idle, an ending need not wait for the next.
            await service._live.watermarks.advance()
            shared_servers.oracle.process.send_signal(signal.SIGSTOP)
            try:
                turn = asyncio.ensure_future(take(service, token, submit("11:00")))
                await asyncio.sleep(0.05)
                ending = asyncio.ensure_future(end)
                await asyncio.sleep(0.2)
            finally:
                shared_servers.oracle.process.send_signal(signal.SIGCONT)
            await turn
            return (await ending).grade.episode if in_exam else (await ending).episode

    ended = asyncio.run(play())
    assert (ended.end_reason, ended.reward) == ("submitted", pytest.approx(0.8))


def add_replica(store, silent_for):
    """Adds one that has been frozen, or cut off from the store, for that many seconds."""
    then = time.time() - silent_for
    store.run("INSERT INTO leases VALUES ('other', ?, ?, ?, ?, FALSE)", then - 1, then, then, then)


@pytest.mark.parametrize(
    ("silent_for", "in_exam", "times_out", "is_abandoned"),
    [
        (5, False, False, False),
        (30, False, False, True),
        (30, True, False, False),
        (70, True, True, True),
    ],
)
@pytest.mark.long
def test_endings_wait_for_a_silent_replica_but_not_for_ever(
    running, store, monkeypatch, silent_for, in_exam, times_out, is_abandoned
):
    async def play():
        async with running() as service:
            idle, left = [(await open_episode(service, name)).episode.episode_id for name in "ab"]
            await service._live.watermarks.advance()
            store.as_if_up_for(9_000)
            add_replica(store, silent_for)
            if in_exam:
                store.run("UPDATE episodes SET exam_id = 'exam', turns_used = 1, revision = 1")
            store.run("UPDATE episodes SET active_at = active_at - 1802 WHERE episode_id = ?", idle)
            await service._live.termination.with_id(idle)
            try:
                await service._live.termination.end(left, "abandoned")
            except SlotproofError as error:
                return error.retry_delay

    if not is_abandoned:
        monkeypatch.setattr(termination, "_TURN_WAIT_SECONDS", 0.3)
    assert asyncio.run(play()) == (None if is_abandoned else 1)
    assert store.run("SELECT end_reason FROM episodes ORDER BY key") == [
        ("idle_timeout" if times_out else None,),
        ("abandoned" if is_abandoned else None,),
    ]


def test_an_event_loop_that_is_busy_for_longer_than_a_heartbeat_excuses_nobody(
    running, store, monkeypatch
):
    async def play():
        async with running() as service:
            left, in_time = [await open_episode(service, name) for name in "ab"]
            store.as_if_up_for(9_000)
            store.run("UPDATE episodes SET idle_timeout = 1.5 WHERE key = 2")
            until = time.monotonic() + 2.5
            while time.monotonic() < until:
                pass
            # It stands for an answer that was sent early in the stall, and has only now been read.
            answered = await take(service, in_time.episode_token, submit("11:00"))
            request = pb.EndEpisodeRequest(episode_id=left.episode.episode_id)
            return answered.replies[0].ok, (await service.end_episode(request)).episode

    monkeypatch.setattr(records, "HEARTBEAT_TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(heartbeat, "HEARTBEAT_TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(heartbeat, "_BEAT_SECONDS", 0.1)
    counted, ended = asyncio.run(play())
    assert (counted, ended.end_reason, ended.reward) == (True, "abandoned", 0)
