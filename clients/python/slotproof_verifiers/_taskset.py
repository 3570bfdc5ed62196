"""Defines the verifiers taskset, with its options and its scores."""

import inspect
import logging
import secrets
import traceback
from collections.abc import Iterator
from typing import Any, Literal

import verifiers.v1 as vf

from slotproof._models.episodes import ToolSet
from slotproof._models.results import RewardMode
from slotproof_eval.adapters.episodes import TRAINING_TASKS, EpisodeSpec, episode_specs, finish

_UNLIKE_REWARDS = (
    "slotproof: these tasks differ in family or reward mode, so the mean of `reward` averages "
    "unlike rewards; each has a metric of its own, such as reward_agenda"
)


class SlotproofConfig(vf.TasksetConfig):
    """The keys of `slotproof eval -a`. Slotproof checks the values and fills in the defaults."""

    family: str | None = None
    """The task family (default: meeting)."""
    mix: str | list[dict[str, Any]] | None = None
    """Instead of a family, tasks of several, as in meeting:easy=2,agenda:hard,workspace:1-3=4."""
    tasks: str | None = None
    """A task file, in place of generated tasks."""
    difficulty: str | None = None
    """The preset, such as easy or hard (default: medium)."""
    seed: int | None = None
    """The generator's seed (default: 7, or a new one for a trainer)."""
    split: Literal["train", "eval"] | None = None
    """Which tasks to play (default: eval under vf-eval, and otherwise train)."""
    start: int | None = None
    """The first task's index (default: 0)."""
    num_train: int | None = None
    """The size of the train split (default: 20,000, or 512 under vf-eval)."""
    num_eval: int | None = None
    """The size of the eval split (default: 128)."""
    generator_overrides: dict[str, Any] | None = None
    """Values that replace the preset's."""
    reward_mode: RewardMode | None = None
    """How an answer becomes a reward (default: by family)."""
    max_turns: int | Literal["auto"] | None = None
    """How many responses the model may give. The prompt states it."""
    max_tool_calls: int | None = None
    """How many tool calls the model may make."""
    score_check_budget: int | None = None
    """How many proposals the model may have scored."""
    idle_timeout_seconds: float | None = None
    """The longest wait for a response (default: 1,800)."""
    prompt_example: bool | None = None
    """Whether the prompt shows an example call (default: true)."""
    error_details: bool | None = None
    """Whether a tool's error says more than its type (default: true)."""
    tool_set: ToolSet = "core"
    """Whether a workspace lists all its tools, or only those that generated tasks need."""


class SlotproofData(vf.TaskData):
    assignment: EpisodeSpec


class SlotproofState(vf.State):
    episode_id: str | None = None
    stopped_by: str | None = None
    delayed: bool = False


class SlotproofTask(vf.Task[SlotproofData, SlotproofState]):
    async def finalize(self, trace: vf.Trace[Any, Any, Any], runtime: vf.Runtime) -> None:
        """Raising here marks the rollout as an error, which is how verifiers says "no reward"."""
        state = trace.state
        if state.episode_id is None:
            raise RuntimeError("no episode was opened; keep the taskset's own harness")
        limit = None if trace.stop_condition == "agent_completed" else trace.stop_condition
        stopped_by = state.stopped_by or limit
        result = await finish(state.episode_id, stopped_by=stopped_by, delayed=state.delayed)
        trace.info["slotproof"] = result
        if result["reward"] is None:
            raise RuntimeError(f"the episode failed ({result['end_reason']}), and has no reward")

    @vf.reward
    async def reward(self, trace: vf.Trace[Any, Any, Any]) -> float:
        return float(trace.info["slotproof"]["reward"])

    @vf.metric
    async def metrics(self, trace: vf.Trace[Any, Any, Any]) -> dict[str, float]:
        result, spec = trace.info["slotproof"], self.data.assignment
        metrics = dict(sorted(result["metrics"].items()))
        if spec.generator is None or spec.generator.mix:
            metrics[f"reward_{spec.reward_group}"] = result["reward"]
        return metrics


class SlotproofTaskset(vf.Taskset[SlotproofTask, SlotproofConfig]):
    def load(self) -> Iterator[SlotproofTask]:
        options = self.config.model_dump(
            exclude=set(vf.TasksetConfig.model_fields), exclude_none=True
        )
        is_generated = "tasks" not in options
        if is_generated and not _is_loaded_by_vf_eval() and options.get("split") != "eval":
            options = {"split": "train", "num_train": TRAINING_TASKS} | options
            if "start" not in options:
                options.setdefault("seed", secrets.randbits(48))
        groups: set[str] = set()
        for each in episode_specs(options):
            if len(groups) == 1 and each.reward_group not in groups:
                logging.getLogger(__name__).warning(_UNLIKE_REWARDS)
            groups.add(each.reward_group)
            # Only an open episode has a prompt. None would ask verifiers for a simulated user.
            data = SlotproofData(name=each.name, prompt="", assignment=each)
            yield SlotproofTask(data, self.config.task)


def _is_loaded_by_vf_eval() -> bool:
    """verifiers does not tell a taskset what it is for, and any other caller may be a trainer."""
    stack = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
    return any(name.startswith("verifiers.v1.cli.eval.") for name in modules)
