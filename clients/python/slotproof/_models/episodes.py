"""Defines episodes, their settings and their turns."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from slotproof._models.base import OMITTED_IF_EMPTY, Flag, Model, Whole, refusal
from slotproof._models.results import MissedOptimum, RewardMode, Violation
from slotproof._text import quoted

MAX_BUDGET = 1_000_000
MAX_EXAM_TASKS = 10_000
MAX_CALLS_IN_TURN = 10_000
# The tool that gives an MCP agent its prompt. It spends no turn and no call.
GET_TASK_TOOL = "get_task"

# The metrics that count an agent's mistakes with its tools.
MISTAKE_METRICS = (
    "unknown_tools",
    "malformed_arguments",
    "format_errors",
    "guessed_ids",
    "repeated_refused_calls",
)

Outcome = Literal["running", "finished", "truncated", "failed"]
ToolSet = Literal["all", "core"]


class EpisodeSettings(Model):
    """Budgets and reward mode. None stands for the default, which depends on the task."""

    reward_mode: RewardMode | None = None
    max_turns: Annotated[int, Whole(1, MAX_BUDGET)] | Literal["auto"] | None = None
    max_tool_calls: Annotated[int, Whole(1, MAX_BUDGET)] | None = None
    score_check_budget: Annotated[int, Whole(0, MAX_BUDGET)] | None = None
    idle_timeout_seconds: Annotated[float, Field(strict=True, gt=0, le=366 * 86400)] | None = None
    prompt_example: Flag | None = None
    error_details: Flag | None = None
    tool_set: Annotated[ToolSet | None, OMITTED_IF_EMPTY] = None

    @field_validator("max_turns", mode="wrap")
    @classmethod
    def _one_message(cls, value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError:
            expected = f'a whole number from 1 to {MAX_BUDGET:,} or "auto"'
            raise refusal(f"must be {expected}, not {quoted(value)}") from None


def _with_tool_set(settings: EpisodeSettings) -> EpisodeSettings:
    return settings if settings.tool_set else settings.model_copy(update={"tool_set": "all"})


# Those of an episode that was played. One from before `tool_set` had all the tools.
PlayedSettings = Annotated[EpisodeSettings, AfterValidator(_with_tool_set)]


class Tool(Model):
    """A tool that an agent may call."""

    name: str
    description: str
    input_schema: dict[str, Any]


class ToolCall(Model):
    """One call. Give a model's arguments as the text that it wrote, even if that is not JSON."""

    tool: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)


class Turn(Model):
    """One model response and the reply to each of its calls."""

    calls: tuple[ToolCall, ...]
    replies: tuple[dict[str, Any], ...]


class Episode(Model):
    """An episode as the operator sees it. `reward` is None while it runs and if it failed."""

    episode_id: str
    task_id: str
    task_digest: str
    settings: PlayedSettings
    outcome: Outcome
    end_reason: str | None = None
    reward: float | None = None
    metrics: dict[str, float]
    violations: tuple[Violation, ...]
    turns: tuple[Turn, ...]
    missed_optimum: MissedOptimum | None = None
    # The final answer to a meeting or an agenda.
    proposal: Annotated[dict[str, Any] | None, OMITTED_IF_EMPTY] = None


class OpenedEpisode(Model):
    """A new episode: its id, for the operator, and its token, for the agent."""

    episode_id: str
    token: str = Field(repr=False)
