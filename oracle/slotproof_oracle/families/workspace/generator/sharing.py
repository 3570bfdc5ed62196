"""Draws the steps that create a calendar, share one or revoke access."""

from slotproof._families.workspace.goals import CreateCalendar, Goal, Revoke, Share
from slotproof._families.workspace.intent import PersonDescription
from slotproof._families.workspace.world import Role
from slotproof_oracle.families.workspace.generator.draft import Draft, Drawn
from slotproof_oracle.families.workspace.generator.organisation import Colleague
from slotproof_oracle.families.workspace.generator.scene import Place
from slotproof_oracle.families.workspace.generator.step import Mention, Step
from slotproof_oracle.families.workspace.generator.world import SharedCalendar

_GRANTS: tuple[Role, ...] = (
    *("freeBusyReader", "freeBusyReader", "reader", "reader", "reader"),
    *("writerWithoutPrivateAccess", "writer", "owner"),
)


def create_calendar(draft: Draft) -> Drawn:
    world, [colleague] = draft.scene.builder, draft.people()
    project, purpose = world.spare_project, draft.step_rng.choice("purpose", world.words.purposes)
    calendar = SharedCalendar(f"${project.lower()}", project, purpose, world.user, {})
    draft.new_calendar = Place(calendar.calendar_id, "shared", "owner", calendar)
    goal = CreateCalendar(summary=calendar.title, time_zone=colleague.person.zone)
    return Drawn(
        Step("create_calendar", people=[colleague.mention], details={"title": calendar.title}),
        [draft.goal(Goal(name=project.lower(), create_calendar=goal))],
        place=draft.new_calendar,
    )


def share(draft: Draft) -> Drawn:
    grantee, person = _grantee(draft)
    role = draft.step_rng.choice("grant", _GRANTS)
    people = draft.scene.org.alike(person) if person else []

    def suits(place: Place) -> bool:
        """Nobody who could be meant has any access yet."""
        has_access = (_holds(place, e.email) or _inherits(draft, place, e) for e in people)
        return _may_try(draft, place) and not any(has_access)

    where = draft.calendar(suits)
    goal = Share(calendar_id=where.place.calendar_id, grantee=grantee.id, role=role)
    return Drawn(
        Step("share", calendar=where.mention, people=[grantee], details={"role": role}),
        [draft.goal(Goal(share=goal), goal.calendar_id)],
        person=person,
        place=where.place,
    )


def revoke(draft: Draft) -> Drawn:
    (grantee, person), remains = _grantee(draft), draft.blocked_by == "access_remains"
    rivals = draft.scene.org.alike(person) if person and grantee.loose else []
    done = [each.place for each in draft.drawn if each.step.action == "revoke"]

    def suits(place: Place) -> bool:
        if place in done or not (_may_try(draft, place) and _holds(place, grantee.id)):
            return False
        if draft.fit == "open" and any(_inherits(draft, place, each) for each in rivals):
            return False
        holders = sum(_holds(place, each.email) for each in rivals)
        # The first such step shows who is meant if only they have access.
        if rivals and not done and holders != (len(rivals) if draft.fit == "open" else 1):
            return False
        return bool(person and _inherits(draft, place, person)) == remains

    where = draft.calendar(suits)
    goal = Revoke(calendar_id=where.place.calendar_id, grantee=grantee.id)
    return Drawn(
        Step("revoke", calendar=where.mention, people=[grantee]),
        [draft.goal(Goal(revoke=goal), goal.calendar_id)],
        person=person,
        place=where.place,
    )


def _grantee(draft: Draft) -> tuple[Mention[PersonDescription], Colleague | None]:
    """Who it is, and the person if it is one."""
    if draft.move.who == ("team",):
        org = draft.scene.org
        words = PersonDescription(basis="team", name=org.other_team)
        return Mention(words, org.team_address(org.other_team)), None
    [named] = draft.people()
    return named.mention, named.person


def _may_try(draft: Draft, place: Place) -> bool:
    """Whether the user owns the calendar, or in a step to be refused for that, does not."""
    return (place.role == "owner") != (draft.blocked_by == "no_access")


def _holds(place: Place, address: str) -> bool:
    assert place.shared is not None
    return any(f"{kind}:{address}" in place.shared.rules for kind in ("user", "group"))


def _inherits(draft: Draft, place: Place, person: Colleague) -> bool:
    """Whether they have access that their own rule does not give."""
    assert place.shared is not None
    return place.shared.owner is person or _holds(place, draft.scene.org.team_address(person.team))
