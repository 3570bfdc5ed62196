"""Writes episodes as supervised data, in a form that `grade` also reads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any, Literal

from slotproof._client.asynchronous import AsyncClient
from slotproof._client.requests import HandleState
from slotproof._families.registry import Task
from slotproof._models.episodes import EpisodeSettings
from slotproof_eval.agents.registry import labels_of
from slotproof_eval.chat.messages import (
    Message,
    assistant_message,
    is_json_object,
    nudge,
    tool_definition,
    tool_message,
)
from slotproof_eval.runs.records import Record, episode_record, transcript_fields

ChatFormat = Literal["openai", "transformers"]
_VERSION = 1


@dataclass
class ChatData:
    file: IO[str]
    form: ChatFormat = "openai"
    # How many episodes the form `transformers` could not hold.
    left_out: int = 0

    async def add(
        self, client: AsyncClient, task: Task, record: Record, handle: HandleState
    ) -> None:
        """An episode that failed has no reward, and is left out."""
        if record["reward"] is None:
            return
        if self.form == "openai":
            row = _row(task, record, record.get("messages") or _messages(record, handle), handle)
        elif (replay := await _one_call_a_turn(client, task, record)) is not None:
            row = _transformers_row(task, record, *replay)
        else:
            self.left_out += 1
            return
        self.file.write(json.dumps(row) + "\n")


def _row(task: Task, record: Record, messages: list[Message], handle: HandleState) -> Record:
    messages, labels = list(messages), labels_of(task)
    # Fine-tuning services want the model to have the last word.
    while len(messages) > 1 and messages[-1]["role"] != "assistant":
        messages.pop()
    return {
        "version": _VERSION,
        "task_id": record["task_id"],
        **{name: labels.get(name) for name in ("family", "kind", "level")},
        "reward": record["reward"],
        "optimal": _is_optimal(record["metrics"]),
        "settings": record["settings"],
        "messages": messages,
        "tools": [tool_definition(tool) for tool in handle.tools],
    }


def _is_optimal(metrics: Mapping[str, float]) -> bool:
    """A right answer after a needless question is not an example to learn from."""
    return bool(metrics.get("submission_optimal")) and not metrics.get("needless_questions")


def _messages(record: Record, handle: HandleState) -> list[Message]:
    messages: list[Message] = [{"role": "user", "content": handle.prompt}]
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


async def _one_call_a_turn(
    client: AsyncClient, task: Task, record: Record
) -> tuple[Record, HandleState] | None:
    """Many templates take one call a message. Playing it so keeps the prompt and replies true."""
    turns = [turn for calls in record["turns"] for turn in [[call] for call in calls] or [[]]]
    if not all(is_json_object(call["arguments"] or "{}") for turn in turns for call in turn):
        return None
    settings = EpisodeSettings(**record["settings"] | {"max_turns": "auto"})
    opened = await client.create_episode(task, settings=settings)
    handle = await client.join(opened.token)
    for turn in turns:
        if not handle.done:
            await handle.turn(turn)
    episode = await client.end_episode(opened.episode_id, include_turns=True)
    if episode.reward != record["reward"]:
        return None
    return episode_record(episode, "live") | transcript_fields(episode), handle


def _transformers_row(task: Task, original: Record, replay: Record, handle: HandleState) -> Record:
    written = original.get("messages", ())
    messages = _messages(replay, handle)
    # What a model wrote in a response goes with the first of its calls.
    words = iter(
        {} if number else _words(response)
        for response in written
        if response["role"] == "assistant"
        for number in range(len(response.get("tool_calls", ())) or 1)
    )
    name = None
    for message in messages:
        if message["role"] == "tool":
            message["name"] = name
        elif message["role"] == "assistant":
            message |= next(words, {})
            for function in (call["function"] for call in message.get("tool_calls", ())):
                name = function["name"]
                function["arguments"] = json.loads(function["arguments"] or "{}")
    system = [message for message in written if message["role"] == "system"]
    row = _row(task, replay, system + messages, handle)
    # `GRPOTrainer` lists tools in this order, so the model meets one prompt in both stages.
    row["tools"].sort(key=lambda tool: tool["function"]["name"])
    # `datasets` takes a column's type from the first rows, and cannot go on from null.
    row |= {"kind": row["kind"] or "", "level": row["level"] or 0}
    # `grade` reads these, whose arguments are text, which no table changes.
    return row | {"turns": replay["turns"]}


def _words(response: Message) -> dict[str, Any]:
    reasoning = response.get("reasoning_content") or response.get("reasoning")
    has_reasoning = reasoning and isinstance(reasoning, str)
    return {"content": response["content"]} | (
        {"reasoning_content": reasoning} if has_reasoning else {}
    )
