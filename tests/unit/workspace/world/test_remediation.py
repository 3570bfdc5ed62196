"""A 403 names a way round just when there is one."""

import pytest

from tests.support.office import AFTERNOON, ANA, BO, CY, ME, MORNING, calendar_with, event

READ_ONLY = calendar_with("reader")
MODIFY = {"guests_can_modify": True}
# Only in such a task does a guest modify an event for everyone.
VERSION_1 = {"request": "Say one.", "goals": [{"answer": {"number": 1}}]}
INVITE = {"attendees": [{"email": email} for email in (ME, BO, CY)]}


def invitation(calendar_id=READ_ONLY, guests=(ME, BO), **fields):
    return event("review", calendar_id, guests=[{"email": email} for email in guests], **fields)


def advice(workspace, tool, calendar_id, **arguments):
    reply = workspace.refused(tool, calendarId=calendar_id, **arguments)
    assert reply["http_status"] == 403
    return " ".join(reply["remediation"])


@pytest.mark.parametrize("role", ["freeBusyReader", "reader"])
@pytest.mark.parametrize(
    ("fields", "change", "works"),
    [
        (MODIFY, AFTERNOON, True),
        (MODIFY | {"visibility": "private"}, AFTERNOON, True),
        (MODIFY | {"guests": [BO]}, AFTERNOON, False),
        (MODIFY, {"visibility": "public"}, False),
        ({}, AFTERNOON, False),
        ({}, INVITE, True),
        ({}, INVITE | AFTERNOON, False),
        ({"guests_can_invite_others": False}, INVITE, False),
        ({}, {"attendees": [{"email": ME, "responseStatus": "declined"}]}, True),
    ],
)
def test_the_guests_route_is_named_just_when_it_works(open_workspace, role, fields, change, works):
    workspace = open_workspace(invitation(calendar_with(role), **fields), **VERSION_1)
    said = advice(workspace, "events_patch", calendar_with(role), eventId="review", **change)
    assert ('"primary"' in said, "no_access" in said) == (works, not works)
    tried = workspace.agent.call("events_patch", calendarId="primary", eventId="review", **change)
    assert tried["ok"] == works


@pytest.mark.parametrize(
    ("tool", "change", "fields"),
    [
        ("events_delete", {}, MODIFY),
        ("events_patch", AFTERNOON, MODIFY),
        ("events_patch", {"transparency": "transparent"}, MODIFY),
        ("events_patch", {"status": "cancelled"}, MODIFY),
        ("events_patch", {"attendees": [{"email": ME}]}, {}),
    ],
)
def test_nor_is_it_named_where_it_would_do_something_else(open_workspace, tool, change, fields):
    workspace = open_workspace(invitation(**fields))
    assert "primary" not in advice(workspace, tool, READ_ONLY, eventId="review", **change)


def test_a_guest_is_told_which_field_stands_in_the_way(open_workspace):
    workspace = open_workspace(invitation(**MODIFY), **VERSION_1)
    change = {"visibility": "public", **AFTERNOON}
    said = advice(workspace, "events_patch", "primary", eventId="review", **change)
    assert "leave visibility unchanged" in said


@pytest.mark.parametrize("through", ["primary", BO])
@pytest.mark.parametrize(("role", "works"), [("writer", True), ("reader", False)])
def test_the_organisers_calendar_is_named_if_it_is_writable(open_workspace, through, role, works):
    workspace = open_workspace(invitation(calendar_with(role)))
    said = advice(workspace, "events_patch", through, eventId="review", **AFTERNOON)
    assert ("send the call with that calendarId" in said, "no_access" in said) == (works, not works)


def test_an_event_that_the_user_cannot_read_gets_the_advice_of_one_that_is_not_there(
    open_workspace,
):
    workspace = open_workspace(invitation(ANA, guests=[BO], **MODIFY))
    said = {
        advice(workspace, "events_patch", BO, eventId=id_, **AFTERNOON) for id_ in ("review", "no")
    }
    assert len(said) == 1


def test_another_calendar_is_left_to_the_request(workspace):
    said = advice(workspace, "events_insert", READ_ONLY, **MORNING)
    assert "another calendar only if the request says" in said
    assert f'no_access and the id "{READ_ONLY}"' in said


def test_a_missing_rule_is_not_taken_for_someone_elses(workspace):
    reply = workspace.refused("acl_delete", calendarId=calendar_with("owner"), ruleId=f"user:{CY}")
    assert reply["details"].get("did_you_mean") is None
