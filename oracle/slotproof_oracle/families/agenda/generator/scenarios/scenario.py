"""Defines a scenario: a planning problem as plain data, with no names or words.

People, rooms, pools and meetings are known by their places in the scenario's lists. Person 0 is the
user. An hour is counted from midnight on the scenario's Monday in the user's zone, so that
`divmod(hour, 24)` is a weekday, from 0 for Monday, and a time on the user's clock.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, NamedTuple, TypeAlias

from slotproof._zones import zone_named
from slotproof_oracle.families.agenda.generator.scenarios.facts import Fact, Span, Statement

USER = 0
FEATURES = ("screen", "video", "whiteboard")

Kind: TypeAlias = Literal[
    "plan_week", "interview_day", "absence", "room_closed", "make_room", "weekly_slot"
]
BlockKind: TypeAlias = Literal["focus", "lunch", "tentative", "out_of_office", "busy"]
# A coordinator is a user who attends nothing. A candidate is from outside, and has no blocks.
Role: TypeAlias = Literal["colleague", "coordinator", "candidate"]


class Block(NamedTuple):
    """An entry in a calendar, or a series if it has several weekdays or weeks.

    It lies within its owner's working hours, and overlaps no other block or existing meeting of
    theirs. A block that is out of office takes the whole of those hours.
    """

    kind: BlockKind
    weekdays: tuple[int, ...]
    # These are on the owner's own clock.
    hours: Span
    # These are consecutive, from 0 for the scenario's first week.
    weeks: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Person:
    zone: str
    # They work these hours of their own clock, from Monday to Friday.
    hours: Span
    blocks: tuple[Block, ...] = ()
    role: Role = "colleague"


@dataclass(frozen=True)
class Room:
    floor: int
    seats: int
    features: tuple[str, ...] = ()
    # These are bookings by others, which cannot move. None overlaps an existing meeting's.
    busy: tuple[Span, ...] = ()


class Place(NamedTuple):
    """When and where a meeting is held, and who is chosen from its pool."""

    start: int
    room: int | None = None
    chosen: int | None = None


@dataclass(frozen=True)
class Meeting:
    """In a scenario with rooms it takes any one that seats its people, and otherwise none."""

    # All of them must come. The first is the host, or the candidate, whose hiring manager may be
    # the second.
    people: tuple[int, ...]
    hours: int
    # A group is up to four meetings of one project or one candidate, which share their first
    # person. Steps count from 0 in the natural order, such as kick-off, review and sign-off, but
    # only a fact makes that order a rule.
    group: int
    step: int
    # One further person is chosen from this pool.
    pool: int | None = None
    # An existing meeting stands here now, where it costs nothing and breaks no fact. It may move.
    current: Place | None = None


class Prices(NamedTuple):
    """Whole points that each person at a meeting pays. The plan with the least total is best."""

    # These are for each hour of such a block. No other block can be overlapped.
    focus: int
    lunch: int
    tentative: int
    # These are paid once, if an existing meeting gets another start or another room.
    move: int = 0
    room_change: int = 0
    # This is for each later week in which the person cannot attend a weekly meeting.
    missed: int = 0


@dataclass(frozen=True)
class Scenario:
    """What each kind holds:

    - plan_week: new meetings, grouped by project. The user attends all of them or is a coordinator.
    - interview_day: a group of new rounds for each candidate. Those of step n draw on pool n.
    - absence: existing meetings, some of them the user's on the `days_away`.
    - room_closed: existing meetings in rooms, some of them on the `closed_floor`.
    - make_room: meeting 0 is new and large, and all the others exist.
    - weekly_slot: new series of one hour, which keep the user's clock for `weeks` weeks. Only here
      do people have different zones, and the clocks of some change in those weeks.

    A person has at most one fact of each type, and so does a meeting.
    """

    kind: Kind
    level: int
    monday: date
    # Meetings lie on these consecutive weekdays, and start on the hour.
    days: tuple[int, ...]
    people: tuple[Person, ...]
    meetings: tuple[Meeting, ...]
    prices: Prices
    rooms: tuple[Room, ...] = ()
    # Each lists those who are trained for one step of an interview. A person may be in several.
    pools: tuple[tuple[int, ...], ...] = ()
    statements: tuple[Statement, ...] = ()
    weeks: int = 1
    # The request itself tells of these two, and no calendar shows them. The floor is shut all week.
    days_away: tuple[int, ...] = ()
    closed_floor: int | None = None
    # This is the proved optimum in points, once the scenario has met the criteria.
    least_cost: int | None = None
    # This is the present, in the week before `monday`, if it was set and is not to be drawn.
    now: datetime | None = None

    @property
    def zone(self) -> str:
        return self.people[USER].zone

    @property
    def span(self) -> Span:
        """The hours in which meetings lie, from one midnight to another."""
        return Span(24 * self.days[0], 24 * (self.days[-1] + 1))

    @property
    def facts(self) -> list[Fact]:
        return [statement.fact for statement in self.statements]

    def instant(self, hour: int, zone: str | None = None) -> datetime:
        """When the user's clock, or that of another zone, shows this hour."""
        midnight = datetime.combine(self.monday, time(), zone_named(zone or self.zone))
        return (midnight + timedelta(hours=hour)).astimezone(UTC)
