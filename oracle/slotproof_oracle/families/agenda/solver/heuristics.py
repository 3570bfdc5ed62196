"""Builds schedules one meeting at a time, for the baselines and for the first incumbent."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, takewhile
from typing import TypeAlias

import numpy as np

from slotproof_oracle.families.agenda.solver.deadline import Check, unlimited
from slotproof_oracle.families.agenda.solver.grid import Ints
from slotproof_oracle.families.agenda.solver.problem import (
    NO_ROOM,
    Assignment,
    MeetingOptions,
    PersonOption,
    Problem,
    RoomOption,
    Schedule,
    TimeLag,
)

GREEDY_PASSES = 20
_FIRST_FIT_RESTARTS = 20
_GREEDY_RESTARTS = 5
# Greedy seldom looks past this many of a meeting's best slots, so only they are kept as a list.
_LISTED_SLOTS = 128

# This is a slot's number and its start.
_Slot: TypeAlias = tuple[int, int]


class _Ranking:
    """A meeting's slots, best first and then earliest first, for many passes to share."""

    def __init__(self, options: MeetingOptions) -> None:
        self._options = options

    def __iter__(self) -> Iterator[_Slot]:
        if len(self._options.starts) <= _LISTED_SLOTS:
            return iter(self._best)
        return chain(self._best, self._ranked(slice(_LISTED_SLOTS, None)))

    @cached_property
    def _best(self) -> list[_Slot]:
        return list(self._ranked(slice(_LISTED_SLOTS)))

    @cached_property
    def bounds(self) -> Ints:
        return self._options.upper_bounds()

    def _ranked(self, part: slice) -> Iterator[_Slot]:
        order = np.argsort(-self.bounds, kind="stable")[part]
        yield from zip(order.tolist(), self._options.starts[order].tolist(), strict=True)


class PartialSchedule:
    """The meetings booked so far. Each person's and room's booked steps are a bitset."""

    def __init__(self, problem: Problem, schedule: Sequence[Assignment] = ()) -> None:
        self._meetings, self._limits = problem.meetings, problem.limits
        self._rankings = [_Ranking(options) for options in problem.meetings]
        self._people: defaultdict[int, int] = defaultdict(int)
        self._rooms: defaultdict[int, int] = defaultdict(int)
        # This counts the meetings of each person with a daily limit, on each of their days.
        self._attended: Counter[tuple[int, int]] = Counter()
        self._lags: defaultdict[int, list[TimeLag]] = defaultdict(list)
        self._booked: dict[int, Assignment] = {}
        # This has each meeting's best assignment on empty calendars, once that has been seen.
        self._ideal: dict[int, Assignment] = {}
        for lag in problem.lags:
            self._lags[lag.first].append(lag)
            self._lags[lag.second].append(lag)
        for meeting, assignment in enumerate(schedule):
            self.book(meeting, assignment)

    def schedule(self) -> Schedule:
        return [self._booked[meeting] for meeting in range(len(self._meetings))]

    def clear(self) -> None:
        for record in (self._people, self._rooms, self._attended, self._booked):
            record.clear()

    def book(self, meeting: int, assignment: Assignment) -> None:
        self._record(meeting, assignment, 1)
        self._booked[meeting] = assignment

    def cancel(self, meeting: int) -> Assignment:
        assignment = self._booked.pop(meeting)
        self._record(meeting, assignment, -1)
        return assignment

    def earliest(self, meeting: int) -> Assignment | None:
        """The first free start, with the first free room and members, and no guests yet."""
        options = self._meetings[meeting]
        starts = options.starts.tolist()
        for (at, start), rooms in self._free(meeting, enumerate(starts)):
            if start in starts[at + 1 : at + 2]:
                rooms += [room for _, of in self._free(meeting, [(at + 1, start)]) for room in of]
            free = {option.room for option in rooms}
            room = next(option.room for option in options.rooms if option.room in free)
            chosen = (
                member.person
                for needed, members in options.pools
                for member in self._able(meeting, at, members)[:needed]
            )
            return Assignment(start, room, (), tuple(chosen))
        return None

    def best(self, meeting: int) -> Assignment | None:
        """The free slot with the highest profit, and of those the earliest."""
        ideal = self._ideal.get(meeting)
        return ideal if ideal and self._fits(meeting, ideal) else self._search_best(meeting)

    def note_ideals(self, check: Check) -> None:
        """Speeds up later calls of `best`. Nothing may be booked yet."""
        for meeting in range(len(self._meetings)):
            check()
            if ideal := self._search_best(meeting):
                self._ideal[meeting] = ideal

    def best_at_each(self, meeting: int, numbers: Ints) -> list[tuple[int, Assignment]]:
        """The best profit and assignment in each of these slots that is free."""
        slots = zip(numbers.tolist(), self._meetings[meeting].starts[numbers].tolist(), strict=True)
        return [self._best_at(meeting, at, rooms) for (at, _), rooms in self._free(meeting, slots)]

    def reinsert_each(self, check: Check = unlimited) -> None:
        """Moves each meeting in turn to its best free start, which is never worse than its own."""
        for meeting in range(len(self._meetings)):
            check()
            before = self.cancel(meeting)
            self.book(meeting, self.best(meeting) or before)

    def with_guests(self) -> Schedule:
        """Lets in every guest who is free and has a seat, even one who adds nothing."""
        for meeting, options in enumerate(self._meetings):
            if options.guests:
                start, room, guests, chosen = self._booked[meeting]
                seats = next(option.seats for option in options.rooms if option.room == room)
                free = self._best_able(meeting, options.slot(start, room), options.guests)
                more = [guest.person for guest in free[: seats - len(guests)]]
                self.cancel(meeting)
                self.book(meeting, Assignment(start, room, (*guests, *more), chosen))
        return self.schedule()

    def _search_best(self, meeting: int) -> Assignment | None:
        options, ranking = self._meetings[meeting], self._rankings[meeting]
        if not options.guests and not options.pools:
            # Each slot earns its bound, so the first that is free is the best.
            for (_, start), rooms in self._free(meeting, ranking):
                return Assignment(start, rooms[0].room)
            return None
        best, rank = None, (-1, 0)
        hopeful = takewhile(lambda slot: (ranking.bounds.item(slot[0]), -slot[0]) > rank, ranking)
        for (at, _), rooms in self._free(meeting, hopeful):
            profit, assignment = self._best_at(meeting, at, rooms)
            if (profit, -at) > rank:
                best, rank = assignment, (profit, -at)
        return best

    def _fits(self, meeting: int, assignment: Assignment) -> bool:
        start, room, guests, chosen = assignment
        options, taken = self._meetings[meeting], self._rooms[room]
        for person in options.required + guests + chosen:
            taken |= self._people[person]
            if person in self._limits and self._is_day_full(person, start):
                return False
        if taken >> start & (1 << options.duration) - 1:
            return False
        return meeting not in self._lags or not self._starts_too_close(meeting) >> start & 1

    def _record(self, meeting: int, assignment: Assignment, change: int) -> None:
        """Takes the steps of an assignment, or with a change of -1 gives them back."""
        start, room, guests, chosen = assignment
        steps, people, limits = self._steps(meeting, start), self._people, self._limits
        for person in self._meetings[meeting].required + guests + chosen:
            people[person] ^= steps
            if person in limits:
                self._attended[person, limits[person].days.item(start)] += change
        if room != NO_ROOM:
            self._rooms[room] ^= steps

    def _steps(self, meeting: int, start: int) -> int:
        return ((1 << self._meetings[meeting].duration) - 1) << start

    def _is_day_full(self, person: int, start: int) -> bool:
        limit = self._limits.get(person)
        return limit is not None and self._attended[person, limit.days.item(start)] >= limit.most

    def _starts_too_close(self, meeting: int) -> int:
        """A bitset of the starts that would break a lag to a booked meeting."""
        starts = 0
        for first, second, forward, back in self._lags.get(meeting, ()):
            if other := self._booked.get(second if first == meeting else first):
                before, after = (forward, back) if first == meeting else (back, forward)
                low = 0 if before is None else max(0, other.start - before + 1)
                # A negative integer has every higher bit set.
                starts |= (0 if after is None else 1 << other.start + after) - (1 << low)
        return starts

    def _free(
        self, meeting: int, slots: Iterable[_Slot]
    ) -> Iterator[tuple[_Slot, list[RoomOption]]]:
        """Those of these slots in which the meeting fits, with the free rooms."""
        options, taken = self._meetings[meeting], 0
        for person in options.required:
            taken |= self._people[person]
        limited = [person for person in options.required if person in self._limits]
        too_close, length = self._starts_too_close(meeting), self._steps(meeting, 0)
        for slot in slots:
            at, start = slot
            if taken & (steps := length << start) or too_close >> start & 1:
                continue
            if limited and any(self._is_day_full(person, start) for person in limited):
                continue
            rooms = [r for r in options.rooms if not self._rooms[r.room] & steps and r.free[at]]
            if rooms and (not options.pools or self._can_fill_pools(meeting, at)):
                yield slot, rooms

    def _can_fill_pools(self, meeting: int, at: int) -> bool:
        pools = self._meetings[meeting].pools
        return all(len(self._able(meeting, at, members)) >= needed for needed, members in pools)

    def _able(self, meeting: int, at: int, people: Sequence[PersonOption]) -> list[PersonOption]:
        """Those of these people who could still come in this slot."""
        start = self._meetings[meeting].starts.item(at)
        steps = self._steps(meeting, start)
        return [
            each
            for each in people
            if not self._people[each.person] & steps
            and each.free[at]
            and not self._is_day_full(each.person, start)
        ]

    def _best_able(
        self, meeting: int, at: int, people: Sequence[PersonOption]
    ) -> list[PersonOption]:
        return sorted(self._able(meeting, at, people), key=lambda each: -each.profit.item(at))

    def _best_at(self, meeting: int, at: int, rooms: list[RoomOption]) -> tuple[int, Assignment]:
        options, (room, seats, _), guests = self._meetings[meeting], rooms[0], []
        if options.guests:
            guests = self._best_able(meeting, at, options.guests)
            room, seats, _ = max(rooms, key=lambda room: min(room.seats, len(guests)))
        chosen = [each for n, of in options.pools for each in self._best_able(meeting, at, of)[:n]]
        profit = options.profit.item(at) + sum(p.profit.item(at) for p in guests[:seats] + chosen)
        people = (tuple(each.person for each in group) for group in (guests[:seats], chosen))
        return profit, Assignment(options.starts.item(at), room, *people)


def first_fit(
    problem: Problem, restarts: int = _FIRST_FIT_RESTARTS, check: Check = unlimited
) -> Schedule | None:
    """Each meeting at its earliest free start. Guests are let in last."""
    partial, order = PartialSchedule(problem), range(len(problem.meetings))
    placed = _place_all(problem, partial, partial.earliest, order, restarts, check)
    return partial.with_guests() if placed else None


def best_slot_greedy(problem: Problem, check: Check = unlimited) -> Schedule | None:
    """Each meeting as listed at its best free start, with the guests who can come."""
    partial, order = PartialSchedule(problem), range(len(problem.meetings))
    placed = _place_all(problem, partial, partial.best, order, 0, check)
    return partial.schedule() if placed else None


def greedy_passes(problem: Problem, check: Check = unlimited) -> Iterator[Schedule]:
    """Greedy with restarts, in each of the baseline's orders in which it does not stay stuck."""
    partial = PartialSchedule(problem)
    partial.note_ideals(check)
    for order in dict.fromkeys(_greedy_orders(problem)):
        if _place_all(problem, partial, partial.best, order, _GREEDY_RESTARTS, check):
            yield partial.schedule()


def best_alternatives(problem: Problem, count: int) -> list[Assignment]:
    """For a problem with one meeting, its best starts, best first and then earliest first."""
    options = problem.meetings[0]
    best_first = np.argsort(-options.upper_bounds(), kind="stable")
    best_of_start = np.sort(np.unique(options.starts[best_first], return_index=True)[1])
    slots = best_first[best_of_start[:count]]
    return [assignment for _, assignment in PartialSchedule(problem).best_at_each(0, slots)]


def _place_all(
    problem: Problem,
    partial: PartialSchedule,
    choose: Callable[[int], Assignment | None],
    first_order: Iterable[int],
    restarts: int,
    check: Check,
) -> bool:
    """Whether every meeting got a place. One that finds none goes first in a restart."""
    order = list(first_order)
    for _ in range(1 + restarts if problem.has_starts else 0):
        partial.clear()
        for meeting in _predecessors_first(problem, order):
            check()
            if (assignment := choose(meeting)) is None:
                order.remove(meeting)
                order.insert(0, meeting)
                break
            partial.book(meeting, assignment)
        else:
            return True
    return False


def _greedy_orders(problem: Problem) -> Iterator[tuple[int, ...]]:
    """As listed, and then in shuffles that depend only on the number of meetings.

    In two orders of every three, the meetings that can stay where they are go last or first.
    """
    order, stays = list(range(len(problem.meetings))), [m.can_stay for m in problem.meetings]
    for number in range(GREEDY_PASSES):
        if number:
            order = list(_shuffle(len(order), number))
        if number % 3:
            order.sort(key=stays.__getitem__, reverse=number % 3 == 1)
        yield tuple(order)


@lru_cache(maxsize=1_000)
def _shuffle(count: int, number: int) -> tuple[int, ...]:
    return tuple(
        sorted(range(count), key=lambda n: hashlib.sha256(b"%d %d" % (number, n)).digest())
    )


def _predecessors_first(problem: Problem, order: Sequence[int]) -> list[int]:
    """The same order, except that a meeting's predecessors are taken just before it."""
    predecessors = defaultdict(list)
    for lag in problem.lags:
        if lag.back is None:
            predecessors[lag.second].append(lag.first)
    result, seen = [], set()
    stack = [(meeting, False) for meeting in reversed(order)]
    while stack:
        meeting, ready = stack.pop()
        if ready or (meeting not in predecessors and meeting not in seen):
            seen.add(meeting)
            result.append(meeting)
        elif meeting not in seen:
            seen.add(meeting)
            stack.append((meeting, True))
            stack += [(first, False) for first in sorted(predecessors[meeting], reverse=True)]
    return result
