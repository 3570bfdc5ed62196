"""Defines a run: one agent's graded episodes, whether they come from `eval`, `grade` or an exam."""

import json
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, FiniteFloat

from slotproof._errors import invalid_field
from slotproof._families.registry import Task
from slotproof._models.episodes import PlayedSettings
from slotproof._models.results import HARM_REWARD
from slotproof._text import nearest, quoted
from slotproof._wire.tasks import decode_task, digest_of, encode_task
from slotproof.v1 import task_pb2
from slotproof_eval.agents.registry import Labels, extras_of
from slotproof_eval.runs.records import Record
from slotproof_eval.runs.summary import Summary, TaskTally

_FAST = 1


class _Remark(BaseModel):
    message: str


class _Violation(_Remark):
    kind: str


class _MissedOptimum(_Remark):
    score: FiniteFloat
    best_score: FiniteFloat
    differences: list[_Remark] = []


class _Labels(BaseModel):
    family: str | None = None
    kind: str | None = None
    level: int | None = None
    pair_id: str | None = None
    phrasing: Literal["explicit", "natural"] | None = None
    chain_length: int | None = None


class Result(BaseModel):
    """The fields of an episode's record that a summary needs."""

    version: Literal[1]
    task_id: str
    task_digest: str
    settings: PlayedSettings
    reward: Annotated[FiniteFloat, Field(ge=HARM_REWARD, le=1)] | None
    metrics: dict[str, Annotated[FiniteFloat, Field(ge=-1e15, le=1e15)]] = {}
    violations: list[_Violation] = []
    missed_optimum: _MissedOptimum | None = None
    end_reason: str | None = None
    error: str | None = None
    basis: str = "live"
    slotproof_version: str | None = None
    episode_id: str | None = None
    rollout: int | None = None
    still_open: bool = False
    ranges: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}
    departures: list[_Remark] = []
    labels: _Labels | None = None
    # An exam's label, which names its entrant.
    label: str | None = None


class Episode(NamedTuple):
    result: Result
    # The whole record, compressed, since transcripts are most of a run and few are read.
    packed: bytes

    @classmethod
    def of(cls, result: Result, record: Record) -> Self:
        return cls(result, zlib.compress(json.dumps(record).encode(), _FAST))

    def record(self) -> Record:
        # A browser would refuse NaN, which an agent can get into a reply.
        record: Record = json.loads(zlib.decompress(self.packed), parse_constant=str)
        return record


class StoredTask(NamedTuple):
    digest: str
    labels: Labels
    # A parsed workspace takes megabytes.
    packed: bytes

    @classmethod
    def of(cls, task: Task) -> Self:
        message = encode_task(task)
        labels = {"family": task.family, **extras_of(task.family).labels(task)}
        return cls(digest_of(message), labels, zlib.compress(message.SerializeToString(), _FAST))

    def message(self) -> task_pb2.Task:
        return task_pb2.Task.FromString(zlib.decompress(self.packed))

    def model(self) -> Task:
        return decode_task(self.message())


@dataclass
class Run:
    name: str
    episodes: list[Episode]
    # By the digest that its episodes carry. A grade file holds no task.
    tasks: dict[str, StoredTask] = field(default_factory=dict)
    # A run folder's run.json, which says who played.
    identity: Record = field(default_factory=dict)

    @property
    def agent(self) -> str | None:
        name = self.identity.get("model") or self.identity.get("agent")
        return str(name) if name else None

    @cached_property
    def by_task(self) -> dict[str, list[Episode]]:
        """Each task's rollouts, by its digest."""
        grouped = defaultdict(list)
        for episode in self.episodes:
            grouped[episode.result.task_digest].append(episode)
        for rollouts in grouped.values():
            rollouts.sort(key=lambda episode: episode.result.rollout or 0)
        return dict(grouped)

    def results(self, digest: str) -> list[Result]:
        return [episode.result for episode in self.by_task[digest]]

    def episode(self, wanted: str, rollout: int | None = None) -> Episode:
        """Finds it by its own id or its task's. A task's first rollout is the default."""
        numbered = {
            place if each.result.rollout is None else each.result.rollout: each
            for rollouts in self.by_task.values()
            for place, each in enumerate(rollouts)
            if wanted in (each.result.task_id, each.result.episode_id)
        }
        if not numbered:
            guess = nearest(wanted, {each.result.task_id for each in self.episodes}, cutoff=80)
            advice = f"did you mean {quoted(guess)}?" if guess else "check the id"
            raise invalid_field("ID", f"the run has no task or episode {quoted(wanted)}; {advice}")
        if rollout is not None and rollout not in numbered:
            problem = f"the task has no rollout {rollout}; its last is {max(numbered)}"
            raise invalid_field("--rollout", problem)
        return numbered[min(numbered) if rollout is None else rollout]

    def labels(self, digest: str) -> Labels:
        if digest in self.tasks:
            return self.tasks[digest].labels
        recorded = self.by_task[digest][0].result.labels
        return recorded.model_dump(exclude_none=True) if recorded else {}

    def summary(self) -> dict[str, Any]:
        """As `eval` and `grade` give it."""
        total = Summary()
        for digest in self.by_task:
            tally, results = TaskTally(), self.results(digest)
            for result in results:
                if result.reward is None:
                    tally.add_failure()
                else:
                    metrics = defaultdict(float, result.metrics)
                    kinds = (each.kind for each in result.violations)
                    tally.add(result.reward, metrics, kinds, result.settings.reward_mode)
            unanswered = results[0].end_reason == "no_submission"
            total.add(tally, unanswered=unanswered, labels=self.labels(digest))
        return total.as_json()


def share_tasks(runs: list[Run]) -> None:
    """Gives each run the tasks that another holds, as a run folder does for a grade file."""
    known = {digest: task for run in runs for digest, task in run.tasks.items()}
    for run in runs:
        run.tasks = {digest: task for digest, task in known.items() if digest in run.by_task}
