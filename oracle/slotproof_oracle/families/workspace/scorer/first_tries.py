"""Follows where the first try at each step put its event, so that a wrong time is not harm.

It only ever turns what another check has found from harm into the failure of a goal. So it cannot
make an episode valid or invalid.
"""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from slotproof._families.workspace.goals import Goal
from slotproof._text import folded
from slotproof_oracle.families.workspace.scorer.expected import ExpectedSeries, SpecComparer
from slotproof_oracle.families.workspace.scorer.occurrences import ActualOccurrence, people_at
from slotproof_oracle.families.workspace.scorer.target_state import TargetState

_Occurrences = Sequence[ActualOccurrence]


class Leeway(NamedTuple):
    """Whom a write may invite and remove at each start, at the price of failing `goals`."""

    goals: tuple[int, ...]
    invite: Mapping[datetime, frozenset[str]]
    drop: Mapping[datetime, frozenset[str]]


class _Try(NamedTuple):
    key: str
    goal: int
    # The starts that it gave its event, and that the event has kept since.
    starts: set[datetime]


class FirstTries:
    """`matches` gives the expected series of each event, and `standing` those that are left."""

    def __init__(
        self,
        goals: Sequence[Goal],
        target: TargetState,
        matches: Mapping[str, set[str]],
        standing: Container[str],
        comparer: SpecComparer,
    ) -> None:
        self._goals, self._target, self._matches, self._comparer = goals, target, matches, comparer
        self._world, self._standing = target.initial, standing
        # For each series, the steps that have had their try, whether it was right or wrong.
        self._spent: defaultdict[str, set[int]] = defaultdict(set)
        self._tries: dict[str, _Try] = {}

    def __contains__(self, root: object) -> bool:
        return root in self._tries

    def is_new_and_stands(self, root: str) -> bool:
        return root in self._standing and not self._world.stored(root)

    def surplus(self) -> dict[str, tuple[int, ...]]:
        """The goals that fail if a new event has occurrences too many. A duplicate has none."""
        made = {root: keys for root, keys in self._matches.items() if not self._world.stored(root)}
        return {
            root: tuple(goal for goal in self._target.series[each.key].goals if goal >= each.goal)
            for root, each in self._tries.items()
            if not self._world.stored(root)
            and not any(each.key in keys for other, keys in made.items() if other != root)
        }

    def note(self, root: str, old: _Occurrences, new: _Occurrences) -> Leeway:
        """Takes each write in turn, as the event's occurrences before and after it."""
        before = self._tries.get(root)
        if (key := before.key if before else self._key(root, new)) is None:
            return Leeway((), {}, {})
        starts = {each.start for each in new}
        if before:
            self._tries[root] = before._replace(starts=before.starts & starts)
        self._note_arrivals(root, key, old, new)
        if (tried := self._tries.get(root)) is None:
            return Leeway((), {}, {})
        series = self._target.series[key]
        specs = {each.spec for each in series.occurrences}
        invitable = frozenset[str]().union(*(each.invitable for each in specs))
        droppable = frozenset[str]().union(*(each.droppable for each in specs))
        may_cancel = any(each.cancelled_by is not None for each in series.occurrences) or (
            not self._world.stored(root) and (bool(new) or not self._is_right(key, old))
        )
        drop = {
            start: invitable if may_cancel and start not in starts else droppable
            for start in (before.starts if before else ())
        }
        return Leeway((tried.goal,), dict.fromkeys(tried.starts, invitable), drop)

    def _note_arrivals(self, root: str, key: str, old: _Occurrences, new: _Occurrences) -> None:
        series, spent, starts = self._target.series[key], self._spent[key], {o.start for o in new}
        # A draft has told nobody, so the try is the write that gives it guests.
        is_told = self._has_people(new)
        stood = {each.start for each in old} if self._has_people(old) or not is_told else set()
        arrived, (steps, reached) = starts - stood, _steps_by_start(series)
        waiting = {goal for goals in steps.values() for goal in goals} - spent
        for each in old:
            if each.start not in starts:
                waiting &= set(steps.get(each.start, waiting))
        if self._world.stored(root):
            waiting = waiting if len(new) <= len(old) else set()
        elif not self._matches.get(root):
            # It does not last, so it can only have been a try, wherever it stood.
            reached, waiting = {}, waiting if root in self else waiting & {series.creator}
        if (wrong := arrived - reached.keys()) and waiting:
            kept = self._tries[root].starts if root in self else set()
            self._tries[root] = _Try(key, min(waiting), kept | wrong)
            spent.update([min(waiting)] if is_told else [])
        else:
            spent.update(goal for start in arrived for goal in reached.get(start, ()))

    def _has_people(self, occurrences: _Occurrences) -> bool:
        details = {id(each.details): each.details for each in occurrences}
        return any(people_at(each, self._world) for each in details.values())

    def _key(self, root: str, new: _Occurrences) -> str | None:
        """The series that the event is. One with no match is known by its title, or its start."""
        planned = self._target.series
        if self._world.stored(root):
            return root if root in planned else None
        if keys := self._matches.get(root):
            return min(keys & planned.keys(), default=None)
        firsts = {
            key: each.occurrences[0]
            for key, each in planned.items()
            if new and each.creator is not None and each.creator not in self._spent[key]
        }
        titled = (
            key
            for key, each in firsts.items()
            if folded(each.spec.details.summary) == folded(new[0].details.summary)
        )
        timed = (key for key, each in firsts.items() if each.start == new[0].start)
        return next(titled, None) or next(timed, None)

    def _is_right(self, key: str, actual: _Occurrences) -> bool:
        """Whether a new event is as some step leaves it, so that deleting it mends nothing."""
        for goal in self._target.series[key].goals:
            series = TargetState(self._world, self._goals[: goal + 1]).series[key]
            expected = [each for each in series.occurrences if each.cancelled_by is None]
            if len(expected) == len(actual) and all(
                (ours.start, ours.end) == (theirs.start, theirs.end)
                and not self._comparer.differences(ours.spec, theirs.details, is_new=True)
                for ours, theirs in zip(expected, actual, strict=True)
            ):
                return True
        return False


def _steps_by_start(
    series: ExpectedSeries,
) -> tuple[dict[datetime, tuple[int, ...]], dict[datetime, tuple[int, ...]]]:
    """For each start on an occurrence's way: all the steps that time it, and those up to there."""
    steps, reached = {}, {}
    for each in series.occurrences:
        made = () if series.creator is None else (series.creator,)
        goals, way = (*made, *each.spec.set_by.get("time", ())), (*each.earlier_starts, each.start)
        for to_come, start in enumerate(reversed(way)):
            steps[start], reached[start] = goals, goals[: max(0, len(goals) - to_come)]
    return steps, reached
