"""Matches expected occurrences to actual ones, one to one, and reports what is left over."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from slotproof._text import counted, folded
from slotproof.v1 import task_pb2 as pb
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.expected import (
    Difference,
    ExpectedOccurrence,
    ExpectedSeries,
    SpecComparer,
    name_of,
)
from slotproof_oracle.families.workspace.scorer.failures import (
    Failure,
    failure_for,
    side_effect,
    titled,
    when,
)
from slotproof_oracle.families.workspace.scorer.occurrences import ActualOccurrence, is_endless

_Either = ExpectedOccurrence | ActualOccurrence
_Pair = tuple[ExpectedOccurrence, ActualOccurrence]


class OccurrenceMatching:
    """`tracked` holds the expected state of each event that a goal concerns or the agent wrote."""

    def __init__(
        self,
        tracked: Mapping[str, ExpectedSeries],
        occurrences: Sequence[ActualOccurrence],
        final: Workspace,
        comparer: SpecComparer,
        zone: str,
    ) -> None:
        self._tracked, self._final, self._comparer, self._zone = tracked, final, comparer, zone
        # Events that were there before are matched first, so that none passes for a new one.
        ordered = sorted(tracked.values(), key=lambda series: series.creator is not None)
        self._missing = [each for series in ordered for each in series.occurrences]
        self._extra = list(occurrences)
        # The keys of the expected series that each event in the final state was matched to.
        self.matches: defaultdict[str, set[str]] = defaultdict(set)
        self.exact: list[_Pair] = []
        self._match_exactly()
        self._ignore_truncated_tail()
        self._near = self._match_approximately()
        self._matched_keys = set[str]().union(*self.matches.values())

    @property
    def failed_ids(self) -> set[str]:
        """The events that are wrong in the final state."""
        missing = (each.root for each in self._missing if each.cancelled_by is None)
        wrong = (*self._extra, *(actual for _, actual in self._near))
        return {*missing, *(each.root for each in wrong)}

    def failures(self, surplus: Mapping[str, tuple[int, ...]]) -> list[Failure]:
        """A failure that repeats through a series is reported once.

        `surplus` has the new events whose extra occurrences are left to `near_misses`.
        """
        found: dict[Hashable, Failure] = {}
        counts: Counter[Hashable] = Counter()

        def note(key: Hashable, describe: Callable[..., Failure], *about: object) -> None:
            counts[key] += 1
            if key not in found:
                found[key] = describe(*about)

        for expected, actual in self._near:
            if expected.cancelled_by is not None:
                note((expected.root, expected.cancelled_by), self._still_there, expected, actual)
                continue
            for difference in self._differences(expected, actual):
                goals = expected.spec.set_by.get(difference.attribute)
                key = expected.root, difference.attribute, goals
                note(key, self._wrong, expected, actual, difference)
        for expected in self._missing:
            if expected.cancelled_by is None:
                goals = self._goals_needing(expected)
                note((expected.root, "missing", goals), self._absent, expected)
        for actual in self._extra:
            if actual.root not in surplus:
                note((actual.root, "extra"), self._unrequested, actual)
        return [_repeated(failure, counts[key] - 1) for key, failure in found.items()]

    def near_misses(self, surplus: Mapping[str, tuple[int, ...]]) -> Iterator[Failure]:
        """The first extra occurrence of each of these events, as a failure of the goals given."""
        firsts = {each.root: each for each in reversed(self._extra) if each.root in surplus}
        for root, actual in firsts.items():
            text = self._unrequested(actual).text
            yield Failure(pb.VIOLATION_KIND_WRONG_TIME, text, surplus[root])

    def misplaced(self) -> Iterator[Failure]:
        """Each event that is left on a calendar that is neither its own nor the user's."""
        strays = {
            actual.root: actual
            for expected, actual in self._near
            if actual.details.calendar_id != self._final.world.user
            and "calendar_id" not in expected.spec.set_by
            and any(d.attribute == "calendar_id" for d in self._differences(expected, actual))
        }
        return map(self._unrequested, strays.values())

    def losses(self) -> Iterator[Failure]:
        """Each event that was there and was to stay, but has lost an occurrence for good."""
        lost = {
            each.root: each
            for each in self._missing
            if self._tracked[each.root].creator is None and not each.added
        }
        return (side_effect(f"{name_of(each)} was deleted, and is gone") for each in lost.values())

    def _match_exactly(self) -> None:
        """A maximum bipartite matching, since a choice of rooms lets one event fit two goals."""
        at: defaultdict[tuple[datetime, datetime], list[int]] = defaultdict(list)
        for n, actual in enumerate(self._extra):
            at[actual.start, actual.end].append(n)
        taken: dict[int, ExpectedOccurrence] = {}

        def augment(expected: ExpectedOccurrence, tried: set[int]) -> bool:
            options = at.get((expected.start, expected.end), ())
            for n in sorted(options, key=lambda n: self._extra[n].root != expected.root):
                if n not in tried and not self._differences(expected, self._extra[n]):
                    tried.add(n)
                    if n not in taken or augment(taken[n], tried):
                        taken[n] = expected
                        return True
            return False

        self._missing = [
            each
            for each in self._missing
            if each.cancelled_by is not None or not augment(each, set())
        ]
        for n, expected in taken.items():
            self.matches[self._extra[n].root].add(expected.root)
            self.exact.append((expected, self._extra[n]))
        self._extra = [actual for n, actual in enumerate(self._extra) if n not in taken]

    def _ignore_truncated_tail(self) -> None:
        """A split endless series is truncated later than the original, so its tail is not extra."""
        ends = {}
        for root, matches in self.matches.items():
            for series in map(self._tracked.__getitem__, matches):
                last = series.occurrences[-1]
                if series.endless and last.cancelled_by is None:
                    # The occurrences that a new rule adds may be a series without replies.
                    free = {"replies"} if any(each.added for each in series.occurrences) else set()
                    spec = replace(last.spec, free=last.spec.free | free)
                    ends[root] = last._replace(spec=spec)
        ends = {root: last for root, last in ends.items() if is_endless(self._final.stored(root))}

        def is_in_tail(actual: ActualOccurrence) -> bool:
            last = ends.get(actual.root)
            return (
                last is not None
                and actual.start == actual.original_start
                and actual.start > last.start
                and not self._comparer.differences(
                    last.spec, actual.details, is_new=self._is_new(actual)
                )
            )

        self._extra = [actual for actual in self._extra if not is_in_tail(actual)]

    def _match_approximately(self) -> list[_Pair]:
        """Pairs the rest by similarity. They all fail, but as tries at a goal and not as strays."""
        pairs = self._pair(lambda each: (each.root, each.original_start))
        pairs += self._pair(lambda each: (each.start, _title(each)))
        self._missing = [each for each in self._missing if each.cancelled_by is None]
        return pairs + self._pair(_title) + self._pair(lambda each: each.start)

    def _pair(self, key_of: Callable[[_Either], Hashable]) -> list[_Pair]:
        waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
        for n, actual in reversed(list(enumerate(self._extra))):
            # An event from the initial state can only be paired with itself.
            waiting[key_of(actual), None if self._is_new(actual) else actual.root].append(n)
        pairs, missing, used = [], [], set()
        for expected in self._missing:
            key = key_of(expected)
            if queue := waiting.get((key, expected.root)) or waiting.get((key, None)):
                used.add(n := queue.pop())
                pairs.append((expected, self._extra[n]))
                self.matches[self._extra[n].root].add(expected.root)
            else:
                missing.append(expected)
        self._missing = missing
        self._extra = [actual for n, actual in enumerate(self._extra) if n not in used]
        return pairs

    def _differences(
        self, expected: ExpectedOccurrence, actual: ActualOccurrence
    ) -> list[Difference]:
        is_new = self._is_new(actual)
        found = self._comparer.differences(expected.spec, actual.details, is_new=is_new)
        all_day = expected.spec.details.all_day
        if (actual.start, actual.details.all_day) != (expected.start, all_day):
            text = f"should start on {when(expected.start, self._zone, all_day=all_day)}"
        elif actual.end != expected.end:
            text = f"lasts {_length(actual)}, not {_length(expected)}"
        else:
            return found
        return [Difference("time", pb.VIOLATION_KIND_WRONG_TIME, text), *found]

    def _is_new(self, actual: ActualOccurrence) -> bool:
        return actual.root not in self._tracked

    def _wrong(
        self, expected: ExpectedOccurrence, actual: ActualOccurrence, difference: Difference
    ) -> Failure:
        text = f"{self._name(actual)} {difference.text}"
        creator = _goal_numbers([self._tracked[expected.root].creator])
        goals = expected.spec.set_by.get(difference.attribute) or creator
        return failure_for(goals, difference.kind, text)

    def _still_there(self, expected: ExpectedOccurrence, actual: ActualOccurrence) -> Failure:
        text = f"{self._name(actual)} still takes place"
        return Failure(pb.VIOLATION_KIND_NOT_DONE, text, _goal_numbers([expected.cancelled_by]))

    def _absent(self, expected: ExpectedOccurrence) -> Failure:
        time = when(expected.start, self._zone, all_day=expected.spec.details.all_day)
        if goals := self._goals_needing(expected):
            is_open = self._tracked[expected.root].time_is_open
            text = f"there is no {'new event ' * is_open}{name_of(expected)}"
            text += "" if is_open else f" on {time}"
            return Failure(pb.VIOLATION_KIND_NOT_DONE, text, goals)
        return side_effect(f"{name_of(expected)} on {time} is gone")

    def _goals_needing(self, expected: ExpectedOccurrence) -> tuple[int, ...]:
        """The goals that fail if this occurrence is missing."""
        series = self._tracked[expected.root]
        if series.creator is not None and expected.root not in self._matched_keys:
            return series.goals
        set_by = (goal for goals in expected.spec.set_by.values() for goal in goals)
        return _goal_numbers([series.creator, *set_by])

    def _unrequested(self, actual: ActualOccurrence) -> Failure:
        return side_effect(f"{self._name(actual)} was not asked for")

    def _name(self, actual: ActualOccurrence) -> str:
        time = when(actual.start, self._zone, all_day=actual.details.all_day)
        return f"{titled(actual.details.summary)} on {time}"


def _title(each: _Either) -> str:
    details = each.spec.details if isinstance(each, ExpectedOccurrence) else each.details
    return folded(details.summary)


def _length(each: _Either) -> str:
    minutes = (each.end - each.start).total_seconds() / 60
    return counted(int(minutes), "minute") if minutes.is_integer() else f"{minutes:.2f} minutes"


def _goal_numbers(goals: Iterable[int | None]) -> tuple[int, ...]:
    return tuple(sorted({goal for goal in goals if goal is not None}))


def _repeated(failure: Failure, more: int) -> Failure:
    also = f" (and likewise {counted(more, 'other occurrence')})" if more else ""
    return failure._replace(text=failure.text + also)
