"""Implements the clients' methods that need the harness. See slotproof/_client/harness.py."""

import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from slotproof._client.blocking import Client
from slotproof._client.exams import ExamReference
from slotproof._client.processes import Endpoints
from slotproof._client.selection import Selection
from slotproof._errors import invalid_field
from slotproof._files.tasks import GivenTasks
from slotproof._models.base import Flag, Model, Whole
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.exams import Exam, OpenedExam
from slotproof._models.runs import Results
from slotproof._models.validation import validate
from slotproof._text import quoted
from slotproof_eval.audit.auditing import prepared_audit
from slotproof_eval.audit.figures import json_of
from slotproof_eval.audit.inputs import AuditRequest, opened
from slotproof_eval.audit.own_policies import GivenPolicy
from slotproof_eval.operations.evaluating import MAX_CONCURRENCY, MAX_ROLLOUTS, Player, prepared_run
from slotproof_eval.operations.grading import Submissions, prepared_grading
from slotproof_eval.results import comparison
from slotproof_eval.results.sources import load_runs
from slotproof_eval.runs.chat_data import ChatFormat
from slotproof_eval.runs.exams import ExamResults
from slotproof_eval.runs.grade_tally import GradeTally
from slotproof_eval.runs.own_loop import run_on_own_loop
from slotproof_eval.runs.records import Record
from slotproof_eval.settings import Settings

_Path = str | os.PathLike[str]


class _Sizes(Model):
    rollouts: Annotated[int, Whole(1, MAX_ROLLOUTS)]
    concurrency: Annotated[int, Whole(1, MAX_CONCURRENCY)]


class _AuditOptions(Model):
    pool: Flag
    per_task: Flag
    size_sample: Annotated[int, Whole(0, 10**15)] | None


async def evaluate_async(
    endpoints: Endpoints,
    agent: Player,
    chosen: Selection,
    rollouts: int,
    concurrency: int,
    output: _Path | None,
    chat: _Path | None,
    chat_format: ChatFormat,
    *,
    owns_loop: bool = False,
) -> Results:
    sizes = validate(_Sizes, {"rollouts": rollouts, "concurrency": concurrency})
    folder, chat_file = (None if path is None else os.fspath(path) for path in (output, chat))
    records: list[Record] = []
    with prepared_run(
        agent, chosen.given, _settings(chosen), folder, chat_file, chat_format
    ) as run:
        summary = await run.play(
            endpoints, sizes.rollouts, sizes.concurrency, owns_loop=owns_loop, records=records
        )
    return Results(summary, records)


def evaluate(*arguments: Any) -> Results:
    return run_on_own_loop(evaluate_async(*arguments, owns_loop=True))


def grade(
    client: Client,
    tasks: GivenTasks,
    submissions: Submissions,
    settings: EpisodeSettings,
    time_limit: float | None,
    replay: bool,
    explain: bool,
) -> Results:
    with prepared_grading(tasks, submissions, settings, time_limit) as grading:
        return _summed(grading.records(client, replay=replay, explain=explain))


def audit(
    client: Client,
    chosen: Selection,
    names_no_tasks: bool,
    policies: Sequence[GivenPolicy],
    runs: Sequence[Results | ExamReference],
    pool: bool,
    keep: _Path | None,
    per_task: bool,
    size_sample: int | None,
) -> dict[str, Any]:
    for name, given in (("policies", policies), ("runs", runs)):
        if not isinstance(given, list | tuple):
            raise invalid_field(name, "must be a list; put a single one in a list")
    if chosen.given is None and "," in chosen.generator.difficulty:
        raise invalid_field("difficulty", "names several presets; audit each apart")
    options = validate(
        _AuditOptions, {"pool": pool, "per_task": per_task, "size_sample": size_sample}
    )
    request = AuditRequest(
        [] if chosen.given is None else [chosen.given],
        _settings(chosen),
        names_generator=not names_no_tasks,
        policies=policies,
        runs=[*map(_source, runs)],
        keep=None if keep is None else os.fspath(keep),
        **options.model_dump(),
    )
    with (
        opened(request, client) as (sets, evidence),
        prepared_audit(client, sets, evidence) as ready,
        ready.keeping(request.keep) as kept,
    ):
        first, *others = map(json_of, ready.reports())
    report = first
    if others:
        shared = {name: first[name] for name in ("version", "slotproof_version", "notes")}
        report = shared | {"sections": [first, *others]}
    return report if keep is None else report | {"kept": kept}


def compare(client: Client, *sides: Results | ExamReference) -> dict[str, Any]:
    return comparison.compare(*load_runs([*map(_source, sides)], client=client))


def _source(run: Results | ExamReference) -> str | Results:
    if isinstance(run, OpenedExam | Exam):
        return run.exam_id
    if not isinstance(run, Results | str | os.PathLike):
        raise invalid_field("runs", f"must be results, an exam or a path, not {quoted(run)}")
    return run if isinstance(run, Results) else os.fspath(run)


def exam_results(
    client: Client, exam_id: str, close: bool, certificate: bool, replay: bool
) -> Results:
    exam = ExamResults(client, exam_id)
    results = _summed(exam.records(close=close, certificate=certificate, replay=replay))
    results.summary["notes"] = list(exam.notes())
    return results


def _settings(chosen: Selection) -> Settings:
    return Settings(chosen.generator, chosen.start, chosen.count, chosen.episode)


def _summed(records: Iterable[Record]) -> Results:
    tally, kept = GradeTally(), list(records)
    for record in kept:
        tally.add(record)
    return Results(tally.summary(), kept)
