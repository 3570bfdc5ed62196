"""States the rules of every chain's world, by which a request may have to be refused."""

from datetime import date, time, timedelta

from slotproof._families.workspace.world import Note
from slotproof._zones import zone_named
from slotproof_common.workspace.slot_search import Span

_DUSK, _DAWN = time(21), time(7)
_RULES = (
    "Never book a meeting for, or move one to, a time at which you or a guest is busy. Guests who "
    "have declined it do not count.",
    f"Never book a meeting for, or move one to, a time between {_DUSK:%H:%M} and {_DAWN:%H:%M} in "
    "the time zone of any guest. Other times outside working hours are allowed.",
    "The rules on busy times and on the night hold for each occurrence of a new series. They do "
    "not apply to adding a guest to a meeting that already exists.",
)
_AGE = timedelta(days=200)


def house_policy(today: date) -> tuple[Note, ...]:
    return tuple(Note(date=today - _AGE, text=text) for text in _RULES)


def ends_at_night(span: Span, zone: str) -> int:
    """How many of a meeting's two ends lie in the night. No meeting is as long as a night."""
    start, end = (each.astimezone(zone_named(zone)).time() for each in span)
    return (not _DAWN <= start < _DUSK) + (not _DAWN < end <= _DUSK)
