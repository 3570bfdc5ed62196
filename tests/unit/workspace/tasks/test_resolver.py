"""The check that each description fits one thing, on a world small enough to read."""

from datetime import datetime

import pytest

from slotproof._families.workspace.intent import WorkspaceIntent
from slotproof._families.workspace.script import Script
from slotproof._families.workspace.world import World
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.generator import draft
from slotproof_oracle.families.workspace.scorer.resolver import resolve
from tests.support.workspace_tasks import candidates, draw, sample

ME, NAIR, NAYAR, OMAR = (f"{name}@x.example" for name in ("me", "nair", "nayar", "omar"))
TUESDAY = {"unit": "week", "ahead": 1, "weekday": 2}
NEXT_WEEK = {"unit": "week", "ahead": 1}


def event(event_id, summary, start, calendar_id=ME, guests=(), **more):
    times = {"start_time": f"2024-03-{start}:00:00Z", "end_time": f"2024-03-{start}:30:00Z"}
    guests = [each if isinstance(each, dict) else {"email": each} for each in guests]
    fields = {"event_id": event_id, "calendar_id": calendar_id, "summary": summary}
    return fields | times | {"guests": guests} | more


def shared(calendar_id, summary, role):
    acl = [{"scope": f"user:{ME}", "role": role}]
    return {"calendar_id": calendar_id, "summary": summary, "owner": OMAR, "acl": acl}


WORLD = World.model_validate(
    {
        "now": "2024-03-06T08:00:00Z",
        "user": ME,
        "time_zone": "Europe/Berlin",
        "people": [
            {"email": ME, "name": "Ana Ruiz"},
            {"email": NAIR, "name": "Priya Nair", "manager": OMAR},
            {"email": NAYAR, "name": "Priya Nayar"},
            {"email": OMAR, "name": "Omar Reed"},
        ],
        "teams": [
            {"email": "sales@x.example", "name": "Sales", "members": [NAIR, OMAR]},
            {"email": "legal@x.example", "name": "Legal", "members": [ME, NAYAR]},
        ],
        "calendars": [
            shared("launches", "Atlas Launches", "reader"),
            shared("events", "Atlas Events", "freeBusyReader"),
            shared("hidden", "Comet Events", "none"),
            shared("comet", "Comet Planning", "writer"),
        ],
        "events": [
            event(
                "tue", "Budget review", "12T09", guests=[{"email": NAIR, "response": "declined"}]
            ),
            event("thu", "Budget review", "14T09"),
            event("busy", "Budget review", "12T11", "events"),
            event("secret", "Budget review", "12T12", "launches", visibility="private"),
            event("prep", "Hiring review prep", "12T13", "launches"),
            event("hiring", "Hiring review", "12T14"),
            event("late", "Audit kickoff", "11T23"),
            event("pair", "Catch up", "13T09", guests=[ME, OMAR]),
            event("trio", "Ana / Omar 1:1", "13T10", guests=[OMAR, NAYAR]),
        ],
    }
)


def read(*steps, **script):
    intent = WorkspaceIntent.model_validate({"steps": steps})
    return resolve(intent, Workspace(BaseWorld(WORLD)), Script(**script))[-1]


def titled(title, day, **more):
    return {"action": "cancel_one", "event": {"basis": "titled", "title": title, "day": day}} | more


def sharing(**person):
    return {"action": "share", "people": [person]}


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ({"name": "Priya"}, {NAIR, NAYAR}),
        ({"name": "Priya Nair"}, {NAIR}),
        ({"name": "Priya", "team": "Legal"}, {NAYAR}),
        ({"name": "Pri"}, set()),
    ],
)
def test_people(words, found):
    assert read(sharing(basis="named", **words)).people == [found]


@pytest.mark.parametrize(
    ("name", "found"),
    [("Atlas", {"launches", "events"}), ("Atlas Events", {"events"}), ("Comet", {"comet"})],
)
def test_calendars_count_if_the_user_has_any_role(name, found):
    assert (
        read({"action": "share", "calendar": {"basis": "named", "name": name}}).calendars == found
    )


@pytest.mark.parametrize(
    ("title", "day", "found"),
    [
        # Not the private one, nor the one that shows only as busy.
        ("Budget review", TUESDAY, {"tue"}),
        ("Budget review", NEXT_WEEK, {"tue", "thu"}),
        ("Hiring review", TUESDAY, {"hiring", "prep"}),
        # It is Monday in UTC, and Tuesday for the user.
        ("Audit kickoff", TUESDAY, {"late"}),
    ],
)
def test_events_count_on_every_calendar_that_shows_their_titles(title, day, found):
    assert read(titled(title, day)).events == found


def test_naming_the_calendar_narrows_the_search():
    calendar = {"basis": "named", "name": "Atlas Launches"}
    assert read(titled("Hiring review", TUESDAY, calendar=calendar)).events == {"prep"}


ONE_TO_ONE = {
    "action": "cancel_one",
    "event": {
        "basis": "one_to_one",
        "person": {"basis": "named", "name": "Omar"},
        "day": NEXT_WEEK,
    },
}


def test_a_one_to_one_is_identified_by_who_is_there():
    assert read(ONE_TO_ONE).events == {"pair"}


def test_what_an_earlier_step_creates_can_make_a_later_one_unclear():
    time = {"basis": "clock", "day": TUESDAY, "clock": "16:00"}
    people = [{"basis": "named", "name": "Omar"}]
    create = {"action": "create", "title": "Chat", "minutes": 30, "time": time, "people": people}
    assert read(create, ONE_TO_ONE).events == {"pair", "new"}


def test_links_follow_the_users_choice():
    unclear = titled("Budget review", NEXT_WEEK)
    after = {"action": "create", "time": {"basis": "after", "minutes": 15}}
    assert read(unclear, after, meant_ids=("thu",)).start == datetime.fromisoformat(
        "2024-03-14T09:45Z"
    )
    assert read(unclear, after).start is None
    decliner, manager = sharing(basis="decliner"), sharing(basis="their_manager")
    assert read(unclear, decliner, manager, meant_ids=("tue",)).people == [{OMAR}]


def test_a_choice_narrows_where_a_meeting_is_looked_for():
    words = ONE_TO_ONE["event"] | {"person": {"basis": "named", "name": "Priya"}}
    step = ONE_TO_ONE | {"event": words}
    assert read(step, meant_ids=(NAIR,)).events == {"tue"}
    assert read(step, meant_ids=(NAYAR,)).events == set()


def test_at_most_one_description_fits_several_things_and_only_an_ask_task_must_ask():
    seen = set()
    for task in sample()[::2]:
        found = candidates(task)
        asked = {frozenset(goal.ask.candidate_ids) for goal in task.goals if goal.ask}
        assert len(found) == len(task.script.meant_ids) <= 1
        assert asked == (found if task.kind == "ask" else set())
        seen.add((len(found), len(asked)))
    assert seen == {(0, 0), (1, 0), (1, 1)}


def test_the_generator_drops_an_attempt_whose_words_are_unclear(monkeypatch):
    def by_given_name_only(**fields):
        return right(**fields | {"name": fields["name"].split()[0], "team": None})

    right = draft.PersonDescription
    monkeypatch.setattr(draft, "PersonDescription", by_given_name_only)
    with pytest.raises(Exception, match="unique_references rejected"):
        draw(
            kinds="best_time",
            look_alike_probability=1,
            attendee_count_range=[2, 2],
            max_generation_attempts=9,
        )
