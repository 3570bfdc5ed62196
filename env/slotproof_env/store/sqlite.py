"""Episodes in a SQLite file. It is their only state, so any process on the file serves any turn."""

import sqlite3
from typing import Any, Self

from slotproof.v1 import episode_pb2
from slotproof.v1.oracle_service_pb2 import ScoreSubmissionResponse
from slotproof_env.state import State
from slotproof_env.store.group_commit import GroupCommit, store_failure
from slotproof_env.store.records import NewEpisode, StoredEpisode, StoredTurn
from slotproof_env.store.schema import prepare

_SELECT_EPISODE = """
    SELECT key, episode_id, task_digest, revision, active_at, interrupted, exam_id IS NOT NULL,
           settings, score, turns_used, tool_calls, tool_errors, checks_used, end_reason
    FROM episodes"""
_SELECT_TURN = "SELECT request_id, calls, response FROM turns WHERE episode_key = ?"

_INSERT_TURN = """
    INSERT INTO turns (episode_key, number, request_id, calls, response, journal)
    VALUES (?, ?, ?, ?, ?, ?)"""


class SqliteStore:
    def __init__(self, location: str) -> None:
        path = prepare(location)
        self._writer = GroupCommit(path)
        # In WAL mode a reader never waits for a writer, so reads stay on the event loop.
        self._reader = sqlite3.connect(path, isolation_level=None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._reader.close()
        await self._writer.close()

    async def add_episode(self, new: NewEpisode) -> str | None:
        """The id of the episode that the token now opens, which a retry shares with its first try.

        None if the request id was used for another request.
        """

        def add(database: sqlite3.Connection) -> str | None:
            row = database.execute(
                "SELECT key, episode_id, request_hash FROM episodes WHERE request_id = ?",
                (new.request_id,),
            ).fetchone()
            key, episode_id, request_hash = row or (_insert(database, new), new.episode_id, None)
            if row and request_hash != new.request_hash:
                return None
            database.execute("INSERT INTO tokens VALUES (?, ?)", (new.token_hash, key))
            return str(episode_id)

        return await self._writer.write(add)

    async def save(self, episode: StoredEpisode, turn: StoredTurn | None = None) -> bool:
        """Store a change and its turn together. False if another change got there first."""
        state = episode.state
        values = (
            *(episode.active_at, episode.interrupted, state.score.SerializeToString()),
            *(state.turns_used, state.tool_calls, state.tool_errors, state.checks_used),
            *(state.end_reason, episode.key, episode.revision),
        )

        def save(database: sqlite3.Connection) -> bool:
            changed = database.execute(
                """UPDATE episodes
                   SET revision = revision + 1, active_at = ?, interrupted = ?, score = ?,
                       turns_used = ?, tool_calls = ?, tool_errors = ?, checks_used = ?,
                       end_reason = ?
                   WHERE key = ? AND revision = ?""",
                values,
            ).rowcount
            if changed and turn:
                row = (episode.key, state.turns_used, *turn)
                database.execute(_INSERT_TURN, row)
            return bool(changed)

        return await self._writer.write(save)

    async def episode_with_id(self, episode_id: str) -> StoredEpisode | None:
        return self._episode("WHERE episode_id = ?", episode_id)

    async def episode_with_token(self, token_hash: bytes) -> StoredEpisode | None:
        return self._episode("JOIN tokens ON episode_key = key WHERE token_hash = ?", token_hash)

    async def exam(self, exam_id: str) -> list[str]:
        """The ids of an exam's episodes, in order."""
        query = "SELECT episode_id FROM episodes WHERE exam_id = ? ORDER BY exam_position"
        return [episode_id for (episode_id,) in self._read(query, exam_id)]

    async def task(self, digest: str) -> bytes:
        ((encoded,),) = self._read("SELECT task FROM tasks WHERE digest = ?", digest)
        return bytes(encoded)

    async def turn(self, episode: StoredEpisode, request_id: str) -> StoredTurn | None:
        rows = self._read(f"{_SELECT_TURN} AND request_id = ?", episode.key, request_id)
        return StoredTurn(*rows[0]) if rows else None

    async def turns(self, episode: StoredEpisode) -> list[StoredTurn]:
        query = f"{_SELECT_TURN} AND number <= ? ORDER BY number"
        return [
            StoredTurn(*row) for row in self._read(query, episode.key, episode.state.turns_used)
        ]

    async def journals(self, episode: StoredEpisode) -> list[bytes]:
        query = "SELECT journal FROM turns WHERE episode_key = ? AND number <= ? ORDER BY number"
        return [each for (each,) in self._read(query, episode.key, episode.state.turns_used)]

    def _episode(self, condition: str, value: object) -> StoredEpisode | None:
        rows = self._read(f"{_SELECT_EPISODE} {condition}", value)
        if not rows:
            return None
        key, episode_id, digest, revision, active_at, interrupted, in_exam, *rest = rows[0]
        settings, score, *counts = rest
        state = State(
            episode_pb2.EpisodeSettings.FromString(settings),
            ScoreSubmissionResponse.FromString(score),
            *counts,
        )
        return StoredEpisode(
            key, episode_id, digest, revision, active_at, bool(interrupted), bool(in_exam), state
        )

    def _read(self, query: str, *values: object) -> list[Any]:
        try:
            return self._reader.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise store_failure(error) from error


def _insert(database: sqlite3.Connection, new: NewEpisode) -> int | None:
    database.execute("INSERT OR IGNORE INTO tasks VALUES (?, ?)", (new.task_digest, new.task))
    return database.execute(
        """INSERT INTO episodes (episode_id, request_id, request_hash, task_digest, settings,
                                 created_at, active_at, score, exam_id, exam_position)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(new.episode_id, new.request_id, new.request_hash, new.task_digest),
            *(new.state.settings.SerializeToString(), new.created_at, new.created_at),
            new.state.score.SerializeToString(),
            *(new.seat or (None, None)),
        ),
    ).lastrowid
