"""Keeps episodes in PostgreSQL, which replicas on any number of machines can share.

The turns that wait at the same moment share one query to read their episodes and one to write them.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from slotproof_env.core.batcher import Batcher
from slotproof_env.store.base import (
    EPISODE_COLUMNS,
    Execute,
    Lookup,
    Statement,
    Store,
    episode_from,
)
from slotproof_env.store.postgres_pool import Database, connect
from slotproof_env.store.records import NewEpisode, NewTurn, StoredEpisode

_Row = tuple[object, ...]

# The update changes nothing, but returns a row that a concurrent retry has only just inserted.
_ADD = """
    WITH task AS (INSERT INTO tasks VALUES ($4, $10) ON CONFLICT DO NOTHING),
    episode AS (
        INSERT INTO episodes (request_id, episode_id, request_hash, task_digest, settings,
                              idle_timeout, score, exam_id, exam_position)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
        ON CONFLICT (request_id) DO UPDATE SET interrupted = episodes.interrupted
        WHERE episodes.request_hash = $3
        RETURNING key, episode_id),
    token AS (INSERT INTO tokens SELECT $11, key FROM episode ON CONFLICT DO NOTHING)
    SELECT episode_id FROM episode"""

_SELECT_BY_TOKENS = f"""
    SELECT place, {EPISODE_COLUMNS}, calls, response
    FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS wanted (token_hash, request_id, place)
    JOIN tokens USING (token_hash)
    JOIN episodes ON key = tokens.episode_key
    LEFT JOIN turns ON turns.episode_key = key AND turns.request_id = wanted.request_id"""

# Of two changes to one episode, only one is applied, and RETURNING says which.
_SAVE = """
    WITH saved AS (
        UPDATE episodes
        SET revision = episodes.revision + 1, active_at = store_time(),
            interrupted = change.interrupted, turns_used = change.turns_used,
            tool_calls = change.tool_calls, tool_errors = change.tool_errors,
            checks_used = change.checks_used, call_bytes = change.call_bytes,
            reply_bytes = change.reply_bytes, end_reason = change.end_reason,
            score = coalesce(change.score, episodes.score),
            ended_at = CASE WHEN change.end_reason IS NOT NULL THEN store_time() END
        FROM unnest($1::bigint[], $2::bigint[], $3::boolean[], $4::integer[], $5::integer[],
                    $6::integer[], $7::integer[], $8::integer[], $9::integer[], $10::text[],
                    $11::bytea[], $12::bytea[], $13::bytea[], $14::bytea[], $15::bytea[])
            WITH ORDINALITY AS change (key, revision, interrupted, turns_used, tool_calls,
                                       tool_errors, checks_used, call_bytes, reply_bytes,
                                       end_reason, score, request_id, calls, response, journal,
                                       place)
        WHERE episodes.key = change.key AND episodes.revision = change.revision
        RETURNING change.*),
    turn AS (
        INSERT INTO turns (episode_key, number, request_id, calls, response, journal)
        SELECT key, turns_used, request_id, calls, response, journal FROM saved
        WHERE request_id IS NOT NULL)
    SELECT place FROM saved"""

# No query tells how much of the disk is free, so this one spills about 1 MB to a temporary file.
_SPILL: tuple[Statement, ...] = (
    ("SET LOCAL work_mem = '64kB'", [()]),
    ("SELECT count(*) FROM generate_series(1, 75000)", [()]),
)


@asynccontextmanager
async def open_postgres(url: str, must_exist: bool) -> AsyncIterator[Store]:
    async with connect(url, must_exist) as database:
        store = _PostgresStore(database)
        try:
            yield store
        finally:
            await store.saves.drain()


class _PostgresStore(Store):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self.saves = Batcher(self._save)

    @asynccontextmanager
    async def own_connection(self) -> AsyncIterator[Execute]:
        async def execute(query: str, *values: object) -> int:
            return len(await database.run((f"{query} RETURNING 1", [values])))

        async with self._database.another() as database:
            yield execute

    async def check_space(self) -> None:
        await self._database.run(*_SPILL)

    def _stored_request_id(self, request_id: str) -> bytes:
        return request_id.encode()

    async def add_episode(self, new: NewEpisode) -> str | None:
        values = new.request_id.encode(), *new.columns, new.task, new.token_hash
        rows = await self._read(_ADD, *values)
        return str(rows[0][0]) if rows else None

    async def save(self, episode: StoredEpisode, turn: NewTurn | None = None) -> bool:
        status = episode.status
        row = (
            *(
                episode.key,
                episode.revision,
                episode.interrupted,
                *status.counts,
                status.end_reason,
            ),
            status.score.SerializeToString() if status.over else None,
            *((turn.request_id.encode(), *turn[1:]) if turn else (None,) * 4),
        )
        return await self.saves.submit(row, sum(map(len, turn)) if turn else 0)

    async def _look_up(self, wanted: list[Lookup]) -> list[StoredEpisode | None]:
        keys: list[_Row] = [(hashed, key.encode() if key else None) for hashed, key in wanted]
        found: list[StoredEpisode | None] = [None] * len(wanted)
        for row in await self._read(_SELECT_BY_TOKENS, *_columns(keys)):
            found[row[0] - 1] = episode_from(row[1:])
        return found

    async def _save(self, rows: list[_Row]) -> list[bool]:
        # Replicas that lock rows in the same order cannot deadlock.
        order = sorted(range(len(rows)), key=lambda place: rows[place][:1])
        saved = [False] * len(rows)
        for (place,) in await self._read(_SAVE, *_columns([rows[place] for place in order])):
            saved[order[place - 1]] = True
        return saved

    async def _read(self, query: str, *values: object) -> list[Any]:
        return await self._database.run((query, [values]))

    async def _scan(self, query: str, *values: object) -> list[Any]:
        return await self._database.run((query, [values]), is_slow=True)

    async def _write(self, *statements: Statement) -> None:
        await self._database.run(*statements)


def _columns(rows: list[_Row]) -> list[list[object]]:
    return [list(column) for column in zip(*rows, strict=True)]
