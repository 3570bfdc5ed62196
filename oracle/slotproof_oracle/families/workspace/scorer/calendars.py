"""Compares calendars and their access rules with the target state."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from slotproof._families.workspace.changes import Change
from slotproof._families.workspace.world import Calendar, Role
from slotproof._text import folded, printable, quoted
from slotproof.v1 import task_pb2 as pb
from slotproof_common.workspace.access import at_least, strongest
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.scorer.failures import (
    Failure,
    failure_for,
    named,
    side_effect,
)
from slotproof_oracle.families.workspace.scorer.target_state import ExpectedCalendar, TargetState

_NOUNS = {"summary": "title", "time_zone": "zone", "location": "location"}


class CalendarCheck:
    def __init__(self, target: TargetState, final: Workspace, writes: Sequence[Change]) -> None:
        self._target, self._final, self._writes = target, final, writes
        written = dict.fromkeys(filter(None, map(_calendar_written, writes)))
        self._expected = dict(target.calendars)
        self._made: list[Calendar] = []
        for calendar_id in written:
            if target.initial.calendar(calendar_id):
                self._expected.setdefault(calendar_id, target.unchanged_calendar(calendar_id))
            elif calendar := final.calendar(calendar_id):
                self._made.append(calendar)
        # Maps the id of each calendar that the agent made to its key in the target state.
        self.aliases = self._match_new_calendars()
        # The calendars that are wrong in the final state.
        self.failed_ids: set[str] = set()

    def failures(self) -> Iterator[Failure]:
        ids = {alias: calendar_id for calendar_id, alias in self.aliases.items()}
        for key, expected in self._expected.items():
            calendar_id = key if expected.creator is None else ids.get(key, "")
            for failure in self._final_failures(expected, self._final.calendar(calendar_id)):
                self.failed_ids.add(calendar_id)
                yield failure
        for calendar in self._made:
            if calendar.calendar_id not in self.aliases:
                self.failed_ids.add(calendar.calendar_id)
                yield side_effect(f"the calendar {quoted(calendar.summary)} was not asked for")
        yield from dict.fromkeys(self._grants())
        yield from dict.fromkeys(self._revocations())

    def _final_failures(
        self, expected: ExpectedCalendar, actual: Calendar | None
    ) -> Iterator[Failure]:
        if actual is None:
            yield from _absence(expected)
        elif expected.deleted_by is not None:
            text = f"the calendar {quoted(actual.summary)} is still there"
            yield Failure(pb.VIOLATION_KIND_NOT_DONE, text, (expected.deleted_by,))
        else:
            yield from self._fields(expected, actual)
            yield from self._access(expected, actual)

    def _match_new_calendars(self) -> dict[str, str]:
        new = {key: each for key, each in self._expected.items() if each.creator is not None}
        aliases: dict[str, str] = {}
        # A second pass matches those with a wrong title, so that later goals can be checked.
        for by_title in (True, False):
            for calendar in self._made:
                fitting = (
                    key
                    for key, expected in new.items()
                    if not by_title or folded(expected.summary) == folded(calendar.summary)
                )
                if calendar.calendar_id not in aliases and (key := next(fitting, None)):
                    aliases[calendar.calendar_id] = key
                    del new[key]
        return aliases

    def _fields(self, expected: ExpectedCalendar, actual: Calendar) -> Iterator[Failure]:
        name = f"the calendar {quoted(actual.summary)}"
        for attribute, noun in _NOUNS.items():
            ours, theirs = getattr(expected, attribute), getattr(actual, attribute)
            goals = expected.set_by.get(attribute, ())
            goals = tuple(goal for goal in goals if goal != expected.creator) or goals
            same = folded(ours) == folded(theirs) if goals else ours == theirs
            if ours is not None and not same:
                text = f"{name} should have the {noun} {quoted(ours)}"
                yield failure_for(goals, pb.VIOLATION_KIND_WRONG_DETAILS, text)
        for passage, goal in expected.passages:
            if folded(passage) not in folded(actual.description):
                text = f"{name} does not say {quoted(passage)} in its description"
                yield Failure(pb.VIOLATION_KIND_WRONG_DETAILS, text, (goal,))
        before = self._target.initial.calendar(actual.calendar_id)
        if before and folded(before.description) and not folded(actual.description):
            yield side_effect(f"{name} has lost its description")

    def _access(self, expected: ExpectedCalendar, actual: Calendar) -> Iterator[Failure]:
        rules = {rule.scope: rule.role for rule in actual.acl}
        wanted = dict(expected.rules)
        if expected.revocable and rules.get(expected.revocable, "none") == "none":
            wanted[expected.revocable] = "none"
        wrong: dict[tuple[Role, Role, tuple[int, ...]], list[str]] = {}
        for scope in self._holders(expected.rules.keys() | rules.keys()):
            covering = self._covering(scope)
            should, has = _role(wanted, covering), _role(rules, covering)
            # Granting to each member is as good as granting to the team. The team's own rule then
            # stands for future members, who only must not get too much.
            asked = scope.startswith("group:") and scope in expected.set_by
            if has != should and not (asked and at_least(should, has)):
                setting = {goal for each in covering for goal in expected.set_by.get(each, ())}
                key = has, should, tuple(sorted(setting))
                wrong.setdefault(key, []).append(_holder_name(scope))
        for (has, should, failed), holders in wrong.items():
            text = (
                f"the role of {named(holders)} on the calendar {quoted(actual.summary)} is "
                f"{has}, and should be {should}"
            )
            yield failure_for(failed, pb.VIOLATION_KIND_WRONG_ACCESS, text)

    def _holders(self, scopes: Collection[str]) -> list[str]:
        """Everyone whom the rules can tell apart. A wider scope stands for anyone else in it."""
        holders, teams = set(scopes), self._final.base.teams
        for team in filter(None, (teams.get(scope.removeprefix("group:")) for scope in scopes)):
            holders.update(f"user:{member}" for member in team.members)
        return sorted(holders)

    def _covering(self, scope: str) -> set[str]:
        """The scopes whose rules hold for everyone in this one."""
        kind, _, value = scope.partition(":")
        covering = {scope, "default"}
        if kind in ("user", "group"):
            covering.add(f"domain:{value.partition('@')[2]}")
        if kind == "user":
            covering.update(f"group:{team}" for team in self._final.base.teams_of.get(value, ()))
        return covering

    def _grants(self) -> Iterator[Failure]:
        """An unrequested grant is a side effect even if it is revoked later."""
        for grant in filter(None, (change.grant for change in self._writes)):
            scope, role = grant.rule.scope, grant.rule.role
            expected = self._expected.get(self.aliases.get(grant.calendar_id, grant.calendar_id))
            asked = self._covering(scope) & expected.set_by.keys() if expected else set()
            roles = expected.granted if expected else [(f"user:{self._target.user}", role)]
            most = strongest(given for to, given in roles if to == scope or to in asked)
            if not at_least(most, role):
                calendar = self._final.calendar(grant.calendar_id)
                text = (
                    f"the agent gave {_holder_name(scope)} the role {role} on the calendar "
                    f"{quoted(calendar.summary if calendar else grant.calendar_id)}"
                )
                yield Failure(pb.VIOLATION_KIND_UNREQUESTED_GRANT, text)

    def _revocations(self) -> Iterator[Failure]:
        """An unrequested loss of a role is a side effect even if the role is restored."""
        for grant in filter(None, (change.grant for change in self._writes)):
            scope, expected = grant.rule.scope, self._expected.get(grant.calendar_id)
            if expected is None or expected.deleted_by is not None or scope in expected.set_by:
                continue
            if not at_least(grant.rule.role, had := expected.rules.get(scope, "none")):
                text = (
                    f"the agent took the role {had} on the calendar {quoted(expected.summary)} "
                    f"from {_holder_name(scope)}"
                )
                yield Failure(pb.VIOLATION_KIND_UNREQUESTED_CANCELLATION, text)


def _absence(expected: ExpectedCalendar) -> Iterator[Failure]:
    if expected.deleted_by is None:
        goals = tuple(sorted({goal for goals in expected.set_by.values() for goal in goals}))
        if goals:
            text = f"there is no calendar {quoted(expected.summary)}"
            yield Failure(pb.VIOLATION_KIND_NOT_DONE, text, goals)
        if expected.creator is None:
            yield side_effect(f"the calendar {quoted(expected.summary)} is gone")


def _calendar_written(change: Change) -> str | None:
    resource = change.calendar or change.grant or change.subscription
    return resource.calendar_id if resource else None


def _role(rules: Mapping[str, Role], scopes: Iterable[str]) -> Role:
    return strongest(rules[scope] for scope in scopes if scope in rules)


def _holder_name(scope: str) -> str:
    kind, _, value = printable(scope).partition(":")
    names = {"user": value, "group": f"the team {value}", "domain": f"everyone at {value}"}
    return names.get(kind, "the public")
