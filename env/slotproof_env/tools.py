"""What a tool is, in any family, and how it refuses a call."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from pydantic import BaseModel

from slotproof._models.families import Proposal
from slotproof.v1 import episode_pb2, task_pb2

Reply = dict[str, Any]

_HTTP_STATUS = {
    "validation_error": 400,
    "format_error": 400,
    "not_found": 404,
    "budget_exhausted": 429,
}


class ToolError(Exception):
    """The agent's mistake. It becomes a reply, and a tool raises it before it changes anything."""

    def __init__(
        self, error_type: str, message: str, remediation: Sequence[str] = (), **details: Any
    ) -> None:
        super().__init__(message)
        self.error_type = error_type
        self.message = message
        self.remediation = list(remediation)
        self.details = details

    def reply(self, tool_name: str, *, detailed: bool) -> Reply:
        return {
            "error_type": self.error_type,
            "tool_name": tool_name,
            "http_status": _HTTP_STATUS[self.error_type],
            "message": self.message if detailed else "The call was refused.",
            "remediation": self.remediation if detailed else [],
            "details": self.details if detailed else {},
        }


class Play(Protocol):
    """What a tool may do with its episode."""

    @property
    def task(self) -> Any:
        """The family's own task model."""

    async def check(self, proposal: Proposal) -> task_pb2.Verdict:
        """Spend one score check, or raise ToolError if none is left."""

    async def submit(self, proposal: Proposal) -> task_pb2.Verdict:
        """End the episode with this answer."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    run: Callable[[Play, Any], Awaitable[Reply]]
    # How to write each argument that is parsed as well as typed, with an example.
    formats: dict[str, str] = field(default_factory=dict)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        # These repeat the names, or describe the class to a programmer.
        schema.pop("title")
        schema.pop("description", None)
        for argument in schema["properties"].values():
            argument.pop("title", None)
        return schema

    @cached_property
    def listing(self) -> episode_pb2.Tool:
        return episode_pb2.Tool(
            name=self.name, description=self.description, input_schema_json=json.dumps(self.schema)
        )
