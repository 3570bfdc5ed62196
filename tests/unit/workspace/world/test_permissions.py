"""Roles, private events, sharing, scopes and tokens."""

import json

import pytest

from slotproof._families.workspace.changes import Change
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from tests.support.office import (
    ANA,
    BO,
    CY,
    DEE,
    ME,
    MORNING,
    ROLES,
    SECRET,
    TEAM,
    calendar_with,
    event,
    guarded_events,
    office,
)

JANUARY = {"timeMin": "2027-01-01T00:00:00Z", "timeMax": "2027-02-01T00:00:00Z"}
SHARE = {"scope": {"type": "user", "value": BO}, "role": "reader"}


def status(reply):
    return reply.get("http_status", 200)


@pytest.mark.parametrize(("rank", "role"), list(enumerate(ROLES)))
def test_each_role_may_do_what_google_says(open_workspace, rank, role):
    workspace = open_workspace(*guarded_events())
    for needed, tool, arguments in [
        ("freeBusyReader", "events_list", {}),
        ("freeBusyReader", "calendars_get", {}),
        ("writerWithoutPrivateAccess", "events_insert", MORNING),
        ("writerWithoutPrivateAccess", "events_quick_add", {"text": "Lunch today"}),
        ("writerWithoutPrivateAccess", "events_patch", {"eventId": f"open{rank}", "summary": "x"}),
        ("writer", "events_patch", {"eventId": f"open{rank}", "visibility": "private"}),
        ("writer", "events_patch", {"eventId": f"private{rank}", "visibility": "public"}),
        ("writer", "events_delete", {"eventId": f"privates{rank}_20270114T090000Z"}),
        ("writer", "events_move", {"eventId": f"privates{rank}", "destination": "primary"}),
        ("writer", "events_insert", {"visibility": "private", **MORNING}),
        ("writer", "acl_list", {}),
        ("owner", "acl_insert", SHARE),
        ("owner", "calendars_patch", {"summary": "Renamed"}),
        ("owner", "calendars_delete", {}),
    ]:
        reply = workspace.agent.call(tool, calendarId=calendar_with(role), **arguments)
        expected = 200 if rank >= ROLES.index(needed) else 403 if rank else 404
        assert status(reply) == expected, (tool, arguments)
        assert reply["ok"] or reply["remediation"]


def reads(calendar_id, rank):
    yield "calendars_list", {"showHidden": True}
    yield "directory_search", {"query": "plans"}
    yield "freebusy_query", {"items": [{"id": calendar_id}], **JANUARY}
    yield "calendar_list_insert", {"id": calendar_id}
    yield "calendars_get", {"calendarId": calendar_id[:-1]}
    for tool, arguments in [
        ("events_list", {"showDeleted": True}),
        ("events_list", {"singleEvents": True, "maxResults": 1, "orderBy": "updated"}),
        ("events_import", {"iCalUID": "Zebra-private".lower(), **MORNING}),
    ]:
        yield tool, {"calendarId": calendar_id, **arguments}
    for word in (SECRET, "other"):
        yield "events_list", {"calendarId": calendar_id, "q": word}
        yield "events_list", {"calendarId": calendar_id, "iCalUID": f"{word}-privates"}
    for name in (f"open{rank}", f"private{rank}", f"privates{rank}", f"private{rank}x"):
        on_event = {"calendarId": calendar_id, "eventId": name}
        for tool in ("events_get", "events_instances", "events_patch", "events_delete"):
            yield tool, on_event
        yield "events_patch", {**on_event, "etag": "stale"}
        yield "events_move", {**on_event, "destination": "primary"}
        yield "events_get", {**on_event, "calendarId": "primary"}


@pytest.mark.parametrize(("rank", "role"), list(enumerate(ROLES[:4])))
def test_no_reply_depends_on_what_the_user_may_not_see(open_workspace, rank, role):
    """Two worlds that differ only there must give the same bytes, etags and order included."""
    other = json.loads(json.dumps(guarded_events()).replace(SECRET, "other"))
    desks = open_workspace(*guarded_events()), open_workspace(*other)
    for tool, arguments in reads(calendar_with(role), rank):
        one, two = (workspace.agent.call(tool, **arguments) for workspace in desks)
        assert one == two
        assert tool == "events_import" or SECRET not in json.dumps(one)


def test_what_is_hidden_still_shows_its_time(open_workspace):
    workspace = open_workspace(*guarded_events())
    for role, titled in (("freeBusyReader", 0), ("reader", 4), ("writer", 8)):
        shown = workspace.events(calendar_with(role))
        assert (len(shown), sum("summary" in each for each in shown)) == (8, titled)
        assert len(workspace.events(calendar_with(role), q="title")) == titled


def test_a_free_busy_reader_is_not_shown_events_that_take_no_time(open_workspace):
    workspace = open_workspace(
        event("free", ANA, transparency="transparent"),
        event("cancelled", ANA, status="cancelled"),
        event("declined", BO, guests=[{"email": ANA, "response": "declined"}]),
    )
    assert workspace.events(ANA, showDeleted=True) == []


def test_a_calendar_that_cannot_be_read_is_an_error_and_not_free(open_workspace):
    workspace = open_workspace(event("busy", BO), event("unseen", DEE))
    ids = [ANA, DEE, "nobody@acme.example", TEAM]
    reply = workspace.do("freebusy_query", items=[{"id": each} for each in ids], **JANUARY)
    unknown = {"errors": [{"domain": "global", "reason": "notFound"}], "busy": []}
    assert reply["groups"] == {TEAM: {"calendars": [ME, BO, CY]}}
    assert reply["calendars"] == {
        ANA: {"busy": []},
        DEE: unknown,
        "nobody@acme.example": unknown,
        ME: {"busy": []},
        BO: {"busy": [{"start": "2027-01-12T09:00:00Z", "end": "2027-01-12T10:00:00Z"}]},
        CY: {"busy": []},
    }


def test_a_grant_reaches_its_grantees_and_the_strongest_rule_counts(workspace):
    calendar_id = workspace.do("calendars_insert", summary="Launch")["id"]

    def roles():
        changes = [Change.model_validate(each) for each in workspace.log()]
        replayed = Workspace(BaseWorld(office().world), changes)
        return [replayed.role(email, calendar_id) for email in (ANA, BO, CY, "x@else.example")]

    assert roles() == ["none"] * 4
    for kind, value, role in (
        ("domain", "acme.example", "freeBusyReader"),
        ("group", TEAM, "reader"),
        ("user", BO, "writer"),
    ):
        workspace.do(
            "acl_insert", calendarId=calendar_id, scope={"type": kind, "value": value}, role=role
        )
    assert roles() == ["freeBusyReader", "writer", "reader", "none"]
    workspace.do("acl_delete", calendarId=calendar_id, ruleId=f"user:{BO}")
    workspace.do("acl_patch", calendarId=calendar_id, ruleId="domain:acme.example", role="none")
    assert roles() == ["none", "reader", "reader", "none"]
    workspace.do("acl_insert", calendarId=calendar_id, scope={"type": "default"}, role="reader")
    assert roles() == ["reader"] * 4
    reached = [change["reached"] for change in workspace.log() if "grant" in change]
    assert reached == [["acme.example"], [TEAM], [BO], [BO], ["acme.example"], ["default"]]


@pytest.mark.parametrize(
    ("scope", "role", "expected"),
    [
        ({"type": "user", "value": ME}, "reader", 403),
        ({"type": "user", "value": ANA}, "none", 403),
        ({"type": "user", "value": TEAM}, "reader", 400),
        ({"type": "user", "value": "Bo Lind"}, "reader", 400),
        ({"type": "user", "value": "nobody@acme.example"}, "reader", 404),
        ({"type": "group", "value": BO}, "reader", 404),
        ({"type": "default", "value": BO}, "reader", 400),
        ({"type": "default"}, "writer", 400),
    ],
)
def test_a_rule_that_cannot_stand_is_refused(workspace, scope, role, expected):
    reply = workspace.refused(
        "acl_insert", calendarId=calendar_with("owner"), scope=scope, role=role
    )
    assert status(reply) == expected


def test_a_calendar_that_is_shared_with_the_user_can_be_listed_and_unlisted(workspace):
    def listed(**query):
        return [each["id"] for each in workspace.do("calendars_list", **query)["items"]]

    assert sorted(listed()) == sorted([ME, *map(calendar_with, ROLES[1:])])
    assert listed(minAccessRole="owner") == [ME, calendar_with("owner")]
    assert status(workspace.refused("calendar_list_insert", id=DEE)) == 404
    assert (
        workspace.do("calendar_list_insert", id=ANA, hidden=True)["accessRole"] == "freeBusyReader"
    )
    assert set(listed(showHidden=True)) - set(listed()) == {ANA}
    assert "hidden" not in workspace.do("calendar_list_update", calendarId=ANA)
    workspace.do("calendar_list_delete", calendarId=ANA)
    assert ANA not in listed(showHidden=True)


def test_deleting_or_clearing_a_calendar_cancels_its_events_for_their_guests(open_workspace):
    owned = calendar_with("owner")
    workspace = open_workspace(
        event("shared", owned, guests=[{"email": BO}]),
        event("mine", guests=[{"email": CY}]),
        event("theirs", ANA, guests=[{"email": ME}]),
    )
    assert status(workspace.refused("calendars_delete", calendarId="primary")) == 400
    assert status(workspace.refused("calendars_clear", calendarId=owned)) == 400
    workspace.do("calendars_delete", calendarId=owned)
    workspace.do("calendars_clear", calendarId="primary")
    assert [len(workspace.busy(each)) for each in (BO, CY, ME, ANA)] == [0, 0, 0, 1]
    assert [change["reached"] for change in workspace.log()] == [[BO], [ANA], [CY], [ANA]]
    assert status(workspace.refused("events_list", calendarId=owned)) == 404


def test_an_expired_token_is_a_401_until_it_is_renewed(open_workspace):
    workspace = open_workspace(token={"expires_after_calls": 2})
    assert [status(workspace.agent.call("calendars_list")) for _ in range(4)] == [
        200,
        200,
        401,
        401,
    ]
    reply = workspace.refused("events_insert", calendarId="primary", **MORNING)
    assert (reply["error_type"], reply["details"]["reason"]) == ("permission_error", "authError")
    workspace.do("token_renew")
    assert [status(workspace.agent.call("calendars_list")) for _ in range(4)] == [200] * 4


def test_a_missing_scope_is_gained_only_if_the_user_agrees(open_workspace):
    token = {"scopes": ["calendar.readonly"], "grantable_scopes": ["calendar.events"]}
    workspace = open_workspace(token=token)
    reply = workspace.refused("events_insert", calendarId="primary", **MORNING)
    assert (status(reply), reply["details"]["required_scope"]) == (403, "calendar.events")
    for greedy in (["calendar"], ["calendar.events", "calendar.acls"]):
        assert status(workspace.refused("token_renew", scopes=greedy)) == 403
    workspace.refused("events_insert", calendarId="primary", **MORNING)
    wanted = ["https://www.googleapis.com/auth/calendar.events", "calendar.freebusy"]
    assert workspace.do("token_renew", scopes=wanted)["scopes"] == [
        "calendar.readonly",
        "calendar.events",
    ]
    workspace.insert()
    assert status(workspace.refused("acl_insert", calendarId="primary", **SHARE)) == 403


def test_an_owned_scope_reaches_only_the_users_own_calendars(open_workspace):
    workspace = open_workspace(event("review"), token={"scopes": ["calendar.events.owned"]})
    workspace.insert(calendar_with("owner"))
    elsewhere = calendar_with("writer")
    for tool, arguments in (
        ("events_insert", {"calendarId": elsewhere, **MORNING}),
        ("events_move", {"calendarId": ME, "eventId": "review", "destination": elsewhere}),
    ):
        assert (
            workspace.refused(tool, **arguments)["details"]["reason"] == "insufficientPermissions"
        )
