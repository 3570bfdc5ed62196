"""Builds the requests that both clients send, and reads the responses that they share."""

import secrets
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from slotproof._errors import decode_error, invalid_field
from slotproof._families.defaults import overlaid
from slotproof._families.registry import FAMILY_MODELS, Proposal, Solution, Task
from slotproof._files.tasks import task_in
from slotproof._generation import GeneratorSettings
from slotproof._models.episodes import EpisodeSettings, OpenedEpisode, Tool, ToolCall
from slotproof._models.results import MAX_ALTERNATIVES, RewardMode, SolveProgress
from slotproof._models.validation import validate
from slotproof._wire import episodes, tasks
from slotproof._wire.fields import to_data
from slotproof.v1 import episode_service_pb2 as env_pb
from slotproof.v1 import oracle_service_pb2 as oracle_pb
from slotproof.v1 import task_pb2

_MAX_INDEX = 2**62
# By identity, as hashing a task would read all of it.
_ENCODED_TASKS: dict[int, bytes] = {}

# A dict with one of these is a task or a line of a task file, and not a generator's settings.
_TASK_KEYS = {"task", "info"}.union(
    *(models.task.model_fields for models in FAMILY_MODELS.values())
)
_TASK_KEYS -= GeneratorSettings.model_fields.keys()

Item = TypeVar("Item")
# What a caller may give in place of a model.
Json = dict[str, Any]


def solve(
    task: Task | Json,
    time_limit: float | None,
    max_alternatives: int = 0,
    *,
    certificate: bool = False,
) -> oracle_pb.SolveTaskRequest:
    if not 0 <= max_alternatives <= MAX_ALTERNATIVES:
        raise invalid_field("max_alternatives", f"must be from 0 to {MAX_ALTERNATIVES:,}")
    return oracle_pb.SolveTaskRequest(
        task=tasks.encode_task(_task(task)),
        time_limit_seconds=time_limit,
        max_alternatives=max_alternatives,
        include_certificate=certificate,
    )


def report_progress(
    update: oracle_pb.WatchSolveResponse, on_progress: Callable[[SolveProgress], object]
) -> task_pb2.Solution:
    """Passes on any progress. The result is empty but for a stream's last update."""
    if update.HasField("progress"):
        on_progress(SolveProgress.model_validate(to_data(update.progress)))
    return update.solution


def solution_of(item: oracle_pb.SolveTaskResult) -> Solution:
    if item.HasField("error"):
        raise decode_error(item.error)
    return tasks.decode_solution(item.response.solution)


def check(
    task: Task | Json, proposal: Proposal | Json, prove: bool
) -> oracle_pb.CheckProposalRequest:
    task = _task(task)
    return oracle_pb.CheckProposalRequest(
        task=task_pb2.TaskReference(task=tasks.encode_task(task)),
        proposal=_proposal(task, proposal),
        prove=prove,
    )


def score(
    task: Task | Json, proposal: Proposal | Json | None, reward_mode: RewardMode | None
) -> oracle_pb.ScoreSubmissionRequest:
    task = _task(task)
    settings = validate(EpisodeSettings, {"reward_mode": reward_mode})
    return oracle_pb.ScoreSubmissionRequest(
        task=task_pb2.TaskReference(task=tasks.encode_task(task)),
        proposal=None if proposal is None else _proposal(task, proposal),
        reward_mode=episodes.encode_settings(settings).reward_mode,
    )


def generate(
    generator: GeneratorSettings | Json | None, start: int, count: int
) -> oracle_pb.GenerateTasksRequest:
    return oracle_pb.GenerateTasksRequest(
        generator=tasks.encode_generator(validate(GeneratorSettings, generator or {}, "generator")),
        start=_index("start", start),
        count=_index("count", count),
    )


def create_episode(
    source: Task | GeneratorSettings | Json | None,
    index: int,
    settings: EpisodeSettings | Json | None,
    request_id: str | None,
) -> env_pb.CreateEpisodeRequest:
    request = env_pb.CreateEpisodeRequest(
        request_id=request_id or secrets.token_hex(16), index=_index("index", index)
    )
    settings = validate(EpisodeSettings, settings or {}, "settings")
    if isinstance(source, Task):
        request.task.MergeFromString(_encoded(source))
    elif isinstance(source, dict) and source.keys() & _TASK_KEYS:
        task, stored = task_in(source, "source")
        request.task.CopyFrom(tasks.encode_task(task))
        settings = overlaid(settings, stored)
    elif source is not None:
        generator = validate(GeneratorSettings, source, "source")
        request.generator.CopyFrom(tasks.encode_generator(generator))
    request.settings.CopyFrom(episodes.encode_settings(settings))
    return request


def _task(given: Task | Json) -> Task:
    return given if isinstance(given, Task) else task_in(given, "task")[0]


def _proposal(task: Task, given: Proposal | Json) -> task_pb2.Proposal:
    if not isinstance(given, Proposal):
        given = validate(FAMILY_MODELS[task.family].proposal, given, "proposal")
    return tasks.encode_proposal(given)


def _encoded(task: Task) -> bytes:
    """Kept while the task lives, since a trainer opens many episodes on each."""
    if (encoded := _ENCODED_TASKS.get(id(task))) is None:
        encoded = _ENCODED_TASKS[id(task)] = tasks.encode_task(task).SerializeToString()
        weakref.finalize(task, _ENCODED_TASKS.pop, id(task), None)
    return encoded


def opened(response: env_pb.CreateEpisodeResponse) -> OpenedEpisode:
    return OpenedEpisode(episode_id=response.episode.episode_id, token=response.episode_token)


def _index(name: str, value: int) -> int:
    if not 0 <= value <= _MAX_INDEX:
        raise invalid_field(name, f"must be from 0 to {_MAX_INDEX:,}")
    return value


class HandleState:
    """What an agent knows of its episode."""

    prompt: str
    tools: tuple[Tool, ...]
    remaining_turns: int
    done: bool

    def __init__(self, token: str, info: env_pb.ListToolsResponse) -> None:
        self._token = token
        self.prompt = info.prompt
        self.tools = tuple(episodes.decode_tool(tool) for tool in info.tools)
        self.remaining_turns = info.remaining_turns
        self.done = info.done

    def _request(
        self, calls: Iterable[ToolCall | Json], request_id: str | None
    ) -> env_pb.TakeTurnRequest:
        return env_pb.TakeTurnRequest(
            request_id=request_id or secrets.token_hex(16),
            episode_token=self._token,
            calls=[episodes.encode_call(validate(ToolCall, call, "calls")) for call in calls],
        )

    def _replies(
        self, request: env_pb.TakeTurnRequest, response: env_pb.TakeTurnResponse
    ) -> list[dict[str, Any]]:
        # Answers to concurrent or repeated turns can arrive out of order.
        self.remaining_turns = min(self.remaining_turns, response.remaining_turns)
        self.done = self.done or response.done
        replies = [episodes.decode_reply(reply) for reply in response.replies]
        # An episode that is over answers a long turn with a single refusal.
        return replies + replies[-1:] * (len(request.calls) - len(replies))


class Feed(Generic[Item]):
    """A stream's requests. gRPC would log and hide an exception from the caller's iterator."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = items
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[Item]:
        try:
            yield from self._items
        except Exception as failure:
            self._failure = failure

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure
