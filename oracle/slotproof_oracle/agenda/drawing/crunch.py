"""A few meetings with one host, whose shared deadline is either just enough or an hour too soon.

Where infeasible tasks are mixed in, every task has such a crunch. A coin that no attempt sees then
picks the deadline, so the two kinds of task differ in nothing else.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache

from slotproof._models.agenda import AgendaMeeting
from slotproof_oracle.agenda.drawing.board import Board
from slotproof_oracle.agenda.drawing.dice import Dice
from slotproof_oracle.agenda.drawing.meetings import draw_meeting
from slotproof_oracle.agenda.drawing.slots import Calendars, Need
from slotproof_oracle.agenda.drawing.team import Team
from slotproof_oracle.agenda.drawing.week import CELL, instant_at
from slotproof_oracle.agenda.presets import Recipe

_HOUR = timedelta(hours=1)
_TRIES = 10


def book_crunch(
    recipe: Recipe, team: Team, calendars: Calendars, board: Board, most: int, dice: Dice
) -> list[AgendaMeeting]:
    """Book the meetings on an empty board, and return them with the deadline that is too soon."""
    size = min(most, dice.whole("crunch size", recipe.crunch_size_range))
    week = calendars.week
    for draw in range(_TRIES):
        own = dice.about("crunch", draw)
        squad, day = own.pick("squad", team.squads), own.pick("day", week.days)
        host = own.pick("host", squad.members)
        opens = instant_at(day, 60 * own.whole("opens", (8, 15)), host.time_zone)
        meetings: list[AgendaMeeting] = []
        for n in range(size):
            used = [meeting.meeting_id for meeting in meetings]
            meeting = draw_meeting(
                recipe, week, team, squad, used, own.about(n), rush_day=day, host=host
            )
            bounds = {"earliest_start_time": opens, "latest_end_time": None}
            meetings.append(meeting.model_copy(update={**bounds, "preferred_date": day}))
        if (found := _soonest(board, [calendars.need(meeting) for meeting in meetings])) is None:
            continue
        finish, order = found
        deadline = opens - (opens - (week.start + finish * CELL)) // _HOUR * _HOUR
        too_soon = [_due(meeting, deadline - _HOUR) for meeting in meetings]
        # It must take the meetings together to see the conflict.
        if size == 1 or all(any(board.bare_bookings(calendars.need(m))) for m in too_soon):
            for n in order:
                board.add(next(board.bare_bookings(calendars.need(_due(meetings[n], deadline)))))
            return too_soon
    return []


def _due(meeting: AgendaMeeting, deadline: datetime) -> AgendaMeeting:
    return meeting.model_copy(update={"latest_end_time": deadline})


def _soonest(board: Board, needs: Sequence[Need]) -> tuple[int, tuple[int, ...]] | None:
    """The first cell by which all can be over, and an order that achieves it.

    They share their host, so they follow each other, and none gains by starting later than it can.
    """
    slots = [[booking.slot for booking in board.bare_bookings(need)] for need in needs]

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

    return after(0, frozenset(range(len(needs))))
