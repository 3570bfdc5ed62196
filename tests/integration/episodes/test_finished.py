"""Listing, exporting and expiring the episodes that are over."""

import pytest
from grpc import StatusCode

from slotproof import Client, EpisodeSettings, GeneratorSettings, SlotproofError, ToolCall
from slotproof.v1.episode_service_pb2 import (
    CreateExamRequest,
    GradeExamRequest,
    ListEpisodesRequest,
)
from tests.support.in_process import InProcessCommands
from tests.support.meetings import LOOK, sloped, submit
from tests.support.rpcs import call_env, stream_env
from tests.support.servers import wait_until
from tests.support.stores import TABLES

DAY = 86_400


@pytest.fixture
def own(servers):
    with Client(**servers.start_both().connection) as client:
        yield client


def played(client, *turns, source=None, **settings):
    opened = client.create_episode(source or sloped(), settings=EpisodeSettings(**settings))
    agent = client.join(opened.token)
    for calls in turns:
        agent.turn(calls)
    return opened.episode_id


def pages(client, **fields):
    request = ListEpisodesRequest(**fields)
    while True:
        page = call_env(client, "ListEpisodes", request)
        yield [listed.episode.episode_id for listed in page.episodes]
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


@pytest.mark.long
def test_episodes_are_listed_as_they_end_and_an_idle_one_ends_unasked(servers, own, tmp_path):
    running, last = played(own, [LOOK]), played(own, [LOOK])
    first = [played(own, [submit("11:00")]) for _ in range(3)]
    idle = played(own, idle_timeout_seconds=0.01)
    wait_until(lambda: idle in next(pages(own)), "the idle episode is ended")
    own.end_episode(last, failed=True)
    assert list(pages(own, page_size=2)) == [first[:2], [first[2], idle], [last]]

    cli = InProcessCommands(tmp_path, servers.variables)
    lines = cli("episodes", "list", "--json").lines
    assert [line["reward"] for line in lines] == [*[pytest.approx(0.8)] * 3, 0, None]
    since = cli("episodes", "list", "--since", lines[3]["ended_at"]).out
    assert [line.split()[1:4] for line in since.splitlines()[1:]] == [
        [idle, "truncated", "idle_timeout"],
        [last, "failed", "operator_failure"],
    ]
    assert own.get_episode(running).outcome == "running"

    # Episodes that end in one commit have the same time.
    servers.store.run("UPDATE episodes SET ended_at = 5 WHERE ended_at IS NOT NULL")
    assert list(pages(own, page_size=1)) == [[each] for each in (last, *first, idle)]
    assert list(pages(own, ended_since=6)) == [[]]


@pytest.mark.long
def test_a_page_of_long_transcripts_ends_early_and_loses_none(own):
    long = [ToolCall(tool="note", arguments="x" * 60_000)] * 20
    ids = [played(own, [*long, submit("11:00")]) for _ in range(3)]
    assert list(pages(own, include_turns=True)) == [ids[:2], ids[2:]]


@pytest.mark.parametrize(
    "fields",
    [{"page_size": 1_001}, {"page_size": -1}, {"page_token": "é"}, {"ended_since": float("nan")}],
)
@pytest.mark.long
def test_a_bad_page_request_names_its_field(client, fields):
    with pytest.raises(SlotproofError) as raised:
        next(pages(client, **fields))
    assert [violation.field for violation in raised.value.field_violations] == list(fields)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say where the episodes are"),
        (["--store", "typo.db"], "there is no file"),
        (["--store", "typo.db", "--since", "yesterday"], "write it like 2027-03-08"),
    ],
)
def test_bad_usage_creates_no_store(standalone_cli, tmp_path, arguments, message):
    assert message in standalone_cli("episodes", "list", *arguments, status=2).err
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_old_episodes_are_deleted_but_no_running_one_and_no_part_of_an_exam(servers):
    servers.start_oracle()
    servers.start_env("--expire-after-days", "7")
    store = servers.store

    def exists(episode_id):
        try:
            return bool(client.get_episode(episode_id))
        except SlotproofError as error:
            return error.code is not StatusCode.NOT_FOUND

    with Client(**servers.connection) as client:
        exam = call_env(client, "CreateExam", CreateExamRequest(count=2))
        client.join(exam.episode_tokens[0]).call(
            "submit_window", day_index=0, start_time_utc="00:00", duration_minutes=30, room_id="x"
        )
        running, old = played(client, [LOOK]), played(client, [LOOK], [submit("11:00")])
        client.end_episode(played(client, [LOOK], source=GeneratorSettings()))
        store.move_back(2 * DAY, "episodes", "ended_at")
        recent = played(client, [submit("11:00")])
        store.move_back(6 * DAY, "episodes", "ended_at")

        wait_until(lambda: not exists(old), "the old episode is deleted")
        assert (exists(running), exists(recent)) == (True, True)
        graded = list(
            stream_env(client, "GradeExam", GradeExamRequest(exam_id=exam.exam_id, close=True))
        )
        assert [each.grade.episode.end_reason for each in graded] == ["submitted", "abandoned"]
        assert [len(store.dump()[table]) for table in TABLES] == [3, 4, 4, 3]

        client.exam_results(exam.exam_id, certificate=True)
        client.end_episode(running)
        store.move_back(8 * DAY, "episodes", "ended_at")
        wait_until(lambda: not any(store.dump().values()), "everything is deleted")
        assert not store.run("SELECT * FROM exam_details")
        assert not store.run("SELECT * FROM disclosed_tasks")
