"""Checks Slotproof's certificates, with no solver and in exact arithmetic.

    python checker.py TASKS SOLUTIONS

The files are the JSON Lines of `slotproof generate` and `slotproof solve --certificate --json`.
This file needs only Python 3.11 and time zone data, and shares no code with the scorers or solvers.
docs/reference/certificates.md has the format, and docs/families/ has the rules.

A certificate that passes proves one of two things about its task:

- Its answer is valid, and no valid answer scores higher by more than the family's tolerance.
- If it gives no answer, that none is valid.

Nothing in a certificate is trusted. The file has four sections: a meeting's rules, an agenda's
rules, the bound on an agenda's score, and the entry points.
"""

import decimal
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from itertools import accumulate, combinations
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

VERSION = 1
MAX_CERTIFICATE_BYTES = 16_000_000
MAX_STEPS = 50_000_000
# What stays in memory counts as this many steps, so the limit on steps bounds memory too.
KEPT = 10
# Every JSON reader holds whole numbers up to this one exactly.
MAX_NUMBER = 2**53
# A solution states its scores as floats, which may be this far from the exact ones.
FLOAT_ERROR = Fraction(1, 10**11)
# With these, a decimal operation raises an error where it would have to round.
EXACT = decimal.Context(prec=10_000, traps=[decimal.Inexact, decimal.InvalidOperation])
ZERO, HALF, ONE = Decimal(0), Decimal("0.5"), Decimal(1)

Json = Any


class RejectedError(Exception):
    """What was to be checked does not hold, or is malformed."""


class TooLargeError(RejectedError):
    """A certificate has too many bytes, or takes too many steps."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise RejectedError(problem)


def whole(value: Json, name: str, least: int = 0, most: int = MAX_NUMBER) -> int:
    if type(value) is not int or not least <= value <= most:
        raise RejectedError(f"{name} must be a whole number from {least} to {most}: {value!r:.40}")
    return value


def exact(value: Json, least: int = 0) -> Decimal:
    """A number of the task, with every digit of its float."""
    if type(value) not in (int, float) or not least <= value <= 1e9:
        raise RejectedError(f"{value!r:.40} is not a number from {least} to 1e9")
    return Decimal(value)


def by_id(entries: Json, field: str) -> dict[str, Json]:
    found = {entry[field]: entry for entry in entries}
    require(len(found) == len(entries), f"a {field} is used twice")
    return found


@contextmanager
def strictly() -> Iterator[None]:
    """Makes decimal arithmetic exact, and rejects JSON of the wrong shape."""
    try:
        with decimal.localcontext(EXACT):
            yield
    except RejectedError:
        raise
    except Exception as error:
        raise RejectedError(f"malformed ({type(error).__name__}: {error!s:.100})") from error


class Work:
    """Counts steps before they are taken. A reader who cares only for soundness can skip it."""

    def __init__(self, most: int) -> None:
        self.most, self.spent = most, 0

    def spend(self, steps: int) -> None:
        self.spent += max(steps, 0)
        if self.spent > self.most:
            raise TooLargeError(f"it takes more than {self.most:,} steps")


# 1. A meeting's rules. Time is in half-hour slots. There are few windows, so all are scored.


class MeetingRules:
    tolerance = Fraction(1, 10**9)

    def __init__(self, task: Json, work: Work) -> None:
        require(task.get("slots_per_hour", 2) == 2, "slots_per_hour must be 2")
        people, rooms = task["attendees"], by_id(task["rooms"], "room_id")
        self.days, self.length = int(task["num_days"]), int(task["meeting_duration_slots"])
        work.spend(KEPT * 48 * self.days * (1 + len(people) + len(rooms)))
        first, last = 2 * int(task["search_start_hour"]), 2 * int(task["search_end_hour"])
        in_day = [slot for slot in range(48) if first <= slot <= last - self.length]
        starts = {48 * day + slot for day in range(self.days) for slot in in_day}
        for person in people:
            starts = self.attendable(person, starts) if person["required"] else starts
        self.windows = self.days * len(in_day) * len(rooms)
        self.starts_in = {
            room_id: starts - self.overlapping(room["unavailable_blocks"])
            for room_id, room in rooms.items()
        }
        self.scores = dict.fromkeys(set[int]().union(*self.starts_in.values()), ZERO)
        for person in people:
            self.add_utility(
                person, starts if person["required"] else self.attendable(person, starts)
            )

    def overlapping(self, blocks: Json) -> set[int]:
        """The starts at which the meeting overlaps one of the blocks."""
        starts, reached = set[int](), 0
        for start, end in sorted(blocks):
            end = min(int(end), 48 * self.days)
            starts.update(range(max(int(start) - self.length + 1, reached), end))
            reached = max(reached, end)
        return starts

    def attendable(self, person: Json, starts: set[int]) -> set[int]:
        offset = 2 * int(person["timezone_offset_hours"])
        earliest, latest = person.get("hard_start_hour"), person.get("hard_end_hour")
        return {
            start
            for start in starts - self.overlapping(person["busy_blocks"])
            if 0 <= start + offset < 48 * self.days
            and (slot := (start + offset) % 48) + self.length < 48
            and (earliest is None or slot >= 2 * earliest)
            and (latest is None or slot + self.length <= 2 * latest)
        }

    def add_utility(self, person: Json, attendable: set[int]) -> None:
        weight, offset = exact(person["weight"]), 2 * int(person["timezone_offset_hours"])
        # These four are in slots, and not in hours.
        opens = exact(person["preferred_start_hour"], least=-24) * 2
        closes = exact(person["preferred_end_hour"], least=-24) * 2
        early = exact(person["early_penalty_per_hour"]) * HALF
        late = exact(person["late_penalty_per_hour"]) * HALF
        per_day, touch = exact(person["day_penalty_per_day"]), exact(person["back_to_back_penalty"])
        absence = exact(person["optional_absence_penalty"])
        touching = {at for start, end in person["busy_blocks"] for at in (start - self.length, end)}
        for start in self.scores:
            loss = absence
            if start in attendable:
                day, slot = divmod(start + offset, 48)
                loss = per_day * abs(day - int(person["preferred_day"]))
                if slot < opens:
                    loss += early * (opens - slot)
                if slot + self.length > closes:
                    loss += late * (slot + self.length - closes)
                if start in touching:
                    loss += touch
            if loss < 1:
                self.scores[start] += weight * (1 - loss)

    def score(self, answer: Json) -> Fraction | None:
        hour, minute = map(int, answer["start_time_utc"].split(":"))
        require(0 <= hour < 24 and minute in (0, 30), "a start is not on the hour or half hour")
        start = 48 * whole(answer["day_index"], "day_index", -MAX_NUMBER) + 2 * hour + minute // 30
        valid = start in self.starts_in.get(answer["room_id"], ())
        valid = valid and answer["duration_minutes"] == 30 * self.length
        return Fraction(self.scores[start]) if valid else None

    def upper_bound(self, certificate: Json) -> Fraction | None:
        return Fraction(max(self.scores.values())) if self.scores else None

    def valid_windows(self) -> tuple[int, Fraction]:
        """How many windows are valid, and their mean score, which is the baseline of `gain`."""
        scores = [self.scores[start] for starts in self.starts_in.values() for start in starts]
        return len(scores), Fraction(sum(scores)) / max(len(scores), 1)


# 2. An agenda's rules. An instant is in seconds, and a step counts starts from the task's first.

# A utility of 1. Rates are by the hour and time is in seconds, so this unit needs no division.
FULL = 3600


@cache
def zone_named(name: str) -> ZoneInfo:
    """Slotproof reads the tzdata package. Without it, the system's own data has to serve."""
    require(re.fullmatch(r"[\w+-]+(/[\w+-]+)*", name), "a time zone is not an IANA name")
    if not find_spec("tzdata"):
        return ZoneInfo(name)
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file)


def instant(text: str) -> int:
    moment = datetime.fromisoformat(text.strip().upper())
    require(moment.tzinfo and not moment.microsecond, "a time needs an offset and whole seconds")
    return int(moment.timestamp())


def span(busy: Json) -> tuple[int, int]:
    return instant(busy["start_time"]), instant(busy["end_time"])


def local_range(hours: Json, day: date, zone: ZoneInfo) -> tuple[int, int]:
    """Python gives a skipped or repeated time the offset from before the change, as we do."""
    clocks = (hours[end].split(":") for end in ("start", "end"))
    start, end = (timedelta(hours=int(clock[0]), minutes=int(clock[1])) for clock in clocks)
    end += timedelta(days=1 if end <= start else 0)
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
    return int((midnight + start).timestamp()), int((midnight + end).timestamp())


class Grid:
    """The starts that a task allows."""

    def __init__(self, task: Json, work: Work) -> None:
        self.start, self.end = instant(task["start_time"]), instant(task["end_time"])
        self.seconds, self.work = 60 * whole(int(task["step_minutes"]), "step_minutes", 1), work
        self.steps = whole((self.end - self.start) // self.seconds, "the count of steps") + 1

    def time(self, step: int) -> int:
        return self.start + step * self.seconds

    def between(self, earliest: int, latest: int) -> range:
        """The steps from one instant to another, both included."""
        first = -((self.start - max(earliest, self.start)) // self.seconds)
        return range(first, (min(latest, self.end) - self.start) // self.seconds + 1)

    def overlaps(self, ranges: list[tuple[int, int, Decimal]], length: int) -> list[Decimal]:
        """For a meeting so long at each step, the sum of the amounts of the ranges it overlaps."""
        self.work.spend(4 * len(ranges))
        changes = [ZERO] * (self.steps + 1)
        for start, end, amount in ranges:
            if steps := self.between(start - length + 1, end - 1):
                changes[steps.start] += amount
                changes[steps.stop] -= amount
        return list(accumulate(changes))


class Person:
    def __init__(self, person: Json, grid: Grid) -> None:
        self.grid, self.zone = grid, zone_named(person.get("time_zone", "UTC"))
        limit = person.get("max_meetings_per_day")
        self.daily_limit = None if limit is None else whole(int(limit), "max_meetings_per_day")
        self.early = exact(person.get("early_penalty_per_hour", 0))
        self.late = exact(person.get("late_penalty_per_hour", 0))
        self.touch = exact(person.get("back_to_back_penalty", 0))
        busy = [(*span(each), each.get("bump_penalty")) for each in person.get("busy", ())]
        self.fixed = [(start, end, ONE) for start, end, cost in busy if cost is None]
        self.bumpable = [(start, end, exact(cost)) for start, end, cost in busy if cost is not None]

        # A shift can end two days after the date on which it is listed.
        first, last = self.day(grid.start) - timedelta(2), self.day(grid.end) + timedelta(1)
        working, preferred = person.get("working_hours") or (), person.get("preferred_hours")
        grid.work.spend(KEPT * (last - first).days * (1 + len(working)))
        days = [first + timedelta(n) for n in range((last - first).days + 1)]
        self.preferred = {day: local_range(preferred, day, self.zone) for day in days if preferred}
        self.shifts = [] if working else [(grid.start, grid.end)]
        for start, end in sorted(
            local_range(hours, day, self.zone)
            for hours in working
            for weekday in set(hours.get("weekdays") or range(1, 8)) & set(range(1, 8))
            for day in days
            if day.isoweekday() == weekday
        ):
            # Shifts that touch count as one.
            if self.shifts and start <= self.shifts[-1][1]:
                self.shifts[-1] = self.shifts[-1][0], max(end, self.shifts[-1][1])
            else:
                self.shifts.append((start, end))
        self.losses = cache(self.tabulate_losses)

    def day(self, time: int) -> date:
        return datetime.fromtimestamp(time, self.zone).date()

    def tabulate_losses(self, length: int) -> dict[int, tuple[date, Decimal]]:
        """The local date and own loss, at each step where they can attend a meeting so long."""
        grid = self.grid
        clashes, bumps = grid.overlaps(self.fixed, length), grid.overlaps(self.bumpable, length)
        touching = {t for a, b, _ in (*self.fixed, *self.bumpable) for t in (a - length, b)}
        grid.work.spend(len(self.shifts))
        at_work = (step for start, end in self.shifts for step in grid.between(start, end - length))
        losses = {}
        for step in (step for step in at_work if not clashes[step]):
            day = self.day(start := grid.time(step))
            loss = FULL * (bumps[step] + (self.touch if start in touching else 0))
            if self.preferred:
                opens, closes = self.preferred[day]
                loss += self.early * max(opens - start, 0)
                loss += self.late * max(start + length - closes, 0)
            losses[step] = day, loss
        return losses


class Meeting:
    """The rules that concern one meeting alone."""

    def __init__(self, meeting: Json, grid: Grid, people: dict[str, Person], rooms: Json) -> None:
        self.grid, self.people = grid, people
        self.length = 60 * whole(int(meeting["duration_minutes"]), "duration_minutes", 1)
        attendees, room_ids = meeting["attendees"], dict.fromkeys(meeting.get("room_ids") or ())
        self.required = {each["person_id"] for each in attendees if not each.get("optional")}
        self.optional = [each["person_id"] for each in attendees if each.get("optional")]
        pools = meeting.get("pools", ())
        self.pools = [
            (whole(int(p.get("count", 1)), "count", 1, len(p["person_ids"])), p["person_ids"])
            for p in pools
        ]
        self.chosen = sum(count for count, _ in self.pools)
        weights = [(each["person_id"], exact(each.get("weight", 1))) for each in attendees]
        self.total_weight = self.chosen + sum(weight for _, weight in weights)
        weights += [(member, ONE) for _, members in self.pools for member in members]
        self.weights = dict(weights)
        require(len(self.weights) == len(weights), "a meeting invites someone twice")

        preferred, current = meeting.get("preferred_date"), meeting.get("current")
        self.preferred_date = preferred and date.fromisoformat(preferred)
        self.current = current and (instant(current["start_time"]), current.get("room_id"))
        self.per_day = FULL * exact(meeting.get("day_penalty_per_day", 0))
        self.move = FULL * exact(meeting.get("move_penalty", 0))
        self.room_change = FULL * exact(meeting.get("room_change_penalty", 0))

        # This pays for the meeting's options too, and for its people's losses.
        grid.work.spend(KEPT * grid.steps * (1 + len(weights) + len(room_ids)))
        earliest, latest = meeting.get("earliest_start_time"), meeting.get("latest_end_time")
        end = min(instant(latest), grid.end) if latest else grid.end
        steps = set(grid.between(instant(earliest) if earliest else grid.start, end - self.length))
        for person in self.required:
            steps &= people[person].losses(self.length).keys()
        # For each room that it may take, the seats and the steps. None stands for no room.
        self.rooms: dict[str | None, tuple[int, set[int]]] = {}
        if not room_ids:
            self.rooms[None] = len(weights), steps
        needed = set(meeting.get("room_features", ()))
        grid.work.spend(len(room_ids) * len(needed))
        for room_id in room_ids:
            capacity, features, busy = rooms[room_id]
            if needed <= features:
                taken = grid.overlaps(busy, self.length)
                seats = len(weights) if capacity is None else int(capacity)
                self.rooms[room_id] = seats, {step for step in steps if not taken[step]}

    def charge(self, step: int, room: str | None) -> Decimal:
        """What each one present loses because the meeting has left its current place."""
        if not self.current:
            return ZERO
        moved, changed_room = self.grid.time(step) != self.current[0], room != self.current[1]
        return (self.move if moved else ZERO) + (self.room_change if changed_room else ZERO)

    def worth(self, person: str, step: int, charge: Decimal) -> Decimal | None:
        """Weight times utility, or None if the person cannot attend."""
        if (known := self.people[person].losses(self.length).get(step)) is None:
            return None
        day, loss = known
        if self.preferred_date:
            loss += self.per_day * abs((day - self.preferred_date).days)
        return self.weights[person] * max(FULL - loss - charge, ZERO)


class Booking(NamedTuple):
    """A meeting that starts at some step from `first` to `last`, and all that it takes."""

    meeting: str
    first: int
    last: int
    # These are people, rooms and gaps. Two meetings that take the same one must come in turn.
    takes: set[tuple[str, ...]]


class AgendaRules:
    tolerance = Fraction(1, 10**6)

    def __init__(self, task: Json, work: Work) -> None:
        self.work, self.grid = work, Grid(task, work)
        people = by_id(task["people"], "person_id")
        invited = [each["person_id"] for m in task["meetings"] for each in m["attendees"]]
        pools = [pool for meeting in task["meetings"] for pool in meeting.get("pools", ())]
        invited += [member for pool in pools for member in pool["person_ids"]]
        self.people = {name: Person(people[name], self.grid) for name in dict.fromkeys(invited)}
        rooms = {
            name: (
                room.get("capacity"),
                set(room.get("features", ())),
                [(*span(busy), ONE) for busy in room.get("busy", ())],
            )
            for name, room in by_id(task.get("rooms", ()), "room_id").items()
        }
        self.meetings = {
            name: Meeting(meeting, self.grid, self.people, rooms)
            for name, meeting in by_id(task["meetings"], "meeting_id").items()
        }
        work.spend(len(self.meetings) ** 2 // 2)
        self.full_marks = Decimal(FULL * sum(each.total_weight for each in self.meetings.values()))
        self.gaps_of: dict[str, set[tuple[str, ...]]] = {name: set() for name in self.meetings}
        # For (a, b), the pause that b must leave if it follows a. None says that it may not.
        self.pauses: dict[tuple[str, str], int | None] = {}
        for gap in task.get("gaps", ()):
            a, b = gap["first_meeting_id"], gap["second_meeting_id"]
            seconds = 60 * whole(int(gap.get("minutes", 0)), "a gap's minutes")
            for pair, barred in (((a, b), False), ((b, a), gap.get("ordered"))):
                self.gaps_of[pair[0]].add(("gap", a, b))
                known = self.pauses.get(pair, 0)
                self.pauses[pair] = None if barred or known is None else max(known, seconds)

    def takes(self, name: str, room: str | None, guests: Iterable[str]) -> set[tuple[str, ...]]:
        people = {("person", person) for person in self.meetings[name].required.union(guests)}
        return self.gaps_of[name].union(people, () if room is None else [("room", room)])

    def clash(self, a: Booking, b: Booking) -> bool:
        """Whether two different meetings break a rule, whichever of these starts they have."""
        return not (a.takes.isdisjoint(b.takes) or self.can_follow(a, b) or self.can_follow(b, a))

    def can_follow(self, earlier: Booking, later: Booking) -> bool:
        pause = self.pauses.get((earlier.meeting, later.meeting), 0)
        furthest_apart = (later.last - earlier.first) * self.grid.seconds
        return pause is not None and furthest_apart >= self.meetings[earlier.meeting].length + pause

    def score(self, answer: Json) -> Fraction | None:
        entries = answer.get("schedule", ())
        if Counter(entry["meeting_id"] for entry in entries) != Counter(self.meetings.keys()):
            return None
        total, bookings, attended = ZERO, [], Counter[tuple[str, date]]()
        for entry in entries:
            name, room = entry["meeting_id"], entry.get("room_id") or None
            meeting, start = self.meetings[name], instant(entry["start_time"])
            step, off_grid = divmod(start - self.grid.start, self.grid.seconds)
            absent = set(entry.get("absent_person_ids", ()))
            chosen = set(entry.get("chosen_person_ids", ()))
            present = meeting.required | (set(meeting.optional) - absent) | chosen
            seats, steps = meeting.rooms.get(room, (0, set()))
            if (
                off_grid
                or step not in steps
                or len(present) > seats
                or not absent.issubset(meeting.optional)
                or len(chosen) != meeting.chosen
                or any(len(chosen.intersection(pool)) != count for count, pool in meeting.pools)
            ):
                return None
            for person in present:
                if (worth := meeting.worth(person, step, meeting.charge(step, room))) is None:
                    return None
                total += worth
                attended[person, self.people[person].day(start)] += 1
            bookings.append(Booking(name, step, step, self.takes(name, room, present)))
        for (person, _), count in attended.items():
            if (limit := self.people[person].daily_limit) is not None and count > limit:
                return None
        if any(self.clash(a, b) for a, b in combinations(bookings, 2)):
            return None
        return Fraction(total) / Fraction(self.full_marks)

    def has_cycle(self) -> bool:
        """Whether the ordered gaps make some meeting follow itself."""
        order = TopologicalSorter[str]()
        for (later, earlier), pause in self.pauses.items():
            if pause is None:
                order.add(later, earlier)
        try:
            order.prepare()
        except CycleError:
            return True
        return False

    def upper_bound(self, certificate: Json) -> Fraction | None:
        """Each part is bounded as if the others did not exist, which can only raise its best."""
        if self.has_cycle():
            return None
        scale, parts = whole(certificate["scale"], "scale", 1), certificate["parts"]
        listed = Counter(name for part in parts for name in part["meeting_ids"])
        require(listed <= Counter(self.meetings.keys()), "a part repeats or invents a meeting")
        bounds = [check_part(self, part, scale) for part in parts]
        if any(bound < 0 for bound in bounds):
            return None
        require(len(listed) == len(self.meetings), "the parts leave out a meeting")
        # Rounding took at most half a unit from the value of each one present.
        invited = sum(len(meeting.weights) for meeting in self.meetings.values())
        return (sum(bounds) + Fraction(invited, 2)) / scale


# 3. The bound on an agenda's score. Values are whole numbers, in units of 1/scale of the score.
#
# A row says that at most `limit` of its terms hold. Give each row a multiplier y >= 0. For any
# schedule that obeys the rows, adding y * (limit - terms that hold) cannot lower its value. In that
# sum each meeting pays y for each of its own terms, whatever the others do. So no such schedule is
# worth more than the sum of y * limit, plus each meeting's best value after it has paid.


class Term(NamedTuple):
    """The meeting starts from step `first` to `last`, in the room or with the person if named."""

    meeting: str
    first: int
    last: int
    room: str | None = None
    person: str | None = None


# A term of a single step, as (meeting, step, room, person).
Cell = tuple[str, int, str | None, str | None]


class Row(NamedTuple):
    """`sign` times the number of cells that hold is at most `limit`."""

    cells: list[Cell]
    limit: int
    sign: int = 1


class Choice(NamedTuple):
    """From `least` to `most` of these people attend, each with a value."""

    least: int
    most: int
    people: list[tuple[int, Cell]]


class Option(NamedTuple):
    """One start and room of a meeting. `value` is that of its required attendees."""

    value: int
    cells: list[Cell]
    choices: list[Choice]


def options_of(rules: AgendaRules, name: str, scale: int) -> list[Option]:
    """Every way to hold a meeting, if there were no other."""
    meeting, full = rules.meetings[name], rules.full_marks
    groups = [*(members for _, members in meeting.pools), meeting.optional]

    @cache
    def values(step: int, charge: Decimal) -> tuple[int, list[list[tuple[int, Cell]]]]:
        """The required people's total, and each group's free members, to the nearest unit."""
        worths = ((person, meeting.worth(person, step, charge)) for person in meeting.weights)
        value = {p: int((2 * scale * w + full) // (2 * full)) for p, w in worths if w is not None}
        free: list[list[tuple[int, Cell]]]
        free = [[(value[p], (name, step, None, p)) for p in each if p in value] for each in groups]
        return sum(value[person] for person in meeting.required), free

    options = []
    for room, (seats, steps) in meeting.rooms.items():
        spare_seats = seats - len(meeting.required) - meeting.chosen
        counts = [*((count, count) for count, _ in meeting.pools), (0, spare_seats)]
        for step in sorted(steps):
            value, free = values(step, meeting.charge(step, room))
            choices = [Choice(*count, people) for count, people in zip(counts, free, strict=True)]
            if all(least <= min(most, len(people)) for least, most, people in choices):
                cells: list[Cell] = [(name, step, None, None)]
                cells += [] if room is None else [(name, step, room, None)]
                options.append(Option(value, cells, [each for each in choices if each.people]))
    return options


def value_after_paying(option: Option, prices: dict[Cell, int]) -> int:
    """The option's value less its prices, with the best choice of people."""
    total = option.value
    for cell in option.cells:
        total -= prices.get(cell, 0)
    for least, most, people in option.choices:
        gains = sorted([value - prices.get(cell, 0) for value, cell in people], reverse=True)
        total += sum(gains[:least]) + sum([gain for gain in gains[least:most] if gain > 0])
    return total


def read_terms(rules: AgendaRules, listed: Json, names: Collection[str]) -> list[Term]:
    terms = [Term(*term) for term in listed]
    for name, first, last, room, person in terms:
        require(name in names, "a term names a meeting outside its part")
        meeting = rules.meetings[name]
        whole(last, "a term's last step", least=whole(first, "a term's first step"))
        rules.work.spend(KEPT * (last - first + 1))
        require(room is None or person is None, "a term names both a room and a person")
        require(room is None or room in meeting.rooms, "a term names a room of no use")
        may_stay_away = person in meeting.weights and person not in meeting.required
        require(person is None or may_stay_away, "a term names someone who has no choice")
    return terms


def cells_of(terms: list[Term]) -> list[Cell]:
    return [(t.meeting, s, t.room, t.person) for t in terms for s in range(t.first, t.last + 1)]


def read_clique(rules: AgendaRules, listed: Json, names: Collection[str]) -> Row:
    """Terms of which no two hold in one valid schedule."""
    terms = read_terms(rules, listed, names)
    size = sum(
        len(rules.meetings[t.meeting].weights) + len(rules.gaps_of[t.meeting]) for t in terms
    )
    rules.work.spend(len(terms) ** 2 + len(terms) * size // 16 + size)
    bookings = [
        Booking(name, first, last, rules.takes(name, room, () if person is None else [person]))
        for name, first, last, room, person in terms
    ]
    for (a, a_booking), (b, b_booking) in combinations(zip(terms, bookings, strict=True), 2):
        if a.meeting == b.meeting:
            other_rooms = a.room is not None and b.room is not None and a.room != b.room
            exclusive = a.last < b.first or b.last < a.first or other_rooms
        else:
            exclusive = rules.clash(a_booking, b_booking)
        if not exclusive:
            raise RejectedError(f"a clique is false: {list(a)} and {list(b)} can both hold")
    return Row(cells_of(terms), 1)


def read_daily_limit(rules: AgendaRules, cut: Json, names: Collection[str]) -> Row:
    """Every way to bring one person to a meeting on one of their local dates."""
    person_id, day = cut["person_id"], date.fromisoformat(cut["date"])
    person, cells = rules.people[person_id], list[Cell]()
    if person.daily_limit is None:
        raise RejectedError("a cut names a daily limit that the task lacks")
    for name in names:
        meeting = rules.meetings[name]
        losses = person.losses(meeting.length) if person_id in meeting.weights else {}
        rules.work.spend(1 + KEPT * len(losses))
        who = None if person_id in meeting.required else person_id
        cells += [(name, step, None, who) for step, (on, _) in losses.items() if on == day]
    return Row(cells, person.daily_limit)


def size_of(options: list[list[Option]]) -> int:
    choices = (choice for each in options for option in each for choice in option.choices)
    return 4 * sum(map(len, options)) + sum(4 + len(choice.people) for choice in choices)


def narrow(
    options: list[list[Option]], weighted: list[tuple[int, Row]], goal: int, work: Work
) -> list[list[Option]] | None:
    """The options that a schedule worth `goal` could use if it obeys the rows. None if none is."""
    prices: dict[Cell, int] = {}
    for multiplier, row in weighted:
        work.spend(1 + len(row.cells))
        for cell in row.cells:
            prices[cell] = prices.get(cell, 0) + row.sign * multiplier
    if not all(options):
        return None
    work.spend(size_of(options))
    values = [[value_after_paying(option, prices) for option in each] for each in options]
    bests = [max(each) for each in values]
    slack = sum(multiplier * row.limit for multiplier, row in weighted) + sum(bests) - goal
    if slack < 0:
        return None
    # Using an option lowers the bound by as much as it falls short of its meeting's best.
    return [
        [option for option, value in zip(each, worth, strict=True) if best - value <= slack]
        for each, worth, best in zip(options, values, bests, strict=True)
    ]


def next_value(options: list[list[Option]], bound: int) -> int:
    """The least value above `bound` that a schedule could have, which is a sum of these."""
    values = {option.value for each in options for option in each}
    values |= {v for each in options for o in each for c in o.choices for v, _ in c.people}
    divisor = math.gcd(*values) or 1
    return (bound // divisor + 1) * divisor


def check_part(rules: AgendaRules, part: Json, scale: int) -> int:
    """Returns the part's bound, having checked that no schedule of its meetings is worth more."""
    names, bound = dict.fromkeys(part["meeting_ids"]), whole(part["bound"], "a bound", -1)
    everything = [options_of(rules, name, scale) for name in names]
    rules.work.spend(size_of(everything))
    goal = next_value(everything, bound)
    cuts = [
        read_clique(rules, cut["clique"], names)
        if "clique" in cut
        else read_daily_limit(rules, cut, names)
        for cut in part["cuts"]
    ]
    # Each schedule worth `goal` or more uses only the options, and obeys the rows, of an open case.
    cases = [(everything, cuts)]
    for node in part["nodes"]:
        require(cases, "the tree has more nodes than cases")
        options, rows = cases.pop()
        weighted = [
            (whole(multiplier, "a multiplier"), rows[whole(row, "a row", 0, len(rows) - 1)])
            for row, multiplier in node["multipliers"]
        ]
        if (left := narrow(options, weighted, goal, rules.work)) is None:
            continue
        if "split" not in node:
            cases.append((left, rows))
            continue
        # Either none of these terms holds, or at least one does.
        cells = cells_of(read_terms(rules, node["split"], names))
        rules.work.spend(2 * len(rows))
        cases += [(left, [*rows, Row(cells, -1, sign=-1)]), (left, [*rows, Row(cells, 0)])]
    require(not cases, "the tree leaves a case open, so a schedule may score higher")
    return bound


# 4. The entry points. Each raises RejectedError, and no other error, if its claim does not hold.


class Proof(NamedTuple):
    """The score of a certificate's answer, and a bound on all scores. None if none is valid."""

    best_score: Fraction | None
    bound: Fraction | None
    rules: MeetingRules | AgendaRules

    def score(self, answer: Json) -> Fraction | None:
        """The exact score of any answer to the task, or None if it is invalid."""
        with strictly():
            return self.rules.score(answer)

    def baseline(self) -> Fraction | None:
        """The score that earns a gain of 0. An agenda's comes from a search, and is not proved."""
        with strictly():
            return self.rules.valid_windows()[1] if isinstance(self.rules, MeetingRules) else None


def check_certificate(task: Json, certificate: Json, most_steps: int = MAX_STEPS) -> Proof:
    """For a workspace, the proof is about the agenda that its certificate holds.

    Nothing here confirms that this agenda is what the workspace asks for.
    """
    with strictly():
        if len(json.dumps(certificate, separators=(",", ":"))) > MAX_CERTIFICATE_BYTES:
            raise TooLargeError(f"the certificate is over {MAX_CERTIFICATE_BYTES:,} bytes")
        known = (1, 2) if task.get("family") == "workspace" else (1,)
        require(task.get("version", 1) in known, "the task's format is newer than this checker")
        require(whole(certificate["version"], "version") == VERSION, f"version is not {VERSION}")
        require(certificate["task_id"] == task["task_id"], "the certificate is another task's")
        family, work = task.get("family", "meeting"), Work(most_steps)
        rules: MeetingRules | AgendaRules
        if family == "meeting":
            rules = MeetingRules(task, work)
        else:
            require(family in ("agenda", "workspace"), "the task's family has no certificates")
            rules = AgendaRules(task if family == "agenda" else certificate["agenda"], work)
        if certificate["answer"] is None:
            require(family != "workspace", "a workspace's plan always has an answer")
            require(rules.upper_bound(certificate) is None, "an answer may be valid")
            return Proof(None, None, rules)
        if (score := rules.score(certificate["answer"])) is None:
            raise RejectedError("the certificate's answer is not valid")
        bound = rules.upper_bound(certificate)
        holds = bound is not None and bound <= score + rules.tolerance
        require(holds, "another answer may score higher")
        return Proof(score, bound, rules)


def has_optimum(task: Json) -> bool:
    """A workspace has something to certify only if one of its goals is a plan."""
    if task.get("family") != "workspace":
        return True
    kinds = ("plan", "book_best", "clear_day")
    return any(goal.get(kind) is not None for goal in task.get("goals", ()) for kind in kinds)


def check_solution(task: Json, solution: Json, most_steps: int = MAX_STEPS) -> Proof | None:
    """Checks a solution's certificate, and by that its status, scores and best answers.

    Returns None, having checked nothing, if the task has no optimum.
    """
    with strictly():
        require(solution["task_id"] == task["task_id"], "the solution is another task's")
        if not has_optimum(task):
            return None
        require(solution.get("certificate"), "the solution has no certificate")
        proof = check_certificate(task, solution["certificate"], most_steps)
        status = "INFEASIBLE" if proof.bound is None else "OPTIMAL"
        require(solution["status"] == status, f"the status should be {status}")

        if isinstance(rules := proof.rules, MeetingRules):
            answers, (count, mean) = solution["best_proposals"], rules.valid_windows()
            counts = solution["valid_candidates"], solution["total_candidates"]
            require(counts == (count, rules.windows), "a count of candidates is wrong")
            overall = mean * count / max(rules.windows, 1)
            require(is_close(solution["random_baseline_score"], overall), "the baseline is wrong")
        else:
            answers = [solution] if solution["schedule"] else []
        scores = list(map(rules.score, answers))
        valid = [score for score in scores if score is not None]
        require(valid == scores, "an answer that the solution gives is not valid")
        require(valid or proof.bound is None, "the solution gives no answer")
        best, tie = valid[0] if valid else 0, rules.tolerance + FLOAT_ERROR
        require((proof.bound or 0) <= best + tie, "the solution's answer is not the best")
        require(all(score >= best - tie for score in valid), "an answer that it lists is no tie")
        for field in ("best_score", "best_bound"):
            require(is_close(solution[field], best), f"{field} should be {float(best)}")
        return proof


def is_close(stated: Json, value: Fraction | int) -> bool:
    return type(stated) in (int, float) and value - FLOAT_ERROR <= stated <= value + FLOAT_ERROR


def read_lines(path: str) -> list[Json]:
    with open(path, encoding="utf-8-sig") as file:
        return [json.loads(line) for line in file if line.strip()]


def main(arguments: list[str]) -> int:
    """Exits with 0 if every task's solution holds, 1 if any does not, and 2 on bad input."""
    try:
        require(len(arguments) == 2, "usage: python checker.py TASKS SOLUTIONS")
        with strictly():
            tasks = [line.get("task", line) for line in read_lines(arguments[0])]
            solutions = [line.get("solution", line) for line in read_lines(arguments[1])]
            names = [task["task_id"] for task in tasks]
            solved = all(line.keys() & {"status", "error"} for line in solutions)
        require(solved, f"{arguments[1]} has a line that is not a solution; give the tasks first")
        require(0 < len(tasks) == len(solutions), "give one solution for each task, in order")
    except RejectedError as error:
        print(f"checker.py: {error}", file=sys.stderr)
        return 2
    zones = import_module("tzdata").IANA_VERSION if find_spec("tzdata") else "that of this system"
    print(f"The time zone data is {zones}.", file=sys.stderr)
    status = 0
    for name, task, solution in zip(names, tasks, solutions, strict=True):
        try:
            if (proof := check_solution(task, solution)) is None:
                said = "has no optimum, so nothing was checked"
            elif proof.best_score is None:
                said = "infeasible"
            else:
                said = f"optimum {float(proof.best_score):.9f}"
                said += ", for the agenda in its certificate" * (task.get("family") == "workspace")
        except RejectedError as error:
            status, said = 1, f"REJECTED: {error}"
        print(f"{name!a}: {said}")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
