"""Reads all that a planning request points to, and keeps the facts whose sentences it has met."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple

from slotproof._families.workspace.intent import GlossaryEntry, PlanDescription, PlanFact
from slotproof._families.workspace.series import cached_series
from slotproof_common.workspace.slot_search import Span, wall_time
from slotproof_eval.agents.workspace.api import (
    Json,
    ToolClient,
    end_of,
    guests_of,
    start_of,
    without,
)

Source = Literal["request", "policy", "note", "description"]

_TIMES = "start(date,dateTime),end(date,dateTime)"
_GUESTS = "attendees(email,responseStatus,optional,resource)"
_ENTRY_FIELDS = f"id,summary,description,{_TIMES},{_GUESTS}"
_BUSY_FIELDS = f"summary,status,eventType,transparency,{_TIMES}"
_SERIES_FIELDS = f"{_BUSY_FIELDS},recurrence,start/timeZone"
_LEADING_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Statement(NamedTuple):
    fact: PlanFact
    source: Source
    # A meeting's title or a person's address. It is None in the policy.
    subject: str | None
    written: str | None = None


class Occurrence(NamedTuple):
    start: datetime
    end: datetime
    event: Json


@dataclass(frozen=True)
class Findings:
    zone: str
    days: tuple[date, date]
    # People, teams and rooms, by their addresses.
    directory: dict[str, Json]
    # The existing meetings that may move.
    meetings: list[Json]
    statements: list[Statement]
    # What else each person who may be needed has on.
    events: dict[str, list[Occurrence]]
    # When each room is taken by others. It is empty if meetings take no rooms.
    bookings: dict[str, list[Span]]


async def read(api: ToolClient, plan: PlanDescription, calendar_id: str) -> Findings:
    def bounds(weeks: int) -> Span:
        after = plan.last_date + timedelta(days=1, weeks=weeks - 1)
        return wall_time(plan.first_date, "00:00", api.zone), wall_time(after, "00:00", api.zone)

    policy = (await api.call("policy_get"))["notes"]
    directory = {each["id"]: each for each in await api.directory()}
    # A request for a series names only its first week. The list that is found there names the days.
    is_weekly = any(fact.kind == "weekly" for fact in plan.facts)
    asked = _week_of(plan.first_date, api.zone) if is_weekly else bounds(1)
    entries = await _list(api, calendar_id, asked, _ENTRY_FIELDS)
    statements = [Statement(fact, "request", api.user) for fact in plan.facts]
    statements += _statements(plan.glossary, policy, directory.values(), entries)

    facts = [each.fact for each in statements]
    kinds = {fact.kind for fact in facts}
    meetings = [each for each in entries if "movable" in kinds and "dateTime" in each["start"]]
    weeks = max((fact.count or 1 for fact in facts if fact.kind == "weekly"), default=1)
    # An id would lengthen every event of every reply, and a meeting's title is unique.
    moving = {(each["summary"], start_of(each)) for each in meetings}
    needed, events = _needed(directory, facts, meetings), dict[str, list[Occurrence]]()
    if any(fact.costs and fact.costs.easy_per_hour is not None for fact in facts):
        # In a negotiation the events show only their times, which free/busy gives more briefly.
        busy = await api.busy(needed, bounds(1))
        events = {email: [Occurrence(*span, {}) for span in busy[email]] for email in needed}
    for email in [each for each in needed if each not in events]:
        # Over several weeks, a series is far shorter than its occurrences.
        fields = _SERIES_FIELDS if weeks > 1 else _BUSY_FIELDS
        found = await _list(api, email, bounds(weeks), fields, expanded=weeks == 1)
        zone, end = directory[email]["timeZone"], bounds(weeks)[1]
        others = (e for e in found if (e.get("summary"), _instant(e["start"], zone)) not in moving)
        events[email] = [each for event in others for each in _occurrences(event, zone, end)]
    rooms = [address for address, entry in directory.items() if entry["kind"] == "room"]
    bookings = await _bookings(api, rooms, bounds(1), meetings) if "rooms" in kinds else {}
    days = plan.first_date, plan.last_date
    return Findings(api.zone, days, directory, meetings, statements, events, bookings)


def in_force(statements: Sequence[Statement]) -> list[Statement]:
    """Of the dated statements of one kind about one subject, only the latest holds."""
    dated = sorted((each for each in statements if each.written), key=lambda e: str(e.written))
    latest = {(each.fact.kind, each.subject): each for each in dated}
    undated = (each for each in statements if not each.written)
    return [each for each in (*undated, *latest.values()) if not each.fact.withdrawn]


def required_guests(event: Json) -> list[str]:
    guests = event["attendees"]
    return [each["email"] for each in guests if not (each.get("optional") or each.get("resource"))]


def facts_in(glossary: Sequence[GlossaryEntry], text: str) -> Iterator[PlanFact]:
    # One sentence may begin with another, so the longer one is taken first.
    met = (entry for entry in glossary if entry.text in text)
    for entry in sorted(met, key=lambda entry: -len(entry.text)):
        if entry.text in text:
            text = text.replace(entry.text, "\n")
            yield from entry.facts


def _week_of(day: date, zone: str) -> Span:
    monday = day - timedelta(days=day.weekday())
    return wall_time(monday, "00:00", zone), wall_time(monday + timedelta(weeks=1), "00:00", zone)


def _statements(
    glossary: Sequence[GlossaryEntry],
    policy: Iterable[Json],
    directory: Iterable[Json],
    entries: Iterable[Json],
) -> Iterator[Statement]:
    for note in policy:
        for fact in facts_in(glossary, note["text"]):
            yield Statement(fact, "policy", None, note["date"])
    for person in directory:
        for note in person.get("notes", ()):
            for fact in facts_in(glossary, note["text"]):
                yield Statement(fact, "note", person["id"], note["date"])
    for event in entries:
        for line in event.get("description", "").splitlines():
            written = found[0] if (found := _LEADING_DATE.match(line)) else None
            for fact in facts_in(glossary, line):
                yield Statement(fact, "description", fact.meeting or event["summary"], written)


def _needed(directory: dict[str, Json], facts: list[PlanFact], meetings: list[Json]) -> list[str]:
    """The people who are required, or could be chosen from a pool."""
    names = {name for fact in facts for name in fact.people}
    teams = {fact.name for fact in facts if fact.kind == "pool"}
    needed = {email for meeting in meetings for email in required_guests(meeting)}
    for address, entry in directory.items():
        if entry["kind"] == "team" and entry["name"] in teams:
            needed.update(entry["members"])
        elif entry["kind"] == "person" and entry["name"] in names:
            needed.add(address)
    return sorted(needed)


async def _list(
    api: ToolClient, calendar_id: str, bounds: Span, fields: str, *, expanded: bool = True
) -> list[Json]:
    return await api.items(
        "events_list",
        calendarId=calendar_id,
        **api.range_of(bounds),
        singleEvents=expanded,
        fields=f"nextPageToken,items({fields})",
    )


def _occurrences(event: Json, zone: str, until: datetime) -> Iterator[Occurrence]:
    """The series of a generated planning world are timed, and have no exceptions."""
    if event.get("transparency") == "transparent":
        return
    first, end = (_instant(event[side], zone) for side in ("start", "end"))
    starts = [first]
    if rules := tuple(event.get("recurrence", ())):
        starts = cached_series(rules, first, event["start"]["timeZone"]).between(first, until)
    yield from (Occurrence(start, start + (end - first), event) for start in starts)


def _instant(when: Json, zone: str) -> datetime:
    if "date" in when:
        return wall_time(date.fromisoformat(when["date"]), "00:00", zone)
    return datetime.fromisoformat(when["dateTime"]).astimezone(UTC)


async def _bookings(
    api: ToolClient, rooms: list[str], bounds: Span, meetings: list[Json]
) -> dict[str, list[Span]]:
    busy = await api.busy(rooms, bounds)
    for meeting in meetings:
        for room in busy.keys() & guests_of(meeting, "accepted"):
            busy[room] = without(busy[room], (start_of(meeting), end_of(meeting)))
    return busy
