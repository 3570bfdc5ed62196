"""Finds the tools, fields and texts in a call that the conversation has not shown."""

import re
from collections.abc import Iterator

from tests.harness.teachers.conversation import INSTANT, Call, Conversation, Json

# The rules on times and on evidence judge these.
_DERIVED = ("recurrence", "start_time_utc")
_WORD = re.compile(r"\w[\w-]*")


def unshown(seen: Conversation, call: Call) -> Iterator[str]:
    if (schema := seen.schemas.get(call.tool)) is None:
        yield "the tool is not listed"
        return
    for name in call.arguments.keys() - schema.get("properties", {}).keys():
        yield f"the tool does not list the field {name}"
    yield from _within(seen, "", call.arguments)


def _within(seen: Conversation, name: str, value: Json | list[object] | object) -> Iterator[str]:
    if isinstance(value, dict):
        for field, inner in value.items():
            if name and field not in seen.fields:
                yield f"the field {name}.{field} was never shown"
            yield from _within(seen, field, inner)
    elif isinstance(value, list):
        for each in value:
            yield from _within(seen, name, each)
    elif isinstance(value, str) and name not in _DERIVED and not INSTANT.fullmatch(value):
        for part in _parts(seen, name, value):
            if not seen.shows(part):
                yield f'{name}: "{part}" was never shown'


def _parts(seen: Conversation, name: str, text: str) -> list[str]:
    """What must have been shown for a text to be written."""
    if name == "fields":
        return _WORD.findall(text)
    if name == "question":
        # Its names and dates. A date is shown as the start of an instant.
        names = [word for word in _WORD.findall(text)[1:] if not word.islower()]
        return [word for word in names if not any(f"{word}T" in each for each in seen.texts)]
    if name == "timeZone":
        city = text.rpartition("/")[2].replace("_", " ")
        return [] if text == "UTC" or city in seen.user_words else [text]
    if name == "summary":
        # An interview's title follows a pattern that a description gives with its parts.
        words = set(_WORD.findall(text))
        descriptions = (event.get("description", "") for event in seen.events.values())
        return [] if any(words <= set(_WORD.findall(each)) for each in descriptions) else [text]
    return [text]
