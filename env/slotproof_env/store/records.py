"""What the store holds."""

from dataclasses import dataclass
from typing import NamedTuple

from slotproof_env.state import State

# A slow turn renews its episode's mark every second, so an older mark belongs to no turn under way.
MARK_SECONDS = 3


@dataclass(slots=True)
class StoredEpisode:
    key: int
    episode_id: str
    task_digest: str
    # Rises with each change. A change is stored only if this is still the one that was read.
    revision: int
    # Since its last change, when it was read. Times are on the store's clock, which replicas share.
    idle_seconds: float
    # Infinite while it cannot time out.
    idle_timeout: float
    ended_at: float | None
    # The agent's last turn failed through our fault, or is slow and not yet stored.
    interrupted: bool
    in_exam: bool
    state: State
    # The turn that already has the request id which the episode was read for, if any.
    earlier_turn: "StoredTurn | None" = None

    @property
    def may_have_a_turn_under_way(self) -> bool:
        return self.interrupted and self.idle_seconds < MARK_SECONDS

    @property
    def looks_overdue(self) -> bool:
        """An outage may still have given it more time."""
        return self.idle_seconds > self.idle_timeout and not self.may_have_a_turn_under_way

    def stop(self, reason: str) -> None:
        """End it with no answer. An agent that stopped because we broke is not to blame."""
        self.state.end_reason = "service_failure" if self.interrupted else reason


class StoredTurn(NamedTuple):
    # An encoded Turn with only its calls, and an encoded TakeTurnResponse.
    calls: bytes
    response: bytes


class NewTurn(NamedTuple):
    request_id: str
    calls: bytes
    response: bytes
    # What the turn changed in its world, in a family whose tools write.
    journal: bytes


class ExamSeat(NamedTuple):
    exam_id: str
    position: int


class NewEpisode(NamedTuple):
    episode_id: str
    request_id: str
    request_hash: bytes
    token_hash: bytes
    task_digest: str
    task: bytes
    state: State
    seat: ExamSeat | None
