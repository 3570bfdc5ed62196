"""The two ways to name a store. A URL may hold a password, so no message repeats it."""

import os

from slotproof._errors import invalid_field


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def sqlite_path(location: str) -> str:
    path = location.removeprefix("sqlite:///")
    # These are near misses for PostgreSQL, which must not become the name of a new file.
    meant_for_a_server = any(mark in path for mark in ("://", "postgresql:", "dbname=", "host="))
    if meant_for_a_server or path in ("", ":memory:"):
        forms = "sqlite:///episodes.db or postgresql://USER@HOST/DATABASE"
        raise invalid_field("--store", f"is not the URL of a store; write it like {forms}")
    return os.path.abspath(path)
