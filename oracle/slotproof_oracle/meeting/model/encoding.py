"""The meeting rules as a CP-SAT model. It shares no code with the scorer, which it is held against.

The decisions are the start and the room. Attendance, local time and every penalty are functions
of the start, stated in both directions, so that fixing the start fixes the objective.
"""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple, Self

from ortools.util.python.sorted_interval_list import Domain

from slotproof._models.meeting import Attendee, MeetingProposal, MeetingTask
from slotproof._models.results import SolveStatus
from slotproof._slots import SLOT_MINUTES, SLOTS_PER_DAY, SLOTS_PER_HOUR, parse_start
from slotproof_oracle.cpsat import Affine, Model, Terms, Variable, negated

# Objective units in a score of 1. Below 1e12, rounding can exceed the 1e-9 that decides a tie.
_SCALE = 10**13
_DAYS_IN_SPAN = 14

_Blocks = tuple[tuple[int, int], ...]

# These models are solved in less time than presolve, probing or an LP would take to start.
_PARAMETERS = (
    "num_workers:1 cp_model_presolve:false linearization_level:0 symmetry_level:0 "
    "cp_model_probing_level:0 use_sat_inprocessing:false catch_sigint_signal:false "
    "search_branching:FIXED_SEARCH"
)


@dataclass(frozen=True)
class Proof:
    """What CP-SAT found. `score` is within `tolerance` of the exact value."""

    status: SolveStatus
    start_slot: int | None
    room_id: str | None
    score: float
    tolerance: float


def prove(task: MeetingTask, time_limit: float, fixed: MeetingProposal | None = None) -> Proof:
    """Maximise the score over all windows, or over the `fixed` one alone."""
    deadline = time.monotonic() + time_limit
    rules = _Rules.of(task)
    # Each coefficient is off by at most half a unit, times the largest value of its variable.
    spread = sum(2 * SLOTS_PER_DAY + _farthest_day(task, who) + 5 for who in task.attendees)
    tolerance = spread / 2 / _SCALE + 1e-12

    best: _Found | None = None
    finished = True
    for span in _spans(task, fixed):
        model = _MeetingModel(task, rules, span, fixed)
        if best is not None:
            model.require_more_than(best.units)
        status, found = model.solve(max(0.0, deadline - time.monotonic()))
        best = found or best
        if status in ("FEASIBLE", "UNKNOWN"):
            finished = False
            break
    if best is None:
        return Proof("INFEASIBLE" if finished else "UNKNOWN", None, None, 0.0, tolerance)
    status = "OPTIMAL" if finished else "FEASIBLE"
    return Proof(status, best.start_slot, best.room_id, best.units / _SCALE, tolerance)


def _spans(task: MeetingTask, fixed: MeetingProposal | None) -> list[Domain]:
    """Stretches of time that cover every start, each of which gets a model of its own.

    Every node of a search propagates over all of its model's blocks, so one model of a whole year
    takes time that grows with the square of its length.
    """
    if fixed is not None:
        slot = SLOTS_PER_DAY * fixed.day_index + parse_start(fixed.start_time_utc) // SLOT_MINUTES
        return [Domain(slot, slot)]
    horizon, step = SLOTS_PER_DAY * task.num_days, SLOTS_PER_DAY * _DAYS_IN_SPAN
    return [Domain(first, min(first + step, horizon) - 1) for first in range(0, horizon, step)]


class _Found(NamedTuple):
    start_slot: int
    room_id: str
    units: int


class _Rules(NamedTuple):
    """Each rule as the set of starts at which it holds."""

    search_hours: Domain
    attendable: list[Domain]
    back_to_back: list[Domain]
    room_free: list[Domain]

    @classmethod
    def of(cls, task: MeetingTask) -> Self:
        length = task.meeting_duration_slots
        midnights = range(0, SLOTS_PER_DAY * task.num_days, SLOTS_PER_DAY)

        def daily(first: int, last: int) -> Domain:
            days = midnights if first <= last else ()
            return Domain.from_flat_intervals([x for m in days for x in (m + first, m + last)])

        def clear_of(blocks: _Blocks) -> Domain:
            clashes = [[begin - length + 1, end - 1] for begin, end in blocks]
            return Domain.from_intervals([c for c in clashes if c[0] <= c[1]]).complement()

        def touching(blocks: _Blocks) -> Domain:
            return Domain.from_values([x for begin, end in blocks for x in (begin - length, end)])

        def attendable(who: Attendee) -> Domain:
            first, last = 0, SLOTS_PER_DAY - 1 - length
            # Doubling a float is exact, so these bounds lose nothing.
            if who.hard_start_hour is not None:
                first = max(first, math.ceil(SLOTS_PER_HOUR * who.hard_start_hour))
            if who.hard_end_hour is not None:
                last = min(last, math.floor(SLOTS_PER_HOUR * who.hard_end_hour) - length)
            shift = SLOTS_PER_HOUR * who.timezone_offset_hours
            return daily(first - shift, last - shift).intersection_with(clear_of(who.busy_blocks))

        opens, closes = task.search_start_hour, task.search_end_hour
        return cls(
            daily(SLOTS_PER_HOUR * opens, SLOTS_PER_HOUR * closes - length),
            [attendable(who) for who in task.attendees],
            [touching(who.busy_blocks) for who in task.attendees],
            [clear_of(room.unavailable_blocks) for room in task.rooms],
        )


class _MeetingModel:
    def __init__(
        self, task: MeetingTask, rules: _Rules, span: Domain, fixed: MeetingProposal | None
    ) -> None:
        self._task = task
        self._rules = rules
        self._length = task.meeting_duration_slots
        self._model = Model()
        self._objective: Terms = {}
        self._constant = 0
        self._local_clocks: dict[int, tuple[Variable, Variable]] = {}
        self._day_distances: dict[tuple[int, int], Variable] = {}

        self._start, self._starts = self._choose_start(span)
        self._rooms = self._choose_room()
        if fixed is not None:
            self._fix_length_and_room(fixed)
        for utility_rules in zip(task.attendees, rules.attendable, rules.back_to_back, strict=True):
            self._add_utility(*utility_rules)
        self._model.maximize(self._objective)
        self._model.branch_on([self._start], "SELECT_LOWER_HALF")
        self._model.branch_on(list(self._rooms.values()), "SELECT_MAX_VALUE")

    def require_more_than(self, units: int) -> None:
        self._model.require(self._objective, Domain(units - self._constant + 1, 2 * _SCALE))

    def solve(self, time_limit: float) -> tuple[SolveStatus, _Found | None]:
        status, values = self._model.solve(_PARAMETERS, time_limit)
        if not values:
            return status, None
        units = self._constant + sum(values[v] * c for v, c in self._objective.items())
        room_id = next(room_id for room_id, used in self._rooms.items() if values[used])
        return status, _Found(values[self._start], room_id, units)

    def _choose_start(self, span: Domain) -> tuple[Variable, Domain]:
        """The start, bound by the search hours and by every required attendee."""
        people = zip(self._task.attendees, self._rules.attendable, strict=True)
        # A rule goes into the variable's domain, which is much cheaper than a constraint. A domain
        # cannot be empty, so a rule that would empty it is left for the solver to refute.
        starts, refuted = span, []
        for rule in (self._rules.search_hours, *(free for who, free in people if who.required)):
            narrowed = starts.intersection_with(rule)
            if narrowed.is_empty():
                refuted.append(rule.intersection_with(span))
            else:
                starts = narrowed
        start = self._model.integer(starts)
        for rule in refuted:
            self._model.require({start: 1}, rule)
        return start, starts

    def _choose_room(self) -> dict[str, Variable]:
        """Exactly one room is used, and it is free."""
        rooms = {}
        for room, free in zip(self._task.rooms, self._rules.room_free, strict=True):
            rooms[room.room_id] = used = self._model.boolean()
            self._require_start(free, only_if=used)
        self._model.require_exactly_one(rooms.values())
        return rooms

    def _fix_length_and_room(self, fixed: MeetingProposal) -> None:
        minutes = self._model.between(fixed.duration_minutes, fixed.duration_minutes)
        self._model.require_equal({minutes: 1}, SLOT_MINUTES * self._length)
        self._model.require_exactly_one(
            used for room_id, used in self._rooms.items() if room_id == fixed.room_id
        )

    def _add_utility(self, who: Attendee, attendable: Domain, back_to_back: Domain) -> None:
        if who.required:
            self._objective[self._utility_if_present(who, back_to_back)] = 1
            return
        absent = _units(who, max(0.0, 1 - who.optional_absence_penalty))
        attendable = self._starts.intersection_with(attendable)
        if attendable.is_empty():
            self._constant += absent
            return
        attends = self._starts_within(attendable)
        present = self._utility_if_present(who, back_to_back)
        utility = self._model.between(0, _units(who, 1.0))
        self._model.require_equal({utility: 1, present: -1}, 0, attends)
        self._model.require_equal({utility: 1}, absent, negated(attends))
        self._objective[utility] = 1

    def _utility_if_present(self, who: Attendee, back_to_back: Domain) -> Variable:
        """Weight times utility: the weight less each loss, and at least 0."""
        full = _units(who, 1.0)
        losses = self._hours_loss(who) | self._day_loss(who)
        losses |= self._back_to_back_loss(who, back_to_back)
        remainder = (full, {variable: -rate for variable, rate in losses.items()})
        return self._model.maximum([(0, {}), remainder], full)

    def _hours_loss(self, who: Attendee) -> Terms:
        """The early and the late penalty, each a hinge in the local start."""
        _, slot = self._local_clock(who)
        early, late = who.early_penalty_per_hour, who.late_penalty_per_hour
        latest_start = who.preferred_end_hour - self._length / SLOTS_PER_HOUR
        hinges = [
            (_units(who, early * who.preferred_start_hour), -_units(who, early / SLOTS_PER_HOUR)),
            (-_units(who, late * latest_start), _units(who, late / SLOTS_PER_HOUR)),
        ]
        # The sum of two hinges is the greatest of: neither, either, both.
        hinges.append((hinges[0][0] + hinges[1][0], hinges[0][1] + hinges[1][1]))
        most = max(max(base, base + slope * SLOTS_PER_DAY) for base, slope in hinges)
        if most <= 0:
            return {}
        options: list[Affine] = [(base, {slot: slope} if slope else {}) for base, slope in hinges]
        return {self._model.maximum([(0, {}), *options], most): 1}

    def _day_loss(self, who: Attendee) -> Terms:
        rate = _units(who, who.day_penalty_per_day)
        if not rate:
            return {}
        key = (who.timezone_offset_hours, who.preferred_day)
        if key not in self._day_distances:
            day, _ = self._local_clock(who)
            either_way = [(-who.preferred_day, {day: 1}), (who.preferred_day, {day: -1})]
            most = _farthest_day(self._task, who)
            self._day_distances[key] = self._model.maximum(either_way, most)
        return {self._day_distances[key]: rate}

    def _back_to_back_loss(self, who: Attendee, back_to_back: Domain) -> Terms:
        rate = _units(who, who.back_to_back_penalty)
        touching = self._starts.intersection_with(back_to_back)
        return {self._starts_within(touching): rate} if rate and not touching.is_empty() else {}

    def _local_clock(self, who: Attendee) -> tuple[Variable, Variable]:
        """The local day of the start and its slot in that day, shared by everyone in a zone."""
        offset = who.timezone_offset_hours
        if offset not in self._local_clocks:
            shift = SLOTS_PER_HOUR * offset
            earliest, latest = self._starts.min() + shift, self._starts.max() + shift
            day = self._model.between(earliest // SLOTS_PER_DAY, latest // SLOTS_PER_DAY)
            slot = self._model.between(0, SLOTS_PER_DAY - 1)
            self._model.require_equal({day: SLOTS_PER_DAY, slot: 1, self._start: -1}, shift)
            self._local_clocks[offset] = day, slot
        return self._local_clocks[offset]

    def _starts_within(self, domain: Domain) -> Variable:
        """A literal that is true exactly when the start lies in the domain."""
        literal = self._model.boolean()
        self._require_start(domain, only_if=literal)
        self._require_start(domain.complement(), only_if=negated(literal))
        return literal

    def _require_start(self, domain: Domain, only_if: Variable) -> None:
        self._model.require({self._start: 1}, domain.intersection_with(self._starts), only_if)


def _units(who: Attendee, utility: float) -> int:
    return round(who.weight * utility * _SCALE)


def _farthest_day(task: MeetingTask, who: Attendee) -> int:
    """Local days run from -1 to num_days."""
    return max(abs(who.preferred_day + 1), abs(task.num_days - who.preferred_day))
