"""Reads a call or a reply from one part of a message, in any SDK's spelling."""

import re
from collections.abc import Iterator
from typing import Any

from slotproof._errors import SlotproofError, invalid_field
from slotproof_env.server.transcripts.steps import (
    Boundary,
    Call,
    Reply,
    Step,
    as_text,
    first,
    first_text,
    parsed,
)

_IDS = ("call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId")
_NAMES = ("name", "toolName", "tool_name", "function")
_ARGUMENTS = ("arguments", "args", "input", "rawInput", "parameters")
_RESULTS = ("output", "result", "response", "content")
_ERRORS = ("is_error", "isError", "error", "errorText")
# A call with no arguments may have these. Any other field might hold them under a name not known.
_BESIDE_ARGUMENTS = {
    *(*_IDS, *_NAMES, *_ARGUMENTS, *_RESULTS, *_ERRORS, "id", "type", "index", "state", "status"),
    *("step", "server_name", "server_label", "providerExecuted", "providerOptions"),
}
_CALL_TYPES = (
    *("tool_use", "mcp_tool_use"),  # Anthropic, and Inspect for a provider's own MCP client
    *("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request"),  # Responses
    *("tool-call", "dynamic-tool"),  # Vercel
    *("tool_call", "tool_call_chunk", "invalid_tool_call"),  # LangChain
)
_REPLY_TYPES = (
    *("tool_result", "mcp_tool_result", "server_tool_result", "tool-result", "tool-error"),
    *("function_call_output", "function_call_result", "custom_tool_call_output"),
)
# Gemini, Bedrock and Vercel's version 4 name the kind of a part by a key.
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "toolInvocation")
_REPLY_KEYS = ("functionResponse", "function_response", "toolResult")
# These cannot reach an episode: reasoning, lists of tools, approvals and a provider's own tools.
_INERT_TYPE = re.compile(
    r"reasoning|(redacted_)?thinking|mcp_list_tools|mcp_approval_response|tool-approval-\w+"
    r"|server_tool_(use|call)|(web_search|web_fetch|tool_search|(bash_|text_editor_)?code_execution)\w*"
    r"|(file_search|code_interpreter|image_generation)_call"
)
_NAMES_A_CALL = re.compile(
    r"(tool|function|mcp|shell|computer)[_-]?(use|call|invocation|request)s?(_chunks?)?\b",
    re.IGNORECASE,
)
_UNFINISHED_STATES = ("partial-call", "input-streaming")


def read_part(part: dict[str, Any], at: str) -> Iterator[Step]:
    kind = first_text(part, "type") or ""
    if kind == "server_tool_call" and isinstance(extras := part.get("extras"), dict):
        # LangChain calls every tool of a provider's MCP client "remote_mcp".
        if name := first_text(extras, "tool_name"):
            yield read_call(part | {"name": name}, at)
    elif _INERT_TYPE.fullmatch(first_text(part, "tool_type") or kind):
        return
    elif kind == "step-start":
        yield Boundary()
    elif kind in _REPLY_TYPES:
        yield read_reply(part)
    elif (inner := first(part, *_CALL_KEYS)) is not None:
        yield read_call(_with_integers(inner) if "toolUse" not in part else inner, at)
    elif isinstance(inner := first(part, *_REPLY_KEYS), dict):
        yield read_reply({"call_id": inner.get("id")} | inner)
    elif kind in _CALL_TYPES:
        yield (call := read_call(part, at))
        # A provider runs an MCP call at once, so the next one may depend on its reply.
        if call.reply and kind in ("tool_use", "mcp_call"):
            yield Boundary()
    elif kind.startswith("tool-") and "toolCallId" in part:
        yield read_call({"toolName": kind.removeprefix("tool-")} | part, at)
    elif looks_like_a_call(part):
        raise not_understood(at)


def read_call(entry: object, at: str) -> Call:
    # Data sets store each call as JSON text.
    fields = parsed(entry) if isinstance(entry, str) else entry
    if not isinstance(fields, dict):
        raise not_understood(at)
    if isinstance(inner := first(fields, "function", "custom"), dict):
        fields = {name: fields.get(name) for name in (*_IDS, "id", "index")} | inner
    if fields.get("state") in _UNFINISHED_STATES or first(fields, "partialArgs", "partial_args"):
        raise invalid_field(at, "is a call that was still being streamed; save the whole message")
    index = fields["index"] if type(fields.get("index")) is int else None
    name, arguments = first(fields, *_NAMES), _arguments(fields)
    is_fragment = name is None and index is not None
    has_more = any(value for key, value in fields.items() if key not in _BESIDE_ARGUMENTS)
    if not (isinstance(name, str) or is_fragment) or (arguments is None and has_more):
        raise not_understood(at)
    call_id = first_text(fields, "approval_request_id", *_IDS, "id")
    call = Call(name or "", as_text(arguments), call_id, index)
    if first(fields, "output", "result", "errorText") is not None or _has_failed(fields):
        call.reply = read_reply(fields)
    return call


def read_reply(fields: dict[str, Any]) -> Reply:
    result = first(fields, *_RESULTS, "value", "errorText")
    is_error = bool(any(map(fields.get, _ERRORS)) or _has_failed(fields))
    # Vercel's version 5 marks an error in the output's own type.
    is_error |= isinstance(result, dict) and result.get("type") in ("error-text", "error-json")
    return Reply(as_text(result), is_error, first_text(fields, *_IDS), first_text(fields, *_NAMES))


def looks_like_a_call(value: object) -> bool:
    """Whether anything at any depth is named as a call, or has a name and arguments."""
    unseen = [value]
    while unseen:
        if isinstance(each := unseen.pop(), list):
            unseen += each
        elif isinstance(each, dict):
            held = [key for key, inner in each.items() if inner and type(inner) in (dict, list)]
            if any(map(_NAMES_A_CALL.search, [first_text(each, "type") or "", *held])):
                return True
            if first_text(each, *_NAMES, "tool") and first(each, *_ARGUMENTS) is not None:
                return True
            unseen += (inner for key, inner in each.items() if key != "usage")
    return False


def not_understood(at: str) -> SlotproofError:
    shape = '{"function": {"name": ..., "arguments": ...}}'
    problem = "looks like a tool call, but is in no form that is known"
    return invalid_field(at, f'{problem}; write it in "tool_calls" as {shape}')


def _has_failed(fields: dict[str, Any]) -> bool:
    state = first(fields, "state", "status")
    return state in ("error", "failed", "output-error", "output-denied")


def _arguments(fields: dict[str, Any]) -> object:
    # Where a harness could not parse the arguments, or has yet to, it keeps their text elsewhere.
    if error := first_text(fields, "parse_error"):
        return error.partition("arguments:\n\n")[2].rpartition("\n\nError details: ")[0] or error
    arguments = first(fields, *_ARGUMENTS)
    return arguments or first_text(fields, "partial_json") or arguments


def _with_integers(value: object) -> object:
    """Gemini's arguments pass through a protobuf `Struct`, which turns 60 into 60.0."""
    if isinstance(value, dict):
        return dict(zip(value, map(_with_integers, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_with_integers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
