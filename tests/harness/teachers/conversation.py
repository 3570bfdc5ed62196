"""Replays an exported row, and keeps what its teacher had been shown before each call."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

Json = dict[str, Any]
Span = tuple[datetime, datetime]

INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)")


class Call(NamedTuple):
    tool: str
    arguments: Json
    # It is empty until the call's turn is over.
    reply: Json


class Conversation:
    def __init__(self, row: Json) -> None:
        self._messages = row["messages"]
        self.prompt: str = self._messages[0]["content"]
        self.schemas = {t["function"]["name"]: t["function"]["parameters"] for t in row["tools"]}
        # Every text and every field's name in the prompt, the tools and the replies so far.
        self.texts, self.fields = {self.prompt: None}, set[str]()
        self._note(row["tools"])
        # The request, and then any follow-up.
        self.user_words = self.prompt.partition("## The request\n")[2]
        self.answered: list[Call] = []
        # What the replies have shown of each event, with the teacher's own changes.
        self.events: dict[str, Json] = {}

    def calls(self) -> Iterator[Call]:
        """While a call is looked at, the conversation holds only what came before its turn."""
        waiting: dict[str, Call] = {}
        for message in self._messages[1:]:
            for each in message.get("tool_calls") or ():
                function = each["function"]
                waiting[each["id"]] = Call(function["name"], json.loads(function["arguments"]), {})
                yield waiting[each["id"]]
            if message["role"] == "tool":
                call = waiting.pop(message["tool_call_id"])
                self._learn(call._replace(reply=json.loads(message["content"])))

    def shows(self, text: str) -> bool:
        """Only whole words count, and part of an address is not a word."""
        pattern = re.compile(rf"(?<![\w.@]){re.escape(text)}(?![\w@]|\.\w)")
        return any(text in each and pattern.search(each) for each in self.texts)

    def successes(self, *tools: str) -> list[Call]:
        return [call for call in self.answered if call.tool in tools and call.reply["ok"]]

    def event_after(self, call: Call) -> Json:
        """The event as this write would leave it."""
        return self.events.get(call.arguments.get("eventId", ""), {}) | call.arguments

    def _learn(self, call: Call) -> None:
        self.answered.append(call)
        self._note(call.reply)
        if message := call.reply.get("user_message"):
            self.user_words += f"\n{message}"
        if call.tool.startswith("events_") and call.reply["ok"]:
            written = self.event_after(call) if call.tool != "events_list" else {}
            for event in call.reply.get("items", [call.reply]):
                if event_id := event.get("id") or written.get("eventId"):
                    # A trimmed reply may list guests without their addresses.
                    guests = written.get("attendees") if "fields" in call.arguments else None
                    self.events[event_id] = (
                        written | event | ({"attendees": guests} if guests else {})
                    )

    def _note(self, value: object) -> None:
        if isinstance(value, str):
            self.texts[value] = None
        elif isinstance(value, dict):
            self.fields.update(value)
            self._note([*value, *value.values()])
        elif isinstance(value, list):
            for each in value:
                self._note(each)


def span_of(event: Json) -> Span | None:
    if "dateTime" not in event.get("start", {}):
        return None
    start, end = (datetime.fromisoformat(event[side]["dateTime"]) for side in ("start", "end"))
    return start, end


def range_of(call: Call) -> Span | None:
    if "timeMin" not in call.arguments:
        return None
    start, end = (datetime.fromisoformat(call.arguments[each]) for each in ("timeMin", "timeMax"))
    return start, end
