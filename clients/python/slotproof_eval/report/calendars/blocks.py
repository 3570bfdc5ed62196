"""Defines what a family draws, and lays it out by week in local time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Protocol

from slotproof._families.registry import Proposal, Solution

MAX_WEEKS = 6

# "vacated" is where a meeting was before it moved.
State = Literal["booked", "moved", "edited", "cancelled", "vacated", "busy"]
Range = tuple[datetime, datetime]
_DAY = timedelta(days=1)
_WEEK = timedelta(days=7)
_MINUTES_IN_DAY = 24 * 60


class Block(NamedTuple):
    start: datetime
    end: datetime
    title: str
    state: State
    # Its room and its people.
    note: str = ""
    all_day: bool = False
    # For busy time, the share of the people who are busy.
    share: float = 1.0


class Calendar(Protocol):
    """One task, as a family draws it."""

    zone: tzinfo
    # An instant in the week to show if no answer has a block.
    start: datetime
    # What the grey blocks are.
    legend: str

    def request(self) -> str: ...

    def goals(self, solution: Solution) -> Sequence[str]:
        """What a best answer does, as far as its blocks do not show it."""

    def best(self, solution: Solution) -> Proposal | None:
        """A best answer, if the solution holds one."""

    def blocks(self, answer: Proposal) -> Iterable[Block]: ...

    def background(self, start: datetime, end: datetime) -> Iterable[Block]: ...


def busy_blocks(people: Sequence[Iterable[Range]], start: datetime, end: datetime) -> list[Block]:
    """Shades each stretch by how many are busy, since many calendars cannot be drawn at once."""
    steps: Counter[datetime] = Counter()
    for ranges in people:
        covered = start
        for begins, ends in sorted(ranges):
            if (begins := max(begins, covered)) < (ends := min(ends, end)):
                steps[begins] += 1
                steps[ends] -= 1
                covered = ends
    blocks, busy = [], 0
    for begins, ends in pairwise(sorted(at for at, step in steps.items() if step)):
        if busy := busy + steps[begins]:
            note = f"{busy:,} of {len(people):,} busy"
            blocks.append(Block(begins, ends, "", "busy", note, share=busy / len(people)))
    return blocks


def weeks(calendar: Calendar, agent: Sequence[Block], best: Sequence[Block]) -> dict[str, Any]:
    """The weeks that an answer touches. If they are too many, those that differ most are kept."""
    zone = calendar.zone
    differences = Counter(_monday(each.start, zone) for each in _places(agent) ^ _places(best))
    touched = {_monday(each.start, zone) for each in (*agent, *best)}
    ranked = sorted(touched, key=lambda monday: (-differences[monday], monday))
    chosen = ranked[:MAX_WEEKS] or [_monday(calendar.start, zone)]
    drawn = []
    for monday in sorted(chosen):
        start = datetime.combine(monday, time(), zone)
        layers = {"busy": calendar.background(start, start + _WEEK), "agent": agent, "best": best}
        pieces = {
            name: [piece for block in blocks for piece in _pieces(block, monday, zone)]
            for name, blocks in layers.items()
        }
        drawn.append({"monday": monday.isoformat(), **pieces})
    return {
        "zone": str(zone),
        "legend": calendar.legend,
        "weeks": drawn,
        "first": sorted(chosen).index(chosen[0]),
        "left_out": len(ranked[MAX_WEEKS:]),
    }


def _places(blocks: Iterable[Block]) -> set[Block]:
    return {block._replace(note="") for block in blocks}


def _monday(instant: datetime, zone: tzinfo) -> date:
    day = instant.astimezone(zone).date()
    return day - timedelta(days=day.weekday())


def _pieces(block: Block, monday: date, zone: tzinfo) -> Iterator[dict[str, Any]]:
    """The block's part on each day of the week, in minutes on the wall clock."""
    start, end = (each.astimezone(zone).replace(tzinfo=None) for each in block[:2])
    for day in range(7):
        midnight = datetime.combine(monday + day * _DAY, time())
        first, last = ((each - midnight) // timedelta(minutes=1) for each in (start, end))
        if first < _MINUTES_IN_DAY and (last > 0 or first >= 0):
            minutes = {"start": max(first, 0), "end": min(max(first, last), _MINUTES_IN_DAY)}
            yield block._asdict() | {"day": day, "share": round(block.share, 2), **minutes}
