"""Defines what a store does, with the SQL that is the same in SQLite and PostgreSQL.

Queries number their parameters as $1, and call store_time() for the time in Unix seconds.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof.v1.episode_pb2 import EpisodeSettings
from slotproof.v1.oracle_service_pb2 import ScoreSubmissionResponse
from slotproof_env.core.batcher import Batcher
from slotproof_env.core.status import EpisodeStatus
from slotproof_env.store.records import (
    GRACE_SECONDS,
    ExamDetails,
    Heartbeat,
    NewEpisode,
    NewTurn,
    StoredEpisode,
    StoredExam,
    StoredTurn,
    Uptime,
)

# A query, and the rows of parameters to run it with.
Statement = tuple[str, Sequence[Sequence[object]]]
# The hash of a token, and a request id.
Lookup = tuple[bytes, str | None]

# The clock of an exam's episode starts with its first turn.
_CAN_TIME_OUT = "ended_at IS NULL AND (exam_id IS NULL OR turns_used > 0)"
EPISODE_COLUMNS = f"""key, episode_id, task_digest, revision, active_at, store_time() - active_at,
    CASE WHEN {_CAN_TIME_OUT} THEN idle_timeout END, ended_at, interrupted, exam_id IS NOT NULL,
    settings, score, turns_used, tool_calls, tool_errors, checks_used, call_bytes, reply_bytes,
    end_reason"""

# SQLite gives the key of a deleted episode to a new one, so only the id is safe to hold on to.
_OF_EPISODE = "episode_key = (SELECT key FROM episodes WHERE episode_id = $1)"
_DELETED_AT_ONCE = 100
_EXAMS = """
    SELECT exam_id, coalesce(size, total), label, first_exam_id, shifted_to,
           opened_at, total, total - ended, disclosed
    FROM (SELECT exam_id, min(created_at) AS opened_at, count(*) AS total,
                 count(ended_at) AS ended, count(digest) AS disclosed
          FROM episodes LEFT JOIN disclosed_tasks ON digest = task_digest
          WHERE {} GROUP BY exam_id) AS counts
    LEFT JOIN exam_details USING (exam_id) ORDER BY opened_at, exam_id"""
_DELETE_EMPTY_EXAM = """DELETE FROM exam_details WHERE exam_id = $1
                        AND NOT EXISTS (SELECT 1 FROM episodes WHERE exam_id = $1)"""


class StoreError(SlotproofError):
    @classmethod
    def because(cls, cause: object) -> "StoreError":
        message = (
            f"the episode store failed ({cause}); once it is mended, send the request again with "
            "the same request id, and it will count once"
        )
        return cls(StatusCode.UNAVAILABLE, message)


class Execute(Protocol):
    async def __call__(self, query: str, *values: object) -> int:
        """Runs a statement that is safe to repeat, and says how many rows it changed."""


class Store(ABC):
    """A write returns once it is on disk, whole. Any method may raise StoreError."""

    def __init__(self) -> None:
        self._lookups = Batcher(self._look_up)

    @abstractmethod
    def own_connection(self) -> AbstractAsyncContextManager[Execute]:
        """For a thread that does nothing else. It shares no queue with the other methods."""

    @abstractmethod
    async def check_space(self) -> None:
        """Fails if the disk is full, even while small writes still fit in the store's files."""

    @abstractmethod
    async def add_episode(self, new: NewEpisode) -> str | None:
        """The id of the episode that the token now opens, which a retry shares with its first try.

        None if the request id was used for another request.
        """

    @abstractmethod
    async def save(self, episode: StoredEpisode, turn: NewTurn | None = None) -> bool:
        """Store a change and its turn together. False if the episode has changed since its read."""

    @abstractmethod
    async def _look_up(self, wanted: list[Lookup]) -> list[StoredEpisode | None]: ...

    @abstractmethod
    async def _read(self, query: str, *values: object) -> list[Any]:
        """For a query that an index answers at once."""

    @abstractmethod
    async def _scan(self, query: str, *values: object) -> list[Any]:
        """For a query that may visit every open episode."""

    @abstractmethod
    async def _write(self, *statements: Statement) -> None:
        """In one transaction, which must be safe to repeat."""

    def _stored_request_id(self, request_id: str) -> str | bytes:
        return request_id

    async def episode_with_token(
        self, token_hash: bytes, request_id: str | None
    ) -> StoredEpisode | None:
        """Also reads the episode's turn with this idempotency key, if it has one."""
        return await self._lookups.submit((token_hash, request_id))

    async def episode_with_id(self, episode_id: str) -> StoredEpisode | None:
        query = f"SELECT {EPISODE_COLUMNS} FROM episodes WHERE episode_id = $1"
        rows = await self._read(query, episode_id) if _could_be_an_id(episode_id) else []
        return episode_from(rows[0]) if rows else None

    async def exam(self, exam_id: str) -> list[str]:
        """The ids of an exam's episodes, in order."""
        query = "SELECT episode_id FROM episodes WHERE exam_id = $1 ORDER BY exam_position"
        rows = await self._scan(query, exam_id) if _could_be_an_id(exam_id) else []
        return [episode_id for (episode_id,) in rows]

    async def add_exam(self, details: ExamDetails) -> None:
        query = "INSERT INTO exam_details VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING"
        exam_id, size, label, *rest = details
        await self._write((query, [(exam_id, size, label.encode(), *rest)]))

    async def delete_exam_if_empty(self, exam_id: str) -> None:
        await self._write((_DELETE_EMPTY_EXAM, [(exam_id,)]))

    async def exams(self) -> list[StoredExam]:
        """Oldest first."""
        return [_exam_from(row) for row in await self._scan(_EXAMS.format("exam_id IS NOT NULL"))]

    async def exam_with_id(self, exam_id: str) -> StoredExam | None:
        query = _EXAMS.format("exam_id = $1")
        rows = await self._scan(query, exam_id) if _could_be_an_id(exam_id) else []
        return _exam_from(rows[0]) if rows else None

    async def tasks_of_exam(self, exam_id: str) -> list[tuple[str, EpisodeSettings]]:
        """The digest and the settings of each episode, in order."""
        query = """SELECT task_digest, settings FROM episodes WHERE exam_id = $1
                   ORDER BY exam_position"""
        rows = await self._scan(query, exam_id)
        return [(digest, EpisodeSettings.FromString(settings)) for digest, settings in rows]

    async def disclose_tasks_of(self, exam_id: str) -> None:
        query = """INSERT INTO disclosed_tasks SELECT task_digest FROM episodes WHERE exam_id = $1
                   ORDER BY task_digest ON CONFLICT DO NOTHING"""
        await self._write((query, [(exam_id,)]))

    async def exam_with_request(self, request_id: str) -> tuple[str, bytes] | None:
        """The exam's id and the request's hash, for the episode with this idempotency key."""
        query = "SELECT exam_id, request_hash FROM episodes WHERE request_id = $1"
        rows = await self._read(query, self._stored_request_id(request_id))
        return (rows[0][0], bytes(rows[0][1])) if rows else None

    async def add_tokens(self, hashes_and_ids: Sequence[tuple[bytes, str]]) -> None:
        query = """INSERT INTO tokens SELECT $1, key FROM episodes WHERE episode_id = $2
                   ON CONFLICT DO NOTHING"""
        await self._write((query, list(hashes_and_ids)))

    async def task(self, digest: str) -> bytes:
        rows = await self._read("SELECT task FROM tasks WHERE digest = $1", digest)
        if not rows:
            raise _expired()
        return bytes(rows[0][0])

    async def turns(self, episode: StoredEpisode) -> list[StoredTurn]:
        return [StoredTurn(*row) for row in await self._of_turns("calls, response", episode)]

    async def journals(self, episode: StoredEpisode) -> list[bytes]:
        return [journal for (journal,) in await self._of_turns("journal", episode)]

    async def ended_after(self, time: float, key: int, limit: int) -> list[StoredEpisode]:
        query = f"""SELECT {EPISODE_COLUMNS} FROM episodes WHERE (ended_at, key) > ($1, $2)
                    ORDER BY ended_at, key LIMIT $3"""
        return [episode_from(row) for row in await self._scan(query, time, key, limit)]

    async def count_open(self) -> int:
        ((count,),) = await self._scan("SELECT count(*) FROM episodes WHERE ended_at IS NULL")
        return int(count)

    async def count_open_on_tasks_of(self, exam_id: str, *, only_others: bool = False) -> int:
        """The open episodes, in any exam or none, whose task is one of this exam's."""
        query = """SELECT count(*) FROM episodes WHERE ended_at IS NULL
                   AND task_digest IN (SELECT task_digest FROM episodes WHERE exam_id = $1)"""
        if only_others:
            query += " AND (exam_id IS NULL OR exam_id <> $1)"
        ((count,),) = await self._scan(query, exam_id)
        return int(count)

    async def overdue(self, up_since: float, at: float, limit: int) -> list[str]:
        """The ids of open episodes whose idle time-out had passed `at` that time."""
        query = f"""
            SELECT episode_id FROM episodes
            WHERE {_CAN_TIME_OUT} AND active_at + idle_timeout < $1 AND idle_timeout < $2
            LIMIT $3"""
        return [episode_id for (episode_id,) in await self._scan(query, at, at - up_since, limit)]

    async def renew_leases(self, episodes: Sequence[StoredEpisode]) -> None:
        """Skips those that have changed since their read, and leaves the revisions as they are."""
        query = """UPDATE episodes SET interrupted = TRUE, active_at = store_time()
                   WHERE episode_id = $1 AND revision = $2"""
        in_order = sorted(episodes, key=lambda episode: episode.key)
        await self._write((query, [(each.episode_id, each.revision) for each in in_order]))

    async def uptime(self) -> Uptime:
        rows = await self._read(
            """SELECT store_time(), up_since, beat_at,
                    lease_id, started_at, renewed_at, marked_at, caught_up_at, released
                FROM heartbeat LEFT JOIN leases ON TRUE"""
        )
        return Uptime(rows[0][0], rows[0][1:3], [Heartbeat(*row[3:]) for row in rows if row[3]])

    async def delete_old_heartbeats(self) -> None:
        """Deletes rows of the table `leases`, and keeps their summary in the table `heartbeat`."""
        uptime = await self.uptime()
        since, until = uptime.span
        cutoff = min(until, uptime.now - GRACE_SECONDS)
        if any(each.renewed_at < cutoff for each in uptime.heartbeats):
            keep = "UPDATE heartbeat SET up_since = $1, beat_at = $2 WHERE beat_at < $2"
            await self._write(
                (keep, [(since, until)]), ("DELETE FROM leases WHERE renewed_at < $1", [(cutoff,)])
            )

    async def delete_some_ended(self, seconds_ago: float) -> int:
        """Delete episodes that ended before then, and say how many. An exam goes whole or stays."""
        cutoff = "(SELECT store_time() - $1)"
        select = "SELECT episode_id, task_digest, exam_id FROM episodes WHERE"
        rows = await self._scan(
            f"""{select} ended_at < {cutoff} AND exam_id IS NULL
                ORDER BY ended_at, key LIMIT {_DELETED_AT_ONCE}""",
            seconds_ago,
        ) or await self._scan(
            f"""{select} exam_id = (
                    SELECT exam_id FROM episodes WHERE exam_id IS NOT NULL GROUP BY exam_id
                    HAVING count(ended_at) = count(*) AND max(ended_at) < {cutoff} LIMIT 1
                ) ORDER BY exam_position""",
            seconds_ago,
        )
        if rows:
            ids = [(episode_id,) for episode_id, _, _ in rows]
            digests = [(digest,) for _, digest, _ in rows]
            unused = "NOT EXISTS (SELECT 1 FROM episodes WHERE task_digest = $1)"
            await self._write(
                (f"DELETE FROM turns WHERE {_OF_EPISODE}", ids),
                (f"DELETE FROM tokens WHERE {_OF_EPISODE}", ids),
                ("DELETE FROM episodes WHERE episode_id = $1", ids),
                (f"DELETE FROM tasks WHERE digest = $1 AND {unused}", digests),
                (f"DELETE FROM disclosed_tasks WHERE digest = $1 AND {unused}", digests),
                (_DELETE_EMPTY_EXAM, [(rows[0][2],)]),
            )
        return len(rows)

    async def _of_turns(self, columns: str, episode: StoredEpisode) -> list[Any]:
        count = episode.status.turns_used
        query = f"SELECT {columns} FROM turns WHERE {_OF_EPISODE} AND number <= $2 ORDER BY number"
        rows = await self._read(query, episode.episode_id, count) if count else []
        if len(rows) != count:
            raise _expired()
        return rows


def episode_from(row: Sequence[Any]) -> StoredEpisode:
    """The row has EPISODE_COLUMNS, and may go on with the calls and response of an earlier turn."""
    key, episode_id, digest, revision, active_at, idle, timeout, ended_at, *rest = row
    interrupted, in_exam, settings, score, *rest = rest
    counts_and_end_reason, turn = rest[:7], rest[7:]
    status = EpisodeStatus(
        EpisodeSettings.FromString(settings),
        ScoreSubmissionResponse.FromString(score),
        *counts_and_end_reason,
    )
    return StoredEpisode(
        *(key, episode_id, digest, revision, active_at, idle, timeout or math.inf, ended_at),
        *(bool(interrupted), bool(in_exam), status),
        StoredTurn(*turn) if turn and turn[0] is not None else None,
    )


def _exam_from(row: Sequence[Any]) -> StoredExam:
    exam_id, size, label, first_exam_id, shifted_to, opened_at, total, still_open, disclosed = row
    texts = bytes(label or b"").decode(), first_exam_id or "", shifted_to or ""
    details = ExamDetails(exam_id, size, *texts)
    return StoredExam(details, opened_at, total, still_open, bool(disclosed))


def _could_be_an_id(text: str) -> bool:
    """PostgreSQL fails on text that its encoding cannot hold, such as a NUL."""
    return text.isascii() and text.isprintable()


def _expired() -> SlotproofError:
    return SlotproofError(StatusCode.NOT_FOUND, "the episode has expired, and was just deleted")
