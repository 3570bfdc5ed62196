"""Maps the ids that a recorded episode made to those that its replay makes.

An id depends on the number of the call that made it, so a call that never reached the episode
shifts all later ones. A recorded reply can only say which number a new id had. It cannot rename
anything that the task holds, or give a meaning to other text, so forging one gains nothing.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from slotproof._families.workspace.task import WorkspaceTask
from slotproof_env.families.workspace.api_call import made_id

# Calendars, occurrences and iCalendar UIDs have it within a longer id.
_ID = re.compile(r"(?<![0-9a-z])[0-9a-v]{16}")
_TOKEN_ARGUMENT = re.compile(r'("(?:etag|pageToken|syncToken)"\s*:\s*"(?:\\")?)([\w=-]+)')
_TOKEN_FIELDS = ("nextPageToken", "nextSyncToken")


class RecordedIds:
    def __init__(self, task: WorkspaceTask, max_calls: int) -> None:
        self._task, self._max_calls = task, max_calls
        # The replay's value by the record's. No entry ever changes.
        self._ids: dict[str, str] = {}
        self._tokens: dict[str, str] = {}
        self._made: dict[str, int] = {}
        self._shown: set[str] = set()
        # What the agent wrote before any reply had shown it, which no later reply can excuse.
        self._written: set[str] = set()
        self._shifted: set[str] = set()

    def in_call(self, arguments: str) -> str:
        self._written.update(_ID.findall(arguments))
        if not self._shifted:
            return arguments
        tokens = self._tokens
        return _TOKEN_ARGUMENT.sub(
            lambda found: found[1] + tokens.get(found[2], found[2]), self.in_reply(arguments)
        )

    def in_reply(self, text: str) -> str:
        return _ID.sub(lambda found: self._ids.get(found[0], found[0]), text) if self._shifted else text

    def learn(
        self, calls_so_far: int, recorded: str, replayed: str, parse: Callable[[str], Any]
    ) -> None:
        for number in range(len(self._made) + 1, calls_so_far + 1):
            self._made[made_id(self._task, number)] = number
        # After a write that timed out, the first reply to show its id is that of a later read.
        new = {each for each in _ID.findall(replayed) if each in self._made} - self._shown
        self._shown |= new
        named = set(_ID.findall(recorded)) - self._ids.keys() - self._written if new else set()
        if not new <= named:
            named = {each for each in named if each in self._possible}
            if len(named) == len(new) and not any(each in self._task_text for each in named | new):
                in_order = sorted(named, key=self._possible.__getitem__)
                for old, id_ in zip(in_order, sorted(new, key=self._made.__getitem__), strict=True):
                    self._ids[old] = id_
                    self._shifted |= {id_} if old != id_ else set()
                new = set()
        self._ids = {each: each for each in new} | self._ids if new else self._ids
        if self._shifted:
            self._learn_tokens(parse(recorded), parse(replayed))

    def _learn_tokens(self, was: object, now: object) -> None:
        """An etag is computed from its resource's id, and a token from the ids in its query."""
        if not isinstance(was, dict) or not isinstance(now, dict):
            return
        id_ = str(now.get("id"))
        is_made = self._shifted.intersection(_ID.findall(id_))
        is_same = is_made and self.in_reply(str(was.get("id"))) == id_
        for name in (*_TOKEN_FIELDS, "etag") if is_same else _TOKEN_FIELDS:
            if isinstance(was.get(name), str) and isinstance(now.get(name), str):
                self._tokens.setdefault(was[name].strip('"'), now[name].strip('"'))
        if isinstance(was.get("items"), list) and isinstance(now.get("items"), list):
            # Items that tie come in the order of their ids, which the replay may change.
            listed = (each for each in was["items"] if isinstance(each, dict))
            by_id = {self.in_reply(str(each.get("id"))): each for each in listed}
            for item in now["items"]:
                self._learn_tokens(by_id.get(item.get("id")), item)

    @cached_property
    def _possible(self) -> dict[str, int]:
        return {made_id(self._task, number): number for number in range(1, self._max_calls + 1)}

    @cached_property
    def _task_text(self) -> str:
        return self._task.model_dump_json()
