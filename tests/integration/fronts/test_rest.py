"""Google Calendar's REST API, through a real server."""

import gzip
import json
import re

import pytest

from slotproof import Client, EpisodeSettings, ToolCall
from slotproof_gateway.rest.routes import GOOGLE_TOOLS
from tests.support.google import resource_in, validator_for
from tests.support.rest import RestAgent, generated, google_error, play_reference

EVENTS = "/calendar/v3/calendars/primary/events"
BATCH = "/batch/calendar/v3"
MULTIPART = {"Content-Type": "multipart/mixed; boundary=b"}
HOUR = {"start": {"dateTime": "2027-06-01T14:00:00Z"}, "end": {"dateTime": "2027-06-01T15:00:00Z"}}
IN_HEADER = {"Slotproof-Messages": "header"}


def sandbox(front, **settings):
    opened, _ = generated(front, "easy", settings=EpisodeSettings(**settings), sandbox=True)
    return opened, RestAgent(front, opened.token)


def batch(agent, *parts):
    body = "".join(f"--b\r\nContent-ID: <{n}>\r\n\r\n{part}\r\n" for n, part in enumerate(parts))
    response = agent.request("POST", BATCH, MULTIPART, content=f"{body}--b--")
    found = re.findall(r"Content-ID: <response-(\d+)>\r\n\r\nHTTP/1.1 (\d+)", response.text)
    assert [int(place) for place, _ in found] == list(range(len(parts))), response.text
    return [int(status) for _, status in found]


@pytest.mark.parametrize("index", [0, 2, 4])
def test_a_transcript_earns_the_same_through_rest_as_through_grpc(front, index):
    faults = ("token_expiry", "follow_up", "rate_limit", "timeout")
    overrides = {f"{fault}_probability": 1 for fault in faults} | {"planning_share": 0}
    over_rest, task = generated(front, "hard", index, **overrides)
    play_reference(RestAgent(front, over_rest.token, IN_HEADER), task)
    played = front.episode(over_rest.episode_id, include_turns=True)
    with Client(**front.servers.connection) as client:
        over_grpc, again = client.create_episode(task), client.create_episode(task)
        handle, agent = client.join(over_grpc.token), RestAgent(front, again.token, IN_HEADER)
        for (call,) in (turn.calls for turn in played.turns):
            (reply,) = handle.turn([ToolCall(tool=call.tool, arguments=call.arguments)])
            response = agent.send(call.tool, json.loads(call.arguments))
            if not reply["ok"]:
                assert google_error(response) == (reply["http_status"], reply["details"]["reason"])
            elif call.tool in GOOGLE_TOOLS:
                assert ("user_message" in reply) == ("slotproof-user-message" in response.headers)
                reply.pop("user_message", None)
                assert json.loads(response.content or "{}") == resource_in(reply)
    first, second = (front.episode(each.episode_id) for each in (over_grpc, again))
    assert first.reward == second.reward == 1
    assert first.metrics == second.metrics
    assert first.metrics["tool_errors"]
    # An agent's own tools make several requests for each call.
    assert second.settings.max_tool_calls >= max(600, 5 * second.metrics["tool_calls"])


def test_an_agent_that_sees_no_header_gets_the_follow_up_from_finish(front):
    opened, task = generated(front, "medium", follow_up_probability=1, planning_share=0)
    play_reference(RestAgent(front, opened.token), task)
    episode = front.episode(opened.episode_id, include_turns=True)
    replies = [reply for turn in episode.turns for reply in turn.replies]
    assert [reply["tool"] for reply in replies if "user_message" in reply] == ["finish"]
    assert episode.reward == 1


def test_every_method_replies_as_googles_schema_says(front):
    _, agent = sandbox(front)
    left = set(GOOGLE_TOOLS)

    def call(tool, **arguments):
        response = agent.send(tool, arguments)
        assert response.status_code == (200 if response.content else 204), response.text
        validator_for(tool).validate(resource := json.loads(response.content or "{}"))
        left.discard(tool)
        return resource

    on = {"calendarId": call("calendars_insert", summary="Launch")["id"]}
    event = on | {"eventId": call("events_insert", **on, **HOUR)["id"]}
    rule = {"role": "reader", "scope": {"type": "default"}}
    named_rule = on | {"ruleId": call("acl_insert", **on, **rule)["id"]}
    for prefix, named, body in [
        ("calendars", on, {"summary": "Liftoff"}),
        ("calendar_list", on, {"colorId": "2"}),
        ("events", event, HOUR | {"summary": "Review"}),
        ("acl", named_rule, rule),
    ]:
        call(f"{prefix}_patch", **named, **body, etag=call(f"{prefix}_get", **named)["etag"])
        call(f"{prefix}_update", **named, **body)
        stale = agent.send(f"{prefix}_delete", named | {"etag": '"0"'})
        assert google_error(stale) == (412, "conditionNotMet")
    for prefix, named in [("events", on), ("acl", on), ("calendar_list", {}), ("settings", {})]:
        call(f"{prefix}_list".replace("calendar_list", "calendars"), **named)
        hook = {"id": prefix, "type": "web_hook", "address": "https://example.com/hook"}
        channel = call(f"{prefix}_watch", **named, **hook)
    call("channels_stop", **channel)
    call("settings_get", setting="timezone")
    call("colors_get")
    start, end = (side["dateTime"] for side in HOUR.values())
    call("freebusy_query", timeMin=start, timeMax=end, items=[{"id": "primary"}])
    call("events_instances", **event)
    call("events_import", **on, **HOUR, iCalUID="one@example.com")
    call("events_quick_add", **on, text="Lunch tomorrow at noon")
    call("events_move", **event, destination="primary")
    call("events_delete", calendarId="primary", eventId=event["eventId"])
    call("acl_delete", **named_rule)
    call("calendar_list_delete", **on)
    call("calendar_list_insert", id=on["calendarId"])
    call("calendars_delete", **on)
    call("calendars_clear", calendarId="primary")
    assert not left


def test_bad_requests_get_googles_error_and_cost_nothing(front):
    opened, agent = sandbox(front)
    zipped = {"Content-Encoding": "gzip"}
    for path, headers, body, expected in [
        (EVENTS, {}, "{", (400, "parseError")),
        (EVENTS, {}, "[]", (400, "parseError")),
        (EVENTS, {}, "[" * 100_000, (400, "parseError")),
        (EVENTS, {}, b'{"\xff": 1}', (400, "parseError")),
        (EVENTS, {}, " " * 2**21, (413, "uploadTooLarge")),
        (EVENTS, zipped, gzip.compress(bytes(2**24)), (413, "uploadTooLarge")),
        (EVENTS, zipped, "{}", (400, "parseError")),
        (EVENTS, {"Origin": "https://example.com"}, "{}", (403, "forbidden")),
        ("/calendar/v3/nothing", {}, "{}", (404, "notFound")),
        (BATCH, {}, "{}", (400, "invalid")),
        (BATCH, MULTIPART, "--b\n\nGET /calendar/v3/colors\n--b\n", (400, "invalid")),
    ]:
        assert google_error(agent.request("POST", path, headers, content=body)) == expected
    assert front.episode(opened.episode_id).metrics["tool_calls"] == 0
    body = gzip.compress(json.dumps(HOUR).encode())
    assert agent.request("POST", EVENTS, zipped, content=body).status_code == 200


@pytest.mark.parametrize("details", [True, False])
def test_a_tools_refusal_costs_a_call_until_the_budget_ends(front, details):
    opened, agent = sandbox(front, max_tool_calls=3, error_details=details)
    assert [
        google_error(agent.request("POST", EVENTS, json={})),
        google_error(agent.request("POST", EVENTS, content='{"summary": "\\ud800", "a": NaN}')),
        google_error(agent.request("GET", f"{EVENTS}/nothing")),
        google_error(agent.request("GET", EVENTS)),
    ] == [
        (400, "required" if details else "invalid"),
        (400, "invalid"),
        (404, "notFound"),
        (403, "quotaExceeded"),
    ]
    assert front.episode(opened.episode_id).end_reason == "max_tool_calls"
    assert batch(agent, *[f"GET {EVENTS}"] * 101) == [403] * 101


def test_a_batch_is_one_turn_of_one_episode(front):
    (opened, agent), (other, _) = sandbox(front), sandbox(front)
    insert = f"POST {EVENTS}\r\n\r\n{json.dumps(HOUR | {'id': 'abcde'})}"
    foreign = f"GET {EVENTS}\r\nAuthorization: Bearer {other.token}"
    parts = insert, "nonsense", foreign, insert, f"POST {BATCH}", f"DELETE {EVENTS}/abcde"
    assert batch(agent, *parts) == [200, 400, 400, 409, 404, 204]
    metrics = front.episode(opened.episode_id).metrics
    assert (metrics["turns_used"], metrics["tool_calls"]) == (1, 3)
    assert front.episode(other.episode_id).metrics["tool_calls"] == 0


def test_a_refresh_renews_the_token_and_asks_the_user_for_nothing(front):
    opened, task = generated(front, "easy", token_expiry_probability=1)
    agent = RestAgent(front, opened.token)

    def refresh(**form):
        form = {"grant_type": "refresh_token", "refresh_token": opened.token} | form
        return front.request("POST", "/token", headers={}, data=form).json()

    for _ in range(task.world.token.expires_after_calls):
        assert agent.request("GET", EVENTS).status_code == 200
    assert google_error(agent.request("GET", EVENTS)) == (401, "authError")
    prefix = "https://www.googleapis.com/auth/"
    assert refresh(scope=f"{prefix}calendar {prefix}calendar.acls") == {
        "access_token": opened.token,
        "token_type": "Bearer",
        "scope": " ".join(prefix + scope for scope in task.world.token.scopes),
    }
    assert agent.request("GET", EVENTS).status_code == 200
    assert refresh(refresh_token="wrong")["error"] == "invalid_grant"
    assert refresh(grant_type="password")["error"] == "unsupported_grant_type"
    play_reference(agent, task)
    assert front.episode(opened.episode_id).reward == 1
    assert refresh()["error"] == "invalid_grant"
