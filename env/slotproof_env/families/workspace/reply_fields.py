"""Lists what `fields` can select of each reply: all of Google's names, shown here or not."""

from typing import Annotated, Any

from slotproof_env.families.workspace.partial_response import (
    ANY_NAMES,
    FieldTree,
    leaves,
    selector_of,
)

_TIME = leaves("date", "dateTime", "timeZone")
_PERSON = leaves("id", "email", "displayName", "self")
_GUEST = _PERSON | leaves(
    *("responseStatus", "organizer", "resource", "optional", "comment", "additionalGuests"),
    "asyncOperation",
)
_REMINDER = leaves("method", "minutes")
_EVENT: FieldTree = {
    **leaves("kind", "etag", "id", "iCalUID", "status", "created", "updated", "sequence"),
    **leaves("summary", "description", "location", "colorId", "eventType", "eventLabelId"),
    **leaves("recurrence", "recurringEventId", "visibility", "transparency", "attendeesOmitted"),
    **leaves("guestsCanModify", "guestsCanInviteOthers", "guestsCanSeeOtherGuests"),
    **leaves("anyoneCanAddSelf", "endTimeUnspecified", "hangoutLink", "htmlLink", "locked"),
    **leaves("privateCopy"),
    **dict.fromkeys(("attachments", "conferenceData", "extendedProperties", "gadget"), ANY_NAMES),
    **dict.fromkeys(("birthdayProperties", "focusTimeProperties", "source"), ANY_NAMES),
    **dict.fromkeys(("outOfOfficeProperties", "workingLocationProperties"), ANY_NAMES),
    **dict.fromkeys(("start", "end", "originalStartTime"), _TIME),
    **dict.fromkeys(("organizer", "creator"), _PERSON),
    "attendees": _GUEST,
    "reminders": leaves("useDefault") | {"overrides": _REMINDER},
}
_PAGE = leaves("kind", "etag", "nextPageToken", "nextSyncToken")
_LISTING: FieldTree = {
    **_PAGE,
    **leaves("summary", "description", "timeZone", "accessRole", "updated"),
    "defaultReminders": _REMINDER,
    "items": _EVENT,
}
_DESCRIBED: FieldTree = {
    **leaves("kind", "etag", "id", "summary", "description", "location", "timeZone", "dataOwner"),
    **leaves("autoAcceptInvitations"),
    "conferenceProperties": leaves("allowedConferenceSolutionTypes"),
}
_ENTRY: FieldTree = {
    **_DESCRIBED,
    **leaves("accessRole", "summaryOverride", "colorId", "backgroundColor", "foregroundColor"),
    **leaves("hidden", "selected", "primary", "deleted"),
    "defaultReminders": _REMINDER,
    "notificationSettings": ANY_NAMES,
}
_RULE = leaves("kind", "etag", "id", "role") | {"scope": leaves("type", "value")}
_SETTING = leaves("kind", "etag", "id", "value")
_CHANNEL: FieldTree = {
    **leaves("kind", "id", "resourceId", "resourceUri", "address", "type", "token", "expiration"),
    **leaves("payload"),
    "params": ANY_NAMES,
}
_LISTS = {"calendars_list": _ENTRY, "acl_list": _RULE, "settings_list": _SETTING}
_RESOURCES: dict[str, FieldTree] = {
    "calendars": _DESCRIBED | dict.fromkeys(("labelProperties", "workingHours"), ANY_NAMES),
    "calendar_list": _ENTRY,
    "acl": _RULE,
    "settings": _SETTING,
    "colors": leaves("kind", "updated") | dict.fromkeys(("calendar", "event"), ANY_NAMES),
    "freebusy": {
        **leaves("kind", "timeMin", "timeMax"),
        **dict.fromkeys(("calendars", "groups"), ANY_NAMES),
    },
}

EventFields = Annotated[dict[str, Any], selector_of(_EVENT)]
ListingFields = Annotated[dict[str, Any], selector_of(_LISTING)]


def reply_of(tool: str) -> FieldTree:
    """For the tools that do not declare `fields` themselves."""
    if tool in _LISTS:
        return _PAGE | {"items": _LISTS[tool]}
    resource, _, verb = tool.rpartition("_")
    return _CHANNEL if verb == "watch" else _RESOURCES.get(resource, ANY_NAMES)
