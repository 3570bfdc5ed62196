"""Opens and finishes episodes for another project's runner, all on one pair of services."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain
from typing import Any

from grpc import StatusCode

from slotproof._client.asynchronous import AsyncClient
from slotproof._client.blocking import Client
from slotproof._client.processes import Endpoints, private_services
from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.defaults import default_reward_mode, for_any_front
from slotproof._families.registry import Task
from slotproof._files.tasks import task_in
from slotproof._generation import GeneratorSettings
from slotproof._models.base import Model
from slotproof._models.episodes import EpisodeSettings, OpenedEpisode
from slotproof._nesting import loads
from slotproof._text import quoted
from slotproof._transport.addresses import ENV_VARIABLE, ORACLE_VARIABLE
from slotproof._transport.channels import operator_token
from slotproof_eval.agents.base import TruncationError, is_service_failure
from slotproof_eval.agents.registry import extras_of, labels_of
from slotproof_eval.runs.play import with_stop_reason
from slotproof_eval.runs.records import episode_record
from slotproof_eval.settings import refuse_generator_keys, settings_from
from slotproof_eval.task_source import task_source

# A trainer repeats its tasks once they are used up, and may hold them all in memory.
TRAINING_TASKS = 20_000
_starting = threading.Lock()


class EpisodeSpec(Model):
    """Names one task and its budgets. It is the operator's, and never reaches a model."""

    name: str
    family: str
    # Tasks that share this, such as two phrasings, are not independent samples.
    request: int | str
    settings: EpisodeSettings
    generator: GeneratorSettings | None = None
    index: int = 0
    # In place of a generator, a file's task as JSON, since a runner's workers may lack the file.
    task: str | None = None

    @property
    def source(self) -> Task | GeneratorSettings | None:
        return self.generator if self.task is None else task_in(loads(self.task), "task")[0]

    @property
    def reward_group(self) -> str:
        """Rewards are alike, and so may be averaged, only among tasks that share this."""
        return "_".join(filter(None, (self.family, self.settings.reward_mode)))

    async def open(self, client: AsyncClient) -> OpenedEpisode:
        return await client.create_episode(self.source, index=self.index, settings=self.settings)


def episode_specs(
    options: dict[str, Any], error_type: Callable[[str], BaseException] = SystemExit
) -> Iterator[EpisodeSpec]:
    """Returns the tasks that the options name. Bad options stop the run before a model is called.

    `error_type` makes the exception that the runner prints with no traceback.
    """
    try:
        path, others = options.get("tasks"), {k: v for k, v in options.items() if k != "tasks"}
        specs = _generated(others) if path is None else iter(_from_file(path, others))
        first = next(specs)
        with blocking_client() as client:
            trial = client.create_episode(first.source, index=first.index, settings=first.settings)
            client.end_episode(trial.episode_id, failed=True)
    except SlotproofError as error:
        raise error_type(f"slotproof: {error}") from None
    return chain([first], specs)


def _generated(options: dict[str, Any]) -> Iterator[EpisodeSpec]:
    settings = settings_from(options, "eval")
    generator = settings.generator
    for index in range(settings.start, settings.start + (settings.count or settings.split_size)):
        part = generator.part_at(index)
        yield EpisodeSpec(
            name=f"{part.family}-{part.difficulty}-{part.split}-{part.seed}-{index}",
            family=part.family,
            # A mix never repeats a request.
            request=index if generator.mix else extras_of(part.family).cluster(part, index),
            settings=settings.episode,
            generator=generator,
            index=index,
        )


def _from_file(path: object, options: dict[str, Any]) -> list[EpisodeSpec]:
    if not isinstance(path, str | os.PathLike):
        raise invalid_field("tasks", f"must be the path of a task file, not {quoted(path)}")
    refuse_generator_keys(options)
    # A file has no splits, so either size limits it.
    settings = settings_from(options, "train" if options.get("num_train") else "eval")
    with task_source(path, settings, default_count=0, unique_ids=True) as source:
        return [
            EpisodeSpec(
                name=task.task_id,
                family=task.family,
                request=labels_of(task).get("pair_id", task.task_id),
                settings=_with_reward_mode(for_any_front(settings.episode, task, stored), task),
                task=task.model_dump_json(),
            )
            for task, stored in source.stored()
        ]


def _with_reward_mode(settings: EpisodeSettings, task: Task) -> EpisodeSettings:
    mode = settings.reward_mode or default_reward_mode(task)
    return settings.model_copy(update={"reward_mode": mode})


def blocking_client() -> Client:
    return Client(**_endpoints()._asdict())


def connect() -> AsyncClient:
    """Returns a client for one rollout, since a runner may use several event loops."""
    return AsyncClient(**_endpoints()._asdict(), stream_turns=False)


@contextmanager
def stopping_at_oversized_turn() -> Iterator[None]:
    """A response too large for the service is the model's doing, so its episode is scored."""
    try:
        yield
    except SlotproofError as error:
        refused = error.code in (StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED)
        if not refused or is_service_failure(error):
            raise


async def finish(episode_id: str, *, stopped_by: str | None, delayed: bool) -> dict[str, Any]:
    """Ends the episode, and adds what the service cannot know.

    `stopped_by` is why the model fell silent, and `delayed` whether an outage held it up.
    """
    async with connect() as client:
        episode = await client.end_episode(episode_id)
        if delayed and episode.end_reason == "idle_timeout":
            episode = await client.end_episode(episode_id, failed=True)
    if stopped_by:
        episode = with_stop_reason(episode, TruncationError(stopped_by))
    return episode_record(episode, "live") | {"episode_id": episode_id}


async def discard(episode_id: str) -> None:
    """Ends the episode with no reward, if it has no answer and the service can be reached."""
    async with connect() as client:
        with suppress(SlotproofError):
            await client.end_episode(episode_id, failed=True)


def _endpoints() -> Endpoints:
    """Returns the services that the variables name, or else private ones for this process."""
    with _starting:
        return _start(
            os.environ.get(ORACLE_VARIABLE), os.environ.get(ENV_VARIABLE), operator_token()
        )


@cache
def _start(oracle: str | None, env: str | None, token: str | None) -> Endpoints:
    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(
        private_services(oracle=oracle, env=env, token=token, with_oracle=False)
    )
