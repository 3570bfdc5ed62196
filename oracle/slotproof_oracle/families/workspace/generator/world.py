"""Collects the calendars and events of a world as they are drawn."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import count
from typing import Any

from slotproof._families.workspace.events import Event, Guest, Response
from slotproof._families.workspace.world import AclRule, Calendar, Role, World, WorldPerson
from slotproof._zones import zone_named
from slotproof_common.workspace.slot_search import Span
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.week import instant_at
from slotproof_oracle.families.workspace.generator.house_policy import house_policy
from slotproof_oracle.families.workspace.generator.organisation import Colleague, Organisation
from slotproof_oracle.families.workspace.generator.presets import WorkspaceConfig
from slotproof_oracle.families.workspace.generator.vocabulary import Vocabulary

DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
MINUTE = timedelta(minutes=1)
_QUARTER_HOUR = 15 * 60
_SPARE_SUBJECTS = 4


class RejectedError(Exception):
    """The candidate is not a fair task. The argument names the criterion that it fails."""


@dataclass(eq=False)
class SharedCalendar:
    calendar_id: str
    project: str
    purpose: str
    owner: Colleague
    rules: dict[str, Role]
    listed: bool = True

    @property
    def title(self) -> str:
        return f"{self.project} {self.purpose}"


class WorldBuilder:
    def __init__(self, config: WorkspaceConfig, words: Vocabulary, rng: KeyedRng):
        self.config, self.words = config, words
        self.org = Organisation(config, words, rng.fork("people"))
        self.user = self.org.user
        self.calendars: list[SharedCalendar] = []
        self.events: list[Event] = []
        self.outsiders: list[WorldPerson] = []
        subjects = rng.shuffled("subjects", words.subjects)
        # The world never uses the spare words, so a request can name something new with them.
        self.spare_subjects, subjects = subjects[:_SPARE_SUBJECTS], subjects[_SPARE_SUBJECTS:]
        self.spare_project, *self.projects = rng.shuffled("projects", words.projects)
        self._titles = {
            series: rng.shuffled(f"titles {series}", [f"{s} {f}" for s in subjects for f in ends])
            for series, ends in ((False, words.formats), (True, words.routines))
        }
        # The quarter hours that the user's own meetings take, and that nothing else of theirs may.
        self._reserved: set[int] = set()
        self._rng, self._serial = rng, count()

    def new_id(self) -> str:
        """A random id of fixed length. Google's ids use the digits and a to v."""
        return f"e{self._rng.integer(f'id {next(self._serial)}', (0, 16**13 - 1)):013x}"

    def take_title(self, *, series: bool) -> str:
        """A title that no later call gives."""
        return self._titles[series].pop()

    def some_title(self, rng: KeyedRng, *, series: bool = False) -> str:
        """One of the titles that are left, which the background may repeat."""
        return rng.choice("title", self._titles[series])

    def add_project(self, role: Role, size: int, rng: KeyedRng) -> list[SharedCalendar]:
        """Adds calendars of one project, on each of which the user has this role."""
        leads = [person for person in self.org.people if person.manager is None]
        scopes = f"user:{self.user.email}", f"group:{self.org.team_address(self.user.team)}"
        project = self.projects.pop()
        calendars = [
            SharedCalendar(
                calendar_id=f"c{self.new_id()[1:]}@calendars.{self.org.domain}",
                project=project,
                purpose=purpose,
                owner=self.user if role == "owner" else rng.choice(f"owner {n}", leads),
                rules={} if role in ("owner", "none") else {rng.choice(f"by {n}", scopes): role},
                listed=role == "owner"
                or not rng.chance(f"unlisted {n}", self.config.unlisted_probability),
            )
            for n, purpose in enumerate(rng.shuffled("purposes", self.words.purposes)[:size])
        ]
        self.calendars += calendars
        return calendars

    def add_event(self, calendar_id: str, title: str, span: Span, **fields: Any) -> Event:
        self.events.append(event := self.make_event(calendar_id, title, span, **fields))
        return event

    def make_event(self, calendar_id: str, title: str, span: Span, **fields: Any) -> Event:
        fields = {"event_id": self.new_id(), "time_zone": self.org.zone} | fields
        return Event(
            calendar_id=calendar_id, summary=title, start_time=span[0], end_time=span[1], **fields
        )

    def at(self, day: date, minutes: int) -> datetime:
        return instant_at(day, minutes, self.org.zone)

    def local(self, instant: datetime) -> datetime:
        return instant.astimezone(zone_named(self.org.zone))

    def is_free(self, spans: Iterable[Span]) -> bool:
        return self._reserved.isdisjoint(_quarter_hours(spans))

    def reserve(self, spans: Iterable[Span]) -> None:
        self._reserved.update(_quarter_hours(spans))

    def build(self) -> World:
        people, teams = self.org.directory()
        calendars = (
            Calendar(
                calendar_id=each.calendar_id,
                summary=each.title,
                owner=each.owner.email,
                acl=tuple(AclRule(scope=s, role=role) for s, role in sorted(each.rules.items())),
                listed=each.listed,
            )
            for each in sorted(self.calendars, key=lambda each: each.calendar_id)
        )
        return World(
            now=self.org.now,
            user=self.user.email,
            time_zone=self.org.zone,
            people=(*people, *self.outsiders),
            teams=teams,
            rooms=self.org.rooms,
            calendars=tuple(calendars),
            events=tuple(sorted(self.events, key=lambda event: event.event_id)),
            policy=house_policy(self.org.today),
        )


def _quarter_hours(spans: Iterable[Span]) -> Iterable[int]:
    for start, end in spans:
        yield from range(*(int(each.timestamp()) // _QUARTER_HOUR for each in (start, end)))


def span_of(start: datetime, minutes: int) -> Span:
    return start, start + minutes * MINUTE


def monday_of(day: date) -> date:
    return day - day.weekday() * DAY


def guest_list(responses: Iterable[tuple[str, Response]]) -> tuple[Guest, ...]:
    """In the order of their addresses, so that no place in it means anything."""
    return tuple(_guest(*each) for each in sorted(responses))


@lru_cache(maxsize=1_024)
def _guest(email: str, response: Response) -> Guest:
    return Guest(email=email, response=response)
