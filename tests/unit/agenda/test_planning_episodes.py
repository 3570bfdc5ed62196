"""Pools, room features, daily limits and current places, as an agent meets them."""

import json

import pytest

from slotproof_env.families.agenda import limits
from tests.support.agendas import agenda, at, meeting, place, planning_agenda, pool

# The words of each rule, which a task without it must not pay for.
WORDS = {
    "current": ("current", "move_penalty", "room_change_penalty"),
    "features": ("room_features", '"features"'),
    "pools": ("chosen_person_ids", "pools"),
    "limits": ("max_meetings_per_day",),
}


def read(client, task):
    agent = client.join(client.create_episode(task).token)
    ids = [("person", each.person_id) for each in task.people]
    ids += [("room", each.room_id) for each in task.rooms]
    ids += [("meeting", each.meeting_id) for each in task.meetings]
    views = [agent.call(f"view_{kind}", **{f"{kind}_id": name}) for kind, name in ids]
    return agent.prompt, json.dumps(views)


@pytest.mark.parametrize("rule", WORDS)
def test_a_rule_is_stated_and_shown_only_to_a_task_that_has_it(client, rule):
    texts = [read(client, planning_agenda(seed, [rule])) for seed in range(6)]
    prompts, views = (" ".join(each) for each in zip(*texts, strict=True))
    for name, words in WORDS.items():
        assert [word in prompts + views for word in words] == [name == rule] * len(words)
    assert WORDS[rule][0] in prompts


def test_the_people_who_are_chosen_reach_the_scorer(client):
    task = agenda(meeting("round", "ana", pools=[pool("bo", "cy")]))
    agent = client.join(client.create_episode(task).token)
    entry = {"meeting_id": "round", "start_time": at("09:00")}
    unfilled = agent.call("check_schedule", schedule=[entry | {"chosen_person_ids": None}])
    assert [each["kind"] for each in unfilled["hard_violations"]] == ["pool_not_filled"]
    filled = agent.call("check_schedule", schedule=[entry | {"chosen_person_ids": ["cy"]}])
    assert filled["attendee_utilities"] == {"round": {"ana": 1, "cy": 1}}


@pytest.mark.long
def test_the_planner_earns_1_and_greedy_breaks_no_rule(cli):
    tasks = (planning_agenda(seed).model_dump(mode="json") for seed in range(30))
    name = cli.write("tasks.jsonl", *tasks)
    assert cli("eval", name, "--json").json["mean"]["reward"] == 1
    greedy = cli("eval", name, "--agent", "greedy", "--json").json
    assert set(greedy["violations"]) <= {"task_is_feasible"}
    assert not greedy["errors"]


def test_the_longest_choice_from_pools_fits_in_a_call():
    people = [f"{n:0100}" for n in range(300)]
    task = agenda(*(meeting(f"m{n}", pools=[pool(*people, count=200)]) for n in range(5)))
    entries = [place(f"m{n}", "09:00", chosen=people[:200]) for n in range(5)]
    schedule = [{"room_id": None} | entry.model_dump(mode="json") for entry in entries]
    size = len(json.dumps({"schedule": schedule}, indent=4))
    assert size <= limits.argument_limit(task) < 1.1 * size
