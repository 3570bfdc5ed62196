"""The files that commands read. Starting one is slow, so each is tried at few sizes."""

import base64
import io
import json
import os
import zipfile
from datetime import date, timedelta
from random import Random

from tests.e2e.limits.requests import nested
from tests.e2e.limits.table import bound, case
from tests.support.calendar_files import calendar, event
from tests.support.meetings import window_json
from tests.support.results import grade

_START = "DTSTART:20270308T090000Z"
_ONCE = {"at": False, "far": None}
_ANSWER = {"task_id": "by-hand", **window_json("10:00")}


def _endless(services, head):
    """A file far larger than the cap on memory, which takes no room on the disk."""
    os.truncate(path := services.file(head), 20 * 10**9)
    return path


@case("Characters in a record")
def _(services, most):
    said = services.command("solve", _endless(services, b'{"task_id": "'))
    assert f"line 1: is longer than {most:,} characters" in said


@case("Depth of JSON in a record")
def _(services, most):
    row = json.dumps(_ANSWER | {"notes": "X"})
    said = services.grade(
        "\n".join(row.replace('"X"', nested(n - 1)) for n in (most, most + 1, 10**6))
    )
    assert "line 1" not in said
    assert all(f"line {n}: is nested more than {most} deep" in said for n in (2, 3))


@bound("Bytes in a transcript's calls or messages", **_ONCE)
def _(services, size):
    turns = [[{"tool": "a", "arguments": "x" * size}]]
    return services.grade(json.dumps({"task_id": "by-hand", "turns": turns}))


@case("Characters in a cell of a table")
def _(services, most):
    row = ",".join(map(str, _ANSWER.values()))
    for too_long in (most + 1, 100 * most):
        rows = [f"{row},{'x' * size}" for size in (most, too_long)]
        said = services.grade("\n".join([",".join([*_ANSWER, "notes"]), *rows]))
        assert "line 2" not in said
        assert "line 3: has a stray quote or an overlong cell" in said


@case("Megabytes of transcripts in a report, by default")
def _(services, most):
    # Random text takes as much room on the page as it does here.
    noise = base64.b64encode(Random(0).randbytes(most * 10**6 // 10 * 3)).decode()
    turns = {"turns": [[{"tool": "a", "arguments": noise}]], "replies": []}
    grades = services.file("\n".join(json.dumps(grade(t, 0, **turns)) for t in "abc").encode())
    assert services.command("report", grades, "--html", "report.html") is None
    page = (services.servers.folder / "report.html").read_text()
    assert len(page) < most * 10**6
    assert "leaves out those of 1 episode" in page


def _find(services, *paths, days=7):
    span = "--from", "2027-03-08", "--to", date(2027, 3, 8) + timedelta(days)
    return services.command("find", *paths, "--minutes", 30, "--zone", "UTC", *span)


def _find_in(services, *parts, **how):
    return _find(services, services.file(calendar(*parts).encode()), **how)


@bound("Calendar files", **_ONCE)
def _(services, count):
    return _find(services, *(f"{n}.ics" for n in range(count)))


@bound("Days that find searches", **_ONCE)
def _(services, days):
    return _find_in(services, days=days)


def _zip(services, *contents):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.ics", content)
    return services.file(packed.getvalue())


@case("Bytes in a calendar file, packed or unpacked")
def _(services, most):
    assert f"more than {most:,} bytes" in _find(services, _endless(services, b"BEGIN:VCALENDAR\n"))
    half = bytes(most // 2 + 1)
    assert f"more than {most:,} bytes unpacked" in _find(services, _zip(services, half, half))


@bound("Members of a zip of calendars", **_ONCE)
def _(services, count):
    return _find(services, _zip(services, *[calendar()] * count))


@bound("Lines in a calendar file", **_ONCE)
def _(services, count):
    return _find_in(services, *["X-A:"] * (count - 3))


@bound("Events in a calendar file", **_ONCE)
def _(services, count):
    return _find_in(services, *[event(_START)] * count)


@bound("Repeating rules in a calendar file", **_ONCE)
def _(services, count):
    return _find_in(services, *[event(_START, "RRULE:FREQ=YEARLY")] * count)


@bound("Occurrences in a calendar file, within a day of the range", **_ONCE)
def _(services, count):
    return _find_in(services, event(_START, f"RRULE:FREQ=MINUTELY;COUNT={count}"), days=30)


@case("Steps to expand a calendar file")
def _(services, most):
    rule = "RRULE:FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30;COUNT=2"
    assert f"more than {most:,} steps" in _find_in(
        services, event("DTSTART:19000101T000000Z", rule)
    )
