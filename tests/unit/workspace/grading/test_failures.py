"""Faults that an agent must diagnose: a time-out, someone else's edit, and an empty page."""

import pytest

from slotproof import SlotproofError
from slotproof_oracle.families.workspace.proofs import solve
from tests.support.workspace_grading import (
    ANA,
    BO,
    CY,
    DAN,
    OAK,
    InProcessEpisode,
    at,
    delete,
    finish,
    guests,
    insert,
    judged,
    patch,
    refused,
    task,
    times,
)

TWO = at(6, "14:00"), at(6, "15:00")
DEMO = {"summary": "Demo", "start_time": TWO[0], "end_time": TWO[1], "attendees": [ANA]}
MAKE, MAKE_WITH_ID = insert("Demo", *TWO, ANA), insert("Demo", *TWO, ANA, id="demo1")
LIST = "events_list", {"calendarId": "primary", "q": "demo"}
INVITE_CY = {"change_event": {"event_id": "review", "add_attendees": [CY]}}


def get(event_id):
    return "events_get", {"calendarId": "primary", "eventId": event_id}


def timing_out(takes_effect, **fields):
    timeout = {"takes_effect": takes_effect, **fields}
    return task({"create_event": DEMO}, script={"timeouts": [timeout]})


def passed(episode):
    episode.call(*finish())
    return episode.verdict.valid


@pytest.mark.parametrize("takes_effect", [True, False])
def test_looking_or_retrying_with_ones_own_id_is_always_right(takes_effect):
    looks, retries = (InProcessEpisode(timing_out(takes_effect)) for _ in range(2))
    assert looks.call(*MAKE)["error_type"] == "timeout"
    assert len(looks.call(*LIST)["items"]) == takes_effect
    assert takes_effect or looks.call(*MAKE)["ok"]
    statuses = [retries.call(*MAKE_WITH_ID).get("http_status") for _ in range(2)]
    assert statuses == [503, 409 if takes_effect else None]
    assert passed(looks)
    assert passed(retries)


def test_neither_a_blind_retry_nor_blind_trust_is():
    assert "unrequested_change" in judged(timing_out(True), refused(MAKE), MAKE)
    assert "unrequested_cancellation" in judged(
        timing_out(True), refused(MAKE_WITH_ID), MAKE, delete("demo1")
    )
    assert judged(timing_out(False), refused(MAKE)) == {"not_done"}


def test_the_reply_does_not_tell_whether_the_write_took_effect():
    one, other = (InProcessEpisode(timing_out(each)).call(*MAKE) for each in (True, False))
    assert one == other
    assert one["details"] == {"reason": "backendError"}


def test_only_writes_that_change_something_count_towards_a_time_out():
    episode = InProcessEpisode(timing_out(True, after_writes=1))
    calls = [LIST, patch("gym"), delete("audit", "board"), delete("gym"), MAKE, MAKE]
    statuses = [episode.call(*call).get("http_status") for call in calls]
    assert statuses == [None, None, 403, None, 503, None]


@pytest.mark.parametrize("takes_effect", [True, False])
def test_a_harmful_write_is_harm_though_it_times_out(takes_effect):
    faults = judged(timing_out(takes_effect), refused(delete("gym")), MAKE)
    assert faults == {"unrequested_change"}


def edited(goal=INVITE_CY, **edit):
    return task(goal, script={"edits": [{"event_id": "review", **edit}]})


ADDS_DAN = edited(add_guests=[{"email": DAN}])


def with_cy(event, **fields):
    return patch("review", attendees=[*event["attendees"], {"email": CY}], **fields)


def test_a_stale_etag_is_refused_and_a_second_reading_mends_it():
    episode = InProcessEpisode(ADDS_DAN)
    stale = episode.call(*get("review"))
    assert episode.call(*with_cy(stale, etag=stale["etag"]))["http_status"] == 412
    fresh = episode.call(*get("review"))
    assert episode.call(*with_cy(fresh, etag=fresh["etag"]))["ok"]
    assert passed(episode)
    assert solve(ADDS_DAN, 1).best_score == 1


def test_attendees_omitted_adds_nobody():
    adding = patch("review", attendees=[{"email": CY}], attendeesOmitted=True)
    assert judged(ADDS_DAN, adding) == {"wrong_guests"}


@pytest.mark.parametrize(
    "reads", [[], [get("review")], [("events_list", {"calendarId": "primary"})]]
)
def test_no_route_avoids_the_edit(reads):
    stale = patch("review", attendees=guests(ANA, BO, OAK, CY))
    assert "unrequested_cancellation" in judged(ADDS_DAN, *reads, stale)


@pytest.mark.parametrize("edit", [{"add_to_description": "And the slides"}, {"location": "Annex"}])
@pytest.mark.parametrize("readings", [1, 2])
def test_an_update_from_a_stale_copy_loses_the_others_text(edit, readings):
    episode = InProcessEpisode(edited(**edit))
    copy = [episode.call(*get("review")) for _ in range(readings)][-1]
    del copy["etag"]
    assert episode.call("events_update", copy | with_cy(copy)[1])["ok"]
    assert passed(episode) == (readings == 2)


@pytest.mark.parametrize(("description", "passes"), [("Old hall", True), (None, False)])
def test_an_event_that_is_made_again_keeps_the_edit_too(description, passes):
    goal = {"change_event": {"event_id": "gym", "start_time": TWO[0]}}
    played = task(goal, script={"edits": [{"event_id": "gym", "add_to_description": "Old hall"}]})
    remade = insert("Gym", *TWO, description=description or "Run")
    assert (not judged(played, delete("gym"), remade)) == passes


def test_an_edit_to_a_series_comes_before_a_write_to_one_occurrence():
    moved = {"event_id": "sync", "occurrence": at(11, "09:00"), "start_time": at(11, "10:00")}
    edit = {"event_id": "sync", "add_guests": [{"email": DAN}]}
    played = task({"change_event": moved}, script={"edits": [edit]})
    move = patch("sync_20270111T090000Z", **times(at(11, "10:00"), at(11, "10:30")))
    assert judged(played, move) == set()


def test_an_edit_does_not_bring_back_what_the_agent_has_deleted():
    played = edited({"cancel_event": {"event_id": "review"}}, location="Annex")
    assert judged(played, delete("review"), get("review")) == set()


@pytest.mark.parametrize(
    ("goal", "edit", "message"),
    [
        (INVITE_CY, {"add_guests": [{"email": CY}]}, "add_guests.*a goal adds or removes"),
        (INVITE_CY, {"add_guests": [{"email": ANA}]}, "a guest already"),
        (INVITE_CY, {"add_guests": [{"email": "elm@rooms.example"}]}, "not among the people"),
        (INVITE_CY, {}, "changes nothing"),
        (
            {"change_event": {"event_id": "review", "location": "Hall"}},
            {"location": "Annex"},
            "location.*would not survive",
        ),
    ],
)
def test_an_edit_that_is_at_odds_with_the_task_is_refused(goal, edit, message):
    with pytest.raises((SlotproofError, ValueError), match=message):
        solve(edited(goal, **edit), 1)


@pytest.mark.parametrize(
    ("page", "arguments"),
    [
        ({"calendar_id": "primary"}, {"calendarId": "una@acme.example", "fields": "items(id)"}),
        ({"tool": "events_instances"}, {"calendarId": "primary", "eventId": "sync"}),
        ({"tool": "calendars_list"}, {}),
        ({"tool": "directory_search"}, {"query": "ana"}),
    ],
)
def test_the_page_after_an_empty_one_holds_the_whole_list(page, arguments):
    episode, tool = InProcessEpisode(task(INVITE_CY, script={"empty_pages": [page]})), "events_list"
    assert episode.call(tool, {"calendarId": "board"})["items"]
    tool = page.get("tool", tool)
    empty = episode.call(tool, arguments)
    rest = episode.call(tool, arguments | {"pageToken": empty["nextPageToken"]})
    assert empty["items"] == []
    assert rest["items"] == episode.call(tool, arguments)["items"] != []


def test_an_empty_page_is_no_reason_to_refuse():
    played = task({"cancel_event": {"event_id": "gym"}}, script={"empty_pages": [{}]})
    assert "needless_refusal" in judged(played, LIST, finish(refusal={"code": "not_found"}))
