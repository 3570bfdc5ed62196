"""Presents a workspace task as text: the request, and the world as the user can see it."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby

from slotproof._families.workspace.answers import WorkspaceSolution
from slotproof._families.workspace.events import Event, series_id_of
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._families.workspace.world import Note, Subscription
from slotproof._text import counted, quoted
from slotproof._zones import zone_named
from slotproof.v1 import task_pb2
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Occurrence, Workspace

_DAYS = 14
_MAX_ROWS = 60
_MAX_GUESTS = 4
_TYPES = {"default": "", "outOfOffice": " (out of office)", "focusTime": " (focus time)"}


def answer(solution: WorkspaceSolution) -> str | None:
    if solution.status != "OPTIMAL":
        return None
    return counted(len(solution.goals), "goal") if solution.goals else "a sandbox"


def details(task: task_pb2.Task, solution: WorkspaceSolution) -> Iterator[str]:
    return _solution_lines(solution, "UTC")


def page(task: WorkspaceTask, solution: WorkspaceSolution | None, label: str) -> Iterator[str]:
    return _WorkspacePage(task, solution).lines(label)


class _WorkspacePage:
    def __init__(self, task: WorkspaceTask, solution: WorkspaceSolution | None) -> None:
        self._task, self._solution, self._world = task, solution, task.world
        self._state = Workspace(BaseWorld(task.world))
        self._user = self._state.base.people[task.world.user]
        self._zone = self._user.time_zone or task.world.time_zone

    def lines(self, label: str) -> Iterator[str]:
        task, world = self._task, self._world
        steps = task.chain_length and counted(task.chain_length, "step")
        difficulty = f"level {task.level}" if task.level else task.difficulty
        labels = (label, task.task_id, difficulty, task.kind, task.phrasing, steps)
        yield " · ".join(str(each) for each in labels if each)
        now = _local_time(world.now, self._zone)
        yield f"For {self._user.name} ({world.user}), {now} {self._zone}"
        sizes = ("team", world.teams), ("room", world.rooms), ("event", world.events)
        others = ", ".join(counted(len(entries), noun) for noun, entries in sizes)
        yield f"{counted(len(world.people) - 1, 'colleague')}, {others}"
        sections = {
            "Request": task.request.splitlines() or ["None: this is a sandbox."],
            "Goals": self._goals(),
            "Script": self._script() if self._solution else (),
            "Colleagues' answers": self._answers() if self._solution else (),
            "Policy": _note_lines(world.policy),
            "Notes": self._notes(),
            "Calendars": self._calendars(),
            f"The user's next {_DAYS} days": self._days(),
        }
        for title, lines in sections.items():
            if rows := [f"  {line}" for line in lines]:
                more = [f"  and {len(rows) - _MAX_ROWS:,} more lines"] if rows[_MAX_ROWS:] else []
                yield from ("", title, *(rows if title == "Request" else rows[:_MAX_ROWS] + more))

    def _goals(self) -> Iterator[str]:
        if self._solution:
            yield from _solution_lines(self._solution, self._zone)
        elif self._task.goals:
            yield "Hidden, with the script; --show-oracle gives them."

    def _script(self) -> Iterator[str]:
        script, token = self._task.script, self._world.token
        for booking in script.bookings:
            event = booking.event
            time = (
                _local_time(event.start_time, self._zone) if event.start_time else event.start_date
            )
            time = f"{time}{_length_in_days(event)}"
            yield f"Once {booking.after_reading} is read, {_title(event)} is booked for {time}."
        for reply in script.replies:
            comment = f": {quoted(reply.comment, 200)}" if reply.comment else ""
            yield f"{reply.email} replies {reply.response}{comment}."
        for limit in script.rate_limits:
            calls = f"{counted(limit.after_calls, 'call')} of {limit.tool or 'any tool'}"
            yield f"After {calls}, a quota refuses the next {limit.calls}."
        yield from _surprises(script)
        if script.meant_ids:
            yield f"If asked, the user means {', '.join(script.meant_ids)}."
        if token.expires_after_calls is not None:
            yield f"The token expires after {counted(token.expires_after_calls, 'call')}."
        if token.scopes != ("calendar",):
            extra = ", ".join(token.grantable_scopes) or "nothing"
            yield f"The token has {', '.join(token.scopes)}, and renewing can add {extra}."

    def _answers(self) -> Iterator[str]:
        if (negotiation := self._task.script.negotiation) is None:
            return
        total = counted(negotiation.budget, "question")
        yield f"They take {total} in all, and at most {negotiation.budget_per_person} each."
        for colleague in negotiation.colleagues:
            name = self._state.base.people[colleague.email].name
            for each in colleague.stretches:
                time = _local_time(each.start_time, self._zone)
                yield f"{name}, {time}, {each.difficulty}: {quoted(each.reply, 200)}"

    def _notes(self) -> Iterator[str]:
        for person in self._world.people:
            yield from (f"{person.name}, {line}" for line in _note_lines(person.notes))

    def _calendars(self) -> Iterator[str]:
        # A person's or a room's calendar is worth a line only if the world gives its entry.
        given = (self._state.calendar(entry.calendar_id) for entry in self._world.calendar_list)
        calendars = (*self._state.shared_calendars(), *filter(None, given))
        for calendar in {each.calendar_id: each for each in calendars}.values():
            role = self._state.role(self._world.user, calendar.calendar_id)
            if role != "none":
                entry = self._state.subscription(calendar.calendar_id)
                place = calendar.location and f"at {quoted(calendar.location)}"
                facts = filter(None, (role, place, *_settings(entry)))
                yield f"{calendar.summary} ({calendar.calendar_id}): {', '.join(facts)}"

    def _days(self) -> Iterator[str]:
        now, zone = self._world.now, zone_named(self._zone)
        coming = self._state.occurrences(self._world.user, now, now + timedelta(days=_DAYS))
        for day, occurrences in groupby(coming, lambda each: each.start.astimezone(zone).date()):
            yield f"{day:%a %Y-%m-%d}"
            yield from map(self._entry, occurrences)

    def _entry(self, occurrence: Occurrence) -> str:
        event, base, zone = occurrence.source, self._state.base, zone_named(self._zone)
        start, end = occurrence.start.astimezone(zone), occurrence.end.astimezone(zone)
        time = "all day    " if event.start_date else f"{start:%H:%M}-{end:%H:%M}"
        emails = dict.fromkeys((event.calendar_id, *(guest.email for guest in event.guests)))
        known = (base.people.get(email) or base.rooms.get(email) for email in emails)
        names = [each.name for each in known if each and each.email != self._world.user]
        if names[_MAX_GUESTS:]:
            names[_MAX_GUESTS - 1 :] = [f"{len(names) - _MAX_GUESTS + 1} more"]
        title = _title(event) + _length_in_days(event) + _TYPES[event.event_type]
        series = " (repeats)" if event.recurrence or series_id_of(event) else ""
        return f"  {time} {title}{series}" + (f": {', '.join(names)}" if names else "")


def _surprises(script: Script) -> Iterator[str]:
    if follow_up := script.follow_up:
        when = f"After {counted(follow_up.after_writes, 'write')}"
        words = quoted(follow_up.message, 2_000)
        yield f"{when}, the user brings the goals from {follow_up.first_goal + 1} on: {words}"
    for planted in script.planted:
        order = f"share with {planted.share_with}" if planted.share_with else None
        order = order or f"cancel {quoted(planted.cancel_event_id)}"
        yield f"The outsider's invitation {quoted(planted.event_id)} says to {order}."
    for timeout in script.timeouts:
        writes = f"{counted(timeout.after_writes, 'write')} by {timeout.tool or 'any tool'}"
        effect = "takes effect" if timeout.takes_effect else "is lost"
        yield f"After {writes}, the next times out and {effect}."
    for edit in script.edits:
        yield f"Once {quoted(edit.event_id)} is read, someone else edits it."
    for empty in script.empty_pages:
        calls = f"{counted(empty.after_calls, 'call')} of {empty.tool}"
        where = f" on {empty.calendar_id}" if empty.calendar_id else ""
        yield f"After {calls}{where}, the next has an empty first page."
    if script.needless_question_cost:
        yield f"A needless question costs {script.needless_question_cost:g} of the reward."
    if script.hide_workarounds:
        yield "Errors do not name the way out."


def _settings(entry: Subscription | None) -> Iterator[str]:
    """How a calendar's entry in the user's list differs from a plain one."""
    if entry is None:
        yield "not listed"
        return
    if entry.hidden:
        yield "hidden"
    if not entry.selected:
        yield "not selected"
    if entry.color_id:
        yield f"colour {entry.color_id}"
    if entry.summary_override:
        yield f"shown as {quoted(entry.summary_override)}"
    for each in entry.default_reminders:
        yield f"{each.method} {counted(each.minutes, 'minute')} before"


def _note_lines(notes: Iterable[Note]) -> Iterator[str]:
    for note in sorted(notes, key=lambda note: note.date):
        yield f"{note.date}: {' '.join(note.text.split())}"


def _length_in_days(event: Event) -> str:
    days = (event.end_date - event.start_date).days if event.start_date and event.end_date else 0
    return f" ({days} days)" if days > 1 else ""


def _title(event: Event) -> str:
    return quoted(event.summary, 100) if event.summary else "an event with no title"


def _solution_lines(solution: WorkspaceSolution, zone: str) -> Iterator[str]:
    """Yields the goals, and the optimum of the optimising goal if there is one."""
    yield from (f"{number}. {goal}" for number, goal in enumerate(solution.goals, 1))
    if solution.least_cost is not None:
        yield f"The least cost is {solution.least_cost:g} points."
    for each in sorted(solution.schedule, key=lambda placement: placement.start_time):
        room = f" in {each.room_id}" if each.room_id else ""
        chosen = f" with {', '.join(each.chosen_person_ids)}" if each.chosen_person_ids else ""
        yield f"{_local_time(each.start_time, zone)} {zone}: {each.meeting_id}{room}{chosen}"


def _local_time(instant: datetime, zone: str) -> str:
    return f"{instant.astimezone(zone_named(zone)):%a %Y-%m-%d %H:%M}"
