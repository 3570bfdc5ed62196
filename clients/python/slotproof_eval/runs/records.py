"""Writes an episode as the JSON record that the commands share, or as chat training data."""

import json
from collections.abc import Mapping
from typing import IO, Any, Literal

from slotproof import __version__
from slotproof._client.requests import HandleState
from slotproof._models.episodes import Episode
from slotproof_eval.chat.messages import (
    Message,
    assistant_message,
    nudge,
    tool_definition,
    tool_message,
)

RECORD_VERSION = 1

Record = dict[str, Any]
Basis = Literal["live", "replayed", "answer_only"]
_CHAT_VERSION = 1


def episode_record(episode: Episode, basis: Basis) -> Record:
    record: Record = {
        "version": RECORD_VERSION,
        "task_id": episode.task_id,
        "reward": episode.reward,
        "metrics": episode.metrics,
        "violations": [violation.model_dump(exclude_none=True) for violation in episode.violations],
        "outcome": episode.outcome,
        "end_reason": episode.end_reason,
        "task_digest": episode.task_digest,
        "settings": episode.settings.model_dump(),
        "slotproof_version": __version__,
        "basis": basis,
    }
    if episode.proposal:
        record["proposal"] = episode.proposal
    if episode.missed_optimum:
        record["missed_optimum"] = episode.missed_optimum.model_dump(mode="json")
    return record


def miss_in_words(missed: Record) -> list[str]:
    """The totals of a record's `missed_optimum`, and then each of its differences."""
    return [missed["message"], *(each["message"] for each in missed["differences"])]


def transcript_fields(episode: Episode) -> Record:
    """`turns` is in the form that `grade` reads."""
    return {
        "turns": [[call.model_dump() for call in turn.calls] for turn in episode.turns],
        "replies": [turn.replies for turn in episode.turns],
    }


class ChatData:
    """Writes episodes as training data in OpenAI's chat format, which `grade` also reads."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def add(self, record: Record, handle: HandleState, labels: Mapping[str, str | int]) -> None:
        """An episode that failed has no reward, and is left out."""
        if record["reward"] is None:
            return
        messages = list(record.get("messages") or _as_messages(record, handle.prompt))
        # Fine-tuning services want the model to have the last word.
        while len(messages) > 1 and messages[-1]["role"] != "assistant":
            messages.pop()
        line = {
            "version": _CHAT_VERSION,
            "task_id": record["task_id"],
            **{name: labels.get(name) for name in ("family", "kind", "level")},
            "reward": record["reward"],
            "optimal": _is_optimal(record["metrics"]),
            "settings": record["settings"],
            "messages": messages,
            "tools": [tool_definition(tool) for tool in handle.tools],
        }
        self._file.write(json.dumps(line) + "\n")


def _is_optimal(metrics: Mapping[str, float]) -> bool:
    """A right answer after a needless question is not an example to learn from."""
    return bool(metrics.get("submission_optimal")) and not metrics.get("needless_questions")


def _as_messages(record: Record, prompt: str) -> list[Message]:
    messages: list[Message] = [{"role": "user", "content": prompt}]
    remaining_turns = record["settings"]["max_turns"]
    for calls, replies in zip(record["turns"], record["replies"], strict=True):
        remaining_turns -= 1
        functions = [{"name": call["tool"], "arguments": call["arguments"]} for call in calls]
        messages.append(response := assistant_message({"tool_calls": functions}, messages))
        if calls:
            messages.extend(map(tool_message, response["tool_calls"], replies))
        else:
            messages.append(nudge(remaining_turns))
    return messages
