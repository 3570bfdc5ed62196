"""Draws an agenda task, in the zone of most of its people, over their busy time."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from statistics import mode

from slotproof._families.agenda.answers import AgendaProposal, AgendaSolution, Placement
from slotproof._families.agenda.task import AgendaTask
from slotproof._families.registry import Proposal, Solution
from slotproof._text import counted
from slotproof._zones import zone_named
from slotproof_eval.report.calendars.blocks import Block, busy_blocks


class AgendaCalendar:
    legend = "Darker where more people are busy"

    def __init__(self, task: AgendaTask) -> None:
        self._task = task
        self.zone: tzinfo = zone_named(mode(person.time_zone for person in task.people))
        self.start: datetime = task.start_time
        self._meetings = {meeting.meeting_id: meeting for meeting in task.meetings}
        self._rooms = {room.room_id: room.display_name or room.room_id for room in task.rooms}
        self._names = {who.person_id: who.display_name or who.person_id for who in task.people}

    def request(self) -> str:
        task = self._task
        span = task.start_time, task.end_time
        first, last = (f"{each.astimezone(self.zone):%a %Y-%m-%d %H:%M}" for each in span)
        titles = ", ".join(each.display_name or each.meeting_id for each in task.meetings)
        return (
            f"Find the best schedule for {counted(len(task.meetings), 'meeting')}, from {first} "
            f"to {last} ({self.zone}): {titles}."
        )

    def goals(self, solution: Solution) -> list[str]:
        if solution.status != "INFEASIBLE":
            return []
        rules = [member.message for member in solution.conflict]
        return ["Declare that no schedule is valid, since these rules conflict.", *rules]

    def best(self, solution: Solution) -> Proposal | None:
        assert isinstance(solution, AgendaSolution)
        return AgendaProposal(schedule=solution.schedule)

    def blocks(self, answer: Proposal) -> Iterator[Block]:
        assert isinstance(answer, AgendaProposal)
        for placement in answer.schedule:
            if meeting := self._meetings.get(placement.meeting_id):
                start, length = placement.start_time, timedelta(minutes=meeting.duration_minutes)
                title = meeting.display_name or meeting.meeting_id
                was = meeting.current.start_time if meeting.current else start
                if was != start:
                    yield Block(was, was + length, title, "vacated")
                note = self._note(placement)
                yield Block(
                    start, start + length, title, "booked" if was == start else "moved", note
                )

    def background(self, start: datetime, end: datetime) -> list[Block]:
        people = [[(b.start_time, b.end_time) for b in who.busy] for who in self._task.people]
        return busy_blocks(people, start, end)

    def _note(self, placement: Placement) -> str:
        parts = [self._rooms.get(room, room)] if (room := placement.room_id) else []
        for word, ids in (
            ("with", placement.chosen_person_ids),
            ("without", placement.absent_person_ids),
        ):
            if ids:
                parts.append(f"{word} {', '.join(self._names.get(id_, id_) for id_ in ids)}")
        return ", ".join(parts)
