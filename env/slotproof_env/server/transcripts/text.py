"""Reads the calls and replies that are written in a message's text, in Hermes tags."""

import ast
import json
import re
from collections.abc import Iterator

from slotproof._errors import invalid_field
from slotproof_env.core.limits import MAX_ARGUMENT_CHARACTERS
from slotproof_env.server.transcripts.parts import not_understood, read_call
from slotproof_env.server.transcripts.steps import Call, Reply, parsed

# A tag within a JSON string is an agent's or a user's text, and does not close the element.
_BODY = r'((?:"(?:[^"\\\n]|\\.)*+"|[^<]|<(?!/?\1>))*+)'
_ELEMENT = re.compile(rf"</think>|<(tool_call|tool_response)>{_BODY}(?:</\1>)?")
_FENCE = re.compile(r"\A```(json)?|```\Z")
_OTHER_NOTATION = re.compile(
    "|".join(
        (
            r"</?(\w+:)?(tool|function)[_-]?(call|use)s?\b",
            r"<function[= ]|<(\w+:)?invoke\b|<use_mcp_tool>",  # Llama, Qwen Coder, Claude and Cline
            r"\[TOOL_(CALLS|REQUEST)\]|<\|(python_tag|tool_call)|tool\u2581call",  # Special tokens
            r"\bto=functions\.|```tool_(code|call)|^Action Input:",  # Harmony, Gemma and ReAct
            r"""["'](name|tool|tool_name|action)["']: ?["'][\w.:/-]+["'],\s*"""
            r"""["'](arguments|args|parameters|input|action_input)["']:""",
            r"""\A\s*+(```\w*+\s*+)?[\[{\s]++["'](arguments|parameters|tool_calls)["']:""",
            r"\A\s*+\[?[\w.]++\((\)|\w+=|\{)",  # A call as Python writes it
        )
    ),
    re.MULTILINE,
)


def read_response(text: str, at: str, *, has_calls: bool) -> Iterator[Call | Reply]:
    """Reads what the model wrote. Beside calls that a harness parsed, other notations are prose."""
    elements = list(_ELEMENT.finditer(text))
    # A call that the model only thought of was not made. A template may supply the opening tag.
    start = next((each.end() for each in elements if not each[1]), 0)
    elements = [each for each in elements if each[1] and each.start() >= start]
    if not has_calls and _OTHER_NOTATION.search(_ELEMENT.sub("", text[start:])):
        raise not_understood(at)
    for element in elements:
        if element[1] == "tool_response":
            yield Reply(element[2].strip())
        else:
            yield from read_json_calls(element[2], at)


def read_json_calls(text: str, at: str) -> Iterator[Call]:
    """Reads one call, or a list of them."""
    text = _FENCE.sub("", text.strip()).strip()
    if not (value := parsed(text) or _python_literal(text)):
        problem = "holds a tool call that is not JSON"
        raise invalid_field(at, f'{problem}; write it as {{"name": ..., "arguments": {{...}}}}')
    for entry in value if isinstance(value, list) else [value]:
        yield from read_call(entry, at)


def read_replies(text: str) -> list[Reply]:
    return [Reply(e[2].strip()) for e in _ELEMENT.finditer(text) if e[1] == "tool_response"]


def _python_literal(text: str) -> object:
    """Hermes' own parser takes a call in Python's notation too, and its data sets hold some."""
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        return None
    try:
        return parsed(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
