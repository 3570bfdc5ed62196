"""Refuses a transcript whose arguments a table has filled with nulls.

Such a null cannot be told from one that clears a field, so any reward would be a guess.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from slotproof._errors import invalid_field
from slotproof_env.core.tools import Tool
from slotproof_env.server.transcripts.steps import Call, parsed


def refuse_null_filled(turns: Sequence[Sequence[Call]], tools: Mapping[str, Tool[Any]]) -> None:
    """A table gives every call the same fields, so some call has nulls for other tools' fields."""
    calls = [call for turn in turns for call in turn if call.name in tools]
    if not all("null" in call.arguments for call in calls):
        return
    names, most_foreign = None, 0
    for call in calls:
        arguments = parsed(call.arguments)
        if not isinstance(arguments, dict) or arguments.keys() != (names or arguments.keys()):
            return
        names = arguments.keys()
        foreign = names - tools[call.name].schema.get("properties", {}).keys()
        most_foreign = max(most_foreign, sum(arguments[name] is None for name in foreign))
    if most_foreign > 1:
        problem = "every call has the same fields, filled with null, as after Arrow or Parquet"
        raise invalid_field("arguments", f"{problem}; keep each call's arguments as JSON text")
