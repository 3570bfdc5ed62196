"""The one exception that the client raises and the services turn into a gRPC status."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from grpc import StatusCode

from slotproof.v1 import error_pb2

_CODES = {code.value[0]: code for code in StatusCode}
_MOST_SHOWN = 10


class FieldViolation(NamedTuple):
    """One bad field, with a path such as `attendees[2].weight`."""

    field: str
    description: str

    def __str__(self) -> str:
        return f"{self.field}: {self.description}" if self.field else self.description


class SlotproofError(Exception):
    """A call that failed. An agent's mistake with a tool is a reply, never this."""

    def __init__(
        self, code: StatusCode, message: str, field_violations: Sequence[FieldViolation] = ()
    ) -> None:
        super().__init__(code, message, tuple(field_violations))
        self.code = code
        self.message = message
        self.field_violations = tuple(field_violations)

    def __str__(self) -> str:
        return self.message

    def _to_item(self) -> error_pb2.ItemError:
        return error_pb2.ItemError(
            code=self.code.value[0],
            message=self.message,
            field_violations=[
                error_pb2.FieldViolation(**v._asdict()) for v in self.field_violations
            ],
        )

    @classmethod
    def _from_item(cls, item: error_pb2.ItemError) -> Self:
        violations = [FieldViolation(v.field, v.description) for v in item.field_violations]
        return cls(_CODES.get(item.code, StatusCode.UNKNOWN), item.message, violations)


def invalid(violations: Sequence[FieldViolation]) -> SlotproofError:
    """An INVALID_ARGUMENT error, kept short enough to travel in a gRPC trailer."""
    shown = violations[:_MOST_SHOWN]
    message = "; ".join(map(str, shown))
    if len(violations) > len(shown):
        message += f"; and {len(violations) - len(shown)} more"
    return SlotproofError(StatusCode.INVALID_ARGUMENT, message, shown)


def invalid_field(field: str, description: str) -> SlotproofError:
    return invalid([FieldViolation(field, description)])
