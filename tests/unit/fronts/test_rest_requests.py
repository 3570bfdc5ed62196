"""How REST requests and batches become calls."""

import json
from email import message_from_bytes
from random import Random

import pytest

from slotproof_env.families.workspace.tools import TOOLS
from slotproof_gateway.rest import batches
from slotproof_gateway.rest.replies import RequestError, json_reply
from slotproof_gateway.rest.requests import Request, call_of
from slotproof_gateway.rest.routes import EPISODE_ROUTES, GOOGLE_ROUTES
from tests.support.google import google

EVENTS = "/calendar/v3/calendars/primary/events"
BATCH = (
    b"ignored\r\n--b=\r\nContent-Type: application/http\r\nContent-ID: <a +\r\n 1>\r\n\r\n"
    b"GET /calendar/v3/colors?fields=event HTTP/1.1\r\n"
    b"--b= \nContent-ID: 2\n\nPATCH https://example.com/calendar/v3/calendars/a%40b/events/e\n"
    b'If-Match: "7"\nAuthorization: Bearer own\n\n{"summary": "--b="}\n--b=--\r\nignored'
)


def arguments(method, path, query="", body=b"", headers=None):
    headers = {"slotproof-messages": "header"} | (headers or {})
    return call_of(Request(method, path, query, headers, body)).arguments


def batch_of(body, content_type='multipart/mixed; boundary="b="'):
    headers = {"content-type": content_type, "authorization": "Bearer shared"}
    return Request("POST", "/batch/calendar/v3", "", headers, body)


def test_each_tool_has_one_route():
    assert sorted(route.tool for route in (*GOOGLE_ROUTES, *EPISODE_ROUTES)) == sorted(TOOLS)


@pytest.mark.parametrize("route", GOOGLE_ROUTES, ids=lambda route: route.tool)
def test_routes_and_parameters_are_those_of_the_discovery_document(route):
    method = google(route.tool)
    assert route[:2] == (method["httpMethod"], f"/calendar/v3/{method['path']}")
    assert route.has_reply == ("response" in method)
    samples = {"boolean": ("true", True), "integer": ("1", 1), "string": ("1", "1")}
    for name, parameter in method.get("parameters", {}).items():
        if parameter["location"] == "query":
            text, value = samples[parameter["type"]]
            read = arguments(route.method, route.path, f"{name}={text}")[name]
            assert repr(read) == repr([value] if parameter.get("repeated") else value), name


def test_the_path_wins_and_a_body_cannot_hold_options():
    body = {"eventId": "other", "location": None, "sendUpdates": "all", "etag": "1"}
    path = "/calendar/v3/calendars/a%2Fb%40c+d/events/e"
    assert arguments("PATCH", path, "alt=json&calendarId=x", json.dumps(body).encode()) == {
        "calendarId": "a/b@c+d",
        "eventId": "e",
        "location": None,
    }


def test_a_long_query_comes_as_a_form():
    headers = {"x-http-method-override": "GET"}
    read = arguments("POST", EVENTS, "maxResults=x", b"q=a+b&eventTypes=1&eventTypes=2", headers)
    assert read == {
        "calendarId": "primary",
        "maxResults": "x",
        "q": "a b",
        "eventTypes": ["1", "2"],
    }


def test_a_batch_is_read_with_either_line_ending():
    batch = batch_of(BATCH)
    parts = batches.split(batch)
    requests = [batches.request_in(part, batch) for part in parts]
    assert [part.content_id for part in parts] == ["<a + 1>", "2"]
    assert [request.token for request in requests] == ["shared", "own"]
    assert [call_of(request).arguments for request in requests] == [
        {"fields": "event"},
        {
            "calendarId": "a@b",
            "eventId": "e",
            "summary": "--b=",
            "etag": '"7"',
            "holdMessages": True,
        },
    ]


def test_a_batch_that_is_cut_short_is_refused_whole():
    for length in range(BATCH.rindex(b"--b=--") + len("--b=--")):
        with pytest.raises(RequestError):
            batches.split(batch_of(BATCH[:length]))


def mutated(text, random):
    pieces = [b"\r", b"\n", b"\r\n\r\n", b"\n--b=\n", b"--", b":", b" ", b"%", b"\xff", b"\0", b'"']
    for _ in range(random.randint(1, 4)):
        start = random.randrange(len(text) + 1)
        other = random.randrange(len(text) + 1)
        new = random.choice(
            [*pieces, b"", random.randbytes(3), text[other : other + 60], b"[" * 999]
        )
        text = text[:start] + new + text[start + random.choice([0, 1, 8]) :]
    return text


def test_a_fuzzed_batch_is_refused_or_gets_one_reply_for_each_part():
    random, answered = Random(1), 0
    for number in range(3_000):
        batch = batch_of(mutated(BATCH, random))
        if number % 5 == 0:
            content_type = mutated(batch.headers["content-type"].encode(), random)
            batch = batch_of(BATCH, content_type.decode("latin-1"))
        try:
            parts = batches.split(batch)
        except RequestError:
            continue
        replies = []
        for part in parts:
            try:
                replies.append(json_reply(call_of(batches.request_in(part, batch)).arguments))
            except RequestError as error:
                replies.append(error.reply)
        whole = batches.joined(zip(parts, replies, strict=True))
        head = f"Content-Type: {whole.headers['Content-Type']}\r\n\r\n".encode()
        read = message_from_bytes(head + whole.body).get_payload()
        for part, reply in zip(read, replies, strict=True):
            assert set(part.keys()) <= {"Content-Type", "Content-ID"}
            message = part.get_payload(decode=True)
            assert message.startswith(b"HTTP/1.1 %d " % reply.status)
            assert message.endswith(b"\r\n\r\n" + reply.body)
        answered += 1
    assert 1_000 < answered < 2_900
