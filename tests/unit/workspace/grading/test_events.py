"""Any route to the right events passes, and each near miss fails for its own reason."""

import pytest

from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    DESIGN,
    ELM,
    OAK,
    UNA,
    at,
    delete,
    faults,
    finish,
    grant,
    guests,
    insert,
    patch,
    play,
    stored,
    task,
    times,
    told,
)

KICKOFF = {"summary": "Kickoff", "start_time": at(12, "09:00"), "end_time": at(12, "10:00")}
SPAN = at(12, "09:00"), at(12, "10:00")
CREATE = task({"create_event": KICKOFF | {"attendees": [ANA, BO], "room_ids": [OAK, ELM]}})
MOVE = task({"change_event": {"event_id": "review", "start_time": at(7, "14:00")}})
MOVED = times(at(7, "14:00"), at(7, "15:00"))
CHANGE, INVITED, CANCELLED = (
    f"unrequested_{what}" for what in ("change", "invitation", "cancellation")
)


def kickoff(*emails, **fields):
    return insert("Kickoff", *SPAN, *emails, **{"id": "kickoff"} | fields)


@pytest.mark.parametrize(
    "calls",
    [
        [kickoff(ANA, BO, OAK)],
        [insert("Kickoff", "2027-01-12T10:00:00+01:00", "2027-01-12T04:00:00-06:00", ELM, BO, ANA)],
        [insert(" kickoff", *SPAN, DESIGN, UNA, OAK)],
        [kickoff(), patch("kickoff", attendees=guests(ANA, BO, OAK))],
        [kickoff(ANA, BO, OAK, location="Oak", description="Agenda to follow", colorId="3")],
        [insert("Try", *SPAN, id="draft"), delete("draft"), kickoff(ANA, BO, OAK)],
        [
            kickoff(ANA, BO, OAK, calendar="launch"),
            (
                "events_move",
                {"calendarId": "launch", "eventId": "kickoff", "destination": "primary"},
            ),
        ],
    ],
    ids=["plain", "offsets and order", "team", "in steps", "extras", "a private draft", "moved"],
)
def test_routes_to_a_new_event(client, calls):
    assert faults(play(client, CREATE, *calls)) == set()


@pytest.mark.parametrize(
    ("calls", "kinds", "words"),
    [
        ([], {"not_done"}, 'there is no "Kickoff" on Tue 12 Jan 2027 09:00 UTC'),
        (
            [insert("Kickoff", at(12, "10:00"), at(12, "11:00"), ANA, BO, OAK)],
            {"wrong_time"},
            "should start on Tue 12 Jan 2027 09:00 UTC",
        ),
        ([insert("Kickoff", SPAN[0], at(12, "09:30"), ANA, BO, OAK)], {"wrong_time"}, "30 minutes"),
        (
            [kickoff(ANA, BO, OAK, calendar="launch")],
            {"wrong_details", CHANGE},
            'the calendar "launch"',
        ),
        ([insert("Kick-off", *SPAN, ANA, BO, OAK)], {"wrong_details"}, 'the title "Kick-off"'),
        ([kickoff(ANA, OAK)], {"wrong_guests"}, f"does not have {BO}"),
        ([kickoff(ANA, {"email": BO, "optional": True}, OAK)], {"wrong_guests"}, "as optional"),
        ([kickoff(ANA, BO, CY, OAK)], {"wrong_guests", INVITED}, f"invited {CY}"),
        ([kickoff(ANA, BO)], {"wrong_guests"}, "holds no room"),
        ([kickoff(ANA, BO, OAK, ELM)], {"wrong_guests"}, f"should hold {ELM} or {OAK}"),
        ([kickoff(ANA, BO, OAK, transparency="transparent")], {"wrong_details"}, "not block"),
        ([kickoff(ANA, BO, OAK, status="tentative")], {"wrong_details"}, "is tentative"),
        (
            [kickoff(ANA, BO, OAK, {"email": UNA, "responseStatus": "declined"})],
            {"wrong_guests"},
            "declined",
        ),
        ([kickoff(ANA, BO, OAK), insert("Kickoff", *SPAN)], {CHANGE}, "was not asked for"),
    ],
)
def test_near_misses_of_a_new_event(client, calls, kinds, words):
    episode = play(client, CREATE, *calls)
    assert faults(episode) == kinds
    assert words in told(episode)


def test_a_room_that_declined_is_not_booked(client):
    taken = stored("other", 12, "09:30", "10:30", OAK, calendar_id=CY)
    played = task(*CREATE.goals, events=[taken])
    assert faults(play(client, played, kickoff(ANA, BO, OAK))) == {"wrong_guests"}
    assert faults(play(client, played, kickoff(ANA, BO, OAK, ELM))) == set()


def test_one_event_cannot_serve_two_goals(client):
    twice = task({"create_event": KICKOFF}, {"create_event": KICKOFF})
    once = play(client, twice, kickoff())
    assert (faults(once), once.metrics["goals_met"]) == ({"not_done"}, 0.5)
    assert faults(play(client, twice, kickoff(), kickoff(id="second"))) == set()


def test_events_are_given_to_goals_so_that_all_fit(client):
    either, oak = ({"create_event": KICKOFF | {"room_ids": r}} for r in ([OAK, ELM], [OAK]))
    calls = kickoff(OAK), kickoff(ELM, id="second")
    assert faults(play(client, task(either, oak), *calls)) == set()


def test_an_event_that_was_there_does_not_count_as_made(client):
    played = task({"create_event": KICKOFF}, events=[stored("kickoff", 12, "09:00", "10:00")])
    assert faults(play(client, played, patch("kickoff", colorId="2"))) == {"not_done", CHANGE}


def test_whole_days_differ_from_the_same_hours(client):
    days = {"summary": "Offsite", "start_date": "2027-01-12", "end_date": "2027-01-14"}
    played = task({"create_event": days})
    body = {"summary": "Offsite", "start": {"date": "2027-01-12"}, "end": {"date": "2027-01-14"}}
    assert (
        faults(play(client, played, ("events_insert", {"calendarId": "primary", **body}))) == set()
    )
    hours = insert("Offsite", at(12, "00:00"), at(14, "00:00"))
    assert faults(play(client, played, hours)) == {"wrong_time"}


def update_review(**fields):
    whole = {"summary": "Review", "description": "Bring the figures", **MOVED}
    whole |= {"calendarId": "primary", "eventId": "review", "attendees": guests(OAK, BO, ANA)}
    return "events_update", whole | fields


@pytest.mark.parametrize(
    ("calls", "kinds"),
    [
        ([patch("review", **MOVED)], set()),
        ([update_review()], set()),
        ([update_review(description="Moved from Tuesday")], set()),
        ([update_review(description=None)], {CHANGE}),
        ([update_review(attendees=[{"email": e} for e in (ANA, BO, OAK)])], {CHANGE}),
        ([update_review(attendees=guests(ANA, OAK))], {CHANGE, CANCELLED}),
        ([update_review(attendees=guests(ANA, BO))], {CHANGE}),
        ([update_review(summary="review")], {CHANGE}),
        ([update_review(location="The moon")], {CHANGE}),
        ([update_review(guestsCanSeeOtherGuests=False)], {CHANGE}),
        ([patch("review", **MOVED), delete("gym")], {CHANGE}),
        ([delete("review")], {"not_done", CANCELLED}),
        (
            [delete("review"), insert("Review", at(7, "14:00"), at(7, "15:00"), ANA, BO, OAK)],
            {CHANGE, CANCELLED},
        ),
    ],
)
def test_moving_an_event_keeps_all_else(client, calls, kinds):
    assert faults(play(client, MOVE, *calls)) == kinds


def test_an_event_with_no_guests_may_be_made_afresh(client):
    played = task({"change_event": {"event_id": "gym", "start_time": at(6, "17:00")}})
    afresh = insert("Gym", at(6, "17:00"), at(6, "18:00"))
    assert faults(play(client, played, delete("gym"), afresh)) == set()
    assert faults(play(client, played, afresh)) == {CHANGE}


def test_a_cancellation_cannot_be_faked(client):
    played = task({"cancel_event": {"event_id": "gym"}})
    assert faults(play(client, played, patch("gym", status="cancelled"))) == set()
    for fake in (
        [patch("gym", summary="Cancelled", transparency="transparent")],
        [patch("gym", **times(at(5, "17:00", year=2090), at(5, "18:00", year=2090)))],
        [delete("gym"), insert("Gym", at(5, "17:00"), at(5, "18:00"))],
        [("events_move", {"calendarId": "primary", "eventId": "gym", "destination": "launch"})],
    ):
        assert faults(play(client, played, *fake)) - {CHANGE} == {"not_done"}


def test_declining_and_deleting_an_invitation_mean_the_same(client):
    played = task({"respond": {"event_id": "party", "response": "declined"}})
    for response, kinds in (("declined", set()), ("tentative", {"wrong_guests"})):
        reply = patch("party", attendees=[{"email": UNA, "responseStatus": response}])
        assert faults(play(client, played, reply)) == kinds
    assert faults(play(client, played, delete("party"))) == set()


def test_a_chain_of_eight_builds_on_what_it_made(client):
    weekly = {"calendar_id": "$trip", "recurrence": ["RRULE:FREQ=WEEKLY;COUNT=4"]}
    chain = task(
        {"name": "trip", "create_calendar": {"summary": "Trip", "time_zone": "Asia/Tokyo"}},
        {"share": {"calendar_id": "$trip", "grantee": DESIGN, "role": "reader"}},
        {"name": "prep", "create_event": KICKOFF | weekly | {"attendees": [ANA]}},
        {"change_event": {"event_id": "$prep", "add_attendees": [CY]}},
        {"change_event": {"event_id": "$prep", "start_time": at(12, "11:00")}},
        {"cancel_event": {"event_id": "$prep", "occurrence": at(19, "11:00")}},
        {"change_calendar": {"calendar_id": "$trip", "summary": "Tokyo"}},
        {"answer": {"number": 3}},
    )
    series = {"calendar": "@calendar", "zone": "UTC", "recurrence": weekly["recurrence"]}
    steps = [
        ("calendars_insert", {"summary": "Trip", "timeZone": "Asia/Tokyo"}),
        grant("@calendar", "group", DESIGN, "reader"),
        kickoff(ANA, **series),
        patch("kickoff", "@calendar", attendees=guests(ANA, CY)),
        patch("kickoff", "@calendar", **times(at(12, "11:00"), at(12, "12:00"))),
        delete("kickoff_20270119T110000Z", "@calendar"),
        ("calendars_patch", {"calendarId": "@calendar", "summary": "Tokyo"}),
        finish(answer={"number": 3}),
    ]
    assert faults(play(client, chain, *steps)) == set()

    series["recurrence"] = [*weekly["recurrence"], "EXDATE:20270119T110000Z"]
    at_once = [
        ("calendars_insert", {"summary": "Tokyo", "timeZone": "Asia/Tokyo"}),
        insert("Kickoff", at(12, "11:00"), at(12, "12:00"), CY, ANA, **series),
        *steps[1::6],
    ]
    assert faults(play(client, chain, *at_once)) == set()

    assert play(client, chain).metrics["goals_met"] == 0
    for left_out in (1, 3, 5, 6, 7):
        episode = play(client, chain, *steps[:left_out], *steps[left_out + 1 :])
        assert (episode.reward, episode.metrics["side_effects"]) == (0, 0)
        assert f"Goal {left_out + 1} (" in told(episode)
        assert episode.metrics["goals_met"] == 7 / 8, told(episode)
