"""Defines the records that a store reads and writes."""

from dataclasses import dataclass
from typing import NamedTuple

from slotproof_env.core.status import EpisodeStatus

# Replicas beat far more often, so a longer gap means that one could take no turn.
HEARTBEAT_TIMEOUT_SECONDS = 10
# For callers to notice that a replica is gone, which takes up to 40 seconds, and to try another.
GRACE_SECONDS = 60


@dataclass(slots=True)
class StoredEpisode:
    key: int
    episode_id: str
    task_digest: str
    # This rises with each change, which is stored only if it is still the one that was read.
    revision: int
    # When it was last changed or leased. Times are on the store's clock, which replicas share.
    active_at: float
    # The time from then until it was read.
    idle_seconds: float
    # Infinite while it cannot time out.
    idle_timeout: float
    ended_at: float | None
    # Stopping now would be the service's failure. episodes/termination.py has the rules.
    interrupted: bool
    in_exam: bool
    status: EpisodeStatus
    # The turn that already has the request id which the episode was read for, if any.
    earlier_turn: "StoredTurn | None" = None

    @property
    def has_begun(self) -> bool:
        """An exam's episode waits until its agent reads the prompt or takes a turn."""
        return not self.in_exam or self.revision > 0


class Heartbeat(NamedTuple):
    """A stretch of time in which one replica could take turns. See episodes/heartbeat.py."""

    heartbeat_id: str
    started_at: float
    renewed_at: float
    marked_at: float
    caught_up_at: float
    released: bool


class Uptime(NamedTuple):
    now: float
    # The last stretch with no outage, as of the heartbeats that have been deleted.
    earlier: tuple[float, float]
    heartbeats: list[Heartbeat]

    @property
    def live(self) -> list[Heartbeat]:
        return [each for each in self.heartbeats if self._is_live(each)]

    @property
    def lost(self) -> list[Heartbeat]:
        """Those that lapsed a short while ago, as other replicas went on."""
        since = max(self.span[0], self.now - GRACE_SECONDS)
        lapsed = (each for each in self.heartbeats if not (each.released or self._is_live(each)))
        return [each for each in lapsed if each.renewed_at >= since]

    @property
    def span(self) -> tuple[float, float]:
        """When the last outage ended, and until when it is known that no other has followed."""
        since, until = self.earlier
        for beat in sorted(self.heartbeats, key=lambda each: each.started_at):
            if beat.started_at > until:
                since = beat.started_at
            until = max(until, beat.renewed_at)
            if self._is_live(beat):
                break
        return since, until

    def _is_live(self, beat: Heartbeat) -> bool:
        return not beat.released and self.now - beat.renewed_at < HEARTBEAT_TIMEOUT_SECONDS


class StoredTurn(NamedTuple):
    # An encoded Turn with only its calls, and an encoded TakeTurnResponse.
    calls: bytes
    response: bytes


class NewTurn(NamedTuple):
    request_id: str
    calls: bytes
    response: bytes
    # What the turn changed in the episode's state, in a family whose tools write.
    journal: bytes


class ExamPosition(NamedTuple):
    exam_id: str
    position: int


class ExamDetails(NamedTuple):
    """What is stored before an exam's episodes. Text that does not apply is empty."""

    exam_id: str
    size: int
    label: str
    first_exam_id: str
    shifted_to: str


class StoredExam(NamedTuple):
    details: ExamDetails
    opened_at: float
    episodes: int
    open_episodes: int
    # The certificate of one of its tasks has been given out.
    disclosed: bool

    @property
    def partial(self) -> bool:
        return self.episodes < self.details.size


class NewEpisode(NamedTuple):
    episode_id: str
    request_id: str
    request_hash: bytes
    token_hash: bytes
    task_digest: str
    task: bytes
    status: EpisodeStatus
    exam: ExamPosition | None

    @property
    def columns(self) -> tuple[object, ...]:
        """The values that both stores insert alike, in the order of their statements."""
        settings, score = self.status.settings, self.status.score
        return (
            *(self.episode_id, self.request_hash, self.task_digest, settings.SerializeToString()),
            *(settings.idle_timeout_seconds, score.SerializeToString()),
            *(self.exam or (None, None)),
        )
