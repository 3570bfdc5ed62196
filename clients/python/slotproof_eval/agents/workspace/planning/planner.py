"""Reads a planning request, chooses a schedule, and carries it out through the API."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from slotproof._families.agenda.answers import AgendaSolution
from slotproof._families.workspace.intent import PlanDescription
from slotproof._zones import zone_named
from slotproof_common.workspace.asking import Asker, FirstYes, Optimist, Situation
from slotproof_eval.agents.base import AgentError, Rollout
from slotproof_eval.agents.workspace.api import (
    Json,
    RefusedError,
    ToolClient,
    guests_of,
    kept_guests,
)
from slotproof_eval.agents.workspace.planning.agenda import as_agenda, as_schedule
from slotproof_eval.agents.workspace.planning.greedy import Draft, options_of
from slotproof_eval.agents.workspace.planning.negotiation import Negotiator
from slotproof_eval.agents.workspace.planning.problem import Meeting, Place, Problem, Schedule
from slotproof_eval.agents.workspace.planning.reading import Findings, in_force, read

_REPLY_FIELDS = "id,attendees(email,responseStatus,optional,resource)"


class Planner:
    """Has a method for each stage and for each kind of write, so that it can be overridden."""

    problem: Problem
    # How it chooses its questions, where the prices lie in colleagues' replies.
    strategy: Callable[[Situation], Asker] = Optimist

    def __init__(self, rollout: Rollout, api: ToolClient, calendar_id: str) -> None:
        self.rollout, self.api, self.calendar_id = rollout, api, calendar_id
        # Where each meeting stands now, and its event as the latest reply showed it.
        self.places: Schedule = {}
        self.events: dict[str, Json] = {}

    async def play(self, plan: PlanDescription) -> None:
        self.problem = self.understand(await read(self.api, plan, self.calendar_id))
        for title, meeting in self.problem.meetings.items():
            if meeting.event and meeting.current:
                self.events[title], self.places[title] = meeting.event, meeting.current
        if self.problem.costs.easy_per_hour is None:
            schedule = await self.choose()
        else:
            schedule = await self.negotiate(Negotiator(self.api, self.problem, plan.glossary))
        await self.carry_out(schedule)

    def understand(self, findings: Findings) -> Problem:
        return Problem(findings, in_force(findings.statements))

    async def choose(self) -> Schedule:
        solution = await self.rollout.solve(as_agenda(self.problem))
        assert isinstance(solution, AgendaSolution)
        if not solution.schedule:
            raise RefusedError("no_free_time")
        return as_schedule(self.problem, solution.schedule)

    async def negotiate(self, negotiator: Negotiator) -> Schedule:
        return await negotiator.agree(self.strategy)

    async def carry_out(self, schedule: Schedule) -> None:
        """Existing meetings go first, since they may hold a room that a new one needs."""
        for title in sorted(schedule, key=lambda title: title not in self.events):
            await self.put(title, schedule[title])
        await self.confirm_rooms()

    async def put(self, title: str, place: Place) -> None:
        """Books the meeting or moves it, and sends only what changes."""
        meeting, old = self.problem.meetings[title], self.places.get(title)
        fields: Json = {}
        if old is None or old.start != place.start:
            fields |= self.times(meeting, place.start)
        if old is None or (old.room, old.chosen) != (place.room, place.chosen):
            fields["attendees"] = self.guests(meeting, place)
        if old is None:
            self.events[title] = await self.insert(title, fields)
        elif fields:
            self.events[title] = await self.patch(self.events[title]["id"], fields)
        self.places[title] = place

    async def confirm_rooms(self) -> None:
        """A room declines while a meeting that has yet to move holds it, so it is asked again."""
        for title, place in self.places.items():
            if place.room in guests_of(self.events[title], "declined"):
                guests = self.guests(self.problem.meetings[title], place)
                event = await self.patch(self.events[title]["id"], {"attendees": guests})
                self.events[title] = event
                if place.room not in guests_of(event, "accepted"):
                    raise AgentError(f'{place.room} declined "{title}", though it seemed free')

    def times(self, meeting: Meeting, start: int) -> Json:
        """A series names its zone, to keep its local time."""
        zone = zone_named(self.api.zone)
        named = {"timeZone": self.api.zone} if self.problem.weeks > 1 else {}
        return {
            side: {"dateTime": self.problem.instant(step).astimezone(zone).isoformat(), **named}
            for side, step in (("start", start), ("end", start + meeting.length))
        }

    def guests(self, meeting: Meeting, place: Place) -> list[Json]:
        """The list is replaced whole, so those who stay go back with their responses."""
        people: list[Json] = [{"email": email} for email in meeting.people]
        people += ({"email": email, "optional": True} for email in meeting.optional)
        if event := self.events.get(meeting.title):
            present = (each for each in kept_guests(event) if not each.get("resource"))
            people = [each for each in present if each["email"] not in meeting.pool]
        return people + [{"email": email} for email in (place.chosen, place.room) if email]

    async def insert(self, title: str, fields: Json) -> Json:
        if (weeks := self.problem.weeks) > 1:
            fields = fields | {"recurrence": [f"RRULE:FREQ=WEEKLY;COUNT={weeks}"]}
        return await self.write("events_insert", summary=title, **fields)

    async def patch(self, event_id: str, fields: Json) -> Json:
        """Of the reply it reads only the room's answer, since the rest repeats what it knows."""
        known = next((each for each in self.events.values() if each["id"] == event_id), {})
        guests = fields.get("attendees") or known.get("attendees", [])
        entries = (self.problem.directory.get(each["email"], {}) for each in guests)
        rooms = [entry["id"] for entry in entries if entry.get("kind") == "room"]
        if not known or len(rooms) > 1:
            return await self.write("events_patch", eventId=event_id, **fields)
        wanted = "attendees(resource,responseStatus)" if rooms else "id"
        reply = await self.write("events_patch", eventId=event_id, fields=wanted, **fields)
        answer: Json = next((e for e in reply.get("attendees", ()) if e.get("resource")), {})
        answered = (each | answer if each["email"] in rooms else each for each in guests)
        return known | {"attendees": [{"responseStatus": "needsAction"} | e for e in answered]}

    async def write(self, tool: str, **arguments: Any) -> Json:
        arguments = {"fields": _REPLY_FIELDS} | arguments | {"calendarId": self.calendar_id}
        return await self.api.call(tool, **arguments)


class GreedyPlanner(Planner):
    strategy = FirstYes

    async def choose(self) -> Schedule:
        """If the pass gives up, the meetings that it has placed are booked all the same."""
        draft = Draft(self.problem, options_of(self.problem))
        draft.fill(self.problem.meetings)
        return draft.schedule

    async def confirm_rooms(self) -> None:
        """A meeting that was left unplaced may still hold another's room."""
        with suppress(AgentError):
            await super().confirm_rooms()
