"""Reads and checks all that an audit is given, for the command and for the clients."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._files.output import InputPath, OutputPath, refuse_overwriting
from slotproof._files.tasks import GivenTasks, task_line
from slotproof._models.runs import Results
from slotproof._text import quoted
from slotproof_eval.audit.own_policies import GivenPolicy, OwnPolicy, load_policies
from slotproof_eval.audit.sets import TaskSet, file_sets, preset_sets
from slotproof_eval.results.run import Run
from slotproof_eval.results.sources import load_runs
from slotproof_eval.runs.directory import run_files
from slotproof_eval.runs.stored import EPISODES_FILE
from slotproof_eval.settings import Settings


@dataclass(frozen=True)
class AuditRequest:
    files: Sequence[GivenTasks]
    settings: Settings
    # With neither this nor a file, an audit that has runs takes their tasks.
    names_generator: bool
    policies: Sequence[GivenPolicy]
    runs: Sequence[str | Results]
    # Whether to take all the runs as one agent's.
    pool: bool
    keep: str | None
    per_task: bool
    # How many tasks of each set a teacher plays. None lets the set's size decide.
    size_sample: int | None
    page: str | None = None


class Evidence(NamedTuple):
    """What an audit takes in and gives out, beyond the oracle's report."""

    policies: Sequence[OwnPolicy]
    runs: Sequence[Run]
    pool: bool
    per_task: bool
    size_sample: int | None
    # Whether any of the tasks is known to be of the eval split.
    held_out: bool


@contextmanager
def opened(
    request: AuditRequest, client: Client | None
) -> Iterator[tuple[list[TaskSet], Evidence]]:
    """Only a run that is an exam needs `client`."""
    if request.keep in ("", "-"):
        raise invalid_field("keep", "must name a file, such as train.jsonl")
    if not request.runs and (request.pool or request.keep):
        raise invalid_field("keep" if request.keep else "pool", "needs a finished run; give one")
    _refuse_repeats(request.runs)
    policies = load_policies(request.policies)
    paths = [os.fspath(each) for each in request.files if isinstance(each, str | os.PathLike)]
    code = [str(file) for policy in policies for file in policy.files]
    inputs = [*paths, *code, *(file for run in request.runs for file in _files_of(run))]
    outputs = filter(None, (request.keep, request.page))
    refuse_overwriting([*map(InputPath, inputs), *map(OutputPath, outputs)])
    runs, settings = load_runs(request.runs, client=client), request.settings
    held_out = any(map(_is_of_eval_split, runs))
    with ExitStack() as stack:
        if request.files:
            files = [file_sets(each, settings, paths) for each in request.files]
            sets = [task_set for file in files for task_set in stack.enter_context(file)]
        elif runs and not request.names_generator:
            called = " + ".join(run.name for run in runs if run.tasks)
            sets = stack.enter_context(file_sets(_tasks_of(runs), settings, called=called))
        else:
            sets = list(preset_sets(settings))
            held_out = settings.generator.split == "eval"
        options = request.pool, request.per_task, request.size_sample
        yield sets, Evidence(policies, runs, *options, held_out)


def _files_of(source: str | Results) -> list[str]:
    """Returns the files that belong to a run."""
    if isinstance(source, Results):
        return []
    folder, name = os.path.split(source)
    if os.path.isdir(source):
        return run_files(source)
    return run_files(folder) if name == EPISODES_FILE else [source]


def _refuse_repeats(sources: Sequence[str | Results]) -> None:
    """A run that counted twice would make a group of each single episode."""
    seen = set()
    for source in sources:
        key = tuple(map(os.path.realpath, _files_of(source))) or id(source)
        if key in seen:
            what = quoted(source) if isinstance(source, str) else "a result"
            raise invalid_field("run", f"{what} is given twice; give each run once")
        seen.add(key)


def _is_of_eval_split(run: Run) -> bool:
    generator = run.identity.get("tasks")
    return isinstance(generator, dict) and generator.get("split") == "eval"


def _tasks_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Returns the lines of a task file that holds each task of the runs once."""
    lines: dict[str, str] = {}
    for run in runs:
        for digest, stored in run.tasks.items():
            if digest not in lines:
                lines[digest] = task_line(stored.model(), run.results(digest)[0].settings)
    if not lines:
        problem = f"{runs[0].name} holds grades but no tasks; also give the tasks that were graded"
        raise invalid_field("run", problem)
    return [json.loads(line) for line in lines.values()]
