"""Defines what an OpenEnv client sends, and the observations that it gets back.

An observation has Calendar Gym's shape or OpenEnv's, to match the action.
"""

import secrets
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from slotproof._errors import SlotproofError, invalid_field
from slotproof._families.defaults import for_single_calls
from slotproof._families.registry import Task
from slotproof._files.tasks import task_in
from slotproof._generation import GeneratorSettings
from slotproof._mixes import Mix
from slotproof._models.base import Label, Model, Seed, refusal
from slotproof._models.episodes import EpisodeSettings, Tool
from slotproof._models.validation import validate
from slotproof._nesting import TOO_DEEP, loads
from slotproof_gateway.session import CallResult, EpisodeInfo

_SANDBOX = {"family": "workspace", "generator_overrides": {"sandbox": True}}
# Any JSON reader keeps a number of this size exact.
_RANDOM_BITS = 53
_GENERATOR_KEYS = ("mix", "family", "difficulty", "seed", "split", "generator_overrides", "index")
Json = dict[str, Any]

_SUCCESS = {"success": True, "error_message": None, "tools_list": None, "tool_result": None}
_BAD_ARGUMENTS = ("validation_error", "format_error")


class NotJsonError(SlotproofError):
    """Each route reports this in its own way."""


def parse_json(text: str | bytes) -> Any:
    # Unlike pydantic's parser, this lets through NaN and half a surrogate pair. A model can write
    # those in a tool's arguments, and must get the tool's own reply.
    try:
        return loads(text)
    except ValueError as error:
        problem = str(error)
    except RecursionError:
        problem = f"it {TOO_DEEP}"
    raise NotJsonError(*invalid_field("", f"the message is not JSON: {problem}").args)


class Reset(EpisodeSettings):
    """Opens an episode: on a new task unless `seed`, `index` or `task` is given.

    With nothing about the task at all, it is from the server's mix or file, or else a sandbox.
    """

    mix: Mix | None = Field(None, description='Instead of a family, as in "meeting=2,agenda".')
    family: Label | None = None
    difficulty: Label | None = None
    seed: Seed | None = None
    split: Literal["train", "eval"] | None = None
    generator_overrides: dict[str, JsonValue] | None = None
    index: Seed | None = None
    task: dict[str, Any] | None = Field(None, description="A task, or a line of a task file.")
    episode_id: Annotated[str, Field(strict=True, max_length=255)] | None = Field(
        None, description="A label of your own, which the state repeats."
    )

    @property
    def names_source(self) -> bool:
        return (self.task, self.family, self.mix) != (None, None, None)

    def random_task(self) -> dict[str, Any] | None:
        """The arguments that name a new task of the kind asked for. None if these name one."""
        if self.task is not None or self.seed is not None or self.index is not None:
            return None
        kind = self.model_dump(mode="json", include=set(_GENERATOR_KEYS), exclude_none=True)
        # The index too, since it chooses how a workspace's request is phrased.
        return (kind or _SANDBOX) | {
            key: secrets.randbits(_RANDOM_BITS) for key in ("seed", "index")
        }

    def source_and_settings(self) -> tuple[Task | GeneratorSettings, EpisodeSettings]:
        given = self.model_dump(exclude_none=True, exclude={"task"})
        named = {key: given[key] for key in _GENERATOR_KEYS if key in given}
        source: Task | GeneratorSettings
        line = None
        if self.task is not None:
            if named:
                problem = "applies only to generated tasks; leave it out, or leave out the task"
                raise invalid_field(next(iter(named)), problem)
            line = task_in(self.task, "task")
            source = line[0]
        else:
            named.pop("index", None)
            named["overrides"] = named.pop("generator_overrides", {})
            source = validate(GeneratorSettings, named)
        changes = {key: given[key] for key in EpisodeSettings.model_fields if key in given}
        return source, for_single_calls(EpisodeSettings(**changes), line)


# For a client that never resets. Its separate requests must all see the same calendars.
FIXED_SANDBOX = Reset.model_validate(_SANDBOX | {"index": 0})


class Action(Model):
    """Lists the tools, which is free, or calls one, which takes a turn."""

    action_type: Literal["ListToolsAction", "ToolCallAction"] | None = Field(
        None, description="Calendar Gym's name for the action. Give this or `type`."
    )
    type: Literal["list_tools", "call_tool"] | None = Field(
        None, description="OpenEnv's name for the action. Give this or `action_type`."
    )
    tool_name: Annotated[str, Field(strict=True)] | None = None
    arguments: Any = Field(None, description="An object, or the JSON text that a model wrote.")
    metadata: dict[str, Any] | None = Field(None, description="Ignored.")

    @property
    def is_call(self) -> bool:
        return self.action_type == "ToolCallAction" or self.type == "call_tool"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.action_type is None) == (self.type is None):
            raise refusal(
                'give either action_type ("ListToolsAction" or "ToolCallAction") '
                'or type ("list_tools" or "call_tool")'
            )
        if self.is_call and self.tool_name is None:
            raise refusal("is missing; name the tool to call", "tool_name")
        return self


def reset_observation(info: EpisodeInfo) -> Json:
    return _SUCCESS | {"prompt": info.prompt, "tools_list": info.tools}


def listing_observation(action: Action, tools: Sequence[Tool]) -> Json:
    return {"tools": tools} if action.type else _SUCCESS | {"tools_list": tools}


def call_observation(action: Action, result: CallResult) -> Json:
    reply = result.reply
    message = None if reply["ok"] else reply["message"]
    if action.action_type:
        return _SUCCESS | {"success": reply["ok"], "error_message": message, "tool_result": reply}
    error = None if reply["ok"] else {"error_type": _error_type(reply), "message": message}
    return {"tool_name": reply["tool"], "result": tool_result(result), "error": error}


def tool_result(result: CallResult) -> Json:
    return {
        "content": [{"type": "text", "text": result.reply_text}],
        "structured_content": result.reply,
        "data": result.reply,
        "is_error": not result.reply["ok"],
    }


def _error_type(reply: Json) -> str:
    # The list of tools cannot tell, as the service also answers to aliases.
    if reply["message"].startswith("There is no tool "):
        return "tool_not_found"
    return "invalid_args" if reply["error_type"] in _BAD_ARGUMENTS else "execution_error"
