"""Enumerates the options of the two optimising steps, as far as the tools show them."""

from datetime import date, timedelta

from slotproof._families.agenda.task import WorkingHours
from slotproof_common.workspace import slot_search
from slotproof_common.workspace.slot_search import Option, PersonSchedule, Span
from slotproof_eval.agents.workspace.api import (
    Json,
    ToolClient,
    end_of,
    guests_of,
    start_of,
    without,
)
from slotproof_eval.agents.workspace.lookup import ResolvedStep, StepResolver

_DAY = timedelta(days=1)


async def booking_options(
    api: ToolClient, lookup: StepResolver, order: ResolvedStep
) -> list[Option]:
    """If the meeting has been booked already, its own time does not count as busy."""
    step = order.step
    search = step.search
    assert search is not None
    assert search.first_day is not None
    assert step.minutes is not None
    days = lookup.days(search.first_day)
    if search.last_day:
        [last] = lookup.days(search.last_day)
        days = [days[0] + n * _DAY for n in range((last - days[0]).days + 1)]
    people = [await api.entry(api.user), *order.people]
    rooms = [
        room["id"]
        for room in await api.search(kind="room", query=search.building)
        if room["building"] == search.building and room["capacity"] >= len(people)
    ]
    busy = await api.busy([*(person["id"] for person in people), *rooms], lookup.bounds(days))
    own = order.span if order.event else None
    return slot_search.options(
        slot_search.grid(days, api.zone, search.step_minutes),
        step.minutes,
        [_diary(person, without(busy[person["id"]], own)) for person in people],
        {room: busy[room] for room in rooms},
        search.costs,
        days[0],
    )


async def meetings_to_move(api: ToolClient, order: ResolvedStep) -> list[Json]:
    day = api.range_of(order.span)
    events = await api.items("events_list", calendarId="primary", **day, singleEvents=True)
    own = (event for event in events if event["organizer"]["email"] == api.user)
    return [event for event in own if set(guests_of(event)) - {api.user}]


async def clearing_options(
    api: ToolClient, lookup: StepResolver, order: ResolvedStep, meetings: list[Json]
) -> list[list[Option]]:
    search = order.step.search
    assert search is not None
    cleared = api.day_of(order.span[0])
    week: list[date] = [cleared + (n - cleared.weekday()) * _DAY for n in range(7)]
    addresses = dict.fromkeys(email for meeting in meetings for email in guests_of(meeting))
    entries = {email: await api.entry(email) for email in addresses}
    busy = await api.busy(addresses, lookup.bounds(week))
    choices = []
    for meeting in meetings:
        present = [entries[email] for email in guests_of(meeting)]
        rooms = {each["id"]: busy[each["id"]] for each in present if each["kind"] == "room"}
        choices.append(
            slot_search.options(
                slot_search.grid(
                    [day for day in week if day != cleared], api.zone, search.step_minutes
                ),
                (end_of(meeting) - start_of(meeting)) // timedelta(minutes=1),
                [_diary(each, busy[each["id"]]) for each in present if each["kind"] == "person"],
                rooms or None,
                search.costs,
                cleared,
            )
        )
    return choices


def _diary(person: Json, busy: list[Span]) -> PersonSchedule:
    hours = [WorkingHours(**each) for each in person["workingHours"]]
    return PersonSchedule(person["timeZone"], hours, busy)
