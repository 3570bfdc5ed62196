"""Keeps a guest's changes to an event on their own copy."""

from typing import Any

from slotproof._families.workspace.events import (
    PERSONAL_FIELDS,
    TEXT_FIELDS,
    TIME_FIELDS,
    Event,
    GuestCopy,
    as_shown_on,
    guest_of,
)
from slotproof._families.workspace.task import guests_edit_for_everyone
from slotproof_env.families.workspace.api_call import Access, ApiCall
from slotproof_env.families.workspace.events.arguments import Patch
from slotproof_env.families.workspace.events.edits import edited

_ZONES = ("time_zone", "end_time_zone")


def edited_by_guest(
    call: ApiCall, access: Access, old: Event, body: Patch, *, replace: bool
) -> Event:
    """The event after a guest's write. What has no place on a copy is left to the permissions."""
    new = edited(call, access, as_shown_on(old, access.id), body, replace=replace)
    own: dict[str, Any] = {name: getattr(new, name) for name in PERSONAL_FIELDS}
    kept = [*PERSONAL_FIELDS, "transparency", "source"]
    if new.transparency != old.transparency:
        own["transparency"] = new.transparency
    if old.guests_can_modify and not guests_edit_for_everyone(call.task):
        kept += TEXT_FIELDS
        own |= {name: getattr(new, name) or "" for name in TEXT_FIELDS if _differ(old, new, name)}
        # Its occurrences have ids from the series' times, so a series cannot move for one guest.
        if not old.recurrence:
            kept += (*TIME_FIELDS, *_ZONES)
            if _differ(old, new, *TIME_FIELDS):
                own |= {name: getattr(new, name) for name in TIME_FIELDS}
    copies = {each.calendar_id: each for each in old.copies}
    copies[access.id] = GuestCopy(calendar_id=access.id, **own)
    fields = {name: getattr(old, name) for name in kept}
    return new.model_copy(update=fields | {"copies": _worth_keeping(list(copies.values()))})


def with_copies_following(old: Event | None, new: Event) -> Event:
    """The organiser's change replaces what guests have changed, but for their own settings."""
    if old is None or not new.copies:
        return new
    shared = (*TEXT_FIELDS, *TIME_FIELDS)
    reset = dict.fromkeys(shared) if _differ(old, new, *shared, "recurrence") else {}
    invited = (each for each in new.copies if guest_of(new, each.calendar_id))
    copies = [each.model_copy(update=reset) for each in invited]
    return new.model_copy(update={"copies": _worth_keeping(copies)})


def _worth_keeping(copies: list[GuestCopy]) -> tuple[GuestCopy, ...]:
    return tuple(each for each in copies if each != GuestCopy(calendar_id=each.calendar_id))


def _differ(old: Event, new: Event, *names: str) -> bool:
    return any((getattr(old, name) or None) != (getattr(new, name) or None) for name in names)
