"""A series is judged by its occurrences, to its very end."""

import pytest

from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    at,
    delete,
    faults,
    guests,
    insert,
    patch,
    play,
    task,
    times,
    told,
)

CHANGE, INVITED, CANCELLED = (
    f"unrequested_{what}" for what in ("change", "invitation", "cancellation")
)
WEEKLY = "RRULE:FREQ=WEEKLY"
SECOND_SYNC, THIRD_CHAT = "sync_20270111T090000Z", at(20, "09:00")
BO_AWAY = {"email": BO, "responseStatus": "declined", "optional": True}


def repeat(event_id, *lines):
    return patch(event_id, recurrence=list(lines))


@pytest.mark.parametrize(
    ("call", "kinds"),
    [
        (delete(SECOND_SYNC), set()),
        (patch(SECOND_SYNC, status="cancelled"), set()),
        (repeat("sync", f"{WEEKLY};COUNT=3", "EXDATE:20270111T090000Z"), set()),
        (repeat("sync", f"{WEEKLY};INTERVAL=2;COUNT=2"), set()),
        (delete("sync"), {CHANGE, CANCELLED}),
        (delete("sync_20270118T090000Z"), {"not_done", CHANGE, CANCELLED}),
    ],
)
def test_cancelling_one_occurrence(client, call, kinds):
    played = task({"cancel_event": {"event_id": "sync", "occurrence": at(11, "09:00")}})
    assert faults(play(client, played, call)) == kinds


@pytest.mark.parametrize(
    ("call", "kinds"),
    [
        (repeat("chat", f"{WEEKLY};COUNT=2"), set()),
        (repeat("chat", f"{WEEKLY};UNTIL=20270120T085959Z"), set()),
        (repeat("chat", f"{WEEKLY};UNTIL=20270113T090000Z"), set()),
        (repeat("chat", f"{WEEKLY};UNTIL=20270120T090000Z"), {"not_done"}),
        (repeat("chat", f"{WEEKLY};COUNT=1"), {CHANGE, CANCELLED}),
        (delete("chat_20270120T090000Z"), {"not_done"}),
        (repeat("chat", f"{WEEKLY};COUNT=2", "RDATE:20900104T090000Z"), {CHANGE, INVITED}),
    ],
)
def test_cancelling_this_and_all_following(client, call, kinds):
    goal = {"event_id": "chat", "occurrence": THIRD_CHAT, "following": True}
    assert faults(play(client, task({"cancel_event": goal}), call)) == kinds


@pytest.mark.parametrize(
    ("end", "tail", "kinds"),
    [
        ("COUNT=2", [WEEKLY], set()),
        ("UNTIL=20270119T000000Z", ["RRULE:FREQ=DAILY;INTERVAL=7"], set()),
        ("COUNT=2", [f"{WEEKLY};COUNT=500"], {"not_done", CHANGE}),
        ("COUNT=2", [WEEKLY, "EXDATE:20380106T140000Z"], {"not_done", CHANGE}),
        ("COUNT=2", [WEEKLY, "RDATE:20410103T140000Z"], {"wrong_time"}),
        ("COUNT=3", [WEEKLY], {CHANGE}),
    ],
)
@pytest.mark.parametrize("tail_first", [False, True])
def test_splitting_an_endless_series(client, end, tail, kinds, tail_first):
    goal = {"event_id": "chat", "occurrence": THIRD_CHAT, "following": True}
    played = task({"change_event": goal | {"start_time": at(20, "14:00")}})
    calls = [
        repeat("chat", f"{WEEKLY};{end}"),
        insert("Chat", at(20, "14:00"), at(20, "14:30"), CY, zone="UTC", recurrence=tail),
    ]
    assert faults(play(client, played, *calls[:: -1 if tail_first else 1])) == kinds


def test_moving_one_occurrence_and_not_the_series(client):
    goal = {"event_id": "sync", "occurrence": at(11, "09:00"), "start_time": at(11, "15:00")}
    played = task({"change_event": goal})
    one = patch(SECOND_SYNC, **times(at(11, "15:00"), at(11, "15:30")))
    assert faults(play(client, played, one)) == set()
    whole = patch("sync", **times(at(4, "15:00"), at(4, "15:30")))
    assert faults(play(client, played, whole)) == {CHANGE, INVITED}


def test_a_series_keeps_its_wall_clock_across_a_clock_change(client):
    first = "2027-10-26T09:00:00+02:00", "2027-10-26T10:00:00+02:00"
    lines = [f"{WEEKLY};COUNT=3"]
    goal = {"summary": "Stand-up", "start_time": first[0], "end_time": first[1]}
    played = task({"create_event": goal | {"time_zone": "Europe/Madrid", "recurrence": lines}})

    def made(zone, *recurrence):
        call = insert("Stand-up", *first, zone=zone, recurrence=list(recurrence))
        return faults(play(client, played, call))

    assert made("Europe/Madrid", *lines) == set()
    assert made("Europe/Paris", f"{WEEKLY};BYDAY=TU;UNTIL=20271109T080000Z") == set()
    assert made("UTC", "RDATE:20271102T080000Z,20271109T080000Z") == set()
    assert made("UTC", *lines) == {"wrong_time"}
    assert made("Europe/Madrid", WEEKLY) == {"wrong_time"}


def test_a_date_that_a_new_series_skips_may_be_cancelled_afterwards(client):
    lines = [f"{WEEKLY};COUNT=3", "EXDATE:20270119T110000Z"]
    goal = {"summary": "Class", "start_time": at(12, "11:00"), "end_time": at(12, "12:00")}
    played = task({"create_event": goal | {"attendees": [ANA], "recurrence": lines}})
    span = at(12, "11:00"), at(12, "12:00")
    whole = insert("Class", *span, ANA, id="class", zone="UTC", recurrence=lines[:1])
    assert faults(play(client, played, whole, delete("class_20270119T110000Z"))) == set()
    assert faults(play(client, played, whole)) == {"not_done"}


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        ({"attendees": guests(CY, BO_AWAY, ANA)}, set()),
        ({"attendees": guests(CY)}, {CHANGE, CANCELLED}),
        ({"attendees": guests(CY, BO_AWAY, {"email": ANA})}, {CHANGE}),
        ({"attendees": guests(CY, BO_AWAY | {"optional": False}, ANA)}, {CHANGE}),
        ({"attendees": guests(CY, BO_AWAY, ANA), "recurrence": []}, {"not_done", CANCELLED}),
    ],
)
def test_renaming_and_adding_a_guest_destroys_nothing(client, fields, kinds):
    played = task({"change_event": {"event_id": "sync", "summary": "Plan", "add_attendees": [CY]}})
    assert faults(play(client, played, patch("sync", summary="Plan", **fields))) == kinds


@pytest.mark.parametrize(
    "call",
    [
        delete("chat_20391228T090000Z"),
        patch("chat_20391228T090000Z", summary="Surprise"),
        repeat("chat", f"{WEEKLY};UNTIL=20400101T000000Z"),
        repeat("chat", WEEKLY, "EXRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29"),
        patch("chat", **times(at(6, "09:00"), at(6, "09:30"), "Europe/London")),
    ],
)
def test_a_side_effect_far_in_the_future_is_seen(client, call):
    played = task({"cancel_event": {"event_id": "gym"}})
    episode = play(client, played, delete("gym"), call)
    assert CHANGE in faults(episode)
    assert episode.metrics["goals_met"] == 1


def test_a_flood_of_endless_series_is_refused_without_reading_it_all(client):
    played = task({"cancel_event": {"event_id": "gym"}})
    daily = insert(
        "Spam", at(9, "20:00"), at(9, "21:00"), zone="UTC", recurrence=["RRULE:FREQ=DAILY"]
    )
    episode = play(client, played, delete("gym"), *[daily] * 25)
    assert faults(episode) == {CHANGE}
    assert "20 more events were not asked for" in told(episode)


def test_only_the_new_half_of_a_split_series_may_lose_its_replies(client):
    goal = {"event_id": "chat", "occurrence": at(6, "09:00"), "following": True}
    played = task({"change_event": goal | {"add_attendees": [ANA]}})
    assert faults(play(client, played, patch("chat", attendees=guests(CY, ANA)))) == set()
    wiping = patch("chat", attendees=guests({"email": CY}, ANA))
    assert faults(play(client, played, wiping)) == {CHANGE}
