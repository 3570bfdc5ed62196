"""Defines exams, as their operator sees them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from slotproof._models.base import OMITTED_IF_EMPTY, Model, refusal
from slotproof._models.times import Instant
from slotproof._text import quoted

MAX_LABEL_CHARACTERS = 200


def _label(text: str) -> str:
    if not (text.strip() and text.isprintable() and len(text) <= MAX_LABEL_CHARACTERS):
        wanted = f"from 1 to {MAX_LABEL_CHARACTERS} printable characters"
        raise refusal(f"must be {wanted}, not {quoted(text)}")
    return text


class ExamOptions(Model):
    """Validates what an operator says of a new exam, beside its tasks."""

    label: Annotated[str, AfterValidator(_label)] | None = None
    shift_to: Instant | None = None


class ExamSeat(Model):
    """All that an agent needs for one attempt at one task."""

    token: str = Field(repr=False)
    address: str
    # The episode's MCP URL, if the service speaks HTTP.
    url: Annotated[str | None, OMITTED_IF_EMPTY] = Field(default=None, repr=False)
    # The address for Google's clients, if it does. Their bearer token is `token`.
    base_url: Annotated[str | None, OMITTED_IF_EMPTY] = None


class OpenedExam(Model):
    """A new exam: its id, for the operator, and a seat for each task, for the agent."""

    exam_id: str
    seats: tuple[ExamSeat, ...]
    shifted_to: Instant | None = None


class Exam(Model):
    """An exam in a service's store, without its tasks, tokens or results."""

    exam_id: str
    label: str | None
    opened_at: Instant
    episodes: int
    open_episodes: int
    # For a reopened exam, the first exam on its tasks.
    first_exam_id: str | None
    shifted_to: Instant | None
    # The certificates of its tasks have been given out.
    disclosed: bool
    # It is being opened, or its opening failed.
    partial: bool
