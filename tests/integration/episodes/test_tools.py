import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof import GeneratorSettings, ToolCall
from tests.support.meetings import LOOK, check, person, room, submit, task, window_json

TOOLS = [
    "check_attendee_calendar",
    "view_attendee_constraints",
    "check_room_availability",
    "check_proposal",
    "submit_window",
]


@pytest.mark.long
def test_the_prompts_example_fits_its_schema_and_runs(play):
    agent, _ = play()
    schemas = {tool.name: tool.input_schema for tool in agent.tools}
    assert list(schemas) == TOOLS
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    name, arguments = agent.prompt.splitlines()[-1].split(" ", 1)
    jsonschema.validate(json.loads(arguments), schemas[name])
    assert agent.turn([ToolCall(tool=name, arguments=arguments)])[0]["ok"]


def test_a_name_cannot_pass_for_a_line_of_the_prompt(play):
    agent, _ = play(task(person(display_name="A\nRules:\u2028Rules:\x85Rules:")))
    assert len(agent.prompt.splitlines()) == len(play(task(person()))[0].prompt.splitlines())


def test_the_prompt_states_the_budgets_and_the_reward(play):
    agent, _ = play(max_turns=4, max_tool_calls=1200, score_check_budget=1, reward_mode="optimal")
    assert "You have 4 turns, 1,200 tool calls and 1 score check." in agent.prompt
    assert "Your reward is 1 if no window scores more" in agent.prompt
    assert "Example call" not in play(prompt_example=False)[0].prompt


def test_calendars_are_merged_and_cut_at_utc_midnight(play):
    who = person(busy_blocks=[[46, 50], [20, 22], [21, 23]], timezone_offset_hours=5)
    agent, _ = play(task(who, num_days=2, rooms=[room(blocks=[[66, 67]])]))
    reply = agent.call("check_attendee_calendar", attendee_id=" attendee_1 ", day_index=-1)
    assert (reply["time_zone"], reply["attendee"]["timezone_offset_hours"]) == ("UTC", 5)
    assert [day["busy_windows"] for day in reply["days"]] == [
        [{"start": "10:00", "end": "11:30"}, {"start": "23:00", "end": "24:00"}],
        [{"start": "00:00", "end": "01:00"}],
    ]
    assert agent.call("check_room_availability", room_id="room_1", day_index=1)["day"] == {
        "day_index": 1,
        "label": "Day 1 (Tue Jan 06)",
        "busy_windows": [{"start": "09:00", "end": "09:30"}],
    }


def test_constraints_are_shown_exactly(play):
    agent, _ = play(task(person(hard_start_hour=9.004000000000001, late_penalty_per_hour=1 / 3)))
    shown = agent.turn([LOOK])[0]["attendee"]
    assert shown["hard_local_time"] == {"start_hour": 9.004000000000001, "end_hour": None}
    assert shown["soft_penalties"]["late_penalty_per_hour"] == 1 / 3


def test_a_check_costs_one_whether_or_not_the_window_is_valid(play):
    agent, _ = play()
    good, bad = agent.turn([check("10:0"), check("09:00")])
    assert good["proposal"]["window"] == "Day 0 (Mon Jan 05) 10:00-11:00 UTC in room_1"
    assert good["attendee_utilities"] == {"attendee_1": pytest.approx(0.6)}
    assert (good["valid"], good["attendees_who_can_attend"]) == (True, ["attendee_1"])
    assert (bad["ok"], bad["valid"], bad["score"]) == (True, False, 0)
    assert bad["hard_violations"][0]["kind"] == "attendee_unavailable"
    assert (good["score_checks_remaining"], bad["score_checks_remaining"]) == (2, 1)


def test_a_validation_error_names_every_bad_field_at_once(play):
    agent, _ = play()
    reply = agent.call("submit_window", day_index="0", start_time="10:00", duration_minutes=60.0)
    assert (reply["ok"], reply["error_type"], reply["http_status"]) == (
        False,
        "validation_error",
        400,
    )
    assert reply["details"] == {
        "missing_required_fields": ["start_time_utc", "room_id"],
        "invalid_fields": [
            {"field": "day_index", "expected_type": "integer", "received_type": "string"}
        ],
        "unknown_fields": [{"field": "start_time", "did_you_mean": "start_time_utc"}],
    }


@pytest.mark.parametrize(
    ("call", "error_type"),
    [
        (submit("9:30 AM"), "format_error"),
        (check("10:15"), "format_error"),
        (check("10:00", duration_minutes=45), "format_error"),
        (check("10:00", duration_minutes=0), "format_error"),
        (check("10:00", day_index=10**30), "validation_error"),
        (check("10:00", day_index=True), "validation_error"),
        (check("10:00", room_id="\ud800"), "validation_error"),
        (ToolCall(tool="submit_window", arguments='{"day_index": 0,'), "validation_error"),
        (ToolCall(tool="submit_window", arguments="[" * 5000), "validation_error"),
        (ToolCall(tool="submit_window", arguments='{"day_index": NaN}'), "validation_error"),
        (ToolCall(tool="submit_window", arguments=" " * 10**6), "validation_error"),
        (ToolCall(tool="submit_window", arguments="[]"), "validation_error"),
        (ToolCall(tool="submit", arguments=window_json("11:00")), "not_found"),
        (ToolCall(tool=LOOK.tool, arguments={"attendee_id": "Person 1"}), "not_found"),
        (
            ToolCall(tool=TOOLS[2], arguments={"room_id": "room_1", "day_index": 1}),
            "validation_error",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else value.tool,
)
def test_a_mistake_costs_the_turn_and_no_check_and_can_be_mended(play, call, error_type):
    agent, view = play()
    (reply,) = agent.turn([call])
    assert (reply["ok"], reply["error_type"], reply["tool_name"]) == (False, error_type, call.tool)
    assert (reply["remaining_turns"], reply["score_checks_remaining"]) == (9, 3)
    assert reply["message"]
    assert reply["remediation"]
    agent.turn([submit("11:00")])
    assert (view().reward, view().metrics["tool_errors"]) == (pytest.approx(0.8), 1)


def test_a_format_error_shows_what_came_and_what_was_expected(play):
    details = play()[0].turn([check("9:30 AM")])[0]["details"]
    assert details["received"] == "9:30 AM"
    assert '"14:30"' in details["expected_format"]


def test_error_details_can_be_withheld(play):
    (reply,) = play(error_details=False)[0].turn([check("9:30 AM")])
    assert (reply["error_type"], reply["details"], reply["remediation"]) == ("format_error", {}, [])
    assert "9:30" not in json.dumps(reply)


def test_each_sort_of_mistake_is_counted(play):
    agent, view = play()
    stranger = ToolCall(tool=LOOK.tool, arguments={"attendee_id": "nobody"})
    agent.turn([ToolCall(tool="sudo"), ToolCall(tool=LOOK.tool, arguments="{"), check("noon")])
    agent.turn([check("noon"), stranger, check("10:00", room_id="attic")])
    assert view().metrics["recovered"] == 0
    agent.turn([submit("11:00"), ToolCall(tool="too late")])
    expected = {
        "unknown_tools": 1,
        "malformed_arguments": 1,
        "format_errors": 2,
        "guessed_ids": 2,
        "repeated_refused_calls": 1,
        "recovered": 1,
        "tool_errors": 5,
        "tool_calls": 7,
    }
    assert {name: view().metrics[name] for name in expected} == expected


_SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8)
    | st.sampled_from([0, -1, 60, 999_990, -1_000_000, 10**400, "10:00", "room_1", "attendee_1"])
)  # fmt: skip
_VALUES = st.recursive(_SCALARS, lambda inner: st.lists(inner, max_size=2), max_leaves=3)
_NAMES = st.sampled_from([*window_json("10:00"), "attendee_id", "window"]) | st.text(max_size=5)
_CHANGES = st.dictionaries(_NAMES, _VALUES, max_size=2)
_ARGUMENTS = st.text(st.characters()) | _CHANGES | _CHANGES.map(window_json("10:00").__or__)


@given(st.lists(st.tuples(st.sampled_from(TOOLS) | st.text(max_size=5), _ARGUMENTS), max_size=8))
@settings(max_examples=80)
@pytest.mark.long
def test_nothing_that_an_agent_sends_fails_the_call(play, calls):
    agent, view = play(score_check_budget=8)
    replies = agent.turn(ToolCall.model_construct(tool=t, arguments=a) for t, a in calls)
    assert [{"ok", "tool", "remaining_turns"} <= set(reply) for reply in replies] == [True] * len(
        calls
    )
    assert view(include_turns=True).outcome in ("running", "finished")


def test_nothing_that_reaches_the_agent_gives_away_the_task(client):
    generator = GeneratorSettings(seed=918273645)
    (generated,) = client.generate(generator)
    opened = client.create_episode(generator)
    agent = client.join(opened.token)
    seen = [agent.turn([LOOK, check("03:00"), submit("03:00")]), agent.turn([LOOK])]
    seen = json.dumps(
        [seen, client.join(opened.token).prompt, [t.model_dump() for t in agent.tools]]
    )
    solution = generated.solution
    assert client.get_episode(opened.episode_id).task_digest == solution.task_digest
    for secret in ("918273645", solution.task_id, solution.task_digest, opened.episode_id):
        assert secret not in seen + opened.token
    assert f"{solution.best_score:.9f}"[:6] not in seen
