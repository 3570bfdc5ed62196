"""Compares a plan's agenda with the second reading of the plan, and raises where they differ."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NoReturn

from slotproof._families.agenda.task import AgendaMeeting
from slotproof._families.workspace.events import Event
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._text import quoted
from slotproof_oracle.core.errors import miscompiled
from slotproof_oracle.families.agenda.scorer import calendars
from slotproof_oracle.families.workspace.end_state.clocks import Span
from slotproof_oracle.families.workspace.end_state.meetings import Meeting
from slotproof_oracle.families.workspace.end_state.rules import PlanRules
from slotproof_oracle.families.workspace.scorer.failures import Failure
from slotproof_oracle.families.workspace.scorer.plan_agenda import PlanAgenda

# Scores are rounded to 12 digits.
_TOLERANCE = 1e-11
# Beyond this many looks at a step of someone's time, only a sample of the starts is compared.
MAX_STEPS_COMPARED = 500_000
_COSTS = {"preferred_date", "day_penalty_per_day", "move_penalty", "room_change_penalty"}


class CrossCheck:
    def __init__(self, task: WorkspaceTask, compiled: PlanAgenda) -> None:
        self._task_id, self._compiled, self._agenda = task.task_id, compiled, compiled.agenda
        self._directory = compiled.world.base.people
        goal = task.goals[compiled.number]
        self._rules = PlanRules(goal, compiled.world, task.script.negotiation)

    def end_state(self, events: Mapping[str, Event], score: float, broken: list[Failure]) -> None:
        """`score` and `broken` are the agenda's verdict on the same events."""
        found = self._rules.judge(events)
        if broken and not found.broken:
            self._fail(f"only the agenda finds that {broken[0].text}")
        if found.broken and not broken:
            self._fail(f"the agenda misses that {found.broken[0]}")
        if not broken and abs(self._compiled.score_of(found.points) - score) > _TOLERANCE:
            self._fail(f"a plan that costs {found.points:g} points scores {score}")

    def options(self) -> None:
        """Compares the rules, and every start for each person and room of each meeting.

        No one end state can show that the agenda rules out or overprices a better plan. This can,
        and it stops a task on which the readings differ before any agent can reach the difference.
        """
        ours, theirs = self._rules, self._agenda
        for rule in ("start_time", "end_time", "step_minutes"):
            self._same(f"the {rule}", getattr(theirs, rule), getattr(ours.plan, rule))
        self._same("the gaps", [*theirs.gaps], ours.gaps)
        names = [each.meeting_id for each in theirs.meetings]
        self._same("the meetings", names, [each.name for each in ours.meetings])
        people: dict[tuple[object, ...], tuple[str, float, AgendaMeeting, Meeting]] = {}
        rooms: set[tuple[str, timedelta]] = set()
        for compiled, meeting in zip(theirs.meetings, ours.meetings, strict=True):
            weights = {each.person_id: each.weight for each in compiled.attendees}
            weights |= {email: 1 for pool in compiled.pools for email in pool.person_ids}
            self._meeting(compiled, meeting)
            rooms |= {(room, meeting.length) for room in compiled.room_ids}
            costs = compiled.model_dump(include=_COSTS).values()
            alike = meeting.length, meeting.rules.preferred_date, *costs
            for email, weight in weights.items():
                people[email, weight, *alike] = email, weight, compiled, meeting
        starts = self._starts([m.length for *_, m in people.values()] + [n for _, n in rooms])
        diaries = {each.person_id: calendars.PersonCalendar(each) for each in theirs.people}
        for email, weight, compiled, meeting in people.values():
            self._person(diaries[email], weight, compiled, meeting, starts)
        taken = {room.room_id: calendars.BusyIndex(room.busy) for room in theirs.rooms}
        for room, length in sorted(rooms):
            for span, seconds in self._spans(starts, length):
                if bool(taken[room].overlapping(seconds)) == ours.diary(room).is_free(span):
                    self._fail(f"they differ on whether {room} is free at {span.start}")

    def _meeting(self, compiled: AgendaMeeting, meeting: Meeting) -> None:
        rules, agenda, costs = self._rules, self._agenda, self._rules.plan.costs
        features = {room.room_id: set(room.features) for room in agenda.rooms}
        rooms = {each for each in compiled.room_ids if features[each] >= {*compiled.room_features}}
        window = (
            max(agenda.start_time, compiled.earliest_start_time or agenda.start_time),
            min(agenda.end_time, compiled.latest_end_time or agenda.end_time),
        )
        required = {each.person_id for each in compiled.attendees if not each.optional}
        pairs: list[tuple[str, object, object]] = [
            ("length", timedelta(minutes=compiled.duration_minutes), meeting.length),
            ("range", window, rules.window(meeting)),
            ("people", required - self._compiled.clocks.keys(), meeting.people),
            ("clocks", len(required & self._compiled.clocks.keys()), rules.plan.earliest),
            ("pools", compiled.pools, rules.pools(meeting)),
            ("rooms", rooms if compiled.room_ids else None, rules.rooms(meeting)),
        ]
        place, was, unit = compiled.current, meeting.was, self._compiled.unit
        own = min(rules.own_rooms(meeting), default=None)
        pairs += [
            ("place", place and (place.start_time, place.room_id), was and (was.start_time, own)),
            ("move", round(compiled.move_penalty * unit, 6), costs.move if was else 0),
            ("room", round(compiled.room_change_penalty * unit, 6), costs.room_change * bool(was)),
        ]
        for what, theirs, ours in pairs:
            self._same(f"the {what} of {quoted(meeting.name)}", theirs, ours)

    def _person(
        self,
        calendar: calendars.PersonCalendar,
        weight: float,
        compiled: AgendaMeeting,
        meeting: Meeting,
        starts: Sequence[datetime],
    ) -> None:
        email, rules, unit = calendar.person.person_id, self._rules, self._compiled.unit
        diary = None if email in self._compiled.clocks else rules.diary(email)
        limit = calendar.person.max_meetings_per_day
        self._same(f"the daily limit of {email}", limit, diary and diary.daily_limit)
        if diary:
            self._same(f"the zone of {email}", calendar.person.time_zone, diary.zone.key)
        upheaval = compiled.move_penalty + compiled.room_change_penalty
        if upheaval:
            self._same(
                f"who pays for moving {quoted(meeting.name)}", weight, email in self._directory
            )
        for span, seconds in self._spans(starts, meeting.length):
            if diary:
                points = diary.points(span, meeting.rules.preferred_date)
            else:
                points = rules.waiting(span.start) + self._compiled.clocks[email]
            if calendar.works(seconds) and not calendar.clashes(seconds):
                loss = math.fsum(each for _, each in calendar.losses(compiled, seconds))
                # An agenda charges nobody more than 1, however much they lose.
                is_whole = weight * (loss + upheaval) <= 1 + _TOLERANCE
                paid = weight * loss
                agree = is_whole and points is not None and abs(paid - points / unit) < _TOLERANCE
            else:
                agree = points is None
            if not agree:
                self._fail(f"they differ for {email} on {quoted(meeting.name)} at {span.start}")

    def _starts(self, lengths: Sequence[timedelta]) -> list[datetime]:
        plan = self._rules.plan
        step = timedelta(minutes=plan.step_minutes)
        count = math.ceil((plan.end_time - plan.start_time) / step)
        starts = [plan.start_time + n * step for n in range(count)]
        weeks = plan.repeat.weeks if plan.repeat else 1
        affordable = MAX_STEPS_COMPARED // (weeks * sum(math.ceil(each / step) for each in lengths))
        return starts if count <= affordable else random.Random(0).sample(starts, affordable)

    def _spans(
        self, starts: Sequence[datetime], length: timedelta
    ) -> Iterator[tuple[Span, calendars.Span]]:
        """The times for a meeting of this length, in the terms of each reading."""
        for start in starts:
            if (end := start + length) <= self._rules.plan.end_time:
                yield Span(start, end), calendars.Span(int(start.timestamp()), int(end.timestamp()))

    def _same(self, what: str, compiled: object, plain: object) -> None:
        if compiled != plain:
            self._fail(f"they differ on {what}")

    def _fail(self, how: str) -> NoReturn:
        raise miscompiled(self._task_id, how)
