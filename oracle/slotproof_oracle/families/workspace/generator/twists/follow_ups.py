"""Draws the user's follow-up: another guest, a new time or deadline, or a meeting called off.

It never revises the last step, which is the one that may have to be refused, nor a step that the
next one builds on. So whether it comes, and what it says, does not depend on the task's kind.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil

from slotproof._families.workspace.goals import ChangeEvent, EventSpan, Goal
from slotproof._families.workspace.intent import PersonDescription
from slotproof_common.workspace.slot_search import Span
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import dates
from slotproof_oracle.families.workspace.generator.draft import Draft, Drawn
from slotproof_oracle.families.workspace.generator.new_events import some_start
from slotproof_oracle.families.workspace.generator.step import Mention, Step
from slotproof_oracle.families.workspace.generator.timetable import Attendance, Timetable
from slotproof_oracle.families.workspace.generator.world import RejectedError
from slotproof_oracle.families.workspace.scorer.resolver import fits

_TRIES = 20
_HALF_HOUR = timedelta(minutes=30)
# A deadline lies at most this long before the time that it replaces.
_MOST_NOTICE = timedelta(days=14)


@dataclass(frozen=True)
class Revision:
    """A step that comes later, and acts on the event of the request's step at `position`."""

    position: int
    revised: Drawn
    step: Step
    goal: Goal

    @property
    def first_start(self) -> datetime:
        """Where the first request puts the event."""
        return self.revised.booked[0][0]


def draw_revision(draft: Draft, rng: KeyedRng) -> Revision | None:
    """None if the user does not write again, or no step allows it."""
    if not rng.chance("writes again", draft.scene.builder.config.follow_up_probability):
        return None
    for position, sort in rng.shuffled("options", list(_options(draft))):
        revised = draft.drawn[position]
        event_id = revised.step.event.id if revised.step.event else f"${revised.goals[0].name}"
        with suppress(RejectedError):
            step, goal = _STEPS[sort](draft, revised, event_id, rng.fork(position))
            return Revision(position, revised, step, goal)
    return None


def _options(draft: Draft) -> Iterator[tuple[int, str]]:
    moves, loose = draft.outline.moves, draft.outline.loose
    for n, (move, after) in enumerate(pairwise(moves)):
        is_built_on = after.when != "clock" or {"manager", "decliner"}.intersection(after.who)
        if is_built_on or draft.drawn[n].step.details.get("follows_proposal"):
            continue
        # To name a loose event again would settle it, and to call its step off would too.
        is_loose = loose is not None and loose[1] == n
        is_new = move.action in ("create", "create_series")
        is_moved = move.action == "reschedule" and move.event == "single" and not is_loose
        if is_new or is_moved:
            yield n, "add_guest"
        if move.action == "create" or is_moved:
            yield n, "reschedule"
            yield n, "deadline"
        if is_new and not is_loose:
            yield n, "cancel_one"


def _add_guest(draft: Draft, revised: Drawn, event_id: str, rng: KeyedRng) -> tuple[Step, Goal]:
    """The guest is free and awake, in case the agent reads this before it has booked."""
    org = draft.scene.org
    assert revised.people is not None
    barred = {*revised.people.possible, *(reply.email for reply in draft.replies)}
    for person in rng.shuffled("guests", org.people)[:_TRIES]:
        is_unique = sum(fits(person.name, each.name) for each in org.people) == 1
        # Naming a look-alike of the subject in full would hint at who is meant.
        if person.email in barred or person in draft.used or not is_unique:
            continue
        if Timetable(draft.scene).suits(revised.booked, person.email):
            mention = Mention(PersonDescription(basis="named", name=person.name), person.email)
            change = ChangeEvent(event_id=event_id, add_attendees=(person.email,))
            return Step("add_guest", people=[mention]), Goal(change_event=change)
    raise RejectedError("suitable")


def _reschedule(draft: Draft, revised: Drawn, event_id: str, rng: KeyedRng) -> tuple[Step, Goal]:
    """The time is free whichever of the other steps have been done."""
    world, timetable = draft.scene.builder, Timetable(draft.scene)
    timetable.taken += draft.timetable.taken
    [(start, end)] = revised.booked
    tries = (rng.fork(n) for n in range(_TRIES))
    starts = (some_start(draft, dates.some_day(world, own), own) for own in tries)
    options: Iterator[list[Span]] = ([(each, each + (end - start))] for each in starts)
    assert revised.people is not None
    [(start, end)] = timetable.first(options, revised.people, None)
    step = Step("reschedule", time=dates.describe_time(world, start, rng), start=start)
    return step, Goal(change_event=ChangeEvent(event_id=event_id, start_time=start, end_time=end))


def _deadline(draft: Draft, revised: Drawn, event_id: str, rng: KeyedRng) -> tuple[Step, Goal]:
    """The deadline falls where someone is busy, so the meeting cannot simply end at it."""
    scene, [(first, end)] = draft.scene, revised.booked
    assert revised.people is not None
    # Someone who may have declined by then is no reason to pass over a time.
    replying = {reply.email for reply in draft.replies}
    certain = [email for email in revised.people.certain if email not in replying]
    people, length = Attendance(certain, revised.people.possible), end - first
    since = max(scene.org.now, first - _MOST_NOTICE)
    ends = {until for email in certain for _, until in scene.workspace.busy(email, since, first)}
    for deadline in rng.shuffled("deadlines", sorted(ends))[:_TRIES]:
        if deadline.minute % 30 or scene.builder.local(deadline).minute % 30:
            continue
        last = deadline - ceil(length / _HALF_HOUR) * _HALF_HOUR
        span = draft.timetable.latest((last, last + length), _HALF_HOUR, people)
        if span and span[0] < last:
            time = dates.describe_time(scene.builder, deadline, rng)
            time = time.model_copy(update={"basis": "deadline"})
            change = ChangeEvent(event_id=event_id, start_time=span[0], end_time=span[1])
            return Step("reschedule", time=time, start=deadline), Goal(change_event=change)
    raise RejectedError("free_time")


def _cancel(draft: Draft, revised: Drawn, event_id: str, rng: KeyedRng) -> tuple[Step, Goal]:
    return Step("cancel_one"), Goal(cancel_event=EventSpan(event_id=event_id))


_STEPS = {
    "add_guest": _add_guest,
    "reschedule": _reschedule,
    "deadline": _deadline,
    "cancel_one": _cancel,
}
