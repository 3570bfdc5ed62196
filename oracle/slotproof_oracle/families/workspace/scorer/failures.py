"""Defines what the scorer's checks report, with the helpers that word their messages."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from slotproof._families.workspace.events import Reminder
from slotproof._text import counted, printable, quoted
from slotproof._zones import zone_named
from slotproof.v1 import task_pb2
from slotproof_oracle.families.agenda.wording import listed, moment

_MAX_NAMED = 4


class Failure(NamedTuple):
    """The reason why some goals fail. With no goals, it is a side effect."""

    kind: task_pb2.ViolationKind.ValueType
    # A sentence without its capital and its full stop.
    text: str
    goals: tuple[int, ...] = ()


def side_effect(text: str) -> Failure:
    return Failure(task_pb2.VIOLATION_KIND_UNREQUESTED_CHANGE, text)


def failure_for(
    goals: tuple[int, ...], kind: task_pb2.ViolationKind.ValueType, text: str
) -> Failure:
    """A difference fails the goals that set the attribute. If none does, it is a side effect."""
    return Failure(kind, text, goals) if goals else side_effect(text)


def when(instant: datetime, zone: str, *, all_day: bool = False) -> str:
    """Such as "Tue 16 Mar 2027 12:00 Europe/Madrid". A whole day is given as midnight UTC."""
    zone = "UTC" if all_day else zone
    words = moment(int(instant.timestamp()), zone).split()
    year = str(instant.astimezone(zone_named(zone)).year)
    return " ".join([*words[:3], year, *([] if all_day else words[3:])])


def titled(summary: str | None) -> str:
    return quoted(summary) if summary else "an event with no title"


def reminders_in_words(reminders: Iterable[Reminder]) -> str:
    notices = [
        f"{'an email' if each.method == 'email' else 'a popup'} "
        f"{counted(each.minutes, 'minute')} before"
        for each in reminders
    ]
    return listed(notices) if notices else "no reminders"


def named(ids: Iterable[str], word: str = "and") -> str:
    names = sorted(printable(id_[:80]) for id_ in ids)
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED - 1 :] = [f"{len(names) - _MAX_NAMED + 1} more"]
    return listed(names, word)
