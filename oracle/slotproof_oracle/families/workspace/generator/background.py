"""Adds the calendars, events and texts that no request concerns."""

from datetime import date

from slotproof._families.workspace.events import Event, Guest, Response, series_id_of
from slotproof._families.workspace.world import Note, Role
from slotproof_common.workspace.slot_search import Span, overlap
from slotproof_common.workspace.snapshot import calendars_showing
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.week import instant_at
from slotproof_oracle.families.workspace.generator.organisation import Colleague
from slotproof_oracle.families.workspace.generator.world import (
    DAY,
    WEEK,
    WorldBuilder,
    guest_list,
    monday_of,
    span_of,
)

_ROLES: tuple[Role, ...] = ("owner", "writer", "reader", "writerWithoutPrivateAccess", "none")
_RESPONSES: tuple[Response, ...] = ("accepted", "accepted", "needsAction", "tentative", "declined")
_WEEKS = 8
_USERS_MEETINGS = 6
_EVENTS_ON_SHARED = 3
_SERIES_LENGTH = 6
_PRIVATE_PROBABILITY = 0.4
_OPTIONAL_PROBABILITY = 0.2
_ABSENCE_PROBABILITY = 0.3
_NOTE_PROBABILITY = 0.25
_DESCRIPTION_PROBABILITY = 0.3
_LOCATION_PROBABILITY = 0.25
_FOCUS_TITLES = ("Focus time", "Deep work")
# The prompt says that texts bind a plan, so none of these may say who meets, when or where.
_NOTES = (
    "Chat reaches me faster than email.",
    "My desk has moved to the window side.",
    "Happy to mentor new starters.",
    "Please send documents as links, not attachments.",
    "I look after the first-aid kit on our floor.",
    "Ask me about the cycling club.",
)
_DESCRIPTIONS = (
    "The slides are in the shared folder.",
    "Add your topics to the running document.",
    "Minutes will go on the wiki.",
    "No preparation needed.",
    "We will go through the open actions.",
    "Questions are welcome in the chat channel.",
)
_LOCATIONS = ("Video call", "Online", "Phone bridge")
_DATES = ("Timesheets due", "Staff survey closes", "Charity bake sale", "Recycling collection")


def add_background(world: WorldBuilder, rng: KeyedRng) -> None:
    org, config = world.org, world.config
    wanted = rng.integer("calendars", config.calendar_count_range)
    first = len(world.calendars)
    projects = min(wanted, len(world.projects))
    for number in range(projects):
        own, size = rng.fork("calendar", number), len(range(number, wanted, projects))
        team = org.team_address(own.choice("team", [t for t in org.teams if t != world.user.team]))
        for calendar in world.add_project(own.choice("role", _ROLES), size, own):
            calendar.rules[f"group:{team}"] = "reader"

    for number, calendar in enumerate(world.calendars):
        for each in range(_EVENTS_ON_SHARED if number >= first else 1):
            own = rng.fork("shared", number, each)
            span = _some_span(_some_day(world, own), org.zone, own)
            world.add_event(calendar.calendar_id, world.some_title(own), span)
        _add_date(world, calendar.calendar_id, rng.fork("date", number))
    for number in range(_USERS_MEETINGS):
        own = rng.fork("user", number)
        _meeting(world, world.user if number % 2 else None, world.user, own, series=number < 1)
    for number, person in enumerate(org.people):
        for each in range(config.events_per_person):
            own = rng.fork("person", number, each)
            if each % 3 == 1 and person not in org.remote:
                _meeting(world, person, person, own, series=False)
            else:
                add_errand(world, person, _some_day(world, own), own)
    for number, person in enumerate(org.people):
        own = rng.fork("habits", number)
        if own.chance("absence", _ABSENCE_PROBABILITY):
            _add_absence(world, person, own)
        if own.chance("note", _NOTE_PROBABILITY):
            written = org.today - own.integer("age", (1, 300)) * DAY
            person.notes = (Note(date=written, text=own.choice("text", _NOTES)),)
    # The meetings that a request can concern get texts in the same way.
    world.events[:] = [_with_texts(world, event, rng) for event in world.events]


def add_errand(world: WorldBuilder, person: Colleague, day: date, rng: KeyedRng) -> None:
    """Adds an event that they attend alone in working hours, unless the user is engaged then."""
    span = _some_span(day, person.zone, rng)
    if person is world.user and not world.is_free([span]):
        return
    words, fields = world.words, {"time_zone": person.zone}
    if rng.chance("private", _PRIVATE_PROBABILITY):
        appointment = rng.choice("appointment", words.appointments)
        district = rng.choice("district", words.districts)
        street = rng.choice("street", words.streets)
        title = appointment.title
        fields |= {
            "description": f"{appointment.note}.",
            "location": f"{district} {appointment.venue}, {street}",
            "visibility": "private",
        }
    else:
        title = rng.choice("errand", words.errands)
        if title in _FOCUS_TITLES:
            fields["event_type"] = "focusTime"
    world.add_event(person.email, title, span, **fields)


def _add_date(world: WorldBuilder, calendar_id: str, rng: KeyedRng) -> None:
    """Adds an all-day entry, which blocks no time."""
    day = _some_day(world, rng)
    entry = Event(
        event_id=world.new_id(),
        calendar_id=calendar_id,
        summary=rng.choice("title", _DATES),
        start_date=day,
        end_date=day + DAY,
        transparency="transparent",
    )
    world.events.append(entry)


def _add_absence(world: WorldBuilder, person: Colleague, rng: KeyedRng) -> None:
    """Adds a day out of the office, unless their calendar has a use for it."""
    day = _some_day(world, rng)
    span = instant_at(day, 0, person.zone), instant_at(day + DAY, 0, person.zone)
    has_plans = any(
        event.start_time and event.end_time and overlap(span, (event.start_time, event.end_time))
        for event in world.events
        if person.email in calendars_showing(event)
    )
    if not has_plans and (person is not world.user or world.is_free([span])):
        fields = {"time_zone": person.zone, "event_type": "outOfOffice"}
        world.add_event(person.email, "Out of office", span, **fields)


def _with_texts(world: WorldBuilder, event: Event, rng: KeyedRng) -> Event:
    """A meeting may gain a description and a location, the same for each of its occurrences."""
    if not event.guests or event.visibility != "default":
        return event
    own, texts = rng.fork("texts", series_id_of(event) or event.event_id), {}
    if own.chance("described", _DESCRIPTION_PROBABILITY):
        texts["description"] = own.choice("description", _DESCRIPTIONS)
    has_room = any(room.email in calendars_showing(event) for room in world.org.rooms)
    if not has_room and own.chance("located", _LOCATION_PROBABILITY):
        texts["location"] = own.choice("location", _LOCATIONS)
    return event.model_copy(update=texts)


def _meeting(
    world: WorldBuilder,
    organiser: Colleague | None,
    guest: Colleague,
    rng: KeyedRng,
    *,
    series: bool,
) -> None:
    """Adds a meeting of three or more, so that it is never mistaken for a one-to-one."""
    org = world.org
    others = (rng.choice(f"guest {n}", org.people) for n in range(4))
    people = list(dict.fromkeys(each for each in (*others, guest) if each not in org.remote))
    organiser = organiser or people[0]
    day = _some_day(world, rng)
    starts = [day + n * WEEK for n in range(_SERIES_LENGTH if series else 1)]
    spans = [_some_span(each, org.zone, rng) for each in starts]
    if len(people) < 3 or (world.user in people and not world.is_free(spans)):
        return
    responses: dict[str, Response] = {
        person.email: rng.choice(f"response {n}", _RESPONSES) for n, person in enumerate(people)
    }
    responses[organiser.email] = "accepted"
    guests = tuple(
        Guest(email=each.email, response=each.response, optional=True)
        if each.email != organiser.email and rng.chance(f"optional {n}", _OPTIONAL_PROBABILITY)
        else each
        for n, each in enumerate(guest_list(responses.items()))
    )
    world.add_event(
        organiser.email,
        world.some_title(rng, series=series),
        spans[0],
        guests=guests,
        recurrence=(f"RRULE:FREQ=WEEKLY;COUNT={_SERIES_LENGTH}",) if series else (),
    )


def _some_day(world: WorldBuilder, rng: KeyedRng) -> date:
    """A weekday from last week on, more often soon than late."""
    week = min(rng.integer("week", (-1, _WEEKS)), rng.integer("other week", (0, _WEEKS)))
    return monday_of(world.org.today) + week * WEEK + rng.integer("weekday", (0, 4)) * DAY


def _some_span(day: date, zone: str, rng: KeyedRng) -> Span:
    start = instant_at(day, 30 * rng.integer("start", (18, 32)), zone)
    return span_of(start, rng.choice("minutes", (30, 30, 60, 60, 90)))
