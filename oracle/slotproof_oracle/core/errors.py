"""Builds the errors with which the oracle declines to answer, so that it never guesses."""

from collections import Counter
from collections.abc import Sequence

from grpc import StatusCode

from slotproof._errors import SlotproofError
from slotproof._text import counted, quoted


def disagreement(task_id: str, how: str) -> SlotproofError:
    return SlotproofError(
        StatusCode.INTERNAL,
        f"the CP-SAT model and the scorer disagree on task {quoted(task_id)}: {how}. "
        "This is a bug in Slotproof; please report it with the task",
    )


def miscompiled(task_id: str, how: str) -> SlotproofError:
    return SlotproofError(
        StatusCode.INTERNAL,
        f"the plan of task {quoted(task_id)} and its agenda disagree: {how}. "
        "This is a bug in Slotproof; please report it with the task",
    )


def unproved(task_id: str, time_limit: float) -> SlotproofError:
    return SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"task {quoted(task_id)} was not proved within {time_limit:g} seconds, so it has no "
        "reward; use a smaller task",
    )


def criteria_not_met(
    index: int, rejections: Counter[str], order: Sequence[str] = ()
) -> SlotproofError:
    """`order` is that in which the criteria are tested."""
    ranked = rejections.most_common()
    worst = _tightest(rejections, order) if order else ranked[0][0]
    tally = ", ".join(f"{criterion} rejected {count:,}" for criterion, count in ranked)
    return SlotproofError(
        StatusCode.FAILED_PRECONDITION,
        f"no task {index} meets the criteria after {counted(rejections.total(), 'attempt')}: "
        f"{tally}. Relax {worst}, or raise max_generation_attempts",
    )


def _tightest(rejections: Counter[str], order: Sequence[str]) -> str:
    """The criterion least likely to pass an attempt that reaches it.

    An early one may reject the most and still be harmless. Adding a pass and a failure to each
    count keeps a late one from being blamed for the single attempt that it saw.
    """
    reached, chances = rejections.total(), {}
    for criterion in order:
        if rejected := rejections[criterion]:
            chances[criterion] = (reached - rejected + 1) / (reached + 2)
            reached -= rejected
    return min(chances, key=chances.__getitem__)
