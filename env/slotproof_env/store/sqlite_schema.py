"""Opens a SQLite file, and brings its schema up to date."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from slotproof._errors import invalid_field
from slotproof._text import quoted
from slotproof.v1.episode_pb2 import EpisodeSettings

_APPLICATION_ID = int.from_bytes(b"SLPF")

# Entry n takes a file from version n to n + 1. A released entry never changes.
# Each BLOB of a message holds its protobuf encoding, and each time is in Unix seconds.
_MIGRATIONS = (
    (
        "CREATE TABLE tasks (digest TEXT PRIMARY KEY, task BLOB NOT NULL)",
        """CREATE TABLE episodes (
            key INTEGER PRIMARY KEY,
            episode_id TEXT NOT NULL UNIQUE,
            request_id TEXT NOT NULL UNIQUE,
            request_hash BLOB NOT NULL,
            task_digest TEXT NOT NULL REFERENCES tasks,
            settings BLOB NOT NULL,
            exam_id TEXT,
            exam_position INTEGER,
            created_at REAL NOT NULL,
            revision INTEGER NOT NULL DEFAULT 0,
            active_at REAL NOT NULL,
            interrupted INTEGER NOT NULL DEFAULT 0,
            turns_used INTEGER NOT NULL DEFAULT 0,
            tool_calls INTEGER NOT NULL DEFAULT 0,
            tool_errors INTEGER NOT NULL DEFAULT 0,
            checks_used INTEGER NOT NULL DEFAULT 0,
            end_reason TEXT,
            score BLOB NOT NULL
        )""",
        "CREATE INDEX exams ON episodes (exam_id, exam_position) WHERE exam_id IS NOT NULL",
        """CREATE TABLE tokens (
            token_hash BLOB PRIMARY KEY,
            episode_key INTEGER NOT NULL REFERENCES episodes
        ) WITHOUT ROWID""",
        """CREATE TABLE turns (
            episode_key INTEGER NOT NULL REFERENCES episodes,
            number INTEGER NOT NULL,
            request_id TEXT NOT NULL,
            journal BLOB NOT NULL,
            calls BLOB NOT NULL,
            response BLOB NOT NULL,
            UNIQUE (episode_key, request_id)
        )""",
    ),
    (
        "ALTER TABLE episodes ADD COLUMN idle_timeout REAL NOT NULL DEFAULT 0",
        "ALTER TABLE episodes ADD COLUMN call_bytes INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE episodes ADD COLUMN reply_bytes INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE episodes ADD COLUMN ended_at REAL",
        """UPDATE episodes SET idle_timeout = idle_timeout_of(settings),
                               ended_at = CASE WHEN end_reason IS NOT NULL THEN active_at END""",
        "CREATE INDEX endings ON episodes (ended_at)",
        "CREATE INDEX episodes_of_task ON episodes (task_digest)",
        "CREATE INDEX tokens_of_episode ON tokens (episode_key)",
        "CREATE TABLE heartbeat (beat_at REAL NOT NULL, up_since REAL NOT NULL)",
        "INSERT INTO heartbeat VALUES (store_time(), store_time())",
    ),
    (
        """CREATE TABLE leases (
            lease_id TEXT PRIMARY KEY,
            started_at REAL NOT NULL,
            renewed_at REAL NOT NULL,
            marked_at REAL NOT NULL,
            caught_up_at REAL NOT NULL,
            released INTEGER NOT NULL DEFAULT 0
        ) WITHOUT ROWID""",
    ),
    (
        # An exam from an earlier version has no row here.
        """CREATE TABLE exam_details (
            exam_id TEXT PRIMARY KEY,
            size INTEGER NOT NULL,
            label BLOB NOT NULL,
            first_exam_id TEXT NOT NULL,
            shifted_to TEXT NOT NULL
        ) WITHOUT ROWID""",
        "CREATE TABLE disclosed_tasks (digest TEXT PRIMARY KEY) WITHOUT ROWID",
    ),
)


def connect(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None, timeout=30, check_same_thread=False)
    database.create_function("store_time", 0, time.time)
    return database


def prepare(path: str) -> None:
    """Create the store, or upgrade it."""
    try:
        # The file holds the tasks and their optima, so only its owner may read it.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        with _folder_lock(os.path.dirname(path)), closing(connect(path)) as database:
            _migrate(database, path)
            database.execute("PRAGMA journal_mode = WAL")
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        problem = f"cannot open {quoted(path, 200)} ({cause}); name another file"
        raise invalid_field("--store", problem) from None


@contextmanager
def _folder_lock(folder: str) -> Iterator[None]:
    """Replicas start together, and SQLite does not wait its turn to change the journal mode."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _migrate(database: sqlite3.Connection, path: str) -> None:
    database.execute("BEGIN IMMEDIATE")
    (owner,) = database.execute("PRAGMA application_id").fetchone()
    (version,) = database.execute("PRAGMA user_version").fetchone()
    (tables,) = database.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if owner != _APPLICATION_ID and (owner or version or tables):
        problem = f"{quoted(path, 200)} is another program's database; name another file"
        raise invalid_field("--store", problem)
    if version > len(_MIGRATIONS):
        problem = (
            f"{quoted(path, 200)} has format {version}, and this Slotproof reads up to "
            f"{len(_MIGRATIONS)}; upgrade Slotproof"
        )
        raise invalid_field("--store", problem)
    if version < len(_MIGRATIONS):
        database.create_function("idle_timeout_of", 1, _idle_timeout_of)
        for statements in _MIGRATIONS[version:]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")
    database.execute("COMMIT")


def _idle_timeout_of(settings: bytes) -> float:
    return EpisodeSettings.FromString(settings).idle_timeout_seconds
