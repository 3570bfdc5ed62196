"""Opening a SQLite file, and bringing its schema up to date."""

import os
import sqlite3
from contextlib import closing

from slotproof._errors import invalid_field
from slotproof._text import quoted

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
)


def prepare(location: str) -> str:
    """Create or upgrade the store at a path or a sqlite:/// URL, and return its path."""
    path = location.removeprefix("sqlite:///")
    if "://" in path or path in ("", ":memory:"):
        problem = f"{quoted(location)} is not a SQLite file; write it like sqlite:///episodes.db"
        raise invalid_field("--store", problem)
    path = os.path.abspath(path)
    try:
        # The file holds the tasks and their optima, so only its owner may read it.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as database:
            _migrate(database, path)
            database.execute("PRAGMA journal_mode = WAL")
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        problem = f"cannot open {quoted(path, 200)} ({cause}); name another file"
        raise invalid_field("--store", problem) from None
    return path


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
        for statements in _MIGRATIONS[version:]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")
    database.execute("COMMIT")
