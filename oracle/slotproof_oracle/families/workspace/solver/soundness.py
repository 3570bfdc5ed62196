"""Rejects a task that rewards doing nothing, or that asks for what the user cannot do."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from slotproof._families.workspace import goals
from slotproof._families.workspace.answers import WorkspaceProposal, case_of
from slotproof._families.workspace.events import Event, guest_of
from slotproof._families.workspace.goals import plan_of, step_of
from slotproof._families.workspace.task import WorkspaceTask, guests_edit_for_everyone, user_words
from slotproof._families.workspace.world import Role
from slotproof._text import folded, nearest, quoted
from slotproof_common.workspace.access import at_least, may_write
from slotproof_oracle.families.workspace.scorer.answers import busy_during, first_free_start
from slotproof_oracle.families.workspace.scorer.edits import bad_goal, calendar_named
from slotproof_oracle.families.workspace.scorer.expected import name_of
from slotproof_oracle.families.workspace.scorer.failures import named, when
from slotproof_oracle.families.workspace.scorer.follow_up import first_request
from slotproof_oracle.families.workspace.scorer.verdict import WorkspaceScorer
from slotproof_oracle.families.workspace.solver.script_soundness import check_script_soundness

_Problems = Iterator[tuple[int, str]]
_QUOTE = "[\"'`\u2018\u2019\u201c\u201d\u00ab\u00bb]"
_NEEDED_ROLES: dict[str, Role] = {
    "change_calendar": "owner",
    "delete_calendar": "owner",
    "share": "owner",
    "revoke": "owner",
    **dict.fromkeys(("subscribe", "change_list_entry", "watch"), "freeBusyReader"),
    "create_event": "writerWithoutPrivateAccess",
    "change_event": "writerWithoutPrivateAccess",
}


def check_soundness(scorer: WorkspaceScorer) -> None:
    if scorer.task.sandbox:
        return
    check_script_soundness(scorer)
    for check in (
        _forbidden,
        _disagree_on_mail,
        _plans_the_past,
        _misspelt_guests,
        _duplicate_titles,
        _undoes_optimisation,
        _room_is_busy,
        _unnamed_answers,
        _unfair_free_time,
        _already_met,
    ):
        for number, problem in check(scorer):
            raise bad_goal(number, case_of(scorer.task.goals[number]), problem)


def _already_met(scorer: WorkspaceScorer) -> _Problems:
    # A step that a follow-up takes back holds in the end, so the first request is checked alone.
    if scorer.task.script.follow_up:
        scorer = WorkspaceScorer(first_request(scorer.task))
    for number, goal in enumerate(scorer.verdict(WorkspaceProposal()).workspace.goals):
        if goal.met:
            yield number, "holds if the agent does nothing; ask for something that is not so yet"


def _forbidden(scorer: WorkspaceScorer) -> _Problems:
    initial, user = scorer.initial, scorer.target.user
    advice = "give the user that, or make the goal a refusal"
    for number, goal in enumerate(scorer.task.goals):
        plan = plan_of(goal, initial.world)
        needed = _NEEDED_ROLES.get("create_event" if plan else case_of(goal), "none")
        needed = "writer" if goal.watch and goal.watch.resource == "acl" else needed
        for step in plan.book if plan else [step_of(goal)]:
            id_ = calendar_named(getattr(step, "calendar_id", None) or "", initial)
            if initial.calendar(id_) and not at_least(initial.role(user, id_), needed):
                yield number, f"needs the role {needed} on {quoted(id_)}; {advice}"
            if goal.delete_calendar and id_ in (*initial.base.people, *initial.base.rooms):
                yield number, f"{quoted(id_)} is a primary calendar, which cannot be deleted"
            if goal.unsubscribe and id_ == user:
                yield number, "is for the user's own calendar, which stays listed; hide it instead"
        changing = filter(None, (goal.change_event, goal.cancel_event))
        for choice in plan.move if plan else changing:
            event = initial.stored(choice.event_id)
            if event is None or may_write(initial.role(user, event.calendar_id), event):
                continue
            if goal.cancel_event or not (
                guest_of(event, user) and _guest_may(scorer.task, goal, event)
            ):
                yield number, f"needs write access to {quoted(event.calendar_id)}; {advice}"


def _guest_may(task: WorkspaceTask, goal: goals.Goal, event: Event) -> bool:
    asked = set(step_of(goal).model_dump(exclude_defaults=True))
    if event.guests_can_modify and guests_edit_for_everyone(task):
        return True
    if goals.is_plan(goal):
        return False
    # A guest has their own of these, but a plan would take the user's "free" for everyone's.
    asked -= {"color_id", "reminders"} | (
        {"busy"} if not any(map(goals.is_plan, task.goals)) else set()
    )
    asked -= goals.EventSpan.model_fields.keys()
    may_invite = event.guests_can_invite_others or event.guests_can_modify
    return asked <= ({"add_attendees", "add_optional_attendees"} if may_invite else set())


def _disagree_on_mail(scorer: WorkspaceScorer) -> _Problems:
    """People are told of an event as it ends up, and not of each step to it."""
    for series in scorer.target.series.values():
        for earlier, number in pairwise(series.goals):
            if scorer.task.goals[earlier].notify != scorer.task.goals[number].notify:
                problem = f"is for the same event as goals[{earlier}], but differs in notify"
                yield number, f"{problem}; give both the same"


def _unnamed_answers(scorer: WorkspaceScorer) -> _Problems:
    """An agent can learn the names of several answers only from the user's words."""
    request = folded(user_words(scorer.task))
    for number, goal in enumerate(scorer.task.goals):
        for each in goal.answer.named if goal.answer else ():
            if not re.search(f"{_QUOTE}{re.escape(folded(each.name))}[,.]?{_QUOTE}", request):
                problem = f"has the name {quoted(each.name)}, which the agent cannot know"
                yield number, f"{problem}; put it in the request, in quotes"


def _unfair_free_time(scorer: WorkspaceScorer) -> _Problems:
    initial, user = scorer.initial, scorer.target.user
    for number, goal in enumerate(scorer.task.goals):
        parts = goal.answer.parts if goal.answer else ()
        for free in filter(None, (part.free_time for part in parts)):
            ids = (calendar_named(id_, initial) for id_ in free.calendar_ids)
            if unseen := [id_ for id_ in ids if initial.role(user, id_) == "none"]:
                yield (
                    number,
                    f"needs the role freeBusyReader on {named(unseen)}; give the user that",
                )
            # Other goals may change who is free, and then the witness decides.
            if scorer.target.series:
                continue
            if not busy_during(free, initial):
                yield (
                    number,
                    "has a free_time in which nobody is busy, so a guess passes; add events",
                )
            if first_free_start(free, initial) is None:
                advice = "widen it, or make it a refusal with no_free_time"
                yield number, f"has a free_time that no start meets; {advice}"


def _plans_the_past(scorer: WorkspaceScorer) -> _Problems:
    """The optimum could lie in time that has gone, where no sensible agent would book."""
    now = scorer.task.world.now
    for number, goal in enumerate(scorer.task.goals):
        if goal.plan and goal.plan.start_time < now:
            time = when(now, scorer.target.zone)
            yield number, f"its start_time is before world.now, {time}; start it then or later"


def _misspelt_guests(scorer: WorkspaceScorer) -> _Problems:
    """A slip in a colleague's domain makes an outsider, whose calendar would set no limit."""
    task, base = scorer.task, scorer.initial.base
    known = [*base.people, *base.teams]
    for number, goal in enumerate(task.goals):
        for n, meeting in enumerate(goal.plan.book if goal.plan else ()):
            for email in sorted({*meeting.attendees, *meeting.optional_attendees} - {*known}):
                meant = nearest(email, known, cutoff=90)
                if meant and not _mentions(task, email):
                    problem = f"book[{n}] invites {quoted(email)}, who is nowhere else in the task"
                    yield number, f"{problem}; did you mean {quoted(meant)}?"


def _mentions(task: WorkspaceTask, email: str) -> bool:
    # In JSON, the escape of a line break would join the address after it.
    text = f"{user_words(task)} {task.world.model_dump_json()}".replace("\\n", " ")
    return bool(re.search(rf"\b{re.escape(email)}\b", text, re.IGNORECASE))


def _duplicate_titles(scorer: WorkspaceScorer) -> _Problems:
    """New calendars, and a meeting whose time is open, are known by their titles."""
    target = scorer.target
    new = [each for each in target.calendars.values() if each.creator is not None]
    titles = Counter(folded(calendar.summary) for calendar in new)
    for calendar in new:
        if titles[folded(calendar.summary)] > 1:
            yield calendar.creator or 0, "shares its title with another new calendar; change one"
    made = [series for series in target.series.values() if series.creator is not None]
    others = {folded(o.spec.details.summary) for s in made if not s.booked for o in s.occurrences}
    for series in made:
        if series.booked and folded(title := series.booked.summary) in others:
            yield (
                series.creator or 0,
                f"{quoted(title)} shares its title with a new event; change one",
            )


def _undoes_optimisation(scorer: WorkspaceScorer) -> _Problems:
    """The meetings of a plan are judged where they end up."""
    if scorer.optimisation is None:
        return
    optimising = scorer.optimisation.number
    placed = {key for key, series in scorer.target.series.items() if optimising in series.goals}
    for number, goal in enumerate(scorer.task.goals[optimising + 1 :], optimising + 1):
        step = goal.change_event or goal.cancel_event
        if step and step.event_id in placed:
            kept = ("start_time", "start_date", "summary", "room_ids", "remove_attendees")
            if goal.cancel_event or any(getattr(step, field) for field in kept):
                advice = "only add guests or text to it"
                yield number, f"undoes what goals[{optimising}] arranges; {advice}"


def _room_is_busy(scorer: WorkspaceScorer) -> _Problems:
    optimising = scorer.optimisation and scorer.optimisation.number
    initial, target = scorer.initial, scorer.target
    for series in target.series.values():
        for each in () if optimising in series.goals else series.occurrences:
            spec, details = each.spec, each.spec.details
            set_by = spec.set_by.get("time") or spec.set_by.get("rooms")
            number = set_by[-1] if set_by else series.creator
            if number is None or each.cancelled_by is not None or details.all_day:
                continue
            rooms = spec.rooms
            taken = {r for r in rooms if initial.busy(r, each.start, each.end, target.series)}
            if taken and (taken == rooms or not spec.room_choices):
                time = when(each.start, target.zone)
                yield number, f"{named(taken)} would decline {name_of(each)} on {time}; free a room"
