"""Records what an episode has spent, how it ended, and the reward that follows from that."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from slotproof.v1 import episode_pb2, task_pb2
from slotproof.v1.oracle_service_pb2 import ScoreSubmissionResponse
from slotproof_env.core.tools import EpisodeState

EndReason: TypeAlias = Literal[
    "submitted",
    "max_turns",
    "max_tool_calls",
    "max_bytes",
    "idle_timeout",
    "abandoned",
    "no_submission",
    "service_failure",
    "operator_failure",
]


@dataclass(slots=True)
class EpisodeStatus:
    settings: episode_pb2.EpisodeSettings
    # Until an answer is submitted, this is the oracle's score for giving none. So an episode can
    # run out of budget or time without the oracle, unless it `is_judged_unfinished`.
    score: ScoreSubmissionResponse
    turns_used: int = 0
    tool_calls: int = 0
    tool_errors: int = 0
    checks_used: int = 0
    call_bytes: int = 0
    reply_bytes: int = 0
    end_reason: EndReason | None = None
    # This is not in the episode's row. The family restores it from the journals of the turns.
    state: EpisodeState | None = None

    @property
    def over(self) -> bool:
        return self.end_reason is not None

    @property
    def outcome(self) -> episode_pb2.Outcome.ValueType:
        match self.end_reason:
            case None:
                return episode_pb2.OUTCOME_RUNNING
            case "submitted":
                return episode_pb2.OUTCOME_FINISHED
            case "service_failure" | "operator_failure":
                return episode_pb2.OUTCOME_FAILED
            case _:
                return episode_pb2.OUTCOME_TRUNCATED

    @property
    def is_shaped(self) -> bool:
        return self.settings.reward_mode == task_pb2.REWARD_MODE_SHAPED

    @property
    def is_judged_unfinished(self) -> bool:
        """Whether it ended with no answer, in the mode in which its calls still set the reward."""
        return self.is_shaped and self.outcome == episode_pb2.OUTCOME_TRUNCATED

    @property
    def reward(self) -> float | None:
        rewarded = self.outcome in (episode_pb2.OUTCOME_FINISHED, episode_pb2.OUTCOME_TRUNCATED)
        return self.score.reward if rewarded else None

    @property
    def counts(self) -> tuple[int, ...]:
        """The counters, in the order of the store's columns."""
        calls = self.turns_used, self.tool_calls, self.tool_errors, self.checks_used
        return *calls, self.call_bytes, self.reply_bytes

    @property
    def remaining_turns(self) -> int:
        return 0 if self.over else self.settings.max_turns - self.turns_used

    @property
    def remaining_checks(self) -> int:
        return self.settings.score_check_budget - self.checks_used
