"""Recurring events, their changed occurrences, and libical's table of rules."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof._families.workspace.series import Series
from slotproof._zones import zone_named
from slotproof_common.workspace.state import EARLIEST, LATEST
from tests.support.office import ANA, BO, ME, OAK, at, calendar_with, event, responses
from tests.support.reference_data import shared_path

MONDAYS = event(
    "sync",
    ME,
    "2027-01-04T10:00",
    "2027-01-04T11:00",
    summary="Sync",
    time_zone="Europe/London",
    recurrence=["RRULE:FREQ=WEEKLY;COUNT=3"],
    guests=[{"email": ANA, "response": "accepted"}],
)
SECOND, THIRD = "sync_20270111T100000Z", "sync_20270118T100000Z"
RULES = [
    ("RRULE:FREQ=WEEKLY", "RDATE:20261201T100000Z,20500101T100000Z", "EXDATE:20270111T100000Z"),
    ("RRULE:FREQ=MONTHLY;COUNT=40", "RRULE:FREQ=WEEKLY;UNTIL=20290101", "EXRULE:FREQ=YEARLY"),
    ("RRULE:FREQ=DAILY;BYMONTH=3;BYMONTHDAY=28",),
]
MOVED = at("2027-01-12T15:00", "2027-01-12T16:00")


def test_a_series_keeps_its_clock_across_a_change(workspace):
    times = at("2026-10-20T09:00", "2026-10-20T10:00", "Europe/Madrid")
    made = workspace.insert(recurrence=["RRULE:FREQ=WEEKLY;COUNT=3"], **times)
    assert workspace.starts() == ["2026-10-20T07:00", "2026-10-27T08:00", "2026-11-03T08:00"]
    assert [each["id"] for each in workspace.events(singleEvents=False)] == [made["id"]]
    query = {"calendarId": "primary", "eventId": made["id"], "timeZone": "America/New_York"}
    assert [
        each["start"]["dateTime"] for each in workspace.do("events_instances", **query)["items"]
    ] == [
        "2026-10-20T03:00:00-04:00",
        "2026-10-27T04:00:00-04:00",
        "2026-11-03T03:00:00-05:00",
    ]


@pytest.mark.parametrize("until", ["20261110T010000Z", "20261109", "20261109T170000"])
def test_the_occurrence_that_falls_on_until_is_kept(workspace, until):
    times = at("2026-10-26T17:00", "2026-10-26T18:00", "America/Los_Angeles")
    workspace.insert(recurrence=[f"RRULE:FREQ=WEEKLY;UNTIL={until}"], **times)
    assert workspace.starts() == ["2026-10-27T00:00", "2026-11-03T01:00", "2026-11-10T01:00"]


def test_a_moved_occurrence_shows_only_at_its_new_time(open_workspace):
    workspace = open_workspace(MONDAYS)
    moved = workspace.patch(SECOND, **MOVED)
    assert moved["originalStartTime"]["dateTime"] == "2027-01-11T10:00:00Z"
    assert workspace.starts() == ["2027-01-04T10:00", "2027-01-12T15:00", "2027-01-18T10:00"]
    assert workspace.busy(ANA, "2027-01-11", "2027-01-12") == []
    query = {"calendarId": ME, "eventId": "sync", "originalStart": "2027-01-11T10:00:00Z"}
    assert [each["id"] for each in workspace.do("events_instances", **query)["items"]] == [SECOND]


def test_an_occurrence_that_was_edited_and_then_excluded_stays_away(open_workspace):
    workspace = open_workspace(MONDAYS)
    workspace.patch(SECOND, **MOVED)
    exclusion = "EXDATE;TZID=Europe/London:20270111T100000"
    workspace.patch("sync", recurrence=[*MONDAYS["recurrence"], exclusion])
    assert workspace.starts() == ["2027-01-04T10:00", "2027-01-18T10:00"]
    assert workspace.refused("events_get", calendarId=ME, eventId=SECOND)["http_status"] == 404


def test_a_cancelled_occurrence_is_listed_beside_its_series(open_workspace):
    workspace = open_workspace(MONDAYS)
    workspace.do("events_delete", calendarId="primary", eventId=SECOND)
    assert len(workspace.starts()) == 2
    listed = [(each["id"], each["status"]) for each in workspace.events(singleEvents=False)]
    assert listed == [("sync", "confirmed"), (SECOND, "cancelled")]


def test_a_changed_occurrence_follows_its_series_in_what_it_left_alone(open_workspace):
    workspace = open_workspace(MONDAYS)
    workspace.patch(SECOND, location="Cafe", **MOVED)
    guests = [*workspace.get("sync")["attendees"], {"email": BO}]
    workspace.patch("sync", summary="Renamed", location="Oak", attendees=guests)
    second = workspace.get(SECOND)
    assert (second["summary"], second["location"]) == ("Renamed", "Cafe")
    assert responses(second) == {ANA: "accepted", BO: "needsAction"}
    assert workspace.busy(BO)[1] == ("2027-01-12T15:00", "2027-01-12T16:00")
    there = calendar_with("writer")
    workspace.do("events_move", calendarId="primary", eventId="sync", destination=there)
    assert (len(workspace.starts()), len(workspace.starts(there))) == (0, 3)


def test_moving_a_series_drops_its_changed_occurrences(open_workspace):
    workspace = open_workspace(MONDAYS)
    workspace.patch(SECOND, **MOVED)
    workspace.patch("sync", **at("2027-01-04T12:00", "2027-01-04T13:00"))
    assert workspace.starts() == ["2027-01-04T12:00", "2027-01-11T12:00", "2027-01-18T12:00"]
    assert (workspace.log()[-1]["deleted"], workspace.log()[-1]["reached"]) == (True, [ANA])


def test_restoring_a_series_restores_only_what_went_with_it(open_workspace):
    workspace = open_workspace(MONDAYS)
    workspace.patch(SECOND, **MOVED)
    workspace.do("events_delete", calendarId="primary", eventId=THIRD)
    workspace.do("events_delete", calendarId="primary", eventId="sync")
    assert workspace.events(singleEvents=False) == []
    revived = workspace.refused("events_patch", calendarId=ME, eventId=SECOND, status="confirmed")
    assert revived["http_status"] == 410
    workspace.patch("sync", status="confirmed")
    assert workspace.starts() == ["2027-01-04T10:00", "2027-01-12T15:00"]


def test_one_occurrence_can_make_its_series_private_but_not_public(open_workspace):
    workspace = open_workspace(MONDAYS)
    workspace.patch(SECOND, visibility="private")
    workspace.patch(THIRD, visibility="public")
    assert [each["visibility"] for each in workspace.events()] == ["private"] * 3


def test_a_room_declines_a_series_if_any_occurrence_clashes(open_workspace):
    taken = [{"email": OAK, "response": "accepted"}]
    workspace = open_workspace(
        MONDAYS, event("x", BO, "2027-01-18T10:30", "2027-01-18T12:00", guests=taken)
    )
    assert responses(workspace.patch("sync", attendees=[{"email": OAK}])) == {OAK: "declined"}
    shorter = {"recurrence": ["RRULE:FREQ=WEEKLY;COUNT=2"], "attendees": [{"email": OAK}]}
    assert responses(workspace.patch("sync", **shorter)) == {OAK: "accepted"}


def test_an_all_day_series_has_dates_for_ids(workspace):
    days = {"start": {"date": "2028-02-29"}, "end": {"date": "2028-03-01"}}
    made = workspace.insert(
        recurrence=["RRULE:FREQ=YEARLY;COUNT=2", "RDATE;VALUE=DATE:20300301"], **days
    )
    ids = [each["id"].removeprefix(made["id"]) for each in workspace.events()]
    assert ids == ["_20280229", "_20300301", "_20320229"]


def test_a_series_stops_at_730_and_a_rule_that_never_matches_ends(workspace):
    times = at("2027-01-04T10:00", "2027-01-04T11:00", "UTC")
    never = "RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"
    reply = workspace.refused("events_insert", calendarId=ME, recurrence=[never], **times)
    assert reply["message"] == "recurrence[0] gives no second occurrence."
    workspace.insert(recurrence=[f"{never};UNTIL=21900101"], **times)
    assert workspace.starts() == ["2027-01-04T10:00"]
    workspace.insert(recurrence=["RRULE:FREQ=DAILY"], **times)
    assert workspace.starts(timeMin="2029-01-01T00:00:00Z") == [
        "2029-01-01T10:00",
        "2029-01-02T10:00",
    ]


@pytest.mark.parametrize(
    "line",
    [
        "FREQ=WEEKLY",
        "RRULE:FREQ=FORTNIGHTLY",
        "RRULE:FREQ=HOURLY",
        "RRULE:FREQ=DAILY;BYHOUR=9,17",
        "RRULE:FREQ=DAILY;COUNT=2;UNTIL=20270301",
        "RRULE:FREQ=DAILY;UNTIL=2027-03-01",
        "DTSTART:20270104T100000Z",
        "EXDATE:20270111",
        "EXDATE;TZID=W. Europe Standard Time:20270111T100000",
        "RDATE:99991231T235959Z",
    ],
)
def test_a_rule_that_cannot_be_read_is_a_format_error(workspace, line):
    times = at("2027-01-04T10:00", "2027-01-04T11:00", "UTC")
    reply = workspace.refused("events_insert", calendarId="primary", recurrence=[line], **times)
    assert (reply["error_type"], reply["details"]["received"]) == ("format_error", line)
    assert "RRULE:FREQ=WEEKLY" in reply["details"]["expected_format"]


def test_a_series_needs_a_zone(workspace):
    reply = workspace.refused(
        "events_insert", calendarId=ME, recurrence=["RRULE:FREQ=DAILY"], **MOVED
    )
    assert reply["details"]["field"] == "start.timeZone"


@settings(max_examples=25)
@given(st.lists(st.integers(-400, 30_000), min_size=1, max_size=4), st.sampled_from(RULES))
def test_a_series_gives_the_same_starts_whatever_was_asked_before(days, lines):
    first = datetime(2027, 1, 4, 10, tzinfo=UTC)
    whole = Series(lines, first, zone_named("Europe/Madrid"), False).between(EARLIEST, LATEST)
    series = Series(lines, first, zone_named("Europe/Madrid"), False)
    for day in days:
        start, end = first + timedelta(day), first + timedelta(day + 400)
        assert list(series.each_between(start, end)) == [s for s in whole if start <= s <= end]


def libical_cases():
    for case in shared_path("data/rrule/icalrecur_test.txt").read_text().split("\n\n"):
        fields = dict(re.findall(r"^([A-Z-]+):(.*)$", case, re.MULTILINE))
        if "RRULE" in fields and "UNIMPLEMENTED" not in fields["INSTANCES"]:
            yield fields


def wall(text):
    return datetime.fromisoformat(text.rstrip("Z"))


@pytest.mark.long
def test_libicals_table(open_workspace):
    agreed, refused, differing = 0, [], []
    for case in libical_cases():
        workspace, start, rule = open_workspace(), wall(case["DTSTART"]), case["RRULE"]
        times = {side: {"dateTime": start.isoformat(), "timeZone": "UTC"} for side in MOVED}
        if "T" not in case["DTSTART"]:
            days = (start.date(), start.date() + timedelta(days=1))
            times = {side: {"date": str(day)} for side, day in zip(MOVED, days, strict=True)}
        reply = workspace.agent.call(
            "events_insert", calendarId=ME, recurrence=[f"RRULE:{rule}"], **times
        )
        if not reply["ok"]:
            refused.append(rule)
            continue
        first = wall(case.get("START-AT", case["DTSTART"]))
        expected = [wall(text) for text in case["INSTANCES"].split(",") if text]
        starts = [each["start"] for each in workspace.events(maxResults=2500)]
        found = [wall(each.get("date") or each["dateTime"]) for each in starts]
        # Where the start does not fit its rule, libical drops it. RFC 5545 and Google count it.
        if first == start and start not in expected:
            expected = [start, *expected[: -1 if "COUNT" in rule else None]]
        if [each for each in found if each >= first] == [
            each for each in expected if each >= first
        ]:
            agreed += 1
        else:
            differing.append(rule)
    more_than_daily = r"FREQ=(HOURLY|MINUTELY|SECONDLY)|BY(HOUR|MINUTE|SECOND)=\d+,"
    assert [rule for rule in refused if not re.search(more_than_daily, rule)] == []
    # Without BYMONTH, libical keeps to the first month. We follow dateutil and take every month.
    assert differing == [
        "FREQ=YEARLY;BYMONTHDAY=29;COUNT=3",
        "FREQ=YEARLY;BYMONTHDAY=-29,-1;COUNT=4",
    ]
    assert (agreed, len(refused)) == (104, 26)
