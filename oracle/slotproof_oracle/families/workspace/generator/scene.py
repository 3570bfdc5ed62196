"""Draws a world before any request: its look-alikes, and all that a request could run into.

Nothing here knows the kind of the task. So the world cannot show which of some look-alikes a
request will mean, or whether the request must be refused or asked about.
"""

from dataclasses import dataclass
from typing import Literal

from slotproof._families.workspace.world import AclRule, Role
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.background import add_background
from slotproof_oracle.families.workspace.generator.busy_week import BusyWeek
from slotproof_oracle.families.workspace.generator.fault_injection import draw_missing_scope
from slotproof_oracle.families.workspace.generator.meetings import MeetingGroup, Meetings, Spread
from slotproof_oracle.families.workspace.generator.organisation import GROUP_SIZES, Colleague
from slotproof_oracle.families.workspace.generator.presets import WorkspaceConfig
from slotproof_oracle.families.workspace.generator.twists.invitations import add_invitations
from slotproof_oracle.families.workspace.generator.vocabulary import VOCABULARIES
from slotproof_oracle.families.workspace.generator.world import SharedCalendar, WorldBuilder

PlaceKind = Literal["own", "shared", "colleague"]

_HELD: tuple[Role, ...] = ("reader", "reader", "writer")
_WRITING: tuple[Role, ...] = ("writer", "writer", "writerWithoutPrivateAccess")
_COLLEAGUES: tuple[Role, ...] = ("writer", "reader", "freeBusyReader")
# The groups of meetings on a calendar: how each is spread, and whether it holds series.
_FEW: tuple[tuple[Spread, bool], ...] = (("alone", False), ("weeks", False), ("alone", True))
_MANY = (*_FEW, ("days", False), ("days", True))
_OWN = (*_MANY, ("alone", False), ("alone", False), ("alone", True))


@dataclass(frozen=True, eq=False)
class Place:
    """A calendar that a request can name, and the user's role on it."""

    calendar_id: str
    kind: PlaceKind
    role: Role
    shared: SharedCalendar | None = None
    holder: Colleague | None = None


class Scene:
    """A finished world, and an index of what requests can concern."""

    def __init__(self, config: WorkspaceConfig, split: str, rng: KeyedRng) -> None:
        self.split = split
        self.builder = world = WorldBuilder(config, VOCABULARIES[split], rng.fork("world"))
        self.org = world.org
        self.missing_scope = draw_missing_scope(config, rng.fork("token"))
        self.busy_week = BusyWeek(world, rng.fork("busy week"))
        self.own = Place(world.user.email, "own", "owner")
        # Each list holds calendars that look alike.
        self.projects: list[list[Place]] = [[self.own]]
        self.groups: list[tuple[Place, MeetingGroup]] = []
        self._meetings = Meetings(world, self.busy_week.packed_day, rng.fork("meetings"))
        self.one_to_ones = self._meetings.add_one_to_ones()
        self._add_meetings(self.own, _OWN)
        for spread in ("alone", "weeks"):
            self.groups.append((self.own, self._meetings.add_invitations(spread)))
        self._add_owned_projects(rng.fork("owned"))
        self._add_others_projects(rng.fork("others"))
        self._add_colleagues()
        self.busy_week.fill()
        first = len(world.events)
        add_background(world, rng.fork("background"))
        own = {group.members[0].event.summary for place, group in self.groups if place is self.own}
        self.planted = add_invitations(
            world, split, sorted(filter(None, own)), world.events[first:], rng.fork("outsiders")
        )
        self.workspace = Workspace(BaseWorld(world.build()))

    def _add_owned_projects(self, rng: KeyedRng) -> None:
        org = self.org
        # Every subject has a rule on both, and keeps access through their team on exactly one.
        teams = rng.shuffled("teams", sorted({person.team for person in org.subjects}))
        for half in (0, 1):
            [place] = self._add_project("owner", 1, rng.fork("held", half))
            self._grant(place, org.subjects, rng.fork("held", half))
            self._grant_teams(place, teams[half::2])

        # The subjects are dealt out over these, so no two who look alike have access to the same.
        size = max(map(len, org.look_alikes))
        dealt = self._add_project("owner", size, rng.fork("dealt"))
        for n, place in enumerate(dealt):
            self._grant(place, org.subjects[n::size], rng.fork("dealt", n))

        # No subject has any access to these.
        closed = self._add_project("owner", 1, rng.fork("closed"))
        alike = self._add_project("owner", rng.choice("size", GROUP_SIZES), rng.fork("alike"))
        for place in (*closed, *alike):
            self._grant_teams(place, [org.other_team])
        self._add_shared_meetings(alike)

    def _add_others_projects(self, rng: KeyedRng) -> None:
        [writable] = self._add_project(rng.choice("role", _WRITING), 1, rng.fork("writable"))
        self._add_meetings(writable, _MANY)
        [readable] = self._add_project("reader", 1, rng.fork("readable"))
        self._add_meetings(readable, _FEW)
        [opaque] = self._add_project("freeBusyReader", 1, rng.fork("opaque"))
        self._add_meetings(opaque, _FEW[:2])
        places = [readable]
        if rng.chance("alike", self.builder.config.look_alike_probability):
            alike = self._add_project("reader", rng.choice("size", GROUP_SIZES), rng.fork("alike"))
            self._add_shared_meetings(alike)
            places += alike
        for n, place in enumerate(places):
            self._grant(place, self.org.subjects, rng.fork("held", n))

    def _add_colleagues(self) -> None:
        for holder, role in zip(self.org.hosts, _COLLEAGUES, strict=True):
            if role != "freeBusyReader":
                holder.acl = (AclRule(scope=f"user:{self.org.user.email}", role=role),)
            place = Place(holder.email, "colleague", role, holder=holder)
            self.projects.append([place])
            self._add_meetings(place, {"writer": _MANY, "reader": _FEW}.get(role, _FEW[:1]))

    def _add_project(self, role: Role, size: int, rng: KeyedRng) -> list[Place]:
        calendars = self.builder.add_project(role, size, rng)
        self.projects.append([Place(each.calendar_id, "shared", role, each) for each in calendars])
        return self.projects[-1]

    def _add_meetings(self, place: Place, groups: tuple[tuple[Spread, bool], ...]) -> None:
        for spread, series in groups:
            # The user cannot change a series on such a calendar, but may ask how often it meets.
            gaps = series and place.role == "reader"
            group = self._meetings.add(place.calendar_id, spread, series=series, gaps=gaps)
            self.groups.append((place, group))

    def _add_shared_meetings(self, alike: list[Place]) -> None:
        """Each of these calendars gets a meeting of its own, and two that the others have too."""
        for place in alike:
            self._add_meetings(place, _FEW[:1])
        for series in (False, True):
            copies = self._meetings.add_copies([each.calendar_id for each in alike], series=series)
            self.groups += zip(alike, copies, strict=True)

    def _grant(self, place: Place, people: list[Colleague], rng: KeyedRng) -> None:
        assert place.shared is not None
        for n, person in enumerate(people):
            place.shared.rules[f"user:{person.email}"] = rng.choice(f"role {n}", _HELD)

    def _grant_teams(self, place: Place, teams: list[str]) -> None:
        assert place.shared is not None
        place.shared.rules |= {f"group:{self.org.team_address(team)}": "reader" for team in teams}
