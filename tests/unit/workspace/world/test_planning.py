"""What a planning request needs of the API: notes, event types, rooms, `fields` and budgets."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from slotproof import EpisodeSettings, WorkspaceTask
from slotproof._families.defaults import with_defaults
from slotproof_env.core.arguments import parse_arguments
from slotproof_env.core.tools import ToolError
from slotproof_env.families.workspace.api_call import MAX_SERIES, MAX_WRITTEN_BYTES
from slotproof_env.families.workspace.metering import MAX_WORK
from slotproof_env.families.workspace.middleware import MAX_READ_BYTES
from slotproof_env.families.workspace.tools import TOOLS
from tests.support.google import google, resource_in
from tests.support.office import (
    AFTERNOON,
    ANA,
    BO,
    ME,
    MORNING,
    OAK,
    calendar_with,
    event,
    office,
    responses,
)
from tests.support.workspace_grading import InProcessEpisode

OLD = {"date": "2026-03-02", "text": "Nothing before 10."}
NEW = {"date": "2026-11-30", "text": "Nothing before 11."}
TYPES = ("outOfOffice", "focusTime")
ELM = "elm@acme.example"


class Episode(InProcessEpisode):
    def __init__(self, *events, **world):
        data = office().model_dump(mode="json")
        data["world"] |= {"events": list(events), **world}
        super().__init__(WorkspaceTask.model_validate(data))

    def do(self, tool, calendar_id="primary", **arguments):
        reply = self.call(tool, {"calendarId": calendar_id} | arguments)
        assert reply["ok"], reply
        return resource_in(reply)

    def refused_field(self, tool, calendar_id="primary", **arguments):
        reply = self.call(tool, {"calendarId": calendar_id} | arguments)
        assert (reply["http_status"], self.state.new_changes) == (400, [])
        return reply["details"]["field"]


def test_the_policy_and_a_persons_notes_are_shown_oldest_first():
    people = [{"email": ME, "name": "Mel"}, {"email": ANA, "name": "Ana", "notes": [NEW, OLD]}]
    episode = Episode(people=people, teams=[], policy=[NEW, OLD])
    assert episode.call("policy_get", {})["notes"] == [OLD, NEW]
    assert episode.call("directory_get", {"email": ANA})["notes"] == [OLD, NEW]
    found = episode.call("directory_search", {"kind": "person"})["items"]
    assert [each.get("notes") for each in found] == [[OLD, NEW], None]
    assert Episode().call("policy_get", {})["notes"] == []


@pytest.mark.parametrize("kind", TYPES)
def test_an_event_keeps_its_type_through_every_edit(kind):
    episode = Episode()
    properties = {f"{kind}Properties": {"autoDeclineMode": "declineNone"}}
    made = episode.do("events_insert", eventType=kind, **MORNING, **properties)
    on = {"eventId": made["id"]}
    assert episode.do("events_update", **on, **made) == made
    assert episode.do("events_update", **on, **AFTERNOON)["eventType"] == kind
    assert episode.refused_field("events_patch", **on, eventType="default") == "eventType"
    destination = calendar_with("owner")
    assert episode.refused_field("events_move", **on, destination=destination) == "eventId"


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    "broken",
    [
        {
            side: {"date": f"2027-01-{day}", "dateTime": None}
            for side, day in (("start", 12), ("end", 13))
        },
        {"attendees": [{"email": BO}]},
        {"transparency": "transparent"},
    ],
)
def test_googles_rules_for_a_type_hold_when_it_is_made_and_changed(kind, broken):
    episode = Episode(event("block", event_type=kind))
    assert episode.refused_field("events_insert", eventType=kind, **MORNING | broken) == "eventType"
    assert episode.refused_field("events_patch", eventId="block", **broken) == "eventType"


def test_a_type_needs_a_persons_calendar_and_its_own_properties():
    episode, shared = Episode(event("plain")), calendar_with("owner")
    focus = {"eventType": "focusTime", **MORNING}
    assert episode.refused_field("events_insert", shared, **focus) == "eventType"
    assert episode.refused_field("events_patch", eventId="plain", **focus) == "eventType"
    wrong = episode.refused_field("events_insert", **focus, outOfOfficeProperties={})
    assert wrong == "outOfOfficeProperties"
    with pytest.raises(ValueError, match="only a person's own calendar"):
        office([event("block", shared, event_type="focusTime")])


@pytest.mark.parametrize(
    ("role", "shown"),
    [
        ("writer", {"focusTime": ["focus"], "outOfOffice": ["private"], "default": ["plain"]}),
        ("reader", {"focusTime": ["focus"], "default": ["plain", "private"]}),
        ("freeBusyReader", {"default": ["focus", "plain", "private"]}),
    ],
)
def test_neither_a_view_nor_the_filter_tells_the_type_of_a_hidden_event(role, shown):
    episode = Episode(
        event("plain", ANA),
        event("focus", ANA, event_type="focusTime"),
        event("private", ANA, event_type="outOfOffice", visibility="private"),
        default_role=role,
    )
    for kind in (*TYPES, "default", "birthday"):
        items = episode.do("events_list", ANA, eventTypes=[kind])["items"]
        assert [each["id"] for each in items] == shown.get(kind, [])
        assert all(each.get("eventType", "default") == kind for each in items)


SYNC = event("sync", summary="Sync", guests=[{"email": BO}, {"email": OAK, "response": "accepted"}])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("id,summary", {"id": "sync", "summary": "Sync"}),
        (" start/dateTime , hangoutLink", {"start": MORNING["start"]}),
        ("attendees(email)", {"attendees": [{"email": BO}, {"email": OAK}]}),
        ("end/timeZone,end", {"end": MORNING["end"]}),
        ("end/*,end(timeZone)", {"end": MORNING["end"]}),
    ],
)
def test_fields_selects_parts_of_an_event_and_of_a_list(fields, expected):
    episode = Episode(SYNC)
    assert episode.do("events_get", eventId="sync", fields=fields) == expected
    assert episode.do("events_patch", eventId="sync", colorId="3", fields=fields) == expected
    assert episode.do("events_list", fields=f"items({fields})") == {"items": [expected]}


def test_fields_takes_each_of_googles_names_and_they_add_up_to_the_whole():
    episode = Episode(SYNC)
    whole = episode.do("events_get", eventId="sync")
    names = set(google("events_insert")["fields"]) - set(google("events_insert")["parameters"])
    for fields in (",".join(names), "*", ""):
        assert episode.do("events_get", eventId="sync", fields=fields) == whole


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ("id", 'write "items(id)"'),
        ("items(sumary)", '"summary"'),
        ("items(id", 'lacks the ")"'),
        ("items(id))", 'unexpected ")"'),
        ("items/", "ends where a name should follow"),
        ("items/id/id", 'unexpected "/"'),
        ("items," * 200, "at most 1,000 characters"),
    ],
)
def test_a_wrong_selection_is_an_error_and_never_an_empty_reply(fields, problem):
    with pytest.raises(ToolError, match=re.escape(problem)):
        parse_arguments(TOOLS["events_list"], json.dumps({"calendarId": ME, "fields": fields}))


def test_a_selection_keeps_the_page_token_and_does_not_change_it():
    episode = Episode(event("one"), event("two"))
    first = episode.do("events_list", maxResults=1, fields="items/id")
    # Transcripts that were stored before `fields` and `eventTypes` existed hold this token.
    assert first == {"items": [{"id": "one"}], "nextPageToken": "LgKvdjAxNzk5NzQ0NDAwb25l"}
    rest = episode.do("events_list", pageToken=first["nextPageToken"])
    assert [each["id"] for each in rest["items"]] == ["two"]


def after_a_swap():
    """Two meetings in one room have swapped times, and the room declined the one moved first."""
    guests = [{"email": BO, "response": "accepted"}, {"email": OAK, "response": "accepted"}]
    later = {"start": "2027-01-12T14:00", "end": "2027-01-12T15:00"}
    rooms = [{"email": OAK, "name": "Oak"}, {"email": ELM, "name": "Elm"}]
    episode = Episode(event("a", guests=guests), event("b", guests=guests, **later), rooms=rooms)
    assert responses(episode.do("events_patch", eventId="a", **AFTERNOON))[OAK] == "declined"
    assert responses(episode.do("events_patch", eventId="b", **MORNING))[OAK] == "accepted"
    return episode


def with_room(*emails, **room):
    kept = {"email": BO, "responseStatus": "accepted"}
    return {"attendees": [kept, *({"email": email, **room} for email in emails)]}


@pytest.mark.parametrize(
    "patches",
    [
        [with_room(OAK)],
        [with_room(OAK, responseStatus="needsAction")],
        [with_room(OAK, responseStatus="accepted")],
        [with_room(OAK, responseStatus="declined")],
        [with_room(), with_room(OAK)],
        [AFTERNOON],
    ],
)
def test_a_room_that_declined_in_a_passing_clash_answers_when_it_is_asked_again(patches):
    episode = after_a_swap()
    for patch in patches:
        shown = episode.do("events_patch", eventId="a", **patch)
    assert responses(shown) == {BO: "accepted", OAK: "accepted"}


def test_a_room_that_is_still_taken_declines_again():
    episode = after_a_swap()
    episode.do("events_patch", eventId="b", **AFTERNOON)
    for patch in (with_room(OAK, responseStatus="accepted"), AFTERNOON):
        assert responses(episode.do("events_patch", eventId="a", **patch))[OAK] == "declined"


def test_another_edit_asks_no_room_and_a_meeting_never_gains_a_second_one():
    episode = after_a_swap()
    assert responses(episode.do("events_patch", eventId="a", colorId="3"))[OAK] == "declined"
    for patch in (with_room(OAK, ELM, responseStatus="declined"), AFTERNOON):
        shown = responses(episode.do("events_patch", eventId="a", **patch))
        assert (shown[OAK], shown[ELM]) == ("declined", "accepted")


def test_the_largest_plan_leaves_most_of_each_budget():
    # Each meeting is a series, which costs more of every limit than a single event does.
    recurrence = ["RRULE:FREQ=WEEKLY;COUNT=12"]

    def hour(n):
        return datetime(2027, 1, 11, tzinfo=UTC) + timedelta(hours=n)

    def meeting(n):
        start, end = ({"dateTime": hour(n + k).isoformat(), "timeZone": "UTC"} for k in (0, 1))
        return {"start": start, "end": end}

    emails = [ME, ANA, *(f"p{n}@acme.example" for n in range(12))]
    events = [
        event(f"e{n}", emails[n % 14], f"{hour(n):%FT%R}", f"{hour(n + 1):%FT%R}")
        for n in range(280)
    ]
    people = [{"email": email, "name": email} for email in emails]
    episode = Episode(*events, people=people, teams=[], policy=[NEW], default_role="reader")
    body = {"attendees": [{"email": e} for e in (*emails[:4], OAK)], "recurrence": recurrence}
    for email in emails:
        episode.call("directory_get", {"email": email})
        episode.do("events_list", email, singleEvents=True)
    ids = [episode.do("events_insert", **meeting(n), **body)["id"] for n in range(60)]
    for n, event_id in enumerate(ids[:20]):
        episode.do("events_patch", eventId=event_id, **meeting(60 + n))
    for email in emails:
        episode.do("events_list", email, singleEvents=True)

    graded = office(goals=[{"answer": {"yes_no": True}}], request="Is it?")
    graded = graded.model_copy(update={"world": episode.task.world})
    spent = episode.state.progress
    assert episode.call_number < with_defaults(EpisodeSettings(), graded).max_tool_calls / 4
    assert spent.work < MAX_WORK / 4
    assert spent.read_bytes < MAX_READ_BYTES / 4
    assert spent.written_bytes < MAX_WRITTEN_BYTES / 4
    assert spent.series < MAX_SERIES
