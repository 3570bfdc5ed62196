"""Creating, upgrading and refusing a store."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import slotproof
from slotproof import Client
from tests.harness.postgres import free_port
from tests.support.docs import blocks, shell
from tests.support.meetings import sloped, submit
from tests.support.reference_data import ROOT
from tests.support.servers import Servers
from tests.support.stores import PostgresDatabase, SqliteFile

SERVE = ("serve", "env", "--listen", "127.0.0.1:0", "--store")


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (["PRAGMA application_id = 0x534C5046", "PRAGMA user_version = 99"], "upgrade Slotproof"),
        (["CREATE TABLE recipes (name)"], "another program's database"),
    ],
)
def test_a_newer_or_foreign_file_is_refused_untouched(
    standalone_cli, tmp_path, statements, message
):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join(statements))
    before = path.read_bytes()
    assert message in standalone_cli(*SERVE, path, status=2).err
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("table", "message"),
    [("schema_version", "upgrade Slotproof"), ("recipes", "another program's tables")],
)
@pytest.mark.long
def test_a_newer_or_foreign_schema_is_refused_untouched(standalone_cli, postgres, table, message):
    store = PostgresDatabase(postgres.new_database())
    store.run(f"CREATE SCHEMA slotproof; CREATE TABLE {table} AS SELECT 99 AS version")
    assert message in standalone_cli(*SERVE, store.url, status=2).err
    assert store.run("SELECT tablename FROM pg_tables WHERE schemaname = 'slotproof'") == [(table,)]
    assert store.run(f"SELECT * FROM {table}") == [(99,)]


def test_a_migration_that_fails_leaves_the_file_as_it_was(standalone_cli, tmp_path):
    store = SqliteFile(
        shutil.copy(ROOT / "tests/integration/project/samples/1/episodes.db", tmp_path)
    )
    # The migration's last statements then clash with this.
    store.run("CREATE TABLE heartbeat (other)")
    before = store.dump()
    assert "cannot open" in standalone_cli(*SERVE, store.url, status=2).err
    assert (store.dump(), store.run("PRAGMA user_version")) == (before, [(1,)])


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.long
def test_replicas_that_start_together_on_a_new_store_share_it(request, tmp_path, kind):
    store = None
    if kind == "postgres":
        store = PostgresDatabase(request.getfixturevalue("postgres").new_database())
        # Neither another program's table of the same name nor unsafe defaults get in the way.
        store.run("CREATE TABLE public.episodes (title text)")
        name = store.url.rpartition("/")[2]
        store.run(f"ALTER DATABASE {name} SET default_transaction_isolation = 'serializable'")
    with Servers(tmp_path, store=store) as servers, ThreadPoolExecutor(3) as threads:
        servers.start_oracle()
        replicas = list(threads.map(lambda _: servers.start_env_replica(), range(3)))
        one, two, three = (Client(env=each.address, token=servers.token) for each in replicas)
        with one, two, three:
            opened = one.create_episode(sloped())
            two.join(opened.token).turn([submit("11:00")])
            assert three.get_episode(opened.episode_id).reward == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://slotproof:hunter2@{server}/postgres", "password authentication failed"),
        ("postgresql://slotproof:{password}@{server}/missing", '"missing" does not exist'),
        ("postgresql://slotproof:hunter2@127.0.0.1:{unused}/postgres", "Connection refused"),
        ("postgresql://slotproof:hunter2%zz@{server}/postgres", "does not parse"),
        ("postgresql://slotproof:a@hunter2@{server}/postgres", "%40"),
        ("postgresql://slotproof:hunter2/a@{server}/postgres", "%2F"),
        ("postgresql://slotproof:hunter2@{server}/postgres?pool=5", "only libpq's parameters"),
        ("postgresql+psycopg://slotproof:hunter2@{server}/postgres", "write it like"),
        ("host=127.0.0.1 password=hunter2", "write it like"),
    ],
)
@pytest.mark.long
def test_a_bad_url_is_explained_without_its_password(standalone_cli, postgres, url, message):
    server = f"127.0.0.1:{postgres.port}"
    url = url.format(server=server, password=postgres.password, unused=free_port())
    result = standalone_cli(*SERVE, url, status=2)
    assert message in result.err
    assert "hunter2" not in result.err
    assert postgres.password not in result.err


@pytest.mark.long
def test_a_role_needs_only_its_own_schema_and_a_dump_is_restored_into_one(
    postgres, standalone_cli, tmp_path
):
    def for_the_role():
        store = PostgresDatabase(postgres.new_database())
        return store, store.url.replace(f"slotproof:{postgres.password}", "trainer:hunter2")

    (first, url), (second, other_url) = for_the_role(), for_the_role()
    first.run("CREATE ROLE trainer LOGIN PASSWORD 'hunter2'")
    assert "CREATE SCHEMA slotproof AUTHORIZATION" in standalone_cli(*SERVE, url, status=2).err
    for store in (first, second):
        store.run("CREATE SCHEMA slotproof AUTHORIZATION trainer")
    assert "check its name" in standalone_cli("episodes", "list", "--store", url, status=2).err
    with slotproof.local(store=url) as client:
        opened = client.create_episode(sloped())
        client.join(opened.token).turn([submit("11:00")])

    (script,) = (
        block for block in blocks("docs/operations/storage.md", "sh") if "pg_dump" in block
    )
    shell(script, tmp_path, {"SLOTPROOF_STORE": url, "NEW_STORE": other_url})
    (line,) = standalone_cli("episodes", "list", "--json", "--store", other_url).lines
    assert (line["episode_id"], line["reward"]) == (opened.episode_id, pytest.approx(0.8))
