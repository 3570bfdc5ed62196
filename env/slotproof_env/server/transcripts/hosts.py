"""Undoes what an MCP host or a harness does to a tool's name and arguments."""

import re
from collections.abc import Collection, Iterator, Sequence

from slotproof_env.core.limits import MAX_TOOL_NAME
from slotproof_env.server.transcripts.steps import Call, as_text, first, first_text, parsed

_SEPARATOR = re.compile(r"[_.:/-]")
# No tool's own name could begin like this.
_CLEAR_PREFIX = re.compile(r"mcp[_-].*|.*(__|[.:/])|.*slotproof.*", re.IGNORECASE)
_MCP_PREFIX = re.compile(r"mcp[_-]|.*_mcp_")


def restore_calls(calls: Sequence[Call], tools: Collection[str]) -> None:
    """Gives each call to one of `tools` that tool's own name, and leaves the others as they are."""
    for call in calls:
        if call.name not in tools:
            _unwrap(call, tools)
    splits = [_split(call.name, tools) for call in calls]
    prefixes = {prefix for prefix, tool in splits if tool}
    names_us = any("slotproof" in prefix.lower() for prefix in prefixes)
    for call, (prefix, tool) in zip(calls, splits, strict=True):
        # Beside tools with no prefix, "bulk_events_delete" is a name that the model made up.
        is_made_up = prefix and "" in prefixes and not _CLEAR_PREFIX.fullmatch(prefix)
        is_other_servers = (
            names_us and _MCP_PREFIX.match(prefix) and "slotproof" not in prefix.lower()
        )
        if tool and not is_made_up and not is_other_servers:
            call.name = tool


def misspelt(calls: Sequence[Call], tools: Collection[str]) -> Iterator[tuple[Call, str]]:
    """Calls that differ in case or punctuation from a tool which is never called by its name."""
    strays = [call for call in calls if not _split(call.name, tools)[1]]
    unused = set(tools) - {call.name for call in calls} if strays else ()
    by_letters = {_letters(tool): tool for tool in unused}
    for call in strays:
        name = call.name[-MAX_TOOL_NAME:]
        starts = (0, *(separator.end() for separator in _SEPARATOR.finditer(name)))
        if tool := next(filter(None, (by_letters.get(_letters(name[n:])) for n in starts)), None):
            yield call, tool


def restore_arguments(call: Call) -> None:
    """Some templates and exports encode arguments that are already JSON text once more."""
    if call.arguments.startswith('"') and isinstance(inner := parsed(call.arguments), str):
        call.arguments = inner if isinstance(parsed(inner), dict) else call.arguments


def _letters(name: str) -> str:
    return _SEPARATOR.sub("", name).lower()


def _unwrap(call: Call, tools: Collection[str]) -> None:
    """Some hosts give the model one tool, such as `use_mcp_tool`, which calls all the others."""
    if "tool" in call.name.lower() and isinstance(fields := parsed(call.arguments), dict):
        name = first_text(fields, "tool_name", "toolName", "tool", "name") or ""
        arguments = first(fields, "arguments", "args", "input", "parameters")
        if arguments is not None and _split(name, tools)[1]:
            call.name, call.arguments = name, as_text(arguments)


def _split(name: str, tools: Collection[str]) -> tuple[str, str | None]:
    """Returns what names the server, and the longest name of a tool that follows it."""
    if name in tools or len(name) > MAX_TOOL_NAME:
        return "", name if name in tools else None
    # LibreChat puts the server last.
    tool, _, server = name.partition("_mcp_")
    if tool in tools:
        return f"mcp_{server}", tool
    ends = (separator.end() for separator in _SEPARATOR.finditer(name))
    return next(((name[:end], name[end:]) for end in ends if name[end:] in tools), ("", None))
