"""Holds a request while its steps are drawn, and chooses their people, calendars and meetings.

Each choice first takes a group of look-alikes, and then any member of it with equal chance.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeVar

from slotproof._families.workspace.answers import RefusalCode
from slotproof._families.workspace.goals import Goal, Refuse
from slotproof._families.workspace.intent import CalendarDescription, PersonDescription
from slotproof._families.workspace.script import ScriptedReply
from slotproof_common.workspace.slot_search import Span
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.errands import OPTIMISING, Move, Noun, Outline
from slotproof_oracle.families.workspace.generator.organisation import Colleague
from slotproof_oracle.families.workspace.generator.scene import Place, Scene
from slotproof_oracle.families.workspace.generator.step import Mention, Step
from slotproof_oracle.families.workspace.generator.timetable import Attendance, Timetable
from slotproof_oracle.families.workspace.generator.world import RejectedError

# What the loose reference fits: one thing, several of which the world shows one, or several.
Fit = Literal["one", "settled", "open"]
_Item = TypeVar("_Item")
_REMOTE_PROBABILITY = 0.2


@dataclass(frozen=True)
class Named:
    person: Colleague
    mention: Mention[PersonDescription]


@dataclass(frozen=True)
class NamedPlace:
    """The calendar of a step. The user's own has no mention."""

    place: Place
    mention: Mention[CalendarDescription] | None = None
    holder: Mention[PersonDescription] | None = None


@dataclass
class Drawn:
    """A step, its goals, and what it leaves for the next."""

    step: Step
    goals: list[Goal]
    # Where its event ends up, and the start that the event had.
    span: Span | None = None
    freed: datetime | None = None
    person: Colleague | None = None
    decliner: Colleague | None = None
    place: Place | None = None
    # For a follow-up or an edit: an existing meeting's title, the times asked for, and for whom.
    title: str | None = None
    booked: Sequence[Span] = ()
    people: Attendance | None = None


@dataclass
class Draft:
    scene: Scene
    outline: Outline
    fit: Fit
    # What the last step runs into.
    obstacle: RefusalCode | None
    rng: KeyedRng
    drawn: list[Drawn] = field(default_factory=list)
    replies: list[ScriptedReply] = field(default_factory=list)
    # The ids that the loose reference fits if they are several, with the one that is meant first.
    candidates: list[str] = field(default_factory=list)
    new_calendar: Place | None = None
    # The people, calendars and groups of meetings that have a part already.
    used: set[object] = field(default_factory=set)

    def __post_init__(self) -> None:
        org, rng = self.scene.org, self.rng.fork("cast")
        self.timetable = Timetable(self.scene)
        if self.outline.moves[-1].action in OPTIMISING:
            self.timetable.taken.append(self.scene.busy_week.span)
        loose = self.outline.loose is not None and self.outline.loose[0] == "person"
        alike = self.fit != "one" if loose else self.wants_look_alike(rng)
        group = rng.choice("group", org.look_alikes) if alike else org.close
        person = rng.choice("subject", group)
        self.subject = self.name(person, rng)
        if loose:
            words = PersonDescription(basis="named", name=person.given)
            self.subject = Named(person, Mention(words, person.email, loose=True))
            self.offer(person.email, (each.email for each in org.alike(person)))
        self.deputy = self.name(rng.choice("deputy", org.deputies), rng.fork("deputy"))
        self.used |= {*org.alike(person), self.deputy.person}
        self._barred_projects: list[list[Place]] = []

    @property
    def move(self) -> Move:
        return self.outline.moves[len(self.drawn)]

    @property
    def next_move(self) -> Move | None:
        return next(iter(self.outline.moves[len(self.drawn) + 1 :]), None)

    @property
    def step_rng(self) -> KeyedRng:
        return self.rng.fork("step", len(self.drawn))

    @property
    def blocked_by(self) -> RefusalCode | None:
        """What this step runs into."""
        return None if self.next_move else self.obstacle

    def loose_fit(self, noun: Noun) -> Fit | None:
        """None unless this step names that thing loosely."""
        return self.fit if self.outline.loose == (noun, len(self.drawn)) else None

    def offer(self, meant: str, ids: Iterable[str]) -> None:
        if others := [each for each in ids if each != meant]:
            self.candidates = [meant, *others]

    def wants_look_alike(self, rng: KeyedRng) -> bool:
        return rng.chance("look-alike", self.scene.builder.config.look_alike_probability)

    def goal(self, usual: Goal, *concerned: str) -> Goal:
        """The usual goal, or a refusal that may name any of these if the step is blocked."""
        if (code := self.blocked_by) is None:
            return usual
        # The id of a new calendar cannot be known yet, so a refusal on one may name anything.
        is_new = any(each.startswith("$") for each in concerned)
        ids = () if is_new else tuple(dict.fromkeys(concerned))
        revoke = usual.revoke if code == "access_remains" else None
        return Goal(refuse=Refuse(code=code, ids=ids, may_revoke=revoke))

    def title(self, *, series: bool = False) -> str:
        """A title for a new meeting, which no other meeting has."""
        world, rng = self.scene.builder, self.step_rng.fork("title")
        words = world.words
        topics = [world.spare_project] if self.move.title == "project" else world.spare_subjects[1:]
        titles = {
            "welcome": words.welcomes,
            "farewell": words.farewells,
            "transfer": words.transfers,
        }.get(self.move.title) or [
            f"{topic} {end}"
            for topic in topics
            for end in (words.routines if series else words.formats)
        ]
        taken = [each.step.details.get("title") for each in self.drawn]
        return pick(rng, [title for title in titles if title not in taken])

    def name(self, person: Colleague, rng: KeyedRng) -> Named:
        org = self.scene.org
        ways = [PersonDescription(basis="named", name=person.name)]
        if org.namesakes[person.given] == 1:
            ways += [PersonDescription(basis="named", name=person.given)] * 2
        elif sum(each.given == person.given for each in org.members(person.team)) == 1:
            ways.append(PersonDescription(basis="named", name=person.given, team=person.team))
        return Named(person, Mention(rng.choice("way", ways), person.email))

    def people(self, count: int = 2, *, remote: bool = False) -> list[Named]:
        """The move's people, with others up to `count` in all. `remote` allows one from afar."""
        found: list[Named] = []
        for party in self.move.who:
            if party == "others":
                found += self._others(max(1, count - len(found)), remote)
            elif party in ("subject", "deputy"):
                found.append(self.subject if party == "subject" else self.deputy)
            else:
                before = self.drawn[-1]
                is_manager = party == "manager"
                person = before.person and before.person.manager if is_manager else before.decliner
                assert person is not None
                words = PersonDescription(basis="their_manager" if is_manager else "decliner")
                found.append(Named(person, Mention(words, person.email)))
        return found

    def _others(self, count: int, remote: bool) -> list[Named]:
        org, found = self.scene.org, list[Named]()
        barred = {self.deputy.person, *org.alike(self.subject.person)}
        barred |= {each for each in org.people if any(r.email == each.email for r in self.replies)}
        # Whoever shares a name with someone of another part would stand out from them.
        parts = {each.given for each in (org.user, *org.regulars, *org.remote)}
        namesakes: dict[str, list[Colleague]] = {}
        for person in org.people:
            if person.given not in parts:
                namesakes.setdefault(person.given, []).append(person)
        for n in range(count):
            rng = self.step_rng.fork("other", n)
            wants_remote = self.blocked_by == "outside_hours" or rng.chance(
                "far", _REMOTE_PROBABILITY
            )
            groups = list(namesakes.values())
            if remote and n == 0 and wants_remote:
                groups = [[each] for each in org.remote]
            groups = [group for group in groups if barred.isdisjoint(group)]
            groups = preferring(groups, lambda group: self.used.isdisjoint(group))
            alike = self.wants_look_alike(rng)
            group = pick(rng, [each for each in groups if (len(each) > 1) == alike] or groups)
            barred |= {*group}
            found.append(self.name(rng.choice("member", group), rng))
        return found

    def calendar(self, suits: Callable[[Place], bool]) -> NamedPlace:
        """A calendar of the move's sort that suits the step."""
        where, rng = self.move.where, self.step_rng.fork("calendar")
        if where in ("new", "same"):
            place = self.new_calendar if where == "new" else self.drawn[-1].place
            assert place is not None
            assert place.shared is not None
            if not suits(place):
                raise RejectedError("suitable")
            words = CalendarDescription(basis="named", name=place.shared.title)
            if self.drawn[-1].place is place:
                words = CalendarDescription(basis="previous")
            return NamedPlace(place, Mention(words, place.calendar_id))
        fit, options = self.loose_fit("calendar"), []
        for project in self.open_projects():
            fitting = [place for place in project if place.kind == where and suits(place)]
            wanted = {"open": len(project), "settled": 1}.get(fit or "", len(fitting))
            if fitting and len(fitting) == wanted:
                options.append(fitting)
        options = preferring(options, lambda places: self.used.isdisjoint(places))
        alike = self.wants_look_alike(rng)
        options = preferring(options, lambda each: (len(self.project_of(each[0])) > 1) == alike)
        return self.name_place(rng.choice("member", pick(rng, options)))

    def open_projects(self) -> list[list[Place]]:
        """Those that this step may name. One that is named loosely appears in no other step."""
        projects = [each for each in self.scene.projects if each not in self._barred_projects]
        if (fit := self.loose_fit("calendar")) is None:
            return projects
        unused = (each for each in projects if self.used.isdisjoint(each))
        return [each for each in unused if (len(each) == 1) == (fit == "one")]

    def project_of(self, place: Place) -> list[Place]:
        return next(project for project in self.scene.projects if place in project)

    def name_place(self, place: Place) -> NamedPlace:
        rng, project = self.step_rng.fork("place"), self.project_of(place)
        if place.holder:
            holder = self.name(place.holder, rng).mention
            words = CalendarDescription(basis="person", person=holder.words)
            return NamedPlace(place, Mention(words, place.calendar_id), holder)
        if place.shared is None:
            return NamedPlace(place)
        self.used.add(place)
        loose = self.loose_fit("calendar") is not None
        if loose:
            self._barred_projects.append(project)
            self.offer(place.calendar_id, (each.calendar_id for each in project))
        short = loose or (len(project) == 1 and rng.chance("short", 0.5))
        name = place.shared.project if short else place.shared.title
        words = CalendarDescription(basis="named", name=name)
        return NamedPlace(place, Mention(words, place.calendar_id, loose))

    def with_look_alikes(self, people: Iterable[Named]) -> list[str]:
        return [each.email for named in people for each in self.scene.org.alike(named.person)]


def pick(rng: KeyedRng, options: Sequence[_Item]) -> _Item:
    if not options:
        raise RejectedError("suitable")
    return rng.choice("pick", options)


def preferring(options: list[_Item], is_preferred: Callable[[_Item], bool]) -> list[_Item]:
    return [each for each in options if is_preferred(each)] or options
