"""Draws a meeting task, in UTC, over the busy time of its attendees."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo

from slotproof._families.meeting.answers import MeetingProposal, MeetingSolution
from slotproof._families.meeting.slots import DAY_ZERO, SLOT_MINUTES, clock, parse_start
from slotproof._families.meeting.task import MeetingTask
from slotproof._families.registry import Proposal, Solution
from slotproof._text import counted
from slotproof_eval.report.calendars.blocks import Block, busy_blocks

_SLOT = timedelta(minutes=SLOT_MINUTES)


class MeetingCalendar:
    zone: tzinfo = UTC
    start = datetime.combine(DAY_ZERO, time(), UTC)
    legend = "Darker where more attendees are busy"

    def __init__(self, task: MeetingTask) -> None:
        self._task = task

    def request(self) -> str:
        task = self._task
        names = ", ".join(
            who.display_name + ("" if who.required else " (optional)") for who in task.attendees
        )
        hours = f"{clock(60 * task.search_start_hour)} and {clock(60 * task.search_end_hour)} UTC"
        return (
            f"Find the best {SLOT_MINUTES * task.meeting_duration_slots} minutes and a room for "
            f"{names}, between {hours}, within {counted(task.num_days, 'day')}."
        )

    def goals(self, solution: Solution) -> list[str]:
        assert isinstance(solution, MeetingSolution)
        ties = solution.best_proposal_count
        return [f"{ties:,} windows tie for the best. The first is drawn."] if ties > 1 else []

    def best(self, solution: Solution) -> Proposal | None:
        assert isinstance(solution, MeetingSolution)
        return next(iter(solution.best_proposals), None)

    def blocks(self, answer: Proposal) -> Iterator[Block]:
        assert isinstance(answer, MeetingProposal)
        # A day that the task lacks may lie outside any calendar.
        if 0 <= answer.day_index < self._task.num_days:
            start = self.start + timedelta(
                answer.day_index, 60 * parse_start(answer.start_time_utc)
            )
            rooms = {room.room_id: room.display_name for room in self._task.rooms}
            end = start + timedelta(minutes=answer.duration_minutes)
            yield Block(
                start, end, "The meeting", "booked", rooms.get(answer.room_id, answer.room_id)
            )

    def background(self, start: datetime, end: datetime) -> list[Block]:
        people = [
            [(self.start + a * _SLOT, self.start + b * _SLOT) for a, b in who.busy_blocks]
            for who in self._task.attendees
        ]
        return busy_blocks(people, start, end)
