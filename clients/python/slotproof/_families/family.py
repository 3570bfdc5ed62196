"""Defines what the SDK needs from a task family, which builds one `FamilyModels` in `family.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from slotproof._models.base import BaseTask, Model
from slotproof._models.results import BaseSolution, BaseVerdict, RewardMode

TaskT = TypeVar("TaskT", bound=BaseTask)


class Defaults(NamedTuple):
    """What a task's episodes get where the operator sets nothing. Stored files rely on these."""

    reward_mode: RewardMode
    # The tool calls that a solution takes, from which the budget of calls follows.
    calls_to_solve: int
    score_checks: int = 0
    # None gives a turn for each call.
    max_turns: int | None = None
    # Whether `tool_set` can leave any of the family's tools out.
    has_core_tools: bool = False


@dataclass(frozen=True, kw_only=True)
class FamilyModels(Generic[TaskT]):
    task: type[TaskT]
    proposal: type[Model]
    solution: type[BaseSolution]
    verdict: type[BaseVerdict]
    defaults: Callable[[TaskT], Defaults]
    # Where tools write, only replaying the calls shows that they allow what a proposal claims.
    needs_transcript: bool = False
