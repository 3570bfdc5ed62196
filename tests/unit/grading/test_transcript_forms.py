"""How messages become turns, in the form of each harness."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof import SlotproofError
from slotproof_env.families.workspace.tools import ALIASES, TOOLS
from slotproof_env.server.transcripts import hosts
from slotproof_env.server.transcripts.departures import episode_reply
from slotproof_env.server.transcripts.messages import read_turns
from slotproof_env.server.transcripts.steps import Call
from tests.support.transcripts import FORMS, Exchange

AWKWARD = 'a "quoted" </tool_call> and </think> and </tool_response>'
TURNS = [
    [
        Exchange("a", "look", {"day": 1, "at": {"share": 0.5}}, {"ok": True, "n": 1}),
        Exchange("b", "look", {"day": 2}, {"ok": False, "n": 2}),
    ],
    [Exchange("c", "finish", {}, {"ok": True, "n": 3})],
]
CALL = {"name": "look", "arguments": {"day": 1}}


def read(*messages, **options):
    return read_turns(json.dumps(messages), **options)


def names(*messages, **options):
    return [[call.name for call in turn] for turn in read(*messages, **options)]


def said(content=None, **fields):
    return {"role": "assistant", "content": content, **fields}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_turns_arguments_and_replies(form):
    turns = read({"role": "user", "content": "Use <tool_call> tags."}, *FORMS[form](TURNS))
    for call in (call for turn in turns for call in turn):
        hosts.restore_arguments(call)
    assert [[(c.name, c.arguments, episode_reply(c.reply.text)) for c in t] for t in turns] == [
        [(e.name, e.sent, e.reply) for e in turn] for turn in TURNS
    ]


def test_a_tag_within_a_string_is_text():
    turn = [Exchange("a", "note", {"text": AWKWARD}, {"ok": True, "text": AWKWARD})]
    ((call,),) = read(*FORMS["hermes"]([turn]))
    assert (call.arguments, call.reply.text) == (turn[0].sent, turn[0].got)


def test_a_last_tag_may_be_left_open_by_a_stop_sequence():
    assert names(said(f"<tool_call>{json.dumps(CALL)}" * 2)) == [["look", "look"]]


def test_calls_that_a_provider_ran_take_a_turn_each_and_an_approved_one_is_made_once():
    use = {"type": "mcp_tool_use", "id": "a", "name": "look", "server_name": "s", "input": {}}
    result = {"type": "mcp_tool_result", "tool_use_id": "a", "content": []}
    assert names(said([use, result, use | {"id": "b"}])) == [["look"], ["look"]]

    item = {"name": "look", "arguments": "{}", "server_label": "s"}
    items = [
        {"type": "mcp_list_tools", "tools": [{"name": "look", "parameters": {}}]},
        item | {"type": "mcp_approval_request", "id": "ask"},
        {"type": "mcp_approval_response", "approval_request_id": "ask", "approve": True},
        item | {"type": "mcp_call", "id": "a", "approval_request_id": "ask", "output": "1"},
        item | {"type": "mcp_call", "id": "b", "output": "2"},
    ]
    assert [[call.reply.text for call in turn] for turn in read(*items)] == [["1"], ["2"]]


@pytest.mark.parametrize(
    "message",
    [
        {"type": "ai", "invalid_tool_calls": [{"name": "look", "args": '{"day"', "error": "x"}]},
        said(
            tool_calls=[
                {"function": "look", "arguments": {}}
                | {"parse_error": 'Error parsing arguments:\n\n{"day"\n\nError details: x'}
            ]
        ),
        said(
            [
                {
                    "type": "tool-look",
                    "toolCallId": "a",
                    "state": "output-error",
                    "rawInput": '{"day"',
                }
            ]
        ),
    ],
)
def test_arguments_that_the_harness_could_not_parse_stay_as_they_were_written(message):
    assert [call.arguments for call in read(message)[0]] == ['{"day"']


@pytest.mark.parametrize(
    ("message", "field"),
    [
        (said(tool_calls=[{"name": "look", "payload": {"day": 1}}]), ".tool_calls[0]"),
        (said(tool_calls=[{"index": 3, "function": {"arguments": "}"}}]), ""),
        (said(tool_calls=7), ".tool_calls"),
        (said(actions=[CALL]), ""),
        (said([{"kind": "step", "do": CALL}]), ".content[0]"),
        (said([[CALL]]), ".content[0]"),
        (
            said([{"type": "tool-look", "toolCallId": "a", "state": "input-streaming"}]),
            ".content[0]",
        ),
        (said([{"functionCall": {"name": "look", "partialArgs": [{}]}}]), ".content[0]"),
        (said('<tool_call>{"name": "look", "arguments": {</tool_call>'), ".content"),
        (said("<tool_call><function=look></function></tool_call>"), ".content"),
        (said(json.dumps(CALL)), ".content"),
        (said(f"Here:\n```json\n{json.dumps(CALL, indent=2)}\n```"), ".content"),
        (said("[TOOL_CALLS]look[ARGS]{}"), ".content"),
        (said("[look(day=1)]"), ".content"),
        (said("Action: look\nAction Input: {}"), ".content"),
        (said('<invoke name="look">'), ".content"),
        ({"role": "user", "parts": [{"functionCall": CALL}]}, ".parts[0]"),
        ({"role": "user", "tool_calls": [CALL]}, ""),
        ({"role": "tool", "result": "ok", **CALL}, ""),
        ({"role": "tool", "content": "a reply to nothing"}, ""),
        ({"role": "robot", "content": "Hello."}, ".role"),
        ({"type": "shell_call", "action": {}}, ""),
        ({"type": "item_reference", "id": "fc_1"}, ""),
        ({"type": "content_block_start", "content_block": {"type": "tool_use"}}, ""),
        (CALL, ""),
    ],
)
def test_what_looks_like_a_call_and_is_not_understood_is_refused(message, field):
    with pytest.raises(SlotproofError) as refusal:
        read(message)
    assert refusal.value.message.startswith(f"messages[0]{field}: ")


def test_a_reply_shows_that_a_call_was_missed():
    missed = said("do look on day 1"), {"role": "tool", "content": "ok"}
    with pytest.raises(SlotproofError, match=r"messages\[1\]: is a tool's reply"):
        read(*missed, said(tool_calls=[CALL]))


def test_prose_is_a_turn_with_no_call():
    assert names(said("I called look(day=1), with the name and the arguments."), said()) == [[], []]


def test_a_verbatim_transcript_has_no_calls_in_its_text():
    assert names(said(f"<tool_call>{json.dumps(CALL)}</tool_call>"), verbatim=True) == [[]]


def restored(*written, arguments="{}"):
    calls = [Call(name, arguments) for name in written]
    hosts.restore_calls(calls, {*TOOLS, *ALIASES})
    return [call.name for call in calls]


@pytest.mark.parametrize(
    "pattern",
    [
        *("mcp__slotproof__{}", "mcp__my_cal__{}", "mcp_cal_{}", "cal__{}", "cal_{}", "cal-{}"),
        *("cal.{}", "cal/{}", "cal:{}", "functions.{}", "{}_mcp_cal"),
    ],
)
def test_a_hosts_name_for_each_tool_is_undone(pattern):
    assert restored(*map(pattern.format, [*TOOLS, *ALIASES])) == [*TOOLS, *ALIASES]


def test_a_made_up_name_and_another_servers_tool_are_left_alone():
    assert restored("events_get", "bulk_events_delete") == ["events_get", "bulk_events_delete"]
    assert restored("mcp__slotproof__finish", "mcp__todo__finish") == [
        "finish",
        "mcp__todo__finish",
    ]


def test_a_tool_that_calls_the_others_is_undone():
    wrapped = json.dumps({"server_name": "cal", "tool_name": "finish", "arguments": {}})
    assert restored("use_mcp_tool", "notes", arguments=wrapped) == ["finish", "notes"]


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _paths(value[key], (*path, key))


@settings(max_examples=300, derandomize=True)
@given(
    st.sampled_from(list(FORMS)),
    st.integers(0, 10**6),
    st.sampled_from([None, 0, True, "", "x", "\ud800", [], [[]], [None], {}, {"type": []}]),
)
def test_any_value_anywhere_is_read_or_refused(form, place, value):
    parent = messages = json.loads(json.dumps(FORMS[form](TURNS)))
    paths = list(_paths(messages))[1:]
    *within, last = paths[place % len(paths)]
    for key in within:
        parent = parent[key]
    parent[last] = value
    with suppress(SlotproofError):
        calls = [call for turn in read(*messages) for call in turn]
        assert all(type(call.name) is type(call.arguments) is str for call in calls)
