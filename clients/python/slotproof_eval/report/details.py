"""Gathers all that can be shown of a task's episodes.

No record holds the optimum, so the oracle solves the task. Nor does one hold a workspace's changes
or, if it is an early one, the answer. For those, the episode service plays the calls again.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from grpc import StatusCode

from slotproof._client.blocking import Client, env_connection, oracle_connection
from slotproof._errors import SlotproofError
from slotproof._families.registry import FAMILY_MODELS
from slotproof._models.validation import validate
from slotproof._wire.episodes import encode_settings, recorded_call
from slotproof._wire.tasks import decode_proposal, decode_solution
from slotproof.v1 import grade_pb2, task_pb2
from slotproof.v1.episode_service_pb2 import GradeResult, GradeSubmissionsRequest
from slotproof.v1.oracle_service_pb2 import SolveTaskRequest
from slotproof_eval.report.calendars.blocks import Block, Calendar, weeks
from slotproof_eval.report.calendars.registry import calendar_of
from slotproof_eval.results.reasons import Reason, reason_for
from slotproof_eval.results.run import Episode, Result, StoredTask
from slotproof_eval.results.transcript import Turn, prompt_of, turns_of

_SAME_REWARD = 1e-6
# These concern one task or transcript. Any other failure is a service's, and stops the work.
_REFUSALS = (StatusCode.INVALID_ARGUMENT, StatusCode.FAILED_PRECONDITION)


@dataclass
class Detail:
    result: Result
    reason: Reason
    prompt: str
    turns: list[Turn] | None
    # The final answer, if the record has it.
    proposal: object = None
    request: str = ""
    goals: Sequence[str] = ()
    # None where it is not known.
    agent: list[Block] | None = None
    best: list[Block] | None = None
    proved: bool = True
    calendar: Calendar | None = None
    # Why something is not shown.
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        drawing = None
        if self.calendar and (self.agent is not None or self.best is not None):
            drawing = weeks(self.calendar, self.agent or (), self.best or ())
            drawing |= {"has_agent": self.agent is not None, "has_best": self.best is not None}
        return {
            "headline": self.reason.headline,
            "details": self.reason.details,
            "request": self.request,
            "prompt": self.prompt,
            "goals": self.goals,
            "proved": self.proved,
            "calendar": drawing,
            "turns": self.turns,
            "notes": self.notes,
            "metrics": self.result.metrics,
            "settings": self.result.settings.model_dump(),
        }


def details_of(
    task: StoredTask | None,
    episodes: Sequence[Episode],
    client: Client | None,
    time_limit: float | None = None,
) -> list[Detail]:
    """The episodes are of one task. Without a client, they get no calendar."""
    details = [_recorded(episode) for episode in episodes]
    if task is None:
        for detail in details:
            detail.notes.append("The request and the calendar need the task; give it with --tasks.")
        return details
    message = task.message()
    if (calendar := calendar_of(model := task.model())) is None:
        return details
    for detail in details:
        detail.calendar, detail.request = calendar, calendar.request()
    if client is None:
        return details
    for detail in details:
        if detail.proposal is not None:
            with _noting([detail], "The answer is not drawn"):
                answer = validate(FAMILY_MODELS[model.family].proposal, detail.proposal, "proposal")
                detail.agent = list(calendar.blocks(answer))
    with _noting(details, "The optimum is not drawn"):
        _add_optimum(client, message, calendar, details, time_limit)
    unknown = [detail for detail in details if detail.agent is None and _has_calls(detail)]
    for settings in {detail.result.settings for detail in unknown}:
        alike = [detail for detail in unknown if detail.result.settings == settings]
        entry = grade_pb2.TaskToGrade(
            task=message, settings=encode_settings(settings), time_limit_seconds=time_limit
        )
        with _noting(alike, "The calls could not be played again"):
            for detail, replayed in _replays(client, entry, model.task_id, alike):
                _add_answer(detail, calendar, replayed)
    return details


def _recorded(episode: Episode) -> Detail:
    record, result = episode.record(), episode.result
    detail = Detail(
        result, reason_for(result), prompt_of(record), turns_of(record), record.get("proposal")
    )
    if not _has_calls(detail) and result.metrics.get("tool_calls"):
        detail.notes.append("The record has no calls; `--replay` adds them to a grade file.")
    return detail


def _has_calls(detail: Detail) -> bool:
    calls = (call for turn in detail.turns or () for call in turn.calls)
    return detail.turns is not None and all(call.arguments is not None for call in calls)


@contextmanager
def _noting(details: Sequence[Detail], consequence: str) -> Iterator[None]:
    try:
        yield
    except SlotproofError as error:
        if error.code not in _REFUSALS:
            raise
        for detail in details:
            detail.notes.append(f"{consequence}: {error.message}")


def _add_optimum(
    client: Client,
    task: task_pb2.Task,
    calendar: Calendar,
    details: Sequence[Detail],
    time_limit: float | None,
) -> None:
    oracle = oracle_connection(client)
    request = SolveTaskRequest(task=task, time_limit_seconds=time_limit, include_witness=True)
    message = oracle.call(oracle.stub.SolveTask, request).solution
    solution = decode_solution(message)
    if solution.status == "UNKNOWN":
        raise SlotproofError(StatusCode.FAILED_PRECONDITION, "none was found; raise --time-limit.")
    for detail in details:
        detail.goals, detail.proved = calendar.goals(solution), solution.status != "FEASIBLE"
    has_witness = message.HasField("witness")
    if best := decode_proposal(message.witness) if has_witness else calendar.best(solution):
        blocks = list(calendar.blocks(best))
        for detail in details:
            detail.best = blocks


def _replays(
    client: Client, task: grade_pb2.TaskToGrade, task_id: str, details: Sequence[Detail]
) -> Iterator[tuple[Detail, GradeResult]]:
    def requests() -> Iterator[GradeSubmissionsRequest]:
        for number, detail in enumerate(details):
            request = GradeSubmissionsRequest(tasks=[task] * (not number), include_changes=True)
            transcript = request.submissions.add(task_id=task_id).transcript
            transcript.SetInParent()
            for turn in detail.turns or ():
                transcript.turns.add(calls=[recorded_call(*call[:2]) for call in turn.calls])
            yield request

    env = env_connection(client)
    with closing(env.exchange(env.stub.GradeSubmissions, requests())) as responses:
        for detail, response in zip(details, responses, strict=True):
            yield detail, response.results[0]


def _add_answer(detail: Detail, calendar: Calendar, replayed: GradeResult) -> None:
    recorded, reward = detail.result.reward, replayed.grade.episode.reward
    answer = replayed.changes if replayed.HasField("changes") else replayed.grade.episode.proposal
    is_exact = not (detail.result.ranges or replayed.grade.ranges)
    if replayed.HasField("error"):
        detail.notes.append(f"The calls could not be played again: {replayed.error.message}")
    elif is_exact and recorded is not None and abs(reward - recorded) > _SAME_REWARD:
        # The rules have changed since, or the record has, so a picture could mislead.
        detail.notes.append(
            f"Played again today, these calls earn {reward:.3f} and not {recorded:.3f}, so what "
            "the agent did is not drawn."
        )
    elif answer.WhichOneof("family"):
        with _noting([detail], "The answer is not drawn"):
            detail.agent = list(calendar.blocks(decode_proposal(answer)))
    elif replayed.grade.episode.end_reason != "submitted":
        detail.agent = []
