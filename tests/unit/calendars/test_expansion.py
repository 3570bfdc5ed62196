"""Rules, against dateutil, against libical's table, and by hand where those two differ."""

import re
from datetime import datetime, timedelta

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof._recurrence.budget import Budget
from slotproof._recurrence.expansion import repetitions
from slotproof._recurrence.rules import parse_rule
from slotproof._recurrence.values import Property, parse_moment
from tests.support.reference_data import shared_path

wall = datetime.fromisoformat
WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]


def expand(text, start, first, last):
    source = Property("RRULE", {}, text, 1)
    moment = parse_moment(start, source)
    rule = parse_rule(source, moment)
    last = rule.until.wall if rule.until else last
    return list(repetitions(rule, moment.wall, first, last, Budget()))


def some(name, values):
    lists = st.lists(st.sampled_from(values), min_size=1, max_size=3)
    return st.just("") | lists.map(lambda chosen: f";{name}=" + ",".join(map(str, chosen)))


@st.composite
def rules(draw):
    """Rules that match often, since dateutil would search for millennia otherwise."""
    days = some("BYDAY", WEEKDAYS)
    numbered = some("BYDAY", [f"{n}{day}" for n in (1, 2, -1, -3) for day in WEEKDAYS])
    month_days = some("BYMONTHDAY", [1, 15, 28, -1, -10])
    months = some("BYMONTH", range(1, 13))
    shapes = {
        "HOURLY": [days, some("BYMINUTE", [0, 20])],
        "DAILY": [days | month_days | months, some("BYHOUR", [0, 9, 23])],
        "WEEKLY": [days, months],
        "MONTHLY": [days | numbered | month_days, some("BYSETPOS", [1, -1])],
        "YEARLY": [days | numbered | month_days, months],
    }
    frequency = draw(st.sampled_from(list(shapes)))
    rest = "".join(draw(part) for part in shapes[frequency])
    count = draw(st.sampled_from(["", ";COUNT=3", ";COUNT=40"]))
    interval, week_start = draw(st.integers(1, 5)), draw(st.sampled_from(WEEKDAYS))
    return f"FREQ={frequency};INTERVAL={interval};WKST={week_start}{rest}{count}"


@settings(max_examples=200)
@given(rules(), st.datetimes(wall("2023-01-01"), wall("2025-01-01")), st.integers(-30, 800))
@pytest.mark.long
def test_any_window_of_a_rule_agrees_with_dateutil(rule, start, days_later):
    start = start.replace(microsecond=0)
    first = start + timedelta(days=days_later)
    last = first + timedelta(days=10 if "HOURLY" in rule else 400)
    expected = rrulestr(rule, dtstart=start).between(first, last, inc=True)
    assert expand(rule, f"{start:%Y%m%dT%H%M%S}", first, last) == expected


def test_libicals_table():
    checked, differing = 0, []
    for case in shared_path("data/rrule/icalrecur_test.txt").read_text().split("\n\n"):
        fields = dict(re.findall(r"^([A-Z-]+):(.*)$", case, re.MULTILINE))
        if "RRULE" not in fields or "UNIMPLEMENTED" in fields["INSTANCES"]:
            continue
        first = wall(fields.get("START-AT", fields["DTSTART"]).rstrip("Z"))
        instances = [wall(text.rstrip("Z")) for text in fields["INSTANCES"].split(",") if text]
        found = expand(fields["RRULE"], fields["DTSTART"], first, wall("2500-01-01"))
        checked += 1
        if found != [instance for instance in instances if instance >= first]:
            differing.append(fields["RRULE"])
    assert checked == 132
    # Without BYMONTH, libical keeps to the first month. We follow dateutil and take every month.
    assert differing == [
        "FREQ=YEARLY;BYMONTHDAY=29;COUNT=3",
        "FREQ=YEARLY;BYMONTHDAY=-29,-1;COUNT=4",
    ]


@pytest.mark.parametrize(
    ("rule", "start", "days"),
    [
        # Every Monday and the first Tuesday.
        ("FREQ=MONTHLY;BYDAY=MO,1TU", "20270201", [1, 2, 8, 15, 22]),
        # The second of the week's three days, although the series starts in mid-week.
        ("FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=2", "20270203", [3, 10, 17, 24]),
    ],
)
def test_rules_that_dateutil_misreads(rule, start, days):
    found = expand(rule, start, wall("2027-02-01"), wall("2027-02-28"))
    assert [each.day for each in found] == days
