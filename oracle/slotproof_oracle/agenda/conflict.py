"""Why an agenda has no schedule: rules that cannot all hold, with none to spare.

Optional attendees never stand in the way, so they play no part. The search first drops the meetings
that are not needed for the conflict, and then the rules of those that are left.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeVar

import numpy as np

from slotproof.v1 import task_pb2 as pb
from slotproof_oracle.agenda.model.diary import first_fit
from slotproof_oracle.agenda.model.feasibility import is_feasible
from slotproof_oracle.agenda.model.grid import Mask
from slotproof_oracle.agenda.model.problem import NO_ROOM, Options, Problem, Venue, with_venues
from slotproof_oracle.agenda.model.tables import Tables

Item = TypeVar("Item")

_KEEPING_APART = {
    pb.CONFLICT_KIND_GAP,
    pb.CONFLICT_KIND_SHARED_PERSON,
    pb.CONFLICT_KIND_SHARED_ROOM,
}


class Rule(NamedTuple):
    kind: pb.ConflictKind.ValueType
    meetings: tuple[int, ...]
    # The number of the person, room or gap.
    subject: int = 0


class Conflict(NamedTuple):
    rules: list[Rule]
    minimal: bool


def find_conflict(tables: Tables, deadline: float) -> Conflict:
    """For an infeasible task. It is minimal if time allows, but not always the smallest."""
    return _Search(tables, deadline).run()


def starts_allowed(tables: Tables, rule: Rule) -> Mask:
    """For a rule that limits the times of one meeting, the starts that keep it."""
    grid, meeting = tables.grid, tables.task.meetings[rule.meetings[0]]
    length = 60 * meeting.duration_minutes
    within = grid.ending_by(tables.task.end_time, length)
    match rule.kind:
        case pb.CONFLICT_KIND_EARLIEST_START if meeting.earliest_start_time:
            return within & grid.starting_from(meeting.earliest_start_time)
        case pb.CONFLICT_KIND_LATEST_END if meeting.latest_end_time:
            return within & grid.ending_by(meeting.latest_end_time, length)
        case pb.CONFLICT_KIND_WORKING_HOURS:
            return within & tables.person(rule.subject).in_hours(length)
        case pb.CONFLICT_KIND_PERSON_AVAILABILITY:
            return within & tables.person(rule.subject).free(length)
        case pb.CONFLICT_KIND_ROOM_AVAILABILITY:
            return within & tables.room_free(rule.subject, length)
    return within


class _Search:
    def __init__(self, tables: Tables, deadline: float) -> None:
        self._tables, self._task, self._deadline = tables, tables.task, deadline
        self._minimal = True

    def run(self) -> Conflict:
        meetings = self._needed_meetings()
        rules = self._shrunk(
            list(self._rules(meetings)), lambda kept: self._impossible(meetings, kept)
        )
        # Working hours alone are the plainer reason, where they are enough.
        for place, rule in enumerate(rules):
            if rule.kind == pb.CONFLICT_KIND_PERSON_AVAILABILITY and self._in_time():
                hours = rule._replace(kind=pb.CONFLICT_KIND_WORKING_HOURS)
                if self._impossible(meetings, [*rules[:place], hours, *rules[place + 1 :]]):
                    rules[place] = hours
        if self._would_fit_in_more_time(rules):
            rules.insert(0, Rule(pb.CONFLICT_KIND_TASK_BOUNDS, tuple(meetings)))
        return Conflict(rules, self._minimal)

    def _in_time(self) -> bool:
        in_time = time.monotonic() < self._deadline
        self._minimal &= in_time
        return in_time

    def _needed_meetings(self) -> list[int]:
        def impossible(meetings: list[int]) -> bool:
            return self._impossible(meetings, list(self._rules(meetings)))

        everything = list(range(len(self._task.meetings)))
        for meeting, options in enumerate(self._tables.problem.meetings):
            if not len(options.starts) and (len(everything) == 1 or impossible([meeting])):
                return [meeting]
        return self._shrunk(everything, impossible)

    def _shrunk(self, items: list[Item], impossible: Callable[[list[Item]], bool]) -> list[Item]:
        """Drops items from the end, in runs that grow while that works and halve when it fails."""
        needed: list[Item] = []
        run = max(1, len(items) // 2)
        while items and self._in_time():
            run = min(run, len(items))
            if impossible(items[:-run] + needed):
                items, run = items[:-run], 2 * run
            elif run > 1:
                run //= 2
            else:
                items, needed = items[:-1], [items[-1], *needed]
        return items + needed

    def _rules(self, meetings: Sequence[int]) -> Iterator[Rule]:
        """All that bind these meetings, in the order in which a conflict is told."""
        tables, task = self._tables, self._task
        attending: dict[int, list[int]] = {}
        using: dict[int, list[int]] = {}
        for number in meetings:
            if task.meetings[number].earliest_start_time is not None:
                yield Rule(pb.CONFLICT_KIND_EARLIEST_START, (number,))
            if task.meetings[number].latest_end_time is not None:
                yield Rule(pb.CONFLICT_KIND_LATEST_END, (number,))
        among = set(meetings)
        for number, lag in enumerate(tables.problem.lags):
            if lag.first in among and lag.second in among:
                yield Rule(pb.CONFLICT_KIND_GAP, (lag.first, lag.second), number)
        for number in meetings:
            required = tables.required(task.meetings[number])
            for person in required:
                attending.setdefault(person, []).append(number)
                if task.people[person].working_hours or task.people[person].busy:
                    yield Rule(pb.CONFLICT_KIND_PERSON_AVAILABILITY, (number,), person)
            for room in tables.rooms(task.meetings[number]):
                capacity = task.rooms[room].capacity
                if capacity is not None and capacity < len(required):
                    yield Rule(pb.CONFLICT_KIND_ROOM_CAPACITY, (number,), room)
                    continue
                using.setdefault(room, []).append(number)
                if task.rooms[room].busy:
                    yield Rule(pb.CONFLICT_KIND_ROOM_AVAILABILITY, (number,), room)
        for kind, shared in (
            (pb.CONFLICT_KIND_SHARED_PERSON, attending),
            (pb.CONFLICT_KIND_SHARED_ROOM, using),
        ):
            yield from (Rule(kind, tuple(of), who) for who, of in shared.items() if len(of) > 1)

    def _impossible(self, meetings: Sequence[int], rules: Sequence[Rule]) -> bool:
        """Whether it is proved that these meetings cannot keep these rules."""
        places = {meeting: place for place, meeting in enumerate(meetings)}
        binding: dict[int, list[Rule]] = {meeting: [] for meeting in meetings}
        lags = []
        for rule in rules:
            if rule.kind == pb.CONFLICT_KIND_GAP:
                lag = self._tables.problem.lags[rule.subject]
                lags.append(lag._replace(first=places[lag.first], second=places[lag.second]))
            else:
                for meeting in rule.meetings:
                    binding[meeting].append(rule)
        relaxed = [self._options(meeting, binding[meeting]) for meeting in meetings]
        problem = Problem(relaxed, lags, self._tables.problem.horizon).trimmed()
        if first_fit(problem, fresh_starts=2) is not None:
            return False
        feasible = is_feasible(problem, self._deadline)
        if feasible is None:
            self._minimal = False
        return feasible is False

    def _options(self, number: int, rules: list[Rule]) -> Options:
        tables, meeting = self._tables, self._task.meetings[number]
        allowed = starts_allowed(tables, Rule(pb.CONFLICT_KIND_TASK_BOUNDS, (number,)))
        always = np.ones_like(allowed)
        venues = {room: Venue(NO_ROOM, 0, always) for room in tables.rooms(meeting) or [NO_ROOM]}
        people = []
        for rule in rules:
            match rule.kind:
                case pb.CONFLICT_KIND_SHARED_PERSON:
                    people.append(rule.subject)
                case pb.CONFLICT_KIND_SHARED_ROOM:
                    venues[rule.subject] = venues[rule.subject]._replace(room=rule.subject)
                case pb.CONFLICT_KIND_ROOM_CAPACITY:
                    del venues[rule.subject]
                case pb.CONFLICT_KIND_ROOM_AVAILABILITY:
                    free = starts_allowed(tables, rule)
                    venues[rule.subject] = venues[rule.subject]._replace(free=free)
                case _:
                    allowed &= starts_allowed(tables, rule)
        steps = tables.grid.steps(meeting.duration_minutes)
        return with_venues(steps, tuple(people), allowed, list(venues.values()))

    def _would_fit_in_more_time(self, rules: Sequence[Rule]) -> bool:
        """Whether the rules would let the meetings run one by one past an end of the task."""
        kinds = {rule.kind for rule in rules} - _KEEPING_APART
        if not (
            kinds <= {pb.CONFLICT_KIND_EARLIEST_START} or kinds <= {pb.CONFLICT_KIND_LATEST_END}
        ):
            return False
        order: TopologicalSorter[int] = TopologicalSorter()
        for rule in rules:
            if rule.kind == pb.CONFLICT_KIND_GAP and self._task.gaps[rule.subject].ordered:
                order.add(*rule.meetings)
        try:
            order.prepare()
        except CycleError:
            return False
        return True
