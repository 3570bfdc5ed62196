"""Draws what a change log does to a workspace's events, over the user's own calendar."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Any

from slotproof._families.registry import Proposal, Solution
from slotproof._families.workspace.answers import WorkspaceProposal, WorkspaceSolution
from slotproof._families.workspace.events import Event, midnight, nominal_range, series_id_of
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._text import capitalised
from slotproof._zones import zone_named
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Occurrence, Workspace
from slotproof_eval.report.calendars.blocks import Block, State

# A series may have no end, so it is drawn for this long.
_SERIES_SPAN = timedelta(weeks=26)


class WorkspaceCalendar:
    legend = "The user's calendar before the episode"

    def __init__(self, task: WorkspaceTask) -> None:
        self._task, self._before = task, Workspace(BaseWorld(task.world))
        user = self._before.base.people[task.world.user]
        self.zone: tzinfo = zone_named(user.time_zone or task.world.time_zone)
        self.start: datetime = task.world.now

    def request(self) -> str:
        task = self._task
        user = self._before.base.people[task.world.user]
        parts = [f"From {user.name}, on {self.start.astimezone(self.zone):%a %Y-%m-%d at %H:%M}:"]
        parts.append(task.request or "A sandbox has no request.")
        if follow_up := task.script.follow_up:
            parts += ["Later, while the agent works:", follow_up.message]
        return "\n\n".join(parts)

    def goals(self, solution: Solution) -> Sequence[str]:
        assert isinstance(solution, WorkspaceSolution)
        return [capitalised(goal) for goal in solution.goals]

    def best(self, solution: Solution) -> Proposal | None:
        """Only the oracle's witness says what the goals come to."""
        return None

    def blocks(self, answer: Proposal) -> Iterator[Block]:
        assert isinstance(answer, WorkspaceProposal)
        written = {c.event.event_id for c in answer.changes if c.event and c.actor == "agent"}
        after = Workspace(self._before.base, answer.changes)
        was, now = (self._occurrences(each, written, after) for each in (self._before, after))
        for event_id in sorted(was | now):
            old, new = was.get(event_id), now.get(event_id)
            if old and new and old[:2] != new[:2]:
                yield from (self._block(old, "vacated"), self._block(new, "moved"))
            elif old and new:
                if _content(old.source) != _content(new.source):
                    yield self._block(new, "edited")
            elif one := new or old:
                yield self._block(one, "booked" if new else "cancelled")

    def background(self, start: datetime, end: datetime) -> Iterator[Block]:
        for each in self._before.occurrences(self._task.world.user, start, end):
            yield self._block(each, "busy")

    def _occurrences(
        self, state: Workspace, event_ids: set[str], after: Workspace
    ) -> dict[str, Occurrence]:
        found = []
        for event in filter(None, map(state.event, sorted(event_ids))):
            series = state.stored(series_id_of(event) or "")
            if series and series.status == "cancelled":
                continue
            if event.recurrence:
                # Both states must use one window, or its edges would look like changes.
                first = self._before.stored(event.event_id) or after.stored(event.event_id) or event
                start = max(self.start, nominal_range(first)[0] - timedelta(days=1))
                found += state.instances(event, start, start + _SERIES_SPAN)
            else:
                found += state.instances(event)
        return {each.event_id: each for each in found}

    def _block(self, occurrence: Occurrence, state: State) -> Block:
        event, base = occurrence.event(), self._before.base
        start, end = occurrence[:2]
        if event.start_date and event.end_date:
            start, end = midnight(event.start_date, self.zone), midnight(event.end_date, self.zone)
        names = []
        for guest in event.guests:
            holder = base.people.get(guest.email) or base.rooms.get(guest.email)
            answer = " (declined)" if guest.response == "declined" else ""
            names.append((holder.name if holder else guest.email) + answer)
        title, note = event.summary or "(No title)", ", ".join(sorted(names))
        return Block(start, end, title, state, note, all_day=bool(event.start_date))


def _content(event: Event) -> dict[str, Any]:
    """What an occurrence keeps when only its series' rule changes."""
    times = {"start_time", "end_time", "start_date", "end_date", "recurrence"}
    fields = event.model_dump(exclude={"event_id", "sequence", *times})
    return {name: value for name, value in fields.items() if value != ""}
