"""Defines a workspace's world: an organisation, its calendars, and the agent's user."""

import re
from collections.abc import Collection, Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from slotproof._families.agenda.task import WorkingHours
from slotproof._families.workspace.events import (
    CalendarId,
    Email,
    Event,
    Extra,
    Line,
    Reminders,
    TerseModel,
    Text,
    is_private,
    original_start,
    series_id_of,
)
from slotproof._models.base import Flag, Label, Model, Whole, refusal, refuse_repeats
from slotproof._models.times import Date, Instant, ZoneName
from slotproof._text import nearest, quoted

MAX_PEOPLE = 5_000
MAX_CALENDARS = 1_000
MAX_EVENTS = 50_000
MAX_RULES = 200
MAX_NOTES = 20
CALENDAR_COLOR_COUNT = 24

# From the weakest to the strongest.
Role = Literal["none", "freeBusyReader", "reader", "writerWithoutPrivateAccess", "writer", "owner"]
Scope = Literal[
    "calendar",
    "calendar.readonly",
    "calendar.events",
    "calendar.events.readonly",
    "calendar.events.owned",
    "calendar.events.owned.readonly",
    "calendar.freebusy",
    "calendar.acls",
    "calendar.acls.readonly",
    "calendar.calendars",
    "calendar.calendars.readonly",
    "calendar.calendarlist",
    "calendar.calendarlist.readonly",
    "calendar.settings",
    "calendar.settings.readonly",
]

_RULE_SCOPE = re.compile(r"default|(user|group):[^@\s]+@[^@\s]+|domain:[a-z0-9-]+(\.[a-z0-9-]+)+")


def _rule_scope(text: str) -> str:
    if not _RULE_SCOPE.fullmatch(scope := text.strip().lower()):
        forms = '"user:EMAIL", "group:EMAIL", "domain:NAME" or "default"'
        raise refusal(f"{quoted(text)} is not a rule's scope; write {forms}")
    return scope


class AclRule(Model):
    """Gives a role on a calendar. The scope is also the rule's id, and "none" gives nothing."""

    scope: Annotated[str, Field(strict=True, max_length=210), AfterValidator(_rule_scope)]
    role: Role


# A calendar in the log also has the rules for its owner and its domain.
Acl = Annotated[tuple[AclRule, ...], Field(max_length=MAX_RULES + 2)]


class Note(Model):
    """A dated text. Where two notes contradict each other, the later one holds."""

    date: Date
    text: Text


_Notes = Annotated[tuple[Note, ...], Field(max_length=MAX_NOTES)]


class WorldPerson(TerseModel):
    """Someone in the directory. Their primary calendar has their address as its id."""

    email: Email
    name: Label
    time_zone: ZoneName | None = None
    title: Label | None = None
    manager: Email | None = None
    working_hours: Annotated[tuple[WorkingHours, ...], Field(max_length=50)] = ()
    acl: Acl = ()
    listed: Flag = False
    notes: _Notes = ()


class Team(TerseModel):
    """A group. A calendar can be shared with it, and inviting it invites its members."""

    email: Email
    name: Label
    members: Annotated[tuple[Email, ...], Field(max_length=MAX_PEOPLE)] = ()


class WorldRoom(TerseModel):
    """A room, which is booked by inviting its address and declines if it is taken."""

    email: Email
    name: Label
    time_zone: ZoneName | None = None
    capacity: Annotated[int, Whole(0, 1_000_000)] | None = None
    building: Label | None = None
    features: Annotated[tuple[Label, ...], Field(max_length=20)] = ()
    acl: Acl = ()
    listed: Flag = False


class Calendar(TerseModel):
    """A calendar beside the primary ones. Its owner needs no rule."""

    calendar_id: CalendarId
    summary: Line
    owner: Email
    description: Text | None = None
    location: Line | None = None
    time_zone: ZoneName | None = None
    acl: Acl = ()
    # Whether it starts in the user's calendar list, if they have any access to it.
    listed: Flag = True


def _calendar_color(color_id: str) -> str:
    if color_id not in map(str, range(1, CALENDAR_COLOR_COUNT + 1)):
        raise refusal(f'must be from "1" to "{CALENDAR_COLOR_COUNT}"')
    return color_id


CalendarColor = Annotated[Label, AfterValidator(_calendar_color)]


class Subscription(TerseModel):
    """An entry in the user's calendar list."""

    calendar_id: CalendarId
    summary_override: Line | None = None
    color_id: CalendarColor | None = None
    hidden: Flag = False
    selected: Flag = True
    default_reminders: Reminders = ()
    # Google's backgroundColor and foregroundColor, and its notificationSettings.
    rgb_colors: Extra | None = None
    notifications: Extra | None = None


_Scopes = Annotated[tuple[Scope, ...], Field(max_length=20)]


class Token(TerseModel):
    """The user's OAuth token as the agent first holds it."""

    scopes: Annotated[_Scopes, AfterValidator(lambda given: given or ("calendar",))] = ("calendar",)
    # The clock stands still, so a token's life is counted in calls. A renewed one does not expire.
    expires_after_calls: Annotated[int, Whole(0, 1_000_000)] | None = None
    # What the user agrees to add when the agent renews the token and asks for it.
    grantable_scopes: _Scopes = ()


class World(TerseModel):
    """An organisation at one instant. docs/families/workspace-api.md has the rules."""

    now: Instant
    user: Email
    # For each person, room and calendar that names none.
    time_zone: ZoneName = "UTC"
    # What the user's domain has on each person's and room's calendar with no rule for it.
    default_role: Role = "freeBusyReader"
    token: Token = Token.model_construct()
    people: Annotated[tuple[WorldPerson, ...], Field(min_length=1, max_length=MAX_PEOPLE)]
    teams: Annotated[tuple[Team, ...], Field(max_length=MAX_CALENDARS)] = ()
    rooms: Annotated[tuple[WorldRoom, ...], Field(max_length=MAX_CALENDARS)] = ()
    calendars: Annotated[tuple[Calendar, ...], Field(max_length=MAX_CALENDARS)] = ()
    events: Annotated[tuple[Event, ...], Field(max_length=MAX_EVENTS)] = ()
    policy: _Notes = ()
    # These take the place of the plain entries that `listed` gives.
    calendar_list: Annotated[tuple[Subscription, ...], Field(max_length=MAX_CALENDARS)] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check_ids()
        people = {person.email for person in self.people}
        teams = {team.email for team in self.teams}
        require_known(self.user, people, "people", "user")
        for n, person in enumerate(self.people):
            if person.manager:
                require_known(person.manager, people, "people", "people", n, "manager")
        for n, team in enumerate(self.teams):
            for m, member in enumerate(team.members):
                require_known(member, people, "people", "teams", n, "members", m)
        for n, calendar in enumerate(self.calendars):
            require_known(calendar.owner, people, "people", "calendars", n, "owner")
        for name in ("people", "rooms", "calendars"):
            for n, holder in enumerate(getattr(self, name)):
                self._check_rules(holder.acl, people, teams, name, n, "acl")
        check_events(self, ((("events", n), event) for n, event in enumerate(self.events)))
        self._check_occurrences()
        self._check_calendar_list()
        return self

    def _check_calendar_list(self) -> None:
        ids, known = [entry.calendar_id for entry in self.calendar_list], calendar_ids_of(self)
        refuse_repeats(ids, "calendar_list", "calendar_id", "keep one entry")
        for n, calendar_id in enumerate(ids):
            at = ("calendar_list", n, "calendar_id")
            if calendar_id == "primary":
                raise refusal(f"is no id in a world; write {quoted(self.user)}", *at)
            require_known(calendar_id, known, "calendars", *at)

    def _check_ids(self) -> None:
        taken = {"primary"}
        for name in ("people", "teams", "rooms", "calendars"):
            field = "calendar_id" if name == "calendars" else "email"
            for n, entry in enumerate(getattr(self, name)):
                if (identifier := getattr(entry, field)) in taken:
                    raise refusal(f"{quoted(identifier)} is taken; give another", name, n, field)
                taken.add(identifier)
        refuse_repeats((event.event_id for event in self.events), "events", "event_id")

    def _check_rules(self, acl: Acl, people: set[str], teams: set[str], *at: str | int) -> None:
        if len(acl) > MAX_RULES:
            raise refusal(f"must have at most {MAX_RULES} entries, not {len(acl)}", *at)
        for n, rule in enumerate(acl):
            kind, _, value = rule.scope.partition(":")
            if any(earlier.scope == rule.scope for earlier in acl[:n]):
                raise refusal(f"{quoted(rule.scope)} has two rules; keep one", *at, n, "scope")
            if kind == "group":
                require_known(value, teams, "teams", *at, n, "scope")
            elif kind == "user" and value.endswith(f"@{domain_of(self)}"):
                require_known(value, people, "people", *at, n, "scope")

    def _check_occurrences(self) -> None:
        changed = [(n, e, id_) for n, e in enumerate(self.events) if (id_ := series_id_of(e))]
        series = {event.event_id: event for event in self.events if event.recurrence}
        for n, event, series_id in changed:
            if series_id not in series:
                problem = f"names an occurrence of {quoted(series_id)}, which is no series"
                advice = 'add that series, or end the id in something other than "_" and a date'
                raise refusal(f"{problem}; {advice}", "events", n, "event_id")
            if original_start(series[series_id], event.event_id) is None:
                problem = "names a start that its series does not have; write the start in UTC"
                raise refusal(f"{quoted(event.event_id)} {problem}", "events", n, "event_id")
            if event.calendar_id != series[series_id].calendar_id:
                raise refusal("differs from its series'; use that one", "events", n, "calendar_id")
            if is_private(event) != is_private(series[series_id]):
                raise refusal("differs from its series'; use that one", "events", n, "visibility")


def nearest_id(wanted: str, known: Collection[str]) -> str | None:
    """Judged on the name alone, since a shared domain makes any two addresses look alike."""

    def name(id_: str) -> str:
        return id_.partition("@")[0].rpartition(":")[2]

    closest = nearest(name(wanted), map(name, known))
    namesakes = [id_ for id_ in known if name(id_) == closest]
    return nearest(wanted, namesakes) or next(iter(namesakes), None)


def require_known(wanted: str, known: Collection[str], where: str, *path: str | int) -> None:
    if wanted not in known:
        guess = nearest_id(wanted, sorted(known))
        advice = f"did you mean {quoted(guess)}?" if guess else "add it there"
        raise refusal(f"{quoted(wanted)} is not among the {where}; {advice}", *path)


def domain_of(world: World) -> str:
    return world.user.partition("@")[2]


def calendar_ids_of(world: World) -> set[str]:
    addresses = {person.email for person in world.people} | {room.email for room in world.rooms}
    return addresses | {calendar.calendar_id for calendar in world.calendars}


def check_events(world: World, events: Iterable[tuple[tuple[str | int, ...], Event]]) -> None:
    """Refuse an event, at its path, that names what the world lacks."""
    calendars, suffix = calendar_ids_of(world), f"@{domain_of(world)}"
    invitable = calendars - {calendar.calendar_id for calendar in world.calendars}
    people = {person.email for person in world.people}
    for at, event in events:
        require_known(event.calendar_id, calendars, "calendars", *at, "calendar_id")
        if event.event_type != "default" and event.calendar_id not in people:
            problem = f"is {event.event_type}, which only a person's own calendar can hold"
            raise refusal(f"{problem}; remove it", *at, "event_type")
        for n, guest in enumerate(event.guests):
            if guest.email not in invitable and guest.email.endswith(suffix):
                where = (*at, "guests", n, "email")
                require_known(guest.email, invitable, "people and rooms", *where)
