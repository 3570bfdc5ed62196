"""Defines the occurrences that the goals expect, and compares an actual occurrence with one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple, Self

from slotproof._families.workspace.events import Event, Guest
from slotproof._families.workspace.plans import NewMeeting
from slotproof._text import folded, quoted
from slotproof.v1 import task_pb2 as pb
from slotproof_oracle.families.workspace.scorer.failures import named, reminders_in_words, titled
from slotproof_oracle.families.workspace.scorer.occurrences import ActualOccurrence, Details

_REPLIES = {"needsAction": "no reply"}


@dataclass(frozen=True, eq=False)
class OccurrenceSpec:
    """Everything expected of an occurrence except its times. Occurrences may share one."""

    details: Details
    # The goals that set each attribute: "time", a field of the details, or a guest's address.
    set_by: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # The attributes that may take any value. "replies" may be lost, but only in the new half of a
    # split series, and "user" may be among the guests or not.
    free: frozenset[str] = frozenset()
    # If there are any, the event must have exactly one of these rooms, whatever `details` says.
    room_choices: frozenset[str] = frozenset()
    # The texts that the description must contain.
    passages: tuple[str, ...] = ()
    # The people who are on it at some step of the request, and those who may be removed.
    invitable: frozenset[str] = frozenset()
    droppable: frozenset[str] = frozenset()

    @property
    def rooms(self) -> frozenset[str]:
        """The rooms that it may have."""
        return self.room_choices or self.details.rooms


class ExpectedOccurrence(NamedTuple):
    start: datetime
    end: datetime
    spec: OccurrenceSpec
    root: str
    original_start: datetime | None
    # Its starts at earlier steps of the request.
    earlier_starts: tuple[datetime, ...] = ()
    # The goal that cancels it, after which it must not occur.
    cancelled_by: int | None = None
    # Whether a new rule adds it to its series.
    added: bool = False

    @classmethod
    def like(cls, actual: ActualOccurrence, spec: OccurrenceSpec) -> Self:
        return cls(actual.start, actual.end, spec, actual.root, actual.original_start)


@dataclass
class ExpectedSeries:
    """A series as the goals leave it. A single event is a series of one occurrence."""

    occurrences: list[ExpectedOccurrence]
    zone: str
    endless: bool
    # The goal that creates it, if it is new, and all the goals that concern it.
    creator: int | None = None
    goals: tuple[int, ...] = ()
    # Whether a step concerns the whole series, and not only single occurrences.
    whole: bool = False
    # The agent is to choose its time, and has not.
    time_is_open: bool = False
    # The plan's meeting that it is, if the plan books it.
    booked: NewMeeting | None = None
    # The original starts of the occurrences that a plan may move, and whether to another room.
    movable: set[datetime | None] = field(default_factory=set)
    may_change_room: bool = False
    # The original starts of the occurrences that were changed or cancelled by themselves.
    exceptions: set[datetime] = field(default_factory=set)

    @property
    def pooled(self) -> frozenset[str]:
        """The people who may be chosen for it."""
        pools = self.booked.pools if self.booked else ()
        return frozenset(email for pool in pools for email in pool.person_ids)

    def update(self, index: int, **fields: Any) -> None:
        self.occurrences[index] = self.occurrences[index]._replace(**fields)


class Difference(NamedTuple):
    attribute: str
    kind: pb.ViolationKind.ValueType
    # The rest of a sentence that starts with the occurrence's name.
    text: str


class SpecComparer:
    """`scripted` people reply during the episode, so their replies are checked in the log."""

    def __init__(self, user: str, scripted: frozenset[str], aliases: Mapping[str, str]) -> None:
        self._user, self._scripted, self._aliases = user, scripted, aliases
        # A series has up to hundreds of occurrences with the same details, which are compared once.
        # The value keeps the details alive, so that their id is not reused.
        self._known: dict[tuple[OccurrenceSpec, int], tuple[Details, list[Difference]]] = {}

    def differences(
        self, spec: OccurrenceSpec, actual: Details, *, is_new: bool
    ) -> list[Difference]:
        if (key := (spec, id(actual))) not in self._known:
            if not is_new:
                spec = replace(spec, free=spec.free - {"replies"})
            found = chain(self._fields(spec, actual), self._guests(spec, actual))
            self._known[key] = actual, [*found, *_rooms(spec, actual), *_small_fields(spec, actual)]
        return self._known[key][1]

    def _fields(self, spec: OccurrenceSpec, actual: Details) -> Iterator[Difference]:
        def wrong(attribute: str, text: str) -> Difference:
            return Difference(attribute, pb.VIOLATION_KIND_WRONG_DETAILS, text)

        want = spec.details
        if self._aliases.get(actual.calendar_id, actual.calendar_id) != want.calendar_id:
            is_on, should_be_on = quoted(actual.calendar_id), quoted(want.calendar_id)
            yield wrong("calendar_id", f"is on the calendar {is_on}, not {should_be_on}")
        for attribute, noun in (("summary", "title"), ("location", "location")):
            ours, theirs = getattr(want, attribute), getattr(actual, attribute)
            same = folded(ours) == folded(theirs) if attribute in spec.set_by else ours == theirs
            if attribute == "location" and attribute not in spec.set_by:
                same |= actual.located_in_room
            if not same and attribute not in spec.free:
                yield wrong(attribute, f"has the {noun} {quoted(theirs)}, not {quoted(ours)}")
        if folded(want.description) and not folded(actual.description):
            yield wrong("old description", "has lost its description")
        for passage in spec.passages:
            if folded(passage) not in folded(actual.description):
                yield wrong("description", f"does not say {quoted(passage)} in its description")
        for attribute, yes, no in (
            ("private", "is private", "is not private"),
            ("busy", "blocks time", "does not block time"),
            ("tentative", "is tentative", "is no longer tentative"),
        ):
            value = getattr(actual, attribute)
            if value != getattr(want, attribute) and attribute not in spec.free:
                yield wrong(attribute, yes if value else no)
        if actual.event_type != want.event_type:
            yield wrong("event_type", f"has the type {actual.event_type}, not {want.event_type}")
        if actual.rights != want.rights:
            yield wrong("rights", "gives its guests other rights to edit, invite or see each other")

    def _guests(self, spec: OccurrenceSpec, actual: Details) -> Iterator[Difference]:
        want = spec.details
        for email in sorted(want.guests.keys() | actual.guests.keys()):
            ours, theirs = want.guests.get(email), actual.guests.get(email)
            hosts = email in (want.calendar_id, actual.calendar_id)
            if hosts or (email == self._user and "user" in spec.free):
                # An organiser has the event whether or not they are listed, unless they decline.
                problem = _host_problem(ours, theirs)
            else:
                problem = self._guest_problem(spec, ours, theirs)
            if problem:
                yield Difference(email, pb.VIOLATION_KIND_WRONG_GUESTS, problem.format(email))

    def _guest_problem(
        self, spec: OccurrenceSpec, ours: Guest | None, theirs: Guest | None
    ) -> str | None:
        if ours is None or theirs is None:
            return "has {} as a guest" if theirs else "does not have {} as a guest"
        if ours.optional != theirs.optional:
            return "has {} as " + ("optional" if theirs.optional else "required")
        is_user = ours.email == self._user
        unanswered = theirs.response == "needsAction"
        if ours.email in self._scripted or (unanswered and "replies" in spec.free):
            return None
        if ours.response != theirs.response:
            now, before = (_REPLIES.get(g.response, f'"{g.response}"') for g in (theirs, ours))
            # The user may as well accept what they are asked to arrange.
            arranged = is_user and ours.response == "needsAction" and ours.email in spec.set_by
            if not (arranged and theirs.response == "accepted"):
                return f"has {now} from {{}}, not {before}"
        if ours.comment and ours.comment != theirs.comment and not is_user:
            return "has lost the comment in the reply of {}"
        return None


def _host_problem(ours: Guest | None, theirs: Guest | None) -> str | None:
    should, does = (guest is not None and guest.response == "declined" for guest in (ours, theirs))
    if should == does:
        return None
    return "is declined by {}" if does else "is not declined by {}"


def _rooms(spec: OccurrenceSpec, actual: Details) -> Iterator[Difference]:
    want, held = spec.rooms, actual.rooms
    fits = len(held) == 1 and held <= want if spec.room_choices else held == want
    if not fits:
        has = f"holds {named(held)}" if held else "holds no room"
        needs = named(want, "or" if spec.room_choices else "and") or "none"
        yield Difference("rooms", pb.VIOLATION_KIND_WRONG_GUESTS, f"{has}, but should hold {needs}")


def _small_fields(spec: OccurrenceSpec, actual: Details) -> Iterator[Difference]:
    want, kind = spec.details, pb.VIOLATION_KIND_WRONG_DETAILS
    if "color_id" in spec.set_by and actual.color_id != want.color_id:
        yield Difference("color_id", kind, f"does not have the colour {quoted(want.color_id)}")
    if "reminders" in spec.set_by:
        if actual.reminders is None:
            yield Difference("reminders", kind, "has its calendar's default reminders")
        elif set(actual.reminders) != set(want.reminders or ()):
            yield Difference("reminders", kind, f"has {reminders_in_words(actual.reminders)}")


def event_of(expected: ExpectedOccurrence, event_id: str) -> Event:
    spec, details = expected.spec, expected.spec.details
    rooms = sorted(spec.room_choices)[:1] or details.rooms
    times: dict[str, object] = {"start_time": expected.start, "end_time": expected.end}
    if details.all_day:
        times = {"start_date": expected.start.date(), "end_date": expected.end.date()}
    return Event.model_construct(
        event_id=event_id,
        calendar_id=details.calendar_id,
        summary=details.summary,
        location=details.location,
        description=" ".join((details.description, *spec.passages)),
        guests=(*details.guests.values(), *(Guest(email=r, response="accepted") for r in rooms)),
        status="tentative" if details.tentative else "confirmed",
        visibility="private" if details.private else "default",
        transparency="opaque" if details.busy else "transparent",
        default_reminders=details.reminders is None,
        reminders=details.reminders or (),
        guests_can_modify=details.rights[0],
        guests_can_invite_others=details.rights[1],
        guests_can_see_other_guests=details.rights[2],
    ).model_copy(update=times | {"event_type": details.event_type, "color_id": details.color_id})


def name_of(expected: ExpectedOccurrence) -> str:
    return titled(expected.spec.details.summary)
