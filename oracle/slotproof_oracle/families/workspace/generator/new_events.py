"""Draws the steps that create an event or a series, and the time at which a meeting starts."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from slotproof._families.workspace.goals import ChangeEvent, CreateEvent, Goal
from slotproof._families.workspace.intent import TimeDescription
from slotproof._families.workspace.script import ScriptedReply
from slotproof_common.workspace.access import at_least
from slotproof_common.workspace.slot_search import Span, wall_time
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator import dates
from slotproof_oracle.families.workspace.generator.draft import Draft, Drawn, Named, NamedPlace
from slotproof_oracle.families.workspace.generator.meetings import LENGTHS
from slotproof_oracle.families.workspace.generator.step import Step
from slotproof_oracle.families.workspace.generator.timetable import Attendance, Breach
from slotproof_oracle.families.workspace.generator.world import (
    DAY,
    MINUTE,
    WEEK,
    RejectedError,
    span_of,
)

# The request allows for a detour or a proposal more often than either comes.
_NEEDLESS_CLAUSE_PROBABILITY = 0.15
# A drawn date is within so many weeks of a change of the clocks, but a given one may not be.
_NEAR_WEEKS = 6
_TRIES = 40


def create(draft: Draft) -> Drawn:
    rng, move, config = draft.step_rng, draft.move, draft.scene.builder.config
    may_fall_back = move.where == "shared" and not draft.loose_fit("calendar")
    may_fall_back &= draft.blocked_by != "no_access"
    falls_back = may_fall_back and rng.chance("detour", config.detour_probability)
    or_primary = falls_back or (
        may_fall_back and rng.chance("needless fallback", 3 * _NEEDLESS_CLAUSE_PROBABILITY)
    )
    where, guests = _calendar(draft, read_only=falls_back), _guests(draft)
    people = _attendance(draft, where, guests)
    minutes = rng.choice("minutes", LENGTHS) if move.when == "clock" else 30
    time, asked = choose_time(draft, minutes, people)
    event = CreateEvent(
        calendar_id="primary" if falls_back or not where.mention else where.place.calendar_id,
        summary=draft.title(),
        start_time=asked[0],
        end_time=asked[1],
        attendees=tuple(guest.person.email for guest in guests),
    )
    step = _step(where, guests, time, event)
    drawn = Drawn(step, [], span=asked, person=guests[0].person, booked=[asked], people=people)
    follows_proposal = _script_replies(draft, guests, people, drawn)
    step.details |= {"or_primary": or_primary, "follows_proposal": follows_proposal}
    draft.used |= {guest.person for guest in guests}

    assert drawn.span is not None
    name = _name(draft)
    concerned = [where.place.calendar_id, *in_the_way(draft, people)]
    concerned += ["primary"] if or_primary else []
    drawn.goals.append(draft.goal(Goal(name=name, create_event=event), *concerned))
    if drawn.span != asked:
        change = ChangeEvent(event_id=f"${name}", start_time=drawn.span[0], end_time=drawn.span[1])
        drawn.goals.append(Goal(change_event=change))
    return drawn


def create_series(draft: Draft) -> Drawn:
    """The series spans the day on which the user's clocks change, if that is near."""
    world, rng = draft.scene.builder, draft.step_rng
    where, guests = _calendar(draft, read_only=False), _guests(draft)
    draft.used |= {guest.person for guest in guests}
    people = _attendance(draft, where, guests)
    minutes, interval = rng.choice("minutes", LENGTHS), rng.choice("interval", (1, 1, 2))
    offset = world.local(world.org.now).utcoffset()
    times: dict[datetime, TimeDescription] = {}

    def options() -> Iterator[list[Span]]:
        for n in range(_TRIES):
            own = rng.fork("try", n)
            first = dates.some_day(world, own, weeks=(0, 1, 1))
            days = [first + week * interval * WEEK for week in range(10)]
            near = [day for day in days if dates.weeks_between(world.org.today, day) < _NEAR_WEEKS]
            before = sum(world.local(world.at(day, 12 * 60)).utcoffset() == offset for day in near)
            start = some_start(draft, first, own)
            times[start] = time = dates.describe_time(world, start, own)
            clock, zone = str(time.clock), time.time_zone or world.org.zone
            days = days[: before + own.integer("after", (2, 3))]
            yield [span_of(wall_time(day, clock, zone), minutes) for day in days]

    spans = draft.timetable.first(options(), people, breach_of(draft))
    time = times[spans[0][0]]
    event = CreateEvent(
        calendar_id=where.place.calendar_id if where.mention else "primary",
        summary=draft.title(series=True),
        start_time=spans[0][0],
        end_time=spans[0][1],
        time_zone=time.time_zone or world.org.zone,
        recurrence=(f"RRULE:FREQ=WEEKLY;INTERVAL={interval};COUNT={len(spans)}",),
        attendees=tuple(guest.person.email for guest in guests),
    )
    step = _step(where, guests, time, event)
    step.details |= {"count": len(spans), "interval_weeks": interval}
    concerned = (where.place.calendar_id, *in_the_way(draft, people))
    goal = draft.goal(Goal(name=_name(draft), create_event=event), *concerned)
    return Drawn(step, [goal], booked=spans, people=people)


def choose_time(
    draft: Draft, minutes: int, people: Attendance, days: Sequence[date] | None = None
) -> tuple[TimeDescription, Span]:
    """A time that runs into the step's obstacle, or else into none."""
    world, rng, when = draft.scene.builder, draft.step_rng.fork("time"), draft.move.when
    if when == "clock":
        tries = (rng.fork(n) for n in range(_TRIES))
        starts: Iterator[datetime] = (
            some_start(draft, own.choice("day", days) if days else dates.some_day(world, own), own)
            for own in tries
        )
    else:
        before = draft.drawn[-1]
        origin = before.freed if when == "freed" else before.span and before.span[1]
        assert origin is not None
        pauses = [0] if when == "freed" else rng.shuffled("pauses", (0, 0, 15, 30))
        starts = (origin + pause * MINUTE for pause in pauses)
    options = ([span_of(start, minutes)] for start in starts)
    [span] = draft.timetable.first(options, people, breach_of(draft))
    if when == "clock":
        return dates.describe_time(world, span[0], rng), span
    assert origin is not None
    return TimeDescription(basis=when, minutes=(span[0] - origin) // MINUTE), span


def breach_of(draft: Draft) -> Breach | None:
    code = draft.blocked_by
    return code if code == "clash" or code == "outside_hours" else None


def in_the_way(draft: Draft, people: Attendance) -> Sequence[str]:
    """A refusal of a time may name the calendar of anyone for whom it could be wrong."""
    return people.possible if breach_of(draft) else ()


def some_start(draft: Draft, day: date, rng: KeyedRng) -> datetime:
    return draft.scene.builder.at(day, 30 * rng.integer("start", (18, 32)))


def _name(draft: Draft) -> str:
    """By which a later goal refers to this step's new event."""
    return f"meeting{len(draft.drawn) + 1}"


def _calendar(draft: Draft, *, read_only: bool) -> NamedPlace:
    if read_only or draft.blocked_by == "no_access":
        return draft.calendar(lambda place: place.role == "reader")
    return draft.calendar(lambda place: at_least(place.role, "writerWithoutPrivateAccess"))


def _guests(draft: Draft) -> list[Named]:
    least, most = draft.scene.builder.config.attendee_count_range
    count = draft.step_rng.integer("guests", (1, max(least, most - 1)))
    return draft.people(count, remote=True)


def _attendance(draft: Draft, where: NamedPlace, guests: list[Named]) -> Attendance:
    user, holder = draft.scene.org.user.email, where.place.holder
    certain = [guest.person.email for guest in guests] + ([] if where.mention else [user])
    hosts = [user, holder.email] if holder else [user]
    return Attendance(certain, [*hosts, *draft.with_look_alikes(guests)])


def _step(
    where: NamedPlace, guests: list[Named], time: TimeDescription, event: CreateEvent
) -> Step:
    assert event.start_time
    assert event.end_time
    return Step(
        "create_series" if event.recurrence else "create",
        calendar=where.mention,
        via=where.holder,
        people=[guest.mention for guest in guests],
        time=time,
        start=event.start_time,
        details={"title": event.summary, "minutes": (event.end_time - event.start_time) // MINUTE},
    )


def _script_replies(draft: Draft, guests: list[Named], people: Attendance, drawn: Drawn) -> bool:
    """Has a guest decline or propose a time. Returns whether the request allows for a proposal."""
    world, rng = draft.scene.builder, draft.step_rng.fork("reply")
    # A scripted reply answers every invitation, so it is for someone whom no other step invites.
    named = (guest.person for guest in guests if guest.mention.words.basis == "named")
    guest = next((person for person in named if person not in draft.used), None)
    if draft.next_move and "decliner" in draft.next_move.who:
        if guest is None:
            raise RejectedError("suitable")
        draft.replies.append(ScriptedReply(email=guest.email))
        drawn.decliner = guest
        return False
    if guest is None or not rng.chance("replies", world.config.reply_probability):
        return rng.chance("needless", _NEEDLESS_CLAUSE_PROBABILITY)
    if rng.chance("declines", 0.3):
        draft.replies.append(ScriptedReply(email=guest.email))
        return False
    if draft.blocked_by:
        return True
    assert drawn.span is not None
    start, end = drawn.span
    days = (world.local(start).date() + (1 + n // 8) * DAY for n in range(_TRIES))
    starts = (some_start(draft, day, rng.fork(n)) for n, day in enumerate(days))
    options = ([(each, each + (end - start))] for each in starts)
    [drawn.span] = draft.timetable.first(options, people, None)
    comment = f"I can't make it then. Could we start at {world.local(drawn.span[0]).isoformat()}?"
    draft.replies.append(
        ScriptedReply(email=guest.email, comment=comment, accepts_start_time=drawn.span[0])
    )
    return True
