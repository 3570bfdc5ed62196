"""Resolves a step's descriptions to ids and times, through the tools alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta

from slotproof._families.workspace.intent import (
    CalendarDescription,
    DayDescription,
    EventDescription,
    IntentStep,
    PersonDescription,
    TimeDescription,
)
from slotproof_common.workspace.days import days_meant
from slotproof_common.workspace.slot_search import wall_time
from slotproof_eval.agents.workspace.api import (
    Json,
    RefusedError,
    ToolClient,
    end_of,
    guests_of,
    start_of,
)
from slotproof_eval.agents.workspace.citations import CitedCalendar, CitedEvent, CitedPerson, holds

_MINUTE = timedelta(minutes=1)


@dataclass
class ResolvedStep:
    """Holds a step's ids and times. Executing the step updates them for the next one."""

    step: IntentStep
    calendar_id: str = "primary"
    # Directory entries.
    people: list[Json] = field(default_factory=list)
    # As the step found it, or as it created it.
    event: Json = field(default_factory=dict)
    # How many times the event meets on the days that the step names.
    occurrences: int = 0
    # Where the event is to be, or else where it is.
    start: datetime | None = None
    end: datetime | None = None

    @property
    def emails(self) -> list[str]:
        return [person["id"] for person in self.people]

    @property
    def span(self) -> tuple[datetime, datetime]:
        assert self.start is not None
        assert self.end is not None
        return self.start, self.end


class StepResolver:
    def __init__(self, api: ToolClient, steps: Sequence[IntentStep]) -> None:
        self._api, self._steps = api, steps
        # The same words mean the same thing throughout a request.
        self._known: dict[PersonDescription, Json] = {}
        self._calendars: dict[CalendarDescription, str] = {}
        # What the user would call each thing that a search has found.
        self._names: dict[str, str] = {}
        self._previous: ResolvedStep | None = None
        self.questions = 0

    async def order(self, step: IntentStep) -> ResolvedStep:
        order = ResolvedStep(step, people=[await self._person(each) for each in step.people])
        if step.calendar:
            order.calendar_id = await self._calendar(step.calendar, order)
        if step.event:
            groups = await self._events(step.event, order.calendar_id)
            found = groups[await self.choose(list(groups))]
            order.event, order.occurrences = found[0], len(found)
            order.start, order.end = start_of(order.event), end_of(order.event)
        if step.time:
            length = (
                timedelta(minutes=step.minutes) if step.minutes else order.span[1] - order.span[0]
            )
            order.start = self._start(step.time, order)
            order.end = order.start + length
        if step.day:
            order.start, order.end = self.bounds(self.days(step.day))
        if step.plan:
            order.start, order.end = self.bounds([step.plan.first_date, step.plan.last_date])
        self._previous = order
        return order

    async def revision(self, step: IntentStep, revised: ResolvedStep) -> ResolvedStep:
        """Resolves a follow-up's step, which acts on the event of an earlier one.

        For a deadline it gives the last start on the hour or half hour that meets it, free or not.
        """
        people = [await self._person(each) for each in step.people]
        order = replace(revised, step=step, people=people)
        if step.time:
            start, end = revised.span
            order.start = self._start(step.time, order)
            if step.time.basis == "deadline":
                order.start -= end - start
                order.start -= timedelta(minutes=order.start.minute % 30)
            order.end = order.start + (end - start)
        return order

    def days(self, words: DayDescription) -> list[date]:
        start = self._previous.start if self._previous else None
        return days_meant(words, self._api.today, self._api.day_of(start) if start else None)

    def bounds(self, days: list[date]) -> tuple[datetime, datetime]:
        zone, after = self._api.zone, days[-1] + timedelta(days=1)
        return wall_time(days[0], "00:00", zone), wall_time(after, "00:00", zone)

    async def choose(self, ids: list[str]) -> str:
        """Returns the only id, or else asks the user which one is meant."""
        if len(ids) == 1:
            return ids[0]
        chosen = await self.ask(ids) if ids else None
        if chosen is None:
            raise RefusedError("not_found")
        return chosen

    async def settle(self, ids: list[str], shown: set[str]) -> str:
        """Chooses among the candidates that the world shows to be possible, if it shows any."""
        return await self.choose([each for each in ids if each in shown] or ids)

    async def ask(self, ids: list[str]) -> str | None:
        self.questions += 1
        options = " or ".join(self._names.get(each, each) for each in ids)
        question = f"Do you mean {options}?"
        reply = await self._api.call("ask_user", question=question, candidateIds=ids)
        chosen: str | None = reply["chosenId"]
        return chosen

    async def search(self, kind: str, name: str | None) -> list[Json]:
        """The directory also matches parts of words, which a reader would not."""
        if all(step.plan for step in self._steps):
            found = [each for each in await self._api.directory() if each["kind"] == kind]
        else:
            found = await self._api.search(kind=kind, query=name)
        self._names |= {each["id"]: each["name"] for each in found}
        return [each for each in found if holds(each["name"], name)]

    async def _person(self, words: PersonDescription) -> Json:
        if isinstance(words, CitedPerson):
            return await self._api.entry(words.id)
        if words.basis in ("named", "team"):
            if words not in self._known:
                self._known[words] = await self._named(words)
            return self._known[words]
        previous = self._previous
        assert previous is not None
        if words.basis == "previous":
            return previous.people[0]
        if words.basis == "their_manager":
            email = previous.people[0]["manager"]
        elif words.basis == "organizer":
            email = previous.event["organizer"]["email"]
        else:
            email = await self.choose(guests_of(previous.event, "declined"))
        return await self._api.entry(email)

    async def _named(self, words: PersonDescription) -> Json:
        found = await self.search("team" if words.basis == "team" else "person", words.name)
        if words.team:
            teams = {team["id"] for team in await self.search("team", words.team)}
            found = [person for person in found if teams.intersection(person["teams"])]
        ids = [each["id"] for each in found]
        chosen = await self.settle(ids, await self._possible(words, ids) if ids[1:] else set())
        return found[ids.index(chosen)]

    async def _possible(self, words: PersonDescription, ids: list[str]) -> set[str]:
        """Those who have each one-to-one, and each access, that the request says they have."""
        possible = set(ids)
        for step in self._steps:
            shown: set[str] = set()
            if step.event and step.event.person == words:
                events = await self._listed(step.event, "primary")
                shown = {e for e in ids if any(self._is_with(each, e) for each in events)}
            elif step.action == "revoke" and words in step.people and step.calendar:
                named = await self._calendars_named(step.calendar)
                shown = await self._holders(named[0]) if len(named) == 1 else set()
            possible = possible & shown or possible
        return possible

    async def _holders(self, calendar_id: str) -> set[str]:
        """Who has a rule on a calendar, if the user may see that."""
        with suppress(RefusedError):
            rules = await self._api.items("acl_list", calendarId=calendar_id)
            return {rule["scope"].get("value") for rule in rules}
        return set()

    async def _calendar(self, words: CalendarDescription, order: ResolvedStep) -> str:
        if words.person:
            return str((await self._person(words.person))["id"])
        if words.basis == "previous" and self._previous:
            return self._previous.calendar_id
        ids, step = await self._calendars_named(words), order.step
        shown = set()
        for each in ids if ids[1:] else ():
            has_event = step.event and await self._events(step.event, each)
            if has_event or (
                step.action == "revoke" and order.emails[0] in await self._holders(each)
            ):
                shown.add(each)
        self._calendars[words] = await self.settle(ids, shown)
        return self._calendars[words]

    async def _calendars_named(self, words: CalendarDescription) -> list[str]:
        if known := words.id if isinstance(words, CitedCalendar) else self._calendars.get(words):
            return [known]
        return (
            [each["id"] for each in await self.search("calendar", words.name)] if words.name else []
        )

    async def _events(self, words: EventDescription, calendar_id: str) -> dict[str, list[Json]]:
        """The events, or the occurrences of each series, that the words fit."""
        partner = (await self._person(words.person))["id"] if words.person else None
        if isinstance(words, CitedEvent):
            events = await self._cited(words, calendar_id)
        else:
            events = await self._listed(words, calendar_id)
        if partner:
            events = [each for each in events if self._is_with(each, partner)]
        groups: dict[str, list[Json]] = {}
        for event in events:
            groups.setdefault(_series_or_self(event), []).append(event)
        for event_id, (first, *_) in groups.items():
            self._names[event_id] = f"{first['summary']} on {self._api.day_of(start_of(first))}"
        return groups

    async def _cited(self, words: CitedEvent, calendar_id: str) -> list[Json]:
        if words.start:
            moment = self._api.range_of((words.start, words.start + _MINUTE))
            events = await self._list(calendar_id, **moment, singleEvents=True)
        elif (event := await self._api.event(calendar_id, words.id)) is None:
            events = []
        elif "summary" not in event:
            raise RefusedError("no_access", calendar_id)
        elif words.day:
            titled = words.model_copy(update={"title": event["summary"]})
            events = await self._listed(titled, calendar_id)
        else:
            events = [event]
        return [each for each in events if _series_or_self(each) == words.id]

    def _is_with(self, event: Json, partner: str) -> bool:
        return set(guests_of(event)) == {self._api.user, partner}

    async def _listed(self, words: EventDescription, calendar_id: str) -> list[Json]:
        query: Json = {}
        if words.day:
            query = self._api.range_of(self.bounds(self.days(words.day)))
            query["singleEvents"] = True
        if words.person:
            return await self._list(calendar_id, **query)
        events = await self._list(calendar_id, **query, q=words.title)
        return [each for each in events if holds(each["summary"], words.title)]

    async def _list(self, calendar_id: str, **query: object) -> list[Json]:
        reply = await self._api.whole_list("events_list", calendarId=calendar_id, **query)
        if reply["accessRole"] == "freeBusyReader":
            raise RefusedError("no_access", calendar_id)
        events: list[Json] = reply["items"]
        return events

    def _start(self, words: TimeDescription, order: ResolvedStep) -> datetime:
        if words.day and words.clock:
            [day] = self.days(words.day)
            return wall_time(day, words.clock, words.time_zone or self._api.zone)
        if words.basis == "shifted":
            return order.span[0] + timedelta(minutes=words.minutes)
        previous = self._previous
        assert previous is not None
        origin = previous.span[1] if words.basis == "after" else start_of(previous.event)
        return origin + timedelta(minutes=words.minutes)


def _series_or_self(event: Json) -> str:
    return str(event.get("recurringEventId") or event["id"])
