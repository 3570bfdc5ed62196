"""Plays an agenda's ablations. Each solves it with one input blanked, and spends its checks.

The true task is read only for what `check_schedule` replies: the score, the utility of each person
present, and the busy ranges in the way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import TypeVar

from slotproof._families.agenda.answers import Placement
from slotproof._families.agenda.task import AgendaRoom, AgendaTask, Person, TimeRange
from slotproof_oracle.core import deadlines
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.audit import blanks
from slotproof_oracle.families.agenda.scorer.calendars import Span, seconds, span_of
from slotproof_oracle.families.agenda.solver import heuristics, presolve, search
from slotproof_oracle.families.agenda.solver.grid import Ints
from slotproof_oracle.families.agenda.solver.problem import (
    Assignment,
    MeetingOptions,
    PersonOption,
    Problem,
    Schedule,
)
from slotproof_oracle.families.agenda.solver.tables import Tables

_Owner = TypeVar("_Owner", Person, AgendaRoom)

# Each check costs a solve.
_MOST_CHECKS = 8
_CPU_SECONDS = 5


def ablations(tables: Tables, score_checks: int, key: int) -> dict[str, list[Placement]]:
    """What each submits, on a feasible task that has its input. `key` seeds their guesses."""
    task, truth, checks = tables.task, tables.problem, min(score_checks, _MOST_CHECKS)
    tried = {}
    if blanks.with_weights(task, lambda: _any_weight(task)) != task:
        tried["no_weights"] = _guessing_weights(task, KeyedRng(key))
    for name, blanked in (
        ("no_penalties", blanks.without_penalties(task)),
        ("no_preferences", blanks.without_preferences(task)),
    ):
        if blanked != task:
            tried[name] = _learning_utilities(Tables(blanked).problem, truth)
    schedules = {
        name: max(islice(each, max(1, checks)), key=truth.objective, default=None)
        for name, each in tried.items()
    }
    if any(options.guests for options in truth.meetings):
        schedules["no_optional_people"] = _inviting_last(truth, checks)
    submitted = {name: tables.placements(each) if each else [] for name, each in schedules.items()}
    if (blanked := blanks.without_calendars(task)) != task:
        submitted["no_calendars"] = _learning_clashes(blanked, task, checks)
    return submitted


def best_placements(task: AgendaTask) -> list[Placement]:
    """The optimum of a blanked task, or nothing if no schedule is found."""
    tables = Tables(task)
    schedule = _best(tables.problem)
    return tables.placements(schedule) if schedule else []


def _best(problem: Problem, start: Schedule | None = None) -> Schedule | None:
    """Falls back on the best that it has found, if the model is too large or too slow."""
    start = start or heuristics.best_slot_greedy(problem) or heuristics.first_fit(problem)
    if not _is_too_large(problem):
        with deadlines.in_cpu_time():
            start = search.maximize(problem, start, deadlines.now() + _CPU_SECONDS).incumbent
    return start and heuristics.PartialSchedule(problem, start).with_guests()


def _is_too_large(problem: Problem) -> bool:
    return bool(
        presolve.exceeded_size_limit(problem)
        and presolve.exceeded_size_limit(presolve.drop_dominated_starts(problem))
    )


def _any_weight(task: AgendaTask) -> float:
    """Whoever is chosen from a pool has the weight 1."""
    if any(meeting.pools for meeting in task.meetings):
        return 1.0
    return next(who.weight for meeting in task.meetings for who in meeting.attendees)


def _guessing_weights(task: AgendaTask, rng: KeyedRng) -> Iterator[Schedule]:
    """A check shows no weight, so the schedules after the first are for weights drawn at random."""
    names = map(str, count())

    def guess() -> float:
        return rng.decimal(next(names), (0.75, 1.25), 1)

    schedule = _best(Tables(blanks.with_weights(task, lambda: 1.0)).problem)
    while schedule:
        yield schedule
        schedule = _best(Tables(blanks.with_weights(task, guess)).problem, schedule)


def _learning_utilities(belief: Problem, truth: Problem) -> Iterator[Schedule]:
    """Solves again after each check, with the utilities that it showed, until nothing changes."""
    checked: list[Schedule] = []
    schedule = _best(belief)
    while schedule and schedule not in checked:
        checked.append(schedule)
        yield schedule
        meetings = map(_corrected, belief.meetings, truth.meetings, schedule)
        belief = replace(belief, meetings=list(meetings))
        schedule = _best(belief, schedule)


def _corrected(belief: MeetingOptions, truth: MeetingOptions, held: Assignment) -> MeetingOptions:
    at, present = truth.slot(held.start, held.room), held.guests + held.chosen

    def told(believed: Ints, true: Ints) -> Ints:
        profit = believed.copy()
        profit[at] = true[at]
        return profit

    def people(
        believed: Sequence[PersonOption], true: Sequence[PersonOption]
    ) -> tuple[PersonOption, ...]:
        return tuple(
            who._replace(profit=told(who.profit, real.profit)) if who.person in present else who
            for who, real in zip(believed, true, strict=True)
        )

    return belief._replace(
        profit=told(belief.profit, truth.profit),
        guests=people(belief.guests, truth.guests),
        pools=tuple(
            pool._replace(members=people(pool.members, real.members))
            for pool, real in zip(belief.pools, truth.pools, strict=True)
        ),
    )


def _inviting_last(truth: Problem, checks: int) -> Schedule | None:
    """One check with everyone present names those who cannot come. With none, all stay away."""
    alone = [options._replace(guests=()) for options in truth.meetings]
    schedule = _best(replace(truth, meetings=alone))
    if schedule and checks:
        return heuristics.PartialSchedule(truth, schedule).with_guests()
    return schedule


def _learning_clashes(belief: AgendaTask, truth: AgendaTask, checks: int) -> list[Placement]:
    """Solves again around the busy ranges that each check names. It may end on an invalid guess."""
    placements = best_placements(belief)
    for _ in range(checks if placements else 0):
        people: dict[str, list[Span]] = {who.person_id: [] for who in truth.people}
        rooms: dict[str | None, list[Span]] = {room.room_id: [] for room in truth.rooms}
        for meeting, placed in zip(truth.meetings, placements, strict=True):
            start = seconds(placed.start_time)
            span = Span(start, start + 60 * meeting.duration_minutes)
            invited = {who.person_id for who in meeting.attendees} - {*placed.absent_person_ids}
            for person_id in (*invited, *placed.chosen_person_ids):
                people[person_id].append(span)
            rooms.get(placed.room_id, []).append(span)
        learned = blanks.changed(
            belief,
            people=tuple(map(_with_clashes, belief.people, truth.people, people.values())),
            rooms=tuple(map(_with_clashes, belief.rooms, truth.rooms, rooms.values())),
        )
        if learned == belief:
            break
        belief = learned
        if not (placements := best_placements(belief)):
            break
    return placements


def _with_clashes(belief: _Owner, truth: _Owner, spans: Sequence[Span]) -> _Owner:
    def clashes(busy: TimeRange) -> bool:
        first, last = span_of(busy)
        is_fixed = getattr(busy, "bump_penalty", None) is None
        return is_fixed and any(start < last and first < end for start, end in spans)

    return blanks.changed(belief, busy=(*belief.busy, *filter(clashes, truth.busy)))
