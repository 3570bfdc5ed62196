"""The ablations, on tasks worked out by hand, and against agents that play them with the tools."""

import json
import re
from pathlib import Path
from statistics import fmean

import pytest

from slotproof import EpisodeSettings, MeetingTask, SlotproofError
from slotproof._wire.tasks import encode_task
from slotproof.v1.audit_pb2 import AuditEntry
from slotproof_oracle.audit.examine import audit_entries
from slotproof_oracle.families.meeting.proofs import solve
from tests.support import agendas, plain_meeting
from tests.support.meetings import person, sloped, sloped_json, task_json, window_json
from tests.support.workspace_grading import ANA, BO
from tests.support.workspace_plans import block, hour, new, planned

# The first ten tasks of `expert` in 0.1.0, when everyone preferred nearly the same time.
ONE_PEAK = Path(__file__).parent / "samples/one_peak.jsonl"


def checks(count):
    return "--score-check-budget", count


def mode(name):
    return "--reward-mode", name


def test_the_audit_finds_that_tasks_with_one_peak_do_not_need_their_numbers(cli):
    report = cli("audit", ONE_PEAK, "--json").json
    for name in ("no_weights", "no_penalties", "middle_preference"):
        assert report["policies"][name] > 0.93
    assert report["policies"]["valid_checks"] < 0.6
    assert report["verdict"].startswith("These tasks barely tell skill from a cheap trick: no_")


def voting(*people):
    """One window on each of two days. Each person is (day, weight, day penalty, other fields)."""
    attendees = (
        person(n, preferred_day=day, weight=weight, day_penalty_per_day=penalty, **more)
        for n, (day, weight, penalty, more) in enumerate(people)
    )
    return task_json(*attendees, num_days=2, search_end_hour=10)


GUEST = {"required": False}
BUSY_GUEST = GUEST | {"busy_blocks": [[18, 20]], "optional_absence_penalty": 1.0}


@pytest.mark.parametrize(
    ("name", "task", "share"),
    [
        ("no_weights", voting((0, 0.2, 1.0, {}), (0, 0.2, 1.0, {}), (1, 0.6, 1.0, {})), 0.4 / 0.6),
        ("no_penalties", voting((0, 0.6, 0.1, {}), (1, 0.4, 1.0, {})), 0.6 / 0.94),
        ("no_optional_people", voting((0, 0.3, 1.0, {}), (1, 0.7, 1.0, GUEST)), 0.3 / 0.7),
        ("no_preferences", voting((1, 1.0, 0.5, {})), 0.5),
        ("no_calendars", voting((0, 0.5, 0.2, {}), (0, 0.5, 0.2, BUSY_GUEST)), 0.5 / 0.8),
    ],
)
def test_a_meetings_ablation_takes_the_wrong_day_until_it_can_check_both(audit, name, task, share):
    assert audit(task, flags=checks(1))["policies"][name] == pytest.approx(share)
    assert audit(task, flags=checks(2))["policies"][name] == 1


def test_an_ablation_counts_only_the_tasks_that_have_its_input(audit):
    weighted = voting((0, 0.2, 1.0, {}), (0, 0.2, 1.0, {}), (1, 0.6, 1.0, {}))
    assert "no_weights" not in audit(sloped_json())["policies"]
    report = audit(weighted, sloped_json(), sloped_json(), flags=checks(0))
    assert report["policies"]["no_weights"] == pytest.approx(0.4 / 0.6)
    assert "On the 1 task with its input, no_weights earns 66.7%" in report["verdict"]


def test_a_gate_on_an_ablation_that_was_not_played_fails(cli):
    tasks = cli.write("tasks.jsonl", sloped_json())
    assert "no value" in cli("audit", tasks, "--fail-if", "policies.no_weights>0.9", status=1).err


def test_a_gate_on_rewards_tests_the_shares_of_a_section_in_utility(cli):
    # A random valid window earns 0.65 of the best 0.8, and is optimal once in four.
    binary = {"task": sloped_json(task_id="b"), "settings": {"reward_mode": "optimal"}}
    audit = ("audit", cli.write("tasks.jsonl", sloped_json(), binary), "--size-sample", 0)
    assert not cli(*audit, "--fail-if", "rewards.random_valid>0.9").err
    (failure,) = cli(*audit, "--fail-if", "rewards.random_valid>0.7", status=1).err.splitlines()
    assert "(meeting, utility): policies.random_valid is 0.8125" in failure


def test_the_verdict_is_in_the_reward_mode_given(audit):
    # The valid windows score 0.5, 0.6, 0.7 and 0.8, so gain starts at 0.65.
    assert audit(sloped_json())["reward_mode"] is None
    for name, random_valid in (
        ("gain", (1 / 3 + 1) / 4),
        ("optimal", 1 / 4),
        ("ratio", 0.65 / 0.8),
    ):
        report = audit(sloped_json(), flags=mode(name))
        assert report["rewards"]["random_valid"] == pytest.approx(random_valid)
        assert report["policies"]["random_valid"] == pytest.approx(0.65 / 0.8)
        assert f"of the full {name} reward" in report["verdict"]


def test_the_oracle_refuses_to_average_two_reward_modes():
    entries = [
        AuditEntry(task=encode_task(sloped()), settings={"reward_mode": name})
        for name in ("REWARD_MODE_GAIN", "REWARD_MODE_RATIO")
    ]
    with pytest.raises(SlotproofError, match=r"reward_mode: .* pay gain and ratio"):
        audit_entries(lambda task: solve(task, 10), entries, 0)


def play(agent, belief, budget):
    """Checks the windows that look best in `belief`, and adds each block that a reply names."""
    checked, errors = {}, {}

    def looks_best():
        tried = {window[:2] for window in checked}
        looks = {w: s for w, s in plain_meeting.valid_scores(belief).items() if w[:2] not in tried}
        window = max(sorted(looks), key=lambda w: round(looks[w] + errors.get(w[0], 0), 10))
        return window, looks[window]

    def call(tool, window):
        day, minute, minutes, room = window
        return agent.call(tool, **window_json(f"{minute // 60}:{minute % 60}", day, minutes, room))

    has_calendars = any(who["busy_blocks"] for who in belief["attendees"])
    for _ in range(budget):
        window, estimate = looks_best()
        reply = call("check_proposal", window)
        if reply["valid"]:
            checked[window] = reply["score"]
        if has_calendars:
            errors[window[0]] = reply["score"] - estimate
            continue
        for who in belief["attendees"]:
            who["busy_blocks"] += blocks_in(reply["attendee_notes"][who["attendee_id"]])
        for room in belief["rooms"]:
            faults = (v for v in reply["hard_violations"] if v.get("room_id") == room["room_id"])
            room["unavailable_blocks"] += blocks_in(fault["message"] for fault in faults)
    call("submit_window", max(checked, key=checked.get) if checked else looks_best()[0])


def blocks_in(texts):
    for text in texts:
        if found := re.search(
            r"(?:busy|taken) on Day (\d+) \(.*?\) (\d+):(\d+)\D+(\d+):(\d+)", text
        ):
            day, *clocks = map(int, found.groups())
            yield [48 * day + 2 * clocks[n] + clocks[n + 1] // 30 for n in (0, 2)]


def blanked(task, name):
    people = task["attendees"]
    if name == "no_calendars":
        rooms = [room | {"unavailable_blocks": []} for room in task["rooms"]]
        return task | {"attendees": [who | {"busy_blocks": []} for who in people], "rooms": rooms}
    alike = {
        "no_weights": {"weight": 1 / len(people)},
        "no_penalties": {k: fmean(p[k] for p in people) for k in people[0] if "penalty" in k},
        "no_preferences": {
            "preferred_day": (task["num_days"] - 1) // 2,
            "preferred_start_hour": 11,
            "preferred_end_hour": 14,
        },
    }
    return task | {"attendees": [who | alike[name] for who in people]}


def test_agents_that_lack_an_input_earn_what_the_audit_says(client, cli):
    tasks = [json.loads(line) for line in ONE_PEAK.read_text().splitlines()]
    expected = cli("audit", ONE_PEAK, "--json", *mode("gain")).json["rewards"]
    for name in ("no_weights", "no_penalties", "no_preferences", "no_calendars"):
        rewards = []
        for task in tasks:
            settings = EpisodeSettings(reward_mode="gain")
            episode = client.create_episode(MeetingTask.model_validate(task), settings=settings)
            play(client.join(episode.token), blanked(task, name), task["score_check_budget"])
            rewards.append(client.get_episode(episode.episode_id).reward)
        assert fmean(rewards) == pytest.approx(expected[name]), name


def one_meeting(*attendees, people):
    """It starts at 09:00 or at 10:00."""
    bounds = {"end_time": agendas.at("11:00"), "step_minutes": 60}
    task = agendas.agenda(agendas.meeting("m", *attendees), people=people, **bounds)
    return task.model_dump(mode="json")


def liking(name, start, penalty):
    hours = agendas.hours(f"{start:02}:00", f"{start + 1}:00")
    penalties = dict.fromkeys(("early_penalty_per_hour", "late_penalty_per_hour"), penalty)
    return agendas.person(name, preferred_hours=hours, **penalties)


TWO_TO_ONE = [liking("ana", 9, 0.1), liking("bo", 9, 0.1), liking("cy", 10, 0.9)]
BUSY_AT_NINE = liking("ana", 9, 0.5) | {"busy": [agendas.busy("09:00", "10:00")]}


@pytest.mark.parametrize(
    ("name", "task", "unchecked", "checked"),
    [
        ("no_preferences", one_meeting("ana", people=[liking("ana", 10, 0.5)]), 0.5, 1),
        ("no_penalties", one_meeting("ana", "bo", "cy", people=TWO_TO_ONE), 2.1 / 2.8, 1),
        ("no_calendars", one_meeting("ana", people=[BUSY_AT_NINE]), 0, 1),
        # A check lets the guest in, but does not move the meeting for them.
        ("no_optional_people", one_meeting("ana", "cy?", people=TWO_TO_ONE), 1 / 1.9, 1.1 / 1.9),
        # Bo outweighs the others, which no check shows.
        (
            "no_weights",
            one_meeting(agendas.person("bo", weight=20), "cy", people=TWO_TO_ONE),
            19 / 20.1,
            19 / 20.1,
        ),
    ],
)
def test_an_agendas_ablation_learns_only_from_its_checks(audit, name, task, unchecked, checked):
    shares = [audit(task, flags=checks(count))["policies"][name] for count in (0, 2)]
    assert shares == pytest.approx([unchecked, checked])


def test_a_plans_ablations(audit):
    # Ana's focus time at 09:00 costs 3, and the two holds at 10:00 cost 2. 11:00 is too late.
    holds = (block(who, 10, status="tentative") for who in (ANA, BO))
    task = planned(
        book=[new("A", ANA, BO, latest_end_time=hour(10)[1])],
        events=[block(ANA, 9, event_type="focusTime"), *holds],
        costs={"focus_time_per_hour": 3, "tentative_per_hour": 1},
    )
    report = audit(task.model_dump(mode="json"))
    for name in ("no_penalties", "no_calendars"):
        assert report["policies"][name] == report["policies"]["first_fit"] < 1
        assert report["rewards"][name] == 0
    assert report["policies"]["no_descriptions"] == 0
    assert "no_preferences" not in report["policies"]

    # With the deadline an hour later, it rules nothing out, and 11:00 is free at any prices.
    data = task.model_dump(mode="json")
    data["goals"][0]["plan"]["book"][0]["latest_end_time"] = hour(11)[1]
    rewards = audit(data)["rewards"]
    assert (rewards["no_descriptions"], rewards["no_penalties"], rewards["no_calendars"]) == (
        1,
        1,
        0,
    )
