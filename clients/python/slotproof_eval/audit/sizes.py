"""Measures how many characters an episode takes, by having a teacher play a sample of the tasks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from statistics import fmean
from typing import Any

from slotproof._client.requests import HandleState
from slotproof_eval.agents.base import AgentError, OutageError, Rollout
from slotproof_eval.agents.registry import built_in_agent
from slotproof_eval.chat.messages import reply_text, tool_definition
from slotproof_eval.runs.records import Record

PARTS = ("prompt", "tools", "calls", "replies", "total")

# A sampled task is proved up to three more times, so the sample is a small share of a set.
_TASKS_PER_SAMPLE, _LEAST_SAMPLE, _MOST_SAMPLE = 32, 4, 32


def sampled_places(tasks: int, wanted: int | None) -> Sequence[int]:
    """Draws at random, since a fixed stride could meet only one kind or phrasing."""
    if wanted is None:
        wanted = min(max(_LEAST_SAMPLE, tasks // _TASKS_PER_SAMPLE), _MOST_SAMPLE)
    return range(tasks) if wanted >= tasks else sorted(Random(0).sample(range(tasks), wanted))


async def teacher(rollout: Rollout) -> None:
    """The family's default agent. A user's own task may be beyond it, which ends no audit."""
    try:
        await built_in_agent(None)(rollout)
    except OutageError:
        raise
    except Exception as error:
        raise AgentError(str(error) or type(error).__name__) from error


@dataclass
class Sizes:
    # The characters in each part, by the task's position.
    by_task: dict[int, dict[str, int]] = field(default_factory=dict)

    def add(self, position: int, record: Record, handle: HandleState) -> None:
        """An episode that the teacher could not complete is too short, so only its start counts."""
        size = self.by_task[position] = {
            "prompt": len(handle.prompt),
            "tools": len(_compact([tool_definition(tool) for tool in handle.tools])),
        }
        metrics = record["metrics"]
        if record["reward"] is None or "error" in record:
            return
        if metrics["submission_valid"] or not metrics["oracle_optimal_score"]:
            calls = (call for turn in record["turns"] for call in turn)
            size["calls"] = sum(len(call["tool"] + _compact(call["arguments"])) for call in calls)
            size["replies"] = sum(len(reply_text(r)) for turn in record["replies"] for r in turn)
            size["total"] = sum(size.values())

    def as_json(self) -> dict[str, Any]:
        values = {p: [size[p] for size in self.by_task.values() if p in size] for p in PARTS}
        return {
            "sampled": len(self.by_task),
            "completed": len(values["total"]),
            **{
                part: {"mean": fmean(found) if found else None, "max": max(found, default=None)}
                for part, found in values.items()
            },
        }


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
