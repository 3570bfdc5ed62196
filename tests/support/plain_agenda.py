"""A third reading of the agenda's manual page: a slow scorer, and an optimiser by brute force.

It takes tasks and schedules as JSON data, counts in exact fractions, and imports nothing of
Slotproof. Keep it as plain as the manual, and never make it share code with the oracle.
"""

from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from functools import cache
from importlib.resources import files
from itertools import combinations, product
from zoneinfo import ZoneInfo

SECOND, MINUTE, DAY = timedelta(seconds=1), timedelta(minutes=1), timedelta(days=1)


def score(task, schedule):
    """The schedule's score, or None if it is invalid."""
    placed = sorted(entry["meeting_id"] for entry in schedule)
    if placed != sorted(meeting["meeting_id"] for meeting in task["meetings"]):
        return None
    held = [Held(task, entry) for entry in schedule]
    if not all(each.is_valid_alone() for each in held):
        return None
    if not all(fit_together(task, *pair) for pair in combinations(held, 2)):
        return None
    if not keeps_daily_limits(task, held):
        return None
    return float(sum(each.earned() for each in held) / total_weight(task))


def optimum(task):
    """The best score of any schedule, or None if none is valid."""
    schedules = [([], 0)]
    for meeting in task["meetings"]:
        ways = [Held(task, entry) for entry in entries(task, meeting)]
        ways = [(way, way.earned()) for way in ways if way.is_valid_alone()]
        schedules = [
            ([*before, way], so_far + earned)
            for before, so_far in schedules
            for way, earned in ways
            if all(fit_together(task, other, way) for other in before)
            and keeps_daily_limits(task, [*before, way])
        ]
    return max((float(earned / total_weight(task)) for _, earned in schedules), default=None)


def entries(task, meeting):
    """Each step of the task, in each of the meeting's rooms, with any who may come or not."""
    optional = [who["person_id"] for who in meeting["attendees"] if who.get("optional")]
    absences = [each for n in range(len(optional) + 1) for each in combinations(optional, n)]
    pools = [combinations(p["person_ids"], p.get("count", 1)) for p in meeting.get("pools", ())]
    choices = [[who for some in choice for who in some] for choice in product(*pools)]
    start = instant(task["start_time"])
    while start <= instant(task["end_time"]):
        for room_id, absent, chosen in product(
            meeting.get("room_ids") or [None], absences, choices
        ):
            yield {
                "meeting_id": meeting["meeting_id"],
                "start_time": start.isoformat(),
                "room_id": room_id,
                "absent_person_ids": list(absent),
                "chosen_person_ids": chosen,
            }
        start += task["step_minutes"] * MINUTE


class Held:
    """One entry of a schedule."""

    def __init__(self, task, entry):
        self.task, self.id, self.room_id = task, entry["meeting_id"], entry.get("room_id")
        self.meeting = find(task["meetings"], "meeting_id", self.id)
        self.start = instant(entry["start_time"])
        self.end = self.start + self.meeting["duration_minutes"] * MINUTE
        self.absent = set(entry.get("absent_person_ids", ()))
        self.chosen = set(entry.get("chosen_person_ids", ()))
        invited = {who["person_id"] for who in self.meeting["attendees"]}
        self.present = (invited - self.absent) | self.chosen

    def is_valid_alone(self):
        task, meeting = self.task, self.meeting
        earliest = [task["start_time"], meeting.get("earliest_start_time")]
        latest = [task["end_time"], meeting.get("latest_end_time")]
        return (
            not (self.start - instant(task["start_time"])) % (task["step_minutes"] * MINUTE)
            and all(self.start >= instant(limit) for limit in earliest if limit)
            and all(self.end <= instant(limit) for limit in latest if limit)
            and self.absent <= {a["person_id"] for a in meeting["attendees"] if a.get("optional")}
            and self.fills_its_pools()
            and self.has_a_right_room()
            and all(self.suits(find(task["people"], "person_id", who)) for who in self.present)
        )

    def fills_its_pools(self):
        pools = [(set(p["person_ids"]), p.get("count", 1)) for p in self.meeting.get("pools", ())]
        filled = all(len(members & self.chosen) == count for members, count in pools)
        return filled and len(self.chosen) == sum(count for _, count in pools)

    def has_a_right_room(self):
        if not self.meeting.get("room_ids"):
            return self.room_id is None
        if self.room_id not in self.meeting["room_ids"]:
            return False
        room = find(self.task["rooms"], "room_id", self.room_id)
        seats_all = room.get("capacity") is None or len(self.present) <= room["capacity"]
        equipped = set(self.meeting.get("room_features", ())) <= set(room.get("features", ()))
        return seats_all and equipped and not self.overlapped(room)

    def suits(self, person):
        if any(busy.get("bump_penalty") is None for busy in self.overlapped(person)):
            return False
        if not person.get("working_hours"):
            return True
        days = [self.day(person) + n * DAY for n in range(-2, (self.end - self.start).days + 3)]
        shifts = [
            local_range(person, day, hours)
            for day in days
            for hours in person["working_hours"]
            if not hours.get("weekdays") or day.isoweekday() in hours["weekdays"]
        ]
        # Time off could only begin at the meeting's start or at the end of a shift.
        moments = [self.start, *(end for _, end in shifts if self.start < end < self.end)]
        return all(any(start <= moment < end for start, end in shifts) for moment in moments)

    def earned(self):
        return sum(map(self.utility, self.chosen)) + sum(
            Fraction(who.get("weight", 1)) * self.utility(who["person_id"])
            for who in self.meeting["attendees"]
            if who["person_id"] in self.present
        )

    def utility(self, person_id):
        person = find(self.task["people"], "person_id", person_id)
        loss = sum(number(busy, "bump_penalty") for busy in self.overlapped(person))
        if any(end == self.start or start == self.end for start, end in busy_ranges(person)):
            loss += number(person, "back_to_back_penalty")
        if person.get("preferred_hours"):
            opens, closes = local_range(person, self.day(person), person["preferred_hours"])
            loss += hours_from(self.start, opens) * number(person, "early_penalty_per_hour")
            loss += hours_from(closes, self.end) * number(person, "late_penalty_per_hour")
        if self.meeting.get("preferred_date"):
            days = abs((self.day(person) - date.fromisoformat(self.meeting["preferred_date"])).days)
            loss += days * number(self.meeting, "day_penalty_per_day")
        if current := self.meeting.get("current"):
            if self.start != instant(current["start_time"]):
                loss += number(self.meeting, "move_penalty")
            if self.room_id != current.get("room_id"):
                loss += number(self.meeting, "room_change_penalty")
        return max(0, 1 - loss)

    def day(self, person):
        return self.start.astimezone(zone(person)).date()

    def overlapped(self, owner):
        pairs = zip(owner.get("busy", ()), busy_ranges(owner), strict=True)
        return [busy for busy, (start, end) in pairs if start < self.end and self.start < end]


def fit_together(task, one, other):
    same_room = one.room_id is not None and one.room_id == other.room_id
    if (
        one.start < other.end
        and other.start < one.end
        and (same_room or one.present & other.present)
    ):
        return False
    for gap in task.get("gaps", ()):
        for first, second in ((one, other), (other, one)):
            if (first.id, second.id) == (gap["first_meeting_id"], gap["second_meeting_id"]):
                pause = gap.get("minutes", 0) * MINUTE
                in_order = second.start - first.end >= pause
                in_reverse = first.start - second.end >= pause and not gap.get("ordered")
                if not (in_order or in_reverse):
                    return False
    return True


def keeps_daily_limits(task, held):
    for person in task["people"]:
        if (limit := person.get("max_meetings_per_day")) is not None:
            days = [each.day(person) for each in held if person["person_id"] in each.present]
            if any(days.count(day) > limit for day in days):
                return False
    return True


def local_range(person, day, hours):
    def on(day, clock):
        hour, minute = map(int, clock.split(":"))
        # The sum moves the wall clock, and takes the offset from before any clock change.
        midnight = datetime(day.year, day.month, day.day, tzinfo=zone(person))
        return (midnight + timedelta(hours=hour, minutes=minute)).astimezone(UTC)

    overnight = hours["end"] <= hours["start"]
    return on(day, hours["start"]), on(day + DAY if overnight else day, hours["end"])


def busy_ranges(owner):
    return [(instant(b["start_time"]), instant(b["end_time"])) for b in owner.get("busy", ())]


def hours_from(start, end):
    return Fraction(max(0, (end - start) // SECOND), 3600)


def total_weight(task):
    weights = [who.get("weight", 1) for m in task["meetings"] for who in m["attendees"]]
    counts = [pool.get("count", 1) for m in task["meetings"] for pool in m.get("pools", ())]
    return sum(map(Fraction, weights + counts))


def number(fields, name):
    return Fraction(fields.get(name) or 0)


def instant(text):
    return datetime.fromisoformat(text).astimezone(UTC)


def zone(person):
    return zone_named(person.get("time_zone", "UTC"))


@cache
def zone_named(name):
    """The system's own data may be older than the package's, and then has other clock changes."""
    with files("tzdata").joinpath("zoneinfo", name).open("rb") as file:
        return ZoneInfo.from_file(file)


def find(items, key, value):
    return next(item for item in items if item[key] == value)
