"""Calendars that real products wrote, against the two libraries used alone."""

from datetime import UTC, datetime, time

import icalendar
import pytest
import recurring_ical_events

from slotproof._zones import zone_named
from slotproof_cli.find.reader import CalendarFile
from slotproof_cli.find.values import Span
from tests.support.calendar_files import span
from tests.support.reference_data import shared_lines, shared_path

# The library loses these last occurrences. Exchange writes UNTIL as the last day's local midnight
# in UTC, and the third file gives only a date for a series at noon.
LAST_DAYS = {
    "exchange_whole_day_moved_recurrence.ics": [span("2026-08-17T22:00", "2026-08-18T22:00")],
    "exchange_issue_28_rrule_with_UTC_endinginZ.ics": [
        span("2020-09-16T23:00", "2020-09-17T23:00"),
        span("2020-09-23T23:00", "2020-09-24T23:00"),
    ],
    "reservas_issue_75_range_parameter.ics": [span("2025-09-21T14:22", "2025-09-21T16:13")],
}


def second_opinion(calendar, searched, zone):
    def instant(value):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return int(moment.replace(tzinfo=moment.tzinfo or zone_named(zone)).timestamp())

    ends = (datetime.fromtimestamp(end, UTC) for end in searched.widened(86_400))
    busy = set()
    for found in recurring_ical_events.of(calendar).between(*ends):
        start, end = instant(found["DTSTART"].dt), instant(found["DTEND"].dt)
        is_free = found.get("TRANSP") == "TRANSPARENT" or found.get("STATUS") == "CANCELLED"
        if not is_free and searched.overlaps(Span(start, end)):
            busy.add(Span(max(start, searched.start), min(end, searched.end)))
    return sorted(busy)


def test_the_cases_of_exported_calendars(read):
    cases = shared_lines("data/cases/calendars.jsonl")
    assert len(cases) >= 10
    for case in cases:
        reading = read(case["ics"], case["from"], case["to"], default_zone=case["zone"])
        assert reading.busy == [span(*each) for each in case["busy"]], case["name"]


@pytest.mark.long
def test_every_real_file_loads_and_agrees(tmp_path):
    originals = sorted(shared_path("data/ics").glob("*/*.ics"))
    assert len(originals) == 25
    for original in originals:
        # Some hold only free events, so each is also read with all of its events busy.
        all_busy = tmp_path / original.name
        opaque = original.read_bytes().replace(b"TRANSPARENT", b"OPAQUE")
        all_busy.write_bytes(opaque.replace(b"BUSYSTATUS:FREE", b"BUSYSTATUS:BUSY"))
        ranges = 0
        for path in (original, all_busy):
            calendar = icalendar.Calendar.from_ical(path.read_bytes())
            first_year = min(each["DTSTART"].dt.year for each in calendar.walk("VEVENT"))
            for year in (first_year, first_year + 1):
                searched = span(f"{year}-01-01", f"{year + 1}-01-01")
                reading = CalendarFile(str(path), default_zone="Asia/Tokyo").read(searched)
                expected = second_opinion(calendar, searched, reading.zone)
                if path == all_busy or b"TRANSPARENT" not in path.read_bytes():
                    expected += filter(searched.overlaps, LAST_DAYS.get(path.name, []))
                assert reading.busy == expected, path.name
                ranges += len(reading.busy)
        assert ranges, original.name
