"""Compares the agent's final answer with the goal's, and words an answer."""

import math
import re
from datetime import datetime, timedelta

from pydantic import ValidationError

from slotproof._families.workspace.answers import FreeTime, TypedAnswer, WorkspaceAnswer, case_of
from slotproof._models.times import format_instant
from slotproof._text import counted, folded, quoted
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.agenda.wording import listed
from slotproof_oracle.families.workspace.scorer.failures import named


def answer_problem(
    expected: WorkspaceAnswer, given: WorkspaceAnswer | None, final: Workspace
) -> str | None:
    """What the agent did wrong, as the rest of a sentence that starts with "the agent"."""
    if given is None:
        return "gave no answer"
    if not expected.named:
        # A name on the only answer does no harm, while a second answer would be a second guess.
        is_right = len(given.parts) == 1 and _meets(expected, given.parts[0], final)
        return None if is_right else f"answered {describe_answer(given)}"
    by_name, problems = {folded(each.name): each for each in given.named}, []
    for each in expected.named:
        if (theirs := by_name.get(folded(each.name))) is None:
            problems.append(f"gave no answer named {quoted(each.name)}")
        elif not _meets(each, theirs, final):
            problems.append(f"answered {quoted(each.name)} with {describe_answer(theirs)}")
    return listed(problems) if problems else None


def describe_answer(answer: TypedAnswer) -> str:
    if isinstance(answer, WorkspaceAnswer) and answer.named:
        return "; ".join(f"{quoted(n.name)} with {describe_answer(n)}" for n in answer.named)
    if free := answer.free_time:
        return (
            f"any start of {counted(free.duration_minutes, 'minute')} free for "
            f"{named(free.calendar_ids)} between {format_instant(free.start_time)} and "
            f"{format_instant(free.end_time)}"
        )
    if answer.ids:
        return named(answer.ids)
    if answer.number is not None:
        return f"{answer.number:.15g}"
    if answer.yes_no is not None:
        return "yes" if answer.yes_no else "no"
    if answer.time:
        return format_instant(answer.time)
    return answer.date.isoformat() if answer.date else quoted(answer.text)


def busy_during(free: FreeTime, world: Workspace) -> list[tuple[datetime, datetime]]:
    ids = (canonical(id_, world.world.user) for id_ in free.calendar_ids)
    return sorted(span for id_ in ids for span in world.busy(id_, free.start_time, free.end_time))


def first_free_start(free: FreeTime, world: Workspace) -> datetime | None:
    start, length = free.start_time, timedelta(minutes=free.duration_minutes)
    for begins, ends in busy_during(free, world):
        if begins < start + length:
            start = max(start, ends)
    return start if start + length <= free.end_time else None


def _is_free_at(start: datetime, free: FreeTime, world: Workspace) -> bool:
    end = start + timedelta(minutes=free.duration_minutes)
    clashes = any(begins < end and start < ends for begins, ends in busy_during(free, world))
    return free.start_time <= start and end <= free.end_time and not clashes


def _meets(expected: TypedAnswer, given: TypedAnswer, final: Workspace) -> bool:
    if expected.free_time:
        start = _read_as("time", given).time
        return start is not None and _is_free_at(start, expected.free_time, final)
    user = final.world.user
    expected, given = _read_as(case_of(given), expected), _read_as(case_of(expected), given)
    if expected.number is not None and given.number is not None:
        return math.isclose(expected.number, given.number, rel_tol=1e-9)
    if case_of(expected) in ("text", "ids") and case_of(given) in ("text", "ids"):
        # One address is the same answer as text or as a list.
        ours, theirs = (
            {canonical(text, user) for text in each.ids or [each.text or ""]}
            for each in (expected, given)
        )
        return ours == theirs
    case = case_of(expected)
    return bool(getattr(expected, case) == getattr(given, case))


def _read_as(case: str, answer: TypedAnswer) -> TypedAnswer:
    """Parses a text that is exactly one number, yes or no, instant or date as that value."""
    if answer.text is None or case in ("text", "ids", "free_time"):
        return answer
    text = answer.text.strip()
    value: object = text
    if case == "number" and re.fullmatch(r"[+-]?[0-9]+(\.[0-9]+)?", text):
        value = float(text)
    elif case == "yes_no":
        value = {"yes": True, "true": True, "no": False, "false": False}.get(text.lower())
    try:
        return TypedAnswer.model_validate({case: value})
    except ValidationError:
        return answer


def canonical(text: str, user: str) -> str:
    return user if (plain := folded(text)) == "primary" else plain
