"""Plays one episode with a model, for a trainer's own loop."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

from slotproof._client.asynchronous import AsyncClient
from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.defaults import for_training
from slotproof._families.registry import Task
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.validation import validate
from slotproof_eval.agents.base import is_service_failure
from slotproof_eval.chat.agent import ModelAgent
from slotproof_eval.chat.messages import tool_definition
from slotproof_eval.runs.play import play


@dataclass(frozen=True, kw_only=True)
class Trajectory:
    """Records one episode. `reward` is None if something other than the model failed."""

    reward: float | None
    end_reason: str
    messages: list[dict[str, Any]] = field(default_factory=list)
    tools: list[dict[str, Any]] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    usage: dict[str, int] = field(default_factory=dict)
    error: str | None = None


async def play_episode(
    client: AsyncClient, model: ModelAgent, task: Task, *, settings: EpisodeSettings | None = None
) -> Trajectory:
    """Plays one episode by the rules of `slotproof eval -m`, by default with the core tools.

    An outage gives a reward of None. What would fail every episode raises `SlotproofError`: a bad
    setting, a wrong key, model or URL, a quota that is used up, or a prompt that cannot fit.
    """
    if not isinstance(task, Task):
        raise invalid_field("task", "must be a task, such as the `task` of what `generate` yields")
    settings = for_training(validate(EpisodeSettings, settings or {}, "settings"))
    try:
        record, handle = await play(client, model, task, settings, Random())
    except SlotproofError as error:
        if not is_service_failure(error):
            raise
        return Trajectory(reward=None, end_reason="service_failure", error=error.message)
    return Trajectory(
        reward=record["reward"],
        end_reason=record["end_reason"],
        messages=record["messages"],
        tools=[tool_definition(tool) for tool in handle.tools],
        metrics=record["metrics"],
        usage=dict(record["usage"]),
        error=record.get("error"),
    )
