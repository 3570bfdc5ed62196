"""Presents the answer of `slotproof find`, as text and as an iCalendar invitation."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from icalendar import Calendar, Event, vCalAddress

from slotproof import __version__
from slotproof._families.agenda.answers import AgendaSolution, Alternative, Placement
from slotproof._families.agenda.task import AgendaTask
from slotproof._text import counted, printable
from slotproof._zones import zone_named
from slotproof_cli.find.task import Participant, SearchTier
from slotproof_cli.output.terminal import say, table

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_SATURDAY = 6


def heading(task: AgendaTask, zone: str, search: SearchTier) -> list[str]:
    start, end = local_time(task.start_time, zone), local_time(task.end_time, zone)
    lines = [f"Searched from {start} up to {end} ({zone}), every {task.step_minutes} minutes."]
    if search.assumption:
        lines.append(f"{search.assumption}; --hours and --days change that.")
    return lines


def is_attended(placement: Placement, attendees: Sequence[Participant]) -> bool:
    """Where everyone is optional, a meeting that nobody comes to is valid, but is no answer."""
    return len(placement.absent_person_ids) < len(attendees)


def show(task: AgendaTask, range_zone: str, search: SearchTier, solution: AgendaSolution) -> None:
    attendees = search.attendees
    for line in heading(task, range_zone, search):
        say(line)
    say()
    table([("person", "zone", "hours", "days", "busy"), *map(_person_row, attendees)], "<<<<<")
    say()
    length = counted(task.meetings[0].duration_minutes, "minute")
    if solution.status == "INFEASIBLE":
        say(f"No time works for {length}, because:")
        for member in solution.conflict:
            say(f"    {member.message}")
    elif not solution.schedule:
        say("The search ran out of time; search fewer days, or use a longer --step-minutes.")
    elif not is_attended(solution.schedule[0], attendees):
        say(
            f"No time works for {length}: everyone is optional, and nobody can attend at any start."
        )
    else:
        proof = "proved" if solution.status == "OPTIMAL" else "not proved"
        say(f"Best start for {length} ({proof}):")
        best = solution.schedule[0]
        table([("   ", each.name, _start_for(each, best)) for each in attendees], "<<<")
        if any(_is_weekend_by_default(attendee, best) for attendee in attendees):
            say("That is on a weekend; --days mon-fri leaves weekends out.")
        ranked = [each for each in solution.alternatives if is_attended(each.placement, attendees)]
        if len(ranked) > 1:
            say()
            _show_ranking(ranked, attendees)


def _person_row(attendee: Participant) -> tuple[str, ...]:
    return (
        attendee.name + (" (optional)" if attendee.optional else ""),
        attendee.zone or "unknown, shown in UTC",
        ",".join(map(str, attendee.hours)) or "any",
        ",".join(_DAYS[day - 1] for day in attendee.weekdays) or "any",
        counted(len(attendee.busy), "range"),
    )


def _start_for(attendee: Participant, placement: Placement, absence: str = "absent") -> str:
    start = local_time(placement.start_time, attendee.zone)
    return f"{start} ({absence})" if attendee.name in placement.absent_person_ids else start


def _is_weekend_by_default(attendee: Participant, placement: Placement) -> bool:
    local = placement.start_time.astimezone(zone_named(attendee.zone or "UTC"))
    return bool(attendee.hours) and not attendee.weekdays and local.isoweekday() >= _SATURDAY


def _show_ranking(alternatives: Sequence[Alternative], attendees: Sequence[Participant]) -> None:
    """People who share a zone share a column, so that a large team still fits on a screen."""
    names_by_zone: dict[str | None, list[str]] = {}
    for attendee in attendees:
        names_by_zone.setdefault(attendee.zone, []).append(attendee.name)
    headings = [
        ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} others"
        for names in names_by_zone.values()
    ]
    anyone_absent = any(each.placement.absent_person_ids for each in alternatives)
    rows = [("rank", "score", *headings, "absent" if anyone_absent else "")]
    for rank, each in enumerate(alternatives, 1):
        starts = (local_time(each.placement.start_time, zone) for zone in names_by_zone)
        absent = ", ".join(each.placement.absent_person_ids)
        rows.append((str(rank), f"{each.score:.6f}", *starts, absent))
    table(rows, ">" + "<" * (len(rows[0]) - 1))


def invitation(
    placement: Placement, attendees: Sequence[Participant], *, minutes: int, title: str
) -> str:
    """The first person organizes it. Without their address it is a plain event to import."""
    start = placement.start_time.astimezone(UTC)
    event = Event()
    event.add("UID", str(uuid.uuid4()))
    event.add("DTSTAMP", datetime.now(UTC))
    event.add("SEQUENCE", 0)
    event.add("DTSTART", start)
    event.add("DTEND", start + timedelta(minutes=minutes))
    event.add("SUMMARY", printable(title))
    starts = (f"{each.name}: {_start_for(each, placement, 'cannot come')}" for each in attendees)
    event.add("DESCRIPTION", "\n".join(starts))
    calendar = Calendar()
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", f"-//Slotproof//Slotproof {__version__}//EN")
    if attendees[0].email:
        calendar.add("METHOD", "REQUEST")
        event.add("ORGANIZER", _address(attendees[0]))
    for attendee in attendees:
        if attendee.email:
            role = "OPT-PARTICIPANT" if attendee.optional else "REQ-PARTICIPANT"
            event.add("ATTENDEE", _address(attendee, ROLE=role, RSVP="TRUE"))
    calendar.add_component(event)
    return str(calendar.to_ical(), "utf-8")


def _address(attendee: Participant, **parameters: str) -> vCalAddress:
    return vCalAddress(f"mailto:{attendee.email}", params={"CN": attendee.name, **parameters})


def local_time(instant: datetime, zone: str | None) -> str:
    """Formats an instant like "Thu 2026-06-11 05:00 +05:30"."""
    local = instant.astimezone(zone_named(zone or "UTC"))
    text = local.isoformat(" ", "seconds" if local.second else "minutes")
    return f"{local:%a} {text[:-6]} {text[-6:]}"
