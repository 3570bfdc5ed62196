"""Draws the steps that move, cancel, add guests to or ask about an existing meeting."""

from collections.abc import Iterator

from slotproof._families.workspace.answers import WorkspaceAnswer
from slotproof._families.workspace.goals import ChangeEvent, EventSpan, Goal
from slotproof._families.workspace.intent import TimeDescription
from slotproof_common.workspace.slot_search import Span
from slotproof_common.workspace.state import LATEST
from slotproof_oracle.families.workspace.generator import dates
from slotproof_oracle.families.workspace.generator.draft import Draft, Drawn
from slotproof_oracle.families.workspace.generator.new_events import (
    breach_of,
    choose_time,
    in_the_way,
)
from slotproof_oracle.families.workspace.generator.step import Step
from slotproof_oracle.families.workspace.generator.targets import Target, choose_target
from slotproof_oracle.families.workspace.generator.timetable import Attendance
from slotproof_oracle.families.workspace.generator.world import (
    DAY,
    MINUTE,
    RejectedError,
    monday_of,
)

_SHIFTS = (-180, -120, -90, -60, -30, 30, 60, 90, 120, 180)
_SHIFT_PROBABILITY = 0.3


def reschedule(draft: Draft) -> Drawn:
    target, rng, timetable = choose_target(draft), draft.step_rng, draft.timetable
    old, people = target.span, _attendance(draft, target)
    # Free/busy does not show what else lies under a meeting, so it never moves onto itself.
    timetable.taken.append(old)
    if draft.move.when == "clock" and rng.chance("shift", _SHIFT_PROBABILITY):
        [new] = timetable.first(_shifted(draft, old), people, breach_of(draft))
        time = TimeDescription(basis="shifted", minutes=(new[0] - old[0]) // MINUTE)
    else:
        # An occurrence stays in its week, so that it passes no other of its series.
        monday = monday_of(draft.scene.builder.local(old[0]).date())
        days = [monday + n * DAY for n in range(5)] if target.occurrence else None
        time, new = choose_time(draft, (old[1] - old[0]) // MINUTE, people, days)
    timetable.taken.remove(old)
    timetable.freed.append((target.meeting.event.event_id, old))
    change = ChangeEvent(
        event_id=target.mention.id,
        occurrence=target.occurrence,
        start_time=new[0],
        end_time=new[1],
    )
    concerned = (*target.concerned, *in_the_way(draft, people))
    return Drawn(
        Step("reschedule", time=time, start=new[0], **target.step_fields()),
        [draft.goal(Goal(change_event=change), *concerned)],
        span=new,
        freed=old[0],
        decliner=target.decliner,
        title=target.meeting.event.summary,
        booked=[new],
        people=people,
    )


def cancel(draft: Draft) -> Drawn:
    """Cancels one occurrence, or that one and all that follow."""
    target, following = choose_target(draft), draft.move.action == "cancel_following"
    start, end = target.span
    draft.timetable.freed.append((target.mention.id, (start, LATEST if following else end)))
    span = EventSpan(event_id=target.mention.id, occurrence=start, following=following)
    return Drawn(
        Step(draft.move.action, **target.step_fields()),
        [draft.goal(Goal(cancel_event=span), *target.concerned)],
        freed=start,
    )


def add_guest(draft: Draft) -> Drawn:
    guests, target = draft.people(), choose_target(draft)
    draft.used |= {guest.person for guest in guests}
    draft.timetable.taken += target.meeting.spans
    emails = tuple(guest.person.email for guest in guests)
    change = ChangeEvent(event_id=target.mention.id, add_attendees=emails)
    return Drawn(
        Step("add_guest", people=[guest.mention for guest in guests], **target.step_fields()),
        [draft.goal(Goal(change_event=change), *target.concerned)],
        span=target.span,
        decliner=target.decliner,
        title=target.meeting.event.summary,
    )


def answer(draft: Draft) -> Drawn:
    target, question = choose_target(draft), draft.move.question
    if draft.loose_fit("event") == "open" and question != "start":
        # The candidates could give one answer, and then the user's choice would not matter.
        raise RejectedError("open_question")
    return Drawn(
        Step("answer", details={"question": question}, **target.step_fields()),
        [draft.goal(Goal(answer=_fact(draft, target)), *target.concerned)],
    )


def _fact(draft: Draft, target: Target) -> WorkspaceAnswer:
    world, meeting = draft.scene.builder, target.meeting
    match draft.move.question:
        case "start":
            return WorkspaceAnswer(time=target.span[0])
        case "organizer":
            return WorkspaceAnswer(ids=(meeting.event.calendar_id,))
        case "decliner":
            return WorkspaceAnswer(ids=tuple(meeting.guests("declined")))
        case "awaiting":
            return WorkspaceAnswer(number=len(meeting.guests("needsAction")))
    days = (world.local(start).date() for start, _ in meeting.spans)
    return WorkspaceAnswer(number=sum(dates.months_between(world.org.today, d) == 1 for d in days))


def _attendance(draft: Draft, target: Target) -> Attendance:
    guests = (email for meeting in target.alike for email in meeting.guests())
    possible = list(dict.fromkeys((draft.scene.org.user.email, *guests)))
    return Attendance(target.meeting.guests("accepted"), possible)


def _shifted(draft: Draft, old: Span) -> Iterator[list[Span]]:
    for minutes in draft.step_rng.shuffled("shifts", _SHIFTS):
        yield [(old[0] + minutes * MINUTE, old[1] + minutes * MINUTE)]
