"""A series' new rule is judged by the occurrences that result, whatever writes give them."""

import pytest

import slotproof
from tests.support.workspace_grading import (
    ANA,
    CY,
    at,
    delete,
    insert,
    judged,
    patch,
    stored,
    task,
    times,
)

CHANGE, INVITED, CANCELLED = (
    f"unrequested_{what}" for what in ("change", "invitation", "cancellation")
)
WEEKLY = "RRULE:FREQ=WEEKLY"
# It meets on the Tuesdays 5, 12, 19 and 26 January.
CLASS = stored("class", 5, "12:00", "13:00", ANA, time_zone="UTC", recurrence=[f"{WEEKLY};COUNT=4"])


def repeat(event_id, *lines, **fields):
    return patch(event_id, recurrence=list(lines), **fields)


def more(day, *lines, start="12:00", end="13:00"):
    span = at(day, start), at(day, end)
    return insert("Class", *span, {"email": ANA}, zone="UTC", recurrence=list(lines))


def ruled(*lines, event_id="class", since=None, events=(), **fields):
    goal = {"event_id": event_id, "recurrence": list(lines), **fields}
    goal |= {"occurrence": since, "following": True} if since else {}
    return task({"change_event": goal}, events=[CLASS, *events])


def sound(client, played):
    assert client.solve(played).status == "OPTIMAL"
    return played


def test_meeting_less_often(client):
    played = sound(client, ruled(f"{WEEKLY};INTERVAL=2;COUNT=2"))
    assert judged(played, repeat("class", f"{WEEKLY};INTERVAL=2;UNTIL=20270120T000000Z")) == set()
    assert judged(played, *(delete(f"class_202701{d}T120000Z") for d in (12, 26))) == set()
    assert judged(played, repeat("class", f"{WEEKLY};INTERVAL=2;COUNT=4")) == {CHANGE, INVITED}
    assert CANCELLED in judged(played, delete("class"), more(5, f"{WEEKLY};INTERVAL=2;COUNT=2"))


def test_meeting_on_a_second_day(client):
    rule = f"{WEEKLY};BYDAY=TU,TH;COUNT=8"
    played = sound(client, ruled(rule))
    assert judged(played, repeat("class", rule)) == set()
    assert judged(played, more(7, f"{WEEKLY};COUNT=4")) == set()
    assert judged(played, repeat("class", rule.replace("8", "7"))) == {"not_done"}
    assert "wrong_time" in judged(played, repeat("class", rule.replace("TH", "FR")))
    assert judged(played, repeat("class", rule, location="Annex")) == {CHANGE}


def test_from_an_occurrence_on_the_earlier_ones_stay(client):
    daily = "RRULE:FREQ=DAILY;COUNT=3"
    played = sound(client, ruled(daily, since=at(19, "12:00")))
    cut = repeat("class", f"{WEEKLY};COUNT=2")
    assert judged(played, cut, more(19, daily)) == judged(played, more(19, daily), cut) == set()
    dates = "RDATE:20270120T120000Z,20270121T120000Z"
    assert judged(played, repeat("class", f"{WEEKLY};COUNT=3", dates)) == set()
    assert INVITED in judged(played, repeat("class", daily))
    assert "not_done" in judged(played, more(19, daily))


def test_a_new_time_and_rule_in_either_order(client):
    rule, later = f"{WEEKLY};INTERVAL=2;COUNT=4", times(at(5, "15:00"), at(5, "16:00"), "UTC")
    played = sound(client, ruled(rule, start_time=at(5, "15:00")))
    assert judged(played, repeat("class", rule, **later)) == set()
    assert judged(played, repeat("class", rule), patch("class", **later)) == set()
    assert judged(played, patch("class", **later), repeat("class", rule)) == set()
    assert "wrong_time" in judged(played, repeat("class", rule))


def test_a_changed_or_skipped_occurrence_stays_so(client):
    skip, rule = "EXDATE:20270112T120000Z", f"{WEEKLY};COUNT=6"
    series = CLASS | {"recurrence": [*CLASS["recurrence"], skip]}
    moved = stored("class_20270119T120000Z", 20, "08:00", "09:00", ANA, summary="Exam")
    goal = {"change_event": {"event_id": "class", "recurrence": [rule]}}
    played = sound(client, task(goal, events=[series, moved]))
    assert judged(played, repeat("class", rule, skip)) == set()
    assert judged(played, repeat("class", rule)) == {CHANGE, INVITED}


def test_an_endless_series_gets_another_endless_rule(client):
    rule = f"{WEEKLY};BYDAY=WE,FR"
    played = sound(client, ruled(rule, event_id="chat"))
    fridays = insert("Chat", at(8, "09:00"), at(8, "09:30"), CY, zone="UTC", recurrence=[WEEKLY])
    assert judged(played, repeat("chat", rule)) == judged(played, fridays) == set()
    assert judged(played, repeat("chat", f"{rule};COUNT=700")) == {"not_done", CHANGE}


def test_the_added_days_may_be_a_series_of_their_own_wherever_the_limit_falls():
    # The 730th occurrence is a Wednesday, which the old series gives.
    played = ruled(f"{WEEKLY};BYDAY=WE,TH,FR", event_id="chat")
    rule = [f"{WEEKLY};BYDAY=TH,FR"]
    others = insert("Chat", at(7, "09:00"), at(7, "09:30"), CY, zone="UTC", recurrence=rule)
    assert judged(played, others) == set()


def test_a_series_goes_on_for_ever_whether_or_not_it_is_split(client):
    played = sound(client, ruled(WEEKLY, since=at(19, "12:00")))
    assert judged(played, repeat("class", WEEKLY)) == set()
    assert judged(played, repeat("class", f"{WEEKLY};COUNT=2"), more(19, WEEKLY)) == set()
    assert judged(played, repeat("class", f"{WEEKLY};COUNT=52")) == {"not_done"}


def test_an_event_starts_or_stops_repeating(client):
    played = sound(client, ruled(f"{WEEKLY};COUNT=2", event_id="gym"))
    span = times(at(5, "17:00"), at(5, "18:00"), "UTC")
    assert judged(played, repeat("gym", f"{WEEKLY};COUNT=2", **span)) == set()
    assert judged(played, insert("Gym", at(12, "17:00"), at(12, "18:00"))) == set()
    played = sound(client, ruled())
    assert judged(played, repeat("class")) == set()
    assert judged(played, repeat("class", f"{WEEKLY};COUNT=2")) == {"not_done"}


def test_whole_days_and_a_later_goal_for_an_added_occurrence(client):
    rota = {"event_id": "rota", "calendar_id": "launch", "summary": "Rota"}
    rota |= {
        "start_date": "2027-01-04",
        "end_date": "2027-01-05",
        "recurrence": CLASS["recurrence"],
    }
    rule = "RRULE:FREQ=DAILY;COUNT=4"
    goals = (
        {"change_event": {"event_id": "rota", "recurrence": [rule]}},
        {"change_event": {"event_id": "rota", "occurrence": at(6, "00:00"), "summary": "Bo"}},
    )
    played, daily = (
        sound(client, task(*goals, events=[rota])),
        repeat("rota", rule, calendar="launch"),
    )
    assert judged(played, daily, patch("rota_20270106", "launch", summary="Bo")) == set()
    assert judged(played, daily) == {"wrong_details"}


def test_a_plans_meeting_takes_no_rule(client):
    best = {"summary": "Plan", "duration_minutes": 60}
    best |= {"start_time": at(12, "09:00"), "end_time": at(12, "17:00")}
    rule = {"change_event": {"event_id": "$a", "recurrence": [f"{WEEKLY};COUNT=2"]}}
    with pytest.raises(slotproof.SlotproofError, match="what a plan arranges"):
        client.solve(task({"name": "a", "book_best": best}, rule))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"recurrence": ["FREQ=DAILY"]}, r"change_event.recurrence\[0\]"),
        ({"recurrence": CLASS["recurrence"]}, "holds if the agent does nothing"),
        ({"recurrence": [WEEKLY], "occurrence": at(5, "12:00")}, 'add "following": true'),
        ({"recurrence": [WEEKLY], "start_time": at(5, "15:00")}, "start after that one"),
        ({"recurrence": [WEEKLY, "RRULE:FREQ=MONTHLY"]}, "one RRULE with no end"),
        ({"recurrence": ["EXDATE:20270105T120000Z"]}, "leaves no occurrence"),
    ],
)
def test_an_unclear_rule_is_refused(client, fields, words):
    gone = stored("class_20270112T120000Z", 12, "12:00", "13:00", ANA, status="cancelled")
    with pytest.raises((ValueError, slotproof.SlotproofError), match=words):
        client.solve(task({"change_event": {"event_id": "class", **fields}}, events=[CLASS, gone]))
