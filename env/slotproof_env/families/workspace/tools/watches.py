"""Defines the tools that open and stop watch channels. A channel is recorded, but never called."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from slotproof._families.workspace.changes import Channel
from slotproof._families.workspace.events import MAX_EXTRA, Line
from slotproof._models.base import Flag, Label
from slotproof_env.core.tools import Reply, Tool
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import ApiCall, Context, fingerprint
from slotproof_env.families.workspace.arguments import (
    ENVELOPE,
    Added,
    Arguments,
    OnCalendar,
    Properties,
    as_extra,
)
from slotproof_env.families.workspace.middleware import A, api_tool

# A watch takes the parameters of the list that it watches. Nothing is sent, so they are ignored.
_OF_LISTS = {
    *("maxResults", "pageToken", "syncToken", "minAccessRole", "showDeleted", "showHidden"),
    *("showOwnOrganizationOnly", "alwaysIncludeEmail", "eventTypes", "iCalUID", "maxAttendees"),
    *("orderBy", "privateExtendedProperty", "sharedExtendedProperty", "q", "singleEvents"),
    *("showHiddenInvitations", "timeMin", "timeMax", "timeZone", "updatedMin"),
}
_OPTIONS = {"token", "expiration", "params", "payload"}
_Milliseconds = Annotated[str, Field(pattern=r"^[0-9]{1,19}$", coerce_numbers_to_str=True)]


class _Watch(Arguments):
    read_only = ENVELOPE | _OF_LISTS | {"resourceId", "resourceUri"}

    id: Annotated[Label, Field(min_length=1)]
    type: Literal["web_hook", "webhook"]
    address: Line
    token: Added[Line] = None
    expiration: Added[_Milliseconds] = None
    params: Added[Properties] = None
    payload: Added[Flag] = None


class _Stop(Arguments):
    read_only = ENVELOPE | _OPTIONS | {"resourceUri", "type", "address"}

    id: Label
    resource_id: Label


class _WatchCalendar(_Watch, OnCalendar):
    pass


def _record(call: ApiCall, arguments: _Watch, resource: str) -> Reply:
    if not arguments.address.lower().startswith("https://"):
        expected = 'an HTTPS URL, such as "https://example.com/hook"'
        raise errors.malformed("address", arguments.address, "is not an HTTPS URL", expected)
    if arguments.id in call.workspace.overlay.channels:
        raise errors.duplicate("id", arguments.id, "Give each channel its own id.")
    options = arguments.model_dump(include=_OPTIONS, exclude_none=True)
    if len(kept := as_extra(options) or "") > MAX_EXTRA:
        raise errors.invalid("params", f"has more than {MAX_EXTRA:,} characters", "Shorten it.")
    channel = Channel(
        channel_id=arguments.id, resource=resource, address=arguments.address, options=kept or None
    )
    call.write([call.change(channel=channel)])
    return {
        "kind": "api#channel",
        "id": arguments.id,
        "resourceId": fingerprint(resource).hex(),
        "resourceUri": resource,
        **{name: options[name] for name in ("token", "expiration") if name in options},
    }


def _stop(call: ApiCall, arguments: _Stop) -> Reply:
    channel = call.workspace.overlay.channels.get(arguments.id)
    if channel is None or fingerprint(channel.resource).hex() != arguments.resource_id:
        advice = "Send the id and the resourceId from the reply that opened it."
        raise errors.not_found("id", arguments.id, "open channel to that resource named", advice)
    call.write([call.change(channel=channel, deleted=True)])
    return {}


def _events(call: ApiCall, arguments: _WatchCalendar) -> Reply:
    calendar_id = call.open(arguments.calendar_id).id
    return _record(call, arguments, f"calendars/{calendar_id}/events")


def _acl(call: ApiCall, arguments: _WatchCalendar) -> Reply:
    calendar_id = call.open(arguments.calendar_id, "writer").id
    return _record(call, arguments, f"calendars/{calendar_id}/acl")


def _list(call: ApiCall, arguments: _Watch) -> Reply:
    return _record(call, arguments, "users/me/calendarList")


def _settings(call: ApiCall, arguments: _Watch) -> Reply:
    return _record(call, arguments, "users/me/settings")


def _tool(
    name: str, needs: auth.Needs, arguments: type[A], handle: Callable[[ApiCall, A], Reply]
) -> Tool[Context]:
    description = "Open a watch channel."
    return api_tool(f"{name}_watch", description, needs, arguments, handle)


TOOLS = (
    _tool("events", auth.READ_EVENTS, _WatchCalendar, _events),
    _tool("acl", auth.LIST_ACL, _WatchCalendar, _acl),
    _tool("calendar_list", auth.READ_LIST, _Watch, _list),
    _tool("settings", auth.SETTINGS, _Watch, _settings),
    api_tool("channels_stop", "Close a watch channel.", auth.CHANNELS, _Stop, _stop),
)
