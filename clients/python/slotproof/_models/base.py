"""Defines the base classes and field types that all models share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    SerializerFunctionWrapHandler,
    model_serializer,
)
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from slotproof._text import quoted

MAX_PENALTY = 100
MAX_CHECKS = 1_000_000
MAX_LEVEL = 10

# For a field that is added to a released model. A run's folder holds a digest of its tasks' JSON,
# so a task that does not use the field must give the same JSON as before.
OMITTED_IF_EMPTY = Field(exclude_if=lambda value: not value)


class Model(BaseModel):
    # Each process uses few of the models, so building them on first use shortens its start.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class SparseModel(Model):
    """Leaves a field that is None out of its JSON, where a reader may take null for a value."""

    @model_serializer(mode="wrap")
    def _without_none(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in handler(self).items() if value is not None}


@dataclass(frozen=True)
class Whole:
    """An integer within bounds. As in JSON Schema, 3.0 is one; "3" and true are not."""

    least: int
    most: int

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> CoreSchema:
        number = core_schema.custom_error_schema(core_schema.float_schema(strict=True), "int_type")
        whole = core_schema.int_schema(ge=self.least, le=self.most)
        return core_schema.chain_schema([number, whole], serialization=whole)

    def __get_pydantic_json_schema__(
        self, _: CoreSchema, __: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"type": "integer", "minimum": self.least, "maximum": self.most}


def _exact_integer(value: object) -> object:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


Flag = Annotated[bool, Field(strict=True)]
Label = Annotated[str, Field(strict=True, max_length=200)]
# Not `Whole`, which passes through a float and so would round a large seed.
Seed = Annotated[
    int, Field(strict=True, ge=-(2**63), le=2**63 - 1), BeforeValidator(_exact_integer)
]


def refusal(message: str, *path: str | int) -> PydanticCustomError:
    """An error for a validator to raise, about the value at `path` below the one that it checks."""
    return PydanticCustomError("refused", "{message}", {"message": message, "path": path})


def refuse_repeats(
    ids: Iterable[str], list_name: str, field: str, advice: str = "give each its own id"
) -> None:
    seen = set()
    for position, identifier in enumerate(ids):
        if identifier in seen:
            message = f"{quoted(identifier)} is used twice; {advice}"
            raise refusal(message, list_name, position, field)
        seen.add(identifier)


def known_version(newest: int) -> Callable[[int], int]:
    def known(version: int) -> int:
        if version > newest:
            problem = f"format {version} is newer than this Slotproof reads ({newest})"
            raise refusal(f"{problem}; upgrade it")
        return version

    return known


def _reachable(identifier: str) -> str:
    if identifier != identifier.strip():
        raise refusal(f"{quoted(identifier)} starts or ends with white space; remove it")
    return identifier


Id = Annotated[Label, Field(min_length=1), AfterValidator(_reachable)]
Penalty = Annotated[float, Field(strict=True, ge=0, le=MAX_PENALTY)]
FirstVersion = Annotated[int, Whole(1, 1_000_000), AfterValidator(known_version(1))]


class BaseTask(Model):
    """The fields of a task in any family. A family narrows `family` to its own name."""

    family: str
    version: FirstVersion = 1
    task_id: Annotated[Label, Field(min_length=1)]
    seed: Seed | None = None
    difficulty: Label | None = None
