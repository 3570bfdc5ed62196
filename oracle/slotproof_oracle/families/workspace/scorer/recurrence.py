"""Applies a goal that gives a series a new rule, as a change to its expected occurrences.

An occurrence that both rules give stays, one that only the old rule gives is cancelled, and the
rest are added. So the goal does not depend on whether the agent edits the series or splits it.
"""

from datetime import datetime
from typing import NamedTuple

from slotproof._families.workspace.events import Event, series_of
from slotproof._families.workspace.goals import ChangeEvent
from slotproof._families.workspace.series import MAX_OCCURRENCES
from slotproof_common.workspace.state import EARLIEST, LATEST
from slotproof_oracle.families.workspace.scorer.edits import SeriesEditor
from slotproof_oracle.families.workspace.scorer.expected import ExpectedOccurrence, ExpectedSeries
from slotproof_oracle.families.workspace.scorer.occurrences import is_endless, without_exdates


class _Rule(NamedTuple):
    # With the starts that an EXDATE leaves out, which may also be cancelled afterwards.
    starts: list[datetime]
    excluded: set[datetime]
    endless: bool


def change_rule(
    editor: SeriesEditor, series: ExpectedSeries, indices: list[int], goal: ChangeEvent
) -> None:
    def slot(each: ExpectedOccurrence) -> datetime:
        """The start that the series gives it."""
        return each.original_start if each.original_start in exceptions else each.start

    if series.booked or series.movable:
        raise editor.bad("gives a new rule to what a plan arranges; remove its recurrence")
    first, exceptions = series.occurrences[indices[0]], set(series.exceptions)
    if goal.following:
        exceptions = {each for each in exceptions if each >= (first.original_start or first.start)}
    plain = [n for n in indices if series.occurrences[n].original_start not in exceptions]
    editor.change(series, indices, goal)
    usual = _usual(editor, [series.occurrences[n] for n in plain], has_exceptions=bool(exceptions))
    span = {slot(series.occurrences[n]): n for n in indices}
    rule = _expanded(_event(editor, series, goal, usual, min({*span, *exceptions})))
    if len(rule.starts) >= MAX_OCCURRENCES and not rule.endless:
        problem = f"has a recurrence that reaches the limit of {MAX_OCCURRENCES} occurrences"
        raise editor.bad(f"{problem}; end it sooner, or write it as one RRULE with no end")
    before = series.occurrences[: indices[0]]
    starts = rule.starts
    if rule.endless and goal.following:
        # The limit on occurrences may count from the series' first, if the agent does not split it.
        spent = len(before) + len(series.exceptions)
        starts = starts[: max(MAX_OCCURRENCES - spent, MAX_OCCURRENCES // 2)]

    spec, length = editor.for_added(usual.spec), usual.end - usual.start
    kept = set(starts) - rule.excluded
    if not kept - (exceptions - span.keys()):
        raise editor.bad("leaves no occurrence; mend its recurrence, or use cancel_event")
    added = {
        start: ExpectedOccurrence(start, start + length, spec, usual.root, start, added=True)
        for start in starts
        if start not in span and start not in exceptions
    }
    if goal.start_time and not first.spec.details.all_day and not goal.start_date:
        # The agent may change the rule first and the time after, which passes through these.
        passing = _expanded(_event(editor, series, goal, usual, first.start)).starts
        earlier = (*series.occurrences[indices[0]].earlier_starts, *passing)
        series.update(indices[0], earlier_starts=earlier)
    span |= {start: n for n, start in enumerate(added, len(series.occurrences))}
    series.occurrences += added.values()
    editor.cancel(series, [n for start, n in span.items() if start not in kept])
    # The last occurrence of an endless series stands for all later ones, so it must come last.
    rest = series.occurrences[indices[0] :]
    rest.sort(key=lambda each: (each.cancelled_by is None, slot(each)))
    series.occurrences, series.endless = before + rest, rule.endless
    series.exceptions |= rule.excluded


def _usual(
    editor: SeriesEditor, plain: list[ExpectedOccurrence], *, has_exceptions: bool
) -> ExpectedOccurrence:
    """An occurrence that the added ones are to be like."""
    if not plain or any(each.spec.details != plain[0].spec.details for each in plain):
        problem = "spans occurrences that differ, so it is unclear what a new one is like"
        raise editor.bad(f"{problem}; change the rule first, or from a later occurrence")
    if has_exceptions and any(each.earlier_starts for each in plain):
        problem = "gives a new time and rule to a span with a changed or cancelled occurrence"
        raise editor.bad(f"{problem}, whose fate is unclear; start after that one")
    return plain[0]


def _event(
    editor: SeriesEditor,
    series: ExpectedSeries,
    goal: ChangeEvent,
    usual: ExpectedOccurrence,
    start: datetime,
) -> Event:
    end = start + (usual.end - usual.start)
    times: dict[str, object] = {"start_time": start, "end_time": end, "time_zone": series.zone}
    if usual.spec.details.all_day:
        times = {"start_date": start.date(), "end_date": end.date()}
    ids = {"event_id": "series", "calendar_id": usual.spec.details.calendar_id}
    return editor.validated({**ids, **times, "recurrence": goal.recurrence})


def _expanded(event: Event) -> _Rule:
    every, kept = (series_of(e).between(EARLIEST, LATEST) for e in (without_exdates(event), event))
    return _Rule(every, set(every) - set(kept), is_endless(event))
