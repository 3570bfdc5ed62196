"""Assembles what `GRPOTrainer` needs, and refuses a configuration that would spoil the rewards."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

from datasets import Dataset, IterableDataset
from grpc import StatusCode
from trl import GRPOConfig

from slotproof._client.blocking import Client
from slotproof._curriculum import Curriculum
from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.defaults import for_single_calls
from slotproof._models.episodes import Tool
from slotproof_eval.adapters.episodes import (
    TRAINING_TASKS,
    EpisodeSpec,
    blocking_client,
    episode_specs,
)
from slotproof_eval.settings import GENERATOR_KEYS
from slotproof_trl._environment import environment_class
from slotproof_trl._rewards import EpisodeRewards, RewardFunction, masked
from slotproof_trl._rows import CurriculumRows, row

_Options = dict[str, Any]
_TRL_DEFAULT_LENGTH = 512


def grpo_arguments(
    config: GRPOConfig,
    *,
    curriculum: Curriculum[Any] | None = None,
    eval_tasks: str | os.PathLike[str] | None = None,
    reward_funcs: Iterable[RewardFunction] = (),
    callbacks: Iterable[Any] = (),
    system_prompt: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Returns keyword arguments for `GRPOTrainer`: `args`, data sets, environments and rewards.

    `options` are the keys of `slotproof eval -a`, or `tasks` for a task file. `reward_funcs` are
    added to the episode's reward, and give None wherever it does.
    """
    _check(config)
    extra_rewards = list(map(masked, reward_funcs))
    options = {"tool_set": "core"} | {k: v for k, v in options.items() if v is not None}
    training = {k: v for k, v in options.items() if k != "num_eval"}
    if "tasks" not in options:
        # Every process of a job must list the same tasks.
        seed = config.seed if config.data_seed is None else config.data_seed
        training = {"split": "train", "seed": seed, "num_train": TRAINING_TASKS} | training

    picker = None
    if curriculum is None:
        specs = _specs(training)
        dataset = Dataset.from_list([row(spec, system_prompt) for spec in specs])
    else:
        parts = _parts(curriculum, options)
        shared = _without(training, "family") | {"num_train": 1}
        first = {level: _specs(shared | {"mix": part})[0] for level, part in parts.items()}
        picker, specs = CurriculumRows(curriculum, first), list(first.values())
        # A shuffle would pick a thousand rows before it had seen one reward.
        config.shuffle_dataset = False
        dataset = IterableDataset.from_generator(lambda: picker.rows(system_prompt))
        options = _without(options, "family") | {"mix": ",".join(parts.values())}

    held_out = []
    if eval_tasks is not None or config.eval_strategy != "no":
        held_out = _specs(_eval_options(options, eval_tasks))

    client = blocking_client()
    factories = {}
    for family, spec in {spec.family: spec for spec in (*held_out, *specs)}.items():
        tools = _tools_of(client, spec)
        environment = environment_class(tools)
        factories[family] = partial(environment, client, tools, config.max_completion_length)
    return {
        "args": config,
        "train_dataset": dataset,
        "eval_dataset": Dataset.from_list([row(s, system_prompt) for s in held_out]) or None,
        "environment_factory": factories,
        "reward_funcs": [EpisodeRewards(picker.record if picker else None), *extra_rewards],
        "callbacks": [*([picker] if picker else []), *callbacks],
    }


def _check(config: GRPOConfig) -> None:
    if (config.max_completion_length or 0) <= _TRL_DEFAULT_LENGTH:
        problem = (
            f"is {config.max_completion_length}, but must hold every response and every tool's "
            "reply of an episode; docs/guide/training.md says what each level needs"
        )
        raise invalid_field("max_completion_length", problem)
    if config.max_tool_calling_iterations is not None:
        problem = "is a limit that the prompt does not state; leave it out, and give max_turns"
        raise invalid_field("max_tool_calling_iterations", problem)
    if config.remove_unused_columns:
        problem = "would drop the column that names each episode; leave it out"
        raise invalid_field("remove_unused_columns", problem)


def _specs(options: _Options) -> list[EpisodeSpec]:
    def error(message: str) -> SlotproofError:
        return SlotproofError(StatusCode.INVALID_ARGUMENT, message.removeprefix("slotproof: "))

    # Most open models make one call a response, which a meeting's 10 turns would not allow for.
    return [
        spec.model_copy(update={"settings": for_single_calls(spec.settings)})
        for spec in episode_specs(options, error)
    ]


def _parts(curriculum: Curriculum[Any], options: _Options) -> dict[int | str, str]:
    """Each level as a part of a mix."""
    for name in {"mix", "tasks", "num_train"} & options.keys():
        raise invalid_field(name, "cannot stand beside a curriculum, which picks the tasks")
    family, levels = options.get("family", "workspace"), curriculum.weights()
    for level in levels:
        if "," in str(level):
            raise invalid_field("curriculum", f"the level {level!r} has several parts; give one")
    return {level: level if isinstance(level, str) else f"{family}:{level}" for level in levels}


def _eval_options(options: _Options, eval_tasks: object) -> _Options:
    options = _without(options, "start", "num_train")
    if eval_tasks is not None:
        return _without(options, *GENERATOR_KEYS) | {"tasks": eval_tasks}
    if "tasks" in options:
        problem = "is needed to evaluate beside a task file; give a file of held-out tasks"
        raise invalid_field("eval_tasks", problem)
    return options | {"split": "eval"}


def _without(options: _Options, *names: str) -> _Options:
    return {name: value for name, value in options.items() if name not in names}


def _tools_of(client: Client, spec: EpisodeSpec) -> tuple[Tool, ...]:
    """They depend only on the family and the tool set."""
    opened = client.create_episode(spec.source, index=spec.index, settings=spec.settings)
    client.end_episode(opened.episode_id, failed=True)
    return client.join(opened.token).tools
