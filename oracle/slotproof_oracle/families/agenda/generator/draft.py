"""Finds the slots of drawn meetings, and books them into a draft schedule.

This is a quick reading of the rules, for drawn teams only: every time is a whole number of cells,
every penalty a whole number of hundredths, and no shift runs past midnight. So all sums are exact.
It shares nothing with the solver, which is wrong if it finds no schedule where the draft has one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from functools import cache
from typing import NamedTuple

from slotproof._families.agenda.task import AgendaMeeting, Gap, LocalHours, TimeRange
from slotproof_oracle.families.agenda.generator.presets import CELL_MINUTES, PENALTY_DECIMALS
from slotproof_oracle.families.agenda.generator.team import DrawnTeam
from slotproof_oracle.families.agenda.generator.week import Week, instant_at

_CELLS_IN_HOUR = 60 // CELL_MINUTES
# Values are integers, in which this is a utility of 1.
FULL_UTILITY: int = 10**PENALTY_DECIMALS * _CELLS_IN_HOUR


class Slot(NamedTuple):
    start: int
    end: int
    # This bitset has the cells that the meeting takes.
    cells: int
    # The required attendees earn `value`, and `guests` has what each free optional one adds.
    value: int
    guests: tuple[tuple[int, str], ...]
    upper_bound: int


class MeetingSlots(NamedTuple):
    """A meeting with its slots, earliest first and also by falling upper bound."""

    meeting: AgendaMeeting
    required: tuple[str, ...]
    weight: int
    by_time: list[Slot]
    by_value: list[Slot]


class SlotFinder:
    def __init__(self, week: Week, team: DrawnTeam, step_minutes: int) -> None:
        self.week = week
        self.seats = {room.room_id: room.capacity or 0 for room in team.rooms}
        self.room_busy = {room.room_id: self._cells(room.busy) for room in team.rooms}
        self._step = step_minutes // CELL_MINUTES
        self._people = {person.person_id: person for person in team.people}
        self._losses_of = cache(self._compute_losses)

    def slots_of(self, meeting: AgendaMeeting) -> MeetingSlots:
        length = meeting.duration_minutes // CELL_MINUTES
        first = self.week.cell(meeting.earliest_start_time or self.week.start)
        last = self.week.cell(meeting.latest_end_time or self.week.end) - length
        required = tuple(each.person_id for each in meeting.attendees if not each.optional)
        losses = {e.person_id: self._losses_of(e.person_id, length) for e in meeting.attendees}
        starts = set.intersection(*(set(losses[name]) for name in required))
        per_day = _units(meeting.day_penalty_per_day)
        slots = []
        for start in sorted(start for start in starts if first <= start <= last):
            value, guests = 0, []
            for each in meeting.attendees:
                if start in losses[each.person_id]:
                    day, loss = losses[each.person_id][start]
                    loss += per_day * abs((day - (meeting.preferred_date or day)).days)
                    earned = int(each.weight) * max(0, FULL_UTILITY - loss)
                    if not each.optional:
                        value += earned
                    elif earned:
                        guests.append((earned, each.person_id))
            upper_bound = value + sum(earned for earned, _ in guests)
            guests.sort(reverse=True)
            end = start + length
            slots.append(Slot(start, end, _bits(start, end), value, tuple(guests), upper_bound))
        weight = sum(int(each.weight) for each in meeting.attendees)
        return MeetingSlots(
            meeting, required, weight, slots, sorted(slots, key=lambda slot: -slot.upper_bound)
        )

    def _compute_losses(self, person_id: str, length: int) -> dict[int, tuple[date, int]]:
        """For each start that the person can make, their date and what they lose."""
        person = self._people[person_id]
        assert person.preferred_hours is not None
        early = _units(person.early_penalty_per_hour) // _CELLS_IN_HOUR
        late = _units(person.late_penalty_per_hour) // _CELLS_IN_HOUR
        touching = _units(person.back_to_back_penalty)
        events = [(*self._span(b.start_time, b.end_time), b.bump_penalty) for b in person.busy]
        blocked = self._cells([b for b in person.busy if b.bump_penalty is None])
        begins, ends = {event[0] for event in events}, {event[1] for event in events}
        horizon = self.week.cell(self.week.end)
        losses = {}
        for day in self.week.days:
            opens, closes = self._hours(day, person.working_hours[0], person.time_zone)
            since, until = self._hours(day, person.preferred_hours, person.time_zone)
            soft = [(a, b, _units(p)) for a, b, p in events if p and opens < b and a < closes]
            first = max(0, opens + -opens % self._step)
            for start in range(first, min(closes, horizon) - length + 1, self._step):
                end = start + length
                if not blocked & _bits(start, end):
                    loss = early * max(0, since - start) + late * max(0, end - until)
                    loss += sum(cost for a, b, cost in soft if a < end and start < b)
                    losses[start] = day, loss + touching * (start in ends or end in begins)
        return losses

    def _hours(self, day: date, hours: LocalHours, zone: str) -> tuple[int, int]:
        minutes = (60 * int(text[:2]) + int(text[3:]) for text in (hours.start, hours.end))
        return self._span(*(instant_at(day, minute, zone) for minute in minutes))

    def _span(self, start: datetime, end: datetime) -> tuple[int, int]:
        return self.week.cell(start), self.week.cell(end)

    def _cells(self, ranges: Sequence[TimeRange]) -> int:
        cells = 0
        for each in ranges:
            start, end = self._span(each.start_time, each.end_time)
            cells |= _bits(max(0, start), max(0, end))
        return cells


def _bits(start: int, end: int) -> int:
    return (1 << end) - (1 << start)


def _units(penalty: float) -> int:
    return round(penalty * FULL_UTILITY)


class Booking(NamedTuple):
    slots: MeetingSlots
    slot: Slot
    room_id: str | None
    present: tuple[str, ...]
    value: int


class DraftSchedule:
    def __init__(self, finder: SlotFinder, gaps: Iterable[Gap] = ()) -> None:
        self.bookings: dict[str, Booking] = {}
        self.value = 0
        self._calendars = finder
        self._people: defaultdict[str, int] = defaultdict(int)
        self._rooms = dict(finder.room_busy)
        self.gaps = list(gaps)

    def add(self, booking: Booking) -> None:
        self.bookings[booking.slots.meeting.meeting_id] = booking
        self.value += booking.value
        for name in booking.present:
            self._people[name] |= booking.slot.cells
        if booking.room_id is not None:
            self._rooms[booking.room_id] |= booking.slot.cells

    def bookings_without_guests(self, meeting: AgendaMeeting) -> Iterator[Booking]:
        """Every way to add the meeting with no optional attendee, earliest first."""
        slots = self._calendars.slots_of(meeting)
        for slot in self._unblocked(slots, slots.by_time):
            for room_id, _ in self._free_rooms(slots, slot):
                yield Booking(slots, slot, room_id, slots.required, slot.value)

    def count_starts(self, slots: MeetingSlots) -> int:
        return sum(
            bool(self._free_rooms(slots, slot)) for slot in self._unblocked(slots, slots.by_time)
        )

    def best_booking(self, slots: MeetingSlots) -> Booking | None:
        """The one that earns most, with those optional attendees who are free and have a seat."""
        best = None
        for slot in self._unblocked(slots, slots.by_value):
            if best is not None and slot.upper_bound <= best.value:
                break
            free = [guest for guest in slot.guests if not self._people[guest[1]] & slot.cells]
            for room_id, spare_seats in self._free_rooms(slots, slot):
                guests = free[:spare_seats]
                value = slot.value + sum([earned for earned, _ in guests])
                if best is None or value > best.value:
                    present = (*slots.required, *[name for _, name in guests])
                    best = Booking(slots, slot, room_id, present, value)
        return best

    def _unblocked(self, slots: MeetingSlots, ordered: list[Slot]) -> Iterator[Slot]:
        taken = self._blocked_by_gaps(slots.meeting.meeting_id)
        for name in slots.required:
            taken |= self._people[name]
        return (slot for slot in ordered if not slot.cells & taken)

    def _blocked_by_gaps(self, meeting_id: str) -> int:
        cells = 0
        for gap in self.gaps:
            if meeting_id not in (gap.first_meeting_id, gap.second_meeting_id):
                continue
            is_first = gap.first_meeting_id == meeting_id
            other = self.bookings.get(gap.second_meeting_id if is_first else gap.first_meeting_id)
            if other is None:
                continue
            pause = gap.minutes // CELL_MINUTES
            # Negative numbers have endless high bits, so these are all cells from, and before, one.
            onwards = -1 << max(0, other.slot.start - pause)
            before = (1 << other.slot.end + pause) - 1
            cells |= (onwards if is_first else before) if gap.ordered else onwards & before
        return cells

    def _free_rooms(self, slots: MeetingSlots, slot: Slot) -> list[tuple[str | None, int]]:
        """Each with its seats for optional attendees. A meeting lists no room that is too small."""
        if not slots.meeting.room_ids:
            return [(None, len(slot.guests))]
        return [
            (room_id, self._calendars.seats[room_id] - len(slots.required))
            for room_id in slots.meeting.room_ids
            if not self._rooms[room_id] & slot.cells
        ]
