"""Connections to PostgreSQL, which outlast its restarts."""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from slotproof._errors import invalid_field
from slotproof._service.logs import log
from slotproof_env.store.base import OUTAGE_SECONDS, StoreError
from slotproof_env.store.postgres_schema import migrate

Connection = psycopg.AsyncConnection[Any]
Result = TypeVar("Result")

_MOST_CONNECTIONS = 6
_CONNECT_SECONDS = 5
# So a call fails for want of a connection only in an outage, of which every replica learns.
_PATIENCE_SECONDS = OUTAGE_SECONDS + 2
_QUERY_SECONDS = 30
_ATTEMPTS = 3

# The URL, and then libpq's own variables, override these.
_DEFAULTS = {
    "application_name": ("PGAPPNAME", "slotproof"),
    "connect_timeout": ("PGCONNECT_TIMEOUT", str(_CONNECT_SECONDS)),
    "target_session_attrs": ("PGTARGETSESSIONATTRS", "read-write"),
}
# Rewards rest on the first two: a write must see the commit that it waited for, and a commit must
# be on disk. The rest keep each query on its index, even if it was planned on an empty table.
_SESSION = """
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    SET search_path = slotproof;
    SET enable_seqscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET plan_cache_mode = force_generic_plan"""


class Link:
    def __init__(self, pool: AsyncConnectionPool[Connection]) -> None:
        self._pool = pool
        self.failed_at = -math.inf

    async def run(self, work: Callable[[Connection], Awaitable[Result]]) -> Result:
        """`work` must be safe to repeat, even if its commit succeeded unheard."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                return await self._attempt(work)
            except TimeoutError:
                raise StoreError.because("PostgreSQL does not answer") from None
            except psycopg.Error as error:
                self.failed_at = time.monotonic()
                if not attempts_left or isinstance(error, psycopg.errors.DiskFull):
                    raise StoreError.because(_first_line(error)) from error
            # What broke one connection has probably broken the idle ones too.
            await self._pool.check()
        raise AssertionError

    async def _attempt(self, work: Callable[[Connection], Awaitable[Result]]) -> Result:
        connection = await self._connection()
        try:
            async with asyncio.timeout(_QUERY_SECONDS):
                return await work(connection)
        finally:
            await self._pool.putconn(connection)

    async def _connection(self) -> Connection:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(PoolTimeout):
                return await self._pool.getconn()
        raise StoreError.because("PostgreSQL takes no connection")


@asynccontextmanager
async def connect(url: str, must_exist: bool) -> AsyncIterator[Link]:
    options: dict[str, Any] = {
        **{key: os.environ.get(name, value) for key, (name, value) in _DEFAULTS.items()},
        **_parsed(url),
        "autocommit": True,
        "cursor_factory": psycopg.AsyncRawCursor,
    }
    library = logging.getLogger("psycopg")
    library.handlers, library.propagate = [_LibraryLogs()], False
    try:
        async with await psycopg.AsyncConnection.connect(**options) as connection:
            await _configure(connection)
            await migrate(connection, must_exist)
    except psycopg.errors.InsufficientPrivilege as error:
        advice = "have an administrator run: CREATE SCHEMA slotproof AUTHORIZATION the_role"
        problem = f"the role may not use PostgreSQL ({_first_line(error)}); {advice}"
        raise invalid_field("--store", problem) from None
    except psycopg.Error as error:
        problem = f"cannot use PostgreSQL ({_first_line(error)}); check the URL and the server"
        raise invalid_field("--store", problem) from None
    async with AsyncConnectionPool[Connection](
        kwargs=options,
        configure=_configure,
        min_size=2,
        max_size=_MOST_CONNECTIONS,
        # Each new wait makes the pool try again. Left alone, it would back off for minutes.
        timeout=1,
        reconnect_timeout=0.5,
        open=False,
    ) as pool:
        yield Link(pool)


async def _configure(connection: Connection) -> None:
    await connection.execute(_SESSION)


def _parsed(url: str) -> dict[str, Any]:
    """libpq's own complaints, and a misread host or port, would show a part of the password."""
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        options = None
    authority, _, path = url.partition("://")[2].partition("/")
    if options is None or authority.count("@") > 1 or "@" in path.partition("?")[0]:
        problem = (
            "does not parse; write it like postgresql://USER:PASSWORD@HOST:5432/DATABASE, with "
            "any @, / or % in the password as %40, %2F or %25, and only libpq's parameters after ?"
        )
        raise invalid_field("--store", problem)
    return options


def _first_line(error: psycopg.Error) -> str:
    return " ".join(str(error).partition("\n")[0].split())


class _LibraryLogs(logging.Handler):
    """Only the pool knows why it cannot connect."""

    def emit(self, record: logging.LogRecord) -> None:
        log.warning(record.getMessage(), logger=record.name)
