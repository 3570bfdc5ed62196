"""The ways in which the oracle declines to answer, rather than guess."""

from collections import Counter

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._text import counted, quoted


def disagreement(task_id: str, how: str) -> SlotproofError:
    return SlotproofError(
        StatusCode.INTERNAL,
        f"the CP-SAT model and the scorer disagree on task {quoted(task_id)}: {how}. "
        "This is a bug in Slotproof; please report it with the task",
    )


def unproved(task_id: str, time_limit: float) -> SlotproofError:
    return SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"task {quoted(task_id)} was not proved within {time_limit:g} seconds, so it has no "
        "reward; use a smaller task",
    )


def criteria_not_met(index: int, rejections: Counter[str]) -> SlotproofError:
    (worst, _), *_ = ranked = rejections.most_common()
    tally = ", ".join(f"{criterion} rejected {count:,}" for criterion, count in ranked)
    return SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"no task {index} meets the criteria after {counted(rejections.total(), 'attempt')}: "
        f"{tally}. Relax {worst}, or raise max_generation_attempts",
    )
