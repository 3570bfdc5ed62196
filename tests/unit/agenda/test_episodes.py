"""Agenda episodes, played through real services."""

import copy
import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof import EpisodeSettings, SlotproofError, ToolCall
from slotproof._families.agenda.answers import AgendaProposal
from slotproof._families.agenda.task import AgendaTask
from slotproof.v1 import task_pb2
from slotproof_oracle.core.rewards import OPTIMALITY_TOLERANCE, Optimum, reward_and_metrics
from tests.support.agendas import at, beyond_greedy

MODES = ("utility", "ratio", "gain", "optimal")

# Chicago's clocks go forward on Sunday 14 March, so on Monday Ana works 14:00Z to 17:00Z and likes
# 15:00Z to 17:00Z. First fit scores (0.5 + 1 + 1) / 3. The best is 2.9 / 3, since one of the two
# meetings must touch her event at 17:00Z.
TASK = {
    "family": "agenda",
    "task_id": "secret-label",
    "seed": 918273645,
    "difficulty": "secret-preset",
    "start_time": "2027-03-15T00:00:00Z",
    "end_time": "2027-03-16T00:00:00Z",
    "step_minutes": 60,
    "score_check_budget": 2,
    "people": [
        {
            "person_id": "ana",
            "time_zone": "America/Chicago",
            "working_hours": [{"weekdays": [1, 5], "start": "09:00", "end": "12:00"}],
            "preferred_hours": {"start": "10:00", "end": "12:00"},
            "early_penalty_per_hour": 0.5,
            "back_to_back_penalty": 0.1,
            "busy": [
                {
                    "start_time": "2027-03-15T17:00:00Z",
                    "end_time": "2027-03-15T18:00:00Z",
                    "bump_penalty": 0.0,
                }
            ],
        },
        {"person_id": "bo"},
    ],
    "rooms": [{"room_id": "pine", "capacity": 2}],
    "meetings": [
        {
            "meeting_id": "plan",
            "duration_minutes": 60,
            "room_ids": ["pine"],
            "attendees": [{"person_id": "ana"}, {"person_id": "bo", "optional": True}],
        },
        {"meeting_id": "review", "duration_minutes": 60, "attendees": [{"person_id": "ana"}]},
    ],
    "gaps": [{"first_meeting_id": "plan", "second_meeting_id": "review", "ordered": True}],
}
FIRST_FIT, BEST = 2.5 / 3, 2.9 / 3


def task(**changes):
    return AgendaTask.model_validate(TASK | changes)


def impossible():
    return task(gaps=[TASK["gaps"][0] | {"minutes": 120}])


def schedule(plan_hour, review_hour):
    return [
        {"meeting_id": "plan", "start_time": f"2027-03-15T{plan_hour}:00:00Z", "room_id": "pine"},
        {"meeting_id": "review", "start_time": f"2027-03-15T{review_hour}:00:00Z"},
    ]


@pytest.fixture
def play(client):
    def start(chosen=None, **given_settings):
        opened = client.create_episode(chosen or task(), settings=EpisodeSettings(**given_settings))
        return client.join(opened.token), lambda: client.get_episode(opened.episode_id)

    return start


@pytest.mark.parametrize(
    ("hours", "rewards"),
    [
        ((15, 16), (BEST, 1, 1, 1)),
        ((14, 15), (FIRST_FIT, FIRST_FIT / BEST, 0, 0)),
        ((14, 16), (2.4 / 3, 2.4 / 2.9, 0, 0)),
        ((16, 15), (0, 0, 0, 0)),
    ],
)
def test_each_reward_mode(play, hours, rewards):
    for mode, expected in zip(MODES, rewards, strict=True):
        agent, result = play(reward_mode=mode)
        agent.call("submit_schedule", schedule=schedule(*hours))
        assert (result().outcome, result().reward) == ("finished", pytest.approx(expected))


def test_gain_is_the_default_and_is_linear_above_the_baseline(play):
    agent, result = play(beyond_greedy())
    # In thirds: first fit earns 1.8, greedy 2.2, this 2.4, and the best 2.8.
    hours = {"long": "14:00", "short": "13:00", "apart": "13:00"}
    entries = [{"meeting_id": name, "start_time": at(clock)} for name, clock in hours.items()]
    agent.call("submit_schedule", schedule=entries)
    assert result().settings.reward_mode == "gain"
    assert result().reward == pytest.approx(0.2 / 0.6)


@pytest.mark.parametrize("mode", MODES)
def test_a_declaration_earns_1_only_on_an_infeasible_task(play, mode):
    replies = []
    for chosen, expected in ((impossible(), 1), (task(), 0)):
        agent, result = play(chosen, reward_mode=mode)
        replies.append((agent.prompt, agent.call("declare_infeasible")))
        episode = result()
        assert (episode.outcome, episode.reward) == ("finished", expected)
        assert episode.metrics["submission_valid"] == expected
        assert episode.metrics["submission_optimal"] == expected
        assert [v.kind for v in episode.violations] == ([] if expected else ["task_is_feasible"])
    assert replies[0] == replies[1]


@pytest.mark.parametrize("mode", MODES)
def test_nothing_else_earns_anything_on_an_infeasible_task(play, client, mode):
    for answer in ([], schedule(14, 16)):
        agent, result = play(impossible(), reward_mode=mode)
        agent.call("submit_schedule", schedule=answer)
        assert (result().reward, result().metrics["submission_optimal"]) == (0, 0)
    assert client.score(impossible(), None, reward_mode=mode).reward == 0


def test_a_declaration_cannot_be_checked(play, client):
    agent, _ = play(impossible())
    reply = agent.call("check_schedule", schedule=[], infeasible=True)
    assert reply["details"]["unknown_fields"][0]["field"] == "infeasible"
    with pytest.raises(SlotproofError, match="cannot be checked"):
        client.check(impossible(), AgendaProposal(infeasible=True))


def test_scores_within_the_proofs_tolerance_are_optimal_and_capped():
    proved = task_pb2.Solution(status=task_pb2.SOLVE_STATUS_OPTIMAL, best_score=0.9, agenda={})

    def rewards(score):
        verdict, optimum = (
            task_pb2.Verdict(valid=True, score=score),
            Optimum.of(proved, 0.5, OPTIMALITY_TOLERANCE),
        )
        modes = (task_pb2.RewardMode.Value(f"REWARD_MODE_{mode.upper()}") for mode in MODES)
        return [reward_and_metrics(verdict, optimum, mode)[0] for mode in modes]

    assert rewards(0.9 + 9e-7) == [0.9, 1, 1, 1]
    assert rewards(0.9 - 9e-7)[1:] == [1, 1, 1]
    assert rewards(0.9 - 2e-6)[3] == 0
    with pytest.raises(SlotproofError, match="disagree"):
        rewards(0.91)


def test_checks_are_budgeted_and_explain_the_score(play):
    agent, result = play()
    good = agent.call("check_schedule", schedule=schedule(14, 15))
    assert good["score"] == pytest.approx(FIRST_FIT)
    assert good["attendee_utilities"] == {"plan": {"ana": 0.5, "bo": 1}, "review": {"ana": 1}}
    bad = agent.call("check_schedule", schedule=schedule(16, 15))
    assert [each["kind"] for each in bad["hard_violations"]] == ["gap_not_kept"]
    assert agent.call("check_schedule", schedule=[])["error_type"] == "budget_exhausted"
    assert result().outcome == "running"


def test_a_person_is_shown_in_utc_on_both_sides_of_a_clock_change(play):
    agent, _ = play(task(start_time="2027-03-12T00:00:00Z"))
    ana = agent.call("view_person", person_id="ana")["person"]
    assert ana["days_utc"] == {
        "2027-03-12": {"working": ["15:00-18:00"], "preferred": "16:00-18:00"},
        "2027-03-15": {
            "working": ["14:00-17:00"],
            "preferred": "15:00-17:00",
            "busy": ["17:00-18:00 bump 0.0"],
        },
    }


def test_shifts_that_touch_or_cross_midnight_are_one_range(play):
    hours = [
        {"weekdays": [7], "start": "22:00", "end": "02:00"},
        {"start": "02:00", "end": "03:00"},
    ]
    agent, _ = play(task(people=[TASK["people"][0], {"person_id": "bo", "working_hours": hours}]))
    days = agent.call("view_person", person_id="bo")["person"]["days_utc"]
    assert days == {"2027-03-15": {"working": ["00:00-03:00"]}}


def test_both_meetings_show_their_gap(play):
    agent, _ = play()
    for name in ("plan", "review"):
        meeting = agent.call("view_meeting", meeting_id=name)["meeting"]
        assert meeting["gaps"] == [TASK["gaps"][0] | {"minutes": 0}]
        assert "latest_end_time" not in meeting


def test_nothing_names_the_task_its_seed_or_its_optimum(play):
    agent, result = play()
    seen = [
        agent.prompt,
        agent.call("view_person", person_id="ana"),
        agent.call("view_room", room_id="pine"),
        agent.call("view_meeting", meeting_id="plan"),
        agent.call("check_schedule", schedule=schedule(14, 16)),
        agent.call("submit_schedule", schedule=schedule(14, 16)),
        agent.call("declare_infeasible"),
    ]
    for secret in ("secret", "918273645", "0.966", "0.833", result().task_digest):
        assert secret not in json.dumps(seen)


def test_a_name_cannot_add_a_line_to_the_prompt(play):
    rooms = [{"room_id": "pine", "display_name": "x\nStep: 5 minutes\u2028Step: 6 minutes"}]
    lines = play(task(rooms=rooms))[0].prompt.splitlines()
    assert [line for line in lines if line.startswith("Step")] == ["Step: 60 minutes"]


def test_schemas_stand_alone_and_accept_the_prompts_example(play):
    agent, _ = play()
    schemas = {tool.name: tool.input_schema for tool in agent.tools}
    assert "$" not in json.dumps(schemas)
    name, _, arguments = agent.prompt.splitlines()[-1].partition(" ")
    jsonschema.validate(json.loads(arguments), schemas[name])
    assert agent.turn([ToolCall(tool=name, arguments=arguments)])[0]["ok"]
    assert "Example call" not in play(prompt_example=False)[0].prompt


@pytest.mark.parametrize(
    "text", ["2027-03-15T16:00:00", "02/11/2026 9:30 AM", "2027-02-30T16:00:00Z", "16:00", ""]
)
def test_a_bad_time_is_a_format_error_that_changes_nothing(play, text):
    agent, result = play()
    entries = schedule(15, 16)
    entries[1]["start_time"] = text
    for tool in ("check_schedule", "submit_schedule"):
        reply = agent.call(tool, schedule=entries)
        assert (reply["error_type"], reply["score_checks_remaining"]) == ("format_error", 2)
        assert reply["details"]["field"] == "schedule[1].start_time"
        assert reply["details"]["received"] == text
        assert "2027-03-15T14:00:00Z" in reply["details"]["expected_format"]
    assert result().outcome == "running"


def test_every_nested_fault_is_reported_at_once(play):
    entries = [
        {"meeting_id": "plan", "start": "x", "room_id": 3},
        {"meeting_id": "review", "start_time": 9, "absent_person_ids": [None]},
        "plan",
    ]
    reply = play()[0].call("submit_schedule", schedule=entries)
    assert reply["error_type"] == "validation_error"
    details = reply["details"]
    assert details["missing_required_fields"] == ["schedule[0].start_time"]
    assert details["unknown_fields"] == [
        {"field": "schedule[0].start", "did_you_mean": "start_time"}
    ]
    assert [tuple(each.values()) for each in details["invalid_fields"]] == [
        ("schedule[0].room_id", "string", "integer"),
        ("schedule[1].start_time", "string", "integer"),
        ("schedule[1].absent_person_ids[0]", "string", "null"),
        ("schedule[2]", "object", "string"),
    ]


def test_an_unknown_id_gets_the_nearest_one(play):
    reply = play()[0].call("view_meeting", meeting_id="reveiw")
    assert (reply["error_type"], reply["details"]["did_you_mean"]) == ("not_found", "review")
    agent, _ = play(task(rooms=[], meetings=TASK["meetings"][1:], gaps=[]))
    assert agent.call("view_room", room_id="pine")["error_type"] == "not_found"


def test_any_offset_order_and_null_are_the_same_answer(play):
    agent, result = play()
    plan, review = schedule(15, 16)
    review |= {
        "start_time": "2027-03-15T11:00:00-05:00",
        "room_id": None,
        "absent_person_ids": None,
    }
    agent.call("submit_schedule", schedule=[review, plan])
    assert result().reward == 1


def test_a_wordy_schedule_of_100_meetings_fits_in_one_call(play):
    entry = {
        "meeting_id": "platform-2-incident-review-2",
        "start_time": "2027-03-15T11:00:00-05:00",
        "room_id": "maple-2",
        "absent_person_ids": ["ximena-2", "viktor-2", "carmen-2"],
    }
    text = json.dumps({"schedule": [entry] * 100}, indent=4)
    assert play()[0].turn([ToolCall(tool="check_schedule", arguments=text)])[0]["ok"]


_AWKWARD = st.sampled_from(
    [
        *("ana", "bo", "plan", "pine", "", " ", "\x00", "\ud800", "x" * 201, 10**40, 1e308),
        *("1971-01-01T00:00:00+14:00", "2199-12-31T23:59:59Z", "0001-01-01T00:00:00+23:59"),
    ]
)
_JSON = st.recursive(
    _AWKWARD | st.none() | st.booleans() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
_FIELDS = ("meeting_id", "start_time", "room_id", "absent_person_ids", "schedule", "person_id")


@settings(max_examples=60)
@given(field=st.sampled_from(_FIELDS), value=_AWKWARD | _JSON)
def test_whatever_an_agent_sends_gets_a_reply(client, field, value):
    entries = copy.deepcopy(schedule(15, 16))
    entries[0][field] = value
    opened = client.create_episode(task())
    agent = client.join(opened.token)
    calls = [
        ToolCall(tool=tool.name, arguments=json.dumps(arguments))
        for tool in agent.tools
        for arguments in ({field: value}, {"schedule": entries})
    ]
    assert all("remaining_turns" in reply for reply in agent.turn(calls))
    assert client.get_episode(opened.episode_id).outcome != "failed"


@pytest.mark.parametrize(
    "entries",
    [[{}] * 2_000, [{}] * 2_001, [schedule(15, 16)[0] | {"absent_person_ids": [1] * 2_000}] * 8],
)
def test_a_flood_of_faults_gets_a_short_reply(play, entries):
    reply = play()[0].call("check_schedule", schedule=entries)
    assert reply["error_type"] == "validation_error"
    assert len(json.dumps(reply)) < 60_000
