"""Creates Slotproof's schema in a PostgreSQL database, and brings it up to date."""

from typing import Any

from psycopg import AsyncConnection

from slotproof._errors import invalid_field

# Replicas that start together take turns under this lock.
_LOCK = int.from_bytes(b"SLPF")

# Entry n takes the schema from version n to n + 1. A released entry never changes.
# The columns mean what SQLite's do. A request id is bytea, because text cannot hold a NUL.
_MIGRATIONS = (
    """
    CREATE TABLE schema_version (version integer NOT NULL);
    INSERT INTO schema_version VALUES (0);

    CREATE FUNCTION store_time() RETURNS double precision LANGUAGE sql STABLE
    AS $$ SELECT date_part('epoch', statement_timestamp()) $$;

    CREATE TABLE heartbeat (beat_at double precision NOT NULL, up_since double precision NOT NULL);
    INSERT INTO heartbeat VALUES (store_time(), store_time());

    CREATE TABLE tasks (digest text COLLATE "C" PRIMARY KEY, task bytea NOT NULL);

    -- The spare room lets a turn update its row without touching any index.
    CREATE TABLE episodes (
        key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        episode_id text COLLATE "C" NOT NULL UNIQUE,
        request_id bytea NOT NULL UNIQUE,
        request_hash bytea NOT NULL,
        task_digest text COLLATE "C" NOT NULL REFERENCES tasks,
        settings bytea NOT NULL,
        idle_timeout double precision NOT NULL,
        exam_id text COLLATE "C",
        exam_position integer,
        created_at double precision NOT NULL DEFAULT store_time(),
        revision bigint NOT NULL DEFAULT 0,
        active_at double precision NOT NULL DEFAULT store_time(),
        interrupted boolean NOT NULL DEFAULT false,
        turns_used integer NOT NULL DEFAULT 0,
        tool_calls integer NOT NULL DEFAULT 0,
        tool_errors integer NOT NULL DEFAULT 0,
        checks_used integer NOT NULL DEFAULT 0,
        call_bytes integer NOT NULL DEFAULT 0,
        reply_bytes integer NOT NULL DEFAULT 0,
        end_reason text,
        ended_at double precision,
        score bytea NOT NULL
    ) WITH (fillfactor = 70);
    CREATE INDEX exams ON episodes (exam_id, exam_position) WHERE exam_id IS NOT NULL;
    CREATE INDEX endings ON episodes (ended_at, key);
    CREATE INDEX episodes_of_task ON episodes (task_digest);

    CREATE TABLE tokens (
        token_hash bytea PRIMARY KEY,
        episode_key bigint NOT NULL REFERENCES episodes
    );
    CREATE INDEX tokens_of_episode ON tokens (episode_key);

    CREATE TABLE turns (
        episode_key bigint NOT NULL REFERENCES episodes,
        number integer NOT NULL,
        request_id bytea NOT NULL,
        journal bytea NOT NULL,
        calls bytea NOT NULL,
        response bytea NOT NULL,
        PRIMARY KEY (episode_key, request_id)
    );
    """,
    """
    CREATE TABLE leases (
        lease_id text COLLATE "C" PRIMARY KEY,
        started_at double precision NOT NULL,
        renewed_at double precision NOT NULL,
        marked_at double precision NOT NULL,
        caught_up_at double precision NOT NULL,
        released boolean NOT NULL DEFAULT false
    );
    """,
    """
    -- A label is bytea, because the database's encoding may not hold every character.
    CREATE TABLE exam_details (
        exam_id text COLLATE "C" PRIMARY KEY,
        size integer NOT NULL,
        label bytea NOT NULL,
        first_exam_id text COLLATE "C" NOT NULL,
        shifted_to text NOT NULL
    );
    CREATE TABLE disclosed_tasks (digest text COLLATE "C" PRIMARY KEY);
    """,
)


async def migrate(connection: AsyncConnection[Any], must_exist: bool) -> None:
    """In a transaction whose search path is the schema `slotproof`, which need not exist."""

    async def column(query: str) -> list[Any]:
        return [value for (value,) in await (await connection.execute(query)).fetchall()]

    await connection.execute(f"SELECT pg_advisory_xact_lock({_LOCK})")
    tables = await column("SELECT tablename FROM pg_tables WHERE schemaname = 'slotproof'")
    if must_exist and not tables:
        raise invalid_field("--store", "no service has used that database; check its name")
    if not await column("SELECT oid FROM pg_namespace WHERE nspname = 'slotproof'"):
        await connection.execute("CREATE SCHEMA slotproof")
    if tables and "schema_version" not in tables:
        problem = 'the schema "slotproof" has another program\'s tables; name another database'
        raise invalid_field("--store", problem)
    (version,) = await column("SELECT max(version) FROM schema_version") if tables else (0,)
    if version > len(_MIGRATIONS):
        problem = (
            f"the database has format {version}, and this Slotproof reads up to "
            f"{len(_MIGRATIONS)}; upgrade Slotproof"
        )
        raise invalid_field("--store", problem)
    for number, script in enumerate(_MIGRATIONS[version:], version + 1):
        await connection.execute(script)
        await connection.execute(f"UPDATE schema_version SET version = {number}")
