"""Compiles a plan to an agenda, over what the user can see when its step comes.

The agenda follows from the task alone, so nothing that the agent does can shift the optimum.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, timedelta
from typing import Any

from slotproof._errors import SlotproofError
from slotproof._families.agenda.task import AgendaTask
from slotproof._families.workspace.answers import case_of
from slotproof._families.workspace.events import midnight
from slotproof._families.workspace.goals import plan_of
from slotproof._families.workspace.plans import (
    MovableMeeting,
    NewMeeting,
    PlannedMeeting,
    id_of,
    name_in_gaps,
)
from slotproof._families.workspace.task import WorkspaceTask
from slotproof._models.validation import validate
from slotproof._text import quoted
from slotproof_common.local_hours import Period
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.earlier_goals import world_after
from slotproof_oracle.families.workspace.scorer.edits import bad_goal, calendar_named, people_named
from slotproof_oracle.families.workspace.scorer.expected import ExpectedOccurrence, name_of
from slotproof_oracle.families.workspace.scorer.plan_calendars import PlanCalendars, Timetable
from slotproof_oracle.families.workspace.scorer.target_state import TargetState, meeting_id

_Data = dict[str, Any]
_SECOND, _MINUTE, _HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)


class PlanAgenda:
    """People and rooms have their addresses as ids. A loss is a number of points, scaled down."""

    def __init__(self, task: WorkspaceTask, number: int, initial: Workspace) -> None:
        plan = plan_of(task.goals[number], task.world)
        assert plan is not None
        self.number, self.plan = number, plan
        self._case, self._initial = case_of(task.goals[number]), initial
        self._before = TargetState(initial, task.goals[:number])
        self.world = world_after(self._before, task.script)
        # The existing meetings, as they stand before the plan, by their ids in the agenda.
        self.moving = self._meetings_to_move()
        self.calendars = PlanCalendars(plan, self.world, task.script, self.moving)
        meetings = [*map(self._new_meeting, plan.book)]
        meetings += map(self._existing_meeting, plan.move, self.moving.values())
        emails = {each["person_id"] for m in meetings for each in m["attendees"]}
        emails |= {email for m in plan.book for pool in m.pools for email in pool.person_ids}
        self.timetables = {email: self.calendars.timetable(email) for email in sorted(emails)}
        self._dearest = self._most_points(meetings)
        self._attendances = sum(each["weight"] for m in meetings for each in m["attendees"])
        self._attendances += sum(pool.count for m in plan.book for pool in m.pools)
        if not self._attendances:
            raise self._bad("has nobody from the directory at any meeting; invite someone")
        # The points that a loss of 1 stands for. With `earliest`, an hour's wait is a point.
        days = (plan.end_time - plan.start_time).days
        self.unit = 24 * (days + 4) if plan.earliest else self._dearest or 1
        # The guests that stand for `earliest`, and the points that each pays at the first start.
        self.clocks: dict[str, float] = {}
        self.agenda = self._compiled(task.task_id, meetings)

    def score_of(self, points: float) -> float:
        """The score of a valid schedule with this total cost."""
        meetings = self.agenda.meetings
        weight = sum(each.weight for m in meetings for each in m.attendees)
        weight += sum(pool.count for m in meetings for pool in m.pools)
        return 1 - (points + sum(self.clocks.values())) / self.unit / weight

    def points(self, score: float) -> float | None:
        """The total cost that an agenda's score stands for, or None if the plan has no costs."""
        if not self._dearest:
            return None
        return float(round((1 - score) * self._dearest * self._attendances, 4))

    def _meetings_to_move(self) -> dict[str, ExpectedOccurrence]:
        meetings = {}
        for choice in self.plan.move:
            series, indices = self._before.span(choice, self.number, self._case)
            meeting, name = series.occurrences[indices[0]], quoted(choice.event_id)
            details = meeting.spec.details
            if len(indices) > 1:
                raise self._bad(f"{name} is a series; give the occurrence to move")
            if details.all_day:
                raise self._bad(f"{name} takes whole days, so it has no time to move; leave it out")
            if len(details.rooms) > 1 or len(meeting.spec.room_choices) > 1:
                raise self._bad(f"{name} may have several rooms; give it one")
            if (meeting.end - meeting.start).total_seconds() % 60 or meeting.end == meeting.start:
                raise self._bad(f"{name} does not last a whole number of minutes; round it")
            if meeting_id(meeting) in meetings:
                raise self._bad(f"lists {name} twice; keep one")
            meetings[meeting_id(meeting)] = meeting
        return meetings

    def _new_meeting(self, meeting: NewMeeting) -> _Data:
        invited = meeting.attendees
        invited += () if self.plan.ignore_optional_guests else meeting.optional_attendees
        host = calendar_named(meeting.calendar_id, self._initial)
        people = self._present(people_named(invited, self._initial), host)
        seats = len(people) + sum(pool.count for pool in meeting.pools)
        rooms = self._rooms_for(meeting.room_ids, seats)
        if meeting.room_ids and not rooms:
            problem = f"has no room that seats {seats} for {quoted(meeting.summary)}"
            raise self._bad(f"{problem}; add one to room_ids")
        return _meeting(meeting, people, self._initial) | {
            "meeting_id": id_of(meeting),
            "display_name": meeting.summary,
            "duration_minutes": meeting.duration_minutes,
            "room_ids": rooms,
            "pools": meeting.pools,
        }

    def _existing_meeting(self, rules: MovableMeeting, now: ExpectedOccurrence) -> _Data:
        details, ignores = now.spec.details, self.plan.ignore_optional_guests
        invited = (email for email, g in details.guests.items() if not (ignores and g.optional))
        event = self.world.event(meeting_id(now))
        assert event is not None
        declined = {guest.email for guest in event.guests if guest.response == "declined"}
        declined -= {self._before.user} if self.plan.user_attends else set()
        people = self._present(invited, details.calendar_id) - declined
        # Its own room has held it so far, so only another must seat everyone.
        own = now.spec.rooms
        rooms = sorted({*own, *self._rooms_for(rules.room_ids, len(people))}) if own else []
        return _meeting(rules, people, self._initial) | {
            "meeting_id": meeting_id(now),
            "display_name": details.summary[:200] or None,
            "duration_minutes": (now.end - now.start) // timedelta(minutes=1),
            "room_ids": rooms,
            "room_features": rules.room_features if own else (),
            "current": {"start_time": now.start, "room_id": min(own, default=None)},
        }

    def _present(self, guests: Iterable[str], host: str) -> set[str]:
        """The user may arrange a meeting on their own calendar, and not attend it."""
        user = self._before.user
        hosts = ({host} & self._initial.base.people.keys()) - {user}
        return {*guests, *hosts, *([user] if self.plan.user_attends else [])}

    def _rooms_for(self, room_ids: Sequence[str], seats: int) -> list[str]:
        rooms = map(self._initial.base.rooms.__getitem__, dict.fromkeys(room_ids))
        return [room.email for room in rooms if room.capacity is None or room.capacity >= seats]

    def _most_points(self, meetings: Sequence[_Data]) -> int:
        """A round number above what one person can pay for one meeting.

        An agenda's utility stops at 0. Dividing points by this keeps it from getting there, so the
        best score is the least total, exactly as a request can state it.
        """
        plan, costs = self.plan, self.plan.costs
        ends = plan.start_time.date(), plan.end_time.date()
        dates = {meeting["preferred_date"] for meeting in meetings} - {None}
        days = 1 + max((abs((end - date).days) for end in ends for date in dates), default=0)
        minutes = max(meeting["duration_minutes"] for meeting in meetings)
        most = costs.back_to_back + days * costs.per_day
        if costs.preferred_hours:
            most += 25 * max(costs.early_per_hour, costs.late_per_hour)
            most += minutes / 60 * costs.late_per_hour
        most += costs.move + costs.room_change if plan.move else 0
        steps = (points for each in self.timetables.values() for _, points in self._priced(each))
        most += max(steps, default=0) * math.ceil(minutes / plan.step_minutes)
        if not most:
            return 0
        power = 10 ** max(0, math.floor(math.log10(most)))
        return int(next(step * power for step in (1, 2, 5, 10) if step * power >= most))

    def _priced(self, timetable: Timetable) -> Iterator[tuple[int, float]]:
        """The points of each step that has any."""
        for step, prices in sorted(timetable.prices.items()):
            if per_hour := sum(price.per_hour for price, _ in prices):
                yield step, per_hour * self.plan.step_minutes / 60

    def _compiled(self, task_id: str, meetings: list[_Data]) -> AgendaTask:
        plan, costs, scale = self.plan, self.plan.costs, 1 / (self._dearest or 1)
        people = [self._person(email, scale) for email in self.timetables]
        for meeting in meetings:
            meeting["day_penalty_per_day"] = costs.per_day * scale
            if "current" in meeting:
                meeting["move_penalty"] = costs.move * scale
                meeting["room_change_penalty"] = costs.room_change * scale
        if plan.earliest:
            people += (self._clock(meeting, n) for n, meeting in enumerate(meetings))
        room_ids = sorted({room for meeting in meetings for room in meeting["room_ids"]})
        data = plan.model_dump(include={"start_time", "end_time", "step_minutes"})
        data |= {"task_id": task_id, "people": people, "meetings": meetings}
        data |= {"rooms": [*map(self._room, room_ids)], "gaps": [*self._gaps()]}
        return validate(AgendaTask, data, "task", f"goals[{self.number}]", self._case)

    def _clock(self, meeting: _Data, number: int) -> _Data:
        """Makes a meeting's score fall steadily with its start, by a guest who minds each hour."""
        plan, clock, per_day = self.plan, f"the clock {number}", 1 / (self.unit // 24)
        meeting["attendees"] = [each | {"weight": 0} for each in meeting["attendees"]]
        meeting["attendees"].append({"person_id": clock})
        length, step = timedelta(minutes=meeting["duration_minutes"]), self.calendars.step
        if meeting.get("pools"):
            # Whoever is chosen would pay a penalty for the day too, so this one counts steps.
            self.clocks[clock] = math.ceil(length / step) * step / _HOUR
            steps = self.calendars.steps_in(plan.start_time, plan.end_time)
            rests = ((self.calendars.period_of(n)[0], plan.end_time) for n in steps)
            busy = [_range(rest, step / _HOUR / self.unit) for rest in rests]
            return {"person_id": clock, "busy": busy}
        meeting["preferred_date"] = day = plan.start_time.astimezone(UTC).date()
        meeting["day_penalty_per_day"] = per_day
        self.clocks[clock] = (plan.start_time + length - midnight(day) - _MINUTE) / _HOUR
        hours = {"start": "00:00", "end": "00:01"}
        return {"person_id": clock, "preferred_hours": hours, "late_penalty_per_hour": per_day / 24}

    def _person(self, email: str, scale: float) -> _Data:
        person, costs = self._initial.base.people.get(email), self.plan.costs
        timetable = self.timetables[email]
        # A priced event is charged by the step, and stands here only for meetings to touch.
        busy = [
            _range((each.start, each.end), 0 if each.price else None)
            for each in timetable.events
            if costs.back_to_back or not each.price
        ]
        busy += (_range(self._untouchable(period)) for period in timetable.ruled_out)
        busy += (
            _range(self._untouchable(self.calendars.period_of(step)), points * scale)
            for step, points in self._priced(timetable)
        )
        limits = (rule.max_meetings_per_day for rule in self.plan.people if rule.email == email)
        return {
            "person_id": email,
            "display_name": person and person.name,
            "time_zone": self.calendars.zone(email),
            "working_hours": self.calendars.working_hours(email),
            "preferred_hours": costs.preferred_hours,
            "early_penalty_per_hour": costs.early_per_hour * scale,
            "late_penalty_per_hour": costs.late_per_hour * scale,
            "back_to_back_penalty": costs.back_to_back * scale,
            "busy": busy,
            "max_meetings_per_day": next(limits, None),
        }

    def _untouchable(self, period: Period) -> Period:
        """A range that is no event stops a second short of where a meeting could touch it."""
        if not self.plan.costs.back_to_back:
            return period
        start, end = period
        first, last = (_SECOND * (not (edge - self.plan.start_time) % _MINUTE) for edge in period)
        if end - start == first + last:
            # It lasts one second, and the next one in the same minute rules out the same.
            return (start + _SECOND, end + _SECOND) if first else (start - _SECOND, end - _SECOND)
        return start + first, end - last

    def _room(self, room_id: str) -> _Data:
        if not self.calendars.is_visible(room_id):
            raise self._bad(f"the user cannot see when {quoted(room_id)} is free; let them")
        arranged = (each for series in self._before.series.values() for each in series.occurrences)
        for each in (each for each in arranged if each.cancelled_by is None):
            choices = each.spec.room_choices
            is_searched = each.start < self.plan.end_time and each.end > self.plan.start_time
            if is_searched and room_id in choices and len(choices) > 1:
                problem = f"depends on the room that the agent picks for {name_of(each)}"
                raise self._bad(f"{problem}; give that one room")
        room = self._initial.base.rooms[room_id]
        busy = [*map(_range, self.calendars.taken(room_id))]
        return {
            "room_id": room_id,
            "display_name": room.name,
            "features": room.features,
            "busy": busy,
        }

    def _gaps(self) -> Iterator[_Data]:
        ids = {id_: {id_} for id_ in (*map(id_of, self.plan.book), *self.moving)}
        for meeting, id_ in zip(self.plan.move, self.moving, strict=True):
            for name in {meeting.event_id, name_in_gaps(meeting)} - self.moving.keys():
                ids.setdefault(name, set()).add(id_)
        for n, gap in enumerate(self.plan.gaps):
            data = dict(gap)
            for field in ("first_meeting_id", "second_meeting_id"):
                if len(found := ids.get(data[field], set())) != 1:
                    problem = f"{quoted(data[field])} names {len(found)} of the plan's meetings"
                    at = f"{self._case}.gaps[{n}].{field}"
                    raise bad_goal(self.number, at, f"{problem}; give one occurrence's id")
                (data[field],) = found
            yield data

    def _bad(self, problem: str) -> SlotproofError:
        return bad_goal(self.number, self._case, problem)


def _meeting(rules: PlannedMeeting, people: Iterable[str], world: Workspace) -> _Data:
    """An outsider pays nothing, but can be at only one meeting at a time."""
    known = world.base.people
    attendees = [{"person_id": email, "weight": int(email in known)} for email in sorted(people)]
    names = ("room_features", "earliest_start_time", "latest_end_time", "preferred_date")
    return {"attendees": attendees} | {name: getattr(rules, name) for name in names}


def _range(period: Period, penalty: float | None = None) -> _Data:
    times: _Data = {"start_time": period[0], "end_time": period[1]}
    return times if penalty is None else times | {"bump_penalty": penalty}
