"""Each episode has its own world, which the store alone holds."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from slotproof import AsyncClient, Client, SlotproofError, ToolCall
from slotproof_env.workspace.calendars import MAX_NEW_CALENDARS
from slotproof_env.workspace.session import MAX_SERIES
from tests.support.office import BO, ME, MORNING, OAK, Desk, at, event, office, responses


def insertion(**fields):
    return ToolCall(tool="events_insert", arguments={"calendarId": ME, **MORNING, **fields})


def test_200_parallel_episodes_never_see_each_others_writes(shared_servers):
    task = office([event("shared", summary="Shared")])

    async def act(client, name):
        agent = await client.join((await client.create_episode(task)).token)
        booked = await agent.call(
            "events_insert", calendarId=ME, summary=name, attendees=[{"email": OAK}], **MORNING
        )
        await agent.call("events_patch", calendarId=ME, eventId="shared", summary=name)
        await agent.call("calendars_patch", calendarId=ME, summary=name)
        listed = await agent.call("events_list", calendarId=ME)
        titles = [listed["summary"], *(each["summary"] for each in listed["items"])]
        return titles, responses(booked), listed["remaining_turns"]

    async def all_at_once():
        async with AsyncClient(**shared_servers.connection) as client:
            return await asyncio.gather(*(act(client, f"n{n}") for n in range(200)))

    expected = [([f"n{n}"] * 3, {OAK: "accepted"}, 9_996) for n in range(200)]
    assert asyncio.run(all_at_once()) == expected


def test_the_store_alone_holds_the_world(servers):
    """Two processes take turns on one episode, one write fails, and then both are killed."""
    script = {"replies": [{"email": BO}], "meant_ids": [BO], "question_budget": 1}
    task = office(script=script, token={"expires_after_calls": 22})
    with (
        Client(**servers.start_both().connection) as client,
        Client(**servers.connection | {"env": servers.start_env_replica().address}) as other,
    ):
        desk = Desk(client, servers.store, task)
        agents = [desk.agent, other.join(desk.opened.token)]
        desk.do("ask_user", candidateIds=[BO, ME])

        def book(number):
            guests = [{"email": OAK}, {"email": BO}]
            return agents[number % 2].turn([insertion(attendees=guests)], request_id=f"r{number}")

        with ThreadPoolExecutor(4) as threads:
            booked = [reply for (reply,) in threads.map(book, range(20))]
        assert [responses(reply)[OAK] for reply in booked].count("accepted") == 1
        assert book(0) == booked[:1]

        with closing(sqlite3.connect(servers.store)) as database:
            database.execute(
                "CREATE TRIGGER full BEFORE INSERT ON turns BEGIN SELECT RAISE(FAIL, 'full'); END"
            )
            for agent in agents:
                with pytest.raises(SlotproofError, match="store failed"):
                    agent.turn([insertion(summary="Lost")])
            database.execute("DROP TRIGGER full")
        before = desk.events()
        assert sorted(each["id"] for each in before) == sorted(each["id"] for each in booked)
        assert {responses(each)[BO] for each in before} == {"declined"}

        servers.env.stop()
        servers.start_env()
        assert desk.events() == before
        assert desk.refused("calendars_list")["http_status"] == 401
        assert desk.refused("ask_user", candidateIds=[BO, ME])["error_type"] == "budget_exhausted"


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
