"""Generates a workspace's people, teams and rooms, and its current date."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

from slotproof._families.agenda.task import WorkingHours
from slotproof._families.workspace.world import AclRule, Note, Team, WorldPerson, WorldRoom
from slotproof._zones import zone_named
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.week import (
    _COMPANIES,
    _weeks_before_a_change,
    instant_at,
)
from slotproof_oracle.families.workspace.generator.presets import WorkspaceConfig
from slotproof_oracle.families.workspace.generator.vocabulary import Vocabulary

_TEAM_SIZE = 5
_HOURS = (("08:00", "16:30"), ("08:30", "17:00"), ("09:00", "17:00"), ("09:00", "18:00"))
_JOBS = ("Analyst", "Associate", "Coordinator", "Specialist", "Adviser")
_CAPACITIES = (8, 4, 3, 12, 6)
# So many given names are never shared by chance, so that a request can use them alone.
_RARE_NAMES = 20
# How many people, calendars or events look alike, where any do.
GROUP_SIZES = (2, 2, 3, 4)
_REMOTE_ZONES = (
    *("Pacific/Honolulu", "America/Anchorage", "America/Vancouver", "America/Edmonton"),
    *("America/Lima", "America/Montevideo", "Atlantic/Reykjavik", "Europe/Warsaw"),
    *("Europe/Istanbul", "Asia/Karachi", "Asia/Bangkok", "Asia/Seoul", "Pacific/Noumea"),
)
# One remote colleague sleeps through the head office's morning, and one through its afternoon.
_REMOTE_OFFSETS = (timedelta(hours=-6), timedelta(hours=8))


@dataclass(eq=False)
class Colleague:
    given: str
    surname: str
    email: str
    zone: str
    team: str
    job: str
    hours: WorkingHours
    manager: "Colleague | None"
    acl: tuple[AclRule, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.given} {self.surname}"


class Organisation:
    """The user works at the head office. Each team has a lead, who manages its other members."""

    def __init__(self, config: WorkspaceConfig, words: Vocabulary, rng: KeyedRng):
        self._rng, self._words = rng, words
        self.domain = rng.choice("domain", words.domains)
        self.zone, *others = rng.choice("company", _COMPANIES)
        offices = (self.zone, *rng.shuffled("offices", others))
        self.zones = offices[: rng.integer("zones", config.zone_count_range)]
        morning = 7 * 60 + 15 * rng.integer("now", (0, 5))
        self.now = config.now or instant_at(self._today(), morning, self.zone)
        self.today = self.now.astimezone(zone_named(self.zone)).date()

        headcount = rng.integer("people", config.people_range)
        self.teams = rng.shuffled("teams", words.teams)[: max(3, headcount // _TEAM_SIZE)]
        self.people: list[Colleague] = []
        self.namesakes: Counter[str] = Counter()
        self._given = rng.shuffled("given", words.given_names)
        self._names: set[tuple[str, str]] = set()
        self._leads: dict[str, Colleague] = {}
        for team in self.teams:
            self._leads[team] = self.add_person(team=team)
        # Neither the user nor anyone whom an errand is about belongs to the last team.
        *self._near_teams, self.other_team = self.teams
        self.user = self._add_near(zone=self.zone)
        groups = 1 + round(2 * config.look_alike_probability)
        # Each group shares a given name. An errand is about one of them, or about one of `close`.
        self.look_alikes = [self._add_look_alikes(rng.fork("group", n)) for n in range(groups)]
        self.close = [self._add_near() for _ in range(4)]
        self.deputies = [
            self.add_person(team=self.other_team, zone=self.zone, rare=True) for _ in range(2)
        ]
        self.remote = [self._add_near(zone=self._zone_at(each)) for each in _REMOTE_OFFSETS]
        self.hosts = [self.add_person(zone=self.zone, rare=True) for _ in range(3)]
        # The guests of the meetings that a request can concern.
        self.regulars = [*self._leads.values(), *self.hosts]
        while len(self.people) < headcount:
            self.add_person()
        self.rooms = self._rooms(headcount)

    def add_person(
        self,
        *,
        team: str | None = None,
        zone: str | None = None,
        rare: bool = False,
        name: tuple[str, str] | None = None,
    ) -> Colleague:
        """Adds a person. A `rare` one has a given name that nobody else gets by chance."""
        rng = self._rng.fork("person", len(self.people))
        given, surname = name or self._name(rng, rare)
        team = team or rng.choice("team", self.teams)
        lead = self._leads.get(team)
        start, end = rng.choice("hours", _HOURS)
        person = Colleague(
            given,
            surname,
            email=f"{given}.{surname}@{self.domain}".lower(),
            zone=zone or rng.choice("zone", (self.zone, *self.zones)),
            team=team,
            job=rng.choice("job", _JOBS) if lead else "Team lead",
            hours=WorkingHours(start=start, end=end, weekdays=(1, 2, 3, 4, 5)),
            manager=lead,
        )
        self.people.append(person)
        self._names.add((given, surname))
        self.namesakes[given] += 1
        return person

    @property
    def subjects(self) -> list[Colleague]:
        """Those whom an errand can be about."""
        return [*self.close, *(person for group in self.look_alikes for person in group)]

    def alike(self, person: Colleague) -> list[Colleague]:
        """The person and their look-alikes."""
        return next((group for group in self.look_alikes if person in group), [person])

    def team_address(self, team: str) -> str:
        return f"{team.lower()}@{self.domain}"

    def members(self, team: str) -> list[Colleague]:
        return [person for person in self.people if person.team == team]

    def directory(self) -> tuple[tuple[WorldPerson, ...], tuple[Team, ...]]:
        """In the order of their addresses, which says nothing of who was added for a request."""
        people = tuple(
            WorldPerson(
                email=person.email,
                name=person.name,
                time_zone=person.zone,
                title=person.job,
                manager=person.manager.email if person.manager else None,
                working_hours=(person.hours,),
                acl=person.acl,
                notes=person.notes,
            )
            for person in sorted(self.people, key=lambda person: person.email)
        )
        teams = tuple(
            Team(
                email=self.team_address(team),
                name=team,
                members=tuple(sorted(person.email for person in self.members(team))),
            )
            for team in sorted(self.teams)
        )
        return people, teams

    def _add_near(self, zone: str | None = None) -> Colleague:
        team = self._rng.choice(f"near {len(self.people)}", self._near_teams)
        return self.add_person(team=team, zone=zone, rare=True)

    def _add_look_alikes(self, rng: KeyedRng) -> list[Colleague]:
        """They share an office, so that no hour suits one of them and not another."""
        given, _ = self._name(rng, rare=True)
        surnames = [name for pair in rng.shuffled("pairs", self._words.surnames) for name in pair]
        zone, teams = rng.choice("zone", self.zones), rng.shuffled("teams", self._near_teams)
        return [
            self.add_person(team=teams[n % len(teams)], zone=zone, name=(given, surnames[n]))
            for n in range(rng.choice("size", GROUP_SIZES))
        ]

    def _zone_at(self, offset: timedelta) -> str:
        """The remote zone whose clock is nearest to the head office's plus this offset."""
        day = timedelta(days=1)

        def ahead(zone: str) -> timedelta:
            return self.now.astimezone(zone_named(zone)).utcoffset() or timedelta()

        wanted = ahead(self.zone) + offset
        return min(_REMOTE_ZONES, key=lambda z: abs((ahead(z) - wanted + day / 2) % day - day / 2))

    def _today(self) -> date:
        """Some weeks before the user's clocks change, so that a new series can cross the change."""
        monday = self._rng.choice("week", _weeks_before_a_change((self.zone,)))
        monday -= timedelta(weeks=self._rng.integer("weeks before", (1, 5)))
        return monday + timedelta(days=self._rng.integer("weekday", (0, 4)))

    def _name(self, rng: KeyedRng, rare: bool) -> tuple[str, str]:
        rares, commons = self._given[:_RARE_NAMES], self._given[_RARE_NAMES:]
        unused = [given for given in (rares if rare else commons) if not self.namesakes[given]]
        for attempt in range(len(self.people) + 1_000):
            given = unused[0] if unused else rng.choice(f"given {attempt}", commons)
            surname = rng.choice(
                f"twin {attempt}", rng.choice(f"pair {attempt}", self._words.surnames)
            )
            if (given, surname) not in self._names:
                return given, surname
        raise AssertionError("the vocabulary has more names than the largest organisation")

    def _rooms(self, headcount: int) -> tuple[WorldRoom, ...]:
        at_home = min(2 + headcount // 25, 5)
        zones = (*[self.zone] * at_home, *self.zones[1:])
        rooms = (
            WorldRoom(
                email=f"{name.lower()}.room@{self.domain}",
                name=name,
                time_zone=zone,
                capacity=_CAPACITIES[number % len(_CAPACITIES)],
                building=city(zone),
            )
            for number, (zone, name) in enumerate(
                zip(zones, self._rng.shuffled("rooms", self._words.rooms), strict=False)
            )
        )
        return tuple(sorted(rooms, key=lambda room: room.email))


def city(zone: str) -> str:
    return zone.rpartition("/")[2].replace("_", " ")
