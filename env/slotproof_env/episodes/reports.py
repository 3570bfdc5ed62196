"""Reports an episode to its operator, with its reward and counts of the agent's mistakes."""

import json
from collections.abc import Iterator, Sequence

from slotproof._models.episodes import MISTAKE_METRICS
from slotproof._wire.tasks import encode_proposal
from slotproof.v1.episode_pb2 import OUTCOME_TRUNCATED, Episode, Turn
from slotproof.v1.episode_service_pb2 import TakeTurnResponse
from slotproof_env.core.arguments import parse_arguments
from slotproof_env.core.limits import MAX_ANSWER_CHARACTERS
from slotproof_env.core.scheduling import run_in_thread_if_large
from slotproof_env.core.status import EpisodeStatus
from slotproof_env.episodes.tasks import ProvedTask
from slotproof_env.families.registry import AnyFamily
from slotproof_env.store.base import Store
from slotproof_env.store.records import StoredEpisode

_METRIC_OF_ERROR_TYPE = {
    "validation_error": "malformed_arguments",
    "format_error": "format_errors",
    # Every id is in the prompt, so one that is not found was made up.
    "not_found": "guessed_ids",
}
# A made-up id in a proposal is a violation and not a refusal. No user's text can match this, as
# JSON escapes the quotes within text.
_UNKNOWN_ID_VIOLATION = '"kind":"unknown_'


def summarize(task: ProvedTask, status: EpisodeStatus) -> Episode:
    """The part of a report that needs no transcript."""
    episode = Episode(
        task_id=task.model.task_id,
        task_digest=task.digest,
        settings=status.settings,
        outcome=status.outcome,
        end_reason=status.end_reason,
        metrics={
            "score_checks_used": status.checks_used,
            "score_checks_remaining": status.remaining_checks,
            "turns_used": status.turns_used,
            "tool_calls": status.tool_calls,
            "tool_errors": status.tool_errors,
        },
    )
    if (reward := status.reward) is not None:
        episode.reward = reward
        episode.metrics.update(status.score.metrics)
        episode.violations.extend(status.score.verdict.violations)
        if status.score.HasField("missed_optimum"):
            episode.missed_optimum.CopyFrom(status.score.missed_optimum)
    return episode


async def report(
    task: ProvedTask,
    status: EpisodeStatus,
    turns: Sequence[Turn],
    include_turns: bool,
    journals: Sequence[bytes] = (),
) -> Episode:
    """`journals` stand in for the state, where the status lacks it and findings need it."""

    def build() -> Episode:
        family = task.family.under(status.settings)
        executed = list(_first_calls(turns, status.tool_calls))
        mistakes = count_mistakes(family, executed, submitted=status.end_reason == "submitted")
        if family.count_guessed_ids and turns:
            prompt = family.prompt(task.model, status.settings)
            mistakes["guessed_ids"] = family.count_guessed_ids(prompt, executed)
        episode = summarize(task, status)
        episode.metrics.update(mistakes)
        if family.final_answer and status.end_reason == "submitted":
            call = next(turn.calls[-1] for turn in reversed(executed) if turn.calls)
            tool = family.tool(call.tool)
            assert tool is not None
            arguments = parse_arguments(tool, call.arguments_json, MAX_ANSWER_CHARACTERS)
            episode.proposal.CopyFrom(encode_proposal(family.final_answer(arguments)))
        if family.findings and family.restore and family.has_findings(task.model):
            found = family.findings(status.state or family.restore(task.task_index, journals))
            episode.metrics.update(found.metrics)
            is_unjudged = status.outcome == OUTCOME_TRUNCATED and not status.score.HasField(
                "verdict"
            )
            episode.violations.extend(found.violations if is_unjudged else ())
        episode.turns.extend(turns if include_turns else ())
        return episode

    await task.parse()
    size = status.call_bytes + status.reply_bytes + sum(map(len, journals))
    return await run_in_thread_if_large(size, build)


async def report_stored(
    store: Store, task: ProvedTask, episode: StoredEpisode, include_turns: bool
) -> Episode:
    turns = []
    for stored in await store.turns(episode):
        turns.append(turn := Turn.FromString(stored.calls))
        turn.replies.extend(TakeTurnResponse.FromString(stored.response).replies)
    await task.parse()
    journals = await store.journals(episode) if task.family.has_findings(task.model) else []
    reported = await report(task, episode.status, turns, include_turns, journals)
    reported.episode_id = episode.episode_id
    return reported


def count_mistakes(
    family: AnyFamily, turns: Sequence[Turn], *, submitted: bool
) -> dict[str, float]:
    counts = dict.fromkeys(MISTAKE_METRICS, 0.0)
    # Each refused call, with the tool that would make it worth repeating, if there is one.
    refused: dict[tuple[str, str], str | None] = {}
    any_refused = False
    for call, reply in (pair for t in turns for pair in zip(t.calls, t.replies, strict=True)):
        if reply.ok:
            counts["guessed_ids"] += _UNKNOWN_ID_VIOLATION in reply.content_json
            if call.tool in refused.values():
                refused = {key: remedy for key, remedy in refused.items() if remedy != call.tool}
            continue
        error, any_refused = json.loads(reply.content_json), True
        if family.tool(call.tool) is None:
            counts["unknown_tools"] += 1
        elif name := _METRIC_OF_ERROR_TYPE.get(error["error_type"]):
            counts[name] += 1
        attempt = (call.tool, _canonical(call.arguments_json))
        counts["repeated_refused_calls"] += attempt in refused
        # A rate limit asks for the very same call again, and a time-out may.
        if error["error_type"] not in ("rate_limited", "timeout"):
            refused[attempt] = family.remedy(error) if family.remedy else None
    return counts | {"recovered": float(any_refused and submitted)}


def _first_calls(turns: Sequence[Turn], count: int) -> Iterator[Turn]:
    """The turns, without the calls that came after the episode's end."""
    for turn in turns:
        if len(turn.calls) > count:
            yield Turn(calls=turn.calls[:count], replies=turn.replies[:count])
            return
        count -= len(turn.calls)
        yield turn


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
