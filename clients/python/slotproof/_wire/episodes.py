"""Converts episodes, settings and turns to and from protobuf."""

import json
from typing import Any

import pydantic_core

from slotproof._models.episodes import Episode, EpisodeSettings, Tool, ToolCall
from slotproof._models.validation import validate
from slotproof._wire.fields import from_data, to_data
from slotproof.v1 import episode_pb2, task_pb2


def encode_settings(settings: EpisodeSettings) -> episode_pb2.EpisodeSettings:
    data = settings.model_dump()
    if settings.max_turns == "auto":
        data.update(max_turns=None, auto_max_turns=True)
    return from_data(episode_pb2.EpisodeSettings, data)


def decode_settings(message: episode_pb2.EpisodeSettings) -> EpisodeSettings:
    data = to_data(message)
    if data.pop("auto_max_turns", False):
        data["max_turns"] = "auto"
    return validate(EpisodeSettings, data, "settings")


def encode_call(call: ToolCall) -> episode_pb2.ToolCall:
    text = call.arguments
    if not isinstance(text, str):
        text = json_text(text)
    return episode_pb2.ToolCall(tool=_sendable(call.tool), arguments_json=_sendable(text))


def json_text(value: object) -> str:
    return _ENCODER.encode(value)


def recorded_call(tool: str, arguments: object) -> episode_pb2.ToolCall:
    """A call from a transcript. Arguments of any type are kept, to be refused as they were live."""
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments)
    return episode_pb2.ToolCall(tool=_sendable(tool), arguments_json=_sendable(arguments))


def decode_reply(message: episode_pb2.ToolReply) -> dict[str, Any]:
    reply: dict[str, Any] = pydantic_core.from_json(message.content_json)
    return reply


def decode_tool(message: episode_pb2.Tool) -> Tool:
    schema = json.loads(message.input_schema_json)
    return Tool(name=message.name, description=message.description, input_schema=schema)


def decode_episode(message: episode_pb2.Episode) -> Episode:
    data = to_data(message)
    data["settings"] = decode_settings(message.settings)
    data["turns"] = [
        {
            # The text is kept as it was sent: parsing and writing it again could change its fate.
            "calls": [{"tool": c.tool, "arguments": c.arguments_json} for c in turn.calls],
            "replies": [decode_reply(reply) for reply in turn.replies],
        }
        for turn in message.turns
    ]
    data["proposal"] = proposal_json(message.proposal)
    return Episode.model_validate(data)


def proposal_json(message: task_pb2.Proposal) -> dict[str, Any] | None:
    """As a row of submissions gives it. Building its model would slow bulk grading."""
    if (family := message.WhichOneof("family")) is None:
        return None
    data: dict[str, Any] = pydantic_core.to_jsonable_python(to_data(getattr(message, family)))
    return data


def _plain(value: Any) -> Any:
    """Agents written in Python often hold NumPy scalars, which `json` does not know."""
    return value.item() if hasattr(value, "item") else pydantic_core.to_jsonable_python(value)


_ENCODER = json.JSONEncoder(default=_plain)


def _sendable(text: str) -> str:
    """Protobuf refuses half of a surrogate pair, which a model can emit. Send it as an escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
