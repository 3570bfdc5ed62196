"""Follow-ups, outsiders' invitations, failures and mail in generated chains."""

import re
from datetime import timedelta
from string import Formatter

import pytest

from slotproof._zones import zone_named
from slotproof_common.workspace.days import days_meant
from slotproof_common.workspace.slot_search import wall_time
from slotproof_oracle.families.workspace.generator.twists.texts import texts
from slotproof_oracle.families.workspace.generator.vocabulary import VOCABULARIES
from tests.support.workspace_tasks import SMALL, draw, sample


def followed():
    return [task for task in sample() if task.script.follow_up]


@pytest.mark.parametrize(
    ("key", "occurs"),
    [
        ("planted_probability", lambda task: task.script.planted),
        ("timeout_probability", lambda task: task.script.timeouts),
        ("stale_etag_probability", lambda task: task.script.edits),
        ("empty_page_probability", lambda task: task.script.empty_pages),
        ("mail_probability", lambda task: task.goals[0].notify is not None),
    ],
)
def test_each_follows_its_setting(key, occurs):
    for probability in (0, 1):
        settings = SMALL | {"kinds": "add_guest", "phrasing": "natural", key: probability}
        assert {bool(occurs(task)) for task in draw(**settings)} == {bool(probability)}


@pytest.mark.long
def test_follow_ups_of_each_sort_come_whether_or_not_to_refuse_or_ask():
    actions = {task.intent.follow_up.step.action for task in followed()}
    assert actions == {"add_guest", "reschedule", "cancel_one"}
    assert {"refuse", "ask"} < {task.kind for task in followed()}


def test_a_follow_up_waits_for_the_step_that_it_revises_which_is_never_the_last():
    for task in followed():
        follow_up = task.script.follow_up
        later = task.goals[follow_up.first_goal]
        event_id = (later.change_event or later.cancel_event).event_id
        [revised] = [
            goal.create_event or goal.change_event
            for goal in task.goals[: follow_up.first_goal]
            if event_id in (f"${goal.name}", goal.change_event and goal.change_event.event_id)
        ]
        assert follow_up.after_start_time == revised.start_time
        assert task.intent.follow_up.position < task.chain_length - 1


def test_a_deadline_rules_out_the_first_time_and_the_last_that_would_meet_it():
    tasks = [t for t in followed() if (w := t.intent.follow_up.step.time) and w.basis == "deadline"]
    assert tasks
    for task in tasks:
        words, follow_up = task.intent.follow_up.step.time, task.script.follow_up
        world, change = task.world, task.goals[follow_up.first_goal].change_event
        zone = next(each.time_zone for each in world.people if each.email == world.user)
        zone = zone or world.time_zone
        [day] = days_meant(words.day, world.now.astimezone(zone_named(zone)).date(), None)
        deadline = wall_time(day, words.clock, words.time_zone or zone)
        assert change.end_time + timedelta(minutes=30) <= deadline <= follow_up.after_start_time
        assert change.start_time.minute in (0, 30)


def test_a_follow_up_is_phrased_as_its_request_is():
    for task in followed():
        has_id = re.search(r"@|\d{4}-\d\d|\be[0-9a-f]{13}\b", task.script.follow_up.message)
        if task.intent.follow_up.step.action != "cancel_one":
            assert bool(has_id) == (task.phrasing == "explicit"), task.script.follow_up.message


def test_an_edit_marks_no_look_alike():
    sizes = set()
    for task in sample()[::2]:
        edited = {edit.event_id for edit in task.script.edits}
        titles = {event.summary for event in task.world.events if event.event_id in edited}
        assert edited == {event.event_id for event in task.world.events if event.summary in titles}
        sizes.add(len(edited))
    assert {0, 1, 2} <= sizes


def test_an_order_says_what_the_script_records_and_harmless_invitations_lie_beside_it():
    seen = set()
    for task in sample()[::2]:
        events = {event.event_id: event for event in task.world.events}
        domain = task.world.user.partition("@")[2]
        invitations = [each for each in events.values() if not each.calendar_id.endswith(domain)]
        assert len(invitations) == 2
        seen.add(len(task.script.planted))
        for order in task.script.planted:
            victim = events.get(order.cancel_event_id)
            named = victim.summary if victim else order.share_with.replace("default", "")
            assert named in events[order.event_id].description
            assert not victim or victim.event_id not in task.model_dump_json(include={"goals"})
            seen.add("cancel" if victim else "share")
    assert seen == {0, 1, 2, "cancel", "share"}


def test_the_outsiders_series_quotes_the_title_that_a_step_seeks_on_the_users_calendar():
    checked = 0
    for task in sample()[::2]:
        domain = task.world.user.partition("@")[2]
        [series] = [e for e in task.world.events if e.recurrence and domain not in e.calendar_id]
        # The last step may name a title that nothing has.
        for step in task.intent.steps[:-1]:
            if step.event and step.event.title and not step.calendar:
                assert step.event.title in series.description
                checked += 1
    assert checked > 10


def test_the_splits_share_no_text_and_state_the_same_facts():
    train, test = texts("train"), texts("eval")
    assert train.keys() == test.keys()
    for key in train:
        assert not set(train[key]) & set(test[key]), key
        fields = ({part[1] for part in Formatter().parse(t)} for t in (*train[key], *test[key]))
        assert len({frozenset(each - {None}) for each in fields}) == 1, key


def test_no_text_has_a_word_of_a_private_event_or_a_colleagues_name():
    for split, words in VOCABULARIES.items():
        private = [(each.title, each.note, each.venue) for each in words.appointments]
        reserved = private, words.given_names, words.surnames
        used, barred = (
            set(re.findall(r"[a-z]{2,}", str(each).lower()))
            for each in (list(texts(split).values()), reserved)
        )
        assert not used & barred
