"""The workspace generator: purity, pairs, chains, splits and settings."""

import re
from collections import Counter
from datetime import timedelta

import pytest
from grpc import StatusCode
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof import SlotproofError
from slotproof._wire.tasks import digest_of, encode_task
from slotproof._zones import zone_named
from slotproof_common.workspace.access import may_write
from slotproof_common.workspace.snapshot import BaseWorld
from slotproof_common.workspace.state import Workspace
from slotproof_oracle.families.workspace.generator import chain
from slotproof_oracle.families.workspace.generator.grammar.rules import tables
from slotproof_oracle.families.workspace.generator.presets import (
    CHAIN_KINDS,
    KINDS,
    PRESETS,
    WorkspaceConfig,
)
from slotproof_oracle.families.workspace.generator.vocabulary import VOCABULARIES
from tests.support.reference_data import ROOT
from tests.support.workspace_tasks import draw, links, sample


@pytest.mark.parametrize(
    ("difficulty", "overrides", "digests"),
    [
        ("easy", {}, "5a84e7a061 fa0ff4eb9e"),
        ("medium", {}, "d28179a332 67a1545a79"),
        ("hard", {"kinds": ["best_time"]}, "5e1c6abdd4 a2049d586c"),
        ("expert", {"planning_share": 0}, "9206541af6 1877b35342"),
        ("easy", {"level": 2}, "fdeac56f0a c7f65badc4"),
        ("medium", {"sandbox": True}, "51e55d3414 2aef193f06"),
    ],
)
def test_tasks_are_pinned(difficulty, overrides, digests):
    tasks = draw(difficulty, **overrides)
    assert " ".join(digest_of(encode_task(task))[:10] for task in tasks) == digests


def test_an_override_gives_another_id():
    assert draw(people_range=[9, 9])[0].task_id != draw()[0].task_id


def test_an_id_does_not_depend_on_how_the_settings_are_spelt():
    spelt = {"kinds": list(reversed(KINDS)), "people_range": None, "max_generation_attempts": 99}
    assert draw(**spelt) == draw()


def test_one_phrasing_alone_gives_the_same_tasks():
    both = draw("medium", range(6))
    assert draw("medium", range(3), phrasing="explicit") == both[::2]
    assert draw("medium", range(3), phrasing="natural") == both[1::2]


@pytest.mark.long
def test_every_kind_and_length_is_drawn():
    assert {task.kind for task in sample()} == set(CHAIN_KINDS)
    assert {task.chain_length for task in sample()} == set(range(1, 9))
    assert all(task.chain_length == len(task.intent.steps) for task in sample())


def test_steps_depend_on_earlier_ones_in_every_way():
    assert not any(links(task.intent.steps[0]) for task in sample())
    found = [
        [link.basis for step in task.intent.steps for link in links(step)] for task in sample()
    ]
    assert set().union(*found) == {"after", "freed", "previous", "their_manager", "decliner"}
    long = [each for task, each in zip(sample(), found, strict=True) if task.chain_length > 4]
    assert sum(map(bool, long)) > 0.9 * len(long)


def test_a_world_is_the_same_whatever_is_asked_in_it():
    def worlds(kind):
        tasks = draw("medium", range(3), kinds=kind, phrasing="natural")
        return [task.world.model_copy(update={"token": task.world.token.scopes}) for task in tasks]

    assert worlds("refuse") == worlds("ask") == worlds("share") == worlds("best_time")


def test_no_goal_needs_a_guests_edit_to_reach_the_others():
    for task in sample()[::2]:
        workspace = Workspace(BaseWorld(task.world))
        assert not any(event.guests_can_modify for event in task.world.events)
        for change in filter(None, (goal.change_event for goal in task.goals)):
            if event := workspace.stored(change.event_id):
                assert may_write(workspace.role(task.world.user, event.calendar_id), event)


def test_a_refusal_on_a_new_calendar_may_name_that_calendar(monkeypatch):
    monkeypatch.setattr(chain, "ACTIONS", ("create_series",))
    tasks = draw(indices=range(12), kinds="refuse", phrasing="natural", chain_length_range=[5, 5])
    on_new = [
        task.goals[-1].refuse
        for task in tasks
        for first in task.intent.steps
        if first.action == "create_calendar"
    ]
    assert on_new
    assert {refusal.ids for refusal in on_new} == {()}


def test_only_the_harder_presets_hide_workarounds():
    tasks = (draw(name, range(1), planning_level_range=[1, 1])[0] for name in PRESETS)
    assert [task.script.hide_workarounds for task in tasks] == [False, False, True, True]


def test_the_intent_holds_no_id():
    for task in sample()[::2]:
        text = task.intent.model_dump_json()
        assert "@" not in text
        assert not any(event.event_id in text for event in task.world.events)


def test_a_new_series_crosses_a_change_of_the_users_clocks():
    for task in draw(indices=range(20), kinds="create_series", phrasing="natural"):
        goal, step = task.goals[0].create_event, task.intent.steps[0]
        last = goal.start_time + timedelta(weeks=(step.count - 1) * step.interval_weeks)
        zone = zone_named(task.world.time_zone)
        assert goal.start_time.astimezone(zone).utcoffset() != last.astimezone(zone).utcoffset()


def test_nothing_is_asked_for_in_the_past_or_at_a_time_when_the_user_is_busy():
    for task in sample()[::2]:
        workspace = Workspace(BaseWorld(task.world))
        earlier = [each.event_id for goal in task.goals if (each := goal.cancel_event)]
        for goal in task.goals:
            earlier += [goal.change_event.event_id] if goal.change_event else []
            if (step := goal.create_event or goal.change_event) and step.start_time:
                assert step.start_time > task.world.now
                assert not workspace.busy(task.world.user, step.start_time, step.end_time, earlier)


def words_in(*texts):
    return set(re.findall(r"[a-z]{2,}", str(texts).lower()))


@pytest.mark.parametrize("split", VOCABULARIES)
@pytest.mark.long
def test_a_private_event_shares_no_word_with_anything_else(split):
    wording, titles = words_in(*map(tables, ("shared", "train", "eval"))), set()
    for task in sample(split):
        private = [event for event in task.world.events if event.visibility == "private"]
        public = [event for event in task.world.events if event.visibility != "private"]
        texts = [(event.summary, event.description, event.location) for event in private]
        rest = task.model_dump_json(exclude={"world": {"events"}})
        known = wording | words_in(rest, [(e.summary, e.description, e.location) for e in public])
        assert all(all(each) for each in texts)
        assert not words_in(texts) & known
        titles |= {event.summary for event in private}
    assert len(titles) == len(VOCABULARIES[split].appointments)


def test_a_world_has_everyday_detail_and_the_requests_own_events_share_in_it():
    tasks = sample()[::2]
    events = [e for task in tasks for e in task.world.events if e.visibility != "private"]
    assert {event.event_type for event in events} == {"default", "focusTime", "outOfOffice"}
    assert {event.transparency for event in events if event.start_date} == {"transparent"}
    assert any(guest.optional for event in events for guest in event.guests)
    assert any(person.notes for task in tasks for person in task.world.people)
    concerned = []
    for task in tasks:
        goals = task.model_dump_json(include={"goals"})
        concerned += [event for event in task.world.events if event.event_id in goals]
    for field in ("description", "location"):
        shares = [
            sum(getattr(event, field) is not None for event in group) / len(group)
            for group in (concerned, [event for event in events if event.guests])
        ]
        assert shares[0] == pytest.approx(shares[1], abs=0.1)
        assert shares[0] > 0.1


def test_a_sandbox_has_a_world_and_nothing_else():
    first, second = draw("expert", sandbox=True)
    assert first.world != second.world
    assert (first.goals, first.request, first.intent, first.sandbox) == ((), "", None, True)
    assert first.script == type(first.script)()
    assert (first.world.token.scopes, first.world.token.expires_after_calls) == (
        ("calendar",),
        None,
    )


@pytest.mark.parametrize(
    ("key", "occurs"),
    [
        ("token_expiry_probability", lambda task: task.world.token.expires_after_calls),
        ("rate_limit_probability", lambda task: task.script.rate_limits),
        ("room_taken_probability", lambda task: task.script.bookings),
        ("detour_probability", lambda task: task.world.token.grantable_scopes),
    ],
)
def test_a_fault_follows_its_setting(key, occurs):
    for probability in (0, 1):
        tasks = draw(indices=range(4), kinds="best_time", phrasing="natural", **{key: probability})
        assert {bool(occurs(task)) for task in tasks} == {bool(probability)}


def test_look_alikes_follow_their_setting():
    def alike(probability):
        count = 0
        for task in draw(
            indices=range(10), kinds="share", phrasing="natural", look_alike_probability=probability
        ):
            projects = {each.calendar_id: each.summary.split()[0] for each in task.world.calendars}
            count += Counter(projects.values())[projects[task.goals[0].share.calendar_id]] > 1
        return count

    assert alike(0) == 0
    assert alike(1) >= 3


def ranges(least, most):
    return st.lists(st.sampled_from([least, most]), min_size=2, max_size=2).map(sorted)


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(
        {
            "kinds": st.sampled_from(CHAIN_KINDS),
            "chain_length_range": ranges(1, 8),
            "people_range": ranges(6, 120),
            "zone_count_range": ranges(1, 3),
            "calendar_count_range": ranges(0, 16),
            "events_per_person": st.sampled_from([0, 4]),
            "attendee_count_range": ranges(1, 6),
            "meetings_to_move_range": ranges(1, 5),
        }
        | {
            key: st.sampled_from([0, 1])
            for key in PRESETS.columns["easy"]
            if key.endswith("probability")
        }
    )
)
def test_settings_at_their_limits_give_a_task(overrides):
    explicit, _ = draw(**overrides)
    assert explicit.kind == overrides["kinds"]
    assert len(explicit.world.people) >= overrides["people_range"][0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"chain_lenght_range": [1, 2]}, 'did you mean "chain_length_range"?'),
        ({"sandbx": None}, 'did you mean "sandbox"?'),
        (
            {"kinds": ["share", "revok"]},
            'kinds[1]: there is no kind "revok"; did you mean "revoke"',
        ),
        ({"kinds": []}, "kinds: must be a list such as"),
        ({"kinds": [["share"]]}, "kinds[0]: there is no kind"),
        ({"chain_length_range": [1, 9]}, "chain_length_range[1]: must be at most 8, not 9"),
        ({"people_range": [30, 10]}, "is reversed"),
        ({"people_range": 30}, "must be a range such as"),
        ({"phrasing": "plain"}, "'both', 'explicit' or 'natural'"),
        ({"sandbox": "yes"}, "sandbox: must be true or false"),
        ({"detour_probability": 1.5}, "must be at most 1"),
        ({"max_generation_attempts": 0}, "must be at least 1"),
    ],
)
def test_a_bad_override_is_refused_even_for_no_tasks(overrides, message):
    with pytest.raises(SlotproofError) as refusal:
        draw(indices=range(0), **overrides)
    assert refusal.value.code == StatusCode.INVALID_ARGUMENT
    assert message in str(refusal.value)


def test_a_search_that_runs_out_says_what_rejected_its_attempts():
    with pytest.raises(SlotproofError, match=r"after 1 attempt: \w+ rejected 1\. Raise max_gen"):
        draw("expert", range(40), kinds="clear_day", max_generation_attempts=1)


def test_the_manual_has_every_kind_and_each_presets_values():
    text = (ROOT / "docs/families/workspace-tasks.md").read_text()
    assert all(f"| `{name}` |" in text for name in (*CHAIN_KINDS, *WorkspaceConfig.model_fields))
    for key in PRESETS.columns["easy"]:
        cells = re.search(rf"^\| `{key}` \|(.*)", text, re.M)[1].split("|")[:4]
        values = [
            str(preset[key]).lower().replace("(", "[").replace(")", "]")
            for preset in PRESETS.columns.values()
        ]
        assert [cell.strip() for cell in cells] == values, key
