"""Defines the tools for the user's private list of calendars."""

import json
from typing import Annotated, Literal

from pydantic import Field

from slotproof._families.workspace.events import Line
from slotproof._families.workspace.world import CalendarColor, Role, Subscription, domain_of
from slotproof._models.base import Flag
from slotproof_common.workspace.access import at_least
from slotproof_env.core.tools import AtMost, Reply
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import ApiCall, etag
from slotproof_env.families.workspace.arguments import (
    ENVELOPE,
    Added,
    Arguments,
    CalendarName,
    Name,
    OnCalendar,
    Reminders,
    Synced,
    as_extra,
    unlisted,
)
from slotproof_env.families.workspace.events.views import reminder_views
from slotproof_env.families.workspace.middleware import api_tool
from slotproof_env.families.workspace.tools.account import CALENDAR_COLORS
from slotproof_env.families.workspace.tools.calendars import describe
from slotproof_env.families.workspace.tools.paging import page
from slotproof_env.families.workspace.tools.syncing import at_last_sync, changed, synced

_SETTABLE = ("summary_override", "color_id", "hidden", "selected", "default_reminders")
_FILTERS = ("min_access_role", "show_own_organization_only")
_Rgb = Annotated[str, Field(strict=True, pattern=r"^#[0-9a-fA-F]{6}$")]


class _Notification(Arguments):
    type: Literal["eventCreation", "eventChange", "eventCancellation", "eventResponse", "agenda"]
    method: Literal["email"] = "email"


class _Notifications(Arguments):
    notifications: Annotated[tuple[_Notification, ...], AtMost(5)] = ()


class _Fields(Arguments):
    read_only = ENVELOPE | {
        *("summary", "description", "location", "timeZone", "dataOwner", "accessRole", "primary"),
        *("deleted", "conferenceProperties", "autoAcceptInvitations"),
    }
    clearable = frozenset({"summaryOverride", "colorId"})

    summary_override: Line | None = None
    color_id: CalendarColor | None = None
    hidden: Flag = False
    selected: Annotated[Flag, unlisted()] = True
    default_reminders: Annotated[Reminders, unlisted()] = ()
    etag: Annotated[Name | None, unlisted()] = None
    color_rgb_format: Added[Flag] = None
    background_color: Added[_Rgb] = None
    foreground_color: Added[_Rgb] = None
    notification_settings: Added[_Notifications] = None


class _Insert(_Fields):
    id: CalendarName


class _Change(_Fields, OnCalendar):
    read_only = _Fields.read_only | {"id"}


class _Patch(_Change):
    # A request may ask for these, so one tool lists them.
    selected: Flag = True
    default_reminders: Reminders = ()


class _Update(_Change):
    pass


class _Delete(OnCalendar):
    etag: Annotated[Name | None, unlisted()] = None


class _List(Synced):
    min_access_role: Role = "freeBusyReader"
    show_hidden: Flag = False
    show_deleted: Added[Flag] = None
    show_own_organization_only: Added[Flag] = None


def _list(call: ApiCall, arguments: _List) -> Reply:
    entries = _entries(call)
    if earlier := at_last_sync(call, arguments, "calendars", _FILTERS):
        entries = changed(_entries(earlier), entries, lambda each: _removed(each["id"]))
    else:
        entries = [each for each in entries if _is_wanted(call, each, arguments)]
        entries += map(_removed, _unsubscribed(call) if arguments.show_deleted else ())
    shown = page(call, sorted(entries, key=_order), _order, dict, arguments)
    return {"kind": "calendar#calendarList", **synced(call, arguments, "calendars", shown)}


def _entries(call: ApiCall) -> list[Reply]:
    return [_view(call, entry) for entry in call.workspace.subscriptions()]


def _is_wanted(call: ApiCall, entry: Reply, arguments: _List) -> bool:
    is_ours = str(entry.get("dataOwner", entry["id"])).endswith(f"@{domain_of(call.task.world)}")
    return (
        (arguments.show_hidden or "hidden" not in entry)
        and (is_ours or not arguments.show_own_organization_only)
        and at_least(entry["accessRole"], arguments.min_access_role)
    )


def _unsubscribed(call: ApiCall) -> list[str]:
    """The calendars that have left the list, leaving out any that the user could never see."""
    workspace = call.workspace
    given = call.base.subscriptions.keys() & workspace.overlay.calendars.keys()
    ids = given | workspace.overlay.subscriptions.keys()
    return [id_ for id_ in ids if workspace.subscription(id_) is None]


def _removed(calendar_id: str) -> Reply:
    return {"kind": "calendar#calendarListEntry", "id": calendar_id, "deleted": True}


def _get(call: ApiCall, arguments: OnCalendar) -> Reply:
    return _view(call, _entry(call, arguments.calendar_id))


def _insert(call: ApiCall, arguments: _Insert) -> Reply:
    calendar_id = call.open(arguments.id, field="id").id
    entry = call.workspace.subscription(calendar_id) or Subscription(calendar_id=calendar_id)
    return _save(call, entry, arguments)


def _patch(call: ApiCall, arguments: _Change) -> Reply:
    entry = _entry(call, arguments.calendar_id)
    errors.require_etag(arguments.etag, _view(call, entry)["etag"], "calendar_list_get")
    return _save(call, entry, arguments)


def _delete(call: ApiCall, arguments: _Delete) -> Reply:
    entry = _entry(call, arguments.calendar_id)
    errors.require_etag(arguments.etag, _view(call, entry)["etag"], "calendar_list_get")
    if entry.calendar_id == call.user:
        problem = "is the user's primary calendar, which always stays in the list"
        raise errors.invalid("calendarId", problem, "Hide it with calendar_list_patch.")
    call.write([call.change(subscription=entry, deleted=True)])
    return {}


def _entry(call: ApiCall, calendar_id: str) -> Subscription:
    if entry := call.workspace.subscription(call.open(calendar_id).id):
        return entry
    advice = "Add it with calendar_list_insert. Its events can be read without that."
    raise errors.not_found("calendarId", calendar_id, "entry in the user's list for", advice)


def _save(call: ApiCall, old: Subscription, arguments: _Fields) -> Reply:
    replace = isinstance(arguments, _Update)
    names = [name for name in _SETTABLE if replace or name in arguments.model_fields_set]
    fields = {name: getattr(arguments, name) for name in names}
    if replace or arguments.notification_settings:
        fields["notifications"] = as_extra(arguments.notification_settings)
    if arguments.color_rgb_format and (background := arguments.background_color):
        colors = {"background_color", "foreground_color"}
        rgb = arguments.model_dump(by_alias=True, include=colors, exclude_none=True)
        fields |= {"rgb_colors": as_extra(rgb), "color_id": _nearest_color(background)}
    elif fields.get("color_id", old.color_id) != old.color_id:
        fields["rgb_colors"] = None
    entry = old.model_copy(update=fields)
    if entry != call.workspace.subscription(entry.calendar_id):
        call.write([call.change(subscription=entry)])
    return _view(call, entry)


def _nearest_color(rgb: str) -> str:
    def distance(color_id: str) -> int:
        ours, theirs = (
            bytes.fromhex(c[1:]) for c in (CALENDAR_COLORS[color_id]["background"], rgb)
        )
        return sum((a - b) ** 2 for a, b in zip(ours, theirs, strict=True))

    return min(CALENDAR_COLORS, key=distance)


def _order(view: Reply) -> str:
    return f"{'primary' not in view:d}{view.get('summary', '')[:100].casefold()}\0{view['id']}"


def _view(call: ApiCall, entry: Subscription) -> Reply:
    call.workspace.meter(1)
    access = call.open(entry.calendar_id)
    shown = describe(call, access) | {"accessRole": access.role, "selected": entry.selected}
    optional = {
        "primary": access.id == call.user,
        "summaryOverride": entry.summary_override,
        "colorId": entry.color_id,
        "hidden": entry.hidden,
        "defaultReminders": reminder_views(entry.default_reminders),
        "notificationSettings": json.loads(entry.notifications or "{}"),
        **json.loads(entry.rgb_colors or "{}"),
    }
    shown |= {name: value for name, value in optional.items() if value}
    return {"kind": "calendar#calendarListEntry", "etag": etag(*shown.values()), **shown}


TOOLS = (
    api_tool(
        "calendars_list",
        "List the user's calendars, with their ids and the user's role on each. directory_search "
        "also finds those that are not in this list.",
        auth.READ_LIST,
        _List,
        _list,
    ),
    api_tool(
        "calendar_list_get", "Get one entry of the user's list.", auth.READ_LIST, OnCalendar, _get
    ),
    api_tool(
        "calendar_list_insert",
        "Subscribe: add an existing calendar to the user's list.",
        auth.WRITE_LIST,
        _Insert,
        _insert,
    ),
    api_tool(
        "calendar_list_patch",
        "Change how a calendar shows in the user's list.",
        auth.WRITE_LIST,
        _Patch,
        _patch,
    ),
    api_tool(
        "calendar_list_update",
        "Like calendar_list_patch, but resets what is left out.",
        auth.WRITE_LIST,
        _Update,
        _patch,
    ),
    api_tool(
        "calendar_list_delete",
        "Unsubscribe. The calendar itself stays.",
        auth.WRITE_LIST,
        _Delete,
        _delete,
    ),
)
