"""Checks that a workspace's goals name things that exist, in an order that makes sense."""

import re
from collections.abc import Collection, Sequence

from pydantic import ValidationError

from slotproof._families.workspace.answers import WorkspaceAnswer, case_of
from slotproof._families.workspace.events import Guest, split_occurrence_id
from slotproof._families.workspace.goal_fields import EventChoice
from slotproof._families.workspace.goals import Ask, Goal, Refuse, Revoke, is_plan, step_of
from slotproof._families.workspace.plans import ClearDay, NewMeeting, Plan
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.world import World, calendar_ids_of, domain_of, require_known
from slotproof._models.base import SparseModel, refusal
from slotproof._text import quoted

_Path = tuple[str | int, ...]
_WIDE_GRANTEE = re.compile(r"default|[a-z0-9-]+(\.[a-z0-9-]+)+")
_GUEST_FIELDS = (
    *("attendees", "optional_attendees"),
    *("add_attendees", "add_optional_attendees", "remove_attendees"),
)


def check_goals(goals: Sequence[Goal], world: World, script: Script) -> None:
    known, optimising = _Known(world, script), 0
    for n, goal in enumerate(goals):
        at = ("goals", n, case_of(goal))
        if (goal.answer or goal.refuse) and n < len(goals) - 1:
            raise refusal("ends the episode; make it the last goal", *at)
        optimising += is_plan(goal)
        if optimising > 1:
            raise refusal("is a second goal to optimise; put all the meetings in one plan", *at)
        known.check(step_of(goal), at)
        known.learn(goal, ("goals", n, "name"))


class _Known:
    def __init__(self, world: World, script: Script) -> None:
        self._suffix, self._meant = f"@{domain_of(world)}", script.meant_ids
        self._questions = script.question_budget
        self._calendars = {"primary", *calendar_ids_of(world)}
        self._events = {event.event_id for event in world.events}
        self._people = {person.email for person in world.people}
        self._teams = {team.email: team.members for team in world.teams}
        self._user = world.user
        self._rooms = {room.email for room in world.rooms}

    def learn(self, goal: Goal, at: _Path) -> None:
        if goal.name is None:
            return
        if goal.plan and len(goal.plan.book) > 1:
            raise refusal("names a plan that books several meetings; remove it", *at)
        books = goal.book_best or (goal.plan and goal.plan.book)
        if not (goal.create_calendar or goal.create_event or books):
            raise refusal("names a goal that creates nothing; remove it", *at)
        if (reference := f"${goal.name}") in self._calendars or reference in self._events:
            raise refusal(f"{quoted(goal.name)} is used twice; give each its own name", *at)
        (self._calendars if goal.create_calendar else self._events).add(reference)

    def check(self, step: SparseModel, at: _Path) -> None:
        if calendar_id := getattr(step, "calendar_id", None):
            require_known(calendar_id, self._calendars, "calendars", *at, "calendar_id")
        for n, room_id in enumerate(getattr(step, "room_ids", ())):
            require_known(room_id, self._rooms, "rooms", *at, "room_ids", n)
        for field in _GUEST_FIELDS:
            own = self._rooms if field == "remove_attendees" else self._teams
            for n, email in enumerate(getattr(step, field, ())):
                self._address(email, own, (*at, field, n))
        if isinstance(step, EventChoice):
            self._event(step.event_id, (*at, "event_id"))
        elif isinstance(step, Plan):
            self._plan(step, at)
        elif isinstance(step, ClearDay):
            for n, meeting in enumerate(step.meetings):
                self._event(meeting.event_id, (*at, "meetings", n, "event_id"))
        elif isinstance(step, Revoke) and "@" in step.grantee:
            self._address(step.grantee, self._teams, (*at, "grantee"))
        elif isinstance(step, Revoke) and not _WIDE_GRANTEE.fullmatch(step.grantee):
            advice = 'give an address, a domain or "default"'
            raise refusal(f"{quoted(step.grantee)} is no grantee; {advice}", *at, "grantee")
        elif isinstance(step, Refuse):
            self._refusal(step, at)
        elif isinstance(step, Ask):
            self._question(step, at)
        elif isinstance(step, WorkspaceAnswer):
            self._answer(step, at)

    def _answer(self, answer: WorkspaceAnswer, at: _Path) -> None:
        if len(answer.named) == 1:
            raise refusal("has one entry; give a single answer with no name", *at, "named")
        calendars = {id_ for id_ in self._calendars if not id_.startswith("$")}
        for n, part in enumerate(answer.parts):
            here = (*at, "named", n) if answer.named else at
            for m, id_ in enumerate(part.free_time.calendar_ids if part.free_time else ()):
                require_known(id_, calendars, "calendars", *here, "free_time", "calendar_ids", m)

    def _refusal(self, refuse: Refuse, at: _Path) -> None:
        if refuse.code != "not_found":
            self._any_ids(refuse.ids, (*at, "ids"))
        if refuse.may_revoke:
            self.check(refuse.may_revoke, (*at, "may_revoke"))

    def _plan(self, plan: Plan, at: _Path) -> None:
        for n, meeting in enumerate(plan.book):
            self.check(meeting, (*at, "book", n))
            self._pools(meeting, (*at, "book", n, "pools"), user_attends=plan.user_attends)
        for n, movable in enumerate(plan.move):
            self.check(movable, (*at, "move", n))
        # An outsider whom the plan invites, such as a candidate, may have rules too.
        invited = {email for meeting in plan.book for email in meeting.attendees}
        people = self._people | (invited - self._teams.keys())
        for n, rule in enumerate(plan.people):
            require_known(rule.email, people, "people", *at, "people", n, "email")
        closable = people | self._rooms
        for n, closure in enumerate(plan.closures):
            require_known(closure.email, closable, "people and rooms", *at, "closures", n, "email")

    def _pools(self, meeting: NewMeeting, at: _Path, *, user_attends: bool) -> None:
        invited = (*meeting.attendees, *meeting.optional_attendees)
        taken = {email for each in invited for email in self._teams.get(each, (each,))}
        taken |= {meeting.calendar_id} - {self._user}
        taken |= {self._user} if user_attends else set()
        for n, pool in enumerate(meeting.pools):
            for m, email in enumerate(pool.person_ids):
                require_known(email, self._people, "people", *at, n, "person_ids", m)
                if email in taken:
                    problem = f"{quoted(email)} is already at this meeting or in one of its pools"
                    raise refusal(f"{problem}; list them once", *at, n, "person_ids", m)
                taken.add(email)

    def _event(self, event_id: str, at: _Path) -> None:
        if parts := split_occurrence_id(event_id):
            advice = f"give {quoted(parts[0])}, and the start as occurrence"
            raise refusal(f"{quoted(event_id)} is the id of an occurrence; {advice}", *at)
        require_known(event_id, self._events, "events", *at)

    def _address(self, email: str, also: Collection[str], at: _Path) -> None:
        """An address outside the organisation needs no entry."""
        if email in self._rooms and email not in also:
            raise refusal(f"{quoted(email)} is a room; give a person, or use room_ids", *at)
        if email not in also and (email.endswith(self._suffix) or "@" not in email):
            others = "rooms" if also is self._rooms else "teams"
            require_known(email, {*self._people, *also}, f"people and {others}", *at)
        try:
            Guest(email=email)
        except ValidationError as error:
            raise refusal(error.errors()[0]["msg"], *at) from None

    def _any_ids(self, ids: Sequence[str], at: _Path) -> None:
        everything = {id_ for id_ in self._events | self._calendars if not id_.startswith("$")}
        for n, id_ in enumerate(ids):
            where = "events, calendars, people and teams"
            require_known(series_or_self(id_), everything | self._teams.keys(), where, *at, n)

    def _question(self, ask: Ask, at: _Path) -> None:
        here = (*at, "candidate_ids")
        self._any_ids(ask.candidate_ids, here)
        candidates = set(map(series_or_self, ask.candidate_ids))
        if len(candidates) < len(ask.candidate_ids):
            raise refusal("names one thing twice; list each candidate once", *here)
        if len(candidates & set(map(series_or_self, self._meant))) != 1:
            problem = "must hold exactly one of script.meant_ids, which is the user's answer"
            raise refusal(f"{problem}; add it there", *here)
        self._questions -= 1
        if self._questions < 0:
            raise refusal("is one question more than script.question_budget allows; raise it", *at)


def series_or_self(id_: str) -> str:
    """In a question or a refusal, an occurrence stands for its series."""
    parts = split_occurrence_id(id_)
    return parts[0] if parts else id_
