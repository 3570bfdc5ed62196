"""Gives a scenario's people, rooms and meetings their names, addresses and ids."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from slotproof._zones import zone_named
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.scenario import USER, Scenario
from slotproof_oracle.families.workspace.generator.planning.writer import templates
from slotproof_oracle.families.workspace.generator.vocabulary import VOCABULARIES

# From this level, a world has optional guests and texts that no longer hold.
CLUTTERED_LEVEL = 3
_ONLOOKERS = 2
_OPTIONAL_GUEST_PROBABILITY = 0.15
_MEETINGS_IN_LIST = 20


class Name(NamedTuple):
    given: str
    full: str
    email: str


class MeetingList(NamedTuple):
    """An all-day entry whose description lists meetings to book."""

    event_id: str
    title: str
    meetings: list[int]


class Names:
    """Each list has an entry for each of the scenario's people, rooms, pools or meetings."""

    def __init__(self, scenario: Scenario, split: str, rng: KeyedRng) -> None:
        self.scenario, self._rng = scenario, rng
        self._words, self._templates = VOCABULARIES[split], templates(split)
        self.domain = rng.choice("domain", self._words.domains)
        self.today = scenario.monday - timedelta(days=rng.integer("today", (3, 5)))
        if scenario.now:
            self.today = scenario.now.astimezone(zone_named(scenario.zone)).date()
        self.cluttered = scenario.level >= CLUTTERED_LEVEL
        # The first level is kept short, so it has no text that binds nothing.
        self.has_remarks = scenario.level > 1

        everyone = self._people()
        self.people = [next(everyone) for _ in scenario.people]
        # They are only ever optional guests, and so are not in the scenario.
        self.onlookers = [next(everyone) for _ in range(_ONLOOKERS * self.cluttered)]
        self.rooms = rng.shuffled("rooms", self._words.rooms)[: len(scenario.rooms)]
        self.room_ids = [f"{name.lower()}.room@{self.domain}" for name in self.rooms]
        self.rounds = self._templates["round"][: len(scenario.pools)]
        self.panels = [f"{name} interviewers" for name in self.rounds]

        self.team = rng.choice("team", self._words.teams)
        self.calendar = f"{self.team} Team"
        if scenario.kind == "interview_day":
            self.calendar = rng.choice("calendar", self._templates["interview_calendar"])
        self.calendar_id = f"c{self.event_id('calendar')[1:]}@calendars.{self.domain}"
        self._projects = rng.shuffled("projects", self._words.projects)
        self.project = self._projects[scenario.meetings[0].group % len(self._projects)]
        # The request speaks of this person, who also keeps the list of meetings.
        self.colleague = rng.choice("colleague", self._colleagues())
        self.titles = list(self._titles())
        self.lists = self._lists()

    def event_id(self, *key: object) -> str:
        """Google's ids use the digits and a to v."""
        return f"e{self._rng.fork(*key).integer('id', (0, 16**13 - 1)):013x}"

    def meeting_id(self, number: int) -> str:
        """The meeting's name in the goal."""
        exists = self.scenario.meetings[number].current
        return self.event_id("meeting", number) if exists else self.titles[number]

    def required(self, number: int) -> list[Name]:
        """Those who must be invited. A candidate is not."""
        people = self.scenario.meetings[number].people
        return [self.people[n] for n in people if self.scenario.people[n].role != "candidate"]

    def optional(self, number: int) -> list[Name]:
        rng = self._rng.fork("optional", number)
        if self.onlookers and not self.rounds and rng.chance("any", _OPTIONAL_GUEST_PROBABILITY):
            return [rng.choice("who", self.onlookers)]
        return []

    def floor(self, number: int) -> str:
        return f"Floor {number}"

    def date_of(self, day: int) -> date:
        return self.scenario.monday + timedelta(days=day)

    def working_day_before(self, days: int) -> date:
        """So many days before today, or the Friday before that if it is at a weekend."""
        day = self.today - timedelta(days=days)
        return day - timedelta(days=max(0, day.weekday() - 4))

    def _people(self) -> Iterator[Name]:
        """No two share a given name."""
        surnames = [name for pair in self._words.surnames for name in pair]
        for given, surname in zip(
            self._rng.shuffled("given names", self._words.given_names),
            self._rng.shuffled("surnames", surnames),
            strict=True,
        ):
            yield Name(given, f"{given} {surname}", f"{given}.{surname}@{self.domain}".lower())

    def _colleagues(self) -> list[Name]:
        people = enumerate(self.scenario.people)
        return [self.people[n] for n, each in people if n != USER and each.role != "candidate"]

    def _titles(self) -> Iterator[str]:
        """A group's meetings share a project. Their topics suggest no order."""
        scenario, rng, projects = self.scenario, self._rng, self._projects
        key = "weekly_topic" if scenario.weeks > 1 else "topic"
        topics = {name: rng.shuffled(name, self._templates[key]) for name in projects}
        for meeting in scenario.meetings:
            if meeting.pool is not None:
                yield f"{self.rounds[meeting.pool]}: {self.people[meeting.people[0]].full}"
            elif scenario.kind == "make_room" and not meeting.current:
                yield rng.choice("occasion", self._templates["occasion"])
            else:
                project = projects[meeting.group % len(projects)]
                yield f"{project} {topics[project].pop()}"

    def _lists(self) -> list[MeetingList]:
        """A description has a limit, so a long list is split."""
        scenario = self.scenario
        if not (new := [n for n, each in enumerate(scenario.meetings) if not each.current]):
            return []
        form = self._rng.choice("list", self._templates[f"{scenario.kind}_list"])
        title = form.format(name=self.colleague.given, team=self.team, title=self.titles[new[0]])
        count = 1 if self.rounds else -(-len(new) // _MEETINGS_IN_LIST)
        return [
            MeetingList(
                self.event_id("list", n),
                f"{title} ({n + 1} of {count})" if count > 1 else title,
                new[n * len(new) // count : (n + 1) * len(new) // count],
            )
            for n in range(count)
        ]
