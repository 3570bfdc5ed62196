"""Hypothesis against the parsers themselves, for inputs that look like no valid one."""

import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotproof import SlotproofError
from slotproof._files.json_records import read_records
from slotproof_env.core.arguments import parse_arguments
from slotproof_env.core.tools import ToolError
from slotproof_env.families.registry import FAMILIES
from slotproof_env.server.transcripts.messages import read_turns

TOOLS = [tool for family in FAMILIES.values() for tool in family.tools.values()]
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)


def values(keys):
    return st.recursive(
        _SCALARS | keys,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


@settings(max_examples=200)
@given(st.sampled_from(TOOLS), values(st.sampled_from(["email", "dateTime", "date", "id"])))
@pytest.mark.long
def test_any_value_in_every_field_of_a_tool_is_read_or_gets_a_reply(tool, value):
    with suppress(ToolError):
        text = json.dumps(dict.fromkeys(tool.schema["properties"], value))
        assert isinstance(parse_arguments(tool, text), tool.arguments)


@settings(max_examples=60)
@given(values(st.sampled_from(["function", "name", "arguments", "type"])))
def test_any_assistant_message_is_read_as_turns_or_is_refused(value):
    for key in ("tool_calls", "function_call", "content"):
        with suppress(SlotproofError):
            assert len(read_turns(json.dumps([{"role": "assistant", key: value}]))) >= 1


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.text(max_size=3), st.integers(0, 200_000)), max_size=4))
def test_records_of_any_length_are_read_back_in_any_layout(lengths):
    records = [{key: "x" * length for key, length in each.items()} for each in lengths]
    for text in (json.dumps(records, indent=1), "\n".join(map(json.dumps, records))):
        assert [record.value for record in read_records(io.StringIO(text))] == records
