"""Describes a world, and each look-alike in it, by numbers. Nothing here sees a request."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

import numpy as np

from slotproof._families.workspace.events import Event, Response
from slotproof._families.workspace.world import Calendar, World, WorldPerson
from slotproof._zones import zone_named
from slotproof_common.workspace.access import ROLES
from tests.harness.tells.models import Array

_RESPONSES = get_args(Response)
_SCOPES = ("calendar.events", "calendar.acls", "calendar.calendars")
_DAY = 86_400


def of_event(event: Event, world: World) -> list[float]:
    start = (event.start_time or world.now).astimezone(zone_named(world.time_zone))
    replies = Counter(guest.response for guest in event.guests)
    zones = {person.email: person.time_zone for person in world.people}
    return [
        (start - world.now).total_seconds() / _DAY,
        start.weekday(),
        start.hour + start.minute / 60,
        ((event.end_time or start) - start).total_seconds() / 60,
        int(event.event_id[1:7], 16),
        next(n for n, each in enumerate(world.events) if each is event) / len(world.events),
        len(event.guests),
        *(replies[response] for response in _RESPONSES),
        replies["declined"] == 1,
        sum(guest.optional for guest in event.guests),
        sum(zones.get(guest.email) != world.time_zone for guest in event.guests),
        any(guest.email == world.user for guest in event.guests),
        event.calendar_id == world.user,
        len(event.description or ""),
        len(event.location or ""),
        len(event.recurrence),
        any("COUNT" in rule for rule in event.recurrence),
        event.guests_can_modify,
        event.guests_can_invite_others,
    ]


def of_person(person: WorldPerson, world: World) -> list[float]:
    hosted = [event for event in world.events if event.calendar_id == person.email]
    invited = [(e, g) for e in world.events for g in e.guests if g.email == person.email]
    replies = Counter(guest.response for _, guest in invited)
    rules = [r for each in world.calendars for r in each.acl if r.scope == f"user:{person.email}"]
    team = next(team for team in world.teams if person.email in team.members)
    with_user = [event for event, _ in invited if event.calendar_id == world.user]
    first = min((e.start_time for e in with_user if e.start_time), default=world.now)
    return [
        world.people.index(person) / len(world.people),
        len(person.name),
        person.time_zone == world.time_zone,
        person.manager is None,
        int(person.working_hours[0].start[:2]),
        int(person.working_hours[0].end[:2]),
        len(person.notes),
        len(person.acl),
        len(team.members),
        world.user in team.members,
        sum(rule.scope == f"group:{team.email}" for each in world.calendars for rule in each.acl),
        len(rules),
        sum(ROLES.index(rule.role) for rule in rules),
        len(hosted),
        sum(event.event_type == "outOfOffice" for event in hosted),
        sum(event.visibility == "private" for event in hosted),
        len(invited),
        len(with_user),
        first.weekday(),
        first.hour,
        *(replies[response] for response in _RESPONSES),
    ]


def of_calendar(calendar: Calendar, world: World) -> list[float]:
    events = [event for event in world.events if event.calendar_id == calendar.calendar_id]
    starts = [(e.start_time - world.now).total_seconds() / _DAY for e in events if e.start_time]
    return [
        world.calendars.index(calendar) / len(world.calendars),
        int(calendar.calendar_id[1:7], 16),
        len(calendar.summary),
        len(calendar.description or ""),
        calendar.listed,
        calendar.owner == world.user,
        len(calendar.acl),
        sum(rule.scope.startswith("group:") for rule in calendar.acl),
        sum(ROLES.index(rule.role) for rule in calendar.acl),
        len(events),
        sum(bool(event.recurrence) for event in events),
        sum(len(event.guests) for event in events),
        sum(guest.response == "declined" for event in events for guest in event.guests),
        sum(bool(event.description) for event in events),
        min(starts, default=0),
        max(starts, default=0),
    ]


def compared(rows: Sequence[list[float]]) -> Array:
    """Adds how each look-alike stands among the others: the earliest, the only one with guests."""
    x = np.array(rows, dtype=np.float64)
    below, above = ((x[:, None] > x).mean(axis=1), (x[:, None] < x).mean(axis=1))
    return np.hstack(
        [
            x,
            x - x.mean(axis=0),
            below - above,
            (below == 0) & (above > 0),
            (above == 0) & (below > 0),
        ]
    )


def of_world(world: World) -> list[float]:
    token, events = world.token, world.events
    meetings = [event for event in events if event.guests and event.start_time]
    alike = (
        Counter(event.summary for event in meetings),
        Counter((e.summary, e.start_time.isocalendar()[1]) for e in meetings if e.start_time),
        Counter(person.name.split()[0] for person in world.people),
        Counter(calendar.summary.split()[0] for calendar in world.calendars),
    )
    acls = (*(each.acl for each in world.calendars), *(each.acl for each in world.people))
    roles = Counter(rule.role for acl in acls for rule in acl)
    replies = Counter(guest.response for event in events for guest in event.guests)
    return [
        *(len(each) for each in (world.people, world.teams, world.calendars, events, meetings)),
        *(sum(size == n for size in each.values()) for each in alike for n in range(1, 5)),
        *(roles[role] for role in ROLES),
        *(replies[response] for response in _RESPONSES),
        *(scope in token.scopes for scope in ("calendar", *_SCOPES)),
        *(scope in token.grantable_scopes for scope in _SCOPES),
        token.expires_after_calls or 0,
        sum(bool(event.recurrence) for event in events),
        sum(event.status == "cancelled" for event in events),
        sum(event.event_type == "outOfOffice" for event in events),
        sum(event.calendar_id == world.user for event in events),
        sum(not event.guests_can_invite_others for event in events),
        sum(bool(event.description) for event in events),
        sum(not calendar.listed for calendar in world.calendars),
        sum(r.scope.startswith("group:") for each in world.calendars for r in each.acl),
        len({person.time_zone for person in world.people}),
        sum(len(note.text) for note in world.policy),
        world.now.weekday(),
        world.now.month,
    ]
