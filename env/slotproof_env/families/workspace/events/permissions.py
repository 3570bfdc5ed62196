"""Decides what a guest may change in an event, and suggests workarounds for a refused write."""

from pydantic.alias_generators import to_camel

from slotproof._families.workspace.events import TEXT_FIELDS, TIME_FIELDS, Event, copy_of, guest_of
from slotproof._families.workspace.task import guests_edit_for_everyone
from slotproof._text import quoted
from slotproof_common.workspace.access import may_write
from slotproof_common.workspace.state import is_gone
from slotproof_env.core.tools import ToolError
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import Access, ApiCall
from slotproof_env.families.workspace.events.arguments import Delete, Move, Patch
from slotproof_env.families.workspace.events.copies import edited_by_guest

Write = Patch | Delete | Move

# What guestsCanModify lets a guest change for everyone, in a task of version 1.
_MODIFIABLE = {
    *("summary", "description", "location", "recurrence", "time_zone", "end_time_zone", "guests"),
    *("start_time", "end_time", "start_date", "end_date"),
}


def forbidden_to_guests(call: ApiCall, old: Event, new: Event) -> set[str]:
    """The changed fields that only the organiser's calendar may change."""
    forbidden = _changed(old, new) - (_MODIFIABLE if _modifies(call, old) else {"guests"})
    adds = any(guest_of(old, guest.email) is None for guest in new.guests)
    if adds and not (old.guests_can_invite_others or old.guests_can_modify):
        forbidden.add("guests")
    return forbidden


def not_the_organiser(call: ApiCall, event: Event, action: str, write: Write) -> ToolError:
    advice = workaround(call, event, write)
    return errors.forbidden(
        "forbiddenForNonOrganizer",
        f"This calendar is only a guest of the event, and only the organiser's can {action}.",
        [advice] if advice else errors.no_workaround(event.calendar_id),
        organizer=event.calendar_id,
    )


def workaround(call: ApiCall, event: Event, write: Write) -> str | None:
    """Names only a calendar on which the user can read the whole event, so it leaks nothing."""
    organiser = call.access(event.calendar_id)
    if organiser and may_write(organiser.role, event):
        return (
            f"The user may write to the organiser's calendar, {quoted(organiser.id, 254)}. To "
            "change the event for everyone, send the call with that calendarId."
        )
    own = call.access("primary")
    is_guest = guest_of(event, call.user) is not None and not is_gone(event, call.user)
    if own and is_guest and isinstance(write, Patch):
        return _as_a_guest(call, own, event, write)
    return None


def _as_a_guest(call: ApiCall, own: Access, old: Event, patch: Patch) -> str | None:
    route = 'The user is a guest who may {}: use events_patch with the calendarId "primary"{}.'
    try:
        new = edited_by_guest(call, own, old, patch, replace=False)
    except ToolError:
        # The call has a second error, which the suggested call will report.
        invites = patch.attendees and old.guests_can_invite_others
        right = "modify this event" if _modifies(call, old) else "invite others" if invites else ""
        return route.format(right, "") if right else None
    if new.status == "cancelled":
        # A guest's calendar would only decline.
        return None
    changed, forbidden = _changed(old, new), forbidden_to_guests(call, old, new)
    own_copy = copy_of(new, call.user)
    if own_copy and any(getattr(own_copy, name) for name in (*TEXT_FIELDS, *TIME_FIELDS)):
        # A change that stays on the user's copy would not do what the refused call meant.
        return None
    if not _modifies(call, old):
        # A guest's list can only add, so one that adds nobody may be a removal that does nothing.
        adds = len(new.guests) > len(old.guests)
        answers = any(each.email == call.user for each in patch.attendees or ()) and (
            guest_of(old, call.user) != guest_of(new, call.user)
        )
        if "guests" in forbidden or forbidden & _MODIFIABLE or not (adds or answers):
            return None
        right = "invite others" if adds else "give their own response"
    elif (changed or old.copies != new.copies) and changed == forbidden:
        return None
    else:
        right = "modify this event"
    fields = sorted({to_camel(name.removeprefix("default_")) for name in forbidden})
    return route.format(right, f", and leave {', '.join(fields)} unchanged" if fields else "")


def _modifies(call: ApiCall, event: Event) -> bool:
    return event.guests_can_modify and guests_edit_for_everyone(call.task)


def _changed(old: Event, new: Event) -> set[str]:
    names = Event.model_fields.keys() - {"copies"}
    return {name for name in names if getattr(old, name) != getattr(new, name)}
