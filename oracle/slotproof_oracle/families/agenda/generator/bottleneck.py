"""Plants a crunch: a few meetings with one host, in a time window that just holds them.

Moved by an hour, the window does not. Where infeasible tasks are mixed in, every task has a crunch,
and feasibility is drawn apart from rejection sampling, so the two kinds differ in nothing else.
Both windows are equally long and lie in the host's working hours, or else the slack would give the
answer away.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache

from slotproof._families.agenda.task import AgendaMeeting
from slotproof_common.local_hours import at_work
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.draft import DraftSchedule, Slot, SlotFinder
from slotproof_oracle.families.agenda.generator.meetings import draw_meeting
from slotproof_oracle.families.agenda.generator.presets import AgendaConfig
from slotproof_oracle.families.agenda.generator.team import DrawnTeam
from slotproof_oracle.families.agenda.generator.week import CELL, instant_at

_Window = tuple[datetime, datetime]

_HOUR = timedelta(hours=1)
_TRIES = 40


def plant_crunch(
    config: AgendaConfig,
    team: DrawnTeam,
    finder: SlotFinder,
    draft: DraftSchedule,
    max_size: int,
    rng: KeyedRng,
) -> list[AgendaMeeting]:
    """Books the meetings into an empty draft, and returns them in the window that fails."""
    size = min(max_size, rng.integer("crunch size", config.crunch_size_range))
    week = finder.week
    for draw in range(_TRIES):
        own = rng.fork("crunch", draw)
        squad, day = own.choice("squad", team.squads), own.choice("day", week.days)
        host = own.choice("host", squad.members)
        meetings: list[AgendaMeeting] = []
        for n in range(size):
            used = [meeting.meeting_id for meeting in meetings]
            meeting = draw_meeting(
                config, week, team, squad, used, own.fork(n), rush_day=day, host=host
            )
            meetings.append(
                meeting.model_copy(update={"latest_end_time": None, "preferred_date": day})
            )
        opens = instant_at(day, 60 * own.integer("opens", (8, 15)), host.time_zone)
        if (found := _windows(finder, meetings, opens, rng.chance("move", 0.5))) is None:
            continue
        enough, moved, order = found
        impossible = [_within(meeting, moved) for meeting in meetings]
        alike = all(at_work(host, window) == [window] for window in (enough, moved))
        if alike and (size == 1 or _looks_possible(finder, impossible, moved)):
            for n in order:
                draft.add(next(draft.bookings_without_guests(_within(meetings[n], enough))))
            return impossible
    return []


def _windows(
    finder: SlotFinder, meetings: Sequence[AgendaMeeting], opens: datetime, earlier: bool
) -> tuple[_Window, _Window, tuple[int, ...]] | None:
    """A window that is enough, the same an hour earlier or later that is not, and an order."""
    week, empty = finder.week, DraftSchedule(finder)
    slots = [[each.slot for each in empty.bookings_without_guests(m)] for m in meetings]

    def order_within(start: datetime, end: datetime) -> tuple[int, ...] | None:
        found = _min_makespan(slots, week.cell(start))
        return found[1] if found and found[0] <= week.cell(end) else None

    if (found := _min_makespan(slots, week.cell(opens))) is None:
        return None
    finish, order = found
    closes = opens - (opens - (week.start + finish * CELL)) // _HOUR * _HOUR
    while later := order_within(opens + _HOUR, closes):
        opens, order = opens + _HOUR, later
    shift = -_HOUR if earlier else _HOUR
    moved = opens + shift, closes + shift
    return None if order_within(*moved) else ((opens, closes), moved, order)


def _looks_possible(finder: SlotFinder, meetings: Sequence[AgendaMeeting], window: _Window) -> bool:
    """Whether neither adding up the lengths nor trying each meeting alone shows the conflict."""
    total = timedelta(minutes=sum(meeting.duration_minutes for meeting in meetings))
    alone = (any(DraftSchedule(finder).bookings_without_guests(each)) for each in meetings)
    return total + _HOUR <= window[1] - window[0] and all(alone)


def _within(meeting: AgendaMeeting, window: _Window) -> AgendaMeeting:
    bounds = {"earliest_start_time": window[0], "latest_end_time": window[1]}
    return meeting.model_copy(update=bounds)


def _min_makespan(
    slots: Sequence[Sequence[Slot]], first_cell: int
) -> tuple[int, tuple[int, ...]] | None:
    """The first cell by which all can be over, and an order that achieves it.

    They share their host, so they follow each other, and none gains by starting later than it can.
    """

    @cache
    def after(cell: int, left: frozenset[int]) -> tuple[int, tuple[int, ...]] | None:
        if not left:
            return cell, ()
        ways = []
        for n in left:
            end = next((slot.end for slot in slots[n] if slot.start >= cell), None)
            if end is not None and (rest := after(end, left - {n})):
                ways.append((rest[0], (n, *rest[1])))
        return min(ways, default=None)

    return after(first_cell, frozenset(range(len(slots))))
