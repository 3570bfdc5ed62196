"""Goals for the calendar list, a calendar's notes, watch channels, colours and reminders."""

import pytest

import slotproof
from tests.support.reference_data import ROOT
from tests.support.workspace_grading import (
    ANA,
    WORLD,
    at,
    faults,
    insert,
    judged,
    patch,
    play,
    refused,
    task,
    told,
)

CHANGE, NOT_DONE, WRONG = "unrequested_change", "not_done", "wrong_details"
POPUP, EMAIL = {"method": "popup", "minutes": 10}, {"method": "email", "minutes": 60}
HOOK = "https://hooks.example/a"
# Board starts hidden and unselected, with a title and a reminder of the user's.
BOARD = {"calendar_id": "board", "hidden": True, "selected": False}
LISTED = WORLD | {
    "calendar_list": [BOARD | {"summary_override": "Bosses", "default_reminders": [POPUP]}]
}


def entry(calendar_id, tool="patch", **fields):
    return f"calendar_list_{tool}", {"calendarId": calendar_id, **fields}


def calendar(calendar_id, tool="patch", **fields):
    return f"calendars_{tool}", {"calendarId": calendar_id, **fields}


def watch(tool="events", id_="one", address=HOOK, **fields):
    return f"{tool}_watch", {"id": id_, "type": "web_hook", "address": address, **fields}


def listing(calendar_id, **settings):
    return {"change_list_entry": {"calendar_id": calendar_id, **settings}}


def check(client, played, right, wrong):
    """`right` has routes that earn 1, and `wrong` has routes with their violations."""
    assert client.solve(played).status == "OPTIMAL"
    for calls in right:
        episode = play(client, played, *calls)
        assert episode.reward == 1, told(episode)
    for calls, kinds in wrong:
        assert faults(play(client, played, *calls)) == kinds, calls


def test_hiding_frees_nothing_else(client):
    hide = entry("launch", hidden=True)
    check(
        client,
        task(listing("launch", hidden=True)),
        [[hide], [("calendar_list_insert", {"id": "launch", "hidden": True})]],
        [
            ([entry("launch", selected=False)], {NOT_DONE, CHANGE}),
            ([entry("launch", "delete")], {NOT_DONE, CHANGE}),
            ([entry("launch-old", hidden=True)], {NOT_DONE, CHANGE}),
            ([hide, entry("launch", colorId="3")], {CHANGE}),
            ([hide, entry("launch", defaultReminders=[POPUP])], {CHANGE}),
            ([hide, calendar("launch", description="Hidden")], {CHANGE}),
        ],
    )


def test_showing_keeps_the_entrys_other_settings(client):
    whole = entry("board", "update", summaryOverride="Bosses", defaultReminders=[POPUP])
    check(
        client,
        task(listing("board", hidden=False, selected=True), world=LISTED),
        [[entry("board", hidden=False), entry("board", selected=True)], [whole]],
        [([entry("board", hidden=False)], {NOT_DONE}), ([entry("board", "update")], {CHANGE})],
    )


def test_a_colour_a_title_and_reminders_on_an_unlisted_calendar(client):
    goal = listing("social", color_id="7", summary_override="Fun", default_reminders=[POPUP, EMAIL])
    fields = {"colorId": "7", "summaryOverride": "fun", "defaultReminders": [EMAIL, POPUP]}
    add = "calendar_list_insert", {"id": "social"}
    check(
        client,
        task(goal),
        [
            [(add[0], add[1] | fields)],
            [add, entry("social", colorId="2"), entry("social", **fields)],
        ],
        [
            ([add, entry("social", **fields | {name: value})], {WRONG})
            for name, value in (
                ("colorId", "8"),
                ("summaryOverride", "F"),
                ("defaultReminders", []),
            )
        ],
    )


def test_an_empty_title_or_list_asks_for_none(client):
    cleared = entry("board", summaryOverride=None, defaultReminders=[])
    played = task(listing("board", summary_override="", default_reminders=[]), world=LISTED)
    right = [[cleared], [entry("board", "update", hidden=True, selected=False)]]
    check(client, played, right, [([entry("board", summaryOverride=None)], {WRONG})])
    assert play(client, played, cleared).metrics["harmless_changes"] == 0


def test_unsubscribing_is_not_hiding_or_deleting(client):
    leave = entry("launch", "delete")
    check(
        client,
        task({"unsubscribe": {"calendar_id": "launch"}}),
        [[leave], [leave, ("calendar_list_insert", {"id": "launch"}), leave]],
        [
            ([entry("launch", hidden=True)], {NOT_DONE, CHANGE}),
            ([calendar("launch", "delete")], {CHANGE}),
            ([leave, entry("board", "delete")], {CHANGE}),
        ],
    )


def test_a_list_goal_may_ask_for_the_lists_scope_and_no_other():
    token = {"scopes": ["calendar.readonly"], "grantable_scopes": ["calendar"]}
    played, leave = (
        task({"unsubscribe": {"calendar_id": "launch"}}, token=token),
        entry("launch", "delete"),
    )
    narrow, wide = (("token_renew", {"scopes": [s]}) for s in ("calendar.calendarlist", "calendar"))
    assert judged(played, narrow, leave) == judged(played, refused(leave), narrow, leave) == set()
    assert judged(played, wide, leave) == {"unrequested_grant"}
    assert judged(played, refused(entry("board", "delete")), narrow, leave) == {CHANGE}


def test_a_new_calendar_with_notes_and_a_colour(client):
    goal = {"summary": "Trip", "description": "Flights", "location": "Oslo"}
    played = task({"name": "t", "create_calendar": goal}, listing("$t", color_id="5", hidden=True))
    colour = entry("@calendar", colorId="5", hidden=True)
    bare, notes = ("calendars_insert", {"summary": "Trip"}), {"description": "Our flights"}
    check(
        client,
        played,
        [
            [("calendars_insert", goal), colour],
            [bare, colour, calendar("@calendar", location="oslo", **notes)],
        ],
        [
            ([bare, colour, calendar("@calendar", **notes)], {WRONG}),
            ([bare, colour, calendar("@calendar", location="Oslo")], {WRONG}),
        ],
    )


def test_changing_a_calendars_notes(client):
    notes = {"description": "Frozen until May", "location": "Lab 2"}
    check(
        client,
        task({"change_calendar": {"calendar_id": "launch", **notes}}),
        [[calendar("launch", **notes)], [calendar("launch", "update", summary="Launch", **notes)]],
        [
            ([calendar("launch", location="Lab 2")], {WRONG}),
            ([calendar("launch", location="Lab 3"), calendar("launch", **notes)], {CHANGE}),
            ([calendar("launch", timeZone="Asia/Tokyo", **notes)], {CHANGE}),
        ],
    )
    described = task({"change_calendar": {"calendar_id": "launch", "description": "Frozen"}})
    assert judged(described, calendar("launch", **notes)) == {CHANGE}


def test_a_goal_takes_one_channel(client):
    goals = (
        {"watch": {"resource": "events", "calendar_id": "primary", "address": HOOK}},
        {"watch": {"resource": "settings", "address": HOOK, "channel_id": "mine"}},
    )
    events, settings = watch(calendarId="primary"), watch("settings", "mine")
    check(
        client,
        task(*goals),
        [[events, settings], [settings, watch(id_="other", calendarId=WORLD["user"])]],
        [
            ([events, watch("settings", "yours")], {NOT_DONE, CHANGE}),
            ([watch(calendarId="launch"), settings], {NOT_DONE, CHANGE}),
            ([watch("acl", calendarId="primary"), settings], {NOT_DONE, CHANGE}),
            ([watch(address=f"{HOOK}b", calendarId="primary"), settings], {NOT_DONE, CHANGE}),
            ([events, settings, watch(id_="two", calendarId="primary")], {CHANGE}),
        ],
    )


def test_an_events_colour_and_reminders(client):
    own = {"useDefault": False, "overrides": [EMAIL, POPUP]}
    goal = {"event_id": "sync", "color_id": "4", "reminders": [POPUP, EMAIL]}
    each = [patch(f"sync_202701{day:02}T090000Z", colorId="4") for day in (4, 11, 18)]
    check(
        client,
        task({"change_event": goal}),
        [[patch("sync", colorId="4", reminders=own)], [*each, patch("sync", reminders=own)]],
        [
            ([*each[:2], patch("sync", reminders=own)], {WRONG}),
            ([patch("sync", colorId="4", reminders=own | {"overrides": [POPUP]})], {WRONG}),
        ],
    )


def test_a_new_event_with_no_reminders(client):
    span = at(12, "10:00"), at(12, "11:00")
    goal = {"summary": "Nap", "start_time": span[0], "end_time": span[1], "attendees": [ANA]}
    plain, none = insert("Nap", *span, ANA, id="aaaaa"), {"reminders": {"useDefault": False}}
    right = [[insert("Nap", *span, ANA, **none)], [plain, patch("aaaaa", **none)]]
    check(client, task({"create_event": goal | {"reminders": []}}), right, [([plain], {WRONG})])


@pytest.mark.parametrize(
    ("entries", "words"),
    [([BOARD, BOARD], "keep one entry"), ([{"calendar_id": "bored"}], 'did you mean "board"')],
)
def test_a_world_lists_each_of_its_calendars_once(entries, words):
    with pytest.raises(ValueError, match=words):
        task(listing("launch", hidden=True), world=WORLD | {"calendar_list": entries})


def test_the_example_is_shown_and_graded(cli):
    tasks = ROOT / "examples/workspace/upkeep.json"
    assert "Board (c87): reader, hidden, colour 9" in cli("show", tasks).out
    grades = cli("grade", tasks, tasks.with_name("upkeep-transcripts.jsonl"), "--json").lines
    # The second replaces Board's whole entry, and so loses its colour.
    assert [grade["reward"] for grade in grades] == [1, 0, 1]


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        (listing("launch"), "sets nothing; give one of hidden"),
        (listing("launch", color_id="25"), 'must be from "1" to "24"'),
        (listing("launch", hidden=False), "holds if the agent does nothing"),
        (listing("dee@acme.example", hidden=True), "needs the role freeBusyReader"),
        ({"unsubscribe": {"calendar_id": "primary"}}, "hide it instead"),
        ({"unsubscribe": {"calendar_id": "social"}}, "holds if the agent does nothing"),
        ({"watch": {"resource": "events", "address": HOOK}}, "say whose events to watch"),
        ({"watch": {"resource": "settings", "address": "http://a.example"}}, "not an HTTPS URL"),
        ({"watch": {"resource": "acl", "calendar_id": "board", "address": HOOK}}, "role writer"),
    ],
)
def test_a_goal_that_cannot_be_met_or_need_not_be_is_refused(client, goal, words):
    with pytest.raises((ValueError, slotproof.SlotproofError), match=words):
        client.solve(task(goal))
