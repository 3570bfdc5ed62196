"""Implements the clients' methods that need the harness. See slotproof/_client/harness.py."""

import asyncio
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Annotated, Any

from slotproof._client.blocking import Client
from slotproof._client.exams import ExamReference
from slotproof._client.processes import Endpoints
from slotproof._client.selection import Selection
from slotproof._errors import invalid_field
from slotproof._files.tasks import GivenTasks
from slotproof._models.base import Model, Whole
from slotproof._models.episodes import EpisodeSettings
from slotproof._models.exams import Exam, OpenedExam
from slotproof._models.runs import Results
from slotproof._models.validation import validate
from slotproof_eval.audit import call
from slotproof_eval.audit.figures import SetReport, json_of
from slotproof_eval.audit.sets import file_set, preset_sets
from slotproof_eval.operations.evaluating import MAX_CONCURRENCY, MAX_ROLLOUTS, Player, prepared_run
from slotproof_eval.operations.grading import Submissions, prepared_grading
from slotproof_eval.results import comparison
from slotproof_eval.results.sources import load_runs
from slotproof_eval.runs.exams import ExamResults
from slotproof_eval.runs.grade_tally import GradeTally
from slotproof_eval.runs.records import Record
from slotproof_eval.settings import Settings

_Path = str | os.PathLike[str]


class _Sizes(Model):
    rollouts: Annotated[int, Whole(1, MAX_ROLLOUTS)]
    concurrency: Annotated[int, Whole(1, MAX_CONCURRENCY)]


async def evaluate_async(
    endpoints: Endpoints,
    agent: Player,
    chosen: Selection,
    rollouts: int,
    concurrency: int,
    output: _Path | None,
    chat: _Path | None,
    *,
    owns_loop: bool = False,
) -> Results:
    sizes = validate(_Sizes, {"rollouts": rollouts, "concurrency": concurrency})
    folder, chat_file = (None if path is None else os.fspath(path) for path in (output, chat))
    records: list[Record] = []
    with prepared_run(agent, chosen.given, _settings(chosen), folder, chat_file) as run:
        summary = await run.play(
            endpoints, sizes.rollouts, sizes.concurrency, owns_loop=owns_loop, records=records
        )
    return Results(summary, records)


def evaluate(*arguments: Any) -> Results:
    """Runs `evaluate_async` on a thread, because a notebook's own thread already has a loop."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(evaluate_async(*arguments, owns_loop=True))

    def run() -> Results:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        except KeyboardInterrupt:
            # The loop is closed if the run has just ended.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)
            raise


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


def audit(client: Client, chosen: Selection) -> dict[str, Any]:
    with ExitStack() as stack:
        if chosen.given is None:
            task_set, *others = preset_sets(_settings(chosen))
            if others:
                raise invalid_field("difficulty", "names several presets; audit each apart")
        else:
            task_set = stack.enter_context(file_set(chosen.given, _settings(chosen)))
        report = call.audit(client, task_set.requests)
    return json_of(SetReport(task_set.name, task_set.description, report))


def compare(client: Client, *sides: Results | ExamReference) -> dict[str, Any]:
    def source(side: Results | ExamReference) -> str | Results:
        if isinstance(side, OpenedExam | Exam):
            return side.exam_id
        return side if isinstance(side, Results) else os.fspath(side)

    return comparison.compare(*load_runs([*map(source, sides)], client=client))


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
