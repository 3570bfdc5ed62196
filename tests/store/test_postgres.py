"""What only a database server can do to us."""

from contextlib import suppress

import pytest
from grpc import StatusCode

from slotproof import Client, SlotproofError
from tests.support.meetings import check, sloped, submit
from tests.support.servers import Servers, wait_until
from tests.support.stores import PostgresDatabase, running_postgres


def test_answered_turns_outlast_a_crash_even_if_the_server_defers_its_flushes(tmp_path):
    with running_postgres() as postgres:
        store = PostgresDatabase(postgres.new_database())
        store.run("ALTER SYSTEM SET synchronous_commit = off")
        store.run("ALTER SYSTEM SET wal_writer_delay = '10s'")
        postgres.stop()
        postgres.start()
        with (
            Servers(tmp_path, store=store) as servers,
            Client(**servers.start_both().connection) as client,
        ):
            opened = client.create_episode(sloped())
            agent = client.join(opened.token)
            answered = agent.turn([check("10:00")], request_id="first")
            postgres.stop(crash=True)
            with pytest.raises(SlotproofError, match="store failed") as raised:
                agent.turn([submit("11:00")], request_id="second")
            assert raised.value.code is StatusCode.UNAVAILABLE

            postgres.start()
            assert store.run("SELECT turns_used, checks_used FROM episodes") == [(1, 1)]

            def resent():
                with suppress(SlotproofError):
                    return agent.turn([check("10:00")], request_id="first")

            assert wait_until(resent, "the service reconnects") == answered
            agent.turn([submit("11:00")], request_id="second")
            assert client.get_episode(opened.episode_id).reward == pytest.approx(0.8)
        assert any("Connection refused" in line["event"] for line in servers.env.logs())
        assert postgres.password not in servers.env.log_path.read_text()


def test_connections_that_the_server_drops_fail_no_turn(postgres, tmp_path):
    store = PostgresDatabase(postgres.new_database())
    with Servers(tmp_path, store=store) as servers, Client(**servers.start_both().connection) as c:
        agent = c.join(c.create_episode(sloped()).token)
        for remaining in (2, 1, 0):
            dropped = store.run(
                """SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                   WHERE application_name = 'slotproof' AND datname = current_database()"""
            )
            assert dropped
            assert agent.turn([check("10:00")])[0]["score_checks_remaining"] == remaining
