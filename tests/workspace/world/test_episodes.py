"""Each episode has its own world, which the store alone holds."""

import pytest

from slotproof import ToolCall
from slotproof_env.workspace.calendars import MAX_NEW_CALENDARS
from slotproof_env.workspace.session import MAX_SERIES
from tests.support.office import ME, MORNING, at, event


def insertion(**fields):
    return ToolCall(tool="events_insert", arguments={"calendarId": ME, **MORNING, **fields})


def test_an_episode_can_write_and_read_only_so_much_and_can_still_finish(desk):
    replies = desk.agent.turn([insertion(description="x" * 8_000)] * 500)
    assert 450 < sum(reply["ok"] for reply in replies) < 500
    assert replies[-1]["error_type"] == "budget_exhausted"
    listing = ToolCall(tool="events_list", arguments={"calendarId": ME, "maxResults": 2_500})
    pages = desk.agent.turn([listing] * 150)
    assert (len(pages[0]["items"]), "nextPageToken" in pages[0]) == (24, True)
    assert pages[-1]["error_type"] == "budget_exhausted"
    desk.do("finish")


def test_an_episode_can_add_only_so_many_series_and_calendars(desk):
    times = at("2027-01-04T10:00", "2027-01-04T11:00", "UTC")
    series = insertion(recurrence=["RRULE:FREQ=DAILY;COUNT=50"], **times)
    replies = desk.agent.turn([series] * (MAX_SERIES + 1) + [insertion()])
    assert [reply["ok"] for reply in replies] == [True] * MAX_SERIES + [False, True]
    calendar = ToolCall(tool="calendars_insert", arguments={"summary": "More"})
    replies = desk.agent.turn([calendar] * (MAX_NEW_CALENDARS + 1))
    assert [reply["ok"] for reply in replies] == [True] * MAX_NEW_CALENDARS + [False]


@pytest.mark.parametrize(
    ("lines", "served"),
    [
        (["RRULE:FREQ=WEEKLY"], 28),
        (["RRULE:FREQ=MONTHLY"], 28),
        (["RRULE:FREQ=MONTHLY;BYDAY=2TU"], 28),
        (["RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30;UNTIL=21900101"], 5),
        # Refused, but only after the search.
        (["RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"], 5),
        (["RRULE:FREQ=DAILY;COUNT=2", "EXRULE:FREQ=MONTHLY;BYMONTH=2;BYMONTHDAY=30"], 10),
        (["RDATE:" + ",".join(["20270301T100000Z"] * 470)] * 5, 6),
    ],
)
def test_every_rule_written_is_charged_to_the_episode(open_desk, lines, served):
    series = event("sync", time_zone="UTC", recurrence=["RRULE:FREQ=DAILY;COUNT=2"])
    desk = open_desk(series)
    rewrites = [
        {"calendarId": ME, "eventId": "sync", "recurrence": lines}
        | at(f"2027-01-04T10:{minute:02}", "2027-01-04T11:00", "UTC")
        for minute in range(served + 1)
    ]
    replies = desk.agent.turn([ToolCall(tool="events_patch", arguments=a) for a in rewrites])
    over = [reply.get("error_type") == "budget_exhausted" for reply in replies]
    assert over == [False] * served + [True]
    desk.patch("sync", summary="Still open to other changes")
