"""Defines the results of an evaluation, a grading or an exam."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Results:
    """Both fields are the JSON that the commands write."""

    summary: dict[str, Any]
    # One for each episode or submission, in the order of the tasks or of the submissions.
    records: list[dict[str, Any]] = field(repr=False)
