"""What the store holds."""

from dataclasses import dataclass
from typing import NamedTuple

from slotproof_env.state import State


@dataclass
class StoredEpisode:
    key: int
    episode_id: str
    task_digest: str
    # Rises with each change. A change is stored only if this is still the one that was read.
    revision: int
    active_at: float
    # The agent's last turn failed through our fault, and it has not taken one since.
    interrupted: bool
    in_exam: bool
    state: State

    def stop(self, reason: str) -> None:
        """End it with no answer. An agent that stopped because we broke is not to blame."""
        self.state.end_reason = "service_failure" if self.interrupted else reason


class StoredTurn(NamedTuple):
    request_id: str
    # An encoded Turn with only its calls, and an encoded TakeTurnResponse.
    calls: bytes
    response: bytes
    # What the turn changed in its world, in a family whose tools write.
    journal: bytes = b""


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
    created_at: float
    state: State
    seat: ExamSeat | None
