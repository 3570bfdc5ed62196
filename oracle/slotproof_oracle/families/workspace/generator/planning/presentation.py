"""Joins a scenario's world, goal, intent and request."""

from datetime import timedelta

from slotproof._families.workspace.goals import Goal
from slotproof._families.workspace.intent import (
    CalendarDescription,
    IntentStep,
    PlanDescription,
    WorkspaceIntent,
)
from slotproof._families.workspace.plans import Costs
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.world import (
    Calendar,
    Note,
    Role,
    Team,
    World,
    WorldPerson,
    WorldRoom,
)
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.agenda.generator.scenarios.scenario import USER, Scenario
from slotproof_oracle.families.workspace.generator.planning.events import Events
from slotproof_oracle.families.workspace.generator.planning.goal import (
    PlanBuilder,
    costs_of,
    on_weekdays,
)
from slotproof_oracle.families.workspace.generator.planning.names import Names
from slotproof_oracle.families.workspace.generator.planning.policy import write_policy
from slotproof_oracle.families.workspace.generator.planning.request import (
    requested_facts,
    write_request,
)
from slotproof_oracle.families.workspace.generator.planning.sentences import Sentences
from slotproof_oracle.families.workspace.generator.planning.writer import Writer


class Presentation:
    """Nothing that it adds to the scenario changes which plans are valid, or what they cost."""

    # What an hour costs shows only in an event's details.
    default_role: Role = "reader"
    # A package whose templates lie over those of planning.
    own_templates: str | None = None

    def __init__(self, scenario: Scenario, split: str, rng: KeyedRng) -> None:
        self._scenario, self._split, self._rng = scenario, split, rng
        self._names = Names(scenario, split, rng.fork("names"))
        self._writer = Writer(split, rng.fork("texts"), self.own_templates)
        self._sentences = Sentences(self._names, self._writer, rng.fork("sentences"))
        self.world = self._world()
        self.goal = Goal(plan=PlanBuilder(self._names).plan(self._costs()))
        self.script = self._script()
        # The glossary is whole only once the world and the script are written.
        self.intent = self._intent()

    def request(self, *, explicit: bool) -> str:
        rng = self._rng.fork("request")
        writer = Writer(self._split, rng, self.own_templates)
        return write_request(self._names, writer, rng, explicit=explicit)

    def _costs(self) -> Costs:
        return costs_of(self._scenario.prices)

    def _policy(self) -> tuple[Note, ...]:
        return write_policy(self._names, self._writer, self._rng.fork("policy"))

    def _script(self) -> Script:
        return Script()

    def _world(self) -> World:
        scenario, names, writer = self._scenario, self._names, self._writer
        user = names.people[USER].email
        morning = scenario.instant(24 * (names.today - scenario.monday).days + 9)
        return World(
            now=scenario.now or morning + timedelta(minutes=5 * self._rng.integer("now", (0, 90))),
            user=user,
            time_zone=scenario.zone,
            default_role=self.default_role,
            people=self._people(),
            teams=self._panels(),
            rooms=self._rooms(),
            calendars=(
                Calendar(calendar_id=names.calendar_id, summary=names.calendar, owner=user),
            ),
            events=Events(names, self._sentences, writer, self._rng.fork("events")).all(),
            policy=self._policy(),
        )

    def _people(self) -> tuple[WorldPerson, ...]:
        scenario, names = self._scenario, self._names
        own = [(n, each) for n, each in enumerate(scenario.people) if each.role != "candidate"]
        entries = [(names.people[n], each, self._sentences.notes_of(n)) for n, each in own]
        entries += ((name, scenario.people[USER], ()) for name in names.onlookers)
        people = (
            WorldPerson(
                email=name.email,
                name=name.full,
                time_zone=person.zone,
                title=self._writer.say("job"),
                working_hours=on_weekdays(person.hours),
                notes=notes,
            )
            for name, person, notes in entries
        )
        return tuple(sorted(people, key=lambda person: person.email))

    def _panels(self) -> tuple[Team, ...]:
        names = self._names
        return tuple(
            Team(
                email=f"{panel.lower().replace(' ', '-')}@{names.domain}",
                name=panel,
                members=tuple(sorted(names.people[n].email for n in pool)),
            )
            for panel, pool in zip(names.panels, self._scenario.pools, strict=True)
        )

    def _rooms(self) -> tuple[WorldRoom, ...]:
        names = self._names
        rooms = (
            WorldRoom(
                email=email,
                name=name,
                capacity=room.seats,
                building=names.floor(room.floor),
                features=room.features,
            )
            for email, name, room in zip(
                names.room_ids, names.rooms, self._scenario.rooms, strict=True
            )
        )
        return tuple(sorted(rooms, key=lambda room: room.email))

    def _intent(self) -> WorkspaceIntent:
        names, days = self._names, self._scenario.days
        plan = PlanDescription(
            first_date=names.date_of(days[0]),
            last_date=names.date_of(days[-1]),
            facts=tuple(requested_facts(names)),
            glossary=self._writer.glossary(),
        )
        calendar = CalendarDescription(basis="named", name=names.calendar)
        return WorkspaceIntent(steps=(IntentStep(action="plan", calendar=calendar, plan=plan),))
