"""Reads the calls and replies that are written in a message's text, in Hermes tags."""

import ast
import json
import re
from collections.abc import Iterator

from slotproof._errors import invalid_field
from slotproof_env.core.limits import MAX_ARGUMENT_CHARACTERS
from slotproof_env.server.transcripts.parts import not_understood, read_call
from slotproof_env.server.transcripts.steps import Call, Reply, parsed

_TAG = re.compile(r"</think>|</?tool_(?:call|response)>")
# Each costs one more attempt to parse the element.
_MAX_TAGS_IN_STRINGS = 8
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
            r"""\A(```\w*\s)?[\[{][\[{\s]*["'](arguments|parameters|tool_calls)["']:""",
            r"\A\[?[\w.]+\((\)|\w+=|\{)",  # A call as Python writes it
        )
    ),
    re.MULTILINE,
)


def read_response(text: str, at: str, *, has_calls: bool) -> Iterator[Call | Reply]:
    """Reads what the model wrote. Beside calls that a harness parsed, other notations are prose."""
    pieces = list(_pieces(text))
    # A call that the model only thought of was not made. A template may supply the opening tag.
    start = next((n for n, (tag, _) in enumerate(pieces) if tag == "</think>"), 0)
    for tag, body in pieces[start:]:
        if tag == "<tool_response>":
            yield Reply(body)
        elif tag == "<tool_call>":
            yield from read_json_calls(body, at)
        elif not has_calls and (tag == "</tool_call>" or _OTHER_NOTATION.search(body)):
            raise not_understood(at)


def read_json_calls(text: str, at: str) -> Iterator[Call]:
    """Reads one call, or a list of them."""
    text = _FENCE.sub("", text.strip()).strip()
    if not (value := parsed(text) or _python_literal(text)):
        problem = "holds a tool call that is not JSON"
        raise invalid_field(at, f'{problem}; write it as {{"name": ..., "arguments": {{...}}}}')
    for entry in value if isinstance(value, list) else [value]:
        yield read_call(entry, at)


def read_replies(text: str) -> list[Reply]:
    return [Reply(body) for tag, body in _pieces(text) if tag == "<tool_response>"]


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    """Each element's tag and body, and the text between them after any stray tag."""
    tags = [*_TAG.finditer(text)]
    ends = [*(tag.start() for tag in tags), len(text)]
    yield "", text[: ends[0]].strip()
    number = 0
    while number < len(tags):
        tag, start = tags[number][0], tags[number].end()
        number += 1
        if not tag.startswith("</"):
            # A tag within a JSON string is a user's or an agent's text, and closes nothing.
            tried = range(number, min(number + _MAX_TAGS_IN_STRINGS + 1, len(ends)))
            number = next((n for n in tried if parsed(text[start : ends[n]])), number)
        yield tag, text[start : ends[number]].strip()
        if number < len(tags) and tags[number][0] == tag.replace("<", "</"):
            yield "", text[tags[number].end() : ends[number + 1]].strip()
            number += 1


def _python_literal(text: str) -> object:
    """Hermes' own parser takes a call in Python's notation too, and its data sets hold some."""
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        return None
    try:
        return parsed(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
