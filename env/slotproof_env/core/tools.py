"""Defines what a tool is, in any family, and how it refuses a call.

To add a tool, write a model of its arguments and an async function in the family's `tools.py`,
under `@TOOLS.add(description)`. Its schema, its listing and its argument errors follow from those.
"""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Annotated, Any, Generic, Protocol, TypeVar, get_type_hints

from pydantic import AfterValidator, BaseModel, Field, GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, core_schema

from slotproof._families.registry import Proposal
from slotproof._models.base import Label
from slotproof._text import nearest, quoted
from slotproof.v1 import episode_pb2, task_pb2

Reply = dict[str, Any]
# An id among a tool's arguments.
Id = Annotated[Label, AfterValidator(str.strip)]

TaskT_co = TypeVar("TaskT_co", covariant=True)
IndexT_co = TypeVar("IndexT_co", covariant=True)
StateT_co = TypeVar("StateT_co", covariant=True)
ContextT = TypeVar("ContextT")
_ArgumentsT = TypeVar("_ArgumentsT", bound=BaseModel)
_Entry = TypeVar("_Entry")
_Handler = Callable[[ContextT, _ArgumentsT], Awaitable[Reply]]

_SHORT_LIST = 8
_HTTP_STATUS = {
    "validation_error": 400,
    "format_error": 400,
    "permission_error": 403,
    "not_found": 404,
    "conflict": 409,
    "rate_limited": 429,
    "budget_exhausted": 429,
    "timeout": 503,
}


class ToolError(Exception):
    """A failed call. It becomes a reply, and the call has changed nothing, unless it timed out."""

    def __init__(
        self,
        error_type: str,
        message: str,
        remediation: Sequence[str] = (),
        *,
        http_status: int | None = None,
        **details: Any,
    ) -> None:
        super().__init__(message)
        self.http_status = http_status or _HTTP_STATUS[error_type]
        self.error_type = error_type
        self.message = message
        self.remediation = list(remediation)
        self.details = details

    def reply(self, tool_name: str, *, detailed: bool) -> Reply:
        brief = "The call timed out." if self.error_type == "timeout" else "The call was refused."
        return {
            "error_type": self.error_type,
            "tool_name": tool_name,
            "http_status": self.http_status,
            "message": self.message if detailed else brief,
            "remediation": self.remediation if detailed else [],
            "details": self.details if detailed else {},
        }


class EpisodeState(Protocol):
    """What an episode's tools have written so far, in a family whose tools write."""

    def next_turn(self) -> "EpisodeState":
        """A copy for one turn to change, so that a turn which is dropped leaves no trace."""

    def journal(self) -> bytes:
        """What this turn has changed, to be stored with it."""

    @property
    def size(self) -> int:
        """About how many bytes it would take to store."""


class ToolContext(Protocol[TaskT_co, IndexT_co, StateT_co]):
    """What a tool may see of its episode and do with it. The types are those of its `Family`."""

    @property
    def task(self) -> TaskT_co: ...

    @property
    def task_index(self) -> IndexT_co:
        """The lookup structures that all episodes of the task share. Tools must not change them."""

    @property
    def state(self) -> StateT_co:
        """This turn's copy of the episode's state, which a tool may change."""

    @property
    def call_number(self) -> int:
        """Counted from 1 over the episode."""

    async def check(self, proposal: Proposal) -> task_pb2.Verdict:
        """Spends one score check, or raises ToolError if none is left."""

    async def submit(self, proposal: Proposal) -> task_pb2.Verdict:
        """Ends the episode with this answer."""


@dataclass(frozen=True)
class AtMost:
    """Bounds a list among a tool's arguments. A long one is read only as far as its first error."""

    entries: int

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        bounded = Annotated[kind, Field(max_length=self.entries)]

        @cache
        def long_list() -> TypeAdapter[Any]:
            return TypeAdapter(Annotated[bounded, Field(fail_fast=True)])

        def validate(value: object, as_short_list: Callable[[object], object]) -> object:
            is_long = isinstance(value, list) and len(value) > _SHORT_LIST
            return long_list().validate_python(value) if is_long else as_short_list(value)

        schema = handler.generate_schema(bounded)
        return core_schema.no_info_wrap_validator_function(validate, schema)


@dataclass(frozen=True)
class Tool(Generic[ContextT]):
    name: str
    description: str
    arguments: type[BaseModel]
    # Takes an instance of `arguments`.
    run: _Handler[ContextT, Any]
    # How to write each field, at any depth, that is parsed as well as typed, with an example.
    formats: dict[str, str] = field(default_factory=dict)
    # Fields of the API that the tool imitates, which it refuses by name.
    unmodelled: frozenset[str] = frozenset()
    # Shortens the schema that agents are shown. Errors are still written from the whole of it.
    abridge: Callable[[dict[str, Any]], dict[str, Any]] | None = None

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        definitions = schema.pop("$defs", {})
        # This describes the class to a programmer.
        schema.pop("description", None)
        return _inlined(schema, definitions)

    @cached_property
    def max_values(self) -> int:
        """How many JSON values, at any depth, a valid call can hold."""
        return _max_values(self.schema)

    @cached_property
    def listed_schema(self) -> dict[str, Any]:
        return self.abridge(self.schema) if self.abridge else self.schema

    @cached_property
    def listing(self) -> episode_pb2.Tool:
        schema = self.listed_schema
        return episode_pb2.Tool(
            name=self.name, description=self.description, input_schema_json=json.dumps(schema)
        )


class Toolset(dict[str, Tool[ContextT]]):
    """A family's tools by name, in the order in which agents see them."""

    def add(
        self, description: str, formats: dict[str, str] | None = None
    ) -> Callable[[_Handler[ContextT, _ArgumentsT]], _Handler[ContextT, _ArgumentsT]]:
        """Decorates `async def tool_name(context, arguments: SomeModel) -> Reply`."""

        def register(run: _Handler[ContextT, _ArgumentsT]) -> _Handler[ContextT, _ArgumentsT]:
            name, model = run.__name__, get_type_hints(run).get("arguments")
            if model is None:
                raise TypeError(f"the tool {name} needs an annotated parameter named `arguments`")
            if name in self:
                raise TypeError(f"there is already a tool named {name}")
            self[name] = Tool(name, description, model, run, formats or {})
            return run

        return register


def find(field: str, wanted: str, entries: Iterable[_Entry]) -> _Entry:
    """The entry whose id, in `field`, an agent asked for."""
    by_id = {getattr(entry, field): entry for entry in entries}
    if wanted in by_id:
        return by_id[wanted]
    advice = f"This task has no {field}."
    if by_id:
        advice = f"Take the {field} from the prompt, such as {quoted(next(iter(by_id)))}."
    raise ToolError(
        "not_found",
        f"Nothing has the {field} {quoted(wanted)}.",
        [advice],
        field=field,
        received=wanted,
        did_you_mean=nearest(wanted, by_id),
    )


def _max_values(schema: dict[str, Any]) -> int:
    schema = schema.get("anyOf", [schema])[0]
    if "items" in schema:
        return 1 + int(schema["maxItems"]) * _max_values(schema["items"])
    return 1 + sum(map(_max_values, schema.get("properties", {}).values()))


def _inlined(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Drops titles, which repeat the names, and inlines references, which many APIs refuse."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    inlined = {key: value for key, value in schema.items() if key not in ("title", "$ref")}
    if "items" in inlined:
        inlined["items"] = _inlined(inlined["items"], definitions)
    if "anyOf" in inlined:
        inlined["anyOf"] = [_inlined(option, definitions) for option in inlined["anyOf"]]
    if "properties" in inlined:
        fields = inlined["properties"].items()
        inlined["properties"] = {name: _inlined(inner, definitions) for name, inner in fields}
    return inlined
