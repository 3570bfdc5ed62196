"""Lists the errands, and outlines a request as one errand's steps, with no world in mind."""

from dataclasses import dataclass, replace
from typing import Literal

from slotproof._families.workspace.intent import Action, Question
from slotproof_oracle.core.generation.keyed_rng import KeyedRng
from slotproof_oracle.families.workspace.generator.scene import PlaceKind
from slotproof_oracle.families.workspace.generator.world import RejectedError

Motive = Literal["joining", "leaving", "project_start", "project_end", "trip", "delay"]
# The subject is the colleague whom the errand is about, and the deputy takes over their work.
# "manager" and "decliner" come from the step before.
Party = Literal["subject", "deputy", "others", "team", "manager", "decliner"]
Shape = Literal["single", "occurrence", "series", "one_to_one", "invitation"]
Noun = Literal["person", "event", "calendar"]

ACTIONS: tuple[Action, ...] = (
    *("create", "create_calendar", "create_series", "reschedule", "cancel_one"),
    *("cancel_following", "add_guest", "share", "revoke", "answer", "best_time", "clear_day"),
)
OPTIMISING = ("best_time", "clear_day")
_ONLY_LAST = ("answer", *OPTIMISING)
_PLACES: tuple[PlaceKind, ...] = ("own", "own", "shared", "shared", "colleague")


@dataclass(frozen=True)
class Move:
    """One step of an errand, before its people, calendar, event and time are chosen."""

    action: Action
    who: tuple[Party, ...] = ()
    event: Shape | None = None
    # "after" and "freed" start from the event of the step before.
    when: Literal["clock", "after", "freed"] = "clock"
    # "new" is the calendar that the errand has created, if any. "same" is that of the step before.
    where: PlaceKind | Literal["new", "same"] | None = None
    title: Literal["topic", "project", "welcome", "farewell", "transfer"] = "topic"
    question: Question | None = None

    @property
    def spans_weeks(self) -> bool:
        return self.action in ("create_series", "cancel_following") or self.event == "series"


_SUBJECT: tuple[Party, ...] = ("subject",)
_GROUP: tuple[Party, ...] = ("subject", "others")
_BOTH: tuple[Party, ...] = ("subject", "deputy")

# An errand is a list of threads, in the order in which they would be asked for. In a thread, each
# move depends on the one before, and a request may stop after any of them.
ERRANDS: dict[Motive, tuple[tuple[Move, ...], ...]] = {
    "joining": (
        (Move("create_calendar", _SUBJECT), Move("share", _SUBJECT, where="new")),
        (Move("share", _SUBJECT), Move("share", ("manager",), where="same")),
        (Move("add_guest", _SUBJECT, "series"),),
        (Move("add_guest", _SUBJECT, "single"), Move("create", _SUBJECT, when="after")),
        (Move("create", _SUBJECT, title="welcome"), Move("create", ("manager",), when="after")),
        (Move("reschedule", event="one_to_one"),),
        (Move("create_series", _GROUP, where="new"),),
        (Move("best_time", _GROUP, title="welcome"),),
        (Move("answer", event="single", question="start"),),
        (Move("answer", event="invitation", question="organizer"),),
        (Move("answer", event="series", question="count"),),
    ),
    "leaving": (
        (Move("revoke", _SUBJECT), Move("share", ("deputy",), where="same")),
        (Move("revoke", _SUBJECT),),
        (
            Move("cancel_following", event="one_to_one"),
            Move("create", _BOTH, when="freed", title="transfer"),
        ),
        (Move("add_guest", ("deputy",), "series"),),
        (Move("add_guest", ("deputy",), "single"),),
        (Move("create_series", ("deputy",)),),
        (Move("create", _GROUP, title="farewell"),),
        (Move("best_time", _BOTH, title="transfer"),),
        (Move("answer", event="one_to_one", question="start"),),
    ),
    "project_start": (
        (
            Move("create_calendar", _SUBJECT),
            Move("share", _SUBJECT, where="new"),
            Move("share", ("team",), where="new"),
        ),
        (
            Move("create", _GROUP, where="new", title="project"),
            Move("create", ("decliner",), title="project"),
        ),
        (Move("create_series", _GROUP, where="new", title="project"),),
        (
            Move("cancel_one", event="occurrence"),
            Move("create", _SUBJECT, when="freed", where="new", title="project"),
        ),
        (Move("add_guest", _GROUP, "single"),),
        (Move("best_time", _GROUP, title="project"),),
        (Move("clear_day"),),
    ),
    "project_end": (
        (
            Move("cancel_following", event="occurrence"),
            Move("create", _GROUP, when="freed", title="transfer"),
        ),
        (Move("cancel_following", event="occurrence"),),
        (Move("revoke", ("team",)), Move("share", _SUBJECT, where="same")),
        (Move("add_guest", _SUBJECT, "single"), Move("create", ("decliner",))),
        (Move("create", _GROUP, title="farewell"),),
        (Move("best_time", _GROUP, title="transfer"),),
        (Move("answer", event="series", question="count"),),
        (Move("answer", event="single", question="awaiting"),),
    ),
    "trip": (
        (Move("share", _SUBJECT),),
        (Move("add_guest", _SUBJECT, "single"), Move("create", _BOTH, when="after")),
        (Move("cancel_one", event="occurrence"),),
        (Move("cancel_one", event="one_to_one"),),
        (Move("reschedule", event="single"), Move("create", ("decliner",))),
        (Move("reschedule", event="occurrence"),),
        (Move("create", _GROUP, title="transfer"),),
        (Move("best_time", _GROUP, title="transfer"),),
        (Move("clear_day"),),
        (Move("answer", event="invitation", question="organizer"),),
        (Move("answer", event="single", question="decliner"),),
    ),
    "delay": (
        (Move("reschedule", event="single"), Move("create", _GROUP, when="after")),
        (Move("reschedule", event="single"), Move("reschedule", event="single", when="freed")),
        (Move("reschedule", event="occurrence"),),
        (Move("cancel_one", event="occurrence"), Move("create", _SUBJECT, when="freed")),
        (Move("add_guest", _SUBJECT, "single"), Move("create", ("decliner",))),
        (Move("create", _SUBJECT), Move("create", ("manager",), when="after")),
        (Move("create_series", _GROUP),),
        (Move("best_time", _GROUP),),
        (Move("clear_day"),),
        (Move("answer", event="single", question="awaiting"),),
        (Move("answer", event="single", question="decliner"),),
    ),
}


@dataclass(frozen=True)
class Outline:
    motive: Motive
    moves: tuple[Move, ...]
    # What the request names in few words, in both phrasings, and in which step it does so first.
    # Every request that can has one such reference, so that its wording is no sign to ask.
    loose: tuple[Noun, int] | None


def draw_outline(last: Action, length: int, rng: KeyedRng) -> Outline:
    endings = {
        motive: found
        for motive, threads in ERRANDS.items()
        if (found := _endings(threads, last, length))
    }
    motive = rng.choice("motive", list(endings))
    number, ending = rng.choice("ending", endings[motive])
    chosen, room = {}, length - len(ending)
    for n, thread in rng.shuffled("threads", list(enumerate(ERRANDS[motive]))):
        # The days that an optimising step searches must not change before it.
        barred = last in OPTIMISING and any(move.spans_weeks for move in thread)
        if n != number and thread[0].action not in _ONLY_LAST and not barred:
            chosen[n] = thread[:room]
            room -= len(chosen[n])
    if room:
        raise RejectedError("long_enough")
    moves = [*(move for n in sorted(chosen) for move in chosen[n]), *ending]
    placed = tuple(
        replace(move, where=_place(moves, n, rng.fork(n))) for n, move in enumerate(moves)
    )
    references = _loose_references(placed)
    if not references:
        return Outline(motive, placed, None)
    noun = rng.choice("noun", list(references))
    return Outline(motive, placed, (noun, rng.choice("loose", references[noun])))


def _endings(
    threads: tuple[tuple[Move, ...], ...], last: Action, length: int
) -> list[tuple[int, tuple[Move, ...]]]:
    """The beginnings of threads that end in this action, each with its thread's position."""
    return [
        (number, thread[: n + 1])
        for number, thread in enumerate(threads)
        for n, move in enumerate(thread[:length])
        if move.action == last
    ]


def _place(moves: list[Move], n: int, rng: KeyedRng) -> PlaceKind | Literal["new", "same"]:
    move = moves[n]
    is_made = any(each.action == "create_calendar" for each in moves[:n])
    if move.where == "same" or (move.where == "new" and is_made):
        return move.where
    if move.action in ("share", "revoke"):
        return "shared"
    if move.question == "count":
        return rng.choice("place", ("shared", "colleague"))
    # A time is free, or follows a meeting, only for someone who was to attend it.
    leads_on = any(each.when != "clock" for each in moves[n + 1 : n + 2])
    is_own = move.event in ("one_to_one", "invitation") or (move.event and leads_on)
    if is_own or move.action in ("create_calendar", *OPTIMISING):
        return "own"
    return rng.choice("place", _PLACES)


def _loose_references(moves: tuple[Move, ...]) -> dict[Noun, list[int]]:
    found: dict[Noun, list[int]] = {}
    for n, move in enumerate(moves):
        # Look-alikes share a time zone, so it would not matter whose a new calendar takes.
        is_named = "subject" in move.who and move.action != "create_calendar"
        if is_named or move.event == "one_to_one":
            found.setdefault("person", [n])
        if move.event in ("single", "occurrence", "invitation"):
            found.setdefault("event", []).append(n)
        if move.where == "shared":
            found.setdefault("calendar", []).append(n)
    return found
