"""The tools behave as Google's do. Every reply here is checked against Google's schema for it."""

import pytest

from slotproof_env.core.tools import ToolError
from tests.support.google import resource_in, validator_for
from tests.support.office import (
    AFTERNOON,
    ANA,
    BO,
    CY,
    DEE,
    ME,
    MORNING,
    TEAM,
    at,
    calendar_with,
    event,
    office,
    responses,
)
from tests.support.workspace_grading import InProcessEpisode
from tests.unit.workspace.world.test_api import CALENDAR_TOUR, RANGE, SYNC, WATCH

GUESTS = [{"email": email, "response": "accepted"} for email in (ME, BO)]
WRITABLE, OWNED = calendar_with("writer"), calendar_with("owner")
FLAGS = {"conferenceDataVersion": 1, "supportsAttachments": True}
DAILY = {"recurrence": ["RRULE:FREQ=DAILY;COUNT=3"]}
EXTRAS = {
    "attachments": [{"fileUrl": "https://files.example/1", "title": "Plan"}],
    "source": {"title": "Mail", "url": "https://mail.example/1"},
    "extendedProperties": {"private": {"a": "1"}, "shared": {"b": "2", "c": "3"}},
    "anyoneCanAddSelf": True,
}


class Api(InProcessEpisode):
    def __init__(self, *events, **task):
        super().__init__(office(events, **task))

    def do(self, tool, **arguments):
        reply = self.call(tool, arguments)
        assert reply["ok"], reply
        validator_for(tool).validate(resource_in(reply))
        return resource_in(reply)

    def events(self, verb, event_id=None, calendar="primary", **arguments):
        on = {"calendarId": calendar} | ({"eventId": event_id} if event_id else {})
        return self.do(f"events_{verb}", **on | arguments)

    def ids(self, **query):
        return [each["id"] for each in self.events("list", **query)["items"]]

    def error(self, tool, **arguments):
        reply = self.call(tool, arguments)
        assert not reply["ok"]
        assert not self.state.new_changes
        return reply["http_status"], reply["details"].get("reason"), reply["details"].get("field")

    def busy(self, calendar_id):
        reply = self.do("freebusy_query", items=[{"id": calendar_id}], **RANGE)
        return [each["start"] for each in reply["calendars"][calendar_id]["busy"]]


def test_a_guests_changes_stay_on_their_copy_until_the_organiser_makes_one():
    api = Api(event("sync", WRITABLE, summary="Sync", guests=GUESTS, guests_can_modify=True))
    before = api.events("get", "sync", WRITABLE)
    api.events("patch", "sync", summary="Mine", colorId="4", **AFTERNOON)
    [own] = api.events("list", timeMin="2027-01-12T12:00:00Z", q="mine")["items"]
    assert (own["start"], own["colorId"]) == (AFTERNOON["start"], "4")
    theirs = api.events("get", "sync", WRITABLE)
    assert {name for name in theirs if theirs[name] != before.get(name)} == {"etag", "updated"}
    assert (api.busy(ME), api.busy(BO)) == (["2027-01-12T14:00:00Z"], ["2027-01-12T09:00:00Z"])
    api.events("patch", "sync", WRITABLE, location="Roof")
    own = api.events("get", "sync")
    assert (own["summary"], own["start"], own["colorId"]) == ("Sync", MORNING["start"], "4")


def test_any_guest_has_their_own_settings_which_their_occurrences_follow():
    api = Api(event("sync", WRITABLE, guests=GUESTS, color_id="2", time_zone="UTC", **DAILY))
    assert "colorId" not in api.events("get", "sync")
    api.events("patch", "sync_20270113T090000Z", WRITABLE, summary="Special")
    own = {"transparency": "transparent", "extendedProperties": {"private": {"a": "1"}}}
    own["reminders"] = {"useDefault": False, "overrides": [{"method": "popup", "minutes": 5}]}
    api.events("patch", "sync", **own)
    shown = api.events("instances", "sync")["items"]
    assert [{name: each[name] for name in own} for each in shown] == [own] * 3
    assert (api.busy(ME), len(api.busy(BO))) == ([], 3)
    theirs = api.events("get", "sync", WRITABLE)
    assert (theirs["colorId"], theirs.keys() & own.keys()) == ("2", {"reminders"})
    on = {"calendarId": "primary", "eventId": "sync"}
    assert api.error("events_patch", **on, summary="Mine")[:2] == (403, "forbiddenForNonOrganizer")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        *((q, True) for q in ("budget", "REVIEW budget", "q3", "Q3-review", BO, "lind", "q3 /")),
        *((q, False) for q in ("budg", "view", "budgets", "o@acme.example", "/")),
    ],
)
def test_a_search_matches_whole_words(query, found):
    api = Api(event("sync", summary="Budget: Q3-review", guests=GUESTS))
    assert api.ids(q=query) == ["sync"] * found


def test_each_end_has_its_own_zone():
    api, on = Api(), {"calendarId": "primary"}
    madrid = at("2027-01-12T09:00", "2027-01-12T10:00", "Europe/Madrid")
    naive = {"dateTime": madrid["end"]["dateTime"]}
    assert api.error("events_insert", **on, **madrid | {"end": naive})[2] == "end.dateTime"
    for side in ("start", "end"):
        one = at("2027-01-12T09:00", "2027-01-12T10:00", "UTC") | {side: MORNING[side]}
        error = api.error("events_insert", **on, **one, **DAILY)
        assert error == (400, "required", f"{side}.timeZone")
    flight = api.events("insert", **madrid | {"end": naive | {"timeZone": "America/New_York"}})
    assert flight["end"] == {"dateTime": "2027-01-12T15:00:00Z", "timeZone": "America/New_York"}
    later = api.events("patch", flight["id"], end={"dateTime": "2027-01-12T11:00:00"})
    assert later["end"]["dateTime"] == "2027-01-12T16:00:00Z"


def test_a_patch_merges_so_the_other_kind_of_time_must_be_nulled():
    days = {"start": {"date": "2027-01-12"}, "end": {"date": "2027-01-13"}}
    api = Api(event("away", start=None, start_date="2027-01-12", end_date="2027-01-13"))
    for times, other in ((MORNING, "date"), (days, "dateTime")):
        error = api.error("events_patch", calendarId="primary", eventId="away", **times)
        assert error == (400, "invalid", "start")
        nulled = {side: when | {other: None} for side, when in times.items()}
        assert api.events("patch", "away", **nulled)["start"] == times["start"]


def test_a_list_that_is_cut_short_can_be_sent_back_and_changes_only_ones_own_reply():
    api = Api(event("sync", guests=GUESTS))
    short = api.events("get", "sync", maxAttendees=1)
    assert (responses(short), short["attendeesOmitted"]) == ({ME: "accepted"}, True)
    short["attendees"] = [{"email": ME, "responseStatus": "tentative"}, {"email": CY}]
    assert responses(api.events("update", "sync", **short)) == {ME: "tentative", BO: "accepted"}


def test_free_busy_keeps_its_keys_and_has_no_busy_times_beside_an_error():
    ids = [BO.upper(), DEE, TEAM.upper()]
    reply = Api(event("a", BO)).do("freebusy_query", items=[{"id": id_} for id_ in ids], **RANGE)
    assert (len(reply["calendars"][ids[0]]["busy"]), list(reply["groups"])) == (1, ids[2:])
    assert reply["calendars"][DEE]["busy"] == [] != reply["calendars"][DEE]["errors"]


def test_errors_have_googles_reasons_and_statuses():
    api, on = Api(), {"calendarId": "primary"}
    empty = dict.fromkeys(RANGE, RANGE["timeMin"])
    assert {
        api.error("events_list", **on, **empty)[:2],
        api.error("freebusy_query", items=[], **empty)[:2],
        api.error("events_insert", **on, start=AFTERNOON["start"], end=MORNING["end"])[:2],
    } == {(400, "timeRangeEmpty")}
    spent = Api(script={"question_budget": 0}).call("ask_user", {"candidateIds": [ANA, BO]})
    assert spent["http_status"] == 403
    assert spent["details"] == {"reason": "quotaExceeded", "domain": "usageLimits"}


def test_extras_are_kept_merged_searched_and_sent_back_unchanged():
    api, meet = Api(), {"conferenceData": {"createRequest": {"requestId": "r1"}}}
    assert not api.events("insert", **MORNING, **EXTRAS, **meet).keys() & {*meet, "attachments"}
    made = api.events("insert", **MORNING, **EXTRAS, **meet, **FLAGS)
    assert {name: made[name] for name in EXTRAS} == EXTRAS
    assert made["hangoutLink"] == made["conferenceData"]["entryPoints"][0]["uri"]
    assert api.events("update", made["id"], **made, **FLAGS) == made
    merged = api.events("patch", made["id"], extendedProperties={"shared": {"b": None, "d": 4}})
    assert merged["extendedProperties"] == {"private": {"a": "1"}, "shared": {"c": "3", "d": "4"}}
    assert merged["created"] == made["updated"] < merged["updated"]
    query = {"privateExtendedProperty": ["a=1"], "sharedExtendedProperty": ["c=3", "d=4"]}
    assert api.ids(**query) == [made["id"]]
    assert "hangoutLink" not in api.events("patch", made["id"], conferenceData=None, **FLAGS)


@pytest.mark.parametrize("wrong", [[], {"k": []}, {"": "v"}, {"k" * 45: "v"}, {"k": "v" * 1_025}])
def test_properties_that_google_would_not_keep_are_refused(wrong):
    with pytest.raises(ToolError, match=r"extendedProperties\.private"):
        Api().events("insert", **MORNING, extendedProperties={"private": wrong})


@pytest.mark.parametrize(
    ("kind", "properties", "fields"),
    [
        ("outOfOffice", {"autoDeclineMode": "declineAllConflictingInvitations"}, {}),
        ("focusTime", {"autoDeclineMode": "declineNone", "chatStatus": "doNotDisturb"}, {}),
        (
            "workingLocation",
            {"type": "homeOffice", "homeOffice": {}},
            {"visibility": "public", "transparency": "transparent"},
        ),
    ],
)
def test_each_type_keeps_its_properties(kind, properties, fields):
    api, own = Api(event("plain")), {f"{kind}Properties": properties, "eventType": kind}
    api.events("insert", **MORNING, **own, **fields)
    [shown] = api.events("list", eventTypes=[kind])["items"]
    assert {name: shown[name] for name in own} == own
    assert api.events("get", "plain")["eventType"] == "default"


@pytest.mark.parametrize("single", [False, True])
def test_a_client_that_syncs_ends_with_what_a_full_list_shows(single):
    api, stored, token = Api(SYNC, event("one"), event("two"), event("idle")), {}, {}
    for verb, event_id, fields in [
        ("get", "one", {}),
        ("patch", "sync_20270114T090000Z", {"summary": "Last"}),
        ("patch", "sync", {"recurrence": ["RRULE:FREQ=DAILY;COUNT=2"]}),
        ("delete", "one", {}),
        ("move", "two", {"destination": OWNED}),
        ("insert", None, MORNING),
    ]:
        api.events(verb, event_id, **fields)
        reply = api.events("list", singleEvents=single, **token)
        assert ("idle" in [each["id"] for each in reply["items"]]) == (not token)
        stored |= {each["id"]: each for each in reply["items"]}
        token = {"syncToken": reply["nextSyncToken"]}
        live = {id_: each for id_, each in stored.items() if each["status"] != "cancelled"}
        assert live == {e["id"]: e for e in api.events("list", singleEvents=single)["items"]}
    assert api.ids(**token) == []


def test_a_write_between_pages_comes_with_the_next_sync():
    api = Api(event("one"), event("two"))
    api.events("patch", "two", summary="Before")
    first = api.events("list", maxResults=1)
    api.events("patch", "one", summary="Between")
    last = api.events("list", maxResults=1, pageToken=first["nextPageToken"])
    assert "nextSyncToken" not in first
    assert api.ids(syncToken=last["nextSyncToken"]) == ["one"]


def test_a_sync_token_is_good_only_for_its_own_list_and_with_no_filter():
    api, on = Api(), {"calendarId": "primary"}
    token = api.events("list")["nextSyncToken"]
    for stale in ("old", token + "1", api.events("list", calendar=OWNED)["nextSyncToken"]):
        assert api.error("events_list", **on, syncToken=stale)[:2] == (410, "fullSyncRequired")
    for name, value in {"q": "a", "timeMin": RANGE["timeMin"], "showDeleted": False}.items():
        assert api.error("events_list", **on, syncToken=token, **{name: value})[::2] == (400, name)


def test_the_other_lists_sync_and_show_what_was_deleted():
    api, on = Api(), {"calendarId": OWNED}
    api.do("acl_insert", **on, scope={"type": "user", "value": BO}, role="reader")
    lists = {"acl_list": on, "calendars_list": {}, "settings_list": {}}
    before = {tool: api.do(tool, **given) for tool, given in lists.items()}
    api.do("acl_delete", **on, ruleId=f"user:{BO}")
    api.do("calendar_list_delete", calendarId=WRITABLE)
    api.do("calendars_patch", calendarId="primary", timeZone="Asia/Tokyo")
    rules, entries, settings = (
        api.do(tool, **given, syncToken=before[tool]["nextSyncToken"])["items"]
        for tool, given in lists.items()
    )
    assert [(each["id"], each["role"]) for each in rules] == [(f"user:{BO}", "none")]
    assert [(each["id"], "deleted" in each) for each in entries] == [(ME, False), (WRITABLE, True)]
    assert [each["value"] for each in settings] == ["Asia/Tokyo"]
    assert rules[0] in api.do("acl_list", **on, showDeleted=True)["items"]
    assert entries[1] in api.do("calendars_list", showDeleted=True)["items"]
    assert all(api.do(t, **given)["etag"] != before[t]["etag"] for t, given in lists.items())


def test_a_list_entry_keeps_its_colours_and_notifications():
    api, rgb = Api(), {"backgroundColor": "#e77d7d", "foregroundColor": "#000000"}
    kept = rgb | {
        "notificationSettings": {"notifications": [{"type": "agenda", "method": "email"}]}
    }
    entry = api.do("calendar_list_patch", calendarId=OWNED, colorRgbFormat=True, **kept)
    assert ({name: entry[name] for name in kept}, entry["colorId"]) == (kept, "1")
    assert api.do("calendar_list_update", calendarId=OWNED, **entry) == entry
    assert "backgroundColor" not in api.do("calendar_list_patch", calendarId=OWNED, colorId="2")


def test_a_channel_is_stopped_once_and_its_id_is_then_free():
    api, watch = (
        Api(),
        {"id": "w", **WATCH, "expiration": 1_800_000_000_000, "params": {"ttl": "9"}},
    )
    channel = api.do("settings_watch", **watch)
    assert api.error("channels_stop", id="w", resourceId="other")[0] == 404
    assert api.do("channels_stop", **channel) == {}
    assert api.error("channels_stop", **channel)[0] == 404
    assert api.do("settings_watch", **watch) == channel


def test_every_tool_takes_fields():
    api = Api(SYNC)
    for tool, given in CALENDAR_TOUR:
        assert api.do(tool, **given, fields="kind").keys() <= {"kind"}
    busy = api.do("freebusy_query", items=[{"id": DEE}], **RANGE, fields="calendars/*/busy")
    assert busy == {"calendars": {DEE: {"busy": []}}}
    found = api.call("directory_search", {"query": "ana director", "fields": "items(id)"})
    assert found["items"] == [{"id": ANA}]
    with pytest.raises(ToolError, match="no field there"):
        api.do("calendars_list", fields="items(title)")
