"""Says how a reply on replay differs from the one that a transcript recorded."""

from collections.abc import Iterator
from typing import Any

from slotproof._text import quoted
from slotproof_env.server.transcripts.steps import parsed

# These follow from the budgets, the tool's alias or an id, and say nothing of what a call did.
_NOT_COMPARED = {
    *("remaining_turns", "tool_calls_remaining", "score_checks_remaining", "warning", "tool"),
    *("etag", "nextPageToken", "nextSyncToken", "htmlLink", "resourceId"),
    *("conferenceData", "hangoutLink"),
}
_MAX_WRAPPERS = 6


def episode_reply(text: str) -> dict[str, Any] | None:
    """Finds the episode's own reply, which harnesses wrap in objects, lists and JSON text."""
    level: list[object] = [text]
    for _ in range(_MAX_WRAPPERS):
        values = [parsed(each) if isinstance(each, str) else each for each in level]
        level = []
        for value in values:
            if isinstance(value, dict) and isinstance(value.get("ok"), bool):
                return value
            if isinstance(value, dict | list):
                level += value.values() if isinstance(value, dict) else value
            elif isinstance(value, str):
                level.append(value)
    return None


def difference(was: dict[str, Any] | None, now: dict[str, Any]) -> str | None:
    """Only what both replies have is compared, since a harness may keep a part or nothing."""
    if was is None:
        return None
    if now["ok"] and not was["ok"]:
        return "the record has an error, but the call succeeded on replay"
    if was["ok"] and not now["ok"]:
        return f"the record has a success, but the replay refused the call: {now['message']}"
    # How much an error says depends on the settings.
    compared = now if now["ok"] else {"error_type": now["error_type"]}
    return next(_differences(was, compared, ""), None)


def _differences(was: object, now: object, path: str) -> Iterator[str]:
    if isinstance(was, dict) and isinstance(now, dict):
        for name in now:
            if name in was and name not in _NOT_COMPARED:
                yield from _differences(was[name], now[name], f"{path}.{name}" if path else name)
    elif isinstance(was, list) and isinstance(now, list):
        if len(was) != len(now):
            yield f"the length of {path} is {len(was):,} in the record, and {len(now):,} on replay"
        for number, pair in enumerate(zip(was, now, strict=False)):
            yield from _differences(*pair, f"{path}[{number}]")
    elif was != now:
        yield f"{path} is {quoted(was)} in the record, and {quoted(now)} on replay"
