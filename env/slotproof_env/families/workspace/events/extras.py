"""Reads and shows the parts of an event that are only kept, such as its conference."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from slotproof._families.workspace.events import Event, Line, series_id_of
from slotproof._models.base import Label
from slotproof_env.core.tools import AtMost, Reply
from slotproof_env.families.workspace import errors
from slotproof_env.families.workspace.api_call import fingerprint
from slotproof_env.families.workspace.arguments import (
    MAX_PROPERTIES,
    Added,
    Arguments,
    Properties,
    as_extra,
)

MAX_ATTACHMENTS = 25
_Url = Annotated[str, Field(strict=True, min_length=1, max_length=2_048)]
_DECLINES_NOTHING = {"autoDeclineMode": "declineNone"}
# What an event of each type shows until a call sets its properties.
_USUAL_PROPERTIES: dict[str, Reply] = {
    "outOfOffice": _DECLINES_NOTHING,
    "focusTime": _DECLINES_NOTHING,
    "birthday": {"type": "birthday"},
}


class _SolutionKey(Arguments):
    type: Literal["eventHangout", "eventNamedHangout", "hangoutsMeet", "addOn"] | None = None


class _CreateRequest(Arguments):
    read_only = frozenset({"status"})

    request_id: Line | None = None
    conference_solution_key: _SolutionKey | None = None


class _Solution(Arguments):
    key: _SolutionKey | None = None
    name: Line | None = None
    icon_uri: _Url | None = None


class _EntryPoint(Arguments):
    entry_point_type: Literal["video", "phone", "sip", "more"] | None = None
    entry_point_features: Annotated[tuple[Label, ...], AtMost(5)] | None = None
    uri: _Url | None = None
    label: Line | None = None
    pin: Label | None = None
    access_code: Label | None = None
    meeting_code: Label | None = None
    passcode: Label | None = None
    password: Label | None = None
    region_code: Label | None = None


class _AddOn(Arguments):
    parameters: Properties | None = None


class _ConferenceParameters(Arguments):
    add_on_parameters: _AddOn | None = None


class Conference(Arguments):
    read_only = frozenset({"signature"})

    create_request: _CreateRequest | None = None
    conference_id: Line | None = None
    conference_solution: _Solution | None = None
    entry_points: Annotated[tuple[_EntryPoint, ...], AtMost(10)] | None = None
    notes: Annotated[str, Field(strict=True, max_length=2_048)] | None = None
    parameters: _ConferenceParameters | None = None


class Attachment(Arguments):
    read_only = frozenset({"fileId"})

    file_url: _Url
    title: Line | None = None
    mime_type: Label | None = None
    icon_link: _Url | None = None


class Source(Arguments):
    url: _Url | None = None
    title: Line | None = None


class ExtendedProperties(Arguments):
    clearable = frozenset({"private", "shared"})

    private: Properties | None = None
    shared: Properties | None = None


class OutOfOffice(Arguments):
    auto_decline_mode: (
        Literal[
            "declineNone",
            "declineAllConflictingInvitations",
            "declineOnlyNewConflictingInvitations",
        ]
        | None
    ) = None
    decline_message: Added[Line] = None


class FocusTime(OutOfOffice):
    chat_status: Added[Literal["available", "doNotDisturb"]] = None


class _Place(Arguments):
    label: Line | None = None


class _Office(_Place):
    building_id: Label | None = None
    floor_id: Label | None = None
    floor_section_id: Label | None = None
    desk_id: Label | None = None


class WorkingLocation(Arguments):
    type: Literal["homeOffice", "officeLocation", "customLocation"]
    home_office: Properties | None = None
    office_location: _Office | None = None
    custom_location: _Place | None = None


class Birthday(Arguments):
    read_only = frozenset({"contact", "customTypeName"})

    type: Literal["birthday"] = "birthday"


def conference_to_keep(sent: Conference | None, event: Event) -> str | None:
    """A conference that is sent back as it was shown is no change."""
    text = as_extra(sent)
    shown = Conference.model_validate(_conference(event))
    return event.conference if text == as_extra(shown) else text


def merged_properties(kept: str | None, sent: dict[str, str | None] | None) -> str | None:
    """A null removes one key, or in place of the map all of them."""
    merged = {} if sent is None else json.loads(kept or "{}") | sent
    merged = {key: value for key, value in merged.items() if value is not None}
    if len(merged) > MAX_PROPERTIES:
        problem = f"would have more than {MAX_PROPERTIES} entries"
        raise errors.invalid("extendedProperties", problem, "Remove some, by sending null.")
    return as_extra(merged)


def type_properties_to_keep(sent: Arguments | None, event: Event, *, replace: bool) -> str | None:
    usual = _USUAL_PROPERTIES.get(event.event_type, {})
    kept = json.loads(event.type_properties or "{}")
    # A new kind of place leaves nothing of the old one.
    if replace or (isinstance(sent, WorkingLocation) and sent.type != kept.get("type")):
        kept = {}
    properties = usual | kept | json.loads(as_extra(sent) or "{}")
    return None if properties == usual else as_extra(properties)


def shown_extras(event: Event, user: str) -> Reply:
    shown: Reply = {}
    if conference := _conference(event):
        shown["conferenceData"] = conference
        if "createRequest" in conference and conference["entryPoints"][0].get("uri"):
            shown["hangoutLink"] = conference["entryPoints"][0]["uri"]
    if event.attachments:
        shown["attachments"] = json.loads(event.attachments)
    if event.source and (event.creator or event.calendar_id) == user:
        shown["source"] = json.loads(event.source)
    if event.private_properties or event.shared_properties:
        maps = {"private": event.private_properties, "shared": event.shared_properties}
        shown["extendedProperties"] = {name: json.loads(m) for name, m in maps.items() if m}
    if event.type_properties:
        shown[f"{event.event_type}Properties"] = json.loads(event.type_properties)
    elif usual := _USUAL_PROPERTIES.get(event.event_type):
        shown[f"{event.event_type}Properties"] = usual
    if event.anyone_can_add_self:
        shown["anyoneCanAddSelf"] = True
    if event.end_time_unspecified:
        shown["endTimeUnspecified"] = True
    return shown


def place_names(event: Event) -> list[str]:
    """The texts of a working location, which a search reads."""
    if event.event_type != "workingLocation":
        return []
    properties = json.loads(event.type_properties or "{}")
    places = (properties.get(name, {}) for name in ("officeLocation", "customLocation"))
    return [text for place in places for text in place.values()]


def _conference(event: Event) -> dict[str, Any]:
    """A request is met at once. What it makes is not kept, so it never passes for the agent's."""
    if not event.conference:
        return {}
    kept: dict[str, Any] = json.loads(event.conference)
    if (request := kept.get("createRequest")) is None:
        return kept
    request["status"] = {"statusCode": "success"}
    if kept.get("entryPoints"):
        return kept
    code = fingerprint(series_id_of(event) or event.event_id, request.get("requestId")).hex()[:10]
    key = request.get("conferenceSolutionKey") or {"type": "hangoutsMeet"}
    return kept | {
        "conferenceId": code,
        "conferenceSolution": {"key": key, "name": "Meet"},
        "entryPoints": [{"entryPointType": "video", "uri": f"https://meet.example/{code}"}],
    }
